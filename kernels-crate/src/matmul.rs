//! A matrix product on the ordinary arithmetic units, tiled twice.
//!
//! A block makes one tile of the output. It goes along the inner dimension a slab at a time, and copies
//! the next slab of both inputs to shared memory while it works on this one. Each thread keeps a small
//! tile of sums in its registers, so that every number that it reads from shared memory feeds several
//! multiplications. Without that, shared memory and not arithmetic would set the speed.
//!
//! Each output is one chain of fused multiply-adds, in the order of the inner index.

use crate::element::Real;
use bytemuck::{Pod, Zeroable};
use cuda_device::ext::{self, LaunchConfig, Region, Vector, shared};
use cuda_device::{DisjointSlice, kernel, launch_bounds, launch_contract, thread};

/// The output tile of a block: its rows, and the 16-byte vectors in each.
const TILE_ROWS: usize = 128;
const TILE_VECTORS: usize = 32;
/// The same for a thread. Its rows and its vectors are spread out, so a warp reads adjacent ones.
const ROWS: usize = 8;
const VECTORS: usize = 2;
const THREADS: usize = TILE_ROWS / ROWS * ACROSS;
const ACROSS: usize = TILE_VECTORS / VECTORS;
/// The depth of a slab, in vectors.
const DEPTH: usize = 4;
/// `a`'s slab is transposed, so that a thread reads its rows as vectors too. This is the room for it.
const A_VECTORS: usize = DEPTH * (TILE_ROWS + 4);
const SLAB_VECTORS: usize = A_VECTORS + 4 * DEPTH * TILE_VECTORS;

/// `a` has `rows` rows of `inner`, and `b` has `inner` rows of `columns`.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
#[allow(missing_docs)]
pub struct Shape {
    pub rows: usize,
    pub inner: usize,
    pub columns: usize,
}

impl Shape {
    /// The launch: a block for each tile.
    pub fn config<T: Real>(self) -> LaunchConfig {
        LaunchConfig::new(self.rows.div_ceil(TILE_ROWS) * self.tiles_across::<T>(), THREADS)
    }

    #[inline(always)]
    fn tiles_across<T: Real>(self) -> usize {
        self.columns.div_ceil(TILE_VECTORS * Vector::<T>::LANES)
    }
}

/// `out = a b`.
///
/// # Safety
/// The launch is that of `shape`, and the buffers have its elements.
#[kernel(f32, f64)]
#[launch_bounds(THREADS, 2)]
#[launch_contract(domain = 1, block = (THREADS, 1, 1))]
pub unsafe fn matmul<T: Real>(shape: Shape, a: &[T], b: &[T], out: DisjointSlice<T>) {
    let (Shape { rows, inner, columns }, lanes) = (shape, Vector::<T>::LANES);
    let (block, across) = (thread::blockIdx_x(), (shape.tiles_across::<T>() as u32).max(1));
    let (top, left) =
        ((block / across) as usize * TILE_ROWS, (block % across) as usize * TILE_VECTORS * lanes);
    // A warp is 4 threads down and 8 across, so each of its reads is one pass over the banks.
    let (warp, lane) =
        (thread::threadIdx_x() as usize % THREADS / 32, thread::threadIdx_x() as usize % 32);
    let (y, x) = (warp / (ACROSS / 8) * 4 + lane / 8, warp % (ACROSS / 8) * 8 + lane % 8);

    let slabs = shared![Vector<T>; 2 * SLAB_VECTORS];
    let (a, b) = (Matrix::new(a, rows, inner), Matrix::new(b, inner, columns));
    // SAFETY: a slab is copied between the barrier that ends its last use and the one before its next.
    let start_copy = |slab: usize| unsafe {
        let (to, depth) = (slabs.skip(slab % 2 * SLAB_VECTORS), slab * DEPTH * lanes);
        a.copy_elements(
            [top, depth],
            [TILE_ROWS, DEPTH * lanes],
            to.cast(),
            [1, TILE_ROWS + lanes],
        );
        b.copy_vectors([depth, left], DEPTH * lanes, to.skip(A_VECTORS));
    };

    let (mut sums, slab_count) =
        ([[[T::zeroed(); 4]; VECTORS]; ROWS], inner.div_ceil(DEPTH * lanes));
    for next in 0..slab_count + 1 {
        if next < slab_count {
            start_copy(next);
        }
        if next > 0 {
            let slab = slabs.skip((next - 1) % 2 * SLAB_VECTORS);
            // SAFETY: its copies ended before the last barrier.
            unsafe { accumulate(&mut sums, slab.skip(y), slab.skip(A_VECTORS + x)) };
        }
        ext::wait_for_copies();
        thread::sync_threads();
    }

    let out = Region::from(out);
    for (i, row_of_sums) in sums.iter().enumerate() {
        for (j, sums) in row_of_sums.iter().enumerate() {
            let (row, column) = (
                top + (y + i / lanes * (TILE_ROWS / ROWS)) * lanes + i % lanes,
                left + (x + j * ACROSS) * lanes,
            );
            if row < rows && column < columns {
                // The addition frees `ptxas` to keep each sum in the register bank that suits it.
                let vector = Vector::from_fn(|lane| sums[lane] + T::zeroed());
                // SAFETY: each thread has its own elements.
                unsafe {
                    out.skip(row * columns + column)
                        .write_lanes(vector, lanes.min(columns - column))
                };
            }
        }
    }
}

/// Adds one slab's products to a thread's sums. `a` and `b` start at its first row and its first vector.
#[inline(always)]
unsafe fn accumulate<T: Real>(
    sums: &mut [[[T; 4]; VECTORS]; ROWS],
    a: Region<Vector<T>>,
    b: Region<Vector<T>>,
) {
    let lanes = Vector::<T>::LANES;
    for k in 0..DEPTH * lanes {
        // SAFETY: the caller's.
        let (from_a, from_b): ([_; ROWS], [_; VECTORS]) = unsafe {
            let (a, b) = (a.skip(k * (TILE_ROWS / lanes + 1)), b.skip(k * TILE_VECTORS));
            (
                core::array::from_fn(|i| a.read(i / lanes * (TILE_ROWS / ROWS)).get(i % lanes)),
                core::array::from_fn(|j| b.read(j * ACROSS)),
            )
        };
        for (row, a) in sums.iter_mut().zip(&from_a) {
            for (sums, b) in row.iter_mut().zip(&from_b) {
                for (lane, sum) in sums[..lanes].iter_mut().enumerate() {
                    *sum = a.fused(b.get(lane), *sum);
                }
            }
        }
    }
}

/// One of the inputs.
struct Matrix<T> {
    elements: Region<T>,
    rows: usize,
    width: usize,
    /// Whether each row starts on a vector.
    is_aligned: bool,
}

impl<T: Real> Matrix<T> {
    #[inline(always)]
    fn new(elements: &[T], rows: usize, width: usize) -> Self {
        let is_aligned =
            Vector::view(elements).is_some() && width.is_multiple_of(Vector::<T>::LANES);
        Self { elements: elements.into(), rows, width, is_aligned }
    }

    /// Starts to copy a tile's width of `rows`, from the corner at `top` and `left`.
    #[inline(always)]
    unsafe fn copy_vectors(&self, [top, left]: [usize; 2], rows: usize, to: Region<Vector<T>>) {
        let (columns, thread) =
            (TILE_VECTORS * Vector::<T>::LANES, thread::threadIdx_x() as usize % THREADS);
        // SAFETY: each thread has its own part, and reads only within the matrix.
        unsafe {
            if !(self.is_aligned && top + rows <= self.rows && left + columns <= self.width) {
                return self.copy_elements([top, left], [rows, columns], to.cast(), [columns, 1]);
            }
            let mut from = self.elements.skip((top + thread / TILE_VECTORS) * self.width + left);
            for turn in 0..rows * TILE_VECTORS / THREADS {
                to.copy_element_async(turn * THREADS + thread, from.cast(), thread % TILE_VECTORS);
                from = from.skip(THREADS / TILE_VECTORS * self.width);
            }
        }
    }

    /// Starts to copy `rows` of `columns` one element at a time, with zeros beyond the edges. `steps` is
    /// how far apart two rows, and two columns, lie in `to`.
    #[inline(always)]
    unsafe fn copy_elements(
        &self,
        [top, left]: [usize; 2],
        [rows, columns]: [usize; 2],
        to: Region<T>,
        steps: [usize; 2],
    ) {
        let thread = ext::opaque(thread::threadIdx_x()) as usize % THREADS;
        let (row, column, rows_at_once) = (thread / columns, thread % columns, THREADS / columns);
        let (to, mut from) = (
            to.skip(row * steps[0] + column * steps[1]),
            self.elements.skip((top + row) * self.width + left + column),
        );
        let is_whole = top + rows <= self.rows && left + columns <= self.width;
        // SAFETY: each thread has its own part, and reads only within the matrix.
        unsafe {
            if is_whole {
                for turn in 0..rows / rows_at_once {
                    to.copy_element_async(turn * rows_at_once * steps[0], from, 0);
                    from = from.skip(rows_at_once * self.width);
                }
                return;
            }
            for turn in 0..ext::opaque((rows / rows_at_once) as u32) as usize {
                if top + row + turn * rows_at_once < self.rows && left + column < self.width {
                    to.copy_element_async(turn * rows_at_once * steps[0], from, 0);
                } else {
                    to.write(turn * rows_at_once * steps[0], T::zeroed());
                }
                from = from.skip(rows_at_once * self.width);
            }
        }
    }
}
