//! cudarc's slices and views as arguments.
//!
//! cudarc orders the uses of a slice only in some of its modes, and keeps the mode in each `CudaContext` object.
//! Our stream may belong to another object than the slice does. So we take cudarc's guards on the slice's own
//! stream, its *home*, and [join](Call::join) the call to that. Whatever the mode, the call then counts as a use
//! on the home stream: after the earlier uses, and before the later ones and the free.

use super::allocation::NOWHERE;
use super::call::{Call, Target, parked_error};
use crate::{Error, Result};
use cudarc::driver::{CudaStream, SyncOnDrop};
use std::ops::Range;
use std::sync::Arc;

impl<'a> Call<'a> {
    /// Borrows a slice whose own stream is `home`, through its `device_ptr` or `device_ptr_mut`.
    pub(super) fn borrow(
        &mut self,
        home: Arc<CudaStream>,
        device_ptr: impl FnOnce(&'a CudaStream) -> (u64, SyncOnDrop<'a>),
        bytes: Range<usize>,
    ) -> Result<*mut u8> {
        let context = self.queue.context();
        if home.context().cu_ctx().addr() != context.handle {
            return Err(Error::OtherContext);
        }
        // A replay could use the slice after its drop.
        self.check_capture_is_trusted("a cudarc slice")?;
        let address = match &self.target {
            Target::Stream { .. } => {
                self.join(&home)?;
                // SAFETY: only the guard borrows the stream, and the two are kept together.
                let (address, guard) = device_ptr(unsafe { &*Arc::as_ptr(&home) });
                self.borrowed.keep(guard, home.clone());
                address
            }
            // cudarc would wait on events from outside the graph, which ruins a capture.
            Target::Graph(capture) => {
                let handle = std::ptr::without_provenance_mut(capture.outside.get().handle());
                // SAFETY: the capture keeps the stream alive, and the guard, which is all that
                // borrows the wrapper, is forgotten before the wrapper drops.
                let address = unsafe {
                    let outside = home.context().wrap_borrowed_stream(handle);
                    let (address, guard) = device_ptr(&*Arc::as_ptr(&outside));
                    std::mem::forget(guard);
                    address
                };
                capture.catch_up(context, self.stream)?;
                address
            }
        };
        parked_error(&home)?;
        let address = if bytes.is_empty() { NOWHERE } else { address as usize + bytes.start };
        Ok(std::ptr::without_provenance_mut(address))
    }
}
