//! Memory from the driver, which is never freed under work that uses it.

use super::context::Context;
use super::device_pool::DevicePool;
use super::driver::*;
use super::fence::{Origin, Uses};
use super::managed::Managed;
use super::stream::Stream;
use super::thread_end;
use crate::runtime::{ALIGNMENT, Access, Class, Place};
use crate::{Error, Result};
use cudarc::driver::CudaStream;
use parking_lot::Mutex;
use std::ops::Range;
use std::sync::Arc;

/// Where an allocation of no bytes lies. The driver would refuse to make one.
pub const NOWHERE: Address = ALIGNMENT;

/// Scratch of more than this many bytes comes from the device's pool. Its free then holds up no call.
pub const LARGE_SCRATCH: usize = 128 << 10;

pub struct Allocation {
    pub context: Arc<Context>,
    pub class: Class,
    pub address: Address,
    pub bytes: usize,
    pub uses: Mutex<Uses>,
    /// For memory of [`Class::Managed`].
    pub managed: Option<Managed>,
    /// For memory from the stream-ordered allocator.
    pool: Option<Arc<DevicePool>>,
    /// Where to free such memory, so that this stream can have it again at once. Cached scratch has none,
    /// since a stream would keep its context alive.
    pub home: Option<Arc<CudaStream>>,
}

impl Allocation {
    /// New memory in `context`, which is current. Device memory may be there only once `stream`, which
    /// is not capturing, has run all that it has now.
    pub fn new(
        context: &Arc<Context>,
        class: Class,
        bytes: usize,
        stream: &Arc<CudaStream>,
    ) -> Result<Self> {
        const PORTABLE_AND_MAPPED: u32 = 1 | 2;
        const ATTACH_GLOBAL: u32 = 1;
        // Without concurrent access, the host faults on managed memory while any kernel at all runs.
        // Mapped memory does the same job there, and never moves.
        let is_mapped = class == Class::Managed && !context.has_concurrent_managed_access;
        let class = if is_mapped { Class::Mapped } else { class };
        let managed =
            (class == Class::Managed).then(|| Managed::reserve(context, bytes)).transpose()?;
        let is_ordered = class == Class::Device || class.is_scratch() && bytes > LARGE_SCRATCH;
        let pool = context.device_pool.clone().filter(|_| is_ordered && bytes > 0);
        // SAFETY: each writes one address.
        let from_driver = |address| unsafe {
            match class {
                Class::Device | Class::Scratch | Class::ZeroedScratch | Class::LookBack => {
                    cuMemAlloc_v2(address, bytes)
                }
                // Addresses are unified wherever we run, so the GPU uses the host's own.
                Class::Pinned | Class::Mapped => {
                    cuMemHostAlloc(address, bytes, PORTABLE_AND_MAPPED)
                }
                Class::Managed => cuMemAllocManaged(address, bytes, ATTACH_GLOBAL),
            }
        };
        let address = match &pool {
            _ if bytes == 0 => Ok(NOWHERE),
            Some(pool) => pool.allocate(bytes, Stream::of(stream)),
            None => output(from_driver),
        };
        if code(&address) == Some(OUT_OF_MEMORY) {
            let memory = match class {
                Class::Pinned | Class::Mapped => "pinned memory",
                Class::Managed => "managed memory",
                _ => "GPU memory",
            };
            return Err(Error::OutOfMemory { bytes: bytes as u128, memory });
        }
        let (context, home) = (context.clone(), (class == Class::Device).then(|| stream.clone()));
        Ok(Self {
            context,
            class,
            address: address?,
            bytes,
            uses: Mutex::default(),
            managed,
            pool,
            home,
        })
    }

    /// Whether making it was work in a stream, which other streams must wait for.
    pub fn is_stream_ordered(&self) -> bool {
        self.pool.is_some()
    }

    pub fn is_host_visible(&self) -> bool {
        matches!(self.class, Class::Pinned | Class::Mapped | Class::Managed)
    }

    /// Makes `stream`, whose id is given, wait for other streams' work that conflicts with `access`.
    pub fn order_stream(&self, stream: Stream, id: u64, access: Access) -> Result<()> {
        let (mut uses, here) = (self.uses.lock(), Origin::Stream(id));
        uses.settle(Some(here))?;
        let mut elsewhere = uses.conflicts(access).filter(|fence| fence.origin() != here);
        elsewhere.try_for_each(|fence| fence.block_stream(stream))
    }

    /// Waits for the work that conflicts with `access`.
    pub fn order_host(&self, access: Access) -> Result<()> {
        let conflicts: Vec<_> = self.uses.lock().conflicts(access).collect();
        conflicts.iter().try_for_each(|fence| fence.block_host())
    }

    /// Prefetches `bytes` of it, if it is managed, within a call that it was lent to.
    pub fn enqueue_move(&self, bytes: Range<usize>, to: Place, stream: Stream) -> Result<()> {
        let Some(managed) = &self.managed else { return Ok(()) };
        managed.enqueue_move(self.address, bytes, to, stream)
    }

    /// Gives up the memory to an owner that will use and free it on `stream`.
    pub fn leak(&mut self, stream: Stream) -> Result<Address> {
        self.order_stream(stream, stream.running_id()?, Access::Free)?;
        self.pool.take().inspect(|pool| pool.note_gone(self.bytes));
        self.bytes = 0;
        Ok(self.address)
    }

    fn free_in_order(&self) -> Result<()> {
        let _current = self.context.enter()?;
        self.home.as_deref().inspect(|home| thread_end::note_use(home));
        let (home, side) = (self.home.as_deref().map(Stream::of), self.context.side_stream());
        let (stream, id) = match home.map(|home| (home, home.running_id())) {
            Some((home, Ok(id))) => (home, id),
            _ => (side, side.running_id()?),
        };
        self.order_stream(stream, id, Access::Free)?;
        // SAFETY: the memory is ours, and the free comes after every use.
        unsafe { cuMemFreeAsync(self.address, stream.handle()) }
    }

    fn free_after_waiting(&self) -> Result<()> {
        let _current = self.context.enter()?;
        self.order_host(Access::Free)?;
        // SAFETY: the memory is ours, and every use is over.
        unsafe {
            match self.class {
                Class::Pinned | Class::Mapped => cuMemFreeHost(self.address),
                _ => cuMemFree_v2(self.address),
            }
        }
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        // A drop cannot report an error. If even the last resort fails, the context itself has failed.
        match &self.pool {
            _ if self.bytes == 0 => {}
            None => drop(self.free_after_waiting().or_else(|_| self.free_after_waiting())),
            Some(pool) if self.context.is_destroyed() => {
                // SAFETY: a pool's memory outlives its context, whose end was also that of every use.
                let _ = unsafe { cuMemFree_v2(self.address) };
                pool.note_gone(self.bytes);
            }
            Some(pool) => {
                let _ = self.free_in_order().or_else(|_| self.free_after_waiting());
                pool.note_gone(self.bytes);
            }
        }
    }
}
