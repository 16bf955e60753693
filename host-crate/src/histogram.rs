//! Histograms: a fill and one launch each.

use crate::memory::{CountedView, Sequence};
use crate::{Backend, Buffer, Cuda, Device, Element, Error, Input, Output, Result, View};
use warpwright_kernels::element::{Real, convert};
use warpwright_kernels::histogram::{self, Even};

/// The bins of a histogram. Each includes its lower edge, and the last one its upper edge too. A
/// sample outside them all, or a NaN, is not counted.
pub struct Bins<'a, B: Backend = Cuda>(Layout<'a, B>);

enum Layout<'a, B: Backend> {
    Even { count: usize, low: f64, high: f64 },
    Edges(View<'a, f64, B>),
}

impl<'a, B: Backend> Bins<'a, B> {
    /// `count` bins of equal width, as NumPy 2 makes for `range=(low, high)`.
    ///
    /// Edges and samples are compared as `f32` for `f32` and the 16-bit floats, and otherwise as `f64`.
    /// If `low` equals `high`, each moves out by a half.
    pub fn even(count: usize, low: f64, high: f64) -> Self {
        let (low, high) = if low == high { (low - 0.5, high + 0.5) } else { (low, high) };
        Self(Layout::Even { count, low, high })
    }

    /// The bins between `edges`, with which samples are compared as `f64`. Edges that fall, or a NaN
    /// among them, are an [`Error::BadData`].
    pub fn edges(edges: &'a (impl Input<f64, B> + ?Sized)) -> Self {
        Self(Layout::Edges(edges.view()))
    }

    fn count(&self) -> Result<u32> {
        let count = match self.0 {
            Layout::Even { count, .. } => count,
            Layout::Edges(edges) => edges.len().saturating_sub(1),
        };
        let count = u32::try_from(count).ok().filter(|&count| count > 0);
        count.ok_or(Error::BadBins { reason: "there must be at least one, and fewer than 2^32" })
    }
}

/// Histograms.
impl<B: Backend> Device<B> {
    /// How many of the `samples` lie in each bin.
    ///
    /// ```
    /// # use warpwright::Bins;
    /// # let device = warpwright::Cpu::new();
    /// let samples = [0.0f32, 0.3, 0.5, 1.0, 7.0];
    /// assert_eq!(device.download(&device.histogram(&samples, Bins::even(2, 0.0, 1.0))?)?, [2, 2]);
    /// assert_eq!(device.download(&device.histogram(&samples, Bins::edges(&[0.0, 0.1, 9.0]))?)?, [1, 4]);
    /// # Ok::<(), warpwright::Error>(())
    /// ```
    pub fn histogram<T: Element>(
        &self,
        samples: &(impl Sequence<T, B> + ?Sized),
        bins: Bins<B>,
    ) -> Result<Buffer<u64, B>> {
        self.produce(bins.count()? as usize, |out| self.histogram_into(samples, bins, out))
    }

    /// Enqueues [`histogram`](Self::histogram).
    pub fn histogram_into<T: Element>(
        &self,
        samples: &(impl Sequence<T, B> + ?Sized),
        bins: Bins<B>,
        out: &mut (impl Output<u64, B> + ?Sized),
    ) -> Result<()> {
        let (input, mut out, bin_count) = (samples.as_counted(), out.view_mut(), bins.count()?);
        Error::check_len("out", out.len(), bin_count as usize)?;
        let CountedView { values: samples, count } = input;
        let config = histogram::config::<T>(samples.len(), self.backend.processors());
        match bins.0 {
            Layout::Even { low, high, .. } => {
                let even = checked_even::<T::Mean>(bin_count, low, high)?;
                self.watch(input.has_count(), |status| {
                    self.fill_into(0, &mut out)?;
                    // SAFETY: the bins were made for these samples.
                    unsafe {
                        histogram::histogram_even(
                            self, config, &samples, &count, status, even, &mut out,
                        )
                    }
                })
            }
            Layout::Edges(edges) => self.watch(true, |status| {
                self.fill_into(0, &mut out)?;
                histogram::histogram_edges(self, config, &samples, &count, status, &edges, &mut out)
            }),
        }
    }
}

/// Refuses the bins that NumPy refuses.
fn checked_even<R: Real>(count: u32, low: f64, high: f64) -> Result<Even> {
    let even = Even::new::<R>(count, low, high);
    let edge = |i| convert::<R, f64>(even.edge(i));
    let reason = if !(edge(0).is_finite() && edge(count).is_finite()) {
        "the range is not finite, in the type that the samples are compared in"
    } else if low > high {
        "the range falls"
    } else if !even.is_precise() && !(0..count).all(|i| edge(i) < edge(i + 1)) {
        "there are too many for the range, so that two edges are equal"
    } else {
        return Ok(even);
    };
    Err(Error::BadBins { reason })
}
