//! A matrix transpose, which reads each element once and writes it once.
//!
//! A direct copy could coalesce its reads or its writes, but not both. So a block reads a tile along its
//! rows into shared memory, and writes it out along its columns. Spare words after each row of the tile
//! put the elements of a column in different banks.

use crate::each_width;
use crate::element::{Element, Native, Rank, convert};
use bytemuck::{Pod, Zeroable};
use cuda_device::ext::{LaunchConfig, Region, shared};
use cuda_device::{DisjointSlice, kernel, launch_contract, thread};

const THREADS: usize = 256;
const TILE_BITS: u32 = 12;
const ITEMS: usize = (1 << TILE_BITS) / THREADS;

/// The input's shape, and that of its tiles.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Shape {
    rows: usize,
    width: usize,
    /// The base-2 logarithm of a tile's width.
    width_bits: u32,
    /// The tiles in one column of tiles.
    tiles_down: u32,
}

impl Shape {
    /// The shape and the launch. A tile is square, unless the matrix is too thin for that.
    pub fn new(rows: usize, width: usize) -> (Self, LaunchConfig) {
        let bits = |len: usize| len.min(1 << (TILE_BITS / 2)).next_power_of_two().ilog2();
        let width_bits = if width < rows { bits(width) } else { TILE_BITS - bits(rows) };
        let down = rows.div_ceil(1 << (TILE_BITS - width_bits));
        let config = LaunchConfig::new(down * width.div_ceil(1 << width_bits), THREADS);
        (Self { rows, width, width_bits, tiles_down: down as u32 }, config)
    }
}

/// Writes the columns of `input` as the rows of `out`.
///
/// # Safety
/// The launch is that of `shape`, and both buffers have its elements.
#[kernel(each_width!())]
#[launch_contract(domain = 1, block = (THREADS, 1, 1))]
pub unsafe fn transpose<K: Element>(shape: Shape, input: &[K], out: DisjointSlice<K>) {
    // Elements are widened to whole words, since a bank serves one word at a time.
    let tile = shared![Rank<K>; (1 << TILE_BITS) + 128];
    // SAFETY: the caller's.
    unsafe {
        // With a constant, most of the arithmetic on positions folds away.
        if shape.width_bits == TILE_BITS / 2 {
            move_tile(
                Shape { width_bits: TILE_BITS / 2, ..shape },
                input.into(),
                *tile,
                out.into(),
            );
        } else {
            move_tile(shape, input.into(), *tile, out.into());
        }
    }
}

#[inline(always)]
unsafe fn move_tile<K: Element>(
    shape: Shape,
    input: Region<K>,
    tile: Region<Rank<K>>,
    out: Region<K>,
) {
    let Shape { rows, width, width_bits, tiles_down } = shape;
    let (height_bits, block) = (TILE_BITS - width_bits, thread::blockIdx_x());
    let top = ((block % tiles_down.max(1)) as usize) << height_bits;
    let left = ((block / tiles_down.max(1)) as usize) << width_bits;
    let (rows_here, width_here) =
        ((rows - top).min(1 << TILE_BITS) as u32, (width - left).min(1 << TILE_BITS) as u32);
    // A warp writes 32 adjacent slots. It reads down a column, and in a low tile down several.
    let slot = |row: u32, column: u32| {
        let i = (row << width_bits) + column;
        (i + (i >> width_bits.max(5) << (5 - height_bits.min(5)))) as usize
    };
    // The line and the place in it of one of this thread's items, for lines of `2^bits`.
    let split = |item: usize, bits: u32| {
        let i = (item * THREADS) as u32 + thread::threadIdx_x() % THREADS as u32;
        (i >> bits, i & ((1 << bits) - 1))
    };

    let (input, out, mut items) =
        (input.skip(top * width + left), out.skip(left * rows + top), [K::zeroed(); ITEMS]);
    // SAFETY: each element has one thread on its way in and one on its way out, with a barrier between.
    unsafe {
        for (item, element) in items.iter_mut().enumerate() {
            let (row, column) = split(item, width_bits);
            if row < rows_here && column < width_here {
                *element = input.read(row as usize * width + column as usize);
            }
        }
        for (item, &element) in items.iter().enumerate() {
            let (row, column) = split(item, width_bits);
            tile.write(slot(row, column), convert(element));
        }
        thread::sync_threads();
        for item in 0..ITEMS {
            let (column, row) = split(item, height_bits);
            let element = tile.read(slot(row, column)).to();
            if row < rows_here && column < width_here {
                out.write(column as usize * rows + row as usize, element);
            }
        }
    }
}
