//! A copy between two arrangements of a small, thin array, with a thread for every few elements.
//!
//! Adjacent threads write adjacent elements, and read wherever those lie. If the array is thin, the cache joins those
//! reads well enough. The [tiles](super::transpose) then only add a barrier and much arithmetic to a short wait.

use super::transpose::{Direction, walks};
use crate::array::Walk;
use crate::element::Element;
use crate::instances;
use crate::tuning::transpose::{THREADS, direct::LOADS};
use core::array::from_fn;
use cuda_device::ext::{LaunchConfig, Region, handle};
use cuda_device::{DisjointSlice, kernel, launch_bounds, launch_contract, thread};

/// Where each element lies in the two arrays.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Routes {
    from: Walk,
    to: Walk,
    len: u32,
}

impl Routes {
    /// The routes along these `axes`, of which the first varies fastest, and their launch. The first element goes `from` one
    /// place `to` another.
    pub(super) fn new(from: usize, to: usize, axes: &[Direction]) -> (Self, LaunchConfig) {
        let (from, to) = walks(from, to, axes);
        let len = from.indices();
        assert!(len <= Walk::MOST_NARROW);
        (
            Self { from, to, len: len as u32 },
            LaunchConfig::new(len.div_ceil(THREADS * LOADS), THREADS),
        )
    }
}

/// Copies each element of an array from its place in `input` to its place in `out`.
///
/// # Safety
/// The launch is that of the `routes`. Each buffer has every place of its route, and in `out` no two elements share one.
#[kernel]
#[handle(instances::widths!())]
#[launch_bounds(THREADS)]
#[launch_contract(domain = 1, block = (THREADS, 1, 1))]
pub unsafe fn copy_directly<K: Element>(
    #[grid_constant] routes: &Routes,
    input: &[K],
    out: DisjointSlice<K>,
) {
    let first = thread::blockIdx_x() * (THREADS * LOADS) as u32 + thread::threadIdx_x();
    let position = |turn: usize| first + (turn * THREADS) as u32;
    // A position past the end repeats the last one, so that no branch keeps the loads apart.
    let positions: [u32; LOADS] = from_fn(|turn| position(turn).min(routes.len - 1));
    let (input, sources) = (Region::from(input), routes.from.locate_narrow(positions));
    // SAFETY: the input has every place of its route.
    let elements: [K; LOADS] = from_fn(|turn| unsafe { input.read(sources[turn]) });
    let places = routes.to.locate_narrow(positions);
    let out = Region::from(out);
    for turn in 0..LOADS {
        if position(turn) < routes.len {
            // SAFETY: `out` has the place, and only this thread has this position.
            unsafe { out.write(places[turn], elements[turn]) };
        }
    }
}
