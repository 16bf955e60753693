//! Float instructions.

use core::arch::asm;

unsafe extern "C" {
    #[link_name = "llvm.fma.f32"]
    pub safe fn fma_rn_f32(a: f32, b: f32, c: f32) -> f32;
    #[link_name = "llvm.fma.f64"]
    pub safe fn fma_rn_f64(a: f64, b: f64, c: f64) -> f64;
    #[link_name = "llvm.maximum.f32"]
    pub safe fn maximum_f32(a: f32, b: f32) -> f32;
}

macro_rules! instructions {
    ($($name:ident: $ty:ty, $class:ident = $instruction:literal;)*) => {$(
        #[inline(always)]
        pub fn $name(x: $ty) -> $ty {
            let result;
            // SAFETY: it touches registers only.
            unsafe {
                asm!(
                    concat!($instruction, " {}, {};"), out($class) result, in($class) x,
                    options(pure, nomem, nostack),
                );
            }
            result
        }
    )*};
}

instructions! {
    sqrt_rn_f32: f32, reg32 = "sqrt.rn.f32";
    sqrt_rn_f64: f64, reg64 = "sqrt.rn.f64";
    sqrt_approx_f32: f32, reg32 = "sqrt.approx.f32";
    rsqrt_approx_f32: f32, reg32 = "rsqrt.approx.f32";
    ex2_approx_f32: f32, reg32 = "ex2.approx.f32";
    lg2_approx_f32: f32, reg32 = "lg2.approx.f32";
    sin_approx_f32: f32, reg32 = "sin.approx.f32";
    cos_approx_f32: f32, reg32 = "cos.approx.f32";
    tanh_approx_f32: f32, reg32 = "tanh.approx.f32";
}
