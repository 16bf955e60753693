//! The mean.

use super::built_in::add_up;
use super::{Aggregate, Fused, Fusion, Items};
use crate::element::{Accumulator, Element, Kind, Native};
use bytemuck::{Pod, Zeroable};

/// The sum over the length, as an [`Element::Mean`]. A sum of integers is exact, and one of floats is that of
/// [`Plus`](super::Plus). The mean of no elements is NaN.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Average;

impl<T: Element> Aggregate<T> for Average {
    type Total = T::Tally;
    type Output = T::Mean;
    const IS_EXACT: bool = !matches!(T::KIND, Kind::Float);
    const COMMUTES: bool = !matches!(T::KIND, Kind::Float);

    #[inline(always)]
    fn identity(self) -> T::Tally {
        Zeroable::zeroed()
    }

    #[inline(always)]
    fn lift(self, element: T) -> T::Tally {
        Accumulator::of(element)
    }

    #[inline(always)]
    fn combine(self, earlier: T::Tally, later: T::Tally) -> T::Tally {
        earlier.plus(later)
    }

    /// A total does not know its length, so this is the sum. Only [`finish`](Self::finish) divides.
    #[inline(always)]
    fn lower(self, total: T::Tally) -> T::Mean {
        total.to_f64().to()
    }

    #[inline(always)]
    fn finish(self, total: T::Tally, len: usize) -> T::Mean {
        let without_negative_zero = total.plus(Zeroable::zeroed());
        (without_negative_zero.to_f64() / len as f64).to()
    }

    #[inline(always)]
    fn padding(self) -> Option<T> {
        Some(T::zeroed())
    }

    #[inline(always)]
    fn fold(self, items: Items<impl Fn(usize, usize) -> T>) -> T::Tally {
        add_up(items)
    }

    fn fusion(self) -> Option<Fusion> {
        Fusion::new::<T::Sum>(
            if T::KIND == Kind::Float { Fused::Plus } else { Fused::Average },
            self,
        )
    }
}
