//! The SIMT kernels that run beside wgpu's and cutile's.

#![no_std]

use cuda_device::atomic::{AtomicOrdering::Relaxed, DeviceAtomicU32};
use cuda_device::vector::{F32x4, U32x4};
use cuda_device::{DisjointSlice, Runtime2DIndex, SharedArray, kernel, launch_contract, thread};

// Defines `with_kernels`.
#[cfg(not(target_arch = "nvptx64"))]
include!(concat!(env!("OUT_DIR"), "/kernels.rs"));

/// Squares four elements in each thread.
#[kernel]
#[launch_contract(domain = 1, block = (256, 1, 1), requires = (input.len() == out.len()))]
pub fn square(input: &[F32x4], mut out: DisjointSlice<F32x4>) {
    if let Some((out, index)) = out.get_mut_indexed() {
        *out = F32x4::new(input[index.get()].to_array().map(|x| x * x));
    }
}

/// Adds the input to `total`. Each thread takes eight vectors, and each block makes one atomic addition.
#[kernel]
#[launch_contract(domain = 1, block = (256, 1, 1), requires = (total.len() == 1))]
pub fn sum(input: &[U32x4], total: &[DeviceAtomicU32]) {
    static mut SUMS: SharedArray<u32, 256> = SharedArray::UNINIT;
    let (t, mut own) = (thread::threadIdx_x() as usize, 0u32);
    for turn in 0..8 {
        if let Some(&U32x4([x, y, z, w])) =
            input.get((thread::blockIdx_x() as usize * 8 + turn) * 256 + t)
        {
            own = own.wrapping_add(x).wrapping_add(y).wrapping_add(z).wrapping_add(w);
        }
    }
    // SAFETY: in each round the lower half writes its own slots, and reads what the upper half wrote before the barrier.
    unsafe {
        SUMS[t] = own;
        for round in 1..=8 {
            thread::sync_threads();
            if t < 256 >> round {
                SUMS[t] = SUMS[t].wrapping_add(SUMS[t + (256 >> round)]);
            }
        }
        if t == 0 {
            total[0].fetch_add(SUMS[0], Relaxed);
        }
    }
}

/// Multiplies square matrices, whose side is a multiple of 16, through tiles in shared memory.
#[kernel]
#[launch_contract(domain = 2, block = (16, 16, 1))]
pub fn multiply(a: &[f32], b: &[f32], mut out: DisjointSlice<f32, Runtime2DIndex>) {
    static mut A: SharedArray<f32, 256> = SharedArray::UNINIT;
    static mut B: SharedArray<f32, 256> = SharedArray::UNINIT;
    let (row, column, side) =
        (thread::index_2d_row(), thread::index_2d_col(), out.row_width() as usize);
    let (y, x, mut sum) = (row % 16, column % 16, 0.0);
    for start in (0..side).step_by(16) {
        // SAFETY: each thread writes its own slots, and barriers part those writes from the reads on both sides.
        unsafe {
            A[16 * y + x] = a[row * side + start + x];
            B[16 * y + x] = b[(start + y) * side + column];
            thread::sync_threads();
            sum = (0..16).fold(sum, |sum, k| A[16 * y + k].mul_add(B[16 * k + x], sum));
            thread::sync_threads();
        }
    }
    if let Some(out) = thread::index_2d_runtime(&out).and_then(|index| out.get_mut(index)) {
        *out = sum;
    }
}

/// Replaces each element `x` with `scale * x + shift`.
#[kernel]
#[launch_contract(domain = 1, block = (256, 1, 1))]
pub fn rescale(mut data: DisjointSlice<f32>, scale: f32, shift: f32) {
    if let Some((x, _)) = data.get_mut_indexed() {
        *x = scale * *x + shift;
    }
}
