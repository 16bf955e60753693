//! One launch or copy: the waits before it, and the fence after it.

use super::Cuda;
use super::allocation::Allocation;
use super::capture::Capture;
use super::context::Current;
use super::driver::Address;
use super::fence::{Fence, Origin};
use super::managed;
use super::slices::Borrowed;
use super::stream::{Mode, Stream};
use crate::backend::Access;
use crate::memory::Place;
use crate::{Error, Result};
use std::ops::Range;
use std::sync::Arc;

pub struct Call<'a> {
    pub(super) cuda: &'a Cuda,
    pub(super) stream: Stream,
    pub(super) target: Target,
    pub(super) borrowed: Borrowed<'a>,
    loans: Vec<(&'a Arc<Allocation>, Access)>,
    prefetches: Vec<(&'a Allocation, Range<usize>)>,
    // Last, so that the context is current while the other fields drop.
    _current: Current,
}

/// Where a call's work goes.
pub(super) enum Target {
    Stream { id: u64 },
    Graph(Arc<Capture>),
}

impl<'a> Call<'a> {
    pub(super) fn begin(cuda: &'a Cuda) -> Result<Self> {
        let context = &cuda.context;
        let current = context.enter()?;
        // SAFETY: the call borrows the stream, and keeps its context current.
        let stream = unsafe { Stream::from_handle(cuda.stream.cu_stream().addr()) };
        let target = match stream.mode()? {
            Mode::Running { id } => Target::Stream { id },
            Mode::Capturing { capture, graph } => {
                Target::Graph(context.captures.get(context, capture, graph)?)
            }
        };
        let (borrowed, loans) = (Borrowed::default(), Vec::new());
        Ok(Self {
            cuda,
            stream,
            target,
            borrowed,
            loans,
            prefetches: Vec::new(),
            _current: current,
        })
    }

    pub(super) fn lend(
        &mut self,
        allocation: &'a Arc<Allocation>,
        access: Access,
    ) -> Result<Address> {
        if !Arc::ptr_eq(&allocation.context, &self.cuda.context) {
            return Err(Error::OtherContext);
        }
        if allocation.bytes > 0 {
            match &self.target {
                Target::Stream { id } => allocation.order_stream(self.stream, *id, access)?,
                Target::Graph(capture) => capture.hold(allocation, self.stream, access)?,
            }
            self.loans.push((allocation, access));
        }
        Ok(allocation.address)
    }

    /// If the lent `allocation` is managed, brings `bytes` of it to the GPU ahead of a launch.
    pub(super) fn prefetch_before_work(&mut self, allocation: &'a Allocation, bytes: Range<usize>) {
        if allocation.managed.is_some() {
            self.prefetches.push((allocation, bytes));
        }
    }

    /// [`run`](Self::run) for a kernel, which would otherwise fetch managed pages fault by fault.
    pub(super) fn run_kernel(mut self, launch: impl FnOnce(Stream) -> Result<()>) -> Result<()> {
        let (prefetches, is_running) = (std::mem::take(&mut self.prefetches), self.is_running());
        self.run(|stream| {
            for (allocation, bytes) in prefetches.into_iter().filter(|_| is_running) {
                managed::enqueue_move(allocation, bytes, Place::Gpu, stream)?;
            }
            launch(stream)
        })
    }

    /// Enqueues `work`, and notes it as a use of all that was lent.
    pub(super) fn run(mut self, work: impl FnOnce(Stream) -> Result<()>) -> Result<()> {
        let outcome = work(self.stream).and_then(|()| self.note_uses());
        if outcome.is_err() && self.is_running() {
            // Nothing else would keep the memory from being reused under what was enqueued.
            self.stream.synchronize()?;
        }
        outcome
    }

    pub(super) fn is_running(&self) -> bool {
        matches!(self.target, Target::Stream { .. })
    }

    fn note_uses(&mut self) -> Result<()> {
        let context = &self.cuda.context;
        match &self.target {
            Target::Stream { id } if !self.loans.is_empty() || self.borrowed.needs_fence() => {
                let fence = Fence::record(context, self.stream, Origin::Stream(*id))?;
                for (allocation, access) in &self.loans {
                    allocation.uses.lock().add(&fence, *access);
                }
                self.borrowed.hold_back_homes(&fence)?;
            }
            Target::Graph(capture) if !self.loans.is_empty() => {
                capture.add_uses(context, self.stream, &self.loans)?;
            }
            _ => {}
        }
        self.borrowed.give_back(self.cuda)
    }
}
