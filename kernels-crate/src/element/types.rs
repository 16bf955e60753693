//! An element's type as a value, for callers who learn it at run time.

use super::{Element, Kind};
use core::fmt;

/// Evaluates `$body` with `$T` as the [`Element`] type that an [`ElementType`] stands for.
///
/// The body is compiled once for each type.
///
/// ```
/// use warpwright_kernels::element::{Element, ElementType};
///
/// let lowest = warpwright_kernels::with_element!(ElementType::I8, |T| format!("{:?}", T::LOWEST));
/// assert_eq!(lowest, "-128");
/// ```
#[macro_export]
macro_rules! with_element {
    ($element_type:expr, |$T:ident| $body:expr) => {
        $crate::with_element!(@arms $element_type, $T, $body,
            U8: u8, I8: i8, U16: u16, I16: i16, U32: u32, I32: i32, U64: u64, I64: i64,
            F16: $crate::element::f16, Bf16: $crate::element::bf16, F32: f32, F64: f64
        )
    };
    (@arms $element_type:expr, $T:ident, $body:expr, $($case:ident: $ty:ty),*) => {
        match $element_type {$(
            $crate::element::ElementType::$case => {
                type $T = $ty;
                $body
            }
        )*}
    };
}

/// One of the twelve [`Element`] types. It displays as its name in Rust.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
#[allow(missing_docs)]
pub enum ElementType {
    U8,
    I8,
    U16,
    I16,
    U32,
    I32,
    U64,
    I64,
    F16,
    Bf16,
    F32,
    F64,
}

impl ElementType {
    /// Every type.
    pub const ALL: [Self; 12] = {
        use ElementType::*;
        [U8, I8, U16, I16, U32, I32, U64, I64, F16, Bf16, F32, F64]
    };

    /// The type of this `kind` that has `size` bytes. Of the two 16-bit floats it is `f16`.
    pub fn new(kind: Kind, size: usize) -> Option<Self> {
        Self::ALL.into_iter().find(|found| found.kind() == kind && found.size() == size)
    }

    /// The bytes in an element.
    pub const fn size(self) -> usize {
        with_element!(self, |T| size_of::<T>())
    }

    /// How its bits are to be read.
    pub const fn kind(self) -> Kind {
        with_element!(self, |T| T::KIND)
    }

    /// Its name in Rust.
    pub const fn name(self) -> &'static str {
        with_element!(self, |T| T::NAME)
    }
}

impl fmt::Display for ElementType {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.name())
    }
}
