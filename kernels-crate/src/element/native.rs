//! The types that the GPU has arithmetic for.

use super::{Accumulator, Element};
use core::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Not, Shl, Shr, Sub};

/// An element of 32 or 64 bits. Integer arithmetic wraps.
pub trait Native: Element {
    /// The unsigned integer of the same width.
    type Unsigned: Word;

    /// The product.
    fn times(self, other: Self) -> Self;

    /// The value as another element, by the rules of [`convert`](super::convert).
    fn to<To: Element>(self) -> To;
}

/// `u32` or `u64`.
pub trait Word:
    Native
    + Accumulator
    + Ord
    + Not<Output = Self>
    + BitAnd<Output = Self>
    + BitOr<Output = Self>
    + BitXor<Output = Self>
    + Shl<u32, Output = Self>
    + Shr<u32, Output = Self>
{
    /// The difference, wrapping.
    #[inline(always)]
    fn minus(self, other: Self) -> Self {
        self.to::<u64>().wrapping_sub(other.to()).to()
    }
}

impl Word for u32 {}
impl Word for u64 {}

/// `f32` or `f64`.
pub trait Real:
    Native + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Div<Output = Self>
{
    /// The gap between 1 and the next value.
    const EPSILON: f64;
    /// The least value that has full precision.
    const MIN_POSITIVE: f64;

    /// The magnitude.
    fn abs(self) -> Self;

    /// `self * factor + addend`, rounded once.
    fn fused(self, factor: Self, addend: Self) -> Self;

    /// The square root.
    fn sqrt(self) -> Self;

    /// The greater of the two, or the one that is not NaN.
    fn greater(self, other: Self) -> Self;

    /// The greater of the two, or NaN if `self` is.
    #[inline(always)]
    fn at_least(self, least: Self) -> Self {
        match size_of::<Self>() {
            4 => cuda_device::ext::maximum_f32(self.to(), least.to()).to(),
            _ if self < least => least,
            _ => self,
        }
    }
}

macro_rules! reals {
    ($($ty:ty: $fused:ident, $sqrt:ident;)*) => {$(
        impl Real for $ty {
            const EPSILON: f64 = <$ty>::EPSILON as f64;
            const MIN_POSITIVE: f64 = <$ty>::MIN_POSITIVE as f64;

            #[inline(always)]
            fn abs(self) -> Self {
                <$ty>::abs(self)
            }

            #[inline(always)]
            fn fused(self, factor: Self, addend: Self) -> Self {
                cuda_device::float::$fused(self, factor, addend)
            }

            #[inline(always)]
            fn sqrt(self) -> Self {
                cuda_device::float::$sqrt(self)
            }

            #[inline(always)]
            fn greater(self, other: Self) -> Self {
                self.max(other)
            }
        }
    )*};
}

reals! {
    f32: fma_rn_f32, sqrt_rn_f32;
    f64: fma_rn_f64, sqrt_rn_f64;
}

macro_rules! natives {
    ($($ty:ty: $unsigned:ty, $times:path, $cast:ident;)*) => {$(
        impl Native for $ty {
            type Unsigned = $unsigned;

            #[inline(always)]
            fn times(self, other: Self) -> Self {
                $times(self, other)
            }

            #[inline(always)]
            fn to<To: Element>(self) -> To {
                To::$cast(self as _)
            }
        }
    )*};
}

natives! {
    u32: u32, u32::wrapping_mul, cast_u64;
    u64: u64, u64::wrapping_mul, cast_u64;
    i32: u32, i32::wrapping_mul, cast_i64;
    i64: u64, i64::wrapping_mul, cast_i64;
    f32: u32, core::ops::Mul::mul, cast_f32;
    f64: u64, core::ops::Mul::mul, cast_f64;
}
