//! The CPU executor as a back end. Every class of memory is the heap, and nothing is ever pending.

use super::{ALIGNMENT, Access, CachedMemory, Class, Lend, LendMut, Machine};
use crate::memory::{Advice, Place};
use crate::{Cpu, Error, Result};
use bytemuck::Pod;
use cuda_device::ConstantMemory;
use cuda_device::ext::{Executor, Launch, Launcher};
use std::ops::Range;

/// What the executor gives where a GPU gives whatever was there before. Zeros would hide a read of it.
const POISON: u8 = 0xCD;

impl Cpu {
    /// The CPU executor. The library never picks it by itself.
    pub fn new() -> Self {
        Self { backend: Executor::new() }
    }

    /// An executor whose blocks start and interleave in an order that follows from `seed`. See
    /// [`Executor::seeded`].
    pub fn seeded(seed: u64) -> Self {
        Self { backend: Executor::seeded(seed) }
    }

    /// The same executor, with the checker on. See [`Executor::checked`].
    pub fn checked(self) -> Self {
        Self { backend: self.backend.checked() }
    }
}

impl Default for Cpu {
    fn default() -> Self {
        Self::new()
    }
}

impl Machine for Executor {
    type Allocation = Allocation;
    type Status = Allocation;
    type Call<'a> = Self;

    fn allocate(&self, class: Class, bytes: usize) -> Result<Allocation> {
        let storage = bytemuck::try_zeroed_vec(bytes.saturating_add(ALIGNMENT));
        let mut storage: Vec<u8> = storage
            .map_err(|()| Error::OutOfMemory { bytes: bytes as u128, memory: "host memory" })?;
        if !class.is_zeroed() {
            storage.fill(POISON);
        }
        let start = storage.as_mut_ptr().map_addr(|address| address.next_multiple_of(ALIGNMENT));
        Ok(Allocation { start, bytes, _storage: storage })
    }

    fn capacity(allocation: &Allocation) -> usize {
        allocation.bytes
    }

    fn discard(_: Allocation) {}

    fn watch(&self, launch: impl FnOnce(&mut Allocation) -> Result<()>) -> Result<()> {
        let mut status = self.allocate(Class::ZeroedScratch, size_of::<u32>())?;
        launch(&mut status)?;
        // SAFETY: it is an aligned word, and the launch is over.
        Error::check_status(unsafe { status.start.cast::<u32>().read() })
    }

    fn processors(&self) -> usize {
        rayon::current_num_threads()
    }

    fn host_address(allocation: &Allocation, _: Access) -> Result<*mut u8> {
        Ok(allocation.start)
    }

    fn begin(&self) -> Result<Self> {
        Ok(*self)
    }

    unsafe fn launch(this: Self, launch: Launch<'_>, thread: impl Fn()) -> Result<()> {
        // SAFETY: the caller's.
        Ok(unsafe { <Self as Launcher>::launch(this, launch, thread) }?)
    }

    unsafe fn copy(_: Self, from: *const u8, to: *mut u8, bytes: usize) -> Result<()> {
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
        Ok(*self)
    }

    unsafe fn set_constant<T: Pod>(
        &self,
        constant: &ConstantMemory<T>,
        symbol: &'static str,
        value: &T,
    ) -> Result<()> {
        // SAFETY: the caller's.
        Ok(unsafe { cuda_device::ext::SetsConstants::set_constant(self, constant, symbol, value) }?)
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

    fn set_result_cap(&self, _: usize) -> Result<()> {
        Ok(())
    }
}

pub struct Allocation {
    start: *mut u8,
    bytes: usize,
    _storage: Vec<u8>,
}

// SAFETY: it stands for its `Vec`.
unsafe impl Send for Allocation {}
// SAFETY: as above.
unsafe impl Sync for Allocation {}

impl Lend<Executor> for Allocation {
    fn lend(&self, _: &mut Executor, bytes: Range<usize>) -> Result<*const u8> {
        Ok(self.start.wrapping_add(bytes.start))
    }
}

impl LendMut<Executor> for Allocation {
    fn lend_mut(&mut self, _: &mut Executor, bytes: Range<usize>) -> Result<*mut u8> {
        Ok(self.start.wrapping_add(bytes.start))
    }
}
