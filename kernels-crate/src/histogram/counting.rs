//! The loops that share out the samples and count them, whatever finds their bins.

use super::counters::{Counters, MAX_BINS};
use super::{ROWS, THREADS};
use crate::collective::Tile;
use crate::element::{Element, convert};
use cuda_device::atomic::AtomicOrdering::Relaxed;
use cuda_device::atomic::DeviceAtomicU64;
use cuda_device::ext::Vector;
use cuda_device::thread;

/// Counts with a `bin_of` that may be slow, for any number of `bins`.
#[inline(always)]
pub fn count_any<T: Element>(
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
pub unsafe fn count_tiles<T: Element, const ROWS: usize>(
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
pub fn add(out: &[DeviceAtomicU64], bin: u32, count: u32) {
    if count != 0 {
        out[bin as usize].fetch_add(count.into(), Relaxed);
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
