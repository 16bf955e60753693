//! Instructions on the narrow numbers that are packed in a word, with the bits that a GPU gives.

use Format::{Bf16, F16};
use bytemuck::cast;
use core::cmp::Ordering;
use half::{bf16, f16};

/// The one NaN that a GPU makes, in either format.
const NAN: u16 = 0x7fff;
const SIGN: u16 = 0x8000;

pub fn dp4a_unsigned(a: u32, b: u32, sum: u32) -> u32 {
    dot(cast::<_, [u8; 4]>(a), cast::<_, [u8; 4]>(b), sum)
}

pub fn dp4a_signed(a: u32, b: u32, sum: u32) -> u32 {
    dot(cast::<_, [i8; 4]>(a), cast::<_, [i8; 4]>(b), sum)
}

pub fn dp2a_unsigned(a: u32, b: u32, sum: u32) -> u32 {
    dot(cast::<_, [u16; 2]>(a), cast::<_, [u8; 4]>(b), sum)
}

pub fn dp2a_signed(a: u32, b: u32, sum: u32) -> u32 {
    dot(cast::<_, [i16; 2]>(a), cast::<_, [i8; 4]>(b), sum)
}

fn dot<const N: usize>(a: [impl Into<i32>; N], b: [impl Into<i32>; 4], sum: u32) -> u32 {
    a.into_iter().zip(b).fold(sum, |sum, (a, b)| sum.wrapping_add_signed(a.into() * b.into()))
}

#[derive(Clone, Copy)]
enum Format {
    F16,
    Bf16,
}

impl Format {
    fn value(self, bits: u16) -> f32 {
        match self {
            Self::F16 => f16::from_bits(bits).to_f32(),
            Self::Bf16 => bf16::from_bits(bits).to_f32(),
        }
    }

    fn nearest(self, value: f32) -> u16 {
        match self {
            _ if value.is_nan() => NAN,
            Self::F16 => f16::from_f32(value).to_bits(),
            Self::Bf16 => bf16::from_f32(value).to_bits(),
        }
    }

    fn toward_zero(self, value: f32) -> u16 {
        let nearest = self.nearest(value);
        nearest - u16::from(self.value(nearest).abs() > value.abs())
    }

    /// `a * b + c`, rounded once.
    fn fma(self, operands: [u16; 3]) -> u16 {
        self.nearest(self.wide_fma(operands))
    }

    /// `a * b + c` as an `f32`. If that is inexact it is made odd, and so it cannot pass for a tie in a second rounding.
    /// This is Boldo and Melquiond's rounding to odd.
    fn wide_fma(self, operands: [u16; 3]) -> f32 {
        let [a, b, c] = operands.map(|bits| f64::from(self.value(bits)));
        // The product is exact. Knuth's two-sum gives what the addition lost.
        let (product, sum) = (a * b, a * b + c);
        let from_c = sum - product;
        let lost = (product - (sum - from_c)) + (c - from_c);
        let narrow = sum as f32;
        let error = (sum - f64::from(narrow)) + lost;
        match narrow.is_finite() && narrow.to_bits().is_multiple_of(2) {
            true if error > 0.0 => narrow.next_up(),
            true if error < 0.0 => narrow.next_down(),
            _ => narrow,
        }
    }

    /// The one that `pick` chooses, where -0 is below 0 and a NaN is passed over.
    fn extreme(self, operands: [u16; 2], pick: fn(Ordering) -> bool) -> u16 {
        let numbers = operands.into_iter().filter(|&bits| !self.value(bits).is_nan());
        let is_first = |a, b| pick(self.value(a).total_cmp(&self.value(b)));
        numbers.reduce(|a, b| if is_first(a, b) { a } else { b }).unwrap_or(NAN)
    }
}

fn relu(bits: u16) -> u16 {
    if bits & SIGN == 0 { bits } else { 0 }
}

/// Clamps an `f16` between 0 and 1. Floats that are not negative have the order of their bits.
fn saturate(bits: u16) -> u16 {
    if bits == NAN { 0 } else { relu(bits).min(f16::ONE.to_bits()) }
}

/// Makes a subnormal `f16` zero.
fn flush(bits: u16) -> u16 {
    if bits & !SIGN < f16::MIN_POSITIVE.to_bits() { bits & SIGN } else { bits }
}

/// A GPU rounds the result to a normal number's precision, and flushes it if it is still too small. Twice the result has
/// that precision wherever it matters.
fn fma_flushed(operands: [u16; 3]) -> u16 {
    let wide = F16.wide_fma(operands.map(flush));
    let is_too_small = F16.value(F16.nearest(2.0 * wide)).abs() < 2.0 * f16::MIN_POSITIVE.to_f32();
    F16.nearest(wide) & if is_too_small { SIGN } else { u16::MAX }
}

/// Applies `operation` to the low halves of the `pairs`, and to their high halves.
fn by_halves<const N: usize>(pairs: [u32; N], operation: impl Fn([u16; N]) -> u16) -> u32 {
    cast([0, 16].map(|shift| operation(pairs.map(|pair| (pair >> shift) as u16))))
}

macro_rules! conversions {
    ($($name:ident = $round:expr;)*) => {$(
        pub fn $name(high: f32, low: f32) -> u32 {
            cast([low, high].map($round))
        }
    )*};
}

conversions! {
    cvt_f16x2_f32 = |value| F16.nearest(value);
    cvt_rz_f16x2_f32 = |value| F16.toward_zero(value);
    cvt_rz_bf16x2_f32 = |value| Bf16.toward_zero(value);
    cvt_rn_relu_f16x2_f32 = |value| relu(F16.nearest(value));
    cvt_rn_relu_bf16x2_f32 = |value| relu(Bf16.nearest(value));
}

macro_rules! arithmetic {
    ($($name:ident($($argument:ident),*) = $operation:expr;)*) => {$(
        pub fn $name($($argument: u32),*) -> u32 {
            by_halves([$($argument),*], $operation)
        }
    )*};
}

arithmetic! {
    min_f16x2(a, b) = |halves| F16.extreme(halves, Ordering::is_lt);
    max_f16x2(a, b) = |halves| F16.extreme(halves, Ordering::is_gt);
    fma_f16x2(a, b, c) = |halves| F16.fma(halves);
    fma_relu_f16x2(a, b, c) = |halves| relu(F16.fma(halves));
    fma_sat_f16x2(a, b, c) = |halves| saturate(F16.fma(halves));
    fma_ftz_f16x2(a, b, c) = fma_flushed;
    fma_ftz_relu_f16x2(a, b, c) = |halves| relu(fma_flushed(halves));
    fma_ftz_sat_f16x2(a, b, c) = |halves| saturate(fma_flushed(halves));

    min_bf16x2(a, b) = |halves| Bf16.extreme(halves, Ordering::is_lt);
    max_bf16x2(a, b) = |halves| Bf16.extreme(halves, Ordering::is_gt);
    fma_bf16x2(a, b, c) = |halves| Bf16.fma(halves);
    fma_relu_bf16x2(a, b, c) = |halves| relu(Bf16.fma(halves));
}
