//! Tiles that wait in shared memory.
//!
//! A block that [looks back](super::LookBack) holds its tile for several trips to memory, so its speed
//! is set by how much all blocks together can hold. Shared memory holds more than the registers can
//! spare, and it also changes the layout for free: a warp loads and stores adjacent elements, and in
//! between each thread works on a run of its own.

mod column;
mod compact;
mod source;

pub use column::{Column, MOST_BATCH, wait_for_loads};
pub use compact::{Compacted, store_run};
pub use source::Source;

use super::block::Position;
use bytemuck::Pod;
use core::marker::PhantomData;
use core::ops::Range;
use cuda_device::ext::{Shared, Vector, shared};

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
