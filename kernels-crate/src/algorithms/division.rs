//! Division of indices.

/// The quotient and the remainder. A GPU has no instruction for them, so the commonest cases are spared the work.
#[inline(always)]
pub fn divide(number: usize, divisor: usize) -> (usize, usize) {
    match divisor {
        _ if number < divisor => (0, number),
        ..=1 => (number, 0),
        _ => (number / divisor, number % divisor),
    }
}
