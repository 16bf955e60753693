//! The types of elements in files.

use std::fmt;
use warpwright_kernels::element::{Element, Kind};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Dtype {
    /// Computed on as bytes of 0 and 1.
    Bool,
    /// A kind of number, and its size in bytes.
    Number(Kind, usize),
    BrainFloat,
}

/// Evaluates `$body` with `$T` as the element type that stands for `$dtype`.
macro_rules! with_type {
    ($dtype:expr, |$T:ident| $body:expr) => {{
        use warpwright_kernels::element::Kind::*;
        use $crate::array::Dtype::*;
        $crate::array::with_type!(@arms $dtype, $T, $body,
            Bool | Number(Unsigned, 1) => u8, Number(Unsigned, 2) => u16,
            Number(Unsigned, 4) => u32, Number(Unsigned, _) => u64,
            Number(Signed, 1) => i8, Number(Signed, 2) => i16,
            Number(Signed, 4) => i32, Number(Signed, _) => i64,
            Number(Float, 2) => warpwright::f16, BrainFloat => warpwright::bf16,
            Number(Float, 4) => f32, Number(Float, _) => f64
        )
    }};
    (@arms $dtype:expr, $T:ident, $body:expr, $($pattern:pat => $ty:ty),*) => {
        match $dtype {$(
            $pattern => {
                type $T = $ty;
                $body
            }
        )*}
    };
}
pub(crate) use with_type;

impl Dtype {
    pub const fn of<T: Element>() -> Self {
        Self::Number(T::KIND, size_of::<T>())
    }

    pub fn size(self) -> usize {
        with_type!(self, |T| size_of::<T>())
    }

    /// The type itself, or `f32` for bfloat16, which NumPy lacks.
    pub fn in_numpy(self) -> Self {
        if self == Self::BrainFloat { Self::of::<f32>() } else { self }
    }

    /// NumPy's `result_type`.
    pub fn promote(self, other: Self) -> Self {
        use Kind::*;
        let (Self::Number(a, m), Self::Number(b, n)) = (self.in_numpy(), other.in_numpy()) else {
            return if self == Self::Bool { other } else { self }.in_numpy();
        };
        // An integer fits in a float, or an unsigned one in a signed one, of twice its size.
        match ((a, m), (b, n)) {
            _ if a == b => Self::Number(a, m.max(n)),
            ((Float, size), (_, integer)) | ((_, integer), (Float, size)) => {
                Self::Number(Float, size.max(2 * integer).min(8))
            }
            ((Unsigned, 8), _) | (_, (Unsigned, 8)) => Self::of::<f64>(),
            ((Unsigned, unsigned), (_, size)) | ((_, size), (_, unsigned)) => {
                Self::Number(Signed, size.max(2 * unsigned))
            }
        }
    }
}

/// NumPy's name for the type.
impl fmt::Display for Dtype {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let kind = match self {
            Self::Bool => return formatter.write_str("bool"),
            Self::Number(Kind::Unsigned, _) => "uint",
            Self::Number(Kind::Signed, _) => "int",
            Self::Number(Kind::Float, _) => "float",
            Self::BrainFloat => "bfloat",
        };
        write!(formatter, "{kind}{}", 8 * self.size())
    }
}
