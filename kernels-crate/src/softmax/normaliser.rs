//! What a softmax divides by, for part of a row or for all of it.

use crate::element::{Real, convert};
use crate::math;
use bytemuck::{Pod, Zeroable};

/// Which of the two to compute. An instance for both would keep elements and weights in registers at once.
pub trait Form: 'static {
    /// Whether it is the logarithm.
    const IS_LOG: bool;
}

/// The softmax itself.
pub enum Plain {}

/// Its logarithm.
pub enum Log {}

impl Form for Plain {
    const IS_LOG: bool = false;
}

impl Form for Log {
    const IS_LOG: bool = true;
}

/// One over a row's temperature.
#[derive(Clone, Copy)]
pub(super) struct Coldness<R>(pub R);

impl<R: Real> Coldness<R> {
    #[inline(always)]
    pub fn of(temperature: R) -> Self {
        Self(convert::<f32, R>(1.0) / temperature)
    }

    /// `exp((x - greatest) / temperature)`, which is at most 1 and so cannot overflow.
    #[inline(always)]
    pub fn weight(self, x: R, greatest: R) -> R {
        math::exp2((x - greatest) * (self.0 * convert(core::f64::consts::LOG2_E)))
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
// SAFETY: as above.
unsafe impl<R: Real> Pod for Normaliser<R> {}

impl<R: Real> Normaliser<R> {
    /// That of no elements, or of only -inf.
    ///
    /// Its greatest element is the least finite number, which gives -inf the weight 0. A whole row of -inf
    /// then has the sum 0, and becomes NaN.
    #[inline(always)]
    pub(super) fn empty<F: Form>() -> Self {
        let greatest = if size_of::<R>() == 4 { convert(f32::MIN) } else { convert(f64::MIN) };
        Self { greatest, sum: convert(if F::IS_LOG { -1.0f32 } else { 0.0 }) }
    }

    /// That of these elements and some `later` ones. The sum of the side with the lower peak is scaled down
    /// to the other's.
    #[inline(always)]
    pub(super) fn join<F: Form>(self, later: Self, coldness: Coldness<R>) -> Self {
        let (high, low) =
            if later.greatest > self.greatest { (later, self) } else { (self, later) };
        let low_sum = if F::IS_LOG { low.sum + convert(1.0f32) } else { low.sum };
        let scale = coldness.weight(low.greatest, high.greatest);
        Self { greatest: high.greatest, sum: low_sum.fused(scale, high.sum) }
    }

    /// What turns weights that were measured from `greatest` into a [`Plain`] softmax.
    #[inline(always)]
    pub(super) fn factor(self, greatest: R, coldness: Coldness<R>) -> R {
        coldness.weight(greatest, self.greatest) / self.sum
    }

    /// The function from an element to its [`Log`] softmax.
    #[inline(always)]
    pub(super) fn logarithm(self, coldness: Coldness<R>) -> impl Fn(R) -> R {
        let ln_sum =
            if self.sum >= R::zeroed() { math::ln_1p(self.sum) } else { convert(f32::NAN) };
        move |x| (x - self.greatest) * coldness.0 - ln_sum
    }
}
