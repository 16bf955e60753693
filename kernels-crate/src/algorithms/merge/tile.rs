//! A tile of a merge or a merge sort, in shared memory.
//!
//! Global memory is reached in *stripes*, where adjacent lanes have adjacent elements. A thread works on a *run* of
//! adjacent elements. The tile turns one arrangement into the other.

use crate::tuning::merge::{MOST_ITEMS, items, threads};
use bytemuck::Pod;
use cuda_device::ext::Region;
use cuda_device::thread;

/// Each method needs a block that has the [`threads`] and the shared memory for elements of type `T`. All its threads
/// must make the call.
#[derive(Clone, Copy)]
pub(super) struct Tile<T> {
    pub memory: Region<T>,
    /// How many elements it has.
    pub len: u32,
}

impl<T: Pod> Tile<T> {
    pub const ITEMS: u32 = items(size_of::<T>()) as u32;
    pub const THREADS: u32 = threads(size_of::<T>()) as u32;
    /// The elements of a whole tile.
    pub const LEN: u32 = Self::ITEMS * Self::THREADS;

    /// Loads the elements of `first`, and then those of `second`.
    ///
    /// # Safety
    /// Together they are not empty and no more than a tile, and nothing writes them meanwhile.
    #[inline(always)]
    pub unsafe fn load(first: Region<T>, second: Region<T>) -> Self {
        let tile = Self {
            memory: Region::dynamic_shared().cast(),
            len: (first.len() + second.len()) as u32,
        };
        let runs = [first, second];
        // SAFETY: the tile has each place that is read. The memory has room for a whole tile, and each place of the stripe
        // is this thread's until the barrier.
        unsafe {
            if size_of::<T>() == align_of::<T>() {
                // All loads come before the first store, so that they are in flight together.
                let mut stripe = [T::zeroed(); MOST_ITEMS];
                for (item, element) in stripe[..Self::ITEMS as usize].iter_mut().enumerate() {
                    *element = tile.read_from(runs, item);
                }
                for (item, &element) in stripe[..Self::ITEMS as usize].iter().enumerate() {
                    tile.memory.write(Self::stripe_place(item) as usize, element);
                }
            } else {
                // Such a struct is several loads by itself.
                for item in 0..Self::ITEMS as usize {
                    tile.memory
                        .write(Self::stripe_place(item) as usize, tile.read_from(runs, item));
                }
            }
        }
        thread::sync_threads();
        tile
    }

    /// An item of this thread's stripe of two `runs`. One past their end is their last element, which spares a branch.
    ///
    /// # Safety
    /// The runs have the tile's elements, and nothing writes them meanwhile.
    #[inline(always)]
    unsafe fn read_from(self, [first, second]: [Region<T>; 2], item: usize) -> T {
        let (place, middle) = (Self::stripe_place(item).min(self.len - 1), first.len() as u32);
        let (source, from) = if place < middle { (first, place) } else { (second, place - middle) };
        // SAFETY: the source that is picked has the element.
        unsafe { source.read(from as usize) }
    }

    /// Where this thread's run starts.
    #[inline(always)]
    pub fn run_start() -> u32 {
        thread::threadIdx_x() * Self::ITEMS
    }

    /// Writes each thread's run over the tile, once all threads have read it.
    ///
    /// # Safety
    /// As for the type. A `U` is no larger than a `T`, or the memory has room for a tile of them.
    #[inline(always)]
    pub unsafe fn replace<U: Pod>(self, run: &[U; MOST_ITEMS]) {
        thread::sync_threads();
        for item in 0..Self::ITEMS {
            // SAFETY: the memory has room for a whole tile, and the place is this thread's between the barriers.
            unsafe {
                self.memory.cast().write((Self::run_start() + item) as usize, run[item as usize])
            };
        }
        thread::sync_threads();
    }

    /// Writes the tile to the front of `out`.
    ///
    /// # Safety
    /// As for the type. `out` has room for it, which no other block uses.
    #[inline(always)]
    pub unsafe fn store(self, out: Region<T>) {
        let mut place = thread::threadIdx_x();
        while place < self.len {
            // SAFETY: both sides have the place, and no thread is writing the tile.
            unsafe { out.write(place as usize, self.memory.read(place as usize)) };
            place += Self::THREADS;
        }
    }

    /// The place of one of this thread's items in the stripes.
    #[inline(always)]
    fn stripe_place(item: usize) -> u32 {
        item as u32 * Self::THREADS + thread::threadIdx_x() % Self::THREADS
    }
}
