//! Conversions between `f32` and pairs of 16-bit floats. A pair is a word, with its first float in the low half.

use crate::arch::{self, packed};

macro_rules! packings {
    ($($name:ident, $doc:literal;)*) => {$(
        #[doc = $doc]
        #[inline(always)]
        pub fn $name(low: f32, high: f32) -> u32 {
            packed::$name(high, low)
        }
    )*};
}

packings! {
    cvt_f16x2_f32, "The pair of the nearest `f16`, with ties to even.";
    cvt_rz_f16x2_f32, "The pair of `f16`, rounded toward zero.";
    cvt_rz_bf16x2_f32, "The pair of `bf16`, rounded toward zero.";
    cvt_rn_relu_f16x2_f32, "The pair of the nearest `f16`, with zero for a negative one.";
    cvt_rn_relu_bf16x2_f32, "The pair of the nearest `bf16`, with zero for a negative one.";
}

/// The first `f16` of a pair.
#[inline(always)]
pub fn cvt_f32_f16x2_lo(pair: u32) -> f32 {
    arch::f16_to_f32(pair as u16)
}

/// The second `f16` of a pair.
#[inline(always)]
pub fn cvt_f32_f16x2_hi(pair: u32) -> f32 {
    cvt_f32_f16x2_lo(pair >> 16)
}

/// Both `f16` of a pair.
#[inline(always)]
pub fn cvt_f32x2_f16x2(pair: u32) -> (f32, f32) {
    (cvt_f32_f16x2_lo(pair), cvt_f32_f16x2_hi(pair))
}

/// The first `bf16` of a pair. A `bf16` is the high half of an `f32`.
#[inline(always)]
pub fn cvt_f32_bf16x2_lo(pair: u32) -> f32 {
    f32::from_bits(pair << 16)
}

/// The second `bf16` of a pair.
#[inline(always)]
pub fn cvt_f32_bf16x2_hi(pair: u32) -> f32 {
    cvt_f32_bf16x2_lo(pair >> 16)
}

/// Both `bf16` of a pair.
#[inline(always)]
pub fn cvt_f32x2_bf16x2(pair: u32) -> (f32, f32) {
    (cvt_f32_bf16x2_lo(pair), cvt_f32_bf16x2_hi(pair))
}
