//! Dot products of the narrow integers that are packed in a word, in one instruction each. The sums wrap.

use crate::arch::packed;

/// `sum`, plus the products of the four unsigned bytes of `a` with those of `b`.
#[inline(always)]
pub fn dp4a_u32(a: u32, b: u32, sum: u32) -> u32 {
    packed::dp4a_unsigned(a, b, sum)
}

/// [`dp4a_u32`] of signed bytes.
#[inline(always)]
pub fn dp4a_s32(a: u32, b: u32, sum: i32) -> i32 {
    packed::dp4a_signed(a, b, sum as u32) as i32
}

/// `sum`, plus the products of the two unsigned halves of `a` with the two low bytes of `b`.
#[inline(always)]
pub fn dp2a_u32(a: u32, b: u32, sum: u32) -> u32 {
    packed::dp2a_unsigned(a, b, sum)
}

/// [`dp2a_u32`] of signed halves and bytes.
#[inline(always)]
pub fn dp2a_s32(a: u32, b: u32, sum: i32) -> i32 {
    packed::dp2a_signed(a, b, sum as u32) as i32
}
