//! Quantiles and medians.

use super::{Along, AnyView, Description, Front, Prepared, with_element};
use crate::quantile::{self, Method};
use crate::{Backend, Element, Quantiles, Result};

/// A [method](crate::quantile::Method) of quantiles, as a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum QuantileMethod {
    /// [`quantile::Linear`].
    Linear,
    /// [`quantile::Lower`].
    Lower,
    /// [`quantile::Higher`].
    Higher,
    /// [`quantile::Nearest`].
    Nearest,
    /// [`quantile::Midpoint`].
    Midpoint,
}

/// # Quantiles
impl<'a, B: Backend> Front<'a, B> {
    /// Some quantiles of each part: [`Device::quantile`](crate::Device::quantile). The result has an axis for `q`, and
    /// then those of a reduction.
    pub fn quantile(
        self,
        input: AnyView<'a, B>,
        q: &'a [f64],
        method: QuantileMethod,
        along: Along<'a, B>,
    ) -> Result<Prepared<'a, 1, B>> {
        let (input, parts) = along.divide(input)?;
        let (how, shape) =
            (Quantiles::new(q).within(parts.segments()), [&[q.len()], &parts.outer[..]].concat());
        Ok(match method {
            QuantileMethod::Linear => self.quantile_by(input, how, &shape),
            QuantileMethod::Lower => self.quantile_by(input, how.by(quantile::Lower), &shape),
            QuantileMethod::Higher => self.quantile_by(input, how.by(quantile::Higher), &shape),
            QuantileMethod::Nearest => self.quantile_by(input, how.by(quantile::Nearest), &shape),
            QuantileMethod::Midpoint => self.quantile_by(input, how.by(quantile::Midpoint), &shape),
        })
    }

    /// The median of each part: [`Device::median`](crate::Device::median).
    pub fn median(self, input: AnyView<'a, B>, along: Along<'a, B>) -> Result<Prepared<'a, 1, B>> {
        let (input, parts) = along.divide(input)?;
        let element_type = with_element!(input.element_type(), |T| <T as Element>::Mean::TYPE);
        Ok(self.prepare([Description::new(element_type, &parts.outer)], move |device, [out]| {
            with_element!(input.element_type(), |T| {
                device.median_into(&input.stored::<T>(device)?, parts.segments(), &mut out.cast())
            })
        }))
    }

    fn quantile_by<M: Method + 'a>(
        self,
        input: AnyView<'a, B>,
        how: Quantiles<'a, M, B>,
        shape: &[usize],
    ) -> Prepared<'a, 1, B> {
        let element_type = with_element!(input.element_type(), |T| M::Output::<T>::TYPE);
        self.prepare([Description::new(element_type, shape)], move |device, [out]| {
            with_element!(input.element_type(), |T| {
                device.quantile_into(&input.stored::<T>(device)?, how, &mut out.cast())
            })
        })
    }
}
