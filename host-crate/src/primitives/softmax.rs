//! Softmax: one launch for rows, or three or more for long ones. Ragged segments take those for each class of length.

use super::schedule::Scheduler;
use crate::array::{Array, span_mut};
use crate::memory::{Length, Like};
use crate::runtime::{Call, Memory, Runtime, Span, SpanMut, Status};
use crate::{
    Axis, Backend, Cuda, Device, Error, Float, Input, Output, Result, Rows, Segments, Sequence,
};
use cuda_device::ext::Instance;
use warpwright_kernels::algorithms::softmax::{
    self, InverseTemperature, LengthClass, Linear, Log, Normaliser, Problem, Scale, Teams,
};
use warpwright_kernels::array::Erased;
use warpwright_kernels::element::{Real, convert};
use warpwright_kernels::tuning::softmax::{JOINED_LEVELS, SPAN};

/// The [`Rows`], the [`Axis`] or the [`Segments`] of a softmax, and what they are divided by first.
pub struct Softmax<'a, B: Backend = Cuda> {
    segments: Segments<'a, B>,
    temperature: f64,
    temperatures: Option<Span<'a>>,
}

impl<B: Backend> From<Rows> for Softmax<'_, B> {
    fn from(rows: Rows) -> Self {
        Self::with_temperature(rows, 1.0)
    }
}

impl<B: Backend> From<Axis> for Softmax<'_, B> {
    fn from(axis: Axis) -> Self {
        Self::with_temperature(axis, 1.0)
    }
}

impl<'a, B: Backend> From<Segments<'a, B>> for Softmax<'a, B> {
    fn from(segments: Segments<'a, B>) -> Self {
        Self::with_temperature(segments, 1.0)
    }
}

impl<'a, B: Backend> Softmax<'a, B> {
    /// One temperature for all rows or segments. It must be positive and finite.
    pub fn with_temperature(segments: impl Into<Segments<'a, B>>, temperature: f64) -> Self {
        Self { segments: segments.into(), temperature, temperatures: None }
    }

    /// A temperature for each row or segment. One that is not positive and finite is an [`Error::BadData`], unless
    /// its segment is empty.
    pub fn with_temperatures(
        segments: impl Into<Segments<'a, B>>,
        temperatures: &'a (impl Input<f32, B> + ?Sized),
    ) -> Self {
        Self::with_each(segments.into(), temperatures.view().span)
    }

    /// `temperatures` are `f32` in the memory of `B`.
    pub(crate) fn with_each(segments: Segments<'a, B>, temperatures: Span<'a>) -> Self {
        Self { temperatures: Some(temperatures), ..Self::with_temperature(segments, 1.0) }
    }
}

/// # Softmax
///
/// It takes [`Rows`], an [`Axis`], ragged [`Segments`], or [`Segments::whole`] for a flat array. The 16-bit floats are computed
/// in `f32`.
///
/// An element of -inf is masked out. As in PyTorch, a row becomes all NaN if it has a NaN or +inf, or has
/// nothing but -inf. The bits of a row or segment depend on its elements alone, and are the same on every device.
///
/// If the input has a count, so has the result, and the count cuts short the rows that reach beyond it. Past a count
/// and outside all segments, an output is left as it was. A new result has zeros outside all segments.
impl<B: Backend> Device<B> {
    /// `exp(x / temperature)`, over its sum in the row or segment.
    ///
    /// ```
    /// # use warpwright::{Rows, Segments};
    /// # let device = warpwright::Cpu::new();
    /// let logits = [1000.0f32, 1000.0, f32::NEG_INFINITY];
    /// assert_eq!(device.download(&device.softmax(&logits, Rows::new(1, 3))?)?, [0.5, 0.5, 0.0]);
    /// assert_eq!(device.download(&device.softmax(&logits, Segments::whole())?)?, [0.5, 0.5, 0.0]);
    ///
    /// let ragged = device.softmax(&logits, Segments::new(&[0u32, 1, 1, 3]))?;
    /// assert_eq!(device.download(&ragged)?, [1.0, 1.0, 0.0]);
    /// # Ok::<(), warpwright::Error>(())
    /// ```
    ///
    /// # Errors
    /// - [`Error::RowsMismatch`] or [`Error::NoOffsets`] if the input cannot be divided so.
    /// - [`Error::LengthMismatch`] if there are temperatures, but not one for each segment.
    /// - [`Error::BadTemperature`] for a bad temperature on the host.
    /// - [`Error::BadData`] for bad temperatures or offsets on the device.
    pub fn softmax<'a, T: Float, L: Length>(
        &self,
        input: &(impl Sequence<T, B, Length = L> + ?Sized),
        how: impl Into<Softmax<'a, B>>,
    ) -> Result<Like<L, T, B>> {
        let how = how.into();
        let divided = Array::of(input).within(how.segments)?;
        self.produce_like::<L, T>(divided, |out| self.softmax_into(input, how, out))
    }

    /// Enqueues [`softmax`](Self::softmax).
    ///
    /// # Errors
    /// Those of `softmax`, and [`Error::LengthMismatch`] unless `out` has the length of the input's whole buffer.
    pub fn softmax_into<'a, T: Float>(
        &self,
        input: &(impl Sequence<T, B> + ?Sized),
        how: impl Into<Softmax<'a, B>>,
        out: &mut (impl Output<T, B> + ?Sized),
    ) -> Result<()> {
        self.normalise::<Linear, T>(Array::of(input), how.into(), span_mut(out))
    }

    /// The logarithm of the [`softmax`](Self::softmax), which stays precise where that is near 0 or 1.
    ///
    /// # Errors
    /// As for `softmax`.
    pub fn log_softmax<'a, T: Float, L: Length>(
        &self,
        input: &(impl Sequence<T, B, Length = L> + ?Sized),
        how: impl Into<Softmax<'a, B>>,
    ) -> Result<Like<L, T, B>> {
        let how = how.into();
        let divided = Array::of(input).within(how.segments)?;
        self.produce_like::<L, T>(divided, |out| self.log_softmax_into(input, how, out))
    }

    /// Enqueues [`log_softmax`](Self::log_softmax).
    ///
    /// # Errors
    /// As for [`softmax_into`](Self::softmax_into).
    pub fn log_softmax_into<'a, T: Float>(
        &self,
        input: &(impl Sequence<T, B> + ?Sized),
        how: impl Into<Softmax<'a, B>>,
        out: &mut (impl Output<T, B> + ?Sized),
    ) -> Result<()> {
        self.normalise::<Log, T>(Array::of(input), how.into(), span_mut(out))
    }

    /// Picks the instances for `input` and `out`, which have elements of type `T`.
    fn normalise<S: Scale, T: Float>(
        &self,
        input: Array,
        how: Softmax<B>,
        out: SpanMut,
    ) -> Result<()> {
        let plan = SoftmaxPlan {
            scheduler: Scheduler::new::<B>(),
            in_one_pass: softmax::softmax::<S, T, B>(),
            measure: softmax::softmax_measure::<S, T, B>(),
            join: softmax::softmax_join::<S, T::Mean, B>(),
            finish: softmax::softmax_finish::<S, T, B>(),
            normaliser_size: size_of::<Normaliser<T::Mean>>(),
            invert: invert::<T::Mean>,
        };
        let input = input.within(how.segments)?;
        // SAFETY: the instances are for one scale, and for the elements of both arrays.
        unsafe { plan.run(self.runtime(), input, how.temperature, how.temperatures, out) }
    }
}

/// One over `temperature`, in the arithmetic of `R`.
fn invert<R: Real>(temperature: f64) -> Result<f64> {
    let rounded: R = convert(temperature);
    match softmax::is_usable_temperature(rounded) {
        true => Ok(convert(InverseTemperature::of(rounded).0)),
        false => Err(Error::BadTemperature(temperature)),
    }
}

/// The plan of a softmax.
struct SoftmaxPlan {
    scheduler: Scheduler,
    in_one_pass: Instance,
    measure: Instance,
    join: Instance,
    finish: Instance,
    normaliser_size: usize,
    invert: fn(f64) -> Result<f64>,
}

/// A [`Problem`] whose memory has not been lent yet.
#[derive(Clone, Copy)]
struct Operands<'a> {
    input: Array<'a>,
    lists: Span<'a>,
    teams: Teams,
    temperatures: Option<Span<'a>>,
    shared_inverse: f64,
    status: Status<'a>,
}

impl<'a> Operands<'a> {
    fn lend(&self, call: &mut Call<'a>) -> Result<Problem> {
        Ok(Problem {
            layout: self.input.layout.lend(call, self.status)?,
            lists: call.read(self.lists)?,
            teams: self.teams,
            temperatures: call.read_optional(self.temperatures)?,
            shared_inverse: self.shared_inverse,
            depends_on_device: self.input.layout.depends_on_device(),
        })
    }
}

impl SoftmaxPlan {
    /// # Safety
    /// The instances and the size of a normaliser are those for the elements of `input` and `out`.
    unsafe fn run(
        &self,
        runtime: &dyn Runtime,
        input: Array,
        temperature: f64,
        temperatures: Option<Span>,
        mut out: SpanMut,
    ) -> Result<()> {
        let (shape, size) = (input.layout.shape, input.elements.element_size());
        Error::check_len("out", out.len(), input.capacity())?;
        if let Some(temperatures) = temperatures {
            Error::check_len("temperatures", temperatures.len(), shape.segments())?;
        }
        let shared_inverse = (self.invert)(temperature)?;
        if input.layout.is_empty() {
            return Ok(());
        }
        if let Some(staging) = input.layout.staging_unless_rows(runtime) {
            // SAFETY: the layout was made for this input.
            let rows = unsafe { staging.read(input.elements) }?;
            let input = Array { elements: rows.span(), layout: staging.rows() };
            let mut out = staging.results(out, shape.along)?;
            // SAFETY: the rows have the types of the arrays, and the length of `out` has been checked.
            return unsafe {
                self.run(runtime, input, temperature, temperatures, out.rows())
                    .and_then(|()| out.finish())
            };
        }
        runtime.watch(temperatures.is_some() || input.layout.depends_on_device(), |status| {
            let lists =
                self.scheduler.list(runtime, input.layout, softmax::limits(size), SPAN, status)?;
            for &class in LengthClass::all_in(shape) {
                let teams = Teams::new(shape, class, size, runtime.processors());
                let operands = Operands {
                    input,
                    lists: lists.span(),
                    teams,
                    temperatures,
                    shared_inverse,
                    status,
                };
                let pass =
                    if class == LengthClass::Long { Self::read_twice } else { Self::read_once };
                // SAFETY: the pass suits the class of the teams, and `out` has the input's length.
                unsafe { pass(self, runtime, operands, out.reborrow()) }?;
            }
            Ok(())
        })
    }

    /// # Safety
    /// As for [`run`](Self::run). `out` has the input's length, and the teams are not for long segments.
    unsafe fn read_once(
        &self,
        runtime: &dyn Runtime,
        operands: Operands,
        out: SpanMut,
    ) -> Result<()> {
        let config = operands.teams.config(operands.input.layout.shape);
        let mut call = runtime.begin()?;
        let problem = operands.lend(&mut call)?;
        let (input, out) =
            (call.read::<Erased>(operands.input.elements)?, call.write::<Erased>(out)?);
        // SAFETY: the launch is that of the teams, and both buffers have the layout's elements.
        unsafe { call.launch(&self.in_one_pass, config, &[&problem, &input, &out]) }
    }

    /// # Safety
    /// As for [`run`](Self::run). `out` has the input's length, and the teams are for long segments.
    unsafe fn read_twice(
        &self,
        runtime: &dyn Runtime,
        operands: Operands,
        out: SpanMut,
    ) -> Result<()> {
        let shape = operands.input.layout.shape;
        let config = operands.teams.config(shape);
        let mut of_spans =
            runtime.scratch(operands.teams.normalisers(shape, 0), self.normaliser_size)?;

        let mut call = runtime.begin()?;
        let problem = operands.lend(&mut call)?;
        let input = call.read::<Erased>(operands.input.elements)?;
        let measured = call.write::<Erased>(of_spans.span_mut())?;
        // SAFETY: the input has the layout's elements, and the scratch has the size of this instance's normalisers.
        unsafe { call.launch(&self.measure, config, &[&problem, &input, &measured]) }?;

        // SAFETY: the caller vouches for the instance and the teams.
        let join = |nodes: &Memory, height| unsafe { self.join(runtime, operands, nodes, height) };
        let mut roots = join(&of_spans, 0)?;
        let mut height = JOINED_LEVELS;
        while shape.along.div_ceil(SPAN) > 1 << height {
            roots = join(&roots, height)?;
            height += JOINED_LEVELS;
        }

        let mut call = runtime.begin()?;
        let problem = operands.lend(&mut call)?;
        let (input, out) =
            (call.read::<Erased>(operands.input.elements)?, call.write::<Erased>(out)?);
        let (of_spans, roots) =
            (call.read::<Erased>(of_spans.span())?, call.read::<Erased>(roots.span())?);
        // SAFETY: both buffers have the layout's elements, and both scratches hold this instance's normalisers.
        unsafe { call.launch(&self.finish, config, &[&problem, &input, &of_spans, &roots, &out]) }
    }

    /// The normalisers that lie [`JOINED_LEVELS`] above these `nodes`, which are at `height`.
    ///
    /// # Safety
    /// The teams are for long segments, and the nodes are normalisers of the instance's type.
    unsafe fn join(
        &self,
        runtime: &dyn Runtime,
        operands: Operands,
        nodes: &Memory,
        height: u32,
    ) -> Result<Memory> {
        let len = operands.teams.normalisers(operands.input.layout.shape, height + JOINED_LEVELS);
        let mut parents = runtime.scratch(len, self.normaliser_size)?;
        let mut call = runtime.begin()?;
        let problem = operands.lend(&mut call)?;
        let (nodes, out) =
            (call.read::<Erased>(nodes.span())?, call.write::<Erased>(parents.span_mut())?);
        // SAFETY: the output has the slots of the height that is reached.
        unsafe {
            call.launch(&self.join, Teams::join_config(len), &[&problem, &height, &nodes, &out])
        }?;
        Ok(parents)
    }
}
