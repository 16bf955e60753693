//! Quantiles, by sorting.

use crate::{Exact, Sample};
use warpwright::dynamic::QuantileMethod;

/// The elements in order, or none if one is NaN.
pub fn sorted_numbers<T: Sample>(part: &[T]) -> Vec<Exact> {
    if part.iter().any(|element| element.is_nan()) {
        return Vec::new();
    }
    let mut sorted: Vec<_> = part.iter().map(|element| element.exact()).collect();
    sorted.sort_by(|a, b| a.partial_cmp(b).expect("there is no NaN"));
    sorted
}

/// NumPy's quantile of some [`sorted_numbers`], but with no overflow, and with the right value beside an infinity.
pub fn quantile_of(sorted: &[Exact], q: f64, method: QuantileMethod) -> Exact {
    if sorted.is_empty() {
        return Exact::Float(f64::NAN);
    }
    let place = (sorted.len() - 1) as f64 * q;
    // Adding 0 turns -0 into +0.
    let at = |index: f64| match sorted[index as usize] {
        Exact::Float(value) => Exact::Float(value + 0.0),
        integer => integer,
    };
    let (lower, upper) = (at(place.floor()), at(place.ceil()));
    let share = match method {
        QuantileMethod::Lower => return lower,
        QuantileMethod::Higher => return upper,
        QuantileMethod::Nearest => return at(place.round_ties_even()),
        _ if lower == upper => return lower,
        QuantileMethod::Midpoint => 0.5,
        _ => place.fract(),
    };
    let (a, b) = (f64::from_exact(lower), f64::from_exact(upper));
    let difference = match (lower, upper) {
        (Exact::Integer(lower), Exact::Integer(upper)) => (upper - lower) as f64,
        _ => b - a,
    };
    Exact::Float(match share {
        _ if difference.is_infinite() => a * (1.0 - share) + b * share,
        ..0.5 => a + difference * share,
        _ => b - difference * (1.0 - share),
    })
}
