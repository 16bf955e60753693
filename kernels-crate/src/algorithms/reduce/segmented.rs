//! A reduction of each row or ragged segment, by a warp or a team of its lanes.
//!
//! A warp would take too long over a very long segment. So if there can be any, a first launch reduces each of
//! their whole *parts*, a warp to a part. A part is an aligned power of two, and so a subtree. The second launch
//! combines a segment's parts with what is left over behind them.

use super::{Results, padding, total_of_items};
use crate::algorithms::tasks::{Batch, Quota, Tasks, load_pieces, warp_in_grid};
use crate::array::{Layout, Loader, Products, Segments, Shape};
use crate::collective::{WarpTile, thread_afresh, warp};
use crate::element::{bf16, f16};
use crate::instances;
use crate::operator::*;
use crate::tuning::reduce::{LEAST_PART_BYTES, segmented_blocks};
use crate::tuning::tasks::{ENOUGH_WARPS, LOADS, THREADS};
use core::ops::Range;
use cuda_device::ext::{
    LaunchConfig, Region, Slice, SliceMut, Vector, shuffle_down_value, shuffle_value,
};
use cuda_device::{kernel, launch_bounds, launch_contract};

/// How long segments are cut into parts.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Parts {
    /// The base-2 logarithm of the length of a part.
    len_bits: u32,
}

impl Parts {
    const LONGER_THAN_ANY_SEGMENT: Self = Self { len_bits: usize::BITS - 1 };

    /// The parts for elements of `element_size` bytes, and the most that there can be.
    pub fn new(shape: Shape, element_size: usize) -> (Self, usize) {
        let len =
            (shape.len / ENOUGH_WARPS).max(LEAST_PART_BYTES / element_size).next_power_of_two();
        // A row of less than two parts is not worth a second launch. There are then enough rows to go round.
        let least_cut = if shape.is_ragged() { len } else { 2 * len };
        match shape.along >= least_cut {
            true => (Self { len_bits: len.ilog2() }, shape.len.div_ceil(len)),
            false => (Self::LONGER_THAN_ANY_SEGMENT, 0),
        }
    }

    /// The launch that reduces `parts` parts.
    pub fn config(parts: usize) -> LaunchConfig {
        LaunchConfig::covering(32 * parts, THREADS)
    }

    /// The number of the part that starts at `position` in the array. Each whole part holds one multiple of its
    /// length, and is numbered by that.
    #[inline(always)]
    fn number(self, position: usize) -> usize {
        (position + ((1 << self.len_bits) - 1)) >> self.len_bits
    }
}

/// Which of the two launches this is.
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(u8)]
pub enum Pass {
    /// Each warp reduces one part.
    Parts,
    /// Each warp finishes its quota of the segments.
    Segments,
}

/// What [`reduce_segments`] takes besides its input.
#[repr(C)]
pub struct Arguments<Total, U> {
    /// The segments of the input.
    pub layout: Layout,
    /// Which launch this is.
    pub pass: Pass,
    /// How the second launch shares out the segments.
    pub quota: Quota,
    /// How long segments are cut.
    pub parts: Parts,
    /// Room for the total of each part.
    pub part_totals: SliceMut<Total>,
    /// Where the result of each segment goes.
    pub results: Results<U>,
}

/// One [`Pass`] of reducing each segment of `input`.
///
/// # Safety
/// Both passes are launched in turn, with the same arguments. The quota, the parts and the launches are those for
/// the layout, which is that of each of the input's arrays.
#[kernel(handle, instances::reductions!())]
#[launch_bounds(THREADS, segmented_blocks(size_of::<L::Element>(), L::ARRAYS, size_of::<A::Total>()))]
#[launch_contract(domain = 1, block = (THREADS, 1, 1))]
pub unsafe fn reduce_segments<A: Aggregate<L::Item>, L: Loader>(
    aggregate: A,
    input: L,
    arguments: Arguments<A::Total, A::Output>,
) {
    // SAFETY: the kernel's launch and arguments are passed on, and each thread gets here once.
    unsafe { reduce_segments_body(aggregate, input, arguments) }
}

/// The body of [`reduce_segments`], which the kernel of a user's operator shares.
///
/// # Safety
/// As for `reduce_segments`. Each thread calls it once.
#[inline(always)]
pub unsafe fn reduce_segments_body<A: Aggregate<L::Item>, L: Loader>(
    aggregate: A,
    input: L,
    arguments: Arguments<A::Total, A::Output>,
) {
    let (segments, status) = (arguments.layout.segments(), arguments.layout.status());
    let reducer = Reducer { aggregate, input, segments, arguments };
    let Arguments { pass, quota, parts, .. } = reducer.arguments;
    let lanes = Vector::<L::Element>::LANES;
    let tasks = match pass {
        Pass::Parts => {
            // All lanes find the same segment. The shuffle shows `ptxas` that they do.
            let segment =
                shuffle_value(u32::MAX, segments.holding(warp_in_grid() << parts.len_bits), 0);
            Tasks::only(&segments, segment, lanes)
        }
        Pass::Segments => Tasks::new(&segments, quota, lanes),
    };
    // A short segment has no whole part.
    let by_teams = |batch| {
        if pass == Pass::Segments {
            reducer.reduce_batch(batch)
        }
    };
    tasks.run(&segments, status, by_teams, |number, positions| {
        reducer.reduce_by_warp(number, positions)
    });
}

/// One thread's part in [`reduce_segments`]. Its methods rely on that kernel's safety section, and on each task
/// going to one warp.
struct Reducer<A: Aggregate<L::Item>, L: Loader> {
    aggregate: A,
    input: L,
    segments: Segments,
    arguments: Arguments<A::Total, A::Output>,
}

impl<A: Aggregate<L::Item>, L: Loader> Reducer<A, L> {
    const LANES: usize = Vector::<L::Element>::LANES;

    /// Each team reduces one segment for each load.
    #[inline(always)]
    fn reduce_batch(&self, batch: Batch) {
        let pieces = batch.in_input(&self.segments, batch.pieces(&self.segments, Self::LANES));
        let loaded = self.input.load(padding(self.aggregate), |array, padding| {
            // SAFETY: a piece lies within its segment, and that within the array, which nothing writes.
            unsafe { load_pieces(Region::from(array), pieces, Self::LANES, padding) }
        });
        let first = batch.member() as usize * Self::LANES;
        let mut totals = core::array::from_fn(|load| {
            let get = |_, slot| L::item(&loaded, |vectors| vectors[load].get(slot));
            total_of_items(
                self.aggregate,
                Items { rows: 1, slots: Self::LANES, first, get },
                pieces[load].left,
            )
        });
        self.combine_teams(&mut totals, batch.team_bits);
        for load in 0..LOADS {
            if pieces[load].exists && batch.member() == 0 {
                self.finish(batch.segment(load), totals[load], pieces[load].left as usize);
            }
        }
    }

    /// The whole warp reduces its part of the segment with this `number`, or finishes that. The two passes share a
    /// function so that the loop over tiles is compiled once.
    #[inline(always)]
    fn reduce_by_warp(&self, number: usize, segment: Range<usize>) {
        let Arguments { pass, parts, .. } = self.arguments;
        let (first_part, whole_parts) =
            (parts.number(segment.start), segment.len() >> parts.len_bits);
        let own_part = warp_in_grid();
        let within = match (pass, own_part.wrapping_sub(first_part)) {
            (Pass::Segments, _) => whole_parts << parts.len_bits..segment.len(),
            (Pass::Parts, part) if part < whole_parts => {
                part << parts.len_bits..(part + 1) << parts.len_bits
            }
            (Pass::Parts, _) => return,
        };

        let mut total =
            self.total_of_range(&self.segments.sources(number, segment.clone()), within);
        let part_totals = self.arguments.part_totals.region();
        if pass == Pass::Segments && whole_parts > 0 {
            total = self.total_of_parts(part_totals.skip(first_part), whole_parts, total);
        }
        match (thread_afresh() % 32, pass) {
            // SAFETY: a whole part has room for its total, and goes to one warp.
            (0, Pass::Parts) => unsafe { part_totals.write(own_part, total) },
            (0, Pass::Segments) => self.finish(number, total, segment.len()),
            _ => {}
        }
    }

    #[inline(always)]
    fn finish(&self, segment: usize, total: A::Total, len: usize) {
        let Arguments { layout, results, .. } = &self.arguments;
        results.check_len(len, layout.status());
        // SAFETY: the segment is this warp's, and one of its lanes finishes it.
        unsafe { results.write(segment, self.aggregate.finish(total, len)) };
    }

    /// The total of the elements `within` a segment of the input, in lane 0. They start at a multiple of a part's length.
    #[inline(always)]
    fn total_of_range(&self, segment: &Range<usize>, within: Range<usize>) -> A::Total {
        let aggregate = self.aggregate;
        let tile_len = WarpTile::<L::Element, LOADS>::LEN;
        let in_row = thread_afresh() as usize % 32 * Self::LANES;
        let load = |tile: usize| {
            let start = within.start + tile * tile_len;
            let loaded = self.input.load(padding(aggregate), |array, padding| {
                // SAFETY: the segment lies within the array, which nothing writes.
                unsafe { WarpTile::<_, LOADS>::load(Region::from(array), segment, start, padding) }
            });
            let present = (within.end - start).min(tile_len).saturating_sub(in_row) as u32;
            (loaded, start + in_row, present)
        };
        let tiles = within.len().div_ceil(tile_len);

        if A::COMMUTES {
            // Each lane keeps a total of its own, and the warp meets only once.
            let mut in_lane = aggregate.identity();
            for tile in 0..tiles {
                let (loaded, first, present) = load(tile);
                let get = |row: usize, slot| L::item(&loaded, |tile| tile.rows[row].get(slot));
                let items = Items { rows: LOADS, slots: Self::LANES, first, get };
                in_lane = aggregate.combine(in_lane, total_of_items(aggregate, items, present));
            }
            return warp::reduce(in_lane, 32, |a, b| aggregate.combine(a, b));
        }
        self.total_of_tiles(tiles, |tile| {
            let (loaded, first, present) = load(tile);
            core::array::from_fn(|row| {
                let offset = 32 * row * Self::LANES;
                let get = |_, slot| L::item(&loaded, |tile| tile.rows[row].get(slot));
                let items = Items { rows: 1, slots: Self::LANES, first: first + offset, get };
                total_of_items(aggregate, items, present.saturating_sub(offset as u32))
            })
        })
    }

    /// The total of a segment's `whole` parts and then of its `rest`, which lane 0 has.
    #[inline(always)]
    fn total_of_parts(&self, totals: Region<A::Total>, whole: usize, rest: A::Total) -> A::Total {
        let rest = shuffle_value(u32::MAX, rest, 0);
        self.total_of_tiles((whole + 1).div_ceil(LOADS * 32), |tile| {
            core::array::from_fn(|row| {
                let i = (tile * LOADS + row) * 32 + thread_afresh() as usize % 32;
                // SAFETY: it is in bounds. The first pass wrote it, unless the offsets are bad.
                let part = unsafe { totals.read(i.min(whole - 1)) };
                let beyond =
                    core::hint::select_unpredictable(i == whole, rest, self.aggregate.identity());
                core::hint::select_unpredictable(i < whole, part, beyond)
            })
        })
    }

    /// The tree over some tiles, in every lane. `leaves(tile)` gives this lane's total in each row of a tile.
    ///
    /// Subtrees that still lack their right neighbour wait as the bits of a binary counter do: lane `h` keeps
    /// the one of height `h`. Before tile 5, or 0b101, tiles 0 to 3 wait in lane 2 and tile 4 in lane 0. Tile 5 joins
    /// tile 4, and the pair then waits in lane 1.
    #[inline(always)]
    fn total_of_tiles(
        &self,
        tiles: usize,
        leaves: impl Fn(usize) -> [A::Total; LOADS],
    ) -> A::Total {
        let combine = |earlier, later| self.aggregate.combine(earlier, later);
        let (mut waiting, mut total) = (self.aggregate.identity(), self.aggregate.identity());
        for tile in 0..tiles {
            total = warp::reduce_rows(&mut leaves(tile), combine);
            // The last tile takes in all subtrees that wait, and any other tile those that it completes.
            let height = (tile as u32).trailing_ones();
            let mut to_join =
                tile as u32 & if tile + 1 == tiles { u32::MAX } else { (1 << height) - 1 };
            while to_join != 0 {
                total = combine(shuffle_value(u32::MAX, waiting, to_join.trailing_zeros()), total);
                to_join &= to_join - 1;
            }
            if thread_afresh() % 32 == height {
                waiting = total;
            }
        }
        total
    }

    /// Leaves each team's totals in its first lane.
    #[inline(always)]
    fn combine_teams(&self, totals: &mut [A::Total; LOADS], team_bits: u32) {
        let mut distance = 1;
        while distance < 1 << team_bits {
            for total in totals.iter_mut() {
                *total =
                    self.aggregate.combine(*total, shuffle_down_value(u32::MAX, *total, distance));
            }
            distance *= 2;
        }
    }
}
