//! The sampler of tokens.

use crate::arguments::{Arguments, ww_setting, ww_whole_setting};
use crate::device::CUstream;
use crate::outputs::{Call, enqueue};
use crate::status::ww_status;
use std::ptr::null;
use warpwright::dlpack::DLTensor;
use warpwright_common::{Result, Sample, Settings};

/// How to draw tokens. Start from `ww_sampling_with_seed`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ww_sampling {
    /// A row's token depends only on its own logits, settings, seed and offset.
    pub seed: ww_whole_setting,
    /// The number of the step. Each step needs its own.
    pub offset: ww_whole_setting,
    /// Divides the scores. 0 takes the best token.
    pub temperature: ww_setting,
    /// Keeps this many of the best tokens. 0 keeps all.
    pub top_k: ww_whole_setting,
    /// Keeps the fewest of the best tokens that have this share of the probability.
    pub top_p: ww_setting,
    /// Keeps the tokens that are at least this many times as likely as the best.
    pub min_p: ww_setting,
    /// Divides the logit of a token in the history if it is positive, and otherwise multiplies it.
    pub repetition_penalty: ww_setting,
    /// Is subtracted once for a token in the history.
    pub presence_penalty: ww_setting,
    /// Is subtracted for each time that a token is in the history.
    pub frequency_penalty: ww_setting,
    /// This many places at the start of a history get only the repetition penalty.
    pub prompt_len: ww_whole_setting,
    /// Null, or the allowed tokens: bools that broadcast to the logits, or for each row their bits in 32-bit integers.
    pub mask: *const DLTensor,
    /// Null, or the earlier tokens: a list for each row, padded with -1, or one list that `history_offsets` divides.
    pub history: *const DLTensor,
    /// Null, or where each row's history starts, and where the last one ends.
    pub history_offsets: *const DLTensor,
}

/// The settings that draw from the plain softmax of the logits.
#[unsafe(no_mangle)]
pub extern "C" fn ww_sampling_with_seed(seed: u64) -> ww_sampling {
    let whole = |all| ww_whole_setting { all, each: null() };
    let real = |all| ww_setting { all, each: null() };
    ww_sampling {
        seed: whole(seed),
        offset: whole(0),
        temperature: real(1.0),
        top_k: whole(0),
        top_p: real(1.0),
        min_p: real(0.0),
        repetition_penalty: real(1.0),
        presence_penalty: real(0.0),
        frequency_penalty: real(0.0),
        prompt_len: whole(0),
        mask: null(),
        history: null(),
        history_offsets: null(),
    }
}

/// Draws a token from each row of logits, along their last axis. `tokens` is int64, and has the other axes.
///
/// A row whose tokens are all masked, or that has a NaN or +inf, gets -1.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ww_sample(
    logits: *const DLTensor,
    how: *const ww_sampling,
    tokens: *const DLTensor,
    stream: CUstream,
) -> ww_status {
    let build = |given: &Arguments| {
        Ok(Call::new(sample(given, logits, how, None)?, [given.tensor("tokens", tokens)?]))
    };
    // SAFETY: the caller keeps the crate's contract for these arguments.
    unsafe { enqueue(stream, build) }
}

/// `ww_sample`, with the tokens' `log_probs`, and the `listed` likeliest tokens of each row with theirs.
///
/// The lists lie along a last axis. Log-probabilities are float32.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ww_sample_with_log_probs(
    logits: *const DLTensor,
    how: *const ww_sampling,
    listed: usize,
    tokens: *const DLTensor,
    log_probs: *const DLTensor,
    top_tokens: *const DLTensor,
    top_log_probs: *const DLTensor,
    stream: CUstream,
) -> ww_status {
    let build = |given: &Arguments| {
        let outputs = [
            given.tensor("tokens", tokens)?,
            given.tensor("log_probs", log_probs)?,
            given.tensor("top_tokens", top_tokens)?,
            given.tensor("top_log_probs", top_log_probs)?,
        ];
        Ok(Call::new(sample(given, logits, how, Some(listed))?, outputs))
    };
    // SAFETY: the caller keeps the crate's contract for these arguments.
    unsafe { enqueue(stream, build) }
}

fn sample(
    given: &Arguments,
    logits: *const DLTensor,
    how: *const ww_sampling,
    log_probs: Option<usize>,
) -> Result<Sample> {
    let how = given.list("how", how, 1)?[0];
    let settings = Settings {
        seed: given.whole_setting("seed", how.seed)?,
        offset: given.whole_setting("offset", how.offset)?,
        temperature: given.setting("temperature", how.temperature)?,
        top_k: given.whole_setting("top_k", how.top_k)?,
        top_p: given.setting("top_p", how.top_p)?,
        min_p: given.setting("min_p", how.min_p)?,
        repetition_penalty: given.setting("repetition_penalty", how.repetition_penalty)?,
        presence_penalty: given.setting("presence_penalty", how.presence_penalty)?,
        frequency_penalty: given.setting("frequency_penalty", how.frequency_penalty)?,
        prompt_len: given.whole_setting("prompt_len", how.prompt_len)?,
    };
    Ok(Sample {
        logits: given.input("logits", logits)?,
        settings,
        mask: given.optional("mask", how.mask)?,
        history: given.optional("history", how.history)?,
        history_offsets: given.optional("history_offsets", how.history_offsets)?,
        log_probs,
    })
}
