//! The global memory through which the blocks of a long sort work together.
//!
//! Nothing is handed out at run time. Long segments are disjoint, and so are their whole tiles, so the
//! position of each, over its least length, names a slot that no other has.

use super::passes::Pass;
use super::{BLOCKS, THREADS, items};
use crate::collective::DIGITS;
use crate::segments::{Cut, Tile};
use crate::sort::{Job, LIMITS, medium};
use bytemuck::{Pod, Zeroable};
use core::ops::Range;
use cuda_device::atomic::AtomicOrdering::{Acquire, Relaxed, Release};
use cuda_device::atomic::DeviceAtomicU64;

/// With shorter tiles, the look-back takes longer than the blocks that they add can save.
const SHORTEST_TILE: usize = 2048;
/// The earlier tiles that a look-back reads at once.
const WINDOW: usize = 3;

/// How a sort's long segments are cut into tiles.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Shape {
    /// The keys in each tile but a segment's last: a power of two.
    pub tile_len: usize,
    pub(in crate::sort) tile_bits: usize,
    /// The blocks that share them out.
    pub blocks: usize,
    /// The bytes in a value between passes. Positions have 4 if that is enough, and widen at the end.
    pub(super) value_size: u32,
    /// Bit 0 for the keys and bit 1 for the values: whether they move between two spare buffers.
    pub(super) has_two_spares: u32,
}

impl Shape {
    /// Tiles of `K` are as long as still gives each of the device's multiprocessors one.
    pub fn new<K>(job: &Job, processors: usize) -> Self {
        let narrows = job.has_positions != 0 && job.value_size == 8 && job.cut.width <= 1 << 32;
        let value_size = if narrows { 4 } else { job.value_size };
        let share = job.cut.len.div_ceil(processors).next_power_of_two();
        let longest = if value_size == 8 { items::<u64>() } else { items::<K>() } * THREADS;
        let tile_len = share.clamp(SHORTEST_TILE, longest);
        let blocks = LIMITS.most_tiles(job.cut, tile_len).min(processors * BLOCKS);
        let two = u32::from(job.writes_keys == 0) | u32::from(narrows) << 1;
        Self {
            tile_len,
            tile_bits: tile_len.ilog2() as usize,
            blocks,
            value_size,
            has_two_spares: if size_of::<K>() > 2 { two } else { 0 },
        }
    }

    /// The spare keys, and the spare bytes for values, that two passes or more need.
    pub fn spare_lens(&self, job: &Job) -> (usize, usize) {
        let len = |column: u32| job.capacity << (self.has_two_spares >> column & 1);
        (len(0), len(1) * self.value_size as usize)
    }

    /// The words of a `Control`, which must start as zeros.
    pub fn control_len<K>(cut: Cut) -> usize {
        let last_start = if cut.is_ragged() { cut.len } else { cut.len - cut.width };
        Control::HEADER + Counts::first_word::<K>(last_start) + size_of::<K>() * DIGITS
    }

    /// The words of the `Statuses`.
    pub fn statuses_len(&self, cut: Cut) -> usize {
        (cut.len / self.tile_len + WINDOW) * DIGITS
    }
}

/// The counters of the passes, and then the [`Counts`] of each segment.
#[derive(Clone, Copy)]
pub struct Control<'a>(&'a [DeviceAtomicU64]);

impl<'a> Control<'a> {
    // A cache line each for the tickets of all passes, their finished tiles, and the varying bytes.
    const FINISHED: usize = 16;
    const VARYING: usize = 32;
    const HEADER: usize = 48;

    #[inline(always)]
    pub fn new(words: &'a [DeviceAtomicU64]) -> Self {
        assert!(words.len() >= Self::HEADER);
        Self(words)
    }

    /// Notes that some segment has two different digits in this byte.
    #[inline(always)]
    pub fn note_varying(self, bytes: u32) {
        self.0[Self::VARYING].fetch_or(bytes.into(), Relaxed);
    }

    #[inline(always)]
    pub fn varying_bytes(self) -> u32 {
        self.0[Self::VARYING].load(Relaxed) as u32
    }

    /// The next tile of `pass`, which may be past the last.
    #[inline(always)]
    pub(super) fn draw(self, pass: Pass) -> u64 {
        self.0[pass.number() as usize % 8].fetch_add(1, Relaxed)
    }

    /// Counts the `tiles` that this block has written, before its last barrier.
    #[inline(always)]
    pub(super) fn finish(self, pass: Pass, tiles: u32) {
        if pass.later() > 0 && tiles > 0 {
            self.0[Self::FINISHED].fetch_add(tiles.into(), Release);
        }
    }

    /// Waits for the `tiles` of each earlier pass. All have been drawn, by blocks that are running.
    #[inline(always)]
    pub(super) fn wait_for_earlier(self, pass: Pass, tiles: usize) {
        let earlier = u64::from(pass.number()) * tiles as u64;
        while earlier > 0 && self.0[Self::FINISHED].load(Acquire) < earlier {}
    }

    #[inline(always)]
    pub fn counts<K>(self, segment: &Range<usize>) -> Counts<'a> {
        let words = self.0.get(Self::HEADER + Counts::first_word::<K>(segment.start)..);
        Counts { words: words.unwrap_or(&[]), is_packed: segment.len() < 1 << 16 }
    }
}

/// How many keys of one segment have each digit, in each byte.
#[derive(Clone, Copy)]
pub struct Counts<'a> {
    words: &'a [DeviceAtomicU64],
    /// Whether four counts share a word. Otherwise the shortest segments would need too much.
    is_packed: bool,
}

impl Counts<'_> {
    #[inline(always)]
    fn first_word<K>(segment_start: usize) -> usize {
        segment_start / medium::MOST * (size_of::<K>() * DIGITS / 4)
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

    #[inline(always)]
    fn locate(&self, byte: usize, digit: usize) -> (Option<&DeviceAtomicU64>, usize) {
        let i = byte * DIGITS + digit;
        let (word, shift) = if self.is_packed { (i / 4, i % 4 * 16) } else { (i, 0) };
        (self.words.get(word), shift)
    }
}

/// For each tile that another follows, a word for each digit: what later tiles know of it.
#[derive(Clone, Copy)]
pub struct Statuses<'a> {
    words: &'a [DeviceAtomicU64],
    tile_bits: u32,
}

/// A word's top byte is its stage: 0 before the first pass, and then two stages for each.
const STAGE_SHIFT: u32 = 56;

impl<'a> Statuses<'a> {
    #[inline(always)]
    pub fn new(words: &'a [DeviceAtomicU64], shape: Shape) -> Self {
        Self { words, tile_bits: shape.tile_bits as u32 }
    }

    #[inline(always)]
    pub(in crate::sort) fn clear(self, tile: &Tile, digit: usize) {
        self.publish(tile, digit, 0, 0);
    }

    /// Tells how many of the tile's keys have `digit`.
    #[inline(always)]
    pub(super) fn publish_count(self, tile: &Tile, pass: Pass, digit: usize, count: u32) {
        self.publish(tile, digit, 2 * pass.number() + 1, count.into());
    }

    /// Tells where in the output the tile's keys with `digit` end.
    #[inline(always)]
    pub(super) fn publish_end(self, tile: &Tile, pass: Pass, digit: usize, end: u64) {
        self.publish(tile, digit, 2 * pass.number() + 2, end);
    }

    /// Where the keys with `digit` start, for a tile that is not its segment's first. It adds up the
    /// counts of earlier tiles, back to one that knows its end.
    ///
    /// # Safety
    /// The words have the [length](Shape::statuses_len) for this sort.
    #[inline(always)]
    pub(super) unsafe fn look_back(self, tile: &Tile, pass: Pass, digit: usize) -> u64 {
        let (mut word, mut start, counted) = (self.word(tile, digit), 0, 2 * pass.number() + 1);
        loop {
            let load = |back: usize| {
                // SAFETY: slots start after a window's room. What precedes the segment's is not used.
                unsafe { self.words.get_unchecked(word - (back + 1) * DIGITS) }.load(Relaxed)
            };
            let window: [u64; WINDOW] = core::array::from_fn(load);
            let (mut goes_on, mut has_ended) = (true, false);
            for &status in &window {
                let stage = (status >> STAGE_SHIFT) as u32;
                if goes_on & (stage >= counted) {
                    (word, start) = (word - DIGITS, start + status % (1 << STAGE_SHIFT));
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
    fn publish(self, tile: &Tile, digit: usize, stage: u32, value: u64) {
        if let Some(word) = self.words.get(self.word(tile, digit)).filter(|_| !tile.is_last()) {
            word.store(u64::from(stage) << STAGE_SHIFT | value, Relaxed);
        }
    }

    #[inline(always)]
    fn word(self, tile: &Tile, digit: usize) -> usize {
        ((tile.start >> self.tile_bits) + WINDOW) * DIGITS + digit
    }
}
