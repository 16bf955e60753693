//! One span of a segment, in the registers of a [team](super::teams).
//!
//! Which lane holds an element depends on its position in the span, and never on its address, so the order of the
//! additions does not either. Where a span is not aligned to 16 bytes, the team still loads and stores aligned
//! vectors, and [shifts](Span::shift) the elements between them and their places in registers. Only `f64` moves one
//! element at a time.

use super::normaliser::{InverseTemperature, Normaliser, Scale};
use crate::collective::{pairwise, thread_afresh, warp};
use crate::element::{Float, Real, convert, narrow};
use crate::tuning::softmax::{SHORT_LOADS, SPAN};
use bytemuck::Zeroable;
use core::cell::Cell;
use core::hint::select_unpredictable;
use core::marker::PhantomData;
use core::ops::Add;
use cuda_device::ext::{Region, Vector, opaque, shuffle_value};
use cuda_device::warp::{all as all_lanes, any as any_lane};

/// The most elements that a lane holds.
const ITEMS: usize = SPAN / 32;

/// Room for a lane's elements as they lie in memory. Only the widest elements use all of it.
type Packed<T> = [Vector<T>; ITEMS / 2];

/// How much of a span an instance has room for. The loops over a lane's elements are unrolled, so room that is not
/// used still costs instructions and registers.
pub trait Room: 'static {
    /// Whether a lane has room for only [`SHORT_LOADS`] vectors.
    const IS_SHORT: bool;
}

/// Room for any span.
pub enum WholeSpans {}

/// Room for a span that [is short](super::Teams::are_short).
pub enum ShortSpans {}

impl Room for WholeSpans {
    const IS_SHORT: bool = false;
}

impl Room for ShortSpans {
    const IS_SHORT: bool = true;
}

/// A lane's share of a span, with -inf past its end. The team takes the span's vectors in turn.
///
/// The whole warp calls each method together, even where it has several teams.
pub(super) struct Span<T: Float, R> {
    /// The lanes in the team: a power of two.
    team: u32,
    len: u32,
    /// The elements, or once they are [weighed](Self::weigh) their weights.
    items: [T::Mean; ITEMS],
    room: PhantomData<R>,
}

impl<T: Float, R: Room> Span<T, R> {
    const LANES: usize = Vector::<T>::LANES;
    const LOADS: usize = if R::IS_SHORT { SHORT_LOADS } else { ITEMS / Self::LANES };
    const ITEMS: usize = Self::LOADS * Self::LANES;
    /// Whether an unaligned span is shifted. An access to one `f64` is already half a vector, which leaves too little
    /// to gain for the registers and the code.
    const SHIFTS: bool = size_of::<T>() < 8;

    /// Loads the `len` elements at `start`, with a `team` of this many lanes.
    ///
    /// # Safety
    /// `input` has the span's elements, and no thread writes to any of `input`.
    #[inline(always)]
    pub unsafe fn load(team: u32, input: Region<T>, start: usize, len: u32) -> Self {
        let mut span = Self { team, len, items: [Zeroable::zeroed(); ITEMS], room: PhantomData };
        let mut vectors: Packed<T> = Zeroable::zeroed();
        let own = input.skip(start);
        if span.is_whole_at(own) {
            for (load, vector) in vectors[..Self::LOADS].iter_mut().enumerate() {
                // SAFETY: the span is whole and aligned, so this vector is aligned and within it.
                *vector = unsafe { own.skip(span.position(load) as usize).read_vector() };
            }
        } else {
            // SAFETY: `input` has the span's elements, and nothing writes it.
            vectors = unsafe { span.load_any(input, start) };
        }
        for (i, item) in span.items[..Self::ITEMS].iter_mut().enumerate() {
            *item = convert(vectors[i / Self::LANES].get(i % Self::LANES));
        }
        span
    }

    /// This lane's vectors of a span of any length and alignment, which begins at `start`.
    ///
    /// # Safety
    /// As for [`load`](Self::load).
    #[inline(always)]
    unsafe fn load_any(&self, input: Region<T>, start: usize) -> Packed<T> {
        // The loads begin some elements early, so as to be aligned, unless that would be before the input.
        let misalignment = input.skip(start).misalignment();
        let has_room = self.len > 0 && misalignment as usize <= start;
        let early = if Self::SHIFTS && has_room { misalignment } else { 0 };
        let window = input.skip(start - early as usize);
        let read = |load| {
            let position = self.position(load);
            let left = (self.len + early).saturating_sub(position);
            // SAFETY: only the elements that are left are read, and those lie between the input's start and the
            // span's end.
            unsafe { window.skip(position as usize).read_lanes(left, T::LOWEST) }
        };
        let mut vectors: Packed<T> = Zeroable::zeroed();
        for (load, vector) in vectors[..Self::LOADS].iter_mut().enumerate() {
            *vector = read(load);
        }
        if Self::SHIFTS && any_lane(early > 0) {
            self.shift(&mut vectors, read(Self::LOADS), early);
        }
        vectors
    }

    /// Starts to bring as many elements as the span has into the cache, from the front of `input`.
    #[inline(always)]
    pub fn prefetch(&self, input: Region<T>) {
        // Each lane asks for a line of 128 bytes, or for two if its share is that long.
        let member = self.member();
        let line = 128 / size_of::<T>() as u32;
        for turn in 0..(Self::ITEMS as u32).div_ceil(line) {
            let position = (32 * turn + member) * line;
            if position < self.len {
                input.prefetch(position as usize);
            }
        }
    }

    /// The span's normaliser, in every lane. On the linear scale, it also [weighs](Self::weigh) the items.
    #[inline(always)]
    pub fn measure<S: Scale>(
        &mut self,
        inverse: InverseTemperature<T::Mean>,
    ) -> Normaliser<T::Mean> {
        // The maximum passes over a NaN, which reaches every result through the sum.
        let of_load = |load| self.combine_vector(load, |x| x, Real::greater);
        let in_lane = pairwise(Self::LOADS, of_load, Real::greater);
        let greatest = warp::all_reduce(in_lane, self.team, Real::greater)
            .greater(Normaliser::empty::<S>().greatest);
        if !S::IS_LOG {
            self.weigh(greatest, inverse);
            return Normaliser { greatest, sum: self.sum(|weight| weight) };
        }
        let ties = Cell::new(0);
        let below = self.sum(|x| inverse.weight_unless_tied(x, greatest, &ties));
        let ties = warp::all_reduce(ties.get(), self.team, i32::wrapping_add);
        Normaliser { greatest, sum: below + convert(ties - 1) }
    }

    /// Replaces each element with its weight.
    #[inline(always)]
    pub fn weigh(&mut self, greatest: T::Mean, inverse: InverseTemperature<T::Mean>) {
        for load in 0..Self::LOADS {
            if self.is_used(load) {
                for item in &mut self.items[load * Self::LANES..][..Self::LANES] {
                    *item = inverse.weight(*item, greatest);
                }
            }
        }
    }

    /// Writes the results, for a span with this `greatest` element in a `segment` with this normaliser. On the
    /// linear scale, the items have been weighed.
    ///
    /// # Safety
    /// `out` starts with the span's elements, and they are this team's alone.
    #[inline(always)]
    pub unsafe fn store<S: Scale, U: Float<Mean = T::Mean>>(
        &self,
        out: Region<U>,
        greatest: T::Mean,
        segment: Normaliser<T::Mean>,
        inverse: InverseTemperature<T::Mean>,
    ) {
        let factor = segment.factor(greatest, inverse);
        let logarithm = segment.logarithm(inverse);
        let result =
            |i: usize| if S::IS_LOG { logarithm(self.items[i]) } else { self.items[i] * factor };
        if size_of::<U>() > size_of::<T>() {
            // SAFETY: `out` starts with the span's elements, which are this team's alone.
            return unsafe { self.store_wider(out, result) };
        }
        // A result that is no wider than an element has its type.
        let out = out.cast::<T>();
        let mut results: Packed<T> = Zeroable::zeroed();
        for (load, vector) in results[..Self::LOADS].iter_mut().enumerate() {
            *vector = narrow(|lane| result(load * Self::LANES + lane));
        }
        if !self.is_whole_at(out) {
            // SAFETY: `out` starts with the span's elements, which are this team's alone.
            return unsafe { self.store_any(out, results) };
        }
        for (load, &vector) in results[..Self::LOADS].iter().enumerate() {
            // SAFETY: the span is whole and aligned, so this vector is aligned, within it, and this lane's own.
            unsafe { out.skip(self.position(load) as usize).write_vector(vector) };
        }
    }

    /// Writes the `result` of each item in a type that is twice as wide. Each vector of the input makes two.
    ///
    /// # Safety
    /// As for [`store`](Self::store).
    #[inline(always)]
    unsafe fn store_wider<U: Float<Mean = T::Mean>>(
        &self,
        out: Region<U>,
        result: impl Fn(usize) -> T::Mean,
    ) {
        let lanes = Vector::<U>::LANES;
        for half in 0..2 * Self::LOADS {
            let position = self.position(half / 2) + (half % 2 * lanes) as u32;
            let left = self.len.saturating_sub(position) as usize;
            if left > 0 {
                let vector = narrow::<U>(|lane| result(half * lanes + lane));
                // SAFETY: each lane has its own vectors, and writes only the elements that are left.
                unsafe { out.skip(position as usize).write_lanes(vector, lanes.min(left)) };
            }
        }
    }

    /// Writes this lane's vectors of a span of any length and alignment.
    ///
    /// # Safety
    /// As for [`store`](Self::store).
    #[inline(always)]
    unsafe fn store_any(&self, out: Region<T>, mut results: Packed<T>) {
        // The head is what lies before the first aligned vector. The first lane writes it one element at a time.
        let to_boundary = (Self::LANES as u32 - out.misalignment()) % Self::LANES as u32;
        let head = if Self::SHIFTS { to_boundary } else { 0 };
        if Self::SHIFTS && any_lane(head > 0) {
            let written = if self.member() == 0 { head.min(self.len) } else { 0 };
            for lane in 0..Self::LANES - 1 {
                if (lane as u32) < written {
                    // SAFETY: the element is in the span, and the vectors below all start after it.
                    unsafe { out.write(lane, results[0].get(lane)) };
                }
            }
            self.shift(&mut results, Vector::ZERO, head);
        }
        let body = out.skip(head as usize);
        let body_len = self.len.saturating_sub(head);
        for (load, &vector) in results[..Self::LOADS].iter().enumerate() {
            let position = self.position(load);
            let left = body_len.saturating_sub(position) as usize;
            if left > 0 {
                // SAFETY: each lane has its own vectors, and writes only the elements that are left.
                unsafe { body.skip(position as usize).write_lanes(vector, Self::LANES.min(left)) };
            }
        }
    }

    /// Moves all the team's elements toward the front by `distance`, which is less than a vector. The first lane's
    /// `following` vector moves in at the back.
    #[inline(always)]
    fn shift(&self, vectors: &mut Packed<T>, following: Vector<T>, distance: u32) {
        let member = self.member();
        let next_lane = thread_afresh() % 32 - member + ((member + 1) & (self.team - 1));
        for load in 0..Self::LOADS {
            // The vector after the last lane's is the first lane's of the next load.
            let of_next_load = vectors[..Self::LOADS].get(load + 1).copied().unwrap_or(following);
            // A choice between whole vectors would become a branch, so each word is chosen apart.
            let [own, of_next_load]: [[u32; 4]; 2] = bytemuck::cast([vectors[load], of_next_load]);
            let offered =
                Vector::from_fn(|i| select_unpredictable(member == 0, of_next_load[i], own[i]));
            let next: Vector<T> = bytemuck::cast(shuffle_value(u32::MAX, offered, next_lane));
            // LLVM would put off all the choices until after the last shuffle, and run out of registers.
            let words: [u32; 4] = bytemuck::cast(vectors[load].shifted_by_elements(next, distance));
            vectors[load] = bytemuck::cast(Vector::<u32>::from_fn(|i| opaque(words[i])));
        }
    }

    /// Whether every lane of the warp has all its vectors, aligned, if its span starts at `first`. No access then
    /// needs a test.
    #[inline(always)]
    fn is_whole_at(&self, first: Region<T>) -> bool {
        all_lanes((self.len == self.team * Self::ITEMS as u32) & first.is_aligned())
    }

    /// The sum of `term(item)` over the span, as a balanced tree, in every lane.
    #[inline(always)]
    fn sum(&self, term: impl Fn(T::Mean) -> T::Mean) -> T::Mean {
        let mut sums = [T::Mean::zeroed(); ITEMS / 2];
        for (load, sum) in sums[..Self::LOADS].iter_mut().enumerate() {
            if self.is_used(load) {
                *sum = self.combine_vector(load, &term, Add::add);
            }
        }
        if self.team == 32 {
            return warp::reduce_rows(&mut sums[..Self::LOADS], Add::add);
        }
        let short: [_; SHORT_LOADS] = core::array::from_fn(|load| sums[load]);
        let add_each =
            |a: [T::Mean; SHORT_LOADS], b: [_; SHORT_LOADS]| core::array::from_fn(|i| a[i] + b[i]);
        let short = warp::all_reduce(short, self.team, add_each);
        pairwise(SHORT_LOADS, |load| short[load], Add::add)
    }

    /// Combines `term(item)` over the items of one load, as a balanced tree.
    #[inline(always)]
    fn combine_vector(
        &self,
        load: usize,
        term: impl Fn(T::Mean) -> T::Mean,
        combine: impl Fn(T::Mean, T::Mean) -> T::Mean,
    ) -> T::Mean {
        pairwise(Self::LANES, |lane| term(self.items[load * Self::LANES + lane]), combine)
    }

    /// Whether any lane has elements in this load. The exponentials of the others are skipped.
    #[inline(always)]
    fn is_used(&self, load: usize) -> bool {
        load == 0 || (load * Self::LANES) as u32 * self.team < self.len
    }

    /// Where this lane's vector of a load starts in the span.
    #[inline(always)]
    fn position(&self, load: usize) -> u32 {
        (load as u32 * self.team + self.member()) * Self::LANES as u32
    }

    /// This lane's number in its team.
    #[inline(always)]
    fn member(&self) -> u32 {
        thread_afresh() & (self.team - 1)
    }
}
