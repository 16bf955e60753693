//! Lesson 10: a matrix product, from naive to register tiles.
//!
//! `a` has rows of `depth` elements, and `b` has `depth` rows as wide as those of the result. Each extent is a multiple of
//! the kernel's tile.

use core::array::from_fn;
use cuda_device::{
    DisjointSlice, LocalIndex32, Runtime2DIndex, RuntimeRowMajorTiles, SharedArray, device, kernel,
    launch_bounds, launch_contract, thread,
};

/// The side of a block, in threads.
pub const SIDE: usize = 16;
/// The side of a thread's tile in [`multiply_in_registers`].
pub const OWN: usize = 8;
/// The side of a block's tile there.
const WIDE: usize = SIDE * OWN;

/// Each thread walks a row of `a` and a column of `b`: two loads from global memory for each product.
#[kernel]
#[launch_contract(domain = 2, block = (16, 16, 1))]
pub fn multiply_naively(
    a: &[f32],
    b: &[f32],
    depth: usize,
    mut out: DisjointSlice<f32, Runtime2DIndex>,
) {
    let (row, column, width) =
        (thread::index_2d_row(), thread::index_2d_col(), out.row_width() as usize);
    let mut sum = 0.0;
    for k in 0..depth {
        sum = a[row * depth + k].mul_add(b[k * width + column], sum);
    }
    if let Some(out) = thread::index_2d_runtime(&out).and_then(|index| out.get_mut(index)) {
        *out = sum;
    }
}

/// The block loads a tile of each factor, and each element that it loads serves 16 threads.
#[kernel]
#[launch_contract(domain = 2, block = (16, 16, 1))]
pub fn multiply_in_shared_memory(
    a: &[f32],
    b: &[f32],
    depth: usize,
    mut out: DisjointSlice<f32, Runtime2DIndex>,
) {
    static mut A: SharedArray<f32, { SIDE * SIDE }> = SharedArray::UNINIT;
    static mut B: SharedArray<f32, { SIDE * SIDE }> = SharedArray::UNINIT;
    let (row, column, width) =
        (thread::index_2d_row(), thread::index_2d_col(), out.row_width() as usize);
    let (y, x) = (thread::threadIdx_y() as usize, thread::threadIdx_x() as usize);
    let mut sum = 0.0;
    for start in (0..depth).step_by(SIDE) {
        // SAFETY: each thread writes its own slots, and barriers part those writes from the reads on both sides.
        unsafe {
            A[y * SIDE + x] = a[row * depth + start + x];
            B[y * SIDE + x] = b[(start + y) * width + column];
            thread::sync_threads();
            for k in 0..SIDE {
                sum = A[y * SIDE + k].mul_add(B[k * SIDE + x], sum);
            }
            thread::sync_threads();
        }
    }
    if let Some(out) = thread::index_2d_runtime(&out).and_then(|index| out.get_mut(index)) {
        *out = sum;
    }
}

/// Each thread keeps 8 by 8 sums in registers, so 16 loads from shared memory serve 64 products.
#[kernel(launch_context = launch)]
#[launch_bounds(256, 2)]
#[launch_contract(domain = 2, block = (16, 16, 1), coordinates = u32)]
pub fn multiply_in_registers(
    a: &[f32],
    b: &[f32],
    depth: usize,
    mut out: DisjointSlice<f32, RuntimeRowMajorTiles<OWN, OWN>>,
) {
    // Both have a row for each `k`, so a thread's eight factors are adjacent. The rows of `A` are padded, for its writes.
    const PITCH: usize = WIDE + 4;
    static mut A: SharedArray<f32, { SIDE * PITCH }, 16> = SharedArray::UNINIT;
    static mut B: SharedArray<f32, { SIDE * WIDE }, 16> = SharedArray::UNINIT;
    let (top, left) = (thread::blockIdx_y() as usize * WIDE, thread::blockIdx_x() as usize * WIDE);
    let (y, x, width) =
        (thread::threadIdx_y() as usize, thread::threadIdx_x() as usize, out.row_width() as usize);
    let mut sums = [[0.0f32; OWN]; OWN];
    for start in (0..depth).step_by(SIDE) {
        // All loads start before any is used, so that they travel together.
        let from_a: [f32; OWN] = from_fn(|i| load(a, (top + i * SIDE + y) * depth + start + x));
        let from_b: [f32; OWN] = from_fn(|i| load(b, (start + y) * width + left + i * SIDE + x));
        // SAFETY: each thread writes its own slots, and barriers part those writes from the reads on both sides.
        unsafe {
            for i in 0..OWN {
                A[x * PITCH + i * SIDE + y] = from_a[i];
                B[y * WIDE + i * SIDE + x] = from_b[i];
            }
            thread::sync_threads();
            for k in 0..SIDE {
                let column: [f32; OWN] = from_fn(|i| A[k * PITCH + y * OWN + i]);
                let row: [f32; OWN] = from_fn(|j| B[k * WIDE + x * OWN + j]);
                sums = from_fn(|i| from_fn(|j| column[i].mul_add(row[j], sums[i][j])));
            }
            thread::sync_threads();
        }
    }
    if let Some(mut tile) = out.tile_2d32_rt(thread::coord_2d_u32(launch)) {
        let index = |i: usize| LocalIndex32::new(i as u32).unwrap();
        for place in 0..OWN * OWN {
            let (i, j) = (place / OWN, place % OWN);
            tile.at(index(i), index(j)).write(sums[i][j]);
        }
    }
}

/// An element, or zero past the end. Unlike `matrix[index]`, it needs no branch that would hold up the next load.
#[device]
#[inline(always)]
fn load(matrix: &[f32], index: usize) -> f32 {
    matrix.get(index).copied().unwrap_or(0.0)
}
