//! Elementary functions built from basic arithmetic.
//!
//! Each function reduces its argument to a small range, and evaluates a short polynomial there. The
//! results have the same bits on every device, and are accurate to a few units in the last place.

mod full_range;

pub use full_range::{ceil, exp, floor, log, maximum, minimum, round, tanh, truncate};

use crate::element::{Real, convert};
use core::f64::consts::{LN_2, PI, SQRT_2};

/// Evaluates the sum of `coefficient(i) * x^i` by Horner's rule. An `f32` needs fewer terms than an
/// `f64`, so the caller gives the number of terms for each type.
#[inline(always)]
fn series<R: Real>(x: R, [for_f32, for_f64]: [usize; 2], coefficient: impl Fn(usize) -> f64) -> R {
    let terms = if size_of::<R>() == 4 { for_f32 } else { for_f64 };
    (0..terms).rev().fold(R::zeroed(), |sum, i| sum.fused(x, convert(coefficient(i))))
}

/// Entry `n` is `1 / n!`. These are the coefficients of the Taylor series of `exp`, `sin` and `cos`.
const INVERSE_FACTORIALS: [f64; 18] = {
    let mut table = [1.0; 18];
    let mut factorial = 1.0;
    let mut n = 1;
    while n < 18 {
        factorial *= n as f64;
        table[n] = 1.0 / factorial;
        n += 1;
    }
    table
};

/// The minimax polynomial of degree 5 for `2^x` between -1/2 and 1/2, with its constant term fixed
/// at 1. Its relative error is 1e-7. A Taylor series would need two more terms to match that.
#[allow(clippy::approx_constant)]
const EXP2_FOR_F32: [f64; 6] = [1.0, 0.693147, 0.24022242, 0.055507336, 0.009671513, 0.0013264727];

/// The Taylor series of `2^x`.
const EXP2_FOR_F64: [f64; 14] = {
    let mut table = [1.0; 14];
    let mut n = 1;
    while n < 14 {
        table[n] = table[n - 1] * LN_2 / n as f64;
        n += 1;
    }
    table
};

/// Computes `2^x`, where `x` is at most 0 or is NaN. The result is exactly 1 at 0, and a subnormal
/// result is not flushed to zero.
///
/// The argument is split into an integer and a fraction. The integer becomes the exponent of a
/// power of two, and a polynomial gives 2 to the power of the fraction.
#[inline(always)]
pub fn exp2<R: Real>(x: R) -> R {
    let is_f32 = size_of::<R>() == 4;
    let (fraction_bits, exponent_bias) = if is_f32 { (23, 127.0) } else { (52, 1023.0) };
    // The power of two is scaled up by `2^HEADROOM`, and the polynomial is scaled down to match.
    // Both factors are then normal numbers, and only their product can be subnormal.
    const HEADROOM: f64 = 80.0;
    const SHRINK: f64 = 1.0 / (1u128 << HEADROOM as u32) as f64;

    // Clamp `x` so that the exponent cannot wrap. The result for any lower `x` rounds to 0 anyway.
    let x = x.at_least(convert(-exponent_bias - HEADROOM + 1.0));
    // `rounder` is so large that it has no bits left for a fraction. Adding it therefore rounds `x`
    // to an integer, and leaves the biased exponent of the power of two in the sum's lowest bits.
    let rounder: R = convert(1.5 * (1u64 << fraction_bits) as f64 + exponent_bias + HEADROOM);
    let rounded = x + rounder;
    let power: R = bytemuck::cast(bytemuck::cast::<R, R::Unsigned>(rounded) << fraction_bits);
    let coefficient = |i: usize| SHRINK * if is_f32 { EXP2_FOR_F32[i] } else { EXP2_FOR_F64[i] };
    let last = if is_f32 { EXP2_FOR_F32.len() - 1 } else { EXP2_FOR_F64.len() - 1 };
    let fraction = x - (rounded - rounder);
    let horner = |sum: R, i| sum.fused(fraction, convert(coefficient(i)));
    (0..last).rev().fold(convert(coefficient(last)), horner) * power
}

/// Computes the natural logarithm of `x`, which must be a positive, normal number.
#[inline(always)]
pub fn ln<R: Real>(x: R) -> R {
    ln_scaled(x, 0)
}

/// Computes the natural logarithm of `x * 2^scale`, where `x` is a positive, normal number.
#[inline(always)]
fn ln_scaled<R: Real>(x: R, scale: i32) -> R {
    // Split `x` into `m * 2^exponent`, with `m` between `sqrt(2) / 2` and `sqrt(2)`. Then `ln(m) =
    // 2 atanh(z)` for `z = (m - 1) / (m + 1)`, and the series of `atanh` converges quickly.
    let bits = convert::<R, f64>(x).to_bits();
    let exponent = (bits.wrapping_sub((SQRT_2 / 2.0).to_bits()) as i64) >> 52;
    let m: R = convert(f64::from_bits(bits.wrapping_sub((exponent as u64) << 52)));
    let one: R = convert(1.0f32);
    let z = (m - one) / (m + one);
    let ln_m = z * series(z * z, [5, 11], |i| 2.0 / (2 * i + 1) as f64);
    convert::<i32, R>(exponent as i32 + scale).fused(convert(LN_2), ln_m)
}

/// Computes `ln(1 + x)` for an `x` that is not negative. The result keeps its relative precision
/// however small `x` is.
#[inline(always)]
pub fn ln_1p<R: Real>(x: R) -> R {
    let one: R = convert(1.0f32);
    let sum = one + x;
    // Correct for the rounding of `sum`: add the part of `x` that it lost, times the logarithm's
    // derivative, `1 / sum`.
    ln(sum) + (x - (sum - one)) / sum
}

/// Computes the cosine and the sine of an angle that is given in `turns`, from 0 to 1.
#[inline(always)]
pub fn cos_and_sin<R: Real>(turns: R) -> [R; 2] {
    // Measure the angle from the nearest quarter turn, so that it is at most pi / 4 in size.
    let quarters = turns * convert(4.0f32);
    let nearest: i32 = convert(quarters + convert(0.5f32));
    let angle = (quarters - convert(nearest)) * convert(PI / 2.0);
    let minus_square = R::zeroed() - angle * angle;
    let cos = series(minus_square, [5, 9], |i| INVERSE_FACTORIALS[2 * i]);
    let sin = angle * series(minus_square, [5, 9], |i| INVERSE_FACTORIALS[2 * i + 1]);
    // Rotate back: by a quarter turn for bit 0 of `nearest`, and by a half turn for bit 1.
    let [cos, sin] = if nearest % 2 == 0 { [cos, sin] } else { [R::zeroed() - sin, cos] };
    if nearest & 2 == 0 { [cos, sin] } else { [R::zeroed() - cos, R::zeroed() - sin] }
}

#[cfg(test)]
mod tests {
    extern crate std;
    use super::*;

    #[test]
    fn each_agrees_with_the_standard_library() {
        for i in 0..=100_000 {
            let x = f64::from(i) / 100_000.0;
            let near = |found: f64, expected: f64, bound: f64| {
                assert!((found - expected).abs() <= bound, "{found} is not {expected}, at {x}");
            };
            let power = (-1080.0 * x).exp2();
            near(exp2(-1080.0 * x), power, (4e-16 * power).max(5e-324));
            let exponent = -160.0 * x as f32;
            let power = f64::from(exponent).exp2();
            near(exp2(exponent).into(), power, 2e-7 * power + 7.1e-46);
            let small = 1e3 * (-90.0 * x).exp();
            near(ln_1p(small), small.ln_1p(), 6e-16 * small.ln_1p());
            let exact = f64::from(small as f32).ln_1p();
            near(ln_1p(small as f32).into(), exact, 4e-7 * exact);
            for y in [x + 1e-9, 1.0 + 1e6 * x] {
                near(ln(y), y.ln(), 5e-16 * y.ln().abs());
                let exact = f64::from(y as f32).ln();
                near(ln(y as f32).into(), exact, 3e-7 * exact.abs());
            }
            let (sin, cos) = (2.0 * PI * x).sin_cos();
            for (i, expected) in [cos, sin].into_iter().enumerate() {
                near(cos_and_sin(x)[i], expected, 1e-15);
                near(cos_and_sin(x as f32)[i].into(), expected, 4e-7);
            }
        }
        assert!(exp2(f64::NEG_INFINITY) == 0.0 && exp2(f64::NAN).is_nan() && exp2(0f64) == 1.0);
        assert!(exp2(f32::NEG_INFINITY) == 0.0 && exp2(f32::NAN).is_nan() && exp2(0f32) == 1.0);
    }
}
