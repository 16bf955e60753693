//! The element types of other libraries: ours, and booleans.

use super::{DLDataType, bad_tensor};
use crate::dynamic::{ElementType, Kind};
use crate::{Error, Result};

/// The type of a [`Tensor`](super::Tensor)'s elements. It displays as its name in NumPy.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DataType {
    /// Bytes that are 1 or 0.
    Bool,
    /// One of our own types.
    Number(ElementType),
}

impl DataType {
    /// Every type.
    pub fn all() -> impl Iterator<Item = Self> {
        [Self::Bool].into_iter().chain(ElementType::ALL.map(Self::Number))
    }

    /// The type that a primitive takes the elements as.
    pub fn element_type(self) -> ElementType {
        match self {
            Self::Bool => ElementType::U8,
            Self::Number(element_type) => element_type,
        }
    }

    /// Its name in NumPy and PyTorch.
    pub fn name(self) -> &'static str {
        use ElementType::*;
        let Self::Number(element_type) = self else { return "bool" };
        match element_type {
            U8 => "uint8",
            I8 => "int8",
            U16 => "uint16",
            I16 => "int16",
            U32 => "uint32",
            I32 => "int32",
            U64 => "uint64",
            I64 => "int64",
            F16 => "float16",
            Bf16 => "bfloat16",
            F32 => "float32",
            F64 => "float64",
        }
    }
}

impl From<ElementType> for DataType {
    fn from(element_type: ElementType) -> Self {
        Self::Number(element_type)
    }
}

impl From<DataType> for DLDataType {
    fn from(data_type: DataType) -> Self {
        let element_type = data_type.element_type();
        let code = match (data_type, element_type.kind()) {
            (DataType::Bool, _) => 6,
            (DataType::Number(ElementType::Bf16), _) => 4,
            (_, Kind::Signed) => 0,
            (_, Kind::Unsigned) => 1,
            (_, Kind::Float) => 2,
        };
        Self { code, bits: 8 * element_type.size() as u8, lanes: 1 }
    }
}

impl TryFrom<DLDataType> for DataType {
    type Error = Error;

    fn try_from(given: DLDataType) -> Result<Self> {
        Self::all().find(|&known| DLDataType::from(known) == given).ok_or_else(|| {
            let what = match given {
                DLDataType { code: 5, .. } => "complex numbers".to_owned(),
                DLDataType { code, bits, lanes } => {
                    format!("of DLPack's type {code}, with {bits} bits in each of {lanes} lanes")
                }
            };
            bad_tensor(format!(
                "its elements are {what}. They must be booleans, integers, or floats of 16, 32 or 64 bits"
            ))
        })
    }
}

impl std::fmt::Display for DataType {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(self.name())
    }
}
