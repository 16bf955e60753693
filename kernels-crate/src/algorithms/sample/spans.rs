//! The one pass over all logits, which leaves a summary for the later kernels.
//!
//! The best score of a row is not known until all of it has been read. So a span weighs its tokens against its own
//! best score, and its mass is scaled down later, as in the online softmax of Milakov and Gimelshein (2018).

use super::row::{Key, Logits, Weigher};
use crate::collective::warp;
use crate::element::{Float, bf16, f16};
use crate::instances;
use crate::tuning::sample::{
    GROUP, MASS_BITS, MOST_SPANS, SPAN, SPAN_THREADS as THREADS, span_blocks,
};
use crate::tuning::tasks::ENOUGH_WARPS;
use bytemuck::{Pod, Zeroable};
use cuda_device::ext::{LaunchConfig, Slice, SliceMut, handle, maximum_f32};
use cuda_device::warp::{lane_id, redux_sync_add, redux_sync_max_u32};
use cuda_device::{kernel, launch_bounds, launch_contract};

/// What is known of a span.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(16))]
pub struct SpanTotals {
    /// The key of its best score, with the span's number in place of a token. A NaN counts as +inf.
    pub(super) best: u64,
    /// The mass of its tokens, if the best has a full mass. It is 0 in a row that has no use for it.
    pub(super) mass: u64,
}

/// What [`summarise_spans`] wrote.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Summary {
    /// The totals of each span of each row.
    pub spans: Slice<SpanTotals>,
    /// The leaders of each span's 32 groups. They are aligned to 16 bytes.
    pub leaders: Slice<u16>,
}

/// The spans of so many `rows`.
pub fn count(rows: usize, vocabulary: usize) -> usize {
    rows * vocabulary.div_ceil(SPAN)
}

/// How many spans each warp of [`summarise_spans`] takes, and its launch.
pub fn config(rows: usize, vocabulary: usize) -> (u32, LaunchConfig) {
    let spans_per_warp = (count(rows, vocabulary) / ENOUGH_WARPS).clamp(1, MOST_SPANS);
    let warps = rows * vocabulary.div_ceil(SPAN * spans_per_warp);
    (spans_per_warp as u32, LaunchConfig::covering(32 * warps, THREADS))
}

/// Writes a [`Summary`]. Greedy rows and rows with a top-k draw without the masses of spans, so those are left out
/// unless it `weighs_all_rows`.
///
/// # Safety
/// The logits have type `T`, and the launch is the [`config`] of their rows.
/// `spans` has their [`count`], which is below 2^31, and there are 32
/// `leaders` for each.
#[kernel]
#[handle(instances::floats!())]
#[launch_bounds(THREADS, span_blocks(size_of::<T>()))]
#[launch_contract(domain = 1, block = (THREADS, 1, 1))]
pub unsafe fn summarise_spans<T: Float>(
    logits: Logits,
    spans_per_warp: u32,
    weighs_all_rows: bool,
    spans: SliceMut<SpanTotals>,
    leaders: SliceMut<u16>,
) {
    let (warp, spans_in_row) = (warp::number_in_grid(THREADS) as u32, logits.spans_in_row());
    let warps_in_row = spans_in_row.div_ceil(spans_per_warp.max(1)).max(1);
    if (warp / warps_in_row) as usize >= logits.layout.shape.outer {
        return;
    }
    let row = logits.row((warp / warps_in_row) as usize).of_type::<T>();
    let is_weighed = weighs_all_rows || row.temperature() > 0.0 && row.top_k().is_none();
    let weigher = is_weighed.then_some(Weigher::new(0.0, row.temperature()));

    let first = warp % warps_in_row * spans_per_warp;
    let end = spans_in_row.min(first + spans_per_warp);
    for span in first..end {
        let group = 32 * span + lane_id();
        if span + 1 < end {
            row.prefetch(group + 32);
        }
        let (leader, totals) = summarise(span, row.scores(group), weigher);
        let place = (row.number as u32 * spans_in_row + span) as usize;
        // SAFETY: the span has 32 leaders, and each is one lane's.
        unsafe { leaders.region().write(32 * place + lane_id() as usize, leader) };
        if lane_id() == 0 {
            // SAFETY: the place is in bounds, and is this warp's alone.
            unsafe { spans.region().write(place, totals) };
        }
    }
}

/// The leader of this lane's group, and the totals of the span whose groups the warp holds.
#[inline(always)]
fn summarise(span: u32, scores: [f32; GROUP], weigher: Option<Weigher>) -> (u16, SpanTotals) {
    // `maximum_f32` passes a NaN on, and `min` then turns it into +inf.
    let best_in_group = scores.into_iter().fold(f32::NEG_INFINITY, maximum_f32).min(f32::INFINITY);
    let key = Key::new(best_in_group, span);
    let best_rank = redux_sync_max_u32(u32::MAX, (key.0 >> 32) as u32);
    let best = Key(u64::from(best_rank) << 32 | u64::from(key.0 as u32));

    let mut mass = 0;
    if let Some(weigher) = weigher.filter(|_| best.score().is_finite()) {
        let weigher = Weigher { best: best.score(), ..weigher };
        let halves = split(scores.into_iter().map(|score| weigher.mass(score)).sum());
        mass = join(halves.map(|half| redux_sync_add(u32::MAX, half)));
    }
    (key.leader(), SpanTotals { best: best.0, mass })
}

/// The bits in the lower half of a [`split`] mass.
const LOW_BITS: u32 = (MASS_BITS + 4) / 2;

/// A group's mass as two words, since the GPU's quick additions have 32 bits. The words of up to 1,023 groups can be
/// added with no carry, and a pile has no more than that.
#[inline(always)]
pub(super) fn split(mass: u64) -> [u32; 2] {
    [mass as u32 % (1 << LOW_BITS), (mass >> LOW_BITS) as u32]
}

/// The mass that these sums of [`split`] masses stand for.
#[inline(always)]
pub(super) fn join([low, high]: [u32; 2]) -> u64 {
    u64::from(low) + (u64::from(high) << LOW_BITS)
}
