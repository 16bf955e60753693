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
//! | The rest | Search the edges |
//!
//! Bins that do not fit in shared memory are counted straight in the output.

mod counters;
mod counting;
mod even;
mod integers;
mod outer_edge;
mod segments;

pub use even::Even;
pub use integers::{EvenIntegers, is_wide_integer, sign_flip};
pub use outer_edge::OuterEdge;
pub use segments::config;

use crate::array::{Fault, Layout, Status};
use crate::element::{Element, bf16, convert, f16};
use crate::instances;
use crate::tuning::histogram::{
    BLOCKS, LOADS, LOADS_BESIDE_F64, NARROW_LOADS, NARROW_LOADS_BESIDE_F64, THREADS,
};
use counters::{Counters, MAX_BINS};
use counting::{count_any, count_tiles, grid_share};
use cuda_device::atomic::DeviceAtomicU64;
use cuda_device::{kernel, launch_bounds, launch_contract, thread};
use integers::Unrounded;
use segments::{Output, own_samples};

/// Adds the samples that count to their bins in `out`, which has a row of bins for each segment.
///
/// # Safety
/// `even` was made for samples of type [`T::Mean`](Element::Mean).
#[kernel(handle, instances::elements!())]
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
    if size_of::<T>() > 1 && even.is_precise() && bins <= MAX_BINS {
        let counters = Counters::new(bins);
        // SAFETY: the bins are precise for these samples, and the counters were made for them.
        unsafe { count_estimates(samples, &even, &counters) };
        return counters.drain(|bin, count| out.add(bin, count));
    }
    let real = convert::<T, T::Mean>;
    count_any(samples, out, |sample| match even.is_precise() {
        true => Some(even.estimate([real(sample)])[0]).filter(|&bin| bin < bins),
        false if is_wide_integer::<T>() => {
            search(Unrounded::of(sample), bins, |i| Unrounded::of(even.edge::<f64>(i)))
        }
        false => search(real(sample), bins, |i| even.edge(i)),
    });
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
#[kernel(handle)]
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
    if bins > MAX_BINS {
        return count_any(samples, out, |bits| Some(even.bin(bits)).filter(|&bin| bin < bins));
    }
    let counters = Counters::new(bins);
    let bins_of = |[a, b, c, d]: [u64; 4]| [even.bin(a), even.bin(b), even.bin(c), even.bin(d)];
    // SAFETY: `bin` gives a bin or the number of bins, for which the counters were made.
    unsafe { count_tiles::<u64, LOADS_BESIDE_F64>(samples, &counters, bins_of) };
    counters.drain(|bin, count| out.add(bin, count));
}

/// Adds the samples that count to the bins between `edges`, comparing them exactly.
#[kernel(handle, instances::elements!())]
#[launch_bounds(THREADS, BLOCKS)]
#[launch_contract(
    domain = 3,
    block = (THREADS, 1, 1),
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
    count_any(samples, out, |sample| match is_wide_integer::<T>() {
        true => search(Unrounded::of(sample), bins, |i| Unrounded::of(edges[i as usize])),
        false => search(convert(sample), bins, |i| edges[i as usize]),
    });
}

/// As [`histogram_edges`], for the bits of samples and edges of one 64-bit integer type, which has this
/// [`flip`](sign_flip).
#[kernel(handle)]
#[launch_bounds(THREADS, BLOCKS)]
#[launch_contract(
    domain = 3,
    block = (THREADS, 1, 1),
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
    count_any(samples, out, |bits| search(bits ^ flip, bins, |i| edges[i as usize] ^ flip));
}

/// Reports a fault if the edges of `bins` bins fall anywhere, or one is a NaN. The first segment's blocks check them.
#[inline(always)]
fn check_order<E: PartialOrd>(bins: usize, status: Status, edge: impl Fn(usize) -> E) {
    let is_first = thread::blockIdx_y() == 0 && thread::blockIdx_z() == 0;
    grid_share(if is_first { bins } else { 0 }, |bin| {
        if edge(bin).partial_cmp(&edge(bin + 1)).is_none_or(|order| order.is_gt()) {
            status.report(Fault::EdgesOutOfOrder);
        }
    });
}

/// The last of `bins` bins whose lower edge is not above `sample`, if it lies within the outer edges.
#[inline(always)]
fn search<E: PartialOrd>(sample: E, bins: u32, edge: impl Fn(u32) -> E) -> Option<u32> {
    let mut bin = 0;
    let mut candidates = bins;
    while candidates > 1 {
        let half = candidates / 2;
        if edge(bin + half) <= sample {
            bin += half;
        }
        candidates -= half;
    }
    (edge(0) <= sample && sample <= edge(bins)).then_some(bin)
}
