//! A run of elements in a block's registers, in the order that ranking needs.

use bytemuck::Pod;
use cuda_device::ext::Region;

/// Loops over a thread's items are unrolled in groups, and test for the end once in each. This is the usual group.
const GROUP: u32 = 4;

/// The warp-striped layout. Each warp holds a run of adjacent elements, and lane `i` holds elements
/// `i`, `i + 32`, `i + 64` and so on of that run. A warp's loads therefore coalesce, and the warp
/// visits its elements in order, 32 at a time.
///
/// A thread has room for `ITEMS` items, which is a multiple of 4. A short run uses fewer items, and
/// so takes less time. The items *in use* include the padding that fills the last group of 4.
///
/// ```
/// # use cuda_device::ext::{Executor, LaunchConfig, Region};
/// # use cuda_device::{DisjointSlice, kernel, launch_contract, thread};
/// use warpwright_kernels::collective::Striped;
///
/// #[kernel]
/// #[launch_contract(domain = 1, block = (32, 1, 1))]
/// fn load(input: &[u32], mut out: DisjointSlice<[u32; 4]>) {
///     assert!(input.len() <= 128);
///     let layout = Striped::<4>::new(input.len() as u32, 32);
///     // SAFETY: the layout is as long as `input`, which nothing writes.
///     let items = unsafe { layout.load(Region::from(input), 999) };
///     *out.get_mut(thread::index_1d()).unwrap() = items;
/// }
///
/// let input: Vec<u32> = (0..65).collect();
/// let mut items = vec![[0; 4]; 32];
/// load(&Executor::new().checked(), LaunchConfig::new(1, 32), &input, &mut items)?;
/// assert_eq!(items[..2], [[0, 32, 64, 999], [1, 33, 999, 999]]);
/// # Ok::<(), cuda_device::ext::LaunchError>(())
/// ```
#[derive(Clone, Copy)]
pub struct Striped<const ITEMS: usize> {
    len: u32,
    threads: u32,
    /// The position in the run of this thread's first item.
    first: u32,
    /// An upper bound on `items` that is known at compile time.
    room: usize,
    /// The items in a group, which is also a constant.
    group: u32,
    /// The number of items that each thread has in use, a multiple of the group.
    items: u32,
}

impl<const ITEMS: usize> Striped<ITEMS> {
    /// Lays out `len` elements over a block of `threads` threads. The block must consist of whole
    /// warps, and `len` must be at most `threads * ITEMS`.
    #[inline(always)]
    pub fn new(len: u32, threads: u32) -> Self {
        Self::in_groups(len, threads, ITEMS, GROUP)
    }

    /// A layout with `room` for fewer items than `ITEMS`, which it takes in groups of any size that divides that. Both
    /// are constants, so the other items cost no registers. Larger groups take more padding, and fewer branches.
    #[inline(always)]
    pub fn in_groups(len: u32, threads: u32, room: usize, group: u32) -> Self {
        assert!(room <= ITEMS && room.is_multiple_of(group as usize));
        let thread = super::thread_afresh();
        let items = len.div_ceil(group * threads) * group;
        Self { len, threads, first: thread / 32 * 32 * items + thread % 32, room, group, items }
    }

    /// The position in the run of one of this thread's items. It may be past the end of the run.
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

    /// The number of items in the whole block that are in use, but lie past the end of the run.
    #[inline(always)]
    pub fn padding(self) -> u32 {
        self.items * self.threads - self.len
    }

    /// Calls `step` for each item in use, in order. All threads take the same steps.
    #[inline(always)]
    pub fn each(self, mut step: impl FnMut(usize)) {
        for group in 0..self.room as u32 / self.group {
            if group * self.group >= self.items {
                return;
            }
            for item in group * self.group..(group + 1) * self.group {
                step(item as usize);
            }
        }
    }

    /// Loads this thread's items from the front of `run`, with `padding` past the end.
    ///
    /// # Safety
    /// `run` has at least as many elements as the layout, and they may be [read](Region::read).
    #[inline(always)]
    #[track_caller]
    pub unsafe fn load<T: Pod>(self, run: Region<T>, padding: T) -> [T; ITEMS] {
        let mine = run.skip(self.position(0));
        let mut items = [padding; ITEMS];
        if self.len == self.room as u32 * self.threads {
            for (item, slot) in items[..self.room].iter_mut().enumerate() {
                // SAFETY: the run fills the layout, so every item is one of the elements that the
                // caller lets us read.
                *slot = unsafe { mine.read(32 * item) };
            }
        } else {
            self.each(|item| {
                if self.is_present(item) {
                    // SAFETY: the item is present, so it is one of the elements that the caller
                    // lets us read.
                    items[item] = unsafe { mine.read(32 * item) };
                }
            });
        }
        items
    }
}
