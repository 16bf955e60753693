//! Collectives of one warp. Values pass from register to register, with no memory and no barrier.

use super::Scanned;
use bytemuck::Pod;
use cuda_device::ext::{shuffle_down_value, shuffle_up_value, shuffle_value};
use cuda_device::warp;

/// Combines the values of the first `lanes` lanes, in lane order. Exactly those lanes call it, and
/// only lane 0's result is the total.
///
/// At each step a lane takes in its neighbour's total, at twice the last distance.
#[inline(always)]
#[track_caller]
pub fn reduce<T: Pod>(mut value: T, lanes: u32, combine: impl Fn(T, T) -> T) -> T {
    let mask = mask(lanes);
    for step in 0..5 {
        let distance = 1 << step;
        if distance < lanes {
            let neighbour = shuffle_down_value(mask, value, distance);
            // With a power of two, a lane that reads past the end never feeds into lane 0.
            if lanes.is_power_of_two() || warp::lane_id() + distance < lanes {
                value = combine(value, neighbour);
            }
        }
    }
    value
}

/// The total of this lane's value and the earlier ones. Exactly the first `lanes` lanes call it.
///
/// At each step a lane takes in the total of as many values again (Kogge and Stone).
#[inline(always)]
#[track_caller]
pub fn inclusive_scan<T: Pod>(mut value: T, lanes: u32, combine: impl Fn(T, T) -> T) -> T {
    for step in 0..5 {
        let earlier = shuffle_up_value(mask(lanes), value, 1 << step);
        if warp::lane_id() >= 1 << step {
            value = combine(earlier, value);
        }
    }
    value
}

/// The total of the earlier lanes' values, and of all. Exactly the first `lanes` lanes call it.
#[inline(always)]
#[track_caller]
pub fn exclusive_scan<T: Pod>(
    value: T,
    lanes: u32,
    identity: T,
    combine: impl Fn(T, T) -> T,
) -> Scanned<T> {
    let inclusive = inclusive_scan(value, lanes, combine);
    let earlier = shuffle_up_value(mask(lanes), inclusive, 1);
    let before = if warp::lane_id() == 0 { identity } else { earlier };
    Scanned { before, total: shuffle_value(mask(lanes), inclusive, lanes - 1) }
}

/// This warp's number in a block of whole warps.
///
/// The shuffle shows `ptxas` that all lanes agree on it. What follows from it can then go in the warp's
/// shared registers, and a branch on it is known not to diverge.
#[inline(always)]
#[track_caller]
pub fn number() -> u32 {
    warp::shuffle(warp::warp_id(), 0) % 32
}

#[inline(always)]
#[track_caller]
fn mask(lanes: u32) -> u32 {
    assert!((1..=32).contains(&lanes), "a warp has from 1 to 32 lanes");
    u32::MAX >> (32 - lanes)
}
