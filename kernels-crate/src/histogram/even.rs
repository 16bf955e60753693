//! Bins of equal width, with NumPy's edges.
//!
//! An edge is computed in `f64` and rounded to the samples' type, so it is not quite where a
//! multiplication says. The estimate is therefore trusted only when it is further from a whole number
//! than all rounding together can account for. Otherwise the sample is compared with the edge itself.

use crate::element::{Native, Real, convert};
use bytemuck::{Pod, Zeroable};

/// Even bins, for samples that are compared as an `f32` or as an `f64`.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Even {
    low: f64,
    high: f64,
    step: f64,
    /// Bins for each unit.
    scale: f64,
    /// In bins: how far an estimate and an edge can be from the truth, together.
    margin: f64,
    bins: u64,
}

impl Even {
    /// `bins` bins from `low` to `high`, for samples of type `R`.
    pub fn new<R: Real>(bins: u32, low: f64, high: f64) -> Self {
        let (step, scale) = ((high - low) / f64::from(bins), f64::from(bins) / (high - low));
        // The low end and an edge each round once; the estimate and an edge each take a few steps.
        let magnitude = low.abs().max(high.abs()).max(R::MIN_POSITIVE);
        let margin = (2.0 * magnitude * scale + 8.0 * f64::from(bins)) * R::EPSILON;
        let is_normal = |value: f64| (R::MIN_POSITIVE..0.25 / R::MIN_POSITIVE).contains(&value);
        let margin = if is_normal(scale) && is_normal(high - low) { margin } else { f64::INFINITY };
        Self { low, high, step, scale, margin, bins: bins.into() }
    }

    /// Whether the estimate always lies nearest to one of its own bin's two edges. If so, the edges
    /// are distinct, and [`estimate`](Self::estimate) may be used.
    #[inline(always)]
    pub fn is_precise(&self) -> bool {
        self.margin < 0.25
    }

    /// The number of bins.
    #[inline(always)]
    pub fn bins(&self) -> u32 {
        self.bins as u32
    }

    /// Edge `i`, as NumPy's `linspace` gives it.
    #[inline(always)]
    pub fn edge<R: Real>(&self, i: u32) -> R {
        convert(if i == self.bins() { self.high } else { f64::from(i) * self.step + self.low })
    }

    /// The bin of `sample`, if it has one and the bins are [precise](Self::is_precise).
    #[inline(always)]
    pub fn estimate<R: Real>(&self, sample: R) -> Option<u32> {
        let (low, high, margin) = (self.low.to::<R>(), self.high.to::<R>(), self.margin.to::<R>());
        let position = (sample - low) * self.scale.to();
        // Adding this leaves no bits for a fraction, and the nearest whole number in the lowest ones.
        let rounder: R = (1.0 / R::EPSILON).to();
        let rounded = position + rounder;
        let bits = |value: R| convert::<R::Bits, u32>(bytemuck::cast(value));
        let (nearest, past_it) =
            (bits(rounded).wrapping_sub(bits(rounder)), position - (rounded - rounder));
        if !(sample >= low && sample <= high) {
            return None;
        }
        let mut is_before = past_it < R::zeroed();
        if past_it.abs() < margin {
            // The last bin includes its upper edge.
            is_before = nearest == self.bins()
                || sample < convert(f64::from(nearest) * self.step + self.low);
        }
        Some(nearest - u32::from(is_before))
    }
}
