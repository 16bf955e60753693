//! How one run is cut into chunks, and the streams and buffers that they pass through.
//!
//! Nothing here orders one stream after another. Each buffer does that for its own uses.

use super::Pipeline;
use crate::memory::{Kind, Pinned, Value};
use crate::runtime::Class;
use crate::{Backend, Buffer, Device, Error, Result, View};
use std::ops::Range;

/// The chunks of one input or output that are in flight: one being filled, one being used, and one
/// to take up the slack.
pub const DEPTH: usize = 3;
/// A reduction's tile. Chunks must not cut one in two.
const MIN_CHUNK_BYTES: usize = warpwright_kernels::algorithms::reduce::flat::BLOCK_BYTES;
/// Below this, a copy spends much of its time starting.
const EFFICIENT_CHUNK_BYTES: usize = 1 << 20;
/// With fewer chunks than this, the first and the last cost too much of the overlap.
const ENOUGH_CHUNKS: usize = 16;

/// Buffers for the chunks in flight of one input or output. Chunk `i` uses number `i % DEPTH`.
pub struct Rings<T, B: Backend> {
    /// On the host, for data that the GPU cannot reach where it is.
    pub stages: Vec<Buffer<T, B, Pinned>>,
    /// On the GPU. Managed memory needs none.
    pub slots: Vec<Buffer<T, B>>,
}

pub struct Plan<'a, B: Backend> {
    pub compute: &'a Device<B>,
    pub upload: Device<B>,
    pub download: Device<B>,
    len: usize,
    /// A power of two.
    chunk_len: usize,
}

impl<'a, B: Backend> Plan<'a, B> {
    /// For `len` elements of each input and output, which have these `element_sizes`.
    pub fn new(pipeline: &'a Pipeline<B>, len: usize, element_sizes: &[usize]) -> Result<Self> {
        let chunk_len = chunk_len(pipeline.budget, len, element_sizes)?;
        let compute = &pipeline.device;
        // This refuses a capturing stream, and orders the copies after the caller's earlier work.
        compute.synchronize()?;
        let fork = || Ok::<_, Error>(Device { backend: compute.backend.fork()? });
        Ok(Self { compute, upload: fork()?, download: fork()?, len, chunk_len })
    }

    pub fn chunks(&self) -> usize {
        self.len.div_ceil(self.chunk_len)
    }

    /// The elements of `chunk`: none, if it is past the end.
    pub fn range(&self, chunk: usize) -> Range<usize> {
        let edge = |chunk: usize| self.len.min(chunk.saturating_mul(self.chunk_len));
        edge(chunk)..edge(chunk + 1)
    }

    /// The buffers that the chunks of `memory` pass through, or with `None` those of a closure's.
    pub fn rings<T: Value>(&self, memory: Option<View<T, B>>) -> Result<Rings<T, B>> {
        let (stages, slots) = match memory {
            Some(view) if view.span.is_managed() => (vec![], vec![]),
            Some(_) => (vec![], self.ring(Class::Scratch)?),
            None => (self.ring(Class::Pinned)?, self.ring(Class::Scratch)?),
        };
        Ok(Rings { stages, slots })
    }

    fn ring<T: Value, K: Kind>(&self, class: Class) -> Result<Vec<Buffer<T, B, K>>> {
        let buffer = |chunk| Buffer::new(self.compute, class, self.range(chunk).len());
        (0..self.chunks().min(DEPTH)).map(buffer).collect()
    }

    /// Calls `step` for each chunk, and then waits. So no work outlives the call, even a failed one.
    pub fn run<E: From<Error>>(&self, step: impl FnMut(usize) -> Result<(), E>) -> Result<(), E> {
        let stepped = (0..self.chunks()).try_for_each(step);
        let waits = [&self.upload, self.compute, &self.download].map(Device::synchronize);
        stepped?;
        Ok(waits.into_iter().collect::<Result<()>>()?)
    }
}

fn chunk_len(budget: usize, len: usize, element_sizes: &[usize]) -> Result<usize> {
    // The pool rounds sizes up to powers of two.
    let sizes = || element_sizes.iter().map(|size| size.next_power_of_two());
    let (narrowest, in_flight) = (sizes().min().unwrap_or(1), DEPTH * sizes().sum::<usize>());
    let least = MIN_CHUNK_BYTES.div_ceil(narrowest);
    if budget / in_flight < least {
        return Err(Error::BudgetTooSmall { budget, needed: least * in_flight });
    }
    let wanted = (len / ENOUGH_CHUNKS).max(EFFICIENT_CHUNK_BYTES.div_ceil(narrowest));
    Ok(1 << wanted.min(budget / in_flight).ilog2())
}
