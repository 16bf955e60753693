//! What follows from the order of elements: sorts and histograms.

use crate::{Exact, Sample};
use std::cmp::Ordering;
use warpwright::Order;

/// The indices of `keys` in sorted order.
pub fn order_of<K: Sample>(keys: &[K], order: Order) -> Vec<u32> {
    let mut indices: Vec<u32> = (0..keys.len() as u32).collect();
    indices.sort_by(|&a, &b| {
        let (a, b) = (keys[a as usize], keys[b as usize]);
        let rising = a.partial_cmp(&b).unwrap_or_else(|| a.is_nan().cmp(&b.is_nan()));
        if order == Order::Ascending { rising } else { rising.reverse() }
    });
    indices
}

/// Compares two numbers without rounding either.
pub fn compare(a: impl Sample, b: impl Sample) -> Option<Ordering> {
    // Rounding keeps order, and a float that ties with a rounded integer is a whole number.
    let whole = |value| match value {
        Exact::Integer(value) => value,
        Exact::Float(value) => value as i128,
    };
    Some(a.to_f64().partial_cmp(&b.to_f64())?.then(whole(a.exact()).cmp(&whole(b.exact()))))
}

/// How many of the samples lie in each bin between the `edges`.
pub fn counts<T: Sample, E: Sample>(samples: &[T], edges: &[E]) -> Vec<u64> {
    let bins = edges.len() - 1;
    let mut counts = vec![0; bins];
    for &sample in samples {
        let reached = edges[..bins]
            .partition_point(|&edge| compare(edge, sample).is_some_and(Ordering::is_le));
        if reached > 0 && compare(sample, edges[bins]).is_some_and(Ordering::is_le) {
            counts[reached - 1] += 1;
        }
    }
    counts
}
