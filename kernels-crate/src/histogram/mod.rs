//! Histograms, which agree with NumPy's on every sample.
//!
//! A few blocks for each multiprocessor share out the input. Each counts in its own shared memory,
//! and adds its counts to the output at the end. Integer addition gives the same result in any order.
//!
//! | Samples | Method |
//! |---|---|
//! | Bytes | Count the 256 values, and only then find their bins |
//! | Others, in [precise](Even::is_precise) even bins | Estimate each bin, on wide loads |
//! | The rest | Search the edges |
//!
//! Bins that do not fit in shared memory are counted straight in the output.

mod counters;
mod even;

pub use even::Even;

use crate::collective::Tile;
use crate::each_element;
use crate::element::{Element, Real, bf16, convert, f16};
use crate::fault::{self, Fault};
use counters::{Counters, MAX_BINS};
use cuda_device::atomic::AtomicOrdering::Relaxed;
use cuda_device::atomic::{DeviceAtomicU32, DeviceAtomicU64};
use cuda_device::ext::{LaunchConfig, Vector};
use cuda_device::{kernel, launch_bounds, launch_contract, thread};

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
        false => search(real(sample), bins, |i| even.edge(i)),
    });
}

/// Adds the [counted](fault::counted) samples to the bins between `edges`, comparing them as `f64`.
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
    grid_share(out.len(), |bin| {
        if edges[bin].partial_cmp(&edges[bin + 1]).is_none_or(|order| order.is_gt()) {
            Fault::EdgesOutOfOrder.report(status);
        }
    });
    let (samples, bins) =
        (&samples[..fault::counted(samples.len(), count, status)], out.len() as u32);
    count_any(samples, bins, out, |sample| search(convert(sample), bins, |i| edges[i as usize]));
}

/// The last of `bins` bins whose lower edge is not above `sample`, if it lies within the outer edges.
#[inline(always)]
fn search<R: Real>(sample: R, bins: u32, edge: impl Fn(u32) -> R) -> Option<u32> {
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

/// Counts with a `bin_of` that may be slow, for any number of `bins`.
#[inline(always)]
fn count_any<T: Element>(
    samples: &[T],
    bins: u32,
    out: &[DeviceAtomicU64],
    bin_of: impl Fn(T) -> Option<u32>,
) {
    if size_of::<T>() == 1 {
        let counters = Counters::new(256);
        let value = |byte| u32::from(convert::<T, u8>(byte));
        // SAFETY: a byte is below 256.
        unsafe {
            count_tiles::<T, ROWS>(samples, &counters, |[a, b, c, d]| {
                [value(a), value(b), value(c), value(d)]
            })
        };
        counters.drain(|byte, count| bin_of(convert(byte)).map_or((), |bin| add(out, bin, count)));
    } else if bins <= MAX_BINS {
        let counters = Counters::new(bins);
        // SAFETY: it is at most the number of bins.
        let count = |bin: Option<u32>| unsafe { counters.add(bin.unwrap_or(bins).min(bins), 1) };
        grid_share(samples.len(), |i| count(bin_of(samples[i])));
        counters.drain(|bin, count| add(out, bin, count));
    } else {
        // Additions to one address take turns, so a thread saves up a streak of them.
        let (mut streak_bin, mut streak) = (0, 0);
        grid_share(samples.len(), |i| {
            if let Some(bin) = bin_of(samples[i]) {
                if bin != streak_bin {
                    add(out, streak_bin, core::mem::take(&mut streak));
                }
                (streak_bin, streak) = (bin, streak + 1);
            }
        });
        add(out, streak_bin, streak);
    }
}

/// Counts this block's tiles, at the speed of memory, four samples at a time.
///
/// # Safety
/// `bins_of` gives nothing above the number of bins.
#[inline(always)]
unsafe fn count_tiles<T: Element, const ROWS: usize>(
    samples: &[T],
    counters: &Counters,
    bins_of: impl Fn([T; 4]) -> [u32; 4],
) {
    let (tiles, lanes) =
        (samples.len().div_ceil(Tile::<T, THREADS, ROWS>::LEN), Vector::<T>::LANES);
    let mut tile = thread::blockIdx_x() as usize;
    while tile < tiles {
        let loaded = Tile::<T, THREADS, ROWS>::load_striped(samples, tile, T::zeroed());
        for group in 0..ROWS * lanes / 4 {
            let sample = |i| loaded.get((4 * group + i) / lanes, (4 * group + i) % lanes);
            for &bin in &bins_of([sample(0), sample(1), sample(2), sample(3)]) {
                // SAFETY: the caller's.
                unsafe { counters.add(bin, 1) };
            }
        }
        // Taking the padding out again is cheaper than asking of each sample whether it is padding.
        if tile == tiles - 1 && thread::threadIdx_x() == 0 {
            let padding = (tiles * Tile::<T, THREADS, ROWS>::LEN - samples.len()) as u32;
            // SAFETY: the caller's.
            unsafe { counters.add(bins_of([T::zeroed(); 4])[0], padding.wrapping_neg()) };
        }
        tile += thread::gridDim_x() as usize;
    }
}

#[inline(always)]
fn add(out: &[DeviceAtomicU64], bin: u32, count: u32) {
    if count != 0 {
        out[bin as usize].fetch_add(count.into(), Relaxed);
    }
}

/// Calls `step` for this thread's share of the numbers below `end`.
#[inline(always)]
fn grid_share(end: usize, mut step: impl FnMut(usize)) {
    let mut i = thread::blockIdx_x() as usize * THREADS + thread::threadIdx_x() as usize;
    while i < end {
        step(i);
        i += thread::gridDim_x() as usize * THREADS;
    }
}
