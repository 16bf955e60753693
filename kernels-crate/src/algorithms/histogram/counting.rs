//! The loops that share out the samples and count them, whatever finds their bins.

use super::counters::{Counters, MAX_BINS};
use super::segments::Output;
use crate::collective::Tile;
use crate::element::{Element, convert};
use crate::tuning::histogram::{LOADS, THREADS};
use cuda_device::ext::{Vector, opaque};
use cuda_device::thread;

/// Counts with a `bin_of` that may be slow, for any number of bins.
#[inline(always)]
pub fn count_any<T: Element>(samples: &[T], out: Output, bin_of: impl Fn(T) -> Option<u32>) {
    if size_of::<T>() == 1 {
        count_bytes(samples, out, bin_of);
    } else if out.bins <= MAX_BINS {
        count_in_shared_memory(samples, out, bin_of);
    } else {
        count_in_output(samples, out, bin_of);
    }
}

/// Counts each of the 256 values of a byte, and only then finds the bin of each value.
#[inline(always)]
fn count_bytes<T: Element>(samples: &[T], out: Output, bin_of: impl Fn(T) -> Option<u32>) {
    let counters = Counters::new(256);
    let value = |byte| u32::from(convert::<T, u8>(byte));
    let values = |[a, b, c, d]: [T; 4]| [value(a), value(b), value(c), value(d)];
    // SAFETY: a byte is below 256, which is the number of counters.
    unsafe { count_tiles::<T, LOADS>(samples, &counters, values) };
    counters.drain(|byte, count| bin_of(convert(byte)).map_or((), |bin| out.add(bin, count)));
}

/// Counts one sample at a time, in the block's own counters.
#[inline(always)]
fn count_in_shared_memory<T: Element>(
    samples: &[T],
    out: Output,
    bin_of: impl Fn(T) -> Option<u32>,
) {
    let bins = out.bins;
    let counters = Counters::new(bins);
    grid_share(samples.len(), |i| {
        let bin = bin_of(samples[i]).unwrap_or(bins).min(bins);
        // SAFETY: the bin has just been limited to the number of bins.
        unsafe { counters.add(bin, 1) };
    });
    counters.drain(|bin, count| out.add(bin, count));
}

/// Counts straight in the output. Additions to one address take turns, so a thread saves up a streak of them.
#[inline(always)]
fn count_in_output<T: Element>(samples: &[T], out: Output, bin_of: impl Fn(T) -> Option<u32>) {
    let mut streak_bin = 0;
    let mut streak = 0;
    grid_share(samples.len(), |i| {
        if let Some(bin) = bin_of(samples[i]) {
            if bin != streak_bin {
                out.add(streak_bin, core::mem::take(&mut streak));
            }
            streak_bin = bin;
            streak += 1;
        }
    });
    out.add(streak_bin, streak);
}

/// Counts this block's tiles, at the speed of memory, four samples at a time. A thread has `ROWS` loads in flight.
///
/// # Safety
/// `bins_of` gives nothing above the number of bins.
#[inline(always)]
pub unsafe fn count_tiles<T: Element, const ROWS: usize>(
    samples: &[T],
    counters: &Counters,
    bins_of: impl Fn([T; 4]) -> [u32; 4],
) {
    let tiles = samples.len().div_ceil(Tile::<T, THREADS, ROWS>::LEN) as u32;
    let lanes = Vector::<T>::LANES;
    let mut tile = thread::blockIdx_x();
    while tile < tiles {
        // Left to itself, LLVM would carry each address and length from turn to turn, and run out of registers.
        let loaded =
            Tile::<T, THREADS, ROWS>::load_striped(samples, opaque(tile) as usize, T::zeroed());
        for group in 0..ROWS * lanes / 4 {
            let sample = |i| loaded.get((4 * group + i) / lanes, (4 * group + i) % lanes);
            for &bin in &bins_of([sample(0), sample(1), sample(2), sample(3)]) {
                // SAFETY: the caller keeps `bins_of` within the number of bins, as `add` needs.
                unsafe { counters.add(bin, 1) };
            }
        }
        tile += thread::gridDim_x();
    }
    // The last tile's block takes its padding out again, which is cheaper than asking of each sample whether it is any.
    if tile + 1 == tiles + thread::gridDim_x() && thread::threadIdx_x() == 0 {
        let padding = samples.len().wrapping_neg() % Tile::<T, THREADS, ROWS>::LEN;
        // SAFETY: this bin comes from `bins_of` too.
        unsafe { counters.add(bins_of([T::zeroed(); 4])[0], (padding as u32).wrapping_neg()) };
    }
}

/// Calls `step` for this thread's share of the numbers below `end`.
#[inline(always)]
pub fn grid_share(end: usize, mut step: impl FnMut(usize)) {
    let mut i = thread::blockIdx_x() as usize * THREADS + thread::threadIdx_x() as usize;
    while i < end {
        step(i);
        i += thread::gridDim_x() as usize * THREADS;
    }
}
