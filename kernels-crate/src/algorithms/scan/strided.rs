//! A scan of each line of a strided array, such as each column of a matrix.
//!
//! A thread scans one [part](crate::algorithms::line_parts) of one line. If a line has several, this is *reduce, then
//! scan*, which reads the input twice:
//!
//! 1. The upsweep writes the total of each part.
//! 2. Those totals become a Fenwick tree in place: entry `j` gets the total of the largest subtree that ends with part
//!    `j` (Fenwick, "A new data structure for cumulative frequency tables", 1994).
//! 3. The downsweep scans each part. The parts before it make up one subtree for each bit of its number, and it adds
//!    those in [the order of the tree](Prefix).

use super::ThreadScan;
use crate::algorithms::line_parts::{LineParts, Share};
use crate::array::{Lines, Run};
use crate::collective::Prefix;
use crate::element::{Element, bf16, f16};
use crate::instances;
use crate::operator::*;
use crate::tuning::strided::{RUN, SCAN_RUNS, SIBLINGS_AT_ONCE, THREADS, scan_blocks};
use cuda_device::ext::{Region, Slice, SliceMut, handle};
use cuda_device::{kernel, launch_bounds, launch_contract, thread};

/// The levels of the Fenwick tree that one launch builds.
pub const LEVELS_IN_PASS: u32 = RUN.ilog2();

/// Which step this launch takes.
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(u8)]
pub enum Pass {
    /// Each thread totals a part.
    Upsweep,
    /// Each thread joins a run of the subtrees at some height.
    Tree,
    /// Each thread scans a part.
    Downsweep,
}

/// Where the lines lie in each array.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Routes {
    /// In the input.
    pub input: Lines,
    /// In the output.
    pub out: Lines,
    /// In the trees, which have an entry for each part but the last.
    pub trees: Lines,
}

/// What [`scan_strided`] takes besides its routes.
#[repr(C)]
pub struct Arguments<T, Total, U> {
    /// The elements. They may be those of `out`, with the same route.
    pub input: Slice<T>,
    /// An output for each element.
    pub out: SliceMut<U>,
    /// The Fenwick tree of each line.
    pub trees: SliceMut<Total>,
    /// The length of each line.
    pub along: usize,
    /// A thread for each part of [`SCAN_RUNS`] runs. In a [`Pass::Tree`], one for each run of subtrees.
    pub parts: LineParts,
    /// In a `Pass::Tree`, the height of the subtrees that it joins.
    pub height: u32,
    /// Which step this is.
    pub pass: Pass,
    /// Whether an output leaves out the input at its own position.
    pub is_exclusive: bool,
}

/// One [`Pass`] of scanning each line.
///
/// # Safety
/// The passes are launched in turn, each with the launch of its parts. Each array has every place of its route, and in
/// `out` no two elements share one.
#[kernel]
#[handle(instances::operators!())]
#[launch_bounds(THREADS, scan_blocks(size_of::<A::Total>()))]
#[launch_contract(domain = 1, block = (THREADS, 1, 1))]
pub unsafe fn scan_strided<A: Aggregate<T>, T: Element>(
    aggregate: A,
    #[grid_constant] routes: &Routes,
    arguments: Arguments<T, A::Total, A::Output>,
) {
    // SAFETY: the kernel's launch and arguments are passed on, and each thread gets here once.
    unsafe { scan_strided_body(aggregate, routes, arguments) }
}

/// The body of [`scan_strided`], which the kernel of a user's operator shares.
///
/// # Safety
/// As for `scan_strided`. Each thread calls it once.
#[inline(always)]
pub unsafe fn scan_strided_body<A: Aggregate<T>, T: Element>(
    aggregate: A,
    routes: &Routes,
    arguments: Arguments<T, A::Total, A::Output>,
) {
    let Arguments { input, out, trees, along, parts, height, pass, is_exclusive } = arguments;
    // The downsweep goes backward, since the end of the input is still in the cache.
    let block = match pass {
        Pass::Downsweep => thread::gridDim_x() - 1 - thread::blockIdx_x(),
        _ => thread::blockIdx_x(),
    };
    let Share { line, part, exists: true, .. } = parts.share(block, THREADS) else { return };
    let tree = Fenwick {
        entries: trees.region().skip(line * routes.trees.starts.stride()),
        len: routes.trees.along.fastest().len,
        stride: routes.trees.along.stride(),
    };
    if pass == Pass::Tree {
        // SAFETY: the earlier passes wrote the subtrees at this height, and each run of them has one thread.
        return unsafe { tree.join_run(aggregate, part, height) };
    }

    let (from, to) = (routes.input.starts.locate(line).index, routes.out.starts.locate(line).index);
    let mut earlier_runs = Prefix::<_, _, { SCAN_RUNS.ilog2() as usize }>::new(monoid(aggregate));
    let mut total = aggregate.identity();
    for number in 0..parts.runs {
        let run = Run::new(from, along, (part * SCAN_RUNS + number as usize) * RUN, RUN);
        if run.len == 0 {
            break;
        }
        // SAFETY: the run lies in its line, and no other thread has it.
        let elements: [T; RUN] = unsafe { routes.input.read(input.region(), run, T::zeroed()) };
        let mut in_run = ThreadScan::new(monoid(aggregate), aggregate.empty(), is_exclusive);
        let mut totals: [_; RUN] =
            core::array::from_fn(|i| in_run.push(i, aggregate.lift(elements[i])));
        if pass == Pass::Downsweep {
            totals = totals.map(|total| earlier_runs.apply(total));
            // SAFETY: the earlier passes built the tree over all parts before this one.
            unsafe { tree.add_earlier_parts(aggregate, part, &mut totals) };
            let outputs = totals.map(|total| aggregate.lower(total));
            // SAFETY: the run lies in its line, and no other thread has it.
            unsafe { routes.out.write(out.region(), Run { line_start: to, ..run }, outputs) };
        }
        total = earlier_runs.push(number, in_run.total);
    }
    if pass == Pass::Upsweep {
        // SAFETY: the tree has an entry for each part, and each part has one thread.
        unsafe { tree.entries.write(part * tree.stride, total) };
    }
}

/// The Fenwick tree over the parts of one line.
struct Fenwick<Total> {
    entries: Region<Total>,
    len: usize,
    stride: usize,
}

impl<Total: bytemuck::Pod> Fenwick<Total> {
    /// Builds [`LEVELS_IN_PASS`] more levels, over run number `run` of the subtrees at `height`.
    ///
    /// # Safety
    /// Those subtrees' totals are in their entries, and no other thread uses them.
    #[inline(always)]
    unsafe fn join_run<T>(
        &self,
        aggregate: impl Aggregate<T, Total = Total>,
        run: usize,
        height: u32,
    ) {
        let entry = |i: usize| ((run * RUN + i + 1) << height) - 1;
        let mut totals = [aggregate.identity(); RUN];
        for (i, total) in totals.iter_mut().enumerate() {
            if entry(i) < self.len {
                // SAFETY: the entry is in the tree, and is this thread's.
                *total = unsafe { self.entries.read(entry(i) * self.stride) };
            }
        }
        for level in 0..LEVELS_IN_PASS {
            for pair in 0..RUN >> (level + 1) {
                let right = ((pair + 1) << (level + 1)) - 1;
                totals[right] = aggregate.combine(totals[right - (1 << level)], totals[right]);
            }
        }
        // A subtree with an even number is a left child, and stays as it is.
        for pair in 0..RUN / 2 {
            if entry(2 * pair + 1) < self.len {
                // SAFETY: the entry is in the tree, and is this thread's.
                unsafe {
                    self.entries.write(entry(2 * pair + 1) * self.stride, totals[2 * pair + 1])
                };
            }
        }
    }

    /// Adds the subtrees that lie before `part` to each of its `totals`, the nearest first.
    ///
    /// # Safety
    /// The tree is built over those parts, and nothing writes it.
    #[inline(always)]
    unsafe fn add_earlier_parts<T>(
        &self,
        aggregate: impl Aggregate<T, Total = Total>,
        part: usize,
        totals: &mut [Total; RUN],
    ) {
        // Each subtree ends where the last began, and clearing the lowest bit gives where it begins itself.
        let mut end = part;
        while end > 0 {
            let siblings: [_; SIBLINGS_AT_ONCE] = core::array::from_fn(|_| {
                let mut sibling = aggregate.identity();
                if end > 0 {
                    // SAFETY: the entry is that of an earlier part.
                    sibling = unsafe { self.entries.read((end - 1) * self.stride) };
                }
                end &= end.wrapping_sub(1);
                sibling
            });
            for total in totals.iter_mut() {
                *total = siblings
                    .iter()
                    .fold(*total, |total, &sibling| aggregate.combine(sibling, total));
            }
        }
    }
}
