//! Collectives of one block. Each warp first works on its own values, and the warps then exchange
//! their totals through shared memory.

use super::{Combine, Monoid, Prefix, Scanned, Scratch, pairwise, warp};
use bytemuck::Pod;
use cuda_device::ext::shuffle_xor_value;
use cuda_device::thread;

/// Combines the values of a block of `THREADS` threads, in thread order. Thread 0 gets the total.
///
/// Each warp reduces its own values, and the first warp then reduces the warps' totals.
///
/// ```
/// # use cuda_device::ext::{Executor, LaunchConfig, shared};
/// # use cuda_device::{DisjointSlice, kernel, launch_contract, thread};
/// use warpwright_kernels::collective::{Scratch, block};
///
/// #[kernel]
/// #[launch_contract(domain = 1, block = (64, 1, 1))]
/// fn sum_threads(mut out: DisjointSlice<u32>) {
///     // SAFETY: nothing else uses this memory, and every thread makes the same calls on it.
///     let mut scratch = unsafe { Scratch::new(shared![u32; 32]) };
///     let value = thread::threadIdx_x();
///     if let Some(sum) = block::reduce::<_, 64>(&mut scratch, value, |a, b| a + b) {
///         *out.get_mut(thread::index_1d()).unwrap() = sum;
///     }
/// }
///
/// let mut sum = vec![0];
/// sum_threads(&Executor::new().checked(), LaunchConfig::new(1, 64), &mut sum)?;
/// assert_eq!(sum[0], (0..64).sum());
/// # Ok::<(), cuda_device::ext::LaunchError>(())
/// ```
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
        // SAFETY: only this lane writes the warp's slot, and the last barrier of the previous
        // collective ended all reads of it.
        unsafe { warp_totals.write(warp as usize, warp_total) };
    }
    thread::sync_threads();
    // SAFETY: each of the first `warps` slots was written before the barrier above, and is not
    // written again until after the barrier below.
    let warp_total = (thread < warps).then(|| unsafe { warp_totals.read(thread as usize) });
    thread::sync_threads();

    let total = warp::reduce(warp_total?, warps, &combine);
    (thread == 0).then_some(total)
}

/// Returns the total of the values up to and including this thread's, in a block of `THREADS`
/// threads.
///
/// ```
/// # use cuda_device::ext::{Executor, LaunchConfig, shared};
/// # use cuda_device::{DisjointSlice, kernel, launch_contract, thread};
/// use warpwright_kernels::collective::{Scratch, block};
///
/// #[kernel]
/// #[launch_contract(domain = 1, block = (64, 1, 1))]
/// fn running_sums(mut out: DisjointSlice<u32>) {
///     // SAFETY: nothing else uses this memory, and every thread makes the same calls on it.
///     let mut scratch = unsafe { Scratch::new(shared![u32; 32]) };
///     let sum = block::inclusive_scan::<_, 64>(&mut scratch, 2, 0, |a, b| a + b);
///     *out.get_mut(thread::index_1d()).unwrap() = sum;
/// }
///
/// let mut sums = vec![0; 64];
/// running_sums(&Executor::new().checked(), LaunchConfig::new(1, 64), &mut sums)?;
/// assert!(sums.into_iter().eq((2..=128).step_by(2)));
/// # Ok::<(), cuda_device::ext::LaunchError>(())
/// ```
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

/// Returns the total of the earlier threads' values, and the total of all threads' values, in a
/// block of `THREADS` threads.
///
/// ```
/// # use cuda_device::ext::{Executor, LaunchConfig, shared};
/// # use cuda_device::{DisjointSlice, kernel, launch_contract, thread};
/// use warpwright_kernels::collective::{Scratch, block};
///
/// #[kernel]
/// #[launch_contract(domain = 1, block = (64, 1, 1))]
/// fn offsets(mut out: DisjointSlice<[u32; 2]>) {
///     // SAFETY: nothing else uses this memory, and every thread makes the same calls on it.
///     let mut scratch = unsafe { Scratch::new(shared![u32; 32]) };
///     let scanned = block::exclusive_scan::<_, 64>(&mut scratch, 3, 0, |a, b| a + b);
///     *out.get_mut(thread::index_1d()).unwrap() = [scanned.before, scanned.total];
/// }
///
/// let mut found = vec![[0; 2]; 64];
/// offsets(&Executor::new().checked(), LaunchConfig::new(1, 64), &mut found)?;
/// assert_eq!(found[40], [120, 192]);
/// # Ok::<(), cuda_device::ext::LaunchError>(())
/// ```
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

/// Scans one total from each warp, which is the second phase of a block's scan. Returns the total
/// of the earlier warps, and the total of all warps. Lane 0 supplies each warp's `warp_total`.
///
/// ```
/// # use cuda_device::ext::{Executor, LaunchConfig, shared};
/// # use cuda_device::{DisjointSlice, kernel, launch_contract, thread};
/// use warpwright_kernels::collective::{Scratch, block};
///
/// #[kernel]
/// #[launch_contract(domain = 1, block = (96, 1, 1))]
/// fn warp_offsets(mut out: DisjointSlice<u32>) {
///     // SAFETY: nothing else uses this memory, and every thread makes the same calls on it.
///     let mut scratch = unsafe { Scratch::new(shared![u32; 32]) };
///     let scanned = block::scan_warps::<_, 96>(&mut scratch, 10, 0, |a, b| a + b);
///     *out.get_mut(thread::index_1d()).unwrap() = scanned.before;
/// }
///
/// let mut offsets = vec![0; 96];
/// warp_offsets(&Executor::new().checked(), LaunchConfig::new(1, 96), &mut offsets)?;
/// assert_eq!(offsets, [[0; 32], [10; 32], [20; 32]].concat());
/// # Ok::<(), cuda_device::ext::LaunchError>(())
/// ```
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
        // SAFETY: only this lane writes the warp's slot, and the last barrier of the previous
        // collective ended all reads of it.
        unsafe { warp_totals.write(warp as usize, warp_total) };
    }
    thread::sync_threads();
    let (mut before, mut total) = (identity, identity);
    for other in 0..warps {
        if other == warp {
            before = total;
        }
        // SAFETY: each of the first `warps` slots was written before the barrier above, and is not
        // written again until after the barrier below.
        total = combine(total, unsafe { warp_totals.read(other as usize) });
    }
    thread::sync_threads();
    Scanned { before, total }
}

/// Scans the block in the order of a balanced tree. Returns this thread's [`Prefix`], and the total
/// of the block's values. `THREADS` must equal `2^LEVELS`, and be at least 32.
///
/// The lowest five levels of the tree lie within a warp, and use shuffles. At each higher level, a
/// thread computes its node's sibling from the warps' totals in shared memory.
///
/// ```
/// # use cuda_device::ext::{Executor, LaunchConfig, shared};
/// # use cuda_device::{DisjointSlice, kernel, launch_contract, thread};
/// use warpwright_kernels::collective::{Monoid, Scratch, block};
///
/// #[kernel]
/// #[launch_contract(domain = 1, block = (64, 1, 1))]
/// fn running_sums(mut out: DisjointSlice<f32>) {
///     // SAFETY: nothing else uses this memory, and every thread makes the same calls on it.
///     let mut scratch = unsafe { Scratch::new(shared![f32; 32]) };
///     let sum = Monoid { identity: 0.0, combine: |a: f32, b: f32| a + b, is_exact: false };
///     let (prefix, _total) = block::prefix::<_, _, 64, 6>(&mut scratch, 0.5, sum);
///     *out.get_mut(thread::index_1d()).unwrap() = prefix.apply(0.5);
/// }
///
/// let mut sums = vec![0.0; 64];
/// running_sums(&Executor::new().checked(), LaunchConfig::new(1, 64), &mut sums)?;
/// assert_eq!(sums[61..], [31.0, 31.5, 32.0]);
/// # Ok::<(), cuda_device::ext::LaunchError>(())
/// ```
#[inline(always)]
#[track_caller]
pub fn prefix<T: Pod, F: Combine<T>, const THREADS: usize, const LEVELS: usize>(
    scratch: &mut Scratch<T>,
    value: T,
    monoid: Monoid<T, F>,
) -> (Prefix<T, F, LEVELS>, T) {
    const { assert!(THREADS == 1 << LEVELS && LEVELS >= 5) };
    let Position { thread, warp, .. } = Position::new::<THREADS>();
    let warp_totals = scratch.slots();
    let climbed = Prefix::climb(monoid, thread, value, |level, total| {
        if level < 5 {
            return shuffle_xor_value(u32::MAX, total, 1 << level);
        }
        if level == 5 {
            if thread.is_multiple_of(32) {
                // SAFETY: only this lane writes the warp's slot, and the last barrier of the
                // previous collective ended all reads of it.
                unsafe { warp_totals.write(warp as usize, total) };
            }
            thread::sync_threads();
        }
        // The sibling at this level covers `warps` warps, starting at warp number `first`.
        let warps = 1 << (level - 5);
        let first = (warp as usize ^ warps) & !(warps - 1);
        // SAFETY: every warp's slot was written before the barrier at level 5, and is not written
        // again until after the barrier below.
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
    /// The number of lanes in this thread's warp. Only a block's last warp can have fewer than 32.
    pub lanes: u32,
}

impl Position {
    /// Finds this thread's position, and panics unless the block is a row of `THREADS` threads.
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
