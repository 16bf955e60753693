//! Shared memory for generic code.

use super::Region;
use super::machine;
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

/// A handle to `N` elements of this block's shared memory, from [`shared!`](super::shared). Its
/// methods are those of a [`Region`].
#[derive(Clone, Copy)]
pub struct Shared<T, const N: usize>(Region<T>);

impl<T: Pod, const N: usize> Shared<T, N> {
    #[doc(hidden)]
    #[inline(always)]
    pub fn at_site<Site: 'static>() -> Self {
        Self(Region::new(machine::shared_slot::<Site, [T; N]>().cast(), N))
    }
}

impl<T, const N: usize> core::ops::Deref for Shared<T, N> {
    type Target = Region<T>;

    #[inline(always)]
    fn deref(&self) -> &Region<T> {
        &self.0
    }
}

impl Region<u8> {
    /// All of this block's [dynamic](crate::DynamicSharedArray) shared memory, to [`take`](Self::take)
    /// arrays from.
    #[inline(always)]
    pub fn dynamic_shared() -> Self {
        Self::new(machine::dynamic_shared(), crate::shared::dynamic_smem_size() as usize)
    }
}
