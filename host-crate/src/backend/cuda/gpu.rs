//! The public calls that only a GPU has.

use super::context::{Context, Current};
use super::driver::{self, OUT_OF_MEMORY, STUB_LIBRARY};
use super::{Cuda, GpuInfo};
use crate::memory::{Value, View, ViewMut};
use crate::{Buffer, Error, Gpu, Ptx, Result};
use cudarc::driver::{CudaContext, CudaSlice, CudaStream, DriverError};
use parking_lot::Mutex;
use std::ffi::c_void;
use std::sync::Arc;

impl Gpu {
    /// The default stream of GPU number `ordinal`, in the primary context that cudarc, PyTorch and
    /// the CUDA runtime share. That context then stays alive until the process ends.
    pub fn new(ordinal: usize) -> Result<Self> {
        Self::on_stream(primary_context(ordinal)?.default_stream())
    }

    /// Works on the caller's own stream, which may be the legacy or the per-thread one.
    pub fn on_stream(stream: Arc<CudaStream>) -> Result<Self> {
        let context = Context::of(stream.context())?;
        Ok(Self {
            backend: Cuda { context, ptx: Vec::new(), trusts_replays: false, _owner: None, stream },
        })
    }

    /// Works on another library's `CUstream`, such as PyTorch's `Stream.cuda_stream`.
    ///
    /// # Safety
    /// The stream belongs to the primary context of GPU `ordinal`, and outlives this `Gpu`, its
    /// clones and the buffers that they allocate.
    pub unsafe fn on_raw_stream(ordinal: usize, stream: *mut c_void) -> Result<Self> {
        // SAFETY: the caller's.
        Self::on_stream(unsafe { primary_context(ordinal)?.wrap_borrowed_stream(stream.cast()) })
    }

    /// Also launches the kernels of another crate, from their `ptx`.
    ///
    /// A kernel whose own source has changed since is refused, with [`Error::StalePtx`].
    ///
    /// # Safety
    /// `ptx` was built from that crate as it is now. A change to a helper that a kernel calls is not noticed.
    pub unsafe fn with_ptx(mut self, ptx: &'static Ptx) -> Self {
        self.backend.ptx.push(ptx);
        self
    }

    /// Lets a graph capture calls on cudarc's slices, and on pinned, mapped or managed buffers.
    ///
    /// A replay takes no borrow of what it uses. Our device buffers guard themselves against that, and these
    /// cannot. Without this, capturing them is an [`Error::UntrustedCapture`].
    ///
    /// # Safety
    /// For each graph that captures a call of this `Gpu` or of a clone:
    ///
    /// - Its cudarc slices stay allocated until its last replay has run.
    /// - No replay starts while a slice from `as_slice` or `as_mut_slice` of one of its buffers is alive.
    /// - You order its replays against other streams' conflicting uses of its memory.
    pub unsafe fn trusting_replays(mut self) -> Self {
        self.backend.trusts_replays = true;
        self
    }

    /// The stream that it works on.
    pub fn stream(&self) -> &Arc<CudaStream> {
        &self.backend.stream
    }

    /// The GPU that it works on.
    pub fn info(&self) -> &GpuInfo {
        &self.backend.context.info
    }
}

/// Our own cudarc object for the primary context of GPU `ordinal`.
///
/// cudarc orders a slice across streams only while its object has made a stream. This object cannot know about
/// those of the application's own, so it makes one and keeps it.
fn primary_context(ordinal: usize) -> Result<Arc<CudaContext>> {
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

impl<T: Value> Buffer<T, Cuda> {
    /// Hands the memory to cudarc, with no copy. The slice is on the stream that allocated it.
    ///
    /// If that fails, the buffer comes back with the error.
    #[allow(clippy::result_large_err)]
    pub fn into_cuda_slice(mut self) -> Result<CudaSlice<T>, IntoSliceError<T>> {
        let (len, stream) = (self.len(), self.allocation.home.stream.clone());
        let convert = |buffer: &mut Self| {
            let _current = buffer.allocation.home.context.enter()?;
            // SAFETY: it has `len` elements, cudarc frees it as we would, and the stream waits for
            // every earlier use.
            let mut slice =
                unsafe { stream.upgrade_device_ptr(buffer.allocation.leak()? as u64, len) };
            // cudarc's other streams then wait for this one.
            drop(cudarc::driver::DevicePtrMut::device_ptr_mut(&mut slice, &stream));
            Ok(slice)
        };
        convert(&mut self).map_err(|error| IntoSliceError { error, buffer: self })
    }
}

/// The failure of [`Buffer::into_cuda_slice`]. `?` turns it into its [`Error`].
#[derive(Debug, thiserror::Error)]
#[error("{error}")]
pub struct IntoSliceError<T: Value> {
    /// What went wrong.
    pub error: Error,
    /// The buffer, as it was.
    pub buffer: Buffer<T, Cuda>,
}

impl<T: Value> From<IntoSliceError<T>> for Error {
    fn from(failure: IntoSliceError<T>) -> Self {
        failure.error
    }
}

impl<T: Value> View<'_, T, Cuda> {
    /// Borrows `len` elements at another library's device address, such as a tensor's `data_ptr()`.
    ///
    /// # Safety
    /// They are aligned, and in the context of each [`Gpu`] that is given the view. Until that work
    /// has run, they stay allocated, and only work that is ordered with it writes them.
    pub unsafe fn from_raw_parts(address: u64, len: usize) -> Self {
        // SAFETY: the caller's.
        unsafe { Self::at(std::ptr::without_provenance(address as usize), len) }
    }
}

impl<T: Value> ViewMut<'_, T, Cuda> {
    /// Borrows `len` elements at another library's device address, to write them.
    ///
    /// # Safety
    /// As for [`View::from_raw_parts`]. Besides, only work that is ordered with ours reads them, and
    /// they overlap no other argument of a call.
    pub unsafe fn from_raw_parts(address: u64, len: usize) -> Self {
        // SAFETY: the caller's.
        unsafe { Self::at(std::ptr::without_provenance_mut(address as usize), len) }
    }
}
