//! Reductions: one launch each, with scratch that the launch resets by itself.

use crate::index::check_fits;
use crate::memory::{CountedView, Pinned, Sequence};
use crate::{
    Backend, Buffer, Device, Element, Error, Float, Index, Input, Output, Result, View, ViewMut,
};
use warpwright_kernels::reduce::{self, ArgMax, ArgMin, Max, Mean, Min, Part, Reduction, Sum};

/// Reductions. Each `_into` form writes to a buffer of one element. Where the other form gives
/// `None` for an empty input, it gives [`Error::Empty`], or for a count of zero on the device
/// [`Error::BadData`].
impl<B: Backend> Device<B> {
    /// The sum. Integers widen to 64 bits and then wrap, and 16-bit floats widen to `f32`.
    ///
    /// Floats are added as a balanced binary tree over their positions. So the error is small,
    /// and the bits are the same on every run and every device.
    ///
    /// ```
    /// # let device = warpwright::Cpu::new();
    /// assert_eq!(device.sum(&[200u8, 100])?, 300u64);
    /// # Ok::<(), warpwright::Error>(())
    /// ```
    pub fn sum<T: Element>(&self, input: &(impl Sequence<T, B> + ?Sized)) -> Result<T::Sum> {
        self.wait_for(|out| self.sum_into(input, out))
    }

    /// Enqueues [`sum`](Self::sum).
    pub fn sum_into<T: Element>(
        &self,
        input: &(impl Sequence<T, B> + ?Sized),
        out: &mut (impl Output<T::Sum, B> + ?Sized),
    ) -> Result<()> {
        self.reduce_all::<Sum, T>(input.as_counted(), out.view_mut().slot("out")?)
    }

    /// The mean. For integers it is the exact sum over the length, as an `f64`.
    pub fn mean<T: Element>(
        &self,
        input: &(impl Sequence<T, B> + ?Sized),
    ) -> Result<Option<T::Mean>> {
        self.unless_empty(input.as_counted(), |input, out| self.mean_into(input, out))
    }

    /// Enqueues [`mean`](Self::mean).
    pub fn mean_into<T: Element>(
        &self,
        input: &(impl Sequence<T, B> + ?Sized),
        out: &mut (impl Output<T::Mean, B> + ?Sized),
    ) -> Result<()> {
        self.reduce_all::<Mean, T>(
            not_empty(input.as_counted(), "mean")?,
            out.view_mut().slot("out")?,
        )
    }

    /// The least element. Any NaN makes it NaN, and -0 is below +0.
    pub fn min<T: Element>(&self, input: &(impl Sequence<T, B> + ?Sized)) -> Result<Option<T>> {
        self.unless_empty(input.as_counted(), |input, out| self.min_into(input, out))
    }

    /// Enqueues [`min`](Self::min).
    pub fn min_into<T: Element>(
        &self,
        input: &(impl Sequence<T, B> + ?Sized),
        out: &mut (impl Output<T, B> + ?Sized),
    ) -> Result<()> {
        self.reduce_all::<Min, T>(
            not_empty(input.as_counted(), "min")?,
            out.view_mut().slot("out")?,
        )
    }

    /// The greatest element. Any NaN makes it NaN, and +0 is above -0.
    pub fn max<T: Element>(&self, input: &(impl Sequence<T, B> + ?Sized)) -> Result<Option<T>> {
        self.unless_empty(input.as_counted(), |input, out| self.max_into(input, out))
    }

    /// Enqueues [`max`](Self::max).
    pub fn max_into<T: Element>(
        &self,
        input: &(impl Sequence<T, B> + ?Sized),
        out: &mut (impl Output<T, B> + ?Sized),
    ) -> Result<()> {
        self.reduce_all::<Max, T>(
            not_empty(input.as_counted(), "max")?,
            out.view_mut().slot("out")?,
        )
    }

    /// The index of the first least element, or of the first NaN. -0 equals +0.
    pub fn argmin<T: Element>(
        &self,
        input: &(impl Sequence<T, B> + ?Sized),
    ) -> Result<Option<usize>> {
        let index =
            self.unless_empty(input.as_counted(), |input, out| self.argmin_into(input, out))?;
        Ok(index.map(|index: u64| index as usize))
    }

    /// Enqueues [`argmin`](Self::argmin).
    pub fn argmin_into<T: Element, I: Index>(
        &self,
        input: &(impl Sequence<T, B> + ?Sized),
        out: &mut (impl Output<I, B> + ?Sized),
    ) -> Result<()> {
        let input = not_empty(input.as_counted(), "argmin")?;
        check_fits::<I>(input.capacity())?;
        self.reduce_all::<ArgMin, T>(input, out.view_mut().slot("out")?.cast())
    }

    /// The index of the first greatest element, or of the first NaN. -0 equals +0.
    ///
    /// ```
    /// # let device = warpwright::Cpu::new();
    /// assert_eq!(device.argmax(&[1.0f32, 7.0, 7.0])?, Some(1));
    /// assert_eq!(device.argmax(&[1.0f32, 7.0, f32::NAN])?, Some(2));
    /// # Ok::<(), warpwright::Error>(())
    /// ```
    pub fn argmax<T: Element>(
        &self,
        input: &(impl Sequence<T, B> + ?Sized),
    ) -> Result<Option<usize>> {
        let index =
            self.unless_empty(input.as_counted(), |input, out| self.argmax_into(input, out))?;
        Ok(index.map(|index: u64| index as usize))
    }

    /// Enqueues [`argmax`](Self::argmax).
    pub fn argmax_into<T: Element, I: Index>(
        &self,
        input: &(impl Sequence<T, B> + ?Sized),
        out: &mut (impl Output<I, B> + ?Sized),
    ) -> Result<()> {
        let input = not_empty(input.as_counted(), "argmax")?;
        check_fits::<I>(input.capacity())?;
        self.reduce_all::<ArgMax, T>(input, out.view_mut().slot("out")?.cast())
    }

    /// The sum of `a[i] * b[i]`. Products are rounded to the type of a [`sum`](Self::sum), and added
    /// in the same tree.
    pub fn dot<T: Float>(
        &self,
        a: &(impl Sequence<T, B> + ?Sized),
        b: &(impl Input<T, B> + ?Sized),
    ) -> Result<T::Sum> {
        self.wait_for(|out| self.dot_into(a, b, out))
    }

    /// Enqueues [`dot`](Self::dot).
    pub fn dot_into<T: Float>(
        &self,
        a: &(impl Sequence<T, B> + ?Sized),
        b: &(impl Input<T, B> + ?Sized),
        out: &mut (impl Output<T::Sum, B> + ?Sized),
    ) -> Result<()> {
        let (input, b, mut out) = (a.as_counted(), b.view(), out.view_mut().slot("out")?);
        let CountedView { values: a, count } = input;
        Error::check_len("b", b.len(), a.len())?;
        let mut scratch = self.zeroed_scratch(reduce::scratch_len::<Sum, T>(a.len()))?;
        let (config, part) = (reduce::config::<T>(a.len()), Part::whole(a.len()));
        // SAFETY: the launch and the scratch are those for this length.
        self.watch(input.has_count(), |status| unsafe {
            reduce::dot::<T, _>(self, config, &a, &b, &count, status, part, &mut scratch, &mut out)
        })
    }

    fn reduce_all<R: Reduction<T>, T: Element>(
        &self,
        input: CountedView<T, B>,
        mut out: ViewMut<R::Output, B>,
    ) -> Result<()> {
        let CountedView { values, count } = input;
        let mut scratch = self.zeroed_scratch(reduce::scratch_len::<R, T>(values.len()))?;
        let (config, part) = (reduce::config::<T>(values.len()), Part::whole(values.len()));
        // SAFETY: the launch and the scratch are those for this length.
        self.watch(input.has_count(), |status| unsafe {
            reduce::reduce::<R, T, _>(
                self,
                config,
                &values,
                &count,
                status,
                part,
                &mut scratch,
                &mut out,
            )
        })
    }

    /// Waits for what `reduce` makes of the elements that count, if there are any.
    fn unless_empty<T: Element, V: Element>(
        &self,
        input: CountedView<T, B>,
        reduce: impl FnOnce(&View<T, B>, &mut Buffer<V, B, Pinned>) -> Result<()>,
    ) -> Result<Option<V>> {
        let input = input.wait(self)?;
        (!input.is_empty()).then(|| self.wait_for(|out| reduce(&input, out))).transpose()
    }
}

fn not_empty<'a, T: Element, B: Backend>(
    input: CountedView<'a, T, B>,
    operation: &'static str,
) -> Result<CountedView<'a, T, B>> {
    if input.capacity() == 0 { Err(Error::Empty { operation }) } else { Ok(input) }
}
