//! Instructions on the narrow numbers that are packed in a word.

use core::arch::asm;

macro_rules! instructions {
    ($($name:ident($($argument:ident),*): $ty:ty = $instruction:literal;)*) => {$(
        #[inline(always)]
        pub fn $name($($argument: $ty),*) -> u32 {
            let result;
            // SAFETY: it touches registers only.
            unsafe {
                asm!(
                    concat!($instruction, " {result}", $(", {", stringify!($argument), "}",)* ";"),
                    result = out(reg32) result, $($argument = in(reg32) $argument,)*
                    options(pure, nomem, nostack),
                );
            }
            result
        }
    )*};
}

instructions! {
    dp4a_unsigned(a, b, sum): u32 = "dp4a.u32.u32";
    dp4a_signed(a, b, sum): u32 = "dp4a.s32.s32";
    dp2a_unsigned(a, b, sum): u32 = "dp2a.lo.u32.u32";
    dp2a_signed(a, b, sum): u32 = "dp2a.lo.s32.s32";

    cvt_f16x2_f32(high, low): f32 = "cvt.rn.f16x2.f32";
    cvt_rz_f16x2_f32(high, low): f32 = "cvt.rz.f16x2.f32";
    cvt_rz_bf16x2_f32(high, low): f32 = "cvt.rz.bf16x2.f32";
    cvt_rn_relu_f16x2_f32(high, low): f32 = "cvt.rn.relu.f16x2.f32";
    cvt_rn_relu_bf16x2_f32(high, low): f32 = "cvt.rn.relu.bf16x2.f32";

    min_f16x2(a, b): u32 = "min.f16x2";
    max_f16x2(a, b): u32 = "max.f16x2";
    fma_f16x2(a, b, c): u32 = "fma.rn.f16x2";
    fma_relu_f16x2(a, b, c): u32 = "fma.rn.relu.f16x2";
    fma_sat_f16x2(a, b, c): u32 = "fma.rn.sat.f16x2";
    fma_ftz_f16x2(a, b, c): u32 = "fma.rn.ftz.f16x2";
    fma_ftz_relu_f16x2(a, b, c): u32 = "fma.rn.ftz.relu.f16x2";
    fma_ftz_sat_f16x2(a, b, c): u32 = "fma.rn.ftz.sat.f16x2";

    min_bf16x2(a, b): u32 = "min.bf16x2";
    max_bf16x2(a, b): u32 = "max.bf16x2";
    fma_bf16x2(a, b, c): u32 = "fma.rn.bf16x2";
    fma_relu_bf16x2(a, b, c): u32 = "fma.rn.relu.bf16x2";
}
