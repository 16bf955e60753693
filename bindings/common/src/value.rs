//! Views that know whether they are booleans, plain numbers, and the rules that give two operands one type.

use crate::{DataType, ErrorKind, Result};
use warpwright::Backend;
use warpwright::dynamic::{AnyView, Binary, ElementType, Kind, Scalar, with_element};
use warpwright_kernels::element::convert;

/// The type of indices and counts.
pub const INDEX: DataType = DataType::Number(ElementType::I64);
/// The type that integers become where a float is needed.
pub const DOUBLE: DataType = DataType::Number(ElementType::F64);

/// A number with no type of its own, like Python's. It takes that of the array beside it, as in NumPy 2.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub enum Number {
    Bool(bool),
    Integer(i128),
    Float(f64),
}

impl Number {
    /// The nearest `f64`.
    pub fn to_f64(self) -> f64 {
        match self {
            Self::Bool(value) => u8::from(value).into(),
            Self::Integer(value) => value as f64,
            Self::Float(value) => value,
        }
    }

    /// The type that it has by itself.
    pub(crate) fn default_type(self) -> DataType {
        match self {
            Self::Bool(_) => DataType::Bool,
            Self::Integer(value) if value > i64::MAX.into() => ElementType::U64.into(),
            Self::Integer(_) => INDEX,
            Self::Float(_) => DOUBLE,
        }
    }

    /// The type that it and an array of this type are both given.
    pub(crate) fn type_beside(self, array: DataType) -> DataType {
        match self {
            Self::Integer(_) if array == DataType::Bool => self.default_type(),
            Self::Float(_) if !is_float(array) => DOUBLE,
            _ => array,
        }
    }

    /// Whether it keeps its value in this type, but for a float's rounding.
    pub(crate) fn fits(self, data_type: DataType) -> bool {
        let (Self::Integer(value), false) = (self, is_float(data_type)) else { return true };
        let element_type = data_type.element_type();
        let values = 1i128 << (8 * element_type.size());
        let least = if element_type.kind() == Kind::Signed { -values / 2 } else { 0 };
        (least..least + values).contains(&value)
    }

    /// Whether it keeps its value in this type, with no rounding.
    pub(crate) fn is_exact_in(self, data_type: DataType) -> bool {
        let rounded =
            with_element!(data_type.element_type(), |T| convert::<T, f64>(convert(self.to_f64())));
        let is_kept =
            if is_float(data_type) { rounded == self.to_f64() } else { self.fits(data_type) };
        is_kept && self.type_beside(data_type) == data_type
    }

    pub(crate) fn to_value<'a, B: Backend>(self, data_type: DataType) -> Result<Value<'a, B>> {
        Ok(Value { view: AnyView::scalar(self.to_scalar(data_type)?), data_type })
    }

    pub(crate) fn to_scalar(self, data_type: DataType) -> Result<Scalar> {
        let scalar = with_element!(data_type.element_type(), |T| Scalar::from(match self {
            Self::Integer(value) if !self.fits(data_type) => {
                return Err(
                    ErrorKind::Overflow.with(format!("{value} does not fit in {data_type}"))
                );
            }
            Self::Integer(value) if !is_float(data_type) => convert::<u64, T>(value as u64),
            _ => convert::<f64, T>(self.to_f64()),
        }));
        Ok(scalar)
    }
}

/// An array or an expression.
#[derive(Clone)]
pub(crate) struct Value<'a, B: Backend> {
    pub view: AnyView<'a, B>,
    pub data_type: DataType,
}

impl<'a, B: Backend> Value<'a, B> {
    pub fn shape(&self) -> &[usize] {
        self.view.shape()
    }

    /// The values as another type. As a boolean, any but zero is true.
    pub fn cast(&self, to: DataType) -> Result<Self> {
        let view = match to {
            DataType::Bool if self.data_type != to => {
                self.view.binary(Binary::NotEqual, &self.constant(0)?)?
            }
            _ => self.view.cast(to.element_type())?,
        };
        Ok(Self { view, data_type: to })
    }

    /// A whole number, as a scalar of this value's type.
    pub fn constant(&self, value: i128) -> Result<AnyView<'a, B>> {
        Ok(Number::Integer(value).to_value(self.data_type)?.view)
    }

    /// The mask of the values that are below zero.
    pub fn is_negative(&self) -> Result<AnyView<'a, B>> {
        Ok(self.view.binary(Binary::Less, &self.constant(0)?)?)
    }

    /// Checks that the `argument`, which this is, has floats.
    pub fn floats(self, argument: &str) -> Result<Self> {
        if is_float(self.data_type) { Ok(self) } else { Err(self.refusal(argument, "a float")) }
    }

    /// The `argument`, which must have integers, as one of the four types that indices can have.
    pub fn indices(self, argument: &str) -> Result<AnyView<'a, B>> {
        match self.data_type {
            DataType::Number(found) if found.kind() != Kind::Float => {
                Ok(self.view.cast(if found.size() < 4 { ElementType::I32 } else { found })?)
            }
            _ => Err(self.refusal(argument, "an integer type")),
        }
    }

    pub fn refusal(&self, argument: &str, expected: &str) -> crate::Error {
        ErrorKind::Type
            .with(format!("`{argument}` has type {}, but must have {expected}", self.data_type))
    }
}

pub(crate) fn is_float(data_type: DataType) -> bool {
    data_type.element_type().kind() == Kind::Float
}

/// The type itself if it is a float, and otherwise `float64`.
pub(crate) fn as_float(data_type: DataType) -> DataType {
    if is_float(data_type) { data_type } else { DOUBLE }
}

/// Whether two types are integers, and no integer type holds both.
pub(crate) fn need_a_float(a: DataType, b: DataType) -> bool {
    !is_float(a) && !is_float(b) && is_float(promote(a, b))
}

/// The type that arrays of two types are both given: the standard's, and NumPy's where that is silent.
pub(crate) fn promote(a: DataType, b: DataType) -> DataType {
    let (DataType::Number(first), DataType::Number(second)) = (a, b) else {
        return if a == DataType::Bool { b } else { a };
    };
    if first == second {
        return a;
    }
    let has = |kind| first.kind() == kind || second.kind() == kind;
    let kind =
        [Kind::Float, Kind::Signed].into_iter().find(|&kind| has(kind)).unwrap_or(Kind::Unsigned);
    // To hold all values of another kind, a type must be twice as wide.
    let size = |of: ElementType| if of.kind() == kind { of.size() } else { 2 * of.size() };
    match (kind, size(first).max(size(second))) {
        (Kind::Float, 2) if first.kind() == second.kind() => ElementType::F32.into(),
        (Kind::Float, 2) => {
            if is_float(a) {
                a
            } else {
                b
            }
        }
        (kind, size) => ElementType::new(kind, size).map_or(DOUBLE, DataType::Number),
    }
}
