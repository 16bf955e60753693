//! Lesson 2: coalescing and stride.

use cuda_device::{DisjointSlice, kernel, launch_contract};

/// Where thread `i` reads, in an input whose length is a power of two. Neighbours are `stride` apart, and
/// each lap starts one further on, so every element is read once.
#[inline(always)]
pub fn place(i: usize, stride: usize, len: usize) -> usize {
    ((i * stride) & (len - 1)) + ((i * stride) >> len.trailing_zeros())
}

/// Copies from each thread's [`place`].
#[kernel]
#[launch_contract(domain = 1, block = (256, 1, 1), requires = (input.len() == out.len()))]
pub fn read_with_stride(input: &[f32], stride: usize, mut out: DisjointSlice<f32>) {
    if let Some((out, index)) = out.get_mut_indexed() {
        *out = input[place(index.get(), stride, input.len())];
    }
}
