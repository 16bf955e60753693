//! The order of additions that the docs promise, in plain Rust.

use super::{Sample, plus};

/// The left and the right subtree of two or more leaves.
fn halves<T>(leaves: &[T]) -> (&[T], &[T]) {
    leaves.split_at(leaves.len().next_power_of_two() / 2)
}

/// The total of a balanced binary tree, or `None` if it has no leaves.
pub fn tree_total<T: Copy>(leaves: &[T], combine: &impl Fn(T, T) -> T) -> Option<T> {
    if leaves.len() < 2 {
        return leaves.first().copied();
    }
    let (left, right) = halves(leaves);
    Some(combine(tree_total(left, combine)?, tree_total(right, combine)?))
}

/// The sum, which is never -0.
pub fn tree_sum<S: Sample>(terms: &[S]) -> S {
    plus(tree_total(terms, &plus).unwrap_or(S::zeroed()), S::zeroed())
}

/// The inclusive scan: each sum in the right subtree gets the total of the left one.
pub fn tree_scan<S: Sample>(terms: &[S]) -> Vec<S> {
    if terms.len() < 2 {
        return terms.to_vec();
    }
    let (left, right) = halves(terms);
    let mut sums = tree_scan(left);
    let total = sums[sums.len() - 1];
    sums.extend(tree_scan(right).into_iter().map(|sum| plus(total, sum)));
    sums
}

/// Each element, as Rust's `as` converts it.
pub fn converted<T: Sample, U: Sample>(elements: &[T]) -> Vec<U> {
    elements.iter().map(|element| U::from_exact(element.exact())).collect()
}
