//! The input from which a kernel loads its tiles.

use super::THREADS;
use bytemuck::Pod;
use core::marker::PhantomData;
use core::ops::Range;
use cuda_device::ext::{self, Slice};

/// The input of a kernel that may work in place.
#[derive(Clone, Copy)]
pub struct Source<'a, T> {
    /// This is a raw pointer because, in a kernel that works in place, other blocks write parts of
    /// the slice. A shared reference to it would be unsound.
    elements: *const [T],
    borrow: PhantomData<&'a [T]>,
}

impl<'a, T> From<&'a [T]> for Source<'a, T> {
    #[inline(always)]
    fn from(elements: &'a [T]) -> Self {
        Self { elements, borrow: PhantomData }
    }
}

impl<'a, T: Pod> Source<'a, T> {
    /// The first `len` elements of `input`, which the kernel may also be writing as its output.
    #[inline(always)]
    pub fn aliased(input: &'a Slice<T>, len: usize) -> Self {
        let elements = core::ptr::slice_from_raw_parts(input.as_ptr(), len.min(input.len()));
        Self { elements, borrow: PhantomData }
    }

    /// Returns the elements in `range`, cut short at the end of the source.
    ///
    /// # Safety
    /// The source's memory stays valid, and nothing writes these elements, until the last use of
    /// the returned slice.
    #[inline(always)]
    pub unsafe fn get(self, range: Range<usize>) -> &'a [T] {
        let start = range.start.min(self.elements.len());
        let end = range.end.min(self.elements.len());
        // SAFETY: `start` is clamped to the length, so the pointer stays within the source.
        let first = unsafe { self.elements.cast::<T>().add(start) };
        // SAFETY: `end` is clamped too. The caller keeps the elements valid and unchanged, as a
        // shared slice requires.
        unsafe { core::slice::from_raw_parts(first, end.saturating_sub(start)) }
    }

    /// Prefetches tile number `tile` into the cache, one line for each thread. A block calls this
    /// while it waits for its ticket, for a tile that it or a neighbouring block is about to draw.
    #[inline(always)]
    pub fn prefetch(self, items: usize, tile: usize) {
        let in_tile = cuda_device::thread::threadIdx_x() as usize * (128 / size_of::<T>());
        let position = tile * THREADS * items + in_tile;
        if in_tile < THREADS * items && position < self.elements.len() {
            ext::prefetch(self.elements.cast::<T>().wrapping_add(position));
        }
    }
}
