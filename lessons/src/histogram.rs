//! Lesson 11: a histogram of bytes, from global to private counters.

use crate::THREADS;
use cuda_device::atomic::{AtomicOrdering::Relaxed, BlockAtomicU32, DeviceAtomicU32};
use cuda_device::vector::U32x4;
use cuda_device::{SharedArray, device, kernel, launch_contract, thread, warp};

/// One for each value of a byte.
pub const BINS: usize = 256;

/// Every sample adds to a counter that the whole grid shares.
#[kernel]
#[launch_contract(domain = 1, block = (256, 1, 1), requires = (counts.len() == 256))]
pub fn count_in_global_memory(samples: &[U32x4], counts: &[DeviceAtomicU32]) {
    each_sample(samples, |bin| _ = counts[bin].fetch_add(1, Relaxed));
}

/// Each block counts in shared memory, in one copy of the bins or in a copy for each lane. It then adds those up.
#[kernel]
#[launch_contract(domain = 1, block = (256, 1, 1), requires = (counts.len() == 256, copies >= 1, copies <= 32))]
pub fn count_in_shared_memory(samples: &[U32x4], copies: usize, counts: &[DeviceAtomicU32]) {
    static mut PRIVATE: SharedArray<BlockAtomicU32, { BINS * 32 }> = SharedArray::UNINIT;
    // SAFETY: there are at most 32 copies of each bin, and every access is atomic.
    let counter = |bin: usize, copy: usize| unsafe { &PRIVATE[bin * copies + copy] };
    let (own_bin, own_copy) = (thread::threadIdx_x() as usize, warp::lane_id() as usize % copies);
    // Each lane starts at its own copy, so that the lanes of a warp meet different banks.
    let each_copy = || (own_copy..copies).chain(0..own_copy).map(|copy| counter(own_bin, copy));

    each_copy().for_each(|counter| counter.store(0, Relaxed));
    thread::sync_threads();
    each_sample(samples, |bin| _ = counter(bin, own_copy).fetch_add(1, Relaxed));
    thread::sync_threads();
    counts[own_bin].fetch_add(each_copy().map(|counter| counter.load(Relaxed)).sum(), Relaxed);
}

/// Calls `count` with each byte of this thread's vectors, which lie a whole grid apart.
#[device]
#[inline(always)]
fn each_sample<F: FnMut(usize)>(samples: &[U32x4], mut count: F) {
    let stride = thread::gridDim_x() as usize * THREADS;
    for i in (thread::index_1d().get()..samples.len()).step_by(stride) {
        let words = samples[i].to_array();
        for byte in 0..16 {
            count((words[byte / 4] >> (8 * (byte % 4))) as usize % BINS);
        }
    }
}
