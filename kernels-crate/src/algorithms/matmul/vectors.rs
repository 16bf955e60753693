//! A matrix whose rows lie one after another, by a few vectors.
//!
//! Each element of the matrix is read once and used only a few times, so this runs at the speed of memory. A chain is
//! serial, so one thread must go along a row. But if each thread loaded its own row, a warp's loads would lie far apart.
//! So the block copies a slab of its rows to shared memory, with each warp's loads side by side, and the threads read
//! their rows from there. While one block multiplies, the copies of the multiprocessor's other blocks keep the memory
//! busy.

use super::Product;
use crate::algorithms::divide;
use crate::element::Real;
use crate::instances;
use crate::tuning::matmul::vectors::{MOST_VECTORS, ROWS};
use cuda_device::ext::{self, LaunchConfig, Region, Vector, shared};
use cuda_device::{DisjointSlice, kernel, launch_bounds, launch_contract, thread};

/// The depth of a slab, in 16-byte vectors: one for each lane of the warp that copies a line.
const DEPTH: usize = 32;
/// How far apart two lines of a slab lie. With an odd number, the threads read their rows from different banks.
const PITCH: usize = DEPTH + 1;
const WARPS: usize = ROWS / 32;

/// The launch for a `product`: a block for each band of rows of each chain.
pub fn config(product: Product) -> LaunchConfig {
    LaunchConfig::new(product.chains() * product.matrices() * product.rows.div_ceil(ROWS), ROWS)
}

/// Writes `a b` over each chain of the inner dimension, one whole batch after another.
///
/// # Safety
/// The launch is that of the product, which is valid for the inputs and has at most [`MOST_VECTORS`] columns. `out` has
/// its elements for each chain.
#[kernel(handle, instances::reals!())]
#[launch_bounds(ROWS)]
#[launch_contract(domain = 1, block = (ROWS, 1, 1))]
pub unsafe fn matmul_vectors<T: Real>(product: Product, a: &[T], b: &[T], out: DisjointSlice<T>) {
    let (lanes, thread) = (Vector::<T>::LANES, thread::threadIdx_x() as usize % ROWS);
    let (matrix, band) = divide(thread::blockIdx_x() as usize, product.rows.div_ceil(ROWS));
    let (part, top) = (product.part(matrix), band * ROWS);
    let rows = Lines {
        elements: Region::from(a).skip(part.a + top * product.a.line),
        count: ROWS.min(product.rows - top),
        steps: product.a,
    };
    let columns =
        Lines { elements: Region::from(b).skip(part.b), count: product.columns, steps: product.b };
    let slab_of_a = shared![Vector<T>; ROWS * PITCH];
    let slab_of_b = shared![Vector<T>; MOST_VECTORS * PITCH];
    // A register cannot be picked by a number, so between slabs the sums wait in shared memory.
    let sums = shared![T; MOST_VECTORS * ROWS].skip(thread);
    let own_columns = 0..if thread < rows.count { columns.count } else { 0 };
    // SAFETY: every `ROWS`-th sum is this thread's own.
    own_columns.clone().for_each(|column| unsafe { sums.write(column * ROWS, T::zeroed()) });

    let mut left = product.chain(part.number);
    while !left.is_empty() {
        let len = left.len().min(DEPTH * lanes);
        // SAFETY: the slabs have room for the lines, and a barrier has ended their last use.
        unsafe {
            rows.copy(left.start, len, *slab_of_a);
            columns.copy(left.start, len, *slab_of_b);
        }
        ext::wait_for_copies();
        thread::sync_threads();

        for column in own_columns.clone() {
            let (a, b) = (slab_of_a.skip(thread * PITCH), slab_of_b.skip(column * PITCH));
            // SAFETY: the sum is this thread's own. Both lines were copied before the barrier, with zeros to fill their
            // last vectors.
            unsafe {
                let sum = extend_chain(sums.read(column * ROWS), a, b, len.div_ceil(lanes) as u32);
                sums.write(column * ROWS, sum);
            }
        }
        thread::sync_threads();
        left.start += len;
    }

    let out = Region::from(out);
    for column in own_columns {
        // A panel starts from zero, which turns -0 into +0. A lone chain must do the same.
        // SAFETY: the sum is this thread's own. The element is in `out`, and no other thread has this matrix and row.
        unsafe {
            let sum = T::zeroed() + sums.read(column * ROWS);
            out.write(product.output(matrix, top + thread, column), sum);
        }
    }
}

/// Adds the products of the first `vectors` of two lines to `sum`, in order.
///
/// # Safety
/// Those vectors have been written, and no thread is writing them.
#[inline(always)]
unsafe fn extend_chain<T: Real>(
    mut sum: T,
    a: Region<Vector<T>>,
    b: Region<Vector<T>>,
    vectors: u32,
) -> T {
    for vector in 0..vectors {
        // SAFETY: it is one of the vectors that the caller vouches for.
        let (a, b) = unsafe { (a.read(vector as usize), b.read(vector as usize)) };
        for lane in 0..Vector::<T>::LANES {
            sum = a.get(lane).fused(b.get(lane), sum);
        }
    }
    sum
}

/// Some rows of `a`, or the columns of `b`.
struct Lines<T> {
    elements: Region<T>,
    count: usize,
    steps: super::Steps,
}

impl<T: Real> Lines<T> {
    /// Starts to copy `len` elements of each line from `start` on, with zeros up to a whole vector. The warps take the
    /// lines in turn.
    ///
    /// # Safety
    /// The lines have those elements, and `start` is a multiple of a vector. `slab` is shared memory with room for them,
    /// and nothing else uses it until the block has waited for its copies and passed a barrier.
    #[inline(always)]
    unsafe fn copy(&self, start: usize, len: usize, slab: Region<Vector<T>>) {
        let (lanes, thread) = (Vector::<T>::LANES, thread::threadIdx_x() as usize % ROWS);
        let (warp, lane) = (thread / 32, thread % 32);
        let is_aligned = self.steps.inner == 1
            && self.elements.is_aligned()
            && (self.steps.line | len).is_multiple_of(lanes);

        let mut from = self.elements.skip(warp * self.steps.line + start * self.steps.inner);
        let mut to = slab.skip(warp * PITCH);
        let turns = ((self.count + WARPS - 1 - warp) / WARPS) as u32;
        if is_aligned {
            for _ in 0..if lane * lanes < len { turns } else { 0 } {
                // SAFETY: the vector is aligned and in the line, and its slot is this thread's own.
                unsafe { to.copy_element_async(lane, from.cast(), lane) };
                (from, to) = (from.skip(WARPS * self.steps.line), to.skip(WARPS * PITCH));
            }
            return;
        }
        for _ in 0..turns {
            for element in (0..lanes).map(|turn| turn * 32 + lane) {
                if element < len {
                    // SAFETY: the element is in the line, and its slot is this thread's own.
                    unsafe {
                        to.cast().copy_element_async(element, from, element * self.steps.inner)
                    };
                } else if element < len.next_multiple_of(lanes) {
                    // SAFETY: the slot is this thread's own.
                    unsafe { to.cast().write(element, T::zeroed()) };
                }
            }
            (from, to) = (from.skip(WARPS * self.steps.line), to.skip(WARPS * PITCH));
        }
    }
}
