//! Binary search of a sorted array, for many keys at once.
//!
//! All searches take the same number of steps, with no branch. So a thread runs several side by side,
//! and their trips to memory overlap.

use crate::each_width;
use crate::element::{Collation, Element, convert};
use crate::fault;
use crate::select::each_width_and_index;
use cuda_device::atomic::DeviceAtomicU32;
use cuda_device::ext::{Vector, Vectors};
use cuda_device::{DisjointSlice, kernel, launch_bounds, launch_contract, thread};

/// For each [counted](fault::counted) query, how many of the counted `sorted` keys come before it, or
/// if `counts_ties` is 1 do not come after it. Each `per_row` queries have a row of `width` keys to themselves.
/// Launch it as a [map](crate::map::config).
#[kernel(each_width_and_index!())]
#[launch_bounds(256)]
#[launch_contract(domain = 1, requires = (queries.len() == out.len()))]
pub fn search_sorted<I: Element, K: Element>(
    sorted: &[K],
    sorted_count: &[u64],
    queries: &[K],
    count: &[u64],
    status: &[DeviceAtomicU32],
    collation: Collation,
    counts_ties: u32,
    width: usize,
    per_row: usize,
    mut out: DisjointSlice<I, Vectors>,
) {
    let sorted = &sorted[..fault::counted(sorted.len(), sorted_count, status)];
    out.truncate(fault::counted(queries.len(), count, status));
    let Some(out) = out.thread_vector(thread::index_1d()) else { return };
    let (queries_len, queries) = (queries.len(), out.load(queries));
    let rows = queries_len / per_row.max(1);
    let start =
        |lane| if rows > 1 { (out.position(lane) / per_row.max(1)).min(rows) * width } else { 0 };
    let starts: [usize; 4] = core::array::from_fn(start);
    let is_before = |position: usize, lane: usize| {
        let query = collation.rank(queries.get(lane));
        let key = sorted.get(starts[lane] + position).map(|&key| collation.rank(key));
        key.is_some_and(|key| (key < query) | ((key == query) & (counts_ties != 0)))
    };

    // Each answer lies from its `first` on, among the `candidates`.
    let (mut firsts, mut candidates) = ([0; 4], width.min(sorted.len()) + 1);
    while candidates > 1 {
        let half = candidates / 2;
        for (lane, first) in firsts[..Vector::<I>::LANES].iter_mut().enumerate() {
            *first += if is_before(*first + half - 1, lane) { half } else { 0 };
        }
        candidates -= half;
    }
    out.store(|lane| convert(firsts[lane] as u64));
}
