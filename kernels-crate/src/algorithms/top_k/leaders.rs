//! The *leader* of each group of adjacent keys, which is the lowest rank in it. This is the one read of the whole
//! input, and it writes one element for each group.
//!
//! The leaders of rows are rows. The leaders of ragged segments are ragged segments, whose offsets need no scan: see
//! `Grouping::first_leader`.

use super::{Listing, block};
use crate::array::{Layout, Offsets, Shape};
use crate::collective::{Tile, pairwise, warp};
use crate::element::{Collation, Element, Native, Rank};
use crate::instances;
use crate::tuning::top_k::leaders::{
    LOADS, MIN_GROUP_LEN, MIN_RAGGED_GROUP_LEN, THREADS, TILES_PER_ENTRY, blocks,
};
use cuda_device::ext::{LaunchConfig, Region, Slice, SliceMut, Vector, handle, shuffle_xor_value};
use cuda_device::{DisjointSlice, kernel, launch_bounds, launch_contract, thread};

/// One lane's share of its warp's keys.
type WarpKeys<K> = Tile<K, 32, LOADS>;

/// Some keys in groups, and where the groups' leaders go.
#[repr(C)]
pub struct Grouping<K> {
    /// The keys.
    pub keys: Slice<K>,
    /// The order of the keys.
    pub collation: Collation,
    /// The segments. Each starts a new group.
    pub layout: Layout,
    /// The keys in a group, as [`group_len`] chose.
    pub group_len: u32,
    /// The rank of each leader, in the shape that [`shape_of_leaders`] gives.
    pub leaders: SliceMut<K>,
}

impl<K> Grouping<K> {
    /// Where the leaders start of the ragged segment with this number and this first key. That leaves each segment a
    /// place for each of its groups, and perhaps one more.
    #[inline(always)]
    fn first_leader(&self, segment: usize, start: usize) -> usize {
        (start >> self.group_len.trailing_zeros()) + segment
    }
}

/// The length of a group that leaves the least to select from, unless groups would not pay. It is a power of two.
pub fn group_len(shape: Shape, k: usize, key_size: usize) -> Option<usize> {
    let balanced = |len: usize| 1 << (len / k).max(1).ilog2().div_ceil(2);
    let min_len = MIN_GROUP_LEN.max(16 / key_size);
    let len: usize = if shape.is_ragged() {
        // One block must be able to hold a segment's `k` groups.
        let max_len = 1 << (block::MAX_LEN / k).checked_ilog2()?;
        min_len.max(MIN_RAGGED_GROUP_LEN).max(balanced(shape.len / shape.outer)).min(max_len)
    } else {
        balanced(shape.along)
    };
    (len >= min_len).then_some(len.min(tile_len(key_size)))
}

/// The shape of the leaders of an array.
pub fn shape_of_leaders(shape: Shape, group_len: usize) -> Shape {
    if !shape.is_ragged() {
        return Shape::rows(shape.outer, shape.along.div_ceil(group_len));
    }
    Shape::ragged(shape.outer, shape.len / group_len + shape.outer, Offsets::U64)
}

/// The keys that a warp holds at once.
#[inline(always)]
const fn tile_len(key_size: usize) -> usize {
    32 * LOADS * 16 / key_size
}

/// The keys of a ragged segment that one entry of the list stands for.
#[inline(always)]
pub const fn entry_len(key_size: usize) -> usize {
    TILES_PER_ENTRY * tile_len(key_size)
}

/// The launch of [`find_leaders`]: a warp for each tile.
pub fn config(rows: Shape, key_size: usize) -> LaunchConfig {
    LaunchConfig::covering(32 * rows.outer * rows.along.div_ceil(tile_len(key_size)), THREADS)
}

/// The launch of [`place_leaders`]: a thread for each segment.
pub fn placing_config(shape: Shape) -> LaunchConfig {
    LaunchConfig::covering(shape.outer, THREADS)
}

/// The launch of [`find_listed_leaders`]: a warp for each entry that the list can have.
pub fn listed_config(entries: usize) -> LaunchConfig {
    LaunchConfig::covering(32 * entries, THREADS)
}

/// Writes a row of leaders for each row of keys. A group past the count gets the highest rank.
///
/// # Safety
/// The grouping is as its fields say, and the launch is the [`config`] of its rows.
#[kernel]
#[handle(instances::widths!())]
#[launch_bounds(THREADS, blocks(size_of::<K>()))]
#[launch_contract(domain = 1, block = (THREADS, 1, 1))]
pub unsafe fn find_leaders<K: Element>(grouping: Grouping<K>) {
    let Shape { outer: rows, along: width, .. } = grouping.layout.shape;
    let tiles_in_row = width.div_ceil(WarpKeys::<K>::LEN).max(1);
    let warp = warp::number_in_grid(THREADS);
    let row = warp / tiles_in_row;
    if row >= rows {
        return;
    }
    let keys = grouping.keys.get(grouping.layout.segments().row_sources(row)).unwrap_or(&[]);
    let groups_in_row =
        (width + grouping.group_len as usize - 1) >> grouping.group_len.trailing_zeros();
    let out = grouping.leaders.region().skip(row * groups_in_row);
    // SAFETY: the row has a leader for each group of its width, and each tile has one warp.
    unsafe { write_leaders(&grouping, keys, warp % tiles_in_row, width, out) };
}

/// Writes the offsets of the leaders of ragged segments, and gives the highest rank to each segment's last place, which
/// may have no group. After bad offsets, all segments of leaders are empty.
///
/// # Safety
/// The grouping is as its fields say, and the listing is for its layout. There is one more of the `offsets` than there
/// are segments.
#[kernel]
#[handle(instances::widths!())]
#[launch_contract(domain = 1, block = (256, 1, 1))]
pub unsafe fn place_leaders<K: Element>(
    grouping: Grouping<K>,
    listing: Listing,
    offsets: DisjointSlice<u64>,
) {
    let schedule = listing.schedule(grouping.layout);
    let segment = thread::index_1d().get();
    if segment >= grouping.layout.shape.outer {
        return;
    }
    let mut places = 0..0;
    if !schedule.has_bad_offsets() {
        let keys = schedule.segments.range(segment);
        places = grouping.first_leader(segment, keys.start)
            ..grouping.first_leader(segment + 1, keys.end);
        // SAFETY: good offsets give each segment at least one place among the leaders, and no two segments the same.
        unsafe { grouping.leaders.region().write(places.end - 1, Collation::last::<K>().to()) };
    }
    let offsets = Region::from(offsets);
    // SAFETY: each thread writes the offset that ends its segment, and the first thread also the one before that.
    unsafe {
        offsets.write(segment + 1, places.end as u64);
        if segment == 0 {
            offsets.write(0, places.start as u64);
        }
    }
}

/// Writes the leaders of each long ragged segment.
///
/// # Safety
/// The grouping is as its fields say. The listing is for its layout, in tiles of [`entry_len`], and the launch is the
/// [`listed_config`] of the most tiles that there can be.
#[kernel]
#[handle(instances::widths!())]
#[launch_bounds(THREADS, blocks(size_of::<K>()) - 2)]
#[launch_contract(domain = 1, block = (THREADS, 1, 1))]
pub unsafe fn find_listed_leaders<K: Element>(grouping: Grouping<K>, listing: Listing) {
    let schedule = listing.schedule(grouping.layout);
    let entry_bits = entry_len(size_of::<K>()).ilog2();
    let warp = warp::number_in_grid(THREADS);
    if warp >= schedule.tiles(entry_bits) {
        return;
    }
    let entry = schedule.tile(entry_bits, warp);
    let segment = entry.segment();
    let first_leader = grouping.first_leader(schedule.tile_segment_number(warp), segment.start);
    let out = grouping.leaders.region().skip(first_leader);
    let first_tile = (entry.start - segment.start) / WarpKeys::<K>::LEN;
    let keys = grouping.keys.get(segment).unwrap_or(&[]);
    for tile in first_tile..first_tile + (entry.len as usize).div_ceil(WarpKeys::<K>::LEN) {
        // SAFETY: the segment has a place for each of its groups, and each entry of the list has one warp.
        unsafe { write_leaders(&grouping, keys, tile, keys.len(), out) };
    }
}

/// Writes the leaders of one tile of a segment's `keys`, for the groups that start before `end`.
///
/// # Safety
/// The whole warp calls it, and no other warp has this tile. `out` has a place for each group that starts before `end`.
#[inline(always)]
unsafe fn write_leaders<K: Element>(
    grouping: &Grouping<K>,
    keys: &[K],
    tile: usize,
    end: usize,
    out: Region<K>,
) {
    let Grouping { collation, group_len, .. } = *grouping;
    let loaded = WarpKeys::load_striped(keys, tile, collation.padding());
    let least_in_vector = |load| {
        pairwise(Vector::<K>::LANES, |lane| collation.rank(loaded.get(load, lane)), Ord::min)
    };
    let mut least: [Rank<K>; LOADS] = core::array::from_fn(least_in_vector);
    least_in_groups(&mut least, group_len / Vector::<K>::LANES as u32);

    for (load, &rank) in least.iter().enumerate() {
        let position = loaded.first() + WarpKeys::<K>::offset(load, 0) as usize;
        if position as u32 & (group_len - 1) == 0 && position < end {
            // SAFETY: the group starts before `end`, and only this lane holds its start.
            unsafe { out.write(position >> group_len.trailing_zeros(), rank.to()) };
        }
    }
}

/// Takes the least rank of each vector, and leaves the least of each group of `vectors` in the group's first.
///
/// A group is either some lanes of one load, or all lanes of some loads.
#[inline(always)]
fn least_in_groups<R: Ord + bytemuck::Pod>(least: &mut [R; LOADS], vectors: u32) {
    for step in 0..LOADS.ilog2() {
        if 32 << step < vectors {
            for load in 0..LOADS {
                least[load] = least[load].min(least[load | 1 << step]);
            }
        }
    }
    let mut distance = 1;
    while distance < vectors.min(32) {
        for rank in least.iter_mut() {
            *rank = (*rank).min(shuffle_xor_value(u32::MAX, *rank, distance));
        }
        distance *= 2;
    }
}
