//! Kernels whose threads pass data to each other. Each has a fault, unless it is told that it `is_fixed`.
//!
//! Each is launched as two blocks of 64 threads, with an `input` that counts up from 0. With the fix, element `i` of `out`
//! ends up as `i + 1`. `flags` start as zeros.

#![allow(clippy::undocumented_unsafe_blocks, reason = "they are sound only with the fix")]

use cuda_device::async_copy::*;
use cuda_device::atomic::AtomicOrdering::{self, Acquire, Relaxed, Release};
use cuda_device::atomic::{BlockAtomicU32, DeviceAtomicU32};
use cuda_device::barrier::*;
use cuda_device::ext::{Region, shared};
use cuda_device::{DisjointSlice, SharedArray, fence, kernel, launch_contract, thread};

/// What each of these kernels has to work with.
#[derive(Clone, Copy)]
struct Thread<'a> {
    input: &'a [u32],
    out: Region<u32>,
    flags: &'a [DeviceAtomicU32],
    is_fixed: bool,
    /// Its number in the block, and in the grid.
    t: usize,
    i: usize,
}

macro_rules! kernels {
    ($($(#[$doc:meta])* $name:ident($thread:pat) $body:block)*) => {$(
        $(#[$doc])*
        ///
        /// # Safety
        /// The launch is as the module says. A GPU runs it only if it `is_fixed`.
        #[kernel]
        #[launch_contract(domain = 1, block = (64, 1, 1))]
        pub unsafe fn $name(is_fixed: bool, input: &[u32], flags: &[DeviceAtomicU32], out: DisjointSlice<u32>) {
            let (t, i) = (thread::threadIdx_x() as usize, thread::index_2d_col());
            let $thread = Thread { input, out: out.into(), flags, is_fixed, t, i };
            unsafe { $body }
        }
    )*};
}

impl Thread<'_> {
    /// `order` with the fix, and otherwise a relaxed one.
    #[inline(always)]
    fn fixed(self, order: AtomicOrdering) -> AtomicOrdering {
        if self.is_fixed { order } else { Relaxed }
    }

    /// The block that starts first writes half of `out` and calls `send`. The other calls `has_arrived` until it is true,
    /// and then makes its half from that one. One thread of each block does the calling.
    #[inline(always)]
    unsafe fn hand_over(self, sender_waits: bool, send: impl Fn(), has_arrived: impl Fn() -> bool) {
        let (Self { out, t, .. }, ticket) = (self, shared![u32; 1]);
        if t == 0 {
            unsafe { ticket.write(0, self.flags[1].fetch_add(1, Relaxed)) };
        }
        thread::sync_threads();
        if unsafe { ticket.read(0) } == 0 {
            unsafe { out.write(t, self.input[t] + 1) }; // hand_over
            if sender_waits {
                thread::sync_threads();
            }
            if t == 0 {
                send();
            }
        } else {
            while t == 0 && !has_arrived() {}
            thread::sync_threads();
            unsafe { out.write(64 + t, out.read(t) + 64) }; // hand_over
        }
    }

    /// Copies the input to shared memory, and waits at a barrier that expects so many `arrivals`. With the fix, it first
    /// calls `tell` with that barrier.
    #[inline(always)]
    unsafe fn copy_and_wait(self, arrivals: u32, tell: impl Fn(*mut Barrier)) {
        static mut BARRIER: Barrier = Barrier::UNINIT;
        static mut TILE: SharedArray<u32, 64, 16> = SharedArray::UNINIT;
        let Self { input, out, is_fixed, t, i, .. } = self;
        unsafe {
            let (tile, barrier) = (SharedArray::as_raw_mut_ptr(&raw mut TILE), &raw mut BARRIER);
            if t == 0 {
                mbarrier_init(barrier, arrivals);
            }
            thread::sync_threads();
            if t % 8 == 0 {
                cp_async_cg_16(tile.add(t), &input[i]); // copy_and_wait
            } else if t % 4 == 0 {
                cp_async_ca_16(tile.add(t), &input[i]); // copy_and_wait
            }
            if is_fixed {
                tell(barrier);
            }
            mbarrier_arrive_and_wait(barrier);
            out.write(i, TILE[t] + 1); // copy_and_wait
        }
    }
}

kernels! {
    /// No barrier lies between a write of global memory and another thread's update.
    threads_race(Thread { input, out, is_fixed, i, .. }) {
        out.write(i, input[i]); // threads_race
        if is_fixed {
            thread::sync_threads();
        }
        out.write(i ^ 63, out.read(i ^ 63) + 1); // threads_race
    }

    /// Both blocks write the same elements. No barrier could help.
    blocks_race(Thread { input, out, is_fixed, t, i, .. }) {
        thread::sync_threads();
        out.write(if is_fixed { i } else { t }, input[i] + 1); // blocks_race
        thread::sync_threads();
    }

    /// The flag is stored with no release.
    no_release(own) {
        let flag = &own.flags[0];
        own.hand_over(true, || flag.store(1, own.fixed(Release)), || flag.load(Acquire) == 1);
    }

    /// The flag is loaded with no acquire.
    no_acquire(own) {
        let flag = &own.flags[0];
        own.hand_over(true, || flag.store(1, Release), || flag.load(own.fixed(Acquire)) == 1);
    }

    /// One thread releases the flag before the rest of its block has written.
    early_release(own) {
        let flag = &own.flags[0];
        own.hand_over(own.is_fixed, || _ = flag.fetch_add(1, Release), || flag.load(Acquire) == 1);
    }

    /// The fence before the flag reaches only the sender's own block.
    narrow_fence(own) {
        let send = || {
            if own.is_fixed { fence::threadfence() } else { fence::threadfence_block() }
            own.flags[0].store(1, Relaxed);
        };
        let has_arrived = || {
            let flag = own.flags[0].load(Relaxed);
            fence::threadfence();
            flag == 1
        };
        own.hand_over(true, send, has_arrived);
    }

    /// Both blocks update a counter whose scope is one block.
    narrow_atomic(Thread { out, flags, is_fixed, i, .. }) {
        let counter = &flags[if is_fixed { i / 64 } else { 0 }];
        let counter = BlockAtomicU32::from_ptr(core::ptr::from_ref(counter).cast_mut().cast());
        counter.fetch_add(1, Relaxed); // narrow_atomic
        out.write(i, i as u32 + 1);
    }

    /// A lock in shared memory whose accesses are relaxed orders nothing.
    relaxed_lock(own) {
        static mut LOCK: SharedArray<BlockAtomicU32, 1> = SharedArray::UNINIT;
        let (Thread { out, t, i, .. }, last) = (own, own.i | 63);
        if t == 0 {
            LOCK[0].store(0, Relaxed);
        }
        out.write(i, i as u32 + 1 - if i == last { 2 } else { 0 });
        thread::sync_threads();
        // Only one lane of each warp takes the lock. A GPU may make its holder wait for the lanes that spin.
        if t % 32 == 0 {
            while LOCK[0].compare_exchange(0, 1, own.fixed(Acquire), Relaxed).is_err() {}
            out.write(last, out.read(last) + 1); // relaxed_lock
            LOCK[0].swap(0, own.fixed(Release));
        }
    }

    /// The wait leaves the group that is then read under way.
    group_not_waited_for(Thread { input, out, is_fixed, t, i, .. }) {
        static mut TILE: SharedArray<u32, 256, 16> = SharedArray::UNINIT;
        let own = SharedArray::as_raw_mut_ptr(&raw mut TILE).add(4 * t);
        cp_async_ca_4(own, &input[i]); // group_not_waited_for
        cp_async_commit_group();
        cp_async_ca_zfill_8(own.add(2), input.as_ptr().cast(), 5);
        cp_async_commit_group();
        cp_async_wait_group(if is_fixed { 1 } else { 2 });
        let first = TILE[4 * t]; // group_not_waited_for
        cp_async_wait_all();
        // The second copy has the first element, which is 0, and the low byte of the next.
        out.write(i, first + TILE[4 * t + 2] + TILE[4 * t + 3]);
    }

    /// A thread arrives at a barrier in shared memory, and reads on without waiting.
    arrival_alone(Thread { input, out, is_fixed, t, i, .. }) {
        static mut BARRIER: Barrier = Barrier::UNINIT;
        let (tile, barrier) = (shared![u32; 64], ManagedBarrier::<Uninit, GeneralBarrier>::from_static(&raw mut BARRIER));
        let (barrier, mut value) = (barrier.init(64), input[i]);
        // Each round takes two phases, and reverses the values.
        for _ in 0..2 {
            tile.write(t, value); // arrival_alone
            let token = barrier.arrive();
            if is_fixed {
                barrier.wait(token);
            }
            value = tile.read(63 - t); // arrival_alone
            mbarrier_arrive_and_wait(barrier.as_ptr());
        }
        barrier.inval();
        out.write(i, value + 1);
    }

    /// The barrier is not told of the copies, so its phase can end before them.
    copies_not_counted(own) {
        own.copy_and_wait(if own.is_fixed { 128 } else { 64 }, |barrier| cp_async_mbarrier_arrive_noinc(barrier));
    }

    /// The same fault. Its fix holds the phase open, and counts as no arrival.
    phase_not_held(own) {
        own.copy_and_wait(64, |barrier| cp_async_mbarrier_arrive(barrier));
    }
}
