//! Streams, and how to tell one from another.

use super::driver::*;
use crate::{Error, Result};
use cudarc::driver::CudaStream;
use std::ptr::null_mut;

/// A live stream of the current context.
#[derive(Clone, Copy, PartialEq)]
pub struct Stream(Handle);

/// What becomes of the work that a stream is given.
#[derive(Clone, Copy)]
pub enum Mode {
    /// It runs, in order with all other work that has this `id`. Handles do not tell as much: that
    /// of the per-thread stream names another stream in each thread, and the rest are reused.
    Running { id: u64 },
    /// It goes into a graph.
    Capturing { capture: u64, graph: Handle },
}

impl Stream {
    /// # Safety
    /// The stream outlives the value, and its context is current whenever the value is used.
    pub unsafe fn from_handle(handle: Handle) -> Self {
        Self(handle)
    }

    /// cudarc's `stream`, for use at once, within a call in its context.
    pub fn of(stream: &CudaStream) -> Self {
        Self(stream.cu_stream().addr())
    }

    pub fn handle(self) -> Handle {
        self.0
    }

    pub fn mode(self) -> Result<Mode> {
        const NOT_CAPTURING: u32 = 0;
        const ACTIVE: u32 = 1;
        const CAPTURE_INVALIDATED: u32 = 901;
        let (mut status, mut capture, mut graph) = (NOT_CAPTURING, 0, 0);
        // SAFETY: the pointers are to locals, or optional.
        unsafe {
            cuStreamGetCaptureInfo_v2(
                self.0,
                &mut status,
                &mut capture,
                &mut graph,
                null_mut(),
                null_mut(),
            )?;
            match status {
                NOT_CAPTURING => Ok(Mode::Running { id: output(|id| cuStreamGetId(self.0, id))? }),
                ACTIVE => Ok(Mode::Capturing { capture, graph }),
                _ => Err(error("the graph's capture", CAPTURE_INVALIDATED)),
            }
        }
    }

    /// The stream's identity, for work that a graph cannot hold.
    pub fn running_id(self) -> Result<u64> {
        match self.mode()? {
            Mode::Running { id } => Ok(id),
            Mode::Capturing { .. } => Err(Error::Capturing),
        }
    }

    pub fn synchronize(self) -> Result<()> {
        // SAFETY: the stream is alive.
        unsafe { cuStreamSynchronize(self.0) }
    }
}

/// Makes a stream in the current context that never waits for the legacy one. Nothing destroys it.
pub fn create() -> Result<Handle> {
    const NON_BLOCKING: u32 = 1;
    // SAFETY: it writes one handle.
    output(|stream| unsafe { cuStreamCreate(stream, NON_BLOCKING) })
}
