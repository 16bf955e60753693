//! Streams host data of any size through the GPU, at the speed of the bus.
//!
//! The data goes in chunks. While one is computed on the device's own stream, the next is uploaded on
//! a second stream and the last is downloaded on a third. Each call returns when its work is over.
//!
//! ```
//! # let device = warpwright::Cpu::new();
//! let data = vec![0.5f32; 1 << 20];
//! let mut squares = vec![0.0; data.len()];
//!
//! let pipeline = device.pipeline().with_budget(1 << 20);
//! pipeline.square_into(&data, &mut squares)?;
//! assert_eq!(pipeline.sum(&squares)?, 262_144.0);
//! # Ok::<(), warpwright::Error>(())
//! ```

mod plan;
mod reduce;
mod sink;
mod source;

pub use sink::Sink;
pub use source::Source;

use crate::memory::Value;
use crate::{Backend, Cuda, Device, Element, Error, Result, View, ViewMut};
use plan::Plan;
use sink::Drain;
use source::Feed;

/// Chunks are then large enough to hide the gaps between copies, and small enough that the first and
/// the last, which overlap with nothing, cost little.
const DEFAULT_BUDGET: usize = 96 << 20;

/// Runs maps, reductions or the caller's own work on a [`Source`]. [`Device::pipeline`] makes one.
///
/// # Errors
/// Each method lists the errors of its own. Besides those, any run can give these:
///
/// - [`Error::BudgetTooSmall`] if the budget has no room for the smallest chunks.
/// - [`Error::Io`] if a [`Source`] or a [`Sink`] fails.
/// - [`Error::Capturing`] if the stream is capturing a graph, since a run waits.
/// - [Those of any call](Device#errors).
///
/// After an error, part of the output may have been written.
#[derive(Clone, Debug)]
pub struct Pipeline<B: Backend = Cuda> {
    device: Device<B>,
    budget: usize,
}

/// # Pipelines
impl<B: Backend> Device<B> {
    /// A [`Pipeline`] that computes on this device's stream, with a budget of 96 MiB.
    pub fn pipeline(&self) -> Pipeline<B> {
        Pipeline { device: self.clone(), budget: DEFAULT_BUDGET }
    }
}

impl<B: Backend> Pipeline<B> {
    /// Sets the most GPU memory for chunks. Ordinary host memory passes through as much pinned
    /// memory again. The budget changes no result.
    pub fn with_budget(self, bytes: usize) -> Self {
        Self { budget: bytes, ..self }
    }

    /// Calls `work(device, chunk, start)` for each chunk in turn, where `start` is its position.
    ///
    /// `work` should only enqueue, on `device`. Waiting is right, but stops the overlap.
    ///
    /// ```
    /// # let device = warpwright::Cpu::new();
    /// let mut maxima = Vec::new();
    /// device.pipeline().for_each(&vec![7u8; 1000], |device, chunk, _start| {
    ///     maxima.push(device.zeros(1)?);
    ///     device.max_into(&chunk, maxima.last_mut().unwrap())
    /// })?;
    /// assert_eq!(device.download(&maxima[0])?, [7]);
    /// # Ok::<(), warpwright::Error>(())
    /// ```
    ///
    /// # Errors
    /// The first error of `work`, which ends the run, or [those of any run](Pipeline#errors).
    pub fn for_each<'a, T: Value, E: From<Error>>(
        &self,
        input: impl Into<Source<'a, T, B>>,
        mut work: impl FnMut(&Device<B>, View<T, B>, usize) -> Result<(), E>,
    ) -> Result<(), E> {
        let input = input.into();
        let plan = Plan::new(self, input.len(), &[size_of::<T>()])?;
        let mut input = Feed::new(&plan, input)?;
        plan.run(|chunk| work(&self.device, input.get(chunk)?, plan.range(chunk).start))
    }

    /// Calls `work(device, chunk, out, start)` for each chunk in turn, as [`for_each`](Self::for_each)
    /// does. It must set every element of `out`, which has the chunk's length.
    ///
    /// # Errors
    /// [`Error::LengthMismatch`] if the lengths differ. Otherwise as for [`for_each`](Self::for_each).
    pub fn map_into<'a, T: Value, U: Value, E: From<Error>>(
        &self,
        input: impl Into<Source<'a, T, B>>,
        out: impl Into<Sink<'a, U, B>>,
        mut work: impl FnMut(&Device<B>, View<T, B>, &mut ViewMut<U, B>, usize) -> Result<(), E>,
    ) -> Result<(), E> {
        let (input, out) = (input.into(), out.into());
        Error::check_len("out", out.len(), input.len())?;
        let plan = Plan::new(self, input.len(), &[size_of::<T>(), size_of::<U>()])?;
        let (mut input, mut out) = (Feed::new(&plan, input)?, Drain::new(&plan, out)?);
        plan.run(|chunk| {
            let input = input.get(chunk)?;
            out.put(chunk, |out| work(&self.device, input, out, plan.range(chunk).start))
        })
    }

    /// Streams [`Device::add`].
    ///
    /// # Errors
    /// [`Error::LengthMismatch`] if the lengths differ. See also [those of any run](Pipeline#errors).
    pub fn add_into<'a, T: Element>(
        &self,
        a: impl Into<Source<'a, T, B>>,
        b: impl Into<Source<'a, T, B>>,
        out: impl Into<Sink<'a, T, B>>,
    ) -> Result<()> {
        let (a, b, mut out) = (a.into(), b.into(), out.into());
        if let (Some(a), Some(b), Some(out)) = (a.zero_copy(), b.zero_copy(), out.zero_copy()) {
            return self.over_the_bus(|| self.device.add_into(&a, &b, out));
        }
        Error::check_len("b", b.len(), a.len())?;
        Error::check_len("out", out.len(), a.len())?;
        let plan = Plan::new(self, a.len(), &[size_of::<T>(); 3])?;
        let (mut a, mut b) = (Feed::new(&plan, a)?, Feed::new(&plan, b)?);
        let mut out = Drain::new(&plan, out)?;
        plan.run(|chunk| {
            let (a, b) = (a.get(chunk)?, b.get(chunk)?);
            out.put(chunk, |out| self.device.add_into(&a, &b, out))
        })
    }

    /// Streams [`Device::square`].
    ///
    /// # Errors
    /// [`Error::LengthMismatch`] if the lengths differ. See also [those of any run](Pipeline#errors).
    pub fn square_into<'a, T: Element>(
        &self,
        input: impl Into<Source<'a, T, B>>,
        out: impl Into<Sink<'a, T, B>>,
    ) -> Result<()> {
        self.map_elements(input.into(), out.into(), |input, out| {
            self.device.square_into(&input, out)
        })
    }

    /// Streams [`Device::cast`].
    ///
    /// # Errors
    /// [`Error::LengthMismatch`] if the lengths differ. See also [those of any run](Pipeline#errors).
    pub fn cast_into<'a, To: Element, From: Element>(
        &self,
        input: impl Into<Source<'a, From, B>>,
        out: impl Into<Sink<'a, To, B>>,
    ) -> Result<()> {
        self.map_elements(input.into(), out.into(), |input, out| self.device.cast_into(&input, out))
    }

    fn map_elements<'a, T: Value, U: Value>(
        &self,
        input: Source<'a, T, B>,
        mut out: Sink<'a, U, B>,
        map: impl Fn(View<T, B>, &mut ViewMut<U, B>) -> Result<()>,
    ) -> Result<()> {
        match (input.zero_copy(), out.zero_copy()) {
            (Some(input), Some(out)) => self.over_the_bus(|| map(input, out)),
            _ => self.map_into(input, out, |_, input, out, _| map(input, out)),
        }
    }

    /// A map touches each element once. With locked memory on both sides its kernel is a pipeline
    /// by itself, and keeps both directions of the bus busier than the copy engines do.
    fn over_the_bus(&self, map: impl FnOnce() -> Result<()>) -> Result<()> {
        // The first wait refuses a capturing stream.
        self.device.synchronize()?;
        map()?;
        self.device.synchronize()
    }
}
