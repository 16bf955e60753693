//! The launches and the scratch of a sort.

use super::Order;
use crate::array::Layout;
use crate::primitives::schedule::Scheduler;
use crate::runtime::{Call, InOut, Memory, Runtime, Span, SpanMut, Status};
use crate::{Backend, Element, Result};
use cuda_device::atomic::DeviceAtomicU64;
use cuda_device::ext::Instance;
use std::num::NonZero;
use warpwright_kernels::algorithms::sort::long::{
    self, Floats, FullTiles, HalfTiles, Integers, Ranker, Spare, SweepSizes, Workspace,
};
use warpwright_kernels::algorithms::sort::medium::{self, Workload};
use warpwright_kernels::algorithms::sort::{
    LIMITS, Payload, Sort, SortInput, ValueSize, counting, digits, short,
};
use warpwright_kernels::array::{Erased, Shape};
use warpwright_kernels::element::{Collation, Kind};

/// The keys of a sort.
pub(crate) enum KeyArray<'a> {
    /// The keys are wanted in order.
    Moved(InOut<'a>),
    /// Only the values are wanted.
    OnlyRead(Span<'a>),
}

/// The values of a sort.
pub(crate) enum ValueArray<'a> {
    None,
    /// The values are in place just if the keys are.
    Moved(InOut<'a>),
    /// Each key's value is its position in its segment, which goes to this output of indices.
    Positions(SpanMut<'a>),
}

/// The arrays of a sort. Each input has the layout's elements, and each other output a place for each.
pub(crate) struct SortArrays<'a> {
    pub layout: Layout<'a>,
    pub keys: KeyArray<'a>,
    pub values: ValueArray<'a>,
}

impl SortArrays<'_> {
    pub fn key_source(&self) -> Span<'_> {
        match &self.keys {
            KeyArray::Moved(keys) => keys.source(),
            KeyArray::OnlyRead(keys) => *keys,
        }
    }

    pub fn is_in_place(&self) -> bool {
        matches!(&self.keys, KeyArray::Moved(keys) if keys.is_in_place())
    }

    /// Whether the sort moves no key, since each dense row has one, and the driver can enqueue the copies. It would wait to
    /// copy from the host's memory to the host's.
    pub fn are_only_copied(&self) -> bool {
        let has_locked_values =
            matches!(&self.values, ValueArray::Moved(values) if values.source().is_locked());
        let are_locked = self.key_source().is_locked() || has_locked_values;
        self.layout.shape.along == 1 && !self.layout.depends_on_device() && !are_locked
    }

    fn value_size(&self) -> ValueSize {
        match &self.values {
            ValueArray::None => ValueSize::None,
            ValueArray::Moved(InOut { out, .. }) | ValueArray::Positions(out) => {
                ValueSize::of(out.element_size())
            }
        }
    }

    /// The size of a value between passes. Positions have 4 bytes if that is enough, and widen at the end.
    fn spare_value_size(&self) -> ValueSize {
        match self.values {
            ValueArray::Positions(_) if self.layout.shape.along <= 1 << 32 => ValueSize::Four,
            _ => self.value_size(),
        }
    }
}

/// The plan of a sort, for one type of key, one order, and with or without values.
pub(crate) struct Sorter {
    pub collation: Collation,
    pub scheduler: Scheduler,
    key_size: usize,
    sort_short: Instance,
    sort_medium: Instance,
    count_digits: Instance,
    long_method: LongMethod,
}

/// What sorts long segments, once their digits are counted.
enum LongMethod {
    CountingSort(Instance),
    Sweep(Sweeps),
}

/// The instances of a sweep, for each capacity of tile.
struct Sweeps {
    half: Instance,
    /// Keys of 8 bytes have no room for full tiles.
    full: Option<Instance>,
}

impl LongMethod {
    fn sweep<P: Payload, R: Ranker, K: Element, B: Backend>() -> Self {
        let full = if const { size_of::<K>() < 8 } {
            Some(long::sweep::<P, R, FullTiles, K, B>())
        } else {
            None
        };
        Self::Sweep(Sweeps { half: long::sweep::<P, R, HalfTiles, K, B>(), full })
    }

    /// The instance for tiles of these `sizes`.
    fn kernel(&self, sizes: &SweepSizes) -> &Instance {
        match self {
            Self::CountingSort(kernel) => kernel,
            Self::Sweep(Sweeps { full, .. }) if sizes.has_full_tiles() => {
                full.as_ref().expect("only keys that have this instance get full tiles")
            }
            Self::Sweep(Sweeps { half, .. }) => half,
        }
    }
}

/// What long segments need.
struct LongScratch {
    sizes: SweepSizes,
    control: Memory,
    statuses: Memory,
    spare_keys: SpareMemory,
    spare_values: SpareMemory,
}

/// The memory of a [`Spare`].
struct SpareMemory {
    memory: Memory,
    is_double: bool,
}

impl SpareMemory {
    fn new(
        runtime: &dyn Runtime,
        len: usize,
        element_size: usize,
        is_double: bool,
    ) -> Result<Self> {
        Ok(Self {
            memory: runtime.scratch(if is_double { 2 * len } else { len }, element_size)?,
            is_double,
        })
    }

    fn lend<'a, T>(&'a mut self, call: &mut Call<'a>) -> Result<Spare<T>> {
        Ok(Spare { memory: call.write(self.memory.span_mut())?, is_double: self.is_double })
    }
}

impl Sorter {
    /// Picks the instances. The conditions are constants, so only the one long method is compiled for the CPU.
    pub fn new<P: Payload, K: Element, B: Backend>(order: Order) -> Self {
        let long_method = if const { size_of::<K>() == 1 && !P::HAS_VALUES } {
            LongMethod::CountingSort(counting::counting_sort::<B>())
        } else if const { matches!(K::KIND, Kind::Float) } {
            LongMethod::sweep::<P, Floats, K::Bits, B>()
        } else {
            LongMethod::sweep::<P, Integers, K::Bits, B>()
        };
        Self {
            collation: Collation::of::<K>(order == Order::Descending),
            scheduler: Scheduler::new::<B>(),
            key_size: size_of::<K>(),
            sort_short: short::sort_short::<K::Bits, B>(),
            sort_medium: medium::sort_medium::<P, K::Bits, B>(),
            count_digits: digits::count_digits::<K::Bits, B>(),
            long_method,
        }
    }

    /// Enqueues the sort.
    ///
    /// # Safety
    /// The arrays are as their types say. They have this plan's type of key, and values just if its payload has.
    pub unsafe fn run(&self, runtime: &dyn Runtime, mut arrays: SortArrays) -> Result<()> {
        let layout = arrays.layout;
        if layout.is_empty() {
            return Ok(());
        }
        if let Some(staging) = layout.staging_unless_dense_rows(runtime) {
            // SAFETY: the arrays suit the plan, and this is their layout's staging.
            return unsafe { self.run_staged(runtime, staging, arrays) };
        }
        if arrays.are_only_copied() {
            return self.copy(runtime, arrays);
        }
        let shape = layout.shape;
        let sizes =
            SweepSizes::new(shape, self.key_size, arrays.spare_value_size(), runtime.card());
        // All memory comes first, so that a lack of it leaves the input as it was.
        let has_long = shape.along > medium::MAX_LEN && shape.outer > 0;
        let mut scratch = has_long.then(|| self.allocate(runtime, &arrays, sizes)).transpose()?;
        if has_long || shape.is_ragged() {
            self.compile_ahead(runtime, shape, has_long.then_some(&sizes))?;
        }

        runtime.watch(layout.depends_on_device(), |status| {
            let lists =
                self.scheduler.list(runtime, layout, LIMITS, 1 << sizes.tile_bits, status)?;
            let launches = SortLaunches { sorter: self, runtime, lists: lists.span(), status };
            if shape.is_ragged() || shape.along <= short::MAX_LEN {
                // SAFETY: the arrays suit the plan, and the lists are theirs.
                unsafe { launches.sort_short(&mut arrays, None) }?;
            }
            if shape.is_ragged() {
                for (list, max_len) in LIMITS.medium.into_iter().enumerate() {
                    let work = Workload {
                        segments: LIMITS.most_listed(shape, list),
                        max_len,
                        is_listed: true,
                    };
                    // SAFETY: no segment on this list is longer than its limit.
                    unsafe { launches.sort_medium(&mut arrays, list, work) }?;
                }
            } else if (short::MAX_LEN + 1..=medium::MAX_LEN).contains(&shape.along) {
                let work =
                    Workload { segments: shape.outer, max_len: shape.along, is_listed: false };
                // SAFETY: the workload is that of the rows.
                unsafe { launches.sort_medium(&mut arrays, 0, work) }?;
            }
            // SAFETY: the scratch was allocated for these arrays, and the lists have its tiles.
            scratch
                .as_mut()
                .map_or(Ok(()), |scratch| unsafe { launches.sort_long(&mut arrays, scratch) })
        })
    }

    /// Enqueues a sort whose arrays [are only copied](SortArrays::are_only_copied).
    fn copy(
        &self,
        runtime: &dyn Runtime,
        SortArrays { keys, values, .. }: SortArrays,
    ) -> Result<()> {
        let copy = |InOut { input, out }: InOut| match input {
            Some(input) => runtime.copy(input.slice(..out.len())?, out),
            None => Ok(()),
        };
        if let KeyArray::Moved(keys) = keys {
            copy(keys)?;
        }
        match values {
            ValueArray::None => Ok(()),
            ValueArray::Moved(values) => copy(values),
            ValueArray::Positions(out) => self.scheduler.zeroer.zero(runtime, out),
        }
    }

    /// Enqueues a sort of only the short segments, which writes the first `keep` of each to a row of that length.
    ///
    /// # Safety
    /// As for [`run`](Self::run), but the outputs are not the inputs, and have those rows. The lists are the layout's,
    /// for any limits.
    pub unsafe fn keep_first_of_short(
        &self,
        runtime: &dyn Runtime,
        mut arrays: SortArrays,
        keep: NonZero<usize>,
        lists: Span,
        status: Status,
    ) -> Result<()> {
        // SAFETY: the arrays suit the plan, and their outputs have the rows that are kept.
        unsafe {
            SortLaunches { sorter: self, runtime, lists, status }
                .sort_short(&mut arrays, Some(keep))
        }
    }

    /// Compiles the kernels for this `shape` side by side. It has `long_sizes` if its segments can be long.
    fn compile_ahead(
        &self,
        runtime: &dyn Runtime,
        shape: Shape,
        long_sizes: Option<&SweepSizes>,
    ) -> Result<()> {
        let long = long_sizes.map(|sizes| {
            [self.long_method.kernel(sizes), &self.count_digits, &self.scheduler.zeroer.0]
        });
        let ragged = shape.is_ragged().then(|| {
            let medium = (shape.along > short::MAX_LEN).then_some(&self.sort_medium);
            medium.into_iter().chain([&self.sort_short]).chain(self.scheduler.kernels())
        });
        runtime.compile_ahead(long.into_iter().flatten().chain(ragged.into_iter().flatten()))
    }

    fn allocate(
        &self,
        runtime: &dyn Runtime,
        arrays: &SortArrays,
        sizes: SweepSizes,
    ) -> Result<LongScratch> {
        let Layout { shape, capacity, .. } = arrays.layout;
        let passes = self.key_size;
        let is_swept = matches!(self.long_method, LongMethod::Sweep(_));
        let spare_len = if passes > 1 || is_swept && arrays.is_in_place() { capacity } else { 0 };
        // More than two passes write to two buffers in turn. The output is one of them, if it can hold what they move.
        let has_no_key_output = matches!(arrays.keys, KeyArray::OnlyRead(_));
        let widens_values = sizes.spare_value_size != arrays.value_size();
        let value_size = sizes.spare_value_size.bytes();
        Ok(LongScratch {
            sizes,
            spare_keys: SpareMemory::new(
                runtime,
                spare_len,
                self.key_size,
                passes > 2 && has_no_key_output,
            )?,
            spare_values: SpareMemory::new(
                runtime,
                spare_len,
                value_size,
                passes > 2 && widens_values,
            )?,
            statuses: runtime
                .scratch(if is_swept { sizes.statuses_len(shape) } else { 0 }, size_of::<u64>())?,
            control: runtime
                .scratch(SweepSizes::control_len(shape, self.key_size), size_of::<u64>())?,
        })
    }
}

/// What all launches of one sort share.
///
/// Each `unsafe` method needs arrays that suit the plan, as for [`Sorter::run`], and whose lists these are.
struct SortLaunches<'a> {
    sorter: &'a Sorter,
    runtime: &'a dyn Runtime,
    lists: Span<'a>,
    status: Status<'a>,
}

impl SortLaunches<'_> {
    /// # Safety
    /// With `keep`, the outputs are not the inputs, and have a row of that length for each segment.
    unsafe fn sort_short(
        &self,
        arrays: &mut SortArrays,
        keep: Option<NonZero<usize>>,
    ) -> Result<()> {
        let (config, segments_per_warp) = short::config(arrays.layout.shape);
        let mut call = self.runtime.begin()?;
        let sort = self.lend(&mut call, arrays)?;
        // SAFETY: the sort is valid, and the launch is that of its shape.
        unsafe { call.launch(&self.sorter.sort_short, config, &[&sort, &segments_per_warp, &keep]) }
    }

    /// # Safety
    /// No segment on the list is longer than the workload says.
    unsafe fn sort_medium(
        &self,
        arrays: &mut SortArrays,
        list: usize,
        work: Workload,
    ) -> Result<()> {
        let config = medium::config(
            work,
            self.sorter.key_size,
            arrays.value_size(),
            self.runtime.processors(),
        );
        let mut call = self.runtime.begin()?;
        let sort = self.lend(&mut call, arrays)?;
        // SAFETY: the sort is valid, and the launch has room for each segment.
        unsafe { call.launch(&self.sorter.sort_medium, config, &[&sort, &list]) }
    }

    /// # Safety
    /// The scratch was allocated for these arrays, and the lists have its tiles.
    unsafe fn sort_long(&self, arrays: &mut SortArrays, scratch: &mut LongScratch) -> Result<()> {
        let Self { sorter, runtime, .. } = *self;
        let LongScratch { sizes, control, statuses, .. } = scratch;
        sorter.scheduler.zeroer.zero(runtime, control.span_mut())?;

        let mut call = runtime.begin()?;
        let input = SortInput::<Erased> {
            keys: call.read(arrays.key_source())?,
            collation: sorter.collation,
            layout: arrays.layout.lend(&mut call, self.status)?,
            lists: call.read(self.lists)?,
        };
        let counts = call.atomics::<DeviceAtomicU64>(control.span_mut())?;
        let statuses = call.atomics::<DeviceAtomicU64>(statuses.span_mut())?;
        let config = digits::config(sizes, sorter.key_size, runtime.card());
        // SAFETY: the input is valid, and its sizes gave the launch and the scratch.
        unsafe {
            call.launch(
                &sorter.count_digits,
                config,
                &[&input, &sizes.tile_bits, &counts, &statuses],
            )
        }?;

        let kernel = sorter.long_method.kernel(sizes);
        match &sorter.long_method {
            LongMethod::CountingSort(_) => {
                let mut call = runtime.begin()?;
                let sort = self.lend(&mut call, arrays)?;
                let counts = call.atomics::<DeviceAtomicU64>(control.span_mut())?;
                // SAFETY: the digits have just been counted, and a sort with no values writes its keys.
                unsafe {
                    call.launch(
                        kernel,
                        counting::config(sizes),
                        &[&sort, &sizes.tile_bits, &counts],
                    )
                }
            }
            // One pass cannot end where it started, so it starts from a copy, and needs no other spare memory.
            LongMethod::Sweep(_) if sorter.key_size == 1 && arrays.is_in_place() => {
                let none = || SpareMemory::new(runtime, 0, 1, false);
                let mut keys = std::mem::replace(&mut scratch.spare_keys, none()?).memory;
                let mut values = std::mem::replace(&mut scratch.spare_values, none()?).memory;
                let mut arrays = copy_inputs(runtime, arrays, &mut keys, &mut values)?;
                // SAFETY: the copy has the digits that were just counted, and is not sorted in place.
                unsafe { self.sweep(kernel, &mut arrays, scratch) }
            }
            // SAFETY: the digits have just been counted.
            LongMethod::Sweep(_) => unsafe { self.sweep(kernel, arrays, scratch) },
        }
    }

    /// # Safety
    /// `kernel` is the plan's sweep for the scratch's sizes, and the scratch has just been given the counts of these keys' digits. Keys of one
    /// byte are not in place.
    unsafe fn sweep(
        &self,
        kernel: &Instance,
        arrays: &mut SortArrays,
        scratch: &mut LongScratch,
    ) -> Result<()> {
        let config = long::config(&scratch.sizes);
        let mut call = self.runtime.begin()?;
        let sort = self.lend(&mut call, arrays)?;
        let workspace = Workspace::<Erased> {
            tile_bits: scratch.sizes.tile_bits,
            spare_value_size: scratch.sizes.spare_value_size,
            control: call.atomics(scratch.control.span_mut())?,
            statuses: call.atomics(scratch.statuses.span_mut())?,
            spare_keys: scratch.spare_keys.lend(&mut call)?,
            spare_values: scratch.spare_values.lend(&mut call)?,
        };
        // SAFETY: the sort is valid, and its sizes gave the launch and the workspace.
        unsafe { call.launch(kernel, config, &[&sort, &workspace]) }
    }

    /// The sort as a kernel takes it.
    fn lend<'a>(&'a self, call: &mut Call<'a>, arrays: &'a mut SortArrays) -> Result<Sort<Erased>> {
        let value_size = arrays.value_size();
        let is_in_place = arrays.is_in_place();
        let (keys, out_keys) = match &mut arrays.keys {
            KeyArray::Moved(keys) => call.read_write(keys).map(|(from, to)| (from, Some(to)))?,
            KeyArray::OnlyRead(keys) => (call.read(*keys)?, None),
        };
        let (values, out_values) = match &mut arrays.values {
            ValueArray::None => (None, call.write(SpanMut::EMPTY)?),
            ValueArray::Moved(values) => {
                call.read_write(values).map(|(from, to)| (Some(from), to))?
            }
            ValueArray::Positions(out) => (None, call.write(out.reborrow())?),
        };
        let input = SortInput {
            keys,
            collation: self.sorter.collation,
            layout: arrays.layout.lend(call, self.status)?,
            lists: call.read(self.lists)?,
        };
        Ok(Sort { input, out_keys, values, out_values, value_size, is_in_place })
    }
}

/// Copies pairs that are in place to `keys` and `values`, and gives the arrays of a sort from those copies.
fn copy_inputs<'a>(
    runtime: &dyn Runtime,
    arrays: &'a mut SortArrays,
    keys: &'a mut Memory,
    values: &'a mut Memory,
) -> Result<SortArrays<'a>> {
    let from_copy = |out: SpanMut<'a>, copy: &'a mut Memory| -> Result<InOut<'a>> {
        runtime.copy(out.as_span(), copy.span_mut())?;
        Ok(InOut { input: Some(copy.span()), out })
    };
    let (KeyArray::Moved(key_data), ValueArray::Moved(value_data)) =
        (&mut arrays.keys, &mut arrays.values)
    else {
        unreachable!("bytes are swept only with values, and in place both are moved")
    };
    Ok(SortArrays {
        layout: arrays.layout,
        keys: KeyArray::Moved(from_copy(key_data.out.reborrow(), keys)?),
        values: ValueArray::Moved(from_copy(value_data.out.reborrow(), values)?),
    })
}
