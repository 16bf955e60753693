//! Where tiles come from.

use super::THREADS;
use bytemuck::Pod;
use core::alloc::Layout;
use core::marker::PhantomData;
use core::ops::Range;
use cuda_device::{DisjointSlice, ext};

/// The input of a kernel that may work in place.
#[derive(Clone, Copy)]
pub struct Source<'a, T> {
    /// Not a reference: in place, other blocks write parts of it.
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
    /// The first `len` elements of `out` if `is_in_place`, and otherwise of `input`.
    #[inline(always)]
    pub fn new<U: Pod>(
        input: &'a [T],
        out: &mut DisjointSlice<U>,
        is_in_place: bool,
        len: usize,
    ) -> Self {
        let (first, capacity) = if is_in_place {
            (out.as_mut_ptr().cast_const().cast(), out.len())
        } else {
            (input.as_ptr(), input.len())
        };
        assert!(len <= capacity && (!is_in_place || Layout::new::<T>() == Layout::new::<U>()));
        Self { elements: core::ptr::slice_from_raw_parts(first, len), borrow: PhantomData }
    }

    /// The elements in `range` that there are.
    ///
    /// # Safety
    /// They are still there, and nothing writes them until the last use of the result.
    #[inline(always)]
    pub unsafe fn get(self, range: Range<usize>) -> &'a [T] {
        let (start, end) =
            (range.start.min(self.elements.len()), range.end.min(self.elements.len()));
        // SAFETY: they are in bounds, and the rest is the caller's.
        unsafe {
            core::slice::from_raw_parts(
                self.elements.cast::<T>().add(start),
                end.saturating_sub(start),
            )
        }
    }

    /// Starts to bring tile number `tile` into the cache. While a block waits for its ticket, it can so
    /// fetch a tile that it or a neighbour is about to draw.
    #[inline(always)]
    pub fn prefetch(self, items: usize, tile: usize) {
        let in_tile = cuda_device::thread::threadIdx_x() as usize * (128 / size_of::<T>());
        let position = tile * THREADS * items + in_tile;
        if in_tile < THREADS * items && position < self.elements.len() {
            ext::prefetch(self.elements.cast::<T>().wrapping_add(position));
        }
    }
}
