//! What is cached for each CUDA context, and the way to make one current.
//!
//! The cache does not keep a context alive. Whatever uses it holds the caller's stream, and so the context,
//! meanwhile. All that it holds dies with the context, but for large scratch, which lies in the device's pool.
//! That is freed when the next context takes over the handle.

use super::capture::Captures;
use super::device_pool::DevicePool;
use super::driver::*;
use super::info::{
    CONCURRENT_MANAGED_ACCESS, GpuInfo, MEMORY_POOLS_SUPPORTED, MULTIPROCESSOR_COUNT, attribute,
};
use super::modules::Modules;
use super::pool::Pool;
use super::status::Statuses;
use super::stream::{OwnedStream, Stream};
use crate::{Error, Result};
use cudarc::driver::CudaContext;
use parking_lot::Mutex;
use std::marker::PhantomData;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

static CONTEXTS: Mutex<Vec<Arc<Context>>> = Mutex::new(Vec::new());

pub struct Context {
    pub handle: Handle,
    /// Unlike the handle, this is never given to a later context.
    id: u64,
    is_destroyed: AtomicBool,
    pub info: GpuInfo,
    pub device: i32,
    pub multiprocessors: usize,
    /// `None` if the device has no stream-ordered allocator.
    pub device_pool: Option<Arc<DevicePool>>,
    pub has_concurrent_managed_access: bool,
    pub modules: Modules,
    pub pool: Pool,
    pub captures: Captures,
    pub statuses: Statuses,
    pub spare_events: Mutex<Vec<Handle>>,
    side_stream: Handle,
}

impl Context {
    pub fn of(cudarc: &CudaContext) -> Result<Arc<Self>> {
        let handle = cudarc.cu_ctx().addr();
        // SAFETY: `cudarc` keeps the context alive.
        let id = output(|id| unsafe { cuCtxGetId(handle, id) })?;
        let mut contexts = CONTEXTS.lock();
        if let Some(known) = contexts.iter().find(|known| known.id == id) {
            return Ok(known.clone());
        }
        let info = GpuInfo::query(cudarc.ordinal())?;
        info.check_supported()?;
        let (device, _current) = (cudarc.cu_device(), Current::enter(handle)?);
        contexts.extract_if(.., |known| known.handle == handle).for_each(|old| old.forget());

        let has_pools = attribute(device, MEMORY_POOLS_SUPPORTED)? != 0;
        let device_pool = has_pools.then(|| DevicePool::of(device, &info)).transpose()?;
        let modules = Modules::new(&info);
        let context = Arc::new(Self {
            handle,
            id,
            is_destroyed: AtomicBool::new(false),
            info,
            device,
            multiprocessors: attribute(device, MULTIPROCESSOR_COUNT)? as usize,
            has_concurrent_managed_access: attribute(device, CONCURRENT_MANAGED_ACCESS)? != 0,
            device_pool,
            modules,
            pool: Pool::default(),
            captures: Captures::default(),
            statuses: Statuses::default(),
            spare_events: Mutex::default(),
            side_stream: OwnedStream::create()?,
        });
        contexts.push(context.clone());
        Ok(context)
    }

    pub fn enter(&self) -> Result<Current> {
        if self.is_destroyed() {
            return Err(Error::OtherContext);
        }
        Current::enter(self.handle)
    }

    pub fn is_destroyed(&self) -> bool {
        self.is_destroyed.load(Relaxed)
    }

    /// For frees that have no stream of their own, or whose own is capturing a graph.
    pub fn side_stream(&self) -> Stream {
        // SAFETY: it lives as long as the context, and is used only while that is current.
        unsafe { Stream::from_handle(self.side_stream) }
    }

    /// Gives all memory that is cached, and that no graph holds, back to the system. The context is current.
    pub fn release_memory(&self, stream: Stream) -> Result<()> {
        self.pool.release();
        // This completes the frees that are waiting in both streams.
        stream.synchronize()?;
        self.side_stream().synchronize()?;
        self.device_pool.as_ref().map_or(Ok(()), |pool| pool.trim())
    }

    /// Drops the records of a context whose handle now names another, which is current.
    fn forget(&self) {
        self.is_destroyed.store(true, Relaxed);
        self.captures.forget();
        self.statuses.forget();
        self.modules.constants.forget();
        self.pool.release();
    }
}

/// Makes a context current, and then leaves the thread as it was.
///
/// Meanwhile the thread is in the relaxed mode of capture. In any other, allocating or querying an
/// event would ruin a graph that is being captured, even by another thread.
pub struct Current {
    context_before: Option<Handle>,
    mode_before: Option<u32>,
    not_send: PhantomData<*mut ()>,
}

impl Current {
    /// For a `context` that is alive.
    pub fn enter(context: Handle) -> Result<Self> {
        const RELAXED: u32 = 2;
        let mut current = Self { context_before: None, mode_before: None, not_send: PhantomData };
        let mut mode = RELAXED;
        // SAFETY: the context is alive, and the pointers are to locals.
        unsafe {
            let before = output(|before| cuCtxGetCurrent(before))?;
            if before != context {
                cuCtxSetCurrent(context)?;
                current.context_before = Some(before);
            }
            cuThreadExchangeStreamCaptureMode(&raw mut mode)?;
        }
        current.mode_before = Some(mode);
        Ok(current)
    }

    /// For code that sets the context by itself, as cudarc does.
    pub fn save() -> Result<Self> {
        // SAFETY: it writes one handle.
        let before = output(|before| unsafe { cuCtxGetCurrent(before) })?;
        Ok(Self { context_before: Some(before), mode_before: None, not_send: PhantomData })
    }
}

impl Drop for Current {
    fn drop(&mut self) {
        // SAFETY: the driver gave both values to this thread.
        unsafe {
            if let Some(mut mode) = self.mode_before {
                let _ = cuThreadExchangeStreamCaptureMode(&raw mut mode);
            }
            if let Some(context) = self.context_before {
                let _ = cuCtxSetCurrent(context);
            }
        }
    }
}
