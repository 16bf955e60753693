//! Kernels that write through each kind of index and view.

use cuda_device::vector::{F32x4, as_vectors};
use cuda_device::*;

/// Rows of 10 get `100 * row + col`.
#[kernel]
#[launch_contract(domain = 2, block = (4, 4, 1))]
pub fn fixed_rows(
    mut out: DisjointSlice<usize, Index2D<10>>,
    mut flat: DisjointSlice<usize, Index2D<10>>,
) {
    if let Some(out) = thread::index_2d::<10>().and_then(|index| out.get_mut(index)) {
        *out = 100 * index_2d_row() + index_2d_col();
    }
    if let Some((flat, index)) = flat.get_mut_indexed() {
        *flat = index.get();
    }
}

/// Rows of any width get `100 * row + col`.
#[kernel]
#[launch_contract(domain = 2, block = (4, 4, 1))]
pub fn runtime_rows(mut out: DisjointSlice<usize, Runtime2DIndex>) {
    let Some(index) = thread::index_2d_runtime(&out) else { return };
    let value = 100 * index.row() + index.col();
    if let Some(out) = out.get_mut(index) {
        *out = value;
    }
}

/// Each warp writes how many lanes it has, and the sum of their numbers.
#[kernel]
#[launch_contract(domain = 1, block = (40, 1, 1))]
pub fn one_for_each_warp(mut out: DisjointSlice<[f32; 2], WarpIndex>) {
    let lanes = warp::live_lanes_1d();
    let sum = warp::reduce_sum_f32_partial(warp::lane_id() as f32, lanes);
    if let Some(out) = warp_index().and_then(|index| out.get_mut(index)) {
        *out = [lanes as f32, sum];
    }
}

/// Each thread writes its number to its own part of each output.
#[kernel(launch_context = launch)]
#[launch_contract(domain = 1, block = (4, 1, 1), coordinates = u32)]
pub fn runs(
    mut one: DisjointSlice<u32>,
    mut whole: DisjointSlice<u32, LinearTiles<3>>,
    mut clipped: DisjointSlice<u32, LinearTiles<3>>,
) {
    let number = index_1d_u32(launch).get() + 1;
    if let Some(mut element) = one.element_thread32(index_1d_u32(launch)) {
        element.write(number);
    }
    if let Some(mut tile) = whole.tile_thread32(index_1d_u32(launch)) {
        tile.at_const::<2>().write(number);
    }
    if let Some(mut run) = clipped.thread_run32(index_1d_u32(launch)) {
        (0..run.len()).for_each(|i| run.at(i).unwrap().write(number));
    }
}

/// Each thread writes a row of `a` times a column of `b`, both 4 by 4, to a corner of its tile of 2 by 2.
#[kernel(launch_context = launch)]
#[launch_contract(domain = 2, block = (4, 4, 1), coordinates = u32)]
pub fn tiles(
    a: &[u32],
    b: &[u32],
    mut fixed: DisjointSlice<u32, RowMajorTiles<2, 2, 5>>,
    mut runtime: DisjointSlice<u32, RuntimeRowMajorTiles<2, 2>>,
) {
    let coord = coord_2d_u32(launch);
    let lines = MatrixView32::new(a, 4)
        .row(coord.row(), 4)
        .zip(MatrixView32::new(b, 4).col(coord.col(), 4));
    let product =
        lines.and_then(|(row, col)| row.zip_exact(col)).unwrap().map(|(a, b)| a * b).sum();
    if let Some(mut tile) = fixed.tile_2d32(coord) {
        tile.at_const::<1, 1>().write(product);
    }
    if let Some(mut tile) = runtime.tile_2d32_rt(coord_2d_u32(launch)) {
        tile.at_const::<1, 1>().write(product);
    }
}

/// The sum of each four, or -1 if they cannot be viewed as vectors.
#[kernel]
#[launch_contract(domain = 1, block = (2, 1, 1))]
pub fn vector_sums(input: &[f32], mut out: DisjointSlice<f32>) {
    if let Some((out, index)) = out.get_mut_indexed() {
        *out = as_vectors::<F32x4>(input)
            .map_or(-1.0, |vectors| vectors[index.get()].to_array().iter().sum());
    }
}
