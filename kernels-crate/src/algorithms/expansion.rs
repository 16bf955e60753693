//! Expansions, in which each input, or *owner*, gives some number of outputs: repeats, batched copies, and the pairs of
//! a join.
//!
//! One owner may have all the outputs, and most may have none. So the threads share out the outputs, and each finds its
//! owner by a binary search in the running total of the lengths. That is moderngpu's *load-balancing search*. A warp
//! first finds the owners of its first and last outputs, and its other searches stay between those, in the cache.

use crate::array::{Count, Fault, Status};
use crate::element::{Element, convert};
use crate::instances;
use crate::tuning::map::THREADS;
use crate::tuning::tables::EXPANDED_PER_LANE;
use core::ops::Range;
use cuda_device::ext::{LaunchConfig, Slice, SliceMut, handle, opaque, shuffle_value};
use cuda_device::{kernel, launch_bounds, launch_contract, thread, warp};

const WARP_LEN: usize = 32 * EXPANDED_PER_LANE;
/// The outputs that a thread has in flight.
const LOADS: usize = 4;
/// The place of an output that is dropped.
const NOWHERE: usize = usize::MAX;

/// The arguments of [`expand`].
#[repr(C)]
pub struct Expansion<T> {
    /// For each owner, the number of outputs up to its last.
    pub ends: Slice<u64>,
    /// How many owners count.
    pub count: Count,
    /// The elements that the outputs are copies of. With none, an output is the index that it would be copied from.
    pub source: Option<Slice<T>>,
    /// For each owner, the index of its first output's element. The others follow that. With none, every output is the
    /// element that has its owner's index.
    pub starts: Option<Slice<u64>>,
    /// For each owner, the place of its first output. They must not fall. With none, the outputs are packed.
    pub places: Option<Slice<u64>>,
    /// What does not fit is dropped.
    pub out: SliceMut<T>,
}

/// The launch for up to so many `outputs`, on this many multiprocessors. Its warps take turns, if there are more.
pub fn config(outputs: usize, processors: usize) -> LaunchConfig {
    LaunchConfig::new(outputs.div_ceil(THREADS * EXPANDED_PER_LANE).min(64 * processors), THREADS)
}

/// Writes each output.
///
/// # Safety
/// Any `starts` and `places` have an element for each of the `ends`, and the places that count do not fall.
#[kernel]
#[handle(instances::widths!())]
#[launch_bounds(THREADS as u32, 4)]
#[launch_contract(domain = 1, block = (256, 1, 1))]
pub unsafe fn expand<T: Element>(expansion: Expansion<T>) {
    let (ends, lane) = (expansion.count.trim(&expansion.ends), warp::lane_id() as usize);
    let (out, status) = (expansion.out.region(), expansion.count.status);
    let len = ends.last().map_or(0, |&total| out.len().min(total as usize));
    let mut first = (thread::index_1d().get() - lane) * EXPANDED_PER_LANE;
    while first < len {
        let last = len.min(first + WARP_LEN) - 1;
        let own_end = owner_of(if lane == 0 { first } else { last }, ends, 0..ends.len() - 1);
        let owners = shuffle_value(u32::MAX, own_end, 0)..shuffle_value(u32::MAX, own_end, 1);

        // The loads of several outputs come before their stores, so that they are in flight together.
        for turn in 0..opaque((EXPANDED_PER_LANE / LOADS) as u32) as usize {
            let output = |load: usize| first + 32 * (LOADS * turn + load) + lane;
            let mut copies = [(T::zeroed(), NOWHERE); LOADS];
            for (load, copy) in copies.iter_mut().enumerate() {
                if output(load) <= last {
                    let owner = owner_of(output(load), ends, owners.clone());
                    *copy = expansion.copy_for(output(load), owner, ends, status);
                }
            }
            for &(value, place) in &copies {
                if place < out.len() {
                    // SAFETY: the place is in bounds. It lies before the next owner's first, and an owner's outputs
                    // have different ranks, so no other thread has it.
                    unsafe { out.write(place, value) };
                }
            }
        }
        first += thread::gridDim_x() as usize * THREADS * EXPANDED_PER_LANE;
    }
}

impl<T: Element> Expansion<T> {
    /// The value of an `output`, and its place. `ends` are those that count.
    #[inline(always)]
    fn copy_for(&self, output: usize, owner: usize, ends: &[u64], status: Status) -> (T, usize) {
        let rank =
            (output as u64).wrapping_sub(ends.get(owner.wrapping_sub(1)).copied().unwrap_or(0));
        let (mut index, mut place) = (owner as u64, output as u64);
        if let Some(starts) = self.starts {
            index = starts[owner].saturating_add(rank);
        }
        if let Some(places) = self.places {
            place = places[owner].saturating_add(rank);
            if place >= self.out.len() as u64 {
                status.report(Fault::IndexOutOfRange);
            } else if owner + 1 < ends.len() && place >= places[owner + 1] {
                status.report(Fault::OverlappingTargets);
                place = NOWHERE as u64;
            }
        }
        let value = match self.source {
            Some(source) if index >= source.len() as u64 => {
                status.report(Fault::IndexOutOfRange);
                T::zeroed()
            }
            Some(source) => source[index as usize],
            None => convert(index),
        };
        (value, place as usize)
    }
}

/// The first owner that ends after `output`. It is one of the `candidates`, or the one that follows them.
#[inline(always)]
fn owner_of(output: usize, ends: &[u64], candidates: Range<usize>) -> usize {
    let Range { mut start, mut end } = candidates;
    while start < end {
        let middle = start + (end - start) / 2;
        if ends.get(middle).is_some_and(|&end| end <= output as u64) {
            start = middle + 1;
        } else {
            end = middle;
        }
    }
    start
}

/// What an expansion's lengths add up to, and the room that there is for that.
#[repr(C)]
pub struct Total {
    /// The running totals. The last that counts is the total.
    pub ends: Slice<u64>,
    /// How many of them count.
    pub count: Count,
    /// If the lengths may be bad, the sum of their high 32 bits. Unlike their total, that does not wrap.
    pub high_halves: Option<Slice<u64>>,
    /// The length of the output.
    pub room: u64,
    /// One element, which gets the total.
    pub total: SliceMut<u64>,
}

/// Writes a total, and reports it if it is too large. One thread runs it.
#[kernel]
#[handle]
#[launch_contract(domain = 1, block = (1, 1, 1))]
pub fn check_total(arguments: Total) {
    let Total { ends, count, high_halves, room, total: mut out } = arguments;
    let total = count.trim(&ends).last().copied().unwrap_or(0);
    // No buffer has 2^48 elements.
    if high_halves.is_some_and(|sum| sum.iter().any(|&sum| sum >= 1 << 16)) {
        count.status.report(Fault::BadLength);
    } else if total > room {
        count.status.report_needed(total);
    }
    if let Some(out) = out.disjoint::<cuda_device::Index1D>().get_mut(thread::index_1d()) {
        *out = total;
    }
}
