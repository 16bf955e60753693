//! A reduction of each row or ragged segment by a block, for segments that are too few to fill a GPU with a warp each.
//!
//! It is one launch, and no block has to search for its segment. The warps take the segment's *turns* of 32 runs, which
//! are subtrees, and leave their totals in shared memory. If the aggregate [commutes](Aggregate::COMMUTES) there is no
//! tree to keep to. The threads then take aligned vectors, wherever those start, which needs far fewer instructions.

use super::{Results, padding, total_of_run};
use crate::array::{Fault, Layout, Loader, Products, Shape};
use crate::collective::{longest_run, warp};
use crate::element::{bf16, f16};
use crate::instances;
use crate::operator::*;
use crate::tuning::reduce::by_blocks::{MOST_ORDERED_TURNS, MOST_WARPS, ROWS, blocks, warps};
use core::array::from_fn;
use core::cell::Cell;
use cuda_device::ext::{LaunchConfig, Region, Slice, Vector, handle, shared};
use cuda_device::{kernel, launch_bounds, launch_contract, thread};

/// Whether the order of an aggregate's elements does not matter, and a vector of them can be padded.
#[inline(always)]
pub fn is_unordered<A: Aggregate<T>, T>(aggregate: A) -> bool {
    A::COMMUTES && aggregate.padding().is_some()
}

/// The launch for elements of this `size`, if blocks are the quickest way to reduce `shape`.
pub fn config(shape: Shape, size: usize, is_unordered: bool) -> Option<LaunchConfig> {
    let turns = shape.along.div_ceil(32 * longest_run(size));
    warps(shape, turns, is_unordered).map(|warps| LaunchConfig::new(shape.outer, 32 * warps))
}

/// Reduces each segment of `input`.
///
/// # Safety
/// The launch is the [`config`] of the layout, which is that of each of the input's arrays. There is a result for each
/// segment.
#[kernel]
#[handle(instances::reductions!())]
#[launch_bounds(32 * MOST_WARPS, blocks(L::ARRAYS, size_of::<A::Total>()))]
#[launch_contract(domain = 1)]
pub unsafe fn reduce_in_blocks<A: Aggregate<L::Item>, L: Loader>(
    aggregate: A,
    input: L,
    layout: Layout,
    results: Results<A::Output>,
) {
    const { assert!(L::ARRAYS == 1 || !A::COMMUTES, "several arrays need not be aligned alike") };
    let (segments, segment) = (layout.segments(), thread::blockIdx_x() as usize);
    let Some(positions) = segments.get(segment) else {
        return layout.status().report(Fault::BadOffsets);
    };
    // A segment that suits a block is short enough for 32 bits.
    let (source, len) = (segments.source(segment, positions.start), positions.len() as u32);
    let combine = |earlier, later| aggregate.combine(earlier, later);

    // Each warp reduces one leaf from each lane to a slot. The slots are then the leaves of the next level.
    let mut slots = *shared![A::Total; MOST_ORDERED_TURNS + MOST_ORDERED_TURNS / 32];
    let (own_warp, lane, warps) =
        (warp::number(), thread::threadIdx_x() % 32, thread::blockDim_x() / 32);
    let turn_len = 32 * longest_run(size_of::<L::Element>()) as u32;
    let mut nodes = if is_unordered(aggregate) { warps } else { len.div_ceil(turn_len).max(1) };
    let mut below: Option<(Region<A::Total>, u32)> = None;
    loop {
        let mut node = own_warp;
        while node < nodes {
            let leaf = 32 * node + lane;
            // SAFETY: the segment lies in the input, and the level below was written before a barrier.
            let (leaf, leaves) = unsafe {
                match below {
                    Some((totals, count)) if leaf < count => (totals.read(leaf as usize), count),
                    Some((_, count)) => (aggregate.identity(), count),
                    None if is_unordered(aggregate) => {
                        (total_of_vectors(aggregate, input, source, len), 32)
                    }
                    None => {
                        let first = leaf * (turn_len / 32);
                        let (left, first) = (len.saturating_sub(first), first as usize);
                        (total_of_run(aggregate, input, source + first, first, left), 32)
                    }
                }
            };
            let total = warp::reduce_teams(leaf, leaves.min(32), combine);
            if lane == 0 && nodes == 1 {
                results.check_len(len as usize, layout.status());
                // SAFETY: the segment is this block's, and one thread gets its root.
                unsafe { results.write(segment, aggregate.finish(total, len as usize)) };
            } else if lane == 0 {
                // SAFETY: the launch keeps the turns within the slots, and each node has one warp.
                unsafe { slots.write(node as usize, total) };
            }
            node += warps;
        }
        if nodes == 1 {
            return;
        }
        thread::sync_threads();
        (below, slots, nodes) =
            (Some((slots, nodes)), slots.skip(nodes as usize), nodes.div_ceil(32));
    }
}

/// The total of this thread's share of the `len` elements at `source`.
///
/// # Safety
/// The aggregate [`is_unordered`], and the input has those elements.
#[inline(always)]
unsafe fn total_of_vectors<A: Aggregate<L::Item>, L: Loader>(
    aggregate: A,
    input: L,
    source: usize,
    len: u32,
) -> A::Total {
    let (slots, thread) = (Vector::<L::Element>::LANES, thread::threadIdx_x());
    let misalignment = Cell::new(0);
    input.load(padding(aggregate), |array, _| {
        misalignment.set(Region::from(array).skip(source).misalignment())
    });
    let head = (misalignment.get().wrapping_neg() % slots as u32).min(len);
    let vectors = (len - head) / slots as u32;

    // The elements before and after the vectors are fewer than a warp's lanes, so each gets a thread.
    let loose = if thread < head { thread } else { thread + vectors * slots as u32 };
    let of_loose = input.load(padding(aggregate), |array, padding| {
        let mut element = padding;
        if loose < len {
            // SAFETY: the position lies in the segment.
            element = unsafe { Region::from(array).read(source + loose as usize) };
        }
        Vector::from_fn(|slot| if slot == 0 { element } else { padding })
    });

    // A warp takes some rows of 32 vectors at a time.
    let (mut total, mut first) =
        (aggregate.identity(), thread / 32 * 32 * ROWS as u32 + thread % 32);
    while first < vectors {
        let position = head as usize + first as usize * slots;
        let loaded = input.load(padding(aggregate), |array, padding| -> [_; ROWS] {
            from_fn(|row| match first + 32 * (row as u32) < vectors {
                // SAFETY: the vector is aligned, and lies in the segment.
                true => unsafe {
                    Region::from(array).skip(source + position + 32 * row * slots).read_vector()
                },
                false => Vector::from_fn(|_| padding),
            })
        });
        let get = |row: usize, slot| L::item(&loaded, |rows| rows[row].get(slot));
        let items = Items { rows: ROWS, slots, pitch: 32 * slots, first: position, get };
        total = aggregate.combine(total, aggregate.fold(items));
        first += thread::blockDim_x() * ROWS as u32;
    }
    if loose < len {
        // Narrow elements may be folded a word at a time, so there are four.
        let get = |slot| L::item(&of_loose, |vector| vector.get(slot));
        total =
            aggregate.combine(total, aggregate.fold(adjacent(slots.min(4), loose as usize, get)));
    }
    total
}
