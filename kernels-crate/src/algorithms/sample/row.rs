//! The scores, the order and the masses of one row's tokens.

use super::history::slot_of;
use super::input::{FloatType, Input};
use super::settings::Settings;
use crate::array::Layout;
use crate::element::Float;
use crate::math;
use crate::tuning::sample::{GROUP, MASS_BITS, SPAN};
use core::f32::consts::LOG2_E;
use core::hint::select_unpredictable;
use cuda_device::ext::Slice;

/// The most tokens in a row. Their masses add up to less than 2^64, and a pile of them has at most 512 groups.
pub const MAX_VOCABULARY: usize = 1 << 22;
/// The mass of the best token.
pub(super) const FULL_MASS: u64 = 1 << MASS_BITS;

/// The logits of all rows, and all that changes their scores.
#[repr(C)]
pub struct Logits {
    /// The whole input.
    pub input: Input,
    /// It has rows of adjacent elements.
    pub layout: Layout,
    /// A bit for each token that is allowed. Each row starts a new word.
    pub mask: Option<Slice<u32>>,
    /// The bitmaps that [`penalise_history`](super::history::penalise_history) made, if there is a history.
    pub seen: Option<Slice<u64>>,
    /// The scores of the tokens in those bitmaps.
    pub penalised: Slice<f32>,
    /// What each row asks for.
    pub settings: Settings,
}

impl Logits {
    #[inline(always)]
    pub(super) fn row(&self, number: usize) -> Row<'_> {
        let sources = self.layout.segments().row_sources(number);
        let len = sources.end.wrapping_sub(sources.start) as u32;
        Row { logits: self, input: self.input, number, start: sources.start, len }
    }

    /// The spans of a row, if all of its tokens count.
    #[inline(always)]
    pub(super) fn spans_in_row(&self) -> u32 {
        (self.layout.shape.along as u32).div_ceil(SPAN as u32)
    }
}

/// One row of [`Logits`].
#[derive(Clone, Copy)]
pub(super) struct Row<'a> {
    pub logits: &'a Logits,
    input: Input,
    pub number: usize,
    /// Where the row starts in the input.
    start: usize,
    /// The tokens that count.
    pub len: u32,
}

impl Row<'_> {
    /// The same row, for a kernel that is compiled for its type of logits.
    #[inline(always)]
    pub fn of_type<T: Float>(self) -> Self {
        Self { input: Input { float_type: FloatType::of::<T>(), ..self.input }, ..self }
    }

    /// The score of one token, which is -inf if it is masked or lies beyond the row.
    #[inline(always)]
    pub fn score(self, token: u32) -> f32 {
        if token >= self.len || self.allowed(token) & 1 == 0 {
            return f32::NEG_INFINITY;
        }
        let seen = self.seen(token);
        if seen >> (token % 32) & 1 == 0 { self.logit(token) } else { self.penalised(token, seen) }
    }

    /// The logit of a token in the row.
    #[inline(always)]
    pub fn logit(self, token: u32) -> f32 {
        self.input.get(self.start + token as usize)
    }

    /// The [scores](Self::score) of the tokens of a group.
    #[inline(always)]
    pub fn scores(self, group: u32) -> [f32; GROUP] {
        const WHOLE_GROUP: u32 = (1 << GROUP) - 1;
        let first = group * GROUP as u32;
        if first >= self.len {
            return [f32::NEG_INFINITY; GROUP];
        }
        let in_row = WHOLE_GROUP >> (first + GROUP as u32).saturating_sub(self.len);
        let (allowed, seen) = (self.allowed(first) & in_row, self.seen(first));
        let mut scores = self.input.group(self.start + first as usize);

        let seen_in_group = seen as u32 >> (first % 32) & WHOLE_GROUP;
        if seen_in_group != 0 {
            for (item, score) in (0..).zip(&mut scores) {
                if seen_in_group >> item & 1 != 0 {
                    *score = self.penalised(first + item, seen);
                }
            }
        }
        if allowed != WHOLE_GROUP {
            scores = core::array::from_fn(|i| {
                select_unpredictable(allowed >> i & 1 != 0, scores[i], f32::NEG_INFINITY)
            });
        }
        scores
    }

    /// Starts to bring a group's logits into the cache.
    #[inline(always)]
    pub fn prefetch(self, group: u32) {
        self.input.prefetch(self.start + group as usize * GROUP);
    }

    /// The top-k of this row, unless that keeps every token.
    #[inline(always)]
    pub fn top_k(self) -> Option<u32> {
        Some(self.logits.settings.top_k.get(self.number)).filter(|k| (1..self.len).contains(k))
    }

    #[inline(always)]
    pub fn temperature(self) -> f32 {
        self.logits.settings.temperature.get(self.number)
    }

    /// The bits of the mask from `token` to the end of its word.
    #[inline(always)]
    fn allowed(self, token: u32) -> u32 {
        self.logits.mask.map_or(u32::MAX, |mask| mask[self.word_of(token)] >> (token % 32))
    }

    /// The word of the history's bitmap that has `token`.
    #[inline(always)]
    fn seen(self, token: u32) -> u64 {
        self.logits.seen.map_or(0, |seen| seen[self.word_of(token)])
    }

    #[inline(always)]
    fn word_of(self, token: u32) -> usize {
        let words_in_row = (self.logits.layout.shape.along as u32).div_ceil(32);
        self.number * words_in_row as usize + token as usize / 32
    }

    /// The score of a token that has been seen, given its word of the bitmap.
    #[inline(always)]
    fn penalised(self, token: u32, seen: u64) -> f32 {
        // SAFETY: each token that has been seen has a slot, which has been written.
        unsafe { self.logits.penalised.region().read(slot_of(seen, token)) }
    }
}

/// A token and its score as one integer. A higher score has a higher key, and among equal scores a lower id has.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Key(pub u64);

impl Key {
    /// The floor that leaves out only the scores of -inf.
    pub const ALL_POSSIBLE: Self = Self((!f32::MIN.to_bits() as u64) << 32);
    /// The bits that a [leader](Self::leader) leaves out.
    pub const BELOW_LEADER: u32 = 48;

    #[inline(always)]
    pub fn new(score: f32, token: u32) -> Self {
        // Adding 0 turns -0 into +0. A negative float grows in magnitude as it falls, so all of its bits are flipped.
        let bits = (score + 0.0).to_bits();
        let rank = bits ^ ((bits as i32 >> 31) as u32 | 1 << 31);
        Self(u64::from(rank) << 32 | u64::from(!token))
    }

    /// The floor that keeps every token with at least this score.
    #[inline(always)]
    pub fn floor_at(score: f32) -> Self {
        Self::new(score, u32::MAX)
    }

    #[inline(always)]
    pub fn score(self) -> f32 {
        let rank = (self.0 >> 32) as u32;
        f32::from_bits(rank ^ ((!rank as i32 >> 31) as u32 | 1 << 31))
    }

    #[inline(always)]
    pub fn token(self) -> u32 {
        !(self.0 as u32)
    }

    /// The top bits, which are all that is stored of the best key of a group.
    #[inline(always)]
    pub fn leader(self) -> u16 {
        (self.0 >> Self::BELOW_LEADER) as u16
    }
}

/// Turns scores into masses.
#[derive(Clone, Copy)]
pub(super) struct Weigher {
    /// The score whose mass is [`FULL_MASS`]. It is finite, and no score is higher.
    pub best: f32,
    /// The doublings of mass for each unit of score.
    pub slope: f32,
}

impl Weigher {
    /// A greedy row needs masses only for its log-probabilities, which are those of a temperature of 1.
    #[inline(always)]
    pub fn new(best: f32, temperature: f32) -> Self {
        let slope = if temperature > 0.0 { (LOG2_E / temperature).min(f32::MAX) } else { LOG2_E };
        Self { best, slope }
    }

    /// The base-2 logarithm of a score's probability over the best score's.
    #[inline(always)]
    pub fn exponent(self, score: f32) -> f32 {
        (score - self.best) * self.slope
    }

    #[inline(always)]
    pub fn mass(self, score: f32) -> u64 {
        let mass = math::exp2(self.exponent(score).min(0.0)) * FULL_MASS as f32;
        // SAFETY: the exponent is neither positive nor NaN, so the mass is from 0 to a full one. A cast with `as` would
        // spend six instructions on other values.
        unsafe { mass.to_int_unchecked() }
    }
}
