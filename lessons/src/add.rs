//! Lesson 1: a vector add.

use cuda_device::{DisjointSlice, LinearTiles, kernel, launch_contract, thread};

/// Each thread adds one pair.
#[kernel]
#[launch_contract(domain = 1, block = (256, 1, 1), requires = (a.len() == out.len(), b.len() == out.len()))]
pub fn add(a: &[f32], b: &[f32], mut out: DisjointSlice<f32>) {
    if let Some((out, index)) = out.get_mut_indexed() {
        *out = a[index.get()] + b[index.get()];
    }
}

/// Each thread adds one pair, and then the pair a whole grid further on, so any grid covers the input.
#[kernel(launch_context = launch)]
#[launch_contract(domain = 1, block = (256, 1, 1), coordinates = u32, requires = (a.len() == out.len(), b.len() == out.len()))]
pub fn add_in_a_loop(a: &[f32], b: &[f32], mut out: DisjointSlice<f32, LinearTiles<1>>) {
    let index = thread::index_1d_u32(launch);
    let mut i = index.get() as usize;
    let mut runs = out.grid_stride_runs32(index);
    while let Some(mut run) = runs.next_run() {
        if let Some(mut out) = run.at(0) {
            out.write(a[i] + b[i]);
        }
        i += runs.period() as usize;
    }
}
