//! Which segments each method has to take.
//!
//! The best way to sort or scan a segment depends on its length. A *short* one takes a warp or less, a *medium*
//! one takes a block, and a *long* one is cut into tiles that take a block each.
//!
//! All rows have one length, so they go one way, and a block can compute where its work lies. Ragged segments are
//! first put on lists by [`list_segments`]. The order within a list depends on timing, and no result depends on it.

use crate::array::{Fault, Layout, Segments, Shape};
use bytemuck::{Pod, Zeroable};
use core::ops::Range;
use cuda_device::atomic::AtomicOrdering::Relaxed;
use cuda_device::atomic::DeviceAtomicU64;
use cuda_device::ext::{LaunchConfig, Slice, handle, shuffle_value};
use cuda_device::{kernel, launch_contract, thread, warp};

/// The threads of a block of [`list_segments`]. A lone block clears the header itself, so a large one saves that launch
/// more often.
pub const THREADS: usize = 1024;
/// The most tiles that the lane of a long segment lists alone.
const FEW_TILES: usize = 8;

/// The lists lie in one buffer, after this many words that start as zeros: a flag for bad offsets, and then the
/// length of each list.
pub const HEADER: usize = 4;
const BAD_OFFSETS: usize = 0;
const FIRST_LENGTH: usize = 1;
/// Lists 0 and 1 hold the numbers of medium segments. This one holds the tiles of long segments, each as two words:
/// the number of its segment, and its own number within that.
const TILE_LIST: usize = 2;

/// The lengths at which a primitive changes its method.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Limits {
    /// The longest short segment. Those are on no list.
    pub short: usize,
    /// The longest segment on each of the two lists of medium ones.
    pub medium: [usize; 2],
}

impl Limits {
    /// The limits of a primitive for which every segment is short or long.
    #[inline(always)]
    pub const fn without_medium(short: usize) -> Self {
        Self { short, medium: [short; 2] }
    }

    /// The words of the header and of all lists.
    pub fn lists_len(self, shape: Shape, tile_len: usize) -> usize {
        self.start(shape, TILE_LIST) + 2 * self.most_tiles(shape, tile_len)
    }

    /// The most tiles that the long segments can have.
    pub fn most_tiles(self, shape: Shape, tile_len: usize) -> usize {
        match shape.is_ragged() {
            // Each long segment can end in a tile that is not full.
            true => shape.len / tile_len + self.most_listed(shape, TILE_LIST),
            false => shape.outer * shape.along.div_ceil(tile_len),
        }
    }

    /// The most segments that can be on a list.
    #[inline(always)]
    pub fn most_listed(self, shape: Shape, list: usize) -> usize {
        let too_short = if list == 0 { self.short } else { self.medium[list - 1] };
        if list < TILE_LIST && self.medium[list] == too_short {
            return 0;
        }
        shape.outer.min(shape.len / too_short.saturating_add(1))
    }

    /// The word at which each list starts.
    pub fn starts(self, shape: Shape) -> [usize; 3] {
        core::array::from_fn(|list| self.start(shape, list))
    }

    /// The word at which a list starts.
    #[inline(always)]
    fn start(self, shape: Shape, list: usize) -> usize {
        let room = |earlier| if list > earlier { self.most_listed(shape, earlier) } else { 0 };
        HEADER + room(0) + room(1)
    }
}

/// Where one list of ragged segments lies. The host finds it, which spares a small kernel some long divisions.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct ListPlace {
    list: usize,
    start: usize,
}

impl ListPlace {
    /// The place of the `list` with this number.
    pub fn new(limits: Limits, shape: Shape, list: usize) -> Self {
        Self { list, start: limits.start(shape, list) }
    }

    /// The place of the list of tiles.
    pub fn of_tiles(limits: Limits, shape: Shape) -> Self {
        Self::new(limits, shape, TILE_LIST)
    }

    /// The `WORDS` words of entry `i`, if the list has that entry and the offsets are good.
    #[inline(always)]
    pub fn entry<const WORDS: usize>(self, lists: &[u64], i: usize) -> Option<[usize; WORDS]> {
        let word = |i: usize| if i < lists.len() { lists[i] as usize } else { 0 };
        let is_listed = are_offsets_good(lists) & (i < word(FIRST_LENGTH + self.list));
        is_listed.then(|| core::array::from_fn(|part| word(self.start + WORDS * i + part)))
    }
}

/// Whether [`list_segments`] found nothing wrong with the offsets.
#[inline(always)]
pub fn are_offsets_good(lists: &[u64]) -> bool {
    lists.len() >= HEADER && lists[BAD_OFFSETS] == 0
}

/// The launch of [`list_segments`]: a thread for each segment.
pub fn config(shape: Shape) -> LaunchConfig {
    LaunchConfig::covering(shape.outer.max(1), THREADS)
}

/// Checks the offsets, and lists the segments that are not short. Bad offsets could make segments overlap, so they
/// set a flag that stops the later kernels from writing anything.
///
/// The lists have these [`starts`](Limits::starts), and a tile has `2^tile_bits` elements. Their header must be zeros,
/// unless the launch has one block.
#[kernel]
#[handle]
#[launch_contract(domain = 1, block = (THREADS, 1, 1), requires = (lists.len() >= HEADER, tile_bits < 64))]
pub fn list_segments(
    layout: Layout,
    limits: Limits,
    starts: [usize; 3],
    tile_bits: u32,
    lists: &[DeviceAtomicU64],
) {
    let segment = thread::index_1d().get();
    let segments = layout.segments();
    let range = if segment < layout.shape.outer { segments.get(segment) } else { Some(0..0) };
    if thread::gridDim_x() == 1 {
        if segment < HEADER {
            lists[segment].store(0, Relaxed);
        }
        thread::sync_threads();
    }
    if range.is_none() {
        lists[BAD_OFFSETS].store(1, Relaxed);
        layout.status().report(Fault::BadOffsets);
    }
    let len = range.map_or(0, |range| range.len());

    let reserve = |list: usize, entries: usize| {
        lists[FIRST_LENGTH + list].fetch_add(entries as u64, Relaxed) as usize
    };
    // Only overlapping segments can overfill a list, and then no kernel reads it.
    let write = |word: usize, value: usize| {
        if let Some(word) = lists.get(word) {
            word.store(value as u64, Relaxed);
        }
    };
    let write_tile = |first_entry: usize, segment: usize, tile: usize| {
        write(starts[TILE_LIST] + 2 * (first_entry + tile), segment);
        write(starts[TILE_LIST] + 2 * (first_entry + tile) + 1, tile);
    };

    let tiles = if len > limits.medium[1] { tiles_in(len, tile_bits) } else { 0 };
    let first_entry = if tiles > 0 { reserve(TILE_LIST, tiles) } else { 0 };
    if tiles == 0 && len > limits.medium[0] {
        write(starts[1] + reserve(1, 1), segment);
    } else if tiles == 0 && len > limits.short {
        write(starts[0] + reserve(0, 1), segment);
    }
    if tiles <= FEW_TILES {
        (0..tiles).for_each(|tile| write_tile(first_entry, segment, tile));
    }

    // The whole warp lists the tiles of a segment that has many, for one such lane after another.
    let mut long_lanes = warp::ballot(tiles > FEW_TILES);
    while long_lanes != 0 {
        let [segment, tiles, first_entry] =
            shuffle_value(u32::MAX, [segment, tiles, first_entry], long_lanes.trailing_zeros());
        let mut tile = warp::lane_id() as usize;
        while tile < tiles {
            write_tile(first_entry, segment, tile);
            tile += 32;
        }
        long_lanes &= long_lanes - 1;
    }
}

/// The segments of an array, by the method that takes them.
#[derive(Clone, Copy)]
pub(crate) struct Schedule {
    pub segments: Segments,
    /// The shape before a count cut it short, which fixes where each list starts.
    listed_shape: Shape,
    limits: Limits,
    lists: Slice<u64>,
}

/// A tile of a long segment.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct SegmentTile {
    /// The position in the array of its first element.
    pub start: usize,
    segment_start: usize,
    segment_end: usize,
    pub len: u32,
    /// Bit 0 is set if it is the first tile of its segment, and bit 1 if it is the last.
    ends: u32,
}

impl SegmentTile {
    /// The positions of its whole segment.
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

impl Schedule {
    /// `lists` are those that [`list_segments`] wrote for these `limits`. For rows they are empty.
    #[inline(always)]
    pub fn new(layout: Layout, limits: Limits, lists: Slice<u64>) -> Self {
        Self { segments: layout.segments(), listed_shape: layout.shape, limits, lists }
    }

    #[inline(always)]
    pub fn has_bad_offsets(&self) -> bool {
        self.word(BAD_OFFSETS) != 0
    }

    /// How many entries one of the lists has. Every list counts as holding all rows.
    #[inline(always)]
    pub fn listed(&self, list: usize) -> usize {
        match self.listed_shape.is_ragged() {
            true if self.has_bad_offsets() => 0,
            true => self.word(FIRST_LENGTH + list),
            false => self.listed_shape.outer,
        }
    }

    /// The positions of segment number `i` on a list of medium ones.
    #[inline(always)]
    pub fn medium_segment(&self, list: usize, i: usize) -> Range<usize> {
        self.segments.range(match self.listed_shape.is_ragged() {
            true => self.word(self.limits.start(self.listed_shape, list) + i),
            false => i,
        })
    }

    /// The number of the ragged segment that is entry `i` on a list of medium ones.
    #[inline(always)]
    pub fn medium_segment_number(&self, list: usize, i: usize) -> usize {
        self.word(self.limits.start(self.listed_shape, list) + i)
    }

    /// The number of the ragged segment that a tile belongs to.
    #[inline(always)]
    pub fn tile_segment_number(&self, tile: usize) -> usize {
        self.word(self.limits.start(self.listed_shape, TILE_LIST) + 2 * tile)
    }

    /// How many tiles of `2^tile_bits` elements the long segments have. No tile is empty, and those of one segment
    /// have adjacent numbers.
    #[inline(always)]
    pub fn tiles(&self, tile_bits: u32) -> usize {
        let Shape { outer, along, len, .. } = self.segments.shape;
        let tiles = |len| tiles_in(len, tile_bits);
        match self.listed_shape.is_ragged() {
            true => self.listed(TILE_LIST),
            // A flat array is spared the division.
            false if outer == 1 => tiles(len),
            false => len / along.max(1) * tiles(along) + tiles(len % along.max(1)),
        }
    }

    /// The number of the segment that one of those tiles belongs to, and the tile's own number within that.
    #[inline(always)]
    pub fn locate(&self, tile_bits: u32, tile: usize) -> (usize, usize) {
        let shape = self.listed_shape;
        if shape.is_ragged() {
            let entry = self.limits.start(shape, TILE_LIST) + 2 * tile;
            (self.word(entry), self.word(entry + 1))
        } else if shape.outer == 1 {
            (0, tile)
        } else {
            let tiles_in_row = tiles_in(shape.along, tile_bits).max(1);
            (tile / tiles_in_row, tile % tiles_in_row)
        }
    }

    /// One of those tiles.
    #[inline(always)]
    pub fn tile(&self, tile_bits: u32, tile: usize) -> SegmentTile {
        let (segment, tile_in_segment) = self.locate(tile_bits, tile);
        let Range { start: segment_start, end: segment_end } = self.segments.range(segment);
        let tile_len = 1 << tile_bits;
        let start = segment_start + tile_in_segment * tile_len;
        let left = segment_end - start;
        let ends = u32::from(tile_in_segment == 0) | u32::from(left <= tile_len) << 1;
        SegmentTile { start, segment_start, segment_end, len: left.min(tile_len) as u32, ends }
    }

    #[inline(always)]
    fn word(&self, i: usize) -> usize {
        self.lists.get(i).map_or(0, |&word| word as usize)
    }
}

/// This block's run of the tiles, if the blocks share `tiles` of them evenly.
#[inline(always)]
pub(crate) fn own_share(tiles: usize) -> Range<usize> {
    let share = tiles.div_ceil(thread::gridDim_x().max(1) as usize);
    let start = thread::blockIdx_x() as usize * share;
    start..tiles.min(start + share)
}

#[inline(always)]
fn tiles_in(len: usize, tile_bits: u32) -> usize {
    (len + ((1 << tile_bits) - 1)) >> tile_bits
}
