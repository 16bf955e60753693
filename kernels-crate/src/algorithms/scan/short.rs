//! A scan of each segment that fits in a tile, by a warp or a team of its lanes, all in registers.
//!
//! Each lane scans a vector, and the lanes scan their totals by shuffles. A warp that has a segment to itself then
//! goes on to its next vectors, and carries the totals of those that it has left behind.

use super::{Arguments, ThreadScan, limits, tiling};
use crate::algorithms::schedule::Schedule;
use crate::algorithms::tasks::{Batch, Piece, Quota, Tasks, load_pieces};
use crate::array::Segments;
use crate::collective::{Combine, Prefix, WarpTile, thread_afresh, warp};
use crate::element::{Element, bf16, f16};
use crate::instances;
use crate::operator::*;
use crate::tuning::scan::short_blocks;
use crate::tuning::tasks::{LOADS, THREADS};
use core::ops::Range;
use cuda_device::ext::{Region, Vector};
use cuda_device::{kernel, launch_bounds, launch_contract};

/// The levels of the tree over the rows of 32 vectors in a short segment.
const ROW_LEVELS: usize = 6;

/// The elements that a lane takes at a time: as many as fit in a vector, both as inputs and as outputs.
#[inline(always)]
pub const fn lane_len(input_size: usize, output_size: usize) -> usize {
    16 / if input_size > output_size { input_size } else { output_size }
}

/// Scans each segment that is no longer than a tile.
///
/// # Safety
/// The launch and the quota are those for the layout and this [`lane_len`]. The arguments are as their fields say.
#[kernel(handle, instances::operators!())]
#[launch_bounds(THREADS, short_blocks(size_of::<T>(), size_of::<A::Total>()))]
#[launch_contract(domain = 1, block = (THREADS, 1, 1))]
pub unsafe fn scan_short<A: Aggregate<T>, T: Element>(
    aggregate: A,
    arguments: Arguments<T, A::Output>,
    quota: Quota,
) {
    // SAFETY: the kernel's launch and arguments are passed on, and each thread gets here once.
    unsafe { scan_short_body(aggregate, arguments, quota) }
}

/// The body of [`scan_short`], which the kernel of a user's operator shares.
///
/// # Safety
/// As for `scan_short`. Each thread calls it once.
#[inline(always)]
pub unsafe fn scan_short_body<A: Aggregate<T>, T: Element>(
    aggregate: A,
    Arguments { input, out, layout, lists, is_exclusive }: Arguments<T, A::Output>,
    quota: Quota,
) {
    let limits = limits(tiling::<A, T>());
    let schedule = Schedule::new(layout, limits, lists);
    if schedule.has_bad_offsets() {
        return;
    }
    let segments = schedule.segments;
    let scanner = Scanner { aggregate, is_exclusive, input: input.region(), out: out.region() };
    // A long segment is left to the blocks of the other kernel.
    let by_warp = |number, positions: Range<usize>| {
        if positions.len() <= limits.short {
            scanner.scan_by_warp(segments.sources(number, positions.clone()), positions)
        }
    };
    let tasks = Tasks::new(&segments, quota, Scanner::<A, T>::LANE_LEN);
    tasks.run(&segments, layout.status(), |batch| scanner.scan_batch(&segments, batch), by_warp);
}

/// One lane's part in [`scan_short`]. Its methods rely on the segments being disjoint and within both arrays, and
/// on each going to one warp.
struct Scanner<A: Aggregate<T>, T> {
    aggregate: A,
    is_exclusive: bool,
    input: Region<T>,
    out: Region<A::Output>,
}

impl<A: Aggregate<T>, T: Element> Scanner<A, T> {
    const LANE_LEN: usize = lane_len(size_of::<T>(), size_of::<A::Output>());

    /// Each team scans one segment for each load.
    #[inline(always)]
    fn scan_batch(&self, segments: &Segments, batch: Batch) {
        let pieces = batch.pieces(segments, Self::LANE_LEN);
        let inputs = self.load(batch.in_input(segments, pieces));
        let mut nothing_earlier = Prefix::new(monoid(self.aggregate));
        self.store(pieces, self.scan(inputs, batch.member(), None, &mut nothing_earlier));
    }

    /// The whole warp scans one segment from its `sources`, [`LOADS`] rows of 32 vectors at a time.
    #[inline(always)]
    fn scan_by_warp(&self, sources: Range<usize>, segment: Range<usize>) {
        const { assert!(tiling::<A, T>().tile_len() <= (32 * Self::LANE_LEN) << ROW_LEVELS) };
        let lane = thread_afresh() % 32;
        let row_len = 32 * Self::LANE_LEN as u32;
        let mut earlier_rows = Prefix::new(monoid(self.aggregate));
        for turn in 0..(segment.len() as u32).div_ceil(LOADS as u32 * row_len) {
            let first_row = turn * LOADS as u32;
            let start = (first_row * row_len) as usize;
            let pieces = |first: usize| {
                core::array::from_fn(|load| {
                    let offset = (first_row + load as u32) * row_len + lane * Self::LANE_LEN as u32;
                    let left = (segment.len() as u32).saturating_sub(offset);
                    Piece { start: first + offset as usize, left, exists: true }
                })
            };
            // Where a lane's piece fills a vector, the warp moves aligned vectors wherever the segment starts.
            let inputs = match Self::LANE_LEN == Vector::<T>::LANES {
                // SAFETY: the segment lies in the input, and only this warp writes it.
                true => unsafe { WarpTile::load(self.input, &sources, start, T::zeroed()) }.rows,
                false => self.load(pieces(sources.start)),
            };
            let outputs = self.scan(inputs, lane, Some(first_row), &mut earlier_rows);
            match Self::LANE_LEN == Vector::<A::Output>::LANES {
                // SAFETY: the segment lies in the output, and is this warp's alone.
                true => unsafe { WarpTile { rows: outputs }.store(self.out, &segment, start) },
                false => self.store(pieces(segment.start), outputs),
            }
        }
    }

    #[inline(always)]
    fn load(&self, pieces: [Piece; LOADS]) -> [Vector<T>; LOADS] {
        // SAFETY: each piece lies in the input, and only this lane writes it.
        unsafe { load_pieces(self.input, pieces, Self::LANE_LEN, T::zeroed()) }
    }

    #[inline(always)]
    fn store(&self, pieces: [Piece; LOADS], outputs: [Vector<A::Output>; LOADS]) {
        for load in 0..LOADS {
            let Piece { start, left, .. } = pieces[load];
            // SAFETY: the piece lies in the output, and is this lane's alone.
            unsafe {
                self.out
                    .skip(start)
                    .write_lanes(outputs[load], left.min(Self::LANE_LEN as u32) as usize)
            };
        }
    }

    /// Scans each vector across the team in which this lane is number `member`.
    ///
    /// For a whole warp's segment the vectors are its rows from number `first_row` on, and `earlier_rows` moves past
    /// them. With no such number, each vector belongs to a segment of its own.
    #[inline(always)]
    fn scan(
        &self,
        inputs: [Vector<T>; LOADS],
        member: u32,
        first_row: Option<u32>,
        earlier_rows: &mut Prefix<A::Total, impl Combine<A::Total>, ROW_LEVELS>,
    ) -> [Vector<A::Output>; LOADS] {
        let (aggregate, monoid) = (self.aggregate, monoid(self.aggregate));
        // The shuffles of all rows come first, so that they overlap.
        let mut in_row = [[monoid.identity; 16]; LOADS];
        let mut row_totals = [monoid.identity; LOADS];
        for row in 0..LOADS {
            let mut run = ThreadScan::new(monoid, aggregate.empty(), self.is_exclusive);
            let totals = &mut in_row[row][..Self::LANE_LEN];
            for (slot, total) in totals.iter_mut().enumerate() {
                *total = run.push(slot, aggregate.lift(inputs[row].get(slot)));
            }
            let (earlier_lanes, row_total) = warp::prefix(run.total, member, monoid);
            totals.iter_mut().for_each(|total| *total = earlier_lanes.apply(*total));
            row_totals[row] = row_total;
        }

        let mut outputs = [Vector::ZERO; LOADS];
        for row in 0..LOADS {
            for (slot, &total) in in_row[row][..Self::LANE_LEN].iter().enumerate() {
                outputs[row].fill_lane(slot, aggregate.lower(earlier_rows.apply(total)));
            }
            if let Some(first_row) = first_row {
                earlier_rows.push(first_row + row as u32, row_totals[row]);
            }
        }
        outputs
    }
}
