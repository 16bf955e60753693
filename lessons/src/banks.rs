//! Lesson 5: bank conflicts.

use cuda_device::{DisjointSlice, SharedArray, kernel, launch_contract, thread};

/// Transposes each tile of 32 by 32 elements, through shared memory whose rows are `pitch` apart.
#[kernel]
#[launch_contract(domain = 1, block = (256, 1, 1), requires = (input.len() == out.len(), pitch >= 32, pitch <= 33))]
pub fn transpose_tiles(input: &[f32], pitch: usize, mut out: DisjointSlice<f32>) {
    static mut TILE: SharedArray<f32, { 32 * 33 }> = SharedArray::UNINIT;
    let (first, t) = (1024 * thread::blockIdx_x() as usize, thread::threadIdx_x() as usize);
    if first + 1024 > input.len() {
        return;
    }
    let (lane, rows) = (t % 32, [0, 8, 16, 24].map(|row| row + t / 32));
    // SAFETY: each row and lane belongs to one thread, in the tile and in `out`. The barrier lies between
    // the writes of the tile and its reads.
    unsafe {
        for row in rows {
            TILE[row * pitch + lane] = input[first + 32 * row + lane];
        }
        thread::sync_threads();
        for row in rows {
            *out.get_unchecked_mut(first + 32 * row + lane) = TILE[lane * pitch + row];
        }
    }
}
