//! Lesson 4: a sum, from atomics to shared memory to warps.

use crate::THREADS;
use cuda_device::atomic::{AtomicOrdering::Relaxed, DeviceAtomicU32};
use cuda_device::{SharedArray, kernel, launch_contract, thread, warp};

/// The elements that a thread of [`sum_in_warps`] adds by itself.
pub const ITEMS: usize = 64;

/// Every thread adds to the one total.
#[kernel]
#[launch_contract(domain = 1, block = (256, 1, 1), requires = (total.len() == 1))]
pub fn sum_by_atomics(input: &[u32], total: &[DeviceAtomicU32]) {
    if let Some(&value) = input.get(thread::index_1d().get()) {
        total[0].fetch_add(value, Relaxed);
    }
}

/// A block halves its values in shared memory until one is left.
#[kernel]
#[launch_contract(domain = 1, block = (256, 1, 1), requires = (total.len() == 1))]
pub fn sum_in_shared_memory(input: &[u32], total: &[DeviceAtomicU32]) {
    static mut VALUES: SharedArray<u32, THREADS> = SharedArray::UNINIT;
    let t = thread::threadIdx_x() as usize;
    // SAFETY: in each round the lower half writes its own slots, and reads the upper half's, which were
    // written before the barrier.
    unsafe {
        VALUES[t] = input.get(thread::index_1d().get()).copied().unwrap_or(0);
        for round in 1..=THREADS.ilog2() {
            thread::sync_threads();
            let half = THREADS >> round;
            if t < half {
                VALUES[t] = VALUES[t].wrapping_add(VALUES[t + half]);
            }
        }
        if t == 0 {
            total[0].fetch_add(VALUES[0], Relaxed);
        }
    }
}

/// A thread adds many elements in a register, and a warp its threads' sums by shuffles.
#[kernel]
#[launch_contract(domain = 1, block = (256, 1, 1), requires = (total.len() == 1))]
pub fn sum_in_warps(input: &[u32], total: &[DeviceAtomicU32]) {
    let first = thread::blockIdx_x() as usize * THREADS * ITEMS + thread::threadIdx_x() as usize;
    let mut sum = 0u32;
    for item in 0..ITEMS {
        sum = sum.wrapping_add(input.get(first + item * THREADS).copied().unwrap_or(0));
    }
    for distance in [16, 8, 4, 2, 1] {
        sum = sum.wrapping_add(warp::shuffle_down(sum, distance));
    }
    if warp::lane_id() == 0 {
        total[0].fetch_add(sum, Relaxed);
    }
}
