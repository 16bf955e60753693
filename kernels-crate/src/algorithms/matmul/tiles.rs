//! A large matrix product, tiled twice.
//!
//! A block makes one tile of the output. It goes along the inner dimension a slab at a time, and copies
//! the next slab of both inputs to shared memory while it works on this one. Each thread keeps a small
//! tile of sums in its registers, so that every number that it reads from shared memory feeds several
//! multiplications. Without that, shared memory and not arithmetic would set the speed
//! (Volkov and Demmel, "Benchmarking GPUs to tune dense linear algebra", 2008). The first input is read once for
//! each column of tiles, and the second once for each row of tiles.
//!
//! Each panel has blocks of its own, or each chain if that would leave the GPU idle. A block adds up its chains in
//! shared memory, and writes the tile from there in whole rows. A slab has one arrangement in shared memory, however
//! the inputs are stored. So a transposed input changes only the copies.

use super::Product;
use super::slabs::{SlabShape, Strip};
use crate::collective::thread_afresh;
use crate::element::Real;
use crate::instances;
use crate::tuning::matmul::CHAIN;
use crate::tuning::matmul::tiles::{self, TileShape};
use bytemuck::{Pod, Zeroable};
use cuda_device::ext::{self, LaunchConfig, Region, Vector, handle};
use cuda_device::{DisjointSlice, kernel, launch_bounds, launch_contract, thread};

/// One of the shapes that the kernel is compiled for.
pub trait TileSize: 'static {
    /// Its numbers.
    const SHAPE: TileShape;
}

/// The size for products that have tiles enough for every multiprocessor.
pub enum Large {}

/// The size for products that would leave many multiprocessors idle in the last wave of large tiles.
pub enum Wide {}

/// The size for products with too few elements for those.
pub enum Medium {}

/// The size for products with fewer still, or with few columns.
pub enum Small {}

/// The size for products with few rows.
pub enum Flat {}

impl TileSize for Large {
    const SHAPE: TileShape = tiles::LARGE;
}

impl TileSize for Wide {
    const SHAPE: TileShape = tiles::WIDE;
}

impl TileSize for Medium {
    const SHAPE: TileShape = tiles::MEDIUM;
}

impl TileSize for Small {
    const SHAPE: TileShape = tiles::SMALL;
}

impl TileSize for Flat {
    const SHAPE: TileShape = tiles::FLAT;
}

impl TileShape {
    /// A thread's rows lie this many vectors apart, so that a warp reads adjacent ones.
    #[inline(always)]
    const fn threads_down(self) -> usize {
        self.rows / self.thread_rows
    }

    /// A thread's vectors lie this far apart.
    #[inline(always)]
    const fn threads_across(self) -> usize {
        self.vectors / self.thread_vectors
    }

    /// The threads of a block.
    #[inline(always)]
    pub const fn threads(self) -> usize {
        self.threads_down() * self.threads_across()
    }

    /// The slabs of `a` and of `b`, for elements of `size` bytes.
    #[inline(always)]
    const fn slabs(self, size: usize) -> [SlabShape; 2] {
        let (lanes, threads) = (16 / size, self.threads());
        let of_a = SlabShape { lines: self.rows, depth: self.depth * lanes, lanes, threads };
        [of_a, SlabShape { lines: self.vectors * lanes, ..of_a }]
    }

    /// The bytes of a block's totals, and of two slabs of each factor.
    pub const fn shared_bytes(self, size: usize) -> usize {
        let [of_a, of_b] = self.slabs(size);
        16 * (self.rows * self.vectors + 2 * (of_a.vectors() + of_b.vectors()))
    }

    /// The launch for elements of `size` bytes: a block for each tile of each of so many `parts` of each product.
    pub fn config(self, product: Product, parts: usize, size: usize) -> LaunchConfig {
        let [down, across] = self.tiles(product, size);
        LaunchConfig::new(parts * product.matrices() * down * across, self.threads())
            .with_shared_bytes(self.shared_bytes(size))
    }

    /// How many tiles lie down a product, and how many across.
    #[inline(always)]
    pub fn tiles(self, product: Product, size: usize) -> [usize; 2] {
        [product.rows.div_ceil(self.rows), product.columns.div_ceil(self.vectors * 16 / size)]
    }
}

/// A block's matrix of the output, and the corner of its tile in that.
struct BlockPlace {
    matrix: usize,
    top: usize,
    left: usize,
}

impl BlockPlace {
    /// It is found again for the store, since the multiplications leave no registers in which to keep it.
    #[inline(always)]
    fn find<S: TileSize, T: Real>(product: Product) -> Self {
        let [down, across] = S::SHAPE.tiles(product, size_of::<T>());
        let (down, across) = ((down as u32).max(1), (across as u32).max(1));
        let block = ext::opaque(thread::blockIdx_x());
        Self {
            matrix: (block / across / down) as usize,
            top: (block / across % down) as usize * S::SHAPE.rows,
            left: (block % across) as usize * S::SHAPE.vectors * Vector::<T>::LANES,
        }
    }
}

/// How far down and across its block's tile a thread starts, in vectors.
struct ThreadPlace {
    down: usize,
    across: usize,
}

impl ThreadPlace {
    /// A warp is 4 threads down and 8 across, and each four adjacent lanes make a square. Shared memory serves a read
    /// of vectors in half the time if such lanes read them in pairs.
    #[inline(always)]
    fn find<S: TileSize>() -> Self {
        let (thread, warps_across) = (thread_afresh(), S::SHAPE.threads_across() as u32 / 8);
        let (warp, lane) = (thread / 32, thread % 32);
        Self {
            down: (warp / warps_across * 4 + lane / 16 * 2 + lane % 2) as usize,
            across: (warp % warps_across * 8 + lane / 2 % 8) as usize,
        }
    }
}

/// Room for the rows of any shape's threads. The compiler drops what a shape does not use.
const MOST_ROWS: usize = 8;
/// Room for the vectors in each of those rows.
const MOST_VECTORS: usize = 2;

/// A thread's sums: for each of its rows, the lanes of its vectors.
type Sums<T> = [[[T; 4]; MOST_VECTORS]; MOST_ROWS];

/// Writes `a b` over each part of `part_len` inner indices, one whole batch after another.
///
/// # Safety
/// The launch is that of the product, which is valid for the inputs and is written by rows. In each factor, one of
/// the two steps within a matrix is 1. A part is a chain or a panel, and `out` has the product's elements for each.
#[kernel]
#[handle(instances::tile_sizes_and_reals!())]
#[launch_bounds(S::SHAPE.threads(), S::SHAPE.blocks)]
#[launch_contract(
    domain = 1,
    block = (S::SHAPE.threads(), 1, 1),
    dynamic_shared = S::SHAPE.shared_bytes(size_of::<T>())
)]
pub unsafe fn matmul<S: TileSize, T: Real>(
    product: Product,
    part_len: usize,
    a: &[T],
    b: &[T],
    out: DisjointSlice<T>,
) {
    let [of_a, of_b] = const { S::SHAPE.slabs(size_of::<T>()) };
    let depth = of_a.depth as u32;
    let mut memory = Region::dynamic_shared();
    let totals = memory.take::<Vector<T>>(S::SHAPE.rows * S::SHAPE.vectors);
    // Two slabs take turns: one is copied while the other is multiplied.
    let slab_len = of_a.vectors() + of_b.vectors();
    let slabs = memory.take::<Vector<T>>(2 * slab_len);
    let slab_at = |done: u32| slabs.skip((done / depth % 2 * slab_len as u32) as usize);

    let BlockPlace { matrix, top, left } = BlockPlace::find::<S, T>(product);
    let part = product.part(matrix);
    let start = part.number * part_len;
    let len = (product.inner - start).min(part_len) as u32;
    let a = Region::from(a).skip(part.a + top * product.a.line + start * product.a.inner);
    let b = Region::from(b).skip(part.b + left * product.b.line + start * product.b.inner);
    let mut a = Strip::new(of_a, a, product.a, product.rows - top);
    let mut b = Strip::new(of_b, b, product.b, product.columns - left);
    // SAFETY: a slab is copied between the barrier that ends its last use and the one before its next.
    let mut start_copy = |done: u32| unsafe {
        a.copy_next(len - done, slab_at(done), done <= depth);
        b.copy_next(len - done, slab_at(done).skip(of_a.vectors()), done <= depth);
    };

    let ThreadPlace { down, across } = ThreadPlace::find::<S>();
    // SAFETY: a slab is read between the barrier that follows its copy and the next one.
    let read = |done: u32, k: usize| unsafe {
        let a = slab_at(done).skip(down + k * of_a.pitch());
        Fragments::read::<S>(a, slab_at(done).skip(of_a.vectors() + across + k * of_b.pitch()))
    };
    let (mut sums, mut done) = (Sums::<T>::zeroed(), 0);
    start_copy(0);
    ext::wait_for_copies();
    thread::sync_threads();
    // The fragments are read one step before they are multiplied, even from one slab to the next. So each warp has
    // work to do while it waits for shared memory.
    let mut fragments = read(0, 0);
    while done + depth <= len {
        if done + depth < len {
            start_copy(done + depth);
        }
        for k in 1..of_a.depth {
            let next = read(done, k);
            fragments.accumulate::<S>(&mut sums);
            fragments = next;
        }
        done += depth;
        ext::wait_for_copies();
        thread::sync_threads();
        // After the last slab this reads it again, which is cheaper than a branch.
        let next = read(done.min(len - 1), 0);
        fragments.accumulate::<S>(&mut sums);
        fragments = next;

        if done.is_multiple_of(CHAIN as u32) && done < len {
            // SAFETY: until the barrier before the store, each thread uses only its own totals.
            unsafe { add_chain::<S, T>(&sums, done == CHAIN as u32, totals) };
            sums = Zeroable::zeroed();
        }
    }
    // The count is hidden, to keep the loop over a partial slab from being unrolled.
    for k in 0..ext::opaque(len - done) {
        read(done, k as usize).accumulate::<S>(&mut sums);
    }
    // SAFETY: until the next barrier, each thread uses only its own totals.
    unsafe { add_chain::<S, T>(&sums, len <= CHAIN as u32, totals) };
    thread::sync_threads();
    // SAFETY: all totals were written before the barrier, and each block has its own tile of its part's matrix.
    unsafe { store_tile::<S, T>(product, totals, Region::from(out)) };
}

/// What a thread needs of both factors, for one inner index.
#[derive(Clone, Copy)]
struct Fragments<T> {
    a: [Vector<T>; MOST_ROWS / 2],
    b: [Vector<T>; MOST_VECTORS],
}

impl<T: Real> Fragments<T> {
    /// # Safety
    /// `a` and `b` start at the thread's first row and first vector, in a slab that has been copied and that no thread
    /// is writing.
    #[inline(always)]
    unsafe fn read<S: TileSize>(a: Region<Vector<T>>, b: Region<Vector<T>>) -> Self {
        let mut fragments = Self { a: Zeroable::zeroed(), b: Zeroable::zeroed() };
        for i in 0..S::SHAPE.thread_rows / Vector::<T>::LANES {
            // SAFETY: the thread's rows lie within one step of the slab, which is ready to be read.
            fragments.a[i] = unsafe { a.read(i * S::SHAPE.threads_down()) };
        }
        for j in 0..S::SHAPE.thread_vectors {
            // SAFETY: the thread's vectors lie within the same step.
            fragments.b[j] = unsafe { b.read(j * S::SHAPE.threads_across()) };
        }
        fragments
    }

    /// Adds their outer product to a thread's sums.
    ///
    /// The rows go back and forth, so that each multiplication shares a factor with the last. The GPU keeps that
    /// factor at hand, and fewer reads of registers collide in a bank.
    #[inline(always)]
    fn accumulate<S: TileSize>(&self, sums: &mut Sums<T>) {
        let lanes = Vector::<T>::LANES;
        let columns = S::SHAPE.thread_vectors * lanes;
        for (i, row) in sums[..S::SHAPE.thread_rows].iter_mut().enumerate() {
            let a = self.a[i / lanes].get(i % lanes);
            for turn in 0..columns {
                let column = if i % 2 == 1 { columns - 1 - turn } else { turn };
                let (j, lane) = (column / lanes, column % lanes);
                row[j][lane] = a.fused(self.b[j].get(lane), row[j][lane]);
            }
        }
    }
}

/// Adds a thread's `sums` to its part of the tile's `totals`, or for the first chain to zeros.
///
/// # Safety
/// No other thread is using that part. Unless the chain `is_first`, an earlier one has been added.
#[inline(always)]
unsafe fn add_chain<S: TileSize, T: Real>(
    sums: &Sums<T>,
    is_first: bool,
    totals: Region<Vector<T>>,
) {
    let (shape, lanes) = (S::SHAPE, Vector::<T>::LANES);
    let ThreadPlace { down, across } = ThreadPlace::find::<S>();
    let totals = totals.skip(down * lanes * shape.vectors + across);
    for (i, sums) in sums[..shape.thread_rows].iter().enumerate() {
        let row = i / lanes * shape.threads_down() * lanes + i % lanes;
        for (j, sums) in sums[..shape.thread_vectors].iter().enumerate() {
            let slot = row * shape.vectors + j * shape.threads_across();
            // SAFETY: the slot is this thread's own, and it is read only if an earlier chain has written it.
            unsafe {
                let earlier = if is_first { Vector::ZERO } else { totals.read(slot) };
                totals.write(slot, Vector::from_fn(|lane| earlier.get(lane) + sums[lane]));
            }
        }
    }
}

/// Writes those of the tile's `totals` that lie in the product, with each warp's stores side by side.
///
/// # Safety
/// All totals have been written, and no other block uses this one's tile of `out`.
#[inline(always)]
unsafe fn store_tile<S: TileSize, T: Real>(
    product: Product,
    totals: Region<Vector<T>>,
    out: Region<T>,
) {
    let (shape, lanes) = (S::SHAPE, Vector::<T>::LANES);
    let BlockPlace { matrix, top, left } = BlockPlace::find::<S, T>(product);
    let out = out.skip((matrix * product.rows + top) * product.columns + left);
    let rows = (product.rows - top).min(shape.rows);
    let columns = (product.columns - left).min(shape.vectors * lanes);
    // SAFETY: either way just the rows and columns that the product has are written, and vectors only if aligned.
    unsafe {
        if out.is_aligned() && product.columns.is_multiple_of(lanes) {
            let (size, pitch) = ([rows, columns / lanes], product.columns / lanes);
            store_rows::<S, _>(totals, shape.vectors, size, out.cast(), pitch);
        } else {
            let width = shape.vectors * lanes;
            store_rows::<S, _>(totals.cast(), width, [rows, columns], out, product.columns);
        }
    }
}

/// Copies the first `rows` and `columns` of a `tile` that is `width` wide, to rows that lie `pitch` apart.
///
/// # Safety
/// The tile may be read, and those places in `out` are this block's own.
#[inline(always)]
unsafe fn store_rows<S: TileSize, U: Pod>(
    tile: Region<U>,
    width: usize,
    [rows, columns]: [usize; 2],
    out: Region<U>,
    pitch: usize,
) {
    let (thread, down) = (thread_afresh() as usize, S::SHAPE.threads() / width);
    let (row, column) = (thread / width, thread % width);
    let turns = if column < columns { (rows + down - 1 - row) / down } else { 0 };
    let (mut from, mut to) = (tile.skip(thread), out.skip(row * pitch + column));
    for _ in 0..turns as u32 {
        // SAFETY: the place is within both limits, and no other thread has it.
        unsafe { to.write(0, from.read(0)) };
        (from, to) = (from.skip(down * width), to.skip(down * pitch));
    }
}
