//! Kernels that write bitmaps, in Arrow's layout: position `i` is bit `i % 8` of byte `i / 8`.
//!
//! Two threads must not write one byte, so each thread has whole bytes to itself, or uses atomics. Bits past the last
//! position that counts are zeros, up to the end of its byte.

#![forbid(unsafe_code)]

use crate::array::{Count, Fault};
use crate::element::{Element, convert};
use crate::instances;
use crate::tuning::map::THREADS;
use cuda_device::atomic::{AtomicOrdering::Relaxed, DeviceAtomicU32};
use cuda_device::ext::{Vector, handle};
use cuda_device::{DisjointSlice, kernel, launch_bounds, launch_contract, thread};

/// Sets the bit of each byte that counts and is not 0. A thread writes one word.
#[kernel]
#[handle]
#[launch_bounds(THREADS as u32)]
#[launch_contract(domain = 1)]
pub fn pack_bits(flags: &[u8], count: Count, mut words: DisjointSlice<u32>) {
    let (flags, first) = (count.trim(flags), 32 * thread::index_1d().get());
    if let Some(word) = words.get_mut(thread::index_1d()).filter(|_| first < flags.len()) {
        let halves = [0, 16].map(|half| Vector::load_padded(flags, first + half, 0));
        *word = (0..32).fold(0, |bits, i| bits | u32::from(halves[i / 16].get(i % 16) != 0) << i);
    }
}

/// Some bits, which may start at any bit of a byte.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Bits {
    /// The number of the first.
    pub first: usize,
    /// How many there are.
    pub len: usize,
}

/// Bit `i` of the output is bit `indices[i]` of the `source`. A thread writes one byte.
#[kernel]
#[handle(instances::words!())]
#[launch_bounds(THREADS as u32)]
#[launch_contract(domain = 1)]
pub fn gather_bits<I: Element>(
    source: &[u8],
    bits: Bits,
    indices: &[I],
    count: Count,
    mut out: DisjointSlice<u8>,
) {
    let (indices, first) = (count.trim(indices), 8 * thread::index_1d().get());
    let Some(out) = out.get_mut(thread::index_1d()).filter(|_| first < indices.len()) else {
        return;
    };
    let mut is_any_out_of_range = false;
    *out = (0..8).fold(0, |byte, i| {
        let Some(&index) = indices.get(first + i) else { return byte };
        let index = convert::<I, u64>(index) as usize;
        is_any_out_of_range |= index >= bits.len;
        let place = bits.first.wrapping_add(index);
        byte | (source.get(place / 8).copied().unwrap_or(0) >> (place % 8) & 1) << i
    });
    if is_any_out_of_range {
        count.status.report(Fault::IndexOutOfRange);
    }
}

/// Sets bit `indices[i]` for each index that counts, and passes over those that are out of range.
#[kernel]
#[handle]
#[launch_bounds(THREADS as u32)]
#[launch_contract(domain = 1)]
pub fn set_bits(indices: &[u32], count: Count, words: &[DeviceAtomicU32]) {
    let Some(&index) = count.trim(indices).get(thread::index_1d().get()) else { return };
    let bit = 1 << (index % 32);
    // Many threads can load a busy word at once, but would take turns to change it.
    if let Some(word) = words.get(index as usize / 32).filter(|word| word.load(Relaxed) & bit == 0)
    {
        word.fetch_or(bit, Relaxed);
    }
}
