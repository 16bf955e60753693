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

/// Whether `I` holds every index of `len` elements.
pub(crate) fn check_fits<I: Index>(len: usize) -> Result<()> {
    if len.saturating_sub(1) as u64 > I::MAX_INDEX {
        return Err(Error::IndexOverflow { index: I::NAME, len });
    }
    Ok(())
}

/// Whether `I` holds every number up to `len` itself, as a count or an insertion point needs.
pub(crate) fn check_counts<I: Index>(len: usize) -> Result<()> {
    check_fits::<I>(len + 1).map_err(|_| Error::IndexOverflow { index: I::NAME, len })
}

/// How many of `len` elements an index of type `I` can reach.
pub(crate) fn limit<I: Index>(len: usize) -> usize {
    len.min((I::MAX_INDEX as usize).saturating_add(1))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_type_serves_until_its_last_index() {
        assert!(check_fits::<i32>(1 << 31).is_ok() && check_fits::<u32>(1 << 32).is_ok());
        assert!(check_fits::<i32>((1 << 31) + 1).is_err());
        assert!(check_fits::<u32>((1 << 32) + 1).is_err());
        assert!(check_fits::<i64>((1 << 32) + 1).is_ok() && check_fits::<i32>(0).is_ok());
    }
}
