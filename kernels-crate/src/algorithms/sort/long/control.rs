//! The counters in global memory that steer a long sort.
//!
//! No memory is handed out at run time. Long segments are disjoint, so a segment's position, divided by the least
//! length of a long one, names a slot for its counts that no other segment has.

use super::passes::Pass;
use crate::algorithms::sort::medium;
use crate::collective::DIGITS;
use core::ops::Range;
use cuda_device::atomic::AtomicOrdering::{Acquire, Relaxed, Release};
use cuda_device::atomic::DeviceAtomicU64;

/// The counters of the passes, and then the [`DigitCounts`] of each segment.
#[derive(Clone, Copy)]
pub struct Control<'a>(&'a [DeviceAtomicU64]);

impl<'a> Control<'a> {
    // The tickets of all passes, the count of finished tiles and the varying bytes have a cache line each.
    const FINISHED: usize = 16;
    const VARYING: usize = 32;
    const HEADER: usize = 48;

    /// The words for segments that start at `last_start` or before.
    pub(super) fn len(last_start: usize, key_size: usize) -> usize {
        Self::HEADER + DigitCounts::first_word(last_start, key_size) + key_size * DIGITS
    }

    #[inline(always)]
    pub fn new(words: &'a [DeviceAtomicU64]) -> Self {
        assert!(words.len() >= Self::HEADER);
        Self(words)
    }

    /// Notes that some segment has two different digits in each byte whose bit is set.
    #[inline(always)]
    pub fn note_varying(self, bytes: u32) {
        self.0[Self::VARYING].fetch_or(bytes.into(), Relaxed);
    }

    /// A bit for each byte that needs a pass.
    #[inline(always)]
    pub fn varying_bytes(self) -> u32 {
        self.0[Self::VARYING].load(Relaxed) as u32
    }

    /// The next tile of `pass`, which may be past the last.
    #[inline(always)]
    pub(super) fn draw(self, pass: Pass) -> u64 {
        self.0[pass.number() as usize % 8].fetch_add(1, Relaxed)
    }

    /// DigitCounts the `tiles` that this block has written, before its last barrier.
    #[inline(always)]
    pub(super) fn finish(self, pass: Pass, tiles: u32) {
        if pass.later() > 0 && tiles > 0 {
            self.0[Self::FINISHED].fetch_add(tiles.into(), Release);
        }
    }

    /// Waits for the `tiles` of each earlier pass. All those tiles have been drawn, by blocks that are running.
    #[inline(always)]
    pub(super) fn wait_for_earlier(self, pass: Pass, tiles: usize) {
        let earlier = u64::from(pass.number()) * tiles as u64;
        while earlier > 0 && self.0[Self::FINISHED].load(Acquire) < earlier {}
    }

    /// The counts of a long segment.
    #[inline(always)]
    pub fn counts<K>(self, segment: &Range<usize>) -> DigitCounts<'a> {
        let words =
            self.0.get(Self::HEADER + DigitCounts::first_word(segment.start, size_of::<K>())..);
        DigitCounts { words: words.unwrap_or(&[]), is_packed: segment.len() < 1 << 16 }
    }
}

/// How many keys of one segment have each digit, in each byte.
#[derive(Clone, Copy)]
pub struct DigitCounts<'a> {
    words: &'a [DeviceAtomicU64],
    /// Whether four counts share a word. Otherwise the shortest segments would need too much scratch.
    is_packed: bool,
}

impl DigitCounts<'_> {
    #[inline(always)]
    fn first_word(segment_start: usize, key_size: usize) -> usize {
        segment_start / medium::MAX_LEN * (key_size * DIGITS / 4)
    }

    #[inline(always)]
    pub fn add(self, byte: usize, digit: usize, count: u32) {
        if let (Some(word), shift) = self.locate(byte, digit) {
            word.fetch_add(u64::from(count) << shift, Relaxed);
        }
    }

    #[inline(always)]
    pub fn get(self, byte: usize, digit: usize) -> u64 {
        let (word, shift) = self.locate(byte, digit);
        let word = word.map_or(0, |word| word.load(Relaxed));
        if self.is_packed { word >> shift & 0xffff } else { word }
    }

    /// The word that holds a count, and the count's first bit in that word.
    #[inline(always)]
    fn locate(&self, byte: usize, digit: usize) -> (Option<&DeviceAtomicU64>, usize) {
        let i = byte * DIGITS + digit;
        let (word, shift) = if self.is_packed { (i / 4, i % 4 * 16) } else { (i, 0) };
        (self.words.get(word), shift)
    }
}
