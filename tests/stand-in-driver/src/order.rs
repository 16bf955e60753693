//! Which work is known to come before which, as vector clocks.

use crate::{Block, Driver};
use std::collections::HashMap;

/// How much of each stream's work is over, by the stream's id.
#[derive(Clone, Default)]
pub struct Clock(HashMap<usize, u64>);

impl Clock {
    pub fn join(&mut self, other: &Self) {
        for (&stream, &time) in &other.0 {
            let known = self.0.entry(stream).or_default();
            *known = time.max(*known);
        }
    }

    pub fn covers(&self, other: &Self) -> bool {
        other.0.iter().all(|(stream, time)| self.0.get(stream).is_some_and(|known| known >= time))
    }
}

/// Managed memory takes no room until its pages move, and here they never do.
fn is_on_gpu(made_by: &str) -> bool {
    matches!(made_by, "cuMemAlloc" | "cuMemAllocAsync" | FROM_POOL)
}

pub(crate) const FROM_POOL: &str = "cuMemAllocFromPoolAsync";

impl Driver {
    pub(crate) fn new_handle(&mut self) -> usize {
        self.handles += 1;
        self.handles << 8
    }

    /// What is over when the next work of `stream` starts.
    pub(crate) fn clock(&mut self, stream: usize) -> &mut Clock {
        let clock = self.streams.entry(stream).or_default();
        clock.join(&self.host);
        clock
    }

    /// Adds work to `stream` that uses whichever blocks hold `addresses`.
    pub(crate) fn enqueue(&mut self, stream: usize, addresses: &[usize]) {
        let time = self.clock(stream).0.entry(stream).or_default();
        *time += 1;
        let work = Clock([(stream, *time)].into());
        for &address in addresses {
            if let Some(block) = self.block_of(address, 1) {
                block.uses.join(&work);
            }
        }
    }

    pub(crate) fn block_of(&mut self, address: usize, bytes: usize) -> Option<&mut Block> {
        let (start, block) = self.blocks.range_mut(..=address).next_back()?;
        (address.checked_add(bytes)? <= start + block.bytes).then_some(block)
    }

    /// The bytes of the GPU's own memory that are not allocated.
    pub(crate) fn free_bytes(&self) -> usize {
        let on_gpu = self.blocks.values().filter(|block| is_on_gpu(block.made_by));
        let taken = on_gpu.map(|block| block.bytes).sum::<usize>() + self.pool.unused();
        self.machine.memory_bytes.saturating_sub(taken)
    }

    pub(crate) fn allocate(&mut self, made_by: &'static str, bytes: usize) -> Result<usize, u32> {
        if bytes == 0 {
            return Err(1);
        }
        let room = self.free_bytes() + if made_by == FROM_POOL { self.pool.unused() } else { 0 };
        if bytes > 1 << 34 || is_on_gpu(made_by) && bytes > room {
            return Err(2);
        }
        if made_by == FROM_POOL {
            self.pool.take(bytes);
        }
        let mut storage = vec![0; bytes + 256];
        let address = storage.as_mut_ptr().expose_provenance().next_multiple_of(256);
        self.blocks
            .insert(address, Block { made_by, bytes, uses: Clock::default(), _storage: storage });
        Ok(address)
    }

    /// Frees a block at a time when the work in `now` is over.
    pub(crate) fn free(&mut self, address: usize, now: &Clock) {
        let block = self.blocks.remove(&address);
        self.pool.used -= block
            .as_ref()
            .filter(|block| block.made_by == FROM_POOL)
            .map_or(0, |block| block.bytes);
        match block {
            Some(block) if now.covers(&block.uses) => {}
            Some(block) => {
                self.faults.push(format!("memory from {} is freed in use", block.made_by))
            }
            None => self.faults.push(format!("{address:#x} is freed, and is not allocated")),
        }
    }

    /// Notes that the host has waited for the work in `clock`.
    pub(crate) fn wait_for(&mut self, clock: &Clock) {
        self.host.join(clock);
        self.pool.trim_to(self.pool.threshold);
    }

    /// Whether the next work of `stream` comes after all work on the block that holds `address`.
    pub fn is_ordered(&mut self, stream: usize, address: usize) -> bool {
        let now = self.clock(stream).clone();
        self.block_of(address, 1).is_some_and(|block| now.covers(&block.uses))
    }

    /// Whether the host has waited for all work on the block that holds `address`.
    pub fn is_idle(&mut self, address: usize) -> bool {
        let host = self.host.clone();
        self.block_of(address, 1).is_some_and(|block| host.covers(&block.uses))
    }
}
