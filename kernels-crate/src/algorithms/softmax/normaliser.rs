//! What a softmax divides by, for part of a segment or for all of it.

use crate::element::{Real, convert};
use crate::math;
use bytemuck::{Pod, Zeroable};
use core::cell::Cell;
use core::hint::select_unpredictable;

/// The scale on which the probabilities are given. One instance for both scales would keep elements and weights
/// in registers at once.
pub trait Scale: 'static {
    /// Whether the results are logarithms.
    const IS_LOG: bool;
}

/// The softmax itself.
pub enum Linear {}

/// The logarithm of the softmax.
pub enum Log {}

impl Scale for Linear {
    const IS_LOG: bool = false;
}

impl Scale for Log {
    const IS_LOG: bool = true;
}

/// Whether a temperature is positive and finite, and not subnormal.
#[inline(always)]
pub fn is_usable_temperature<R: Real>(temperature: R) -> bool {
    temperature >= convert(R::MIN_POSITIVE) && temperature < R::HIGHEST
}

/// One over a segment's temperature.
#[derive(Clone, Copy)]
pub struct InverseTemperature<R>(pub R);

impl<R: Real> InverseTemperature<R> {
    /// One over `temperature`.
    #[inline(always)]
    pub fn of(temperature: R) -> Self {
        Self(convert::<f32, R>(1.0) / temperature)
    }

    /// `exp((x - greatest) / temperature)`, which is at most 1 and so cannot overflow.
    #[inline(always)]
    pub fn weight(self, x: R, greatest: R) -> R {
        math::exp2((x - greatest) * (self.0 * convert(core::f64::consts::LOG2_E)))
    }

    /// The weight of an element below the `greatest`. One that equals it weighs nothing, and is counted among the
    /// `ties`. +inf is neither, and so gives NaN.
    #[inline(always)]
    pub(super) fn weight_unless_tied(self, x: R, greatest: R, ties: &Cell<i32>) -> R {
        let is_tie = x - greatest == R::zeroed();
        ties.set(ties.get() + i32::from(is_tie));
        select_unpredictable(is_tie, R::zeroed(), self.weight(x, greatest))
    }
}

/// The greatest of some elements, and the sum of their weights.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Normaliser<R> {
    pub(super) greatest: R,
    /// For a [`Log`], this leaves out the 1 that the greatest element weighs. The logarithm of a sum near 1
    /// depends on digits that adding the 1 would round away.
    pub(super) sum: R,
}

// SAFETY: it is two numbers of one type, with no padding.
unsafe impl<R: Real> Zeroable for Normaliser<R> {}
// SAFETY: any bits are valid for both numbers, and there is no padding.
unsafe impl<R: Real> Pod for Normaliser<R> {}

impl<R: Real> Normaliser<R> {
    /// The normaliser of no elements, or of only -inf.
    ///
    /// Its greatest element is the least finite number, which gives -inf the weight 0. A whole row of -inf
    /// then has the sum 0, and becomes NaN.
    #[inline(always)]
    pub(super) fn empty<S: Scale>() -> Self {
        let greatest = if size_of::<R>() == 4 { convert(f32::MIN) } else { convert(f64::MIN) };
        Self { greatest, sum: convert(if S::IS_LOG { -1.0f32 } else { 0.0 }) }
    }

    /// The normaliser of these elements and some `later` ones. The sum of the side with the lower peak is scaled down
    /// to the other's.
    #[inline(always)]
    pub(super) fn join<S: Scale>(self, later: Self, inverse: InverseTemperature<R>) -> Self {
        let (high, low) =
            if later.greatest > self.greatest { (later, self) } else { (self, later) };
        let low_sum = if S::IS_LOG { low.sum + convert(1.0f32) } else { low.sum };
        let scale = inverse.weight(low.greatest, high.greatest);
        Self { greatest: high.greatest, sum: low_sum.fused(scale, high.sum) }
    }

    /// The factor that turns weights that were measured from `greatest` into a [`Linear`] softmax.
    #[inline(always)]
    pub(super) fn factor(self, greatest: R, inverse: InverseTemperature<R>) -> R {
        inverse.weight(greatest, self.greatest) / self.sum
    }

    /// The function from an element to its [`Log`] softmax.
    #[inline(always)]
    pub(super) fn logarithm(self, inverse: InverseTemperature<R>) -> impl Fn(R) -> R {
        let ln_sum =
            if self.sum >= R::zeroed() { math::ln_1p(self.sum) } else { convert(f32::NAN) };
        move |x| (x - self.greatest) * inverse.0 - ln_sum
    }
}
