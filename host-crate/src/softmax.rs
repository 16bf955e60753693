//! Softmax: one launch, or three or more for long rows.

use crate::{
    Backend, Buffer, Cuda, Device, Error, Float, Input, Output, Real, Result, Rows, View, ViewMut,
};
use warpwright_kernels::element::convert;
use warpwright_kernels::softmax::{self, Form, JOINED, Job, Log, Normaliser, Plain};

/// The [`Rows`] of a softmax, and what they are divided by first.
pub struct Softmax<'a, B: Backend = Cuda> {
    rows: Rows,
    temperature: f64,
    temperatures: Option<View<'a, f32, B>>,
}

impl<B: Backend> From<Rows> for Softmax<'_, B> {
    fn from(rows: Rows) -> Self {
        Self::with_temperature(rows, 1.0)
    }
}

impl<'a, B: Backend> Softmax<'a, B> {
    /// One temperature for all rows. It must be positive and finite.
    pub fn with_temperature(rows: Rows, temperature: f64) -> Self {
        Self { rows, temperature, temperatures: None }
    }

    /// A temperature for each row. One that is not positive and finite is an [`Error::BadData`].
    pub fn with_temperatures(rows: Rows, temperatures: &'a (impl Input<f32, B> + ?Sized)) -> Self {
        Self { temperatures: Some(temperatures.view()), ..rows.into() }
    }
}

/// Softmax. The 16-bit floats are computed in `f32`.
///
/// An element of -inf is masked out. As in PyTorch, a row becomes all NaN if it has a NaN or +inf, or has
/// nothing but -inf. A row's bits depend on that row alone, and are the same on every device.
impl<B: Backend> Device<B> {
    /// `exp(x / temperature)`, over its sum in the row.
    ///
    /// ```
    /// # use warpwright::Rows;
    /// # let device = warpwright::Cpu::new();
    /// let logits = [1000.0f32, 1000.0, f32::NEG_INFINITY];
    /// assert_eq!(device.download(&device.softmax(&logits, Rows::new(1, 3))?)?, [0.5, 0.5, 0.0]);
    /// # Ok::<(), warpwright::Error>(())
    /// ```
    pub fn softmax<'a, T: Float>(
        &self,
        input: &(impl Input<T, B> + ?Sized),
        how: impl Into<Softmax<'a, B>>,
    ) -> Result<Buffer<T, B>> {
        self.produce(input.view().len(), |out| self.softmax_into(input, how, out))
    }

    /// Enqueues [`softmax`](Self::softmax).
    pub fn softmax_into<'a, T: Float>(
        &self,
        input: &(impl Input<T, B> + ?Sized),
        how: impl Into<Softmax<'a, B>>,
        out: &mut (impl Output<T, B> + ?Sized),
    ) -> Result<()> {
        self.normalise::<Plain, T>(input.view(), how.into(), out.view_mut())
    }

    /// The logarithm of the [`softmax`](Self::softmax), which stays precise where that is near 0 or 1.
    pub fn log_softmax<'a, T: Float>(
        &self,
        input: &(impl Input<T, B> + ?Sized),
        how: impl Into<Softmax<'a, B>>,
    ) -> Result<Buffer<T, B>> {
        self.produce(input.view().len(), |out| self.log_softmax_into(input, how, out))
    }

    /// Enqueues [`log_softmax`](Self::log_softmax).
    pub fn log_softmax_into<'a, T: Float>(
        &self,
        input: &(impl Input<T, B> + ?Sized),
        how: impl Into<Softmax<'a, B>>,
        out: &mut (impl Output<T, B> + ?Sized),
    ) -> Result<()> {
        self.normalise::<Log, T>(input.view(), how.into(), out.view_mut())
    }

    fn normalise<F: Form, T: Float>(
        &self,
        input: View<T, B>,
        how: Softmax<B>,
        mut out: ViewMut<T, B>,
    ) -> Result<()> {
        let Softmax { rows, temperature, temperatures } = how;
        rows.cut(input.len())?;
        Error::check_len("out", out.len(), input.len())?;
        temperatures
            .map_or(Ok(()), |each| Error::check_len("temperatures", each.len(), rows.count))?;
        if !softmax::is_usable(convert::<f64, T::Mean>(temperature)) {
            return Err(Error::BadTemperature(temperature));
        }
        if input.is_empty() {
            return Ok(());
        }
        let job = Job::new::<T>(rows.count, rows.width, temperature, self.backend.processors());
        let each = temperatures.unwrap_or(View::none());
        let config = job.config();
        self.watch(temperatures.is_some(), |status| {
            if !job.has_long_rows() {
                // SAFETY: the launch and the buffers are the job's.
                return unsafe {
                    softmax::softmax::<F, T, _>(self, config, job, &input, &each, status, &mut out)
                };
            }
            let mut of_spans = self.scratch(rows.count * job.spans())?;
            // SAFETY: the launch and the input are the job's, and each span has its slot.
            unsafe {
                softmax::softmax_measure::<F, T, _>(
                    self,
                    config,
                    job,
                    &input,
                    &each,
                    status,
                    &mut of_spans,
                )
            }?;
            let mut of_rows = self.join_normalisers::<F, _>(job, rows.count, &of_spans, each)?;
            while of_rows.len() > rows.count {
                of_rows = self.join_normalisers::<F, _>(job, rows.count, &of_rows, each)?;
            }
            // SAFETY: the launch and the buffers are the job's.
            unsafe {
                softmax::softmax_finish::<F, T, _>(
                    self, config, job, &input, &each, &of_spans, &of_rows, &mut out,
                )
            }
        })
    }

    /// Joins every [`JOINED`] normalisers of each of the job's `rows`.
    fn join_normalisers<F: Form, R: Real>(
        &self,
        job: Job,
        rows: usize,
        normalisers: &Buffer<Normaliser<R>, B>,
        temperatures: View<f32, B>,
    ) -> Result<Buffer<Normaliser<R>, B>> {
        let in_row = normalisers.len() / rows;
        let left_in_row = in_row.div_ceil(JOINED);
        let (config, mut joined) =
            (job.join_config(left_in_row), self.scratch(rows * left_in_row)?);
        // SAFETY: the launch and the output are those for what is left.
        unsafe {
            softmax::softmax_join::<F, R, _>(
                self,
                config,
                job,
                in_row as u32,
                normalisers,
                &temperatures,
                &mut joined,
            )
        }?;
        Ok(joined)
    }
}
