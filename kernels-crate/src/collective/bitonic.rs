//! A sorting network within one warp.

use bytemuck::Pod;
use cuda_device::ext::shuffle_xor_value;
use cuda_device::thread;

/// Sorts the items of each group of `lanes` adjacent lanes with Batcher's bitonic network. The
/// result is in blocked order: the group's first lane holds the least `ITEMS` items in order, the
/// second lane holds the next `ITEMS`, and so on.
///
/// The whole warp must call it. `ITEMS` and `lanes` are powers of two. The network is not stable,
/// and no two items of a group may compare equal, so break ties by the items' positions.
///
/// Each round merges pairs of sorted runs. It first compares each item with its mirror image in the
/// other run, which moves the smaller half of the items into the first run. It then sorts each half
/// by comparing items at distances that halve from step to step.
///
/// ```
/// # use cuda_device::ext::{Executor, LaunchConfig};
/// # use cuda_device::{DisjointSlice, kernel, launch_contract, thread};
/// use warpwright_kernels::collective::bitonic_sort;
///
/// #[kernel]
/// #[launch_contract(domain = 1, block = (32, 1, 1))]
/// fn sort_64(input: &[[u32; 2]], mut out: DisjointSlice<[u32; 2]>) {
///     let mut items = input[thread::threadIdx_x() as usize];
///     bitonic_sort(&mut items, 32, |a, b| a < b);
///     *out.get_mut(thread::index_1d()).unwrap() = items;
/// }
///
/// let input: Vec<_> = (0..32).map(|lane| [63 - lane, lane]).collect();
/// let mut sorted = vec![[0; 2]; 32];
/// sort_64(&Executor::new().checked(), LaunchConfig::new(1, 32), &input, &mut sorted)?;
/// assert!(sorted.into_iter().flatten().eq(0..64));
/// # Ok::<(), cuda_device::ext::LaunchError>(())
/// ```
#[inline(always)]
#[track_caller]
pub fn bitonic_sort<T: Pod, const ITEMS: usize>(
    items: &mut [T; ITEMS],
    lanes: u32,
    is_less: impl Fn(T, T) -> bool,
) {
    const { assert!(ITEMS.is_power_of_two()) };
    // Each lane sorts its own items.
    for round in 0..ITEMS.ilog2() {
        within_lane(items, (2 << round) - 1, &is_less);
        halve_within_lane(items, round, &is_less);
    }
    // The lanes merge their runs. Before each round, a sorted run spans `run` lanes.
    let mut run = 1;
    while run < lanes {
        across_lanes(items, 2 * run - 1, run, ITEMS - 1, &is_less);
        let mut distance = run / 2;
        while distance > 0 {
            across_lanes(items, distance, distance, 0, &is_less);
            distance /= 2;
        }
        halve_within_lane(items, ITEMS.ilog2(), &is_less);
        run *= 2;
    }
}

/// Compares and exchanges a lane's own items at each power-of-two distance below `2^steps`,
/// starting with the longest.
#[inline(always)]
fn halve_within_lane<T: Pod>(items: &mut [T], steps: u32, is_less: &impl Fn(T, T) -> bool) {
    for step in (0..steps).rev() {
        within_lane(items, 1 << step, is_less);
    }
}

/// Compares each item `i` of this lane with item `i ^ partner`, and exchanges them if they are out
/// of order.
#[inline(always)]
fn within_lane<T: Pod>(items: &mut [T], partner: usize, is_less: &impl Fn(T, T) -> bool) {
    for low in 0..items.len() {
        let high = low ^ partner;
        if low < high {
            let (a, b) = (items[low], items[high]);
            (items[low], items[high]) = if is_less(b, a) { (b, a) } else { (a, b) };
        }
    }
}

/// Compares each item `i` of this lane with item `i ^ mirror` of lane `lane ^ partner`. The lane
/// whose number has the bit `upper` set keeps the greater item, and the other lane keeps the
/// lesser.
#[inline(always)]
#[track_caller]
fn across_lanes<T: Pod, const ITEMS: usize>(
    items: &mut [T; ITEMS],
    partner: u32,
    upper: u32,
    mirror: usize,
    is_less: &impl Fn(T, T) -> bool,
) {
    let before = *items;
    let is_upper = thread::threadIdx_x() & upper != 0;
    for (i, item) in items.iter_mut().enumerate() {
        let other = shuffle_xor_value(u32::MAX, before[i ^ mirror], partner);
        *item = if is_less(other, before[i]) != is_upper { other } else { before[i] };
    }
}
