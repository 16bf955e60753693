//! Reductions that sum up a distribution.

use super::op;
use crate::{Backend, Data, Device, Element, Float, Result};

/// # Statistics
///
/// Each of these waits for one value. For rows, segments and axes, or for a form that only enqueues, give the
/// operator of the same name in [`op`] to [`reduce`](Self::reduce) or [`reduce_into`](Self::reduce_into).
///
/// # Errors
/// Only [those of any call](Device#errors), and of an [expression](Self::evaluate).
impl<B: Backend> Device<B> {
    /// The [`variance`](op::variance), or `None` of no elements.
    ///
    /// ```
    /// # let device = warpwright::Cpu::new();
    /// let far_from_zero = [1e7f32 + 4.0, 1e7 + 8.0, 1e7 + 12.0, 1e7 + 16.0];
    /// assert_eq!(device.variance(&far_from_zero, 0.0)?, Some(20.0));
    /// assert_eq!(device.standard_deviation(&[2u8, 4, 6], 1.0)?, Some(2.0f64));
    /// # Ok::<(), warpwright::Error>(())
    /// ```
    pub fn variance<T: Element>(
        &self,
        input: &(impl Data<T, B> + ?Sized),
        correction: f64,
    ) -> Result<Option<T::Mean>> {
        self.unless_empty(input, |out| self.reduce_into(input, op::variance(correction), out))
    }

    /// The square root of the [`variance`](Self::variance), or `None` of no elements.
    pub fn standard_deviation<T: Element>(
        &self,
        input: &(impl Data<T, B> + ?Sized),
        correction: f64,
    ) -> Result<Option<T::Mean>> {
        self.unless_empty(input, |out| {
            self.reduce_into(input, op::standard_deviation(correction), out)
        })
    }

    /// [`log(sum(exp(x)))`](op::LogSumExp), with no overflow.
    ///
    /// ```
    /// # let device = warpwright::Cpu::new();
    /// assert_eq!(device.logsumexp(&[1000.0f64, 1000.0])?, 1000.0 + 2f64.ln());
    /// # Ok::<(), warpwright::Error>(())
    /// ```
    pub fn logsumexp<T: Float>(&self, input: &(impl Data<T, B> + ?Sized)) -> Result<T::Mean> {
        self.wait_for(|out| self.reduce_into(input, op::LogSumExp, out))
    }

    /// Whether any element is not zero. A NaN is not.
    ///
    /// ```
    /// # use warpwright::Expr;
    /// # let device = warpwright::Cpu::new();
    /// let numbers = [0.5f32, -0.0, 2.0];
    /// assert!(device.any(&numbers)? && !device.all(&numbers)?);
    /// assert!(device.all(&Expr::new(&numbers).lt(3.0))?);
    /// # Ok::<(), warpwright::Error>(())
    /// ```
    pub fn any<T: Element>(&self, input: &(impl Data<T, B> + ?Sized)) -> Result<bool> {
        Ok(self.wait_for(|out| self.reduce_into(input, op::Any, out))? == 1)
    }

    /// Whether no element is zero.
    pub fn all<T: Element>(&self, input: &(impl Data<T, B> + ?Sized)) -> Result<bool> {
        Ok(self.wait_for(|out| self.reduce_into(input, op::All, out))? == 1)
    }
}
