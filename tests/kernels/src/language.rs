//! One kernel for each part of the language.

use cuda_device::atomic::AtomicOrdering::{AcqRel, Acquire, Relaxed, Release, SeqCst};
use cuda_device::atomic::{DeviceAtomicI32, DeviceAtomicI64, DeviceAtomicU32, DeviceAtomicU64};
use cuda_device::ext::{shared, sync_threads_any};
use cuda_device::thread::*;
use cuda_device::{DisjointSlice, SharedArray, device, fence, thread, warp};
use cuda_device::{kernel, launch_bounds, launch_contract};

/// Each thread adds its block's and its own coordinates, and its lane, to the slot of its rank.
#[kernel]
#[launch_bounds(256)]
#[launch_contract(domain = 3)]
pub fn coordinates(out: &[DeviceAtomicU64]) {
    let block = (blockIdx_z() * gridDim_y() + blockIdx_y()) * gridDim_x() + blockIdx_x();
    let thread = (threadIdx_z() * blockDim_y() + threadIdx_y()) * blockDim_x() + threadIdx_x();
    let rank = block * blockDim_x() * blockDim_y() * blockDim_z() + thread;
    let (bx, by, bz) = (blockIdx_x(), blockIdx_y(), blockIdx_z());
    let bytes =
        [bx, by, bz, threadIdx_x(), threadIdx_y(), threadIdx_z(), warp::lane_id(), gridDim_z()];
    out[rank as usize].fetch_add(u64::from_le_bytes(bytes.map(|byte| byte as u8)), Relaxed);
}

/// Marks each thread's element from a helper, which does nothing unless the launch is 1D.
#[kernel]
#[launch_bounds(256)]
#[launch_contract(domain = 2)]
pub fn mark(mut out: DisjointSlice<u32>) {
    mark_own(&mut out);
}

#[device]
fn mark_own(out: &mut DisjointSlice<u32>) {
    if let Some(element) = out.get_mut(thread::index_1d()) {
        *element += 1;
    }
}

/// The results of each kind of shuffle and vote on each thread's element.
#[kernel]
#[launch_contract(domain = 1, block = (64, 1, 1), requires = (input.len() == out.len()))]
pub fn warp_operations(input: &[u32], mut out: DisjointSlice<[u32; 10]>) {
    let index = thread::index_1d();
    let (value, lane) = (input[index.get()], warp::lane_id());
    let is_odd = value % 2 == 1;
    let half = if lane < 16 { 0x0000_ffff } else { 0xffff_0000 };
    warp::sync_mask(half);
    let wide = warp::shuffle_xor_u64(u64::from(value) << 32 | u64::from(lane), 1);
    let results = [
        warp::shuffle(value, 5),
        warp::shuffle_xor(value, 9),
        warp::shuffle_down(value, 3),
        warp::shuffle_up(value, 3),
        warp::shuffle_xor_sync(half, value, 8),
        (wide >> 32) as u32 ^ wide as u32,
        warp::ballot(is_odd),
        warp::ballot_sync(half, is_odd),
        u32::from(warp::all(lane != 7)) + 2 * u32::from(warp::all_sync(half, lane != 7)),
        u32::from(warp::any(lane == 7)) + 2 * u32::from(warp::any_sync(half, lane == 7)),
    ];
    if let Some(out) = out.get_mut(index) {
        *out = results;
    }
}

/// Reverses each block's elements through a static, and rotates them by one through `shared!`. A
/// block that holds a zero gives zeros.
#[kernel]
#[launch_contract(domain = 1, block = (96, 1, 1), requires = (input.len() == out.len()))]
pub fn reverse_and_rotate(input: &[u32], mut out: DisjointSlice<u32>) {
    static mut REVERSED: SharedArray<u32, 96> = SharedArray::UNINIT;
    let rotated = shared![u32; 96];
    let (index, thread) = (thread::index_1d(), threadIdx_x() as usize);
    // SAFETY: each thread writes its own elements, and a barrier comes before each read.
    let value = unsafe {
        REVERSED[95 - thread] = input[index.get()];
        sync_threads();
        rotated.write(thread, REVERSED[thread]);
        sync_threads();
        rotated.read((thread + 1) % 96)
    };
    let has_zero = sync_threads_any(value == 0);
    if let Some(out) = out.get_mut(index) {
        *out = if has_zero { 0 } else { value };
    }
}

macro_rules! atomic_kernels {
    ($($name:ident: $atomic:ident, $ty:ty;)*) => {$(
        /// Applies each kind of update, with each thread's element, to a cell of its own.
        #[kernel]
        #[launch_bounds(256)]
        #[launch_contract(domain = 1, requires = (cells.len() == 10))]
        pub fn $name(input: &[$ty], cells: &[$atomic]) {
            let Some(&value) = input.get(thread::index_1d().get()) else { return };
            cells[0].fetch_add(value, Relaxed);
            cells[1].fetch_sub(value, AcqRel);
            cells[2].fetch_and(value | 0xff0, Acquire);
            cells[3].fetch_or(value & 0xff0, Release);
            cells[4].fetch_xor(value, SeqCst);
            cells[5].fetch_min(value, Relaxed);
            cells[6].fetch_max(value, Relaxed);
            // Whatever the order, each value ends in one of these two cells.
            cells[8].fetch_xor(cells[7].swap(value, Relaxed), Relaxed);
            let mut seen = cells[9].load(Relaxed);
            while let Err(now) = cells[9].compare_exchange(seen, seen.wrapping_add(value), AcqRel, Acquire) {
                seen = now;
            }
        }
    )*};
}

atomic_kernels! {
    atomics_u32: DeviceAtomicU32, u32;
    atomics_i32: DeviceAtomicI32, i32;
    atomics_u64: DeviceAtomicU64, u64;
    atomics_i64: DeviceAtomicI64, i64;
}

/// Passes a running count from block to block, in the order that they start, behind fences.
#[kernel]
#[launch_contract(domain = 1, block = (1, 1, 1), requires = (turns.len() == 2, count.len() == 1))]
pub fn relay(turns: &[DeviceAtomicU32], mut count: DisjointSlice<u32>) {
    let ticket = turns[0].fetch_add(1, Relaxed);
    while turns[1].load(Relaxed) != ticket {}
    fence::threadfence();
    // SAFETY: only the block whose turn it is gets here, and the fences order the turns.
    unsafe { *count.get_unchecked_mut(0) += ticket };
    fence::threadfence();
    turns[1].store(ticket + 1, Relaxed);
}
