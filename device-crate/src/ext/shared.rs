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

    /// [`read`](Self::read) for a `U` that starts at `byte`, to keep several types in one array.
    ///
    /// # Safety
    /// As for `read`, for each byte of it. It is aligned.
    #[inline(always)]
    #[track_caller]
    pub unsafe fn read_as<U: Pod>(self, byte: usize) -> U {
        // SAFETY: the caller's.
        unsafe { self.place::<U>(byte).read() }
    }

    /// [`write`](Self::write) for a `U` that starts at `byte`.
    ///
    /// # Safety
    /// As for `write`, for each byte of it. It is aligned.
    #[inline(always)]
    #[track_caller]
    pub unsafe fn write_as<U: Pod>(self, byte: usize, value: U) {
        // SAFETY: the caller's.
        unsafe { self.place::<U>(byte).write(value) }
    }

    /// [`write_as`](Self::write_as) from global memory. A value whose size and alignment are both 4,
    /// 8 or 16 bytes passes through no register, and the thread goes on while it travels.
    ///
    /// # Safety
    /// As for `write_as`. The write, and the read of `value`, last until this thread calls
    /// [`wait_for_copies`](super::wait_for_copies).
    #[inline(always)]
    #[track_caller]
    pub unsafe fn copy_async<U: Pod>(self, byte: usize, value: &U) {
        // SAFETY: the caller's.
        unsafe {
            if matches!(size_of::<U>(), 4 | 8 | 16) && size_of::<U>() == align_of::<U>() {
                let from = core::ptr::from_ref(value);
                arch::copy_async(self.place::<U>(byte).cast(), from.cast(), size_of::<U>());
            } else {
                self.write_as(byte, *value);
            }
        }
    }

    #[inline(always)]
    #[track_caller]
    unsafe fn place<U>(self, byte: usize) -> *mut U {
        arch::check_index(byte + size_of::<U>() - 1, size_of::<[T; N]>());
        // SAFETY: the caller keeps it within the array.
        unsafe { self.0.byte_add(byte).cast() }
    }
}

impl<const N: usize> Shared<u32, N> {
    /// Adds `value` to one element atomically, with relaxed ordering, and returns the old value.
    ///
    /// # Safety
    /// As for [`read`](Self::read) and [`write`](Self::write), except that other threads' atomic
    /// accesses need no barrier.
    #[inline(always)]
    #[track_caller]
    pub unsafe fn fetch_add(self, index: usize, value: u32) -> u32 {
        arch::check_index(index, N);
        // SAFETY: the caller's.
        unsafe { arch::shared_add(self.0.add(index), value) }
    }
}
