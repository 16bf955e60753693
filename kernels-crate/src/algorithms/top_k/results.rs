//! What a result says where a segment has fewer than `k` keys.

use super::{Chosen, Listing};
use crate::array::{Layout, Shape};
use crate::element::{Element, convert};
use crate::instances;
use crate::tuning::map::THREADS;
use cuda_device::ext::{LaunchConfig, handle};
use cuda_device::{DisjointSlice, kernel, launch_bounds, launch_contract, thread};

/// Writes how many results there are. A count can cut rows short, but every ragged segment has `k` results.
#[kernel]
#[handle]
#[launch_contract(domain = 1, block = (1, 1, 1))]
pub fn count_kept(layout: Layout, k: usize, mut out: DisjointSlice<u64>) {
    let shape = layout.segments().shape;
    let width = shape.along.max(1);
    let kept = match shape.is_ragged() {
        true => shape.outer * k,
        false => shape.len / width * k + k.min(shape.len % width),
    };
    if let Some(out) = out.get_mut(thread::index_1d()) {
        *out = kept as u64;
    }
}

/// The launch of [`fill_missing`]: a thread for each result.
pub fn config(shape: Shape, k: usize) -> LaunchConfig {
    LaunchConfig::covering(shape.outer * k, THREADS)
}

/// Writes the bits of `key`, and an index with all bits set, to each place that a ragged segment is too short to fill.
/// After bad offsets, every place counts as missing.
///
/// # Safety
/// The outputs have `k` places for each segment, and the launch is their [`config`].
#[kernel]
#[handle(instances::widths!())]
#[launch_bounds(THREADS as u32)]
#[launch_contract(domain = 1, requires = (k > 0))]
pub unsafe fn fill_missing<K: Element>(
    layout: Layout,
    listing: Listing,
    k: usize,
    key: u64,
    out: Chosen<K>,
) {
    let schedule = listing.schedule(layout);
    let place = thread::index_1d().get();
    let segment = place / k;
    if segment < layout.shape.outer
        && (schedule.has_bad_offsets() || place % k >= schedule.segments.range(segment).len())
    {
        // SAFETY: the place is one of a segment's, and only this thread has it.
        unsafe { out.write(place, || convert(key), usize::MAX) };
    }
}
