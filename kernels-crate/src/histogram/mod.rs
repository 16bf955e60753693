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
const ROWS: usize = 4;
/// The blocks on one multiprocessor. This allows 64 registers.
const BLOCKS: usize = 2;

type Samples<T> = Tile<T, THREADS, ROWS>;

/// The launch for `len` samples, on a device with this many multiprocessors.
pub fn config<T: Element>(len: usize, processors: usize) -> LaunchConfig {
    // A block's counters have 32 bits.
    let blocks = (processors * BLOCKS).max(len.div_ceil(1 << 31));
    LaunchConfig::new(blocks.min(len.div_ceil(Samples::<T>::LEN)).max(1), THREADS)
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
    let estimate = |sample: T| even.estimate::<T::Mean>(convert(sample));
    if size_of::<T>() > 1 && even.is_precise() && bins <= MAX_BINS {
        let counters = Counters::new(bins);
        // SAFETY: a precise estimate is a bin.
        unsafe { count_tiles(samples, &counters, estimate) };
        return counters.drain(|bin, count| add(out, bin, count));
    }
    let searched = |sample: T| search::<T::Mean>(convert(sample), bins, |i| even.edge(i));
    count_any(samples, bins, out, |sample| {
        if even.is_precise() { estimate(sample) } else { searched(sample) }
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
        // SAFETY: a byte is below 256.
        unsafe { count_tiles(samples, &counters, |byte| Some(convert::<T, u8>(byte).into())) };
        counters.drain(|byte, count| bin_of(convert(byte)).map_or((), |bin| add(out, bin, count)));
    } else if bins <= MAX_BINS {
        let counters = Counters::new(bins);
        // SAFETY: it is checked to be a bin.
        grid_share(samples.len(), |i| {
            bin_of(samples[i])
                .filter(|&bin| bin < bins)
                .map_or((), |bin| unsafe { counters.add(bin, 1) })
        });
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

/// Counts this block's tiles, at the speed of memory.
///
/// # Safety
/// `bin_of` gives only bins of `counters`.
#[inline(always)]
unsafe fn count_tiles<T: Element>(
    samples: &[T],
    counters: &Counters,
    bin_of: impl Fn(T) -> Option<u32>,
) {
    // SAFETY: the caller's.
    let tally =
        |sample, amount| bin_of(sample).map_or((), |bin| unsafe { counters.add(bin, amount) });
    let (tiles, mut tile) =
        (samples.len().div_ceil(Samples::<T>::LEN), thread::blockIdx_x() as usize);
    while tile < tiles {
        let loaded = Samples::load_striped(samples, tile, T::zeroed());
        for row in 0..ROWS {
            (0..Vector::<T>::LANES).for_each(|lane| tally(loaded.get(row, lane), 1));
        }
        // Taking the padding out again is cheaper than asking of each sample whether it is padding.
        if tile == tiles - 1 && thread::threadIdx_x() == 0 {
            tally(T::zeroed(), samples.len().wrapping_sub(tiles * Samples::<T>::LEN) as u32);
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
