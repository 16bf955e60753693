//! Histograms, which agree with NumPy's on every sample, except that they never round an integer.
//!
//! A few blocks for each multiprocessor share out the input. Each counts in its own shared memory,
//! and adds its counts to the output at the end. Integer addition gives the same result in any order.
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

pub use even::Even;
pub use integers::{EvenIntegers, is_wide_integer, sign_flip};
pub use outer_edge::OuterEdge;

use crate::collective::Tile;
use crate::each_element;
use crate::element::{Element, bf16, convert, f16};
use crate::fault::{self, Fault};
use counters::{Counters, MAX_BINS};
use counting::{add, count_any, count_tiles, grid_share};
use cuda_device::atomic::{DeviceAtomicU32, DeviceAtomicU64};
use cuda_device::ext::LaunchConfig;
use cuda_device::{kernel, launch_bounds, launch_contract};
use integers::Unrounded;

const THREADS: usize = 512;
/// The 16-byte loads that each thread has in flight. Estimates in `f64` leave registers for fewer.
const ROWS: usize = 8;
/// The blocks on one multiprocessor. This allows 64 registers.
const BLOCKS: usize = 2;

/// The launch for `len` samples, on a device with this many multiprocessors.
pub fn config<T: Element>(len: usize, processors: usize) -> LaunchConfig {
    // A block's counters have 32 bits.
    let blocks = (processors * BLOCKS).max(len.div_ceil(1 << 31));
    LaunchConfig::new(blocks.min(len.div_ceil(Tile::<T, THREADS, ROWS>::LEN)).max(1), THREADS)
}

/// Adds the [counted](fault::counted) samples to their bins in `out`.
///
/// # Safety
/// `even` was made for samples of type [`T::Mean`](Element::Mean).
#[kernel(each_element!())]
#[launch_bounds(THREADS, BLOCKS)]
#[launch_contract(domain = 1, block = (THREADS, 1, 1))]
pub unsafe fn histogram_even<T: Element>(
    samples: &[T],
    count: &[u64],
    status: &[DeviceAtomicU32],
    even: Even,
    out: &[DeviceAtomicU64],
) {
    let (samples, bins) = (&samples[..fault::counted(samples.len(), count, status)], even.bins());
    let real = convert::<T, T::Mean>;
    if size_of::<T>() > 1 && even.is_precise() && bins <= MAX_BINS {
        let counters = Counters::new(bins);
        let estimate = |[a, b, c, d]: [T; 4]| even.estimate([real(a), real(b), real(c), real(d)]);
        let in_pairs = |[a, b, c, d]: [T; 4]| {
            let ([a, b], [c, d]) =
                (even.estimate([real(a), real(b)]), even.estimate([real(c), real(d)]));
            [a, b, c, d]
        };
        // SAFETY: a precise estimate is a bin, or their number.
        unsafe {
            match size_of::<T::Mean>() {
                4 => count_tiles::<T, ROWS>(samples, &counters, estimate),
                _ if size_of::<T>() == 2 => count_tiles::<T, 2>(samples, &counters, in_pairs),
                _ => count_tiles::<T, { ROWS / 2 }>(samples, &counters, in_pairs),
            }
        }
        return counters.drain(|bin, count| add(out, bin, count));
    }
    count_any(samples, bins, out, |sample| match even.is_precise() {
        true => Some(even.estimate([real(sample)])[0]).filter(|&bin| bin < bins),
        false if is_wide_integer::<T>() => {
            search(Unrounded::of(sample), bins, |i| Unrounded::of(even.edge::<f64>(i)))
        }
        false => search(real(sample), bins, |i| even.edge(i)),
    });
}

/// Adds the [counted](fault::counted) samples, which are the bits of 64-bit integers, to their bins in
/// `out`.
#[kernel]
#[launch_bounds(THREADS, BLOCKS)]
#[launch_contract(domain = 1, block = (THREADS, 1, 1))]
pub fn histogram_even_integers(
    samples: &[u64],
    count: &[u64],
    status: &[DeviceAtomicU32],
    even: EvenIntegers,
    out: &[DeviceAtomicU64],
) {
    let (samples, bins) = (&samples[..fault::counted(samples.len(), count, status)], even.bins());
    if bins > MAX_BINS {
        return count_any(samples, bins, out, |bits| {
            Some(even.bin(bits)).filter(|&bin| bin < bins)
        });
    }
    let counters = Counters::new(bins);
    let bins_of = |[a, b, c, d]: [u64; 4]| [even.bin(a), even.bin(b), even.bin(c), even.bin(d)];
    // SAFETY: `bin` gives a bin, or their number.
    unsafe { count_tiles::<u64, { ROWS / 2 }>(samples, &counters, bins_of) };
    counters.drain(|bin, count| add(out, bin, count));
}

/// Adds the [counted](fault::counted) samples to the bins between `edges`, comparing them exactly.
#[kernel(each_element!())]
#[launch_bounds(THREADS, BLOCKS)]
#[launch_contract(
    domain = 1,
    block = (THREADS, 1, 1),
    requires = (edges.len() == out.len() + 1, out.len() >= 1, out.len() <= u32::MAX)
)]
pub fn histogram_edges<T: Element>(
    samples: &[T],
    count: &[u64],
    status: &[DeviceAtomicU32],
    edges: &[f64],
    out: &[DeviceAtomicU64],
) {
    check_order(out.len(), status, |i| edges[i]);
    let (samples, bins) =
        (&samples[..fault::counted(samples.len(), count, status)], out.len() as u32);
    count_any(samples, bins, out, |sample| match is_wide_integer::<T>() {
        true => search(Unrounded::of(sample), bins, |i| Unrounded::of(edges[i as usize])),
        false => search(convert(sample), bins, |i| edges[i as usize]),
    });
}

/// As [`histogram_edges`], for the bits of samples and edges of one 64-bit integer type, which has this
/// [`flip`](sign_flip).
#[kernel]
#[launch_bounds(THREADS, BLOCKS)]
#[launch_contract(
    domain = 1,
    block = (THREADS, 1, 1),
    requires = (edges.len() == out.len() + 1, out.len() >= 1, out.len() <= u32::MAX)
)]
pub fn histogram_integer_edges(
    samples: &[u64],
    count: &[u64],
    status: &[DeviceAtomicU32],
    edges: &[u64],
    flip: u64,
    out: &[DeviceAtomicU64],
) {
    check_order(out.len(), status, |i| edges[i] ^ flip);
    let (samples, bins) =
        (&samples[..fault::counted(samples.len(), count, status)], out.len() as u32);
    count_any(samples, bins, out, |bits| search(bits ^ flip, bins, |i| edges[i as usize] ^ flip));
}

/// Reports a fault if the edges of `bins` bins fall anywhere, or one is a NaN.
#[inline(always)]
fn check_order<E: PartialOrd>(bins: usize, status: &[DeviceAtomicU32], edge: impl Fn(usize) -> E) {
    grid_share(bins, |bin| {
        if edge(bin).partial_cmp(&edge(bin + 1)).is_none_or(|order| order.is_gt()) {
            Fault::EdgesOutOfOrder.report(status);
        }
    });
}

/// The last of `bins` bins whose lower edge is not above `sample`, if it lies within the outer edges.
#[inline(always)]
fn search<E: PartialOrd>(sample: E, bins: u32, edge: impl Fn(u32) -> E) -> Option<u32> {
    let (mut bin, mut candidates) = (0, bins);
    while candidates > 1 {
        let half = candidates / 2;
        if edge(bin + half) <= sample {
            bin += half;
        }
        candidates -= half;
    }
    (edge(0) <= sample && sample <= edge(bins)).then_some(bin)
}
