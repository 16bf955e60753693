//! Copies from the picked array to the indexed one, where the last of equal indices wins.
//!
//! As in a [scatter](crate::algorithms::permute), each index first bids for its place with an atomic maximum, and then
//! the winners write. Many threads look at the bid of one row, so none of them may clear it. A third launch does that.
//! No launch visits a place that has no index, so a few rows go into a large array in little time.

use super::Picks;
use super::teams::Teams;
use crate::element::Element;
use crate::instances;
use crate::tuning::indexing::THREADS;
use cuda_device::atomic::{AtomicOrdering::Relaxed, DeviceAtomicU64};
use cuda_device::ext::{LaunchConfig, Region, handle};
use cuda_device::{DisjointSlice, kernel, launch_bounds, launch_contract, thread};

/// The launch of a thread for each of `len` indices or elements.
pub fn config(len: usize) -> LaunchConfig {
    LaunchConfig::covering(len, THREADS)
}

/// The first step: each index bids for its place, and a later index bids higher.
///
/// The `bids` start as zeros. There is one for each place on the axis, or if the picks are elementwise for each element
/// of the indexed array.
#[kernel]
#[handle]
#[launch_bounds(THREADS as u32)]
#[launch_contract(domain = 1)]
pub fn bid_for_places(picks: Picks, bids: &[DeviceAtomicU64]) {
    // The last indices go first. Where many are equal, most then see that they have lost, and need no atomic update.
    let Some(index) = picks.indices.counted().checked_sub(thread::index_1d().get() + 1) else {
        return;
    };
    match highest_bid(&picks, index, bids) {
        Some(highest) if highest.load(Relaxed) > bid(index) => {}
        Some(highest) => _ = highest.fetch_max(bid(index), Relaxed),
        None => picks.indices.report_out_of_range(),
    }
}

/// The second step, for whole rows whose elements are adjacent: the winners copy their rows.
///
/// # Safety
/// It follows [`bid_for_places`] with the same picks and bids. The launch is that of the `teams`, which are those of the
/// picked array. `out` has a separate place for each element of the indexed array.
#[kernel]
#[handle(instances::widths!())]
#[launch_bounds(THREADS as u32)]
#[launch_contract(domain = 1)]
pub unsafe fn put_rows<T: Element>(
    picks: Picks,
    teams: Teams,
    bids: &[DeviceAtomicU64],
    values: &[T],
    out: DisjointSlice<T>,
) {
    let Some(share) = teams.share(&picks, thread::index_1d().get()) else { return };
    let (width, place) = (picks.indexed.shape.inner, picks.place(share.pick));
    if bids.get(place).is_some_and(|highest| highest.load(Relaxed) == bid(share.pick)) {
        let to = Region::from(out).skip(picks.indexed.source(share.outer, place, 0));
        // SAFETY: the place has a bid, so its row is in `out`. Only this pick has won it.
        unsafe { share.copy(&values[share.row * width..][..width], to) };
    }
}

/// The second step, for any picks: a thread for each element of `values` writes it, if its index has won.
///
/// # Safety
/// It follows [`bid_for_places`] with the same picks and bids. `values` is the picked array, and `out` has a separate
/// place for each element of the indexed one.
#[kernel]
#[handle(instances::widths!())]
#[launch_bounds(THREADS as u32)]
#[launch_contract(domain = 1)]
pub unsafe fn put_elements<T: Element>(
    picks: Picks,
    bids: &[DeviceAtomicU64],
    values: &[T],
    out: DisjointSlice<T>,
) {
    let position = thread::index_1d().get();
    let Some(&value) = values.get(position) else { return };
    let element = picks.element(position);
    let index = picks.index_of(element);
    if index < picks.indices.counted()
        && highest_bid(&picks, index, bids)
            .is_some_and(|highest| highest.load(Relaxed) == bid(index))
    {
        let target = picks.indexed.source(element.outer, picks.place(index), element.inner);
        // SAFETY: the place has a bid, so the element is in `out`. Only this index has won it.
        unsafe { Region::from(out).write(target, value) };
    }
}

/// The last step: the winners leave the bids zero again.
#[kernel]
#[handle]
#[launch_bounds(THREADS as u32)]
#[launch_contract(domain = 1)]
pub fn withdraw_bids(picks: Picks, bids: &[DeviceAtomicU64]) {
    let index = thread::index_1d().get();
    if index < picks.indices.counted()
        && let Some(highest) = highest_bid(&picks, index, bids)
        && highest.load(Relaxed) == bid(index)
    {
        highest.store(0, Relaxed);
    }
}

/// The highest bid for the place of `index`, unless that is out of range.
#[inline(always)]
fn highest_bid<'a>(
    picks: &Picks,
    index: usize,
    bids: &'a [DeviceAtomicU64],
) -> Option<&'a DeviceAtomicU64> {
    let (shape, place) = (picks.indexed.shape, picks.place(index));
    if place >= shape.along {
        return None;
    }
    if !picks.is_elementwise {
        return bids.get(place);
    }
    let element = picks.element(index);
    bids.get((element.outer * shape.along + place) * shape.inner + element.inner)
}

#[inline(always)]
fn bid(index: usize) -> u64 {
    index as u64 + 1
}
