//! A block's run of the input, held in its threads' registers.

use bytemuck::Pod;
use cuda_device::ext::{Vector, shuffle_value};
use cuda_device::thread;

/// One thread's share of `THREADS * ROWS` adjacent vectors, in a striped layout: thread `t` has
/// vector `t` of each row, so each load of a warp is 512 adjacent bytes.
///
/// Which elements a thread holds depends only on their positions, and never on their addresses. In
/// the methods below, `lane` is an element's index within its 16-byte [`Vector`].
///
/// ```
/// # use cuda_device::ext::{Executor, LaunchConfig};
/// # use cuda_device::{DisjointSlice, kernel, launch_contract, thread};
/// use warpwright_kernels::collective::Tile;
///
/// type Share = Tile<u32, 32, 2>;
///
/// #[kernel]
/// #[launch_contract(domain = 1, block = (32, 1, 1))]
/// fn sum_tile(input: &[u32], mut out: DisjointSlice<u32>) {
///     let tile = Share::load_striped(input, 0, 0);
///     let sum = Share::reduce_in_order(|row, lane| tile.get(row, lane), 0, |a, b| a + b);
///     *out.get_mut(thread::index_1d()).unwrap() = sum;
/// }
///
/// // The tile has 256 elements, so the last 56 are padding.
/// let input: Vec<u32> = (0..200).collect();
/// let mut sums = vec![0; 32];
/// sum_tile(&Executor::new().checked(), LaunchConfig::new(1, 32), &input, &mut sums)?;
/// assert_eq!(sums[0], (0..200).sum());
/// # Ok::<(), cuda_device::ext::LaunchError>(())
/// ```
pub struct Tile<T, const THREADS: usize, const ROWS: usize> {
    rows: [Vector<T>; ROWS],
    /// The position in the input of this thread's first element.
    first: usize,
}

impl<T: Pod, const THREADS: usize, const ROWS: usize> Tile<T, THREADS, ROWS> {
    /// The number of elements in a tile, over all its threads.
    pub const LEN: usize = ROWS * Self::ROW_LEN;
    const ROW_LEN: usize = THREADS * Vector::<T>::LANES;
    /// Whether an unaligned tile is loaded by [`load_shifted`](Self::load_shifted). That method
    /// works only for a tile of one warp, and needs more registers than elements of 1 or 2 bytes
    /// leave free.
    const SHIFTS: bool = THREADS == 32 && size_of::<T>() >= 4;

    /// Loads tile number `tile` of `input`, with `padding` past the end of the input. All `THREADS`
    /// threads must call it.
    ///
    /// No load depends on another, so all `ROWS` loads are in flight at once, which hides the
    /// latency of memory.
    #[inline(always)]
    #[track_caller]
    pub fn load_striped(input: &[T], tile: usize, padding: T) -> Self {
        let thread = super::thread_afresh() as usize % THREADS;
        let start = tile * Self::LEN;
        let first = thread * Vector::<T>::LANES;
        let rest = input.get(start..).unwrap_or(&[]);
        let margin = Vector::<T>::MARGIN;
        let aligned = Vector::view(rest).and_then(|vectors| vectors.get(..ROWS * THREADS));
        let with_margins =
            || input.get(start.checked_sub(margin)?..)?.get(..Self::LEN + 2 * margin);

        // A whole, aligned tile is loaded as it is. An unaligned tile is cut from the aligned vectors
        // around it. At the ends of the input, where those do not exist, each load checks its bounds.
        let rows = if let Some(vectors) = aligned {
            Self::each_row(|row| Vector::load_streaming(vectors, row * THREADS + thread))
        } else if let Some(rows) = Self::SHIFTS.then(|| Self::load_shifted(input, start)).flatten()
        {
            rows
        } else if let Some(window) = with_margins().filter(|_| !Self::SHIFTS) {
            Self::each_row(|row| {
                Vector::load_unaligned(window, margin + first + row * Self::ROW_LEN)
            })
        } else {
            let mine = rest.get(first..).unwrap_or(&[]);
            Self::each_row(|row| Vector::load_padded(mine, row * Self::ROW_LEN, padding))
        };
        Self { rows, first: start + first }
    }

    /// Loads a warp's tile that is not aligned to 16 bytes. Returns `None` unless the input
    /// contains all of every aligned vector that the tile overlaps.
    ///
    /// The warp loads those aligned vectors. Each lane then gets the next lane's vector by a
    /// shuffle, and cuts its own elements from the pair.
    #[inline(always)]
    #[track_caller]
    fn load_shifted(input: &[T], start: usize) -> Option<[Vector<T>; ROWS]> {
        let shift = input.as_ptr().addr() % 16;
        let lane = thread::threadIdx_x() % 32;
        let vectors = Vector::view(input.get(start.checked_sub(shift / size_of::<T>())?..)?)?;
        let vectors = vectors.get(..=32 * ROWS)?;
        let loaded =
            Self::each_row(|row| Vector::load_streaming(vectors, 32 * row + lane as usize));
        let last = vectors[32 * ROWS];
        Some(Self::each_row(|row| {
            // Lane 31 needs the first vector of the next row, so lane 0 offers that vector.
            let offered =
                if lane == 0 { *loaded.get(row + 1).unwrap_or(&last) } else { loaded[row] };
            loaded[row].shifted(shuffle_value(u32::MAX, offered, (lane + 1) % 32), shift / 4)
        }))
    }

    #[inline(always)]
    fn each_row(load: impl Fn(usize) -> Vector<T>) -> [Vector<T>; ROWS] {
        let mut rows = [Vector::ZERO; ROWS];
        for (row, vector) in rows.iter_mut().enumerate() {
            *vector = load(row);
        }
        rows
    }

    /// This thread's element in `lane` of `row`.
    #[inline(always)]
    pub fn get(&self, row: usize, lane: usize) -> T {
        self.rows[row].get(lane)
    }

    /// The position in the input of this thread's first element.
    #[inline(always)]
    pub fn first(&self) -> usize {
        self.first
    }

    /// How far an element lies beyond this thread's [`first`](Self::first).
    #[inline(always)]
    pub const fn offset(row: usize, lane: usize) -> u32 {
        (row * Self::ROW_LEN + lane) as u32
    }

    /// Combines `leaf(row, lane)` over this thread's elements, in order, as a balanced tree.
    #[inline(always)]
    pub fn reduce<A: Pod>(leaf: impl Fn(usize, usize) -> A, combine: impl Fn(A, A) -> A) -> A {
        let row = |row| pairwise(Vector::<T>::LANES, |lane| leaf(row, lane), &combine);
        pairwise(ROWS, row, &combine)
    }
}

impl<T: Pod, const ROWS: usize> Tile<T, 32, ROWS> {
    /// Combines `leaf(row, lane)` over all the elements of a warp's tile, in the order of their
    /// positions, as a balanced tree. The warp's first thread gets the total, and the other threads
    /// get `identity`.
    #[inline(always)]
    #[track_caller]
    pub fn reduce_in_order<A: Pod>(
        leaf: impl Fn(usize, usize) -> A,
        identity: A,
        combine: impl Fn(A, A) -> A,
    ) -> A {
        let mut rows = [identity; ROWS];
        for (row, total) in rows.iter_mut().enumerate() {
            *total = pairwise(Vector::<T>::LANES, |lane| leaf(row, lane), &combine);
        }
        let total = super::warp::reduce_rows(&mut rows, combine);
        if thread::threadIdx_x().is_multiple_of(32) { total } else { identity }
    }
}

/// Combines `leaf(0)` to `leaf(leaves - 1)` in order, as a balanced tree within one thread.
/// `leaves` is a constant power of two, up to 16.
///
/// ```
/// # use cuda_device::ext::{Executor, LaunchConfig};
/// # use cuda_device::{DisjointSlice, kernel, launch_contract, thread};
/// use warpwright_kernels::collective::pairwise;
///
/// #[kernel]
/// #[launch_contract(domain = 1, block = (1, 1, 1))]
/// fn sum_four(input: &[f32], mut out: DisjointSlice<f32>) {
///     *out.get_mut(thread::index_1d()).unwrap() = pairwise(4, |i| input[i], |a, b| a + b);
/// }
///
/// let input = vec![1e8, 0.0, 4.0, 4.0];
/// let mut sum = vec![0.0];
/// sum_four(&Executor::new().checked(), LaunchConfig::new(1, 1), &input, &mut sum)?;
/// // A sum from left to right would lose each 4 to rounding.
/// assert_eq!(sum[0], 100_000_008.0);
/// # Ok::<(), cuda_device::ext::LaunchError>(())
/// ```
#[inline(always)]
pub fn pairwise<A: Pod>(
    leaves: usize,
    leaf: impl Fn(usize) -> A,
    combine: impl Fn(A, A) -> A,
) -> A {
    assert!(leaves.is_power_of_two() && leaves <= 16);
    // `nodes` holds the leaves, and then each higher level of the tree. Once the loops are
    // unrolled, the array lives in registers.
    let mut nodes = [A::zeroed(); 31];
    for (i, node) in nodes[..leaves].iter_mut().enumerate() {
        *node = leaf(i);
    }
    for i in 0..leaves - 1 {
        nodes[leaves + i] = combine(nodes[2 * i], nodes[2 * i + 1]);
    }
    nodes[2 * leaves - 2]
}
