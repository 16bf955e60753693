//! The sampler of tokens.

use super::{Along, AnyView, Description, ElementType, Front, Prepared};
use crate::{Backend, Result, Sampled, Sampling};

/// # Sampling tokens
///
/// The settings of a [`Sampling`] have fixed types, so give it the [`typed`](AnyView::typed) views of their arrays.
impl<'a, B: Backend> Front<'a, B> {
    /// A token from each part of the logits: [`Device::sample`](crate::Device::sample).
    pub fn sample(
        self,
        logits: AnyView<'a, B>,
        along: Along<'a, B>,
        how: Sampling<'a, B>,
        index: ElementType,
    ) -> Result<Prepared<'a, 1, B>> {
        let (logits, parts) = along.divide(logits)?;
        let outputs = [Description::new(index, &parts.outer)];
        with_float!(logits.element_type(), "logits", |T| with_index!(index, "index", |I| {
            Ok(self.prepare(outputs, move |device, [tokens]| {
                let tokens = &mut tokens.cast::<I>();
                device.sample_into(&logits.stored::<T>(device)?, parts.segments(), how, tokens)
            }))
        }))
    }

    /// [`Device::sample_with_log_probs`](crate::Device::sample_with_log_probs). The results are in the order of the
    /// fields of [`Sampled`], and the lists have a last axis of extent `listed`.
    pub fn sample_with_log_probs(
        self,
        logits: AnyView<'a, B>,
        along: Along<'a, B>,
        how: Sampling<'a, B>,
        listed: usize,
        index: ElementType,
    ) -> Result<Prepared<'a, 4, B>> {
        let (logits, parts) = along.divide(logits)?;
        let lists = [&parts.outer[..], &[listed]].concat();
        let outputs = [
            Description::new(index, &parts.outer),
            Description::new(ElementType::F32, &parts.outer),
            Description::new(index, &lists),
            Description::new(ElementType::F32, &lists),
        ];
        with_float!(logits.element_type(), "logits", |T| with_index!(index, "index", |I| {
            Ok(self.prepare(
                outputs,
                move |device, [tokens, log_probs, top_tokens, top_log_probs]| {
                    let out = Sampled {
                        tokens: &mut tokens.cast::<I>(),
                        log_probs: &mut log_probs.cast::<f32>(),
                        top_tokens: &mut top_tokens.cast::<I>(),
                        top_log_probs: &mut top_log_probs.cast::<f32>(),
                    };
                    let logits = logits.stored::<T>(device)?;
                    device.sample_with_log_probs_into(&logits, parts.segments(), how, listed, out)
                },
            ))
        }))
    }
}
