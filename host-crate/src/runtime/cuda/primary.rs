//! The primary context of each GPU, which cudarc, PyTorch and the CUDA runtime share.

use super::context::Current;
use super::driver::{self, OUT_OF_MEMORY, STUB_LIBRARY};
use super::info::GpuInfo;
use crate::{Error, Result};
use cudarc::driver::{CudaContext, CudaStream, DriverError};
use parking_lot::Mutex;
use std::sync::Arc;

/// Our own cudarc object for the primary context of GPU `ordinal`.
///
/// cudarc orders a slice across streams only while its object has made a stream. This object cannot know about
/// those of the application's own, so it makes one and keeps it.
pub fn primary_context(ordinal: usize) -> Result<Arc<CudaContext>> {
    static KEPT: Mutex<Vec<Arc<CudaStream>>> = Mutex::new(Vec::new());
    let mut kept = KEPT.lock();
    if let Some(stream) = kept.iter().find(|stream| stream.context().ordinal() == ordinal) {
        return Ok(stream.context().clone());
    }
    // cudarc would panic where this gives an error.
    GpuInfo::query(ordinal)?.check_supported()?;
    let _callers = Current::save()?;
    let explain = |error: DriverError| match error.0 as u32 {
        STUB_LIBRARY => driver::stub(),
        OUT_OF_MEMORY => Error::NoRoomForContext { ordinal },
        code => driver::error("making the primary context", code),
    };
    let context = CudaContext::new(ordinal).map_err(explain)?;
    // With tracking on, the first stream would wait for the whole context, and so ruin any capture.
    // SAFETY: the object has no slices until tracking is on again.
    unsafe {
        context.disable_event_tracking();
        kept.push(context.new_stream().map_err(explain)?);
        context.enable_event_tracking();
    }
    Ok(context)
}
