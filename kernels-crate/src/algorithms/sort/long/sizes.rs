//! The sizes of a long sort's tiles, grid and scratch, which the host works out.

use super::{Control, TileStatuses};
use crate::algorithms::sort::{LIMITS, ValueSize};
use crate::array::Shape;
use crate::tuning::sort::long::{BLOCKS, MIN_TILE_LEN, THREADS, items};

/// How a sort's long segments are cut into tiles, and how many blocks take them.
#[derive(Clone, Copy, Debug)]
pub struct SweepSizes {
    /// Each tile but a segment's last has two to the power of this many keys.
    pub tile_bits: u32,
    /// The blocks that share out the tiles.
    pub blocks: usize,
    /// The size of a value between passes. It is less than the output's if positions widen only in the last pass.
    pub spare_value_size: ValueSize,
}

impl SweepSizes {
    /// Tiles are as long as still gives one to each of the device's multiprocessors.
    pub fn new(
        shape: Shape,
        key_size: usize,
        spare_value_size: ValueSize,
        processors: usize,
    ) -> Self {
        let max_tile_len = items(key_size.max(spare_value_size.bytes())) * THREADS;
        let tile_len =
            shape.len.div_ceil(processors).next_power_of_two().clamp(MIN_TILE_LEN, max_tile_len);
        let blocks = LIMITS.most_tiles(shape, tile_len).min(processors * BLOCKS);
        Self { tile_bits: tile_len.ilog2(), blocks, spare_value_size }
    }

    /// The words of a workspace's `control`, which must start as zeros.
    pub fn control_len(shape: Shape, key_size: usize) -> usize {
        Control::len(if shape.is_ragged() { shape.len } else { shape.len - shape.along }, key_size)
    }

    /// The words of a workspace's `statuses`.
    pub fn statuses_len(&self, shape: Shape) -> usize {
        TileStatuses::len(shape.len, self.tile_bits)
    }
}
