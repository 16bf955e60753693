//! Reductions: one launch each, with scratch that the launch resets by itself.

use crate::index::check_fits;
use crate::{Backend, Device, Element, Error, Float, Index, Input, Output, Result, View, ViewMut};
use warpwright_kernels::reduce::{self, ArgMax, ArgMin, Max, Mean, Min, Part, Reduction, Sum};

/// Reductions. Each `_into` form writes to a buffer of one element. Where the other form gives
/// `None` for an empty input, it gives [`Error::Empty`].
impl<B: Backend> Device<B> {
    /// The sum. Integers widen to 64 bits and then wrap, and 16-bit floats widen to `f32`.
    ///
    /// Floats are added as a tree whose shape depends on the length alone. So the error is small,
    /// and the bits are the same on every run and every device.
    ///
    /// ```
    /// # let device = warpwright::Cpu::new();
    /// assert_eq!(device.sum(&[200u8, 100])?, 300u64);
    /// # Ok::<(), warpwright::Error>(())
    /// ```
    pub fn sum<T: Element>(&self, input: &(impl Input<T, B> + ?Sized)) -> Result<T::Sum> {
        self.wait_for(|out| self.sum_into(input, out))
    }

    /// Enqueues [`sum`](Self::sum).
    pub fn sum_into<T: Element>(
        &self,
        input: &(impl Input<T, B> + ?Sized),
        out: &mut (impl Output<T::Sum, B> + ?Sized),
    ) -> Result<()> {
        self.reduce::<Sum, T>(input.view(), slot(out.view_mut())?)
    }

    /// The mean. For integers it is the exact sum over the length, as an `f64`.
    pub fn mean<T: Element>(&self, input: &(impl Input<T, B> + ?Sized)) -> Result<Option<T::Mean>> {
        unless_empty(self.wait_for(|out| self.mean_into(input, out)))
    }

    /// Enqueues [`mean`](Self::mean).
    pub fn mean_into<T: Element>(
        &self,
        input: &(impl Input<T, B> + ?Sized),
        out: &mut (impl Output<T::Mean, B> + ?Sized),
    ) -> Result<()> {
        self.reduce::<Mean, T>(not_empty(input.view(), "mean")?, slot(out.view_mut())?)
    }

    /// The least element. Any NaN makes it NaN, and -0 is below +0.
    pub fn min<T: Element>(&self, input: &(impl Input<T, B> + ?Sized)) -> Result<Option<T>> {
        unless_empty(self.wait_for(|out| self.min_into(input, out)))
    }

    /// Enqueues [`min`](Self::min).
    pub fn min_into<T: Element>(
        &self,
        input: &(impl Input<T, B> + ?Sized),
        out: &mut (impl Output<T, B> + ?Sized),
    ) -> Result<()> {
        self.reduce::<Min, T>(not_empty(input.view(), "min")?, slot(out.view_mut())?)
    }

    /// The greatest element. Any NaN makes it NaN, and +0 is above -0.
    pub fn max<T: Element>(&self, input: &(impl Input<T, B> + ?Sized)) -> Result<Option<T>> {
        unless_empty(self.wait_for(|out| self.max_into(input, out)))
    }

    /// Enqueues [`max`](Self::max).
    pub fn max_into<T: Element>(
        &self,
        input: &(impl Input<T, B> + ?Sized),
        out: &mut (impl Output<T, B> + ?Sized),
    ) -> Result<()> {
        self.reduce::<Max, T>(not_empty(input.view(), "max")?, slot(out.view_mut())?)
    }

    /// The index of the first least element, or of the first NaN. -0 equals +0.
    pub fn argmin<T: Element>(&self, input: &(impl Input<T, B> + ?Sized)) -> Result<Option<usize>> {
        unless_empty(self.wait_for(|out| self.argmin_into(input, out)).map(|i: u64| i as usize))
    }

    /// Enqueues [`argmin`](Self::argmin).
    pub fn argmin_into<T: Element, I: Index>(
        &self,
        input: &(impl Input<T, B> + ?Sized),
        out: &mut (impl Output<I, B> + ?Sized),
    ) -> Result<()> {
        let input = not_empty(input.view(), "argmin")?;
        check_fits::<I>(input.len())?;
        self.reduce::<ArgMin, T>(input, slot(out.view_mut())?.cast())
    }

    /// The index of the first greatest element, or of the first NaN. -0 equals +0.
    ///
    /// ```
    /// # let device = warpwright::Cpu::new();
    /// assert_eq!(device.argmax(&[1.0f32, 7.0, 7.0])?, Some(1));
    /// assert_eq!(device.argmax(&[1.0f32, 7.0, f32::NAN])?, Some(2));
    /// # Ok::<(), warpwright::Error>(())
    /// ```
    pub fn argmax<T: Element>(&self, input: &(impl Input<T, B> + ?Sized)) -> Result<Option<usize>> {
        unless_empty(self.wait_for(|out| self.argmax_into(input, out)).map(|i: u64| i as usize))
    }

    /// Enqueues [`argmax`](Self::argmax).
    pub fn argmax_into<T: Element, I: Index>(
        &self,
        input: &(impl Input<T, B> + ?Sized),
        out: &mut (impl Output<I, B> + ?Sized),
    ) -> Result<()> {
        let input = not_empty(input.view(), "argmax")?;
        check_fits::<I>(input.len())?;
        self.reduce::<ArgMax, T>(input, slot(out.view_mut())?.cast())
    }

    /// The sum of `a[i] * b[i]`. Products are rounded to the type of a [`sum`](Self::sum), and added
    /// in the same tree.
    pub fn dot<T: Float>(
        &self,
        a: &(impl Input<T, B> + ?Sized),
        b: &(impl Input<T, B> + ?Sized),
    ) -> Result<T::Sum> {
        self.wait_for(|out| self.dot_into(a, b, out))
    }

    /// Enqueues [`dot`](Self::dot).
    pub fn dot_into<T: Float>(
        &self,
        a: &(impl Input<T, B> + ?Sized),
        b: &(impl Input<T, B> + ?Sized),
        out: &mut (impl Output<T::Sum, B> + ?Sized),
    ) -> Result<()> {
        let (a, b, mut out) = (a.view(), b.view(), slot(out.view_mut())?);
        Error::check_len("b", b.len(), a.len())?;
        let mut scratch = self.zeroed_scratch(reduce::scratch_len::<Sum, T>(a.len()))?;
        let (config, part) = (reduce::config::<T>(a.len()), Part::whole(a.len()));
        // SAFETY: the launch and the scratch are those for this length.
        unsafe { reduce::dot::<T, _>(self, config, &a, &b, part, &mut scratch, &mut out) }
    }

    fn reduce<R: Reduction<T>, T: Element>(
        &self,
        input: View<T, B>,
        mut out: ViewMut<R::Output, B>,
    ) -> Result<()> {
        let mut scratch = self.zeroed_scratch(reduce::scratch_len::<R, T>(input.len()))?;
        let (config, part) = (reduce::config::<T>(input.len()), Part::whole(input.len()));
        // SAFETY: the launch and the scratch are those for this length.
        unsafe { reduce::reduce::<R, T, _>(self, config, &input, part, &mut scratch, &mut out) }
    }
}

fn slot<T: Element, B: Backend>(out: ViewMut<T, B>) -> Result<ViewMut<T, B>> {
    Error::check_len("out", out.len(), 1).map(|()| out)
}

fn not_empty<'a, T: Element, B: Backend>(
    input: View<'a, T, B>,
    operation: &'static str,
) -> Result<View<'a, T, B>> {
    if input.is_empty() { Err(Error::Empty { operation }) } else { Ok(input) }
}

fn unless_empty<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(Error::Empty { .. }) => Ok(None),
        result => result.map(Some),
    }
}
