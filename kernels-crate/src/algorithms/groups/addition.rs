//! What a value adds to the limbs of its group.

use super::accumulators::*;
use crate::element::Real;

/// A term for one limb of one group.
#[derive(Clone, Copy)]
pub struct Addition {
    /// An addition to a group that the accumulators do not have is left out.
    pub(super) group: u32,
    pub(super) limb: u32,
    pub(super) term: i64,
}

impl Addition {
    /// A group that no accumulators have.
    pub const NO_GROUP: u32 = u32::MAX;

    /// The additions of an integer, which lies in the low bits of a `word`. As an `i64`, a large `u64` is 2^64 too low,
    /// and the second makes up for that.
    #[inline(always)]
    pub fn of_integer(group: u32, word: u64, terms: Terms) -> [Self; 2] {
        let term = match terms {
            Terms::U32 => (word as u32).into(),
            Terms::I32 => (word as i32).into(),
            _ => word as i64,
        };
        let rest = Self { group, limb: LOW + 1, term: 1 };
        [Self { group, limb: LOW, term }, rest.only_if(terms == Terms::U64 && term < 0)]
    }

    /// The addition of an `f32`. In units of its limb it is a whole number of up to 56 bits, and scaling it rounds nothing.
    ///
    /// # Safety
    /// The value is finite.
    #[inline(always)]
    pub unsafe fn of_f32(group: u32, value: f32) -> Self {
        // This is the position of its exponent, divided by 32.
        let digit_of = |value: f32| (value.abs().to_bits() + ((SHIFT - 1) << 23)) >> 28;
        // A zero adds nothing anywhere, so it need not touch a limb of its own.
        let digit = if value == 0.0 { digit_of(1.0) } else { digit_of(value) };
        // An `f32` cannot hold every scale, but it holds the square root of each.
        let root = f32::from_bits((127 + (149 + SHIFT) / 2 - 16 * digit) << 23);
        Self {
            group,
            limb: FIRST_DIGIT + digit,
            // SAFETY: the product is finite, and fits.
            term: unsafe { (value * root * root).to_int_unchecked() },
        }
    }

    /// The additions of a finite `f64`, whose shifted significand has up to 85 bits. The low 32 go to one limb, and the
    /// rest to the next.
    #[inline(always)]
    pub fn of_f64(group: u32, value: f64) -> [Self; 2] {
        let bits = value.to_bits();
        let (exponent, fraction) = ((bits >> 52) as u32 & 0x7ff, bits & ((1 << 52) - 1));
        let significand = (fraction | u64::from(exponent.min(1)) << 52) as i64;
        // Subnormals have the scale of the least exponent. As in an `f32`, a zero goes where 1 does.
        let position = if significand == 0 { 1023 } else { exponent.max(1) } - 1 + SHIFT;
        let signed = if value.is_sign_negative() { -significand } else { significand };
        let (limb, shift) = (FIRST_DIGIT + position / 32, position % 32);
        let (low, high) = (i64::from((signed as u32) << shift), signed >> (32 - shift));
        // Whole numbers have no low bits, and need only one addition.
        [
            Self { group, limb, term: low }.only_if(low != 0),
            Self { group, limb: limb + 1, term: high },
        ]
    }

    /// A float that is not finite is counted, and its bits are not added.
    #[inline(always)]
    pub fn of_special<R: Real>(group: u32, value: R) -> Self {
        Self { group, limb: Self::limb_of_special(value), term: 1 }
    }

    /// The limb that counts such a float.
    #[inline(always)]
    pub(super) fn limb_of_special<R: Real>(value: R) -> u32 {
        match (value > R::zeroed(), value < R::zeroed()) {
            (true, _) => POSITIVE_INFINITIES,
            (_, true) => NEGATIVE_INFINITIES,
            _ => NANS,
        }
    }

    /// The same addition if it `is_needed`, and otherwise one that is left out.
    #[inline(always)]
    pub fn only_if(self, is_needed: bool) -> Self {
        Self { group: if is_needed { self.group } else { Self::NO_GROUP }, ..self }
    }

    /// The addition that has to follow this one, which had an `outcome`.
    #[inline(always)]
    pub(super) fn sequel(self, outcome: Outcome, terms: Terms) -> Self {
        let sequel = match outcome {
            Outcome::Zero => Self { limb: TOUCHED, term: 1, ..self },
            _ => {
                Self { limb: self.limb + terms.carry_distance(), term: self.term >> 63 | 1, ..self }
            }
        };
        sequel.only_if(outcome != Outcome::Plain)
    }
}

/// What an addition has done to its limb.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u32)]
pub(super) enum Outcome {
    /// The limb may be zero, and then does not show that its group has had a row.
    Zero,
    Plain,
    /// The limb has wrapped round, and has lost 2^64 with the sign of the term.
    Wrapped,
}

impl Outcome {
    /// The outcome of adding a `term` to a limb that had a value `before`.
    #[inline(always)]
    pub fn of(before: i64, term: i64) -> Self {
        let (sum, has_wrapped) = before.overflowing_add(term);
        Self::new(has_wrapped, sum == 0)
    }

    #[inline(always)]
    pub fn new(has_wrapped: bool, is_zero: bool) -> Self {
        match (has_wrapped, is_zero) {
            (true, _) => Self::Wrapped,
            (false, true) => Self::Zero,
            (false, false) => Self::Plain,
        }
    }
}
