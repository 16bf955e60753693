//! The launches and the scratch of a top-k of rows, and what ragged segments share with it.

use super::ragged::RaggedSelector;
use super::staged::Staged;
use crate::array::{Array, IndexType, Layout};
use crate::primitives::map::Offsetter;
use crate::primitives::sort::{KeyArray, SortArrays, Sorter, ValueArray};
use crate::runtime::{Call, InOut, Memory, Runtime, Span, SpanMut, Status};
use crate::{Backend, Element, Error, LaunchConfig, Order, Result};
use cuda_device::atomic::DeviceAtomicU64;
use cuda_device::ext::Instance;
use std::num::NonZero;
use warpwright_kernels::algorithms::sort::{Pairs, short};
use warpwright_kernels::algorithms::top_k::leaders::{self, Grouping};
use warpwright_kernels::algorithms::top_k::{Chosen, RadixSelect, block, grid, rounds};
use warpwright_kernels::array::{Erased, Shape};
use warpwright_kernels::element::Collation;
use warpwright_kernels::tuning::top_k::WORTH_GROUPING;

/// The outputs of a top-k, with `k` places for each segment.
pub(super) struct Outputs<'a> {
    pub keys: SpanMut<'a>,
    pub indices: SpanMut<'a>,
}

impl Outputs<'_> {
    pub fn destination(&mut self) -> Destination<'_> {
        Destination { keys: Some(self.keys.reborrow()), indices: self.indices.reborrow() }
    }

    /// The arrays of a sort of `input` that writes to these outputs.
    pub fn sorted_from<'a>(&'a mut self, input: Array<'a>) -> SortArrays<'a> {
        SortArrays {
            layout: input.layout,
            keys: KeyArray::Moved(InOut { input: Some(input.elements), out: self.keys.reborrow() }),
            values: ValueArray::Positions(self.indices.reborrow()),
        }
    }

    /// The arrays of a sort in place of each segment's `k` places.
    pub fn sorted_in_place(&mut self, k: usize) -> SortArrays<'_> {
        SortArrays {
            layout: Layout::rows(self.keys.len() / k, k),
            keys: KeyArray::Moved(InOut { input: None, out: self.keys.reborrow() }),
            values: ValueArray::Moved(InOut { input: None, out: self.indices.reborrow() }),
        }
    }
}

/// Where one selection writes. A selection of leaders wants only the indices, which are the numbers of groups.
pub(super) struct Destination<'a> {
    pub keys: Option<SpanMut<'a>>,
    pub indices: SpanMut<'a>,
}

impl Destination<'_> {
    pub fn lend<'a>(&'a mut self, call: &mut Call<'a>) -> Result<Chosen<Erased>> {
        Ok(Chosen {
            keys: self.keys.as_mut().map(|keys| call.write(keys.reborrow())).transpose()?,
            has_wide_indices: self.indices.element_size() == size_of::<u64>(),
            indices: call.write(self.indices.reborrow())?,
        })
    }
}

/// One radix selection, as the host describes it.
#[derive(Clone, Copy)]
pub(super) struct Selection<'a> {
    pub input: Array<'a>,
    pub collation: Collation,
    pub k: usize,
    /// The groups whose keys are the only candidates, if there are any.
    pub groups: Option<Groups<'a>>,
    pub status: Status<'a>,
}

/// The numbers of `k` groups in each segment, and the length of a group.
#[derive(Clone, Copy)]
pub(super) struct Groups<'a> {
    pub numbers: Span<'a>,
    pub len: usize,
}

impl<'a> Selection<'a> {
    pub fn key_size(&self) -> usize {
        self.input.elements.element_size()
    }

    pub fn lend(&self, call: &mut Call<'a>) -> Result<RadixSelect<Erased>> {
        Ok(RadixSelect {
            keys: call.read(self.input.elements)?,
            collation: self.collation,
            layout: self.input.layout.lend(call, self.status)?,
            k: self.k,
            groups: call.read_optional(self.groups.map(|groups| groups.numbers))?,
            group_bits: self.groups.map_or(0, |groups| groups.len.ilog2()),
        })
    }

    /// The selection's keys in groups of `group_len`, as a kernel takes them.
    pub fn lend_grouping(
        &self,
        call: &mut Call<'a>,
        group_len: usize,
        leaders: &'a mut Memory,
    ) -> Result<Grouping<Erased>> {
        Ok(Grouping {
            keys: call.read(self.input.elements)?,
            collation: self.collation,
            layout: self.input.layout.lend(call, self.status)?,
            group_len: group_len as u32,
            leaders: call.write(leaders.span_mut())?,
        })
    }
}

/// The plan of a top-k, for one type of key and one order.
///
/// Each `unsafe` method needs keys of that type, and outputs that have `k` places for each segment.
pub(super) struct Selector {
    pub sorter: Sorter,
    /// The order of leaders, which are ranks already.
    pub leader_collation: Collation,
    /// The bits of a key that sorts last.
    pub padding: u64,
    pub offsetter: Offsetter,
    select_in_rounds: Instance,
    find_leaders: Instance,
    select_in_block: Instance,
    count: Instance,
    select_in_grid: Instance,
    ragged: Option<RaggedSelector>,
}

impl Selector {
    pub fn new<T: Element, B: Backend>(order: Order, ragged: Option<RaggedSelector>) -> Self {
        let sorter = Sorter::new::<Pairs, T, B>(order);
        Self {
            leader_collation: Collation::of::<T::Bits>(false),
            padding: sorter.collation.padding(),
            sorter,
            offsetter: Offsetter::new::<B>(),
            select_in_rounds: rounds::select_in_rounds::<T::Bits, B>(),
            find_leaders: leaders::find_leaders::<T::Bits, B>(),
            select_in_block: block::radix_select_in_block::<T::Bits, B>(),
            count: grid::radix_count::<T::Bits, B>(),
            select_in_grid: grid::radix_select_in_grid::<T::Bits, B>(),
            ragged,
        }
    }

    /// Checks the call, and enqueues it.
    ///
    /// # Safety
    /// The input and `out.keys` have this plan's type of key, and `out.indices` has the type `index`.
    pub unsafe fn run(
        &self,
        runtime: &dyn Runtime,
        input: Array,
        k: usize,
        index: IndexType,
        mut out: Outputs,
    ) -> Result<()> {
        let shape = input.layout.shape;
        let len = super::results_len(input, k)?;
        Error::check_len("values", out.keys.len(), len)?;
        Error::check_len("indices", out.indices.len(), len)?;
        // With ragged segments, the index that has all bits set must stay free to mean that there is none.
        if shape.is_ragged() {
            index.check_counts(shape.along)
        } else {
            index.check_indexes(shape.along)
        }?;
        let Some(keep) = NonZero::new(k).filter(|_| len > 0) else { return Ok(()) };
        if let Some(staging) = input.layout.staging_unless_rows(runtime) {
            let staged = Staged { selector: self, runtime, input: input.elements, k, index };
            // SAFETY: the layout was made for this input, and the lengths of the outputs were checked.
            return unsafe { staged.run(staging, out) };
        }
        let selection = Selection {
            input,
            collation: self.sorter.collation,
            k,
            groups: None,
            status: Status::NONE,
        };
        // Rows of one key are only copied, which the sort below does.
        if !input.layout.depends_on_device()
            && shape.along > 1
            && rounds::suits(shape, k, input.elements.element_size())
        {
            let kernel = &self.select_in_rounds;
            // SAFETY: the instance is for these keys, and the lengths of the outputs were checked.
            return runtime.in_one_burst(&mut || unsafe {
                super::rounds::select(runtime, kernel, selection, None, out.destination())
            });
        }
        if !shape.is_ragged() && k == shape.along {
            // SAFETY: whole rows are wanted, so the outputs are as long as the input.
            return unsafe { self.sorter.run(runtime, out.sorted_from(input)) };
        }

        runtime.watch(input.layout.depends_on_device(), |status| {
            let selection = Selection { status, ..selection };
            if shape.is_ragged() {
                let ragged =
                    self.ragged.as_ref().expect("a top that can be ragged has these instances");
                // SAFETY: both plans are for these keys, and the lengths of the outputs were checked.
                unsafe { ragged.run(runtime, self, selection, keep, &mut out) }
            } else if shape.along <= short::MAX_LEN {
                // A warp sorts a short row sooner than it could select.
                // SAFETY: the outputs have `k` places for each row, and rows need no lists.
                unsafe {
                    self.sorter.keep_first_of_short(
                        runtime,
                        out.sorted_from(input),
                        keep,
                        Span::EMPTY,
                        status,
                    )
                }
            } else {
                // SAFETY: the lengths of the outputs were checked.
                unsafe { self.select_rows_by_groups(runtime, selection, out.destination()) }?;
                // SAFETY: the outputs have a key of the plan's type and an index in each place.
                unsafe { self.sorter.run(runtime, out.sorted_in_place(k)) }
            }
        })
    }

    /// [`select_rows`](Self::select_rows), from only the best groups where that pays.
    unsafe fn select_rows_by_groups(
        &self,
        runtime: &dyn Runtime,
        selection: Selection,
        out: Destination,
    ) -> Result<()> {
        let shape = selection.input.layout.shape;
        let key_size = selection.key_size();
        let is_worth_it = shape.along > block::MAX_LEN || shape.len >= WORTH_GROUPING;
        let Some(group_len) =
            leaders::group_len(shape, selection.k, key_size).filter(|_| is_worth_it)
        else {
            // SAFETY: the keys and the outputs are passed on as they are.
            return unsafe { self.select_rows(runtime, selection, out) };
        };
        let leader_shape = leaders::shape_of_leaders(shape, group_len);
        let mut ranks = runtime.scratch(leader_shape.len, key_size)?;
        let mut numbers = runtime.scratch(shape.outer * selection.k, size_of::<u64>())?;

        let mut call = runtime.begin()?;
        let grouping = selection.lend_grouping(&mut call, group_len, &mut ranks)?;
        // SAFETY: the group's length, the leaders and the launch were all worked out for these rows.
        unsafe { call.launch(&self.find_leaders, leaders::config(shape, key_size), &[&grouping]) }?;

        let input =
            Array { elements: ranks.span(), layout: Layout::rows(shape.outer, leader_shape.along) };
        let of_leaders = Selection {
            input,
            collation: self.leader_collation,
            status: Status::NONE,
            ..selection
        };
        // SAFETY: a leader has the width of a key, and there are `k` numbers for each row.
        unsafe {
            self.select_rows(
                runtime,
                of_leaders,
                Destination { keys: None, indices: numbers.span_mut() },
            )
        }?;

        let groups = Some(Groups { numbers: numbers.span(), len: group_len });
        // SAFETY: the keys and the outputs are passed on as they are.
        unsafe { self.select_rows(runtime, Selection { groups, ..selection }, out) }
    }

    /// Writes the first `k` candidates of each row and their indices, in order of index.
    unsafe fn select_rows(
        &self,
        runtime: &dyn Runtime,
        selection: Selection,
        mut out: Destination,
    ) -> Result<()> {
        let shape = selection.input.layout.shape;
        let candidates = selection.groups.map_or(shape.along, |groups| selection.k * groups.len);
        if candidates <= block::MAX_LEN {
            let mut call = runtime.begin()?;
            let select = selection.lend(&mut call)?;
            let out = out.lend(&mut call)?;
            // SAFETY: each row has a block with room for its candidates, and `k` places.
            return unsafe {
                call.launch(
                    &self.select_in_block,
                    block::config(shape.outer, candidates),
                    &[&select, &out],
                )
            };
        }

        let tiles_in_row = grid::tiles_in_row(candidates);
        let (config, look_back_len) =
            grid::config(shape.outer * tiles_in_row, selection.key_size());
        let mut look_back = runtime.look_back_scratch(look_back_len)?;
        let mut records = self.zeroed_records(runtime, selection)?;
        let count_config = grid::count_config(shape.outer, tiles_in_row, runtime.processors());
        for step in 0..selection.key_size() as u32 {
            let mut call = runtime.begin()?;
            let select = selection.lend(&mut call)?;
            let records = call.atomics::<DeviceAtomicU64>(records.span_mut())?;
            // SAFETY: the kernel is safe, and is the instance for these keys.
            unsafe { call.launch(&self.count, count_config, &[&select, &step, &records]) }?;
        }

        let mut call = runtime.begin()?;
        let select = selection.lend(&mut call)?;
        let records = call.atomics::<DeviceAtomicU64>(records.span_mut())?;
        let look_back = call.atomics::<DeviceAtomicU64>(look_back.span_mut())?;
        let out = out.lend(&mut call)?;
        // SAFETY: each step has been counted, and the launch and the look-back are those of the rows' tiles.
        unsafe { call.launch(&self.select_in_grid, config, &[&select, &records, &look_back, &out]) }
    }

    /// The records of a selection by the grid, before its first step.
    pub fn zeroed_records(&self, runtime: &dyn Runtime, selection: Selection) -> Result<Memory> {
        let words = grid::records_len(selection.input.layout.shape, selection.key_size());
        let mut records = runtime.scratch(words, size_of::<u64>())?;
        self.sorter.scheduler.zeroer.zero(runtime, records.span_mut())?;
        Ok(records)
    }
}

/// Enqueues a write of how many results count, where the input has a count.
///
/// # Safety
/// `kernel` is [`count_kept`](warpwright_kernels::algorithms::top_k::results::count_kept), and `out` holds `u64`.
pub(super) unsafe fn count_kept(
    runtime: &dyn Runtime,
    kernel: &Instance,
    layout: Layout,
    k: usize,
    out: SpanMut,
) -> Result<()> {
    let mut call = runtime.begin()?;
    // Only the lengths matter here, and not where the elements lie.
    let shape = Shape { outer: layout.shape.segments(), inner: 1, ..layout.shape };
    let layout = Layout { shape, strided: None, ..layout }.lend(&mut call, Status::NONE)?;
    let out = call.write::<u64>(out)?;
    // SAFETY: these are the kernel's parameters, and it is safe.
    unsafe { call.launch(kernel, LaunchConfig::new(1, 1), &[&layout, &k, &out]) }
}
