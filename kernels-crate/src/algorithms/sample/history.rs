//! The penalties of the tokens in a row's history.
//!
//! A penalised copy of the logits would take as much memory as they do. So each row gets a bitmap of the tokens that it
//! has seen, and only those get a *slot* for their count and their score. A word of the bitmap has a bit for each of 32
//! tokens in its lower half, and the first of their slots in its upper half.

use super::row::Logits;
use super::settings::{PerRow, Settings};
use crate::array::{Fault, Layout};
use crate::element::Real;
use crate::tuning::sample::HISTORY_THREADS as THREADS;
use core::ops::Range;
use cuda_device::atomic::AtomicOrdering::Relaxed;
use cuda_device::atomic::{DeviceAtomicU32, DeviceAtomicU64};
use cuda_device::ext::{LaunchConfig, Slice, handle, shared};
use cuda_device::{kernel, launch_bounds, launch_contract, thread};

/// The earlier tokens of each row.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct History {
    /// The ids as 32-bit words.
    pub words: Slice<u32>,
    /// Whether each id has two words.
    pub are_wide: bool,
    /// It has a segment for each row of logits.
    pub layout: Layout,
    /// The segment of the launch's first row. It is not 0 if the logits come in batches.
    pub first_segment: usize,
    /// How many tokens at the start of a segment are seen but not counted.
    pub prompt_len: PerRow<u32>,
}

impl History {
    /// The id at `source`, unless it is padding: an id that is not below `limit`. A negative one is read as its bits.
    #[inline(always)]
    fn token(&self, source: usize, limit: u32) -> Option<u32> {
        let (low, high) = match self.are_wide {
            true => (self.words[2 * source], self.words[2 * source + 1]),
            false => (self.words[source], 0),
        };
        (high == 0 && low < limit).then_some(low)
    }
}

/// What [`penalise_history`] writes. There is a slot for each position of the history, and a row uses the first of its
/// own.
#[repr(C)]
pub struct Seen {
    /// The bitmap of each row.
    pub bitmaps: Slice<DeviceAtomicU64>,
    /// The count in each slot.
    pub counts: Slice<DeviceAtomicU32>,
    /// The bits of the score in each slot.
    pub scores: Slice<DeviceAtomicU32>,
}

/// The slot of a `token` that has been seen, given its `word` of the bitmap.
#[inline(always)]
pub(super) fn slot_of(word: u64, token: u32) -> usize {
    let earlier_in_word = word as u32 & ((1 << (token % 32)) - 1);
    ((word >> 32) as u32 + earlier_in_word.count_ones()) as usize
}

/// The launch of [`penalise_history`]: a block for each row.
pub fn config(rows: usize) -> LaunchConfig {
    LaunchConfig::new(rows, THREADS)
}

/// Makes each row's bitmap, and the scores of the tokens in it.
///
/// # Safety
/// The logits are as their fields say. The history has fewer than 2^32 positions.
#[kernel]
#[handle]
#[launch_bounds(THREADS, 1)]
#[launch_contract(domain = 1, block = (THREADS, 1, 1))]
pub unsafe fn penalise_history(logits: Logits, history: History, out: Seen) {
    let (row, thread) = (logits.row(thread::blockIdx_x() as usize), thread::threadIdx_x() as usize);
    let words = logits.layout.shape.along.div_ceil(32);
    let bitmap = &out.bitmaps[row.number * words..][..words];
    let (segments, segment) = (history.layout.segments(), history.first_segment + row.number);
    if segments.get(segment).is_none() {
        history.layout.status().report(Fault::BadOffsets);
    }
    let Range { start, end } = segments.range(segment);
    let own = |range: Range<usize>| (range.start + thread..range.end).step_by(THREADS);
    let token_at = |position| history.token(segments.source(segment, position), row.len);
    let slot = |token: u32| slot_of(bitmap[token as usize / 32].load(Relaxed), token);

    // Clear the bitmap, and as many counts as the row can need.
    let slots_taken = shared![u32; 1];
    own(0..words).for_each(|word| bitmap[word].store(0, Relaxed));
    own(start..end.min(start + row.len as usize))
        .for_each(|slot| out.counts[slot].store(0, Relaxed));
    if thread == 0 {
        // SAFETY: one thread writes, and the others wait at the barrier.
        unsafe { slots_taken.write(0, start as u32) };
    }
    thread::sync_threads();

    // Mark each token that has been seen.
    for token in own(start..end).filter_map(token_at) {
        bitmap[token as usize / 32].fetch_or(1 << (token % 32), Relaxed);
    }
    thread::sync_threads();

    // Hand out the slots. Timing decides where a word's slots lie, but not what they will hold.
    for word in own(0..words) {
        let seen = bitmap[word].load(Relaxed);
        if seen != 0 {
            // SAFETY: the number was written before a barrier, and is now used only atomically.
            let first = unsafe { slots_taken.fetch_add(0, seen.count_ones()) };
            bitmap[word].store(seen | u64::from(first) << 32, Relaxed);
        }
    }
    thread::sync_threads();

    // Count the tokens that follow the prompt.
    for token in own(start + history.prompt_len.get(row.number) as usize..end).filter_map(token_at)
    {
        out.counts[slot(token)].fetch_add(1, Relaxed);
    }
    thread::sync_threads();

    // Work out the scores. A token that repeats gets the same score from each of its positions.
    for token in own(start..end).filter_map(token_at) {
        let slot = slot(token);
        let count = out.counts[slot].load(Relaxed);
        let score = penalise(row.logit(token), count, &logits.settings, row.number);
        out.scores[slot].store(score.to_bits(), Relaxed);
    }
}

/// The score of a token that a row has seen, and has counted `count` times.
#[inline(always)]
fn penalise(logit: f32, count: u32, settings: &Settings, row: usize) -> f32 {
    let repetition = settings.repetition_penalty.get(row);
    let score = if logit > 0.0 { logit / repetition } else { logit * repetition };
    let (frequency, presence) =
        (settings.frequency_penalty.get(row), settings.presence_penalty.get(row));
    if count == 0 { score } else { score - frequency.fused(count as f32, presence) }
}
