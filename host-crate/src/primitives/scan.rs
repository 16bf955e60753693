//! Scans: one launch for a flat array or for rows, and up to four for ragged segments.

use super::op::{Custom, Scan};
use super::schedule::Scheduler;
use crate::array::{Array, Transform, span_mut};
use crate::memory::{Length, Like};
use crate::runtime::{Call, Runtime, Span, Status};
use crate::{Backend, Device, Element, Output, Result, Sequence, SequenceMut};
use cuda_device::atomic::DeviceAtomicU64;
use cuda_device::ext::{AnyArgument, Instance};
use warpwright_kernels::algorithms::scan::{self, Arguments, short, tiles};
use warpwright_kernels::algorithms::tasks::Quota;
use warpwright_kernels::algorithms::tiling::Tiling;
use warpwright_kernels::array::Erased;
use warpwright_kernels::custom::ScanKernel;
use warpwright_kernels::operator::Aggregate;

#[cfg(doc)]
use crate::Error;

/// # Scans
///
/// Each float output is the [`sum`](Self::sum) of the elements up to it, with the same bits on every run and every
/// device. A scan of numbers that are not negative never falls, and is flat on a zero.
///
/// Give an operator [`within`](crate::op::Sum::within) rows or segments to scan each of those apart.
///
/// An output has the length of the input's whole buffer. Past a count, and outside all segments, it is
/// left as it was, and a new one has zeros outside the segments.
impl<B: Backend> Device<B> {
    /// The total of each element and those before it.
    ///
    /// ```
    /// # use warpwright::op;
    /// # let device = warpwright::Cpu::new();
    /// let bytes = [200u8, 100, 1];
    /// assert_eq!(device.download(&device.inclusive_scan(&bytes, op::Sum)?)?, [200, 44, 45]);
    /// assert_eq!(device.download(&device.inclusive_scan(&bytes, op::WideSum)?)?, [200u64, 300, 301]);
    /// assert_eq!(device.download(&device.exclusive_scan(&bytes, op::Min)?)?, [255, 200, 100]);
    ///
    /// let by_rows = op::Sum.within(warpwright::Rows::new(2, 2));
    /// assert_eq!(device.download(&device.inclusive_scan(&[1, 2, 3, 4], by_rows)?)?, [1, 3, 3, 7]);
    /// # Ok::<(), warpwright::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::RowsMismatch`] or [`Error::NoOffsets`] if the rows or segments do not suit the input, and
    /// [`Error::BadData`] for bad offsets.
    pub fn inclusive_scan<T: Element, O: Scan<T, B>, L: Length>(
        &self,
        input: &(impl Sequence<T, B, Length = L> + ?Sized),
        operator: O,
    ) -> Result<Like<L, O::Output, B>> {
        let array = Array::of(input).within(operator.segments())?;
        self.produce_like::<L, _>(array, |out| self.inclusive_scan_into(input, operator, out))
    }

    /// Enqueues [`inclusive_scan`](Self::inclusive_scan).
    ///
    /// # Errors
    /// Those of `inclusive_scan`, and [`Error::LengthMismatch`] if `out` has another length.
    pub fn inclusive_scan_into<T: Element, O: Scan<T, B>>(
        &self,
        input: &(impl Sequence<T, B> + ?Sized),
        operator: O,
        out: &mut (impl Output<O::Output, B> + ?Sized),
    ) -> Result<()> {
        let arrays =
            Transform::one_to_one(Array::of(input).within(operator.segments())?, span_mut(out))?;
        // SAFETY: the operator gives the kernels for its segments, and for these types.
        unsafe { operator.scanner().run(self.runtime(), arrays, Kind::Inclusive) }
    }

    /// Enqueues [`inclusive_scan`](Self::inclusive_scan), over its own input.
    ///
    /// # Errors
    /// As for `inclusive_scan`.
    pub fn inclusive_scan_in_place<T: Element>(
        &self,
        data: &mut (impl SequenceMut<T, B> + ?Sized),
        operator: impl Scan<T, B, Output = T>,
    ) -> Result<()> {
        let arrays = Transform::in_place(data).within(operator.segments())?;
        // SAFETY: the operator gives the kernels for its segments, and for this type.
        unsafe { operator.scanner().run(self.runtime(), arrays, Kind::Inclusive) }
    }

    /// The total of the elements before each. The first is the operator's total of no elements.
    ///
    /// # Errors
    /// As for [`inclusive_scan`](Self::inclusive_scan).
    pub fn exclusive_scan<T: Element, O: Scan<T, B>, L: Length>(
        &self,
        input: &(impl Sequence<T, B, Length = L> + ?Sized),
        operator: O,
    ) -> Result<Like<L, O::Output, B>> {
        let array = Array::of(input).within(operator.segments())?;
        self.produce_like::<L, _>(array, |out| self.exclusive_scan_into(input, operator, out))
    }

    /// Enqueues [`exclusive_scan`](Self::exclusive_scan).
    ///
    /// # Errors
    /// As for [`inclusive_scan_into`](Self::inclusive_scan_into).
    pub fn exclusive_scan_into<T: Element, O: Scan<T, B>>(
        &self,
        input: &(impl Sequence<T, B> + ?Sized),
        operator: O,
        out: &mut (impl Output<O::Output, B> + ?Sized),
    ) -> Result<()> {
        let arrays =
            Transform::one_to_one(Array::of(input).within(operator.segments())?, span_mut(out))?;
        // SAFETY: the operator gives the kernels for its segments, and for these types.
        unsafe { operator.scanner().run(self.runtime(), arrays, Kind::Exclusive) }
    }

    /// Enqueues [`exclusive_scan`](Self::exclusive_scan), over its own input.
    ///
    /// # Errors
    /// As for [`inclusive_scan`](Self::inclusive_scan).
    pub fn exclusive_scan_in_place<T: Element>(
        &self,
        data: &mut (impl SequenceMut<T, B> + ?Sized),
        operator: impl Scan<T, B, Output = T>,
    ) -> Result<()> {
        let arrays = Transform::in_place(data).within(operator.segments())?;
        // SAFETY: the operator gives the kernels for its segments, and for this type.
        unsafe { operator.scanner().run(self.runtime(), arrays, Kind::Exclusive) }
    }

    /// [`inclusive_scan`](Self::inclusive_scan) of a flat array, by [your own operator](warpwright_kernels::custom).
    /// The other forms take it as an [`op::Custom`](Custom).
    ///
    /// # Errors
    /// [`Error::MissingPtx`] on a GPU that lacks the PTX of the crate that instantiates the operator.
    pub fn inclusive_scan_with<T: Element, O: ScanKernel<T>, L: Length>(
        &self,
        input: &(impl Sequence<T, B, Length = L> + ?Sized),
        operator: O,
    ) -> Result<Like<L, O::Output, B>> {
        self.inclusive_scan(input, Custom(operator))
    }

    /// Enqueues [`inclusive_scan_with`](Self::inclusive_scan_with).
    ///
    /// # Errors
    /// Those of `inclusive_scan_with`, and [`Error::LengthMismatch`] if `out` has another length.
    pub fn inclusive_scan_with_into<T: Element, O: ScanKernel<T>>(
        &self,
        input: &(impl Sequence<T, B> + ?Sized),
        operator: O,
        out: &mut (impl Output<O::Output, B> + ?Sized),
    ) -> Result<()> {
        self.inclusive_scan_into(input, Custom(operator), out)
    }

    /// [`exclusive_scan`](Self::exclusive_scan) of a flat array, by your own operator.
    ///
    /// # Errors
    /// As for [`inclusive_scan_with`](Self::inclusive_scan_with).
    pub fn exclusive_scan_with<T: Element, O: ScanKernel<T>, L: Length>(
        &self,
        input: &(impl Sequence<T, B, Length = L> + ?Sized),
        operator: O,
    ) -> Result<Like<L, O::Output, B>> {
        self.exclusive_scan(input, Custom(operator))
    }

    /// Enqueues [`exclusive_scan_with`](Self::exclusive_scan_with).
    ///
    /// # Errors
    /// As for [`inclusive_scan_with_into`](Self::inclusive_scan_with_into).
    pub fn exclusive_scan_with_into<T: Element, O: ScanKernel<T>>(
        &self,
        input: &(impl Sequence<T, B> + ?Sized),
        operator: O,
        out: &mut (impl Output<O::Output, B> + ?Sized),
    ) -> Result<()> {
        self.exclusive_scan_into(input, Custom(operator), out)
    }
}

/// Whether an output takes in the input at its own position.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Inclusive,
    Exclusive,
}

/// The plan of a scan: an aggregate, and the instances of the kernels for it.
pub struct Scanner {
    aggregate: Box<dyn AnyArgument>,
    tiling: Tiling,
    scan_flat: Instance,
    of_segments: Option<SegmentKernels>,
}

/// What only rows and segments need.
struct SegmentKernels {
    scan_short: Instance,
    scan_tiles: Instance,
    scheduler: Scheduler,
}

impl Scanner {
    /// The plan for flat arrays. `scan_flat` scans elements of type `T` by an `A`.
    pub(crate) fn new<A: Aggregate<T>, T>(aggregate: A, scan_flat: Instance) -> Self {
        Self {
            aggregate: Box::new(aggregate),
            tiling: scan::tiling::<A, T>(),
            scan_flat,
            of_segments: None,
        }
    }

    /// The plan for any layout. The two instances are for the same types.
    pub(crate) fn with_segments<B: Backend>(
        self,
        scan_short: Instance,
        scan_tiles: Instance,
    ) -> Self {
        let scheduler = Scheduler::new::<B>();
        Self { of_segments: Some(SegmentKernels { scan_short, scan_tiles, scheduler }), ..self }
    }

    /// # Safety
    /// The instances are those for these arrays, and unless the layout is flat they include those for segments.
    unsafe fn run(&self, runtime: &dyn Runtime, mut arrays: Transform, kind: Kind) -> Result<()> {
        let (layout, shape) = (arrays.layout, arrays.layout.shape);
        if layout.is_empty() {
            return Ok(());
        }
        let is_in_place = arrays.data.is_in_place();
        if let Some(staging) = if is_in_place {
            layout.staging_unless_dense_rows(runtime)
        } else {
            layout.staging_unless_rows(runtime)
        } {
            // SAFETY: the layout was made for this input.
            let input = unsafe { staging.read(arrays.data.source()) }?;
            let mut out = staging.one_to_one(arrays.data.out, is_in_place)?;
            let rows = Transform::new(
                Array { elements: input.span(), layout: staging.rows() },
                out.rows(),
            );
            // SAFETY: the rows have the types of the arrays, whose lengths have been checked.
            return unsafe { self.run(runtime, rows, kind).and_then(|()| out.finish()) };
        }
        let of_segments = self.of_segments.as_ref().filter(|_| !shape.is_flat());
        let has_long = shape.is_flat() || shape.along > self.tiling.tile_len();
        // A count can cut a long row down to a short one.
        let has_short = !has_long || layout.depends_on_device();
        // All memory comes first, so that a lack of it leaves the output as it was.
        let (tiles_config, words) = tiles::config(self.tiling, shape);
        let mut look_back = has_long.then(|| runtime.look_back_scratch(words)).transpose()?;

        runtime.watch(layout.depends_on_device(), |status| {
            let mut lists = None;
            if let Some(SegmentKernels { scan_short, scheduler, .. }) =
                of_segments.filter(|_| has_short)
            {
                let limits = scan::limits(self.tiling);
                let lists = lists.insert(scheduler.list(
                    runtime,
                    layout,
                    limits,
                    self.tiling.tile_len(),
                    status,
                )?);
                let lane_len = short::lane_len(
                    arrays.data.source().element_size(),
                    arrays.data.out.element_size(),
                );
                let (quota, config) = Quota::new(shape, lane_len);
                let mut call = runtime.begin()?;
                let arguments = lend(&mut call, &mut arrays, lists.span(), kind, status)?;
                // SAFETY: the launch, the quota and the lists are those of this layout.
                unsafe {
                    call.launch(scan_short, config, &[&*self.aggregate, &arguments, &quota])
                }?;
            }
            let Some(look_back) = &mut look_back else { return Ok(()) };
            let mut call = runtime.begin()?;
            let lists = lists.as_ref().map_or(Span::EMPTY, |lists| lists.span());
            let arguments = lend(&mut call, &mut arrays, lists, kind, status)?;
            let look_back = call.atomics::<DeviceAtomicU64>(look_back.span_mut())?;
            let kernel = of_segments.map_or(&self.scan_flat, |kernels| &kernels.scan_tiles);
            // SAFETY: the launch, the look-back and the lists are those of this layout.
            unsafe {
                call.launch(kernel, tiles_config, &[&*self.aggregate, &arguments, &look_back])
            }
        })
    }
}

fn lend<'a>(
    call: &mut Call<'a>,
    arrays: &'a mut Transform,
    lists: Span<'a>,
    kind: Kind,
    status: Status<'a>,
) -> Result<Arguments<Erased, Erased>> {
    let layout = arrays.layout.lend(call, status)?;
    let (input, out) = call.read_write(&mut arrays.data)?;
    Ok(Arguments {
        input,
        out,
        layout,
        lists: call.read(lists)?,
        is_exclusive: kind == Kind::Exclusive,
    })
}
