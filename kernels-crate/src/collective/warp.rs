//! Collectives of one warp. Values pass from register to register, with no memory and no barrier.

use bytemuck::Pod;
use cuda_device::ext::shuffle_down_value;
use cuda_device::warp;

/// Combines the values of the first `lanes` lanes, in lane order. Exactly those lanes call it, and
/// only lane 0's result is the total.
///
/// At each step a lane takes in its neighbour's total, at twice the last distance.
#[inline(always)]
#[track_caller]
pub fn reduce<T: Pod>(mut value: T, lanes: u32, combine: impl Fn(T, T) -> T) -> T {
    assert!((1..=32).contains(&lanes), "a warp has from 1 to 32 lanes");
    let mask = u32::MAX >> (32 - lanes);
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
