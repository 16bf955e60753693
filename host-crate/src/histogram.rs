//! Histograms: a fill and one launch each, after a cast of edges that need one.

use crate::memory::{CountedView, Sequence};
use crate::{
    Backend, Buffer, Cuda, Device, Element, Error, Input, OuterEdge, Output, Result, View, ViewMut,
};
use std::cmp::Ordering;
use warpwright_kernels::element::{Real, convert};
use warpwright_kernels::histogram::{self, Even, EvenIntegers, is_wide_integer, sign_flip};

/// The bins of a histogram. Each includes its lower edge, and the last one its upper edge too. A
/// sample outside them all, or a NaN, is not counted.
///
/// `E` is the type of [`edges`](Self::edges) that are given in a buffer.
pub struct Bins<'a, B: Backend = Cuda, E = f64>(Layout<'a, B, E>);

enum Layout<'a, B: Backend, E> {
    Even { count: usize, low: OuterEdge, high: OuterEdge },
    Edges(View<'a, E, B>),
}

impl<B: Backend> Bins<'_, B> {
    /// `count` bins of equal width, as NumPy 2 makes for `range=(low, high)`. If `low` equals `high`,
    /// each moves out by a half.
    ///
    /// The range may have any element type. With the samples' own least and greatest, the bins are those
    /// that NumPy makes by default.
    ///
    /// | Samples | Range | Edges |
    /// |---|---|---|
    /// | `f32` or 16-bit floats | Of one of those types | Computed in `f32` |
    /// | | Any other | Computed in `f64`, and rounded to `f32` |
    /// | `u64` or `i64` | Whole numbers up to ±2^64, that reach ±2^53 or are too close for `f64` edges | Exact |
    /// | The rest | | Computed in `f64` |
    ///
    /// No sample is rounded. So past 2^53, where NumPy rounds integers, the counts differ from its own:
    ///
    /// ```
    /// # use warpwright::Bins;
    /// # let device = warpwright::Cpu::new();
    /// let start = 1_700_000_000_000_000_000i64;
    /// let nanoseconds = device.iota(start, 4000)?;
    /// let counts = device.histogram(&nanoseconds, Bins::even(4, start, start + 4000))?;
    /// assert_eq!(device.download(&counts)?, [1000; 4]);
    /// # Ok::<(), warpwright::Error>(())
    /// ```
    pub fn even<N: Into<OuterEdge>>(count: usize, low: N, high: N) -> Self {
        Self(Layout::Even { count, low: low.into(), high: high.into() })
    }
}

impl<'a, B: Backend, E: Element> Bins<'a, B, E> {
    /// The bins between `edges`. Edges that fall, or a NaN among them, are an [`Error::BadData`].
    ///
    /// Samples are compared exactly with edges of their own type, or of `f64`. Edges of another type
    /// are converted to `f64`, but `i64` and `u64` do not mix: that is an [`Error::BadBins`].
    pub fn edges(edges: &'a (impl Input<E, B> + ?Sized)) -> Self {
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
        bins: Bins<B, impl Element>,
    ) -> Result<Buffer<u64, B>> {
        self.produce(bins.count()? as usize, |out| self.histogram_into(samples, bins, out))
    }

    /// Enqueues [`histogram`](Self::histogram).
    pub fn histogram_into<T: Element>(
        &self,
        samples: &(impl Sequence<T, B> + ?Sized),
        bins: Bins<B, impl Element>,
        out: &mut (impl Output<u64, B> + ?Sized),
    ) -> Result<()> {
        let (input, out, bin_count) = (samples.as_counted(), out.view_mut(), bins.count()?);
        Error::check_len("out", out.len(), bin_count as usize)?;
        match bins.0 {
            Layout::Even { low, high, .. } => {
                self.count_in_even_bins(input, EvenBins::new::<T>(bin_count, low, high)?, out)
            }
            Layout::Edges(edges) => self.count_between_edges(input, edges, out),
        }
    }

    fn count_in_even_bins<T: Element>(
        &self,
        input: CountedView<T, B>,
        bins: EvenBins,
        mut out: ViewMut<u64, B>,
    ) -> Result<()> {
        let CountedView { values: samples, count } = input;
        let config = histogram::config::<T>(samples.len(), self.backend.processors());
        self.watch(input.has_count(), |status| {
            self.fill_into(0, &mut out)?;
            match bins {
                // SAFETY: the bins were made for these samples.
                EvenBins::Floats(even) => unsafe {
                    histogram::histogram_even(
                        self, config, &samples, &count, status, even, &mut out,
                    )
                },
                EvenBins::Integers(even) => {
                    let bits = samples.cast::<u64>();
                    histogram::histogram_even_integers(
                        self, config, &bits, &count, status, even, &mut out,
                    )
                }
            }
        })
    }

    fn count_between_edges<T: Element, E: Element>(
        &self,
        CountedView { values: samples, count }: CountedView<T, B>,
        edges: View<E, B>,
        mut out: ViewMut<u64, B>,
    ) -> Result<()> {
        let config = histogram::config::<T>(samples.len(), self.backend.processors());
        if is_wide_integer::<T>() && is_wide_integer::<E>() {
            if T::KIND != E::KIND {
                let reason = "of the samples and the edges, one is `i64` and the other `u64`. Cast the edges";
                return Err(Error::BadBins { reason });
            }
            let (bits, edges, flip) =
                (samples.cast::<u64>(), edges.cast::<u64>(), sign_flip::<T>());
            return self.watch(true, |status| {
                self.fill_into(0, &mut out)?;
                histogram::histogram_integer_edges(
                    self, config, &bits, &count, status, &edges, flip, &mut out,
                )
            });
        }
        // With the edges as `f64`, each type of sample needs only one instance of the kernel.
        let mut converted;
        let edges = if E::NAME == f64::NAME {
            edges.cast::<f64>()
        } else {
            converted = self.scratch::<f64>(edges.len())?;
            self.cast_into(&edges, &mut converted)?;
            converted.view()
        };
        self.watch(true, |status| {
            self.fill_into(0, &mut out)?;
            histogram::histogram_edges(self, config, &samples, &count, status, &edges, &mut out)
        })
    }
}

/// Even bins, in the arithmetic that their samples and their range call for.
enum EvenBins {
    Floats(Even),
    Integers(EvenIntegers),
}

impl EvenBins {
    /// The table in [`Bins::even`], for samples of type `T`.
    fn new<T: Element>(count: u32, low: OuterEdge, high: OuterEdge) -> Result<Self> {
        let would_round_samples =
            is_wide_integer::<T>() && (low.is_past_f64_integers() || high.is_past_f64_integers());
        let in_floats = || float_bins::<T::Mean>(count, low, high);
        match low.to_integer().zip(high.to_integer()).filter(|_| is_wide_integer::<T>()) {
            Some((low, high)) if low > high => Err(Error::BadBins { reason: "the range falls" }),
            Some((low, high)) => {
                let exact = Self::Integers(EvenIntegers::new::<T>(count, low, high));
                Ok(if would_round_samples {
                    exact
                } else {
                    in_floats().map_or(exact, Self::Floats)
                })
            }
            None if would_round_samples => Ok(Self::Floats(in_floats()?.without_estimates())),
            None => in_floats().map(Self::Floats),
        }
    }
}

/// NumPy's bins for samples that are compared as `R`, or an error where it refuses them.
fn float_bins<R: Real>(count: u32, low: OuterEdge, high: OuterEdge) -> Result<Even> {
    let order = low.compare(high);
    let growth = if order.is_some_and(Ordering::is_eq) { 0.5 } else { 0.0 };
    let even = match (low, high) {
        // A width that overflows `f32` has no edges in NumPy. In `f64` it has.
        (OuterEdge::Single(low), OuterEdge::Single(high))
            if R::NAME == f32::NAME && (high - low).is_finite() =>
        {
            Even::in_f32(count, low - growth, high + growth)
        }
        _ => Even::new::<R>(
            count,
            low.to_f64() - f64::from(growth),
            high.to_f64() + f64::from(growth),
        ),
    };
    let edge = |i| convert::<R, f64>(even.edge(i));
    let reason = if !(edge(0).is_finite() && edge(count).is_finite()) {
        "the range is not finite, in the type that the samples are compared in"
    } else if order.is_some_and(Ordering::is_gt) {
        "the range falls"
    } else if !even.is_precise() && !(0..count).all(|i| edge(i) < edge(i + 1)) {
        "there are too many for the range, so that two edges are equal"
    } else {
        return Ok(even);
    };
    Err(Error::BadBins { reason })
}
