//! A sorting network within one warp.

use bytemuck::Pod;
use cuda_device::ext::shuffle_xor_value;
use cuda_device::thread;

/// Sorts the items of each group of `lanes` adjacent lanes, by Batcher's bitonic network. The group's
/// first lane ends with the least, in order, and so on.
///
/// A whole warp calls it. `ITEMS` and `lanes` are powers of two. A network is not stable, so no two of
/// a group's items may tie: let their positions decide.
///
/// Each round merges sorted runs in pairs. It compares each item with its mirror image, which leaves the
/// smaller half in front, and then compares at ever shorter distances within each half.
#[inline(always)]
#[track_caller]
pub fn bitonic_sort<T: Pod, const ITEMS: usize>(
    items: &mut [T; ITEMS],
    lanes: u32,
    is_less: impl Fn(T, T) -> bool,
) {
    const { assert!(ITEMS.is_power_of_two()) };
    for round in 0..ITEMS.ilog2() {
        within_lane(items, (2 << round) - 1, &is_less);
        halve_within_lane(items, round, &is_less);
    }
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

/// Compares at each distance below `2^steps`, the longest first.
#[inline(always)]
fn halve_within_lane<T: Pod>(items: &mut [T], steps: u32, is_less: &impl Fn(T, T) -> bool) {
    for step in (0..steps).rev() {
        within_lane(items, 1 << step, is_less);
    }
}

/// Puts each item `i` in order with item `i ^ partner`.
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

/// Puts each item `i` in order with item `i ^ mirror` of lane `lane ^ partner`. Of the two lanes, the
/// one that has the bit `upper` keeps the greater.
#[inline(always)]
#[track_caller]
fn across_lanes<T: Pod, const ITEMS: usize>(
    items: &mut [T; ITEMS],
    partner: u32,
    upper: u32,
    mirror: usize,
    is_less: &impl Fn(T, T) -> bool,
) {
    let (before, is_upper) = (*items, thread::threadIdx_x() & upper != 0);
    for (i, item) in items.iter_mut().enumerate() {
        let other = shuffle_xor_value(u32::MAX, before[i ^ mirror], partner);
        *item = if is_less(other, before[i]) != is_upper { other } else { before[i] };
    }
}
