//! One span of a row, in the registers of a *team*: a warp, or for a short row some of its lanes.

use super::normaliser::{Coldness, Form, Normaliser};
use crate::collective::{pairwise, thread_afresh, warp};
use crate::element::{Float, Real, convert, narrow};
use bytemuck::Zeroable;
use core::cell::Cell;
use core::hint::select_unpredictable;
use core::ops::Add;
use cuda_device::ext::{Region, Vector};

/// The elements that share one greatest element. **Changing this changes the bits of results.**
pub const SPAN: usize = 1024;
/// The most elements that a lane holds.
const ITEMS: usize = SPAN / 32;
/// A team that is less than a warp has enough lanes to hold its row in this many vectors each.
pub(super) const SHORT_LOADS: usize = 4;

/// A lane's share of a span, with -inf past its end. The team takes the span's vectors in turn.
pub(super) struct Span<T: Float> {
    /// The lanes in the team: a power of two.
    team: u32,
    len: u32,
    /// The elements, or once they are [weighed](Self::weigh) their weights.
    items: [T::Mean; ITEMS],
}

impl<T: Float> Span<T> {
    const LANES: usize = Vector::<T>::LANES;
    const LOADS: usize = ITEMS / Self::LANES;

    /// Loads the first `len` elements of `input`.
    ///
    /// # Safety
    /// `input` has that many.
    #[inline(always)]
    pub unsafe fn load(team: u32, input: Region<T>, len: u32) -> Self {
        let mut span = Self { team, len, items: [Zeroable::zeroed(); ITEMS] };
        let mut vectors = [Vector::ZERO; ITEMS / 2];
        let loads = vectors[..Self::LOADS].iter_mut().enumerate();
        if span.is_whole_at(input) {
            for (load, vector) in loads {
                // SAFETY: the vector is aligned, and within the span.
                *vector = unsafe { input.skip(span.place(load).0).read_vector() };
            }
        } else {
            for (load, vector) in loads {
                let (position, left) = span.place(load);
                // SAFETY: only the elements that are left are read.
                *vector = unsafe { input.skip(position).read_lanes(left, T::LOWEST) };
            }
        }
        for (i, item) in span.items.iter_mut().enumerate() {
            *item = convert(vectors[i / Self::LANES].get(i % Self::LANES));
        }
        span
    }

    /// Starts to bring as many elements as the span has into the cache, from the front of `input`.
    #[inline(always)]
    pub fn prefetch(&self, input: Region<T>) {
        // Each lane asks for a line of 128 bytes, or for two if its share is that long.
        let (member, line) = (thread_afresh() & (self.team - 1), 128 / size_of::<T>() as u32);
        for turn in 0..(ITEMS as u32).div_ceil(line) {
            let position = (32 * turn + member) * line;
            if position < self.len {
                input.prefetch(position as usize);
            }
        }
    }

    /// The span's normaliser, in every lane. For a plain softmax, it also [weighs](Self::weigh) the items.
    #[inline(always)]
    pub fn measure<F: Form>(&mut self, coldness: Coldness<T::Mean>) -> Normaliser<T::Mean> {
        // This passes over NaN, which reaches every result through the sum.
        let of_load = |load| self.combine_vector(load, |x| x, Real::greater);
        let in_lane = pairwise(Self::LOADS, of_load, Real::greater);
        let greatest = warp::all_reduce(in_lane, self.team, Real::greater)
            .greater(Normaliser::empty::<F>().greatest);
        if !F::IS_LOG {
            self.weigh(greatest, coldness);
            return Normaliser { greatest, sum: self.sum(|weight| weight) };
        }
        // The greatest elements are counted, and the others are weighed. +inf is neither, and so gives NaN.
        let ties = Cell::new(0i32);
        let below = self.sum(|x| {
            let is_tie = x - greatest == Zeroable::zeroed();
            ties.set(ties.get() + i32::from(is_tie));
            select_unpredictable(is_tie, Zeroable::zeroed(), coldness.weight(x, greatest))
        });
        let ties = warp::all_reduce(ties.get(), self.team, i32::wrapping_add);
        Normaliser { greatest, sum: below + convert(ties - 1) }
    }

    /// Replaces each element with its weight.
    #[inline(always)]
    pub fn weigh(&mut self, greatest: T::Mean, coldness: Coldness<T::Mean>) {
        for load in 0..Self::LOADS {
            if self.is_used(load) {
                for item in &mut self.items[load * Self::LANES..][..Self::LANES] {
                    *item = coldness.weight(*item, greatest);
                }
            }
        }
    }

    /// Writes the results, for a span with this `greatest` element in a `row` with this normaliser. For a plain
    /// softmax, the items have been weighed.
    ///
    /// # Safety
    /// `out` has the span's elements, and they are this team's alone.
    #[inline(always)]
    pub unsafe fn store<F: Form>(
        &self,
        out: Region<T>,
        greatest: T::Mean,
        row: Normaliser<T::Mean>,
        coldness: Coldness<T::Mean>,
    ) {
        let (factor, logarithm) = (row.factor(greatest, coldness), row.logarithm(coldness));
        let mut results = [Vector::ZERO; ITEMS / 2];
        for (load, vector) in results[..Self::LOADS].iter_mut().enumerate() {
            *vector = narrow(|lane| {
                let item = self.items[load * Self::LANES + lane];
                if F::IS_LOG { logarithm(item) } else { item * factor }
            });
        }
        let loads = results[..Self::LOADS].iter().enumerate();
        if self.is_whole_at(out) {
            // SAFETY: each vector is aligned, within the span, and this lane's own.
            loads.for_each(|(load, &vector)| unsafe {
                out.skip(self.place(load).0).write_vector(vector)
            });
            return;
        }
        for (load, &vector) in loads {
            let (position, left) = self.place(load);
            if left > 0 {
                // SAFETY: each lane has its own vectors, and writes only the elements that are left.
                unsafe { out.skip(position).write_lanes(vector, Self::LANES.min(left as usize)) };
            }
        }
    }

    /// Whether every lane has all its vectors, aligned, if the span starts at `first`. No access then needs a test.
    #[inline(always)]
    fn is_whole_at(&self, first: Region<T>) -> bool {
        self.len == self.team * ITEMS as u32 && first.is_aligned()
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

    /// Where this lane's vector starts in the span, and how many elements are left from there.
    #[inline(always)]
    fn place(&self, load: usize) -> (usize, u32) {
        let member = thread_afresh() & (self.team - 1);
        let position = (load as u32 * self.team + member) * Self::LANES as u32;
        (position as usize, self.len.saturating_sub(position))
    }
}
