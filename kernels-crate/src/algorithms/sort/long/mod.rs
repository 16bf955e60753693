//! Long segments: a radix sort from the lowest byte up, after Onesweep (Adinets and Merrill, 2022).
//!
//! The [counts of all digits](super::digits) come first. Each pass then reads the keys and values once, and writes
//! them once. A block [ranks](crate::collective::BlockRank) a tile, and sorts it by digit in shared memory. A look-back
//! tells the block where each digit's keys go, and they go there as one run.
//!
//! It differs from the paper in four ways:
//!
//! - All passes are one launch. Blocks draw tiles until a pass has none left, and meet before the next.
//! - A pass is skipped if no segment has two different digits in it.
//! - A status word has 64 bits, and names its pass. So no length is too long, and nothing is cleared between passes.
//! - Values follow the keys through the same shared memory, which leaves room for long runs.

mod control;
mod passes;
mod queue;
mod sizes;
mod statuses;
mod tile;

pub(super) use control::{Control, DigitCounts};
pub use passes::Spare;
pub use sizes::{FullTiles, HalfTiles, SweepSizes, TileCapacity};
pub(super) use statuses::TileStatuses;

use super::{Keys, Pairs, Payload, Sort, ValueSize};
use crate::element::{Collation, Element, Rank};
use crate::instances;
use crate::tuning::sort::long::{BLOCKS, THREADS};
use cuda_device::atomic::DeviceAtomicU64;
use cuda_device::ext::{LaunchConfig, Slice, handle};
use cuda_device::{kernel, launch_bounds, launch_contract};
use passes::Passes;
use queue::TileQueue;
use sizes::{MOST_SHARED_BYTES, least_shared_bytes};
use tile::TileSorter;

/// The scratch of a [`sweep`], as its [`SweepSizes`] lay it out.
#[repr(C)]
pub struct Workspace<K> {
    /// A tile has two to the power of this many keys.
    pub tile_bits: u32,
    /// The size of a value between passes.
    pub spare_value_size: ValueSize,
    /// The tickets of the passes, and the counts of the digits.
    pub control: Slice<DeviceAtomicU64>,
    /// The words of the look-back.
    pub statuses: Slice<DeviceAtomicU64>,
    /// Where the keys lie between passes.
    pub spare_keys: Spare<K>,
    /// Where the bytes of the values lie between passes.
    pub spare_values: Spare<u8>,
}

/// How an instance ranks its keys. A pass finds each key's digit three times, so integers have instances of their own.
pub trait Ranker: 'static {
    /// The rank of a key that has been widened.
    fn rank<K: Element>(collation: Collation, key: Rank<K>) -> Rank<K>;
}

/// Ranks an integer, in one instruction.
pub enum Integers {}

/// Ranks any key, in five instructions more.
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
pub fn config(sizes: &SweepSizes) -> LaunchConfig {
    LaunchConfig::new(sizes.blocks, THREADS).with_shared_bytes(sizes.shared_bytes)
}

/// Sorts each long segment.
///
/// # Safety
/// The sort is valid, has this payload, and has keys that `R` ranks. In place, they have 2 bytes or more. Its
/// [`SweepSizes`] give the launch and the workspace, which [`count_digits`](super::digits::count_digits) has just filled
/// in for the same keys. `C` is [`FullTiles`] just if those sizes have full tiles.
#[kernel]
#[handle(instances::sweeps!())]
#[launch_bounds(THREADS, BLOCKS)]
#[launch_contract(domain = 1, block = (THREADS, 1, 1), dynamic_shared_range = (least_shared_bytes(C::ITEMS, P::HAS_VALUES), MOST_SHARED_BYTES))]
pub unsafe fn sweep<P: Payload, R: Ranker, C: TileCapacity, K: Element>(
    sort: Sort<K>,
    workspace: Workspace<K>,
) {
    let control = Control::new(&workspace.control);
    // SAFETY: the block has this one queue, and all its threads take the same steps below.
    let queue = unsafe { TileQueue::new(&sort.input, control, workspace.tile_bits) };
    // SAFETY: the sort is valid, the workspace is its own, and the launch gives the shared memory.
    let sorter = unsafe { TileSorter::<C, K>::new(&sort, &workspace, control) };

    for pass in Passes::new(control.varying_bytes(), sort.is_in_place) {
        let mut done = 0;
        queue.assign(done, pass, queue.draw(pass));
        while let Some(task) = queue.task(done) {
            let wait_for_keys = || {
                if done == 0 {
                    queue.wait_for_earlier_passes(pass);
                }
            };
            // SAFETY: the task's ticket is this block's alone, the earlier passes are over after the wait, and
            // `assign` has the barrier that must follow.
            let ticket =
                unsafe { sorter.move_tile::<P, R>(task, wait_for_keys, || queue.draw(pass)) };
            done += 1;
            queue.assign(done, pass, ticket);
        }
        queue.finish(pass, done);
    }
}
