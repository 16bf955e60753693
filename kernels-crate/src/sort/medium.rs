//! Segments that fit in one block, which reads and writes each once.
//!
//! A key takes only its first position along through the [`BlockSort`]. Values move once, at the end.

use super::{Cargo, Job, Keys, Pairs, Route, with_value_type};
use crate::collective::{BlockSort, Striped};
use crate::each_width;
use crate::element::{Element, convert};
use cuda_device::atomic::DeviceAtomicU32;
use cuda_device::ext::{self, LaunchConfig, Region};
use cuda_device::{DisjointSlice, kernel, launch_bounds, launch_contract, thread};

const MOST_THREADS: usize = 512;
const ITEMS: usize = 16;
/// The longest segment.
pub const MOST: usize = MOST_THREADS * ITEMS;

/// The launch for `segments` of up to `width` keys, on a device with this many multiprocessors.
pub fn config<K: Element, C: Cargo>(
    job: &Job,
    segments: usize,
    width: usize,
    processors: usize,
) -> LaunchConfig {
    // With few segments, more threads finish each one sooner.
    let items = if segments < 2 * processors { ITEMS / 4 } else { ITEMS };
    let threads = width.div_ceil(items).next_multiple_of(32).min(MOST_THREADS);
    let values = threads * ITEMS * job.value_size as usize;
    // Blocks that only find an empty list should be few.
    let most_blocks = if job.cut.is_ragged() { 4 * MOST_THREADS / threads } else { 1 << 12 };
    LaunchConfig::new(segments.min(processors * most_blocks), threads)
        .with_shared_bytes(BlockSort::<K, C::Tag, ITEMS>::bytes(threads).max(values))
}

/// Sorts each row, or each segment on `list`.
///
/// # Safety
/// The launch is the [`config`] for those segments, and the buffers suit the job. For ragged segments,
/// `lists` are [theirs](crate::segments::list_segments).
#[kernel(each_width!(Keys), each_width!(Pairs))]
// The looser bound allows 80 registers, and so a third block of 256 threads.
#[launch_bounds(if size_of::<K>() == 4 { 768 } else { MOST_THREADS }, 1)]
#[launch_contract(domain = 1, dynamic_shared_range = (1, 99 << 10))]
pub unsafe fn sort_medium<C: Cargo, K: Element>(
    job: Job,
    list: usize,
    keys: &[K],
    values: &[u8],
    offsets: &[u32],
    count: &[u64],
    status: &[DeviceAtomicU32],
    lists: &[u64],
    out_keys: DisjointSlice<K>,
    out_values: DisjointSlice<u8>,
) {
    let work = job.work(offsets, count, status, lists);
    let (keys, values) = (job.route(keys, out_keys), job.route(values, out_values));
    let (memory, threads) = (Region::dynamic_shared(), thread::blockDim_x().max(32));
    // SAFETY: the launch has whole warps, and room.
    let sorter = unsafe { BlockSort::<K, C::Tag, ITEMS>::new(&mut { memory }, threads) };

    let mut next = thread::blockIdx_x() as usize;
    while next < work.listed(list) {
        let segment = work.segment(list, next);
        if segment.is_empty() {
            return;
        }
        let layout = Striped::<ITEMS>::new(segment.len() as u32, threads);
        let keys = keys.skip(segment.start, segment.start);
        // SAFETY: the segment is this block's alone, and the sort's barriers part reads from writes.
        unsafe {
            let mut items = layout.load(keys.from, job.collation.padding());
            let mut tags = core::array::from_fn(|item| C::tag(layout.position(item)));
            let rank = |key| job.collation.rank(key);
            sorter.sort(layout, (&mut items, &mut tags), keys.from.read(0), rank);
            if job.writes_keys != 0 {
                store(layout, keys, |item| items[item]);
            }
            with_value_type!(if C::HAS_VALUES { job.value_size } else { 0 }, V => {
                let values = values.cast::<V>().skip(segment.start, segment.start);
                let source = |item| C::position(tags[item]);
                if size_of::<V>() >= 4 && job.has_positions != 0 {
                    store(layout, values, |item| convert(source(item) as u32));
                } else {
                    stage(values.from, memory.cast(), segment.len() as u32);
                    store(layout, values, |item| memory.cast().read(source(item)));
                }
            });
        }
        next += thread::gridDim_x() as usize;
    }
}

/// Copies `len` values to shared memory, where they are quick to read in any order.
#[inline(always)]
unsafe fn stage<V: Element>(values: Region<V>, staged: Region<V>, len: u32) {
    thread::sync_threads();
    let mut i = thread::threadIdx_x();
    while i < len {
        // SAFETY: the caller's; each thread has its own elements, between two barriers.
        unsafe { staged.copy_element_async(i as usize, values, i as usize) };
        i += thread::blockDim_x();
    }
    ext::wait_for_copies();
    thread::sync_threads();
}

#[inline(always)]
unsafe fn store<T: Element>(layout: Striped<ITEMS>, route: Route<T>, element: impl Fn(usize) -> T) {
    layout.each(|item| {
        if layout.is_present(item) {
            // SAFETY: the caller's; each thread has its own positions.
            unsafe { route.to.write(layout.position(item), element(item)) };
        }
    });
}
