//! How warps share out segments, in the reductions and scans that give a segment at most one warp.
//!
//! A warp takes some adjacent segments, and works through them in *tasks*. Short segments go in a `Batch`, where
//! each gets a *team* of adjacent lanes, with one vector to a lane. A longer one takes the whole warp.
//!
//! Rows are all alike, so each warp gets one task. Ragged segments are shared out by their elements, as in a merge
//! path (Merrill and Garland, "Merge-based parallel sparse matrix-vector multiplication", 2016): the work before a
//! segment is its offset plus a little for each earlier segment, and every warp takes an equal stretch of that.

use crate::array::{Fault, Segments, Shape, Status};
use crate::collective::thread_afresh;
use crate::collective::warp::number_in_grid;
use crate::tuning::tasks::{ENOUGH_WARPS, LOADS, MOST_TASKS, THREADS};
use bytemuck::Pod;
use core::ops::Range;
use cuda_device::ext::{LaunchConfig, Region, Vector, shuffle_value};
use cuda_device::{thread, warp};

/// The base-2 logarithm of the lanes in a warp, which is the largest team.
const WARP_BITS: u32 = 5;
/// It stands for a team larger than a warp, which sends each row to the whole warp.
const TOO_LONG_FOR_A_TEAM: u32 = WARP_BITS + 1;
/// A batch of ragged segments has at most 32, so teams of fewer lanes than this would leave loads unused.
const LEAST_RAGGED_TEAM: usize = LOADS;

/// How the segments are shared out.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Quota {
    /// The rows that each warp takes, or for ragged segments its stretch of the work.
    per_warp: usize,
    /// For rows, the base-2 logarithm of the lanes that one needs.
    team_bits: u32,
}

impl Quota {
    /// The quota and the launch for a kernel whose lanes take `lane_len` elements at a time.
    pub fn new(shape: Shape, lane_len: usize) -> (Self, LaunchConfig) {
        let team = shape.along.div_ceil(lane_len).next_power_of_two();
        let (per_warp, warps) = if shape.is_ragged() {
            let work = shape.len + shape.outer * LEAST_RAGGED_TEAM * lane_len;
            let task_len = LOADS * 32 * lane_len;
            // A warp must search for its stretch first, so it takes several tasks if there are enough to go round.
            let per_warp = task_len * (work / task_len / ENOUGH_WARPS).clamp(1, MOST_TASKS);
            (per_warp, work.div_ceil(per_warp))
        } else {
            let per_warp = if team > 32 { 1 } else { LOADS * 32 / team };
            (per_warp, shape.outer.div_ceil(per_warp))
        };
        (Self { per_warp, team_bits: team.ilog2() }, LaunchConfig::covering(32 * warps, THREADS))
    }
}

/// This warp's number in the grid. The whole warp calls it.
#[inline(always)]
pub(crate) fn warp_in_grid() -> usize {
    number_in_grid(THREADS)
}

/// The segments that a warp takes.
pub(crate) struct Tasks {
    numbers: Range<usize>,
    /// For rows, the base-2 logarithm of the lanes that one needs.
    row_team_bits: u32,
    lane_len: usize,
}

impl Tasks {
    /// This warp's share of `all` segments. The whole warp calls it.
    #[inline(always)]
    pub fn new(all: &Segments, quota: Quota, lane_len: usize) -> Self {
        let stretch = warp_in_grid() * quota.per_warp..(warp_in_grid() + 1) * quota.per_warp;
        let numbers = match all.shape.is_ragged() {
            true => segments_in_stretch(all, stretch, lane_len),
            false => stretch.start..stretch.end.min(all.shape.outer),
        };
        Self { numbers, row_team_bits: quota.team_bits, lane_len }
    }

    /// Just the segment with this `number`, if there is one. A row then takes the whole warp.
    #[inline(always)]
    pub fn only(all: &Segments, number: usize, lane_len: usize) -> Self {
        Self {
            numbers: number..all.shape.outer.min(number + 1),
            row_team_bits: TOO_LONG_FOR_A_TEAM,
            lane_len,
        }
    }

    /// Works through the segments. Short ones go to `by_teams`, and a longer one goes to `by_warp` with its number
    /// and its positions. A segment with bad offsets is reported, and goes to neither. The whole warp calls it.
    #[inline(always)]
    pub fn run(
        self,
        all: &Segments,
        status: Status,
        by_teams: impl Fn(Batch),
        by_warp: impl Fn(usize, Range<usize>),
    ) {
        let mut first = self.numbers.start;
        while first < self.numbers.end {
            let lane = thread_afresh() % 32;
            let left = self.numbers.end - first;
            // The next batch takes `batch_len` segments. That is none if the first is too long for a team.
            let mut batch_len = if self.row_team_bits <= WARP_BITS { left as u32 } else { 0 };
            let mut team_bits = self.row_team_bits;
            let (mut positions, mut is_good) = (0..0, true);
            if all.shape.is_ragged() {
                // Each lane looks at one of the next 32 segments.
                let number = (first + lane as usize).min(self.numbers.end - 1);
                (positions, is_good) = all.between_offsets(number);
                if !is_good {
                    status.report(Fault::BadOffsets);
                }
                (batch_len, team_bits) = self.largest_batch(positions.len());
                batch_len = batch_len.min(left.min(32) as u32);
            }

            if batch_len == 0 {
                let [start, end] = shuffle_value(u32::MAX, [positions.start, positions.end], 0);
                by_warp(first, if all.shape.is_ragged() { start..end } else { all.row(first) });
            } else {
                let own =
                    Piece { start: positions.start, left: positions.len() as u32, exists: is_good };
                by_teams(Batch { first, len: batch_len, team_bits, lane, own });
            }
            // A task may end in a branch. This shows `ptxas` that the lanes are together again for the next.
            warp::sync_mask(u32::MAX);
            first += batch_len.max(1) as usize;
        }
    }

    /// The most of the lanes' segments that one batch can take, from the first on, and the teams that it needs.
    /// It takes none if the first is too long for a team.
    #[inline(always)]
    fn largest_batch(&self, own_len: usize) -> (u32, u32) {
        let (mut most, mut best_bits) = (0, WARP_BITS);
        for team_bits in LEAST_RAGGED_TEAM.ilog2()..WARP_BITS + 1 {
            let fitting = warp::ballot(own_len <= self.lane_len << team_bits).trailing_ones();
            let taken = fitting.min((LOADS as u32 * 32) >> team_bits);
            if taken > most {
                (most, best_bits) = (taken, team_bits);
            }
        }
        (most, best_bits)
    }
}

/// The ragged segments whose work starts within `stretch`. The first and the last warp take all that lie beyond.
///
/// Each half of the warp searches for one end, 16 probes at a time. Even with bad offsets, a later target never
/// gives an earlier segment. So each segment goes to exactly one warp.
#[inline(always)]
fn segments_in_stretch(all: &Segments, stretch: Range<usize>, lane_len: usize) -> Range<usize> {
    let lane = thread::threadIdx_x() % 32;
    let target = if lane < 16 { stretch.start } else { stretch.end };
    let work_before =
        |segment: usize| all.start(segment).saturating_add(segment * LEAST_RAGGED_TEAM * lane_len);

    // The segments before `first` start before the target, and those from `end` on do not.
    let (mut first, mut end) = (0, all.shape.outer);
    while warp::any(first < end) {
        let step = (end - first) / 16 + 1;
        let probe = first + (lane as usize % 16 + 1) * step - 1;
        let are_before = warp::ballot(probe < end && work_before(probe) < target);
        first += (are_before >> (lane & 16) & 0xffff).count_ones() as usize * step;
        end = end.min(first + step - 1);
    }
    let is_last = warp_in_grid() + 1 == thread::gridDim_x() as usize * (THREADS / 32);
    let [start, end] = [0, 16].map(|lane| shuffle_value(u32::MAX, first, lane));
    start..if is_last { all.shape.outer } else { end }
}

/// Some adjacent short segments. Each of the warp's [`LOADS`] loads has a segment for each team.
#[derive(Clone, Copy)]
pub(crate) struct Batch {
    first: usize,
    len: u32,
    /// The base-2 logarithm of the lanes in a team.
    pub team_bits: u32,
    lane: u32,
    /// Of ragged segments, lane `i` holds the whole of number `i`, so that its offsets are read only once.
    own: Piece,
}

/// The part of a segment that one lane takes.
#[derive(Clone, Copy)]
pub(crate) struct Piece {
    /// Its position in the array.
    pub start: usize,
    /// The elements from there to the end of the segment.
    pub left: u32,
    /// Whether there is a segment at all. One that is empty still needs its result.
    pub exists: bool,
}

/// Loads up to `lane_len` elements of each piece, with `padding` after them. The whole warp calls it.
///
/// # Safety
/// The pieces lie in `array`, and no other thread writes them.
#[inline(always)]
pub(crate) unsafe fn load_pieces<T: Pod>(
    array: Region<T>,
    pieces: [Piece; LOADS],
    lane_len: usize,
    padding: T,
) -> [Vector<T>; LOADS] {
    let front = |load: usize| array.skip(pieces[load].start);
    let is_vector =
        |load: usize| (pieces[load].left as usize >= lane_len) & front(load).is_aligned();
    let are_vectors =
        (0..LOADS).fold(true, |all, load| all & (is_vector(load) | (pieces[load].left == 0)));
    // With one choice for the whole warp and all its loads, no load has to wait for another.
    if lane_len == Vector::<T>::LANES && warp::all(are_vectors) {
        return core::array::from_fn(|load| match pieces[load].left {
            0 => Vector::from_fn(|_| padding),
            // SAFETY: the piece fills an aligned vector.
            _ => unsafe { front(load).read_vector() },
        });
    }
    core::array::from_fn(|load| {
        let is_present = |slot: usize| slot < lane_len && (slot as u32) < pieces[load].left;
        // SAFETY: it is called only for an element that is present, which lies in the piece.
        let read = |slot| unsafe { front(load).read(slot) };
        Vector::from_fn(|slot| if is_present(slot) { read(slot) } else { padding })
    })
}

impl Batch {
    /// This lane's number in its team.
    #[inline(always)]
    pub fn member(&self) -> u32 {
        self.lane & ((1 << self.team_bits) - 1)
    }

    /// The number of the segment that this lane's team has in one of the loads.
    #[inline(always)]
    pub fn segment(&self, load: usize) -> usize {
        self.first + self.in_batch(load) as usize
    }

    /// This lane's piece of its team's segment, for each load. The whole warp calls it.
    #[inline(always)]
    pub fn pieces(&self, all: &Segments, lane_len: usize) -> [Piece; LOADS] {
        let wholes: [Piece; LOADS] = if all.shape.is_ragged() {
            let exist = warp::ballot(self.own.exists);
            core::array::from_fn(|load| {
                let owner = self.in_batch(load) % 32;
                let start = shuffle_value(u32::MAX, self.own.start, owner);
                let left = shuffle_value(u32::MAX, self.own.left, owner);
                Piece { start, left, exists: exist >> owner & 1 == 1 }
            })
        } else {
            // A batch of rows is so short that 32 bits count its elements, as far as a count leaves any.
            let (first, along) = (self.first * all.shape.along, all.shape.along as u32);
            let counted = all.shape.len.saturating_sub(first).min(u32::MAX as usize) as u32;
            core::array::from_fn(|load| {
                let offset = self.in_batch(load) * along;
                Piece {
                    start: first + offset as usize,
                    left: counted.saturating_sub(offset).min(along),
                    exists: true,
                }
            })
        };
        let offset = self.member() * lane_len as u32;
        core::array::from_fn(|load| {
            let exists = wholes[load].exists && self.in_batch(load) < self.len;
            let left = if exists { wholes[load].left.saturating_sub(offset) } else { 0 };
            Piece { start: wholes[load].start + offset as usize, left, exists }
        })
    }

    /// Where this lane's [`pieces`](Self::pieces) lie in the input.
    #[inline(always)]
    pub fn in_input(&self, all: &Segments, pieces: [Piece; LOADS]) -> [Piece; LOADS] {
        core::array::from_fn(|load| Piece {
            start: all.source(self.segment(load), pieces[load].start),
            ..pieces[load]
        })
    }

    #[inline(always)]
    fn in_batch(&self, load: usize) -> u32 {
        (32 * load as u32 + self.lane) >> self.team_bits
    }
}
