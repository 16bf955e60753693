//! Tiles that wait in shared memory.
//!
//! A block that [looks back](super::LookBack) holds its tile for several trips to memory, so its speed
//! is set by how much all blocks together can hold. Shared memory holds more than the registers can
//! spare, and it also changes the layout for free: a warp loads and stores adjacent elements, and in
//! between each thread works on a run of its own.

use super::block::Position;
use bytemuck::Pod;
use core::alloc::Layout;
use core::marker::PhantomData;
use core::ops::Range;
use cuda_device::DisjointSlice;
use cuda_device::ext::{self, Shared, Vector, shared};
use cuda_device::warp::{self, sync_mask};

/// The threads of a block that has an [`Arena`].
pub const THREADS: usize = 256;
/// The blocks whose arenas fit on a multiprocessor of sm_90. This allows 40 registers.
pub const BLOCKS: usize = 6;

const THREAD_BYTES: usize = 128;
const ARENA_VECTORS: usize = padded(THREADS * THREAD_BYTES) / 16;
const ALL_LANES: u32 = u32::MAX;

/// Where `byte` lies once 16 spare ones follow each 128. Without them, the runs of all threads would
/// start in the same bank.
#[inline(always)]
const fn padded(byte: usize) -> usize {
    byte + byte / 128 * 16
}

/// The most elements for each thread, a power of two, whose columns fit in an [`Arena`] if together
/// they have `item_bytes` for each element.
pub const fn items(item_bytes: usize) -> usize {
    1 << (THREAD_BYTES / item_bytes).ilog2()
}

/// The input of a kernel that may work in place.
#[derive(Clone, Copy)]
pub struct Source<'a, T> {
    /// Not a reference: in place, other blocks write parts of it.
    elements: *const [T],
    borrow: PhantomData<&'a [T]>,
}

impl<'a, T> From<&'a [T]> for Source<'a, T> {
    #[inline(always)]
    fn from(elements: &'a [T]) -> Self {
        Self { elements, borrow: PhantomData }
    }
}

impl<'a, T: Pod> Source<'a, T> {
    /// The first `len` elements of `out` if `is_in_place`, and otherwise of `input`.
    #[inline(always)]
    pub fn new<U: Pod>(
        input: &'a [T],
        out: &mut DisjointSlice<U>,
        is_in_place: bool,
        len: usize,
    ) -> Self {
        let (first, capacity) = if is_in_place {
            (out.as_mut_ptr().cast_const().cast(), out.len())
        } else {
            (input.as_ptr(), input.len())
        };
        assert!(len <= capacity && (!is_in_place || Layout::new::<T>() == Layout::new::<U>()));
        Self { elements: core::ptr::slice_from_raw_parts(first, len), borrow: PhantomData }
    }

    /// The elements in `range` that there are.
    ///
    /// # Safety
    /// They are still there, and nothing writes them until the last use of the result.
    #[inline(always)]
    pub unsafe fn get(self, range: Range<usize>) -> &'a [T] {
        let (start, end) =
            (range.start.min(self.elements.len()), range.end.min(self.elements.len()));
        // SAFETY: they are in bounds, and the rest is the caller's.
        unsafe {
            core::slice::from_raw_parts(
                self.elements.cast::<T>().add(start),
                end.saturating_sub(start),
            )
        }
    }

    /// Starts to bring tile number `tile` into the cache. While a block waits for its ticket, it can so
    /// fetch a tile that it or a neighbour is about to draw.
    #[inline(always)]
    pub fn prefetch(self, items: usize, tile: usize) {
        let in_tile = cuda_device::thread::threadIdx_x() as usize * (128 / size_of::<T>());
        let position = tile * THREADS * items + in_tile;
        if in_tile < THREADS * items && position < self.elements.len() {
            ext::prefetch(self.elements.cast::<T>().wrapping_add(position));
        }
    }
}

/// This warp's 128 bytes of shared memory for each thread, to cut into [`Column`]s.
pub struct Arena {
    memory: Shared<Vector<u32>, ARENA_VECTORS>,
    warp: usize,
    items: usize,
    /// The bytes of each thread that columns have taken.
    taken: usize,
}

impl Arena {
    /// An arena for tiles of `items` elements to a thread: a constant power of two, from 4 up.
    ///
    /// # Safety
    /// The block has no other arena. All lanes of a warp take the same columns, and make the same
    /// calls on them but for those on a lane's own items. Nothing reads an element before it is written.
    #[inline(always)]
    pub unsafe fn new(items: usize) -> Self {
        assert!(items.is_power_of_two() && items >= 4);
        Position::new::<THREADS>();
        let warp = super::warp::number() as usize;
        Self { memory: shared![Vector<u32>; ARENA_VECTORS], warp, items, taken: 0 }
    }

    /// The positions of this warp's elements, in tile number `tile` of an input of `len`.
    #[inline(always)]
    pub fn range(&self, tile: usize, len: usize) -> Range<usize> {
        let start = (tile * THREADS + self.warp * 32) * self.items;
        start..len.min(start + 32 * self.items).max(start)
    }

    /// The elements that each thread has in a column.
    #[inline(always)]
    pub fn items(&self) -> usize {
        self.items
    }

    /// A bit for each of this lane's items that lies in the warp's `range`. It has at most 32 items.
    #[inline(always)]
    pub fn present(&self, range: &Range<usize>) -> u32 {
        let present = (range.len() as u32).saturating_sub(lane() * self.items as u32);
        ((1u64 << present.min(self.items as u32)) - 1) as u32
    }

    /// Room for one more array. `T` has 1, 2, 4 or 8 bytes.
    #[inline(always)]
    pub fn column<T: Pod>(&mut self) -> Column<T> {
        self.column_with_room(size_of::<T>())
    }

    /// A [`column`](Self::column) that has room for elements of `size` too, such as the `u16`
    /// of [`Column::list_positions`].
    #[inline(always)]
    pub fn column_with_room<T: Pod>(&mut self, size: usize) -> Column<T> {
        let start = padded(32 * (self.warp * THREAD_BYTES + self.taken));
        let room = size.max(size_of::<T>());
        self.taken += self.items * room;
        assert!(self.taken <= THREAD_BYTES, "the columns do not fit");
        Column { memory: self.memory, start, items: self.items, room, elements: PhantomData }
    }

    /// A column of `U` that takes over from `column`, element by element: the same memory if the sizes
    /// are equal, and otherwise more.
    #[inline(always)]
    pub fn successor<T: Pod, U: Pod>(&mut self, column: Column<T>) -> Column<U> {
        if size_of::<T>() == size_of::<U>() { column.cast() } else { self.column() }
    }
}

/// The bytes for each element of a column of `T` and its [`successor`](Arena::successor) of `U`.
pub const fn with_successor<T, U>() -> usize {
    if size_of::<T>() == size_of::<U>() { size_of::<T>() } else { size_of::<T>() + size_of::<U>() }
}

/// A warp's part of one array. Each lane has a run of adjacent elements, its *items*.
#[derive(Clone, Copy)]
pub struct Column<T> {
    memory: Shared<Vector<u32>, ARENA_VECTORS>,
    start: usize,
    items: usize,
    /// The size of the largest element that it can hold.
    room: usize,
    elements: PhantomData<T>,
}

impl<T: Pod> Column<T> {
    const SIZE: usize = size_of::<T>();

    /// Starts to load `elements`, with zeros after them. [`wait_for_loads`] comes before any use.
    ///
    /// # Safety
    /// Nothing writes `elements` until then.
    #[inline(always)]
    #[track_caller]
    pub unsafe fn load(self, elements: &[T]) {
        let (lane, len) = (self::lane() as usize, 32 * self.items);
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
        sync_mask(ALL_LANES);
        let (lane, lanes) = (self::lane() as usize, Vector::<T>::LANES);
        let len = range.end.min(out.len()).saturating_sub(range.start).min(32 * self.items);
        let is_aligned = out.as_mut_ptr().wrapping_add(range.start).addr().is_multiple_of(16);
        // SAFETY: each lane has its own part of the range, and the column's writes are behind a barrier.
        unsafe {
            if is_aligned && len == 32 * self.items && self.items >= lanes {
                for row in 0..self.items / lanes {
                    let vector = self.memory.read_as(self.vector_byte(row));
                    out.write_vector(range.start + (32 * row + lane) * lanes, vector);
                }
            } else {
                lane_share(0..len, |i| {
                    *out.get_unchecked_mut(range.start + i) = self.memory.read_as(self.byte(i))
                });
            }
        }
        sync_mask(ALL_LANES);
    }

    /// Folds this lane's items in order, with `step(so_far, item, element)`.
    #[inline(always)]
    #[track_caller]
    pub fn fold<A>(self, mut so_far: A, mut step: impl FnMut(A, usize, T) -> A) -> A {
        let (lanes, mut vector) = (Vector::<T>::LANES, Vector::ZERO);
        for item in 0..self.items {
            // Only 16-byte reads at this stride spread over all the banks.
            if self.items >= lanes && item.is_multiple_of(lanes) {
                // SAFETY: between the warp's barriers, a lane's items are its own.
                vector = unsafe { self.memory.read_as(self.item_byte(item)) };
            }
            let element =
                if self.items >= lanes { vector.get(item % lanes) } else { self.get(item) };
            so_far = step(so_far, item, element);
        }
        so_far
    }

    /// Sets each of this lane's items in `out` to `map(item, element)`, in order. `out` may be this
    /// column's [`successor`](Arena::successor).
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

    /// Moves the items whose bits are set in `flags` to the front, in order. `flagged_before` is how
    /// many the earlier lanes have. A lane has at most 32 items.
    #[inline(always)]
    #[track_caller]
    pub fn compact(self, flags: u32, flagged_before: u32) -> Compacted<T> {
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
    #[inline(always)]
    #[track_caller]
    pub fn compact_with<U: Pod>(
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
    #[inline(always)]
    #[track_caller]
    pub fn list_positions(self, mut flags: u32, flagged_before: u32) -> Compacted<u16> {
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

    #[inline(always)]
    fn cast<U>(self) -> Column<U> {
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
    fn row_byte(self, row: usize) -> usize {
        self.byte(lane() as usize) + padded(32 * row * Self::SIZE)
    }

    #[inline(always)]
    fn vector_byte(self, row: usize) -> usize {
        self.start + padded(lane() as usize * 16) + padded(32 * 16 * row)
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

/// Waits until every [`Column::load`] of this warp is over.
#[inline(always)]
#[track_caller]
pub fn wait_for_loads() {
    ext::wait_for_copies();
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

/// This thread's lane. Unlike `lane_id`, it is known to be below 32, and costs no register of its own.
#[inline(always)]
pub fn lane() -> u32 {
    cuda_device::thread::threadIdx_x() % 32
}

/// Calls `step` for every 32nd number of a short `range`, starting at this lane's.
#[inline(always)]
fn lane_share(range: Range<usize>, mut step: impl FnMut(usize)) {
    let mut i = range.start as u32 + lane();
    while i < range.end as u32 {
        step(i as usize);
        i += 32;
    }
}
