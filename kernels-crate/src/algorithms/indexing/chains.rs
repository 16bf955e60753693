//! The order in which rows are added by index, worked out from the indices alone.
//!
//! Float atomics would add in whatever order the threads arrive. Instead, the host sorts the picks by their places, and
//! the sort is stable. The picks of one place then make a *run*, in their own order. A run is cut into *chains* of
//! [`CHAIN`] terms, and a chain is what one thread [adds](super::add) up. If a run has several chains, their *partial*
//! sums are the terms of a shorter run on the next *level*. So no thread has much to do even if all indices are equal,
//! and a place's sum depends on nothing but its own terms.
//!
//! The partial sums of a run that starts at term `s` are kept from row `s / SPACING` on, where [`SPACING`] is half a
//! chain. A run with several chains has at least that many terms for each. So two runs never overlap there, and it
//! takes no scan to place them.

use super::Indices;
use crate::array::Count;
use crate::element::{Element, convert};
use crate::tuning::indexing::{CHAIN, THREADS};
use bytemuck::{Pod, Zeroable};
use core::ops::Range;
use cuda_device::atomic::{AtomicOrdering::Relaxed, DeviceAtomicU64};
use cuda_device::ext::prelude::*;
use cuda_device::ext::{LaunchConfig, Slice, SliceMut, handle, shuffle_value};
use cuda_device::{DisjointSlice, kernel, launch_bounds, launch_contract, thread, warp};

/// The terms of one level for each row of its partial sums.
pub const SPACING: usize = CHAIN / 2;

/// Some adjacent terms of a run.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Chain {
    /// The number of its first term, on its level.
    pub(super) first: usize,
    /// Where its sum goes: a row of the level's partial sums, or a place in the output.
    pub(super) target: usize,
    pub(super) len: u32,
    /// Not zero if the chain is a whole run, so that its sum goes to the output.
    pub(super) is_whole_run: u32,
}

/// The sizes of the levels, which hold whatever the indices are.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Levels {
    /// The number of indices, if all count.
    pub picks: usize,
    /// The length of the indexed axis.
    pub places: usize,
    /// Whether a place with no index gets a chain of no terms, which writes its zeros.
    pub lists_empty_runs: bool,
}

impl Levels {
    /// How many levels it takes if all indices are equal.
    pub fn count(self) -> usize {
        self.picks.saturating_sub(1).max(1).ilog(CHAIN) as usize + 1
    }

    /// The most terms on a `level`.
    #[inline(always)]
    pub fn terms(self, level: usize) -> usize {
        self.picks >> (SPACING.ilog2() as usize * level).min(63)
    }

    /// Where the list of a `level`'s chains lies, among all lists.
    pub fn list(self, level: usize) -> Range<usize> {
        self.list_start(level)..self.list_start(level + 1)
    }

    /// A later level has at least two terms for each chain, so the difference from the next level's terms is room enough.
    #[inline(always)]
    fn list_start(self, level: usize) -> usize {
        let runs = if self.lists_empty_runs { self.places } else { self.places.min(self.picks) };
        if level == 0 { 0 } else { runs + self.picks / CHAIN + self.terms(1) - self.terms(level) }
    }

    /// The launch of [`sort_keys_of_picks`] and [`list_chains`]. It has at least one block.
    pub fn config(self) -> LaunchConfig {
        let places = if self.lists_empty_runs { self.places } else { 0 };
        LaunchConfig::covering(self.picks.max(places).max(1), THREADS)
    }
}

/// Writes the place of each index that counts as its key, or `places` if it is out of range. It also zeroes the
/// `list_lengths`.
#[kernel]
#[handle(u32, u64)]
#[launch_bounds(THREADS as u32)]
#[launch_contract(domain = 1)]
pub fn sort_keys_of_picks<K: Element>(
    indices: Indices,
    places: usize,
    mut keys: DisjointSlice<K>,
    mut list_lengths: DisjointSlice<u64>,
) {
    if let Some(length) = list_lengths.get_mut(thread::index_1d()) {
        *length = 0;
    }
    keys.truncate(indices.counted());
    if let Some((key, index)) = keys.get_mut_indexed() {
        let place = indices.place(index.get(), places);
        if place >= places {
            indices.report_out_of_range();
        }
        *key = convert(place.min(places) as u64);
    }
}

/// A list of chains for each level. The order within a list depends on timing, and does not matter.
#[repr(C)]
pub struct Lists {
    /// The sizes of the lists.
    pub levels: Levels,
    /// The number of chains on each list so far.
    pub lengths: Slice<DeviceAtomicU64>,
    /// The room for all lists.
    pub chains: SliceMut<Chain>,
}

impl Lists {
    /// Appends the chains of the lanes that have one, with one atomic addition. The whole warp must call it, and it
    /// tells whether any lane had one.
    ///
    /// # Safety
    /// The level's list has room.
    #[inline(always)]
    unsafe fn append(&self, level: usize, has_chain: bool, chain: Chain) -> bool {
        let appending = warp::ballot(has_chain);
        if appending == 0 {
            return false;
        }
        let mut first = 0;
        if warp::lane_id() == 0 {
            first = self.lengths[level].fetch_add(appending.count_ones().into(), Relaxed) as usize;
        }
        let earlier_lanes = (appending & warp::lanemask_lt()).count_ones() as usize;
        let entry = shuffle_value(u32::MAX, first, 0) + earlier_lanes;
        if has_chain {
            // SAFETY: the list has room, and the addition gave this entry to this lane alone.
            unsafe { self.chains.region().write(self.levels.list_start(level) + entry, chain) };
        }
        true
    }
}

/// Lists the chains of all levels. A thread looks at one sorted key, and lists the chains that start with its term.
///
/// # Safety
/// The `keys` are those of [`sort_keys_of_picks`], sorted. The lists are empty and have the room that their levels ask
/// for, and the launch is that of the levels.
#[kernel]
#[handle(u32, u64)]
#[launch_bounds(THREADS as u32)]
#[launch_contract(domain = 1, block = (256, 1, 1))]
pub unsafe fn list_chains<K: Element>(keys: &[K], count: Count, lists: Lists) {
    let (keys, thread) = (count.trim(keys), thread::index_1d().get());
    let Levels { places, lists_empty_runs, .. } = lists.levels;

    if lists_empty_runs {
        let key = convert::<u64, K>(thread as u64);
        let is_empty =
            thread < places && keys.get(keys.partition_point(|&other| other < key)) != Some(&key);
        let chain = Chain { first: 0, target: thread, len: 0, is_whole_run: 1 };
        // SAFETY: the first list has room for a chain of each place.
        unsafe { lists.append(0, is_empty, chain) };
    }

    let place = keys.get(thread).map_or(places, |&key| convert::<K, u64>(key) as usize);
    let mut run = if place < places { run_if_chain_starts(keys, thread) } else { 0..0 };
    // The number of this thread's term within its run.
    let mut rank = thread - run.start;
    let mut starts_chain = !run.is_empty();
    for level in 0..lists.lengths.len() {
        let (is_whole_run, partials) = (run.len() <= CHAIN, run.start / SPACING);
        let chain = Chain {
            first: run.start + rank,
            target: if is_whole_run { place } else { partials + rank / CHAIN },
            len: run.len().saturating_sub(rank).min(CHAIN) as u32,
            is_whole_run: is_whole_run.into(),
        };
        // SAFETY: each chain is appended by one thread, and the list has room for the most that its level can have.
        if !unsafe { lists.append(level, starts_chain, chain) } {
            return;
        }
        (run, rank) = (partials..partials + run.len().div_ceil(CHAIN), rank / CHAIN);
        starts_chain &= !is_whole_run && rank.is_multiple_of(CHAIN);
    }
}

/// The run of the key at `position` if a chain starts there, and otherwise an empty range.
///
/// A look at the keys that are a chain away tells whether the run is long. Only then does it take a long search.
#[inline(always)]
fn run_if_chain_starts<K: Element>(keys: &[K], position: usize) -> Range<usize> {
    let key = keys[position];
    let is_in_run = |other: usize| keys.get(other) == Some(&key);
    let mut start = position;
    if is_in_run(position.wrapping_sub(CHAIN)) {
        start = keys.partition_point(|&other| other < key);
    } else if is_in_run(position.wrapping_sub(1)) {
        return 0..0;
    }
    if !(position - start).is_multiple_of(CHAIN) {
        return 0..0;
    }
    let limit = if is_in_run(position + CHAIN) { usize::MAX } else { position + CHAIN };
    let rest = &keys[position..limit.min(keys.len())];
    start..position + rest.partition_point(|&other| other == key)
}
