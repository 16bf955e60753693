/// The side of a block, and of its tile with a border of one pixel.
pub const SIDE: usize = 16;
const TILE: usize = SIDE + 2;

/// The mean of each pixel and its eight neighbours. The edges repeat.
#[kernel]
#[launch_contract(domain = 2, block = (SIDE, SIDE, 1), requires = (image.len() == out.len()))]
pub fn blur(image: &[f32], mut out: DisjointSlice<f32, cuda_device::Runtime2DIndex>) {
    use cuda_device::SharedArray;
    static mut PIXELS: SharedArray<f32, { TILE * TILE }> = SharedArray::UNINIT;

    let width = out.row_width() as usize;
    let height = image.len() / width;
    let (x, y) = (thread::threadIdx_x() as usize, thread::threadIdx_y() as usize);
    let (top, left) = (thread::index_2d_row() - y, thread::index_2d_col() - x);
    for slot in (y * SIDE + x..TILE * TILE).step_by(SIDE * SIDE) {
        let row = (top + slot / TILE).clamp(1, height) - 1;
        let col = (left + slot % TILE).clamp(1, width) - 1;
        // SAFETY: each slot belongs to one thread.
        unsafe { PIXELS[slot] = image[row * width + col] };
    }
    thread::sync_threads();
    // SAFETY: every slot was written before the barrier.
    let sum: f32 = (0..9).map(|i| unsafe { PIXELS[(y + i / 3) * TILE + x + i % 3] }).sum();
    if let Some(out) = thread::index_2d_runtime(&out).and_then(|index| out.get_mut(index)) {
        *out = sum / 9.0;
    }
}
