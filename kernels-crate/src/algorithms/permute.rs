//! Gather and scatter. Neither touches memory for an index that is out of range.
//!
//! A gather is a [map](super::map) whose loads go anywhere. A scatter must pick a winner where indices repeat, and
//! the same one on every run. So it takes two launches: each source [claims](claim) its place with an atomic
//! maximum, and then the winners [write](scatter).
//!
//! Signed indices are read as their bits. The host leaves out the part of an array that they cannot reach, so that
//! a negative index never passes for a large one.

use crate::array::{Count, Fault};
use crate::element::{Element, convert};
use crate::instances;
use crate::tuning::map::THREADS;
use cuda_device::atomic::{AtomicOrdering::Relaxed, DeviceAtomicU32};
use cuda_device::ext::{LaunchConfig, Slice, Vectors};
use cuda_device::{DisjointSlice, kernel, launch_bounds, launch_contract, thread};

/// `out[i] = source[indices[i]]`, for the indices that count. It is launched as a [map](super::map::config).
#[kernel(handle, instances::indices_and_widths!())]
#[launch_bounds(THREADS)]
#[launch_contract(domain = 1, requires = (indices.len() == out.len()))]
pub fn gather<I: Element, T: Element>(
    source: &[T],
    indices: &[I],
    count: Count,
    mut out: DisjointSlice<T, Vectors>,
) {
    out.truncate(count.of(indices.len()));
    if let Some(out) = out.thread_vector(thread::index_1d()) {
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
    }
}

/// The most sources that the 32-bit bids of one [`claim`] can tell apart.
pub const BATCH_LEN: usize = 1 << 31;

/// The sources of a scatter that one pair of launches takes, a thread to each.
#[repr(C)]
pub struct Batch<I> {
    /// The indices of the whole scatter.
    pub indices: Slice<I>,
    /// How many of them count.
    pub count: Count,
    /// The number of this batch's first source.
    pub start: usize,
    /// For each place in the output, the highest bid so far, or zero.
    pub bids: Slice<DeviceAtomicU32>,
}

impl<I: Element> Batch<I> {
    /// The place that a thread's source goes to, if the source counts.
    #[inline(always)]
    fn place(&self, thread: usize) -> Option<usize> {
        self.count.trim(&self.indices).get(self.start + thread).map(|&index| position(index))
    }
}

/// The launch of [`claim`] and [`scatter`] for a batch of `sources`.
pub fn config(sources: usize) -> LaunchConfig {
    LaunchConfig::covering(sources, THREADS)
}

/// The first step of a scatter: each source bids for its place, and a later source bids higher.
#[kernel(handle, u32, u64)]
#[launch_bounds(THREADS)]
#[launch_contract(domain = 1)]
pub fn claim<I: Element>(batch: Batch<I>) {
    let thread = thread::index_1d().get();
    let Some(place) = batch.place(thread) else { return };
    match batch.bids.get(place) {
        Some(highest) => _ = highest.fetch_max(bid(thread), Relaxed),
        None => batch.count.status.report(Fault::IndexOutOfRange),
    }
}

/// The second step: each winner writes its value, and leaves the bids zero again.
///
/// # Safety
/// It follows a [`claim`] with the same launch and batch, of at most [`BATCH_LEN`] sources. There are no more
/// bids than `out` has elements.
#[kernel(handle, instances::indices_and_widths!())]
#[launch_bounds(THREADS)]
#[launch_contract(domain = 1)]
pub unsafe fn scatter<I: Element, T: Element>(
    batch: Batch<I>,
    values: &[T],
    mut out: DisjointSlice<T>,
) {
    let thread = thread::index_1d().get();
    let Some(place) = batch.place(thread) else { return };
    let value = values[batch.start + thread];
    // A loser sees either the winner's bid or the zero that replaces it, and neither is its own.
    if let Some(highest) =
        batch.bids.get(place).filter(|highest| highest.load(Relaxed) == bid(thread))
    {
        highest.store(0, Relaxed);
        // SAFETY: the place has a bid, so it lies in `out`, and only one thread has won it.
        unsafe { *out.get_unchecked_mut(place) = value };
    }
}

#[inline(always)]
fn bid(thread: usize) -> u32 {
    thread as u32 + 1
}

#[inline(always)]
fn position<I: Element>(index: I) -> usize {
    convert::<I, u64>(index) as usize
}
