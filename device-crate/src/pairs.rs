//! Arithmetic on pairs of 16-bit floats, with one module for each format.

macro_rules! instructions {
    ($($name:ident($($argument:ident),*), $doc:literal;)*) => {$(
        #[doc = $doc]
        #[inline(always)]
        pub fn $name($($argument: u32),*) -> u32 {
            crate::arch::packed::$name($($argument),*)
        }
    )*};
}

/// sm_80 multiplies and adds `bf16` only in one fused instruction. With a one or a zero, that rounds as the plain ones do.
macro_rules! derived {
    ($fma:ident, $ones:literal: $add:ident $sub:ident $mul:ident $neg:ident $abs:ident) => {
        const SIGNS: u32 = 0x8000_8000;

        /// `a + b`.
        #[inline(always)]
        pub fn $add(a: u32, b: u32) -> u32 {
            $fma(a, $ones, b)
        }

        /// `a - b`.
        #[inline(always)]
        pub fn $sub(a: u32, b: u32) -> u32 {
            $fma(b, $neg($ones), a)
        }

        /// `a * b`.
        #[inline(always)]
        pub fn $mul(a: u32, b: u32) -> u32 {
            // Adding a negative zero keeps the sign of any product.
            $fma(a, b, SIGNS)
        }

        /// `-a`.
        #[inline(always)]
        pub fn $neg(a: u32) -> u32 {
            a ^ SIGNS
        }

        /// The magnitudes.
        #[inline(always)]
        pub fn $abs(a: u32) -> u32 {
            a & !SIGNS
        }
    };
}

pub mod f16x2 {
    //! Arithmetic on both `f16` of a [pair](crate::convert) at once. The CPU gives the GPU's bits.

    derived!(fma_f16x2, 0x3c00_3c00: add_f16x2 sub_f16x2 mul_f16x2 neg_f16x2 abs_f16x2);

    instructions! {
        min_f16x2(a, b), "The lesser. It passes over NaN.";
        max_f16x2(a, b), "The greater. It passes over NaN.";
        fma_f16x2(a, b, c), "`a * b + c`, rounded once.";
        fma_relu_f16x2(a, b, c), "[`fma_f16x2`], with zero for a negative result.";
        fma_sat_f16x2(a, b, c), "[`fma_f16x2`], clamped between 0 and 1, with zero for NaN.";
        fma_ftz_f16x2(a, b, c), "[`fma_f16x2`], with zero for each subnormal input or result.";
        fma_ftz_relu_f16x2(a, b, c), "Both [`fma_ftz_f16x2`] and [`fma_relu_f16x2`].";
        fma_ftz_sat_f16x2(a, b, c), "Both [`fma_ftz_f16x2`] and [`fma_sat_f16x2`].";
    }
}

pub mod bf16x2 {
    //! Arithmetic on both `bf16` of a [pair](crate::convert) at once. The CPU gives the GPU's bits.

    derived!(fma_bf16x2, 0x3f80_3f80: add_bf16x2 sub_bf16x2 mul_bf16x2 neg_bf16x2 abs_bf16x2);

    instructions! {
        min_bf16x2(a, b), "The lesser. It passes over NaN.";
        max_bf16x2(a, b), "The greater. It passes over NaN.";
        fma_bf16x2(a, b, c), "`a * b + c`, rounded once.";
        fma_relu_bf16x2(a, b, c), "[`fma_bf16x2`], with zero for a negative result.";
    }
}
