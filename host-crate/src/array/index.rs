//! The types of indices.

use crate::{Element, Error, Result};

/// A type that indices can have: `u32`, `i32`, `u64` or `i64`.
pub trait Index: Element {
    /// The greatest index that it holds.
    const MAX_INDEX: u64;
}

macro_rules! indices {
    ($($ty:ty),*) => {$(
        impl Index for $ty {
            const MAX_INDEX: u64 = Self::MAX as u64;
        }
    )*};
}

indices!(u32, i32, u64, i64);

/// What a plan needs to know of an [`Index`].
#[derive(Clone, Copy)]
pub(crate) struct IndexType {
    name: &'static str,
    greatest: u64,
}

/// The description of `I`.
pub(crate) fn index_type<I: Index>() -> IndexType {
    IndexType { name: I::NAME, greatest: I::MAX_INDEX }
}

impl IndexType {
    /// Whether it holds every index of `len` elements.
    pub fn check_indexes(self, len: usize) -> Result<()> {
        self.check_holds(len.saturating_sub(1), len)
    }

    /// Whether it holds every number up to `len` itself, as a count or an insertion point needs.
    pub fn check_counts(self, len: usize) -> Result<()> {
        self.check_holds(len, len)
    }

    /// How many of `len` elements it can reach.
    pub fn reach(self, len: usize) -> usize {
        len.min((self.greatest as usize).saturating_add(1))
    }

    fn check_holds(self, number: usize, len: usize) -> Result<()> {
        match number as u64 <= self.greatest {
            true => Ok(()),
            false => Err(Error::IndexOverflow { index: self.name, len }),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_type_serves_until_its_last_index() {
        let (signed, unsigned) = (index_type::<i32>(), index_type::<u32>());
        assert!(signed.check_indexes(1 << 31).is_ok() && unsigned.check_indexes(1 << 32).is_ok());
        assert!(
            signed.check_indexes((1 << 31) + 1).is_err() && signed.check_counts(1 << 31).is_err()
        );
        assert!(unsigned.check_indexes((1 << 32) + 1).is_err());
        assert!(index_type::<i64>().check_indexes((1 << 32) + 1).is_ok());
        assert!(signed.check_indexes(0).is_ok());
    }
}
