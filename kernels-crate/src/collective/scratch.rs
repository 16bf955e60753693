//! The shared memory through which the warps of a block exchange their totals.

use bytemuck::Pod;
use cuda_device::ext::{Region, Shared};

/// Shared memory with one slot for each warp of a block.
///
/// A collective borrows its scratch mutably, and has finished with it on return. Successive calls
/// can therefore share one scratch, but a `combine` function cannot use the scratch of the
/// collective that calls it.
///
/// ```
/// use cuda_device::ext::{Executor, LaunchConfig, shared};
/// use cuda_device::{DisjointSlice, kernel, launch_contract, thread};
/// use warpwright_kernels::collective::{Scratch, block};
///
/// #[kernel]
/// #[launch_contract(domain = 1, block = (64, 1, 1))]
/// fn count_up(mut out: DisjointSlice<u32>) {
///     // SAFETY: nothing else uses this memory, and every thread makes the one call below.
///     let mut scratch = unsafe { Scratch::new(shared![u32; 32]) };
///     let count = block::inclusive_scan::<_, 64>(&mut scratch, 1, 0, |a, b| a + b);
///     if let Some(out) = out.get_mut(thread::index_1d()) {
///         *out = count;
///     }
/// }
///
/// let mut counts = vec![0; 64];
/// count_up(&Executor::new(), LaunchConfig::new(1, 64), &mut counts)?;
/// assert!(counts.into_iter().eq(1..=64));
/// # Ok::<(), cuda_device::ext::LaunchError>(())
/// ```
pub struct Scratch<T>(Shared<T, 32>);

impl<T: Pod> Scratch<T> {
    /// Makes a scratch that has exclusive use of `memory`.
    ///
    /// # Safety
    /// - Nothing else uses the memory while the scratch is in use, not even another `Scratch`.
    /// - The scratch stays with the thread that made it.
    /// - All threads of the block give their scratch to the same calls, in the same order.
    #[inline(always)]
    pub unsafe fn new(memory: Shared<T, 32>) -> Self {
        Self(memory)
    }

    /// The slots. A collective ends its reads of them with a barrier, so the next may write at once.
    #[inline(always)]
    pub(super) fn slots(&mut self) -> Region<T> {
        *self.0
    }
}
