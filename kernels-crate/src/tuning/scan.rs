//! Scans.

use crate::collective::staged::{BLOCKS, MOST_BATCH};
use cuda_device::ext::blocks_for;

/// It puts the entries of segments' look-backs 32 bytes apart. A cache line each would be faster, but segments
/// take many more entries than a flat array does.
pub const SEGMENT_ENTRY_BYTES: usize = 8 << 10;
/// The most items that a thread has in a small tile. More make a lone tile slower, and fewer need a look-back sooner.
pub const MOST_SMALL_ITEMS: usize = 16;
/// The most large tiles of an array that gets small ones instead. More keep most multiprocessors of a large GPU busy.
pub const FEW_TILES: usize = 100;
/// The blocks of small tiles on one multiprocessor. A large GPU then holds them all.
pub const SMALL_TILE_BLOCKS: usize = 4;
/// The turns that a warp takes over a segment even in a small array. One more would take longer than a block does.
pub const LEAST_TURNS: usize = 2;
/// The most segments that get a block though they are shorter than a tile. With more, their padding takes longer
/// than the turns of a warp.
pub const MOST_SHORT_TILES: usize = 1024;
/// The longest run of a lane in a short segment. It holds a total for each element.
pub const MOST_RUN: usize = 16;

/// The run of a lane in a short segment, by the sizes of an element and of an output.
#[inline(always)]
pub const fn run_len(element: usize, output: usize) -> usize {
    if element < 8 && output < 8 { MOST_RUN } else { MOST_RUN / 2 }
}

/// The blocks of a scan of tiles, by the sizes of its types. A thread that keeps to the tree holds a sibling for
/// each level, and so needs more registers.
pub const fn tile_blocks(element: usize, total: usize, is_exact: bool) -> usize {
    match total {
        ..=8 if is_exact => BLOCKS,
        ..=4 if element == 4 => BLOCKS,
        ..=8 => BLOCKS - 1,
        _ => 2,
    }
}

/// The totals to which a thread adds the earlier tiles at a time: as many of its `items` as 16 registers hold.
#[inline(always)]
pub const fn batch_len(items: usize, total: usize) -> usize {
    match total {
        ..=4 if items >= MOST_BATCH => MOST_BATCH,
        ..=8 => 8,
        _ => 2,
    }
}

/// The blocks of a scan of short segments, by the size of a total.
pub const fn short_blocks(total: usize) -> usize {
    if total <= 4 { blocks_for(5, 8) } else { blocks_for(5, 7) }
}
