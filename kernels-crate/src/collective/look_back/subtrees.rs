//! A look-back that keeps the [order of a scan](crate::collective::Prefix).
//!
//! Each set bit of a tile's number stands for one subtree of earlier tiles. The warp that collects a level of
//! the look-back finds five of them, and lists them in shared memory.

use super::LookBack;
use crate::collective::{Combine, Monoid, Scratch, warp};
use bytemuck::Pod;
use cuda_device::ext::Region;
use cuda_device::thread;

/// What lies before a tile.
pub struct EarlierTiles<T, F> {
    monoid: Monoid<T, F>,
    /// The total of them all, if the monoid is exact.
    total: T,
    /// Otherwise, the totals of the first `len` subtrees, the nearest first.
    subtrees: Region<T>,
    len: u32,
}

impl<T: Pod, F: Combine<T>> EarlierTiles<T, F> {
    /// Adds them to each of some `totals` from within the tile. Each subtree is read once for them all.
    #[inline(always)]
    pub fn apply(&self, totals: &mut [T]) {
        let mut add = |earlier| {
            totals.iter_mut().for_each(|total| *total = (self.monoid.combine)(earlier, *total));
        };
        if self.monoid.is_exact {
            return add(self.total);
        }
        for slot in 0..self.len {
            // SAFETY: the list was written before a barrier, and its scratch has no later use.
            add(unsafe { self.subtrees.read(slot as usize) });
        }
    }
}

impl<T: Pod, const THREADS: usize> LookBack<'_, T, THREADS> {
    /// [`publish`](Self::publish), for a block that goes on to [`earlier_tiles`](Self::earlier_tiles).
    ///
    /// A tile that ends a node also publishes that at once. Later tiles then do not wait for the many
    /// additions within this one.
    #[inline(always)]
    pub fn publish_subtrees(&self, total: T, monoid: Monoid<T, impl Combine<T>>) {
        self.publish(total);
        let level = warp::number();
        if !monoid.is_exact && self.ends_parent(level) {
            let child = self.wait_for_siblings(level, true, monoid.identity);
            self.publish_parent(level, warp::all_reduce(child, 32, monoid.combine));
        }
    }

    /// Waits for the earlier tiles. Call it after [`publish_subtrees`](Self::publish_subtrees).
    #[inline(always)]
    pub fn earlier_tiles<F: Combine<T>>(
        &self,
        mut scratch: Scratch<T>,
        monoid: Monoid<T, F>,
    ) -> EarlierTiles<T, F> {
        let subtrees = scratch.slots();
        if monoid.is_exact {
            let total = self.prefix(&mut scratch, monoid.identity, monoid.combine);
            return EarlierTiles { monoid, total, subtrees, len: 0 };
        }
        let (level, lane) = (warp::number(), thread::threadIdx_x() % 32);
        if level < Self::LEVELS as u32 && !self.node(level).is_multiple_of(32) {
            let sibling = self.wait_for_siblings(level, false, monoid.identity);
            let (prefix, _) = warp::prefix(sibling, lane, monoid);
            // The lower levels have listed a subtree for each of their set bits.
            let mut slot = (self.tile & ((1 << (5 * level)) - 1)).count_ones() as usize;
            for (bit, &subtree) in prefix.siblings.iter().enumerate() {
                if lane == self.node(level) % 32 && lane >> bit & 1 == 1 {
                    // SAFETY: a tile's number has at most 31 set bits, and each has its own slot.
                    unsafe { subtrees.write(slot, subtree) };
                    slot += 1;
                }
            }
        }
        thread::sync_threads();
        EarlierTiles { monoid, total: monoid.identity, subtrees, len: self.tile.count_ones() }
    }
}
