//! The types of elements in files.

use std::fmt;
use warpwright::dynamic::{ElementType, Kind};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Dtype {
    /// Computed on as bytes of 0 and 1.
    Bool,
    Number(ElementType),
}

impl From<ElementType> for Dtype {
    fn from(element_type: ElementType) -> Self {
        Self::Number(element_type)
    }
}

impl Dtype {
    /// The type that it is computed on as.
    pub fn element_type(self) -> ElementType {
        match self {
            Self::Bool => ElementType::U8,
            Self::Number(element_type) => element_type,
        }
    }

    pub fn size(self) -> usize {
        self.element_type().size()
    }

    /// The type itself, or `f32` for bfloat16, which NumPy lacks.
    pub fn in_numpy(self) -> Self {
        if self == ElementType::Bf16.into() { ElementType::F32.into() } else { self }
    }

    /// The type in which NumPy does arithmetic on it: for bools, a signed one.
    pub fn in_arithmetic(self) -> ElementType {
        if self == Self::Bool { ElementType::I8 } else { self.in_numpy().element_type() }
    }

    /// NumPy's `result_type`.
    pub fn promote(self, other: Self) -> Self {
        use Kind::*;
        let (Self::Number(a), Self::Number(b)) = (self.in_numpy(), other.in_numpy()) else {
            return if self == Self::Bool { other } else { self }.in_numpy();
        };
        // An integer fits in a float, or an unsigned one in a signed one, of twice its size.
        let (kind, size) = match ((a.kind(), a.size()), (b.kind(), b.size())) {
            _ if a.kind() == b.kind() => (a.kind(), a.size().max(b.size())),
            ((Float, size), (_, integer)) | ((_, integer), (Float, size)) => {
                (Float, size.max(2 * integer))
            }
            ((Unsigned, unsigned), (_, size)) | ((_, size), (_, unsigned)) => {
                (Signed, size.max(2 * unsigned))
            }
        };
        ElementType::new(kind, size).unwrap_or(ElementType::F64).into()
    }
}

/// NumPy's name for the type.
impl fmt::Display for Dtype {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let kind = match (self, self.element_type().kind()) {
            (Self::Bool, _) => return formatter.write_str("bool"),
            (Self::Number(ElementType::Bf16), _) => "bfloat",
            (_, Kind::Unsigned) => "uint",
            (_, Kind::Signed) => "int",
            (_, Kind::Float) => "float",
        };
        write!(formatter, "{kind}{}", 8 * self.size())
    }
}
