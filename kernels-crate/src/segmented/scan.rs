//! A scan of each segment, which reads the input once and writes the output once.
//!
//! A segment that is longer than a tile of the [flat scan](crate::scan) is scanned as that would scan it,
//! with a look-back of its own. A shorter one takes a warp, or some of its lanes: each lane scans a
//! vector, the lanes scan their totals, and the warp carries its total on to its next vectors.

use super::share::{self, LOADS, Share, THREADS};
use crate::collective::staged::{self, BLOCKS};
use crate::each_operator;
use crate::element::{Element, bf16, f16};
use crate::operator::{Highest, Operator, Plus};
use crate::scan::{LookBack, Mode, Shape, scan_tile};
use crate::segments::{Cut, Limits, Segments, Work};
use cuda_device::atomic::{DeviceAtomicU32, DeviceAtomicU64};
use cuda_device::ext::{LaunchConfig, Region, Vector, shuffle_up_value, shuffle_value};
use cuda_device::{DisjointSlice, kernel, launch_bounds, launch_contract, thread};

/// It puts the entries of a look-back 32 bytes apart.
const SPACING: usize = 8 << 10;
/// No long segment needs more entries than this for each whole tile.
const ENTRIES: usize = 17;

/// Which segments are long.
#[inline(always)]
pub fn limits<O: Operator<T>, T: Element>() -> Limits {
    Limits::without_blocks(Shape::<O, T>::TILE)
}

/// The launch of [`scan_short`], and the segments that each warp takes.
pub fn short_config<O: Operator<T>, T: Element>(cut: Cut) -> (LaunchConfig, u32) {
    share::config(cut, lane_len::<T, O::Output>())
}

/// The launch of [`scan_long`], and the words of its scratch.
pub fn long_config<O: Operator<T>, T: Element>(cut: Cut) -> (LaunchConfig, usize) {
    let tiles = limits::<O, T>().most_tiles(cut, Shape::<O, T>::TILE);
    let entries = cut.len / Shape::<O, T>::TILE * ENTRIES;
    (
        LaunchConfig::new(tiles, staged::THREADS),
        LookBack::<O::Total>::scratch_len(entries.max(tiles), SPACING),
    )
}

/// The elements that fit in a vector, both as inputs and as outputs.
#[inline(always)]
const fn lane_len<T, U>() -> usize {
    16 / if size_of::<T>() > size_of::<U>() { size_of::<T>() } else { size_of::<U>() }
}

/// Scans each segment that is not long.
///
/// # Safety
/// The launch and `per_warp` are the [`short_config`] of `cut`. Unless the scan is in place, `input` is as
/// long as `out`. For ragged segments, `lists` are [theirs](crate::segments::list_segments).
#[kernel(each_operator!())]
#[launch_bounds(THREADS, if size_of::<T>() == 1 { 3 } else { 4 })]
#[launch_contract(domain = 1, block = (THREADS, 1, 1))]
pub unsafe fn scan_short<O: Operator<T>, T: Element>(
    cut: Cut,
    per_warp: u32,
    input: &[T],
    offsets: &[u32],
    count: &[u64],
    status: &[DeviceAtomicU32],
    lists: &[u64],
    operator: O,
    mode: Mode,
    out: DisjointSlice<O::Output>,
) {
    let (segments, lane_len) =
        (Segments::new(cut, offsets, out.len(), count, status), lane_len::<T, O::Output>());
    if Work::new(cut, limits::<O, T>(), segments, lists).has_bad_offsets() {
        return;
    }
    let (share, out) = (Share::new(&segments, per_warp, lane_len, status), Region::from(out));
    let input = if mode.is_in_place::<T, O::Output>() { out.cast() } else { Region::from(input) };
    let (lanes, member) = (1 << share.team_bits.min(5), share.member() % 32);
    let initial = if mode.is_exclusive != 0 { operator.empty() } else { operator.identity() };

    // Scans a vector at each of these starts, with so many elements left, and gives the total of all so far.
    let scan = |places: [(usize, u32); LOADS], mut carry: O::Total| {
        let present = |load: usize| places[load].1.min(lane_len as u32);
        // SAFETY: each lane has its own elements, in place too.
        let load = |load: usize| unsafe {
            input.skip(places[load].0).read_lanes(present(load), T::zeroed())
        };
        let vectors: [Vector<T>; LOADS] = core::array::from_fn(load);
        let step = |total, load: usize, lane| {
            operator.combine(total, operator.lift(vectors[load].get(lane)))
        };
        let mut totals: [_; LOADS] = core::array::from_fn(|load| {
            (0..lane_len).fold(operator.identity(), |total, lane| step(total, load, lane))
        });
        let mut distance = 1;
        while distance < lanes {
            for total in totals.iter_mut() {
                let joined = operator.combine(shuffle_up_value(u32::MAX, *total, distance), *total);
                *total = if member >= distance { joined } else { *total };
            }
            distance *= 2;
        }
        for load in 0..LOADS {
            let earlier = shuffle_up_value(u32::MAX, totals[load], 1);
            let (before, mut in_lane) =
                (if member == 0 { operator.identity() } else { earlier }, operator.identity());
            let mut outputs = Vector::ZERO;
            for lane in 0..lane_len {
                let earlier = in_lane;
                in_lane = step(earlier, load, lane);
                let in_warp = operator
                    .combine(before, if mode.is_exclusive != 0 { earlier } else { in_lane });
                outputs.fill_lane(lane, operator.lower(operator.combine(carry, in_warp)));
            }
            // SAFETY: as above.
            unsafe { out.skip(places[load].0).write_lanes(outputs, present(load) as usize) };
            if !share.has_teams() {
                carry = operator.combine(carry, shuffle_value(u32::MAX, totals[load], 31));
            }
        }
        carry
    };

    if share.has_teams() {
        return share.each_batch(|batch| {
            scan(batch.map(|segment| share.part(&segments, segment, lane_len)), initial);
        });
    }
    for segment in share.segments.clone() {
        let (range, mut carry, mut done) = (segments.range(segment), initial, 0);
        let len = if range.len() > Shape::<O, T>::TILE { 0 } else { range.len() as u32 };
        while done < len {
            let place = |load| {
                let offset = done + (32 * load as u32 + member) * lane_len as u32;
                (range.start + offset as usize, len.saturating_sub(offset))
            };
            carry = scan(core::array::from_fn(place), carry);
            done += (LOADS * 32 * lane_len) as u32;
        }
    }
}

/// Scans each long segment.
///
/// # Safety
/// The launch and the scratch are the [`long_config`] of `cut`, and the scratch is a
/// [look-back's](crate::collective::LookBack::join). The rest is as for [`scan_short`].
#[kernel(each_operator!())]
#[launch_bounds(staged::THREADS, BLOCKS)]
#[launch_contract(domain = 1, block = (staged::THREADS, 1, 1))]
pub unsafe fn scan_long<O: Operator<T>, T: Element>(
    cut: Cut,
    input: &[T],
    offsets: &[u32],
    count: &[u64],
    status: &[DeviceAtomicU32],
    lists: &[u64],
    operator: O,
    mode: Mode,
    scratch: &[DeviceAtomicU64],
    mut out: DisjointSlice<O::Output>,
) {
    let (segments, tile_bits) =
        (Segments::new(cut, offsets, out.len(), count, status), Shape::<O, T>::TILE.ilog2());
    let work = Work::new(cut, limits::<O, T>(), segments, lists);
    let (block, tiles) = (thread::blockIdx_x() as usize, work.tiles(tile_bits));
    if block >= tiles {
        return;
    }
    let source =
        staged::Source::new(input, &mut out, mode.is_in_place::<T, O::Output>(), segments.cut.len);
    let look_back =
        LookBack::join(scratch, tiles, SPACING, || source.prefetch(Shape::<O, T>::ITEMS, block));

    let tile = work.tile(tile_bits, look_back.tile());
    let segment = tile.segment();
    let (number, tiles) =
        ((tile.start - segment.start) >> tile_bits, segment.len().div_ceil(1 << tile_bits));
    if tiles == 1 {
        // A count has cut this row short.
        return;
    }
    // SAFETY: long segments are disjoint, so each has these entries and elements to itself.
    unsafe {
        let look_back = look_back.within((segment.start >> tile_bits) * ENTRIES, number, tiles);
        scan_tile(look_back, source, segment, operator, mode, &mut out);
    }
}
