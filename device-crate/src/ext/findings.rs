//! What the [checker](super::Executor::checked) finds, and what a [`profile`] counts.

use core::cell::RefCell;
use core::fmt;
use core::panic::Location;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

/// A place in the source.
pub type Site = &'static Location<'static>;

/// A fault in a kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Finding {
    /// What is wrong.
    pub kind: FindingKind,
    /// The thread that did it.
    pub thread: [u32; 3],
    /// Where it did.
    pub site: Site,
    /// The other thread that it involves, and where that was, unless it had ended.
    pub other: Option<([u32; 3], Option<Site>)>,
}

/// The kinds of [`Finding`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum FindingKind {
    #[error("races on shared memory")]
    Race,
    #[error("races on global memory with a thread of block {other_block:?}")]
    GlobalRace { other_block: [u32; 3] },
    #[error(
        "shares an atomic with block {other_block:?}, but one of them gives it the scope of a block"
    )]
    NarrowScope { other_block: [u32; 3] },
    #[error("reads shared memory that nothing has written")]
    Uninitialised,
    #[error("uses index {index} of {len}, which is out of bounds")]
    OutOfBounds { index: usize, len: usize },
    #[error("waits at a barrier that not all of its block reach")]
    DivergentBarrier,
    #[error("uses the mask {mask:#010x}, which is not that of the lanes that take part")]
    WrongMask { mask: u32 },
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "thread {:?} at {} {}", self.thread, self.site, self.kind)?;
        match self.other {
            Some((thread, Some(site))) => {
                write!(f, ". The other is thread {thread:?} at {site}")
            }
            Some((thread, None)) => write!(f, ". Thread {thread:?} has ended"),
            None => Ok(()),
        }
    }
}

/// The kinds of memory that a [`Profile`] tells apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Memory {
    /// Its cost is in sectors of 32 bytes.
    Global,
    /// Its cost is in passes over the 32 banks.
    Shared,
}

/// What the accesses at one place in the source cost.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Traffic {
    /// How often a warp made one.
    pub requests: u64,
    /// The sectors or passes that they took.
    pub cost: u64,
    /// The fewest that could hold the same bytes.
    pub ideal: u64,
}

/// How well each access of some launches coalesces, or spreads over the banks. It prints as a table.
#[derive(Clone, Debug, Default)]
pub struct Profile {
    pub(crate) sites: BTreeMap<(Memory, Site), Traffic>,
}

impl Profile {
    /// Each place that used `memory`.
    pub fn sites(&self, memory: Memory) -> impl Iterator<Item = (Site, Traffic)> {
        self.sites
            .iter()
            .filter(move |((of, _), _)| *of == memory)
            .map(|(&(_, site), &traffic)| (site, traffic))
    }

    /// The greatest cost of any such place, over its ideal. 1 is perfect.
    pub fn worst(&self, memory: Memory) -> f64 {
        self.sites(memory)
            .map(|(_, traffic)| traffic.cost as f64 / traffic.ideal as f64)
            .fold(1.0, f64::max)
    }
}

impl fmt::Display for Profile {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for (&(memory, site), &Traffic { requests, cost, ideal }) in &self.sites {
            let unit = if memory == Memory::Global { "sectors" } else { "bank passes" };
            let [cost, ideal] = [cost, ideal].map(|total| total as f64 / requests as f64);
            writeln!(
                f,
                "{site}: {requests} requests of {cost:.1} {unit}, where {ideal:.1} would do"
            )?;
        }
        Ok(())
    }
}

thread_local! {
    static COLLECTING: RefCell<Option<Arc<Mutex<Profile>>>> = const { RefCell::new(None) };
}

/// Runs `work`, and counts the accesses of each launch that it makes on the CPU executor from this thread.
///
/// The `n`th access of each lane at one place, since the last barrier, counts as one request of their warp.
pub fn profile<R>(work: impl FnOnce() -> R) -> (R, Profile) {
    struct Restore(Option<Arc<Mutex<Profile>>>);
    impl Drop for Restore {
        fn drop(&mut self) {
            COLLECTING.set(self.0.take());
        }
    }
    let profile = Arc::default();
    let _restore = Restore(COLLECTING.replace(Some(Arc::clone(&profile))));
    let result = work();
    (result, core::mem::take(&mut profile.lock().unwrap_or_else(PoisonError::into_inner)))
}

pub(super) fn collecting() -> Option<Arc<Mutex<Profile>>> {
    COLLECTING.with_borrow(Clone::clone)
}
