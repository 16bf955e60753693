//! The CPU executor as a back end. Every class of memory is the heap, and nothing is ever pending.

use super::{ALIGNMENT, Access, CachedMemory, Class, Lend, LendMut, Machine};
use crate::memory::{Advice, Place};
use crate::{Cpu, Error, Result};
use cuda_device::ext::{Executor, Launch, Launcher};
use std::ops::Range;

impl Cpu {
    /// The CPU executor. The library never picks it by itself.
    pub fn new() -> Self {
        Self { backend: Executor }
    }
}

impl Default for Cpu {
    fn default() -> Self {
        Self::new()
    }
}

impl Machine for Executor {
    type Allocation = Allocation;
    type Call<'a> = ();

    fn allocate(&self, _: Class, bytes: usize) -> Result<Allocation> {
        // Aligned by hand: at its usual alignment, the heap gives zeros without touching the pages.
        let storage = bytemuck::try_zeroed_vec(bytes.saturating_add(ALIGNMENT));
        let mut storage: Vec<u8> = storage
            .map_err(|()| Error::OutOfMemory { bytes: bytes as u128, memory: "host memory" })?;
        let start = storage.as_mut_ptr().map_addr(|address| address.next_multiple_of(ALIGNMENT));
        Ok(Allocation { start, _storage: storage })
    }

    fn host_address(allocation: &Allocation, _: Access) -> Result<*mut u8> {
        Ok(allocation.start)
    }

    fn begin(&self) -> Result<()> {
        Ok(())
    }

    unsafe fn launch((): (), launch: Launch<'_>, thread: &dyn Fn()) -> Result<()> {
        // SAFETY: the caller's.
        Ok(unsafe { <Self as Launcher>::launch((), launch, thread) }?)
    }

    unsafe fn copy((): (), from: *const u8, to: *mut u8, bytes: usize) -> Result<()> {
        // SAFETY: the caller's.
        unsafe { to.copy_from_nonoverlapping(from, bytes) };
        Ok(())
    }

    fn prefetch(&self, _: &Allocation, _: Range<usize>, _: Place) -> Result<()> {
        Ok(())
    }

    fn advise(&self, _: &Allocation, _: Range<usize>, _: Advice) -> Result<()> {
        Ok(())
    }

    fn fork(&self) -> Result<Self> {
        Ok(Self)
    }

    fn synchronize(&self) -> Result<()> {
        Ok(())
    }

    fn cached_memory(&self) -> CachedMemory {
        CachedMemory::default()
    }

    fn release_cached_memory(&self) -> Result<()> {
        Ok(())
    }

    fn set_pinned_cap(&self, _: usize) {}
}

pub struct Allocation {
    start: *mut u8,
    _storage: Vec<u8>,
}

// SAFETY: it stands for its `Vec`.
unsafe impl Send for Allocation {}
// SAFETY: as above.
unsafe impl Sync for Allocation {}

impl Lend<Executor> for Allocation {
    fn lend(&self, (): &mut (), bytes: Range<usize>) -> Result<*const u8> {
        Ok(self.start.wrapping_add(bytes.start))
    }
}

impl LendMut<Executor> for Allocation {
    fn lend_mut(&mut self, (): &mut (), bytes: Range<usize>) -> Result<*mut u8> {
        Ok(self.start.wrapping_add(bytes.start))
    }
}
