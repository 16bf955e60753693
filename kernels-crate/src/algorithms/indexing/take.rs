//! Copies from the indexed array to the picked one.
//!
//! Each picked element is read once and written once. An index that is out of range gives zeros, and is reported.

use super::Picks;
use super::teams::Teams;
use crate::element::Element;
use crate::instances;
use crate::tuning::indexing::THREADS;
use cuda_device::ext::{Region, Vectors};
use cuda_device::{DisjointSlice, kernel, launch_bounds, launch_contract, thread};

/// Takes whole rows, whose elements are adjacent.
///
/// # Safety
/// The launch is that of the `teams`, which are those of the picked array. `out` has that array's elements.
#[kernel(handle, instances::widths!())]
#[launch_bounds(THREADS)]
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

/// Takes one element at a time, which suits any picks. It is launched as a [map](crate::algorithms::map::config).
#[kernel(handle, instances::widths!())]
#[launch_bounds(THREADS)]
#[launch_contract(domain = 1)]
pub fn take_elements<T: Element>(picks: Picks, source: &[T], mut out: DisjointSlice<T, Vectors>) {
    let (shape, counted) = (picks.indexed.shape, picks.indices.counted());
    if picks.is_elementwise {
        out.truncate(counted);
    } else if shape.outer == 1 {
        out.truncate(counted * shape.inner);
    }
    let Some(out) = out.thread_vector(thread::index_1d()) else { return };

    // The first thread's vector may start before the output does.
    let mut element = picks.element((out.position(0) as isize).max(0) as usize);
    let mut is_any_out_of_range = false;
    out.store(|_| {
        let index = picks.index_of(element);
        let place = picks.place(index);
        let is_in_range = place < shape.along;
        let found = picks.indexed.source(element.outer, place, element.inner);
        is_any_out_of_range |= !is_in_range & (index < counted);
        element = picks.next(element);
        source.get(if is_in_range { found } else { usize::MAX }).copied().unwrap_or(T::zeroed())
    });
    if is_any_out_of_range {
        picks.indices.report_out_of_range();
    }
}
