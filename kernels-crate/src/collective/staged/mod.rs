//! Tiles that are staged in shared memory.
//!
//! A block that [looks back](super::LookBack) holds its tile for several round trips to global
//! memory. The kernel's throughput therefore depends on how much data all resident blocks can hold,
//! and shared memory holds more than the registers can spare. Staging also transposes the tile at
//! no cost: a warp loads and stores in the striped layout, which coalesces, and in between each
//! thread works on adjacent elements, in the blocked layout.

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
/// The number of blocks whose arenas fit on one multiprocessor of sm_90. At this occupancy, each
/// thread can have 40 registers.
pub const BLOCKS: usize = 6;

const THREAD_BYTES: usize = 128;
const ARENA_VECTORS: usize = padded(THREADS * THREAD_BYTES) / 16;
const ALL_LANES: u32 = u32::MAX;

/// The offset of `byte` once 16 bytes of padding follow every 128. Without the padding, the runs of
/// all threads would start in the same bank, and their accesses would conflict.
#[inline(always)]
const fn padded(byte: usize) -> usize {
    byte + byte / 128 * 16
}

/// The most items that each thread can have in an [`Arena`], as a power of two. `item_bytes` is the
/// sum of the element sizes of all the columns.
pub const fn items(item_bytes: usize) -> usize {
    1 << (THREAD_BYTES / item_bytes).ilog2()
}

/// A warp's share of the block's staging memory, from which it allocates [`Column`]s. The share is
/// 128 bytes for each thread.
///
/// ```
/// # use cuda_device::ext::{Executor, LaunchConfig};
/// # use cuda_device::{DisjointSlice, kernel, launch_contract, thread};
/// use warpwright_kernels::collective::staged::{self, Arena};
///
/// #[kernel]
/// #[launch_contract(domain = 1, block = (256, 1, 1))]
/// fn copy(input: &[u32], mut out: DisjointSlice<u32>) {
///     // SAFETY: this is the block's only arena, and all lanes make the same calls.
///     let mut arena = unsafe { Arena::new(4) };
///     let column = arena.column::<u32>();
///     let range = arena.range(thread::blockIdx_x() as usize, input.len());
///     // SAFETY: nothing writes `input`.
///     unsafe { column.load(input.get(range.clone()).unwrap_or(&[])) };
///     staged::wait_for_loads();
///     // SAFETY: the arena gives each warp of the grid a different range.
///     unsafe { column.store(&mut out, range) };
/// }
///
/// // A tile has 256 * 4 elements, so this input takes two blocks.
/// let input: Vec<u32> = (0..1500).collect();
/// let mut copied = vec![0; 1500];
/// copy(&Executor::new().checked(), LaunchConfig::new(2, 256), &input, &mut copied)?;
/// assert_eq!(copied, input);
/// # Ok::<(), cuda_device::ext::LaunchError>(())
/// ```
pub struct Arena {
    memory: Shared<Vector<u32>, ARENA_VECTORS>,
    warp: usize,
    items: usize,
    /// The bytes of each thread that columns have taken.
    taken: usize,
}

impl Arena {
    /// Makes an arena for tiles in which each thread has `items` elements. `items` is a constant
    /// power of two, and at least 4.
    ///
    /// # Safety
    /// - The block has no other arena.
    /// - All lanes of a warp allocate the same columns, and make the same calls on them. Only the
    ///   calls that touch just a lane's own items may differ between lanes.
    /// - No element is read before it is written.
    #[inline(always)]
    pub unsafe fn new(items: usize) -> Self {
        assert!(items.is_power_of_two() && items >= 4);
        Position::new::<THREADS>();
        let warp = super::warp::number() as usize;
        Self { memory: shared![Vector<u32>; ARENA_VECTORS], warp, items, taken: 0 }
    }

    /// The positions of this warp's elements in tile number `tile`, for an input of `len` elements.
    /// The range is empty if the warp's part lies past the end.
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

    /// Returns a mask with a bit set for each of this lane's items that lies in the warp's `range`.
    /// A lane may have at most 32 items.
    #[inline(always)]
    pub fn present(&self, range: &Range<usize>) -> u32 {
        let present = (range.len() as u32).saturating_sub(lane() * self.items as u32);
        ((1u64 << present.min(self.items as u32)) - 1) as u32
    }

    /// Allocates a column for one more array. `T` has 1, 2, 4 or 8 bytes.
    #[inline(always)]
    pub fn column<T: Pod>(&mut self) -> Column<T> {
        self.column_with_room(size_of::<T>())
    }

    /// Allocates a [`column`](Self::column) that can also hold elements of `size` bytes, such as
    /// the `u16` positions of [`Column::list_positions`].
    #[inline(always)]
    pub fn column_with_room<T: Pod>(&mut self, size: usize) -> Column<T> {
        let start = padded(32 * (self.warp * THREAD_BYTES + self.taken));
        let room = size.max(size_of::<T>());
        self.taken += self.items * room;
        assert!(self.taken <= THREAD_BYTES, "the columns do not fit");
        Column { memory: self.memory, start, items: self.items, room, elements: PhantomData }
    }

    /// Returns a column for the results of mapping each element of `column` to a `U`. It reuses the
    /// memory of `column` if `T` and `U` have the same size, and is a new column otherwise.
    #[inline(always)]
    pub fn successor<T: Pod, U: Pod>(&mut self, column: Column<T>) -> Column<U> {
        if size_of::<T>() == size_of::<U>() { column.cast() } else { self.column() }
    }
}

/// The bytes that one item takes in a column of `T` and its [`successor`](Arena::successor) of `U`
/// together.
pub const fn with_successor<T, U>() -> usize {
    if size_of::<T>() == size_of::<U>() { size_of::<T>() } else { size_of::<T>() + size_of::<U>() }
}

/// This thread's lane number. Unlike with `lane_id`, the compiler knows that it is below 32, and
/// need not keep it in a register of its own.
#[inline(always)]
pub fn lane() -> u32 {
    cuda_device::thread::threadIdx_x() % 32
}

/// Shares a short `range` among the lanes: lane `i` calls `step` for the numbers at offsets `i`, `i
/// + 32`, `i + 64` and so on.
#[inline(always)]
fn lane_share(range: Range<usize>, mut step: impl FnMut(usize)) {
    let mut i = range.start as u32 + lane();
    while i < range.end as u32 {
        step(i as usize);
        i += 32;
    }
}
