//! Sums and means.

use super::{Reduction, Tile};
use crate::element::{Accumulator, Element, Kind, Native};
use bytemuck::Zeroable;

/// The sum, as an [`Element::Sum`].
pub enum Sum {}

impl<T: Element> Reduction<T> for Sum {
    type Total = T::Sum;
    type Output = T::Sum;
    const HAS_EMPTY_RESULT: bool = true;

    #[inline(always)]
    fn padding() -> T {
        T::zeroed()
    }

    #[inline(always)]
    fn identity() -> T::Sum {
        Zeroable::zeroed()
    }

    #[inline(always)]
    fn fold(tile: &Tile<T>, _start: usize) -> T::Sum {
        if size_of::<T>() < 4 {
            // One thread's narrow integers cannot overflow 32 bits, which are cheaper than 64.
            add_up::<T, T::Wide>(tile).to()
        } else {
            add_up(tile)
        }
    }

    #[inline(always)]
    fn combine(a: T::Sum, b: T::Sum) -> T::Sum {
        a.plus(b)
    }

    #[inline(always)]
    fn finish(total: T::Sum, _len: usize, out: &mut [T::Sum]) {
        out[0] = without_negative_zero(total);
    }
}

/// The mean, as an [`Element::Mean`]: a float [`Sum`], or an exact sum of integers, over the length.
pub enum Mean {}

impl<T: Element> Reduction<T> for Mean {
    type Total = T::Tally;
    type Output = T::Mean;

    #[inline(always)]
    fn padding() -> T {
        T::zeroed()
    }

    #[inline(always)]
    fn identity() -> T::Tally {
        Zeroable::zeroed()
    }

    #[inline(always)]
    fn fold(tile: &Tile<T>, start: usize) -> T::Tally {
        if size_of::<T>() < 8 { T::Tally::of(Sum::fold(tile, start)) } else { add_up(tile) }
    }

    #[inline(always)]
    fn combine(a: T::Tally, b: T::Tally) -> T::Tally {
        a.plus(b)
    }

    #[inline(always)]
    fn finish(total: T::Tally, len: usize, out: &mut [T::Mean]) {
        out[0] = (without_negative_zero(total).to_f64() / len as f64).to();
    }
}

#[inline(always)]
fn add_up<T: Element, A: Accumulator>(tile: &Tile<T>) -> A {
    let leaf = |row, lane| A::of(tile.get(row, lane));
    match T::KIND {
        Kind::Float => Tile::<T>::reduce_in_order(leaf, A::zeroed(), A::plus),
        Kind::Signed | Kind::Unsigned => Tile::<T>::reduce(leaf, A::plus),
    }
}

/// A sum of negative zeros is +0, as in NumPy, whether or not padding took part in it.
#[inline(always)]
pub(super) fn without_negative_zero<A: Accumulator>(total: A) -> A {
    total.plus(A::zeroed())
}
