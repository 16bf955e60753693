//! A block's run of the input, held in its threads' registers.

use bytemuck::Pod;
use cuda_device::ext::{Vector, shuffle_value};
use cuda_device::thread;

/// One thread's share of `THREADS * ROWS` adjacent vectors, in a striped layout: thread `t` has
/// vector `t` of each row, so each load of a warp is 512 adjacent bytes.
///
/// Which elements a thread holds depends on their positions alone, and never on their addresses.
pub struct Tile<T, const THREADS: usize, const ROWS: usize> {
    rows: [Vector<T>; ROWS],
    /// The position in the input of this thread's first element.
    first: usize,
}

impl<T: Pod, const THREADS: usize, const ROWS: usize> Tile<T, THREADS, ROWS> {
    /// The number of elements in a tile, over all its threads.
    pub const LEN: usize = ROWS * Self::ROW_LEN;
    const ROW_LEN: usize = THREADS * Vector::<T>::LANES;
    /// Whether an unaligned tile is [shifted](Self::load_shifted) into place. That takes a tile of one warp, and
    /// more registers than narrow elements leave.
    const SHIFTS: bool = THREADS == 32 && size_of::<T>() >= 4;

    /// Loads tile number `tile` of `input`, with `padding` beyond the end. All its threads call it.
    ///
    /// No load waits for another, so all `ROWS` are in flight at once. That is what hides the
    /// latency of memory.
    #[inline(always)]
    #[track_caller]
    pub fn load_striped(input: &[T], tile: usize, padding: T) -> Self {
        let thread = thread::threadIdx_x() as usize % THREADS;
        let (start, first) = (tile * Self::LEN, thread * Vector::<T>::LANES);
        let (rest, margin) = (input.get(start..).unwrap_or(&[]), Vector::<T>::MARGIN);
        let aligned = Vector::view(rest).and_then(|vectors| vectors.get(..ROWS * THREADS));
        let with_margins =
            || input.get(start.checked_sub(margin)?..)?.get(..Self::LEN + 2 * margin);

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

    /// The rows of a warp's tile that is not aligned, if the input has all the aligned vectors that it touches.
    ///
    /// The warp loads those, and each lane cuts its own vector from two of them.
    #[inline(always)]
    #[track_caller]
    fn load_shifted(input: &[T], start: usize) -> Option<[Vector<T>; ROWS]> {
        let (shift, lane) = (input.as_ptr().addr() % 16, thread::threadIdx_x() % 32);
        let vectors = Vector::view(input.get(start.checked_sub(shift / size_of::<T>())?..)?)?;
        let vectors = vectors.get(..=32 * ROWS)?;
        let loaded =
            Self::each_row(|row| Vector::load_streaming(vectors, 32 * row + lane as usize));
        let last = vectors[32 * ROWS];
        Some(Self::each_row(|row| {
            // The vector after the last lane's is the first lane's of the next row.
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
    /// Combines `leaf(row, lane)` over the elements of a warp's tile, in the order of their positions, as a
    /// balanced tree. Lane 0 gets the total, and the others `identity`.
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
#[inline(always)]
pub fn pairwise<A: Pod>(
    leaves: usize,
    leaf: impl Fn(usize) -> A,
    combine: impl Fn(A, A) -> A,
) -> A {
    assert!(leaves.is_power_of_two() && leaves <= 16);
    // The leaves come first, then each level of the tree. Unrolled, this is only registers.
    let mut nodes = [A::zeroed(); 31];
    for (i, node) in nodes[..leaves].iter_mut().enumerate() {
        *node = leaf(i);
    }
    for i in 0..leaves - 1 {
        nodes[leaves + i] = combine(nodes[2 * i], nodes[2 * i + 1]);
    }
    nodes[2 * leaves - 2]
}
