//! The variance, the logarithm of a sum of exponentials, and whether any or all elements are true.

use super::{Aggregate, Fused, Fusion, Items};
use crate::element::{Element, Float, Kind, Native, Real, convert};
use crate::math;
use bytemuck::{Pod, Zeroable};
use core::f64::consts::LOG2_E;
use core::hint::select_unpredictable;
use core::ops::BitOr;

/// The variance or the standard deviation, in one pass.
///
/// The sum of squares less the square of the sum would cancel. So each run is summed up by its [`Moments`] about its
/// own mean, and two runs are joined through the gap between their means (Chan, Golub and LeVeque, "Updating formulae
/// and a pairwise algorithm for computing sample variances", 1979).
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Spread {
    /// What is taken off the length before dividing by it: 0 for a population, and 1 for a sample.
    pub correction: f64,
    /// 1 for the standard deviation, and 0 for the variance.
    pub takes_root: u64,
}

/// What the variance needs to know about a run.
///
/// The mean is held in two parts. As one number it would be rounded to the size of the elements, which may be far larger
/// than their spread.
#[derive(Clone, Copy)]
#[repr(C, align(16))]
pub struct Moments<R> {
    len: R,
    /// The run's first element.
    pivot: R,
    /// The run's mean, less the pivot.
    offset: R,
    /// The sum of the squares of the deviations from the mean.
    squares: R,
}

// SAFETY: it is four numbers of one type, with no padding.
unsafe impl<R: Real> Zeroable for Moments<R> {}
// SAFETY: any bits are valid for the numbers, and there is no padding.
unsafe impl<R: Real> Pod for Moments<R> {}

impl<R: Real> Moments<R> {
    /// The moments of this run and a `later` one.
    #[inline(always)]
    fn join(self, later: Self) -> Self {
        let len = self.len + later.len;
        // Nearly all joins are of equal runs. They need no division, and give the bits that it would.
        let mut share = convert(0.5f32);
        if self.len != later.len {
            // An empty run has no pivot, and so no gap from the other.
            let is_empty = self.len == R::zeroed();
            if is_empty | (later.len == R::zeroed()) {
                return select_unpredictable(is_empty, later, self);
            }
            share = later.len / len;
        }
        let gap = (later.pivot - self.pivot) + (later.offset - self.offset);
        Self {
            len,
            pivot: self.pivot,
            offset: gap.fused(share, self.offset),
            squares: (gap * share).fused(gap * self.len, self.squares + later.squares),
        }
    }
}

impl<T: Element> Aggregate<T> for Spread {
    type Total = Moments<T::Mean>;
    type Output = T::Mean;

    #[inline(always)]
    fn identity(self) -> Self::Total {
        Zeroable::zeroed()
    }

    /// The squares are 0, or NaN for an element that is not finite.
    #[inline(always)]
    #[allow(clippy::eq_op)]
    fn lift(self, element: T) -> Self::Total {
        let pivot: T::Mean = convert(element);
        Moments { len: convert(1.0f32), pivot, offset: Zeroable::zeroed(), squares: pivot - pivot }
    }

    #[inline(always)]
    fn combine(self, earlier: Self::Total, later: Self::Total) -> Self::Total {
        earlier.join(later)
    }

    /// A total's own length is rounded, so this is the sum of squares. Only [`finish`](Self::finish) divides.
    #[inline(always)]
    fn lower(self, total: Self::Total) -> T::Mean {
        total.squares
    }

    #[inline(always)]
    fn finish(self, total: Self::Total, len: usize) -> T::Mean {
        let divisor = len as f64 - self.correction;
        let variance =
            if len > 0 && divisor > 0.0 { total.squares.to::<f64>() / divisor } else { f64::NAN };
        convert(if self.takes_root == 1 { Real::sqrt(variance) } else { variance })
    }

    fn fusion(self) -> Option<Fusion> {
        Fusion::new::<T::Mean>(Fused::Spread, self)
    }
}

/// `log(sum(exp(x)))`, in one pass and with no overflow.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct LogSum;

impl<T: Float> Aggregate<T> for LogSum {
    /// The greatest element, and the sum of `exp(x - greatest)` over the others. Leaving out the greatest one's 1 keeps
    /// the digits of a sum that is near 1.
    type Total = [T::Mean; 2];
    type Output = T::Mean;

    #[inline(always)]
    fn identity(self) -> Self::Total {
        [T::Mean::LOWEST, convert(-1.0f32)]
    }

    #[inline(always)]
    fn lift(self, element: T) -> Self::Total {
        [convert(element), Zeroable::zeroed()]
    }

    /// The side with the lower peak is scaled down to the other's. A NaN reaches the sum through the gap.
    #[inline(always)]
    fn combine(self, earlier: Self::Total, later: Self::Total) -> Self::Total {
        let rises = later[0] > earlier[0];
        let [high, high_sum] = [0, 1].map(|i| select_unpredictable(rises, later[i], earlier[i]));
        let [low, low_sum] = [0, 1].map(|i| select_unpredictable(rises, earlier[i], later[i]));
        // Two equal infinities have no difference.
        let gap = select_unpredictable(low == high, Zeroable::zeroed(), low - high);
        [high, (low_sum + convert(1.0f32)).fused(math::exp2(gap * convert(LOG2_E)), high_sum)]
    }

    #[inline(always)]
    fn lower(self, [greatest, others]: Self::Total) -> T::Mean {
        greatest + math::ln_1p(others.at_least(Zeroable::zeroed()))
    }

    #[inline(always)]
    fn padding(self) -> Option<T> {
        Some(T::LOWEST)
    }

    fn fusion(self) -> Option<Fusion> {
        Fusion::new::<T::Mean>(Fused::LogSum, self)
    }
}

/// Whether any element is not zero, or all are, as a byte of 0 or 1. It reads [`Bits`](Element::Bits).
///
/// All are true unless any is false, so both look for a *witness*: a true element for `any`, and a false one for `all`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Truth {
    /// The bits that make an element true. The sign of a float is not among them.
    bits: u64,
    /// 1 for `all`, and 0 for `any`.
    is_all: u64,
}

impl Truth {
    /// For elements of type `T`.
    pub fn new<T: Element>(is_all: bool) -> Self {
        let bits = u64::MAX >> (64 - 8 * size_of::<T>() + usize::from(T::KIND == Kind::Float));
        Self { bits, is_all: is_all.into() }
    }
}

impl<B: Element> Aggregate<B> for Truth {
    /// 1 if there is a witness.
    type Total = u32;
    type Output = u8;
    const IS_EXACT: bool = true;
    const COMMUTES: bool = true;

    #[inline(always)]
    fn identity(self) -> u32 {
        0
    }

    #[inline(always)]
    fn lift(self, element: B) -> u32 {
        let is_true = convert::<u64, B>(convert::<B, u64>(element) & self.bits) != B::zeroed();
        u32::from(is_true) ^ self.is_all as u32
    }

    #[inline(always)]
    fn combine(self, earlier: u32, later: u32) -> u32 {
        earlier | later
    }

    #[inline(always)]
    fn lower(self, has_witness: u32) -> u8 {
        has_witness as u8 ^ self.is_all as u8
    }

    #[inline(always)]
    fn padding(self) -> Option<B> {
        Some(convert(self.is_all))
    }

    #[inline(always)]
    fn fold(self, items: Items<impl Fn(usize, usize) -> B>) -> u32 {
        if size_of::<B>() > 1 {
            return items.tree(|element| self.lift(element), BitOr::bitor);
        }
        // Bytes are tested a word at a time. Adding 0x7f to a byte's low bits carries into its top bit unless they are zero.
        const LOW_BITS: u32 = 0x7f7f_7f7f;
        let flip = if self.is_all == 1 { u32::MAX } else { 0 };
        let witnesses = |word: u32| (((word & LOW_BITS) + LOW_BITS) | word) ^ flip;
        u32::from(items.words().tree(witnesses, BitOr::bitor) & !LOW_BITS != 0)
    }

    fn fusion(self) -> Option<Fusion> {
        Fusion::new::<B::Wide>(Fused::Truth, self)
    }
}
