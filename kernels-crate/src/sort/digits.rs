//! The first step of a [long](super::long) sort: one read that counts the digits of all passes.

use super::Job;
use super::long::{BLOCKS, Control, Shape, Statuses};
use crate::collective::{DIGITS, Scratch, Striped, block, thread_afresh};
use crate::each_width;
use crate::element::{Element, Native, Rank, convert};
use core::marker::PhantomData;
use core::ops::Range;
use cuda_device::atomic::{DeviceAtomicU32, DeviceAtomicU64};
use cuda_device::ext::{LaunchConfig, Region, Vector, shared};
use cuda_device::{DisjointSlice, kernel, launch_bounds, launch_contract, thread, warp};

const THREADS: usize = 512;
/// The loads that each thread has in flight.
const ITEMS: usize = 16;
/// No counter gets more than 512 keys from a tile, so 16 bits last this long.
const TILES_PER_FLUSH: usize = 127;

/// The launch of [`count_digits`].
pub fn config<K: Element>(shape: &Shape) -> LaunchConfig {
    LaunchConfig::new(shape.blocks, THREADS).with_shared_bytes(4 * Counters::<K>::WORDS)
}

/// Adds each long segment's counts to `control`, and clears the `statuses` of its tiles.
///
/// # Safety
/// The launch is the [`config`] of the job's [`Shape`], which gives the lengths of the scratch too.
/// `keys` suits the job. For ragged segments, `lists` are [theirs](crate::segments::list_segments).
#[kernel(each_width!())]
#[launch_bounds(THREADS, BLOCKS)]
#[launch_contract(domain = 1, block = (THREADS, 1, 1), dynamic_shared = 4 * Counters::<K>::WORDS)]
pub unsafe fn count_digits<K: Element>(
    job: Job,
    shape: Shape,
    keys: &[K],
    offsets: &[u32],
    count: &[u64],
    status: &[DeviceAtomicU32],
    lists: &[u64],
    control: &[DeviceAtomicU64],
    statuses: &[DeviceAtomicU64],
) {
    let work = job.work(offsets, count, status, lists);
    let (keys, control) = (Region::from(keys), Control::new(control));
    let Range { start: mut next, end } = own_share(work.tiles(shape.tile_bits as u32));
    while next < end {
        let (segment, mut padding) = (work.tile(shape.tile_bits as u32, next).segment(), 0);
        let last = end.min(next + TILES_PER_FLUSH);
        // SAFETY: the contract gives the counters room, and the tiles lie within the keys.
        unsafe {
            let (counters, first) = (Counters::<K>::new(), keys.read(segment.start));
            loop {
                let tile = work.tile(shape.tile_bits as u32, next);
                if (thread::threadIdx_x() as usize) < DIGITS {
                    Statuses::new(statuses, shape).clear(&tile, thread::threadIdx_x() as usize);
                }
                let mut done = 0;
                while done < tile.len {
                    let items = if size_of::<K>() < 8 { ITEMS } else { ITEMS / 2 };
                    let len = (tile.len - done).min((THREADS * items) as u32);
                    let layout = Striped::<ITEMS>::new(len, THREADS as u32).at_most(items);
                    let mine =
                        layout.load(keys.skip(tile.start + done as usize), job.collation.padding());
                    layout.each(|item| counters.add(job.collation.rank(mine[item])));
                    (done, padding) = (done + len, padding + layout.padding());
                }
                next += 1;
                if next == last || tile.is_last() {
                    break;
                }
            }
            counters.flush(control, &segment, job.collation.rank(first), padding);
        }
    }
}

/// This block's run of the numbers below `end`.
#[inline(always)]
fn own_share(end: usize) -> Range<usize> {
    let share = end.div_ceil(thread::gridDim_x().max(1) as usize);
    let start = thread::blockIdx_x() as usize * share;
    start..end.min(start + share)
}

/// A block's counts. Each lane has a copy in a bank of its own, so no keys make lanes collide. To leave
/// room for that, two bytes of the key share a word, and with 8 bytes two lanes share a copy.
struct Counters<K>(Region<u32>, PhantomData<K>);

impl<K: Element> Counters<K> {
    const PAIRS: usize = size_of::<K>().div_ceil(2);
    const COPIES: usize = if size_of::<K>() < 8 { 32 } else { 16 };
    const WORDS: usize = Self::PAIRS * DIGITS * Self::COPIES;

    /// Zeros, behind a barrier.
    #[inline(always)]
    unsafe fn new() -> Self {
        let (vectors, thread) = (Region::dynamic_shared().cast(), thread_afresh() as usize);
        thread::sync_threads();
        for row in 0..Self::WORDS / 4 / THREADS {
            // SAFETY: each thread has its own vectors, between two barriers.
            unsafe { vectors.write(row * THREADS + thread, Vector::<u32>::ZERO) };
        }
        thread::sync_threads();
        Self(vectors.cast(), PhantomData)
    }

    #[inline(always)]
    unsafe fn add(&self, rank: Rank<K>) {
        for byte in 0..size_of::<K>() {
            let counter = byte / 2 * DIGITS + Self::digit(rank, byte);
            let copy = thread::threadIdx_x() as usize % Self::COPIES;
            // SAFETY: until the flush, every access is atomic.
            unsafe { self.0.fetch_add(counter * Self::COPIES + copy, 1 << (byte % 2 * 16)) };
        }
    }

    /// Adds the counts, less those of the `padding`, to the segment's. A byte varies if any key's digit
    /// differs from that of the segment's `first`.
    #[inline(always)]
    unsafe fn flush(self, control: Control, segment: &Range<usize>, first: Rank<K>, padding: u32) {
        thread::sync_threads();
        let (mut counter, mut varying) = (thread_afresh() as usize, 0u32);
        while counter < Self::PAIRS * DIGITS {
            let mut totals = [0; 2];
            for turn in 0..Self::COPIES {
                // Each lane starts at another copy, and so in another bank.
                let copy = ((counter / (32 / Self::COPIES)) % Self::COPIES) ^ turn;
                // SAFETY: the last write was before the barrier.
                let word = unsafe { self.0.read(counter * Self::COPIES + copy) };
                totals = [totals[0] + (word & 0xffff), totals[1] + (word >> 16)];
            }
            for half in 0..size_of::<K>().min(2) {
                let (byte, digit) = (counter / DIGITS * 2 + half, counter % DIGITS);
                let total = if half == 0 { totals[0] } else { totals[1] }
                    - if digit == DIGITS - 1 { padding } else { 0 };
                if total != 0 {
                    control.counts::<K>(segment).add(byte, digit, total);
                    varying |= u32::from(digit != Self::digit(first, byte)) << byte;
                }
            }
            counter += THREADS;
        }
        let varies = |byte: usize| u32::from(warp::any(varying & 1 << byte != 0)) << byte;
        let varying: u32 = (0..size_of::<K>()).map(varies).sum();
        if warp::lane_id() == 0 && varying & !control.varying_bytes() != 0 {
            control.note_varying(varying);
        }
    }

    #[inline(always)]
    fn digit(rank: Rank<K>, byte: usize) -> usize {
        (rank >> (8 * byte as u32)).to::<u8>().into()
    }
}

/// The launch of [`spell_out`].
pub fn spell_out_config(shape: &Shape) -> LaunchConfig {
    LaunchConfig::new(shape.blocks, THREADS)
}

/// Sorts each long segment of bytes that have no values. Their counts say all, so it reads no key.
///
/// # Safety
/// It follows [`count_digits`], with the same arguments, and `out` suits the job.
#[kernel]
#[launch_contract(domain = 1, block = (THREADS, 1, 1))]
pub unsafe fn spell_out(
    job: Job,
    shape: Shape,
    offsets: &[u32],
    count: &[u64],
    lists: &[u64],
    control: &[DeviceAtomicU64],
    out: DisjointSlice<u8>,
) {
    let work = job.work(offsets, count, &[], lists);
    let (out, ends, thread) =
        (Region::from(out), shared![u64; DIGITS], thread::threadIdx_x() as usize);
    let (share, mut digit) = (own_share(work.tiles(shape.tile_bits as u32)), 0);
    for next in share.clone() {
        let tile = work.tile(shape.tile_bits as u32, next);
        let (segment, start, len) = (tile.segment(), tile.start, tile.len);
        if next == share.start || tile.is_first() {
            let counts = Control::new(control).counts::<u8>(&segment);
            let count = if thread < DIGITS { counts.get(0, thread) } else { 0 };
            // SAFETY: nothing else uses this memory, and the whole block has the same tile.
            let mut shared = unsafe { Scratch::new(shared![u64; 32]) };
            let end =
                block::inclusive_scan::<u64, THREADS>(&mut shared, count, 0, u64::wrapping_add);
            if thread < DIGITS {
                // SAFETY: each digit has one thread, between the scan's barrier and the next.
                unsafe { ends.write(thread, segment.start as u64 + end) };
            }
            thread::sync_threads();
            digit = 0;
        }
        for position in (start + thread..start + len as usize).step_by(THREADS) {
            // SAFETY: the last digit ends with the segment, and each thread has its own positions.
            unsafe {
                while ends.read(digit) <= position as u64 {
                    digit += 1;
                }
                out.write(position, convert(job.collation.rank_of_integer::<u8>(digit as u32)));
            }
        }
    }
}
