//! Binary search of sorted keys, for many queries at once.
//!
//! Each query is read once, and each index is written once. A search reads one key for each bit of its segment's
//! length.
//!
//! A row with many queries has blocks of its own, which keep the first of those keys in a
//! tree in shared memory. Otherwise a thread takes one query at a time, and reads global memory.

use super::search_tree::{self, SearchTree};
use crate::array::{Fault, Layout, Shape};
use crate::element::{Accumulator, Collation, Element, Rank, convert};
use crate::instances;
use crate::tuning::map;
use crate::tuning::search::{FEW_THREADS, LEAST_QUERIES, SEARCHES, THREADS, TREE_BYTES, blocks};
use cuda_device::ext::{LaunchConfig, Region, handle};
use cuda_device::{DisjointSlice, kernel, launch_bounds, launch_contract, thread};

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
    /// The query as a bound on ranks, so that a step of its search is one comparison.
    #[inline(always)]
    fn bound<K: Element>(&self, query: K) -> Bound<K> {
        let rank = self.collation.rank(query);
        let step = u32::from(self.counts_ties);
        Bound {
            rank: rank.plus(convert(step)),
            is_past_all: self.counts_ties & (rank == Collation::last::<K>()),
        }
    }
}

/// The keys that go before a query are those below a `rank`, unless the query `is_past_all` ranks.
#[derive(Clone, Copy)]
struct Bound<K: Element> {
    rank: Rank<K>,
    is_past_all: bool,
}

/// Whether [`search_sorted`] takes keys and queries of these shapes. If not, [`search_segments`] does.
pub fn suits_trees(keys: Shape, queries: Shape) -> bool {
    let has_many_queries = queries.outer == 1 || queries.along >= LEAST_QUERIES;
    !keys.is_ragged() && !queries.is_ragged() && keys.along < u32::MAX as usize && has_many_queries
}

/// The launch of [`search_sorted`] for keys of `size` bytes, on a device with this many multiprocessors. Each row has
/// the same number of blocks.
pub fn config(keys: Shape, queries: Shape, size: usize, processors: usize) -> LaunchConfig {
    let is_small = queries.len <= processors * THREADS || queries.along <= THREADS;
    let threads = if is_small { FEW_THREADS } else { THREADS };
    let resident = processors * blocks(size) * THREADS / threads;
    let in_row = (resident / queries.outer.max(1)).max(1).min(queries.along.div_ceil(threads));
    let searches = queries.along.div_ceil(in_row.max(1)).max(threads);
    LaunchConfig::new(in_row * queries.outer, threads).with_shared_bytes(search_tree::shared_bytes(
        keys.along,
        size.max(4),
        searches,
    ))
}

/// For each query that counts, how many keys of its row go before it.
///
/// # Safety
/// The shapes [suit trees](suits_trees), and have as many rows. The blocks are a multiple of those.
#[kernel]
#[handle(instances::indices_and_widths!())]
#[launch_bounds(THREADS, blocks(size_of::<K>()))]
#[launch_contract(
    domain = 1,
    dynamic_shared_range = (4, TREE_BYTES),
    requires = (queries.len() == out.len())
)]
pub unsafe fn search_sorted<I: Element, K: Element>(
    searches: Searches,
    sorted: &[K],
    queries: &[K],
    out: DisjointSlice<I>,
) {
    let (block, threads) = (thread::blockIdx_x(), thread::blockDim_x() as usize);
    let in_row = (thread::gridDim_x() / (searches.keys.shape.outer as u32).max(1)).max(1);
    let row = (block / in_row) as usize;
    let keys = &sorted[searches.keys.segments().row(row)];
    let positions = searches.queries.segments().row(row);
    let start = positions.start + (block % in_row) as usize * threads;
    if start >= positions.end {
        return;
    }

    // SAFETY: the tree asks only for keys below the length that it is given.
    let rank = |i: u32| searches.collation.rank(unsafe { Region::from(keys).read(i as usize) });
    // SAFETY: the whole block has this row, which is short enough.
    let tree = unsafe { SearchTree::build(keys.len() as u32, rank) };
    let share = Share { queries, out: Region::from(out), stride: in_row as usize * threads };
    let mut first = start + thread::threadIdx_x() as usize;
    // SAFETY: each position lies in the row, and the stride keeps the threads of its blocks apart.
    unsafe {
        while first + (SEARCHES - 1) * share.stride < positions.end {
            share.search::<SEARCHES>(&searches, &tree, keys.len() as u32, first);
            first += SEARCHES * share.stride;
        }
        while first < positions.end {
            share.search::<1>(&searches, &tree, keys.len() as u32, first);
            first += share.stride;
        }
    }
}

/// The queries and the results, of which a thread takes one in every `stride`.
struct Share<'a, I, K> {
    queries: &'a [K],
    out: Region<I>,
    stride: usize,
}

impl<I: Element, K: Element> Share<'_, I, K> {
    /// Searches a `tree` over `len` keys for `N` queries, from the `first` on.
    ///
    /// # Safety
    /// Their positions are in both arrays, and are this thread's own.
    #[inline(always)]
    unsafe fn search<const N: usize>(
        &self,
        searches: &Searches,
        tree: &SearchTree<Rank<K>, impl Fn(u32) -> Rank<K>>,
        len: u32,
        first: usize,
    ) {
        let position = |search: usize| first + search * self.stride;
        let bounds: [Bound<K>; N] = core::array::from_fn(|search| {
            // SAFETY: the caller keeps the position within the queries.
            searches.bound(unsafe { Region::from(self.queries).read(position(search)) })
        });
        let counts = tree.count_before::<N>(|search, rank| rank < bounds[search].rank);
        for (search, &count) in counts.iter().enumerate() {
            let count = if bounds[search].is_past_all { len } else { count };
            // SAFETY: the position is in the output, and no other thread has it.
            unsafe { self.out.write(position(search), convert(count)) };
        }
    }
}

/// The launch of [`search_segments`]: a thread for each query, and one to check the offsets of each segment.
pub fn segments_config(segments: usize, queries: usize) -> LaunchConfig {
    LaunchConfig::covering(queries.max(segments), map::THREADS)
}

/// [`search_sorted`] for any layouts, with no tree. Nothing is written for a query that lies in no segment.
#[kernel]
#[handle(instances::indices_and_widths!())]
#[launch_bounds(map::THREADS as u32)]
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
    let bound = searches.bound(queries[thread]);
    let is_before = |&key| bound.is_past_all | (searches.collation.rank::<K>(key) < bound.rank);

    // The answer is one of the `candidates`, from the `first` on.
    let mut first = keys.start;
    let mut candidates = keys.len() + 1;
    while candidates > 1 {
        let half = candidates / 2;
        first += if sorted.get(first + half - 1).is_some_and(is_before) { half } else { 0 };
        candidates -= half;
    }
    *out = convert((first - keys.start) as u64);
}
