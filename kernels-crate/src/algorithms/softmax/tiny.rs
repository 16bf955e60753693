//! The softmax of lines of a few elements, with a thread for each line.
//!
//! Such a line needs no shuffles, and its division or logarithm is taken once and not in every lane. A thread holds
//! up to [`ITEMS`] elements, so it takes several of the shortest lines. The additions are those of a span, and so are the
//! bits.

use super::strided::Routes;
use super::teams::SpanPlace;
use super::{InverseTemperature, Linear, Log, Normaliser, Problem, Scale};
use crate::array::{Shape, Walk};
use crate::collective::{pairwise, thread_afresh, warp};
use crate::element::{Float, Native, Real, bf16, convert, f16};
use crate::instances;
use crate::tuning::softmax::{
    THREADS,
    tiny::{ITEMS, blocks, lines_in_thread},
};
use core::array::from_fn;
use core::cell::Cell;
use core::ops::Add;
use cuda_device::ext::{LaunchConfig, Region, handle, shared};
use cuda_device::warp::sync_mask;
use cuda_device::{DisjointSlice, kernel, launch_bounds, launch_contract};

/// The results of a warp, with a spare slot after each 32 that keeps the lanes in different banks.
const STAGE_LEN: usize = 33 * ITEMS;

/// Whether the kernel can take these lines.
pub fn suits(routes: &Routes) -> bool {
    routes.input.along.indices() <= ITEMS
        && routes.input.starts.indices() <= Walk::MOST_NARROW
        && routes.input.along.is_straight()
        && routes.out.along.is_straight()
}

/// The launch for so many `lines`, which are given as rows.
pub fn config(lines: Shape) -> LaunchConfig {
    let in_warp = 32 * lines_in_thread(lines.along.next_power_of_two());
    LaunchConfig::covering(32 * lines.outer.div_ceil(in_warp), THREADS)
}

/// The softmax of each line. The problem has a row for each, and no count.
///
/// # Safety
/// The routes are ones that it [`suits`], and the launch is their [`config`]. Each array has every place of its route,
/// and in `out` no two elements share one. `out_has_rows` only if its lines follow each other from place 0, with no gaps.
#[kernel]
#[handle(instances::scales_and_results!())]
#[launch_bounds(THREADS, blocks::<T>())]
#[launch_contract(domain = 1, block = (THREADS, 1, 1))]
pub unsafe fn softmax_tiny<S: Scale, T: Float, U: Float<Mean = T::Mean>>(
    problem: Problem,
    #[grid_constant] routes: &Routes,
    out_has_rows: bool,
    input: &[T],
    out: DisjointSlice<U>,
) {
    let job = Job { problem, routes, out_has_rows, input: input.into(), out: out.into() };
    // A register cannot be picked by a number, so each width has its own copy of the code.
    // SAFETY: each width is the least that holds a line, as in the launch. The caller vouches for the arrays.
    unsafe {
        match problem.layout.shape.along {
            ..=1 => job.run::<S, 1, { lines_in_thread(1) }>(),
            2 => job.run::<S, 2, { lines_in_thread(2) }>(),
            3..=4 => job.run::<S, 4, { lines_in_thread(4) }>(),
            _ => job.run::<S, ITEMS, { lines_in_thread(ITEMS) }>(),
        }
    }
}

/// The arguments of [`softmax_tiny`].
struct Job<'a, T, U> {
    problem: Problem,
    routes: &'a Routes,
    out_has_rows: bool,
    input: Region<T>,
    out: Region<U>,
}

impl<T: Float, U: Float<Mean = T::Mean>> Job<'_, T, U> {
    /// Takes this thread's `LINES` lines, each padded to `WIDTH`. Adjacent lanes take adjacent lines.
    ///
    /// # Safety
    /// As for the kernel. `WIDTH` is the length of a line, rounded up to a power of two.
    #[inline(always)]
    unsafe fn run<S: Scale, const WIDTH: usize, const LINES: usize>(&self) {
        let Shape { outer, along, .. } = self.problem.layout.shape;
        let first_line = warp::number_in_grid(THREADS) * 32 * LINES;
        let (lines, along) =
            (outer.saturating_sub(first_line).min(32 * LINES) as u32, along as u32);
        let lane = thread_afresh() % 32;
        let in_warp = |turn: usize| 32 * turn as u32 + lane;
        let line = |turn| first_line as u32 + in_warp(turn);
        let len = |turn| if in_warp(turn) < lines { along } else { 0 };

        let starts = self.routes.input.starts.locate_narrow::<LINES>(from_fn(line));
        let mut elements = [[T::LOWEST; WIDTH]; LINES];
        for (turn, elements) in elements.iter_mut().enumerate() {
            for_each_place::<WIDTH>(
                &self.routes.input.along,
                starts[turn],
                len(turn),
                |i, place| {
                    // SAFETY: the place is one of a line's.
                    elements[i] = unsafe { self.input.read(place) };
                },
            );
        }
        let mut results = [[U::zeroed(); WIDTH]; LINES];
        for (turn, results) in results.iter_mut().enumerate() {
            let place =
                SpanPlace { segment: line(turn) as usize, start: 0, len: len(turn), root: 0 };
            let inverse = self.problem.checked_inverse_temperature(place);
            *results =
                of_line::<S, T::Mean, WIDTH>(elements[turn].map(convert), inverse).map(Native::to);
        }

        if !self.out_has_rows {
            let starts = self.routes.out.starts.locate_narrow::<LINES>(from_fn(line));
            for (turn, results) in results.iter().enumerate() {
                for_each_place::<WIDTH>(
                    &self.routes.out.along,
                    starts[turn],
                    len(turn),
                    |i, place| {
                        // SAFETY: the place is one of a line's, and no other thread has that line.
                        unsafe { self.out.write(place, results[i]) };
                    },
                );
            }
            return;
        }

        // The warp's rows are adjacent, so they pass through shared memory into stores that coalesce.
        let (stage, padded) = (stage::<U>(), |i: u32| (i + i / 32) as usize);
        for (turn, results) in results.iter().enumerate() {
            for (i, &result) in results.iter().enumerate() {
                if (i as u32) < along {
                    // SAFETY: each element of the warp's lines has a slot of its own.
                    unsafe { stage.write(padded(in_warp(turn) * along + i as u32), result) };
                }
            }
        }
        sync_mask(u32::MAX);
        let out = self.out.skip(first_line * along as usize);
        for i in (0..WIDTH * LINES).map(in_warp) {
            if i < lines * along {
                // SAFETY: the slot was written before the barrier, and the element is one of this warp's rows.
                unsafe { out.write(i as usize, stage.read(padded(i))) };
            }
        }
    }
}

/// This warp's room for its results.
#[inline(always)]
fn stage<U: Float>() -> Region<U> {
    shared![U; THREADS / 32 * STAGE_LEN].skip(thread_afresh() as usize / 32 * STAGE_LEN)
}

/// Calls `visit(i, place)` for the first `len` elements of a straight line, which has this `start` and at most `WIDTH`.
#[inline(always)]
fn for_each_place<const WIDTH: usize>(
    along: &Walk,
    start: usize,
    len: u32,
    mut visit: impl FnMut(usize, usize),
) {
    let start = start.wrapping_add(along.first());
    for i in 0..WIDTH {
        if (i as u32) < len {
            visit(i, start.wrapping_add(i.wrapping_mul(along.stride())));
        }
    }
}

/// The softmax of a line that is padded with -inf.
#[inline(always)]
fn of_line<S: Scale, R: Real, const WIDTH: usize>(
    x: [R; WIDTH],
    inverse: InverseTemperature<R>,
) -> [R; WIDTH] {
    let greatest =
        pairwise(WIDTH, |i| x[i], Real::greater).greater(Normaliser::empty::<S>().greatest);
    if S::IS_LOG {
        let ties = Cell::new(0);
        let weight = |i: usize| inverse.weight_unless_tied(x[i], greatest, &ties);
        let sum = pairwise(WIDTH, weight, Add::add) + convert(ties.get() - 1);
        let logarithm = Normaliser { greatest, sum }.logarithm(inverse);
        return from_fn(|i| logarithm(x[i]));
    }
    let weights: [R; WIDTH] = from_fn(|i| inverse.weight(x[i], greatest));
    let factor = convert::<f32, R>(1.0) / pairwise(WIDTH, |i| weights[i], Add::add);
    from_fn(|i| weights[i] * factor)
}
