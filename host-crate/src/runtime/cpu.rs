//! The CPU executor as a back end. Every class of memory is the heap, and nothing is ever pending.

use super::{
    ALIGNMENT, Access, Advice, Allocation, CachedMemory, Call, Class, Lend, LendMut, Machine,
    Place, Runtime, limits,
};
use crate::{Error, Result};
use bytemuck::Pod;
use cuda_device::ConstantMemory;
use cuda_device::ext::{EntryPoint, Executor, Launch, SetsConstants};
use std::ops::Range;
use warpwright_kernels::tuning::card::Card;

/// What the executor gives where a GPU gives whatever was there before. Zeros would hide a read of it.
const POISON: u8 = 0xCD;

impl Machine for Executor {
    const COMPILES_KERNELS: bool = false;

    fn for_rehearsal(&self) -> Self {
        unreachable!("the executor has no kernels to compile")
    }

    unsafe fn launch(call: Call<'_>, launch: Launch<'_>, thread: impl Fn()) -> Result<()> {
        // SAFETY: the obligations of the two functions are the same.
        unsafe { call.start(launch, &thread) }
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
        // SAFETY: the obligations of the two functions are the same.
        Ok(unsafe { SetsConstants::set_constant(self, constant, symbol, value) }?)
    }
}

impl Runtime for Executor {
    fn allocate(&self, class: Class, bytes: usize) -> Result<Box<dyn Allocation>> {
        Ok(Box::new(OnHeap::new(class, bytes)?))
    }

    fn with_status(&self, launch: &mut dyn FnMut(&dyn Lend) -> Result<()>) -> Result<()> {
        let status = OnHeap::new(Class::ZeroedScratch, super::STATUS_BYTES)?;
        launch(&status)?;
        // SAFETY: these are the aligned words of a status, and the launch is over.
        let [fault, needed] = unsafe { status.start.cast::<[u64; 2]>().read() };
        Error::check_status(fault as u32, needed)
    }

    fn in_one_burst(&self, enqueue: &mut dyn FnMut() -> Result<()>) -> Result<()> {
        enqueue()
    }

    fn card(&self) -> Card {
        let shared_bytes = limits::shared_bytes(limits::EXECUTOR_SHARED_BYTES);
        Card { processors: rayon::current_num_threads(), shared_bytes }
    }

    fn compile(&self, _: &mut dyn Iterator<Item = EntryPoint>) -> Result<()> {
        Ok(())
    }

    fn begin(&self) -> Result<Call<'_>> {
        Ok(Call::Cpu(*self))
    }

    fn prefetch(&self, _: &dyn Lend, _: Range<usize>, _: Place) -> Result<()> {
        Ok(())
    }

    fn advise(&self, _: &dyn Lend, _: Range<usize>, _: Advice) -> Result<()> {
        Ok(())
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

struct OnHeap {
    start: *mut u8,
    bytes: usize,
    _storage: Vec<u8>,
}

// SAFETY: it stands for its `Vec`.
unsafe impl Send for OnHeap {}
// SAFETY: it stands for its `Vec`.
unsafe impl Sync for OnHeap {}

impl OnHeap {
    fn new(class: Class, bytes: usize) -> Result<Self> {
        let storage = bytemuck::try_zeroed_vec(bytes.saturating_add(ALIGNMENT));
        let mut storage: Vec<u8> = storage
            .map_err(|()| Error::OutOfMemory { bytes: bytes as u128, memory: "host memory" })?;
        if !class.is_zeroed() {
            storage.fill(POISON);
        }
        let start = storage.as_mut_ptr().map_addr(|address| address.next_multiple_of(ALIGNMENT));
        Ok(Self { start, bytes, _storage: storage })
    }
}

impl Allocation for OnHeap {
    fn capacity(&self) -> usize {
        self.bytes
    }

    fn host_address(&self, _: Access) -> Result<*mut u8> {
        Ok(self.start)
    }

    fn discard(self: Box<Self>) {}
}

impl Lend for OnHeap {
    fn lend(&self, _: &mut Call, bytes: Range<usize>) -> Result<*const u8> {
        Ok(self.start.wrapping_add(bytes.start))
    }
}

impl LendMut for OnHeap {
    fn lend_mut(&mut self, _: &mut Call, bytes: Range<usize>) -> Result<*mut u8> {
        Ok(self.start.wrapping_add(bytes.start))
    }
}
