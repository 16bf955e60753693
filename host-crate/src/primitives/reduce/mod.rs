//! Reductions of whole arrays, of rows and of ragged segments.

mod plan;

pub use plan::Reducer;
pub(crate) use plan::{OfNothing, Terms};

use super::expression::layout_of;
use super::op::{self, Custom, Reduce};
use crate::array::{Array, span_mut};
use crate::memory::Pinned;
use crate::runtime::SpanMut;
use crate::{
    Backend, Buffer, Data, Device, Element, Fault, Float, Index, Input, Output, Result, Segments,
};
use warpwright_kernels::algorithms::reduce::{blocks, flat, segmented, strided};
use warpwright_kernels::array::Products;
use warpwright_kernels::custom::ReduceKernel;
use warpwright_kernels::operator::Plus;

#[cfg(doc)]
use crate::Error;

/// # Reductions
///
/// Floats are added as a balanced binary tree over their positions in the array, row or segment. So the error is
/// small, and the bits are the same on every run and every device. A count on the device cuts short the rows that
/// reach beyond it.
///
/// The input can be an [expression](crate::Expr), whose values are then reduced as they are computed. They go to scratch
/// first only for ragged segments and for an operator of your own.
///
/// The `_into` form of a method that returns one value writes to a buffer of one element.
impl<B: Backend> Device<B> {
    /// One result for the whole array, or one for each row or segment, by any [`Reduction`](op::Reduction). It does not wait.
    ///
    /// An empty segment gives the operator's total of no elements, and its mean is NaN.
    ///
    /// ```
    /// # use warpwright::{Rows, Segments, op};
    /// # let device = warpwright::Cpu::new();
    /// let (data, rows) = ([1.0f32, 5.0, 3.0, 9.0, 2.0, 4.0], Rows::new(2, 3));
    /// assert_eq!(device.download(&device.reduce(&data, op::Sum)?)?, [24.0]);
    /// assert_eq!(device.download(&device.reduce(&data, op::Sum.within(rows))?)?, [9.0, 15.0]);
    /// assert_eq!(device.download(&device.reduce(&data, op::argmax::<u32>().within(rows))?)?, [1, 0]);
    ///
    /// let means = device.reduce(&data, op::Mean.within(Segments::new(&[0u32, 2, 6])))?;
    /// assert_eq!(device.download(&means)?, [3.0, 4.5]);
    /// # Ok::<(), warpwright::Error>(())
    /// ```
    ///
    /// # Errors
    /// - [`Error::RowsMismatch`] or [`Error::NoOffsets`] if the rows or segments do not suit the input.
    /// - [`Error::Empty`] for a mean or an index of an empty array, or of rows with no width.
    /// - [`Error::IndexOverflow`] if the index type is too narrow.
    /// - [`Error::BadData`] for bad offsets, or for the index of a segment that turns out to be empty.
    pub fn reduce<T: Element, R: Reduce<T, B>>(
        &self,
        input: &(impl Data<T, B> + ?Sized),
        how: R,
    ) -> Result<Buffer<R::Output, B>> {
        let layout = how.segments().unwrap_or(Segments::whole()).divide(layout_of(input)?)?;
        self.produce(layout.shape.segments(), |out| self.reduce_into(input, how, out))
    }

    /// Enqueues [`reduce`](Self::reduce).
    ///
    /// # Errors
    /// Those of `reduce`, and [`Error::LengthMismatch`] unless `out` has an element for each result.
    pub fn reduce_into<T: Element, R: Reduce<T, B>>(
        &self,
        input: &(impl Data<T, B> + ?Sized),
        how: R,
        out: &mut (impl Output<R::Output, B> + ?Sized),
    ) -> Result<()> {
        self.reduce_as(input, how, None, span_mut(out))
    }

    /// The sum. Integers widen to 64 bits and then wrap, and 16-bit floats widen to `f32`.
    ///
    /// ```
    /// # let device = warpwright::Cpu::new();
    /// assert_eq!(device.sum(&[200u8, 100])?, 300u64);
    /// # Ok::<(), warpwright::Error>(())
    /// ```
    ///
    /// # Errors
    /// Only [those of any call](Device#errors).
    pub fn sum<T: Element>(&self, input: &(impl Data<T, B> + ?Sized)) -> Result<T::Sum> {
        self.wait_for(|out| self.sum_into(input, out))
    }

    /// Enqueues [`sum`](Self::sum).
    ///
    /// # Errors
    /// [`Error::LengthMismatch`] unless `out` has one element.
    pub fn sum_into<T: Element>(
        &self,
        input: &(impl Data<T, B> + ?Sized),
        out: &mut (impl Output<T::Sum, B> + ?Sized),
    ) -> Result<()> {
        self.reduce_into(input, op::WideSum, out)
    }

    /// The [`sum`](Self::sum) of each row or segment. It widens as `sum` does.
    ///
    /// ```
    /// # let device = warpwright::Cpu::new();
    /// let sums = device.sum_within(&[200u8, 100, 1, 2], warpwright::Rows::new(2, 2))?;
    /// assert_eq!(device.download(&sums)?, [300u64, 3]);
    /// # Ok::<(), warpwright::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`reduce`](Self::reduce).
    pub fn sum_within<'a, T: Element>(
        &self,
        input: &(impl Data<T, B> + ?Sized),
        segments: impl Into<Segments<'a, B>>,
    ) -> Result<Buffer<T::Sum, B>> {
        self.reduce(input, op::WideSum.within(segments))
    }

    /// Enqueues [`sum_within`](Self::sum_within).
    ///
    /// # Errors
    /// As for [`reduce_into`](Self::reduce_into).
    pub fn sum_within_into<'a, T: Element>(
        &self,
        input: &(impl Data<T, B> + ?Sized),
        segments: impl Into<Segments<'a, B>>,
        out: &mut (impl Output<T::Sum, B> + ?Sized),
    ) -> Result<()> {
        self.reduce_into(input, op::WideSum.within(segments), out)
    }

    /// The mean, or `None` of no elements. For integers it is the exact sum over the length, as an `f64`.
    ///
    /// # Errors
    /// Only [those of any call](Device#errors).
    pub fn mean<T: Element>(&self, input: &(impl Data<T, B> + ?Sized)) -> Result<Option<T::Mean>> {
        self.unless_empty(input, |out| self.mean_into(input, out))
    }

    /// Enqueues [`mean`](Self::mean).
    ///
    /// # Errors
    /// [`Error::LengthMismatch`] unless `out` has one element. An empty input is an [`Error::Empty`], and a count of
    /// zero on the device an [`Error::BadData`].
    pub fn mean_into<T: Element>(
        &self,
        input: &(impl Data<T, B> + ?Sized),
        out: &mut (impl Output<T::Mean, B> + ?Sized),
    ) -> Result<()> {
        self.reduce_as(input, op::Mean, Some("mean"), span_mut(out))
    }

    /// The least element, or `None` of no elements. Any NaN makes it NaN, and -0 is below +0.
    ///
    /// # Errors
    /// Only [those of any call](Device#errors).
    pub fn min<T: Element>(&self, input: &(impl Data<T, B> + ?Sized)) -> Result<Option<T>> {
        self.unless_empty(input, |out| self.min_into(input, out))
    }

    /// Enqueues [`min`](Self::min).
    ///
    /// # Errors
    /// As for [`mean_into`](Self::mean_into).
    pub fn min_into<T: Element>(
        &self,
        input: &(impl Data<T, B> + ?Sized),
        out: &mut (impl Output<T, B> + ?Sized),
    ) -> Result<()> {
        self.reduce_as(input, op::Min, Some("min"), span_mut(out))
    }

    /// The greatest element, or `None` of no elements. Any NaN makes it NaN, and +0 is above -0.
    ///
    /// # Errors
    /// Only [those of any call](Device#errors).
    pub fn max<T: Element>(&self, input: &(impl Data<T, B> + ?Sized)) -> Result<Option<T>> {
        self.unless_empty(input, |out| self.max_into(input, out))
    }

    /// Enqueues [`max`](Self::max).
    ///
    /// # Errors
    /// As for [`mean_into`](Self::mean_into).
    pub fn max_into<T: Element>(
        &self,
        input: &(impl Data<T, B> + ?Sized),
        out: &mut (impl Output<T, B> + ?Sized),
    ) -> Result<()> {
        self.reduce_as(input, op::Max, Some("max"), span_mut(out))
    }

    /// The index of the first least element or of the first NaN, or `None` of no elements. -0 equals +0.
    ///
    /// # Errors
    /// Only [those of any call](Device#errors).
    pub fn argmin<T: Element>(&self, input: &(impl Data<T, B> + ?Sized)) -> Result<Option<usize>> {
        let index = self.unless_empty(input, |out| self.argmin_into(input, out))?;
        Ok(index.map(|index: u64| index as usize))
    }

    /// Enqueues [`argmin`](Self::argmin).
    ///
    /// # Errors
    /// Those of [`mean_into`](Self::mean_into), and [`Error::IndexOverflow`] if `I` is too narrow.
    pub fn argmin_into<T: Element, I: Index>(
        &self,
        input: &(impl Data<T, B> + ?Sized),
        out: &mut (impl Output<I, B> + ?Sized),
    ) -> Result<()> {
        self.reduce_into(input, op::argmin::<I>(), out)
    }

    /// The index of the first greatest element or of the first NaN, or `None` of no elements. -0 equals +0.
    ///
    /// ```
    /// # let device = warpwright::Cpu::new();
    /// assert_eq!(device.argmax(&[1.0f32, 7.0, 7.0])?, Some(1));
    /// assert_eq!(device.argmax(&[1.0f32, 7.0, f32::NAN])?, Some(2));
    /// # Ok::<(), warpwright::Error>(())
    /// ```
    ///
    /// # Errors
    /// Only [those of any call](Device#errors).
    pub fn argmax<T: Element>(&self, input: &(impl Data<T, B> + ?Sized)) -> Result<Option<usize>> {
        let index = self.unless_empty(input, |out| self.argmax_into(input, out))?;
        Ok(index.map(|index: u64| index as usize))
    }

    /// Enqueues [`argmax`](Self::argmax).
    ///
    /// # Errors
    /// Those of [`mean_into`](Self::mean_into), and [`Error::IndexOverflow`] if `I` is too narrow.
    pub fn argmax_into<T: Element, I: Index>(
        &self,
        input: &(impl Data<T, B> + ?Sized),
        out: &mut (impl Output<I, B> + ?Sized),
    ) -> Result<()> {
        self.reduce_into(input, op::argmax::<I>(), out)
    }

    /// The sum of `a[i] * b[i]`. Products are rounded to the type of a [`sum`](Self::sum), and added
    /// in the same tree.
    ///
    /// # Errors
    /// [`Error::LengthMismatch`] unless `b` has the length of `a`'s whole buffer.
    pub fn dot<T: Float>(
        &self,
        a: &(impl Data<T, B> + ?Sized),
        b: &(impl Input<T, B> + ?Sized),
    ) -> Result<T::Sum> {
        self.wait_for(|out| self.dot_into(a, b, out))
    }

    /// Enqueues [`dot`](Self::dot).
    ///
    /// # Errors
    /// Those of `dot`, and [`Error::LengthMismatch`] unless `out` has one element.
    pub fn dot_into<T: Float>(
        &self,
        a: &(impl Data<T, B> + ?Sized),
        b: &(impl Input<T, B> + ?Sized),
        out: &mut (impl Output<T::Sum, B> + ?Sized),
    ) -> Result<()> {
        let a = &self.in_memory(a)?;
        let terms = Terms::products(Array::of(a), b.view().span)?;
        // SAFETY: it is the flat kernel for products of these elements.
        unsafe { flat_dot::<T, B>().flat(self.runtime(), terms, span_mut(out)) }
    }

    /// The [`dot`](Self::dot) product of each row or segment of `a` with the same part of `b`.
    ///
    /// # Errors
    /// Those of `dot` and of [`reduce`](Self::reduce).
    pub fn dot_within<'a, T: Float>(
        &self,
        a: &(impl Data<T, B> + ?Sized),
        b: &(impl Input<T, B> + ?Sized),
        segments: impl Into<Segments<'a, B>>,
    ) -> Result<Buffer<T::Sum, B>> {
        let a = &self.in_memory(a)?;
        let segments = segments.into();
        let len = Array::of(a).within(segments)?.layout.shape.segments();
        self.produce(len, |out| self.dot_within_into(a, b, segments, out))
    }

    /// Enqueues [`dot_within`](Self::dot_within).
    ///
    /// # Errors
    /// Those of [`dot`](Self::dot) and of [`reduce_into`](Self::reduce_into).
    pub fn dot_within_into<'a, T: Float>(
        &self,
        a: &(impl Data<T, B> + ?Sized),
        b: &(impl Input<T, B> + ?Sized),
        segments: impl Into<Segments<'a, B>>,
        out: &mut (impl Output<T::Sum, B> + ?Sized),
    ) -> Result<()> {
        let a = &self.in_memory(a)?;
        let terms = Terms::products(Array::of(a), b.view().span)?.within(segments.into())?;
        let kernel = match terms.array.layout.suits_warps() {
            true => segmented::reduce_segments::<Plus<T::Sum>, Products<T>, B>(),
            false => strided::reduce_strided::<Plus<T::Sum>, Products<T>, B>(),
        };
        let in_blocks = blocks::reduce_in_blocks::<Plus<T::Sum>, Products<T>, B>();
        let reducer =
            Reducer::new::<_, T::Sum>(Plus::<T::Sum>::new(), kernel).with_blocks(Some(in_blocks));
        // SAFETY: they are the kernels for this layout, and for products of these elements.
        unsafe { reducer.segments(self.runtime(), terms, span_mut(out)) }
    }

    /// The total of all elements in their order, by [your own operator](warpwright_kernels::custom). For rows and
    /// segments, give [`reduce`](Self::reduce) an [`op::Custom`].
    ///
    /// # Errors
    /// [`Error::MissingPtx`] on a GPU that lacks the PTX of the crate that instantiates the operator.
    pub fn reduce_with<T: Element, O: ReduceKernel<T>>(
        &self,
        input: &(impl Data<T, B> + ?Sized),
        operator: O,
    ) -> Result<O::Total> {
        self.wait_for(|out| self.reduce_with_into(input, operator, out))
    }

    /// Enqueues [`reduce_with`](Self::reduce_with).
    ///
    /// # Errors
    /// Those of `reduce_with`, and [`Error::LengthMismatch`] unless `out` has one element.
    pub fn reduce_with_into<T: Element, O: ReduceKernel<T>>(
        &self,
        input: &(impl Data<T, B> + ?Sized),
        operator: O,
        out: &mut (impl Output<O::Total, B> + ?Sized),
    ) -> Result<()> {
        self.reduce_into(input, Custom(operator), out)
    }

    /// Enqueues a reduction to `out`, which has elements of the type of its results. With the name of an `operation`,
    /// no elements are an error, whatever the reduction itself would make of them.
    fn reduce_as<T: Element>(
        &self,
        input: &(impl Data<T, B> + ?Sized),
        how: impl Reduce<T, B>,
        operation: Option<&'static str>,
        mut out: SpanMut,
    ) -> Result<()> {
        let strict = |plan: Reducer| Reducer {
            of_nothing: operation.map_or(plan.of_nothing, OfNothing::Fault),
            ..plan
        };
        let was_fused = input.if_computed(|expression| {
            let plan = strict(how.strided_plan());
            let layout =
                how.segments().unwrap_or(Segments::whole()).divide(expression.layout()?)?;
            let Some(fusion) = plan.fusion.filter(|_| !layout.shape.is_ragged()) else {
                return Ok(false);
            };
            // SAFETY: the plan has the strided kernel for these types, and the layout is the expression's.
            unsafe { plan.fused(self.runtime(), (&expression, layout), fusion, out.reborrow()) }
                .map(|()| true)
        });
        if was_fused.transpose()? == Some(true) {
            return Ok(());
        }
        let input = self.in_memory(input)?;
        let terms = Terms::elements(Array::of(&input));
        let Some(segments) = how.segments() else {
            // SAFETY: with no segments, the plan has the flat kernel for these types.
            return unsafe { strict(how.plan(true)).flat(self.runtime(), terms, out) };
        };
        let terms = terms.within(segments)?;
        // SAFETY: with segments, it has the kernel for their layout.
        unsafe { how.plan(terms.array.layout.suits_warps()).segments(self.runtime(), terms, out) }
    }

    /// Waits for what `reduce` makes of the elements that count, if there are any.
    pub(super) fn unless_empty<T: Element, V: Element>(
        &self,
        input: &(impl Data<T, B> + ?Sized),
        reduce: impl FnOnce(&mut Buffer<V, B, Pinned>) -> Result<()>,
    ) -> Result<Option<V>> {
        let layout = layout_of(input)?;
        let len = match layout.count {
            Some(count) => self.wait_for(|slot| self.runtime().copy(count, span_mut(slot)))?,
            None => layout.capacity as u64,
        };
        if len > layout.capacity as u64 {
            return Err(Fault::CountTooLarge.into());
        }
        (len > 0).then(|| self.wait_for(reduce)).transpose()
    }
}

/// The plan of a flat dot product.
pub(crate) fn flat_dot<T: Float, B: Backend>() -> Reducer {
    Reducer::new::<_, T::Sum>(Plus::<T::Sum>::new(), flat::reduce::<Plus<T::Sum>, Products<T>, B>())
}
