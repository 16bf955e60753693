//! A call whose arguments have been checked, and whose results have yet to be given a place.

use super::{AnyArray, AnyViewMut, Description, Front};
use crate::{Backend, Cuda, Device, Result};

type Enqueue<'a, B, const N: usize> = dyn FnOnce(&Device<B>, [AnyViewMut<B>; N]) -> Result<()> + 'a;

/// A call of a primitive with `N` results. Nothing is enqueued until it is run.
#[must_use = "a prepared call does nothing until it is run"]
pub struct Prepared<'a, const N: usize, B: Backend = Cuda> {
    device: &'a Device<B>,
    outputs: [Description; N],
    /// Whether the primitive leaves some elements as they were, so that new results must start as zeros.
    writes_only_some: bool,
    enqueue: Box<Enqueue<'a, B, N>>,
}

impl<'a, B: Backend> Front<'a, B> {
    pub(super) fn prepare<const N: usize>(
        self,
        outputs: [Description; N],
        enqueue: impl FnOnce(&Device<B>, [AnyViewMut<B>; N]) -> Result<()> + 'a,
    ) -> Prepared<'a, N, B> {
        Prepared { device: self.0, outputs, writes_only_some: false, enqueue: Box::new(enqueue) }
    }
}

impl<const N: usize, B: Backend> Prepared<'_, N, B> {
    pub(super) fn writing_only_some(self, writes_only_some: bool) -> Self {
        Self { writes_only_some, ..self }
    }

    /// The type and the shape of each result.
    pub fn outputs(&self) -> &[Description; N] {
        &self.outputs
    }

    /// Enqueues the call, with new arrays for its results.
    ///
    /// # Errors
    /// Those of the [`Device`] method of the primitive's name.
    pub fn run(self) -> Result<[AnyArray<B>; N]> {
        let results = self.outputs.iter().map(|output| AnyArray::new(self.device, output.clone()));
        let results: Vec<_> = results.collect::<Result<_>>()?;
        let mut results: [_; N] = results.try_into().expect("there is a result for each output");
        for result in results.iter_mut().filter(|_| self.writes_only_some) {
            self.device.zero(result.view_mut().span)?;
        }
        self.run_into(results.each_mut().map(AnyArray::view_mut))?;
        Ok(results)
    }

    /// Enqueues the call, with the caller's arrays for its results. It allocates none, so a graph can capture it.
    ///
    /// # Errors
    /// [`Error::WrongType`](crate::Error::WrongType) or [`Error::ShapeMismatch`](crate::Error::ShapeMismatch)
    /// unless each is as [`outputs`](Self::outputs) describes, and those of the primitive's `_into` form.
    pub fn run_into(self, outputs: [AnyViewMut<B>; N]) -> Result<()> {
        for (given, expected) in outputs.iter().zip(&self.outputs) {
            given.description.check("out", expected)?;
        }
        (self.enqueue)(self.device, outputs)
    }
}
