//! The sampler's settings and results.

use crate::call::{Inputs, Output, run};
use candle_core::{DType, Result, Tensor};
use warpwright_common::{DataType, Function, Number, Operand, Sample, Settings, Term};

/// One number for all lines of logits, or a tensor with one for each. Both convert to it.
#[derive(Clone, Debug)]
pub enum Setting<T> {
    /// The same for all lines.
    All(T),
    /// A tensor on the logits' device, which broadcasts to the shape of the tokens.
    Each(Tensor),
}

impl From<f64> for Setting<f64> {
    fn from(all: f64) -> Self {
        Self::All(all)
    }
}

impl From<u64> for Setting<u64> {
    fn from(all: u64) -> Self {
        Self::All(all)
    }
}

impl<T> From<&Tensor> for Setting<T> {
    fn from(each: &Tensor) -> Self {
        Self::Each(each.clone())
    }
}

impl<T: Copy> Setting<T> {
    fn tensor(&self) -> Option<&Tensor> {
        if let Self::Each(each) = self { Some(each) } else { None }
    }

    fn operand(&self, inputs: &Inputs, number: impl Fn(T) -> Number) -> Operand {
        match self {
            Self::All(all) => Operand::Number(number(*all)),
            Self::Each(each) => inputs.operand(each),
        }
    }
}

/// How to draw tokens. The settings have the meanings of [`warpwright::Sampling`]'s, and apply in the same order.
#[derive(Clone, Debug)]
#[must_use]
pub struct Sampling {
    seed: Setting<u64>,
    offset: Setting<u64>,
    temperature: Setting<f64>,
    top_k: Setting<u64>,
    top_p: Setting<f64>,
    min_p: Setting<f64>,
    repetition_penalty: Setting<f64>,
    presence_penalty: Setting<f64>,
    frequency_penalty: Setting<f64>,
    prompt_len: Setting<u64>,
    mask: Option<Tensor>,
    history: Option<Tensor>,
    history_offsets: Option<Tensor>,
}

/// Tokens with their log-probabilities, which are `F32`.
#[derive(Clone, Debug)]
pub struct Sampled {
    /// The token that was drawn from each line.
    pub tokens: Tensor,
    /// Its log-probability.
    pub log_probs: Tensor,
    /// The likeliest tokens of each line, along a new last dimension.
    pub top_tokens: Tensor,
    /// Their log-probabilities.
    pub top_log_probs: Tensor,
}

impl Sampling {
    /// Draws from the softmax of the logits. A line's token depends only on its logits, settings, seed and offset.
    pub fn with_seed(seed: impl Into<Setting<u64>>) -> Self {
        Self {
            seed: seed.into(),
            offset: 0.into(),
            temperature: 1.0.into(),
            top_k: 0.into(),
            top_p: 1.0.into(),
            min_p: 0.0.into(),
            repetition_penalty: 1.0.into(),
            presence_penalty: 0.0.into(),
            frequency_penalty: 0.0.into(),
            prompt_len: 0.into(),
            mask: None,
            history: None,
            history_offsets: None,
        }
    }

    /// The number of the step. Each step needs its own, or it repeats the last one's random numbers.
    pub fn offset(self, offset: impl Into<Setting<u64>>) -> Self {
        Self { offset: offset.into(), ..self }
    }

    /// Divides the scores. 0 takes the best token.
    pub fn temperature(self, temperature: impl Into<Setting<f64>>) -> Self {
        Self { temperature: temperature.into(), ..self }
    }

    /// Keeps the `k` best tokens. 0 keeps all.
    pub fn top_k(self, k: impl Into<Setting<u64>>) -> Self {
        Self { top_k: k.into(), ..self }
    }

    /// Keeps the fewest of the best tokens that have this share of the probability.
    pub fn top_p(self, p: impl Into<Setting<f64>>) -> Self {
        Self { top_p: p.into(), ..self }
    }

    /// Keeps the tokens that are at least `p` times as likely as the best.
    pub fn min_p(self, p: impl Into<Setting<f64>>) -> Self {
        Self { min_p: p.into(), ..self }
    }

    /// Divides the logit of a token in the history if it is positive, and otherwise multiplies it.
    pub fn repetition_penalty(self, penalty: impl Into<Setting<f64>>) -> Self {
        Self { repetition_penalty: penalty.into(), ..self }
    }

    /// Is subtracted once for a token in the history.
    pub fn presence_penalty(self, penalty: impl Into<Setting<f64>>) -> Self {
        Self { presence_penalty: penalty.into(), ..self }
    }

    /// Is subtracted for each time that a token is in the history.
    pub fn frequency_penalty(self, penalty: impl Into<Setting<f64>>) -> Self {
        Self { frequency_penalty: penalty.into(), ..self }
    }

    /// This many places at the start of each history get only the repetition penalty.
    pub fn prompt_len(self, len: impl Into<Setting<u64>>) -> Self {
        Self { prompt_len: len.into(), ..self }
    }

    /// The allowed tokens: `U8` flags that broadcast to the logits, or bits in `U32` or `I32` words.
    ///
    /// Words have the shape of the tokens, and one more dimension. Bit `t % 32` of word `t / 32` allows token `t`.
    pub fn mask(self, allowed: &Tensor) -> Self {
        Self { mask: Some(allowed.clone()), ..self }
    }

    /// Each line's earlier tokens, along a last dimension. Pad them with any id outside the vocabulary.
    pub fn history(self, tokens: &Tensor) -> Self {
        Self { history: Some(tokens.clone()), history_offsets: None, ..self }
    }

    /// The earlier tokens as one list, in which those of line `i` lie from `offsets[i]` up to `offsets[i + 1]`.
    pub fn ragged_history(self, tokens: &Tensor, offsets: &Tensor) -> Self {
        Self { history: Some(tokens.clone()), history_offsets: Some(offsets.clone()), ..self }
    }

    /// All the tensors among the settings.
    pub(crate) fn tensors(&self) -> impl Iterator<Item = &Tensor> {
        [
            self.seed.tensor(),
            self.offset.tensor(),
            self.temperature.tensor(),
            self.top_k.tensor(),
            self.top_p.tensor(),
            self.min_p.tensor(),
            self.repetition_penalty.tensor(),
            self.presence_penalty.tensor(),
            self.frequency_penalty.tensor(),
            self.prompt_len.tensor(),
            self.mask.as_ref(),
            self.history.as_ref(),
            self.history_offsets.as_ref(),
        ]
        .into_iter()
        .flatten()
    }

    /// Runs the sampler, which takes its vocabulary along the last dimension. Moving `dim` there only changes strides.
    pub(crate) fn draw(
        &self,
        name: &'static str,
        logits: &Tensor,
        dim: usize,
        log_probs: Option<usize>,
    ) -> Result<Vec<Output>> {
        let dims: Vec<_> = (0..logits.rank()).filter(|&other| other != dim).chain([dim]).collect();
        let flags = self.mask.as_ref().filter(|mask| mask.dtype() == DType::U8);
        let flags = flags.map(|flags| flags.broadcast_as(logits.shape())?.permute(&dims[..]));
        let (flags, logits) = (flags.transpose()?, logits.permute(dims)?);

        let tensors: Vec<_> = [&logits].into_iter().chain(&flags).chain(self.tensors()).collect();
        run(name, &tensors, |inputs| {
            let optional = |tensor: &Option<Tensor>| tensor.as_ref().map(|it| inputs.operand(it));
            let as_booleans = |flags| {
                let cast = Term::Apply(Function::Cast(DataType::Bool), vec![0]);
                Operand::Expression(vec![Term::Array(inputs.array(flags)), cast])
            };
            Sample {
                logits: inputs.operand(&logits),
                settings: self.settings(inputs),
                mask: flags.as_ref().map(as_booleans).or_else(|| optional(&self.mask)),
                history: optional(&self.history),
                history_offsets: optional(&self.history_offsets),
                log_probs,
            }
        })
    }

    fn settings(&self, inputs: &Inputs) -> Settings {
        let whole = |value: u64| Number::Integer(value.into());
        Settings {
            seed: self.seed.operand(inputs, whole),
            offset: self.offset.operand(inputs, whole),
            temperature: self.temperature.operand(inputs, Number::Float),
            top_k: self.top_k.operand(inputs, whole),
            top_p: self.top_p.operand(inputs, Number::Float),
            min_p: self.min_p.operand(inputs, Number::Float),
            repetition_penalty: self.repetition_penalty.operand(inputs, Number::Float),
            presence_penalty: self.presence_penalty.operand(inputs, Number::Float),
            frequency_penalty: self.frequency_penalty.operand(inputs, Number::Float),
            prompt_len: self.prompt_len.operand(inputs, whole),
        }
    }
}
