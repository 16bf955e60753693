//! The ways to reduce a segment.

use crate::element::{Accumulator, Collation, Element, Float, Kind, Native, convert};
use crate::operator::Operator;
use bytemuck::{Pod, Zeroable};
use core::marker::PhantomData;
use cuda_device::ext::Region;

/// A reduction of elements of type `T`. It need not commute.
pub trait Fold<T>: Pod + Send + Sync {
    /// What is known about a run of elements.
    type Total: Pod + Send + Sync;
    /// What the output is made of.
    type Output: Pod + Send + Sync;

    /// Whether it reads a second input beside the first.
    const READS_TWO: bool = false;
    /// Whether there is a result for no elements.
    const HAS_EMPTY_RESULT: bool = true;

    /// The total that changes no other.
    fn identity(self) -> Self::Total;

    /// The total of the element at `position` in its segment, with the one beside it if there are two.
    fn lift(self, element: T, beside: T, position: usize) -> Self::Total;

    /// The total of one run and then another.
    fn combine(self, earlier: Self::Total, later: Self::Total) -> Self::Total;

    /// Writes the result of a segment of `len` elements.
    ///
    /// # Safety
    /// `out` has a result for this segment, and no other thread uses it.
    unsafe fn finish(
        self,
        total: Self::Total,
        len: usize,
        out: Region<Self::Output>,
        segment: usize,
    );
}

/// The total by an [`Operator`].
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub struct Plain<O>(pub O);

impl<T, O: Operator<T>> Fold<T> for Plain<O> {
    type Total = O::Total;
    type Output = O::Output;

    #[inline(always)]
    fn identity(self) -> O::Total {
        self.0.identity()
    }

    #[inline(always)]
    fn lift(self, element: T, _: T, _: usize) -> O::Total {
        self.0.lift(element)
    }

    #[inline(always)]
    fn combine(self, earlier: O::Total, later: O::Total) -> O::Total {
        self.0.combine(earlier, later)
    }

    #[inline(always)]
    unsafe fn finish(self, total: O::Total, _: usize, out: Region<O::Output>, segment: usize) {
        // SAFETY: the caller's.
        unsafe { out.write(segment, self.0.lower(self.0.combine(self.0.empty(), total))) }
    }
}

/// The sum over the length. A sum of integers is exact.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub struct Mean<T>(pub PhantomData<T>);

impl<T: Element> Fold<T> for Mean<T> {
    type Total = T::Tally;
    type Output = T::Mean;
    const HAS_EMPTY_RESULT: bool = false;

    #[inline(always)]
    fn identity(self) -> T::Tally {
        Zeroable::zeroed()
    }

    #[inline(always)]
    fn lift(self, element: T, _: T, _: usize) -> T::Tally {
        Accumulator::of(element)
    }

    #[inline(always)]
    fn combine(self, earlier: T::Tally, later: T::Tally) -> T::Tally {
        earlier.plus(later)
    }

    #[inline(always)]
    unsafe fn finish(self, total: T::Tally, len: usize, out: Region<T::Mean>, segment: usize) {
        // SAFETY: the caller's.
        unsafe { out.write(segment, (total.plus(self.identity()).to_f64() / len as f64).to()) }
    }
}

/// The sum of products, each of which is rounded before it is added.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub struct Dot<T>(pub PhantomData<T>);

impl<T: Float> Fold<T> for Dot<T> {
    type Total = T::Sum;
    type Output = T::Sum;
    const READS_TWO: bool = true;

    #[inline(always)]
    fn identity(self) -> T::Sum {
        Zeroable::zeroed()
    }

    #[inline(always)]
    fn lift(self, a: T, b: T, _: usize) -> T::Sum {
        T::Sum::of(a).times(T::Sum::of(b))
    }

    #[inline(always)]
    fn combine(self, earlier: T::Sum, later: T::Sum) -> T::Sum {
        earlier.plus(later)
    }

    #[inline(always)]
    unsafe fn finish(self, total: T::Sum, _: usize, out: Region<T::Sum>, segment: usize) {
        // SAFETY: the caller's.
        unsafe { out.write(segment, total.plus(self.identity())) }
    }
}

/// The position of the first least or greatest element, or of the first NaN. It works on
/// [`Bits`](Element::Bits), and writes each index as one or two `u32`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct ArgBest {
    collation: Collation,
    /// 1 where NaN has the last rank, which then wraps round to the first.
    turn: u32,
    index_words: u32,
}

impl ArgBest {
    /// For elements of type `T`, and indices of type `I`.
    pub fn new<T: Element, I>(greatest: bool) -> Self {
        let turn = u32::from(T::KIND == Kind::Float && !greatest);
        Self {
            collation: Collation::of::<T>(greatest),
            turn,
            index_words: size_of::<I>() as u32 / 4,
        }
    }
}

impl<K: Element> Fold<K> for ArgBest {
    /// A rank and a position.
    type Total = [u64; 2];
    type Output = u32;
    const HAS_EMPTY_RESULT: bool = false;

    #[inline(always)]
    fn identity(self) -> [u64; 2] {
        [u64::MAX; 2]
    }

    #[inline(always)]
    fn lift(self, element: K, _: K, position: usize) -> [u64; 2] {
        let rank: K = self.collation.rank(element).plus(self.turn.to()).to();
        [convert(rank), position as u64]
    }

    /// The identity is only ever the later of two, so a tie can go to the earlier.
    #[inline(always)]
    fn combine(self, earlier: [u64; 2], later: [u64; 2]) -> [u64; 2] {
        if later[0] < earlier[0] { [later[0], later[1]] } else { [earlier[0], earlier[1]] }
    }

    #[inline(always)]
    unsafe fn finish(self, [_, position]: [u64; 2], _: usize, out: Region<u32>, segment: usize) {
        // SAFETY: the caller's.
        unsafe {
            match self.index_words {
                1 => out.write(segment, position as u32),
                _ => out.cast().write(segment, position),
            }
        }
    }
}
