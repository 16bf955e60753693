//! A selection by many blocks: a launch that counts for each byte of the keys, and one that writes.
//!
//! Each launch leaves a record for each row: the threshold that it counted by, and its counts. The next
//! one narrows the threshold from that record, in each of its blocks.

use super::candidates::{Candidates, Choice, ITEMS};
use super::threshold::Threshold;
use crate::collective::{self, DIGITS, Scratch, block, warp};
use crate::each_width;
use crate::element::Element;
use cuda_device::atomic::AtomicOrdering::Relaxed;
use cuda_device::atomic::{DeviceAtomicU32, DeviceAtomicU64};
use cuda_device::ext::{LaunchConfig, shared};
use cuda_device::{DisjointSlice, kernel, launch_bounds, launch_contract, thread};

const THREADS: usize = DIGITS;
const TILE: usize = THREADS * ITEMS;
/// The blocks that count, for each multiprocessor.
const BLOCKS: usize = 4;
const RECORD_WORDS: usize = DIGITS + 4;

/// The candidates that are ahead, and those that are level, since the start of the last row.
type LookBack<'a> = collective::LookBack<'a, [u64; 2], THREADS>;
/// In the first of those counts: a row starts among these tiles.
const STARTS_ROW: u64 = 1 << 63;

/// The words of all records, which must start as zeros.
pub fn records_len<K>(choice: &Choice) -> usize {
    choice.cut.segments * size_of::<K>() * RECORD_WORDS
}

/// The launch of [`count_level`], on a device with this many multiprocessors.
pub fn count_config(choice: &Choice, processors: usize) -> LaunchConfig {
    // A block's counters have 32 bits.
    let parts = (processors * BLOCKS).div_ceil(choice.cut.segments).max(choice.candidates() >> 31);
    LaunchConfig::new(choice.cut.segments * parts.min(tiles_in_row(choice)), THREADS)
}

/// The launch of [`choose_in_grid`], and the words of its look-back.
pub fn config<K>(choice: &Choice) -> (LaunchConfig, usize) {
    let tiles = choice.cut.segments * tiles_in_row(choice);
    (LaunchConfig::new(tiles, THREADS), LookBack::scratch_len(tiles, TILE * size_of::<K>()))
}

#[inline(always)]
fn tiles_in_row(choice: &Choice) -> usize {
    choice.candidates().div_ceil(TILE).max(1)
}

/// Makes record number `step` of each row.
#[kernel(each_width!())]
#[launch_bounds(THREADS, BLOCKS)]
#[launch_contract(domain = 1, block = (THREADS, 1, 1))]
pub fn count_level<K: Element>(
    choice: Choice,
    step: u32,
    keys: &[K],
    count: &[u64],
    status: &[DeviceAtomicU32],
    groups: &[u64],
    records: &[DeviceAtomicU64],
) {
    let thread = thread::threadIdx_x() as usize;
    let parts = (thread::gridDim_x() / (choice.cut.segments as u32).max(1)).max(1);
    let (row, part) =
        ((thread::blockIdx_x() / parts) as usize, (thread::blockIdx_x() % parts) as usize);
    let candidates = Candidates::new(&choice, row, (keys, count, status), groups);
    let (counters, mut ranks) =
        (shared![u32; DIGITS], candidates.ranks(part * TILE + thread * ITEMS));
    // SAFETY: each thread has its own, until the barrier in `resume`.
    unsafe { counters.write(thread, 0) };
    let threshold = resume::<K>(&choice, records, row, step as usize);

    let record = record::<K>(records, row, step as usize);
    if part == 0 && thread == 0 {
        record[DIGITS..]
            .iter()
            .zip(threshold.to_words())
            .for_each(|(to, word)| to.store(word, Relaxed));
    }
    if threshold.is_settled {
        return;
    }
    let mut tile = part;
    loop {
        // SAFETY: until the next barrier, every access is atomic.
        unsafe { threshold.count(&ranks, *counters) };
        tile += parts as usize;
        if tile >= tiles_in_row(&choice) {
            break;
        }
        ranks = candidates.ranks(tile * TILE + thread * ITEMS);
    }
    thread::sync_threads();
    // SAFETY: the last write was before the barrier.
    match unsafe { counters.read(thread) } {
        0 => {}
        count => _ = record[thread].fetch_add(count.into(), Relaxed),
    }
}

/// Writes the first `k` candidates of each row, and their indices, in order of index.
///
/// # Safety
/// It follows [`count_level`] for each step, with the same arguments. The launch is the [`config`] of the
/// choice, and `scratch` is a [look-back's](collective::LookBack::join). Each output has `k` for each
/// row, but `out_keys` may be empty.
#[kernel(each_width!())]
#[launch_bounds(THREADS, BLOCKS - 1)]
#[launch_contract(domain = 1, block = (THREADS, 1, 1))]
pub unsafe fn choose_in_grid<K: Element>(
    choice: Choice,
    keys: &[K],
    count: &[u64],
    groups: &[u64],
    records: &[DeviceAtomicU64],
    scratch: &[DeviceAtomicU64],
    out_keys: DisjointSlice<K>,
    out_indices: DisjointSlice<u32>,
) {
    // SAFETY: the caller gives a look-back's scratch.
    let look_back = unsafe {
        LookBack::join(scratch, thread::gridDim_x() as usize, TILE * size_of::<K>(), || {})
    };
    // SAFETY: nothing else uses either memory, and the whole block makes one call on each.
    let (mut in_block, mut in_grid) =
        unsafe { (Scratch::new(shared![u32; 32]), Scratch::new(shared![[u64; 2]; 32])) };
    let (row, tile) =
        (look_back.tile() / tiles_in_row(&choice), look_back.tile() % tiles_in_row(&choice));
    let candidates = Candidates::new(&choice, row, (keys, count, &[]), groups);
    let first = tile * TILE + thread::threadIdx_x() as usize * ITEMS;
    let ranks = candidates.ranks(first);
    let threshold = resume::<K>(&choice, records, row, size_of::<K>());

    let flags = threshold.compare(&ranks);
    let packed = flags[0].count_ones() << 16 | flags[1].count_ones();
    let threads = block::exclusive_scan::<_, THREADS>(&mut in_block, packed, 0, u32::wrapping_add);
    let unpack = |packed: u32, flag| [u64::from(packed >> 16) | flag, u64::from(packed & 0xffff)];
    let then =
        |a: [u64; 2], b: [u64; 2]| if b[0] >= STARTS_ROW { b } else { [a[0] + b[0], a[1] + b[1]] };
    let flag = if tile == 0 { STARTS_ROW } else { 0 };
    look_back.publish(unpack(threads.total, flag));
    let [ahead, level] =
        then(look_back.prefix(&mut in_grid, [0; 2], then), unpack(threads.before, flag));
    // SAFETY: the scans counted these flags.
    unsafe {
        candidates.write_chosen(
            (first, flags),
            (threshold, [ahead % STARTS_ROW, level]),
            (out_keys, out_indices),
        );
    }
}

#[inline(always)]
fn record<K>(records: &[DeviceAtomicU64], row: usize, step: usize) -> &[DeviceAtomicU64] {
    &records[(row * size_of::<K>() + step) * RECORD_WORDS..][..RECORD_WORDS]
}

/// The threshold after `steps` launches have counted. It has a barrier.
#[inline(always)]
fn resume<K: Element>(
    choice: &Choice,
    records: &[DeviceAtomicU64],
    row: usize,
    steps: usize,
) -> Threshold<K> {
    let (slot, lane) = (shared![[u64; 3]; 1], thread::threadIdx_x() as usize % 32);
    if warp::number() == 0 {
        let mut threshold = Threshold::<K>::new(choice.k);
        if let Some(last) = steps.checked_sub(1) {
            let word = |i: usize| record::<K>(records, row, last)[i].load(Relaxed);
            let counts = core::array::from_fn(|i| word(8 * lane + i));
            threshold = Threshold::from_words(core::array::from_fn(|i| word(DIGITS + i)));
            if !threshold.is_settled {
                threshold = threshold.narrow::<u64>(counts);
            }
        }
        if lane == 0 {
            // SAFETY: one thread writes, once.
            unsafe { slot.write(0, threshold.to_words()) };
        }
    }
    thread::sync_threads();
    // SAFETY: it was written before the barrier.
    Threshold::from_words(unsafe { slot.read(0) })
}
