//! Barriers in shared memory, at which arriving and waiting are two steps. A thread can work in between.
//!
//! A barrier goes through phases. Each ends when the expected number of threads have arrived, and a thread that has
//! waited for that sees all that they wrote before.

use crate::arch::transfers;
use crate::cooperative_groups::{ThreadGroup, this_thread_block};
use crate::thread::sync_threads;
use core::cell::UnsafeCell;
use core::marker::PhantomData;

/// The hardware's `mbarrier`. Declare it as `static mut NAME: Barrier = Barrier::UNINIT`, and each block has its own.
#[repr(C, align(8))]
pub struct Barrier(UnsafeCell<[u8; 8]>);

impl Barrier {
    /// The initialiser of the static.
    // `warpwright-build` moves a static that holds this text to shared memory.
    #[allow(clippy::declare_interior_mutable_const)]
    pub const UNINIT: Self = Self(UnsafeCell::new(*b"ww.mbarr"));
}

// SAFETY: any bits are eight bytes.
unsafe impl crate::shared::SharedValue for Barrier {
    const OBSERVES_ITSELF: bool = true;
}

/// Starts the first phase, and sets how many arrivals end each one.
///
/// # Safety
/// The barrier is in shared memory, and is not in use. `arrivals` is from 1 to 2^20 - 1. Other threads use it only after
/// a [`sync_threads`].
#[inline(always)]
#[track_caller]
pub unsafe fn mbarrier_init(barrier: *mut Barrier, arrivals: u32) {
    // SAFETY: the caller gives a barrier in shared memory that nothing else uses.
    unsafe { transfers::init_barrier(barrier.cast(), arrivals) }
}

/// Arrives, and returns a token that stands for the current phase.
///
/// # Safety
/// The barrier is initialised.
#[inline(always)]
#[track_caller]
pub unsafe fn mbarrier_arrive(barrier: *const Barrier) -> u64 {
    // SAFETY: the caller gives an initialised barrier.
    unsafe { transfers::arrive(barrier.cast_mut().cast()) }
}

/// Whether the phase of `token` has ended.
///
/// # Safety
/// The barrier is initialised, and the token is of its current phase or of the one before.
#[inline(always)]
#[track_caller]
pub unsafe fn mbarrier_test_wait(barrier: *const Barrier, token: u64) -> bool {
    // SAFETY: the caller gives an initialised barrier, and one of its tokens.
    unsafe { transfers::has_ended(barrier.cast_mut().cast(), token) }
}

/// Waits until the phase of `token` has ended.
///
/// # Safety
/// As for [`mbarrier_test_wait`].
#[inline(always)]
#[track_caller]
pub unsafe fn mbarrier_wait(barrier: *const Barrier, token: u64) {
    // SAFETY: the obligations of the two functions are the same.
    while !unsafe { mbarrier_test_wait(barrier, token) } {}
}

/// Arrives, and waits for the phase to end.
///
/// # Safety
/// The barrier is initialised.
#[inline(always)]
#[track_caller]
pub unsafe fn mbarrier_arrive_and_wait(barrier: *const Barrier) {
    // SAFETY: the caller gives an initialised barrier, and the token is of its current phase.
    unsafe { mbarrier_wait(barrier, mbarrier_arrive(barrier)) }
}

/// Ends the barrier's use, so that its memory can serve for something else.
///
/// # Safety
/// The barrier is initialised, and no thread uses it from now on.
#[inline(always)]
#[track_caller]
pub unsafe fn mbarrier_inval(barrier: *mut Barrier) {
    // SAFETY: the caller gives an initialised barrier that nothing else uses.
    unsafe { transfers::end_barrier(barrier.cast()) }
}

/// The state of a [`ManagedBarrier`] before its initialisation.
pub struct Uninit;
/// The state of a [`ManagedBarrier`] that is in use.
pub struct Ready;
/// The state of a [`ManagedBarrier`] after its use.
pub struct Invalidated;

/// The kind of a [`ManagedBarrier`] that has no special purpose. A kind only keeps two barriers from being mixed up.
pub struct GeneralBarrier;
/// The kind of a [`ManagedBarrier`] that waits for copies.
pub struct TmaBarrier;

/// The phase in which a thread arrived at a [`ManagedBarrier`].
#[derive(Clone, Copy)]
pub struct BarrierToken(u64);

/// A [`Barrier`] whose type says which `State` it is in. Every thread of the block holds one.
pub struct ManagedBarrier<State, Kind, const ID: usize = 0> {
    barrier: *mut Barrier,
    markers: PhantomData<(State, Kind)>,
}

impl<State, Kind, const ID: usize> ManagedBarrier<State, Kind, ID> {
    #[inline(always)]
    fn at(barrier: *mut Barrier) -> Self {
        Self { barrier, markers: PhantomData }
    }
}

impl<Kind, const ID: usize> ManagedBarrier<Uninit, Kind, ID> {
    /// Wraps the address of a `static mut`.
    #[inline(always)]
    pub fn from_static(barrier: *mut Barrier) -> Self {
        Self::at(barrier)
    }

    /// Has the block's first thread initialise the barrier, and waits for that.
    ///
    /// # Safety
    /// The whole block calls it, and the rest is as for [`mbarrier_init`]. Each later wait has a token of the current
    /// phase or of the one before.
    #[inline(always)]
    #[track_caller]
    pub unsafe fn init(self, arrivals: u32) -> ManagedBarrier<Ready, Kind, ID> {
        if this_thread_block().thread_rank() == 0 {
            // SAFETY: the caller vouches for the barrier, and the other threads wait below.
            unsafe { mbarrier_init(self.barrier, arrivals) };
        }
        sync_threads();
        ManagedBarrier::at(self.barrier)
    }
}

impl<Kind, const ID: usize> ManagedBarrier<Ready, Kind, ID> {
    /// The barrier's address.
    #[inline(always)]
    pub fn as_ptr(&self) -> *const Barrier {
        self.barrier
    }

    /// [Arrives](mbarrier_arrive).
    #[inline(always)]
    #[track_caller]
    pub fn arrive(&self) -> BarrierToken {
        // SAFETY: a barrier in this state is initialised.
        BarrierToken(unsafe { mbarrier_arrive(self.barrier) })
    }

    /// Whether the phase of `token` has ended.
    #[inline(always)]
    #[track_caller]
    pub fn test_wait(&self, token: BarrierToken) -> bool {
        // SAFETY: a barrier in this state is initialised, and the caller of `init` vouched for the tokens.
        unsafe { mbarrier_test_wait(self.barrier, token.0) }
    }

    /// Waits until the phase of `token` has ended.
    #[inline(always)]
    #[track_caller]
    pub fn wait(&self, token: BarrierToken) {
        while !self.test_wait(token) {}
    }

    /// Waits for the block, and has its first thread end the barrier's use.
    ///
    /// # Safety
    /// The whole block calls it, and no other handle to the barrier is used from now on.
    #[inline(always)]
    #[track_caller]
    pub unsafe fn inval(self) -> ManagedBarrier<Invalidated, Kind, ID> {
        sync_threads();
        if this_thread_block().thread_rank() == 0 {
            // SAFETY: the barrier is initialised, and every thread has given up its handle.
            unsafe { mbarrier_inval(self.barrier) };
        }
        ManagedBarrier::at(self.barrier)
    }
}
