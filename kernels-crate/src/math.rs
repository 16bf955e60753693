//! The functions that softmax and normal numbers need, from arithmetic alone.
//!
//! Each is a short Taylor series on a small range. They give the same bits on every device, and are within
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

/// `2^x`, for `x` up to 0, or NaN.
#[inline(always)]
pub fn exp2(x: f64) -> f64 {
    // Adding this leaves no bits for a fraction, and so rounds to a whole number.
    const ROUNDER: f64 = 1.5 * (1u64 << 52) as f64;
    let x = if x < -1100.0 { -1100.0 } else { x };
    let whole = (x + ROUNDER) - ROUNDER;
    let fraction = series((x - whole) * LN_2, [0, 14], |i| INVERSE_FACTORIALS[i]);
    // In two halves, so that the result can be subnormal.
    let power = |exponent: i32| f64::from_bits(((exponent + 1023) as u64) << 52);
    fraction * power(whole as i32 / 2) * power(whole as i32 - whole as i32 / 2)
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
        assert!(exp2(f64::NEG_INFINITY) == 0.0 && exp2(f64::NAN).is_nan() && exp2(0.0) == 1.0);
    }
}
