//! A reduction of each segment, which reads the input once.
//!
//! A segment's elements are the leaves of a balanced binary tree: each is combined with its neighbour,
//! each pair with the next pair, and so on. Any aligned run of a power of two is a subtree. So the work
//! can be cut up to suit the batch, and the bits stay the same.
//!
//! If segments can be long, a first launch reduces each of their whole *parts*, a warp to a part.

use super::fold::{ArgBest, Dot, Fold, Mean, Plain};
use super::share::{self, LOADS, Share, THREADS};
use crate::collective::pairwise;
use crate::element::{bf16, f16};
use crate::fault::Fault;
use crate::operator::{Highest, Plus};
use crate::segments::{Cut, Segments};
use crate::{each_element, each_float, each_operator, each_width};
use bytemuck::{Pod, Zeroable};
use core::ops::Range;
use cuda_device::atomic::DeviceAtomicU32;
use cuda_device::ext::{LaunchConfig, Region, Vector, shuffle_down_value, shuffle_value};
use cuda_device::{DisjointSlice, kernel, launch_bounds, launch_contract, thread, warp};

/// About as many warps as a large GPU holds at once.
const PARTS: usize = 8192;

/// Which launch this is, and how it shares out its work.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Stage {
    cut: Cut,
    /// The base-2 logarithm of the length of a part.
    part_bits: u32,
    /// The segments that each warp takes, or 0 in the launch that reduces parts.
    per_warp: u32,
}

impl Stage {
    /// The launch for the parts, which may be empty, and the one for the segments. Between them lie as
    /// many totals as the last number says.
    pub fn both<T: Pod>(cut: Cut) -> ([(LaunchConfig, Self); 2], usize) {
        let shortest = 4 * LOADS * 32 * Vector::<T>::LANES;
        let part_bits = (cut.len / PARTS).max(shortest).next_power_of_two().ilog2();
        // With enough rows to go round, a warp takes a whole one.
        let has_parts = cut.width >> part_bits > usize::from(!cut.is_ragged());
        let (part_bits, parts) =
            if has_parts { (part_bits, cut.len.div_ceil(1 << part_bits)) } else { (63, 0) };
        let (config, per_warp) = share::config(cut, Vector::<T>::LANES);
        let first =
            (LaunchConfig::covering(32 * parts, THREADS), Self { cut, part_bits, per_warp: 0 });
        ([first, (config, Self { cut, part_bits, per_warp })], parts)
    }

    /// Where the total of the part that starts at `start` lies. Each whole part holds one multiple of its
    /// length, and is named for that.
    #[inline(always)]
    fn slot(&self, start: usize) -> usize {
        (start + ((1 << self.part_bits) - 1)) >> self.part_bits
    }
}

/// The blocks on one multiprocessor: as many as leave enough registers for the loads and their totals.
const fn blocks<F: Fold<T>, T>() -> usize {
    match size_of::<F::Total>() {
        ..=4 if size_of::<T>() == 4 && !F::READS_TWO => 10,
        8 if size_of::<T>() == 1 => 4,
        ..=8 => 5,
        _ => 2,
    }
}

macro_rules! each_fold {
    ($each:ident) => {
        macro_rules! plain {
            ($operator:ty, $element:ty) => {
                $each!(Plain<$operator>, $element);
            };
        }
        macro_rules! typed {
            ($fold:ident, $element:ty) => {
                $each!($fold<$element>, $element);
            };
        }
        each_operator!(plain);
        each_element!(typed, Mean);
        each_float!(typed, Dot);
        each_width!($each, ArgBest);
    };
}

/// One [`Stage`] of reducing each segment by `fold`.
///
/// # Safety
/// [Both](Stage::both) stages are launched in turn, with the same arguments. `beside` is as long as
/// `input` if the fold reads it, and `out` has a result for each segment.
#[kernel(each_fold!())]
#[launch_bounds(THREADS, blocks::<F, T>())]
#[launch_contract(domain = 1, block = (THREADS, 1, 1))]
pub unsafe fn reduce_segments<F: Fold<T>, T: Pod + Send + Sync>(
    stage: Stage,
    fold: F,
    input: &[T],
    beside: &[T],
    offsets: &[u32],
    count: &[u64],
    status: &[DeviceAtomicU32],
    parts: DisjointSlice<F::Total>,
    out: DisjointSlice<F::Output>,
) {
    let segments = Segments::new(stage.cut, offsets, input.len(), count, status);
    let (input, parts, out) =
        (Input { fold, first: input, beside }, Region::from(parts), Region::from(out));
    let finish = |segment, len, total| {
        if len == 0 && !F::HAS_EMPTY_RESULT && segments.get(segment).is_some() {
            Fault::Empty.report(status);
        }
        // SAFETY: one lane finishes each segment.
        unsafe { fold.finish(total, len, out, segment) };
    };

    // Either launch gives a warp some runs, each of which starts with some parts that are done.
    let mut runs = share::warp_number()..share::warp_number() + 1;
    if stage.per_warp != 0 {
        let share = Share::new(&segments, stage.per_warp, Vector::<T>::LANES, status);
        if share.has_teams() {
            return share.each_batch(|batch| {
                let parts = batch.map(|segment| share.part(&segments, segment, Vector::<T>::LANES));
                // SAFETY: the segment lies within both inputs.
                let vector = |input: &[T], load: usize| unsafe {
                    Region::from(input).skip(parts[load].0).read_lanes(parts[load].1, T::zeroed())
                };
                let position = share.member() as usize * Vector::<T>::LANES;
                let totals =
                    input.totals(vector, |load| (position, parts[load].1), share.team_bits);
                for load in 0..LOADS {
                    if let Some(segment) = batch[load].filter(|_| position == 0) {
                        finish(segment, parts[load].1 as usize, totals[load]);
                    }
                }
            });
        }
        runs = share.segments;
    }
    for run in runs {
        let segment =
            if stage.per_warp == 0 { segments.holding(run << stage.part_bits) } else { run };
        let range = segments.range(segment);
        let whole = range.len() >> stage.part_bits;
        let (mut start, mut end) = (whole << stage.part_bits, range.len());
        if stage.per_warp == 0 {
            let part = run.wrapping_sub(stage.slot(range.start));
            if part >= whole {
                return;
            }
            (start, end) = (part << stage.part_bits, (part + 1) << stage.part_bits);
        }
        let mut total = input.total(range.start, start..end);
        if stage.per_warp != 0 && whole > 0 {
            let slots = parts.skip(stage.slot(range.start));
            let part = |i| {
                // SAFETY: it is in bounds. The first launch wrote it, unless the offsets are bad.
                let part = unsafe { slots.read(usize::min(i, whole - 1)) };
                core::hint::select_unpredictable(i < whole, part, total)
            };
            total = total_of_parts(fold, whole + 1, part);
        }
        match thread::threadIdx_x() % 32 {
            // SAFETY: the slot is this warp's.
            0 if stage.per_warp == 0 => unsafe { parts.write(run, total) },
            0 => finish(segment, range.len(), total),
            _ => {}
        }
    }
}

struct Input<'a, F, T> {
    fold: F,
    first: &'a [T],
    beside: &'a [T],
}

impl<F: Fold<T>, T: Pod> Input<'_, F, T> {
    /// For each load, the total of a team's vectors, in its first lane. `vector(input, load)` is this
    /// lane's, and `place(load)` gives its position in its segment and how many of its lanes count.
    #[inline(always)]
    fn totals(
        &self,
        vector: impl Fn(&[T], usize) -> Vector<T>,
        place: impl Fn(usize) -> (usize, u32),
        team_bits: u32,
    ) -> [F::Total; LOADS] {
        let load = |input| -> [_; LOADS] { core::array::from_fn(|load| vector(input, load)) };
        let first = load(self.first);
        let (fold, beside) = (self.fold, if F::READS_TWO { load(self.beside) } else { first });
        let mut totals = core::array::from_fn(|load| {
            let (position, present) = place(load);
            let leaf = |lane| {
                let total =
                    fold.lift(first[load].get(lane), beside[load].get(lane), position + lane);
                if (lane as u32) < present { total } else { fold.identity() }
            };
            pairwise(Vector::<T>::LANES, leaf, |a, b| fold.combine(a, b))
        });
        combine_lanes(fold, &mut totals, team_bits);
        totals
    }

    /// The total of `within` a segment, in every lane. It starts at a multiple of a part's length.
    #[inline(always)]
    fn total(&self, segment_start: usize, within: Range<usize>) -> F::Total {
        let tile_len = LOADS * 32 * Vector::<T>::LANES;
        let in_tile =
            |load| (32 * load as u32 + thread::threadIdx_x() % 32) * Vector::<T>::LANES as u32;
        total_of_tiles(self.fold, within.len().div_ceil(tile_len), |tile| {
            let start = within.start + tile * tile_len;
            let len = (within.end - start).min(tile_len) as u32;
            let place = |load| (start + in_tile(load) as usize, len.saturating_sub(in_tile(load)));
            let vector = |input: &[T], load| {
                // SAFETY: the segment lies within both inputs.
                unsafe {
                    Region::from(input)
                        .skip(segment_start + start + in_tile(load) as usize)
                        .read_lanes(place(load).1, T::zeroed())
                }
            };
            self.totals(vector, place, 5)
        })
    }
}

/// The total of `len` totals, in every lane.
#[inline(always)]
fn total_of_parts<F: Fold<T>, T>(
    fold: F,
    len: usize,
    part: impl Fn(usize) -> F::Total,
) -> F::Total {
    total_of_tiles(fold, len.div_ceil(LOADS * 32), |tile| {
        let mut totals = core::array::from_fn(|load| {
            let i = (tile * LOADS + load) * 32 + thread::threadIdx_x() as usize % 32;
            if i < len { part(i) } else { fold.identity() }
        });
        combine_lanes(fold, &mut totals, 5);
        totals
    })
}

/// Leaves each team's totals in its first lane.
#[inline(always)]
fn combine_lanes<F: Fold<T>, T>(fold: F, totals: &mut [F::Total; LOADS], team_bits: u32) {
    let mut distance = 1;
    while distance < 1 << team_bits {
        for total in totals.iter_mut() {
            *total = fold.combine(*total, shuffle_down_value(u32::MAX, *total, distance));
        }
        distance *= 2;
    }
}

/// The tree over some tiles, each of which gives lane 0 the totals of its loads.
///
/// Subtrees that still lack their right neighbour wait as the bits of a binary counter do: lane `h` keeps
/// the one of height `h`.
#[inline(always)]
fn total_of_tiles<F: Fold<T>, T>(
    fold: F,
    tiles: usize,
    tile: impl Fn(usize) -> [F::Total; LOADS],
) -> F::Total {
    let (mut waiting, mut total) = (fold.identity(), fold.identity());
    for number in 0..tiles {
        let loads = tile(number);
        total = shuffle_value(
            u32::MAX,
            pairwise(LOADS, |load| loads[load], |a, b| fold.combine(a, b)),
            0,
        );
        // The last tile takes in all that wait, and any other those that it completes.
        let height = (number as u32).trailing_ones();
        let mut heights =
            number as u32 & if number + 1 == tiles { u32::MAX } else { (1 << height) - 1 };
        while heights != 0 {
            total = fold.combine(shuffle_value(u32::MAX, waiting, heights.trailing_zeros()), total);
            heights &= heights - 1;
        }
        if warp::lane_id() == height {
            waiting = total;
        }
    }
    total
}
