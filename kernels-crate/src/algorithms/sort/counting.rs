//! Long segments of bytes that have no values: a counting sort (Seward, 1954).
//!
//! The [counts of the digits](super::digits) already say what the sorted segment holds. So this step reads no key, and
//! writes each once.

use super::Sort;
use super::long::{Control, DigitCounts, SweepSizes};
use crate::algorithms::schedule::own_share;
use crate::collective::{DIGITS, Scratch, block};
use crate::element::convert;
use crate::tuning::sort::digits::THREADS;
use cuda_device::atomic::DeviceAtomicU64;
use cuda_device::ext::{LaunchConfig, Region, handle, shared};
use cuda_device::{kernel, launch_contract, thread};

/// The launch of [`counting_sort`].
pub fn config(sizes: &SweepSizes) -> LaunchConfig {
    LaunchConfig::new(sizes.blocks, THREADS)
}

/// Fills each long segment with a run of each digit, as long as that digit's count.
///
/// # Safety
/// The sort is valid and writes its keys. It follows [`count_digits`](super::digits::count_digits) for the same input,
/// `tile_bits` and `control`.
#[kernel]
#[handle]
#[launch_contract(domain = 1, block = (THREADS, 1, 1))]
pub unsafe fn counting_sort(sort: Sort<u8>, tile_bits: u32, control: &[DeviceAtomicU64]) {
    let schedule = sort.input.checked_schedule();
    let out = sort.key_route().to;
    let run_ends = *shared![u64; DIGITS];
    let share = own_share(schedule.tiles(tile_bits));
    let mut digit = 0;
    for next in share.clone() {
        let tile = schedule.tile(tile_bits, next);
        if next == share.start || tile.is_first() {
            let counts = Control::new(control).counts::<u8>(&tile.segment());
            // SAFETY: the whole block has the same tile.
            unsafe { find_run_ends(counts, tile.segment().start, run_ends) };
            digit = 0;
        }
        let first = tile.start + thread::threadIdx_x() as usize;
        for position in (first..tile.start + tile.len as usize).step_by(THREADS) {
            // SAFETY: the ends were written before a barrier. The last is the segment's, so the search stops there.
            while unsafe { run_ends.read(digit) } <= position as u64 {
                digit += 1;
            }
            let key = convert(sort.input.collation.rank_of_integer::<u8>(digit as u32));
            // SAFETY: the position lies in this block's tile, and belongs to this thread.
            unsafe { out.write(position, key) };
        }
    }
}

/// Writes the position at which each digit's run ends, between two barriers.
///
/// # Safety
/// The whole block calls it, and `run_ends` is shared memory with an element for each digit.
#[inline(always)]
unsafe fn find_run_ends(counts: DigitCounts, segment_start: usize, run_ends: Region<u64>) {
    let digit = thread::threadIdx_x() as usize;
    let count = if digit < DIGITS { counts.get(0, digit) } else { 0 };
    // SAFETY: nothing else uses this memory, and the whole block is here.
    let mut scratch = unsafe { Scratch::new(shared![u64; 32]) };
    let end = block::inclusive_scan::<u64, THREADS>(&mut scratch, count, 0, u64::wrapping_add);
    if digit < DIGITS {
        // SAFETY: each digit has one thread, between the scan's barrier and the next.
        unsafe { run_ends.write(digit, segment_start as u64 + end) };
    }
    thread::sync_threads();
}
