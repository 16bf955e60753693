//! Softmax and log-softmax of each row.
//!
//! A row's greatest element is taken off before the exponential, which then cannot overflow. A row that
//! fits in the registers of a *team*, some lanes or a whole block, is read once and written once.
//!
//! A longer row is cut into parts and read twice. The first launch finds each part's greatest element and
//! its sum, and the second rescales those sums to the row's greatest (Milakov and Gimelshein, "Online
//! normalizer calculation for softmax", 2018). The method depends on the width alone.

use crate::collective::pairwise;
use crate::element::{Element, Float, Real, bf16, convert, f16};
use crate::fault::{Fault, Status};
use crate::{each_float, math};
use bytemuck::{Pod, Zeroable};
use cuda_device::atomic::DeviceAtomicU32;
use cuda_device::ext::{LaunchConfig, Region, Vector, shared, shuffle_xor_value};
use cuda_device::{DisjointSlice, float, kernel, launch_bounds, launch_contract, thread};

const MOST_THREADS: usize = 512;
/// The threads of a block that has several teams, or a part of a row.
const THREADS: usize = 256;
/// The vectors that each thread holds.
const LOADS: usize = 4;
/// Each warp of the second launch reads the sums of all its row's parts.
const MOST_PARTS: usize = 256;

/// What to compute, and how the rows are shared out.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Job {
    rows: usize,
    width: usize,
    /// The elements in each part of a long row.
    part_len: usize,
    /// The temperature of all rows, unless each has its own.
    temperature: f64,
    /// The threads that hold a row, or one tile of a long row.
    team: u32,
    /// The parts in each long row.
    parts_in_row: u32,
}

impl Job {
    /// The job for `rows` of `width`, neither of which is 0.
    pub fn new<T: Float>(rows: usize, width: usize, temperature: f64) -> Self {
        let threads = width.div_ceil(LOADS * Vector::<T>::LANES);
        let (team, part_len) = match threads {
            ..=32 => (threads.next_power_of_two(), 0),
            33..=MOST_THREADS => (threads.next_multiple_of(32), 0),
            _ => (THREADS, width.div_ceil(MOST_PARTS).next_multiple_of(2 * tile_len::<T>())),
        };
        let parts_in_row = if part_len == 0 { 0 } else { width.div_ceil(part_len) as u32 };
        Self { rows, width, part_len, temperature, team: team as u32, parts_in_row }
    }

    /// The parts of all rows, or 0 if [`softmax`] can do without.
    pub fn parts(&self) -> usize {
        self.rows * self.parts_in_row as usize
    }

    /// The launch of each kernel.
    pub fn config(&self) -> LaunchConfig {
        match self.team as usize {
            _ if self.part_len > 0 => LaunchConfig::new(self.parts(), THREADS),
            team @ ..=32 => LaunchConfig::covering(self.rows * team, THREADS),
            team => LaunchConfig::new(self.rows, team),
        }
    }

    /// The row of a part, and its positions in the input.
    #[inline(always)]
    fn part(&self, part: u32) -> (usize, core::ops::Range<usize>) {
        let in_row = self.parts_in_row.max(1);
        let (row, start) = ((part / in_row) as usize, (part % in_row) as usize * self.part_len);
        (row, row * self.width + start..row * self.width + self.width.min(start + self.part_len))
    }

    /// One over the temperature of a row.
    #[inline(always)]
    fn coldness<R: Real>(&self, temperatures: &[f32], row: usize, status: &Status) -> R {
        let temperature: R =
            temperatures.get(row).map_or(convert(self.temperature), |&own| convert(own));
        if !is_usable(temperature) {
            Fault::BadTemperature.report(status);
        }
        convert::<f32, R>(1.0) / temperature
    }
}

/// Whether a temperature is positive and finite, and not subnormal.
#[inline(always)]
pub fn is_usable<R: Real>(temperature: R) -> bool {
    temperature >= convert(R::MIN_POSITIVE) && temperature < R::HIGHEST
}

#[inline(always)]
fn tile_len<T: Float>() -> usize {
    THREADS * LOADS * Vector::<T>::LANES
}

/// Which of the two to compute. An instance for both would keep elements and weights in registers at once.
pub trait Form: 'static {
    /// Whether it is the logarithm.
    const IS_LOG: bool;
}

/// The softmax itself.
pub enum Plain {}

/// Its logarithm.
pub enum Log {}

impl Form for Plain {
    const IS_LOG: bool = false;
}

impl Form for Log {
    const IS_LOG: bool = true;
}

/// The softmax of rows that fit in a team.
///
/// # Safety
/// The job has no parts, the launch is its own, and the buffers have its elements.
#[kernel(each_float!(Plain), each_float!(Log))]
#[launch_bounds(MOST_THREADS, if size_of::<T>() < 8 { 2 } else { 1 })]
#[launch_contract(domain = 1)]
pub unsafe fn softmax<F: Form, T: Float>(
    job: Job,
    input: &[T],
    temperatures: &[f32],
    status: &[DeviceAtomicU32],
    out: DisjointSlice<T>,
) {
    let team = Team::new(job.team);
    let row = if job.team > 32 {
        thread::blockIdx_x() as usize
    } else {
        thread::index_1d().get() >> job.team.trailing_zeros()
    };
    let elements = input.get(row * job.width..(row + 1) * job.width).unwrap_or(&[]);
    let (tile, coldness) = (Tile::load(team, elements), job.coldness(temperatures, row, status));
    let peak = Peak { greatest: team.all(tile.greatest(), Real::greater), coldness };
    let out = Region::from(out).skip(row * job.width);
    // SAFETY: the row is this team's.
    unsafe {
        if F::IS_LOG {
            let sum = team.all(Tile::<T>::sum(&tile.map(|x| peak.weight(x))), |a, b| a + b);
            tile.store(out, &tile.map(peak.logarithm(sum)));
        } else {
            let weights = tile.map(|x| peak.weight(x));
            let scale =
                convert::<f32, T::Mean>(1.0) / team.all(Tile::<T>::sum(&weights), |a, b| a + b);
            tile.store(out, &weights.map(|vector| vector.map(|weight| weight * scale)));
        }
    }
}

/// Writes the greatest element of each part, and the sum of its weights.
///
/// # Safety
/// The launch is the job's, and `out` has an element for each of its parts.
#[kernel(each_float!())]
#[launch_bounds(THREADS, 3)]
#[launch_contract(domain = 1, block = (THREADS, 1, 1))]
pub unsafe fn softmax_sums<T: Float>(
    job: Job,
    input: &[T],
    temperatures: &[f32],
    status: &[DeviceAtomicU32],
    out: DisjointSlice<[T::Mean; 2]>,
) {
    let (team, (row, part)) = (Team::new(THREADS as u32), job.part(thread::blockIdx_x()));
    let (mut peak, mut sum) = (
        Peak { greatest: lowest(), coldness: job.coldness(temperatures, row, status) },
        Zeroable::zeroed(),
    );
    for elements in input.get(part).unwrap_or(&[]).chunks(tile_len::<T>()) {
        let (tile, earlier) = (Tile::load(team, elements), peak.greatest);
        peak.greatest = tile.greatest().greater(earlier);
        sum = peak.weight(earlier).fused(sum, Tile::<T>::sum(&tile.map(|x| peak.weight(x))));
    }
    let (peak, sum) = peak.of_team(team, sum);
    if thread::threadIdx_x() == 0 {
        // SAFETY: the element is this block's.
        unsafe { Region::from(out).write(thread::blockIdx_x() as usize, [peak.greatest, sum]) };
    }
}

/// The softmax of long rows, from the `sums` of their parts.
///
/// # Safety
/// It follows [`softmax_sums`] with the same launch and arguments, and `out` is as long as `input`.
#[kernel(each_float!(Plain), each_float!(Log))]
#[launch_bounds(THREADS, 3)]
#[launch_contract(domain = 1, block = (THREADS, 1, 1))]
pub unsafe fn softmax_parts<F: Form, T: Float>(
    job: Job,
    input: &[T],
    temperatures: &[f32],
    sums: &[[T::Mean; 2]],
    out: DisjointSlice<T>,
) {
    // Backward, since the end of the input is still in the cache.
    let (team, (row, part)) =
        (Team::new(THREADS as u32), job.part(thread::gridDim_x() - 1 - thread::blockIdx_x()));
    let (mut elements, mut out) =
        (input.get(part.clone()).unwrap_or(&[]), Region::from(out).skip(part.start));
    let mut tile = Tile::load(team, elements);

    let of_row = sums
        .get(row * job.parts_in_row as usize..(row + 1) * job.parts_in_row as usize)
        .unwrap_or(&[]);
    let mut peak = Peak { greatest: lowest(), coldness: job.coldness(temperatures, row, &[]) };
    let (mut sum, mut next) = (Zeroable::zeroed(), thread::threadIdx_x() as usize % 32);
    while let Some(&[greatest, of_part]) = of_row.get(next) {
        let earlier = peak.greatest;
        peak.greatest = greatest.greater(earlier);
        (sum, next) = (peak.weight(earlier).fused(sum, of_part * peak.weight(greatest)), next + 32);
    }
    let (peak, sum) = peak.of_team(Team::new(32), sum);
    let scale = convert::<f32, T::Mean>(1.0) / sum;
    loop {
        let results = if F::IS_LOG {
            tile.map(peak.logarithm(sum))
        } else {
            tile.map(|x| peak.weight(x) * scale)
        };
        // SAFETY: the part is this block's.
        unsafe { tile.store(out, &results) };
        if elements.len() <= tile_len::<T>() {
            return;
        }
        (elements, out) = (&elements[tile_len::<T>()..], out.skip(tile_len::<T>()));
        tile = Tile::load(team, elements);
    }
}

/// The least finite number. As the greatest element of a run of -inf, it gives them weights of 0. A whole
/// row of them then has the sum 0, and becomes NaN.
#[inline(always)]
fn lowest<R: Real>() -> R {
    if size_of::<R>() == 4 { convert(f32::MIN) } else { convert(f64::MIN) }
}

/// What weights are measured from.
#[derive(Clone, Copy)]
struct Peak<R> {
    greatest: R,
    coldness: R,
}

impl<R: Real> Peak<R> {
    /// `exp((x - greatest) / temperature)`.
    #[inline(always)]
    fn weight(self, x: R) -> R {
        let exponent = (x - self.greatest) * (self.coldness * convert(core::f64::consts::LOG2_E));
        match size_of::<R>() {
            4 => convert(float::ex2_approx_f32(convert(exponent))),
            _ => convert(math::exp2(convert(exponent))),
        }
    }

    /// The log-softmax, where the weights have this `sum`: at least 1, or 0, or NaN.
    #[inline(always)]
    fn logarithm(self, sum: R) -> impl Fn(R) -> R {
        let ln = if sum > R::zeroed() { math::ln(sum) } else { convert(f32::NAN) };
        move |x| (x - self.greatest) * self.coldness - ln
    }

    /// The peak and the sum of a whole team, from those of each thread.
    #[inline(always)]
    fn of_team(self, team: Team, sum: R) -> (Self, R) {
        let peak = Self { greatest: team.all(self.greatest, Real::greater), ..self };
        (peak, team.all(sum * peak.weight(self.greatest), |a, b| a + b))
    }
}

/// Some adjacent lanes, a power of two, or else the whole block.
#[derive(Clone, Copy)]
struct Team {
    threads: u32,
    member: u32,
}

impl Team {
    #[inline(always)]
    fn new(threads: u32) -> Self {
        Self {
            threads,
            member: thread::threadIdx_x() & if threads > 32 { u32::MAX } else { threads - 1 },
        }
    }

    /// The total of the team's values, in every member. `combine` commutes.
    #[inline(always)]
    fn all<R: Real>(self, mut value: R, combine: impl Fn(R, R) -> R) -> R {
        for step in 0..5 {
            if 1 << step < self.threads {
                value = combine(value, shuffle_xor_value(u32::MAX, value, 1 << step));
            }
        }
        if self.threads <= 32 {
            return value;
        }
        let totals = shared![R; MOST_THREADS / 32];
        // SAFETY: each warp has its own slot, and barriers part the writes from the reads.
        unsafe {
            thread::sync_threads();
            if self.member.is_multiple_of(32) {
                totals.write(self.member as usize / 32, value);
            }
            thread::sync_threads();
            (1..self.threads as usize / 32)
                .fold(totals.read(0), |total, warp| combine(total, totals.read(warp)))
        }
    }
}

/// A thread's share of some elements, with -inf past their end. The team takes their vectors in turn.
struct Tile<T> {
    team: Team,
    len: u32,
    vectors: [Vector<T>; LOADS],
}

/// A number for each element of a [`Tile`].
type Numbers<T> = [[<T as Element>::Mean; 8]; LOADS];

impl<T: Float> Tile<T> {
    const LANES: usize = Vector::<T>::LANES;

    #[inline(always)]
    fn load(team: Team, elements: &[T]) -> Self {
        let len = elements.len().min(MOST_THREADS * LOADS * Self::LANES);
        let mut tile = Self { team, len: len as u32, vectors: [Vector::ZERO; LOADS] };
        // SAFETY: each thread reads only what lies within the elements.
        tile.vectors = core::array::from_fn(|load| unsafe {
            let position = tile.position(load);
            Region::from(elements)
                .skip(position as usize)
                .read_lanes(tile.len.saturating_sub(position), T::LOWEST)
        });
        tile
    }

    #[inline(always)]
    fn position(&self, load: usize) -> u32 {
        (load as u32 * self.team.threads + self.team.member) * Self::LANES as u32
    }

    #[inline(always)]
    fn map(&self, map: impl Fn(T::Mean) -> T::Mean) -> Numbers<T> {
        let number =
            |load: usize, lane: usize| map(convert(self.vectors[load].get(lane % Self::LANES)));
        core::array::from_fn(|load| core::array::from_fn(|lane| number(load, lane)))
    }

    /// It passes over NaN, which reaches every result through the sum.
    #[inline(always)]
    fn greatest(&self) -> T::Mean {
        Self::reduce(&self.map(|x| x), Real::greater).greater(lowest())
    }

    #[inline(always)]
    fn sum(numbers: &Numbers<T>) -> T::Mean {
        Self::reduce(numbers, |a, b| a + b)
    }

    #[inline(always)]
    fn reduce(numbers: &Numbers<T>, combine: impl Fn(T::Mean, T::Mean) -> T::Mean) -> T::Mean {
        pairwise(
            LOADS,
            |load| pairwise(Self::LANES, |lane| numbers[load][lane], &combine),
            &combine,
        )
    }

    #[inline(always)]
    unsafe fn store(&self, out: Region<T>, numbers: &Numbers<T>) {
        for (load, numbers) in numbers.iter().enumerate() {
            let (position, vector) =
                (self.position(load), Vector::from_fn(|lane| convert(numbers[lane])));
            let present = self.len.saturating_sub(position).min(Self::LANES as u32);
            // SAFETY: the caller's; each thread has its own vectors.
            unsafe { out.skip(position as usize).write_lanes(vector, present as usize) };
        }
    }
}
