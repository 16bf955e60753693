//! What is cached for each CUDA context.
//!
//! The cache does not keep a context alive. Whatever uses it holds the caller's stream, and so the context,
//! meanwhile. All that it holds dies with the context, but for its libraries, and for large scratch, which lies in
//! the device's pool. Those are freed when the next context takes over the handle.

use super::capture::Captures;
use super::context::{Context, Current};
use super::driver::*;
use super::info::GpuInfo;
use super::modules::Modules;
use super::pool::Pool;
use super::status::Statuses;
use super::stream::Stream;
use crate::Result;
use cudarc::driver::CudaContext;
use parking_lot::Mutex;
use std::sync::Arc;

static STATES: Mutex<Vec<Arc<ContextState>>> = Mutex::new(Vec::new());

/// A context and its caches, which all of its streams share.
pub struct ContextState {
    /// Unlike the context's handle, this is never given to a later context.
    id: u64,
    pub context: Arc<Context>,
    pub modules: Modules,
    pub pool: Pool,
    pub captures: Captures,
    pub statuses: Statuses,
}

impl ContextState {
    pub fn of(cudarc: &CudaContext) -> Result<Arc<Self>> {
        let handle = cudarc.cu_ctx().addr();
        // SAFETY: `cudarc` keeps the context alive.
        let id = output(|id| unsafe { cuCtxGetId(handle, id) })?;
        let mut states = STATES.lock();
        if let Some(known) = states.iter().find(|known| known.id == id) {
            return Ok(known.clone());
        }
        let info = GpuInfo::query(cudarc.ordinal())?;
        info.check_supported()?;
        let (device, _current) = (cudarc.cu_device(), Current::enter(handle)?);
        states.extract_if(.., |known| known.context.handle == handle).for_each(|old| old.forget());

        let context = Arc::new(Context::new(handle, device, info)?);
        let state = Arc::new(Self {
            id,
            modules: Modules::new(&context),
            context,
            pool: Pool::default(),
            captures: Captures::default(),
            statuses: Statuses::default(),
        });
        states.push(state.clone());
        Ok(state)
    }

    /// Gives all memory that is cached, and that no graph holds, back to the system. The context is current.
    pub fn release_memory(&self, stream: Stream) -> Result<()> {
        self.pool.release();
        // This completes the frees that are waiting in both streams.
        stream.synchronize()?;
        self.context.side_stream().synchronize()?;
        self.context.device_pool.as_ref().map_or(Ok(()), |pool| pool.trim())
    }

    /// Drops the records of a context whose handle now names another, which is current.
    fn forget(&self) {
        self.context.mark_destroyed();
        self.captures.forget();
        self.statuses.forget();
        self.modules.forget();
        self.pool.release();
    }
}
