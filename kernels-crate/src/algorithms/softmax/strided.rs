//! Softmax of each line of a strided array, such as each column of a matrix.
//!
//! A block holds one span of some adjacent lines in its registers, and each thread a run of that span. Adjacent threads
//! take adjacent lines, so a warp loads adjacent elements. The threads that share a span are then in different warps,
//! and meet in shared memory. To finish long lines they need not meet, so there a block takes a run of many more lines.
//! The arithmetic is that of a row, so the bits are too.

use super::normaliser::{InverseTemperature, Linear, Log, Normaliser, Scale};
use super::teams::{Problem, SpanPlace};
use crate::algorithms::line_parts::LineParts;
use crate::array::{Lines, Run};
use crate::collective::{pairwise, thread_afresh, warp};
use crate::element::{Float, Real, bf16, convert, f16};
use crate::instances;
use crate::tuning::softmax::{SPAN, STRIDED_THREADS as THREADS, strided_blocks};
use bytemuck::Pod;
use core::cell::Cell;
use core::ops::Add;
use cuda_device::ext::{LaunchConfig, Region, Slice, SliceMut, handle, opaque, shared};
use cuda_device::{kernel, launch_bounds, launch_contract, thread};

/// The elements that a thread holds.
const RUN: usize = SPAN / 32;

/// Which step this launch takes.
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(u8)]
pub enum Pass {
    /// Each line is one span, which is measured and finished.
    Whole,
    /// Each span's normaliser is written, for [`softmax_join`](super::softmax_join).
    Measure,
    /// The results are written, from the normalisers of the spans and of the lines.
    Finish,
}

/// Where the lines lie in each array.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Routes {
    /// In the input.
    pub input: Lines,
    /// In the output.
    pub out: Lines,
}

/// What [`softmax_strided`] takes besides its problem and its routes.
#[repr(C)]
pub struct Arguments<T, N, U> {
    /// The elements.
    pub input: Slice<T>,
    /// A result for each element. A [`Pass::Measure`] needs none.
    pub out: SliceMut<U>,
    /// The normaliser of each span, line after line. A [`Pass::Whole`] needs none.
    pub of_spans: SliceMut<N>,
    /// The normaliser of each line, for a [`Pass::Finish`].
    pub roots: Slice<N>,
    /// The [`runs`] of the lines, for a `Pass::Finish`.
    pub runs: LineParts,
    /// Which step this is.
    pub pass: Pass,
}

/// The threads that share a span of lines of this length: a power of two.
#[inline(always)]
fn team_for(along: usize) -> u32 {
    (along.min(SPAN).div_ceil(RUN) as u32).next_power_of_two()
}

/// A part for each run of the lines.
pub fn runs(lines: &Lines) -> LineParts {
    LineParts::new(lines, lines.along.indices(), 1, RUN / crate::tuning::strided::RUN)
}

/// The launch of a `pass` over the lines.
pub fn config(lines: &Lines, pass: Pass) -> LaunchConfig {
    let along = lines.along.indices();
    let groups = lines.starts.indices().div_ceil(THREADS / team_for(along) as usize);
    match pass {
        Pass::Finish => runs(lines).config(THREADS),
        Pass::Whole | Pass::Measure => LaunchConfig::new(groups * along.div_ceil(SPAN), THREADS),
    }
}

/// One [`Pass`] of the softmax of each line. The problem has a row for each.
///
/// # Safety
/// The launch is the [`config`] of the lines and the pass. Each array has every place of its route, and in `out` no two elements
/// share one. The arguments are as their fields say.
#[kernel]
#[handle(instances::scales_and_results!())]
#[launch_bounds(THREADS, strided_blocks::<T>())]
#[launch_contract(domain = 1, block = (THREADS, 1, 1))]
pub unsafe fn softmax_strided<S: Scale, T: Float, U: Float<Mean = T::Mean>>(
    problem: Problem,
    #[grid_constant] routes: &Routes,
    arguments: Arguments<T, Normaliser<T::Mean>, U>,
) {
    let Arguments { input, out, of_spans, roots, runs, pass } = arguments;
    let share = Share::own(&problem, pass, runs);
    // SAFETY: the run lies in its line, whose places `input` has.
    let elements: [T; RUN] =
        unsafe { routes.input.read(input.region(), share.run_in(&routes.input), T::LOWEST) };
    let mut items: [T::Mean; RUN] = elements.map(convert);
    let inverse = problem.checked_inverse_temperature(share.place);

    let (of_span, of_line);
    if pass == Pass::Finish {
        if share.place.len == 0 {
            return;
        }
        // SAFETY: the earlier launches wrote a normaliser for each span and each line.
        (of_span, of_line) =
            unsafe { (of_spans.region().read(share.slot), roots.region().read(share.place.root)) };
        weigh::<S, _>(&mut items, of_span.greatest, inverse);
    } else {
        of_span = measure::<S, _>(&mut items, team_for(problem.layout.shape.along), inverse);
        of_line = of_span;
    }

    // Finding the share again spares the registers that would have held it meanwhile.
    let share = Share::own(&problem, pass, runs);
    if pass == Pass::Measure {
        if share.place.len > 0 && share.place.start.is_multiple_of(SPAN) {
            // SAFETY: there is a slot for each span, and this thread has that span's first run.
            unsafe { of_spans.region().write(share.slot, of_span) };
        }
        return;
    }
    let (factor, logarithm) =
        (of_line.factor(of_span.greatest, inverse), of_line.logarithm(inverse));
    let results =
        items.map(|item| convert(if S::IS_LOG { logarithm(item) } else { item * factor }));
    // SAFETY: the run lies in its line, whose places `out` has, and no other thread has it.
    unsafe { routes.out.write(out.region(), share.run_in(&routes.out), results) };
}

/// The run that one thread holds.
#[derive(Clone, Copy)]
struct Share {
    /// Its start is a position in its line.
    place: SpanPlace,
    /// Where the normaliser of its span goes.
    slot: usize,
}

impl Share {
    #[inline(always)]
    fn own(problem: &Problem, pass: Pass, runs: LineParts) -> Self {
        let (lines, along) = (problem.layout.shape.outer, problem.layout.shape.along);
        let (line, start) = if pass == Pass::Finish {
            // It goes backward, since the end of the input is still in the cache.
            let share = runs.share(opaque(thread::gridDim_x() - 1 - thread::blockIdx_x()), THREADS);
            (share.line, share.part * RUN)
        } else {
            let (team, block) = (Team::own(team_for(along)), opaque(thread::blockIdx_x()));
            let groups =
                (((lines + team.teams as usize - 1) >> team.teams.trailing_zeros()) as u32).max(1);
            let line = (block % groups) as usize * team.teams as usize + team.number as usize;
            (line, (block / groups) as usize * SPAN + team.member as usize * RUN)
        };
        let len = if line < lines { along.saturating_sub(start).min(RUN) as u32 } else { 0 };
        Self {
            place: SpanPlace { segment: line, start, len, root: line },
            slot: line * problem.teams.spans_in_row as usize + start / SPAN,
        }
    }

    #[inline(always)]
    fn run_in(self, lines: &Lines) -> Run {
        let SpanPlace { segment, start, len, .. } = self.place;
        Run { line_start: lines.starts.locate(segment).index, first: start, len }
    }
}

/// The normaliser of the span of a `team` of so many threads. On the linear scale, it also [weighs](weigh) the items. The whole block calls it.
#[inline(always)]
fn measure<S: Scale, R: Real>(
    items: &mut [R; RUN],
    team: u32,
    inverse: InverseTemperature<R>,
) -> Normaliser<R> {
    let greatest = Team::own(team).all_reduce(tree(items, |x| x, Real::greater), Real::greater);
    let greatest = greatest.greater(Normaliser::empty::<S>().greatest);
    weigh::<S, _>(items, greatest, inverse);
    if !S::IS_LOG {
        return Normaliser {
            greatest,
            sum: Team::own(team).all_reduce(tree(items, |weight| weight, Add::add), Add::add),
        };
    }
    let ties = Cell::new(0);
    let below = tree(items, |x| inverse.weight_unless_tied(x, greatest, &ties), Add::add);
    // Up to a span of ties add up exactly in a float.
    let [below, ties] =
        Team::own(team).all_reduce([below, convert(ties.get())], |a, b| [a[0] + b[0], a[1] + b[1]]);
    Normaliser { greatest, sum: below + (ties - convert(1.0f32)) }
}

/// On the linear scale, replaces each element with its weight.
#[inline(always)]
fn weigh<S: Scale, R: Real>(items: &mut [R; RUN], greatest: R, inverse: InverseTemperature<R>) {
    if !S::IS_LOG {
        *items = items.map(|item| inverse.weight(item, greatest));
    }
}

/// Combines `term(item)` over a thread's items, as a balanced tree.
#[inline(always)]
fn tree<R: Real>(items: &[R; RUN], term: impl Fn(R) -> R, combine: impl Fn(R, R) -> R + Copy) -> R {
    pairwise(2, |half| pairwise(RUN / 2, |i| term(items[half * RUN / 2 + i]), combine), combine)
}

/// The threads that share one span.
struct Team {
    /// How many there are: a power of two, up to a warp's worth.
    size: u32,
    /// The teams in a block.
    teams: u32,
    /// The team's number in its block.
    number: u32,
    /// This thread's number in the team.
    member: u32,
}

impl Team {
    #[inline(always)]
    fn own(size: u32) -> Self {
        let (thread, teams) = (thread_afresh(), THREADS as u32 >> size.trailing_zeros());
        Self { size, teams, number: thread & (teams - 1), member: thread >> teams.trailing_zeros() }
    }

    /// Combines the members' values as a balanced tree, and gives each the total. The whole block calls it.
    ///
    /// The values are transposed through shared memory, so that those of a team come to adjacent lanes.
    #[inline(always)]
    fn all_reduce<V: Pod>(&self, value: V, combine: impl Fn(V, V) -> V) -> V {
        // A spare slot after each 32 keeps the teams in different banks.
        let slots: Region<V> = *shared![V; THREADS + THREADS / 32];
        let padded = |slot: u32| (slot + slot / 32) as usize;
        let (own, adjacent) =
            (padded(self.number * self.size + self.member), padded(thread_afresh()));
        // SAFETY: between two barriers each slot has one thread. In the next call, a thread first uses its own again.
        unsafe {
            slots.write(own, value);
            thread::sync_threads();
            slots.write(adjacent, warp::all_reduce(slots.read(adjacent), self.size, combine));
            thread::sync_threads();
            slots.read(own)
        }
    }
}
