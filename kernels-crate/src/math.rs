//! The functions that softmax and normal numbers need, from arithmetic alone.
//!
//! Each is a short polynomial on a small range. They give the same bits on every device, and are within
//! a few units in the last place.

use crate::element::{Real, convert};
use core::f64::consts::{LN_2, PI, SQRT_2};

/// The sum of `coefficient(i) * x^i`, with as many of the `f64` terms as `R` can tell.
#[inline(always)]
fn series<R: Real>(x: R, [for_f32, for_f64]: [usize; 2], coefficient: impl Fn(usize) -> f64) -> R {
    let terms = if size_of::<R>() == 4 { for_f32 } else { for_f64 };
    (0..terms).rev().fold(R::zeroed(), |sum, i| sum.fused(x, convert(coefficient(i))))
}

const INVERSE_FACTORIALS: [f64; 18] = {
    let (mut table, mut factorial, mut n) = ([1.0; 18], 1.0, 1);
    while n < 18 {
        factorial *= n as f64;
        table[n] = 1.0 / factorial;
        n += 1;
    }
    table
};

/// The polynomial of degree 5 that starts with 1, and has the least relative error to `2^x` between -1/2 and
/// 1/2. That error is 1e-7, for which a Taylor series would need two more terms.
#[allow(clippy::approx_constant)]
const EXP2_FOR_F32: [f64; 6] = [1.0, 0.693147, 0.24022242, 0.055507336, 0.009671513, 0.0013264727];

/// The Taylor series of `2^x`.
const EXP2_FOR_F64: [f64; 14] = {
    let (mut table, mut n) = ([1.0; 14], 1);
    while n < 14 {
        table[n] = table[n - 1] * LN_2 / n as f64;
        n += 1;
    }
    table
};

/// `2^x`, for `x` up to 0, or NaN. It is exactly 1 at 0, and keeps subnormal results.
#[inline(always)]
pub fn exp2<R: Real>(x: R) -> R {
    let is_f32 = size_of::<R>() == 4;
    let (fraction_bits, exponent_bias) = if is_f32 { (23, 127.0) } else { (52, 1023.0) };
    // The power of two is made this many doublings too large, and the polynomial as much too small. Both are
    // then normal numbers, and only their product can be subnormal.
    const HEADROOM: f64 = 80.0;
    const SHRINK: f64 = 1.0 / (1u128 << HEADROOM as u32) as f64;

    // Below this, the result rounds to 0 anyway.
    let x = x.at_least(convert(-exponent_bias - HEADROOM + 1.0));
    // A number this large has no bits for a fraction. So adding it rounds `x` to a whole number, and leaves
    // the exponent of that power of two in the lowest bits.
    let rounder: R = convert(1.5 * (1u64 << fraction_bits) as f64 + exponent_bias + HEADROOM);
    let rounded = x + rounder;
    let power: R = bytemuck::cast(bytemuck::cast::<R, R::Unsigned>(rounded) << fraction_bits);
    let coefficient = |i: usize| SHRINK * if is_f32 { EXP2_FOR_F32[i] } else { EXP2_FOR_F64[i] };
    let last = if is_f32 { EXP2_FOR_F32.len() - 1 } else { EXP2_FOR_F64.len() - 1 };
    let fraction = x - (rounded - rounder);
    let horner = |sum: R, i| sum.fused(fraction, convert(coefficient(i)));
    (0..last).rev().fold(convert(coefficient(last)), horner) * power
}

/// The natural logarithm of a positive, normal `x`.
#[inline(always)]
pub fn ln<R: Real>(x: R) -> R {
    // With `x = m * 2^exponent` and `m` near 1, `ln m = 2 atanh((m - 1) / (m + 1))`.
    let bits = convert::<R, f64>(x).to_bits();
    let exponent = (bits.wrapping_sub((SQRT_2 / 2.0).to_bits()) as i64) >> 52;
    let (m, one): (R, R) =
        (convert(f64::from_bits(bits.wrapping_sub((exponent as u64) << 52))), convert(1.0f32));
    let z = (m - one) / (m + one);
    let ln_m = z * series(z * z, [5, 11], |i| 2.0 / (2 * i + 1) as f64);
    convert::<i32, R>(exponent as i32).fused(convert(LN_2), ln_m)
}

/// `ln(1 + x)` for an `x` that is not negative, with its relative precision however small `x` is.
#[inline(always)]
pub fn ln_1p<R: Real>(x: R) -> R {
    let one: R = convert(1.0f32);
    let sum = one + x;
    // The slope of the logarithm, times what the sum rounded away.
    ln(sum) + (x - (sum - one)) / sum
}

/// The cosine and the sine of a fraction of a full turn, from 0 to 1.
#[inline(always)]
pub fn cos_and_sin<R: Real>(turns: R) -> [R; 2] {
    let quarters = turns * convert(4.0f32);
    let nearest: i32 = convert(quarters + convert(0.5f32));
    let angle = (quarters - convert(nearest)) * convert(PI / 2.0);
    let square = R::zeroed() - angle * angle;
    let cos = series(square, [5, 9], |i| INVERSE_FACTORIALS[2 * i]);
    let sin = angle * series(square, [5, 9], |i| INVERSE_FACTORIALS[2 * i + 1]);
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
