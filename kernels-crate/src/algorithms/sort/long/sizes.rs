//! The sizes of a long sort's tiles, grid and scratch, which the host works out.

use super::{Control, TileStatuses};
use crate::algorithms::sort::{LIMITS, ValueSize};
use crate::array::Shape;
use crate::collective::BlockRank;
use crate::tuning::card::Card;
use crate::tuning::sort::long::{BLOCKS, ITEMS, MAX_TILE_LEN, MIN_TILE_LEN, STAGE_BYTES, THREADS};

/// The shared memory of a block that sorts full tiles of pairs.
pub(super) const MOST_SHARED_BYTES: usize = shared_bytes(MAX_TILE_LEN, 4, true);

/// The longest tile that an instance of the kernel can sort.
///
/// The loops over a thread's keys are unrolled, so that the keys stay in registers. With half the keys there is a
/// third less code, which the driver compiles that much sooner.
pub trait TileCapacity: 'static {
    /// The most keys in a thread.
    const ITEMS: usize;
}

/// Tiles of [`MAX_TILE_LEN`] keys, for large inputs on cards that have room for them.
pub enum FullTiles {}

/// Tiles of up to half that length.
pub enum HalfTiles {}

impl TileCapacity for FullTiles {
    const ITEMS: usize = ITEMS;
}

impl TileCapacity for HalfTiles {
    const ITEMS: usize = ITEMS / 2;
}

/// The shared memory of a block whose tiles have up to `tile_len` keys or values of `element_size` bytes.
///
/// Values need a byte more for each key, to remember its digit. Those of half tiles fit where the ranking had its
/// counters.
const fn shared_bytes(tile_len: usize, element_size: usize, has_values: bool) -> usize {
    BlockRank::bytes(THREADS)
        + match tile_len {
            MAX_TILE_LEN if has_values => STAGE_BYTES + MAX_TILE_LEN,
            MAX_TILE_LEN => STAGE_BYTES,
            _ => tile_len * element_size,
        }
}

/// The least shared memory of a launch of the instance that has this many `items` in a thread.
pub(super) const fn least_shared_bytes(items: usize, has_values: bool) -> usize {
    shared_bytes(if items == ITEMS { MAX_TILE_LEN } else { MIN_TILE_LEN }, 1, has_values)
}

/// How a sort's long segments are cut into tiles, and how many blocks take them.
#[derive(Clone, Copy, Debug)]
pub struct SweepSizes {
    /// Each tile but a segment's last has two to the power of this many keys.
    pub tile_bits: u32,
    /// The blocks that share out the tiles.
    pub blocks: usize,
    /// The dynamic shared memory of each of those.
    pub shared_bytes: usize,
    /// The size of a value between passes. It is less than the output's if positions widen only in the last pass.
    pub spare_value_size: ValueSize,
}

impl SweepSizes {
    /// Tiles are as long as still gives one to each of the card's multiprocessors, and leaves each of those room for
    /// [`BLOCKS`] blocks.
    pub fn new(shape: Shape, key_size: usize, spare_value_size: ValueSize, card: Card) -> Self {
        // A narrow value is staged as the 32 bits of its origin.
        let element_size = key_size.max(spare_value_size.bytes().next_multiple_of(4));
        let bytes_for =
            |tile_len| shared_bytes(tile_len, element_size, spare_value_size != ValueSize::None);
        let mut max_tile_len = MAX_TILE_LEN.min(STAGE_BYTES / element_size);
        while max_tile_len > MIN_TILE_LEN && card.resident_blocks(bytes_for(max_tile_len)) < BLOCKS
        {
            max_tile_len /= 2;
        }
        let fair_share = shape.len.div_ceil(card.processors).next_power_of_two();
        let tile_len = fair_share.clamp(MIN_TILE_LEN, max_tile_len);
        Self {
            tile_bits: tile_len.ilog2(),
            blocks: LIMITS.most_tiles(shape, tile_len).min(card.processors * BLOCKS),
            shared_bytes: bytes_for(max_tile_len),
            spare_value_size,
        }
    }

    /// Whether the tiles need the instance for [`FullTiles`].
    pub fn has_full_tiles(&self) -> bool {
        1 << self.tile_bits == MAX_TILE_LEN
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
