//! Reductions and scans of rows and of ragged segments.

use crate::memory::{CountedView, Sequence};
use crate::op::{Operator, Reduction, Within};
use crate::{
    Backend, Buffer, Device, Element, Error, Float, Input, Output, Result, Segments, View, ViewMut,
};
use std::marker::PhantomData;
use warpwright_kernels::scan::{Mode, Shape};
use warpwright_kernels::segmented::reduce::{Stage, reduce_segments};
use warpwright_kernels::segmented::{Dot, Fold, scan};
use warpwright_kernels::segments::Cut;

/// Reductions of each row or segment.
///
/// Floats are added in the tree of a [`sum`](Self::sum) of the segment alone. A count on the
/// device cuts short the rows that reach beyond it.
impl<B: Backend> Device<B> {
    /// One result for each row or segment, by any [`Reduction`].
    ///
    /// An empty one gives the operator's total of no elements. It has no mean and no index, which is an
    /// [`Error::Empty`] for rows, and otherwise an [`Error::BadData`].
    ///
    /// ```
    /// # use warpwright::{Rows, Segments, op};
    /// # let device = warpwright::Cpu::new();
    /// let (data, rows) = ([1.0f32, 5.0, 3.0, 9.0, 2.0, 4.0], Rows::new(2, 3));
    /// assert_eq!(device.download(&device.reduce(&data, op::Sum.within(rows))?)?, [9.0, 15.0]);
    /// assert_eq!(device.download(&device.reduce(&data, op::argmax::<u32>().within(rows))?)?, [1, 0]);
    ///
    /// let means = device.reduce(&data, op::Mean.within(Segments::new(&[0u32, 2, 6])))?;
    /// assert_eq!(device.download(&means)?, [3.0, 4.5]);
    /// # Ok::<(), warpwright::Error>(())
    /// ```
    pub fn reduce<T: Element, R: Reduction<T>>(
        &self,
        input: &(impl Sequence<T, B> + ?Sized),
        how: Within<R, B>,
    ) -> Result<Buffer<R::Output, B>> {
        let segments = how.segments.cut(input.as_counted().capacity())?.0.segments;
        self.produce(segments, |out| self.reduce_into(input, how, out))
    }

    /// Enqueues [`reduce`](Self::reduce).
    pub fn reduce_into<T: Element, R: Reduction<T>>(
        &self,
        input: &(impl Sequence<T, B> + ?Sized),
        how: Within<R, B>,
        out: &mut (impl Output<R::Output, B> + ?Sized),
    ) -> Result<()> {
        let (input, out) = (input.as_counted().cast::<R::Operand>(), out.view_mut());
        let (cut, offsets) = how.segments.cut(input.capacity())?;
        Error::check_len("out", out.len(), cut.segments)?;
        R::check_width(cut.width)?;
        self.fold_segments(how.operator.fold(), (cut, offsets), (input, View::none()), out.cast())
    }

    /// The [`dot`](Self::dot) product of each row or segment of `a` with the same part of `b`.
    pub fn dot_within<'a, T: Float>(
        &self,
        a: &(impl Sequence<T, B> + ?Sized),
        b: &(impl Input<T, B> + ?Sized),
        segments: impl Into<Segments<'a, B>>,
    ) -> Result<Buffer<T::Sum, B>> {
        let segments = segments.into();
        let len = segments.cut(a.as_counted().capacity())?.0.segments;
        self.produce(len, |out| self.dot_within_into(a, b, segments, out))
    }

    /// Enqueues [`dot_within`](Self::dot_within).
    pub fn dot_within_into<'a, T: Float>(
        &self,
        a: &(impl Sequence<T, B> + ?Sized),
        b: &(impl Input<T, B> + ?Sized),
        segments: impl Into<Segments<'a, B>>,
        out: &mut (impl Output<T::Sum, B> + ?Sized),
    ) -> Result<()> {
        let (a, b, out) = (a.as_counted(), b.view(), out.view_mut());
        let (cut, offsets) = segments.into().cut(a.capacity())?;
        Error::check_len("b", b.len(), a.capacity())?;
        Error::check_len("out", out.len(), cut.segments)?;
        self.fold_segments(Dot(PhantomData), (cut, offsets), (a, b), out)
    }

    fn fold_segments<T: Element, F: Fold<T>>(
        &self,
        fold: F,
        (cut, offsets): (Cut, View<u32, B>),
        (input, beside): (CountedView<T, B>, View<T, B>),
        mut out: ViewMut<F::Output, B>,
    ) -> Result<()> {
        if !F::HAS_EMPTY_RESULT && !cut.is_ragged() && cut.width == 0 && cut.segments > 0 {
            return Err(Error::Empty { operation: "mean, argmin or argmax" });
        }
        let ((stages, parts), CountedView { values, count }) = (Stage::both::<T>(cut), input);
        let mut parts = self.scratch(parts)?;
        self.watch(cut.is_ragged() || input.has_count(), |status| {
            // SAFETY: the stages run in turn, with the buffers for these segments.
            stages.into_iter().try_for_each(|(config, stage)| unsafe {
                reduce_segments(
                    self, config, stage, fold, &values, &beside, &offsets, &count, status,
                    &mut parts, &mut out,
                )
            })
        })
    }

    /// A scan of each segment of `out`'s length.
    pub(crate) fn scan_segments<T: Element, O: Operator<T>>(
        &self,
        CountedView { values, count }: CountedView<O::Operand, B>,
        Within { operator, segments }: Within<O, B>,
        mode: Mode,
        out: ViewMut<O::Output, B>,
    ) -> Result<()> {
        let ((cut, offsets), len) = (segments.cut(out.len())?, out.len());
        let (operator, limits, mut out) =
            (operator.in_kernel(), scan::limits::<O::InKernel, O::Operand>(), out.cast());
        let tile_len = Shape::<O::InKernel, O::Operand>::TILE;
        let (long_config, words) = scan::long_config::<O::InKernel, O::Operand>(cut);
        let mut scratch =
            (cut.width > tile_len).then(|| self.look_back_scratch(words)).transpose()?;
        let varies = cut.is_ragged() || !count.is_empty();
        self.watch(varies, |status| {
            let lists =
                self.list_segments((cut, offsets), (len, count), (limits, tile_len), status)?;
            let lists = lists.as_ref().map_or(View::none(), |lists| lists.view());
            let (config, per_warp) = scan::short_config::<O::InKernel, O::Operand>(cut);
            // SAFETY: the launches, the lists and the scratch are those for these segments.
            unsafe {
                if varies || scratch.is_none() {
                    scan::scan_short(
                        self, config, cut, per_warp, &values, &offsets, &count, status, &lists,
                        operator, mode, &mut out,
                    )?;
                }
                scratch.as_mut().map_or(Ok(()), |scratch| {
                    scan::scan_long(
                        self,
                        long_config,
                        cut,
                        &values,
                        &offsets,
                        &count,
                        status,
                        &lists,
                        operator,
                        mode,
                        scratch,
                        &mut out,
                    )
                })
            }
        })
    }
}
