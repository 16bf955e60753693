//! Copies of whole rows, at the speed of memory for any width and alignment.
//!
//! A *team* is up to a warp of adjacent threads. It copies one piece of a row, with several 16-byte loads in flight
//! in each thread. A short row gets a small team, and a long one gets several teams. The stores are always aligned
//! vectors. Only the few elements before the first of those and after the last are moved one by one.

use super::{Picks, divide};
use crate::element::Element;
use crate::tuning::indexing::{LEAST_TEAM, ROW_LOADS, THREADS};
use cuda_device::ext::{LaunchConfig, Region, Vector};

/// How threads share out the rows of a picked array.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Teams {
    /// The threads in a team: a power of two.
    size: usize,
    /// The threads of all the teams of one row.
    threads_per_row: usize,
}

impl Teams {
    /// The teams for `rows` rows of this many bytes, and their launch.
    pub fn new(rows: usize, row_bytes: usize) -> (Self, LaunchConfig) {
        let vectors = (row_bytes / 16).max(1);
        let threads = vectors.div_ceil(ROW_LOADS).max(vectors.min(LEAST_TEAM));
        let size = threads.next_power_of_two().min(32);
        let threads_per_row = threads.next_multiple_of(size);
        (Self { size, threads_per_row }, LaunchConfig::covering(rows * threads_per_row, THREADS))
    }

    /// The work of a `thread`, unless it is beyond the last row or its index does not count.
    #[inline(always)]
    pub(super) fn share(self, picks: &Picks, thread: usize) -> Option<Share> {
        let (row, member) = divide(thread, self.threads_per_row);
        let (outer, pick) = divide(row, picks.len);
        let is_wanted = outer < picks.indexed.shape.outer && pick < picks.indices.counted();
        is_wanted.then_some(Share { teams: self, row, outer, pick, member })
    }
}

/// One thread's part of a row.
#[derive(Clone, Copy)]
pub(super) struct Share {
    teams: Teams,
    /// The row's number in the picked array.
    pub row: usize,
    pub outer: usize,
    pub pick: usize,
    /// The thread's number among those of the row.
    member: usize,
}

impl Share {
    /// Copies this thread's part of `row` to the front of `to`.
    ///
    /// # Safety
    /// `to` has room for the row, and only the threads of this row use that room.
    #[inline(always)]
    pub unsafe fn copy<T: Element>(self, row: &[T], to: Region<T>) {
        let (from, lanes) = (Region::from(row), Vector::<T>::LANES);

        // Cut the row into a head, the whole vectors of the target, and a tail.
        let is_aligned_alike = from.misalignment() == to.misalignment();
        let margin = if is_aligned_alike { 0 } else { Vector::<T>::MARGIN };
        let head = margin + (2 * lanes - margin - to.misalignment() as usize) % lanes;
        let vectors = row.len().saturating_sub(head + margin) / lanes;

        // SAFETY: the vectors lie in the row with their margins, and `head` elements lead to an aligned one.
        unsafe {
            let start = |vector| head + vector * lanes;
            if is_aligned_alike {
                self.copy_vectors(vectors, to.skip(head), |i| from.skip(start(i)).read_vector());
            } else {
                self.copy_vectors(vectors, to.skip(head), |i| {
                    Vector::load_unaligned(row, start(i))
                });
            }
        }
        self.each_of(row.len() - vectors * lanes, |edge| {
            let element = if edge < head { edge } else { edge + vectors * lanes };
            // SAFETY: the element is in the head or the tail, and is this thread's own.
            unsafe { to.write(element, from.read(element)) };
        });
    }

    /// Writes zeros to this thread's part of the first `len` elements of `to`.
    ///
    /// # Safety
    /// As for [`copy`](Self::copy), with a row of that length.
    #[inline(always)]
    pub unsafe fn zero<T: Element>(self, len: usize, to: Region<T>) {
        // SAFETY: the element is in the row, and is this thread's own.
        self.each_of(len, |element| unsafe { to.write(element, T::zeroed()) });
    }

    /// Writes `load(i)` to vector `i` of `to`, for those of the first `vectors` that are this thread's.
    ///
    /// # Safety
    /// `to` is aligned and has that many vectors, which only the threads of this row use.
    #[inline(always)]
    unsafe fn copy_vectors<T: Element>(
        self,
        vectors: usize,
        to: Region<T>,
        load: impl Fn(usize) -> Vector<T>,
    ) {
        let in_team = self.member & (self.teams.size - 1);
        let vector = |turn| (self.member - in_team) * ROW_LOADS + turn * self.teams.size + in_team;
        if vector(0) >= vectors {
            return;
        }
        // A load past the end repeats the last vector, so that no branch keeps the loads apart.
        let mut loaded = [Vector::ZERO; ROW_LOADS];
        for (turn, loaded) in loaded.iter_mut().enumerate() {
            *loaded = load(vector(turn).min(vectors - 1));
        }
        for (turn, &loaded) in loaded.iter().enumerate() {
            if vector(turn) < vectors {
                // SAFETY: the vector is in `to`, and no other thread or turn has its number.
                unsafe { to.skip(vector(turn) * Vector::<T>::LANES).write_vector(loaded) };
            }
        }
    }

    /// Calls `visit` with those of the numbers below `len` that fall to this thread.
    #[inline(always)]
    fn each_of(self, len: usize, visit: impl Fn(usize)) {
        let mut number = self.member;
        while number < len {
            visit(number);
            number += self.teams.threads_per_row;
        }
    }
}
