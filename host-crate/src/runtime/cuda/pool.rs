//! Scratch and pinned memory, kept between calls.
//!
//! A block comes back as soon as its call is enqueued. The same stream can have it again at once,
//! and another can once that call has run. A block that a graph holds is that graph's alone.

use super::allocation::{Allocation, LARGE_SCRATCH};
use super::capture::Capture;
use super::fence::Origin;
use crate::Result;
use crate::runtime::{CachedMemory, Class};
use cudarc::driver::CudaStream;
use parking_lot::Mutex;
use std::sync::Arc;

/// Blocks are powers of two up to this size, and multiples of it beyond.
const LARGE: usize = LARGE_SCRATCH;
const SMALLEST: usize = 4 << 10;
const DEFAULT_PINNED_CAP: usize = 256 << 20;

type Block = Arc<Allocation>;

/// Who asks for a block.
#[derive(Clone, Copy)]
pub enum Taker<'a> {
    Host,
    Stream(u64),
    Graph(&'a Capture),
}

/// Freeing may wait for the GPU, so blocks are dropped only after the lock is.
pub struct Pool(Mutex<Blocks>);

struct Blocks {
    /// The least recently used come first.
    idle: Vec<Block>,
    pinned_cap: usize,
}

impl Default for Pool {
    fn default() -> Self {
        Self(Mutex::new(Blocks { idle: Vec::new(), pinned_cap: DEFAULT_PINNED_CAP }))
    }
}

impl Pool {
    pub fn keeps(class: Class) -> bool {
        class.is_scratch() || class == Class::Pinned
    }

    /// The size of the block to allocate for `bytes`.
    pub fn block_size(bytes: usize) -> usize {
        if bytes > LARGE {
            bytes.next_multiple_of(LARGE)
        } else {
            bytes.next_power_of_two().max(SMALLEST)
        }
    }

    /// The smallest block that `taker` can use without waiting for anyone else.
    pub fn take(&self, class: Class, size: usize, taker: Taker) -> Result<Option<Block>> {
        // A buffer or a graph may keep its block for long, so it gets none that is much too large.
        let limit = if let Taker::Stream(_) = taker { usize::MAX } else { size.saturating_mul(2) };
        let idle = &mut self.0.lock().idle;
        let mut best: Option<usize> = None;
        for (i, block) in idle.iter().enumerate().rev() {
            let fits = block.class == class && (size..=limit).contains(&block.bytes);
            let is_better = best.is_none_or(|best| block.bytes < idle[best].bytes);
            if fits && is_better && is_free_for(block, taker)? {
                best = Some(i);
            }
        }
        Ok(best.map(|i| idle.remove(i)))
    }

    /// Frees the largest block that a new one of `size` takes over from, so that growing inputs leave
    /// no trail of blocks behind. The free is work in the taker's `stream`, so the host does not wait.
    pub fn retire_outgrown(
        &self,
        class: Class,
        size: usize,
        taker: Taker,
        stream: &Arc<CudaStream>,
    ) -> Result<()> {
        let mut blocks = self.0.lock();
        let mut largest: Option<usize> = None;
        for (i, block) in blocks.idle.iter().enumerate() {
            let is_outgrown = block.class == class && LARGE < block.bytes && block.bytes < size;
            let is_larger = largest.is_none_or(|largest| block.bytes > blocks.idle[largest].bytes);
            if is_outgrown && is_larger && is_free_for(block, taker)? {
                largest = Some(i);
            }
        }
        let outgrown = largest.map(|i| blocks.idle.remove(i));
        drop(blocks);
        if let Some(mut outgrown) = outgrown.and_then(Arc::into_inner) {
            outgrown.home = Some(stream.clone());
        }
        Ok(())
    }

    pub fn put_back(&self, block: Block) {
        let mut blocks = self.0.lock();
        let is_pinned = block.class == Class::Pinned;
        if is_pinned && block.bytes > blocks.pinned_cap {
            drop(blocks);
            return;
        }
        blocks.idle.push(block);
        let _excess = is_pinned.then(|| blocks.take_excess());
        drop(blocks);
    }

    pub fn set_pinned_cap(&self, bytes: usize) {
        let mut blocks = self.0.lock();
        blocks.pinned_cap = bytes;
        let _excess = blocks.take_excess();
        drop(blocks);
    }

    pub fn cached(&self) -> CachedMemory {
        let blocks = self.0.lock();
        let scratch_bytes = blocks.bytes(Class::is_scratch);
        let pinned_bytes = blocks.bytes(|class| class == Class::Pinned);
        CachedMemory { scratch_bytes, pinned_bytes, ..CachedMemory::default() }
    }

    /// Frees every block that no graph holds.
    pub fn release(&self) {
        let is_ours_alone = |block: &mut Block| Arc::strong_count(block) == 1;
        let _released: Vec<_> = self.0.lock().idle.extract_if(.., is_ours_alone).collect();
    }
}

impl Blocks {
    fn bytes(&self, counts: fn(Class) -> bool) -> usize {
        self.idle.iter().filter(|block| counts(block.class)).map(|block| block.bytes).sum()
    }

    /// Removes the oldest pinned blocks, until the rest are within the cap.
    fn take_excess(&mut self) -> Vec<Block> {
        let mut excess = self.bytes(|class| class == Class::Pinned).saturating_sub(self.pinned_cap);
        let is_excess = |block: &mut Block| {
            let goes = excess > 0 && block.class == Class::Pinned;
            excess = excess.saturating_sub(if goes { block.bytes } else { 0 });
            goes
        };
        self.idle.extract_if(.., is_excess).collect()
    }
}

fn is_free_for(block: &Block, taker: Taker) -> Result<bool> {
    // The only other owners that an idle block can have are graphs.
    match (Arc::strong_count(block), taker) {
        (1, Taker::Stream(id)) => block.uses.lock().settle(Some(Origin::Stream(id))),
        (1, Taker::Host) => block.uses.lock().settle(None),
        // A capture waits for the block's last use, so it can take over from its warm-up.
        (1, Taker::Graph(_)) => Ok(true),
        (2, Taker::Graph(capture)) => Ok(capture.holds(block)),
        _ => Ok(false),
    }
}
