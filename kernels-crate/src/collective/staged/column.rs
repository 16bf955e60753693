//! Loading, storing and visiting one array of a tile.

use super::{ALL_LANES, ARENA_VECTORS, lane, lane_share, padded};
use bytemuck::Pod;
use core::marker::PhantomData;
use core::ops::Range;
use cuda_device::DisjointSlice;
use cuda_device::ext::{self, Shared, Vector};
use cuda_device::warp::sync_mask;

/// The most elements that [`Column::store_mapped`] maps at a time.
pub const MOST_BATCH: usize = 16;

/// A warp's part of one array. Each lane has a run of adjacent elements, its *items*.
#[derive(Clone, Copy)]
pub struct Column<T> {
    pub(super) memory: Shared<Vector<u32>, ARENA_VECTORS>,
    pub(super) start: usize,
    pub(super) items: usize,
    /// The size of the largest element that it can hold.
    pub(super) room: usize,
    pub(super) elements: PhantomData<T>,
}

impl<T: Pod> Column<T> {
    pub(super) const SIZE: usize = size_of::<T>();

    /// Starts to load `elements`, with zeros after them. [`wait_for_loads`] comes before any use.
    ///
    /// # Safety
    /// Nothing writes `elements` until then.
    #[inline(always)]
    #[track_caller]
    pub unsafe fn load(self, elements: &[T]) {
        let (lane, len) = (super::lane() as usize, 32 * self.items);
        let vector_count = len / Vector::<T>::LANES;
        if let Some(vectors) =
            Vector::view(elements).and_then(|vectors| vectors.get(..vector_count))
        {
            for row in 0..vector_count.div_ceil(32) {
                if vector_count >= 32 || lane < vector_count {
                    // SAFETY: each lane has its own vectors of the column.
                    unsafe {
                        self.memory.copy_async(self.vector_byte(row), &vectors[32 * row + lane])
                    };
                }
            }
            return;
        }
        let present = elements.len().min(len);
        // SAFETY: each lane has its own elements of the column.
        unsafe {
            lane_share(0..present, |i| self.memory.copy_async(self.byte(i), &elements[i]));
            lane_share(present..len, |i| self.memory.write_as(self.byte(i), T::zeroed()));
        }
    }

    /// Writes the column to `range` of `out`, as far as both go.
    ///
    /// # Safety
    /// No other warp uses that range meanwhile.
    #[inline(always)]
    #[track_caller]
    pub unsafe fn store<S>(self, out: &mut DisjointSlice<T, S>, range: Range<usize>) {
        // SAFETY: the caller's.
        unsafe { self.store_mapped(out, range, Vector::<T>::LANES.min(self.items), |_| {}) }
    }

    /// [`store`](Self::store), with the elements passed through `map` on their way, up to `batch` of them at a
    /// time. That is a constant power of two, up to [`MOST_BATCH`] and the items of a lane.
    ///
    /// # Safety
    /// As for `store`.
    #[inline(always)]
    #[track_caller]
    pub unsafe fn store_mapped<S>(
        self,
        out: &mut DisjointSlice<T, S>,
        range: Range<usize>,
        batch: usize,
        map: impl Fn(&mut [T]),
    ) {
        assert!(batch.is_power_of_two() && batch <= self.items);
        sync_mask(ALL_LANES);
        let (lane, lanes) = (super::lane() as usize, Vector::<T>::LANES);
        let len = range.end.min(out.len()).saturating_sub(range.start).min(32 * self.items);
        let is_aligned = out.as_mut_ptr().wrapping_add(range.start).addr().is_multiple_of(16);
        let mut elements = [T::zeroed(); MOST_BATCH];
        if is_aligned && len == 32 * self.items && batch >= lanes {
            let (elements, rows) = (&mut elements[..batch], batch / lanes);
            for turn in 0..self.items / batch {
                for i in 0..rows {
                    // SAFETY: the column's writes are behind the warp's barrier.
                    let vector: Vector<T> =
                        unsafe { self.memory.read_as(self.vector_byte(turn * rows + i)) };
                    (0..lanes).for_each(|lane| elements[i * lanes + lane] = vector.get(lane));
                }
                map(elements);
                for i in 0..rows {
                    let position = range.start + (32 * (turn * rows + i) + lane) * lanes;
                    // SAFETY: the range is whole and aligned, and each lane has its own vectors of it.
                    unsafe {
                        out.write_vector(
                            position,
                            Vector::from_fn(|lane| elements[i * lanes + lane]),
                        )
                    };
                }
            }
        } else {
            let elements = &mut elements[..batch.min(4)];
            let mut first = lane as u32;
            while first < len as u32 {
                for (i, element) in elements.iter_mut().enumerate() {
                    // SAFETY: the column has whole batches, whose writes are behind the warp's barrier.
                    *element = unsafe { self.memory.read_as(self.byte(first as usize + 32 * i)) };
                }
                map(elements);
                for (i, &element) in elements.iter().enumerate() {
                    let position = first as usize + 32 * i;
                    if position < len {
                        // SAFETY: it is in the range, of which each lane has every 32nd element.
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

    /// [`fold`](Self::fold) for some `items`: a constant range, as long as a power of two and aligned to it.
    #[inline(always)]
    #[track_caller]
    pub fn fold_some<A>(
        self,
        items: Range<usize>,
        mut so_far: A,
        mut step: impl FnMut(A, usize, T) -> A,
    ) -> A {
        let (lanes, mut vector) = (Vector::<T>::LANES, Vector::ZERO);
        let has_vectors = Self::has_vectors(&items);
        for item in items {
            // Only 16-byte reads at this stride spread over all the banks.
            if has_vectors && item.is_multiple_of(lanes) {
                // SAFETY: between the warp's barriers, a lane's items are its own.
                vector = unsafe { self.memory.read_as(self.item_byte(item)) };
            }
            let element = if has_vectors { vector.get(item % lanes) } else { self.get(item) };
            so_far = step(so_far, item, element);
        }
        so_far
    }

    /// Sets some `items`, as for [`fold_some`](Self::fold_some), to `element(item)`.
    #[inline(always)]
    #[track_caller]
    pub fn set_some(self, items: Range<usize>, element: impl Fn(usize) -> T) {
        let (lanes, has_vectors) = (Vector::<T>::LANES, Self::has_vectors(&items));
        for item in items {
            if !has_vectors {
                self.set(item, element(item));
            } else if item.is_multiple_of(lanes) {
                let vector = Vector::from_fn(|lane| element(item + lane));
                // SAFETY: between the warp's barriers, a lane's items are its own.
                unsafe { self.memory.write_as(self.item_byte(item), vector) };
            }
        }
    }

    /// Whether `items` are whole vectors.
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
            // SAFETY: between the warp's barriers, a lane's items are its own.
            unsafe { out.memory.write_as(out.item_byte(item + 1 - lanes), vector) };
            Vector::ZERO
        });
    }

    /// One of this lane's items.
    #[inline(always)]
    #[track_caller]
    pub fn get(self, item: usize) -> T {
        // SAFETY: between the warp's barriers, a lane's items are its own.
        unsafe { self.memory.read_as(self.item_byte(item)) }
    }

    /// Sets one of this lane's items.
    #[inline(always)]
    #[track_caller]
    pub fn set(self, item: usize, value: T) {
        // SAFETY: between the warp's barriers, a lane's items are its own.
        unsafe { self.memory.write_as(self.item_byte(item), value) }
    }

    #[inline(always)]
    pub(super) fn cast<U>(self) -> Column<U> {
        let Self { memory, start, items, room, .. } = self;
        assert!(size_of::<U>() <= room, "the column has no room for this type");
        Column { memory, start, items, room, elements: PhantomData }
    }

    #[inline(always)]
    fn byte(self, element: usize) -> usize {
        self.start + padded(element * Self::SIZE)
    }

    // The three below are sums of a lane's part and a constant, which then costs no instruction.

    #[inline(always)]
    #[track_caller]
    fn item_byte(self, item: usize) -> usize {
        assert!(item < self.items);
        self.byte(lane() as usize * self.items) + item * Self::SIZE
    }

    #[inline(always)]
    pub(super) fn row_byte(self, row: usize) -> usize {
        self.byte(lane() as usize) + padded(32 * row * Self::SIZE)
    }

    #[inline(always)]
    fn vector_byte(self, row: usize) -> usize {
        self.start + padded(lane() as usize * 16) + padded(32 * 16 * row)
    }
}

/// Waits until every [`Column::load`] of this warp is over.
#[inline(always)]
#[track_caller]
pub fn wait_for_loads() {
    ext::wait_for_copies();
    sync_mask(ALL_LANES);
}
