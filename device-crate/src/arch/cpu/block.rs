//! What a running thread sees of its block: coordinates, shared memory and the way to suspend.

use super::checker::{Checker, GridState};
use super::grid::Grid;
use super::rendezvous::Wait;
use super::transfers::Phases;
use crate::ext::LaunchConfig;
use core::any::TypeId;
use core::cell::{Cell, RefCell};
use core::ptr;
use corosensei::Yielder;
use findshlibs::{Avma, IterationControl, Segment, SharedLibrary, TargetSharedLibrary};
use rustc_hash::FxHashMap;

/// What the executor gives where the GPU gives garbage, so that relying on it shows up in results.
pub(super) const GARBAGE: u8 = 0xCD;

thread_local! {
    static CURRENT: Cell<*const Block> = const { Cell::new(ptr::null()) };
}

/// Identifies one declaration of shared memory.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum SharedKey {
    Static(usize),
    Slot(TypeId),
    Dynamic,
}

struct SharedRegion {
    key: SharedKey,
    size: usize,
    /// Where it would start, if the regions were laid out in order of first use.
    offset: usize,
    start: *mut u8,
    /// Whether the kernel has a raw pointer to it.
    is_exposed: bool,
    _storage: Vec<u8>,
}

pub(super) struct Block {
    pub config: LaunchConfig,
    pub grid_id: u64,
    pub index: [u32; 3],
    /// The running thread's rank in the block, x varying fastest.
    pub running: Cell<u32>,
    /// How many threads have started. They start in order of rank.
    started: Cell<u32>,
    yielder: Cell<*const Yielder<u32, Wait>>,
    atomics: Cell<u32>,
    atomics_per_turn: u32,
    shared: RefCell<Vec<SharedRegion>>,
    /// The state of each barrier in shared memory, by its address.
    pub barriers: RefCell<FxHashMap<usize, Phases>>,
    pub checker: Option<RefCell<Checker>>,
}

impl SharedRegion {
    fn holds(&self, address: usize) -> bool {
        address.wrapping_sub(self.start.addr()) < self.size
    }
}

/// Calls `f` with the block that this core is running.
#[inline]
pub(super) fn with_block<R>(f: impl FnOnce(&Block) -> R) -> R {
    // SAFETY: `Block::while_current` sets the pointer only for as long as it borrows the block.
    let block = unsafe { CURRENT.get().as_ref() };
    f(block.expect("this function can be called only from a running kernel"))
}

/// [`with_block`], for code that the host may call too.
#[inline]
pub(super) fn with_running_block(f: impl FnOnce(&Block)) {
    if !CURRENT.get().is_null() {
        with_block(f);
    }
}

/// Called before each atomic access. Any may be part of a spin, so now and then it lets others run.
#[inline]
pub(super) fn note_atomic(writes: bool) {
    with_running_block(|block| {
        block.atomics.set(block.atomics.get() + 1);
        if block.atomics.get() == block.atomics_per_turn {
            block.atomics.set(0);
            block.suspend(Wait::Poll { writes });
        }
    });
}

impl Block {
    /// The block of this `rank` in the grid, x varying fastest.
    pub fn new(grid: &Grid, rank: u64, atomics_per_turn: u32, state: Option<GridState>) -> Self {
        Self {
            config: grid.config,
            grid_id: grid.id,
            index: coordinates(rank, grid.config.grid),
            running: Cell::new(0),
            started: Cell::new(0),
            yielder: Cell::new(ptr::null()),
            atomics: Cell::new(0),
            atomics_per_turn,
            shared: RefCell::default(),
            barriers: RefCell::default(),
            checker: Checker::new(grid, rank, state).map(RefCell::new),
        }
    }

    /// Makes this the block that [`with_block`] finds, while `f` runs.
    pub fn while_current<R>(&self, f: impl FnOnce() -> R) -> R {
        struct Restore(*const Block);
        impl Drop for Restore {
            fn drop(&mut self) {
                CURRENT.set(self.0);
            }
        }
        let _restore = Restore(CURRENT.replace(self));
        f()
    }

    pub fn threads(&self) -> u32 {
        self.config.block.iter().product()
    }

    pub fn has_unstarted_threads(&self) -> bool {
        self.started.get() < self.threads()
    }

    /// The body of a coroutine. When a thread ends the next one starts on the same stack, so a
    /// kernel that never waits costs one coroutine for each block.
    pub fn run_unstarted_threads(&self, yielder: &Yielder<u32, Wait>, thread: &dyn Fn()) {
        self.yielder.set(yielder);
        while self.has_unstarted_threads() {
            self.running.set(self.started.replace(self.started.get() + 1));
            thread();
        }
    }

    #[inline]
    pub fn thread_idx(&self, axis: usize) -> u32 {
        let (rank, [x, y, z]) = (self.running.get(), self.config.block);
        match axis {
            0 if y * z == 1 => rank,
            0 => rank % x,
            1 => rank / x % y,
            _ => rank / (x * y),
        }
    }

    /// The index in the block of the thread with this rank.
    pub fn coordinates(&self, rank: usize) -> [u32; 3] {
        coordinates(rank as u64, self.config.block)
    }

    /// Whether `address` is on the stack of the running thread, which is its local memory.
    #[inline(never)]
    pub fn is_local(&self, address: usize) -> bool {
        // The yielder lies at the start of that stack, which grows downward.
        let newest = 0u8;
        ((&raw const newest).addr()..self.yielder.get().addr()).contains(&address)
    }

    /// If `address` is in shared memory: how far from the start of that.
    pub fn offset_of(&self, address: usize) -> Option<usize> {
        let regions = self.shared.borrow();
        let region = regions.iter().find(|region| region.holds(address))?;
        Some(region.offset + (address - region.start.addr()))
    }

    /// If `address` is in shared memory: whether the kernel has a raw pointer to it.
    pub fn region_at(&self, address: usize) -> Option<bool> {
        self.shared
            .borrow()
            .iter()
            .find(|region| region.holds(address))
            .map(|region| region.is_exposed)
    }

    /// The size of the static arrays that it has used so far.
    pub fn static_shared_bytes(&self) -> usize {
        let regions = self.shared.borrow();
        regions
            .iter()
            .filter(|region| region.key != SharedKey::Dynamic)
            .map(|region| region.size)
            .sum()
    }

    pub fn expose(&self, address: usize) {
        self.shared
            .borrow_mut()
            .iter_mut()
            .for_each(|region| region.is_exposed |= region.holds(address));
    }

    /// Suspends the running thread until `wait` is over, and returns the scheduler's answer.
    #[inline]
    pub fn suspend(&self, wait: Wait) -> u32 {
        let (rank, yielder) = (self.running.get(), self.yielder.get());
        // SAFETY: this is the running coroutine's yielder, which lives as long as it does.
        let answer = unsafe { &*yielder }.suspend(wait);
        self.running.set(rank);
        self.yielder.set(yielder);
        answer
    }

    /// This block's storage for one declaration, made on first use.
    pub fn shared(&self, key: SharedKey, size: usize, align: usize) -> *mut u8 {
        let mut regions = self.shared.borrow_mut();
        let is_it = |region: &&SharedRegion| {
            region.key == key && region.size == size && region.start.addr().is_multiple_of(align)
        };
        if let Some(region) = regions.iter().find(is_it) {
            return region.start;
        }
        if let SharedKey::Static(address) = key {
            // Naming a `static mut` takes `unsafe`. Any other `SharedArray` would let safe code in.
            assert!(is_static(address), "a `SharedArray` must be a `static mut`");
        }
        let mut storage = vec![GARBAGE; size + align];
        let start = storage.as_mut_ptr().map_addr(|address| address.next_multiple_of(align));
        let offset =
            regions.last().map_or(0, |last| last.offset + last.size).next_multiple_of(align);
        regions.push(SharedRegion {
            key,
            size,
            offset,
            start,
            is_exposed: false,
            _storage: storage,
        });
        start
    }
}

/// The index of the thread or block with this `rank`, among some whose `extents` these are.
pub(super) fn coordinates(rank: u64, extents: [u32; 3]) -> [u32; 3] {
    let [x, y, _] = extents.map(u64::from);
    [rank % x, rank / x % y, rank / (x * y)].map(|i| i as u32)
}

/// Whether `address` lies in the image of the program or of a library, and not on a stack or the heap.
fn is_static(address: usize) -> bool {
    let mut is_found = false;
    TargetSharedLibrary::each(|image| {
        is_found =
            image.segments().any(|part| part.is_load() && part.contains_avma(image, Avma(address)));
        if is_found { IterationControl::Break } else { IterationControl::Continue }
    });
    is_found
}
