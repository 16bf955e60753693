//! An allocation as a buffer holds it: taken from the pool or the driver, and given back on drop.

use super::Cuda;
use super::allocation::{Allocation, NOWHERE};
use super::call::{Call, Target};
use super::driver::*;
use super::pool::{Pool, Taker};
use crate::backend::{Access, Class, Lend, LendMut, Machine};
use crate::{Error, Result};
use std::ops::Range;
use std::sync::Arc;

pub struct Lease {
    /// `None` only while it drops.
    allocation: Option<Arc<Allocation>>,
    /// Keeps the context alive.
    pub(super) home: Cuda,
}

impl Lease {
    pub(super) fn new(cuda: &Cuda, class: Class, bytes: usize) -> Result<Self> {
        let call = Call::begin(cuda)?;
        let is_scratch = class.is_scratch();
        let taker = match &call.target {
            Target::Graph(capture) if is_scratch => Taker::Graph(capture),
            Target::Graph(_) => return Err(Error::Capturing),
            Target::Stream { id } if is_scratch => Taker::Stream(*id),
            Target::Stream { .. } => Taker::Host,
        };
        let context = &cuda.context;
        let is_running = call.is_running();
        if is_running {
            context.captures.sweep();
        }

        let is_pooled = Pool::keeps(class) && bytes > 0;
        let size = if is_pooled { Pool::block_size(bytes) } else { bytes };
        let lease = |allocation| Self { allocation: Some(allocation), home: cuda.clone() };
        if is_pooled && let Some(block) = context.pool.take(class, size, taker)? {
            return Ok(lease(block));
        }
        if is_scratch && is_running {
            context.pool.retire_outgrown(class, size, taker, &cuda.stream)?;
        }
        // Allocating and zeroing must happen now, and not at each replay of a graph.
        let beside = (!is_running).then(|| cuda.fork()).transpose()?;
        let maker = beside.as_ref().unwrap_or(cuda);
        let allocation = match Allocation::new(context, class, size, &maker.stream) {
            Err(Error::OutOfMemory { .. }) if is_running => {
                context.release_memory(call.stream)?;
                Allocation::new(context, class, size, &maker.stream)
            }
            allocation => allocation,
        };
        let allocation = Arc::new(allocation?);
        prepare(maker, &allocation)?;
        Ok(lease(allocation))
    }

    pub(super) fn get(&self) -> &Arc<Allocation> {
        self.allocation.as_ref().expect("a lease has its allocation until it drops")
    }

    pub(super) fn discard(mut self) {
        self.allocation = None;
    }

    /// Gives up the memory to an owner that will use and free it on the home stream.
    pub(super) fn leak(&mut self) -> Result<Address> {
        let call = Call::begin(&self.home)?;
        self.home.context.captures.sweep();
        let allocation =
            self.allocation.as_mut().and_then(Arc::get_mut).ok_or(Error::HeldByGraph)?;
        let address = allocation.leak(call.stream)?;
        Ok(if address == NOWHERE { 0 } else { address })
    }
}

/// Enqueues what must come before the first use of new memory.
fn prepare(cuda: &Cuda, allocation: &Arc<Allocation>) -> Result<()> {
    let Allocation { address, bytes, class, .. } = **allocation;
    if bytes == 0 || !(allocation.is_stream_ordered() || class.is_zeroed()) {
        return Ok(());
    }
    let mut call = Call::begin(cuda)?;
    call.lend(allocation, Access::Write)?;
    call.run(|stream| match class {
        // SAFETY: the memory is new, and has this size.
        _ if class.is_zeroed() => unsafe { cuMemsetD8Async(address, 0, bytes, stream.handle()) },
        _ => Ok(()),
    })
}

impl Drop for Lease {
    fn drop(&mut self) {
        let is_pooled = |block: &mut Arc<Allocation>| Pool::keeps(block.class) && block.bytes > 0;
        if let Some(block) = self.allocation.take_if(is_pooled) {
            self.home.context.pool.put_back(block);
        }
    }
}

impl Lease {
    fn lend_as<'a>(
        &'a self,
        call: &mut Call<'a>,
        bytes: Range<usize>,
        access: Access,
    ) -> Result<*mut u8> {
        if self.get().is_host_visible() {
            // A replay could write it while the host holds a slice of it.
            call.check_capture_is_trusted("pinned, mapped or managed memory")?;
        }
        let address = call.lend(self.get(), access)? + bytes.start;
        call.prefetch_before_work(self.get(), bytes);
        Ok(std::ptr::without_provenance_mut(address))
    }
}

impl Lend<Cuda> for Lease {
    fn lend<'a>(&'a self, call: &mut Call<'a>, bytes: Range<usize>) -> Result<*const u8> {
        Ok(self.lend_as(call, bytes, Access::Read)?)
    }

    fn is_locked(&self) -> bool {
        matches!(self.get().class, Class::Pinned | Class::Mapped)
    }

    fn as_managed(&self) -> Option<&Self> {
        self.get().managed.is_some().then_some(self)
    }
}

impl LendMut<Cuda> for Lease {
    fn lend_mut<'a>(&'a mut self, call: &mut Call<'a>, bytes: Range<usize>) -> Result<*mut u8> {
        self.lend_as(call, bytes, Access::Write)
    }
}
