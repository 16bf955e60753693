//! The ends of a histogram's range, as the caller gave them.

use crate::element::{Element, Kind, convert};
use core::cmp::Ordering;

/// The low or the high end of a range of even bins, with its exact value. Every [`Element`] converts
/// to one, and so does `i128`, for a range that no one 64-bit type holds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum OuterEdge {
    /// An integer of any type.
    Integer(i128),
    /// An `f32`, or a 16-bit float.
    Single(f32),
    /// An `f64`.
    Double(f64),
}

impl<T: Element> From<T> for OuterEdge {
    fn from(value: T) -> Self {
        match T::KIND {
            Kind::Unsigned => Self::Integer(convert::<T, u64>(value).into()),
            Kind::Signed => Self::Integer(convert::<T, i64>(value).into()),
            Kind::Float if size_of::<T>() <= 4 => Self::Single(convert(value)),
            Kind::Float => Self::Double(convert(value)),
        }
    }
}

impl From<i128> for OuterEdge {
    fn from(value: i128) -> Self {
        Self::Integer(value)
    }
}

impl OuterEdge {
    /// The nearest `f64`.
    pub fn to_f64(self) -> f64 {
        match self {
            Self::Integer(value) => value as f64,
            Self::Single(value) => value.into(),
            Self::Double(value) => value,
        }
    }

    /// How its value compares with the `other`'s, whatever their types.
    pub fn compare(self, other: Self) -> Option<Ordering> {
        match self.to_integer().zip(other.to_integer()) {
            Some((own, other)) => Some(own.cmp(&other)),
            None => self.to_f64().partial_cmp(&other.to_f64()),
        }
    }

    /// The value, if it is a whole number of magnitude 2^64 or less.
    pub fn to_integer(self) -> Option<i128> {
        let whole = match self {
            Self::Integer(value) => value,
            _ => Some(self.to_f64() as i128).filter(|&whole| whole as f64 == self.to_f64())?,
        };
        (whole.unsigned_abs() <= 1 << 64).then_some(whole)
    }

    /// Whether its magnitude is 2^53 or more, where an `f64` no longer tells each integer from the next.
    pub fn is_past_f64_integers(self) -> bool {
        self.to_f64().abs() >= (1u64 << f64::MANTISSA_DIGITS) as f64
    }
}
