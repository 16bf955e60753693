//! Waits, and the memory that is kept between calls.

use crate::status::{guard, ww_status};
use std::ffi::c_void;
use warpwright::Gpu;
use warpwright::dlpack::DLDevice;
use warpwright_common::Queue;

/// The header declares this as the CUDA toolkit does.
pub type CUstream = *mut c_void;

/// Waits for the stream, and reports any bad data that calls have met on its GPU. On the host it does nothing.
///
/// CUDA's own waits know nothing of bad data. Without this, it is an error of the next call on that GPU.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ww_synchronize(device: DLDevice, stream: CUstream) -> ww_status {
    // SAFETY: the caller vouches for the stream.
    unsafe { on_gpu(device, stream, |gpu| gpu.synchronize().and_then(|()| gpu.check_faults())) }
}

/// Waits for the stream, and frees the scratch that is kept for later calls on its GPU. On the host it does nothing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ww_release_cached_memory(device: DLDevice, stream: CUstream) -> ww_status {
    // SAFETY: the caller vouches for the stream.
    unsafe { on_gpu(device, stream, Gpu::release_cached_memory) }
}

/// # Safety
/// The stream keeps the crate's contract.
unsafe fn on_gpu(
    device: DLDevice,
    stream: CUstream,
    work: impl FnOnce(&Gpu) -> warpwright::Result<()>,
) -> ww_status {
    guard(|| {
        let queue = Queue { location: device.try_into()?, stream };
        // SAFETY: the stream is alive during this call, and the `Gpu` ends with it.
        let gpu = unsafe { queue.gpu() }?;
        Ok(gpu.as_ref().map_or(Ok(()), work)?)
    })
}
