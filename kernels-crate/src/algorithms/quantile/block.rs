//! Quantiles by one block for each segment. Every step reads the segment again, which is then in the cache.

use super::radix::{self, Bracket, DigitCounts, OWN_BINS};
use super::{Neighbours, Problem};
use crate::element::Element;
use crate::instances;
use crate::tuning::quantile::{MOST_BLOCKS, SEGMENT_BLOCKS, THREADS};
use cuda_device::ext::{LaunchConfig, handle};
use cuda_device::{kernel, launch_bounds, launch_contract, thread};

/// The list that has the ragged segments for blocks.
pub const LIST: usize = 1;

/// The launch of [`quantiles_in_block`] for at most this many segments.
pub fn config(segments: usize, processors: usize) -> LaunchConfig {
    LaunchConfig::new(segments.min(processors * MOST_BLOCKS), THREADS)
}

/// Writes the quantiles of each row, or of each ragged segment on the [`LIST`].
///
/// # Safety
/// The problem is as its fields say, and a row has fewer than 2^32 elements.
#[kernel]
#[handle(instances::widths!())]
#[launch_bounds(THREADS, SEGMENT_BLOCKS)]
#[launch_contract(domain = 1, block = (THREADS, 1, 1))]
pub unsafe fn quantiles_in_block<K: Element>(problem: Problem<K>) {
    let mut entry = thread::blockIdx_x() as usize;
    while entry < problem.schedule().listed(LIST) {
        let segment = match problem.layout.shape.is_ragged() {
            true => problem.schedule().medium_segment_number(LIST, entry),
            false => entry,
        };
        let keys = problem.keys_of(segment);
        for quantile in 0..problem.quantiles {
            let index = problem.position(quantile, keys.len()).index;
            // SAFETY: the whole block is here, and a position lies among the keys unless there are none.
            if let Some(neighbours) = unsafe { select(&problem, keys, index) } {
                // SAFETY: each segment has one block, and only its first thread gets the neighbours.
                unsafe { problem.write(quantile, segment, keys.len(), neighbours) };
            }
        }
        entry += thread::gridDim_x() as usize;
    }
}

/// Finds the neighbours at an `index` among the sorted `keys`. Thread 0 gets them.
///
/// # Safety
/// The whole block calls it. There are fewer than 2^32 keys, and the index is one of theirs unless there are none.
#[inline(always)]
unsafe fn select<K: Element>(problem: &Problem<K>, keys: &[K], index: usize) -> Option<Neighbours> {
    let thread = thread::threadIdx_x() as usize;
    if keys.is_empty() {
        return (thread == 0).then_some(Neighbours { lower: 0, upper: 0, highest: 0 });
    }
    let mut bracket = Bracket::at_step::<K>(0, 0, index as u64);
    loop {
        // SAFETY: the whole block is here, and `narrow` has had a barrier since the last counts were read.
        let (counts, extremes) =
            unsafe { DigitCounts::count(keys, problem.collation, bracket, |_| {}) };
        let counts = core::array::from_fn(|bin| counts.get(thread * OWN_BINS + bin));
        // SAFETY: the bracket holds the key at its index, and all of its keys were counted.
        let narrowed = unsafe { radix::narrow(bracket, counts) };
        bracket = narrowed.bracket;
        if bracket.open_bits == 0 {
            let extremes = extremes.of_block()?;
            let upper = narrowed.upper(extremes);
            return Some(Neighbours { lower: bracket.low, upper, highest: extremes.highest });
        }
    }
}
