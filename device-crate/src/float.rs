//! Float instructions that Rust's `core` has no method for.
//!
//! Those with `rn` round to nearest, and give the same bits on the GPU and on the CPU. Those with
//! `approx` use the GPU's special function unit: they are within about 2^-22 of the truth, and the CPU
//! gives the standard library's result instead.

use crate::arch;

macro_rules! instructions {
    ($($name:ident($($argument:ident),*): $ty:ty, $doc:literal;)*) => {$(
        #[doc = $doc]
        #[inline(always)]
        pub fn $name($($argument: $ty),*) -> $ty {
            arch::float::$name($($argument),*)
        }
    )*};
}

instructions! {
    fma_rn_f32(a, b, c): f32, "`a * b + c`, rounded once.";
    fma_rn_f64(a, b, c): f64, "`a * b + c`, rounded once.";
    sqrt_rn_f32(x): f32, "The square root.";
    sqrt_rn_f64(x): f64, "The square root.";
    sqrt_approx_f32(x): f32, "The square root.";
    rsqrt_approx_f32(x): f32, "One over the square root.";
    ex2_approx_f32(x): f32, "`2^x`.";
    lg2_approx_f32(x): f32, "The logarithm to base 2.";
    sin_approx_f32(x): f32, "The sine. Its error is absolute, and grows beyond -π and π.";
    cos_approx_f32(x): f32, "The cosine. Its error is absolute, and grows beyond -π and π.";
    tanh_approx_f32(x): f32, "The hyperbolic tangent, within 2^-11.";
}
