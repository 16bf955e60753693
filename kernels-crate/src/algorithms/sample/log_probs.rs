//! The log-probabilities of the drawn token, and of the likeliest ones.

use super::row::{FULL_MASS, Logits, Weigher};
use super::search::{Search, THREADS};
use super::spans::Summary;
use super::{NO_TOKEN, TokenIds};
use crate::math;
use crate::tuning::sample::ROW_BLOCKS;
use core::f32::consts::LN_2;
use cuda_device::ext::{Slice, SliceMut, handle};
use cuda_device::{kernel, launch_bounds, launch_contract, thread};

/// The most tokens that can be listed for a row: one for each thread.
pub const MAX_LISTED: usize = THREADS;

/// The outputs of [`top_log_probs`].
#[repr(C)]
pub struct LogProbs {
    /// That of each row's drawn token.
    pub of_drawn: SliceMut<f32>,
    /// How many tokens are listed for each row, up to [`MAX_LISTED`].
    pub listed: u32,
    /// The likeliest tokens of each row, in order.
    pub top_tokens: TokenIds,
    /// Those of the likeliest tokens.
    pub of_top: SliceMut<f32>,
}

/// Writes the log-probabilities of each row. The `drawn` ids are as wide as those of the output.
///
/// # Safety
/// The summary is that of these logits, with the masses of all rows. The launch is the [`config`](super::draw::config)
/// of the rows, and the outputs have their places for each.
#[kernel]
#[handle]
#[launch_bounds(THREADS, ROW_BLOCKS)]
#[launch_contract(domain = 1, block = (THREADS, 1, 1))]
pub unsafe fn top_log_probs(logits: Logits, summary: Summary, drawn: Slice<u32>, out: LogProbs) {
    let (row, thread) = (logits.row(thread::blockIdx_x() as usize), thread::threadIdx_x());
    let drawn = drawn[row.number << u32::from(out.top_tokens.are_wide)];
    // A thread with no token of its own fills the place that has its number.
    let (mut place, mut token, mut of_token) = (thread, NO_TOKEN, f32::NEG_INFINITY);
    let mut of_drawn = f32::NEG_INFINITY;

    if drawn != NO_TOKEN as u32 {
        // SAFETY: the summary is the right one, and the whole block takes these branches.
        let mut search = unsafe { Search::new(row, &summary) };
        let best = search.best_span();
        let weigher = Weigher::new(best.score(), row.temperature());
        // The best token's own mass is left out of the sum, so that a probability near 1 keeps its precision.
        let mass = search.weigh_all(weigher);
        let others = search.scan(mass).total - FULL_MASS;
        let log_total = math::ln_1p(others as f32 / FULL_MASS as f32);
        let log_prob = |score: f32| weigher.exponent(score) * LN_2 - log_total;

        of_drawn = log_prob(row.score(drawn));
        if out.listed > 0 {
            let floor = search.floor_of_top(out.listed, best);
            if let Some((key, higher)) = search.gather_from(floor).own() {
                (place, token, of_token) = (higher, key.token().into(), log_prob(key.score()));
            }
        }
    }

    if place < out.listed {
        let place = row.number * out.listed as usize + place as usize;
        // SAFETY: the ranks of the gathered tokens are the numbers of their threads in another order, so each of the
        // row's places has one thread.
        unsafe {
            out.top_tokens.write(place, token);
            out.of_top.region().write(place, of_token);
        }
    }
    if thread == 0 {
        // SAFETY: each row has a place, and one thread writes it.
        unsafe { out.of_drawn.region().write(row.number, of_drawn) };
    }
}
