//! The strings of a dictionary column, which stay on the host.

use crate::{Error, Result};
use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, LargeStringArray, StringArray, StringViewArray};
use arrow_schema::DataType;
use std::collections::BTreeSet;
use std::sync::Arc;

/// Distinct strings, in rising order. So codes are equal and ordered just as their strings are, which Arrow does not
/// promise of its own dictionaries.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Dictionary(Arc<[Box<str>]>);

impl Dictionary {
    pub fn new<'s>(strings: impl IntoIterator<Item = &'s str>) -> Self {
        Self(BTreeSet::from_iter(strings).into_iter().map(Box::from).collect())
    }

    pub fn strings(&self) -> impl ExactSizeIterator<Item = &str> {
        self.0.iter().map(|string| &**string)
    }

    /// The code of a string, or else the number of strings that are less.
    pub fn find(&self, string: &str) -> Result<usize, usize> {
        self.0.binary_search_by(|known| (**known).cmp(string))
    }

    /// The strings, as an array of one of the types that [`strings_of`] takes.
    pub fn to_array(&self, data_type: &DataType) -> ArrayRef {
        match data_type {
            DataType::LargeUtf8 => Arc::new(LargeStringArray::from_iter_values(self.strings())),
            DataType::Utf8View => Arc::new(StringViewArray::from_iter_values(self.strings())),
            _ => Arc::new(StringArray::from_iter_values(self.strings())),
        }
    }
}

pub(crate) fn is_string(data_type: &DataType) -> bool {
    matches!(data_type, DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View)
}

/// The strings of an array.
pub(crate) fn strings_of(array: &dyn Array) -> Result<Vec<Option<&str>>> {
    Ok(match array.data_type() {
        DataType::Utf8 => array.as_string::<i32>().iter().collect(),
        DataType::LargeUtf8 => array.as_string::<i64>().iter().collect(),
        DataType::Utf8View => array.as_string_view().iter().collect(),
        other => return Err(Error::UnsupportedType(other.clone())),
    })
}
