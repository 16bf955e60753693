//! Float instructions, as the standard library's methods.

macro_rules! instructions {
    ($($name:ident($($argument:ident),*): $ty:ty = $value:expr;)*) => {$(
        #[inline]
        pub fn $name($($argument: $ty),*) -> $ty {
            $value
        }
    )*};
}

instructions! {
    fma_rn_f32(a, b, c): f32 = a.mul_add(b, c);
    fma_rn_f64(a, b, c): f64 = a.mul_add(b, c);
    maximum_f32(a, b): f32 = if a.is_nan() || b.is_nan() { f32::NAN } else { core::cmp::max_by(a, b, f32::total_cmp) };
    sqrt_rn_f32(x): f32 = x.sqrt();
    sqrt_rn_f64(x): f64 = x.sqrt();
    sqrt_approx_f32(x): f32 = x.sqrt();
    rsqrt_approx_f32(x): f32 = x.sqrt().recip();
    ex2_approx_f32(x): f32 = x.exp2();
    lg2_approx_f32(x): f32 = x.log2();
    sin_approx_f32(x): f32 = x.sin();
    cos_approx_f32(x): f32 = x.cos();
    tanh_approx_f32(x): f32 = x.tanh();
}
