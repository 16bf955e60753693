//! Sums of a few rows by index, with no sort.
//!
//! Sorting a few picks takes several launches, and far longer than adding their rows. Here each pick has a warp for every
//! 32 columns, which compares its index with all others. The first pick of each place adds up that place's whole run. It
//! keeps to the same [chains](super::chains), so the bits are the same.

use super::add::{Sums, multiply_add};
use super::{Picks, divide};
use crate::collective::warp::{number, number_in_grid};
use crate::element::{Accumulator, Element, Native, bf16, convert, f16};
use crate::instances;
use crate::tuning::indexing::{
    ADDING_THREADS as THREADS, CHAIN, FEW_LOADS, MOST_FEW_ELEMENTS, MOST_FEW_PICKS,
};
use bytemuck::Zeroable;
use core::array::from_fn;
use cuda_device::ext::{LaunchConfig, Region, Slice, handle, shared};
use cuda_device::{kernel, launch_bounds, launch_contract, warp};

/// The launch for so many `picks` of so many `columns`, if they are few. The columns are those of all outer indices.
pub fn config(picks: usize, columns: usize) -> Option<LaunchConfig> {
    let threads = picks.saturating_mul(columns.next_multiple_of(32));
    ((1..=MOST_FEW_PICKS).contains(&picks) && threads <= MOST_FEW_ELEMENTS)
        .then(|| LaunchConfig::covering(threads, THREADS))
}

/// Adds up the `values` of each place that has an index, with any `weights`. Other places are not touched.
///
/// # Safety
/// The launch is the [`config`] of the picks, which have an index each. `values` is the picked array, and there is a
/// weight for each pick if there are any. The sums are in the indexed array, where no two elements share a place.
#[kernel]
#[handle(instances::summands!())]
#[launch_bounds(THREADS)]
#[launch_contract(domain = 1, block = (THREADS, 1, 1))]
pub unsafe fn add_few<T: Element>(
    picks: Picks,
    values: &[T],
    weights: Option<Slice<T::Wide>>,
    sums: Sums<T>,
) {
    let (shape, counted) = (picks.indexed.shape, picks.indices.counted());
    let columns = shape.outer * shape.inner;
    let (pick, slab) = divide(number_in_grid(THREADS), columns.div_ceil(32));
    if pick >= counted {
        return;
    }
    let place = picks.place(pick);
    let (run, len) = list_run(&picks, counted, place);
    if place >= shape.along {
        return picks.indices.report_out_of_range();
    }
    let column = 32 * slab + warp::lane_id() as usize;
    // SAFETY: the run has this warp's own pick, so it has a first one.
    if column >= columns || unsafe { run.read(0) } as usize != pick {
        return;
    }

    let (outer, inner) = divide(column, shape.inner);
    let terms = Region::from(values).skip(outer * picks.len * shape.inner + inner);
    let out = sums.out.region().skip(sums.indexed.source(outer, place, inner));
    // SAFETY: only the first pick of a place gets here, and each of its threads has a column of its own.
    let earlier = if sums.is_in_place { unsafe { out.read(0) } } else { T::zeroed() };

    let (zero, one): (T::Wide, T::Wide) = (Zeroable::zeroed(), convert(1u32));
    let (mut total, mut of_chain, mut added) = (zero, zero, 0);
    while added < len {
        // A turn past the end adds zero. If it were skipped, LLVM would put off each load until its own turn.
        let (mut loaded, mut factors) = ([T::zeroed(); FEW_LOADS], [one; FEW_LOADS]);
        for turn in 0..FEW_LOADS {
            if added + (turn as u32) < len {
                // SAFETY: the run lists picks, and each of those has a row and any weight.
                unsafe {
                    let row = run.read(added as usize + turn) as usize;
                    loaded[turn] = terms.read(row * shape.inner);
                    factors[turn] = weights.map_or(one, |all| all.region().read(row));
                }
            }
        }
        for turn in 0..FEW_LOADS {
            of_chain = multiply_add(loaded[turn].widen(), factors[turn], of_chain);
        }
        added += FEW_LOADS as u32;
        if added.is_multiple_of(CHAIN as u32) || added >= len {
            (total, of_chain) = (total.plus(of_chain), zero);
        }
    }
    // SAFETY: the element is this thread's own, as above.
    unsafe { out.write(0, earlier.widen().plus(total).to()) };
}

/// Lists the picks that have this `place` in shared memory, in order, and tells how many there are. The whole warp calls
/// it, once.
#[inline(always)]
fn list_run(picks: &Picks, counted: usize, place: usize) -> (Region<u32>, u32) {
    assert!(counted > 0);
    const { assert!(MOST_FEW_PICKS <= CHAIN * CHAIN && CHAIN.is_multiple_of(FEW_LOADS)) };
    let run = shared![u32; THREADS / 32 * MOST_FEW_PICKS].skip(number() as usize * MOST_FEW_PICKS);
    let pick = |turn: usize| 32 * turn + warp::lane_id() as usize;
    let numbers: [_; MOST_FEW_PICKS / 32] = from_fn(|turn| pick(turn).min(counted - 1));
    // SAFETY: these are among the indices that count.
    let places = unsafe { picks.indices.places(numbers, picks.indexed.shape.along) };
    let mut len = 0;
    for (turn, &other) in places.iter().enumerate() {
        let is_in_run = (other == place) & (pick(turn) < counted);
        let lanes = warp::ballot(is_in_run);
        if is_in_run {
            let rank = len + (lanes & warp::lanemask_lt()).count_ones();
            // SAFETY: each pick of the run has a rank of its own, and the list has room for all picks.
            unsafe { run.write(rank as usize, pick(turn) as u32) };
        }
        len += lanes.count_ones();
    }
    warp::sync_mask(u32::MAX);
    (run, len)
}
