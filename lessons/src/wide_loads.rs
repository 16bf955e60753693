//! Lesson 3: alignment and wide loads.

use crate::THREADS;
use cuda_device::vector::U32x4;
use cuda_device::{DisjointSlice, kernel, launch_contract};

/// Four words that promise only a word's alignment.
pub type Words = [u32; 4];

/// Each thread copies one `T`.
#[kernel(u8, u32, Words, U32x4)]
#[launch_contract(domain = 1, block = (THREADS, 1, 1), requires = (input.len() == out.len()))]
pub fn copy<T: Copy>(input: &[T], mut out: DisjointSlice<T>) {
    if let Some((out, index)) = out.get_mut_indexed() {
        *out = input[index.get()];
    }
}
