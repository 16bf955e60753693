//! Long segments: a radix sort from the lowest byte up, after Onesweep (Adinets and Merrill, 2022).
//!
//! The [counts of all digits](super::digits) come first. Each pass then reads the keys once and writes
//! them once. A block [ranks](BlockRank) a tile, and sorts it by digit in shared memory. A look-back tells
//! it where each digit's keys go, and they go there as one run.
//!
//! Where it differs from the paper:
//!
//! - All passes are one launch. Blocks draw tiles until a pass has none left, and meet before the next.
//! - A pass is skipped if no segment has two different digits in it.
//! - A status word has 64 bits, and names its pass. So no length is too long, and nothing is cleared.
//! - Values follow the keys through the same shared memory, which leaves room for long runs.

mod passes;
mod scratch;
mod tile;

pub use scratch::Shape;
pub(super) use scratch::{Control, Statuses};

use super::{Cargo, Job, Keys, Pairs};
use crate::collective::BlockRank;
use crate::element::{Collation, Element, Rank};
use bytemuck::Zeroable;
use cuda_device::atomic::DeviceAtomicU64;
use cuda_device::ext::{LaunchConfig, Region, shared};
use cuda_device::{DisjointSlice, kernel, launch_bounds, launch_contract, thread};
use passes::{Buffers, Passes};
use tile::{Sweep, Task};

/// The threads of a block.
const THREADS: usize = 256;
/// The blocks on one multiprocessor. This allows 128 registers, half of them for keys.
pub(super) const BLOCKS: usize = 2;
/// The most keys in a thread.
const ITEMS: usize = STAGE_BYTES / 4 / THREADS;
/// The shared memory that a tile is sorted in. Its runs must be long, or writing them is slow.
const STAGE_BYTES: usize = 64 << 10;
const SHARED_BYTES: usize = BlockRank::bytes(THREADS) + STAGE_BYTES;

/// Values need a byte more for each key, to remember its digit.
const fn shared_bytes<C: Cargo>() -> usize {
    SHARED_BYTES + if C::HAS_VALUES { THREADS * ITEMS } else { 0 }
}

/// The most keys of type `K` in a thread.
#[inline(always)]
const fn items<K>() -> usize {
    if size_of::<K>() < 8 { ITEMS } else { ITEMS / 2 }
}

/// Which [`Collation`]s an instance serves. Each key's digit is found three times in a pass.
pub trait Ranker: 'static {
    /// The rank of a key that has been widened.
    fn rank<K: Element>(collation: Collation, key: Rank<K>) -> Rank<K>;
}

/// Those of integers.
pub enum Integers {}

/// All, at five more instructions for each digit.
pub enum Floats {}

impl Ranker for Integers {
    #[inline(always)]
    fn rank<K: Element>(collation: Collation, key: Rank<K>) -> Rank<K> {
        collation.rank_of_integer::<K>(key)
    }
}

impl Ranker for Floats {
    #[inline(always)]
    fn rank<K: Element>(collation: Collation, key: Rank<K>) -> Rank<K> {
        collation.rank_of_bits::<K>(key)
    }
}

/// The launch of [`sweep`].
pub fn config<C: Cargo>(shape: &Shape) -> LaunchConfig {
    LaunchConfig::new(shape.blocks, THREADS).with_shared_bytes(shared_bytes::<C>())
}

macro_rules! instances {
    ($each:ident, $cargo:ty) => {
        $each!($cargo, Integers, u16);
        $each!($cargo, Integers, u32);
        $each!($cargo, Integers, u64);
        $each!($cargo, Floats, u16);
        $each!($cargo, Floats, u32);
        $each!($cargo, Floats, u64);
    };
}

/// Sorts each long segment.
///
/// # Safety
/// It follows [`count_digits`](super::digits::count_digits), with the same arguments. The outputs suit
/// the job, and the spare buffers have the [lengths](Shape::spare_lens) that it needs. In place, keys
/// have 2 bytes or more.
#[kernel(instances!(Keys), instances!(Pairs), (Pairs, Integers, u8))]
#[launch_bounds(THREADS, BLOCKS)]
#[launch_contract(domain = 1, block = (THREADS, 1, 1), dynamic_shared = shared_bytes::<C>())]
pub unsafe fn sweep<C: Cargo, R: Ranker, K: Element>(
    job: Job,
    shape: Shape,
    keys: &[K],
    values: &[u8],
    offsets: &[u32],
    count: &[u64],
    lists: &[u64],
    control: &[DeviceAtomicU64],
    statuses: &[DeviceAtomicU64],
    spare_keys: DisjointSlice<K>,
    spare_values: DisjointSlice<u8>,
    out_keys: DisjointSlice<K>,
    out_values: DisjointSlice<u8>,
) {
    // Only the leader needs this, once for each tile. It is made anew each time, to keep no registers.
    let work = || job.work(offsets, count, &[], lists);
    let keys = Buffers::new(job.route(keys, out_keys), spare_keys, shape.has_two_spares & 1 != 0);
    let values =
        Buffers::new(job.route(values, out_values), spare_values, shape.has_two_spares & 2 != 0);
    let control = Control::new(control);
    let mut memory = Region::dynamic_shared();
    // SAFETY: the contract gives it room.
    let ranking = unsafe { BlockRank::new(&mut memory, THREADS as u32) };
    let (statuses, value_size) = (Statuses::new(statuses, shape), shape.value_size);
    let sweep = Sweep { job: &job, control, statuses, ranking, stage: memory, value_size };
    // The block's task, and its next one.
    let (tasks, is_leader) = (shared![Task; 2], thread::threadIdx_x() == 0);

    for pass in Passes::new(control.varying_bytes(), job.is_in_place != 0) {
        let draw = || if is_leader { control.draw(pass) as u32 } else { 0 };
        // SAFETY: only the leader writes tasks, and barriers part that from the reads.
        unsafe {
            let assign = |slot, ticket: u32| {
                let ticket = ticket as usize;
                if is_leader {
                    tasks.write(slot, Task::zeroed());
                    if ticket < work().tiles(shape.tile_bits as u32) {
                        let tile = work().tile(shape.tile_bits as u32, ticket);
                        tasks.write(slot, Task { collation: job.collation, pass, tile });
                    }
                }
                thread::sync_threads();
            };
            assign(0, draw());
            let mut done = 0;
            while !tasks.read(done as usize % 2).is_none() {
                let wait = || {
                    if done == 0 && pass.number() > 0 {
                        if is_leader {
                            control.wait_for_earlier(pass, work().tiles(shape.tile_bits as u32));
                        }
                        thread::sync_threads();
                    }
                };
                let ticket =
                    sweep.run::<C, R, K>(tasks.skip(done as usize % 2), keys, values, wait, draw);
                done += 1;
                assign(done as usize % 2, ticket);
            }
            thread::sync_threads();
            // Not the leader, which meanwhile draws for the next pass.
            if thread::threadIdx_x() == 32 {
                control.finish(pass, done);
            }
        }
    }
}
