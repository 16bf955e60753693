//! The least or greatest element, or its index.
//!
//! Elements are compared by a [`Ranking`] toward the end being sought. The largest rank is then all
//! that is needed, for either end and for every type.

use super::{Reduction, Tile};
use crate::element::{Element, Native, Rank, Ranking};
use bytemuck::Zeroable;
use cuda_device::ext::Vector;

/// The least element. A NaN wins, and -0 is below +0.
pub type Min = Extreme<false>;
/// The greatest element. A NaN wins, and +0 is above -0.
pub type Max = Extreme<true>;
/// The index of the first least element. A NaN wins, and -0 equals +0.
pub type ArgMin = IndexOfExtreme<false>;
/// The index of the first greatest element. A NaN wins, and -0 equals +0.
pub type ArgMax = IndexOfExtreme<true>;

/// [`Min`] or [`Max`]. The result has the bits of one of the elements.
pub enum Extreme<const GREATEST: bool> {}

impl<T: Element, const GREATEST: bool> Reduction<T> for Extreme<GREATEST> {
    type Total = Rank<T>;
    type Output = T;

    #[inline(always)]
    fn padding() -> T {
        worst::<T, GREATEST>()
    }

    #[inline(always)]
    fn identity() -> Rank<T> {
        Zeroable::zeroed()
    }

    #[inline(always)]
    fn fold(tile: &Tile<T>, _start: usize) -> Rank<T> {
        Tile::<T>::reduce(|row, lane| rank::<T, GREATEST>(tile.get(row, lane)), Ord::max)
    }

    #[inline(always)]
    fn combine(a: Rank<T>, b: Rank<T>) -> Rank<T> {
        a.max(b)
    }

    #[inline(always)]
    fn finish(total: Rank<T>, _len: usize, out: &mut [T]) {
        out[0] = Ranking::toward::<T>(GREATEST).element(total);
    }
}

/// [`ArgMin`] or [`ArgMax`]. The output is one or two `u32`, low half first, so that one kernel
/// serves indices of both widths.
pub enum IndexOfExtreme<const GREATEST: bool> {}

impl<T: Element, const GREATEST: bool> Reduction<T> for IndexOfExtreme<GREATEST> {
    /// A rank and an index.
    type Total = [u64; 2];
    type Output = u32;

    #[inline(always)]
    fn padding() -> T {
        worst::<T, GREATEST>()
    }

    #[inline(always)]
    fn identity() -> [u64; 2] {
        [0, u64::MAX]
    }

    #[inline(always)]
    fn fold(tile: &Tile<T>, start: usize) -> [u64; 2] {
        // Elements come in order of index, so a tie keeps the one that is held.
        let (mut best, mut offset) = (tile.get(0, 0).widen(), 0);
        for row in 0..super::ROWS {
            for lane in 0..Vector::<T>::LANES {
                let value = tile.get(row, lane).widen();
                let holds = if GREATEST { best >= value } else { best <= value };
                if !(holds | is_nan(best)) {
                    (best, offset) = (value, Tile::<T>::offset(row, lane));
                }
            }
        }
        // All NaNs tie, and so do both zeros.
        let zero = T::Wide::zeroed();
        let rank = rank::<T::Wide, GREATEST>(if best == zero { zero } else { best }).to();
        let index = (start + tile.first()) as u64 + u64::from(offset);
        [if is_nan(best) { u64::MAX } else { rank }, index]
    }

    #[inline(always)]
    fn combine(a: [u64; 2], b: [u64; 2]) -> [u64; 2] {
        let ([a_rank, a_index], [b_rank, b_index]) = (a, b);
        let a_wins = (a_rank > b_rank) | ((a_rank == b_rank) & (a_index < b_index));
        if a_wins { [a_rank, a_index] } else { [b_rank, b_index] }
    }

    #[inline(always)]
    fn finish([_, index]: [u64; 2], _len: usize, out: &mut [u32]) {
        out[0] = index as u32;
        if let Some(high) = out.get_mut(1) {
            *high = (index >> 32) as u32;
        }
    }
}

#[inline(always)]
fn worst<T: Element, const GREATEST: bool>() -> T {
    if GREATEST { T::LOWEST } else { T::HIGHEST }
}

#[inline(always)]
fn is_nan<T: PartialOrd>(value: T) -> bool {
    value.partial_cmp(&value).is_none()
}

#[inline(always)]
fn rank<T: Element, const GREATEST: bool>(value: T) -> Rank<T> {
    Ranking::toward::<T>(GREATEST).rank(value)
}
