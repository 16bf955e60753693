//! The operator of a segmented scan, and that scan over a tile's threads and over the tiles.

use crate::algorithms::tiling::LookBack;
use crate::collective::staged::THREADS;
use crate::collective::{Scanned, Scratch, block, warp};
use bytemuck::{Pod, Zeroable};
use core::ops::Add;
use cuda_device::ext::shared;

/// What is known about some adjacent elements.
#[derive(Clone, Copy)]
#[repr(C, packed(4))]
pub struct Stretch<Count, Total> {
    /// How many of them are heads.
    pub heads: Count,
    /// The total from the last head on, or of all the elements if there is none.
    pub tail: Total,
}

// SAFETY: both fields can be zeros.
unsafe impl<Count: Pod, Total: Pod> Zeroable for Stretch<Count, Total> {}
// SAFETY: both fields are plain data, and `Stretch::new` admits only sizes that leave no padding.
unsafe impl<Count: Pod, Total: Pod> Pod for Stretch<Count, Total> {}

impl<Count: Pod + PartialEq + Add<Output = Count>, Total: Pod> Stretch<Count, Total> {
    #[inline(always)]
    pub fn new(heads: Count, tail: Total) -> Self {
        const {
            let has_no_padding = size_of::<Self>() == size_of::<Count>() + size_of::<Total>();
            assert!(has_no_padding, "a total by key must have a multiple of 4 bytes");
        };
        Self { heads, tail }
    }

    /// This stretch and then a `later` one. A head in the later one cuts off the earlier total.
    #[inline(always)]
    pub fn then(self, later: Self, combine: impl Fn(Total, Total) -> Total) -> Self {
        let joined = combine(self.tail, later.tail);
        let tail = if { later.heads } == Count::zeroed() { joined } else { later.tail };
        Self::new(self.heads + later.heads, tail)
    }
}

impl<Total: Pod> Stretch<u32, Total> {
    /// The same stretch, with a count that can reach beyond a tile, and with a tail that may be wider too.
    #[inline(always)]
    pub fn widen<Wide: Pod + From<Total>>(self) -> Stretch<u64, Wide> {
        Stretch::new(self.heads.into(), self.tail.into())
    }
}

/// A scan of the threads' stretches within one tile.
pub struct InTile<Total> {
    /// Over the lanes of this warp.
    pub lanes: Scanned<Stretch<u32, Total>>,
    /// Over the warps of the block.
    pub warps: Scanned<Stretch<u32, Total>>,
}

impl<Total: Pod> InTile<Total> {
    /// Scans the stretch that each thread gives. The whole block calls it, once.
    #[inline(always)]
    pub fn scan(
        own: Stretch<u32, Total>,
        identity: Total,
        combine: impl Fn(Total, Total) -> Total,
    ) -> Self {
        let nothing = Stretch::new(0, identity);
        let then = |earlier: Stretch<_, _>, later| earlier.then(later, &combine);
        let lanes = warp::exclusive_scan(own, 32, nothing, then);
        // SAFETY: nothing else uses this memory, and the whole block gets here once.
        let mut scratch = unsafe { Scratch::new(shared![Stretch<u32, Total>; 32]) };
        Self {
            lanes,
            warps: block::scan_warps::<_, THREADS>(&mut scratch, lanes.total, nothing, then),
        }
    }
}

/// Waits for the stretch of all the earlier tiles. The whole block calls it, once.
#[inline(always)]
pub fn earlier_tiles<Total: Pod>(
    look_back: &LookBack<Stretch<u64, Total>>,
    identity: Total,
    combine: impl Fn(Total, Total) -> Total,
) -> Stretch<u64, Total> {
    // SAFETY: nothing else uses this memory, and the whole block gets here once.
    let mut scratch = unsafe { Scratch::new(shared![Stretch<u64, Total>; 32]) };
    look_back.prefix(&mut scratch, Stretch::new(0, identity), |earlier, later| {
        earlier.then(later, &combine)
    })
}
