//! Gather and scatter. Neither touches memory for an index that is out of range.
//!
//! `limit` is the number of valid indices: the array's length, or less where the indices are signed,
//! so that the bits of a negative one never pass for a large one.

use crate::each_width;
use crate::element::{Element, convert};
use crate::fault::{self, Fault};
use crate::select::each_width_and_index;
use cuda_device::atomic::{AtomicOrdering::Relaxed, DeviceAtomicU32};
use cuda_device::ext::{LaunchConfig, Vectors};
use cuda_device::{DisjointSlice, kernel, launch_bounds, launch_contract, thread};

const THREADS: usize = 256;
/// The most sources that one [`claim`] can tell apart.
pub const BATCH: usize = 1 << 31;

/// `out[i] = source[indices[i]]`, for the [counted](fault::counted) indices. Launch it as a
/// [map](crate::map::config).
#[kernel(each_width_and_index!())]
#[launch_bounds(THREADS)]
#[launch_contract(domain = 1, requires = (indices.len() == out.len(), limit <= source.len()))]
pub fn gather<I: Element, B: Element>(
    source: &[B],
    limit: usize,
    indices: &[I],
    count: &[u64],
    status: &[DeviceAtomicU32],
    mut out: DisjointSlice<B, Vectors>,
) {
    out.truncate(fault::counted(indices.len(), count, status));
    if let Some(out) = out.thread_vector(thread::index_1d()) {
        let (source, indices, mut has_strayed) = (&source[..limit], out.load(indices), false);
        out.store(|lane| {
            let element = source.get(convert::<I, u64>(indices.get(lane)) as usize);
            has_strayed |= element.is_none();
            element.copied().unwrap_or(B::zeroed())
        });
        if has_strayed {
            Fault::IndexOutOfRange.report(status);
        }
    }
}

/// The launch of [`claim`] and [`scatter`] for a batch of `sources`.
pub fn config(sources: usize) -> LaunchConfig {
    LaunchConfig::covering(sources, THREADS)
}

/// The first step of a scatter: each source from `start` on bids for its place, and the last one wins.
/// `winners` has a zero for each valid index.
#[kernel(u32, u64)]
#[launch_bounds(THREADS)]
#[launch_contract(domain = 1)]
pub fn claim<I: Element>(
    indices: &[I],
    start: usize,
    count: &[u64],
    status: &[DeviceAtomicU32],
    winners: &[DeviceAtomicU32],
) {
    let (source, indices) =
        (thread::index_1d().get(), &indices[..fault::counted(indices.len(), count, status)]);
    if let Some(&index) = indices.get(start + source) {
        match winners.get(convert::<I, u64>(index) as usize) {
            Some(winner) => _ = winner.fetch_max(source as u32 + 1, Relaxed),
            None => Fault::IndexOutOfRange.report(status),
        }
    }
}

/// The second step: each winner writes its value, and leaves `winners` zero again.
///
/// # Safety
/// It follows a [`claim`] of at most a [`BATCH`], with the same launch and arguments.
#[kernel(each_width_and_index!())]
#[launch_bounds(THREADS)]
#[launch_contract(domain = 1, requires = (values.len() == indices.len(), winners.len() <= out.len()))]
pub unsafe fn scatter<I: Element, B: Element>(
    values: &[B],
    indices: &[I],
    start: usize,
    count: &[u64],
    winners: &[DeviceAtomicU32],
    mut out: DisjointSlice<B>,
) {
    let (source, indices) =
        (thread::index_1d().get(), &indices[..fault::counted(indices.len(), count, &[])]);
    let Some(&index) = indices.get(start + source) else { return };
    let (index, value) = (convert::<I, u64>(index) as usize, values[start + source]);
    // A loser sees the winner or zero, and is neither.
    if let Some(winner) =
        winners.get(index).filter(|winner| winner.load(Relaxed) == source as u32 + 1)
    {
        winner.store(0, Relaxed);
        // SAFETY: the index is in range, and has one winner.
        unsafe { *out.get_unchecked_mut(index) = value };
    }
}
