//! The output slice that many threads write at once.

use crate::arch::{Access, observe};
use crate::thread::{FlatSpace, Index1D, Index2D, Runtime2DIndex, ThreadIndex, WarpIndex};
use crate::{LinearTiles, RowMajorTiles, RuntimeRowMajorTiles};
use core::marker::PhantomData;
use core::mem::MaybeUninit;

/// A mutable slice that all threads of a launch hold, each with access to its own part.
///
/// The index space `S` says which part that is. It belongs to the type so that all threads agree
/// on it: [`Index1D`] gives each thread one element, and [`Vectors`](crate::ext::Vectors) gives it
/// 16 bytes.
#[repr(C)]
pub struct DisjointSlice<'a, T, S = Index1D> {
    ptr: *mut T,
    len: usize,
    borrow: PhantomData<&'a mut [T]>,
    space: PhantomData<fn(S) -> S>,
    /// It has no bytes, unless the [`SpaceLayout`] of `S` has a width.
    width: MaybeUninit<S>,
}

// SAFETY: it stands for a `&mut [T]`.
unsafe impl<T: Send, S> Send for DisjointSlice<'_, T, S> {}

impl<'a, T, S> DisjointSlice<'a, T, S> {
    /// Wraps `len` elements at `ptr`.
    ///
    /// # Safety
    /// They must be initialised and writable for `'a`, and reached only through one
    /// `DisjointSlice` in each thread, all with the same pointer, length and index space.
    #[inline(always)]
    pub unsafe fn from_raw_parts(ptr: *mut T, len: usize) -> Self {
        Self {
            ptr,
            len,
            borrow: PhantomData,
            space: PhantomData,
            width: const { MaybeUninit::zeroed() },
        }
    }

    /// Wraps a slice.
    ///
    /// # Safety
    /// As for [`from_raw_parts`](Self::from_raw_parts).
    #[inline(always)]
    pub unsafe fn from_mut_slice(slice: &'a mut [T]) -> Self {
        // SAFETY: the borrow keeps the elements valid, and the caller vouches for how threads share them.
        unsafe { Self::from_raw_parts(slice.as_mut_ptr(), slice.len()) }
    }

    /// The length of the whole slice, not of this thread's part.
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether the whole slice is empty.
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The address of the first element.
    #[inline(always)]
    pub fn as_mut_ptr(&mut self) -> *mut T {
        self.ptr
    }

    /// Any element, for writes whose place depends on data.
    ///
    /// # Safety
    /// `index` must be in bounds, and no other thread may use that element meanwhile.
    #[inline(always)]
    #[track_caller]
    pub unsafe fn get_unchecked_mut(&mut self, index: usize) -> &mut T {
        crate::arch::check_index(index, self.len);
        observe(self.ptr.wrapping_add(index), Access::Write);
        // SAFETY: the caller says that the index is in bounds, and that no other thread uses it.
        unsafe { &mut *self.ptr.add(index) }
    }

    /// Those of the `len` elements from `start` on that the slice has.
    ///
    /// # Safety
    /// They are this thread's alone.
    #[inline(always)]
    pub(crate) unsafe fn own(&mut self, start: usize, len: usize) -> &mut [T] {
        let start = start.min(self.len);
        // SAFETY: they are within the slice, and the rest is the caller's.
        unsafe { core::slice::from_raw_parts_mut(self.ptr.add(start), len.min(self.len - start)) }
    }
}

impl<T, S: FlatSpace> DisjointSlice<'_, T, S> {
    /// This thread's element, or `None` for a thread past the end.
    #[inline(always)]
    #[track_caller]
    pub fn get_mut(&mut self, index: ThreadIndex<'_, S>) -> Option<&mut T> {
        if size_of::<T>() == 0 || !index.in_bounds(self.len) {
            return None;
        }
        // SAFETY: it is in bounds, and no other thread has this index.
        Some(unsafe { self.get_unchecked_mut(index.get()) })
    }
}

/// An index space, and what a slice must know to use it.
pub trait SpaceLayout: sealed::Sealed {
    /// `u32` for a space whose rows have a width that the host gives, and otherwise `()`. The space has its layout.
    type Data: Copy;
}

mod sealed {
    pub trait Sealed {}
}

macro_rules! layouts {
    ($([$($constant:ident),*] $space:ty: $data:ty;)*) => {$(
        impl<$(const $constant: usize),*> sealed::Sealed for $space {}
        impl<$(const $constant: usize),*> SpaceLayout for $space {
            type Data = $data;
        }
    )*};
}

layouts! {
    [] Index1D: ();
    [] WarpIndex: ();
    [STRIDE] Index2D<STRIDE>: ();
    [N] LinearTiles<N>: ();
    [R, C, STRIDE] RowMajorTiles<R, C, STRIDE>: ();
    [] Runtime2DIndex: u32;
    [R, C] RuntimeRowMajorTiles<R, C>: u32;
}

impl<T, S: SpaceLayout> DisjointSlice<'_, T, S> {
    /// Wraps `len` elements at `ptr`. `data` is the width of a row, if the space has one.
    ///
    /// # Safety
    /// As for [`from_raw_parts`](Self::from_raw_parts), and every thread has the same `data`.
    #[inline(always)]
    pub unsafe fn from_raw_parts_with_space(ptr: *mut T, len: usize, data: S::Data) -> Self {
        // SAFETY: the caller vouches for the elements, and `S` has the layout of its data.
        unsafe {
            Self { width: core::mem::transmute_copy(&data), ..Self::from_raw_parts(ptr, len) }
        }
    }
}

impl<T, S: SpaceLayout<Data = u32>> DisjointSlice<'_, T, S> {
    /// The elements in a row.
    #[inline(always)]
    pub fn row_width(&self) -> u32 {
        // SAFETY: `S` is a `u32`, and each constructor sets it.
        unsafe { self.width.as_ptr().cast::<u32>().read() }
    }
}

impl<T> DisjointSlice<'_, T, Runtime2DIndex> {
    /// This thread's element, or `None` for a thread outside the matrix.
    #[inline(always)]
    #[track_caller]
    pub fn get_mut(&mut self, index: ThreadIndex<'_, Runtime2DIndex>) -> Option<&mut T> {
        let width = self.row_width() as usize;
        let position = index.row() * width + index.col();
        if size_of::<T>() == 0 || index.col() >= width || position >= self.len {
            return None;
        }
        // SAFETY: it is in bounds, and no other thread has this row and column.
        Some(unsafe { self.get_unchecked_mut(position) })
    }
}
