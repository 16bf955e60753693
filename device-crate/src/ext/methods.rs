//! Methods that we add to the language's own types.

use super::Vector;
use super::machine::{Access, check_index, observe, observe_bytes};
use crate::cooperative_groups::{ThreadGroup, WarpTile, this_thread_block};
use crate::thread::{Index1D, Index2D, Runtime2DIndex, WarpIndex};
use crate::{
    ConstantMemory, ConstantMemoryValue, DisjointSlice, LinearTiles, RowMajorTiles,
    RuntimeRowMajorTiles, SpaceLayout,
};
use bytemuck::Pod;
use core::ops::Range;

/// More ways to use a [`DisjointSlice`].
pub trait DisjointSliceExt<T, S> {
    /// Shortens this thread's view of the slice to at most `len` elements.
    fn truncate(&mut self, len: usize)
    where
        S: Space;

    /// The elements in `range` that the slice has, to read: the input of a kernel that works in place.
    ///
    /// # Safety
    /// No thread may write them until the last use of the result.
    #[track_caller]
    unsafe fn read_only(&self, range: Range<usize>) -> &[T];

    /// Writes the elements from `start` on, in one access.
    ///
    /// # Safety
    /// They are in bounds and aligned to 16 bytes, and no other thread uses them meanwhile.
    #[track_caller]
    unsafe fn write_vector(&mut self, start: usize, vector: Vector<T>)
    where
        T: Pod;
}

impl<T, S: SpaceLayout> DisjointSliceExt<T, S> for DisjointSlice<'_, T, S> {
    #[inline(always)]
    fn truncate(&mut self, len: usize)
    where
        S: Space,
    {
        let (len, data) = (self.len().min(len), S::data(self));
        // SAFETY: each thread's part of the shorter slice lies within its part of the longer one, which this replaces.
        *self = unsafe { Self::from_raw_parts_with_space(self.as_mut_ptr(), len, data) };
    }

    #[inline(always)]
    unsafe fn read_only(&self, range: Range<usize>) -> &[T] {
        let (start, end) = (range.start.min(self.len()), range.end.min(self.len()));
        // SAFETY: the copy only gives up its address. The elements are within the slice, and nothing writes them.
        let elements = unsafe {
            let first = core::ptr::read(self).as_mut_ptr();
            core::slice::from_raw_parts(first.add(start), end.saturating_sub(start))
        };
        observe_bytes(elements.as_ptr().addr(), size_of_val(elements), Access::Read);
        elements
    }

    #[inline(always)]
    unsafe fn write_vector(&mut self, start: usize, vector: Vector<T>)
    where
        T: Pod,
    {
        check_index(start + Vector::<T>::LANES - 1, self.len());
        observe(self.as_mut_ptr().wrapping_add(start).cast::<Vector<T>>(), Access::Write);
        // SAFETY: the caller says that the vector is aligned, in bounds and this thread's alone.
        unsafe { self.as_mut_ptr().add(start).cast::<Vector<T>>().write(vector) }
    }
}

/// An index space whose width, if it has one, can be read back from a slice.
pub trait Space: SpaceLayout + Sized {
    fn data<T>(slice: &DisjointSlice<T, Self>) -> Self::Data;
}

macro_rules! spaces {
    ($([$($constant:ident),*] $space:ty => $data:expr;)*) => {$(
        impl<$(const $constant: usize),*> Space for $space {
            #[inline(always)]
            fn data<T>(slice: &DisjointSlice<T, Self>) -> Self::Data {
                let data: fn(&DisjointSlice<T, Self>) -> Self::Data = $data;
                data(slice)
            }
        }
    )*};
}

spaces! {
    [] Index1D => |_| ();
    [] WarpIndex => |_| ();
    [STRIDE] Index2D<STRIDE> => |_| ();
    [N] LinearTiles<N> => |_| ();
    [R, C, STRIDE] RowMajorTiles<R, C, STRIDE> => |_| ();
    [] Runtime2DIndex => |slice| slice.row_width();
    [R, C] RuntimeRowMajorTiles<R, C> => |slice| slice.row_width();
}

/// Another way to read a [`ConstantMemory`].
pub trait ConstantMemoryExt<T> {
    /// Lends the value to `read`, which can so pick a part of it.
    fn with<R>(&self, read: impl FnOnce(&T) -> R) -> R;
}

impl<T: ConstantMemoryValue> ConstantMemoryExt<T> for ConstantMemory<T> {
    #[inline(always)]
    fn with<R>(&self, read: impl FnOnce(&T) -> R) -> R {
        read(&self.get_ref())
    }
}

/// Where a [`WarpTile`] is in its block.
pub trait WarpTileExt {
    /// This tile's number in its block.
    fn meta_group_rank(&self) -> u32;

    /// How many tiles the block has.
    fn meta_group_size(&self) -> u32;
}

impl<const N: u32> WarpTileExt for WarpTile<N> {
    #[inline(always)]
    fn meta_group_rank(&self) -> u32 {
        this_thread_block().thread_rank() / N
    }

    #[inline(always)]
    fn meta_group_size(&self) -> u32 {
        this_thread_block().size() / N
    }
}
