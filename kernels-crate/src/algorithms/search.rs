//! Binary search of sorted keys, for many queries at once.
//!
//! Each query is read once, and each index is written once. A search reads one key for each bit of its segment's
//! length, and the first few of those come from the cache.
//!
//! In rows all searches take the same number of steps, with no branch. So a thread runs several side by side, and
//! their trips to memory overlap. In ragged segments the steps differ, and a thread takes one query.

#![forbid(unsafe_code)]

use crate::array::{Fault, Layout, Shape};
use crate::element::{Collation, Element, convert};
use crate::instances;
use crate::tuning::map::THREADS;
use cuda_device::ext::{LaunchConfig, Vector, Vectors};
use cuda_device::{DisjointSlice, kernel, launch_bounds, launch_contract, thread};

/// The most queries that a thread takes: a vector of 32-bit indices.
const MOST_QUERIES: usize = 4;

/// Which keys each query is compared with, and how.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Searches {
    /// The segments of the sorted keys.
    pub keys: Layout,
    /// As many segments of the queries. Each is searched for in the segment of keys that has its number.
    pub queries: Layout,
    /// The order of the keys.
    pub collation: Collation,
    /// Whether a query goes after the keys that equal it.
    pub counts_ties: bool,
}

impl Searches {
    /// Whether there is a `key`, and it goes before `query`.
    #[inline(always)]
    fn is_before<K: Element>(&self, key: Option<&K>, query: K) -> bool {
        let query = self.collation.rank(query);
        let key = key.map(|&key| self.collation.rank(key));
        key.is_some_and(|key| (key < query) | ((key == query) & self.counts_ties))
    }
}

/// For each query that counts, how many keys of its row go before it. Both layouts are rows.
///
/// It is launched as a [map](super::map::config).
#[kernel(handle, instances::indices_and_widths!())]
#[launch_bounds(THREADS)]
#[launch_contract(domain = 1, requires = (queries.len() == out.len()))]
pub fn search_sorted<I: Element, K: Element>(
    searches: Searches,
    sorted: &[K],
    queries: &[K],
    mut out: DisjointSlice<I, Vectors>,
) {
    let sorted = searches.keys.count.trim(sorted);
    out.truncate(searches.queries.count.of(out.len()));
    let Some(out) = out.thread_vector(thread::index_1d()) else { return };
    let queries = out.load(queries);

    // Find each query's row of keys. A flat array is spared the division.
    let Shape { outer: rows, along: width, .. } = searches.keys.shape;
    let row = |lane| (out.position(lane) / searches.queries.shape.along.max(1)).min(rows);
    let starts: [_; MOST_QUERIES] =
        core::array::from_fn(|lane| if rows > 1 { row(lane) * width } else { 0 });

    // Each answer is one of the `candidates`, from its `first` on.
    let mut firsts = [0; MOST_QUERIES];
    let mut candidates = width.min(sorted.len()) + 1;
    while candidates > 1 {
        let half = candidates / 2;
        for (lane, first) in firsts[..Vector::<I>::LANES].iter_mut().enumerate() {
            let key = sorted.get(starts[lane] + (*first + half - 1));
            *first += if searches.is_before(key, queries.get(lane)) { half } else { 0 };
        }
        candidates -= half;
    }
    out.store(|lane| convert(firsts[lane] as u64));
}

/// The launch of [`search_segments`]: a thread for each query, and one to check the offsets of each segment.
pub fn segments_config(segments: usize, queries: usize) -> LaunchConfig {
    LaunchConfig::covering(queries.max(segments), THREADS)
}

/// [`search_sorted`] where either layout is ragged. Nothing is written for a query that lies in no segment.
#[kernel(handle, instances::indices_and_widths!())]
#[launch_bounds(THREADS)]
#[launch_contract(domain = 1, requires = (queries.len() == out.len()))]
pub fn search_segments<I: Element, K: Element>(
    searches: Searches,
    sorted: &[K],
    queries: &[K],
    mut out: DisjointSlice<I>,
) {
    let (of_keys, of_queries) = (searches.keys.segments(), searches.queries.segments());
    let thread = thread::index_1d().get();
    if thread < of_keys.shape.outer && of_keys.get(thread).and(of_queries.get(thread)).is_none() {
        searches.keys.status().report(Fault::BadOffsets);
    }

    // Find the query's segment of keys.
    let Some(out) = out.get_mut(thread::index_1d()) else { return };
    let segment = of_queries.holding(thread);
    if segment >= of_keys.shape.outer || !of_queries.range(segment).contains(&thread) {
        return;
    }
    let keys = of_keys.range(segment);
    let query = queries[thread];

    // The answer is one of the `candidates`, from the `first` on.
    let mut first = keys.start;
    let mut candidates = keys.len() + 1;
    while candidates > 1 {
        let half = candidates / 2;
        first += if searches.is_before(sorted.get(first + half - 1), query) { half } else { 0 };
        candidates -= half;
    }
    *out = convert((first - keys.start) as u64);
}
