//! Softmax and log-softmax.

mod plan;

use super::schedule::Scheduler;
use crate::array::{Array, span_mut};
use crate::memory::{Length, Like};
use crate::runtime::{Span, SpanMut};
use crate::{Axis, Backend, Cuda, Data, Device, Float, Input, Output, Result, Rows, Segments};
use plan::{SoftmaxPlan, invert};
use warpwright_kernels::algorithms::softmax::{self, Linear, Log, Normaliser, Scale, strided};

#[cfg(doc)]
use crate::Error;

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
        input: &(impl Data<T, B, Length = L> + ?Sized),
        how: impl Into<Softmax<'a, B>>,
    ) -> Result<Like<L, T, B>> {
        let input = &self.in_memory(input)?;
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
        input: &(impl Data<T, B> + ?Sized),
        how: impl Into<Softmax<'a, B>>,
        out: &mut (impl Output<T, B> + ?Sized),
    ) -> Result<()> {
        let input = &self.in_memory(input)?;
        self.normalise::<Linear, T, T>(Array::of(input), how.into(), span_mut(out))
    }

    /// The logarithm of the [`softmax`](Self::softmax), which stays precise where that is near 0 or 1.
    ///
    /// # Errors
    /// As for `softmax`.
    pub fn log_softmax<'a, T: Float, L: Length>(
        &self,
        input: &(impl Data<T, B, Length = L> + ?Sized),
        how: impl Into<Softmax<'a, B>>,
    ) -> Result<Like<L, T, B>> {
        let input = &self.in_memory(input)?;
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
        input: &(impl Data<T, B> + ?Sized),
        how: impl Into<Softmax<'a, B>>,
        out: &mut (impl Output<T, B> + ?Sized),
    ) -> Result<()> {
        let input = &self.in_memory(input)?;
        self.normalise::<Log, T, T>(Array::of(input), how.into(), span_mut(out))
    }

    /// The [`softmax`](Self::softmax), with the results of 16-bit floats left as `f32`. They have the bits that the
    /// input would give if it were cast first.
    ///
    /// # Errors
    /// As for `softmax`.
    pub fn wide_softmax<'a, T: Float, L: Length>(
        &self,
        input: &(impl Data<T, B, Length = L> + ?Sized),
        how: impl Into<Softmax<'a, B>>,
    ) -> Result<Like<L, T::Widened, B>> {
        let input = &self.in_memory(input)?;
        let how = how.into();
        let divided = Array::of(input).within(how.segments)?;
        self.produce_like::<L, _>(divided, |out| self.wide_softmax_into(input, how, out))
    }

    /// Enqueues [`wide_softmax`](Self::wide_softmax).
    ///
    /// # Errors
    /// As for [`softmax_into`](Self::softmax_into).
    pub fn wide_softmax_into<'a, T: Float>(
        &self,
        input: &(impl Data<T, B> + ?Sized),
        how: impl Into<Softmax<'a, B>>,
        out: &mut (impl Output<T::Widened, B> + ?Sized),
    ) -> Result<()> {
        let input = &self.in_memory(input)?;
        self.normalise::<Linear, T, T::Widened>(Array::of(input), how.into(), span_mut(out))
    }

    /// The [`log_softmax`](Self::log_softmax), with the results of 16-bit floats left as `f32`. Rounded to 16 bits,
    /// the log-probabilities of different logits are often equal.
    ///
    /// ```
    /// # use warpwright::{Segments, bf16};
    /// # let device = warpwright::Cpu::new();
    /// let logits = [20.0, 0.02, 0.01].map(bf16::from_f32);
    /// let narrow = device.download(&device.log_softmax(&logits, Segments::whole())?)?;
    /// let wide = device.download(&device.wide_log_softmax(&logits, Segments::whole())?)?;
    /// assert!(narrow[1] == narrow[2] && wide[1] > wide[2]);
    /// # Ok::<(), warpwright::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`softmax`](Self::softmax).
    pub fn wide_log_softmax<'a, T: Float, L: Length>(
        &self,
        input: &(impl Data<T, B, Length = L> + ?Sized),
        how: impl Into<Softmax<'a, B>>,
    ) -> Result<Like<L, T::Widened, B>> {
        let input = &self.in_memory(input)?;
        let how = how.into();
        let divided = Array::of(input).within(how.segments)?;
        self.produce_like::<L, _>(divided, |out| self.wide_log_softmax_into(input, how, out))
    }

    /// Enqueues [`wide_log_softmax`](Self::wide_log_softmax).
    ///
    /// # Errors
    /// As for [`softmax_into`](Self::softmax_into).
    pub fn wide_log_softmax_into<'a, T: Float>(
        &self,
        input: &(impl Data<T, B> + ?Sized),
        how: impl Into<Softmax<'a, B>>,
        out: &mut (impl Output<T::Widened, B> + ?Sized),
    ) -> Result<()> {
        let input = &self.in_memory(input)?;
        self.normalise::<Log, T, T::Widened>(Array::of(input), how.into(), span_mut(out))
    }

    /// Picks the instances for an `input` of type `T`, and an `out` of that type or the widened one.
    fn normalise<S: Scale, T: Float, U: Float<Mean = T::Mean>>(
        &self,
        input: Array,
        how: Softmax<B>,
        out: SpanMut,
    ) -> Result<()> {
        let plan = SoftmaxPlan {
            scheduler: Scheduler::new::<B>(),
            in_one_pass: softmax::softmax::<softmax::WholeSpans, S, T, U, B>(),
            of_short_spans: if const { size_of::<T>() >= 4 } {
                Some(softmax::softmax::<softmax::ShortSpans, S, T, U, B>())
            } else {
                None
            },
            short: if const { size_of::<T>() == 2 } {
                Some(softmax::short::softmax_short::<S, T, U, B>())
            } else {
                None
            },
            tiny: softmax::tiny::softmax_tiny::<S, T, U, B>(),
            measure: softmax::softmax_measure::<S, T, B>(),
            join: softmax::softmax_join::<S, T::Mean, B>(),
            finish: softmax::softmax_finish::<S, T, U, B>(),
            strided: strided::softmax_strided::<S, T, U, B>(),
            normaliser_size: size_of::<Normaliser<T::Mean>>(),
            invert: invert::<T::Mean>,
        };
        let input = input.within(how.segments)?;
        // SAFETY: the instances are for one scale, and for the elements of both arrays.
        unsafe { plan.run(self.runtime(), input, how.temperature, how.temperatures, out) }
    }
}
