//! Stream compaction within a warp: packing the flagged elements of a column, and storing them.

use super::{ALL_LANES, Column, lane, lane_share};
use bytemuck::Pod;
use core::ops::Range;
use cuda_device::warp::{self, sync_mask};
use cuda_device::{DisjointSlice, SpaceLayout};

impl<T: Pod> Column<T> {
    /// Moves the flagged items of all lanes to the front of the column, and keeps their order. Bit
    /// `i` of `flags` flags this lane's item `i`, so a lane may have at most 32 items.
    ///
    /// ```
    /// # use cuda_device::ext::{Executor, LaunchConfig};
    /// # use cuda_device::{DisjointSlice, kernel, launch_contract, thread};
    /// use warpwright_kernels::collective::staged::{self, Arena};
    ///
    /// #[kernel]
    /// #[launch_contract(domain = 1, block = (256, 1, 1), requires = (input.len() == 1024, out.len() == 256))]
    /// fn last_of_each_four(input: &[u32], mut out: DisjointSlice<u32>) {
    ///     // SAFETY: this is the block's only arena, and all lanes make the same calls.
    ///     let mut arena = unsafe { Arena::new(4) };
    ///     let column = arena.column::<u32>();
    ///     // SAFETY: nothing writes `input`.
    ///     unsafe { column.load(&input[arena.range(0, input.len())]) };
    ///     staged::wait_for_loads();
    ///     let lane = thread::threadIdx_x() % 32;
    ///     // SAFETY: each lane flags one of its four items, so the list has one for each lane.
    ///     let kept = unsafe { column.compact(0b1000, lane).get(lane as usize) };
    ///     *out.get_mut(thread::index_1d()).unwrap() = kept;
    /// }
    ///
    /// let (input, mut out): (Vec<u32>, _) = ((0..1024).collect(), vec![0; 256]);
    /// last_of_each_four(&Executor::new().checked(), LaunchConfig::new(1, 256), &input, &mut out)?;
    /// assert_eq!(out[..3], [3, 7, 11]);
    /// # Ok::<(), cuda_device::ext::LaunchError>(())
    /// ```
    ///
    /// # Safety
    /// - Every bit that is set in `flags` stands for one of this lane's items.
    /// - `flagged_before` is the number of bits that the earlier lanes have set.
    #[inline(always)]
    #[track_caller]
    pub unsafe fn compact(self, flags: u32, flagged_before: u32) -> Compacted<T> {
        // SAFETY: `compact_rows` asks only for the column's rows, and separates those reads from the
        // writes with warp barriers.
        let read = |row| unsafe { self.row(row) };
        // SAFETY: the caller's counts give each flagged item a distinct place within the column, and
        // `compact_rows` writes a place only after all lanes have read it.
        let write = |place, element| unsafe { self.put(place, element) };
        compact_rows(self.items, flags, flagged_before, read, write);
        Compacted(self)
    }

    /// [Compacts](Self::compact) this column and `other` by the same flags. The two share the work
    /// of finding the places, so this costs little more than compacting one column.
    ///
    /// # Safety
    /// `flags` and `flagged_before` meet the requirements of [`compact`](Self::compact).
    #[inline(always)]
    #[track_caller]
    pub unsafe fn compact_with<U: Pod>(
        self,
        other: Column<U>,
        flags: u32,
        flagged_before: u32,
    ) -> (Compacted<T>, Compacted<U>) {
        // SAFETY: the caller's counts give each flagged item a distinct place within the columns, and
        // `compact_rows` writes a place only after all lanes have read it.
        let write = |place, (a, b)| unsafe {
            self.put(place, a);
            other.put(place, b);
        };
        // SAFETY: `compact_rows` asks only for the columns' rows, and separates those reads from the
        // writes with warp barriers.
        let read = |row| unsafe { (self.row(row), other.row(row)) };
        compact_rows(self.items, flags, flagged_before, read, write);
        (Compacted(self), Compacted(other))
    }

    /// Reads this lane's element of `row`, where a row is 32 adjacent elements.
    ///
    /// # Safety
    /// `row` is below `self.items`, and a warp barrier separates this read from other lanes' writes.
    #[inline(always)]
    unsafe fn row(self, row: usize) -> T {
        // SAFETY: the caller's bound keeps the read within the column, and its barrier rules out a race.
        unsafe { self.memory.read_as(self.row_byte(row)) }
    }

    /// Writes one element of the [`Compacted`] list, which has no padding.
    ///
    /// # Safety
    /// `place` is below `32 * self.items`, and a warp barrier separates this write from other lanes'
    /// accesses to that place.
    #[inline(always)]
    unsafe fn put(self, place: u32, element: T) {
        // SAFETY: the caller's bound keeps the write within the column, and its barrier rules out a race.
        unsafe { self.memory.write_as(self.start + place as usize * Self::SIZE, element) }
    }

    /// Lists the positions of the flagged items, in the order in which [`compact`](Self::compact)
    /// would list the items themselves. A position counts from the start of the column. The list
    /// overwrites the column's elements.
    ///
    /// # Safety
    /// `flags` and `flagged_before` meet the requirements of [`compact`](Self::compact).
    #[inline(always)]
    #[track_caller]
    pub unsafe fn list_positions(self, mut flags: u32, flagged_before: u32) -> Compacted<u16> {
        let positions = self.cast::<u16>();
        let first = lane() * self.items as u32;
        let mut place = flagged_before;
        sync_mask(ALL_LANES);
        while flags != 0 {
            // SAFETY: the caller's counts give each flagged item a distinct place within the
            // column, and the warp barriers around the loop separate this write from all reads.
            unsafe { positions.put(place, (first + flags.trailing_zeros()) as u16) };
            // Clear the lowest set bit.
            flags &= flags - 1;
            place += 1;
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
    // A lane reads elements that are other lanes' items, so it fetches each element's flag from the
    // element's owner. In row 0 the owner is `first_owner`, and in every row the flag is `bit`.
    let first_owner = lane() / items as u32;
    let bit = 1 << (lane() % items as u32);
    sync_mask(ALL_LANES);
    for first in (0..items).step_by(ROWS_IN_FLIGHT) {
        let elements: [E; ROWS_IN_FLIGHT] =
            [read(first), read(first + 1), read(first + 2), read(first + 3)];
        sync_mask(ALL_LANES);
        for (i, &element) in elements.iter().enumerate() {
            let owner = first_owner + (32 / items * (first + i)) as u32;
            let owner_flags = warp::shuffle(flags, owner);
            let before_owner = warp::shuffle(flagged_before, owner);
            if owner_flags & bit != 0 {
                write(before_owner + (owner_flags & (bit - 1)).count_ones(), element);
            }
        }
    }
    sync_mask(ALL_LANES);
}

/// The list that a compaction leaves at the front of a [`Column`]. Any lane may read any element of
/// it.
#[derive(Clone, Copy)]
pub struct Compacted<T>(Column<T>);

impl<T: Pod> Compacted<T> {
    /// Reads element number `i` of the list.
    ///
    /// # Safety
    /// `i` is less than the number of items that the warp flagged, and the column has not been used
    /// since the compaction.
    #[inline(always)]
    #[track_caller]
    pub unsafe fn get(self, i: usize) -> T {
        // SAFETY: the caller's bound on `i` means that the compaction wrote this element before its
        // last warp barrier, and the caller promises that nothing has overwritten it.
        unsafe { self.0.memory.read_as(self.0.start + i * size_of::<T>()) }
    }
}

/// Writes `element(i)` to `out[start + i]` for each `i` in `range` that is in bounds, with adjacent
/// lanes on adjacent elements. `start` wraps, so it may stand for a negative position.
///
/// # Safety
/// No other warp accesses those elements of `out` during the call.
#[inline(always)]
#[track_caller]
pub unsafe fn store_run<T, S: SpaceLayout>(
    out: &mut DisjointSlice<T, S>,
    start: usize,
    range: Range<usize>,
    element: impl Fn(usize) -> T,
) {
    let first = start.wrapping_add(range.start);
    let len = range.len().min(out.len().saturating_sub(first));
    // Shift the lanes by `skew`, so that each store of the warp starts at a multiple of 32 elements
    // and touches as few cache lines as it can.
    let skew = out.as_mut_ptr().wrapping_add(first).addr() / size_of::<T>() % 32;
    lane_share(0..skew + len, |i| {
        if let Some(i) = i.checked_sub(skew) {
            // SAFETY: `len` keeps the position within `out`. `lane_share` gives each position to
            // one lane, and the caller keeps other warps out.
            unsafe { *out.get_unchecked_mut(first + i) = element(range.start + i) };
        }
    });
}
