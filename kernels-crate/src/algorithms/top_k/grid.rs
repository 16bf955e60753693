//! A radix selection by many blocks: a launch that counts for each byte of the keys, and then one that writes.
//!
//! Each counting launch, or *step*, leaves a record for each segment: the threshold that it counted by, and its counts.
//! The next launch narrows the threshold from that record, in each of its blocks. Every launch reads the candidates
//! once, but the steps after a threshold has settled read next to nothing.

use super::block::MAX_LEN as MAX_BLOCK_LEN;
use super::candidates::Candidates;
use super::threshold::{Tally, Threshold};
use super::{Chosen, Listing, RadixSelect};
use crate::algorithms::schedule::own_share;
use crate::array::Shape;
use crate::collective::{DIGITS, LookBack, Scratch, block, warp};
use crate::element::Element;
use crate::instances;
use crate::tuning::top_k::{COUNTING_BLOCKS, ITEMS, WRITING_BLOCKS};
use bytemuck::Zeroable;
use core::ops::Range;
use cuda_device::atomic::AtomicOrdering::Relaxed;
use cuda_device::atomic::DeviceAtomicU64;
use cuda_device::ext::{LaunchConfig, handle, shared};
use cuda_device::{kernel, launch_bounds, launch_contract, thread};

/// A block has a thread for each digit.
const THREADS: usize = DIGITS;
/// The candidates that a block holds at once.
pub const TILE_LEN: usize = THREADS * ITEMS;
const TILE_BITS: u32 = TILE_LEN.ilog2();
/// A record has a count for each digit, and then a threshold.
const RECORD_WORDS: usize = DIGITS + 4;
/// A block's counters have 32 bits, so it is given at most about this many tiles.
const MAX_TILES_PER_BLOCK: usize = (1 << 31) / TILE_LEN;

/// A scan of the tiles' tallies, which starts anew with each segment.
type TallyLookBack<'a> = LookBack<'a, Tally, THREADS>;
/// This bit of a tally's `ahead` says that a segment starts among its tiles.
const STARTS_SEGMENT: u64 = 1 << 63;

/// The words of all records, which must start as zeros.
pub fn records_len(shape: Shape, key_size: usize) -> usize {
    let slots = if shape.is_ragged() { shape.len / MAX_BLOCK_LEN } else { shape.outer };
    slots * key_size * RECORD_WORDS
}

/// The tiles of a row that has this many candidates.
#[inline(always)]
pub fn tiles_in_row(candidates: usize) -> usize {
    candidates.div_ceil(TILE_LEN).max(1)
}

/// The launch of [`radix_count`] for some rows, or of [`radix_count_listed`] for one "row" of all the tiles.
pub fn count_config(rows: usize, tiles_in_row: usize, processors: usize) -> LaunchConfig {
    let blocks = (processors * COUNTING_BLOCKS)
        .div_ceil(rows)
        .max(tiles_in_row.div_ceil(MAX_TILES_PER_BLOCK));
    LaunchConfig::new(rows * blocks.min(tiles_in_row), THREADS)
}

/// The launch that writes the chosen keys of at most this many tiles, and the words of its look-back.
pub fn config(tiles: usize, key_size: usize) -> (LaunchConfig, usize) {
    (LaunchConfig::new(tiles, THREADS), TallyLookBack::scratch_len(tiles, TILE_LEN * key_size))
}

/// Makes each row's record of this `step`. The blocks of a row take its tiles in turn.
#[kernel]
#[handle(instances::widths!())]
#[launch_bounds(THREADS, COUNTING_BLOCKS)]
#[launch_contract(domain = 1, block = (THREADS, 1, 1))]
pub fn radix_count<K: Element>(select: RadixSelect<K>, step: u32, records: &[DeviceAtomicU64]) {
    let blocks_in_row = (thread::gridDim_x() / (select.layout.shape.outer as u32).max(1)).max(1);
    let row = (thread::blockIdx_x() / blocks_in_row) as usize;
    let tiles =
        (thread::blockIdx_x() % blocks_in_row) as usize..tiles_in_row(select.candidates_in_row());
    let records = Records { words: records, slot: row };
    count_tiles(&select.row(row), tiles, blocks_in_row as usize, records, step as usize);
}

/// [`radix_count`] for each long ragged segment. Each block takes a run of the listed tiles.
#[kernel]
#[handle(instances::widths!())]
#[launch_bounds(THREADS, COUNTING_BLOCKS - 1)]
#[launch_contract(domain = 1, block = (THREADS, 1, 1))]
pub fn radix_count_listed<K: Element>(
    select: RadixSelect<K>,
    listing: Listing,
    step: u32,
    records: &[DeviceAtomicU64],
) {
    let schedule = || listing.schedule(select.layout);
    let Range { start: mut next, end } = own_share(schedule().tiles(TILE_BITS));
    // Each round counts the block's tiles of one segment.
    while next < end {
        let tile = schedule().tile(TILE_BITS, next);
        let segment = tile.segment();
        let first = (tile.start - segment.start) / TILE_LEN;
        let tiles = first..segment.len().div_ceil(TILE_LEN).min(first + end - next);
        let records = Records::of_ragged(records, &segment);
        let candidates = select.ragged(schedule().tile_segment_number(next), segment);
        next += tiles.len();
        count_tiles(&candidates, tiles, 1, records, step as usize);
        thread::sync_threads();
    }
}

/// Adds the counts of every `stride`th of the `tiles` to the record of this `step`. There is at least one tile. The
/// whole block calls it, with a barrier between calls.
#[inline(always)]
fn count_tiles<K: Element>(
    candidates: &Candidates<K>,
    mut tiles: Range<usize>,
    stride: usize,
    records: Records,
    step: usize,
) {
    let thread = thread::threadIdx_x() as usize;
    let counters = shared![u32; DIGITS];
    // The first tile is loaded now, so that it travels while the threshold is narrowed.
    let mut ranks = candidates.ranks(tiles.start * TILE_LEN + thread * ITEMS);
    // SAFETY: each thread has its own counter, until the barrier in `threshold_after`.
    unsafe { counters.write(thread, 0) };
    let threshold = records.threshold_after::<K>(step, candidates.wanted);

    let record = records.get::<K>(step);
    if tiles.start == 0 && thread == 0 {
        record[DIGITS..]
            .iter()
            .zip(threshold.to_words())
            .for_each(|(to, word)| to.store(word, Relaxed));
    }
    if threshold.is_settled {
        return;
    }
    loop {
        // SAFETY: the threshold is not settled, and until the next barrier every access is atomic.
        unsafe { threshold.count(&ranks, *counters) };
        tiles.start += stride;
        if tiles.is_empty() {
            break;
        }
        ranks = candidates.ranks(tiles.start * TILE_LEN + thread * ITEMS);
    }
    thread::sync_threads();
    // SAFETY: the counting ended at the barrier.
    match unsafe { counters.read(thread) } {
        0 => {}
        count => _ = record[thread].fetch_add(count.into(), Relaxed),
    }
}

/// Writes the first `k` candidates of each row and their indices, in order of index.
///
/// # Safety
/// It follows a [`radix_count`] of the same selection and records for each byte of a key. The launch is the [`config`]
/// of the rows' tiles, `scratch` is a [look-back's](LookBack::join), and the outputs have `k` places for each row.
#[kernel]
#[handle(instances::widths!())]
#[launch_bounds(THREADS, WRITING_BLOCKS)]
#[launch_contract(domain = 1, block = (THREADS, 1, 1))]
pub unsafe fn radix_select_in_grid<K: Element>(
    select: RadixSelect<K>,
    records: &[DeviceAtomicU64],
    scratch: &[DeviceAtomicU64],
    out: Chosen<K>,
) {
    let tiles = thread::gridDim_x() as usize;
    // SAFETY: the scratch is a look-back's, and every block joins once.
    let look_back =
        unsafe { TallyLookBack::join(scratch, tiles, TILE_LEN * size_of::<K>(), || {}) };
    let tiles_in_row = tiles_in_row(select.candidates_in_row());
    let row = look_back.tile() / tiles_in_row;
    let records = Records { words: records, slot: row };
    // SAFETY: the records are complete, and the tiles of a row have adjacent tickets.
    unsafe {
        write_tile(&select.row(row), look_back.tile() % tiles_in_row, records, &look_back, &out)
    };
}

/// [`radix_select_in_grid`] for each long ragged segment.
///
/// # Safety
/// It follows a [`radix_count_listed`] of the same selection, listing and records for each byte of a key. The listing
/// is for the selection's layout, in tiles of [`TILE_LEN`], of segments that no block can hold. The launch is the
/// [`config`] of the most tiles that there can be, and the rest is as for rows.
#[kernel]
#[handle(instances::widths!())]
#[launch_bounds(THREADS, WRITING_BLOCKS)]
#[launch_contract(domain = 1, block = (THREADS, 1, 1))]
pub unsafe fn radix_select_listed_in_grid<K: Element>(
    select: RadixSelect<K>,
    listing: Listing,
    records: &[DeviceAtomicU64],
    scratch: &[DeviceAtomicU64],
    out: Chosen<K>,
) {
    let schedule = listing.schedule(select.layout);
    let tiles = schedule.tiles(TILE_BITS);
    if thread::blockIdx_x() as usize >= tiles {
        return;
    }
    // SAFETY: the scratch is a look-back's, and just as many blocks as there are tiles get here.
    let look_back =
        unsafe { TallyLookBack::join(scratch, tiles, TILE_LEN * size_of::<K>(), || {}) };
    let tile = schedule.tile(TILE_BITS, look_back.tile());
    let segment = tile.segment();
    let tile_in_segment = (tile.start - segment.start) / TILE_LEN;
    let records = Records::of_ragged(records, &segment);
    let candidates = select.ragged(schedule.tile_segment_number(look_back.tile()), segment);
    // SAFETY: the records are complete, and the tiles of a segment are adjacent on the list.
    unsafe { write_tile(&candidates, tile_in_segment, records, &look_back, &out) };
}

/// Writes the chosen candidates of one tile of a segment.
///
/// # Safety
/// The whole block calls it, once. The records of all steps are complete, the segment's earlier tiles have the tickets
/// just before this block's, and the outputs have `k` places for the segment.
#[inline(always)]
unsafe fn write_tile<K: Element>(
    candidates: &Candidates<K>,
    tile: usize,
    records: Records,
    look_back: &TallyLookBack,
    out: &Chosen<K>,
) {
    let first = tile * TILE_LEN + thread::threadIdx_x() as usize * ITEMS;
    let ranks = candidates.ranks(first);
    let threshold = records.threshold_after::<K>(size_of::<K>(), candidates.wanted);
    let standings = threshold.compare(&ranks);

    // SAFETY: nothing else uses this memory, and the whole block is here.
    let mut block_scratch = unsafe { Scratch::new(shared![u32; 32]) };
    // SAFETY: nothing else uses this memory either.
    let mut grid_scratch = unsafe { Scratch::new(shared![Tally; 32]) };
    let in_block = block::exclusive_scan::<_, THREADS>(
        &mut block_scratch,
        standings.packed_tally(),
        0,
        u32::wrapping_add,
    );
    let flagged = |packed| {
        let Tally { ahead, level } = Tally::unpack(packed);
        Tally { ahead: ahead | if tile == 0 { STARTS_SEGMENT } else { 0 }, level }
    };
    look_back.publish(flagged(in_block.total));
    let earlier_tiles = look_back.prefix(&mut grid_scratch, Tally::zeroed(), add_within_segment);
    let mut earlier = add_within_segment(earlier_tiles, flagged(in_block.before));
    earlier.ahead %= STARTS_SEGMENT;

    // SAFETY: the last step settled the threshold, and the two scans counted all earlier standings.
    unsafe { candidates.write_chosen(first, threshold, standings, earlier, out) };
}

/// The operator of a segmented scan: a tally that starts a segment forgets what came before it.
#[inline(always)]
fn add_within_segment(earlier: Tally, later: Tally) -> Tally {
    if later.ahead >= STARTS_SEGMENT {
        return later;
    }
    Tally { ahead: earlier.ahead + later.ahead, level: earlier.level + later.level }
}

/// One segment's records: one for each step.
#[derive(Clone, Copy)]
struct Records<'a> {
    /// The records of all segments.
    words: &'a [DeviceAtomicU64],
    /// The place of this segment's among them.
    slot: usize,
}

impl<'a> Records<'a> {
    /// Long segments are disjoint, so a segment's position over their least length names a slot that no other has.
    #[inline(always)]
    fn of_ragged(words: &'a [DeviceAtomicU64], segment: &Range<usize>) -> Self {
        Self { words, slot: segment.start / MAX_BLOCK_LEN }
    }

    #[inline(always)]
    fn get<K>(self, step: usize) -> &'a [DeviceAtomicU64] {
        &self.words[(self.slot * size_of::<K>() + step) * RECORD_WORDS..][..RECORD_WORDS]
    }

    /// The threshold after this many `steps` have counted. The whole block calls it, with a barrier between calls, and
    /// it has a barrier of its own.
    #[inline(always)]
    fn threshold_after<K: Element>(self, steps: usize, wanted: usize) -> Threshold<K> {
        let broadcast = shared![[u64; 3]; 1];
        let lane = thread::threadIdx_x() as usize % 32;
        if warp::number() == 0 {
            let mut threshold = Threshold::<K>::new(wanted);
            if let Some(last) = steps.checked_sub(1) {
                let word = |i: usize| self.get::<K>(last)[i].load(Relaxed);
                let counts = core::array::from_fn(|i| word(8 * lane + i));
                threshold = Threshold::from_words(core::array::from_fn(|i| word(DIGITS + i)));
                if !threshold.is_settled {
                    threshold = threshold.narrow::<u64>(counts);
                }
            }
            if lane == 0 {
                // SAFETY: one thread writes, and a barrier has passed since the last call's reads.
                unsafe { broadcast.write(0, threshold.to_words()) };
            }
        }
        thread::sync_threads();
        // SAFETY: the threshold was written before the barrier.
        Threshold::from_words(unsafe { broadcast.read(0) })
    }
}
