//! A large matrix product, tiled twice.
//!
//! A block makes one tile of the output. It goes along the inner dimension a slab at a time, and copies
//! the next slab of both inputs to shared memory while it works on this one. Each thread keeps a small
//! tile of sums in its registers, so that every number that it reads from shared memory feeds several
//! multiplications. Without that, shared memory and not arithmetic would set the speed
//! (Volkov and Demmel, "Benchmarking GPUs to tune dense linear algebra", 2008). The first input is read once for
//! each column of tiles, and the second once for each row of tiles.
//!
//! Each panel has blocks of its own, which add its chains in the output. A slab has one arrangement in shared memory,
//! however the inputs are stored. So a transposed input changes only the copies.

use super::Product;
use super::slabs::Strip;
use crate::collective::thread_afresh;
use crate::element::Real;
use crate::instances;
use crate::tuning::matmul::{
    BLOCKS, CHAIN, PANEL, SLAB_DEPTH, THREAD_ROWS, THREAD_VECTORS, TILE_ROWS, TILE_VECTORS,
};
use bytemuck::Zeroable;
use cuda_device::ext::{self, LaunchConfig, Region, Vector, shared};
use cuda_device::{DisjointSlice, kernel, launch_bounds, launch_contract, thread};

/// A thread's rows lie this many vectors apart, and its vectors [`THREADS_ACROSS`], so a warp reads adjacent ones.
const THREADS_DOWN: usize = TILE_ROWS / THREAD_ROWS;
const THREADS_ACROSS: usize = TILE_VECTORS / THREAD_VECTORS;
pub(super) const THREADS: usize = THREADS_DOWN * THREADS_ACROSS;
/// The room for `a`'s part of a slab, which holds the tile's rows side by side for each inner index.
const A_VECTORS: usize = SLAB_DEPTH * (TILE_ROWS + 4);
/// The room for a slab of both inputs.
const SLAB_VECTORS: usize = A_VECTORS + 4 * SLAB_DEPTH * (TILE_VECTORS + 1);

/// How the elements of a factor lie in memory.
pub trait Storage: 'static {
    /// Whether the elements of a row are adjacent. If not, those of a column are.
    const IS_BY_ROWS: bool;
}

/// The rows lie one after another.
pub enum ByRows {}

/// The columns lie one after another: it is the transpose of a matrix that is stored by rows.
pub enum ByColumns {}

impl Storage for ByRows {
    const IS_BY_ROWS: bool = true;
}

impl Storage for ByColumns {
    const IS_BY_ROWS: bool = false;
}

/// The launch for elements of `size` bytes: a block for each tile of each panel of each product.
pub fn config(product: Product, size: usize) -> LaunchConfig {
    LaunchConfig::new(product.panels() * product.matrices() * product.tiles(16 / size), THREADS)
}

impl Product {
    /// The work of a block, where a vector has this many `lanes`.
    #[inline(always)]
    fn place(self, block: u32, lanes: usize) -> BlockPlace {
        let tiles = (self.tiles(lanes) as u32).max(1);
        let across = (self.tiles_across(lanes) as u32).max(1);
        let tile = block % tiles;
        BlockPlace {
            matrix: (block / tiles) as usize,
            top: (tile / across) as usize * TILE_ROWS,
            left: (tile % across) as usize * TILE_VECTORS * lanes,
        }
    }

    #[inline(always)]
    fn tiles(self, lanes: usize) -> usize {
        self.rows.div_ceil(TILE_ROWS) * self.tiles_across(lanes)
    }

    #[inline(always)]
    fn tiles_across(self, lanes: usize) -> usize {
        self.columns.div_ceil(TILE_VECTORS * lanes)
    }
}

/// A block's matrix of the output, and the corner of its tile in that.
struct BlockPlace {
    matrix: usize,
    top: usize,
    left: usize,
}

/// How far down and across its block's tile a thread starts, in vectors.
struct ThreadPlace {
    down: usize,
    across: usize,
}

impl ThreadPlace {
    /// A warp is 4 threads down and 8 across, so each of its reads of a slab is one pass over the banks.
    #[inline(always)]
    fn of(thread: u32) -> Self {
        const WARPS_ACROSS: usize = THREADS_ACROSS / 8;
        let (warp, lane) = (thread as usize % THREADS / 32, thread as usize % 32);
        Self {
            down: warp / WARPS_ACROSS * 4 + lane / 8,
            across: warp % WARPS_ACROSS * 8 + lane % 8,
        }
    }
}

/// A thread's sums: for each of its rows, the lanes of its vectors.
type Sums<T> = [[[T; 4]; THREAD_VECTORS]; THREAD_ROWS];

/// Writes `a b` over each panel of the inner dimension, one whole batch after another.
///
/// # Safety
/// The launch is that of the product, which is valid for the inputs and is written by rows. They are stored as `A` and
/// `B` say. `out` has the product's elements for each panel.
#[kernel(handle, instances::storages_and_reals!())]
#[launch_bounds(THREADS, BLOCKS)]
#[launch_contract(domain = 1, block = (THREADS, 1, 1))]
pub unsafe fn matmul<A: Storage, B: Storage, T: Real>(
    product: Product,
    a: &[T],
    b: &[T],
    out: DisjointSlice<T>,
) {
    let Product { rows, inner, columns, .. } = product;
    let lanes = Vector::<T>::LANES;
    let BlockPlace { matrix, top, left } = product.place(thread::blockIdx_x(), lanes);
    let ThreadPlace { down, across } = ThreadPlace::of(thread::threadIdx_x());
    let part = product.part(matrix);
    let panel = part.number;

    // Two slabs take turns: one is copied while the other is multiplied.
    let slabs = shared![Vector<T>; 2 * SLAB_VECTORS];
    let depth = SLAB_DEPTH * lanes;
    let of_a = Strip { lines: TILE_ROWS, is_turned: A::IS_BY_ROWS };
    let of_b = Strip { lines: TILE_VECTORS * lanes, is_turned: !B::IS_BY_ROWS };
    let a = of_a.matrix(Region::from(a).skip(part.a), product.a, rows, inner);
    let b = of_b.matrix(Region::from(b).skip(part.b), product.b, columns, inner);
    let start_copy = |slab: usize| {
        let to = slabs.skip(slab % 2 * SLAB_VECTORS);
        // SAFETY: a slab is copied between the barrier that ends its last use and the one before its next.
        unsafe {
            of_a.copy(&a, top, slab, to);
            of_b.copy(&b, left, slab, to.skip(A_VECTORS));
        }
    };
    let (slabs_in_chain, slabs_in_panel) = (CHAIN / depth, PANEL / depth);
    let last = (inner.saturating_sub(1) / depth).min((panel + 1) * slabs_in_panel - 1);

    let mut slab = panel * slabs_in_panel;
    let mut sums = Sums::<T>::zeroed();
    let out = Region::from(out);
    start_copy(slab);
    loop {
        ext::wait_for_copies();
        thread::sync_threads();
        if slab != last {
            start_copy(slab + 1);
        }
        let copied = slabs.skip(slab % 2 * SLAB_VECTORS);
        let (from_a, from_b) = (copied.skip(down), copied.skip(A_VECTORS + across));
        // SAFETY: this slab's copies ended before the barrier, and the new ones go to the other slab.
        unsafe { accumulate(&mut sums, (from_a, of_a), (from_b, of_b)) };
        if slab == last || (slab + 1).is_multiple_of(slabs_in_chain) {
            // SAFETY: each block has its own tile of its panel's matrix, and the chains come in order.
            unsafe { add_chain(product, &sums, slab % slabs_in_panel < slabs_in_chain, out) };
            if slab == last {
                return;
            }
            sums = Zeroable::zeroed();
        }
        slab += 1;
    }
}

/// Adds one slab's products to a thread's sums.
///
/// # Safety
/// `a` and `b` start at the thread's first row and first vector, in a slab that has been copied and that no thread
/// is writing.
#[inline(always)]
unsafe fn accumulate<T: Real>(
    sums: &mut Sums<T>,
    (a, of_a): (Region<Vector<T>>, Strip),
    (b, of_b): (Region<Vector<T>>, Strip),
) {
    let lanes = Vector::<T>::LANES;
    for k in 0..SLAB_DEPTH * lanes {
        let (a, b) = (a.skip(k * of_a.pitch(lanes)), b.skip(k * of_b.pitch(lanes)));
        // SAFETY: the thread's rows lie within step `k` of the slab, which is ready to be read.
        let from_a: [_; THREAD_ROWS] =
            core::array::from_fn(|i| unsafe { a.read(i / lanes * THREADS_DOWN) }.get(i % lanes));
        // SAFETY: the thread's vectors lie within the same step.
        let from_b: [_; THREAD_VECTORS] =
            core::array::from_fn(|j| unsafe { b.read(j * THREADS_ACROSS) });
        for (row, a) in sums.iter_mut().zip(&from_a) {
            for (sums, b) in row.iter_mut().zip(&from_b) {
                for (lane, sum) in sums[..lanes].iter_mut().enumerate() {
                    *sum = a.fused(b.get(lane), *sum);
                }
            }
        }
    }
}

/// Adds a thread's `sums` to its part of the panel's output, or for the first chain to zeros.
///
/// # Safety
/// No other block uses this one's tile. Unless the chain `is_first`, an earlier one has been added.
#[inline(always)]
unsafe fn add_chain<T: Real>(product: Product, sums: &Sums<T>, is_first: bool, out: Region<T>) {
    let Product { rows, columns, .. } = product;
    let lanes = Vector::<T>::LANES;
    // The multiplications leave no registers in which to keep the two places, so they are found again.
    let BlockPlace { matrix, top, left } = product.place(ext::opaque(thread::blockIdx_x()), lanes);
    let ThreadPlace { down, across } = ThreadPlace::of(thread_afresh());
    // Throughout, `i` numbers the thread's rows and `j` its vectors.
    let row = |i| top + (down + i / lanes * THREADS_DOWN) * lanes + i % lanes;
    let column = |j| left + (across + j * THREADS_ACROSS) * lanes;
    let at = |i, j| out.skip((matrix * rows + row(i)) * columns + column(j));
    let total = |earlier: Vector<T>, i: usize, j: usize| {
        Vector::from_fn(|lane| earlier.get(lane) + sums[i][j][lane])
    };

    let is_whole = top + TILE_ROWS <= rows && left + TILE_VECTORS * lanes <= columns;
    if is_whole && out.is_aligned() && columns.is_multiple_of(lanes) {
        // The reads of this many rows overlap.
        const AT_ONCE: usize = 4;
        for turn in 0..THREAD_ROWS / AT_ONCE {
            let place =
                |vector| (turn * AT_ONCE + vector / THREAD_VECTORS, vector % THREAD_VECTORS);
            let mut earlier = [Vector::ZERO; AT_ONCE * THREAD_VECTORS];
            if !is_first {
                for (vector, earlier) in earlier.iter_mut().enumerate() {
                    let (i, j) = place(vector);
                    // SAFETY: the vector is aligned and in the matrix, and this thread wrote it for the last chain.
                    *earlier = unsafe { at(i, j).read_vector() };
                }
            }
            for (vector, &earlier) in earlier.iter().enumerate() {
                let (i, j) = place(vector);
                // SAFETY: the vector is aligned, in the matrix, and this thread's own.
                unsafe { at(i, j).write_vector(total(earlier, i, j)) };
            }
        }
        return;
    }
    for i in 0..THREAD_ROWS {
        for j in 0..THREAD_VECTORS {
            if row(i) < rows && column(j) < columns {
                let present = lanes.min(columns - column(j));
                let written = if is_first { 0 } else { present as u32 };
                // SAFETY: those lanes are in the matrix, and this thread wrote them for the last chain.
                let earlier = unsafe { at(i, j).read_lanes(written, T::zeroed()) };
                // SAFETY: the lanes that are present are in the matrix, and this thread's own.
                unsafe { at(i, j).write_lanes(total(earlier, i, j), present) };
            }
        }
    }
}
