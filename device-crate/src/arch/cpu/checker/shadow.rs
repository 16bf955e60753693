//! Shadow memory: the latest accesses of each byte, against which the next one is checked.
//!
//! Bytes that have always been accessed together share a *cell*. A cell remembers its last plain write, and two
//! accesses of each other kind since. Of many unordered reads it keeps two that are far apart, since a barrier of the
//! warp or of the block is least likely to have ordered both.

use super::order::Event;
use crate::arch::Access;
use core::ops::Range;
use rustc_hash::FxHashMap;

const PAGE_BYTES: usize = 512;
/// No access of a GPU is wider.
const WIDEST_CELL: usize = 16;

/// The slots of a cell. The first holds the write, and then come the reads, the atomic loads and the atomic writes.
const SLOTS: usize = 7;
const WRITE: usize = 0;
const READS: usize = 1;
const ATOMIC_LOADS: usize = 3;
const ATOMIC_WRITES: usize = 5;

#[derive(Default)]
pub struct Shadow {
    pages: FxHashMap<usize, Page>,
}

struct Page {
    cell_bytes: usize,
    /// One slot of every cell. A list stays empty until that slot is first used, as most never are.
    slots: [Vec<Option<Event>>; SLOTS],
}

/// What is remembered of some bytes.
pub struct Cell<'a> {
    page: &'a mut Page,
    index: usize,
}

impl Shadow {
    /// Calls `step` with each cell of `bytes`, after it has split any that lie partly outside.
    pub fn each_cell(&mut self, mut bytes: Range<usize>, mut step: impl FnMut(Cell)) {
        let widest = 1 << (bytes.start | bytes.end | WIDEST_CELL).trailing_zeros();
        while !bytes.is_empty() {
            let new = || Page { cell_bytes: widest, slots: Default::default() };
            let page = self.pages.entry(bytes.start / PAGE_BYTES).or_insert_with(new);
            page.split_cells(widest);
            let start = bytes.start % PAGE_BYTES;
            let end = (start + bytes.len()).min(PAGE_BYTES);
            for index in start / page.cell_bytes..end / page.cell_bytes {
                step(Cell { page, index });
            }
            bytes.start += end - start;
        }
    }
}

impl Page {
    fn split_cells(&mut self, cell_bytes: usize) {
        if cell_bytes < self.cell_bytes {
            let parts = self.cell_bytes / cell_bytes;
            for list in &mut self.slots {
                *list = list.iter().flat_map(|&event| core::iter::repeat_n(event, parts)).collect();
            }
            self.cell_bytes = cell_bytes;
        }
    }
}

impl Cell<'_> {
    /// Every access that is remembered.
    pub fn events(&self) -> impl Iterator<Item = Event> {
        (0..SLOTS).filter_map(|slot| self.get(slot))
    }

    pub fn last_write(&self) -> Option<Event> {
        self.get(WRITE)
    }

    /// Whether anything has given the bytes a value.
    pub fn is_written(&self) -> bool {
        self.get(WRITE).or(self.get(ATOMIC_WRITES)).is_some()
    }

    /// Remembers `event`. It can take the slot of any access of its kind that it `follows`.
    pub fn remember(&mut self, event: Event, follows: impl Fn(Event) -> bool) {
        let first = match event.access {
            Access::Write | Access::Copy => {
                return (0..SLOTS)
                    .for_each(|slot| self.set(slot, (slot == WRITE).then_some(event)));
            }
            Access::Read => READS,
            Access::AtomicLoad => ATOMIC_LOADS,
            Access::Atomic | Access::AtomicStore => ATOMIC_WRITES,
        };
        match [self.get(first), self.get(first + 1)].map(|slot| slot.filter(|&old| !follows(old))) {
            [None, _] => self.set(first, Some(event)),
            [Some(one), Some(other)] if one.distance(other) > one.distance(event) => {}
            _ => self.set(first + 1, Some(event)),
        }
    }

    fn get(&self, slot: usize) -> Option<Event> {
        *self.page.slots[slot].get(self.index)?
    }

    fn set(&mut self, slot: usize, event: Option<Event>) {
        let list = &mut self.page.slots[slot];
        if list.is_empty() {
            if event.is_none() {
                return;
            }
            list.resize(PAGE_BYTES / self.page.cell_bytes, None);
        }
        list[self.index] = event;
    }
}
