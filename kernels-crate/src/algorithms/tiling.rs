//! How scans, selections and runs cut their input into tiles, which wait in shared memory for a look-back.

use crate::collective::{self, staged::THREADS};
use bytemuck::Pod;
use cuda_device::atomic::DeviceAtomicU64;
use cuda_device::ext::LaunchConfig;
use cuda_device::thread;

pub(crate) type LookBack<'a, Total> = collective::LookBack<'a, Total, THREADS>;

/// The tiles of one instance of a kernel. The kernel has it as constants, and its plan as data.
#[derive(Clone, Copy)]
pub struct Tiling {
    /// The elements that each thread takes.
    pub items: usize,
    /// The input that one entry of the look-back stands for, which sets how far apart the entries lie.
    entry_bytes: usize,
    look_back_len: fn(usize, usize) -> usize,
}

impl Tiling {
    /// Tiles of `items` to a thread, for a look-back over `Total`s. Each item stands for `item_bytes` of input.
    #[inline(always)]
    pub(crate) const fn new<Total: Pod>(items: usize, item_bytes: usize) -> Self {
        let entry_bytes = THREADS * items * item_bytes;
        Self { items, entry_bytes, look_back_len: LookBack::<Total>::scratch_len }
    }

    /// The same tiles, with the look-back's entries spaced as if each stood for `entry_bytes` of input.
    #[inline(always)]
    pub(crate) const fn spaced_for(self, entry_bytes: usize) -> Self {
        Self { entry_bytes, ..self }
    }

    /// The elements in a tile.
    #[inline(always)]
    pub const fn tile_len(self) -> usize {
        THREADS * self.items
    }

    /// The tiles that cover `len` elements.
    #[inline(always)]
    pub fn tiles(self, len: usize) -> usize {
        len.div_ceil(self.tile_len())
    }

    /// The launch with a block for each of `tiles` tiles.
    pub fn config(tiles: usize) -> LaunchConfig {
        LaunchConfig::new(tiles, THREADS)
    }

    /// The words of a look-back over `tiles` tiles.
    pub fn look_back_len(self, tiles: usize) -> usize {
        (self.look_back_len)(tiles, self.entry_bytes)
    }

    /// Draws this block's tile, unless a count has left fewer `tiles` than there are blocks.
    ///
    /// While the ticket travels, `prefetch` is given the block's own number. Tickets are drawn roughly in the order
    /// of the blocks, so that tile is about to be drawn by this block or a neighbour.
    ///
    /// # Safety
    /// Every thread of the launch calls it once, with the same `tiles`. The launch has at least that many blocks.
    /// `scratch` is a [look-back's](collective::LookBack::join), of at least the length for them.
    #[inline(always)]
    pub(crate) unsafe fn join<Total: Pod>(
        self,
        scratch: &[DeviceAtomicU64],
        tiles: usize,
        prefetch: impl FnOnce(usize),
    ) -> Option<LookBack<'_, Total>> {
        let block = thread::blockIdx_x() as usize;
        // SAFETY: exactly `tiles` whole blocks get here, and the scratch is a look-back's.
        (block < tiles).then(|| unsafe {
            LookBack::join(scratch, tiles, self.entry_bytes, || prefetch(block))
        })
    }
}
