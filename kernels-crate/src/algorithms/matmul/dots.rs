//! A thin or small product, as dot products: a thread for each chain of each element of a small patch.
//!
//! A chain is serial, so one thread must go along a row of `a` and a column of `b`. If each thread loaded its own, a
//! warp's loads would lie far apart, and few would be in flight. So the whole block copies a deep slab of the patch's
//! lines to shared memory at once, and the threads read their lines from there. A small product then waits for memory
//! only once or twice. A matrix by a vector runs at the speed of memory, since the copies of a multiprocessor's other
//! blocks go on while one multiplies.

use super::{Product, Steps};
use crate::element::Real;
use crate::instances;
use crate::tuning::matmul::CHAIN;
use crate::tuning::matmul::dots::{BLOCKS, COPIES, READS, SLAB_VECTORS, THREADS};
use bytemuck::Pod;
use cuda_device::ext::{self, LaunchConfig, Region, Vector, handle, shared};
use cuda_device::{DisjointSlice, kernel, launch_bounds, launch_contract, thread};

/// The elements of the output that one block makes. The host fits it to the product.
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(C)]
pub struct Patch {
    /// The base-2 logarithm of its rows.
    row_bits: u32,
    /// The base-2 logarithm of its columns.
    column_bits: u32,
    /// The vectors of each line that a slab holds.
    depth: u32,
}

impl Patch {
    /// A patch of `rows` by `columns`. Both are powers of two, and it has at most [`THREADS`] elements.
    pub fn new(rows: usize, columns: usize) -> Self {
        assert!(rows.is_power_of_two() && columns.is_power_of_two() && rows * columns <= THREADS);
        let depth = 1 << (SLAB_VECTORS / (rows + columns) - 1).min(CHAIN).ilog2();
        Self { row_bits: rows.ilog2(), column_bits: columns.ilog2(), depth }
    }

    /// Its rows and its columns.
    #[inline(always)]
    pub fn size(self) -> [usize; 2] {
        [self.row_bits, self.column_bits].map(|bits| (1u32 << bits) as usize)
    }

    /// How many patches lie down a product, and how many across.
    #[inline(always)]
    pub fn count(self, product: Product) -> [usize; 2] {
        let along = |len: usize, bits: u32| (len.saturating_sub(1) >> (bits % 32)) + 1;
        [along(product.rows, self.row_bits), along(product.columns, self.column_bits)]
    }

    /// The launch for a `product`: a block for each patch of each chain.
    pub fn config(self, product: Product) -> LaunchConfig {
        let [down, across] = self.count(product);
        LaunchConfig::new(product.chains() * product.matrices() * down * across, THREADS)
    }

    /// How far apart two lines of a slab lie. With an odd number, the threads read theirs from different banks.
    #[inline(always)]
    fn pitch(self) -> u32 {
        self.depth + 1
    }

    /// This block's matrix of the output, and the top and the left of its patch in that. They are found again for the
    /// store, so as to hold no registers until then.
    #[inline(always)]
    fn corner(self, product: Product) -> (usize, usize, usize) {
        let ([height, width], block) = (self.size(), ext::opaque(thread::blockIdx_x()));
        let [down, across] = self.count(product).map(|patches| (patches as u32).max(1));
        let (rest, column) = (block / across, block % across);
        ((rest / down) as usize, (rest % down) as usize * height, column as usize * width)
    }

    /// The row and the column of a thread. Where they can, four adjacent lanes make a square, as in a tile.
    #[inline(always)]
    fn place(self, thread: u32) -> (u32, u32) {
        let columns = 1 << self.column_bits;
        if self.row_bits == 0 || self.column_bits == 0 {
            return (thread >> self.column_bits, thread & (columns - 1));
        }
        let row = (thread >> self.column_bits) / 2 * 2 + thread / 2 % 2;
        (row, (thread / 4 * 2 + thread % 2) & (columns - 1))
    }
}

/// Writes `a b` over each chain of the inner dimension, one whole batch after another.
///
/// # Safety
/// The launch is that of the product, which is valid for the inputs and is written by rows. In each factor, one of
/// the two steps within a matrix is 1. `out` has the product's elements for each chain.
#[kernel]
#[handle(instances::reals!())]
#[launch_bounds(THREADS, BLOCKS)]
#[launch_contract(domain = 1, block = (THREADS, 1, 1))]
pub unsafe fn matmul_dots<T: Real>(
    product: Product,
    patch: Patch,
    a: &[T],
    b: &[T],
    out: DisjointSlice<T>,
) {
    let ([height, width], (matrix, top, left)) = (patch.size(), patch.corner(product));
    let part = product.part(matrix);
    let chain = product.chain(part.number);
    let lines = |factor: &[T], first: usize, steps: Steps, count: usize| Lines {
        elements: Region::from(factor).skip(first + chain.start * steps.inner),
        count: count as u32,
        steps,
    };
    let rows = lines(a, part.a + top * product.a.line, product.a, height.min(product.rows - top));
    let columns =
        lines(b, part.b + left * product.b.line, product.b, width.min(product.columns - left));

    let slab_of_a = *shared![Vector<T>; SLAB_VECTORS];
    let slab_of_b = slab_of_a.skip(height * patch.pitch() as usize);
    let (row, column) = patch.place(thread::threadIdx_x());
    let has_element = row < rows.count && column < columns.count;
    let (mut sum, mut done, chain_len) = (T::zeroed(), 0, chain.len() as u32);
    while done < chain_len {
        let len = (chain_len - done).min(patch.depth * Vector::<T>::LANES as u32);
        // SAFETY: the slabs have room for the lines, and a barrier has ended their last use.
        unsafe {
            rows.copy(done, len, slab_of_a, patch.pitch());
            columns.copy(done, len, slab_of_b, patch.pitch());
        }
        ext::wait_for_copies();
        thread::sync_threads();
        if has_element {
            let a = slab_of_a.skip((row * patch.pitch()) as usize);
            let b = slab_of_b.skip((column * patch.pitch()) as usize);
            // SAFETY: so many elements of both lines were copied before the barrier.
            sum = unsafe { extend_chain(sum, a, b, len) };
        }
        thread::sync_threads();
        done += len;
    }

    if has_element {
        let (matrix, top, left) = patch.corner(product);
        let place = (matrix * product.rows + top + row as usize) * product.columns + left;
        // A panel starts from zero, which turns -0 into +0. A lone chain must do the same.
        // SAFETY: the element is in `out`, and no other thread has this matrix, row and column.
        unsafe { Region::from(out).write(place + column as usize, T::zeroed() + sum) };
    }
}

/// Adds the products of the first `len` elements of two lines to `sum`, in order.
///
/// # Safety
/// Those elements have been written, and no thread is writing them.
#[inline(always)]
unsafe fn extend_chain<T: Real>(
    mut sum: T,
    mut a: Region<Vector<T>>,
    mut b: Region<Vector<T>>,
    mut len: u32,
) -> T {
    let lanes = Vector::<T>::LANES;
    while len as usize >= READS * lanes {
        for vector in 0..READS {
            // SAFETY: the caller vouches for all the elements of this vector.
            let (a, b) = unsafe { (a.read(vector), b.read(vector)) };
            sum = (0..lanes).fold(sum, |sum, lane| a.get(lane).fused(b.get(lane), sum));
        }
        (a, b, len) = (a.skip(READS), b.skip(READS), ext::opaque(len - (READS * lanes) as u32));
    }
    let (mut a, mut b) = (a.cast::<T>(), b.cast::<T>());
    while len > 0 {
        // SAFETY: it is one of the elements that the caller vouches for.
        sum = unsafe { a.read(0).fused(b.read(0), sum) };
        (a, b, len) = (a.skip(1), b.skip(1), ext::opaque(len - 1));
    }
    sum
}

/// Some rows of `a`, or some columns of `b`.
struct Lines<T> {
    elements: Region<T>,
    count: u32,
    steps: Steps,
}

impl<T: Real> Lines<T> {
    /// Starts to copy `len` elements of each line from `start` on, to lines that lie `pitch` vectors apart.
    ///
    /// # Safety
    /// The lines have those elements. `slab` is shared memory with room for them, and nothing else uses it until the
    /// block has waited for its copies and passed a barrier.
    #[inline(always)]
    unsafe fn copy(&self, start: u32, len: u32, slab: Region<Vector<T>>, pitch: u32) {
        let (count, steps, lanes) = (self.count, self.steps, Vector::<T>::LANES as u32);
        let from = self.elements.skip(start as usize * steps.inner);
        let line_step = if count > 1 { steps.line } else { 0 };
        let is_aligned = from.is_aligned() && (line_step | len as usize).is_multiple_of(lanes as _);
        let lines = |to_step| Run { len: count, from_step: steps.line, to_step };
        let inner = |len| Run { len, from_step: steps.inner, to_step: 1 };
        // SAFETY: each arm covers just those elements, and only the first needs them to be aligned.
        unsafe {
            if steps.inner == 1 && is_aligned {
                let lines = Run { from_step: steps.line / lanes as usize, ..lines(pitch) };
                copy_grid(from.cast(), slab, inner(len / lanes), lines, THREADS as u32);
            } else {
                // With more lines side by side, more of a warp's copies would land in one bank.
                let (adjacent, apart, most_adjacent) = match steps.inner {
                    1 => (inner(len), lines(pitch * lanes), THREADS as u32),
                    _ => (lines(pitch * lanes), inner(len), 16),
                };
                copy_grid(from, slab.cast(), adjacent, apart, most_adjacent);
            }
        }
    }
}

/// One axis of a copy, with its steps in the input and in shared memory.
#[derive(Clone, Copy)]
struct Run {
    len: u32,
    from_step: usize,
    to_step: u32,
}

/// Starts to copy a grid, with up to `most_adjacent` threads side by side on the axis that is `adjacent` in the input.
///
/// # Safety
/// As for [`Lines::copy`]. Neither axis is empty.
#[inline(always)]
unsafe fn copy_grid<U: Pod>(
    from: Region<U>,
    to: Region<U>,
    adjacent: Run,
    apart: Run,
    most_adjacent: u32,
) {
    // The threads along one axis are a power of two, and those that are left over take the other.
    let bits_for = |len: u32| 32 - (len - 1).leading_zeros();
    let spare = THREADS.ilog2().saturating_sub(bits_for(apart.len.div_ceil(COPIES)));
    let bits = bits_for(adjacent.len).min(spare.max(most_adjacent.ilog2()));
    let (thread, down) = (crate::collective::thread_afresh(), THREADS as u32 >> bits);
    let (row, mut column) = (thread >> bits, thread & ((1 << bits) - 1));
    let turns = (apart.len + down - 1 - row) >> (THREADS.ilog2() - bits);
    let (from_step, to_step) = (down as usize * apart.from_step, down * apart.to_step);
    while column < adjacent.len {
        let mut from = from.skip(row as usize * apart.from_step + column as usize);
        let mut to = to.skip((row * apart.to_step + column * adjacent.to_step) as usize);
        // Hiding the count leaves the unrolling to `ptxas`, which takes fewer registers for it than LLVM does.
        let mut left = turns;
        while left > 0 {
            // SAFETY: the place is in the grid, and its slot is this thread's own.
            unsafe { to.copy_element_async(0, from, 0) };
            (from, to) = (from.skip(from_step), to.skip(to_step as usize));
            left = ext::opaque(left - 1);
        }
        column += 1 << bits;
    }
}
