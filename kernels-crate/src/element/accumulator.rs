//! The types that elements are added up in.

use super::{Element, Kind, convert};
use bytemuck::Pod;

/// A running sum: a [`Native`](super::Native) type, or `i128`. Integer addition wraps.
pub trait Accumulator: Pod + Send + Sync {
    /// The sum of one element.
    fn of<T: Element>(element: T) -> Self;

    /// The sum of two sums.
    fn plus(self, other: Self) -> Self;

    /// The sum, rounded to nearest.
    fn to_f64(self) -> f64;
}

macro_rules! native_accumulators {
    ($($ty:ty: $plus:path;)*) => {$(
        impl Accumulator for $ty {
            #[inline(always)]
            fn of<T: Element>(element: T) -> Self {
                convert(element)
            }

            #[inline(always)]
            fn plus(self, other: Self) -> Self {
                $plus(self, other)
            }

            #[inline(always)]
            fn to_f64(self) -> f64 {
                convert(self)
            }
        }
    )*};
}

native_accumulators! {
    u32: u32::wrapping_add;
    u64: u64::wrapping_add;
    i32: i32::wrapping_add;
    i64: i64::wrapping_add;
    f32: core::ops::Add::add;
    f64: core::ops::Add::add;
}

impl Accumulator for i128 {
    #[inline(always)]
    fn of<T: Element>(element: T) -> Self {
        match T::KIND {
            Kind::Unsigned => convert::<T, u64>(element).into(),
            Kind::Signed | Kind::Float => convert::<T, i64>(element).into(),
        }
    }

    #[inline(always)]
    fn plus(self, other: Self) -> Self {
        self.wrapping_add(other)
    }

    #[inline(always)]
    fn to_f64(self) -> f64 {
        // LLVM cannot convert 128 bits for a GPU. Keep the top 64, rounded to odd, and scale them.
        let magnitude = self.unsigned_abs();
        let excess_bits = u64::BITS - ((magnitude >> 64) as u64).leading_zeros();
        let top = magnitude >> excess_bits;
        let top = top as u64 | u64::from(top << excess_bits != magnitude);
        let scale = f64::from_bits(1.0f64.to_bits() + (u64::from(excess_bits) << 52));
        top as f64 * if self < 0 { -scale } else { scale }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wide_sums_round_as_the_language_does() {
        for high in 0..127 {
            for low in 0..high {
                let near_a_tie = (1 << high) + (1 << low);
                for sum in [near_a_tie - 1, near_a_tie, near_a_tie + 1, -near_a_tie, i128::MIN] {
                    assert_eq!(Accumulator::to_f64(sum), sum as f64, "{sum}");
                }
            }
        }
    }
}
