//! A radix selection by one block, which reads a segment's candidates once and keeps them in its registers.

use super::candidates::Candidates;
use super::threshold::{Tally, Threshold};
use super::{Chosen, Listing, RadixSelect};
use crate::collective::{DIGITS, thread_afresh, warp};
use crate::element::{Element, Rank};
use crate::instances;
use crate::tuning::top_k::{ITEMS, MAX_THREADS, THREADS_FOR_LISTS, selecting_blocks};
use cuda_device::ext::{LaunchConfig, Vector, handle, shared};
use cuda_device::{kernel, launch_bounds, launch_contract, thread};

/// The most candidates in a segment.
pub const MAX_LEN: usize = MAX_THREADS * ITEMS;

/// The launch of [`radix_select_in_block`]: a block for each row.
pub fn config(rows: usize, candidates: usize) -> LaunchConfig {
    LaunchConfig::new(rows, threads_for(candidates))
}

/// The launch of [`radix_select_listed_in_block`], for at most this many segments and candidates in each.
pub fn listed_config(segments: usize, candidates: usize, processors: usize) -> LaunchConfig {
    let threads = threads_for(candidates);
    LaunchConfig::new(segments.min(processors * (THREADS_FOR_LISTS / threads)), threads)
}

fn threads_for(candidates: usize) -> usize {
    candidates.div_ceil(ITEMS).next_multiple_of(32)
}

/// Writes the first `k` candidates of each row and their indices, in order of index.
///
/// # Safety
/// The launch is the [`config`] of the rows, and the outputs have `k` places for each.
#[kernel]
#[handle(instances::widths!())]
#[launch_bounds(MAX_THREADS, selecting_blocks(size_of::<K>()))]
#[launch_contract(domain = 1)]
pub unsafe fn radix_select_in_block<K: Element>(select: RadixSelect<K>, out: Chosen<K>) {
    // SAFETY: the launch gives this row one block, with room for its candidates.
    unsafe { select_segment(&select.row(thread::blockIdx_x() as usize), &out) };
}

/// [`radix_select_in_block`] for each ragged segment on a `list` of medium ones.
///
/// # Safety
/// The listing is for the selection's layout, and the launch is the [`listed_config`] of that list. The outputs have
/// `k` places for each segment.
#[kernel]
#[handle(instances::widths!())]
#[launch_bounds(MAX_THREADS, 1)]
#[launch_contract(domain = 1)]
pub unsafe fn radix_select_listed_in_block<K: Element>(
    select: RadixSelect<K>,
    listing: Listing,
    list: usize,
    out: Chosen<K>,
) {
    let schedule = || listing.schedule(select.layout);
    let mut next = thread::blockIdx_x() as usize;
    while next < schedule().listed(list) {
        let segment = schedule().medium_segment_number(list, next);
        // SAFETY: each entry of the list has one block, and the launch has room for its candidates.
        unsafe {
            select_segment(&select.ragged(segment, schedule().segments.range(segment)), &out)
        };
        next += thread::gridDim_x() as usize;
    }
}

/// # Safety
/// The whole block calls it, and has a thread for each [`ITEMS`] candidates. The outputs have `k` places for the
/// segment, which are this block's alone.
#[inline(always)]
unsafe fn select_segment<K: Element>(candidates: &Candidates<K>, out: &Chosen<K>) {
    let ranks = candidates.ranks(thread::threadIdx_x() as usize * ITEMS);
    let threshold = find_threshold::<K>(&ranks, candidates.wanted);
    let standings = threshold.compare(&ranks);
    let earlier = Tally::unpack(sum_of_earlier(standings.packed_tally()));
    let first = thread_afresh() as usize * ITEMS;
    // SAFETY: the threshold was settled over all candidates, and the scan counted the earlier threads' standings.
    unsafe { candidates.write_chosen(first, threshold, standings, earlier, out) };
}

/// Narrows a threshold over the whole block's ranks, until it is settled.
#[inline(always)]
fn find_threshold<K: Element>(ranks: &[Rank<K>; ITEMS], wanted: usize) -> Threshold<K> {
    // Two sets of counters take turns, so that one can be cleared while the other is still read.
    let both_sets = shared![Vector<u32>; DIGITS / 2];
    let lane = thread::threadIdx_x() as usize % 32;
    let mut threshold = Threshold::new(wanted);
    let mut turn = 0;
    while !threshold.is_settled {
        let counters = both_sets.skip(turn * DIGITS / 4);
        if thread::threadIdx_x() < 32 {
            // SAFETY: each lane has its own vectors, and a barrier has passed since this set was last read.
            unsafe {
                counters.write(lane, Vector::ZERO);
                counters.write(32 + lane, Vector::ZERO);
            }
        }
        thread::sync_threads();
        // SAFETY: the threshold is not settled, and between these barriers every access is atomic.
        unsafe { threshold.count(ranks, counters.cast()) };
        thread::sync_threads();
        // SAFETY: the counting ended at the barrier.
        let counts = unsafe { [counters.read(2 * lane), counters.read(2 * lane + 1)] };
        threshold = threshold.narrow::<u32>(bytemuck::cast(counts));
        turn = 1 - turn;
    }
    threshold
}

/// The sum of the earlier threads' values, in a block of any number of whole warps.
#[inline(always)]
fn sum_of_earlier(value: u32) -> u32 {
    let totals = shared![u32; 32];
    let lane = thread_afresh() % 32;
    let warp = warp::number();
    let so_far = warp::inclusive_scan(value, 32, u32::wrapping_add);
    if lane == 31 {
        // SAFETY: each warp has its own slot, and the threshold's barriers ended the last segment's reads.
        unsafe { totals.write(warp as usize, so_far) };
    }
    thread::sync_threads();
    if warp == 0 {
        return so_far - value;
    }
    // SAFETY: the earlier warps wrote their totals before the barrier.
    let total = if lane < warp { unsafe { totals.read(lane as usize) } } else { 0 };
    cuda_device::warp::shuffle(warp::reduce(total, 32, u32::wrapping_add), 0) + so_far - value
}
