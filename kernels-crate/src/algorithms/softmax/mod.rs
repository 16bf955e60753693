//! Softmax and log-softmax of each row or ragged segment.
//!
//! A segment is cut into *spans* of 1,024 elements, counted from its start. Each span has a [`Normaliser`]: its
//! greatest element, and the sum of the exponentials of its elements less that one. Two normalisers join by
//! rescaling one sum to the other's greatest element (Milakov and Gimelshein, "Online normalizer calculation for
//! softmax", 2018). Both the sums and the joins are balanced binary trees, so the bits depend on the segment alone.
//!
//! A row that fits in the registers of a block, or a ragged segment of one span, is read once and written once, by
//! [`softmax`]. A longer one is read twice: [`softmax_measure`] finds the normaliser of each span, [`softmax_join`]
//! that of each segment, and [`softmax_finish`] writes the results. Lines whose elements are not adjacent take the same
//! steps in [`strided`], and [`tiny`] lines and a few [`short`] rows of 16-bit floats have kernels of their own.

mod normaliser;
pub mod short;
mod span;
pub mod strided;
mod teams;
pub mod tiny;

pub use normaliser::{InverseTemperature, Linear, Log, Normaliser, Scale, is_usable_temperature};
pub use span::{Room, ShortSpans, WholeSpans};
pub use teams::{LengthClass, Problem, Teams, limits};

use crate::collective::{pairwise, warp};
use crate::element::{Float, Real, bf16, f16};
use crate::instances;
use crate::tuning::softmax::{
    JOINED_BY_LANE, MOST_SPANS, THREADS, blocks, join_blocks, short_blocks,
};
use cuda_device::ext::{Region, handle, shared};
use cuda_device::{DisjointSlice, kernel, launch_bounds, launch_contract, thread};
use span::Span;

/// The softmax of segments that are not [long](LengthClass::Long).
///
/// # Safety
/// The launch is the [`config`](Teams::config) of the problem's teams, and both buffers have the layout's elements.
/// `R` has room for their spans.
#[kernel]
#[handle(instances::rooms_scales_and_results!())]
#[launch_bounds(32 * MOST_SPANS, if R::IS_SHORT { short_blocks::<T>() } else { blocks::<T>(32 * MOST_SPANS) })]
#[launch_contract(domain = 1)]
pub unsafe fn softmax<R: Room, S: Scale, T: Float, U: Float<Mean = T::Mean>>(
    problem: Problem,
    input: &[T],
    out: DisjointSlice<U>,
) {
    let Teams { lanes, spans_in_row, lead, .. } = problem.teams;
    let Some(place) = problem.own_span() else { return };
    let source = problem.source(place);
    // SAFETY: a place lies within the layout, whose elements `input` has.
    let mut span = unsafe { Span::<T, R>::load(lanes, input.into(), source, place.len) };
    span.prefetch(Region::from(input).skip(source.wrapping_add(lead)));
    let inverse = problem.checked_inverse_temperature(place);

    let of_span = span.measure::<S>(inverse);
    let of_segment = if !R::IS_SHORT && spans_in_row > 1 {
        join_warps::<S, _>(of_span, spans_in_row, inverse)
    } else {
        of_span
    };

    let out = Region::from(out).skip(place.start);
    // SAFETY: `out` has the layout's elements too, and this launch gives each span to one team.
    unsafe { span.store::<S, U>(out, of_span.greatest, of_segment, inverse) };
}

/// Joins the normalisers of a block's `warps`. Each thread calls it once.
#[inline(always)]
fn join_warps<S: Scale, R: Real>(
    own: Normaliser<R>,
    warps: u32,
    inverse: InverseTemperature<R>,
) -> Normaliser<R> {
    let slots = shared![Normaliser<R>; MOST_SPANS];
    let thread = thread::threadIdx_x();
    if thread.is_multiple_of(32) {
        // SAFETY: a block has at most `MOST_SPANS` warps, and each has its own slot.
        unsafe { slots.write(thread as usize / 32, own) };
    }
    thread::sync_threads();
    // Every warp climbs the whole tree, which saves a second barrier. Its leaves are a power of two.
    let leaves = 1 << (32 - (warps - 1).leading_zeros());
    let leaf = match thread & (leaves - 1) {
        // SAFETY: the first `warps` slots were written before the barrier.
        slot if slot < warps => unsafe { slots.read(slot as usize) },
        _ => Normaliser::empty::<S>(),
    };
    warp::all_reduce(leaf, leaves, |a, b| a.join::<S>(b, inverse))
}

/// Writes the normaliser of each span of the long segments: the [nodes](Teams::normalisers) at height 0.
///
/// # Safety
/// The problem's teams are for long segments, and `input` has the layout's elements.
#[kernel]
#[handle(instances::scales_and_floats!())]
#[launch_bounds(THREADS, blocks::<T>(THREADS))]
#[launch_contract(domain = 1, block = (THREADS, 1, 1))]
pub unsafe fn softmax_measure<S: Scale, T: Float>(
    problem: Problem,
    input: &[T],
    out: DisjointSlice<Normaliser<T::Mean>>,
) {
    let number = warp_in_grid(thread::blockIdx_x());
    let Some(place) = problem.long_span(number) else { return };
    let source = problem.source(place);
    // SAFETY: a place lies within the layout, whose elements `input` has.
    let mut span = unsafe { Span::<T, WholeSpans>::load(32, input.into(), source, place.len) };
    span.prefetch(Region::from(input).skip(source.wrapping_add(problem.teams.lead)));

    let normaliser = span.measure::<S>(problem.checked_inverse_temperature(place));
    if (number as usize) < out.len() && thread::threadIdx_x().is_multiple_of(32) {
        // SAFETY: the slot is in `out`, and each span has one warp.
        unsafe { Region::from(out).write(number as usize, normaliser) };
    }
}

/// Climbs [`JOINED_LEVELS`](crate::tuning::softmax::JOINED_LEVELS) of each long segment's tree, from the normalisers
/// at this `height` above the spans. Each warp makes one node.
///
/// # Safety
/// The problem's teams are for long segments. `out` has room for the [normalisers](Teams::normalisers) of the
/// height that is reached.
#[kernel]
#[handle(instances::scales_and_reals!())]
#[launch_bounds(THREADS, join_blocks::<R>())]
#[launch_contract(domain = 1, block = (THREADS, 1, 1))]
pub unsafe fn softmax_join<S: Scale, R: Real>(
    problem: Problem,
    height: u32,
    input: &[Normaliser<R>],
    out: DisjointSlice<Normaliser<R>>,
) {
    let number = warp_in_grid(thread::blockIdx_x());
    let lane = thread::threadIdx_x() as usize % 32;
    let Some(children) = problem.children(number, height) else { return };
    let child = |i| {
        let slot = children.slot(lane * JOINED_BY_LANE + i);
        slot.and_then(|slot| input.get(slot)).copied().unwrap_or(Normaliser::empty::<S>())
    };

    let inverse = problem.inverse_temperature(children.segment);
    let join = |a: Normaliser<R>, b| a.join::<S>(b, inverse);
    let joined = warp::reduce(pairwise(JOINED_BY_LANE, child, join), 32, join);
    if lane == 0 {
        // SAFETY: `out` has a slot for each node, and each node has one warp.
        unsafe { Region::from(out).write(number as usize, joined) };
    }
}

/// The softmax of long segments, from the normalisers of their spans and from the roots of their trees.
///
/// # Safety
/// The problem's teams are for long segments, and `input` and `out` have the layout's elements.
#[kernel]
#[handle(instances::scales_and_results!())]
#[launch_bounds(THREADS, blocks::<T>(THREADS))]
#[launch_contract(domain = 1, block = (THREADS, 1, 1))]
pub unsafe fn softmax_finish<S: Scale, T: Float, U: Float<Mean = T::Mean>>(
    problem: Problem,
    input: &[T],
    of_spans: &[Normaliser<T::Mean>],
    roots: &[Normaliser<T::Mean>],
    out: DisjointSlice<U>,
) {
    // The blocks go backward, since the end of the input is still in the cache.
    let number = warp_in_grid(thread::gridDim_x() - 1 - thread::blockIdx_x());
    let Some(place) = problem.long_span(number) else { return };
    let Some(of_span) = of_spans.get(number as usize) else { return };
    let Some(&of_segment) = roots.get(place.root) else { return };
    let source = problem.source(place);
    // SAFETY: a place lies within the layout, whose elements `input` has.
    let mut span = unsafe { Span::<T, WholeSpans>::load(32, input.into(), source, place.len) };
    span.prefetch(Region::from(input).skip(source.saturating_sub(problem.teams.lead)));

    let inverse = problem.inverse_temperature(place.segment);
    if !S::IS_LOG {
        span.weigh(of_span.greatest, inverse);
    }
    let out = Region::from(out).skip(place.start);
    // SAFETY: `out` has the layout's elements too, and each span has one warp.
    unsafe { span.store::<S, U>(out, of_span.greatest, of_segment, inverse) };
}

/// The number that this warp has in the grid, if its block counts as number `block`.
#[inline(always)]
fn warp_in_grid(block: u32) -> u32 {
    block * (THREADS as u32 / 32) + warp::number()
}
