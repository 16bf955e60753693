//! Finds races, and reads of shared memory that nothing has written.
//!
//! Two accesses of one byte race if they conflict and neither [happens before](super::order) the other. That does not
//! depend on which of them came first here, so a race is found whichever way round the threads ran.

use super::history::Knowledge;
use super::order::{Atomic, Event, GridOrder, Order};
use super::shadow::Shadow;
use crate::arch::cpu::rendezvous::Released;
use crate::arch::{Access, Reach};
use crate::atomic::AtomicOrdering::{self, AcqRel, Acquire, Release, SeqCst};
use crate::ext::{Memory, Site};
use core::cell::RefCell;
use core::ops::Range;
use std::collections::VecDeque;
use std::rc::Rc;

/// What the blocks of a checked launch share. They all run on one core.
#[derive(Clone, Default)]
pub struct GridState(Rc<RefCell<(Shadow, GridOrder)>>);

/// What a thread is doing to memory.
pub struct Visit {
    pub thread: usize,
    pub memory: Memory,
    pub bytes: Range<usize>,
    pub access: Access,
    pub site: Site,
    /// Those of an atomic that can order other accesses.
    pub semantics: Option<(Reach, AtomicOrdering)>,
}

pub enum Fault {
    /// A race with this earlier access.
    Race(Event),
    Uninitialised,
}

pub struct Races {
    grid: GridState,
    shared: Shadow,
    order: Order,
    /// For each thread, its copies that are under way.
    copies: Vec<Copies>,
}

#[derive(Clone, Default)]
struct Copies {
    /// The target of each, oldest first, with the number of its group.
    targets: VecDeque<(usize, Range<usize>)>,
    committed_groups: usize,
}

impl Races {
    pub fn new(grid: GridState, block: u32, threads: usize) -> Self {
        let copies = vec![Copies::default(); threads];
        Self { grid, shared: Shadow::default(), order: Order::new(block, threads), copies }
    }

    pub fn barrier(&mut self, released: Released) {
        self.order.barrier(&mut self.grid.0.borrow_mut().1, released);
    }

    pub fn fence(&mut self, thread: usize, reach: Reach) {
        self.order.fence(&mut self.grid.0.borrow_mut().1, thread, reach);
    }

    /// `message`, joined with all that `thread` has done or heard of.
    pub fn publish(&mut self, thread: usize, message: Knowledge) -> Knowledge {
        let grid = &mut self.grid.0.borrow_mut().1;
        let release = self.order.release(grid, thread);
        grid.history.join(message, release)
    }

    pub fn learn(&mut self, thread: usize, message: Knowledge) {
        self.order.acquire(&mut self.grid.0.borrow_mut().1, thread, message);
    }

    pub fn visit(&mut self, visit: Visit) -> Result<(), Fault> {
        let Visit { thread, access, .. } = visit;
        if access == Access::Copy {
            let copies = &mut self.copies[thread];
            copies.targets.push_back((copies.committed_groups, visit.bytes.clone()));
        }
        let Some((reach, ordering)) = visit.semantics else { return self.check(visit) };

        // As on a GPU, a sequentially consistent access is a fence and then an acquire or a release.
        if ordering == SeqCst {
            self.fence(thread, reach);
        }
        // No other block can see shared memory, though a later one may get the same addresses here.
        let reach = if visit.memory == Memory::Shared { Reach::Block } else { reach };
        let atomic = Atomic { address: visit.bytes.start, access, reach };
        if access != Access::AtomicStore {
            let acquires = matches!(ordering, Acquire | AcqRel | SeqCst);
            self.order.receive(&mut self.grid.0.borrow_mut().1, thread, atomic, acquires);
        }
        let outcome = self.check(visit);
        if access != Access::AtomicLoad {
            let releases = matches!(ordering, Release | AcqRel | SeqCst);
            self.order.send(&mut self.grid.0.borrow_mut().1, thread, atomic, releases);
        }
        outcome
    }

    /// Checks an access against those that its bytes remember, and then has them remember it.
    fn check(
        &mut self,
        Visit { thread, memory, bytes, access, site, semantics }: Visit,
    ) -> Result<(), Fault> {
        let (order, (global, grid)) = (&mut self.order, &mut *self.grid.0.borrow_mut());
        let is_narrow = matches!(semantics, Some((Reach::Block, _)));
        let now = Event { is_narrow, ..order.event(thread, access, site) };
        let needs_value = memory == Memory::Shared
            && !matches!(access, Access::Write | Access::Copy | Access::AtomicStore);
        let shadow = if memory == Memory::Shared { &mut self.shared } else { global };

        let mut outcome = Ok(());
        shadow.each_cell(bytes, |mut cell| {
            // A copy is under way until its thread waits, so nothing comes after it.
            let races = |&other: &Event| {
                other.access == Access::Copy
                    || conflict(other, now) && !order.precedes(grid, other, thread)
            };
            let rival = cell.events().find(races);
            if let Some(other) = rival {
                outcome = Err(Fault::Race(other));
            } else if needs_value && !cell.is_written() && outcome.is_ok() {
                outcome = Err(Fault::Uninitialised);
            }
            cell.remember(now, |other| order.is_behind_barrier(other, thread));
        });
        outcome
    }

    /// Makes a group of the copies that `thread` has started since its last group.
    pub fn commit_copies(&mut self, thread: usize) {
        self.copies[thread].committed_groups += 1;
    }

    /// Ends the copies of `thread`, but for its `pending` latest groups and those in none. Their writes last until now.
    pub fn end_copies(&mut self, thread: usize, pending: usize) {
        let Copies { targets, committed_groups } = &mut self.copies[thread];
        let ended = targets.partition_point(|(group, _)| group + pending < *committed_groups);
        for (_, bytes) in targets.drain(..ended) {
            self.shared.each_cell(bytes, |mut cell| {
                if let Some(copy) = cell.last_write() {
                    cell.remember(self.order.event(thread, Access::Write, copy.site), |_| true);
                }
            });
        }
    }
}

/// Whether the two need an order: one of them writes, and they are not atomics within each other's scope.
fn conflict(a: Event, b: Event) -> bool {
    let is_in_scope = a.block == b.block || !a.is_narrow && !b.is_narrow;
    (a.access.writes() || b.access.writes())
        && !(a.access.is_atomic() && b.access.is_atomic() && is_in_scope)
}
