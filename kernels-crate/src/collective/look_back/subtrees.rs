//! A look-back that keeps the [order of a scan](crate::collective::Prefix).
//!
//! Each set bit of a tile's number stands for one complete binary subtree of earlier tiles. One
//! level of the look-back covers five bits, so that level's warp finds up to five subtrees. It
//! lists their totals in shared memory.

use super::LookBack;
use crate::collective::{Combine, Monoid, Scratch, warp};
use bytemuck::Pod;
use cuda_device::ext::Region;
use cuda_device::thread;

/// The prefix of a tile, kept in a form that can be added in the order of the binary tree.
pub struct EarlierTiles<T, F> {
    monoid: Monoid<T, F>,
    /// The total of all earlier tiles. It is used only if the monoid is exact.
    total: T,
    /// The totals of the `len` earlier subtrees, starting with the nearest. They are used only if
    /// the monoid is not exact.
    subtrees: Region<T>,
    len: u32,
}

impl<T: Pod, F: Combine<T>> EarlierTiles<T, F> {
    /// Adds the earlier tiles to each of `totals`, which are prefixes within this tile. Each
    /// subtree is read from shared memory once for the whole slice.
    #[inline(always)]
    pub fn apply(&self, totals: &mut [T]) {
        let mut add = |earlier| {
            totals.iter_mut().for_each(|total| *total = (self.monoid.combine)(earlier, *total));
        };
        if self.monoid.is_exact {
            return add(self.total);
        }
        // SAFETY: `earlier_tiles` wrote the first `len` slots before its barrier. It also
        // consumed the scratch, so nothing writes them again.
        let subtree = |slot: u32| unsafe { self.subtrees.read(slot as usize) };
        // Two at a time hide each other's wait. Left to itself, `ptxas` takes four, and spends more on the remainder.
        for pair in 0..self.len / 2 {
            [subtree(2 * pair), subtree(2 * pair + 1)].into_iter().for_each(&mut add);
        }
        if self.len % 2 == 1 {
            add(subtree(self.len - 1));
        }
    }
}

impl<T: Pod, const THREADS: usize> LookBack<'_, T, THREADS> {
    /// [Publishes](Self::publish) this tile's total, in a block that will go on to call
    /// [`earlier_tiles`](Self::earlier_tiles).
    ///
    /// The last tile under a node also publishes the node's total right away. Later tiles then need
    /// not wait while this block scans its own elements.
    #[inline(always)]
    pub fn publish_subtrees(&self, total: T, monoid: Monoid<T, impl Combine<T>>) {
        self.publish(total);
        let level = warp::number();
        if !monoid.is_exact && self.ends_parent(level) {
            let child = self.wait_for_siblings(level, true, monoid.identity);
            self.publish_parent(level, warp::all_reduce(child, 32, monoid.combine));
        }
    }

    /// Waits for the earlier tiles, and returns this tile's prefix. All threads of the block must
    /// call it, after [`publish_subtrees`](Self::publish_subtrees).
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
        let level = warp::number();
        let lane = thread::threadIdx_x() % 32;
        if level < Self::LEVELS as u32 && !self.node(level).is_multiple_of(32) {
            let sibling = self.wait_for_siblings(level, false, monoid.identity);
            let (prefix, _) = warp::prefix(sibling, lane, monoid);
            // The warps of the lower levels fill one slot for each set bit that they cover. This
            // level's subtrees come next.
            let mut slot = (self.tile & ((1 << (5 * level)) - 1)).count_ones() as usize;
            for (bit, &subtree) in prefix.siblings.iter().enumerate() {
                if lane == self.node(level) % 32 && lane >> bit & 1 == 1 {
                    // SAFETY: a tile's number has at most 31 set bits, so `slot` is in bounds. Each
                    // bit has its own slot, which only this lane writes before the barrier.
                    unsafe { subtrees.write(slot, subtree) };
                    slot += 1;
                }
            }
        }
        thread::sync_threads();
        EarlierTiles { monoid, total: monoid.identity, subtrees, len: self.tile.count_ones() }
    }
}
