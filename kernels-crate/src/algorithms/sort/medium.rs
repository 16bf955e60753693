//! Segments that fit in one block: a radix sort in shared memory, from the lowest byte up (Satish, Harris and
//! Garland, 2009).
//!
//! A key takes only its first position along through the passes, and the values move once, at the end. So each key
//! and each value is read once and written once.

use super::payload::with_value_type;
use super::{Keys, Pairs, Payload, Route, Sort, ValueSize};
use crate::collective::{BlockRank, BlockSort, Striped};
use crate::element::{Element, convert};
use crate::instances;
use crate::tuning::sort::medium::{
    BLOCKS_FOR_ROWS, FEW_ITEMS, ITEMS, MAX_THREADS, THREADS_FOR_LISTS, thread_bound,
};
use core::ops::Range;
use cuda_device::ext::{self, LaunchConfig, Region, handle};
use cuda_device::{kernel, launch_bounds, launch_contract, thread};

/// The longest segment.
pub const MAX_LEN: usize = MAX_THREADS * ITEMS;

/// The segments that one launch sorts.
#[derive(Clone, Copy)]
pub struct Workload {
    /// The most segments that there can be.
    pub segments: usize,
    /// The most keys in one of them.
    pub max_len: usize,
    /// Whether they are on a list, and so may be far fewer.
    pub is_listed: bool,
}

/// The launch of [`sort_medium`], on a device with this many multiprocessors.
pub fn config(
    work: Workload,
    key_size: usize,
    value_size: ValueSize,
    processors: usize,
) -> LaunchConfig {
    // With few segments, more threads finish each one sooner.
    let items = if work.segments < 2 * processors { FEW_ITEMS } else { ITEMS };
    let threads = work.max_len.div_ceil(items).next_multiple_of(32).min(MAX_THREADS);
    let blocks_per_processor =
        if work.is_listed { THREADS_FOR_LISTS / threads } else { BLOCKS_FOR_ROWS };

    // The values reuse the shared memory of the passes.
    let origin_size =
        if value_size == ValueSize::None { 0 } else { size_of::<<Pairs as Payload>::Origin>() };
    let pass_bytes = BlockRank::bytes(threads) + threads * ITEMS * (key_size + origin_size);
    LaunchConfig::new(work.segments.min(processors * blocks_per_processor), threads)
        .with_shared_bytes(pass_bytes.max(threads * ITEMS * value_size.bytes()))
}

/// Sorts each row, or each ragged segment on `list`.
///
/// # Safety
/// The sort is valid and has this payload, and the launch is the [`config`] for those segments.
#[kernel]
#[handle(instances::payloads_and_widths!())]
#[launch_bounds(thread_bound(size_of::<K>()), 1)]
#[launch_contract(domain = 1, dynamic_shared_range = (1, 99 << 10))]
pub unsafe fn sort_medium<P: Payload, K: Element>(sort: Sort<K>, list: usize) {
    let schedule = sort.input.schedule();
    let mut next = thread::blockIdx_x() as usize;
    while next < schedule.listed(list) {
        let segment = schedule.medium_segment(list, next);
        // Only a row past the count is empty, and so are all rows after it.
        if segment.is_empty() {
            return;
        }
        // SAFETY: the launch has room for the segment, which lies in the buffers and is this block's alone.
        unsafe { sort_segment::<P, K>(&sort, segment) };
        next += thread::gridDim_x() as usize;
    }
}

/// # Safety
/// The whole block calls it, and its launch has room for the segment. The segment is not empty, lies within the sort's
/// buffers, and is this block's alone.
#[inline(always)]
unsafe fn sort_segment<P: Payload, K: Element>(sort: &Sort<K>, segment: Range<usize>) {
    let collation = sort.input.collation;
    let keys = sort.key_route().skip(segment.start, segment.start);
    let striped = Striped::<ITEMS>::new(segment.len() as u32, threads());
    // SAFETY: the layout reads only the segment's keys, which nothing writes before the barriers of the passes.
    let mut items = unsafe { striped.load(keys.from, collation.padding()) };
    let mut origins = core::array::from_fn(|item| P::origin(striped.position(item)));
    // SAFETY: the segment is not empty, so it has a first key.
    let first = unsafe { keys.from.read(0) };
    // SAFETY: the block is whole warps, and the launch gives it the shared memory for these items.
    let sorter = unsafe { BlockSort::new(&mut Region::dynamic_shared(), threads()) };
    // SAFETY: the whole block is here with its own layout, and the memory has no other use until the sort ends.
    unsafe { sorter.sort(striped, (&mut items, &mut origins), first, |key| collation.rank(key)) };

    if sort.writes_keys() {
        // SAFETY: the keys have an output, and all were read before the barriers of the passes.
        unsafe { store(striped, keys, |item| items[item]) };
    }
    with_value_type!(if P::HAS_VALUES { sort.value_size } else { ValueSize::None }, V => {
        let values = sort.value_route().cast::<V>().skip(segment.start, segment.start);
        let origin = |item| P::position(origins[item]);
        if size_of::<V>() >= 4 && sort.values_are_positions() {
            // SAFETY: the route ends at the segment's values, which nothing reads.
            unsafe { store(striped, values, |item| convert(origin(item) as u32)) };
        } else {
            // SAFETY: the values have an input, and the passes are done with the shared memory.
            let staged = unsafe { stage(values.from, segment.len() as u32) };
            // SAFETY: each origin lies in the segment, all of whose values were staged before a barrier.
            unsafe { store(striped, values, |item| staged.read(origin(item))) };
        }
    });
}

/// The threads of the block. The floor tells the compiler that no division by them can fail.
#[inline(always)]
fn threads() -> u32 {
    thread::blockDim_x().max(32)
}

/// Copies `len` values to shared memory, where they are quick to read in any order. It starts and ends with a barrier.
///
/// # Safety
/// The whole block calls it. The values may be read, and the shared memory has room for them.
#[inline(always)]
unsafe fn stage<V: Element>(values: Region<V>, len: u32) -> Region<V> {
    let staged = Region::dynamic_shared().cast::<V>();
    thread::sync_threads();
    let mut i = thread::threadIdx_x();
    while i < len {
        // SAFETY: each thread copies its own elements, between two barriers.
        unsafe { staged.copy_element_async(i as usize, values, i as usize) };
        i += thread::blockDim_x();
    }
    ext::wait_for_copies();
    thread::sync_threads();
    staged
}

/// Writes `element(item)` to the position of each of this thread's items.
///
/// # Safety
/// The route ends at the segment's places, which no thread is still reading.
#[inline(always)]
unsafe fn store<T: Element>(
    striped: Striped<ITEMS>,
    route: Route<T>,
    element: impl Fn(usize) -> T,
) {
    striped.each(|item| {
        if striped.is_present(item) {
            // SAFETY: the position lies in the segment, and belongs to this thread.
            unsafe { route.to.write(striped.position(item), element(item)) };
        }
    });
}
