//! Copies from global to shared memory that pass through no register. The thread goes on while they travel.
//!
//! A copy is over once its own thread has waited for it. Other threads then need a barrier before they read it.

use crate::arch::{self, Access};
use crate::barrier::Barrier;

macro_rules! copies {
    ($($whole:ident $filled:ident: $bytes:literal, $uses_l1:literal, $caches:literal;)*) => {$(
        #[doc = concat!("Starts to copy ", $bytes, " bytes, through ", $caches, ".")]
        ///
        /// # Safety
        /// `shared` and `global` are in those kinds of memory, and are valid for the copy and aligned to its size. Until
        /// it is over, nothing else uses the target or writes the source.
        #[inline(always)]
        #[track_caller]
        pub unsafe fn $whole(shared: *mut u32, global: *const u32) {
            // SAFETY: the caller vouches for all of the bytes.
            unsafe { $filled(shared, global.cast(), $bytes) }
        }

        #[doc = concat!("[`", stringify!($whole), "`], which reads only `len` bytes and writes zeros after them.")]
        ///
        /// # Safety
        /// As for that function, but only `len` bytes of the source need be valid. `len` is at most the copy's size.
        #[inline(always)]
        #[track_caller]
        pub unsafe fn $filled(shared: *mut u32, global: *const u8, len: u32) {
            arch::observe_bytes(global.addr(), len as usize, Access::Read);
            arch::observe_bytes(shared.addr(), $bytes, Access::Copy);
            // SAFETY: the caller vouches for both ranges, until its wait.
            unsafe { arch::transfers::copy::<$bytes, $uses_l1>(shared.cast(), global, len) }
        }
    )*};
}

copies! {
    cp_async_ca_4 cp_async_ca_zfill_4: 4, true, "both caches";
    cp_async_ca_8 cp_async_ca_zfill_8: 8, true, "both caches";
    cp_async_ca_16 cp_async_ca_zfill_16: 16, true, "both caches";
    cp_async_cg_16 cp_async_cg_zfill_16: 16, false, "the L2 cache alone";
}

/// Makes a group of the copies that this thread has started since its last group.
///
/// # Safety
/// It asks nothing. It is `unsafe` as the copies are.
#[inline(always)]
pub unsafe fn cp_async_commit_group() {
    arch::transfers::commit_group();
}

/// Waits for all of this thread's groups but the latest `pending`. More than 7 count as 7.
///
/// # Safety
/// It asks nothing. It is `unsafe` as the copies are.
#[inline(always)]
pub unsafe fn cp_async_wait_group(pending: u32) {
    arch::transfers::wait_for_groups(pending);
}

/// Waits for all of this thread's copies, in groups or not.
///
/// # Safety
/// It asks nothing. It is `unsafe` as the copies are.
#[inline(always)]
pub unsafe fn cp_async_wait_all() {
    arch::wait_for_copies();
}

/// Keeps the phase of `barrier` from ending until this thread's copies so far are over.
///
/// # Safety
/// The barrier is [initialised](crate::barrier::mbarrier_init).
#[inline(always)]
#[track_caller]
pub unsafe fn cp_async_mbarrier_arrive(barrier: *mut Barrier) {
    // SAFETY: the caller gives an initialised barrier.
    unsafe { arch::transfers::arrive_after_copies::<false>(barrier.cast()) }
}

/// [`cp_async_mbarrier_arrive`], which also counts as one of the arrivals that the barrier expects.
///
/// # Safety
/// As for that function.
#[inline(always)]
#[track_caller]
pub unsafe fn cp_async_mbarrier_arrive_noinc(barrier: *mut Barrier) {
    // SAFETY: the caller gives an initialised barrier.
    unsafe { arch::transfers::arrive_after_copies::<true>(barrier.cast()) }
}

// The compiler works out by itself that an address is in shared memory.
pub use {
    cp_async_mbarrier_arrive as cp_async_mbarrier_arrive_shared,
    cp_async_mbarrier_arrive_noinc as cp_async_mbarrier_arrive_noinc_shared,
};
