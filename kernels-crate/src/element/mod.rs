//! The element types, and the arithmetic that kernels do on them.
//!
//! Registers hold 32 or 64 bits, so an element is [widened](Element::widen) to a [`Native`] type,
//! computed on, and [converted](Native::to) back. For the 16-bit floats that gives the correctly
//! rounded sum or product, since `f32` has more than twice their precision.

mod accumulator;
mod collation;
mod native;
mod order;
mod rounding;
mod types;

pub use accumulator::Accumulator;
pub use collation::Collation;
pub use half::{bf16, f16};
pub use native::{Native, Real, Word};
pub use order::{KeyEquality, Rank, Ranking};
pub use types::ElementType;

use bytemuck::Pod;
use core::fmt::Debug;
use cuda_device::ext::{
    Vector, bf16_to_f32, f16_to_f32, f32_to_bf16, f32_to_bf16_pair, f32_to_f16, f32_to_f16_pair,
};
use rounding::{f64_to_odd_f32, i64_to_odd_f32, u64_to_odd_f32};

/// Calls `$each!(arguments.., T);` for each element type `T`.
#[macro_export]
macro_rules! each_element {
    ($each:ident $(, $argument:tt)*) => {
        $crate::each_integer!($each $(, $argument)*);
        $crate::each_float!($each $(, $argument)*);
    };
}

/// Calls `$each!(arguments.., T);` for each integer type `T`.
#[macro_export]
macro_rules! each_integer {
    ($each:ident $(, $argument:tt)*) => {
        $each!($($argument,)* u8);
        $each!($($argument,)* i8);
        $each!($($argument,)* u16);
        $each!($($argument,)* i16);
        $each!($($argument,)* u32);
        $each!($($argument,)* i32);
        $each!($($argument,)* u64);
        $each!($($argument,)* i64);
    };
}

/// Calls `$each!(arguments.., T);` for each float type `T`. `f16` and `bf16` must be in scope.
#[macro_export]
macro_rules! each_float {
    ($each:ident $(, $argument:tt)*) => {
        $each!($($argument,)* f16);
        $each!($($argument,)* bf16);
        $each!($($argument,)* f32);
        $each!($($argument,)* f64);
    };
}

/// Calls `$each!(arguments.., T);` for each type `T` that is an element's [`Bits`](Element::Bits).
#[macro_export]
macro_rules! each_width {
    ($each:ident $(, $argument:tt)*) => {
        $each!($($argument,)* u8);
        $each!($($argument,)* u16);
        $each!($($argument,)* u32);
        $each!($($argument,)* u64);
    };
}

/// How the bits of an element are to be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// An unsigned integer.
    Unsigned,
    /// A two's complement integer.
    Signed,
    /// A sign, an exponent and a mantissa.
    Float,
}

/// A type that every primitive works on: `u8`, `i8`, `u16`, `i16`, `u32`, `i32`, `u64`, `i64`,
/// [`struct@f16`], [`bf16`], `f32` or `f64`.
pub trait Element: Pod + Send + Sync + Debug + PartialOrd + Sealed {
    /// What a sum of these is: `u64` or `i64` for integers, `f64` for `f64`, and `f32` for the other
    /// floats.
    type Sum: Native + Accumulator;
    /// What a mean of these is: `f64` for integers, and [`Sum`](Self::Sum) for floats.
    type Mean: Real;
    /// The type that it is computed in.
    type Wide: Native + Accumulator;
    /// The unsigned integer of the same size. Kernels that only move or compare elements work on
    /// these, so that one instance serves several types.
    type Bits: Element;
    /// The type whose sums and products have the same bits: [`Bits`](Self::Bits) for an integer, and the type
    /// itself for a float.
    #[doc(hidden)]
    type Summand: Element;
    /// The type to which a conversion gives the bits of one to `To`. An integer wraps alike into a signed and an
    /// unsigned type, so for an integer this is `To`'s summand.
    #[doc(hidden)]
    type CastTarget<To: Element>: Element;
    /// What a mean accumulates in. Unlike a sum, it must not wrap.
    #[doc(hidden)]
    type Tally: Accumulator;

    /// The type, as a value.
    const TYPE: ElementType;
    /// The type's name in Rust.
    const NAME: &'static str;
    /// How its bits are to be read.
    const KIND: Kind;
    /// The least value: negative infinity, for a float.
    const LOWEST: Self;
    /// The greatest value: infinity, for a float.
    const HIGHEST: Self;

    /// The same value, in the type that it is computed in.
    #[doc(hidden)]
    fn widen(self) -> Self::Wide;
    #[doc(hidden)]
    fn cast_u64(value: u64) -> Self;
    #[doc(hidden)]
    fn cast_i64(value: i64) -> Self;
    #[doc(hidden)]
    fn cast_f32(value: f32) -> Self;
    #[doc(hidden)]
    fn cast_f64(value: f64) -> Self;
}

/// The floats among the [`Element`] types.
pub trait Float: Element {
    /// Its significant binary digits.
    const DIGITS: u32;
    /// The float that it is computed in: `f64` for `f64`, and otherwise `f32`. It is the type of its
    /// [`Mean`](Element::Mean).
    type Widened: Float<Mean = Self::Mean>;
}

/// The integers among the [`Element`] types.
pub trait Integer: Element {}

/// Converts as Rust's `as` does: integers wrap, a float rounds once to nearest, and a float that
/// becomes an integer is truncated and saturates, with NaN giving 0.
#[inline(always)]
pub fn convert<From: Element, To: Element>(value: From) -> To {
    if core::any::TypeId::of::<From>() == core::any::TypeId::of::<To>() {
        // A trip through `f32` would lose the payload of a 16-bit NaN.
        return bytemuck::cast(value);
    }
    value.widen().to()
}

/// The vector whose lane `i` is `value(i)`, [converted](convert). 16-bit floats are rounded two at a time.
#[inline(always)]
pub fn narrow<T: Float>(value: impl Fn(usize) -> T::Mean) -> Vector<T> {
    let pair = match T::DIGITS {
        f16::MANTISSA_DIGITS => f32_to_f16_pair,
        bf16::MANTISSA_DIGITS => f32_to_bf16_pair,
        _ => return Vector::from_fn(|lane| convert(value(lane))),
    };
    bytemuck::cast(Vector::from_fn(|word| {
        pair(convert(value(2 * word)), convert(value(2 * word + 1)))
    }))
}

mod sealed {
    pub trait Sealed {}
}
use sealed::Sealed;

macro_rules! elements {
    ($(
        $ty:ident as $case:ident: $kind:ident, $lowest:ident..=$highest:ident,
        wide $wide:ty, sum $sum:ty, mean $mean:ty, tally $tally:ty,
        bits $bits:ty, summand $summand:ty, $conversions:ident!$how:tt;
    )*) => {$(
        impl Sealed for $ty {}

        impl Element for $ty {
            type Sum = $sum;
            type Mean = $mean;
            type Wide = $wide;
            type Tally = $tally;
            type Bits = $bits;
            type Summand = $summand;
            type CastTarget<To: Element> = cast_target!($kind, To);
            const TYPE: ElementType = ElementType::$case;
            const NAME: &'static str = stringify!($ty);
            const KIND: Kind = Kind::$kind;
            const LOWEST: Self = Self::$lowest;
            const HIGHEST: Self = Self::$highest;
            $conversions!$how;
        }
    )*};
}

macro_rules! cast_target {
    (Float, $to:ident) => {
        $to
    };
    ($integer:ident, $to:ident) => {
        $to::Summand
    };
}

/// The conversions of a type that Rust has built in.
macro_rules! primitive {
    () => {
        #[inline(always)]
        fn widen(self) -> Self::Wide {
            self as _
        }
        casts!(|value| value as _, value as _, value as _, value as _);
    };
}

/// The conversions of a 16-bit float, which all pass through `f32`.
macro_rules! through_f32 {
    ($to_f32:ident, $from_f32:ident) => {
        #[inline(always)]
        fn widen(self) -> f32 {
            $to_f32(self.to_bits())
        }
        casts!(
            |value| Self::cast_f32(u64_to_odd_f32(value)),
            Self::cast_f32(i64_to_odd_f32(value)),
            Self::from_bits($from_f32(value)),
            Self::cast_f32(f64_to_odd_f32(value))
        );
    };
}

macro_rules! casts {
    (|$value:ident| $u64:expr, $i64:expr, $f32:expr, $f64:expr) => {
        casts!($value: cast_u64(u64) $u64, cast_i64(i64) $i64, cast_f32(f32) $f32, cast_f64(f64) $f64);
    };
    ($value:ident: $($name:ident($from:ty) $result:expr),*) => {$(
        #[inline(always)]
        fn $name($value: $from) -> Self {
            $result
        }
    )*};
}

elements! {
    u8 as U8: Unsigned, MIN..=MAX, wide u32, sum u64, mean f64, tally i128,
        bits u8, summand u8, primitive!();
    u16 as U16: Unsigned, MIN..=MAX, wide u32, sum u64, mean f64, tally i128,
        bits u16, summand u16, primitive!();
    u32 as U32: Unsigned, MIN..=MAX, wide u32, sum u64, mean f64, tally i128,
        bits u32, summand u32, primitive!();
    u64 as U64: Unsigned, MIN..=MAX, wide u64, sum u64, mean f64, tally i128,
        bits u64, summand u64, primitive!();
    i8 as I8: Signed, MIN..=MAX, wide i32, sum i64, mean f64, tally i128,
        bits u8, summand u8, primitive!();
    i16 as I16: Signed, MIN..=MAX, wide i32, sum i64, mean f64, tally i128,
        bits u16, summand u16, primitive!();
    i32 as I32: Signed, MIN..=MAX, wide i32, sum i64, mean f64, tally i128,
        bits u32, summand u32, primitive!();
    i64 as I64: Signed, MIN..=MAX, wide i64, sum i64, mean f64, tally i128,
        bits u64, summand u64, primitive!();
    f32 as F32: Float, NEG_INFINITY..=INFINITY, wide f32, sum f32, mean f32, tally f32,
        bits u32, summand f32, primitive!();
    f64 as F64: Float, NEG_INFINITY..=INFINITY, wide f64, sum f64, mean f64, tally f64,
        bits u64, summand f64, primitive!();
    f16 as F16: Float, NEG_INFINITY..=INFINITY, wide f32, sum f32, mean f32, tally f32,
        bits u16, summand f16, through_f32!(f16_to_f32, f32_to_f16);
    bf16 as Bf16: Float, NEG_INFINITY..=INFINITY, wide f32, sum f32, mean f32, tally f32,
        bits u16, summand bf16, through_f32!(bf16_to_f32, f32_to_bf16);
}

macro_rules! float {
    ($ty:ty) => {
        impl Float for $ty {
            const DIGITS: u32 = <$ty>::MANTISSA_DIGITS;
            type Widened = <$ty as Element>::Mean;
        }
    };
}
each_float!(float);

macro_rules! integer {
    ($ty:ty) => {
        impl Integer for $ty {}
    };
}
each_integer!(integer);
