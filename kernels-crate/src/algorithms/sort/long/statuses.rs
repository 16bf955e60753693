//! The decoupled look-back of a long sort (Merrill and Garland, 2016), with a chain for each digit.
//!
//! A tile first publishes how many keys it has with a digit, and later where in the output they end. Counts are
//! integers, so it does not matter which of the two a later tile finds.
//!
//! Only a whole tile is followed by another. Whole tiles are disjoint, so a tile's position, divided by its length,
//! names a slot that no other has.

use super::passes::Pass;
use crate::algorithms::schedule::SegmentTile;
use crate::collective::DIGITS;
use crate::tuning::sort::long::LOOK_BACK_WINDOW as WINDOW;
use cuda_device::atomic::AtomicOrdering::Relaxed;
use cuda_device::atomic::DeviceAtomicU64;

/// A word's top byte is its stage: 0 before the first pass, and then two stages for each pass.
const STAGE_SHIFT: u32 = 56;

/// What later tiles know of each tile: a word for each digit.
#[derive(Clone, Copy)]
pub struct TileStatuses<'a> {
    words: &'a [DeviceAtomicU64],
    tile_bits: u32,
}

impl<'a> TileStatuses<'a> {
    /// The words for an array of `keys` keys.
    pub(super) fn len(keys: usize, tile_bits: u32) -> usize {
        ((keys >> tile_bits) + WINDOW) * DIGITS
    }

    #[inline(always)]
    pub fn new(words: &'a [DeviceAtomicU64], tile_bits: u32) -> Self {
        Self { words, tile_bits }
    }

    /// Makes a word ready for the first pass.
    #[inline(always)]
    pub(crate) fn clear(self, tile: &SegmentTile, digit: usize) {
        self.publish(tile, digit, 0, 0);
    }

    /// Tells how many of the tile's keys have `digit`.
    #[inline(always)]
    pub(super) fn publish_count(self, tile: &SegmentTile, pass: Pass, digit: usize, count: u32) {
        self.publish(tile, digit, counted_stage(pass), count.into());
    }

    /// Tells where in the output the tile's keys with `digit` end.
    #[inline(always)]
    pub(super) fn publish_end(self, tile: &SegmentTile, pass: Pass, digit: usize, end: u64) {
        self.publish(tile, digit, counted_stage(pass) + 1, end);
    }

    /// Where in the output the tile's keys with `digit` start. It adds up the counts of earlier tiles, back to one
    /// that knows its end.
    ///
    /// # Safety
    /// The words have the [length](Self::len) for this sort, and the tile is not its segment's first.
    #[inline(always)]
    pub(super) unsafe fn look_back(self, tile: &SegmentTile, pass: Pass, digit: usize) -> u64 {
        let counted = counted_stage(pass);
        let mut word = self.word(tile, digit);
        let mut start = 0;
        loop {
            let load = |back: usize| {
                // SAFETY: the search ends at the segment's first tile, and a window's room precedes the first slot.
                unsafe { self.words.get_unchecked(word - (back + 1) * DIGITS) }.load(Relaxed)
            };
            let window: [u64; WINDOW] = core::array::from_fn(load);
            // The window is of use up to the first tile that is not ready, or that knows its end.
            let mut goes_on = true;
            let mut has_ended = false;
            for &status in &window {
                let stage = (status >> STAGE_SHIFT) as u32;
                if goes_on & (stage >= counted) {
                    word -= DIGITS;
                    start += status % (1 << STAGE_SHIFT);
                    has_ended = stage > counted;
                }
                goes_on &= stage == counted;
            }
            if has_ended {
                return start;
            }
        }
    }

    #[inline(always)]
    fn publish(self, tile: &SegmentTile, digit: usize, stage: u32, value: u64) {
        if let Some(word) = self.words.get(self.word(tile, digit)).filter(|_| !tile.is_last()) {
            word.store(u64::from(stage) << STAGE_SHIFT | value, Relaxed);
        }
    }

    #[inline(always)]
    fn word(self, tile: &SegmentTile, digit: usize) -> usize {
        ((tile.start >> self.tile_bits) + WINDOW) * DIGITS + digit
    }
}

/// The stage of a word that holds a count of this pass. In the next stage, the word holds an end.
#[inline(always)]
fn counted_stage(pass: Pass) -> u32 {
    2 * pass.number() + 1
}
