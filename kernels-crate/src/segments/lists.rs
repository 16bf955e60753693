//! Which segments each method has to take.
//!
//! Rows all go one way, so their places can be computed. Ragged segments are listed by [`list_segments`].
//! The order within a list depends on timing, and no result depends on it.

use super::{Cut, Segments};
use crate::fault::Fault;
use bytemuck::{Pod, Zeroable};
use core::ops::Range;
use cuda_device::atomic::AtomicOrdering::Relaxed;
use cuda_device::atomic::{DeviceAtomicU32, DeviceAtomicU64};
use cuda_device::ext::{LaunchConfig, shuffle_value};
use cuda_device::{kernel, launch_contract, thread, warp};

const THREADS: usize = 256;
/// The list of tiles of long segments. An entry is a segment's number, and the tile's within it.
const TILES: usize = 2;

/// The lengths at which a primitive changes its method.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Limits {
    /// Segments up to this length are on no list.
    pub short: usize,
    /// The longest segment on each of two lists, whose segments take a block each. Longer ones are *long*,
    /// and are listed tile by tile.
    pub blocks: [usize; 2],
}

impl Limits {
    /// The lists start with these words, which must be zeros: a flag for bad offsets, and each list's length.
    pub const HEADER: usize = 4;

    /// Every segment is short or long.
    #[inline(always)]
    pub const fn without_blocks(short: usize) -> Self {
        Self { short, blocks: [short; 2] }
    }

    /// The launch of [`list_segments`], and the words of all lists.
    pub fn config(self, cut: Cut, tile_len: usize) -> (LaunchConfig, usize) {
        (
            LaunchConfig::covering(cut.segments, THREADS),
            self.start(cut, TILES) + 2 * self.most_tiles(cut, tile_len),
        )
    }

    /// The most tiles that long segments can have.
    pub fn most_tiles(self, cut: Cut, tile_len: usize) -> usize {
        match cut.is_ragged() {
            true => cut.len / tile_len + self.most_listed(cut, TILES),
            false => cut.segments * cut.width.div_ceil(tile_len),
        }
    }

    /// The most segments that can be on a list.
    #[inline(always)]
    pub fn most_listed(self, cut: Cut, list: usize) -> usize {
        let shorter = if list == 0 { self.short } else { self.blocks[list - 1] };
        cut.segments.min(cut.len / shorter.saturating_add(1))
    }

    #[inline(always)]
    fn start(self, cut: Cut, list: usize) -> usize {
        let room = |earlier| if list > earlier { self.most_listed(cut, earlier) } else { 0 };
        Self::HEADER + room(0) + room(1)
    }
}

/// Checks the offsets, and lists the segments that are not short. Bad offsets could make segments
/// overlap, so after one nothing at all is written.
#[kernel]
#[launch_contract(domain = 1, block = (THREADS, 1, 1), requires = (lists.len() >= Limits::HEADER, tile_len > 0))]
pub fn list_segments(
    cut: Cut,
    limits: Limits,
    offsets: &[u32],
    capacity: usize,
    count: &[u64],
    status: &[DeviceAtomicU32],
    tile_len: usize,
    lists: &[DeviceAtomicU64],
) {
    let segment = thread::index_1d().get();
    let segments = Segments::new(cut, offsets, capacity, count, status);
    let range = if segment < cut.segments { segments.get(segment) } else { Some(0..0) };
    if range.is_none() {
        lists[0].store(1, Relaxed);
        Fault::BadOffsets.report(status);
    }
    let len = range.map_or(0, |range| range.len());
    // Only overlapping segments can overfill a list.
    let put = |word: usize, value| lists.get(word).map_or((), |word| word.store(value, Relaxed));
    let append = |list: usize, entries| lists[1 + list].fetch_add(entries as u64, Relaxed) as usize;

    let mut first_tile = 0;
    if len > limits.blocks[1] {
        first_tile = append(TILES, len.div_ceil(tile_len));
    } else if len > limits.short {
        let list = usize::from(len > limits.blocks[0]);
        put(limits.start(cut, list) + append(list, 1), segment as u64);
    }
    // A segment can have very many tiles, so its whole warp lists them.
    let mut long = warp::ballot(len > limits.blocks[1]);
    while long != 0 {
        let [segment, len, first_tile] =
            shuffle_value(u32::MAX, [segment, len, first_tile], long.trailing_zeros());
        let mut part = warp::lane_id() as usize;
        while part * tile_len < len {
            put(limits.start(cut, TILES) + 2 * (first_tile + part), segment as u64);
            put(limits.start(cut, TILES) + 2 * (first_tile + part) + 1, part as u64);
            part += 32;
        }
        long &= long - 1;
    }
}

/// An array's segments, by method.
#[derive(Clone, Copy)]
pub(crate) struct Work<'a> {
    pub segments: Segments<'a>,
    /// As the host knows it, which fixes where each list starts.
    cut: Cut,
    limits: Limits,
    lists: &'a [u64],
}

/// A part of a long segment.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Tile {
    pub start: usize,
    segment_start: usize,
    segment_end: usize,
    pub len: u32,
    /// Bit 0 if it is the first of its segment, and bit 1 if it is the last.
    ends: u32,
}

impl Tile {
    #[inline(always)]
    pub fn segment(&self) -> Range<usize> {
        self.segment_start..self.segment_end
    }

    #[inline(always)]
    pub fn is_first(&self) -> bool {
        self.ends & 1 != 0
    }

    #[inline(always)]
    pub fn is_last(&self) -> bool {
        self.ends & 2 != 0
    }
}

impl<'a> Work<'a> {
    #[inline(always)]
    pub fn new(cut: Cut, limits: Limits, segments: Segments<'a>, lists: &'a [u64]) -> Self {
        Self { segments, cut, limits, lists }
    }

    #[inline(always)]
    pub fn has_bad_offsets(&self) -> bool {
        self.word(0) != 0
    }

    /// How many segments one of the lists has.
    #[inline(always)]
    pub fn listed(&self, list: usize) -> usize {
        match self.cut.is_ragged() {
            true if self.has_bad_offsets() => 0,
            true => self.word(1 + list),
            false => self.cut.segments,
        }
    }

    /// One of those segments.
    #[inline(always)]
    pub fn segment(&self, list: usize, i: usize) -> Range<usize> {
        self.segments.range(if self.cut.is_ragged() {
            self.word(self.limits.start(self.cut, list) + i)
        } else {
            i
        })
    }

    /// How many tiles of `2^tile_bits` the long segments have. None is empty, and those of a segment are adjacent.
    #[inline(always)]
    pub fn tiles(&self, tile_bits: u32) -> usize {
        let (Cut { width, len, .. }, tiles) = (self.segments.cut, |len| tiles_in(len, tile_bits));
        match self.cut.is_ragged() {
            true => self.listed(TILES),
            false if self.cut.segments == 1 => tiles(len),
            false => len / width.max(1) * tiles(width) + tiles(len % width.max(1)),
        }
    }

    /// One of those tiles.
    #[inline(always)]
    pub fn tile(&self, tile_bits: u32, tile: usize) -> Tile {
        let tile_len = 1 << tile_bits;
        let (segment, part) = if self.cut.is_ragged() {
            let entry = self.limits.start(self.cut, TILES) + 2 * tile;
            (self.word(entry), self.word(entry + 1))
        } else if self.cut.segments == 1 {
            (0, tile)
        } else {
            let in_row = tiles_in(self.cut.width, tile_bits).max(1);
            (tile / in_row, tile % in_row)
        };
        let Range { start: segment_start, end: segment_end } = self.segments.range(segment);
        let start = segment_start + part * tile_len;
        let ends = u32::from(part == 0) | u32::from(segment_end - start <= tile_len) << 1;
        Tile {
            start,
            segment_start,
            segment_end,
            len: (segment_end - start).min(tile_len) as u32,
            ends,
        }
    }

    #[inline(always)]
    fn word(&self, i: usize) -> usize {
        self.lists.get(i).map_or(0, |&word| word as usize)
    }
}

#[inline(always)]
fn tiles_in(len: usize, tile_bits: u32) -> usize {
    (len + ((1 << tile_bits) - 1)) >> tile_bits
}
