//! Where a pipeline's output goes, and its way from the GPU.

use super::plan::{DEPTH, Plan, Rings};
use crate::memory::{Kind, Place, Value, copy_in_parallel};
use crate::{Backend, Buffer, Cuda, Error, Input, Output, Result, ViewMut};
use std::io;

/// A pipeline's output. A mutable slice, `Vec` or [`Buffer`], or a [`ViewMut`], converts to one.
pub struct Sink<'a, T, B: Backend = Cuda>(Destination<'a, T, B>);

enum Destination<'a, T, B: Backend> {
    View(ViewMut<'a, T, B>),
    Write { len: usize, write: Write<'a, T> },
}

type Write<'a, T> = Box<dyn FnMut(&[T]) -> io::Result<()> + 'a>;

impl<'a, T: Value, B: Backend> Sink<'a, T, B> {
    /// Room for `len` elements, such as a file. Each call of `write` is given the next of them.
    pub fn from_fn(len: usize, write: impl FnMut(&[T]) -> io::Result<()> + 'a) -> Self {
        Self(Destination::Write { len, write: Box::new(write) })
    }

    pub(super) fn zero_copy(&mut self) -> Option<&mut ViewMut<'a, T, B>> {
        match &mut self.0 {
            Destination::View(view) if view.view().span.suits_zero_copy() => Some(view),
            _ => None,
        }
    }

    pub(super) fn len(&self) -> usize {
        match &self.0 {
            Destination::View(view) => view.len(),
            Destination::Write { len, .. } => *len,
        }
    }
}

impl<'a, T: Value, B: Backend> From<&'a mut [T]> for Sink<'a, T, B> {
    fn from(mut data: &'a mut [T]) -> Self {
        Self::from_fn(data.len(), move |stage| {
            let chunk;
            (chunk, data) = std::mem::take(&mut data).split_at_mut(stage.len());
            copy_in_parallel(stage, chunk);
            Ok(())
        })
    }
}

impl<'a, T: Value, B: Backend> From<&'a mut Vec<T>> for Sink<'a, T, B> {
    fn from(data: &'a mut Vec<T>) -> Self {
        data.as_mut_slice().into()
    }
}

impl<'a, T: Value, B: Backend, K: Kind> From<&'a mut Buffer<T, B, K>> for Sink<'a, T, B> {
    fn from(buffer: &'a mut Buffer<T, B, K>) -> Self {
        buffer.view_mut().into()
    }
}

impl<'a, T: Value, B: Backend> From<ViewMut<'a, T, B>> for Sink<'a, T, B> {
    fn from(view: ViewMut<'a, T, B>) -> Self {
        Self(Destination::View(view))
    }
}

/// A [`Sink`] during one run.
pub struct Drain<'p, 'a, T, B: Backend> {
    plan: &'p Plan<'p, B>,
    destination: Destination<'a, T, B>,
    rings: Rings<T, B>,
    /// How many chunks have left the stages.
    written: usize,
}

impl<'p, 'a, T: Value, B: Backend> Drain<'p, 'a, T, B> {
    pub fn new(plan: &'p Plan<'p, B>, Sink(destination): Sink<'a, T, B>) -> Result<Self> {
        let rings = plan.rings(match &destination {
            Destination::View(view) => Some(view.view()),
            Destination::Write { .. } => None,
        })?;
        Ok(Self { plan, destination, rings, written: 0 })
    }

    /// Lets `compute` enqueue the next `chunk`, and sends that on its way.
    pub fn put<E: From<Error>>(
        &mut self,
        chunk: usize,
        compute: impl FnOnce(&mut ViewMut<T, B>) -> Result<(), E>,
    ) -> Result<(), E> {
        let (plan, range) = (self.plan, self.plan.range(chunk));
        let len = range.len();
        let mut on_host = match &mut self.destination {
            Destination::View(view) if view.view().span.is_managed() => {
                plan.upload.prefetch(&view.slice(plan.range(chunk + 1))?, Place::Gpu)?;
                return compute(&mut view.slice_mut(range)?);
            }
            Destination::View(view) => view.slice_mut(range)?,
            Destination::Write { .. } => self.rings.stages[chunk % DEPTH].slice_mut(..len)?,
        };
        let slot = &mut self.rings.slots[chunk % DEPTH];
        compute(&mut slot.slice_mut(..len)?)?;
        plan.download.copy_into(&slot.slice(..len)?, &mut on_host)?;

        // The next chunk needs a stage, and after the last one there is nothing left to overlap.
        let is_last = chunk + 1 == plan.chunks();
        Ok(self.write_up_to(if is_last { chunk + 1 } else { (chunk + 2).saturating_sub(DEPTH) })?)
    }

    fn write_up_to(&mut self, end: usize) -> Result<()> {
        if let Destination::Write { write, .. } = &mut self.destination {
            for chunk in self.written..end {
                write(
                    &self.rings.stages[chunk % DEPTH].as_slice()?[..self.plan.range(chunk).len()],
                )?;
            }
        }
        self.written = end;
        Ok(())
    }
}
