//! Histograms, which agree with NumPy's on every sample, except that they never round an integer.
//!
//! A few blocks for each multiprocessor share out the input. Each counts in its own shared memory,
//! and adds its counts to the output at the end. Integer addition gives the same result in any order.
//! Each sample is read once, and each block adds at most once to each bin. Each segment has blocks of its own.
//!
//! | Samples | Method |
//! |---|---|
//! | Bytes | Count the 256 values, and only then find their bins |
//! | Others, in [precise](Even::is_precise) even bins | Estimate each bin, on wide loads |
//! | 64-bit integers, in [exact](EvenIntegers) even bins | Estimate each bin, and check it in integers |
//! | Others, in even bins | Estimate each bin in `f64`, and check it against its edges |
//! | Others, between listed edges | Search a tree of the edges |
//!
//! Where the bins do not fit in shared memory, that holds a cache of the commonest.

mod cache;
mod counters;
mod counting;
mod even;
mod integers;
mod listed;
mod outer_edge;
mod segments;

pub use even::Even;
pub use integers::{EvenIntegers, is_wide_integer, sign_flip};
pub use outer_edge::OuterEdge;
pub use segments::{Tree, config};

use super::search_tree::SearchTree;
use crate::array::Layout;
use crate::element::{Element, Real, bf16, convert, f16};
use crate::instances;
use crate::tuning::histogram::{
    BLOCKS, LEAST_TILED_BYTES, LOADS, LOADS_BESIDE_F64, NARROW_LOADS, NARROW_LOADS_BESIDE_F64,
    THREADS,
};
use crate::tuning::map;
use crate::tuning::search::TREE_BYTES;
use counters::{Counters, MAX_BINS};
use counting::{count_any, count_tiles, share_of};
use cuda_device::atomic::DeviceAtomicU64;
use cuda_device::ext::{LaunchConfig, Region, handle};
use cuda_device::{DisjointSlice, kernel, launch_bounds, launch_contract};
use integers::{lies_within, rounded_down};
use listed::{Listed, check_order, rounded_up};
use segments::{Output, own_samples};

/// Adds the samples that count to their bins in `out`, which has a row of bins for each segment.
///
/// # Safety
/// `even` was made for samples of type [`T::Mean`](Element::Mean).
#[kernel]
#[handle(instances::elements!())]
#[launch_bounds(THREADS, BLOCKS)]
#[launch_contract(domain = 3, block = (THREADS, 1, 1))]
pub unsafe fn histogram_even<T: Element>(
    samples: &[T],
    layout: Layout,
    even: Even,
    out: &[DeviceAtomicU64],
) {
    let bins = even.bins();
    let Some(samples) = own_samples(samples, layout) else { return };
    let out = Output { counts: out, bins };
    if size_of::<T>() > 1 && even.is_precise() && suits_tiles(samples, bins) {
        let counters = Counters::new(bins, share_of(samples));
        // SAFETY: the bins are precise for these samples, and the counters were made for them.
        unsafe { count_estimates(samples, &even, &counters) };
        return counters.drain(|bin, count| out.add(bin, count));
    }
    count_any(samples, out, &even);
}

/// The launch of [`start_even_bins`], for this many `edges` and `counts`.
pub fn start_config(edges: usize, counts: usize) -> LaunchConfig {
    LaunchConfig::covering(edges.max(counts), map::THREADS)
}

/// Writes the edges of even bins, and clears their counts. A launch of its own for the edges would add a quarter to the
/// time of a small histogram.
#[kernel]
#[handle(instances::reals!())]
#[launch_bounds(map::THREADS as u32)]
#[launch_contract(domain = 1)]
pub fn start_even_bins<R: Real>(
    even: Even,
    mut edges: DisjointSlice<R>,
    mut counts: DisjointSlice<u64>,
) {
    if let Some((edge, index)) = edges.get_mut_indexed() {
        *edge = even.edge(index.get() as u32);
    }
    if let Some((count, _)) = counts.get_mut_indexed() {
        *count = 0;
    }
}

/// Whether the bins fit in shared memory, and the blocks have enough `samples` to load them in tiles.
#[inline(always)]
fn suits_tiles<T>(samples: &[T], bins: u32) -> bool {
    bins <= MAX_BINS && share_of(samples) >= LEAST_TILED_BYTES / size_of::<T>() as u32
}

/// Counts this block's tiles by their [estimated](Even::estimate) bins.
///
/// # Safety
/// `even` is precise for samples of type [`T::Mean`](Element::Mean), and `counters` has its number of bins.
#[inline(always)]
unsafe fn count_estimates<T: Element>(samples: &[T], even: &Even, counters: &Counters) {
    let real = convert::<T, T::Mean>;
    let all_four = |[a, b, c, d]: [T; 4]| even.estimate([real(a), real(b), real(c), real(d)]);
    // There are registers for only two estimates in `f64` at a time.
    let in_pairs = |[a, b, c, d]: [T; 4]| {
        let [a, b] = even.estimate([real(a), real(b)]);
        let [c, d] = even.estimate([real(c), real(d)]);
        [a, b, c, d]
    };
    // SAFETY: a precise estimate is a bin or the number of bins, as each arm needs.
    unsafe {
        match (size_of::<T::Mean>(), size_of::<T>()) {
            (4, 2) => count_tiles::<T, NARROW_LOADS>(samples, counters, all_four),
            (4, _) => count_tiles::<T, LOADS>(samples, counters, all_four),
            (_, 2) => count_tiles::<T, NARROW_LOADS_BESIDE_F64>(samples, counters, in_pairs),
            _ => count_tiles::<T, LOADS_BESIDE_F64>(samples, counters, in_pairs),
        }
    }
}

/// Adds the samples that count, which are the bits of 64-bit integers, to their bins in `out`.
#[kernel]
#[handle]
#[launch_bounds(THREADS, BLOCKS)]
#[launch_contract(domain = 3, block = (THREADS, 1, 1))]
pub fn histogram_even_integers(
    samples: &[u64],
    layout: Layout,
    even: EvenIntegers,
    out: &[DeviceAtomicU64],
) {
    let bins = even.bins();
    let Some(samples) = own_samples(samples, layout) else { return };
    let out = Output { counts: out, bins };
    if !suits_tiles(samples, bins) {
        return count_any(samples, out, &even);
    }
    let counters = Counters::new(bins, share_of(samples));
    let bins_of = |[a, b, c, d]: [u64; 4]| [even.bin(a), even.bin(b), even.bin(c), even.bin(d)];
    // SAFETY: `bin` gives a bin or the number of bins, for which the counters were made.
    unsafe { count_tiles::<u64, LOADS_BESIDE_F64>(samples, &counters, bins_of) };
    counters.drain(|bin, count| out.add(bin, count));
}

/// Adds the samples that count to the bins between `edges`, comparing them exactly.
#[kernel]
#[handle(instances::elements!())]
#[launch_bounds(THREADS, BLOCKS)]
#[launch_contract(
    domain = 3,
    block = (THREADS, 1, 1),
    dynamic_shared_range = (4, TREE_BYTES),
    requires = (edges.len() >= 2, edges.len() <= u32::MAX + 1)
)]
pub fn histogram_edges<T: Element>(
    samples: &[T],
    layout: Layout,
    edges: &[f64],
    out: &[DeviceAtomicU64],
) {
    let bins = (edges.len() - 1) as u32;
    check_order(bins as usize, layout.status(), |i| edges[i]);
    let Some(samples) = own_samples(samples, layout) else { return };
    let out = Output { counts: out, bins };
    // SAFETY: the tree asks for fewer than `bins - 1` inner edges.
    let edge = |i: u32| rounded_up::<T::Mean>(unsafe { Region::from(edges).read(i as usize + 1) });
    // SAFETY: the whole block gets here, and its counters are not in dynamic shared memory.
    let tree = unsafe { SearchTree::build(bins - 1, edge) };
    let (low, high) = (edges[0], edges[bins as usize]);
    let is_inside = |sample| lies_within::<T>(sample, low, high);
    count_any(samples, out, &Listed { tree, bins, key: rounded_down::<T>, is_inside });
}

/// As [`histogram_edges`], for the bits of samples and edges of one 64-bit integer type, which has this
/// [`flip`](sign_flip).
#[kernel]
#[handle]
#[launch_bounds(THREADS, BLOCKS)]
#[launch_contract(
    domain = 3,
    block = (THREADS, 1, 1),
    dynamic_shared_range = (4, TREE_BYTES),
    requires = (edges.len() >= 2, edges.len() <= u32::MAX + 1)
)]
pub fn histogram_integer_edges(
    samples: &[u64],
    layout: Layout,
    edges: &[u64],
    flip: u64,
    out: &[DeviceAtomicU64],
) {
    let bins = (edges.len() - 1) as u32;
    check_order(bins as usize, layout.status(), |i| edges[i] ^ flip);
    let Some(samples) = own_samples(samples, layout) else { return };
    let out = Output { counts: out, bins };
    // SAFETY: the tree asks for fewer than `bins - 1` inner edges.
    let edge = |i: u32| unsafe { Region::from(edges).read(i as usize + 1) } ^ flip;
    // SAFETY: the whole block gets here, and its counters are not in dynamic shared memory.
    let tree = unsafe { SearchTree::build(bins - 1, edge) };
    let (key, outer) = (|bits: u64| bits ^ flip, edges[0] ^ flip..=edges[bins as usize] ^ flip);
    let is_inside = |bits| outer.contains(&key(bits));
    count_any(samples, out, &Listed { tree, bins, key, is_inside });
}
