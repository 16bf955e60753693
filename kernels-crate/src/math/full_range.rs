//! The functions of expressions, which have a result for every float.

use super::{INVERSE_FACTORIALS, ln_scaled, series};
use crate::element::{Native, Real, convert};
use bytemuck::cast;
use core::f64::consts::{LN_2, LOG2_E};
use core::hint::select_unpredictable;

/// The bits of a float's fraction.
#[inline(always)]
fn fraction_bits<R>() -> u32 {
    if size_of::<R>() == 4 { f32::MANTISSA_DIGITS - 1 } else { f64::MANTISSA_DIGITS - 1 }
}

/// `2^exponent`, which must be a normal number.
#[inline(always)]
fn power_of_two<R: Real>(exponent: i32) -> R {
    let bias = if size_of::<R>() == 4 { f32::MAX_EXP - 1 } else { f64::MAX_EXP - 1 };
    cast(((exponent + bias) as u32).to::<R::Unsigned>() << fraction_bits::<R>())
}

/// `magnitude`, which is not negative, with the sign of `x`.
#[inline(always)]
fn with_sign_of<R: Real>(magnitude: R, x: R) -> R {
    let sign = cast::<R, R::Unsigned>(x) ^ cast(x.abs());
    cast(cast::<R, R::Unsigned>(magnitude) | sign)
}

/// The lesser of the two. A NaN wins, and -0 is below +0.
#[inline(always)]
pub fn minimum<R: Real>(a: R, b: R) -> R {
    let of_equals = cast(cast::<R, R::Unsigned>(a) | cast(b));
    // If none of the comparisons holds, one of the two is NaN, and so is their sum.
    select_unpredictable(
        a < b,
        a,
        select_unpredictable(b < a, b, select_unpredictable(a == b, of_equals, a + b)),
    )
}

/// The greater of the two. A NaN wins, and +0 is above -0.
#[inline(always)]
pub fn maximum<R: Real>(a: R, b: R) -> R {
    let of_equals = cast(cast::<R, R::Unsigned>(a) & cast(b));
    select_unpredictable(
        a > b,
        a,
        select_unpredictable(b > a, b, select_unpredictable(a == b, of_equals, a + b)),
    )
}

/// The nearest whole number, with ties to even.
#[inline(always)]
pub fn round<R: Real>(x: R) -> R {
    // From this number on, no bits are left for a fraction. Adding it therefore rounds.
    let whole: R = power_of_two(fraction_bits::<R>() as i32);
    select_unpredictable(x.abs() < whole, with_sign_of((x.abs() + whole) - whole, x), x)
}

/// The greatest whole number that is not above `x`.
#[inline(always)]
pub fn floor<R: Real>(x: R) -> R {
    let nearest = round(x);
    select_unpredictable(nearest > x, nearest - convert(1.0f32), nearest)
}

/// The least whole number that is not below `x`.
#[inline(always)]
pub fn ceil<R: Real>(x: R) -> R {
    let nearest = round(x);
    select_unpredictable(nearest < x, with_sign_of((nearest + convert(1.0f32)).abs(), x), nearest)
}

/// `x` without its fraction.
#[inline(always)]
pub fn truncate<R: Real>(x: R) -> R {
    with_sign_of(floor(x.abs()), x)
}

/// Splits `e^x` into `2^n * (1 + small)`, and returns `n` and `small`. The size of `x` is at most a few thousand.
///
/// `n * ln(2)` is taken off `x` in two pieces, so that the rest keeps all its digits (Cody and Waite, "Software manual
/// for the elementary functions", 1980).
#[inline(always)]
fn split_exp<R: Real>(x: R) -> (i32, R) {
    /// `ln(2)` less the nearest `f64`.
    const LN_2_ERROR: f64 = 2.3190468138462996e-17;
    let rounder = power_of_two::<R>(fraction_bits::<R>() as i32) * convert(1.5f32);
    let rounded = x.fused(convert(LOG2_E), rounder);
    let n = rounded - rounder;
    let high: R = convert(-LN_2);
    let low: R = convert((-LN_2 - high.to::<f64>()) - LN_2_ERROR);
    let rest = n.fused(low, n.fused(high, x));
    let small = (rest * rest).fused(series(rest, [6, 12], |i| INVERSE_FACTORIALS[i + 2]), rest);
    // The low bits of `rounded` are `n` in two's complement. Half of them are enough, and are not the exponent's.
    (cast::<R, R::Unsigned>(rounded).to::<i16>().into(), small)
}

/// `x`, or `limit` with its sign if it is larger. A NaN stays.
#[inline(always)]
fn clamp<R: Real>(x: R, limit: f32) -> R {
    select_unpredictable(x.abs() > convert(limit), with_sign_of(convert(limit), x), x)
}

/// `e^x`.
#[inline(always)]
pub fn exp<R: Real>(x: R) -> R {
    // Beyond this limit, every result is 0 or infinite.
    let (n, small) = split_exp(clamp(x, if size_of::<R>() == 4 { 110.0 } else { 760.0 }));
    // With the power of two in halves, only the last product can overflow or be subnormal.
    let result = (small + convert(1.0f32)) * power_of_two(n >> 1) * power_of_two(n - (n >> 1));
    select_unpredictable(x.partial_cmp(&x).is_none(), x, result)
}

/// The natural logarithm.
#[inline(always)]
pub fn log<R: Real>(x: R) -> R {
    let is_subnormal = x < convert(R::MIN_POSITIVE);
    let normal = select_unpredictable(is_subnormal, x * power_of_two(64), x);
    let logarithm = ln_scaled(normal, if is_subnormal { -64 } else { 0 });
    let of_others = select_unpredictable(x == R::zeroed(), R::LOWEST, convert(f32::NAN));
    select_unpredictable(
        x > R::zeroed(),
        select_unpredictable(x < R::HIGHEST, logarithm, x),
        of_others,
    )
}

/// The hyperbolic tangent.
#[inline(always)]
pub fn tanh<R: Real>(x: R) -> R {
    // It is `g / (g + 2)` for `g = e^(2x) - 1`. Near 0, `g` is `small` itself, so no digits cancel.
    let size = clamp(x.abs(), 20.0);
    let (n, small) = split_exp(size + size);
    let power: R = power_of_two(n);
    let growth = small.fused(power, power - convert(1.0f32));
    let result = with_sign_of(growth / (growth + convert(2.0f32)), x);
    select_unpredictable(x.partial_cmp(&x).is_none(), x, result)
}

#[cfg(test)]
mod tests {
    extern crate std;
    use super::*;

    /// Floats of every size, both signs, and all the special ones.
    fn samples() -> impl Iterator<Item = f64> {
        let of_f64 = (0..u64::MAX).step_by((1 << 48) - 12_345_678_901).map(f64::from_bits);
        let of_f32 = (0..u32::MAX).step_by(30_011).map(|bits| f32::from_bits(bits).into());
        let small = (-8000..8000).flat_map(|i| [f64::from(i) / 4.0, f64::from(i) / 10.3]);
        let special =
            [-0.0, 5e-324, f64::INFINITY, f64::NEG_INFINITY, f64::NAN, 8388607.5, -0.49999997];
        of_f64.chain(of_f32).chain(small).chain(special)
    }

    /// How many floats apart two are. Two NaNs are the same, and the two zeros are far apart.
    fn distance<R: Real>(a: R, b: R) -> u64 {
        let bits = |x: R| cast::<R, R::Unsigned>(x).to::<u64>();
        if a.to::<f64>().is_nan() && b.to::<f64>().is_nan() { 0 } else { bits(a).abs_diff(bits(b)) }
    }

    #[test]
    fn each_is_within_a_few_places_of_the_standard_library() {
        macro_rules! check {
            ($($ours:ident, $theirs:ident, $places:expr;)*) => {$(
                for x in samples() {
                    assert!(distance($ours(x), x.$theirs()) <= $places, "{} of {x:e}", stringify!($ours));
                    let (x, exact) = (x as f32, f64::from(x as f32).$theirs() as f32);
                    assert!(distance($ours(x), exact) <= $places, "{} of {x:e}f32", stringify!($ours));
                }
            )*};
        }
        check! {
            round, round_ties_even, 0; floor, floor, 0; ceil, ceil, 0; truncate, trunc, 0;
            exp, exp, 1; log, ln, 3; tanh, tanh, 3;
        }
    }

    #[test]
    fn a_nan_wins_and_the_zeros_differ() {
        for [low, high] in [[-0.0f32, 0.0], [f32::NEG_INFINITY, f32::INFINITY], [2.0, 2.0]] {
            for [a, b] in [[low, high], [high, low]] {
                assert_eq!(
                    [minimum(a, b), maximum(a, b)].map(f32::to_bits),
                    [low, high].map(f32::to_bits)
                );
                assert!(minimum(a, f32::NAN).is_nan() && maximum(f32::NAN, b).is_nan());
            }
        }
    }
}
