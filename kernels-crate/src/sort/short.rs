//! Short segments, several to a warp.
//!
//! What goes through the [network](bitonic_sort) is each key's rank and position, which makes the sort
//! stable. The keys and values then move once, straight to their places.

use super::{Job, Route, with_value_type};
use crate::collective::bitonic_sort;
use crate::each_width;
use crate::element::{Collation, Element, Native, Rank, convert};
use crate::segments::Cut;
use bytemuck::Pod;
use cuda_device::atomic::DeviceAtomicU32;
use cuda_device::ext::{LaunchConfig, shared, shuffle_value};
use cuda_device::{DisjointSlice, kernel, launch_bounds, launch_contract, thread, warp};

const THREADS: usize = 128;
const ITEMS: usize = 8;
/// The longest segment. A position fits in a byte.
pub const MOST: usize = 32 * ITEMS;

/// The launch, and the segments that each warp takes: as many as fill it, if all have the mean length.
pub fn config(cut: Cut) -> (LaunchConfig, u32) {
    let mean = cut.len.div_ceil(cut.segments.max(1));
    let per_warp = 32 / lanes_for(mean.min(MOST) as u32);
    (LaunchConfig::covering(32 * cut.segments.div_ceil(per_warp as usize), THREADS), per_warp)
}

#[inline(always)]
fn lanes_for(len: u32) -> u32 {
    len.div_ceil(ITEMS as u32).next_power_of_two()
}

/// Sorts each segment of up to [`MOST`] keys. If `keep` is less than the width of the rows, the outputs
/// are rows of only their first `keep`.
///
/// # Safety
/// The launch and `per_warp` are the job's [`config`], and the buffers suit the job. For ragged
/// segments, `lists` are [theirs](crate::segments::list_segments).
#[kernel(each_width!())]
#[launch_bounds(THREADS, if size_of::<K>() < 8 { 6 } else { 4 })]
#[launch_contract(domain = 1, block = (THREADS, 1, 1))]
pub unsafe fn sort_short<K: Element>(
    job: Job,
    per_warp: u32,
    keep: usize,
    keys: &[K],
    values: &[u8],
    offsets: &[u32],
    count: &[u64],
    status: &[DeviceAtomicU32],
    lists: &[u64],
    out_keys: DisjointSlice<K>,
    out_values: DisjointSlice<u8>,
) {
    let work = job.work(offsets, count, status, lists);
    if work.has_bad_offsets() {
        return;
    }
    let (keys, values) = (job.route(keys, out_keys), job.route(values, out_values));

    // Each lane looks up a segment, and the longest sets how many lanes each of them gets.
    let lane = thread::threadIdx_x() % 32;
    let first = thread::index_1d().get() / 32 * per_warp as usize;
    let is_there = lane < per_warp && first + (lane as usize) < job.cut.segments;
    let range = if is_there { work.segments.range(first + lane as usize) } else { 0..0 };
    let len = if range.len() <= MOST { range.len() as u32 } else { 0 };
    let mut lanes = 1;
    while warp::any(len > lanes * ITEMS as u32) {
        lanes *= 2;
    }

    let mut done = 0;
    while warp::any(lane >= done && len > 0) {
        let owner = done + (lane >> lanes.trailing_zeros());
        let (start, len) = (shuffle_value(u32::MAX, range.start, owner), warp::shuffle(len, owner));
        let out_start = if keep < job.cut.width { (first + owner as usize) * keep } else { start };
        let team = Team { lanes, len, kept: len.min(keep.min(MOST) as u32) };
        // SAFETY: the segment is this team's alone, and lies within the buffers.
        unsafe {
            let keys = keys.skip(start, out_start);
            let sources = team.sort(keys, job.collation);
            if job.writes_keys != 0 {
                team.permute(keys, sources);
            }
            with_value_type!(job.value_size, V => {
                let values = values.cast::<V>().skip(start, out_start);
                if size_of::<V>() >= 4 && job.has_positions != 0 {
                    team.store(values, sources.map(convert));
                } else {
                    team.permute(values, sources);
                }
            });
        }
        done += 32 >> lanes.trailing_zeros();
    }
}

/// The adjacent lanes that sort one segment. They take its positions in turn.
#[derive(Clone, Copy)]
struct Team {
    lanes: u32,
    len: u32,
    kept: u32,
}

impl Team {
    #[inline(always)]
    fn position(self, item: usize) -> u32 {
        (thread::threadIdx_x() & (self.lanes - 1)) + item as u32 * self.lanes
    }

    /// For each of this lane's positions, the position of the key that belongs there.
    #[inline(always)]
    unsafe fn sort<K: Element>(self, keys: Route<K>, collation: Collation) -> [u32; ITEMS] {
        let mut entries = [[bytemuck::Zeroable::zeroed(); 2]; ITEMS];
        for (item, entry) in entries.iter_mut().enumerate() {
            let (position, mut key) = (self.position(item), collation.padding());
            if position < self.len {
                // SAFETY: the caller's.
                key = unsafe { keys.from.read(position as usize) };
            }
            *entry = [position.to::<Rank<K>>(), collation.rank(key)];
        }
        bitonic_sort(&mut entries, self.lanes, is_less::<K>);

        // The network leaves each lane adjacent places. Stores want them in turn.
        let (sources, thread) = (shared![u64; THREADS], thread::threadIdx_x());
        let mine = u64::from_le_bytes(entries.map(|[position, _]| position.to()));
        let team_start = (thread & !(self.lanes - 1)) * ITEMS as u32;
        // SAFETY: each lane writes its own word, and the warp's barriers part that from the reads.
        unsafe {
            warp::sync_mask(u32::MAX);
            sources.write(thread as usize, mine);
            warp::sync_mask(u32::MAX);
            let source = |item| sources.read_as::<u8>((team_start + self.position(item)) as usize);
            core::array::from_fn(|item| source(item).into())
        }
    }

    #[inline(always)]
    unsafe fn permute<T: Pod>(self, route: Route<T>, sources: [u32; ITEMS]) {
        let mut items = [T::zeroed(); ITEMS];
        for (item, slot) in items.iter_mut().enumerate() {
            if self.position(item) < self.kept {
                // SAFETY: the caller's; padding sorts behind every key.
                *slot = unsafe { route.from.read(sources[item] as usize) };
            }
        }
        // In place, all reads must come before any write.
        warp::sync_mask(u32::MAX);
        // SAFETY: the caller's.
        unsafe { self.store(route, items) };
    }

    #[inline(always)]
    unsafe fn store<T: Pod>(self, route: Route<T>, items: [T; ITEMS]) {
        for (item, &element) in items.iter().enumerate() {
            if self.position(item) < self.kept {
                // SAFETY: the caller's; each lane has its own positions.
                unsafe { route.to.write(self.position(item) as usize, element) };
            }
        }
    }
}

/// Compares by rank, and then by position.
#[inline(always)]
fn is_less<K: Element>([a_at, a]: [Rank<K>; 2], [b_at, b]: [Rank<K>; 2]) -> bool {
    if size_of::<K>() < 8 {
        a.to::<u64>() << 32 | a_at.to::<u64>() < b.to::<u64>() << 32 | b_at.to::<u64>()
    } else {
        (a < b) | ((a == b) & (a_at.to::<u32>() < b_at.to()))
    }
}
