//! How a block gets its tiles.
//!
//! Tiles are handed out by ticket, so every tile that a block waits for is in the hands of a block that is running.

use super::Control;
use super::passes::Pass;
use crate::algorithms::schedule::SegmentTile;
use crate::algorithms::sort::SortInput;
use crate::element::Collation;
use bytemuck::{Pod, Zeroable};
use cuda_device::ext::{Region, opaque, shared};
use cuda_device::thread;

/// A tile, and what to sort it by.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct SweepTask {
    pub collation: Collation,
    pub pass: Pass,
    pub tile: SegmentTile,
}

/// A [`SweepTask`] in shared memory.
///
/// Each phase reads anew what it needs, which leaves the registers to the keys. It also hides from the compiler that a
/// key's digit is the same in each phase: the compiler would otherwise keep all digits in registers too.
#[derive(Clone, Copy)]
pub(super) struct SharedTask(Region<SweepTask>);

impl SharedTask {
    #[inline(always)]
    pub fn get(self) -> SweepTask {
        // SAFETY: the queue wrote the task before a barrier, and reuses its slot only after another.
        unsafe { self.0.read(0) }
    }
}

/// A block's tasks. Its first thread, the leader, draws the tickets and looks up their tiles.
pub(super) struct TileQueue<'a, K> {
    input: &'a SortInput<K>,
    control: Control<'a>,
    tile_bits: u32,
    /// Two slots take turns, so that the leader can write the next task while others still read the last.
    slots: Region<SweepTask>,
    is_leader: bool,
}

impl<'a, K> TileQueue<'a, K> {
    /// # Safety
    /// A block makes one queue, and all its threads call each method together. In each pass they number their tasks
    /// from zero, assign each before they read it, and end with [`finish`](Self::finish).
    #[inline(always)]
    pub unsafe fn new(input: &'a SortInput<K>, control: Control<'a>, tile_bits: u32) -> Self {
        Self {
            input,
            control,
            tile_bits,
            slots: *shared![SweepTask; 2],
            is_leader: thread::threadIdx_x() == 0,
        }
    }

    /// Draws a ticket, which only the leader gets.
    #[inline(always)]
    pub fn draw(&self, pass: Pass) -> u32 {
        if self.is_leader { self.control.draw(pass) as u32 } else { 0 }
    }

    /// Makes the leader's ticket the block's task of this `number`. It ends with a barrier.
    #[inline(always)]
    pub fn assign(&self, number: u32, pass: Pass, ticket: u32) {
        if self.is_leader {
            // SAFETY: only the leader writes, and the slot's last task was read before an earlier barrier.
            let write = |task| unsafe { self.slots.write(number as usize % 2, task) };
            write(SweepTask::zeroed());
            if (ticket as usize) < self.tiles() {
                let tile = self.input.checked_schedule().tile(self.tile_bits(), ticket as usize);
                write(SweepTask { collation: self.input.collation, pass, tile });
            }
        }
        thread::sync_threads();
    }

    /// The task of this `number`, unless the pass had no tile left for it.
    #[inline(always)]
    pub fn task(&self, number: u32) -> Option<SharedTask> {
        let task = SharedTask(self.slots.skip(number as usize % 2));
        (task.get().tile.len != 0).then_some(task)
    }

    /// Waits until all blocks have written their tiles of the passes before this one.
    #[inline(always)]
    pub fn wait_for_earlier_passes(&self, pass: Pass) {
        if pass.number() > 0 {
            if self.is_leader {
                self.control.wait_for_earlier(pass, self.tiles());
            }
            thread::sync_threads();
        }
    }

    /// Tells the other blocks that this one has written its `tiles` of the pass.
    #[inline(always)]
    pub fn finish(&self, pass: Pass, tiles: u32) {
        thread::sync_threads();
        // Another warp does this, so that the leader can meanwhile draw for the next pass.
        if thread::threadIdx_x() == 32 {
            self.control.finish(pass, tiles);
        }
    }

    /// The tiles of each pass. The schedule is made anew for each use, so that it holds no registers meanwhile.
    #[inline(always)]
    fn tiles(&self) -> usize {
        self.input.checked_schedule().tiles(self.tile_bits())
    }

    /// It is opaque, or LLVM would work out all that follows from it just once, and hold that in registers throughout.
    #[inline(always)]
    fn tile_bits(&self) -> u32 {
        opaque(self.tile_bits)
    }
}
