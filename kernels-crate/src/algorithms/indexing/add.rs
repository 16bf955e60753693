//! Sums of rows, by the [chains](super::chains) of one level.
//!
//! A thread adds up 16 bytes of each row of one chain, in registers. Adjacent threads take adjacent vectors, and where
//! rows are narrow, adjacent chains. Each term is read once. Each row of the output is written once, after one read if
//! the sums are added to it. The partial sums of long runs add at most one row for every 32 terms.

use super::chains::Chain;
use super::{Indexed, divide, step};
use crate::element::{Accumulator, Element, Kind, Native, Real, bf16, convert, f16};
use crate::instances;
use crate::tuning::indexing::{
    ADDING_THREADS, BLOCKS_FOR_PARTIALS, CHAIN, CHAIN_LOADS, ENOUGH_ADDING_THREADS, MOST_TURNS,
    adding_blocks,
};
use bytemuck::Zeroable;
use cuda_device::ext::{LaunchConfig, Region, Slice, SliceMut, Vector, handle};
use cuda_device::{kernel, launch_bounds, launch_contract, thread};

/// The chains of a level, and the rows of `S` that they add up in the type `W`.
///
/// `terms` and `partials` have the outer and the inner axis of the output, and no gaps.
#[repr(C)]
pub struct Level<S, W> {
    /// The room for the level's list.
    pub chains: Slice<Chain>,
    /// One number: how many chains are on the list.
    pub listed: Slice<u64>,
    /// The picked array, or the partial sums of the level before.
    pub terms: Slice<S>,
    /// The length of the middle axis of `terms`.
    pub term_rows: usize,
    /// On the first level, the picks in sorted order. On the others a term's number is its row.
    pub sorted_picks: Option<Slice<u64>>,
    /// On the first level, any factor for each pick.
    pub weights: Option<Slice<W>>,
    /// The sums of the chains that are not whole runs.
    pub partials: SliceMut<W>,
    /// The length of the middle axis of `partials`.
    pub partial_rows: usize,
}

/// Where the sums of whole runs go.
#[repr(C)]
pub struct Sums<T> {
    /// The shape and the strides of `out`.
    pub indexed: Indexed,
    /// The indexed array.
    pub out: SliceMut<T>,
    /// Whether a sum is added to what is there. If not, it replaces that.
    pub is_in_place: bool,
}

/// How the threads of a chain share out the columns of its rows.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Columns {
    /// The adjacent columns that a thread takes at a time: a vector, unless they lie apart in the output.
    at_a_time: usize,
    /// The threads of a chain.
    threads: usize,
}

impl Columns {
    /// The shares for a level of at most this many `terms`, whose elements have `size` bytes.
    ///
    /// A thread that takes several turns across a wide row finds its chain only once. That is worth it if enough threads
    /// are left even when all chains are full.
    pub fn new(Indexed { shape, strides }: Indexed, terms: usize, size: usize) -> Self {
        let at_a_time = if strides.inner == 1 { 16 / size } else { 1 };
        let parts = shape.inner.div_ceil(at_a_time);
        let affordable = terms / CHAIN * shape.outer * parts / ENOUGH_ADDING_THREADS;
        let turns = affordable.min(parts / 32).clamp(1, MOST_TURNS);
        Self { at_a_time, threads: parts.div_ceil(turns) }
    }

    /// The launch for at most this many `chains` on a `level`, with each outer index counted apart.
    ///
    /// The lists of later levels are mostly empty, so those get few blocks, which loop.
    pub fn config(self, level: usize, chains: usize, processors: usize) -> LaunchConfig {
        let most = if level == 0 { i32::MAX as usize } else { processors * BLOCKS_FOR_PARTIALS };
        LaunchConfig::new(
            chains.saturating_mul(self.threads).div_ceil(ADDING_THREADS).min(most),
            ADDING_THREADS,
        )
    }
}

/// The most elements in a vector.
const MOST_LANES: usize = 16;

/// Adds up each chain of a level, and writes its sum to the output or to the partial sums.
///
/// # Safety
/// The level is as [`list_chains`](super::chains::list_chains) listed it, and its arrays have the rows that their
/// [`Levels`](super::chains::Levels) ask for. The output has a separate place for each of its elements, and the
/// `shares` were made for it and for these terms.
#[kernel]
#[handle(instances::terms_and_sums!())]
#[launch_bounds(ADDING_THREADS, adding_blocks(size_of::<S>()))]
#[launch_contract(domain = 1, block = (ADDING_THREADS, 1, 1))]
pub unsafe fn add_chains<S: Element, T: Element>(
    level: Level<S, T::Wide>,
    sums: Sums<T>,
    shares: Columns,
) {
    let (shape, listed) = (sums.indexed.shape, level.listed[0] as usize);
    let lanes = Vector::<S>::LANES;
    let is_aligned = shares.at_a_time == lanes
        && shape.inner.is_multiple_of(lanes)
        && level.terms.region().is_aligned();

    let mut task = thread::index_1d().get();
    while task < shape.outer * listed * shares.threads {
        let (row, member) = divide(task, shares.threads);
        let (outer, entry) = divide(row, listed);
        // SAFETY: the entry is on the list.
        let chain = unsafe { level.chains.region().read(entry) };

        let terms = level.terms.region().skip(outer * level.term_rows * shape.inner);
        let target = match chain.is_whole_run != 0 {
            true => sums.indexed.source(outer, chain.target, 0),
            false => (outer * level.partial_rows + chain.target) * shape.inner,
        };
        let mut column = member * shares.at_a_time;
        while column < shape.inner {
            let columns = shares.at_a_time.min(shape.inner - column) as u32;
            let part = Part { chain, terms, target, column, columns };
            // SAFETY: each chain has a target of its own, and each of its threads has its own columns. A whole vector is
            // read only where every row is aligned.
            unsafe {
                if is_aligned {
                    let part = Part { columns: lanes as u32, ..part };
                    add_part(&level, &sums, part, |term| term.read_vector());
                } else {
                    add_part(&level, &sums, part, |term| term.read_lanes(columns, S::zeroed()));
                }
            }
            column += shares.threads * shares.at_a_time;
        }
        task += thread::gridDim_x() as usize * ADDING_THREADS;
    }
}

/// Some adjacent columns of a chain, at one outer index.
struct Part<S> {
    chain: Chain,
    /// The rows of that outer index.
    terms: Region<S>,
    /// Where the chain's row starts, in the output or in the partial sums.
    target: usize,
    column: usize,
    columns: u32,
}

/// Adds up one part, and writes its sums. `load` reads the columns of a term, from the front of a region.
///
/// # Safety
/// The chain is on the level's list. The columns lie within its rows, and no other thread has them.
#[inline(always)]
unsafe fn add_part<S: Element, T: Element>(
    level: &Level<S, T::Wide>,
    sums: &Sums<T>,
    Part { chain, terms, target, column, columns }: Part<S>,
    load: impl Fn(Region<S>) -> Vector<S>,
) {
    let (width, lanes) = (sums.indexed.shape.inner, Vector::<S>::LANES);
    let out = sums.out.region().skip(target.wrapping_add(step(column, sums.indexed.strides.inner)));

    // The output is read first, so that its trip to memory overlaps those of the terms.
    let mut earlier = Vector::<T>::ZERO;
    if sums.is_in_place && chain.is_whole_run != 0 {
        // SAFETY: these columns are in the output, and are this thread's own.
        earlier = unsafe { out.read_lanes(columns, T::zeroed()) };
    }

    // SAFETY: the chain is on the level's list.
    let totals = unsafe { level.add_up(chain, |row| load(terms.skip(row * width + column))) };

    if chain.is_whole_run != 0 {
        // Adding zero turns a sum of -0 into +0, as a turn past the end of the chain does.
        let sum = |lane: usize| {
            earlier.get(lane).widen().plus(totals[lane].plus(Zeroable::zeroed())).to()
        };
        // SAFETY: these columns are in the output, and are this thread's own.
        unsafe { write_columns(out, lanes, columns as usize, sum) };
    } else {
        let partial = level.partials.region().skip(target + column);
        // SAFETY: these columns are in the partial sums, and are this thread's own.
        unsafe { write_columns(partial, lanes, columns as usize, |lane| totals[lane]) };
    }
}

impl<S: Element, W: Native + Accumulator> Level<S, W> {
    /// Each lane's sum over the terms of a chain, in order. `load` gives this thread's vector of a row.
    ///
    /// # Safety
    /// The chain is on this level's list.
    #[inline(always)]
    unsafe fn add_up(&self, chain: Chain, load: impl Fn(usize) -> Vector<S>) -> [W; MOST_LANES] {
        let mut totals = [W::zeroed(); MOST_LANES];
        let mut added = 0;
        while added < chain.len {
            // A turn past the end adds zeros. If it were skipped, LLVM would put off each load until its own turn.
            let is_present = |turn: usize| added + (turn as u32) < chain.len;
            let mut rows = [0; CHAIN_LOADS];
            let mut weights = [convert::<u32, W>(1); CHAIN_LOADS];
            let mut terms = [Vector::ZERO; CHAIN_LOADS];
            for (turn, row) in rows.iter_mut().enumerate() {
                *row = chain.first + added as usize + turn;
                if let Some(picks) = self.sorted_picks.filter(|_| is_present(turn)) {
                    // SAFETY: each term of the first level has a pick.
                    *row = unsafe { picks.region().read(*row) } as usize;
                }
            }
            for (turn, &row) in rows.iter().enumerate() {
                if is_present(turn) {
                    terms[turn] = load(row);
                }
                if let Some(all) = self.weights.filter(|_| is_present(turn)) {
                    // SAFETY: each pick has a weight.
                    weights[turn] = unsafe { all.region().read(row) };
                }
            }
            for (term, &weight) in terms.iter().zip(&weights) {
                for (lane, total) in totals[..Vector::<S>::LANES].iter_mut().enumerate() {
                    *total = multiply_add(convert(term.get(lane)), weight, *total);
                }
            }
            added += CHAIN_LOADS as u32;
        }
        totals
    }
}

/// `term * weight + total`. Floats are rounded once, and integers wrap.
#[inline(always)]
pub(super) fn multiply_add<W: Native + Accumulator>(term: W, weight: W, total: W) -> W {
    match W::KIND {
        Kind::Float => convert(convert::<W, W::Mean>(term).fused(convert(weight), convert(total))),
        Kind::Signed | Kind::Unsigned => term.times(weight).plus(total),
    }
}

/// Writes `value(lane)` for the first `columns` of a thread's `lanes`, as vectors where it can.
///
/// # Safety
/// Those elements are at the front of `to`, and are this thread's own.
#[inline(always)]
unsafe fn write_columns<U: Element>(
    to: Region<U>,
    lanes: usize,
    columns: usize,
    value: impl Fn(usize) -> U,
) {
    let in_vector = Vector::<U>::LANES;
    for part in 0..lanes.div_ceil(in_vector) {
        let first = part * in_vector;
        let vector = Vector::from_fn(|lane| match first + lane < lanes {
            true => value(first + lane),
            false => Zeroable::zeroed(),
        });
        // SAFETY: it writes only those of the columns that fall in this vector.
        unsafe { to.skip(first).write_lanes(vector, columns.saturating_sub(first).min(in_vector)) };
    }
}
