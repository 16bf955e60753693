//! Copies from the indexed array to the picked one.
//!
//! Each picked element is read once and written once. An index that is out of range gives zeros, and is reported.

use super::teams::Teams;
use super::{Picks, step};
use crate::array::{Extent, Walk};
use crate::element::Element;
use crate::instances;
use crate::tuning::indexing::{ELEMENT_BLOCKS, ELEMENT_LOADS, THREADS};
use core::array::from_fn;
use cuda_device::ext::{LaunchConfig, Region, handle};
use cuda_device::{DisjointSlice, kernel, launch_bounds, launch_contract, thread};

/// Takes whole rows, whose elements are adjacent.
///
/// # Safety
/// The launch is that of the `teams`, which are those of the picked array. `out` has that array's elements.
#[kernel]
#[handle(instances::widths!())]
#[launch_bounds(THREADS as u32)]
#[launch_contract(domain = 1)]
pub unsafe fn take_rows<T: Element>(
    picks: Picks,
    teams: Teams,
    source: &[T],
    out: DisjointSlice<T>,
) {
    let Some(share) = teams.share(&picks, thread::index_1d().get()) else { return };
    let (shape, place) = (picks.indexed.shape, picks.place(share.pick));
    let to = Region::from(out).skip(share.row * shape.inner);
    if place < shape.along {
        let row = &source[picks.indexed.source(share.outer, place, 0)..][..shape.inner];
        // SAFETY: each row of the output has threads of its own.
        unsafe { share.copy(row, to) };
    } else {
        picks.indices.report_out_of_range();
        // SAFETY: each row of the output has threads of its own.
        unsafe { share.zero(shape.inner, to) };
    }
}

/// Where [`take_elements`] finds what it needs for each position of the picked array.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Routes {
    /// The number of its index.
    to_index: Walk,
    /// Where its element would lie in the indexed array, if that index were 0.
    to_line: Walk,
}

impl Routes {
    /// The routes of some `picks`.
    pub fn new(picks: &Picks) -> Self {
        let (shape, strides) = (picks.indexed.shape, picks.indexed.strides);
        let walk = |first, strides: [isize; 3]| {
            let axes = [shape.outer, picks.len, shape.inner].into_iter().zip(strides);
            Walk::new(first, axes.map(|(len, stride)| Extent { len, stride }))
        };
        let to_index = match picks.is_elementwise {
            true => Walk::straight(shape.segments() * picks.len, 1),
            false => walk(0, [0, 1, 0]),
        };
        Self { to_index, to_line: walk(strides.first, [strides.outer, 0, strides.inner]) }
    }
}

/// The launch of [`take_elements`], for a picked array of `len` elements.
pub fn elements_config(len: usize) -> LaunchConfig {
    LaunchConfig::covering(len.div_ceil(ELEMENT_LOADS), THREADS)
}

/// Takes one element at a time, which suits any picks. Adjacent lanes take adjacent elements, so the loads of their
/// indices coalesce.
///
/// # Safety
/// The routes are those of the picks. `out` has the elements of the picked array, and the launch is their
/// [`elements_config`].
#[kernel]
#[handle(instances::widths!())]
#[launch_bounds(THREADS, ELEMENT_BLOCKS)]
#[launch_contract(domain = 1, block = (THREADS, 1, 1))]
pub unsafe fn take_elements<T: Element>(
    picks: Picks,
    #[grid_constant] routes: &Routes,
    source: &[T],
    out: DisjointSlice<T>,
) {
    let (shape, counted) = (picks.indexed.shape, picks.indices.counted());
    let len = match picks.is_elementwise {
        true => counted,
        false if shape.outer == 1 => counted * shape.inner,
        false => out.len(),
    };
    let first =
        thread::blockIdx_x() as usize * THREADS * ELEMENT_LOADS + thread::threadIdx_x() as usize;
    if first >= len {
        return;
    }

    // All indices are loaded first, and then all elements. A position past the end repeats the last one.
    let position = |turn: usize| first + turn * THREADS;
    let follow = |walk: &Walk| -> [usize; ELEMENT_LOADS] {
        match len <= Walk::MOST_NARROW {
            true => walk.locate_narrow(from_fn(|turn| (position(turn) as u32).min(len as u32 - 1))),
            false => from_fn(|turn| walk.locate(position(turn).min(len - 1)).index),
        }
    };
    let numbers = follow(&routes.to_index);
    // SAFETY: each position of the picked array has an index.
    let places = unsafe { picks.indices.places(numbers, shape.along) };
    let is_bad = |turn: usize| (places[turn] >= shape.along) & (numbers[turn] < counted);
    if (0..ELEMENT_LOADS).fold(false, |is_any, turn| is_any | is_bad(turn)) {
        picks.indices.report_out_of_range();
    }
    let lines = follow(&routes.to_line);
    let taken: [_; ELEMENT_LOADS] = from_fn(|turn| {
        let found = lines[turn].wrapping_add(step(places[turn], picks.indexed.strides.along));
        let found = if places[turn] < shape.along { found } else { usize::MAX };
        source.get(found).copied().unwrap_or(T::zeroed())
    });

    let out = Region::from(out);
    for (turn, &element) in taken.iter().enumerate() {
        if position(turn) < len {
            // SAFETY: the position lies in `out`, and is this thread's alone.
            unsafe { out.write(position(turn), element) };
        }
    }
}
