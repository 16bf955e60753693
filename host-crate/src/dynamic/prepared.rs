//! A call whose arguments have been checked, and whose results have yet to be given a place.

use super::{AnyArray, AnyViewMut, Description, Front};
use crate::runtime::Class;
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

    /// Whether it leaves some elements of its outputs as they were, as it does outside ragged segments.
    pub fn writes_only_some(&self) -> bool {
        self.writes_only_some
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
        self.run_in(Class::Device)
    }

    /// The same, for results that only the calls right after it need. They lie in scratch, so a graph can capture this.
    ///
    /// # Errors
    /// As for [`run`](Self::run).
    pub fn run_in_scratch(self) -> Result<[AnyArray<B>; N]> {
        self.run_in(Class::Scratch)
    }

    /// [`run_in_scratch`](Self::run_in_scratch) for a selection or runs. It waits for their count, which the kernel writes
    /// straight to the host's memory, and gives that beside the other results.
    ///
    /// # Errors
    /// As for [`run_into`](Self::run_into), if the last result is not a count.
    pub fn run_and_count(self) -> Result<(Vec<AnyArray<B>>, usize)> {
        let device = self.device;
        let new = |output: &Description| AnyArray::new(device, Class::Scratch, output.clone());
        let mut results: Vec<_> = self.outputs[..N - 1].iter().map(new).collect::<Result<_>>()?;
        let count = device.wait_for::<u64>(|slot| {
            let mut views =
                results.iter_mut().map(AnyArray::view_mut).chain([AnyViewMut::new(slot, &[])?]);
            self.overwrite(std::array::from_fn(|_| {
                views.next().expect("there is a view for each output")
            }))
        })?;
        Ok((results, count as usize))
    }

    fn run_in(self, class: Class) -> Result<[AnyArray<B>; N]> {
        let new = |output: &Description| AnyArray::new(self.device, class, output.clone());
        let results: Vec<_> = self.outputs.iter().map(new).collect::<Result<_>>()?;
        let mut results: [_; N] = results.try_into().expect("there is a result for each output");
        self.overwrite(results.each_mut().map(AnyArray::view_mut))?;
        Ok(results)
    }

    /// Enqueues the call, with the caller's arrays for its results. It allocates none, so a graph can capture it.
    /// Results reach an array with strides by way of scratch.
    ///
    /// # Errors
    /// [`Error::WrongType`](crate::Error::WrongType) or [`Error::ShapeMismatch`](crate::Error::ShapeMismatch)
    /// unless each is as [`outputs`](Self::outputs) describes, and those of the primitive's `_into` form.
    pub fn run_into(self, outputs: [AnyViewMut<B>; N]) -> Result<()> {
        self.check(&outputs)?;
        if outputs.iter().all(AnyViewMut::is_dense) {
            return (self.enqueue)(self.device, outputs);
        }
        let front = self.device.dynamic();
        let copy = |out: &AnyViewMut<B>| match self.writes_only_some {
            true => front.evaluate(out.view())?.run_in_scratch().map(|[copy]| copy),
            false => AnyArray::new(self.device, Class::Scratch, out.description.clone()),
        };
        let copies: Vec<_> = outputs.iter().map(copy).collect::<Result<_>>()?;
        let mut copies: [_; N] = copies.try_into().expect("there is a copy of each output");
        (self.enqueue)(self.device, copies.each_mut().map(AnyArray::view_mut))?;
        copies.iter().zip(outputs).try_for_each(|(copy, out)| front.copy_into(copy.view(), out))
    }

    /// As [`run_into`](Self::run_into), but the arrays get just what new ones would have. The two differ if it
    /// [writes only some](Self::writes_only_some) elements: the rest become zeros.
    ///
    /// # Errors
    /// As for `run_into`.
    pub fn overwrite(self, mut outputs: [AnyViewMut<B>; N]) -> Result<()> {
        self.check(&outputs)?;
        for out in outputs.iter_mut().filter(|_| self.writes_only_some) {
            out.reborrow().change(self.device.dynamic(), |out| self.device.zero(out.span))?;
        }
        self.run_into(outputs)
    }

    fn check(&self, outputs: &[AnyViewMut<B>; N]) -> Result<()> {
        let mut pairs = outputs.iter().zip(&self.outputs);
        pairs.try_for_each(|(given, expected)| given.description.check("out", expected))
    }
}
