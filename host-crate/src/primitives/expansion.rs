//! Repeats and batched copies: a scan of the lengths, and then one launch that shares out the outputs.

use super::expression::layout_of;
use super::op;
use crate::array::{Array, span_mut};
use crate::runtime::{Runtime, Span, SpanMut};
use crate::{
    Backend, Buffer, CountedView, CountedViewMut, Data, Device, Element, Error, Expr, Index, Input,
    Order, Output, Result, Sequence, View,
};
use cuda_device::ext::{Instance, LaunchConfig};
use warpwright_kernels::algorithms::expansion::{self, Expansion, Total};
use warpwright_kernels::array::Erased;

/// # Expansions
///
/// Each input gives any number of outputs. The time depends on how many there are in all, and not on how they are shared.
/// A length that is negative is an [`Error::BadData`].
///
/// A form that returns a new buffer waits for its length. An `_into` form writes that to `count`, which has one element.
/// If its output is too short, that is an [`Error::NoRoom`], which tells the length that it needs.
impl<B: Backend> Device<B> {
    /// `repeats[i]` copies of each `values[i]`: NumPy's `repeat`. It undoes a
    /// [`run_length_encode`](Self::run_length_encode).
    ///
    /// ```
    /// # let device = warpwright::Cpu::new();
    /// assert_eq!(device.download(&device.repeat(b"abc", &[2u32, 0, 3])?)?, b"aaccc");
    /// # Ok::<(), warpwright::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::LengthMismatch`] unless there is a value for each of the repeats in the whole buffer.
    pub fn repeat<T: Element, I: Index>(
        &self,
        values: &(impl Input<T, B> + ?Sized),
        repeats: &(impl Data<I, B> + ?Sized),
    ) -> Result<Buffer<T, B>> {
        Error::check_len("values", values.view().len(), layout_of(repeats)?.capacity)?;
        let repeats = self.in_memory(repeats)?;
        self.expanded(values.view(), None, repeats.as_counted())
    }

    /// Enqueues [`repeat`](Self::repeat).
    ///
    /// # Errors
    /// Those of `repeat`, and [`Error::NoRoom`].
    pub fn repeat_into<T: Element, I: Index>(
        &self,
        values: &(impl Input<T, B> + ?Sized),
        repeats: &(impl Data<I, B> + ?Sized),
        out: &mut (impl Output<T, B> + ?Sized),
        count: &mut (impl Output<u64, B> + ?Sized),
    ) -> Result<()> {
        Error::check_len("values", values.view().len(), layout_of(repeats)?.capacity)?;
        let repeats = self.in_memory(repeats)?;
        let ends = self.ends_of(repeats.as_counted())?;
        let expander = Expander { source: Some(values.view().span), ..ends.expander::<T>() };
        // SAFETY: the instance is for elements of this width, and there are no starts or places.
        unsafe { expander.run_and_count(self.runtime(), span_mut(out), span_mut(count)) }
    }

    /// The ranges of `source` that have these `starts` and `lengths`, one after another. They may overlap, and come in any
    /// order.
    ///
    /// ```
    /// # let device = warpwright::Cpu::new();
    /// assert_eq!(device.download(&device.gather_ranges(b"tables", &[2u32, 1, 5], &[2u32, 1, 1])?)?, b"blas");
    /// # Ok::<(), warpwright::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::LengthMismatch`] unless there is a start for each length in the whole buffer, and [`Error::BadData`] for a
    /// range that leaves the source.
    pub fn gather_ranges<T: Element, I: Index>(
        &self,
        source: &(impl Input<T, B> + ?Sized),
        starts: &(impl Input<I, B> + ?Sized),
        lengths: &(impl Data<I, B> + ?Sized),
    ) -> Result<Buffer<T, B>> {
        let (starts, lengths) = (
            self.widened("starts", starts.view(), layout_of(lengths)?.capacity)?,
            self.in_memory(lengths)?,
        );
        self.expanded(source.view(), Some(starts.memory.span()), lengths.as_counted())
    }

    /// Enqueues [`gather_ranges`](Self::gather_ranges).
    ///
    /// # Errors
    /// Those of `gather_ranges`, and [`Error::NoRoom`].
    pub fn gather_ranges_into<T: Element, I: Index>(
        &self,
        source: &(impl Input<T, B> + ?Sized),
        starts: &(impl Input<I, B> + ?Sized),
        lengths: &(impl Data<I, B> + ?Sized),
        out: &mut (impl Output<T, B> + ?Sized),
        count: &mut (impl Output<u64, B> + ?Sized),
    ) -> Result<()> {
        let (starts, lengths) = (
            self.widened("starts", starts.view(), layout_of(lengths)?.capacity)?,
            self.in_memory(lengths)?,
        );
        let ends = self.ends_of(lengths.as_counted())?;
        let expander = Expander {
            source: Some(source.view().span),
            starts: Some(starts.memory.span()),
            ..ends.expander::<T>()
        };
        // SAFETY: the instance is for elements of this width, and there is a start for each end.
        unsafe { expander.run_and_count(self.runtime(), span_mut(out), span_mut(count)) }
    }

    /// Enqueues many copies at once. Copy `i` takes `lengths[i]` elements from `starts[i]` in the source to `places[i]` in
    /// `out`. The rest of `out` is left as it was.
    ///
    /// ```
    /// # let device = warpwright::Cpu::new();
    /// let mut out = *b"......";
    /// device.copy_ranges_into(b"abcde", &[0u32, 3], &[2u32, 2], &[4u32, 1], &mut out)?;
    /// assert_eq!(&out, b".de.ab");
    /// # Ok::<(), warpwright::Error>(())
    /// ```
    ///
    /// # Errors
    /// Those of [`gather_ranges_into`](Self::gather_ranges_into), and [`Error::BadData`] for targets that overlap or leave
    /// `out`.
    pub fn copy_ranges_into<T: Element, I: Index>(
        &self,
        source: &(impl Input<T, B> + ?Sized),
        starts: &(impl Input<I, B> + ?Sized),
        lengths: &(impl Data<I, B> + ?Sized),
        places: &(impl Input<I, B> + ?Sized),
        out: &mut (impl Output<T, B> + ?Sized),
    ) -> Result<()> {
        let lengths = self.in_memory(lengths)?;
        let CountedView { values: lengths, count } = lengths.as_counted();
        let len = lengths.len();
        Error::check_len("starts", starts.view().len(), len)?;
        Error::check_len("places", places.view().len(), len)?;

        // In the order of their targets, a copy can tell from the next whether they overlap. Empty ones go last.
        let (mut keys, mut sorted_places, mut order) =
            (self.scratch(len)?, self.scratch::<u64>(len)?, self.scratch::<u64>(len)?);
        self.evaluate_into(
            &Expr::new(&lengths).eq(I::zeroed()).choose(u64::MAX, Expr::new(places).cast()),
            &mut keys,
        )?;
        self.sort_with_indices_into(
            &CountedView { values: keys.view(), count },
            Order::Ascending,
            &mut sorted_places,
            &mut order,
        )?;
        let in_order = |unsorted: View<I, B>| {
            let mut sorted = self.scratch(len)?;
            self.gather_into(&unsorted, &CountedView { values: order.view(), count }, &mut sorted)
                .map(|()| sorted)
        };
        let (starts, lengths) =
            (self.widened("starts", in_order(starts.view())?.view(), len)?, in_order(lengths)?);
        let ends = self.ends_of(CountedView { values: lengths.view(), count })?;
        let expander = Expander {
            source: Some(source.view().span),
            starts: Some(starts.memory.span()),
            places: Some(sorted_places.memory.span()),
            ..ends.expander::<T>()
        };
        // SAFETY: the instance is for elements of this width. Each end has a start and a place, and the places are sorted.
        unsafe {
            expander.run_and_count(
                self.runtime(),
                span_mut(out),
                span_mut(&mut self.scratch::<u64>(1)?),
            )
        }
    }

    /// Waits for the length of an expansion, and enqueues it. Any `starts` are `u64`s, one for each length.
    fn expanded<T: Element, I: Index>(
        &self,
        source: View<T, B>,
        starts: Option<Span>,
        lengths: CountedView<I, B>,
    ) -> Result<Buffer<T, B>> {
        let ends = self.ends_of(lengths)?;
        let expander = Expander { source: Some(source.span), starts, ..ends.expander::<T>() };
        let len = self
            .wait_for::<u64>(|slot| expander.total(self.runtime(), usize::MAX, span_mut(slot)))?;
        // SAFETY: the instance is for elements of this width, and there is a start for each end, or none.
        self.produce(len as usize, |out| unsafe { expander.run(self.runtime(), span_mut(out)) })
    }

    /// The indices of an `argument` that must have this length, in 64 bits. A negative one is then out of any range.
    fn widened<I: Index>(
        &self,
        argument: &'static str,
        indices: View<I, B>,
        len: usize,
    ) -> Result<Buffer<u64, B>> {
        Error::check_len(argument, indices.len(), len)?;
        let mut wide = self.scratch(len)?;
        self.evaluate_into(&Expr::new(&indices).cast(), &mut wide).map(|()| wide)
    }

    fn ends_of<'a, I: Index>(&self, lengths: CountedView<'a, I, B>) -> Result<Ends<'a, B>> {
        let CountedView { values, count } = lengths;
        let (mut ends, mut high_halves) = (self.scratch(values.len())?, self.scratch(1)?);
        let wide = Expr::new(&values).cast::<u64>();
        match &count {
            Some(count) => self.sum_into(&(&wide >> 32).with_count(count)?, &mut high_halves),
            None => self.sum_into(&(&wide >> 32), &mut high_halves),
        }?;
        self.evaluate_into(&wide, &mut ends)?;
        self.inclusive_scan_in_place(
            &mut CountedViewMut { values: ends.view_mut(), count },
            op::Sum,
        )?;
        Ok(Ends { ends, high_halves, count })
    }
}

/// The running totals of some lengths.
struct Ends<'a, B: Backend> {
    ends: Buffer<u64, B>,
    high_halves: Buffer<u64, B>,
    count: Option<View<'a, u64, B>>,
}

impl<B: Backend> Ends<'_, B> {
    fn expander<T: Element>(&self) -> Expander<'_> {
        let ends = CountedView { values: self.ends.view(), count: self.count }.untyped().into();
        Expander {
            high_halves: Some(self.high_halves.memory.span()),
            ..Expander::new::<T, B>(ends)
        }
    }
}

/// The plan of an expansion. Its fields are as in the kernels' [`Expansion`] and [`Total`].
#[derive(Clone, Copy)]
pub(crate) struct Expander<'a> {
    pub expand: Instance,
    pub check: Instance,
    pub ends: Array<'a>,
    pub high_halves: Option<Span<'a>>,
    pub source: Option<Span<'a>>,
    pub starts: Option<Span<'a>>,
    pub places: Option<Span<'a>>,
}

impl<'a> Expander<'a> {
    /// The plan that gives each output the index of its owner, as a `T`. The `ends` are `u64`s.
    pub fn new<T: Element, B: Backend>(ends: Array<'a>) -> Self {
        let (expand, check) = (expansion::expand::<T::Bits, B>(), expansion::check_total::<B>());
        Self { expand, check, ends, high_halves: None, source: None, starts: None, places: None }
    }

    /// Enqueues a write of the number of outputs, and an error if there is no `room` for them.
    pub fn total(&self, runtime: &dyn Runtime, room: usize, total: SpanMut) -> Result<()> {
        let mut total = total.slot("count")?;
        runtime.watch(true, |status| {
            let mut call = runtime.begin()?;
            let arguments = Total {
                ends: call.read(self.ends.elements)?,
                count: call.count(self.ends.layout.count, status)?,
                high_halves: call.read_optional(self.high_halves)?,
                room: room as u64,
                total: call.write(total.reborrow())?,
            };
            // SAFETY: the kernel is safe.
            unsafe { call.launch(&self.check, LaunchConfig::new(1, 1), &[&arguments]) }
        })
    }

    /// # Safety
    /// The instance is the one for the source and for `out`. Any starts and places are `u64`s, as the kernel needs them.
    pub unsafe fn run(&self, runtime: &dyn Runtime, mut out: SpanMut) -> Result<()> {
        let config = expansion::config(out.len(), runtime.processors());
        runtime.watch(true, |status| {
            let mut call = runtime.begin()?;
            let expansion = Expansion::<Erased> {
                ends: call.read(self.ends.elements)?,
                count: call.count(self.ends.layout.count, status)?,
                source: call.read_optional(self.source)?,
                starts: call.read_optional(self.starts)?,
                places: call.read_optional(self.places)?,
                out: call.write(out.reborrow())?,
            };
            // SAFETY: the caller vouches for the arrays.
            unsafe { call.launch(&self.expand, config, &[&expansion]) }
        })
    }

    /// # Safety
    /// As for [`run`](Self::run).
    unsafe fn run_and_count(
        &self,
        runtime: &dyn Runtime,
        out: SpanMut,
        count: SpanMut,
    ) -> Result<()> {
        self.total(runtime, out.len(), count)?;
        // SAFETY: the obligations of the two functions are the same.
        unsafe { self.run(runtime, out) }
    }
}
