//! Loading, storing and visiting one array of a tile.

use super::{ALL_LANES, ARENA_VECTORS, lane, lane_share, padded};
use crate::collective::Blocked;
use bytemuck::Pod;
use core::marker::PhantomData;
use core::ops::Range;
use cuda_device::ext::prelude::*;
use cuda_device::ext::{self, Shared, Vector};
use cuda_device::warp::sync_mask;
use cuda_device::{DisjointSlice, SpaceLayout};

/// The most elements that [`Column::store_mapped`] maps at a time.
pub const MOST_BATCH: usize = 16;

/// A warp's part of one array of a tile, in shared memory. Each lane owns a run of adjacent
/// elements, which are its *items*.
///
/// The whole warp loads and stores a column together. Between those calls, a lane touches only its
/// own items, and so needs no barrier.
///
/// ```
/// # use cuda_device::ext::{Executor, LaunchConfig};
/// # use cuda_device::{DisjointSlice, kernel, launch_contract, thread};
/// use warpwright_kernels::collective::staged::{self, Arena};
///
/// #[kernel]
/// #[launch_contract(domain = 1, block = (256, 1, 1))]
/// fn scan_fours(input: &[u32], mut out: DisjointSlice<u32>) {
///     // SAFETY: this is the block's only arena, and all lanes make the same calls.
///     let mut arena = unsafe { Arena::new(4) };
///     let column = arena.column::<u32>();
///     let range = arena.range(thread::blockIdx_x() as usize, input.len());
///     // SAFETY: nothing writes `input`.
///     unsafe { column.load(&input[range.clone()]) };
///     staged::wait_for_loads();
///
///     // Each lane scans its own four adjacent items.
///     let mut sum = 0;
///     column.map_into(column, |_item, element| {
///         sum += element;
///         sum
///     });
///     // SAFETY: the arena gives each warp of the grid a different range.
///     unsafe { column.store(&mut out, range) };
/// }
///
/// let input = vec![1; 1024];
/// let mut sums = vec![0; 1024];
/// scan_fours(&Executor::new().checked(), LaunchConfig::new(1, 256), &input, &mut sums)?;
/// assert_eq!(sums, [1, 2, 3, 4].repeat(256));
/// # Ok::<(), cuda_device::ext::LaunchError>(())
/// ```
#[derive(Clone, Copy)]
pub struct Column<T> {
    pub(super) memory: Shared<Vector<u32>, ARENA_VECTORS>,
    /// The offset of the column in `memory`, in bytes.
    pub(super) start: usize,
    /// The number of items that each lane has.
    pub(super) items: usize,
    /// The size in bytes of the largest element that the column can hold.
    pub(super) room: usize,
    pub(super) elements: PhantomData<T>,
}

impl<T: Pod> Column<T> {
    pub(super) const SIZE: usize = size_of::<T>();

    /// Starts an asynchronous copy of `elements` into the column, and fills the rest of the column
    /// with zeros. Call [`wait_for_loads`] before any use of the column.
    ///
    /// # Safety
    /// Nothing writes `elements` until `wait_for_loads` has returned.
    #[inline(always)]
    #[track_caller]
    pub unsafe fn load(self, elements: &[T]) {
        let lane = super::lane() as usize;
        let len = 32 * self.items;
        let vector_count = len / Vector::<T>::LANES;
        if let Some(vectors) =
            Vector::view(elements).and_then(|vectors| vectors.get(..vector_count))
        {
            for row in 0..vector_count.div_ceil(32) {
                if vector_count >= 32 || lane < vector_count {
                    // SAFETY: each lane writes different vectors of the warp's column, and the
                    // caller keeps `elements` unchanged until the copy is over.
                    unsafe {
                        self.memory.copy_async(self.vector_byte(row), &vectors[32 * row + lane])
                    };
                }
            }
            return;
        }
        // The input is unaligned, or too short for whole vectors.
        if Self::SIZE < 4 {
            // SAFETY: the caller keeps `elements` unchanged.
            return unsafe { self.load_own_items(elements) };
        }
        let present = elements.len().min(len);
        if present < len {
            self.set_some(0..self.items, |_| T::zeroed());
            sync_mask(ALL_LANES);
        }
        // SAFETY: `lane_share` gives each element of the column to one lane, and the caller keeps
        // `elements` unchanged until the copy is over.
        lane_share(0..present, |i| unsafe { self.memory.copy_async(self.byte(i), &elements[i]) });
    }

    /// Loads this lane's items by way of its registers. A narrow element cannot be copied asynchronously, so
    /// copying them one by one would wait for each in turn.
    ///
    /// # Safety
    /// Nothing writes `elements` meanwhile.
    #[inline(always)]
    #[track_caller]
    unsafe fn load_own_items(self, elements: &[T]) {
        // A longer run would need more registers than the kernels with an arena have.
        let run = self.items.min(2 * Vector::<T>::LANES);
        let mut first = 0;
        // The loop stays a loop, since it is long and most tiles never get here.
        while first < ext::opaque(self.items as u32) as usize {
            let start = lane() as usize * self.items + first;
            let len = elements.len().saturating_sub(start).min(run) as u32;
            // SAFETY: the run lies in `elements`, which the caller keeps unchanged.
            let loaded =
                unsafe { Blocked::load(elements.into(), start, len, run, Some(T::zeroed())) };
            let shifted = Self { start: self.start + first * Self::SIZE, ..self };
            shifted.set_some(0..run, |i| loaded.get(i));
            first += run;
        }
    }

    /// Writes the column to `range` of `out`. It stops at the end of the column, the range or
    /// `out`, whichever comes first.
    ///
    /// # Safety
    /// No other warp accesses that range of `out` during the call.
    #[inline(always)]
    #[track_caller]
    pub unsafe fn store<S: SpaceLayout>(self, out: &mut DisjointSlice<T, S>, range: Range<usize>) {
        // SAFETY: the caller keeps other warps out of the range, which is all that `store_mapped`
        // requires.
        unsafe { self.store_mapped(out, range, Vector::<T>::LANES.min(self.items), |_| {}) }
    }

    /// [Stores](Self::store) the column, and passes the elements through `map` on their way out, up
    /// to `batch` at a time. `batch` is a constant power of two. It may exceed neither
    /// [`MOST_BATCH`] nor the number of items in a lane. Elements past the end of the range may be read
    /// and mapped too, so the whole column must have been written.
    ///
    /// # Safety
    /// No other warp accesses that range of `out` during the call.
    #[inline(always)]
    #[track_caller]
    pub unsafe fn store_mapped<S: SpaceLayout>(
        self,
        out: &mut DisjointSlice<T, S>,
        range: Range<usize>,
        batch: usize,
        map: impl Fn(&mut [T]),
    ) {
        assert!(batch.is_power_of_two() && batch <= self.items);
        sync_mask(ALL_LANES);
        let lane = super::lane() as usize;
        let vector_len = Vector::<T>::LANES;
        let len = range.end.min(out.len()).saturating_sub(range.start).min(32 * self.items);
        let is_aligned = out.as_mut_ptr().wrapping_add(range.start).addr().is_multiple_of(16);
        let mut elements = [T::zeroed(); MOST_BATCH];
        let turn_len = 32 * batch;
        let in_vectors =
            if is_aligned && batch >= vector_len { len / turn_len * turn_len } else { 0 };
        if in_vectors > 0 {
            // Store whole vectors. A row is 32 adjacent vectors, one for each lane. The turns past the end only skip
            // their stores: a loop that could end early would stay rolled, and wait for each read in turn.
            let elements = &mut elements[..batch];
            let rows = batch / vector_len;
            for turn in 0..self.items / batch {
                for i in 0..rows {
                    // SAFETY: the vector lies within the column, and the warp barrier above
                    // separates this read from the lanes' writes.
                    let vector: Vector<T> =
                        unsafe { self.memory.read_as(self.vector_byte(turn * rows + i)) };
                    (0..vector_len).for_each(|j| elements[i * vector_len + j] = vector.get(j));
                }
                map(elements);
                for i in 0..rows {
                    let position = range.start + (32 * (turn * rows + i) + lane) * vector_len;
                    let vector = Vector::from_fn(|j| elements[i * vector_len + j]);
                    if ((turn * turn_len) as u32) < in_vectors as u32 {
                        // SAFETY: the turn is in bounds and aligned, as checked above. Each lane writes
                        // different vectors of it, and the caller keeps other warps out.
                        unsafe { out.write_vector(position, vector) };
                    }
                }
            }
        }
        if in_vectors < len {
            // Store the rest as single elements, with adjacent lanes on adjacent positions.
            let elements = &mut elements[..batch.min(4)];
            let mut first = (in_vectors + lane) as u32;
            while first < len as u32 {
                for (i, element) in elements.iter_mut().enumerate() {
                    // SAFETY: the column's length is a multiple of the batch, so the read stays
                    // within it. The warp barrier above separates the read from the lanes' writes.
                    *element = unsafe { self.memory.read_as(self.byte(first as usize + 32 * i)) };
                }
                map(elements);
                for (i, &element) in elements.iter().enumerate() {
                    let position = first as usize + 32 * i;
                    if position < len {
                        // SAFETY: `len` keeps the position within `out` and the range. Each lane
                        // writes different positions, and the caller keeps other warps out.
                        unsafe { *out.get_unchecked_mut(range.start + position) = element };
                    }
                }
                first += 32 * elements.len() as u32;
            }
        }
        sync_mask(ALL_LANES);
    }

    /// Folds this lane's items in order, with `step(so_far, item, element)`.
    #[inline(always)]
    #[track_caller]
    pub fn fold<A>(self, so_far: A, step: impl FnMut(A, usize, T) -> A) -> A {
        self.fold_some(0..self.items, so_far, step)
    }

    /// [Folds](Self::fold) only some of this lane's items. `items` is a constant range, whose
    /// length is a power of two and whose start is a multiple of that length.
    #[inline(always)]
    #[track_caller]
    pub fn fold_some<A>(
        self,
        items: Range<usize>,
        mut so_far: A,
        mut step: impl FnMut(A, usize, T) -> A,
    ) -> A {
        let lanes = Vector::<T>::LANES;
        let mut vector = Vector::ZERO;
        let has_vectors = Self::has_vectors(&items);
        for item in items {
            // Read whole vectors where possible. At the stride between two lanes' runs, only
            // 16-byte reads are free of bank conflicts.
            if has_vectors && item.is_multiple_of(lanes) {
                // SAFETY: `item_byte` addresses this lane's own items. The contract of `Arena::new`
                // keeps other lanes away from them between warp barriers, and forbids a read before
                // a write.
                vector = unsafe { self.memory.read_as(self.item_byte(item)) };
            }
            let element = if has_vectors { vector.get(item % lanes) } else { self.get(item) };
            so_far = step(so_far, item, element);
        }
        so_far
    }

    /// Sets each of some `items` to `element(item)`. The range must be one that
    /// [`fold_some`](Self::fold_some) accepts.
    #[inline(always)]
    #[track_caller]
    pub fn set_some(self, items: Range<usize>, element: impl Fn(usize) -> T) {
        let lanes = Vector::<T>::LANES;
        let has_vectors = Self::has_vectors(&items);
        for item in items {
            if !has_vectors {
                self.set(item, element(item));
            } else if item.is_multiple_of(lanes) {
                let vector = Vector::from_fn(|lane| element(item + lane));
                // SAFETY: `item_byte` addresses this lane's own items. The contract of `Arena::new`
                // keeps other lanes away from them between warp barriers, and forbids a read before
                // a write.
                unsafe { self.memory.write_as(self.item_byte(item), vector) };
            }
        }
    }

    /// Whether the range `items` starts and ends on the boundary of a vector.
    #[inline(always)]
    fn has_vectors(items: &Range<usize>) -> bool {
        (items.start | items.end).is_multiple_of(Vector::<T>::LANES)
    }

    /// Sets each of this lane's items in `out` to `map(item, element)`, in order. `out` may be this
    /// column's [`successor`](super::Arena::successor).
    #[inline(always)]
    #[track_caller]
    pub fn map_into<U: Pod>(self, out: Column<U>, mut map: impl FnMut(usize, T) -> U) {
        let lanes = Vector::<U>::LANES;
        self.fold(Vector::ZERO, |mut vector, item, element| {
            if out.items < lanes {
                out.set(item, map(item, element));
                return vector;
            }
            vector.fill_lane(item % lanes, map(item, element));
            if item % lanes < lanes - 1 {
                return vector;
            }
            // SAFETY: `item_byte` addresses this lane's own items. The contract of `Arena::new`
            // keeps other lanes away from them between warp barriers, and forbids a read before a
            // write.
            unsafe { out.memory.write_as(out.item_byte(item + 1 - lanes), vector) };
            Vector::ZERO
        });
    }

    /// Reads one of this lane's items.
    #[inline(always)]
    #[track_caller]
    pub fn get(self, item: usize) -> T {
        // SAFETY: `item_byte` addresses this lane's own items. The contract of `Arena::new` keeps
        // other lanes away from them between warp barriers, and forbids a read before a write.
        unsafe { self.memory.read_as(self.item_byte(item)) }
    }

    /// Sets one of this lane's items.
    #[inline(always)]
    #[track_caller]
    pub fn set(self, item: usize, value: T) {
        // SAFETY: `item_byte` addresses this lane's own items. The contract of `Arena::new` keeps
        // other lanes away from them between warp barriers, and forbids a read before a write.
        unsafe { self.memory.write_as(self.item_byte(item), value) }
    }

    /// Views the same memory as a column of `U`.
    #[inline(always)]
    pub(super) fn cast<U>(self) -> Column<U> {
        let Self { memory, start, items, room, .. } = self;
        assert!(size_of::<U>() <= room, "the column has no room for this type");
        Column { memory, start, items, room, elements: PhantomData }
    }

    /// The byte offset of the column's element number `element`.
    #[inline(always)]
    fn byte(self, element: usize) -> usize {
        self.start + padded(element * Self::SIZE)
    }

    // Each of the three offsets below is the sum of a term that depends on the lane and a constant.
    // The constant becomes the immediate offset of the load or store, and so costs no instruction.

    /// The byte offset of one of this lane's items, in the blocked layout.
    #[inline(always)]
    #[track_caller]
    fn item_byte(self, item: usize) -> usize {
        assert!(item < self.items);
        self.byte(lane() as usize * self.items) + item * Self::SIZE
    }

    /// The byte offset of this lane's element in a row of 32 adjacent elements.
    #[inline(always)]
    pub(super) fn row_byte(self, row: usize) -> usize {
        self.byte(lane() as usize) + padded(32 * row * Self::SIZE)
    }

    /// The byte offset of this lane's vector in a row of 32 adjacent vectors.
    #[inline(always)]
    fn vector_byte(self, row: usize) -> usize {
        self.start + padded(lane() as usize * 16) + padded(32 * 16 * row)
    }
}

/// Waits until every [`Column::load`] of this warp has finished. The whole warp must call it.
#[inline(always)]
#[track_caller]
pub fn wait_for_loads() {
    ext::wait_for_copies();
    sync_mask(ALL_LANES);
}
