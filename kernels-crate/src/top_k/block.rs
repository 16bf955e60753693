//! A selection by one block, which keeps a row's candidates in its registers.

use super::candidates::{Candidates, Choice, ITEMS};
use super::threshold::Threshold;
use crate::collective::{DIGITS, warp};
use crate::each_width;
use crate::element::Element;
use cuda_device::atomic::DeviceAtomicU32;
use cuda_device::ext::{LaunchConfig, Vector, shared};
use cuda_device::{DisjointSlice, kernel, launch_bounds, launch_contract, thread};

const MOST_THREADS: usize = 1024;
/// The most candidates in a row.
pub const MOST: usize = MOST_THREADS * ITEMS;

/// The launch: a block for each row.
pub fn config(choice: &Choice) -> LaunchConfig {
    LaunchConfig::new(choice.cut.segments, choice.candidates().div_ceil(ITEMS).next_multiple_of(32))
}

/// Writes the first `k` candidates of each row, and their indices, in order of index.
///
/// # Safety
/// The launch is the [`config`] of the choice. `groups` has `k` for each row, if the choice has any. Each
/// output has `k` for each row, but `out_keys` may be empty.
#[kernel(each_width!())]
#[launch_bounds(MOST_THREADS)]
#[launch_contract(domain = 1)]
pub unsafe fn choose_in_block<K: Element>(
    choice: Choice,
    keys: &[K],
    count: &[u64],
    status: &[DeviceAtomicU32],
    groups: &[u64],
    out_keys: DisjointSlice<K>,
    out_indices: DisjointSlice<u32>,
) {
    let (thread, row) = (thread::threadIdx_x() as usize, thread::blockIdx_x() as usize);
    let candidates = Candidates::new(&choice, row, (keys, count, status), groups);
    let ranks = candidates.ranks(thread * ITEMS);

    // Two sets of counters take turns, so that one is cleared while the other is read.
    let (counters, mut threshold, mut turn) =
        (shared![Vector<u32>; DIGITS / 2], Threshold::<K>::new(choice.k), 0);
    while !threshold.is_settled {
        let (counters, lane) = (counters.skip(turn * DIGITS / 4), thread % 32);
        // SAFETY: barriers part the clearing, the counting and the reading.
        let [low, high] = unsafe {
            if thread < 32 {
                counters.write(lane, Vector::ZERO);
                counters.write(32 + lane, Vector::ZERO);
            }
            thread::sync_threads();
            threshold.count(&ranks, counters.cast());
            thread::sync_threads();
            [counters.read(2 * lane), counters.read(2 * lane + 1)]
        };
        (threshold, turn) = (threshold.narrow::<u32>(bytemuck::cast([low, high])), 1 - turn);
    }

    let flags = threshold.compare(&ranks);
    let earlier = count_earlier(flags[0].count_ones() << 16 | flags[1].count_ones());
    let earlier = [earlier >> 16, earlier & 0xffff].map(u64::from);
    // SAFETY: the scan counted these flags.
    unsafe {
        candidates.write_chosen(
            (thread * ITEMS, flags),
            (threshold, earlier),
            (out_keys, out_indices),
        )
    };
}

/// The sum of the earlier threads' values, in a block of any number of whole warps.
#[inline(always)]
fn count_earlier(value: u32) -> u32 {
    let (totals, lane, warp) = (shared![u32; 32], thread::threadIdx_x() % 32, warp::number());
    let so_far = warp::inclusive_scan(value, 32, u32::wrapping_add);
    if lane == 31 {
        // SAFETY: each warp has its own slot.
        unsafe { totals.write(warp as usize, so_far) };
    }
    thread::sync_threads();
    if warp == 0 {
        return so_far - value;
    }
    // SAFETY: the earlier warps wrote theirs before the barrier.
    let total = if lane < warp { unsafe { totals.read(lane as usize) } } else { 0 };
    cuda_device::warp::shuffle(warp::reduce(total, 32, u32::wrapping_add), 0) + so_far - value
}
