//! The types that the GPU has arithmetic for.

use super::Element;

/// An element of 32 or 64 bits. Integer arithmetic wraps.
pub trait Native: Element {
    /// The unsigned integer of the same width.
    type Unsigned: Native + Ord;

    /// The product.
    fn times(self, other: Self) -> Self;

    /// The value as another element, by the rules of [`convert`](super::convert).
    fn to<To: Element>(self) -> To;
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
