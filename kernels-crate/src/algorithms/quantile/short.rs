//! Quantiles of short segments. A *team* of adjacent lanes sorts each in its registers, once for all quantiles.

use super::{LIMITS, Neighbours, Problem};
use crate::collective::{bitonic_sort, warp};
use crate::element::{Collation, Element, Rank, convert};
use crate::instances;
use crate::tuning::quantile::{SHORT_ITEMS as ITEMS, SHORT_THREADS as THREADS};
use core::hint::select_unpredictable;
use cuda_device::ext::{LaunchConfig, handle, shuffle_value};
use cuda_device::warp::lane_id;
use cuda_device::{kernel, launch_contract};

/// The most elements in a segment.
pub const MAX_LEN: usize = LIMITS.medium[0];

/// Which segments a launch takes, and how many lanes each gets.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Teams {
    /// The base-2 logarithm of a team's lanes.
    lane_bits: u32,
    /// Whether they take the first list, or else all segments that fit.
    take_list: bool,
}

impl Teams {
    /// A warp for each ragged segment on the first list.
    pub const FOR_LIST: Self = Self { lane_bits: 5, take_list: true };

    /// A team for each segment that has up to `len` elements, which is at most [`MAX_LEN`].
    pub fn for_len(len: usize) -> Self {
        Self { lane_bits: len.div_ceil(ITEMS).next_power_of_two().ilog2(), take_list: false }
    }

    /// The launch for at most this many `segments`.
    pub fn config(self, segments: usize) -> LaunchConfig {
        LaunchConfig::covering(segments << self.lane_bits, THREADS)
    }
}

/// Writes the quantiles of the segments that these `teams` take.
///
/// # Safety
/// The problem is as its fields say.
#[kernel]
#[handle(instances::widths!())]
#[launch_contract(domain = 1, block = (128, 1, 1))]
pub unsafe fn quantiles_in_warp<K: Element>(problem: Problem<K>, teams: Teams) {
    let (schedule, lanes) = (problem.schedule(), 1 << teams.lane_bits);
    let entries = if teams.take_list { schedule.listed(0) } else { problem.layout.shape.outer };
    let first_thread = 32 * warp::number_in_grid(THREADS);
    if first_thread >> teams.lane_bits >= entries || schedule.has_bad_offsets() {
        return;
    }
    let (entry, member) =
        ((first_thread + lane_id() as usize) >> teams.lane_bits, lane_id() & (lanes - 1));
    let segment = if teams.take_list { schedule.medium_segment_number(0, entry) } else { entry };
    let keys = if entry < entries { problem.keys_of(segment) } else { &[] };
    // A team with no segment of its own still takes part in the warp's shuffles.
    let is_own = entry < entries && keys.len() <= lanes as usize * ITEMS;
    let len = if is_own { keys.len() as u32 } else { 0 };

    // The order before the sort does not matter, so adjacent lanes load adjacent keys. Padding sorts last.
    let mut ranks: [Rank<K>; ITEMS] = core::array::from_fn(|item| {
        let index = item as u32 * lanes + member;
        // SAFETY: the index is in the segment.
        let key = || unsafe { *keys.get_unchecked(index as usize) };
        problem.collation.rank(if index < len { key() } else { problem.collation.padding() })
    });
    // Equal ranks cannot be told apart, so it does no harm that the network may copy one over the other.
    bitonic_sort(&mut ranks, lanes, |a, b| a < b);

    let rank_at = |index: u32| -> u64 {
        let pick =
            |found, i| select_unpredictable(i as u32 == index % ITEMS as u32, ranks[i], found);
        let holder = lane_id() - member + index / ITEMS as u32;
        convert(shuffle_value(u32::MAX, (0..ITEMS).fold(Collation::last::<K>(), pick), holder))
    };
    let last = len.saturating_sub(1);
    let highest = rank_at(last);
    for quantile in 0..problem.quantiles {
        let index = problem.position(quantile, len as usize).index as u32;
        let neighbours =
            Neighbours { lower: rank_at(index), upper: rank_at(last.min(index + 1)), highest };
        if is_own && member == 0 {
            // SAFETY: each segment has one team, and only its first lane writes.
            unsafe { problem.write(quantile, segment, len as usize, neighbours) };
        }
    }
}
