//! A scan of each segment, which reads the input once and writes the output once.
//!
//! A segment that is longer than a tile of the [flat scan](crate::scan) is scanned as that would scan it,
//! with a look-back of its own. A shorter one takes a warp, or some of its lanes: each lane scans a
//! vector, the lanes scan their totals, and the warp goes on to its next vectors. Both ways keep to
//! [one tree](Prefix), and so give the bits of a flat scan.

use super::share::{self, LOADS, Share, THREADS};
use crate::collective::{Combine, Prefix, staged, warp};
use crate::each_operator;
use crate::element::{Element, bf16, f16};
use crate::operator::{Highest, Operator, Plus};
use crate::scan::{LookBack, Mode, Shape, ThreadScan, monoid, scan_tile};
use crate::segments::{Cut, Limits, Segments, Work};
use cuda_device::atomic::{DeviceAtomicU32, DeviceAtomicU64};
use cuda_device::ext::{LaunchConfig, Region, Vector};
use cuda_device::{DisjointSlice, kernel, launch_bounds, launch_contract, thread};

/// It puts the entries of a look-back 32 bytes apart.
const SPACING: usize = 8 << 10;
/// No long segment needs more entries than this for each whole tile.
const ENTRIES: usize = 17;

/// The levels of the tree over the loads of a warp, for a segment that is not long.
const LOAD_LEVELS: usize = 6;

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

/// The blocks of [`scan_short`] on one multiprocessor: as many as leave registers for the totals of its loads.
const fn short_blocks<O: Operator<T>, T>() -> usize {
    match (size_of::<T>(), size_of::<O::Total>()) {
        (4, 4) => 7,
        (1, _) => 3,
        _ => 4,
    }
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
#[launch_bounds(THREADS, short_blocks::<O, T>())]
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
    let scanner = Scanner { operator, mode, member: share.member() % 32, input, out };

    if share.has_teams() {
        return share.each_batch(|batch| {
            let places = batch.map(|segment| share.part(&segments, segment, lane_len));
            // SAFETY: each lane has its own part of its team's segment.
            unsafe { scanner.scan(places, None, &mut Prefix::new(monoid(operator))) };
        });
    }
    for segment in share.segments.clone() {
        let (range, mut earlier_loads) = (segments.range(segment), Prefix::new(monoid(operator)));
        let len = if range.len() > Shape::<O, T>::TILE { 0 } else { range.len() as u32 };
        for turn in 0..len.div_ceil((LOADS * 32 * lane_len) as u32) {
            let first_load = turn * LOADS as u32;
            let place = |load| {
                let offset = (32 * (first_load + load as u32) + scanner.member) * lane_len as u32;
                (range.start + offset as usize, len.saturating_sub(offset))
            };
            // SAFETY: each lane has its own parts of the warp's segment.
            unsafe {
                scanner.scan(core::array::from_fn(place), Some(first_load), &mut earlier_loads)
            };
        }
    }
}

/// One lane's part in [`scan_short`].
struct Scanner<O: Operator<T>, T> {
    operator: O,
    mode: Mode,
    /// The lane's number in its team, or in the warp.
    member: u32,
    input: Region<T>,
    out: Region<O::Output>,
}

impl<O: Operator<T>, T: Element> Scanner<O, T> {
    const LANE_LEN: usize = lane_len::<T, O::Output>();

    /// Scans a vector at each of these starts, with so many elements left in its segment.
    ///
    /// For a whole warp's segment, they are the loads from number `first_load` on, and `earlier_loads` moves
    /// past them. For teams, each load has segments of its own.
    ///
    /// # Safety
    /// Those elements are in both arrays, and are this lane's alone.
    #[inline(always)]
    unsafe fn scan(
        &self,
        places: [(usize, u32); LOADS],
        first_load: Option<u32>,
        earlier_loads: &mut Prefix<O::Total, impl Combine<O::Total>, LOAD_LEVELS>,
    ) {
        const { assert!(Shape::<O, T>::TILE <= (32 * Self::LANE_LEN) << LOAD_LEVELS) };
        let (operator, monoid) = (self.operator, monoid(self.operator));
        let present = |load: usize| places[load].1.min(Self::LANE_LEN as u32);
        // SAFETY: the caller's.
        let load = |load: usize| unsafe {
            self.input.skip(places[load].0).read_lanes(present(load), T::zeroed())
        };
        let vectors: [Vector<T>; LOADS] = core::array::from_fn(load);

        // The shuffles of all loads come before the first store, so that they overlap.
        let (mut in_load, mut totals) = ([[monoid.identity; 16]; LOADS], [monoid.identity; LOADS]);
        for load in 0..LOADS {
            let mut run = ThreadScan::new(monoid, operator.empty(), self.mode);
            let so_far = &mut in_load[load][..Self::LANE_LEN];
            for (lane, so_far) in so_far.iter_mut().enumerate() {
                *so_far = run.push(lane, operator.lift(vectors[load].get(lane)));
            }
            let (earlier_lanes, total) = warp::prefix(run.total, self.member, monoid);
            so_far.iter_mut().for_each(|so_far| *so_far = earlier_lanes.apply(*so_far));
            totals[load] = total;
        }
        for load in 0..LOADS {
            let mut outputs = Vector::ZERO;
            for (lane, &so_far) in in_load[load][..Self::LANE_LEN].iter().enumerate() {
                outputs.fill_lane(lane, operator.lower(earlier_loads.apply(so_far)));
            }
            // SAFETY: the caller's.
            unsafe { self.out.skip(places[load].0).write_lanes(outputs, present(load) as usize) };
            if let Some(first_load) = first_load {
                earlier_loads.push(first_load + load as u32, totals[load]);
            }
        }
    }
}

/// Scans each long segment.
///
/// # Safety
/// The launch and the scratch are the [`long_config`] of `cut`, and the scratch is a
/// [look-back's](crate::collective::LookBack::join). The rest is as for [`scan_short`].
#[kernel(each_operator!())]
#[launch_bounds(staged::THREADS, Shape::<O, T>::BLOCKS)]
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
    let prefetch = || source.prefetch(Shape::<O, T>::ITEMS, block);
    // SAFETY: the caller gives a look-back's scratch, and a block for each tile gets here.
    let look_back = unsafe { LookBack::join(scratch, tiles, SPACING, prefetch) };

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
