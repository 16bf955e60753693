//! The built-in test of a selection.

use crate::custom::Select;
use crate::element::{Element, Kind, Native, Rank, Ranking, convert};
use bytemuck::{Pod, Zeroable};

/// Keeps the elements in a range of ranks. Every comparison of any type with a value is such a range, or all that
/// lies outside one. So each width needs one instance, and a test takes the same few instructions.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct RankRange {
    /// The first element in the range has rank 0.
    ranking: Ranking,
    last: u64,
}

impl RankRange {
    /// Every element, NaNs too.
    pub fn all() -> Self {
        Self { ranking: Zeroable::zeroed(), last: u64::MAX }
    }

    /// The elements for which `least <= x && x <= greatest`, unless there are none.
    pub fn between<T: Element>(least: T, greatest: T) -> Option<Self> {
        least.partial_cmp(&greatest).filter(|order| order.is_le())?;
        // The two zeros are equal, but have two ranks. A range that ends at one must take in both.
        let widened = |end: T, zero: f32| {
            if T::KIND == Kind::Float && end == T::zeroed() { convert(zero) } else { end }
        };
        let ranking = Ranking::toward::<T>(true).starting_at(widened(least, -0.0));
        Some(Self { ranking, last: ranking.rank(widened(greatest, 0.0)).to() })
    }

    /// The elements that are greater than `value` if `upward`, and otherwise less, unless there are none.
    pub fn beyond<T: Element>(value: T, upward: bool) -> Option<Self> {
        let end = if upward { T::HIGHEST } else { T::LOWEST };
        value.partial_cmp(&end).filter(|order| order.is_ne())?;

        let ranking = Ranking::toward::<T>(upward);
        let step = 1u64 << (8 * (size_of::<Rank<T>>() - size_of::<T>()));
        let next = |value: T| {
            ranking.element::<T>(convert(ranking.rank(value).to::<u64>().wrapping_add(step)))
        };
        // The element after a zero may be the other zero.
        let first = if next(value) == value { next(next(value)) } else { next(value) };
        if upward { Self::between(first, end) } else { Self::between(end, first) }
    }
}

impl<B: Element> Select<B> for RankRange {
    #[inline(always)]
    fn keeps(self, element: B) -> bool {
        self.ranking.rank(element) <= convert(self.last)
    }
}
