//! Sums of the matrices that a product's chains or panels have written.

#![forbid(unsafe_code)]

use crate::collective::pairwise;
use crate::element::Real;
use crate::instances;
use crate::tuning::map::THREADS;
use crate::tuning::matmul::{ADDED_PANELS, CHAIN, PANEL};
use cuda_device::ext::{LaunchConfig, handle};
use cuda_device::{DisjointSlice, kernel, launch_contract};

/// The chains in a panel.
pub const CHAINS_IN_PANEL: usize = PANEL / CHAIN;

/// The launch of either kernel, for this many outputs.
pub fn config(outputs: usize) -> LaunchConfig {
    LaunchConfig::covering(outputs, THREADS)
}

/// Makes panels: every [`CHAINS_IN_PANEL`] arrays of `len` elements are added in order, and become one.
#[kernel]
#[handle(instances::reals!())]
#[launch_contract(domain = 1, block = (256, 1, 1), requires = (len > 0))]
pub fn make_panels<T: Real>(len: usize, chains: &[T], mut out: DisjointSlice<T>) {
    let Some((out, index)) = out.get_mut_indexed() else { return };
    let term = terms(chains, len, CHAINS_IN_PANEL, index.get());
    *out = (0..CHAINS_IN_PANEL).fold(T::zeroed(), |sum, chain| sum + term(chain));
}

/// Climbs the tree over the panels: every [`ADDED_PANELS`] arrays of `len` elements become one.
#[kernel]
#[handle(instances::reals!())]
#[launch_contract(domain = 1, block = (256, 1, 1), requires = (len > 0))]
pub fn add_panels<T: Real>(len: usize, panels: &[T], mut out: DisjointSlice<T>) {
    let Some((out, index)) = out.get_mut_indexed() else { return };
    *out = pairwise(ADDED_PANELS, terms(panels, len, ADDED_PANELS, index.get()), |a, b| a + b);
}

/// The terms of one `output`, where it takes a `group` of arrays of `len` elements. Past the last array they are zero.
#[inline(always)]
fn terms<T: Real>(arrays: &[T], len: usize, group: usize, output: usize) -> impl Fn(usize) -> T {
    let first = output / len * group * len + output % len;
    move |array| arrays.get(first + array * len).copied().unwrap_or(T::zeroed())
}
