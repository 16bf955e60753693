//! Asynchronous copies, and the barriers in shared memory that can wait for them.
//!
//! A copy is made at once, and only the checker treats it as under way. A barrier's state is kept by its block, under its
//! address.

use super::block::{note_atomic, with_block};
use super::checker::{self, Knowledge};

pub(super) struct Phases {
    /// The arrivals that end a phase, and those that the current one still lacks.
    expected: u32,
    missing: u32,
    ended: u64,
    /// For the checker: what the arrivals of the current phase knew, and those of the last.
    arrived: Knowledge,
    published: Knowledge,
}

pub unsafe fn copy<const BYTES: usize, const USES_L1: bool>(
    to: *mut u8,
    from: *const u8,
    len: u32,
) {
    let len = len as usize;
    assert!(len <= BYTES, "a copy of {BYTES} bytes cannot read {len}");
    let is_aligned =
        to.addr().is_multiple_of(BYTES) && (len == 0 || from.addr().is_multiple_of(BYTES));
    assert!(is_aligned, "a copy of {BYTES} bytes must be aligned to that size");
    // SAFETY: the caller gives a whole target and `len` bytes of source, which do not overlap.
    unsafe {
        to.write_bytes(0, BYTES);
        to.copy_from_nonoverlapping(from, len);
    }
}

pub fn commit_group() {
    checker::commit_copies();
}

pub fn wait_for_groups(pending: u32) {
    checker::wait_for_groups(pending.min(7) as usize);
}

#[track_caller]
pub unsafe fn init_barrier(barrier: *mut u64, arrivals: u32) {
    assert!((1..1 << 20).contains(&arrivals), "a barrier cannot expect {arrivals} arrivals");
    let phases =
        Phases { expected: arrivals, missing: arrivals, ended: 0, arrived: None, published: None };
    with_block(|block| block.barriers.borrow_mut().insert(barrier.addr(), phases));
}

#[track_caller]
pub unsafe fn arrive(barrier: *mut u64) -> u64 {
    // A thread that waits for this one may get its turn here.
    note_atomic(true);
    with_phases(barrier, |phases| phases.arrive(true))
}

#[track_caller]
pub unsafe fn arrive_after_copies<const IS_EXPECTED: bool>(barrier: *mut u64) {
    checker::wait_for_copies();
    with_phases(barrier, |phases| phases.arrive(IS_EXPECTED));
}

#[track_caller]
pub unsafe fn has_ended(barrier: *mut u64, token: u64) -> bool {
    note_atomic(false);
    let (ended, published) = with_phases(barrier, |phases| (phases.ended, phases.published));
    if ended > token {
        checker::learn(published);
    }
    ended > token
}

#[track_caller]
pub unsafe fn end_barrier(barrier: *mut u64) {
    let phases = with_block(|block| block.barriers.borrow_mut().remove(&barrier.addr()));
    phases.expect(UNINITIALISED);
}

const UNINITIALISED: &str = "the barrier is not initialised";

#[track_caller]
fn with_phases<R>(barrier: *mut u64, step: impl FnOnce(&mut Phases) -> R) -> R {
    with_block(|block| block.barriers.borrow_mut().get_mut(&barrier.addr()).map(step))
        .expect(UNINITIALISED)
}

impl Phases {
    /// Returns the number of the phase in which the thread arrived.
    fn arrive(&mut self, is_expected: bool) -> u64 {
        let phase = self.ended;
        self.arrived = checker::publish(self.arrived);
        self.missing -= u32::from(is_expected);
        if self.missing == 0 {
            (self.missing, self.ended, self.published) = (self.expected, phase + 1, self.arrived);
        }
        phase
    }
}
