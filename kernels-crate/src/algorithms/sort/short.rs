//! Short segments, several to a warp, by a bitonic network (Batcher, 1968).
//!
//! What goes through the [network](bitonic_sort) is each key's rank and position, which makes the sort stable. The
//! keys and values then move straight to their places. So each is written once, and comes from memory once: the
//! second read of a key finds it in the cache.

use super::payload::with_value_type;
use super::{Route, Sort};
use crate::array::{Segments, Shape};
use crate::collective::bitonic_sort;
use crate::element::{Collation, Element, Native, Rank, convert};
use crate::instances;
use crate::tuning::sort::short::{ITEMS, THREADS, WEIGHT_PER_WARP, blocks};
use bytemuck::Pod;
use core::num::NonZero;
use core::ops::Range;
use cuda_device::ext::{LaunchConfig, handle, shared, shuffle_value};
use cuda_device::{kernel, launch_bounds, launch_contract, thread, warp};

/// The longest segment. A position in it fits in a byte.
pub const MAX_LEN: usize = 32 * ITEMS;

/// The launch for `shape`, and the `segments_per_warp` that goes with it.
pub fn config(shape: Shape) -> (LaunchConfig, Option<NonZero<u32>>) {
    let mean_len = shape.len.div_ceil(shape.outer.max(1)).min(MAX_LEN);
    let per_warp = 32 / mean_len.div_ceil(ITEMS).next_power_of_two();
    // A fixed number of segments is a fair share if all have one length, or if that number is one.
    if shape.is_ragged() && per_warp > 1 {
        let warps = weight(shape.outer, shape.len).div_ceil(WEIGHT_PER_WARP);
        return (LaunchConfig::covering(32 * warps, THREADS), None);
    }
    (
        LaunchConfig::covering(32 * shape.outer.div_ceil(per_warp), THREADS),
        NonZero::new(per_warp as u32),
    )
}

/// Sorts each segment of up to [`MAX_LEN`] keys.
///
/// Each warp takes `segments_per_warp` segments, or without that an equal share of their keys. With `keep`, the
/// outputs have a row of that many places for each segment, and get only its first keys.
///
/// # Safety
/// The launch and `segments_per_warp` are the [`config`] of the sort's shape. The sort is valid, but its lists may be
/// for any limits. With `keep` it is not in place, and its outputs need only those rows.
#[kernel]
#[handle(instances::widths!())]
#[launch_bounds(THREADS, blocks(size_of::<K>()))]
#[launch_contract(domain = 1, block = (THREADS, 1, 1))]
pub unsafe fn sort_short<K: Element>(
    sort: Sort<K>,
    segments_per_warp: Option<NonZero<u32>>,
    keep: Option<NonZero<usize>>,
) {
    let schedule = sort.input.schedule();
    if schedule.has_bad_offsets() {
        return;
    }
    let mut left = own_segments(&schedule.segments, segments_per_warp);
    while !left.is_empty() {
        let team = Team::form(&schedule.segments, left.clone(), keep);
        if warp::any(team.len > 0) {
            // SAFETY: the whole warp is here. The offsets are good, so the segment lies in the buffers and overlaps
            // no other, and no other team has it.
            unsafe { team.sort_segment(&sort) };
        }
        left.start += 32 >> team.lanes.trailing_zeros();
    }
}

/// A measure of the work in some segments. Even an empty one takes up a lane.
#[inline(always)]
fn weight(segments: usize, keys: usize) -> usize {
    keys + ITEMS * segments
}

/// The numbers of the segments that this warp sorts.
#[inline(always)]
fn own_segments(segments: &Segments, per_warp: Option<NonZero<u32>>) -> Range<usize> {
    let warp = (thread::blockIdx_x() as usize * THREADS + thread::threadIdx_x() as usize) / 32;
    if let Some(per_warp) = per_warp {
        let first = warp * per_warp.get() as usize;
        return first..segments.shape.outer.min(first + per_warp.get() as usize);
    }
    // Two binary searches run at once: even lanes find this warp's first segment, and odd lanes the next warp's.
    let weight_before = (warp + thread::threadIdx_x() as usize % 2) * WEIGHT_PER_WARP;
    let mut range = 0..segments.shape.outer;
    while !range.is_empty() {
        let middle = range.start + range.len() / 2;
        match weight(middle, segments.start(middle)) < weight_before {
            true => range.start = middle + 1,
            false => range.end = middle,
        }
    }
    shuffle_value(u32::MAX, range.start, 0)..shuffle_value(u32::MAX, range.start, 1)
}

/// The adjacent lanes that sort one segment. They take its positions in turn.
#[derive(Clone, Copy)]
struct Team {
    /// The size of the team: a power of two, and the same in the whole warp.
    lanes: u32,
    /// Where the segment starts in the input.
    start: usize,
    /// Where it starts in the output.
    out_start: usize,
    /// The number of its keys, which is zero if the team has no short segment.
    len: u32,
    /// How many of the sorted keys are written.
    kept: u32,
}

impl Team {
    /// Divides the warp into as many teams as it can, for the first of the segments that are `left`.
    #[inline(always)]
    fn form(segments: &Segments, left: Range<usize>, keep: Option<NonZero<usize>>) -> Self {
        // Each lane looks up one segment. Teams double until each of the segments that get one fits in it.
        let lane = thread::threadIdx_x() % 32;
        let segment = left.start + lane as usize;
        let range = if segment < left.end { segments.range(segment) } else { 0..0 };
        let len = if range.len() <= MAX_LEN { range.len() as u32 } else { 0 };
        let mut lanes = 1;
        while warp::any((lane * lanes < 32) & (len > lanes * ITEMS as u32)) {
            lanes *= 2;
        }

        let team = lane >> lanes.trailing_zeros();
        let segment = left.start + team as usize;
        let position = shuffle_value(u32::MAX, range.start, team);
        let start = segments.source(segment, position);
        let len = warp::shuffle(len, team);
        let out_start = keep.map_or(position, |keep| segment * keep.get());
        let kept = keep.map_or(len, |keep| len.min(keep.get().min(MAX_LEN) as u32));
        Self { lanes, start, out_start, len, kept }
    }

    /// The position in the segment of one of this lane's items.
    #[inline(always)]
    fn position(self, item: usize) -> u32 {
        (thread::threadIdx_x() & (self.lanes - 1)) + item as u32 * self.lanes
    }

    /// # Safety
    /// The whole warp calls it. The segment lies within the sort's buffers, and is this team's alone.
    #[inline(always)]
    unsafe fn sort_segment<K: Element>(self, sort: &Sort<K>) {
        let keys = sort.key_route().skip(self.start, self.out_start);
        // SAFETY: the route starts at the segment's keys.
        let origins = unsafe { self.find_origins(keys, sort.input.collation) };
        if sort.writes_keys() {
            // SAFETY: the keys have an output, and the origins are this segment's.
            unsafe { self.permute(keys, origins) };
        }
        with_value_type!(sort.value_size, V => {
            let values = sort.value_route().cast::<V>().skip(self.start, self.out_start);
            if size_of::<V>() >= 4 && sort.values_are_positions() {
                // SAFETY: the route ends at the segment's values.
                unsafe { self.store(values, origins.map(convert)) };
            } else {
                // SAFETY: the values have an input, and the origins are this segment's.
                unsafe { self.permute(values, origins) };
            }
        });
    }

    /// For each of this lane's positions, the position of the key that belongs there.
    ///
    /// # Safety
    /// The whole warp calls it, and the route starts at the segment's keys.
    #[inline(always)]
    unsafe fn find_origins<K: Element>(self, keys: Route<K>, collation: Collation) -> [u32; ITEMS] {
        let mut entries = [[bytemuck::Zeroable::zeroed(); 2]; ITEMS];
        for (item, entry) in entries.iter_mut().enumerate() {
            let position = self.position(item);
            let mut key = collation.padding();
            if position < self.len {
                // SAFETY: the position lies in the segment, which nothing has written yet.
                key = unsafe { keys.from.read(position as usize) };
            }
            *entry = [position.to::<Rank<K>>(), collation.rank(key)];
        }
        bitonic_sort(&mut entries, self.lanes, is_less::<K>);

        // The network leaves each lane with adjacent places, but stores coalesce only if lanes take places in turn.
        // So the lanes exchange their origins through shared memory, a byte for each.
        let exchange = shared![u64; THREADS];
        let thread = thread::threadIdx_x();
        let own_origins = u64::from_le_bytes(entries.map(|[position, _]| position.to()));
        warp::sync_mask(u32::MAX);
        // SAFETY: each lane writes its own word, and the barrier above ended the last round's reads.
        unsafe { exchange.write(thread as usize, own_origins) };
        warp::sync_mask(u32::MAX);
        let team_start = (thread & !(self.lanes - 1)) * ITEMS as u32;
        // SAFETY: a lane of this team wrote the byte, before the barrier.
        let origin =
            |item| unsafe { exchange.read_as::<u8>((team_start + self.position(item)) as usize) };
        core::array::from_fn(|item| origin(item).into())
    }

    /// Moves the element at each origin to its place.
    ///
    /// # Safety
    /// The whole warp calls it. The route is the segment's at both ends, and so are the origins.
    #[inline(always)]
    unsafe fn permute<T: Pod>(self, route: Route<T>, origins: [u32; ITEMS]) {
        let mut items = [T::zeroed(); ITEMS];
        for (item, slot) in items.iter_mut().enumerate() {
            if self.position(item) < self.kept {
                // SAFETY: padding sorts behind every key, so this origin lies in the segment.
                *slot = unsafe { route.from.read(origins[item] as usize) };
            }
        }
        warp::sync_mask(u32::MAX);
        // SAFETY: even in place, the barrier has ended all reads of the segment.
        unsafe { self.store(route, items) };
    }

    /// # Safety
    /// The route ends at the segment's places, which no lane is still reading.
    #[inline(always)]
    unsafe fn store<T: Pod>(self, route: Route<T>, items: [T; ITEMS]) {
        for (item, &element) in items.iter().enumerate() {
            if self.position(item) < self.kept {
                // SAFETY: the output has the places that are kept, and each belongs to one lane.
                unsafe { route.to.write(self.position(item) as usize, element) };
            }
        }
    }
}

/// Compares two entries by rank, and then by position.
#[inline(always)]
fn is_less<K: Element>([a_position, a]: [Rank<K>; 2], [b_position, b]: [Rank<K>; 2]) -> bool {
    if size_of::<K>() < 8 {
        a.to::<u64>() << 32 | a_position.to::<u64>() < b.to::<u64>() << 32 | b_position.to::<u64>()
    } else {
        (a < b) | ((a == b) & (a_position.to::<u32>() < b_position.to()))
    }
}
