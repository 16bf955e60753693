//! Rounding to odd, so that a trip through `f32` to a 16-bit float rounds only once.
//!
//! Rounding to nearest twice can go wrong: the first step may land exactly on a tie of the second.
//! An inexact value rounded to its odd neighbour is never on a tie, and stays on the right side of
//! it (Boldo and Melquiond, "When double rounding is odd", 2005).

#[inline(always)]
pub fn f64_to_odd_f32(value: f64) -> f32 {
    let nearest = value as f32;
    if f64::from(nearest) == value || value.is_nan() {
        return nearest;
    }
    let went_away_from_zero = f64::from(nearest).abs() > value.abs();
    f32::from_bits((nearest.to_bits() - u32::from(went_away_from_zero)) | 1)
}

#[inline(always)]
pub fn u64_to_odd_f32(value: u64) -> f32 {
    let excess_bits = (u64::BITS - value.leading_zeros()).saturating_sub(f32::MANTISSA_DIGITS);
    let kept = value >> excess_bits << excess_bits;
    (kept | u64::from(kept != value) << excess_bits) as f32
}

#[inline(always)]
pub fn i64_to_odd_f32(value: i64) -> f32 {
    let magnitude = u64_to_odd_f32(value.unsigned_abs());
    if value < 0 { -magnitude } else { magnitude }
}
