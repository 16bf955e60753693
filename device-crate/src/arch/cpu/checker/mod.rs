//! Watches the accesses of one block, to find faults and to count their cost.

mod races;
mod traffic;

use super::block::{Block, with_running_block};
use super::rendezvous::{Released, source_lane};
use crate::arch::{Access, Shuffle};
use crate::ext::{Finding, FindingKind, Memory, Profile, Site};
use core::any::Any;
use core::panic::Location;
use core::slice::SliceIndex;
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use races::Races;
use std::sync::{Arc, Mutex};
use traffic::Requests;

/// The blocks that are being watched, in the whole process. While there are none, an access costs one load.
static WATCHED: AtomicUsize = AtomicUsize::new(0);

/// What a launch is watched for.
#[derive(Clone, Default)]
pub(crate) struct Watch {
    pub checks: bool,
    pub profile: Option<Arc<Mutex<Profile>>>,
}

pub(super) struct Checker {
    races: Option<Races>,
    requests: Option<Requests>,
    /// The first read of what nothing had written. It is held back, since a write may yet show it to be a race.
    pub early_read: Option<Finding>,
}

impl Checker {
    pub fn new(watch: &Watch, threads: usize) -> Option<Self> {
        (watch.checks || watch.profile.is_some()).then(|| {
            WATCHED.fetch_add(1, Relaxed);
            Self {
                races: watch.checks.then(|| Races::new(threads)),
                requests: watch.profile.clone().map(Requests::new),
                early_read: None,
            }
        })
    }

    pub fn checks(&self) -> bool {
        self.races.is_some()
    }

    pub fn note(&mut self, released: Released) {
        self.races.iter_mut().for_each(|races| races.note(released));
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

/// Ends the running thread. Its scheduler turns the payload into an error.
fn report(block: &Block, kind: FindingKind, site: Site, other: Option<(usize, Site)>) -> ! {
    let other = other.map(|(rank, site)| (block.coordinates(rank), Some(site)));
    let thread = block.coordinates(block.running.get() as usize);
    std::panic::resume_unwind(Box::new(Finding { kind, thread, site, other }))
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
        watch_access(address, bytes, access, Location::caller());
    }
}

#[cold]
fn watch_access(address: usize, bytes: usize, access: Access, site: Site) {
    if_watched(|block, checker| {
        let (thread, region) = (block.running.get() as usize, block.region_at(address));
        if let Some(requests) = &mut checker.requests {
            requests.add(
                (if region.is_some() { Memory::Shared } else { Memory::Global }, site),
                thread,
                address..address + bytes,
            );
        }
        if let (Some(races), Some(is_exposed)) = (&mut checker.races, region) {
            match races.access(thread, address..address + bytes, access, site) {
                Err((FindingKind::Uninitialised, _)) if is_exposed => {}
                Err((kind @ FindingKind::Uninitialised, _)) => {
                    let thread = block.coordinates(thread);
                    checker.early_read.get_or_insert(Finding { kind, thread, site, other: None });
                }
                Err((kind, other)) => report(block, kind, site, other),
                Ok(()) => {}
            }
        }
    });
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

/// Ends this thread's asynchronous copies.
#[inline]
pub(crate) fn wait_for_copies() {
    if_watched(|block, checker| {
        checker.races.iter_mut().for_each(|races| races.end_copies(block.running.get() as usize));
    });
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
