//! The softmax of a few short rows of 16-bit floats, with a lane for each element.
//!
//! A [team](super::Teams) gives each lane room for 32 such elements, most of which a short row would leave empty. Here
//! each row is padded only to a power of two, and a warp takes a few *slots* of 32 such places. The additions are those of
//! a span, and so are the bits.

use super::teams::SpanPlace;
use super::{Linear, Log};
use super::{Normaliser, Problem, Scale};
use crate::array::Shape;
use crate::collective::warp;
use crate::element::{Float, Native, Real, bf16, convert, f16};
use crate::instances;
use crate::tuning::softmax::{THREADS, short};
use bytemuck::Pod;
use core::array::from_fn;
use core::cell::Cell;
use core::ops::Add;
use cuda_device::ext::{LaunchConfig, Region, handle, shuffle_xor_value};
use cuda_device::{DisjointSlice, kernel, launch_bounds, launch_contract, thread};

const SLOTS: usize = 4;
/// The places of a warp, and so the longest row.
const PLACES: usize = 32 * SLOTS;

/// Whether these `rows` are quicker here than in teams.
pub fn suits(rows: Shape) -> bool {
    rows.len <= short::MOST_SMALL_LEN && rows.along <= PLACES
}

/// The launch for some `rows`, and the `width_bits` that go with it.
pub fn config(rows: Shape) -> (LaunchConfig, u32) {
    let width = rows.along.next_power_of_two();
    (LaunchConfig::covering(32 * rows.outer.div_ceil(PLACES / width), THREADS), width.ilog2())
}

/// The softmax of rows that are each padded to `2^width_bits` places.
///
/// # Safety
/// The layout has rows that it [`suits`], and no count. The launch and `width_bits` are their [`config`], and both buffers
/// have the layout's elements.
#[kernel]
#[handle(instances::scales_and_half_results!())]
#[launch_bounds(THREADS as u32)]
#[launch_contract(domain = 1, block = (256, 1, 1))]
pub unsafe fn softmax_short<S: Scale, T: Float, U: Float<Mean = T::Mean>>(
    problem: Problem,
    width_bits: u32,
    input: &[T],
    out: DisjointSlice<U>,
) {
    let Shape { outer, along, .. } = problem.layout.shape;
    let first_row = (warp::number_in_grid(THREADS) * PLACES) >> width_bits;
    let rows_left = outer.saturating_sub(first_row).min(PLACES) as u32;
    let places: [SpanPlace; SLOTS] = from_fn(|slot| {
        let place = 32 * slot as u32 + thread::threadIdx_x() % 32;
        let (row, column) = (place >> width_bits, place & ((1 << width_bits) - 1));
        let start = first_row * along + (row * along as u32 + column) as usize;
        let len = u32::from((row < rows_left) & (column < along as u32));
        SpanPlace { segment: first_row + row as usize, start, len, root: 0 }
    });
    let elements: [T; SLOTS] = from_fn(|slot| match places[slot].len {
        0 => T::LOWEST,
        // SAFETY: the place lies within the layout, whose elements `input` has.
        _ => unsafe { Region::from(input).read(problem.source(places[slot])) },
    });
    let x: [T::Mean; SLOTS] = from_fn(|slot| convert(elements[slot]));
    let inverse: [_; SLOTS] = from_fn(|slot| problem.checked_inverse_temperature(places[slot]));

    let least = Normaliser::empty::<S>().greatest;
    let greatest = in_each_row(x, width_bits, Real::greater);
    let greatest: [_; SLOTS] = from_fn(|slot| greatest[slot].greater(least));
    let results: [T::Mean; SLOTS] = if S::IS_LOG {
        let ties: [_; SLOTS] = from_fn(|_| Cell::new(0));
        let weights =
            from_fn(|slot| inverse[slot].weight_unless_tied(x[slot], greatest[slot], &ties[slot]));
        let below = in_each_row(weights, width_bits, Add::add);
        let ties = in_each_row(from_fn(|slot| ties[slot].get()), width_bits, i32::wrapping_add);
        from_fn(|slot| {
            let sum = below[slot] + convert(ties[slot] - 1);
            Normaliser { greatest: greatest[slot], sum }.logarithm(inverse[slot])(x[slot])
        })
    } else {
        let weights = from_fn(|slot| inverse[slot].weight(x[slot], greatest[slot]));
        let sums = in_each_row(weights, width_bits, Add::add);
        from_fn(|slot| weights[slot] * (convert::<f32, T::Mean>(1.0) / sums[slot]))
    };

    let out = Region::from(out);
    for slot in 0..SLOTS {
        if places[slot].len > 0 {
            // SAFETY: `out` has the layout's elements too, and each place belongs to one lane.
            unsafe { out.write(places[slot].start, results[slot].to()) };
        }
    }
}

/// Gives each place the total of its row, as a balanced tree. `combine` commutes.
#[inline(always)]
fn in_each_row<V: Pod>(
    mut values: [V; SLOTS],
    width_bits: u32,
    combine: impl Fn(V, V) -> V,
) -> [V; SLOTS] {
    let mut distance = 1;
    while distance < 1 << width_bits.min(5) {
        values = from_fn(|slot| {
            combine(values[slot], shuffle_xor_value(u32::MAX, values[slot], distance))
        });
        distance *= 2;
    }
    for step in 0..SLOTS.ilog2() {
        if width_bits > 5 + step {
            values = from_fn(|slot| combine(values[slot], values[slot ^ 1 << step]));
        }
    }
    values
}
