//! Collectives of one block. Warps work on their own, and meet in shared memory.

use super::warp;
use bytemuck::Pod;
use cuda_device::ext::shared;
use cuda_device::thread;

/// Combines the values of a block of `THREADS` threads, in thread order. Thread 0 gets the total.
///
/// Each warp reduces its own values, and the first warp then reduces the warps' totals.
#[inline(always)]
#[track_caller]
pub fn reduce<T: Pod, const THREADS: usize>(value: T, combine: impl Fn(T, T) -> T) -> Option<T> {
    let threads = const {
        assert!(0 < THREADS && THREADS <= 1024, "a block has from 1 to 1,024 threads");
        THREADS as u32
    };
    let block = [thread::blockDim_x(), thread::blockDim_y(), thread::blockDim_z()];
    assert!(block[0] == threads && block[1] * block[2] == 1, "the block is not `THREADS` long");
    let thread = thread::threadIdx_x();
    let (warp, warps) = (thread / 32, threads.div_ceil(32));
    let lanes = if threads.is_multiple_of(32) { 32 } else { (threads - 32 * warp).min(32) };

    let warp_totals = shared![T; 32];
    let warp_total = warp::reduce(value, lanes, &combine);
    if thread.is_multiple_of(32) {
        // SAFETY: each warp has its own slot, and an earlier call's reads ended at its last barrier.
        unsafe { warp_totals.write(warp as usize, warp_total) };
    }
    thread::sync_threads();
    // SAFETY: the first `warps` slots were written before the barrier.
    let warp_total = (thread < warps).then(|| unsafe { warp_totals.read(thread as usize) });
    thread::sync_threads();

    let total = warp::reduce(warp_total?, warps, &combine);
    (thread == 0).then_some(total)
}
