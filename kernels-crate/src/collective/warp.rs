//! Collectives of one warp. Values pass from register to register, with no memory and no barrier.

use super::{Combine, Monoid, Prefix, Scanned};
use bytemuck::Pod;
use cuda_device::ext::{shuffle_down_value, shuffle_up_value, shuffle_value, shuffle_xor_value};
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

/// [`reduce`] for each group of `lanes` adjacent lanes, a power of two, with the total in every lane. The whole
/// warp calls it.
///
/// At each step a lane swaps totals with the one whose number differs in the next bit: a butterfly.
#[inline(always)]
#[track_caller]
pub fn all_reduce<T: Pod>(mut value: T, lanes: u32, combine: impl Fn(T, T) -> T) -> T {
    for step in 0..5 {
        if 1 << step < lanes {
            value = exchange([value, value], 1 << step, &combine);
        }
    }
    value
}

/// The total of some rows of 32 values, row after row, as a balanced tree. Each lane of the warp gives its own
/// value from each row, and gets the total. The number of rows is a constant power of two, up to 32.
///
/// A reduction of each row would take five shuffles a row. Here two lanes share out their rows at each step
/// instead, so that the rows which a lane holds halve as their totals double in length.
#[inline(always)]
#[track_caller]
pub fn reduce_rows<T: Pod>(rows: &mut [T], combine: impl Fn(T, T) -> T) -> T {
    assert!(rows.len().is_power_of_two() && rows.len() <= 32);
    for step in 0..5 {
        let pairs = rows.len() >> (step + 1);
        for pair in 0..pairs {
            rows[pair] = exchange([rows[2 * pair], rows[2 * pair + 1]], 1 << step, &combine);
        }
        if pairs == 0 {
            rows[0] = exchange([rows[0], rows[0]], 1 << step, &combine);
        }
    }
    // Now each lane has the total of the row whose number is the low bits of its own.
    all_reduce(rows[0], rows.len() as u32, combine)
}

/// One step of a butterfly, between lanes that are `distance` apart. The lower lane gets the total of both
/// lanes' `first`, and the upper lane that of their `second`.
#[inline(always)]
#[track_caller]
fn exchange<T: Pod>([first, second]: [T; 2], distance: u32, combine: impl Fn(T, T) -> T) -> T {
    let is_upper = warp::lane_id() & distance != 0;
    let (kept, given) = if is_upper { (second, first) } else { (first, second) };
    let received = shuffle_xor_value(u32::MAX, given, distance);
    let (earlier, later) = if is_upper { (received, kept) } else { (kept, received) };
    combine(earlier, later)
}

/// What lies before this lane's `value`, and the total of the warp's. The whole warp calls it.
///
/// `member` is the lane's number, or its low bits to scan smaller groups apart.
#[inline(always)]
#[track_caller]
pub fn prefix<T: Pod, F: Combine<T>>(
    value: T,
    member: u32,
    monoid: Monoid<T, F>,
) -> (Prefix<T, F, 5>, T) {
    Prefix::climb(monoid, member, value, |level, total| {
        shuffle_xor_value(u32::MAX, total, 1 << level)
    })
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
