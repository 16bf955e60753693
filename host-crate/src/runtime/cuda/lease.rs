//! An allocation as a buffer holds it: taken from the pool or the driver, and given back on drop.

use super::allocation::{Allocation, NOWHERE};
use super::call::{Call, Target};
use super::driver::*;
use super::managed::{self, Managed};
use super::pool::{Pool, Taker};
use super::queue::Queue;
use crate::runtime::{Access, Advice, Class, Place};
use crate::{Error, Result};
use cudarc::driver::{CudaSlice, DevicePtrMut};
use std::ops::Range;
use std::sync::Arc;

pub struct Lease {
    /// `None` only while it drops.
    allocation: Option<Arc<Allocation>>,
    /// Keeps the context alive.
    home: Queue,
}

impl Lease {
    pub(super) fn new(queue: &Queue, class: Class, bytes: usize) -> Result<Self> {
        let call = Call::begin(queue)?;
        let is_scratch = class.is_scratch();
        let taker = match &call.target {
            Target::Graph(capture) if is_scratch => Taker::Graph(capture),
            Target::Graph(_) => return Err(Error::Capturing),
            Target::Stream { id } if is_scratch => Taker::Stream(*id),
            Target::Stream { .. } => Taker::Host,
        };
        let (state, context) = (&queue.state, queue.context());
        let is_running = call.is_running();
        if is_running {
            state.captures.sweep();
        }

        let is_pooled = Pool::keeps(class) && bytes > 0;
        let size = if is_pooled { Pool::block_size(bytes) } else { bytes };
        let lease = |allocation| Self { allocation: Some(allocation), home: queue.clone() };
        if is_pooled && let Some(block) = state.pool.take(class, size, taker)? {
            return Ok(lease(block));
        }
        if is_scratch && is_running {
            state.pool.retire_outgrown(class, size, taker, &queue.stream)?;
        }
        // Allocating and zeroing must happen now, and not at each replay of a graph.
        let beside = (!is_running).then(|| queue.fork()).transpose()?;
        let maker = beside.as_ref().unwrap_or(queue);
        let allocation = match Allocation::new(context, class, size, &maker.stream) {
            Err(Error::OutOfMemory { .. }) if is_running => {
                state.release_memory(call.stream)?;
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

    /// Lends it to `call`, and gives the address of `bytes`.
    pub(super) fn lend_as<'a>(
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

    /// Enqueues a move of the managed pages that hold `bytes`.
    pub(super) fn prefetch(&self, queue: &Queue, bytes: Range<usize>, to: Place) -> Result<()> {
        let mut call = Call::begin(queue)?;
        if !call.is_running() {
            return Err(Error::Capturing);
        }
        call.lend(self.get(), Access::Touch)?;
        call.run(|stream| self.get().enqueue_move(bytes, to, stream))
    }

    /// Gives advice about the managed pages that hold `bytes`.
    pub(super) fn advise(&self, queue: &Queue, bytes: Range<usize>, advice: Advice) -> Result<()> {
        if !Arc::ptr_eq(&self.get().context, queue.context()) {
            return Err(Error::OtherContext);
        }
        managed::advise(queue.context(), self.get().address, bytes, advice)
    }

    /// Waits until the host may use the memory. Managed pages that have been to the GPU come back.
    pub(super) fn wait_on_host(&self, access: Access) -> Result<()> {
        let (state, allocation) = (&self.home.state, self.get());
        let _current = state.context.enter()?;
        let writer = allocation.uses.lock().writer();
        allocation.order_host(access)?;
        writer.map_or(Ok(()), |writer| state.statuses.check(writer))?;
        if allocation.managed.as_ref().is_some_and(Managed::take_may_be_on_gpu) {
            // The home stream may be busy with other work, or capturing.
            let beside = self.home.fork()?;
            self.prefetch(&beside, 0..allocation.bytes, Place::Host)?;
            Call::begin(&beside)?.synchronize()?;
        }
        Ok(())
    }

    /// Keeps the memory from going back to the pool. The lease must drop next.
    pub(super) fn bypass_pool(&mut self) {
        self.allocation = None;
    }

    /// Hands the memory to cudarc, as a slice on the home stream.
    ///
    /// # Safety
    /// It is device memory that holds `len` elements of `T`. If this succeeds, the lease is only dropped.
    pub(super) unsafe fn give_to_cudarc<T>(&mut self, len: usize) -> Result<CudaSlice<T>> {
        let stream = self.home.stream.clone();
        let _current = self.home.context().enter()?;
        // SAFETY: the caller vouches for the elements, cudarc frees them as we would, and the stream waits for
        // every earlier use.
        let mut slice = unsafe { stream.upgrade_device_ptr(self.leak()? as u64, len) };
        // cudarc's other streams then wait for this one.
        drop(slice.device_ptr_mut(&stream));
        Ok(slice)
    }

    /// Gives up the memory to an owner that will use and free it on the home stream.
    fn leak(&mut self) -> Result<Address> {
        let call = Call::begin(&self.home)?;
        self.home.state.captures.sweep();
        let allocation =
            self.allocation.as_mut().and_then(Arc::get_mut).ok_or(Error::HeldByGraph)?;
        let address = allocation.leak(call.stream)?;
        Ok(if address == NOWHERE { 0 } else { address })
    }
}

/// Enqueues what must come before the first use of new memory.
fn prepare(queue: &Queue, allocation: &Arc<Allocation>) -> Result<()> {
    let Allocation { address, bytes, class, .. } = **allocation;
    if bytes == 0 || !(allocation.is_stream_ordered() || class.is_zeroed()) {
        return Ok(());
    }
    let mut call = Call::begin(queue)?;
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
            self.home.state.pool.put_back(block);
        }
    }
}
