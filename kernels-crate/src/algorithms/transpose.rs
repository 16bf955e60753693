//! A copy between two arrangements of one array, of which a matrix transpose is the best known. It reads each element
//! once and writes it once.
//!
//! A direct transpose could coalesce its reads or its writes, but not both. So a block reads a tile along its
//! rows into shared memory, and writes it out along its columns. Spare words after each row of the tile
//! put the elements of a column in different banks (Ruetsch and Micikevicius, "Optimizing matrix transpose in
//! CUDA", 2009).

use super::copy::Routes;
use crate::array::{Extent, MOST_AXES, Walk};
use crate::collective::thread_afresh;
use crate::element::{Element, Native, Rank, convert};
use crate::instances;
use crate::tuning::transpose::{THREADS, TILE_BITS, blocks, direct};
use cuda_device::ext::{LaunchConfig, Region, handle, shared};
use cuda_device::{DisjointSlice, kernel, launch_bounds, launch_contract, thread};

/// The elements of a tile that each thread moves.
const ITEMS: usize = (1 << TILE_BITS) / THREADS;
/// The most spare words in a tile: one for each 32 elements.
const SPARE_WORDS: usize = (1 << TILE_BITS) / 32;
/// The base-2 logarithm of the side of a square tile.
const SQUARE_BITS: u32 = TILE_BITS / 2;

/// One axis of the array, with its stride in the input and in the output.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Direction {
    /// The number of elements along it.
    pub len: usize,
    /// Its stride in the input.
    pub from: isize,
    /// Its stride in the output.
    pub to: isize,
}

impl Direction {
    const UNUSED: Self = Self { len: 1, from: 0, to: 0 };

    /// Whether this axis starts where a `faster` one ends, on both sides. The two can then be one.
    fn continues(self, faster: Self) -> bool {
        let len = faster.len as isize;
        faster.from.checked_mul(len) == Some(self.from)
            && faster.to.checked_mul(len) == Some(self.to)
    }
}

/// Where one element lies in the input and in the output.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
struct Positions {
    from: usize,
    to: usize,
}

impl Positions {
    /// The element that is some `steps` further along an axis.
    #[inline(always)]
    fn step(self, axis: Direction, steps: usize) -> Self {
        Self {
            from: self.from.wrapping_add(steps.wrapping_mul(axis.from as usize)),
            to: self.to.wrapping_add(steps.wrapping_mul(axis.to as usize)),
        }
    }
}

/// The array as a batch of matrices.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Transposition {
    tiles: TileGrid,
    /// Where each matrix starts in the input.
    from: Walk,
    /// Where each matrix starts in the output.
    to: Walk,
}

/// How an array is copied.
#[derive(Clone, Copy, Debug)]
pub enum Method {
    /// By [`transpose`].
    Tiles(Transposition),
    /// By [`copy_directly`](super::copy::copy_directly).
    Direct(Routes),
}

impl Method {
    /// The copy of an array that has up to [`MOST_AXES`] `axes` and is not empty, and its launch. Its elements have this
    /// `size`, and the first goes `from` one place `to` another.
    pub fn new(
        from: usize,
        to: usize,
        axes: impl Iterator<Item = Direction>,
        size: usize,
    ) -> (Self, LaunchConfig) {
        let axes = merge(axes);
        let (transposition, config) = Transposition::new(from, to, axes);
        let TileGrid { down, across, .. } = transposition.tiles;
        let bytes = axes.iter().fold(size, |bytes, axis| bytes.saturating_mul(axis.len));
        if down.len.min(across.len) > direct::LONGEST_SIDE || bytes > direct::MOST_BYTES {
            return (Self::Tiles(transposition), config);
        }
        let (routes, config) = Routes::new(from, to, &axes);
        (Self::Direct(routes), config)
    }
}

impl Transposition {
    fn new(from: usize, to: usize, mut axes: [Direction; MOST_AXES]) -> (Self, LaunchConfig) {
        // Rows run along the axis that is best to read, and columns along the other that is best to write. An axis
        // of one element is no use for either, and a broadcast one is no use to read along.
        axes.sort_unstable_by_key(|axis| (axis.len == 1, axis.from == 0, axis.from.unsigned_abs()));
        axes[1..].sort_unstable_by_key(|axis| (axis.len == 1, axis.to.unsigned_abs()));
        // A tile does not reach from one matrix into the next, so tiny ones would leave most threads idle.
        if axes[0].len.saturating_mul(axes[1].len) < THREADS {
            axes[1..].sort_unstable_by_key(|axis| core::cmp::Reverse(axis.len));
        }
        let [across, down, batch @ ..] = axes;
        let (from, to) = walks(from, to, &batch);
        let (tiles, tiles_in_matrix) = TileGrid::new(down, across);
        let config = LaunchConfig::new(tiles_in_matrix.saturating_mul(from.indices()), THREADS);
        (Self { tiles, from, to }, config)
    }
}

/// The walks through the input and the output along some `axes`, of which the first varies fastest. They start `from` one
/// place and go `to` another.
pub(super) fn walks(from: usize, to: usize, axes: &[Direction]) -> (Walk, Walk) {
    let walk = |first, stride: fn(&Direction) -> isize| {
        Walk::new(
            first,
            axes.iter().rev().map(|axis| Extent { len: axis.len, stride: stride(axis) }),
        )
    };
    (walk(from, |axis| axis.from), walk(to, |axis| axis.to))
}

/// The same axes, with those merged that can be, and with unused ones to make up the number. The one that varies
/// fastest in the output comes first.
fn merge(given: impl Iterator<Item = Direction>) -> [Direction; MOST_AXES] {
    let mut axes = [Direction::UNUSED; MOST_AXES];
    axes.iter_mut().zip(given).for_each(|(axis, given)| *axis = given);
    axes.sort_unstable_by_key(|axis| (axis.len == 1, axis.to.unsigned_abs()));
    let mut faster = 0;
    for next in 1..MOST_AXES {
        if axes[next].continues(axes[faster]) {
            axes[faster].len *= core::mem::replace(&mut axes[next], Direction::UNUSED).len;
        } else {
            faster = next;
        }
    }
    axes
}

/// How each matrix is cut into tiles.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
struct TileGrid {
    /// From one row to the next.
    down: Direction,
    /// Along a row. It is the axis on which the input's elements lie closest.
    across: Direction,
    /// The base-2 logarithm of a tile's width.
    width_bits: u32,
    /// The tiles in one column of tiles.
    tiles_down: u32,
    tiles_in_matrix: u32,
    /// Whether the output's elements lie closer along a column than along a row.
    turns: bool,
}

impl TileGrid {
    /// The tiles of a matrix with these axes, and their number.
    fn new(down: Direction, across: Direction) -> (Self, usize) {
        let turns = down.len > 1 && down.to.unsigned_abs() < across.to.unsigned_abs();

        // A tile that turns is square, unless the matrix is too thin for that. Any other is as wide as it can be.
        let bits = |len: usize, most: u32| len.min(1 << most).next_power_of_two().ilog2();
        let width_bits = match turns {
            true if across.len < down.len => bits(across.len, SQUARE_BITS),
            true => TILE_BITS - bits(down.len, SQUARE_BITS),
            false => bits(across.len, TILE_BITS),
        };
        let tiles_down = down.len.div_ceil(1 << (TILE_BITS - width_bits));
        let tiles_in_matrix = tiles_down.saturating_mul(across.len.div_ceil(1 << width_bits));
        let tiles = Self {
            down,
            across,
            width_bits,
            tiles_down: tiles_down as u32,
            tiles_in_matrix: tiles_in_matrix as u32,
            turns,
        };
        (tiles, tiles_in_matrix)
    }

    /// The base-2 logarithm of a tile's height.
    #[inline(always)]
    fn height_bits(self) -> u32 {
        TILE_BITS - self.width_bits
    }

    /// Where an element of the tile lies in shared memory. A warp writes 32 adjacent slots. It reads down a column,
    /// and in a low tile down several, so a low tile has more spare words after each row.
    #[inline(always)]
    fn slot(self, row: u32, column: u32) -> usize {
        let unpadded = (row << self.width_bits) + column;
        // Rows narrower than the 32 banks share their spare words.
        let lines_before = unpadded >> self.width_bits.max(5);
        let columns_in_a_read = 32 >> self.height_bits().min(5);
        (unpadded + lines_before * columns_in_a_read) as usize
    }

    /// This block's tile, in one of the `matrices`.
    #[inline(always)]
    fn own_tile(self, matrices: &Transposition) -> Window {
        let (block, in_matrix) = (thread::blockIdx_x(), self.tiles_in_matrix.max(1));
        let (matrix, tile) = (block / in_matrix, block % in_matrix);
        let top = ((tile % self.tiles_down.max(1)) as usize) << self.height_bits();
        let left = ((tile / self.tiles_down.max(1)) as usize) << self.width_bits;
        let (from, to) =
            (matrices.from.locate(matrix as usize), matrices.to.locate(matrix as usize));
        let first = Positions { from: from.index, to: to.index };
        Window {
            corner: first.step(self.down, top).step(self.across, left),
            height: (self.down.len - top).min(1 << TILE_BITS) as u32,
            width: (self.across.len - left).min(1 << TILE_BITS) as u32,
        }
    }
}

/// Where a tile starts, and how many rows and columns the matrix has from there on.
struct Window {
    corner: Positions,
    height: u32,
    width: u32,
}

/// Copies each element of an array from its place in `input` to its place in `out`.
///
/// # Safety
/// The launch is that of the `transposition`. Each buffer has every place that its strides reach, and in `out` no two elements
/// share one.
#[kernel]
#[handle(instances::widths!())]
#[launch_bounds(THREADS, blocks(size_of::<K>()))]
#[launch_contract(domain = 1, block = (THREADS, 1, 1))]
pub unsafe fn transpose<K: Element>(
    #[grid_constant] transposition: &Transposition,
    input: &[K],
    out: DisjointSlice<K>,
) {
    // Elements are widened to whole words, since a bank serves one word at a time.
    let tile = shared![Rank<K>; (1 << TILE_BITS) + SPARE_WORDS];
    let tiles @ TileGrid { down, across, .. } = transposition.tiles;
    if tiles.turns && tiles.width_bits == SQUARE_BITS && across.from == 1 && down.to == 1 {
        // This is the usual case. With constants, most of the arithmetic on positions folds away.
        let (down, across) = (Direction { to: 1, ..down }, Direction { from: 1, ..across });
        let square = TileGrid { down, across, width_bits: SQUARE_BITS, turns: true, ..tiles };
        // SAFETY: these are the same tiles, so the caller's promises hold for them, and the tile is still unused.
        unsafe {
            move_tile::<K, ITEMS>(
                square,
                square.own_tile(transposition),
                input.into(),
                *tile,
                out.into(),
            )
        };
    } else {
        // The addresses take more registers here, so fewer loads are in flight.
        // SAFETY: the caller vouches for the launch and the buffers, and the tile is still unused.
        unsafe {
            move_tile::<K, { ITEMS / 2 }>(
                tiles,
                tiles.own_tile(transposition),
                input.into(),
                *tile,
                out.into(),
            )
        };
    }
}

/// Moves this block's tile from `input` to `out`, through `tile` if it turns. A thread loads `BATCH` items at a time.
///
/// # Safety
/// As for [`transpose`]. `tile` is shared memory that nothing else uses, with room for every slot.
#[inline(always)]
unsafe fn move_tile<K: Element, const BATCH: usize>(
    tiles: TileGrid,
    Window { corner, height, width }: Window,
    input: Region<K>,
    tile: Region<Rank<K>>,
    out: Region<K>,
) {
    let positions = |row: u32, column: u32| {
        corner.step(tiles.down, row as usize).step(tiles.across, column as usize)
    };
    let write = |row, column, element| {
        if (row < height) & (column < width) {
            // SAFETY: `out` has a place for each element of the matrix, and only this thread has this element.
            unsafe { out.write(positions(row, column).to, element) };
        }
    };

    // Read along the rows. All the loads of a batch start before the first is needed.
    for batch in 0..ITEMS / BATCH {
        let thread = thread_afresh();
        let place = |i| line_and_place(thread, batch * BATCH + i, tiles.width_bits);
        let mut items = [K::zeroed(); BATCH];
        for (i, element) in items.iter_mut().enumerate() {
            let (row, column) = place(i);
            if (row < height) & (column < width) {
                // SAFETY: the element is in the matrix, which `input` holds.
                *element = unsafe { input.read(positions(row, column).from) };
            }
        }
        for (i, &element) in items.iter().enumerate() {
            let (row, column) = place(i);
            match tiles.turns {
                // SAFETY: each slot has one thread, before the barrier.
                true => unsafe { tile.write(tiles.slot(row, column), convert(element)) },
                false => write(row, column, element),
            }
        }
    }
    if !tiles.turns {
        return;
    }
    thread::sync_threads();

    // Write along the columns.
    let thread = thread_afresh();
    for item in 0..ITEMS {
        let (column, row) = line_and_place(thread, item, tiles.height_bits());
        // SAFETY: every slot was written before the barrier.
        write(row, column, unsafe { tile.read(tiles.slot(row, column)) }.to());
    }
}

/// The line that one of a thread's items lies in, and its place in that, for lines of `2^bits` elements.
#[inline(always)]
fn line_and_place(thread: u32, item: usize, bits: u32) -> (u32, u32) {
    let i = (item * THREADS) as u32 + thread % THREADS as u32;
    (i >> bits, i & ((1 << bits) - 1))
}
