//! The place where calls go: a stream, with the state of its context.

use super::context::{Context, OwnedStream};
use super::state::ContextState;
use crate::Result;
use crate::runtime::Ptx;
use cudarc::driver::CudaStream;
use std::sync::Arc;

/// A stream and all that a call on it needs. It keeps the context alive.
#[derive(Clone)]
pub struct Queue {
    pub state: Arc<ContextState>,
    /// The kernels of other crates that it can launch.
    pub ptx: Vec<&'static Ptx>,
    /// Whether the caller has vouched for the replays of the graphs that capture its calls.
    pub trusts_replays: bool,
    /// For a stream of our own, which `stream` only borrows. It drops while the context is alive.
    _owner: Option<Arc<OwnedStream>>,
    pub stream: Arc<CudaStream>,
}

impl Queue {
    pub fn new(stream: Arc<CudaStream>) -> Result<Self> {
        let state = ContextState::of(stream.context())?;
        Ok(Self { state, ptx: Vec::new(), trusts_replays: false, _owner: None, stream })
    }

    pub fn context(&self) -> &Arc<Context> {
        &self.state.context
    }

    /// The same queue on a new stream of our own, which must never reach the caller.
    pub fn fork(&self) -> Result<Self> {
        let _current = self.context().enter()?;
        let owner = OwnedStream::new(self.context())?;
        let handle = std::ptr::without_provenance_mut(owner.get().handle());
        // SAFETY: the wrapper is kept beside its owner.
        let stream = unsafe { self.stream.context().wrap_borrowed_stream(handle) };
        Ok(Self { stream, _owner: Some(Arc::new(owner)), ..self.clone() })
    }
}
