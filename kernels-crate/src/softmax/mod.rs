//! Softmax and log-softmax of each row.
//!
//! A row is cut into aligned *spans* of 1,024 elements. Each span has a [`Normaliser`]: its greatest element,
//! and the sum of the exponentials of its elements less that one. Two normalisers join by rescaling one sum
//! to the other's greatest element (Milakov and Gimelshein, "Online normalizer calculation for softmax",
//! 2018). Both the sums and the joins are balanced binary trees, so the bits depend on the row alone.
//!
//! A row that fits in the registers of a block is read once and written once, by [`softmax`]. A longer one is
//! read twice: [`softmax_measure`] finds the normaliser of each span, [`softmax_join`] that of each row, and
//! [`softmax_finish`] writes the results.

mod normaliser;
mod span;

pub use normaliser::{Form, Log, Normaliser, Plain};
pub use span::SPAN;

use crate::collective::{pairwise, warp};
use crate::each_float;
use crate::element::{Float, Real, bf16, convert, f16};
use crate::fault::{Fault, Status};
use bytemuck::{Pod, Zeroable};
use cuda_device::atomic::DeviceAtomicU32;
use cuda_device::ext::{LaunchConfig, Region, Vector, shared};
use cuda_device::{DisjointSlice, kernel, launch_bounds, launch_contract, thread};
use normaliser::Coldness;
use span::{SHORT_LOADS, Span};

/// The most spans that one block holds, a warp to each.
const MOST_SPANS: usize = 16;
/// The threads of a block whose warps work apart.
const THREADS: usize = 256;
/// How far ahead the input is prefetched, for each multiprocessor. A warp spends much of its life on exponentials,
/// so its own loads alone would not keep the memory busy.
const LEAD_BYTES: usize = 40 << 10;
/// The normalisers that each lane of [`softmax_join`] starts with.
const JOINED_BY_LANE: usize = 8;
/// The normalisers that [`softmax_join`] turns into one.
pub const JOINED: usize = 32 * JOINED_BY_LANE;

/// The rows, and their temperature.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Job {
    rows: usize,
    width: usize,
    /// One over the temperature of all rows, unless each has its own.
    coldness: f64,
    /// How many elements ahead of its own a team asks the cache for.
    lead: usize,
    /// The lanes that hold a span.
    team: u32,
    /// The spans in each row.
    spans: u32,
}

impl Job {
    /// The job for `rows` of `width`, neither of which is 0, on a GPU with this many `processors`.
    pub fn new<T: Float>(rows: usize, width: usize, temperature: f64, processors: usize) -> Self {
        let team = width.div_ceil(SHORT_LOADS * Vector::<T>::LANES).min(32).next_power_of_two();
        let coldness = convert(Coldness::<T::Mean>::of(convert(temperature)).0);
        let lead = processors * LEAD_BYTES / size_of::<T>();
        Self { rows, width, coldness, lead, team: team as u32, spans: width.div_ceil(SPAN) as u32 }
    }

    /// The spans in each row.
    pub fn spans(&self) -> usize {
        self.spans as usize
    }

    /// Whether the rows are too long for [`softmax`].
    pub fn has_long_rows(&self) -> bool {
        self.spans() > MOST_SPANS
    }

    /// The launch that has a team for each span.
    pub fn config(&self) -> LaunchConfig {
        match self.spans() {
            spans @ 2..=MOST_SPANS => LaunchConfig::new(self.rows, 32 * spans),
            spans => LaunchConfig::covering(self.rows * spans * self.team as usize, THREADS),
        }
    }

    /// The launch of a [`softmax_join`] that leaves this many normalisers for each row.
    pub fn join_config(&self, left_in_row: usize) -> LaunchConfig {
        LaunchConfig::covering(self.rows * left_in_row * 32, THREADS)
    }

    /// Where a span starts in the input, and its length. A row past the last has no elements.
    #[inline(always)]
    fn locate(&self, row: usize, span: u32) -> (usize, u32) {
        let in_row = span as usize * SPAN;
        let len = if row < self.rows { (self.width - in_row).min(SPAN) } else { 0 };
        (row * self.width + in_row, len as u32)
    }

    #[inline(always)]
    fn coldness<R: Real>(&self, temperatures: &[f32], row: usize, status: &Status) -> Coldness<R> {
        let Some(&own) = temperatures.get(row) else { return Coldness(convert(self.coldness)) };
        if !is_usable::<R>(convert(own)) {
            Fault::BadTemperature.report(status);
        }
        Coldness::of(convert(own))
    }
}

/// Whether a temperature is positive and finite, and not subnormal.
#[inline(always)]
pub fn is_usable<R: Real>(temperature: R) -> bool {
    temperature >= convert(R::MIN_POSITIVE) && temperature < R::HIGHEST
}

/// The blocks of `threads` on one multiprocessor that leave a lane the registers for its items.
const fn blocks<T>(threads: usize) -> usize {
    (if size_of::<T>() < 8 { 1024 } else { 512 }) / threads
}

/// The softmax of rows that are not long.
///
/// # Safety
/// The launch is the job's, and the buffers have its elements.
#[kernel(each_float!(Plain), each_float!(Log))]
#[launch_bounds(32 * MOST_SPANS, blocks::<T>(32 * MOST_SPANS))]
#[launch_contract(domain = 1)]
pub unsafe fn softmax<F: Form, T: Float>(
    job: Job,
    input: &[T],
    temperatures: &[f32],
    status: &[DeviceAtomicU32],
    out: DisjointSlice<T>,
) {
    let (row, number) = if job.spans > 1 {
        (thread::blockIdx_x() as usize, thread::threadIdx_x() / 32)
    } else {
        (thread::index_1d().get() >> job.team.trailing_zeros(), 0)
    };
    let (start, len) = job.locate(row, number);
    // SAFETY: the span lies within the input.
    let mut span = unsafe { Span::load(job.team, Region::from(input).skip(start), len) };
    span.prefetch(Region::from(input).skip(start + job.lead));
    let coldness = job.coldness(temperatures, row, status);

    let of_span = span.measure::<F>(coldness);
    let of_row =
        if job.spans > 1 { join_warps::<F, _>(of_span, job.spans, coldness) } else { of_span };
    // SAFETY: each span has one team.
    unsafe { span.store::<F>(Region::from(out).skip(start), of_span.greatest, of_row, coldness) };
}

/// Joins the normalisers of a block's `warps`. Each thread calls it once.
#[inline(always)]
fn join_warps<F: Form, R: Real>(
    own: Normaliser<R>,
    warps: u32,
    coldness: Coldness<R>,
) -> Normaliser<R> {
    let (slots, thread) = (shared![Normaliser<R>; MOST_SPANS], thread::threadIdx_x());
    if thread.is_multiple_of(32) {
        // SAFETY: each warp has its own slot.
        unsafe { slots.write(thread as usize / 32, own) };
    }
    thread::sync_threads();
    let leaves = 1 << (32 - (warps - 1).leading_zeros());
    let leaf = match thread & (leaves - 1) {
        // SAFETY: the first `warps` slots were written before the barrier.
        slot if slot < warps => unsafe { slots.read(slot as usize) },
        _ => Normaliser::empty::<F>(),
    };
    warp::all_reduce(leaf, leaves, |a, b| a.join::<F>(b, coldness))
}

/// This warp's number in the grid, if it is in the block with this number.
#[inline(always)]
fn warp_in_grid(block: u32) -> u32 {
    block * (THREADS as u32 / 32) + warp::number()
}

/// Writes the normaliser of each span of long rows.
///
/// # Safety
/// The launch is the job's, `input` has its elements, and `out` has one for each span.
#[kernel(each_float!(Plain), each_float!(Log))]
#[launch_bounds(THREADS, blocks::<T>(THREADS))]
#[launch_contract(domain = 1, block = (THREADS, 1, 1))]
pub unsafe fn softmax_measure<F: Form, T: Float>(
    job: Job,
    input: &[T],
    temperatures: &[f32],
    status: &[DeviceAtomicU32],
    out: DisjointSlice<Normaliser<T::Mean>>,
) {
    let (number, spans) = (warp_in_grid(thread::blockIdx_x()), job.spans.max(1));
    let row = (number / spans) as usize;
    let (start, len) = job.locate(row, number % spans);
    // SAFETY: the span lies within the input.
    let mut span = unsafe { Span::load(32, Region::from(input).skip(start), len) };
    span.prefetch(Region::from(input).skip(start + job.lead));
    let normaliser = span.measure::<F>(job.coldness(temperatures, row, status));
    if len > 0 && thread::threadIdx_x().is_multiple_of(32) {
        // SAFETY: each span has one warp.
        unsafe { Region::from(out).write(number as usize, normaliser) };
    }
}

/// Climbs eight levels of each row's tree: every [`JOINED`] of its `in_row` normalisers become one.
///
/// # Safety
/// The launch is the [`join_config`](Job::join_config) for what is left, and `out` has room for that.
#[kernel((Plain, f32), (Plain, f64), (Log, f32), (Log, f64))]
#[launch_contract(domain = 1, block = (THREADS, 1, 1))]
pub unsafe fn softmax_join<F: Form, R: Real>(
    job: Job,
    in_row: u32,
    input: &[Normaliser<R>],
    temperatures: &[f32],
    out: DisjointSlice<Normaliser<R>>,
) {
    let (number, lane) = (warp_in_grid(thread::blockIdx_x()), thread::threadIdx_x() as usize % 32);
    let left_in_row = in_row.div_ceil(JOINED as u32).max(1);
    let (row, in_row) = ((number / left_in_row) as usize, in_row as usize);
    let Some(of_row) = input.get(row * in_row..(row + 1) * in_row) else { return };

    let first = (number % left_in_row) as usize * JOINED + lane * JOINED_BY_LANE;
    let leaf = |i| of_row.get(first + i).copied().unwrap_or(Normaliser::empty::<F>());
    let coldness = job.coldness(temperatures, row, &[]);
    let join = |a: Normaliser<R>, b| a.join::<F>(b, coldness);
    let joined = warp::reduce(pairwise(JOINED_BY_LANE, leaf, join), 32, join);
    if lane == 0 {
        // SAFETY: each output has one warp.
        unsafe { Region::from(out).write(number as usize, joined) };
    }
}

/// The softmax of long rows, from the normalisers of their spans and of the rows themselves.
///
/// # Safety
/// The launch is the job's, and `input` and `out` have its elements.
#[kernel(each_float!(Plain), each_float!(Log))]
#[launch_bounds(THREADS, blocks::<T>(THREADS))]
#[launch_contract(domain = 1, block = (THREADS, 1, 1))]
pub unsafe fn softmax_finish<F: Form, T: Float>(
    job: Job,
    input: &[T],
    temperatures: &[f32],
    of_spans: &[Normaliser<T::Mean>],
    of_rows: &[Normaliser<T::Mean>],
    out: DisjointSlice<T>,
) {
    // The blocks go backward, since the end of the input is still in the cache.
    let (number, spans) =
        (warp_in_grid(thread::gridDim_x() - 1 - thread::blockIdx_x()), job.spans.max(1));
    let row = (number / spans) as usize;
    let (Some(of_span), Some(&of_row)) = (of_spans.get(number as usize), of_rows.get(row)) else {
        return;
    };
    let (start, len) = job.locate(row, number % spans);
    // SAFETY: the span lies within the input.
    let mut span = unsafe { Span::load(32, Region::from(input).skip(start), len) };
    span.prefetch(Region::from(input).skip(start.saturating_sub(job.lead)));
    let coldness = job.coldness(temperatures, row, &[]);
    if !F::IS_LOG {
        span.weigh(of_span.greatest, coldness);
    }
    // SAFETY: each span has one warp.
    unsafe { span.store::<F>(Region::from(out).skip(start), of_span.greatest, of_row, coldness) };
}
