//! Packing the flagged elements of a column, and storing them.

use super::{ALL_LANES, Column, lane, lane_share};
use bytemuck::Pod;
use core::ops::Range;
use cuda_device::DisjointSlice;
use cuda_device::warp::{self, sync_mask};

impl<T: Pod> Column<T> {
    /// Moves the items whose bits are set in `flags` to the front, in order. A lane has at most 32.
    ///
    /// # Safety
    /// `flags` has bits only for items, and `flagged_before` is how many the earlier lanes have set.
    #[inline(always)]
    #[track_caller]
    pub unsafe fn compact(self, flags: u32, flagged_before: u32) -> Compacted<T> {
        // SAFETY: `compact_rows` puts barriers between the reads and the writes.
        unsafe {
            compact_rows(
                self.items,
                flags,
                flagged_before,
                |row| self.row(row),
                |at, x| self.put(at, x),
            )
        };
        Compacted(self)
    }

    /// [`compact`](Self::compact) for two columns, at little more than the cost of one.
    ///
    /// # Safety
    /// As for `compact`.
    #[inline(always)]
    #[track_caller]
    pub unsafe fn compact_with<U: Pod>(
        self,
        other: Column<U>,
        flags: u32,
        flagged_before: u32,
    ) -> (Compacted<T>, Compacted<U>) {
        // SAFETY: `compact_rows` puts barriers between the reads and the writes.
        unsafe {
            let write = |place, (a, b)| {
                self.put(place, a);
                other.put(place, b);
            };
            compact_rows(
                self.items,
                flags,
                flagged_before,
                |row| (self.row(row), other.row(row)),
                write,
            );
        }
        (Compacted(self), Compacted(other))
    }

    /// This lane's element among the 32 of `row`, in the warp's order.
    #[inline(always)]
    unsafe fn row(self, row: usize) -> T {
        // SAFETY: the caller's, as for any read.
        unsafe { self.memory.read_as(self.row_byte(row)) }
    }

    /// Writes an element of the [`Compacted`] list.
    #[inline(always)]
    unsafe fn put(self, place: u32, element: T) {
        // SAFETY: the caller's, as for any write.
        unsafe { self.memory.write_as(self.start + place as usize * Self::SIZE, element) }
    }

    /// Lists the position in the warp's part of each item whose bit is set in `flags`, as
    /// [`compact`](Self::compact) would list the items. The elements are lost.
    ///
    /// # Safety
    /// As for `compact`.
    #[inline(always)]
    #[track_caller]
    pub unsafe fn list_positions(self, mut flags: u32, flagged_before: u32) -> Compacted<u16> {
        let (positions, first) = (self.cast::<u16>(), lane() * self.items as u32);
        let mut place = flagged_before;
        sync_mask(ALL_LANES);
        while flags != 0 {
            // SAFETY: each flagged item has a place of its own, and barriers lie on both sides.
            unsafe { positions.put(place, (first + flags.trailing_zeros()) as u16) };
            (flags, place) = (flags & (flags - 1), place + 1);
        }
        sync_mask(ALL_LANES);
        Compacted(positions)
    }
}

/// Reads each row of 32 adjacent elements, and writes the flagged ones to their places. An element
/// moves only toward the front, so never onto a row that is still to be read.
#[inline(always)]
fn compact_rows<E: Copy>(
    items: usize,
    flags: u32,
    flagged_before: u32,
    read: impl Fn(usize) -> E,
    write: impl Fn(u32, E),
) {
    const ROWS_IN_FLIGHT: usize = 4;
    assert!(items <= 32);
    let (first_owner, bit) = (lane() / items as u32, 1 << (lane() % items as u32));
    sync_mask(ALL_LANES);
    for first in (0..items).step_by(ROWS_IN_FLIGHT) {
        let elements: [E; ROWS_IN_FLIGHT] =
            [read(first), read(first + 1), read(first + 2), read(first + 3)];
        sync_mask(ALL_LANES);
        for (i, &element) in elements.iter().enumerate() {
            let owner = first_owner + (32 / items * (first + i)) as u32;
            let (flags, before) =
                (warp::shuffle(flags, owner), warp::shuffle(flagged_before, owner));
            if flags & bit != 0 {
                write(before + (flags & (bit - 1)).count_ones(), element);
            }
        }
    }
    sync_mask(ALL_LANES);
}

/// The elements at the front of a [`Column`], which all lanes may read.
#[derive(Clone, Copy)]
pub struct Compacted<T>(Column<T>);

impl<T: Pod> Compacted<T> {
    /// One element.
    ///
    /// # Safety
    /// That many and one more were flagged, and the column has not been used since.
    #[inline(always)]
    #[track_caller]
    pub unsafe fn get(self, i: usize) -> T {
        // SAFETY: the caller's.
        unsafe { self.0.memory.read_as(self.0.start + i * size_of::<T>()) }
    }
}

/// Writes `element(i)` to `out[start + i]` for each `i` in `range` that is in bounds, with adjacent
/// lanes on adjacent elements. `start` wraps, so it may stand for a negative position.
///
/// # Safety
/// No other warp uses those elements meanwhile.
#[inline(always)]
#[track_caller]
pub unsafe fn store_run<T, S>(
    out: &mut DisjointSlice<T, S>,
    start: usize,
    range: Range<usize>,
    element: impl Fn(usize) -> T,
) {
    let first = start.wrapping_add(range.start);
    let len = range.len().min(out.len().saturating_sub(first));
    // Each store of the warp then lies in as few cache lines as it can.
    let skew = out.as_mut_ptr().wrapping_add(first).addr() / size_of::<T>() % 32;
    lane_share(0..skew + len, |i| {
        if let Some(i) = i.checked_sub(skew) {
            // SAFETY: it is in bounds, and each lane has its own.
            unsafe { *out.get_unchecked_mut(first + i) = element(range.start + i) };
        }
    });
}
