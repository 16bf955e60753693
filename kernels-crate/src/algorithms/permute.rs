//! Gather and scatter. Neither touches memory for an index that is out of range.
//!
//! A gather is a [map](super::map) whose loads go anywhere. A scatter must pick a winner where indices repeat, and
//! the same one on every run. So it takes two launches: each source [claims](claim) its place with an atomic
//! maximum, and then each place [collects](collect_winners) the value of its winner. Where the places are far more than
//! the sources, the winners [write](scatter) instead.
//!
//! An atomic that misses the L2 cache costs several times as much as one that hits. So the host takes a large output
//! one window at a time, although each window reads all the indices again.
//!
//! Signed indices are read as their bits. The host leaves out the part of an array that they cannot reach, so that
//! a negative index never passes for a large one.

use crate::array::{Count, Fault};
use crate::element::{Element, convert};
use crate::instances;
use crate::tuning::map::THREADS;
use crate::tuning::map::scatter::LOADS;
use cuda_device::atomic::{AtomicOrdering::Relaxed, DeviceAtomicU32};
use cuda_device::ext::prelude::*;
use cuda_device::ext::{LaunchConfig, Slice, Vectors, handle};
use cuda_device::{DisjointSlice, kernel, launch_bounds, launch_contract, thread};

/// `out[i] = source[indices[i]]`, for the indices that count. It is launched as a [map](super::map::config).
#[kernel]
#[handle(instances::indices_and_widths!())]
#[launch_bounds(THREADS as u32)]
#[launch_contract(domain = 1, requires = (indices.len() == out.len()))]
pub fn gather<I: Element, T: Element>(
    source: &[T],
    indices: &[I],
    count: Count,
    mut out: DisjointSlice<T, Vectors>,
) {
    out.truncate(count.of(indices.len()));
    out.for_each_vector(thread::index_1d(), |out| {
        let indices = out.load(indices);
        let mut is_any_out_of_range = false;
        out.store(|lane| {
            let element = source.get(position(indices.get(lane)));
            is_any_out_of_range |= element.is_none();
            element.copied().unwrap_or(T::zeroed())
        });
        if is_any_out_of_range {
            count.status.report(Fault::IndexOutOfRange);
        }
    });
}

/// The most sources that the 32-bit bids of one [`claim`] can tell apart.
pub const BATCH_LEN: usize = 1 << 31;

/// The sources of a scatter that one pair of launches takes, and the window of the output that they bid for.
#[repr(C)]
pub struct Batch<I> {
    /// The indices of the whole scatter.
    pub indices: Slice<I>,
    /// How many of them count.
    pub count: Count,
    /// The number of this batch's first source.
    pub start: usize,
    /// The places in the whole output.
    pub places: usize,
    /// The number of the window's first place.
    pub first_place: usize,
    /// For each place in the window, the highest bid so far, or zero.
    pub bids: Slice<DeviceAtomicU32>,
}

impl<I: Element> Batch<I> {
    /// Calls `step(bid, place)` for each of this thread's sources that counts. A later source bids higher.
    #[inline(always)]
    fn for_each_source(&self, mut step: impl FnMut(u32, usize)) {
        let indices = self.count.trim(&self.indices).get(self.start..).unwrap_or(&[]);
        let indices = &indices[..indices.len().min(BATCH_LEN)];
        let mut first = thread::blockIdx_x() as usize * BLOCK_LEN + thread::threadIdx_x() as usize;
        while first < indices.len() {
            let source = |turn: usize| first + turn * THREADS;
            let loaded: [I; LOADS] =
                core::array::from_fn(|turn| indices[source(turn).min(indices.len() - 1)]);
            for (turn, &index) in loaded.iter().enumerate() {
                if source(turn) < indices.len() {
                    step(source(turn) as u32 + 1, position(index));
                }
            }
            first += thread::gridDim_x() as usize * BLOCK_LEN;
        }
    }

    /// The highest bid for a place, if it lies in the window.
    #[inline(always)]
    fn highest(&self, place: usize) -> Option<&DeviceAtomicU32> {
        self.bids.get(place.wrapping_sub(self.first_place))
    }
}

/// The sources that a block takes at a time.
const BLOCK_LEN: usize = THREADS * LOADS;

/// The launch of [`claim`] and [`scatter`] for a batch of `sources`. A smaller one does the same work.
pub fn config(sources: usize) -> LaunchConfig {
    LaunchConfig::new(sources.div_ceil(BLOCK_LEN), THREADS)
}

/// The first step of a scatter: each source bids for its place.
#[kernel]
#[handle(u32, u64)]
#[launch_bounds(THREADS as u32)]
#[launch_contract(domain = 1, block = (256, 1, 1))]
pub fn claim<I: Element>(batch: Batch<I>) {
    batch.for_each_source(|bid, place| match batch.highest(place) {
        Some(highest) => _ = highest.fetch_max(bid, Relaxed),
        None if place >= batch.places => batch.count.status.report(Fault::IndexOutOfRange),
        None => {}
    });
}

/// The launch of [`collect_winners`] for a window of `places`.
pub fn collect_config(places: usize) -> LaunchConfig {
    LaunchConfig::covering(places, THREADS)
}

/// The second step: each place of the window that has a bid takes that source's value, and leaves the bid zero again.
/// The `values` start with the batch's first.
#[kernel]
#[handle(instances::widths!())]
#[launch_bounds(THREADS as u32)]
#[launch_contract(domain = 1, requires = (bids.len() == out.len()))]
pub fn collect_winners<T: Element>(
    values: &[T],
    mut bids: DisjointSlice<u32>,
    mut out: DisjointSlice<T>,
) {
    let Some(bid) = bids.get_mut(thread::index_1d()).filter(|bid| **bid != 0) else { return };
    let value = values[core::mem::take(bid) as usize - 1];
    if let Some(out) = out.get_mut(thread::index_1d()) {
        *out = value;
    }
}

/// The second step for few sources: each winner writes its value, and leaves the bids zero again. The `values` start
/// with the batch's first.
///
/// # Safety
/// It follows a [`claim`] with the same batch. `out` is the window, and has an element for each bid.
#[kernel]
#[handle(instances::indices_and_widths!())]
#[launch_bounds(THREADS as u32)]
#[launch_contract(domain = 1, block = (256, 1, 1))]
pub unsafe fn scatter<I: Element, T: Element>(
    batch: Batch<I>,
    values: &[T],
    mut out: DisjointSlice<T>,
) {
    batch.for_each_source(|bid, place| {
        // A loser sees either the winner's bid or the zero that replaces it, and neither is its own.
        if let Some(highest) = batch.highest(place).filter(|highest| highest.load(Relaxed) == bid) {
            highest.store(0, Relaxed);
            // SAFETY: the place has a bid, so it lies in `out`, and only one thread has won it.
            unsafe { *out.get_unchecked_mut(place - batch.first_place) = values[bid as usize - 1] };
        }
    });
}

#[inline(always)]
fn position<I: Element>(index: I) -> usize {
    convert::<I, u64>(index) as usize
}
