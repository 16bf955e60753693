//! The float methods that `std` has and `core` lacks, added to `f32` and `f64` as `std` adds them.

use super::float;

macro_rules! methods {
    ($ty:ty: $($name:ident($($argument:ident),*) = $function:path;)*) => {
        #[allow(missing_docs)]
        impl $ty {$(
            #[rustc_allow_incoherent_impl]
            #[inline]
            pub fn $name(self $(, $argument: $ty)*) -> $ty {
                $function(self $(, $argument)*)
            }
        )*}
    };
}

macro_rules! both {
    ($($name:ident($($argument:ident),*) = $function:ident;)*) => {
        methods!(f32: $($name($($argument),*) = libm::Libm::<f32>::$function;)*);
        methods!(f64: $($name($($argument),*) = libm::Libm::<f64>::$function;)*);
    };
}

methods!(f32: sqrt() = float::sqrt_rn_f32; mul_add(a, b) = float::fma_rn_f32;);
methods!(f64: sqrt() = float::sqrt_rn_f64; mul_add(a, b) = float::fma_rn_f64;);

both! {
    floor() = floor; ceil() = ceil; round() = round; round_ties_even() = rint; trunc() = trunc;
    exp() = exp; exp2() = exp2; exp_m1() = expm1;
    ln() = log; log2() = log2; log10() = log10; ln_1p() = log1p;
    powf(n) = pow; cbrt() = cbrt; hypot(other) = hypot;
    sin() = sin; cos() = cos; tan() = tan; asin() = asin; acos() = acos; atan() = atan; atan2(x) = atan2;
    sinh() = sinh; cosh() = cosh; tanh() = tanh; asinh() = asinh; acosh() = acosh; atanh() = atanh;
}

macro_rules! derived {
    ($($ty:ty),*) => {$(
        #[allow(missing_docs)]
        impl $ty {
            #[rustc_allow_incoherent_impl]
            #[inline]
            pub fn fract(self) -> $ty {
                self - self.trunc()
            }

            #[rustc_allow_incoherent_impl]
            #[inline]
            pub fn log(self, base: $ty) -> $ty {
                self.ln() / base.ln()
            }

            #[rustc_allow_incoherent_impl]
            #[inline]
            pub fn sin_cos(self) -> ($ty, $ty) {
                (self.sin(), self.cos())
            }

            #[rustc_allow_incoherent_impl]
            #[inline]
            pub fn powi(self, n: i32) -> $ty {
                let (mut power, mut square, mut bits) = (1.0, self, n.unsigned_abs());
                while bits != 0 {
                    power *= if bits & 1 == 1 { square } else { 1.0 };
                    (square, bits) = (square * square, bits / 2);
                }
                if n < 0 { 1.0 / power } else { power }
            }
        }
    )*};
}

derived!(f32, f64);
