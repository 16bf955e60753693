//! Buffers as the fields of a kernel's argument.
//!
//! A kernel with many buffers reads better if it takes one struct with named fields. The host and the GPU must
//! agree on that struct's layout, and Rust fixes none for `&[T]`. These two types have one.

use super::Region;
use super::machine;
use crate::{DisjointSlice, SpaceLayout};
use bytemuck::Pod;
use core::ops::Deref;
use core::ptr::NonNull;

/// Global memory that a kernel reads, or whose atomics it uses. It dereferences to a slice.
#[repr(C)]
pub struct Slice<T> {
    first: NonNull<T>,
    len: usize,
}

impl<T> Slice<T> {
    /// The `len` elements at `first`.
    ///
    /// # Safety
    /// The value is used only as an argument of one launch, during which the elements are aligned and valid.
    /// If that launch writes them other than atomically, it never dereferences this.
    pub unsafe fn new(first: NonNull<T>, len: usize) -> Self {
        Self { first, len }
    }

    /// The number of elements.
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are none.
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The address of the first element.
    #[inline(always)]
    pub fn as_ptr(&self) -> *const T {
        machine::in_global_memory(self.first.as_ptr().cast()).cast()
    }
}

impl<T: Pod> Slice<T> {
    /// The elements as a region that must only be read. Unlike a slice, it allows a kernel to work in place.
    #[inline(always)]
    pub fn region(&self) -> Region<T> {
        Region::new(self.as_ptr().cast_mut(), self.len)
    }
}

impl<T> Deref for Slice<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        // SAFETY: whoever made this vouched that the elements are valid and stay as they are.
        unsafe { core::slice::from_raw_parts(self.as_ptr(), self.len) }
    }
}

impl<T> Clone for Slice<T> {
    #[inline(always)]
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Slice<T> {}

/// Global memory that a kernel writes.
#[repr(transparent)]
pub struct SliceMut<T>(Slice<T>);

impl<T> SliceMut<T> {
    /// The `len` elements at `first`.
    ///
    /// # Safety
    /// The value is used only as an argument of one launch. During it the elements are aligned, valid and that
    /// launch's alone, and all of its threads use them in one index space.
    pub unsafe fn new(first: NonNull<T>, len: usize) -> Self {
        Self(Slice { first, len })
    }

    /// The number of elements.
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.0.len
    }

    /// Whether there are none.
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.0.len == 0
    }

    /// The elements, of which each thread has its own part.
    #[inline(always)]
    pub fn disjoint<S: SpaceLayout<Data = ()>>(&mut self) -> DisjointSlice<'_, T, S> {
        // SAFETY: each thread has one such value, for the same elements, and the result borrows it.
        unsafe { DisjointSlice::from_raw_parts(self.0.as_ptr().cast_mut(), self.0.len) }
    }
}

impl<T: Pod> SliceMut<T> {
    /// The elements, for places that depend on data.
    #[inline(always)]
    pub fn region(&self) -> Region<T> {
        self.0.region()
    }
}
