//! Which segments each method has to sort.
//!
//! Rows all go one way, so their places can be computed. Ragged segments are listed by [`list_segments`].
//! The order within a list depends on timing, and no result depends on it.

use super::long::Shape;
use super::{medium, short};
use crate::fault::Fault;
use crate::segments::{Cut, Segments};
use bytemuck::{Pod, Zeroable};
use core::ops::Range;
use cuda_device::atomic::AtomicOrdering::Relaxed;
use cuda_device::atomic::{DeviceAtomicU32, DeviceAtomicU64};
use cuda_device::ext::{LaunchConfig, shuffle_value};
use cuda_device::{kernel, launch_contract, thread, warp};

const THREADS: usize = 256;

/// The lists start with these words, which must be zeros: a flag for bad offsets, and each list's length.
pub const HEADER: usize = 4;
/// The longest segment on each list of segments that one block sorts.
pub const BLOCK_LISTS: [usize; 2] = [medium::MOST / 4, medium::MOST];
/// The list of tiles of long segments. An entry is a segment's number, and the tile's within it.
const TILES: usize = 2;

/// The words of all lists, for tiles of `tile_len`.
pub fn len(cut: Cut, tile_len: usize) -> usize {
    start(cut, TILES) + 2 * most_tiles(cut, tile_len)
}

/// The most tiles that long segments can have.
pub fn most_tiles(cut: Cut, tile_len: usize) -> usize {
    match cut.is_ragged() {
        true => cut.len / tile_len + most_longer_than(cut, medium::MOST),
        false => cut.segments * cut.width.div_ceil(tile_len),
    }
}

/// The most segments that can be longer than `len`.
#[inline(always)]
pub fn most_longer_than(cut: Cut, len: usize) -> usize {
    cut.segments.min(cut.len / (len + 1))
}

#[inline(always)]
fn start(cut: Cut, list: usize) -> usize {
    let room = |earlier, len| if list > earlier { most_longer_than(cut, len) } else { 0 };
    HEADER + room(0, short::MOST) + room(1, BLOCK_LISTS[0])
}

/// The launch of [`list_segments`].
pub fn config(cut: Cut) -> LaunchConfig {
    LaunchConfig::covering(cut.segments, THREADS)
}

/// Checks the offsets, and lists the segments that are not short. Bad offsets could make segments
/// overlap, so after one nothing at all is sorted.
#[kernel]
#[launch_contract(domain = 1, block = (THREADS, 1, 1), requires = (lists.len() >= HEADER, tile_len > 0))]
pub fn list_segments(
    cut: Cut,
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
    if len > medium::MOST {
        first_tile = append(TILES, len.div_ceil(tile_len));
    } else if len > short::MOST {
        let list = usize::from(len > BLOCK_LISTS[0]);
        put(start(cut, list) + append(list, 1), segment as u64);
    }
    // A segment can have very many tiles, so its whole warp lists them.
    let mut long = warp::ballot(len > medium::MOST);
    while long != 0 {
        let [segment, len, first_tile] =
            shuffle_value(u32::MAX, [segment, len, first_tile], long.trailing_zeros());
        let mut part = warp::lane_id() as usize;
        while part * tile_len < len {
            put(start(cut, TILES) + 2 * (first_tile + part), segment as u64);
            put(start(cut, TILES) + 2 * (first_tile + part) + 1, part as u64);
            part += 32;
        }
        long &= long - 1;
    }
}

/// The segments of a [`Job`](super::Job), by method.
#[derive(Clone, Copy)]
pub(super) struct Work<'a> {
    pub segments: Segments<'a>,
    /// As the host knows it, which fixes where each list starts.
    cut: Cut,
    lists: &'a [u64],
}

/// A part of a long segment.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Tile {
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
    pub fn new(cut: Cut, segments: Segments<'a>, lists: &'a [u64]) -> Self {
        Self { segments, cut, lists }
    }

    #[inline(always)]
    pub fn has_bad_offsets(&self) -> bool {
        self.word(0) != 0
    }

    /// How many segments one of the [`BLOCK_LISTS`] has.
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
            self.word(start(self.cut, list) + i)
        } else {
            i
        })
    }

    /// How many tiles the long segments have. None is empty, and those of a segment are adjacent.
    #[inline(always)]
    pub fn tiles(&self, shape: &Shape) -> usize {
        let (Cut { width, len, .. }, tiles) = (self.segments.cut, |len| shape.tiles(len));
        match self.cut.is_ragged() {
            true => self.listed(TILES),
            false if self.cut.segments == 1 => tiles(len),
            false => len / width.max(1) * tiles(width) + tiles(len % width.max(1)),
        }
    }

    /// One of those tiles.
    #[inline(always)]
    pub fn tile(&self, shape: &Shape, tile: usize) -> Tile {
        let tile_len = shape.tile_len;
        let (segment, part) = if self.cut.is_ragged() {
            let entry = start(self.cut, TILES) + 2 * tile;
            (self.word(entry), self.word(entry + 1))
        } else if self.cut.segments == 1 {
            (0, tile)
        } else {
            let in_row = shape.tiles(self.cut.width).max(1);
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
