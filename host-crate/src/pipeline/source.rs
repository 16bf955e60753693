//! Where a pipeline's input comes from, and its way to the GPU.

use super::plan::{DEPTH, Plan, Rings};
use crate::memory::{Kind, Place, Value, copy_in_parallel};
use crate::{Backend, Buffer, Cuda, Input, Result, View};
use std::io;

/// A pipeline's input. A slice, a `Vec`, a [`Buffer`] or a [`View`] converts to one.
///
/// Pinned and mapped memory is uploaded from where it lies, and managed memory is prefetched a chunk
/// ahead. Other data passes through pinned buffers.
pub struct Source<'a, T, B: Backend = Cuda>(Origin<'a, T, B>);

enum Origin<'a, T, B: Backend> {
    View(View<'a, T, B>),
    Read { len: usize, read: Read<'a, T> },
}

type Read<'a, T> = Box<dyn FnMut(&mut [T]) -> io::Result<()> + 'a>;

impl<'a, T: Value, B: Backend> Source<'a, T, B> {
    /// `len` elements that need never be in memory at once, such as a file's. Each call of `read`
    /// must fill its slice with the next of them.
    pub fn from_fn(len: usize, read: impl FnMut(&mut [T]) -> io::Result<()> + 'a) -> Self {
        Self(Origin::Read { len, read: Box::new(read) })
    }

    pub(super) fn zero_copy(&self) -> Option<View<'a, T, B>> {
        match self.0 {
            Origin::View(view) if view.span.suits_zero_copy() => Some(view),
            _ => None,
        }
    }

    pub(super) fn len(&self) -> usize {
        match &self.0 {
            Origin::View(view) => view.len(),
            Origin::Read { len, .. } => *len,
        }
    }
}

impl<'a, T: Value, B: Backend> From<&'a [T]> for Source<'a, T, B> {
    fn from(mut data: &'a [T]) -> Self {
        Self::from_fn(data.len(), move |stage| {
            let chunk;
            (chunk, data) = data.split_at(stage.len());
            copy_in_parallel(chunk, stage);
            Ok(())
        })
    }
}

impl<'a, T: Value, B: Backend> From<&'a Vec<T>> for Source<'a, T, B> {
    fn from(data: &'a Vec<T>) -> Self {
        data.as_slice().into()
    }
}

impl<'a, T: Value, B: Backend, K: Kind> From<&'a Buffer<T, B, K>> for Source<'a, T, B> {
    fn from(buffer: &'a Buffer<T, B, K>) -> Self {
        buffer.view().into()
    }
}

impl<'a, T: Value, B: Backend> From<View<'a, T, B>> for Source<'a, T, B> {
    fn from(view: View<'a, T, B>) -> Self {
        Self(Origin::View(view))
    }
}

/// A [`Source`] during one run.
pub struct Feed<'p, 'a, T, B: Backend> {
    plan: &'p Plan<'p, B>,
    origin: Origin<'a, T, B>,
    rings: Rings<T, B>,
}

impl<'p, 'a, T: Value, B: Backend> Feed<'p, 'a, T, B> {
    pub fn new(plan: &'p Plan<'p, B>, Source(origin): Source<'a, T, B>) -> Result<Self> {
        let rings = plan.rings(match origin {
            Origin::View(view) => Some(view),
            Origin::Read { .. } => None,
        })?;
        Ok(Self { plan, origin, rings })
    }

    /// Sends the next `chunk` on its way, and gives the place where it will be.
    pub fn get(&mut self, chunk: usize) -> Result<View<'_, T, B>> {
        let (plan, range) = (self.plan, self.plan.range(chunk));
        let on_host = match &mut self.origin {
            Origin::View(view) if view.span.is_managed() => {
                plan.upload.prefetch(&view.slice(plan.range(chunk + 1))?, Place::Gpu)?;
                return view.slice(range);
            }
            Origin::View(view) => view.slice(range)?,
            Origin::Read { read, .. } => {
                let stage = &mut self.rings.stages[chunk % DEPTH];
                read(&mut stage.as_mut_slice()?[..range.len()])?;
                stage.slice(..range.len())?
            }
        };
        let slot = &mut self.rings.slots[chunk % DEPTH];
        plan.upload.copy_into(&on_host, &mut slot.slice_mut(..on_host.len())?)?;
        slot.slice(..on_host.len())
    }
}
