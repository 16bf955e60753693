//! The CUDA back end. It alone names cudarc or calls the driver.
//!
//! Every launch or copy is a [`Call`]. It makes its stream wait for other streams' conflicting uses
//! of its buffers, and leaves one [`fence`] on each of them for whoever comes next: another stream,
//! the host, the [`pool`] or a free.

mod allocation;
mod call;
mod capture;
mod constants;
mod context;
mod device_pool;
mod driver;
mod fence;
mod gpu;
mod info;
mod lease;
mod managed;
mod modules;
mod pool;
mod slices;
mod status;
mod stream;
mod thread_end;

pub use gpu::IntoSliceError;
pub use info::{DriverInfo, GpuInfo};

use super::{Access, CachedMemory, Class, Machine};
use crate::memory::{Advice, Place};
use crate::{Ptx, Result};
use bytemuck::Pod;
use call::{Call, Target};
use context::Context;
use cuda_device::ConstantMemory;
use cuda_device::ext::Launch;
use cudarc::driver::CudaStream;
use driver::*;
use fence::Origin;
use lease::Lease;
use status::Status;
use std::ops::Range;
use std::sync::Arc;
use stream::{OwnedStream, Stream};

/// The [`Backend`](super::Backend) of a [`Gpu`](crate::Gpu).
#[derive(Clone)]
pub struct Cuda {
    context: Arc<Context>,
    ptx: Vec<&'static Ptx>,
    /// Whether the caller has vouched for the replays of the graphs that capture its calls.
    trusts_replays: bool,
    /// For a stream of our own, which `stream` only borrows. It drops while the context is alive.
    _owner: Option<Arc<OwnedStream>>,
    stream: Arc<CudaStream>,
}

impl std::fmt::Debug for Cuda {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let (gpu, stream) = (&self.context.info.name, self.stream.cu_stream());
        f.debug_struct("Cuda").field("gpu", gpu).field("stream", &stream).finish()
    }
}

impl Machine for Cuda {
    type Allocation = Lease;
    type Status = Status;
    type Call<'a> = Call<'a>;

    fn allocate(&self, class: Class, bytes: usize) -> Result<Lease> {
        Lease::new(self, class, bytes)
    }

    fn capacity(lease: &Lease) -> usize {
        lease.get().bytes
    }

    fn discard(lease: Lease) {
        lease.discard();
    }

    fn watch(&self, launch: impl FnOnce(&mut Status) -> Result<()>) -> Result<()> {
        launch(&mut self.context.statuses.get(self)?)
    }

    fn processors(&self) -> usize {
        self.context.multiprocessors
    }

    fn host_address(lease: &Lease, access: Access) -> Result<*mut u8> {
        let _current = lease.home.context.enter()?;
        let writer = lease.get().uses.lock().writer();
        lease.get().order_host(access)?;
        writer.map_or(Ok(()), |writer| lease.home.context.statuses.check(writer))?;
        managed::bring_back(&lease.home, lease.get())?;
        Ok(std::ptr::with_exposed_provenance_mut(lease.get().address))
    }

    fn begin(&self) -> Result<Call<'_>> {
        Call::begin(self)
    }

    unsafe fn launch(call: Call<'_>, launch: Launch<'_>, _: impl Fn()) -> Result<()> {
        // SAFETY: the caller's.
        unsafe { enqueue(call, launch) }
    }

    unsafe fn copy(call: Call<'_>, from: *const u8, to: *mut u8, bytes: usize) -> Result<()> {
        // SAFETY: the caller's.
        call.run(|stream| unsafe { cuMemcpyAsync(to.addr(), from.addr(), bytes, stream.handle()) })
    }

    fn prefetch(&self, lease: &Lease, bytes: Range<usize>, to: Place) -> Result<()> {
        managed::prefetch(self, lease.get(), bytes, to)
    }

    fn advise(&self, lease: &Lease, bytes: Range<usize>, advice: Advice) -> Result<()> {
        managed::advise(self, lease.get(), bytes, advice)
    }

    fn fork(&self) -> Result<Self> {
        let _current = self.context.enter()?;
        let owner = OwnedStream::new(&self.context)?;
        let handle = std::ptr::without_provenance_mut(owner.get().handle());
        // SAFETY: the wrapper is kept beside its owner.
        let stream = unsafe { self.stream.context().wrap_borrowed_stream(handle) };
        Ok(Self { stream, _owner: Some(Arc::new(owner)), ..self.clone() })
    }

    unsafe fn set_constant<T: Pod>(
        &self,
        _: &ConstantMemory<T>,
        symbol: &'static str,
        value: &T,
    ) -> Result<()> {
        let call = Call::begin(self)?;
        if !call.is_running() {
            return Err(crate::Error::Capturing);
        }
        self.context.modules.constants.set(symbol, bytemuck::bytes_of(value), call.stream)
    }

    fn synchronize(&self) -> Result<()> {
        let call = Call::begin(self)?;
        let Target::Stream { id } = call.target else { return Err(crate::Error::Capturing) };
        call.stream.synchronize()?;
        self.context.captures.sweep();
        self.context.statuses.check(Origin::Stream(id))
    }

    fn cached_memory(&self) -> CachedMemory {
        // If the driver cannot tell, it has failed, and the next call says so.
        let result_bytes = self.context.device_pool.as_ref().and_then(|pool| pool.cached().ok());
        CachedMemory { result_bytes: result_bytes.unwrap_or(0), ..self.context.pool.cached() }
    }

    fn release_cached_memory(&self) -> Result<()> {
        self.synchronize()?;
        let _current = self.context.enter()?;
        self.context.release_memory(Stream::of(&self.stream))?;
        self.context.statuses.release()
    }

    fn set_pinned_cap(&self, bytes: usize) {
        self.context.pool.set_pinned_cap(bytes);
    }

    fn set_result_cap(&self, bytes: usize) -> Result<()> {
        self.context.device_pool.as_ref().map_or(Ok(()), |pool| pool.set_cap(bytes))
    }
}

/// Not generic, so that a program with no use for the CPU compiles none of its kernels for it.
unsafe fn enqueue(call: Call, launch: Launch) -> Result<()> {
    const PROGRAMMATIC_STREAM_SERIALIZATION: u32 = 6;
    let (cuda, modules) = (call.cuda, &call.cuda.context.modules);
    let function = modules.function(&launch, &cuda.ptx)?;
    let constants = function.reads_constants.then(|| modules.constants.token(cuda)).transpose()?;
    let mut call = call;
    if let Some(token) = &constants {
        call.lend(token, Access::Read)?;
    }
    let early =
        LaunchAttribute { id: PROGRAMMATIC_STREAM_SERIALIZATION, value: [1, 0, 0, 0, 0, 0, 0, 0] };
    let shape = LaunchShape {
        grid: launch.config.grid,
        block: launch.config.block,
        shared_bytes: launch.config.shared_bytes,
        stream: call.stream.handle(),
        attributes: &early,
        // Older drivers cannot put it in a graph.
        attribute_count: u32::from(modules.may_launch_early && call.is_running()),
    };
    // SAFETY: the caller's; the function was compiled from the kernel that `launch` describes.
    call.run_kernel(|_| unsafe {
        cuLaunchKernelEx(&shape, function.handle, launch.parameters.as_mut_ptr(), 0)
    })
}
