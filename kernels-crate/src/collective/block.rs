//! Collectives of one block. Warps work on their own, and meet in shared memory.

use super::{Combine, Monoid, Prefix, Scanned, Scratch, pairwise, warp};
use bytemuck::Pod;
use cuda_device::ext::shuffle_xor_value;
use cuda_device::thread;

/// Combines the values of a block of `THREADS` threads, in thread order. Thread 0 gets the total.
///
/// Each warp reduces its own values, and the first warp then reduces the warps' totals.
#[inline(always)]
#[track_caller]
pub fn reduce<T: Pod, const THREADS: usize>(
    scratch: &mut Scratch<T>,
    value: T,
    combine: impl Fn(T, T) -> T,
) -> Option<T> {
    let Position { thread, warp, warps, lanes } = Position::new::<THREADS>();
    let warp_totals = scratch.slots();
    let warp_total = warp::reduce(value, lanes, &combine);
    if thread.is_multiple_of(32) {
        // SAFETY: each warp has its own slot, and an earlier call's reads ended at its last barrier.
        unsafe { warp_totals.write(warp as usize, warp_total) };
    }
    thread::sync_threads();
    // SAFETY: the first `warps` slots were written before the barrier.
    let warp_total = (thread < warps).then(|| unsafe { warp_totals.read(thread as usize) });
    thread::sync_threads();

    let total = warp::reduce(warp_total?, warps, &combine);
    (thread == 0).then_some(total)
}

/// The total of this thread's value and the earlier ones, in a block of `THREADS` threads.
#[inline(always)]
#[track_caller]
pub fn inclusive_scan<T: Pod, const THREADS: usize>(
    scratch: &mut Scratch<T>,
    value: T,
    identity: T,
    combine: impl Fn(T, T) -> T,
) -> T {
    combine(exclusive_scan::<T, THREADS>(scratch, value, identity, &combine).before, value)
}

/// The total of the earlier threads' values, and of all, in a block of `THREADS` threads.
#[inline(always)]
#[track_caller]
pub fn exclusive_scan<T: Pod, const THREADS: usize>(
    scratch: &mut Scratch<T>,
    value: T,
    identity: T,
    combine: impl Fn(T, T) -> T,
) -> Scanned<T> {
    let lanes = warp::exclusive_scan(value, Position::new::<THREADS>().lanes, identity, &combine);
    let warps = scan_warps::<T, THREADS>(scratch, lanes.total, identity, &combine);
    Scanned { before: combine(warps.before, lanes.before), total: warps.total }
}

/// The second half of a scan: the total of the earlier warps' totals, and of all.
#[inline(always)]
#[track_caller]
pub fn scan_warps<T: Pod, const THREADS: usize>(
    scratch: &mut Scratch<T>,
    warp_total: T,
    identity: T,
    combine: impl Fn(T, T) -> T,
) -> Scanned<T> {
    let Position { thread, warp, warps, .. } = Position::new::<THREADS>();
    let warp_totals = scratch.slots();
    if thread.is_multiple_of(32) {
        // SAFETY: each warp has its own slot, and an earlier call's reads ended at its last barrier.
        unsafe { warp_totals.write(warp as usize, warp_total) };
    }
    thread::sync_threads();
    let (mut before, mut total) = (identity, identity);
    for other in 0..warps {
        if other == warp {
            before = total;
        }
        // SAFETY: the first `warps` slots were written before the barrier.
        total = combine(total, unsafe { warp_totals.read(other as usize) });
    }
    thread::sync_threads();
    Scanned { before, total }
}

/// What lies before this thread's `value`, and the total of all, in a block of `THREADS` threads. Those are
/// `2^LEVELS`, and at least a warp.
///
/// The first five levels of the tree lie within a warp. Above them, a sibling is made of warps' totals.
#[inline(always)]
#[track_caller]
pub fn prefix<T: Pod, F: Combine<T>, const THREADS: usize, const LEVELS: usize>(
    scratch: &mut Scratch<T>,
    value: T,
    monoid: Monoid<T, F>,
) -> (Prefix<T, F, LEVELS>, T) {
    const { assert!(THREADS == 1 << LEVELS && LEVELS >= 5) };
    let (Position { thread, warp, .. }, warp_totals) =
        (Position::new::<THREADS>(), scratch.slots());
    let climbed = Prefix::climb(monoid, thread, value, |level, total| {
        if level < 5 {
            return shuffle_xor_value(u32::MAX, total, 1 << level);
        }
        if level == 5 {
            if thread.is_multiple_of(32) {
                // SAFETY: each warp has its own slot, and an earlier call's reads ended at its last barrier.
                unsafe { warp_totals.write(warp as usize, total) };
            }
            thread::sync_threads();
        }
        let warps = 1 << (level - 5);
        let first = (warp as usize ^ warps) & !(warps - 1);
        // SAFETY: every warp's slot was written before the barrier.
        pairwise(warps, |i| unsafe { warp_totals.read(first + i) }, monoid.combine)
    });
    thread::sync_threads();
    climbed
}

/// Where a thread is in its block.
pub(super) struct Position {
    pub thread: u32,
    pub warp: u32,
    pub warps: u32,
    /// How many lanes its warp has.
    pub lanes: u32,
}

impl Position {
    #[inline(always)]
    #[track_caller]
    pub fn new<const THREADS: usize>() -> Self {
        let threads = const {
            assert!(0 < THREADS && THREADS <= 1024, "a block has from 1 to 1,024 threads");
            THREADS as u32
        };
        let block = [thread::blockDim_x(), thread::blockDim_y(), thread::blockDim_z()];
        assert!(block[0] == threads && block[1] * block[2] == 1, "the block is not `THREADS` long");
        let thread = thread::threadIdx_x();
        let warp = thread / 32;
        let lanes = if threads.is_multiple_of(32) { 32 } else { (threads - 32 * warp).min(32) };
        Self { thread, warp, warps: threads.div_ceil(32), lanes }
    }
}
