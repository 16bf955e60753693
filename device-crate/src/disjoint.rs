//! The output slice that many threads write at once.

use crate::thread::{Index1D, ThreadIndex};
use core::marker::PhantomData;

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
        Self { ptr, len, borrow: PhantomData, space: PhantomData }
    }

    /// Wraps a slice.
    ///
    /// # Safety
    /// As for [`from_raw_parts`](Self::from_raw_parts).
    #[inline(always)]
    pub unsafe fn from_mut_slice(slice: &'a mut [T]) -> Self {
        // SAFETY: the caller's.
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

    /// Shortens this thread's view of the slice to at most `len` elements.
    #[inline(always)]
    pub fn truncate(&mut self, len: usize) {
        self.len = self.len.min(len);
    }

    /// The elements in `range` that the slice has, to read: the input of a kernel that works in place.
    ///
    /// # Safety
    /// No thread may write them until the last use of the result.
    #[inline(always)]
    pub unsafe fn read_only(&self, range: core::ops::Range<usize>) -> &[T] {
        let (start, end) = (range.start.min(self.len), range.end.min(self.len));
        // SAFETY: they are within the slice, and the rest is the caller's.
        unsafe { core::slice::from_raw_parts(self.ptr.add(start), end.saturating_sub(start)) }
    }

    /// Any element, for writes whose place depends on data.
    ///
    /// # Safety
    /// `index` must be in bounds, and no other thread may use that element meanwhile.
    #[inline(always)]
    #[track_caller]
    pub unsafe fn get_unchecked_mut(&mut self, index: usize) -> &mut T {
        crate::arch::check_index(index, self.len);
        // SAFETY: the caller's.
        unsafe { &mut *self.ptr.add(index) }
    }
}

impl<T> DisjointSlice<'_, T, Index1D> {
    /// This thread's element, or `None` for a thread past the end.
    #[inline(always)]
    #[track_caller]
    pub fn get_mut(&mut self, index: ThreadIndex<'_>) -> Option<&mut T> {
        if size_of::<T>() == 0 || !index.in_bounds(self.len) {
            return None;
        }
        // SAFETY: it is in bounds, and no other thread has this index.
        Some(unsafe { self.get_unchecked_mut(index.get()) })
    }
}
