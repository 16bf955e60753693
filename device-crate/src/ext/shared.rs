//! Shared memory for generic code.

use crate::arch;
use bytemuck::Pod;

/// Declares `N` uninitialised elements of shared memory, and gives a [`Shared`] handle to them.
///
/// Unlike a `static`, the type and length may depend on generic parameters. Each place that the
/// macro is written has its own storage for each `[T; N]`, however often the code runs.
///
/// ```
/// # use cuda_device::{ext::shared, thread};
/// /// Thread 0's `value`, in every thread of the block.
/// fn broadcast<T: bytemuck::Pod>(value: T) -> T {
///     let slot = shared![T; 1];
///     if thread::threadIdx_x() == 0 {
///         // SAFETY: one thread writes, and the last barrier below ended the earlier reads.
///         unsafe { slot.write(0, value) };
///     }
///     thread::sync_threads();
///     // SAFETY: it was written before the barrier.
///     let value = unsafe { slot.read(0) };
///     thread::sync_threads();
///     value
/// }
/// ```
#[doc(hidden)]
#[macro_export]
macro_rules! __shared {
    ($element:ty; $len:expr) => {{
        enum Site {}
        $crate::ext::Shared::<$element, { $len }>::at_site::<Site>()
    }};
}

/// A handle to `N` elements of this block's shared memory, from [`shared!`](super::shared).
///
/// It reads and writes by value. A reference would be unsound here, because rustc assumes that
/// nothing changes behind one, even across a barrier.
#[derive(Clone, Copy)]
pub struct Shared<T, const N: usize>(*mut T);

impl<T: Pod, const N: usize> Shared<T, N> {
    #[doc(hidden)]
    #[inline(always)]
    pub fn at_site<Site: 'static>() -> Self {
        Self(arch::shared_slot::<Site, [T; N]>().cast())
    }

    /// Reads one element.
    ///
    /// # Safety
    /// `index` is below `N`, the block that made the handle has written that element, and a barrier
    /// lies between this read and any other thread's write to it.
    #[inline(always)]
    #[track_caller]
    pub unsafe fn read(self, index: usize) -> T {
        arch::check_index(index, N);
        // SAFETY: the caller's.
        unsafe { self.0.add(index).read() }
    }

    /// Writes one element.
    ///
    /// # Safety
    /// `index` is below `N`, the running block made the handle, and a barrier lies between this
    /// write and any other thread's access to that element.
    #[inline(always)]
    #[track_caller]
    pub unsafe fn write(self, index: usize, value: T) {
        arch::check_index(index, N);
        // SAFETY: the caller's.
        unsafe { self.0.add(index).write(value) }
    }
}
