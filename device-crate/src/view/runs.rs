//! Runs of adjacent elements.

use super::{InBounds32, InBoundsMut32, LocalIndex32};
use crate::DisjointSlice;
use crate::thread::{self, Index1D, ThreadIndex32};

/// The index space in which thread `t` owns the `N` elements from `t * N` on, and then those of every
/// thread a whole grid further on.
pub enum LinearTiles<const N: usize> {}

impl<T> DisjointSlice<'_, T, Index1D> {
    /// This thread's element, or `None` for a thread past the end.
    #[inline(always)]
    pub fn element_thread32(&mut self, index: ThreadIndex32<'_>) -> Option<InBoundsMut32<'_, T>> {
        // SAFETY: no other thread has this index.
        unsafe { self.own(index.get() as usize, 1) }.first_mut().map(InBoundsMut32)
    }
}

impl<'a, T, const N: usize> DisjointSlice<'a, T, LinearTiles<N>> {
    /// This thread's run, if all of it is in the slice.
    #[inline(always)]
    pub fn tile_thread32(&mut self, index: ThreadIndex32<'_>) -> Option<StaticViewMut32<'_, T, N>> {
        match self.thread_run32(index)? {
            ThreadRunMut32::Full(view) => Some(view),
            ThreadRunMut32::Clipped(_) => None,
        }
    }

    /// This thread's run, if any of it is in the slice.
    #[inline(always)]
    pub fn thread_run32(&mut self, index: ThreadIndex32<'_>) -> Option<ThreadRunMut32<'_, T, N>> {
        self.run(index.get() as usize)
    }

    /// All of this thread's runs, for a grid that is smaller than the slice.
    #[inline(always)]
    pub fn grid_stride_runs32(
        &mut self,
        index: ThreadIndex32<'_>,
    ) -> GridStrideRuns32<'_, 'a, T, N> {
        GridStrideRuns32 { slice: self, next: index.get() as usize }
    }

    /// `tile` is one of this thread's.
    #[inline(always)]
    fn run(&mut self, tile: usize) -> Option<ThreadRunMut32<'_, T, N>> {
        // SAFETY: the run is this thread's.
        let run = unsafe { self.own(tile.checked_mul(N)?, N) };
        match run.len() {
            0 => None,
            len if len == N => StaticViewMut32::from_slice(run).map(ThreadRunMut32::Full),
            _ => Some(ThreadRunMut32::Clipped(RuntimeViewMut32(run))),
        }
    }
}

/// A thread's runs, one after another. Each borrows it, so it is no `Iterator`.
pub struct GridStrideRuns32<'s, 'a, T, const N: usize> {
    slice: &'s mut DisjointSlice<'a, T, LinearTiles<N>>,
    next: usize,
}

impl<T, const N: usize> GridStrideRuns32<'_, '_, T, N> {
    /// The threads of the grid: how many runs lie from one of this thread's to its next.
    #[inline(always)]
    pub fn period(&self) -> u64 {
        u64::from(thread::gridDim_x()) * u64::from(thread::blockDim_x())
    }

    /// The next run, or `None` past the end.
    #[inline(always)]
    pub fn next_run(&mut self) -> Option<ThreadRunMut32<'_, T, N>> {
        let tile = self.next;
        self.next = tile.saturating_add(self.period() as usize);
        self.slice.run(tile)
    }
}

/// A thread's run, which the end of the slice may cut short.
pub enum ThreadRunMut32<'a, T, const N: usize> {
    /// All `N` elements.
    Full(StaticViewMut32<'a, T, N>),
    /// Fewer.
    Clipped(RuntimeViewMut32<'a, T>),
}

#[allow(clippy::len_without_is_empty)]
impl<T, const N: usize> ThreadRunMut32<'_, T, N> {
    /// One element, if the run has it.
    #[inline(always)]
    pub fn at(&mut self, index: u32) -> Option<InBoundsMut32<'_, T>> {
        match self {
            Self::Full(view) => Some(view.at(LocalIndex32::new(index)?)),
            Self::Clipped(view) => view.at(index),
        }
    }

    /// The number of elements, which is never 0.
    #[inline(always)]
    pub fn len(&self) -> u32 {
        match self {
            Self::Full(view) => view.len(),
            Self::Clipped(view) => view.len(),
        }
    }

    /// Whether it has fewer than `N`.
    #[inline(always)]
    pub fn is_clipped(&self) -> bool {
        matches!(self, Self::Clipped(_))
    }
}

/// Some elements of this thread's own.
pub struct RuntimeViewMut32<'a, T>(&'a mut [T]);

#[allow(clippy::len_without_is_empty)]
impl<T> RuntimeViewMut32<'_, T> {
    /// One element, if the view has it.
    #[inline(always)]
    pub fn at(&mut self, index: u32) -> Option<InBoundsMut32<'_, T>> {
        self.0.get_mut(index as usize).map(InBoundsMut32)
    }

    /// The number of elements.
    #[inline(always)]
    pub fn len(&self) -> u32 {
        self.0.len() as u32
    }
}

macro_rules! static_views {
    ($($name:ident, $element:ident, $doc:literal $(, $mut:tt)?;)*) => {$(
        #[doc = $doc]
        pub struct $name<'a, T, const N: usize>(&'a $($mut)? [T; N]);

        #[allow(clippy::len_without_is_empty)]
        impl<'a, T, const N: usize> $name<'a, T, N> {
            /// The view, if `slice` has exactly `N` elements.
            #[inline(always)]
            pub fn from_slice(slice: &'a $($mut)? [T]) -> Option<Self> {
                slice.try_into().ok().map(Self)
            }

            /// One element.
            #[inline(always)]
            pub fn at(&$($mut)? self, index: LocalIndex32<N>) -> $element<'_, T> {
                $element(&$($mut)? self.0[index.get() as usize])
            }

            /// Element `I`, which the compiler checks.
            #[inline(always)]
            pub fn at_const<const I: u32>(&$($mut)? self) -> $element<'_, T> {
                self.at(LocalIndex32::constant::<I>())
            }

            /// `N`.
            #[inline(always)]
            pub fn len(&self) -> u32 {
                N as u32
            }
        }
    )*};
}

static_views! {
    StaticView32, InBounds32, "`N` elements to read.";
    StaticViewMut32, InBoundsMut32, "`N` elements of this thread's own.", mut;
}
