//! A reduction of each line of a strided array, such as each column of a matrix.
//!
//! A thread loads a run of its line at a time, and keeps the totals of its runs as a binary counter keeps its bits. Its
//! team then joins those into the total of a [part](crate::algorithms::line_parts). If a line has several parts, their
//! totals are a shorter line, and the same kernel reduces that.
//!
//! A *tiny* line would fill little of a run, so a thread takes several of those. Tiny rows come here too.

use super::{Results, padding, total_of_items};
use crate::algorithms::line_parts::LineParts;
use crate::array::{Count, Lines, Loader, Products, Run};
use crate::collective::{Prefix, pairwise, warp};
use crate::element::{bf16, f16};
use crate::instances;
use crate::operator::*;
use crate::tuning::strided::{MOST_RUNS, RUN, THREADS, TINY_LEN, reduce_blocks};
use core::cell::Cell;
use cuda_device::ext::{LaunchConfig, Region, Slice, SliceMut, handle};
use cuda_device::{kernel, launch_bounds, launch_contract, thread};

/// What [`reduce_strided`] takes besides its input.
#[repr(C)]
pub struct Arguments<Total, U> {
    /// How the lines are shared out.
    pub parts: LineParts,
    /// The totals of an earlier launch, which then take the place of the input.
    pub earlier: Option<Slice<Total>>,
    /// Room for the total of each part, if a line has more than one.
    pub part_totals: SliceMut<Total>,
    /// The number of the input's elements in each line.
    pub along: usize,
    /// How many of them count, line after line. Only a launch that reads totals can have a count on the device.
    pub count: Count,
    /// Where the result of each line goes, if it has one part.
    pub results: Results<U>,
}

/// The tiny lines that a thread takes. Together they are as many loads as a run.
const TINY_LINES: usize = RUN / TINY_LEN;

/// Whether a launch that reads the elements of these lines takes them as tiny ones.
#[inline(always)]
fn are_tiny(lines: &Lines) -> bool {
    lines.along.is_straight() && lines.along.fastest().len <= TINY_LEN
}

/// The launch for the `parts` of some lines, which have the input's elements or else earlier totals.
pub fn config(lines: &Lines, parts: LineParts, has_elements: bool) -> LaunchConfig {
    match has_elements && are_tiny(lines) {
        true => LaunchConfig::covering(parts.lines.div_ceil(TINY_LINES), THREADS),
        false => parts.config(THREADS),
    }
}

/// Reduces each part of each of the `lines`.
///
/// # Safety
/// The parts are those for the lines, and the launch is their [`config`]. The earlier totals have every place of the lines, or if there are
/// none, each of the input's arrays has. The arguments are as their fields say.
#[kernel]
#[handle(instances::reductions!())]
#[launch_bounds(THREADS, reduce_blocks(size_of::<L::Element>(), L::ARRAYS, size_of::<A::Total>()))]
#[launch_contract(domain = 1, block = (THREADS, 1, 1))]
pub unsafe fn reduce_strided<A: Aggregate<L::Item>, L: Loader>(
    aggregate: A,
    input: L,
    #[grid_constant] lines: &Lines,
    arguments: Arguments<A::Total, A::Output>,
) {
    // SAFETY: the kernel's launch and arguments are passed on, and each thread gets here once.
    unsafe { reduce_strided_body(aggregate, input, lines, arguments) }
}

/// The body of [`reduce_strided`], which the kernel of a user's operator shares.
///
/// # Safety
/// As for `reduce_strided`. Each thread calls it once.
#[inline(always)]
pub unsafe fn reduce_strided_body<A: Aggregate<L::Item>, L: Loader>(
    aggregate: A,
    input: L,
    lines: &Lines,
    Arguments { parts, earlier, part_totals, along, count, results }: Arguments<
        A::Total,
        A::Output,
    >,
) {
    if earlier.is_none() && are_tiny(lines) {
        // SAFETY: the input has every place of the lines, and the launch is that of tiny ones.
        return unsafe { reduce_tiny(aggregate, input, lines, parts.lines, results) };
    }
    let share = parts.share(thread::blockIdx_x(), THREADS);
    let line_start = lines.starts.locate(share.line).index;
    let line_len = if earlier.is_some() { lines.along.fastest().len } else { along };
    let line_len = if share.exists { line_len } else { 0 };

    // Total this thread's runs, and then the team's.
    let first = share.part * parts.part_len() + (share.member * parts.runs) as usize * RUN;
    let mut counter = Prefix::<_, _, { MOST_RUNS.ilog2() as usize }>::new(monoid(aggregate));
    let mut total = aggregate.identity();
    for number in 0..parts.runs {
        let run = Run::new(line_start, line_len, first + number as usize * RUN, RUN);
        if size_of::<A::Total>() > 4 && earlier.is_none() && number + 1 < parts.runs {
            // Large totals leave room for too few threads to keep the memory busy. Adjacent lanes share a cache line
            // of each row, so between them they can ask for all of the next run.
            let next = Run::new(line_start, line_len, run.first + RUN, RUN);
            let own_row = thread::threadIdx_x() as usize % RUN;
            input.load(padding(aggregate), |array, _| {
                lines.prefetch(Region::from(array), next, own_row)
            });
        }
        // SAFETY: the run lies within its line, and the array that is read has every place of that.
        let of_run = unsafe {
            match earlier {
                Some(totals) => total_of_totals(aggregate, totals.region(), lines, run),
                None => total_of_elements(aggregate, input, lines, run),
            }
        };
        total = counter.push(number, of_run);
    }
    let total =
        warp::reduce_teams(total, parts.team, |earlier, later| aggregate.combine(earlier, later));

    if !share.exists || share.member > 0 {
        return;
    }
    if parts.parts > 1 {
        // SAFETY: there is room for each part's total, and one lane of one team has this part.
        return unsafe { part_totals.region().write(share.team, total) };
    }
    let len = count.of(parts.lines * along).saturating_sub(share.line * along).min(along);
    results.check_len(len, count.status);
    // SAFETY: the line has one part, and one lane of one team has that.
    unsafe { results.write(share.line, aggregate.finish(total, len)) };
}

/// Reduces this thread's share of `count` tiny lines.
///
/// # Safety
/// Each of the input's arrays has every place of the lines, and there is a result for each.
#[inline(always)]
unsafe fn reduce_tiny<A: Aggregate<L::Item>, L: Loader>(
    aggregate: A,
    input: L,
    lines: &Lines,
    count: usize,
    results: Results<A::Output>,
) {
    let first =
        thread::blockIdx_x() as usize * THREADS * TINY_LINES + thread::threadIdx_x() as usize;
    let len = lines.along.fastest().len;
    // A line past the last repeats that one, so that no branch keeps the loads apart.
    let mut starts = [0; TINY_LINES];
    for (i, start) in starts.iter_mut().enumerate() {
        let line = (first + i * THREADS).min(count - 1);
        *start = lines.starts.locate(line).index.wrapping_add(lines.along.first());
    }
    let loaded = input.load(padding(aggregate), |array, padding| {
        let mut elements = [[padding; TINY_LEN]; TINY_LINES];
        #[expect(clippy::needless_range_loop, reason = "the slot is the second index")]
        for slot in 0..TINY_LEN {
            for (line, start) in starts.iter().enumerate() {
                if slot < len {
                    let place = start.wrapping_add(slot.wrapping_mul(lines.along.stride()));
                    // SAFETY: the place is one of a line's, and nothing writes an input.
                    elements[line][slot] = unsafe { Region::from(array).read(place) };
                }
            }
        }
        elements
    });
    for i in 0..TINY_LINES {
        let items = adjacent(TINY_LEN, 0, |slot| L::item(&loaded, |elements| elements[i][slot]));
        let result = aggregate.finish(total_of_items(aggregate, items, len as u32), len);
        if first + i * THREADS < count {
            // SAFETY: there is such a line, and it is this thread's alone.
            unsafe { results.write(first + i * THREADS, result) };
        }
    }
}

/// The total of a run of the input.
///
/// # Safety
/// The run lies in one of the lines, whose places each of the input's arrays has.
#[inline(always)]
unsafe fn total_of_elements<A: Aggregate<L::Item>, L: Loader>(
    aggregate: A,
    input: L,
    lines: &Lines,
    run: Run,
) -> A::Total {
    let loaded = input.load(padding(aggregate), |array, padding| {
        // SAFETY: the caller vouches for the places, and nothing writes an input.
        unsafe { lines.read::<_, RUN>(Region::from(array), run, padding) }
    });
    let get = |i| L::item(&loaded, |elements| elements[i]);
    total_of_items(aggregate, adjacent(RUN, run.first, get), run.len)
}

/// The total of a run of earlier `totals`.
///
/// # Safety
/// The run lies in one of the lines, which have one axis, and whose places `totals` has.
#[inline(always)]
unsafe fn total_of_totals<A: Aggregate<T>, T>(
    aggregate: A,
    totals: Region<A::Total>,
    lines: &Lines,
    run: Run,
) -> A::Total {
    let place = Cell::new(run.line_start + run.first * lines.along.stride());
    let leaf = |i: usize| {
        let mut leaf = aggregate.identity();
        if (i as u32) < run.len {
            // SAFETY: the position is in the run, and an earlier launch wrote its total.
            leaf = unsafe { totals.read(place.get()) };
        }
        place.set(place.get() + lines.along.stride());
        leaf
    };
    pairwise(RUN, leaf, |earlier, later| aggregate.combine(earlier, later))
}
