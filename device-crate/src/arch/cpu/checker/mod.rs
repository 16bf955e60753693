//! Watches the accesses of each block, to find faults and to count their cost.

mod history;
mod order;
mod races;
mod shadow;
mod traffic;

pub(super) use history::Knowledge;
pub(super) use races::GridState;

use super::block::{Block, coordinates, with_running_block};
use super::grid::Grid;
use super::rendezvous::{Released, source_lane};
use crate::arch::{Access, Reach, Shuffle};
use crate::atomic::AtomicOrdering;
use crate::ext::{Finding, FindingKind, Memory, Site};
use core::any::Any;
use core::ops::Range;
use core::panic::Location;
use core::slice::SliceIndex;
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use order::Event;
use races::{Fault, Races, Visit};
use traffic::Requests;

/// The blocks that are being watched, in the whole process. While there are none, an access costs one load.
static WATCHED: AtomicUsize = AtomicUsize::new(0);

pub(super) struct Checker {
    races: Option<Races>,
    requests: Option<Requests>,
    /// The first read of what nothing had written. It is held back, since a write may yet show it to be a race.
    pub early_read: Option<Finding>,
}

impl Checker {
    /// The checker of the block of this `rank`, if it is profiled or gets a `state` to be checked with.
    pub fn new(grid: &Grid, rank: u64, state: Option<GridState>) -> Option<Self> {
        (state.is_some() || grid.profile.is_some()).then(|| {
            WATCHED.fetch_add(1, Relaxed);
            Self {
                races: state
                    .map(|state| Races::new(state, rank as u32, grid.block_threads() as usize)),
                requests: grid.profile.clone().map(Requests::new),
                early_read: None,
            }
        })
    }

    pub fn checks(&self) -> bool {
        self.races.is_some()
    }

    pub fn note(&mut self, released: Released) {
        self.races.iter_mut().for_each(|races| races.barrier(released));
        if let (Some(requests), Released::Block) = (&mut self.requests, released) {
            requests.count();
        }
    }
}

impl Drop for Checker {
    fn drop(&mut self) {
        self.requests.iter_mut().for_each(Requests::count);
        WATCHED.fetch_sub(1, Relaxed);
    }
}

/// Calls `watch` if the running block has a checker.
#[inline(always)]
fn if_watched(watch: impl FnOnce(&Block, &mut Checker)) {
    if WATCHED.load(Relaxed) != 0 {
        with_running_block(|block| {
            if let Some(checker) = &block.checker {
                watch(block, &mut checker.borrow_mut());
            }
        });
    }
}

/// Calls `check` with the rank of the running thread, if its block is being checked.
#[inline(always)]
fn if_checked(check: impl FnOnce(&mut Races, usize)) {
    if_watched(|block, checker| {
        if let Some(races) = &mut checker.races {
            check(races, block.running.get() as usize);
        }
    });
}

/// A fault of the running thread.
fn finding(block: &Block, kind: FindingKind, site: Site, other: Option<Event>) -> Finding {
    Finding {
        kind,
        thread: block.coordinates(block.running.get() as usize),
        site,
        other: other.map(|other| (block.coordinates(other.thread.into()), Some(other.site))),
    }
}

/// Ends the running thread. Its scheduler turns the payload into an error.
fn report(block: &Block, kind: FindingKind, site: Site, other: Option<Event>) -> ! {
    std::panic::resume_unwind(Box::new(finding(block, kind, site, other)))
}

/// Notes an access to `*address`, which is in shared memory or in global.
#[inline(always)]
#[track_caller]
pub(crate) fn observe<T>(address: *const T, access: Access) {
    observe_bytes(address.addr(), size_of::<T>(), access);
}

#[inline(always)]
#[track_caller]
pub(crate) fn observe_bytes(address: usize, bytes: usize, access: Access) {
    if WATCHED.load(Relaxed) != 0 && bytes > 0 {
        watch_access(address..address + bytes, access, None, Location::caller());
    }
}

/// Notes an atomic access, which may order others.
#[inline(always)]
#[track_caller]
pub(super) fn observe_atomic<T>(
    address: *mut T,
    access: Access,
    reach: Reach,
    order: AtomicOrdering,
) {
    if WATCHED.load(Relaxed) != 0 {
        let bytes = address.addr()..address.addr() + size_of::<T>();
        watch_access(bytes, access, Some((reach, order)), Location::caller());
    }
}

#[cold]
fn watch_access(
    bytes: Range<usize>,
    access: Access,
    semantics: Option<(Reach, AtomicOrdering)>,
    site: Site,
) {
    if_watched(|block, checker| {
        if block.is_local(bytes.start) {
            return;
        }
        let (thread, is_exposed) = (block.running.get() as usize, block.region_at(bytes.start));
        let memory = if is_exposed.is_some() { Memory::Shared } else { Memory::Global };
        if let Some(requests) = &mut checker.requests {
            requests.add((memory, site), thread, bytes.clone());
        }
        let Some(races) = &mut checker.races else { return };
        match races.visit(Visit { thread, memory, bytes, access, site, semantics }) {
            Err(Fault::Uninitialised) if is_exposed == Some(true) => {}
            Err(Fault::Uninitialised) => {
                let early_read = finding(block, FindingKind::Uninitialised, site, None);
                checker.early_read.get_or_insert(early_read);
            }
            Err(Fault::Race(other)) => {
                let other_block = coordinates(other.block.into(), block.config.grid);
                let kind = match memory {
                    _ if other.access.is_atomic() && access.is_atomic() => {
                        FindingKind::NarrowScope { other_block }
                    }
                    Memory::Global => FindingKind::GlobalRace { other_block },
                    Memory::Shared => FindingKind::Race,
                };
                report(block, kind, site, Some(other))
            }
            Ok(()) => {}
        }
    });
}

#[inline]
pub(super) fn fence(reach: Reach) {
    if_checked(|races, thread| races.fence(thread, reach));
}

/// `message`, joined with all that this thread has done or heard of.
pub(super) fn publish(mut message: Knowledge) -> Knowledge {
    if_checked(|races, thread| message = races.publish(thread, message));
    message
}

/// Orders this thread's later accesses after all that `message` stands for.
pub(super) fn learn(message: Knowledge) {
    if_checked(|races, thread| races.learn(thread, message));
}

/// A shift up or down may reach past the mask, as the last lanes of a reduction do. The others name a lane.
#[inline]
#[track_caller]
pub(super) fn check_shuffle(kind: Shuffle, mask: u32, n: u32) {
    if mask != u32::MAX && matches!(kind, Shuffle::Index | Shuffle::Xor) {
        let site = Location::caller();
        if_watched(|block, checker| {
            let source = source_lane(kind, block.running.get() as usize % 32, n as usize % 32);
            if checker.checks() && mask & 1 << source == 0 {
                report(block, FindingKind::WrongMask { mask }, site, None);
            }
        });
    }
}

/// Makes a group of this thread's latest asynchronous copies.
#[inline]
pub(super) fn commit_copies() {
    if_checked(Races::commit_copies);
}

/// Ends this thread's groups of copies, but for the latest that may stay `pending`.
#[inline]
pub(super) fn wait_for_groups(pending: usize) {
    if_checked(|races, thread| races.end_copies(thread, pending));
}

/// Ends all of this thread's copies.
#[inline]
pub(crate) fn wait_for_copies() {
    commit_copies();
    wait_for_groups(0);
}

/// Notes that the kernel has a raw pointer to this shared memory, and so can write it unseen.
#[inline]
pub(crate) fn expose(address: *const u8) {
    if_watched(|block, _| block.expose(address.addr()));
}

#[inline]
#[track_caller]
pub(crate) fn check_index(index: usize, len: usize) {
    if index >= len {
        out_of_bounds(index, len);
    }
}

#[cold]
#[track_caller]
fn out_of_bounds(index: usize, len: usize) -> ! {
    let site = Location::caller();
    if_watched(|block, checker| {
        if checker.checks() {
            report(block, FindingKind::OutOfBounds { index, len }, site, None);
        }
    });
    panic!("index out of bounds: the len is {len} but the index is {index}")
}

/// Sees one read of a slice parameter. It does nothing for a range.
#[inline(always)]
#[track_caller]
pub fn observe_index<T, I: SliceIndex<[T]> + 'static>(slice: &[T], index: I, must_fit: bool) -> I {
    match (&index as &dyn Any).downcast_ref::<usize>() {
        Some(&index) if index < slice.len() => {
            observe(slice.as_ptr().wrapping_add(index), Access::Read)
        }
        Some(&index) if must_fit => out_of_bounds(index, slice.len()),
        _ => {}
    }
    index
}
