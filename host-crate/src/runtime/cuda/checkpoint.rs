//! A point in a stream's work, for callers who order memory that we do not own.

use super::context::Context;
use super::fence::{Fence, Origin};
use super::queue::Queue;
use super::stream::Stream;
use crate::Result;
use cudarc::driver::CudaContext;
use std::sync::Arc;

/// A point in a stream's work. [`Gpu::checkpoint`](crate::Gpu::checkpoint) makes one.
///
/// Any thread may ask about it, even while another is capturing a graph.
#[derive(Clone)]
pub struct Checkpoint {
    context: Arc<Context>,
    fence: Arc<Fence>,
    /// This keeps the context alive, so it drops last.
    _owner: Arc<CudaContext>,
}

impl Checkpoint {
    pub(super) fn record(queue: &Queue) -> Result<Self> {
        let (context, stream) = (queue.context().clone(), Stream::of(&queue.stream));
        let _current = context.enter()?;
        let fence = Fence::record(&context, stream, Origin::Stream(stream.running_id()?))?;
        Ok(Self { context, fence, _owner: queue.stream.context().clone() })
    }

    /// Holds back the later work of `queue`.
    pub(super) fn block(&self, queue: &Queue) -> Result<()> {
        let (_current, stream) = (queue.context().enter()?, Stream::of(&queue.stream));
        stream.running_id()?;
        self.fence.block_stream(stream)
    }

    /// Whether all work before it has run.
    ///
    /// # Errors
    /// [`Error::Driver`](crate::Error::Driver) if the driver fails.
    pub fn has_passed(&self) -> Result<bool> {
        let _current = self.context.enter()?;
        self.fence.has_passed()
    }

    /// Waits until all work before it has run.
    ///
    /// # Errors
    /// As for [`has_passed`](Self::has_passed).
    pub fn wait(&self) -> Result<()> {
        let _current = self.context.enter()?;
        self.fence.block_host()
    }
}
