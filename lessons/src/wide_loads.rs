//! Lesson 3: alignment and wide loads.

use cuda_device::{DisjointSlice, kernel, launch_contract};

/// Four words that promise only a word's alignment.
pub type Words = [u32; 4];

/// Each thread copies one `T`.
#[kernel]
#[launch_contract(domain = 1, block = (256, 1, 1), requires = (input.len() == out.len()))]
pub fn copy<T: Copy>(input: &[T], mut out: DisjointSlice<T>) {
    if let Some((out, index)) = out.get_mut_indexed() {
        *out = input[index.get()];
    }
}
