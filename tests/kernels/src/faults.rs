//! A kernel for each finding of the checker. Each is launched as one block of 64 threads.

#![allow(clippy::undocumented_unsafe_blocks, reason = "they are not sound")]

use cuda_device::ext::{shared, wait_for_copies};
use cuda_device::{DisjointSlice, SharedArray, kernel, launch_contract, thread, warp};

macro_rules! faults {
    ($($(#[$doc:meta])* $name:ident($input:ident, $t:ident) $body:block)*) => {$(
        $(#[$doc])*
        ///
        /// # Safety
        /// None on a GPU: it has a fault.
        #[kernel]
        #[launch_contract(domain = 1, block = (64, 1, 1))]
        pub unsafe fn $name($input: &[u32], mut out: DisjointSlice<u32>) {
            let $t = thread::threadIdx_x() as usize;
            let result = $body;
            unsafe { *out.get_unchecked_mut($t) = result };
        }
    )*};
}

faults! {
    /// No barrier lies between the write and another warp's read.
    race(input, t) {
        static mut TILE: SharedArray<u32, 64> = SharedArray::UNINIT;
        unsafe { TILE[t] = input[t] }; // race: write
        unsafe { TILE[t % 32] } // race: read
    }

    /// A shuffle orders no memory.
    race_within_a_warp(input, t) {
        let tile = shared![u32; 64];
        unsafe { tile.write(t, input[t]) };
        warp::shuffle(input[t], 0) + unsafe { tile.read(t ^ 1) } // race_within_a_warp
    }

    /// No barrier lies between the reads and the next write.
    write_after_read(input, t) {
        let tile = shared![u32; 64];
        unsafe { tile.write(t, input[t]) };
        thread::sync_threads();
        let first = unsafe { tile.read(63 - t) }; // write_after_read
        unsafe { tile.write(t, first) };
        thread::sync_threads();
        unsafe { tile.read(t ^ 1) }
    }

    /// The barrier comes before the wait for the copy.
    copy_not_waited_for(input, t) {
        let tile = shared![u32; 64];
        unsafe { tile.copy_async(4 * t, &input[t]) };
        thread::sync_threads();
        wait_for_copies();
        unsafe { tile.read(63 - t) } // copy_not_waited_for
    }

    /// The last slot is never written.
    uninitialised(input, t) {
        static mut TILE: SharedArray<u32, 65> = SharedArray::UNINIT;
        unsafe { TILE[t] = input[t] };
        thread::sync_threads();
        unsafe { TILE[t + 1] } // uninitialised
    }

    /// The last thread writes past the end.
    out_of_bounds(input, t) {
        static mut TILE: SharedArray<u32, 64> = SharedArray::UNINIT;
        unsafe { TILE[t + t / 63 * 1000] = input[t] }; // out_of_bounds
        thread::sync_threads();
        unsafe { TILE[t / 2] }
    }

    /// Half of a warp skips the barrier.
    divergent_barrier(input, t) {
        if input[t] < 48 {
            thread::sync_threads(); // divergent_barrier
        }
        input[63 - t]
    }

    /// A lane takes part that the mask leaves out.
    lane_not_in_mask(input, t) {
        if input[t] <= 16 { warp::ballot_sync(0xffff, t != 3) } else { 0 } // lane_not_in_mask
    }

    /// The shuffle reads a lane that takes no part.
    source_not_in_mask(input, t) {
        if input[t] < 16 { warp::shuffle_sync(0xffff, input[t], 20) } else { 0 } // source_not_in_mask
    }
}
