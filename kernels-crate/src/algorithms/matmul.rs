//! A matrix product on the ordinary arithmetic units, tiled twice.
//!
//! A block makes one tile of the output. It goes along the inner dimension a slab at a time, and copies
//! the next slab of both inputs to shared memory while it works on this one. Each thread keeps a small
//! tile of sums in its registers, so that every number that it reads from shared memory feeds several
//! multiplications. Without that, shared memory and not arithmetic would set the speed
//! (Volkov and Demmel, "Benchmarking GPUs to tune dense linear algebra", 2008). The first input is read once for
//! each column of tiles, and the second once for each row of tiles.
//!
//! The error of a running sum grows with its length, so the inner dimension is cut twice:
//!
//! 1. A *chain* is 512 fused multiply-adds in order, in a register.
//! 2. A *panel* is 16 chains, which are added in order, in the output.
//! 3. Each panel has blocks of its own, and [`add_panels`] adds their results as a balanced binary tree.

use crate::collective::{pairwise, thread_afresh};
use crate::element::Real;
use crate::instances;
use crate::tuning::matmul::{
    ADDED_PANELS, BLOCKS, CHAIN, PANEL, SLAB_DEPTH, THREAD_ROWS, THREAD_VECTORS, TILE_ROWS,
    TILE_VECTORS,
};
use bytemuck::Zeroable;
use cuda_device::ext::{self, LaunchConfig, Region, Vector, shared};
use cuda_device::{DisjointSlice, kernel, launch_bounds, launch_contract, thread};

/// A thread's rows lie this many vectors apart, and its vectors [`THREADS_ACROSS`], so a warp reads adjacent ones.
const THREADS_DOWN: usize = TILE_ROWS / THREAD_ROWS;
const THREADS_ACROSS: usize = TILE_VECTORS / THREAD_VECTORS;
const THREADS: usize = THREADS_DOWN * THREADS_ACROSS;
/// The room for `a`'s part of a slab. It is transposed, so that a thread reads its rows as vectors too.
const A_VECTORS: usize = SLAB_DEPTH * (TILE_ROWS + 4);
/// The room for a slab of both inputs.
const SLAB_VECTORS: usize = A_VECTORS + 4 * SLAB_DEPTH * TILE_VECTORS;

/// The dimensions of a product `a b`.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Dimensions {
    /// The rows of `a` and of the product.
    pub rows: usize,
    /// The columns of `a`, and the rows of `b`.
    pub inner: usize,
    /// The columns of `b` and of the product.
    pub columns: usize,
}

impl Dimensions {
    /// The launch for elements of `size` bytes: a block for each tile of each panel.
    pub fn config(self, size: usize) -> LaunchConfig {
        LaunchConfig::new(self.panels() * self.tiles(16 / size), THREADS)
    }

    /// How many panels the inner dimension has. With no products, there is still one to write the zeros.
    #[inline(always)]
    pub fn panels(self) -> usize {
        self.inner.div_ceil(PANEL).max(1)
    }

    /// The work of a block, where a vector has this many `lanes`.
    #[inline(always)]
    fn place(self, block: u32, lanes: usize) -> BlockPlace {
        let tiles = (self.tiles(lanes) as u32).max(1);
        let across = (self.tiles_across(lanes) as u32).max(1);
        let tile = block % tiles;
        BlockPlace {
            panel: (block / tiles) as usize,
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

/// A block's panel, and the corner of its tile in the output.
struct BlockPlace {
    panel: usize,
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

/// Writes `a b` over each panel of the inner dimension, one whole matrix after another.
///
/// # Safety
/// The launch is that of `dimensions`, and the inputs have their elements. `out` has a matrix for each panel.
#[kernel(handle, instances::reals!())]
#[launch_bounds(THREADS, BLOCKS)]
#[launch_contract(domain = 1, block = (THREADS, 1, 1))]
pub unsafe fn matmul<T: Real>(dimensions: Dimensions, a: &[T], b: &[T], out: DisjointSlice<T>) {
    let Dimensions { rows, inner, columns } = dimensions;
    let lanes = Vector::<T>::LANES;
    let BlockPlace { panel, top, left } = dimensions.place(thread::blockIdx_x(), lanes);
    let ThreadPlace { down, across } = ThreadPlace::of(thread::threadIdx_x());

    // Two slabs take turns: one is copied while the other is multiplied.
    let slabs = shared![Vector<T>; 2 * SLAB_VECTORS];
    let depth = SLAB_DEPTH * lanes;
    let (a, b) = (Matrix::new(a, rows, inner), Matrix::new(b, inner, columns));
    let start_copy = |slab: usize| {
        let to = slabs.skip(slab % 2 * SLAB_VECTORS);
        let of_a = Submatrix { top, left: slab * depth, rows: TILE_ROWS, columns: depth };
        let of_b =
            Submatrix { top: slab * depth, left, rows: depth, columns: TILE_VECTORS * lanes };
        // SAFETY: a slab is copied between the barrier that ends its last use and the one before its next.
        unsafe {
            a.copy_elements(of_a, to.cast(), Strides { row: 1, column: TILE_ROWS + lanes });
            b.copy_vectors(of_b, to.skip(A_VECTORS));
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
        // SAFETY: this slab's copies ended before the barrier, and the new ones go to the other slab.
        unsafe { accumulate(&mut sums, copied.skip(down), copied.skip(A_VECTORS + across)) };
        if slab == last || (slab + 1).is_multiple_of(slabs_in_chain) {
            // SAFETY: each block has its own tile of its panel's matrix, and the chains come in order.
            unsafe { add_chain(dimensions, &sums, slab % slabs_in_panel < slabs_in_chain, out) };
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
unsafe fn accumulate<T: Real>(sums: &mut Sums<T>, a: Region<Vector<T>>, b: Region<Vector<T>>) {
    let lanes = Vector::<T>::LANES;
    for k in 0..SLAB_DEPTH * lanes {
        let (a, b) = (a.skip(k * (TILE_ROWS / lanes + 1)), b.skip(k * TILE_VECTORS));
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
unsafe fn add_chain<T: Real>(
    dimensions: Dimensions,
    sums: &Sums<T>,
    is_first: bool,
    out: Region<T>,
) {
    let Dimensions { rows, columns, .. } = dimensions;
    let lanes = Vector::<T>::LANES;
    // The multiplications leave no registers in which to keep the two places, so they are found again.
    let BlockPlace { panel, top, left } =
        dimensions.place(ext::opaque(thread::blockIdx_x()), lanes);
    let ThreadPlace { down, across } = ThreadPlace::of(thread_afresh());
    // Throughout, `i` numbers the thread's rows and `j` its vectors.
    let row = |i| top + (down + i / lanes * THREADS_DOWN) * lanes + i % lanes;
    let column = |j| left + (across + j * THREADS_ACROSS) * lanes;
    let at = |i, j| out.skip((panel * rows + row(i)) * columns + column(j));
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

/// Climbs the tree over the panels: every [`ADDED_PANELS`] matrices of `len` elements become one.
///
/// Launch it as its [`add_panels_config`].
#[kernel(handle, instances::reals!())]
#[launch_contract(domain = 1, block = (THREADS, 1, 1), requires = (len > 0))]
pub fn add_panels<T: Real>(len: usize, panels: &[T], mut out: DisjointSlice<T>) {
    let Some((out, index)) = out.get_mut_indexed() else { return };
    let (group, element) = (index.get() / len, index.get() % len);
    let leaf =
        |i| panels.get((group * ADDED_PANELS + i) * len + element).copied().unwrap_or(T::zeroed());
    *out = pairwise(ADDED_PANELS, leaf, |a, b| a + b);
}

/// The launch of [`add_panels`] for this many outputs.
pub fn add_panels_config(outputs: usize) -> LaunchConfig {
    LaunchConfig::covering(outputs, THREADS)
}

/// One of the inputs.
struct Matrix<T> {
    elements: Region<T>,
    rows: usize,
    width: usize,
    /// Whether each row starts on a vector.
    is_aligned: bool,
}

/// A rectangle of an input, which may reach beyond its edges.
#[derive(Clone, Copy)]
struct Submatrix {
    top: usize,
    left: usize,
    rows: usize,
    columns: usize,
}

/// How many elements apart two rows of a part lie in shared memory, and two columns.
struct Strides {
    row: usize,
    column: usize,
}

impl<T: Real> Matrix<T> {
    #[inline(always)]
    fn new(elements: &[T], rows: usize, width: usize) -> Self {
        let is_aligned =
            Vector::view(elements).is_some() && width.is_multiple_of(Vector::<T>::LANES);
        Self { elements: elements.into(), rows, width, is_aligned }
    }

    #[inline(always)]
    fn contains(&self, part: Submatrix) -> bool {
        part.top + part.rows <= self.rows && part.left + part.columns <= self.width
    }

    /// Starts to copy a part that is as wide as a tile, a vector at a time if it can.
    ///
    /// # Safety
    /// As for [`copy_elements`](Self::copy_elements).
    #[inline(always)]
    unsafe fn copy_vectors(&self, part: Submatrix, to: Region<Vector<T>>) {
        let thread = thread::threadIdx_x() as usize % THREADS;
        if !(self.is_aligned && self.contains(part)) {
            // SAFETY: the caller gives the same promises, and these strides fill the same memory.
            return unsafe {
                self.copy_elements(part, to.cast(), Strides { row: part.columns, column: 1 })
            };
        }
        let mut from =
            self.elements.skip((part.top + thread / TILE_VECTORS) * self.width + part.left);
        for turn in 0..part.rows * TILE_VECTORS / THREADS {
            // SAFETY: the vector is aligned and in the matrix, and its slot is this thread's own.
            unsafe {
                to.copy_element_async(turn * THREADS + thread, from.cast(), thread % TILE_VECTORS)
            };
            from = from.skip(THREADS / TILE_VECTORS * self.width);
        }
    }

    /// Starts to copy a part one element at a time, with zeros beyond the edges of the matrix.
    ///
    /// # Safety
    /// The matrix has all its elements. `to` is shared memory with room for the part, and nothing else uses it
    /// until the block has waited for its copies and passed a barrier.
    #[inline(always)]
    unsafe fn copy_elements(&self, part: Submatrix, to: Region<T>, strides: Strides) {
        let Submatrix { top, left, rows, columns } = part;
        let thread = ext::opaque(thread::threadIdx_x()) as usize % THREADS;
        let (row, column) = (thread / columns, thread % columns);
        let rows_at_once = THREADS / columns;
        let to = to.skip(row * strides.row + column * strides.column);
        let mut from = self.elements.skip((top + row) * self.width + left + column);
        if self.contains(part) {
            for turn in 0..rows / rows_at_once {
                // SAFETY: the whole part is in the matrix, and the slot is this thread's own.
                unsafe { to.copy_element_async(turn * rows_at_once * strides.row, from, 0) };
                from = from.skip(rows_at_once * self.width);
            }
            return;
        }
        // Edges are rare, so the number of turns is hidden to keep this loop from being unrolled.
        for turn in 0..ext::opaque((rows / rows_at_once) as u32) as usize {
            if top + row + turn * rows_at_once < self.rows && left + column < self.width {
                // SAFETY: the element is in the matrix, and the slot is this thread's own.
                unsafe { to.copy_element_async(turn * rows_at_once * strides.row, from, 0) };
            } else {
                // SAFETY: the slot is this thread's own.
                unsafe { to.write(turn * rows_at_once * strides.row, T::zeroed()) };
            }
            from = from.skip(rows_at_once * self.width);
        }
    }
}
