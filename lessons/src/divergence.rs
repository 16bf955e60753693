//! Lesson 6: divergence.

use cuda_device::{DisjointSlice, kernel, launch_contract};

/// The work of element `i`: one in 32 takes many steps, and they come in runs of `run`.
#[inline(always)]
pub fn work(i: u32, run: u32) -> u32 {
    let steps = if (i / run).is_multiple_of(32) { 512 } else { 1 };
    (0..steps).fold(i, |x, _| (x ^ (x >> 15)).wrapping_mul(0x2c1b_3c6d))
}

/// Each thread does its [`work`].
#[kernel]
#[launch_contract(domain = 1, block = (256, 1, 1), requires = (run > 0))]
pub fn uneven_work(run: u32, mut out: DisjointSlice<u32>) {
    if let Some((out, index)) = out.get_mut_indexed() {
        *out = work(index.get() as u32, run);
    }
}
