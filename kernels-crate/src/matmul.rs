//! A matrix product on the ordinary arithmetic units, tiled twice.
//!
//! A block makes one tile of the output. It goes along the inner dimension a slab at a time, and copies
//! the next slab of both inputs to shared memory while it works on this one. Each thread keeps a small
//! tile of sums in its registers, so that every number that it reads from shared memory feeds several
//! multiplications. Without that, shared memory and not arithmetic would set the speed.
//!
//! The error of a running sum grows with its length, so the inner dimension is cut twice:
//!
//! 1. A *chain* is 512 fused multiply-adds in order, in a register.
//! 2. A *panel* is 16 chains, which are added in order, in the output.
//! 3. Each panel has blocks of its own, and [`add_panels`] adds their results as a balanced binary tree.

use crate::collective::{pairwise, thread_afresh};
use crate::element::Real;
use bytemuck::{Pod, Zeroable};
use cuda_device::ext::{self, LaunchConfig, Region, Vector, shared};
use cuda_device::{DisjointSlice, kernel, launch_bounds, launch_contract, thread};

/// The products in a chain. **Changing this changes the bits of results.**
///
/// It is short enough that a matrix by a vector has a chain for every thread of a GPU, and long enough to hide
/// the trip to the output that ends it.
pub const CHAIN: usize = 512;
/// The products in a panel. **Changing this changes the bits of results.**
pub const PANEL: usize = 16 * CHAIN;
/// The panels that [`add_panels`] turns into one.
pub const ADDED: usize = 16;

/// The output tile of a block: its rows, and the 16-byte vectors in each.
pub const TILE_ROWS: usize = 128;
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
    /// The launch: a block for each tile of each panel.
    pub fn config<T: Real>(self) -> LaunchConfig {
        LaunchConfig::new(self.panels() * self.tiles::<T>(), THREADS)
    }

    /// How many panels the inner dimension has. With no products, there is still one to write the zeros.
    #[inline(always)]
    pub fn panels(self) -> usize {
        self.inner.div_ceil(PANEL).max(1)
    }

    #[inline(always)]
    fn place<T: Real>(self, block: u32) -> Place {
        let (tiles, across) =
            ((self.tiles::<T>() as u32).max(1), (self.tiles_across::<T>() as u32).max(1));
        let tile = block % tiles;
        Place {
            panel: (block / tiles) as usize,
            top: (tile / across) as usize * TILE_ROWS,
            left: (tile % across) as usize * TILE_VECTORS * Vector::<T>::LANES,
        }
    }

    #[inline(always)]
    fn tiles<T: Real>(self) -> usize {
        self.rows.div_ceil(TILE_ROWS) * self.tiles_across::<T>()
    }

    #[inline(always)]
    fn tiles_across<T: Real>(self) -> usize {
        self.columns.div_ceil(TILE_VECTORS * Vector::<T>::LANES)
    }
}

/// A block's panel, and the corner of its tile in the output.
struct Place {
    panel: usize,
    top: usize,
    left: usize,
}

/// A thread's sums: for each of its rows, the lanes of its vectors.
type Sums<T> = [[[T; 4]; VECTORS]; ROWS];

/// Writes `a b` over each panel of the inner dimension, one whole matrix after another.
///
/// # Safety
/// The launch is that of `shape`, and the inputs have its elements. `out` has a matrix for each panel.
#[kernel(f32, f64)]
#[launch_bounds(THREADS, 2)]
#[launch_contract(domain = 1, block = (THREADS, 1, 1))]
pub unsafe fn matmul<T: Real>(shape: Shape, a: &[T], b: &[T], out: DisjointSlice<T>) {
    let (Shape { rows, inner, columns }, lanes) = (shape, Vector::<T>::LANES);
    let Place { panel, top, left } = shape.place::<T>(thread::blockIdx_x());
    let (y, x) = place_in_tile(thread::threadIdx_x());

    let (slabs, slab_depth) = (shared![Vector<T>; 2 * SLAB_VECTORS], DEPTH * lanes);
    let (a, b) = (Matrix::new(a, rows, inner), Matrix::new(b, inner, columns));
    // SAFETY: a slab is copied between the barrier that ends its last use and the one before its next.
    let start_copy = |slab: usize| unsafe {
        let (to, depth) = (slabs.skip(slab % 2 * SLAB_VECTORS), slab * slab_depth);
        a.copy_elements([top, depth], [TILE_ROWS, slab_depth], to.cast(), [1, TILE_ROWS + lanes]);
        b.copy_vectors([depth, left], slab_depth, to.skip(A_VECTORS));
    };
    let (in_chain, in_panel) = (CHAIN / slab_depth, PANEL / slab_depth);
    let last = (inner.saturating_sub(1) / slab_depth).min((panel + 1) * in_panel - 1);

    let (mut slab, mut sums, out) = (panel * in_panel, Sums::<T>::zeroed(), Region::from(out));
    start_copy(slab);
    loop {
        ext::wait_for_copies();
        thread::sync_threads();
        if slab != last {
            start_copy(slab + 1);
        }
        let copied = slabs.skip(slab % 2 * SLAB_VECTORS);
        // SAFETY: its copies ended before the barrier.
        unsafe { accumulate(&mut sums, copied.skip(y), copied.skip(A_VECTORS + x)) };
        if slab == last || (slab + 1).is_multiple_of(in_chain) {
            // SAFETY: each block has its own tile, and the chains come in order.
            unsafe { add_chain(shape, &sums, slab % in_panel < in_chain, out) };
            if slab == last {
                return;
            }
            sums = Zeroable::zeroed();
        }
        slab += 1;
    }
}

/// How far down and across its block's tile a thread starts, in vectors.
///
/// A warp is 4 threads down and 8 across, so each of its reads of a slab is one pass over the banks.
#[inline(always)]
fn place_in_tile(thread: u32) -> (usize, usize) {
    let (warp, lane) = (thread as usize % THREADS / 32, thread as usize % 32);
    (warp / (ACROSS / 8) * 4 + lane / 8, warp % (ACROSS / 8) * 8 + lane % 8)
}

/// Adds a thread's `sums` to its part of the panel's output, or for the first chain to zeros.
///
/// # Safety
/// No other block uses this one's tile. Unless the chain `is_first`, an earlier one has been added.
#[inline(always)]
unsafe fn add_chain<T: Real>(shape: Shape, sums: &Sums<T>, is_first: bool, out: Region<T>) {
    let (Shape { rows, columns, .. }, lanes) = (shape, Vector::<T>::LANES);
    // The multiplications leave no registers in which to keep these, so they are found again.
    let Place { panel, top, left } = shape.place::<T>(ext::opaque(thread::blockIdx_x()));
    let (y, x) = place_in_tile(thread_afresh());
    let row = |i| top + (y + i / lanes * (TILE_ROWS / ROWS)) * lanes + i % lanes;
    let column = |j| left + (x + j * ACROSS) * lanes;
    let at = |i, j| out.skip((panel * rows + row(i)) * columns + column(j));
    let total = |earlier: Vector<T>, i: usize, j: usize| {
        Vector::from_fn(|lane| earlier.get(lane) + sums[i][j][lane])
    };

    let is_whole = top + TILE_ROWS <= rows && left + TILE_VECTORS * lanes <= columns;
    if is_whole && out.is_aligned() && columns.is_multiple_of(lanes) {
        // The reads of several rows overlap.
        const AT_ONCE: usize = 4;
        for turn in 0..ROWS / AT_ONCE {
            let place = |vector| (turn * AT_ONCE + vector / VECTORS, vector % VECTORS);
            let mut earlier = [Vector::ZERO; AT_ONCE * VECTORS];
            if !is_first {
                for (vector, earlier) in earlier.iter_mut().enumerate() {
                    let (i, j) = place(vector);
                    // SAFETY: the vector is aligned, in the matrix, and this thread's own.
                    *earlier = unsafe { at(i, j).read_vector() };
                }
            }
            for (vector, &earlier) in earlier.iter().enumerate() {
                let (i, j) = place(vector);
                // SAFETY: as above.
                unsafe { at(i, j).write_vector(total(earlier, i, j)) };
            }
        }
        return;
    }
    for i in 0..ROWS {
        for j in 0..VECTORS {
            if row(i) < rows && column(j) < columns {
                let present = lanes.min(columns - column(j));
                // SAFETY: those lanes are in the matrix, and this thread's own.
                unsafe {
                    let earlier =
                        at(i, j).read_lanes(if is_first { 0 } else { present as u32 }, T::zeroed());
                    at(i, j).write_lanes(total(earlier, i, j), present);
                }
            }
        }
    }
}

/// Climbs four levels of the tree over the panels: every [`ADDED`] matrices of `len` elements become one.
///
/// Launch it as its [`add_panels_config`].
#[kernel(f32, f64)]
#[launch_contract(domain = 1, block = (THREADS, 1, 1), requires = (len > 0))]
pub fn add_panels<T: Real>(len: usize, panels: &[T], mut out: DisjointSlice<T>) {
    let Some((out, index)) = out.get_mut_indexed() else { return };
    let (group, element) = (index.get() / len, index.get() % len);
    let leaf = |i| panels.get((group * ADDED + i) * len + element).copied().unwrap_or(T::zeroed());
    *out = pairwise(ADDED, leaf, |a, b| a + b);
}

/// The launch of [`add_panels`] for this many outputs.
pub fn add_panels_config(outputs: usize) -> LaunchConfig {
    LaunchConfig::covering(outputs, THREADS)
}

/// Adds one slab's products to a thread's sums. `a` and `b` start at its first row and its first vector.
#[inline(always)]
unsafe fn accumulate<T: Real>(sums: &mut Sums<T>, a: Region<Vector<T>>, b: Region<Vector<T>>) {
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
