//! Memory from the driver, which is never freed under work that uses it.

use super::context::Context;
use super::driver::*;
use super::fence::{Origin, Uses};
use super::managed::Managed;
use super::stream::Stream;
use crate::backend::{ALIGNMENT, Access, Class};
use crate::{Error, Result};
use cudarc::driver::CudaStream;
use parking_lot::Mutex;
use std::sync::Arc;

/// Where an allocation of no bytes lies. The driver would refuse to make one.
pub const NOWHERE: Address = ALIGNMENT;

pub struct Allocation {
    pub context: Arc<Context>,
    pub class: Class,
    pub address: Address,
    pub bytes: usize,
    pub uses: Mutex<Uses>,
    /// For memory of [`Class::Managed`].
    pub managed: Option<Managed>,
    /// For memory from the stream-ordered allocator. Freeing it on the stream that it came from lets
    /// that stream have it again at once.
    home: Option<Arc<CudaStream>>,
}

impl Allocation {
    /// New memory in `context`, which is current. Only [`Class::Device`] needs a stream.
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
        let is_ordered = class == Class::Device && context.has_ordered_allocator;
        // SAFETY: each writes one address.
        let address = output(|address| unsafe {
            match class {
                _ if bytes == 0 => {
                    *address = NOWHERE;
                    Ok(())
                }
                _ if is_ordered => cuMemAllocAsync(address, bytes, stream.cu_stream().addr()),
                // Unlike the ordered allocator's, this memory dies with the context, as a cache must.
                Class::Device | Class::Scratch | Class::ZeroedScratch | Class::LookBack => {
                    cuMemAlloc_v2(address, bytes)
                }
                // Addresses are unified wherever we run, so the GPU uses the host's own.
                Class::Pinned | Class::Mapped => {
                    cuMemHostAlloc(address, bytes, PORTABLE_AND_MAPPED)
                }
                Class::Managed => cuMemAllocManaged(address, bytes, ATTACH_GLOBAL),
            }
        });
        if code(&address) == Some(OUT_OF_MEMORY) {
            let memory = match class {
                Class::Pinned | Class::Mapped => "pinned memory",
                Class::Managed => "managed memory",
                _ => "GPU memory",
            };
            return Err(Error::OutOfMemory { bytes: bytes as u128, memory });
        }
        let (context, home) = (context.clone(), is_ordered.then(|| stream.clone()));
        Ok(Self { context, class, address: address?, bytes, uses: Mutex::default(), managed, home })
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

    /// Gives up the memory to an owner that will use and free it on `stream`.
    pub fn leak(&mut self, stream: Stream) -> Result<Address> {
        self.order_stream(stream, stream.running_id()?, Access::Free)?;
        self.bytes = 0;
        Ok(self.address)
    }

    fn free_in_order(&self, home: &CudaStream) -> Result<()> {
        let _current = self.context.enter()?;
        // SAFETY: both are alive, and their context is current.
        let (home, side) = unsafe {
            (
                Stream::from_handle(home.cu_stream().addr()),
                Stream::from_handle(self.context.side_stream),
            )
        };
        let (stream, id) = match home.running_id() {
            Ok(id) => (home, id),
            Err(_) => (side, side.running_id()?),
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
        if self.bytes > 0 {
            let freed = match &self.home {
                Some(home) => self.free_in_order(home),
                None => self.free_after_waiting(),
            };
            // A drop cannot report an error. If this fails too, the context itself has failed.
            let _ = freed.or_else(|_| self.free_after_waiting());
        }
    }
}
