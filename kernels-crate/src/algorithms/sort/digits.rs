//! The first step of a [long](super::long) sort: a histogram of the digits of all passes.
//!
//! A pass only permutes a segment, so the counts of its digits can be taken before any pass, as in Onesweep (Adinets
//! and Merrill, 2022). That reads each key once.

use super::SortInput;
use super::long::{Control, DigitCounts, SweepSizes, TileStatuses};
use crate::algorithms::schedule::{SegmentTile, own_share};
use crate::collective::{DIGITS, Striped, thread_afresh};
use crate::element::{Element, Native, Rank};
use crate::instances;
use crate::tuning::card::Card;
use crate::tuning::sort::digits::{ITEMS, THREADS, copies};
use crate::tuning::sort::long::{BLOCKS, MAX_TILE_LEN};
use core::marker::PhantomData;
use core::ops::Range;
use cuda_device::atomic::DeviceAtomicU64;
use cuda_device::ext::{LaunchConfig, Region, Vector, handle};
use cuda_device::{kernel, launch_bounds, launch_contract, thread, warp};

/// A counter has 16 bits, and gets at most a lane's share of each tile. So it lasts for this many tiles.
const TILES_PER_FLUSH: usize = u16::MAX as usize / (MAX_TILE_LEN / 32);

/// The launch of [`count_digits`]. It has no more blocks than the card holds at once, since each must flush its counts.
pub fn config(sizes: &SweepSizes, key_size: usize, card: Card) -> LaunchConfig {
    let shared_bytes = 4 * counter_words(key_size);
    let blocks = sizes.blocks.min(card.processors * card.resident_blocks(shared_bytes));
    LaunchConfig::new(blocks, THREADS).with_shared_bytes(shared_bytes)
}

/// The words of a block's [`SharedCounts`].
const fn counter_words(key_size: usize) -> usize {
    key_size.div_ceil(2) * DIGITS * copies(key_size)
}

/// Adds each long segment's counts to `control`, and clears the `statuses` of its tiles.
///
/// # Safety
/// The input is valid. Its [`SweepSizes`] give the launch, `tile_bits` and the lengths of the scratch.
#[kernel]
#[handle(instances::widths!())]
#[launch_bounds(THREADS, BLOCKS)]
#[launch_contract(domain = 1, block = (THREADS, 1, 1), dynamic_shared = 4 * counter_words(size_of::<K>()))]
pub unsafe fn count_digits<K: Element>(
    input: SortInput<K>,
    tile_bits: u32,
    control: &[DeviceAtomicU64],
    statuses: &[DeviceAtomicU64],
) {
    let schedule = input.schedule();
    let control = Control::new(control);
    let statuses = TileStatuses::new(statuses, tile_bits);
    let Range { start: mut next, end } = own_share(schedule.tiles(tile_bits));
    // Each round counts some tiles of one segment.
    while next < end {
        let segment = schedule.tile(tile_bits, next).segment();
        let flush_at = end.min(next + TILES_PER_FLUSH);
        // SAFETY: the whole block has the same tiles, and the contract gives it the shared memory.
        let mut counts = unsafe { SharedCounts::<K>::zeroed() };
        // SAFETY: a segment that has a tile has a first key, and this launch writes no key.
        let first_key = unsafe { input.keys.region().read(segment.start) };
        loop {
            let tile = schedule.tile(tile_bits, next);
            if (thread::threadIdx_x() as usize) < DIGITS {
                statuses.clear(&tile, thread::threadIdx_x() as usize);
            }
            // SAFETY: the schedule's tiles lie within the keys.
            unsafe { counts.add_tile(&input, &tile) };
            next += 1;
            if next == flush_at || tile.is_last() {
                break;
            }
        }
        let varying = counts.flush(control.counts::<K>(&segment), input.collation.rank(first_key));
        if warp::lane_id() == 0 && varying & !control.varying_bytes() != 0 {
            control.note_varying(varying);
        }
    }
}

/// A block's count of each digit in each byte, in shared memory.
///
/// Each lane has a copy in a bank of its own, so no keys can make lanes collide. To leave room for that, the counters
/// of two bytes of the key share a word.
struct SharedCounts<K> {
    words: Region<u32>,
    /// How many of the counted keys were padding, all of whose digits are the highest.
    padding: u32,
    keys: PhantomData<K>,
}

impl<K: Element> SharedCounts<K> {
    const COPIES: usize = copies(size_of::<K>());
    const WORDS: usize = counter_words(size_of::<K>());

    /// Clears the counts, between two barriers.
    ///
    /// # Safety
    /// The whole block calls this and then each method together. Its dynamic shared memory has room for the counts, and
    /// no other use.
    #[inline(always)]
    unsafe fn zeroed() -> Self {
        let vectors = Region::dynamic_shared().cast();
        let thread = thread_afresh() as usize;
        thread::sync_threads();
        for row in 0..Self::WORDS / 4 / THREADS {
            // SAFETY: each thread has its own vectors, between two barriers.
            unsafe { vectors.write(row * THREADS + thread, Vector::<u32>::ZERO) };
        }
        thread::sync_threads();
        Self { words: vectors.cast(), padding: 0, keys: PhantomData }
    }

    /// # Safety
    /// The tile lies within the input's keys.
    #[inline(always)]
    unsafe fn add_tile(&mut self, input: &SortInput<K>, tile: &SegmentTile) {
        let items = if size_of::<K>() < 8 { ITEMS } else { ITEMS / 2 };
        let mut done = 0;
        while done < tile.len {
            let len = (tile.len - done).min((THREADS * items) as u32);
            let striped = Striped::<ITEMS>::in_groups(len, THREADS as u32, items, 4);
            let run = input.keys.region().skip(tile.start + done as usize);
            // SAFETY: the next `len` keys lie in the tile, and this launch writes no key.
            let keys = unsafe { striped.load(run, input.collation.padding()) };
            striped.each(|item| self.add(input.collation.rank(keys[item])));
            done += len;
            self.padding += striped.padding();
        }
    }

    #[inline(always)]
    fn add(&self, rank: Rank<K>) {
        for byte in 0..size_of::<K>() {
            let counter = byte / 2 * DIGITS + Self::digit(rank, byte);
            let copy = thread::threadIdx_x() as usize % Self::COPIES;
            // SAFETY: the word is in bounds, and until the flush every access is atomic.
            unsafe { self.words.fetch_add(counter * Self::COPIES + copy, 1 << (byte % 2 * 16)) };
        }
    }

    /// Adds the counts to those of the segment. It returns a bit for each byte in which this warp saw a digit that
    /// differs from that of `first`.
    #[inline(always)]
    fn flush(self, segment_counts: DigitCounts, first: Rank<K>) -> u32 {
        thread::sync_threads();
        let mut counter = thread_afresh() as usize;
        let mut varying = 0u32;
        while counter < Self::WORDS / Self::COPIES {
            let [low, high] = self.sum_copies(counter);
            let digit = counter % DIGITS;
            let padding = if digit == DIGITS - 1 { self.padding } else { 0 };
            for half in 0..size_of::<K>().min(2) {
                let byte = counter / DIGITS * 2 + half;
                let total = if half == 0 { low } else { high } - padding;
                if total != 0 {
                    segment_counts.add(byte, digit, total);
                    varying |= u32::from(digit != Self::digit(first, byte)) << byte;
                }
            }
            counter += THREADS;
        }
        (0..size_of::<K>()).map(|byte| u32::from(warp::any(varying & 1 << byte != 0)) << byte).sum()
    }

    /// The totals of the low halves and of the high halves of a word's copies.
    #[inline(always)]
    fn sum_copies(&self, counter: usize) -> [u32; 2] {
        let mut totals = [0; 2];
        for turn in 0..Self::COPIES {
            // Each lane starts at another copy, and so in another bank.
            let copy = ((counter / (32 / Self::COPIES)) % Self::COPIES) ^ turn;
            // SAFETY: the last addition came before the barrier of the flush.
            let word = unsafe { self.words.read(counter * Self::COPIES + copy) };
            totals = [totals[0] + (word & 0xffff), totals[1] + (word >> 16)];
        }
        totals
    }

    #[inline(always)]
    fn digit(rank: Rank<K>, byte: usize) -> usize {
        (rank >> (8 * byte as u32)).to::<u8>().into()
    }
}
