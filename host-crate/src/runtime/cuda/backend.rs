//! The [`Cuda`] back end, which is all that the rest of the crate sees of a GPU.

use super::burst;
use super::call::Call;
use super::checkpoint::Checkpoint;
use super::info::GpuInfo;
use super::lease::Lease;
use super::primary::primary_context;
use super::queue::Queue;
use super::stream::Stream;
use crate::runtime::rehearsal::{self, Imaginary};
use crate::runtime::{
    self, Advice, Allocation, CachedMemory, Class, Lend, Machine, Memory, Place, Ptx, Runtime,
};
use crate::{Error, Result};
use bytemuck::Pod;
use cuda_device::ConstantMemory;
use cuda_device::ext::{self, EntryPoint, Instance, Launch, Parameters};
use cudarc::driver::{CudaSlice, CudaStream};
use std::any::Any;
use std::ffi::c_void;
use std::ops::Range;
use std::sync::Arc;
use warpwright_kernels::tuning::card::Card;

/// The [`Backend`](crate::Backend) of a [`Gpu`](crate::Gpu).
#[derive(Clone)]
pub struct Cuda {
    queue: Queue,
    /// Whether its memory is imaginary and its calls do nothing, as a [`rehearsal`] needs.
    is_rehearsing: bool,
}

impl Cuda {
    pub(crate) fn on_default_stream(ordinal: usize) -> Result<Self> {
        Self::on_stream(primary_context(ordinal)?.default_stream())
    }

    pub(crate) fn on_stream(stream: Arc<CudaStream>) -> Result<Self> {
        Ok(Self { queue: Queue::new(stream)?, is_rehearsing: false })
    }

    /// # Safety
    /// The stream belongs to the primary context of GPU `ordinal`, and outlives the value, its clones and what
    /// they allocate.
    pub(crate) unsafe fn on_raw_stream(ordinal: usize, stream: *mut c_void) -> Result<Self> {
        // SAFETY: the wrapper needs a stream of this context that outlives it. The caller vouches for the
        // context, and that the stream outlives all that holds the wrapper.
        Self::on_stream(unsafe { primary_context(ordinal)?.wrap_borrowed_stream(stream.cast()) })
    }

    pub(crate) fn add_ptx(&mut self, ptx: &'static Ptx) {
        self.queue.ptx.push(ptx);
    }

    pub(crate) fn trust_replays(&mut self) {
        self.queue.trusts_replays = true;
    }

    pub(crate) fn stream(&self) -> &Arc<CudaStream> {
        &self.queue.stream
    }

    pub(crate) fn info(&self) -> &GpuInfo {
        &self.queue.context().info
    }

    pub(crate) fn checkpoint(&self) -> Result<Checkpoint> {
        Checkpoint::record(&self.queue)
    }

    pub(crate) fn follow(&self, checkpoint: &Checkpoint) -> Result<()> {
        checkpoint.block(&self.queue)
    }

    pub(crate) fn check_faults(&self) -> Result<()> {
        self.queue.state.statuses.check_all()
    }

    pub(crate) fn synchronize_all(&self) -> Result<()> {
        self.queue.context().synchronize()?;
        self.queue.state.captures.sweep();
        self.check_faults()
    }

    /// Hands `memory` to cudarc, as a slice on the stream that allocated it.
    ///
    /// # Safety
    /// It is a GPU's device memory, with elements of `T`. If this succeeds, `memory` is only dropped.
    pub(crate) unsafe fn give_to_cudarc<T>(memory: &mut Memory) -> Result<CudaSlice<T>> {
        let len = memory.len();
        let allocation: &mut dyn Any = memory.allocation_mut();
        let lease: &mut Lease = allocation.downcast_mut().expect("a GPU's buffers hold leases");
        // SAFETY: the lease holds the `len` elements of `memory`, for whose type and later use the caller vouches.
        unsafe { lease.give_to_cudarc(len) }
    }
}

impl std::fmt::Debug for Cuda {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let (gpu, stream) = (&self.info().name, self.stream().cu_stream());
        f.debug_struct("Cuda").field("gpu", gpu).field("stream", &stream).finish()
    }
}

impl ext::Target for Cuda {
    fn on_host(_: &'static impl Fn(Parameters)) -> Option<&'static dyn Fn(Parameters)> {
        None
    }

    fn code<K: ext::KernelName>() -> Option<&'static [u8]> {
        const { crate::runtime::ptx::BUILT_IN.code(K::PACKAGE, K::KERNEL) }
    }

    fn note_instance(instance: &Instance) {
        rehearsal::note(instance);
    }
}

impl Machine for Cuda {
    const COMPILES_KERNELS: bool = true;

    fn for_rehearsal(&self) -> Self {
        Self { is_rehearsing: true, ..self.clone() }
    }

    unsafe fn launch(call: runtime::Call<'_>, launch: Launch<'_>, _: impl Fn()) -> Result<()> {
        // SAFETY: the obligations of the two functions are the same, and a GPU calls no thread.
        unsafe { call.start(launch, &|| ()) }
    }

    fn fork(&self) -> Result<Self> {
        Ok(Self { queue: self.queue.fork()?, ..*self })
    }

    unsafe fn set_constant<T: Pod>(
        &self,
        _: &ConstantMemory<T>,
        symbol: &'static str,
        value: &T,
    ) -> Result<()> {
        let call = Call::begin(&self.queue)?;
        if !call.is_running() {
            return Err(Error::Capturing);
        }
        self.queue.state.modules.constants.set(symbol, bytemuck::bytes_of(value), call.stream)
    }
}

impl Runtime for Cuda {
    fn allocate(&self, class: Class, bytes: usize) -> Result<Box<dyn Allocation>> {
        if self.is_rehearsing {
            return Ok(Box::new(Imaginary { bytes }));
        }
        Ok(Box::new(Lease::new(&self.queue, class, bytes)?))
    }

    fn with_status(&self, launch: &mut dyn FnMut(&dyn Lend) -> Result<()>) -> Result<()> {
        if self.is_rehearsing {
            return launch(&Imaginary { bytes: runtime::STATUS_BYTES });
        }
        let status = Call::begin(&self.queue)?.status()?;
        launch(&status)
    }

    fn in_one_burst(&self, enqueue: &mut dyn FnMut() -> Result<()>) -> Result<()> {
        if self.is_rehearsing { enqueue() } else { burst::run(&self.queue, enqueue) }
    }

    fn card(&self) -> Card {
        self.queue.context().card
    }

    fn compile(&self, kernels: &mut dyn Iterator<Item = EntryPoint>) -> Result<()> {
        if self.is_rehearsing {
            return Ok(());
        }
        let Queue { state, ptx, .. } = &self.queue;
        state.modules.load_all(&state.context, kernels, ptx)
    }

    fn begin(&self) -> Result<runtime::Call<'_>> {
        if self.is_rehearsing {
            return Ok(runtime::Call::Rehearsed);
        }
        Call::begin(&self.queue).map(runtime::Call::Gpu)
    }

    fn prefetch(&self, memory: &dyn Lend, bytes: Range<usize>, to: Place) -> Result<()> {
        managed_lease(memory).map_or(Ok(()), |lease| lease.prefetch(&self.queue, bytes, to))
    }

    fn advise(&self, memory: &dyn Lend, bytes: Range<usize>, advice: Advice) -> Result<()> {
        managed_lease(memory).map_or(Ok(()), |lease| lease.advise(&self.queue, bytes, advice))
    }

    fn synchronize(&self) -> Result<()> {
        Call::begin(&self.queue)?.synchronize()
    }

    fn cached_memory(&self) -> CachedMemory {
        // If the driver cannot tell, it has failed, and the next call says so.
        let result_bytes =
            self.queue.context().device_pool.as_ref().and_then(|pool| pool.cached().ok());
        CachedMemory { result_bytes: result_bytes.unwrap_or(0), ..self.queue.state.pool.cached() }
    }

    fn release_cached_memory(&self) -> Result<()> {
        self.synchronize()?;
        let _current = self.queue.context().enter()?;
        self.queue.state.release_memory(Stream::of(&self.queue.stream))?;
        self.queue.state.statuses.release()
    }

    fn set_pinned_cap(&self, bytes: usize) {
        self.queue.state.pool.set_pinned_cap(bytes);
    }

    fn set_result_cap(&self, bytes: usize) -> Result<()> {
        self.queue.context().device_pool.as_ref().map_or(Ok(()), |pool| pool.set_cap(bytes))
    }
}

/// The lease of `memory`, if that is managed.
fn managed_lease(memory: &dyn Lend) -> Option<&Lease> {
    memory.as_managed()?.downcast_ref()
}
