//! Views whose bounds are checked once: a thread's own run or tile of an output, and the rows and columns
//! of an input.

mod matrix;
mod runs;
mod tiles;

pub use matrix::{ColView32, MatrixView32, RowView32};
pub use runs::{
    GridStrideRuns32, LinearTiles, RuntimeViewMut32, StaticView32, StaticViewMut32, ThreadRunMut32,
};
pub use tiles::{RowMajorTiles, RuntimeRowMajorTiles, RuntimeTileMut32, StaticTileMut32};

use crate::arch::{Access, observe};

/// An index that is known to be below `N`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LocalIndex32<const N: usize>(u32);

impl<const N: usize> LocalIndex32<N> {
    /// The index, if it is below `N`.
    #[inline(always)]
    pub fn new(index: u32) -> Option<Self> {
        ((index as usize) < N).then_some(Self(index))
    }

    /// The index `I`, which the compiler checks.
    #[inline(always)]
    pub fn constant<const I: u32>() -> Self {
        const { assert!((I as usize) < N, "the index is out of bounds") };
        Self(I)
    }

    /// The index as a number.
    #[inline(always)]
    pub fn get(self) -> u32 {
        self.0
    }
}

/// One element to read.
pub struct InBounds32<'a, T>(&'a T);

impl<T> InBounds32<'_, T> {
    /// The element.
    #[inline(always)]
    #[track_caller]
    pub fn get(&self) -> &T {
        observe(self.0, Access::Read);
        self.0
    }

    /// A copy of it.
    #[inline(always)]
    #[track_caller]
    pub fn read(&self) -> T
    where
        T: Copy,
    {
        *self.get()
    }
}

/// One element of this thread's own.
pub struct InBoundsMut32<'a, T>(pub(crate) &'a mut T);

impl<T> InBoundsMut32<'_, T> {
    /// The element.
    #[inline(always)]
    #[track_caller]
    pub fn get(&self) -> &T {
        observe(&*self.0, Access::Read);
        self.0
    }

    /// A copy of it.
    #[inline(always)]
    #[track_caller]
    pub fn read(&self) -> T
    where
        T: Copy,
    {
        *self.get()
    }

    /// The element, to change.
    #[inline(always)]
    #[track_caller]
    pub fn get_mut(&mut self) -> &mut T {
        observe(&*self.0, Access::Write);
        self.0
    }

    /// Replaces it.
    #[inline(always)]
    #[track_caller]
    pub fn write(&mut self, value: T) {
        *self.get_mut() = value;
    }
}
