//! A run of elements in a block's registers, in the order that ranking needs.

use bytemuck::Pod;
use cuda_device::ext::Region;

/// Loops check for their end once in this many items.
const GROUP: u32 = 4;

/// The warp-striped layout: each warp has a run of adjacent elements, and its lanes take them in turn.
/// So a warp's loads coalesce, and it meets its elements in order, 32 at a time.
///
/// A thread has room for `ITEMS`, a multiple of 4. A short run uses fewer of them, and takes less time.
#[derive(Clone, Copy)]
pub struct Striped<const ITEMS: usize> {
    len: u32,
    threads: u32,
    first: u32,
    /// The most items in use, which is a constant.
    room: usize,
    items: u32,
}

impl<const ITEMS: usize> Striped<ITEMS> {
    /// The layout of `len` elements over a block of `threads`, which are whole warps and have room.
    #[inline(always)]
    pub fn new(len: u32, threads: u32) -> Self {
        const { assert!(ITEMS.is_multiple_of(GROUP as usize)) };
        let (thread, items) = (super::thread_afresh(), len.div_ceil(GROUP * threads) * GROUP);
        Self { len, threads, first: thread / 32 * 32 * items + thread % 32, room: ITEMS, items }
    }

    /// The same layout, where a constant says that fewer items are enough. The rest cost no registers.
    #[inline(always)]
    pub fn at_most(self, items: usize) -> Self {
        Self { room: items.min(self.room), ..self }
    }

    /// The place in the run of one of this thread's items. It may be past the end.
    #[inline(always)]
    pub fn position(self, item: usize) -> usize {
        self.first as usize + 32 * item
    }

    /// Whether one of this thread's items is an element of the run.
    #[inline(always)]
    pub fn is_present(self, item: usize) -> bool {
        let ahead = (self.len as i32 - self.position(0) as i32).min(32 * self.items as i32);
        32 * (item as i32) < ahead
    }

    /// How many items of the whole block are in use, but lie past the end.
    #[inline(always)]
    pub fn padding(self) -> u32 {
        self.items * self.threads - self.len
    }

    /// Calls `step` for each item in use, in order. All threads take the same steps.
    #[inline(always)]
    pub fn each(self, mut step: impl FnMut(usize)) {
        for group in 0..self.room as u32 / GROUP {
            if group * GROUP >= self.items {
                return;
            }
            for item in group * GROUP..(group + 1) * GROUP {
                step(item as usize);
            }
        }
    }

    /// Loads this thread's items from the front of `run`, with `padding` past the end.
    ///
    /// # Safety
    /// Those elements may be [read](Region::read).
    #[inline(always)]
    #[track_caller]
    pub unsafe fn load<T: Pod>(self, run: Region<T>, padding: T) -> [T; ITEMS] {
        let (mine, mut items) = (run.skip(self.position(0)), [padding; ITEMS]);
        if self.len == self.room as u32 * self.threads {
            for (item, slot) in items[..self.room].iter_mut().enumerate() {
                // SAFETY: the caller's; every item is present.
                *slot = unsafe { mine.read(32 * item) };
            }
        } else {
            self.each(|item| {
                if self.is_present(item) {
                    // SAFETY: the caller's.
                    items[item] = unsafe { mine.read(32 * item) };
                }
            });
        }
        items
    }
}
