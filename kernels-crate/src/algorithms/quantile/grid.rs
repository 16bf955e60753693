//! Quantiles of long segments. Each step is a launch that counts, with a block for each tile, and a small one that
//! narrows. They meet in a record for each quantile of each segment.
//!
//! Once a bracket has a small share of the keys, each tile sets those aside as it counts them. Later steps read only
//! these *survivors*. A tile that had no room for all of its own reads its keys again.

use super::radix::{self, BINS, Bracket, DigitCounts, Extremes, OWN_BINS};
use super::{LIMITS, Neighbours, Problem};
use crate::array::Shape;
use crate::element::Element;
use crate::instances;
use crate::tuning::quantile::{MAX_BLOCK_LEN, SURVIVOR_ROOM, THREADS, TILE_LEN, tile_blocks};
use cuda_device::atomic::AtomicOrdering::Relaxed;
use cuda_device::atomic::DeviceAtomicU64;
use cuda_device::ext::{LaunchConfig, Slice, SliceMut, handle, shared};
use cuda_device::{kernel, launch_bounds, launch_contract, thread};

pub use radix::steps;

const TILE_BITS: u32 = TILE_LEN.ilog2();

/// The working memory of a selection.
#[repr(C)]
pub struct Workspace<K> {
    /// The [`records_len`] words of each quantile. They start as zeros.
    pub records: Slice<DeviceAtomicU64>,
    /// [`room`](Self::room) keys for each quantile of each tile.
    pub survivors: SliceMut<K>,
    /// How many survivors each quantile of each tile has, even if it has less room.
    pub survivor_counts: SliceMut<u32>,
    /// What [`survivor_room`] gave.
    pub room: u32,
}

/// The words of the records of one quantile.
pub fn records_len(shape: Shape, key_size: usize) -> usize {
    let slots = if shape.is_ragged() { shape.len / MAX_BLOCK_LEN } else { shape.outer };
    slots * (Record::FIELDS + bins(key_size))
}

/// The survivors that a tile can keep for each of so many quantiles. Narrow keys have too few steps to gain by them.
pub fn survivor_room(quantiles: usize, key_size: usize) -> usize {
    if steps(key_size) > 2 { SURVIVOR_ROOM / quantiles } else { 0 }
}

/// The most tiles that the long segments can have.
pub fn most_tiles(shape: Shape) -> usize {
    LIMITS.most_tiles(shape, TILE_LEN)
}

/// The launch of [`count_digits_in_tiles`]. All quantiles share the counts of the first step.
pub fn count_config(shape: Shape, quantiles: usize, step: u32) -> LaunchConfig {
    LaunchConfig::new(most_tiles(shape) * if step == 0 { 1 } else { quantiles }, THREADS)
}

/// The launch of [`narrow_brackets`]: a block for each row, or for each tile that may start a ragged segment.
pub fn narrow_config(shape: Shape) -> LaunchConfig {
    LaunchConfig::new(if shape.is_ragged() { most_tiles(shape) } else { shape.outer }, THREADS)
}

/// The bins that keys of this size can reach.
#[inline(always)]
const fn bins(key_size: usize) -> usize {
    if key_size == 1 { 256 } else { BINS }
}

/// Adds the counts of one tile, for one quantile, to their record.
///
/// # Safety
/// The problem and the workspace are as their fields say, and the launch is the [`count_config`] of this step. Each
/// earlier step has been counted and narrowed.
#[kernel]
#[handle(instances::widths!())]
#[launch_bounds(THREADS, tile_blocks(size_of::<K>()))]
#[launch_contract(domain = 1, block = (THREADS, 1, 1))]
pub unsafe fn count_digits_in_tiles<K: Element>(
    problem: Problem<K>,
    workspace: Workspace<K>,
    step: u32,
) {
    // The quantiles of a tile have adjacent blocks, and so find its keys in the cache. Odd steps start from the end,
    // which is what the cache still holds.
    let block = thread::blockIdx_x();
    let block = if step % 2 == 1 { thread::gridDim_x() - 1 - block } else { block };
    let quantiles = if step == 0 { 1 } else { problem.quantiles.max(1) };
    let (tile, quantile) = ((block / quantiles) as usize, block % quantiles);
    let schedule = problem.schedule();
    if tile >= schedule.tiles(TILE_BITS) {
        return;
    }
    let (segment, tile_in_segment) = schedule.locate(TILE_BITS, tile);
    let rest = &problem.keys_of(segment)[tile_in_segment * TILE_LEN..];
    let mut keys = &rest[..rest.len().min(TILE_LEN)];
    let record = Record::of(&problem, &workspace, segment, quantile);
    let (bracket, phase) = (record.bracket::<K>(step), record.get(Field::Phase));

    let (own, room) = (block as usize, workspace.room);
    let survivors = workspace.survivors.region().skip(own * room as usize);
    if phase == Phase::HAS_SURVIVORS {
        // SAFETY: this block's count was written by the launch that kept the survivors.
        let count = unsafe { workspace.survivor_counts.region().read(own) };
        if count <= room {
            // SAFETY: that launch wrote so many keys there, and in this phase nothing writes them.
            keys = unsafe { survivors.as_slice(count as usize) };
        }
    }

    let kept = shared![u32; 1];
    if thread::threadIdx_x() == 0 {
        // SAFETY: one thread writes, and the count starts with a barrier.
        unsafe { kept.write(0, 0) };
    }
    let keep = |key: K| {
        if steps(size_of::<K>()) > 2 && phase == Phase::KEEPS_SURVIVORS {
            // SAFETY: during the count, all accesses to this word are atomic.
            let place = unsafe { kept.fetch_add(0, 1) };
            if place < room {
                // SAFETY: the place is in the block's own room, and no other thread has drawn it.
                unsafe { survivors.write(place as usize, key) };
            }
        }
    };
    // SAFETY: the whole block is here, and counts only once.
    let (counts, extremes) = unsafe { DigitCounts::count(keys, problem.collation, bracket, keep) };

    for turn in 0..bins(size_of::<K>()) / THREADS {
        let bin = turn * THREADS + thread::threadIdx_x() as usize;
        if counts.get(bin) != 0 {
            record.bin(bin).fetch_add(counts.get(bin), Relaxed);
        }
    }
    if let Some(extremes) = extremes.of_block() {
        record.field(Field::Highest).fetch_max(extremes.highest, Relaxed);
        record.field(Field::FlippedAbove).fetch_max(extremes.flipped_above, Relaxed);
        if phase == Phase::KEEPS_SURVIVORS {
            // SAFETY: the count ended with a barrier, and one thread writes the block's own number.
            unsafe { workspace.survivor_counts.region().write(own, kept.read(0)) };
        }
    }
}

/// Narrows the brackets of one segment, and clears their counts. After the last step, it writes the quantiles.
///
/// # Safety
/// It follows the [`count_digits_in_tiles`] of the same step and workspace, for the problem's keys or for pieces that
/// make them up. It takes their number from the layout, and reads none. The launch is the [`narrow_config`].
#[kernel]
#[handle(instances::widths!())]
#[launch_contract(domain = 1, block = (THREADS, 1, 1))]
pub unsafe fn narrow_brackets<K: Element>(problem: Problem<K>, workspace: Workspace<K>, step: u32) {
    let (block, thread) = (thread::blockIdx_x() as usize, thread::threadIdx_x() as usize);
    let schedule = problem.schedule();
    let segment = match problem.layout.shape.is_ragged() {
        false => block,
        true if block >= schedule.tiles(TILE_BITS) => return,
        true => match schedule.locate(TILE_BITS, block) {
            (segment, 0) => segment,
            _ => return,
        },
    };
    let len = problem.layout.segments().range(segment).len();
    let is_last = step + 1 == steps(size_of::<K>());

    let mut counts = [0; OWN_BINS];
    for quantile in 0..problem.quantiles {
        let record = Record::of(&problem, &workspace, segment, quantile);
        let mut bracket = record.bracket::<K>(step);
        if step == 0 {
            bracket.index = problem.position(quantile, len).index as u64;
        }
        if (step > 0 || quantile == 0) && thread * OWN_BINS < bins(size_of::<K>()) {
            counts =
                core::array::from_fn(|bin| record.bin(thread * OWN_BINS + bin).swap(0, Relaxed));
        }
        // SAFETY: the whole block is here, and the bracket of a segment that has keys holds the one at its index.
        let narrowed = (len > 0).then(|| unsafe { radix::narrow(bracket, counts) });
        if thread != 0 {
            continue;
        }

        if is_last {
            // Only the first quantile's record has seen all keys.
            let highest = Record::of(&problem, &workspace, segment, 0).get(Field::Highest);
            let extremes = Extremes { highest, flipped_above: record.get(Field::FlippedAbove) };
            let (lower, upper) =
                narrowed.map_or((0, 0), |found| (found.bracket.low, found.upper(extremes)));
            // SAFETY: each segment has one block, and only its first thread writes.
            unsafe { problem.write(quantile, segment, len, Neighbours { lower, upper, highest }) };
        } else if let Some(narrowed) = narrowed {
            let has_room =
                narrowed.population <= len.div_ceil(TILE_LEN) as u64 * u64::from(workspace.room);
            let phase = match record.get(Field::Phase) {
                Phase::READS_ALL if !has_room => Phase::READS_ALL,
                Phase::READS_ALL => Phase::KEEPS_SURVIVORS,
                _ => Phase::HAS_SURVIVORS,
            };
            record.field(Field::Low).store(narrowed.bracket.low, Relaxed);
            record.field(Field::Index).store(narrowed.bracket.index, Relaxed);
            record.field(Field::Phase).store(phase, Relaxed);
        }
    }
}

/// What the next count does about survivors, as the word of a record.
enum Phase {}

impl Phase {
    const READS_ALL: u64 = 0;
    const KEEPS_SURVIVORS: u64 = 1;
    const HAS_SURVIVORS: u64 = 2;
}

/// The words at the start of a record: those of a [`Bracket`], a [`Phase`], and the [`Extremes`] of all steps so far.
#[derive(Clone, Copy)]
enum Field {
    Low,
    Index,
    Phase,
    Highest,
    FlippedAbove,
}

/// The state of the search for one quantile of one segment: some [fields](Field), and then the count of each digit.
#[derive(Clone, Copy)]
struct Record<'a>(&'a [DeviceAtomicU64]);

impl<'a> Record<'a> {
    /// The fields get a cache line to themselves.
    const FIELDS: usize = 16;

    #[inline(always)]
    fn of<K: Element>(
        problem: &Problem<K>,
        workspace: &'a Workspace<K>,
        segment: usize,
        quantile: u32,
    ) -> Self {
        // Long segments are disjoint, so a segment's position over their least length names a slot that no other has.
        let slot = match problem.layout.shape.is_ragged() {
            true => problem.layout.whole_segments().start(segment) / MAX_BLOCK_LEN,
            false => segment,
        };
        let len = Self::FIELDS + bins(size_of::<K>());
        Self(
            &workspace.records[(slot * problem.quantiles as usize + quantile as usize) * len..]
                [..len],
        )
    }

    #[inline(always)]
    fn field(self, field: Field) -> &'a DeviceAtomicU64 {
        &self.0[field as usize]
    }

    #[inline(always)]
    fn get(self, field: Field) -> u64 {
        self.field(field).load(Relaxed)
    }

    #[inline(always)]
    fn bin(self, bin: usize) -> &'a DeviceAtomicU64 {
        &self.0[Self::FIELDS + bin]
    }

    #[inline(always)]
    fn bracket<K>(self, step: u32) -> Bracket {
        Bracket::at_step::<K>(step, self.get(Field::Low), self.get(Field::Index))
    }
}
