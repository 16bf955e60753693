//! How warps share out segments.
//!
//! A warp takes some adjacent segments. If all are short, each gets a *team* of adjacent lanes, with one
//! vector to a lane. Otherwise the whole warp takes one segment after another.

use crate::collective::warp;
use crate::fault::{Fault, Status};
use crate::segments::{Cut, Segments};
use core::ops::Range;
use cuda_device::ext::{LaunchConfig, opaque};
use cuda_device::thread;

pub const THREADS: usize = 128;
/// The vectors that each lane has in flight.
pub const LOADS: usize = 4;

/// The launch, and the segments that each warp takes: as many as fill its loads, if all have the mean
/// length. A lane takes `lane_len` elements at a time.
pub fn config(cut: Cut, lane_len: usize) -> (LaunchConfig, u32) {
    let lanes = cut.len.div_ceil(cut.segments.max(1) * lane_len).next_power_of_two();
    let per_warp = if lanes > 32 { 1 } else { LOADS * 32 / lanes };
    (LaunchConfig::covering(32 * cut.segments.div_ceil(per_warp), THREADS), per_warp as u32)
}

/// This warp's number in the grid.
#[inline(always)]
pub fn warp_number() -> usize {
    thread::blockIdx_x() as usize * (THREADS / 32) + warp::number() as usize
}

/// This warp's segments.
pub struct Share {
    pub segments: Range<usize>,
    /// The base-2 logarithm of the lanes in a team: above 5 if some segment is too long for one.
    pub team_bits: u32,
    has_whole_rows: bool,
}

impl Share {
    /// It reports any bad offsets among them.
    #[inline(always)]
    pub fn new(all: &Segments, per_warp: u32, lane_len: usize, status: &Status) -> Self {
        let first = warp_number() * per_warp as usize;
        let segments = first..all.cut.segments.min(first + per_warp as usize);
        let mut longest = all.cut.width;
        if all.cut.is_ragged() {
            let mut next = first + thread::threadIdx_x() as usize % 32;
            longest = 0;
            while next < segments.end {
                match all.get(next) {
                    Some(range) => longest = longest.max(range.len()),
                    None => Fault::BadOffsets.report(status),
                }
                next += 32;
            }
        }
        let lanes = longest.div_ceil(lane_len).clamp(1, 64) as u32;
        let bits = 32 - (lanes - 1).leading_zeros();
        let has_whole_rows = !all.cut.is_ragged() && segments.end * all.cut.width <= all.cut.len;
        Self {
            segments,
            has_whole_rows,
            team_bits: cuda_device::warp::redux_sync_max_u32(u32::MAX, bits),
        }
    }

    /// Whether each segment gets a team.
    #[inline(always)]
    pub fn has_teams(&self) -> bool {
        self.team_bits <= 5
    }

    /// This lane's place in its team.
    #[inline(always)]
    pub fn member(&self) -> u32 {
        thread::threadIdx_x() & ((1 << self.team_bits) - 1)
    }

    /// Where this lane's vector starts in its team's segment, and how many elements are left from there.
    #[inline(always)]
    pub fn part(&self, all: &Segments, segment: Option<usize>, lane_len: usize) -> (usize, u32) {
        let (start, len) = match segment {
            // Rows are the usual case, and take few instructions.
            Some(row) if self.has_whole_rows => {
                (row * (all.cut.width as u32 as usize), all.cut.width as u32)
            }
            Some(segment) => (all.range(segment).start, all.range(segment).len() as u32),
            None => (0, 0),
        };
        let offset = self.member() * lane_len as u32;
        (start + offset as usize, len.saturating_sub(offset))
    }

    /// Calls `step` until all segments are done, with this lane's next few. Past the last they are `None`.
    #[inline(always)]
    pub fn each_batch(&self, mut step: impl FnMut([Option<usize>; LOADS])) {
        let (teams, team) = (32 >> self.team_bits, (thread::threadIdx_x() % 32) >> self.team_bits);
        let mut done = 0;
        while (done as usize) < self.segments.len() {
            // Otherwise LLVM would step each of the addresses in `step`, and keep them all in registers.
            let first = self.segments.start + opaque(done) as usize;
            let segment = |load: usize| first + (load as u32 * teams + team) as usize;
            step(core::array::from_fn(|load| {
                Some(segment(load)).filter(|&i| i < self.segments.end)
            }));
            done += LOADS as u32 * teams;
        }
    }
}
