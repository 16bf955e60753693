//! Adds each value of one expression to the [group](crate::algorithms::groups) that another names.
//!
//! One large block on each multiprocessor loops over the tiles, so that there are few caches to clear and to flush.

use super::machine::from_word;
use super::{Domain, Program, QUAD, ROWS, Slots, Step, Values, slot_bytes};
use crate::algorithms::groups::{Accumulators, Cache, CacheShape, Terms};
use crate::array::Fault;
use crate::element::Word;
use crate::instances;
use crate::tuning::expression::THREADS;
use crate::tuning::tables::{MOST_GROUP_SHARED_BYTES, group_threads};
use cuda_device::ext::{Region, handle, opaque};
use cuda_device::{kernel, launch_bounds, launch_contract, thread};

/// Where [`evaluate_groups`] adds its values.
#[repr(C)]
pub struct Grouping {
    /// Those of one batch of groups.
    pub accumulators: Accumulators,
    /// The id of the batch's first group.
    pub first_id: u32,
    /// The number of groups in all batches. An id that is not below it is a fault.
    pub ids: u32,
    /// Whether [`SKIPPED`](Self::SKIPPED) is no fault.
    pub may_skip: bool,
    /// The slots of each team of [`THREADS`] threads.
    pub slots: u32,
    /// The block's cache, which lies in shared memory before the slots.
    pub cache: CacheShape,
}

impl Grouping {
    /// The id of a row that belongs to no group.
    pub const SKIPPED: u32 = u32::MAX;
}

/// Adds the program's values to their groups. A `u32` id is the right side of the program's last step.
///
/// # Safety
/// The program is one that the host compiled for the domain and for words of type `W`, and the domain is one line. A
/// block is whole teams of [`THREADS`] threads, and has shared memory for its cache and for each team's slots. The
/// accumulators are as their fields say.
#[kernel]
#[handle(instances::words!())]
#[launch_bounds(group_threads(size_of::<W>()), 1)]
#[launch_contract(domain = 1, dynamic_shared_range = (0, MOST_GROUP_SHARED_BYTES))]
pub unsafe fn evaluate_groups<W: Word>(
    #[grid_constant] program: &Program,
    #[grid_constant] domain: &Domain,
    #[grid_constant] grouping: &Grouping,
) {
    let (team, teams) =
        (thread::threadIdx_x() / THREADS as u32, thread::blockDim_x() / THREADS as u32);
    let team_bytes = grouping.slots as usize * slot_bytes(size_of::<W>());
    let memory = Region::dynamic_shared().skip(grouping.cache.bytes() + team as usize * team_bytes);
    let slots = Slots::<W>::in_memory(memory, thread::threadIdx_x() % THREADS as u32);
    // SAFETY: the block has the cache's memory to itself, and all its threads get here.
    let mut cache = unsafe { Cache::new(&grouping.cache, &grouping.accumulators) };

    let (mut block, mut is_any_id_bad) = (thread::blockIdx_x() * teams, false);
    loop {
        let tile = domain.tile_of_one_line(block);
        if tile.left == 0 {
            break;
        }
        // SAFETY: the caller vouches for the program and the launch.
        let values = unsafe { tile.evaluate(program, slots) };
        let rows =
            Rows { values, left: opaque(tile.left), ids: program.last_step(), slots, grouping };
        // SAFETY: the program has left the ids where its last step says, and each group is one of the batch.
        is_any_id_bad |= unsafe {
            match grouping.accumulators.terms {
                Terms::F32 => rows.for_each(|group, value| cache.add_f32(group, from_word(value))),
                Terms::F64 if size_of::<W>() == 8 => {
                    rows.for_each(|group, value| cache.add_f64(group, from_word(value)))
                }
                Terms::Rank32 | Terms::Rank64 => {
                    rows.for_each(|group, value| cache.raise(group, value.to()))
                }
                _ => rows.for_each(|group, value| cache.add_integer(group, value.to())),
            }
        };
        block += thread::gridDim_x() * teams;
    }
    if is_any_id_bad {
        domain.count.status.report(Fault::IndexOutOfRange);
    }
    // SAFETY: all threads of the block get here.
    unsafe { cache.flush() };
}

/// One thread's values of a tile, and the way to their ids.
struct Rows<'a, W> {
    values: Values<W>,
    /// How many positions there are, from the thread's first on.
    left: u32,
    /// The step that has the ids on its right side.
    ids: Step,
    slots: Slots<W>,
    grouping: &'a Grouping,
}

impl<W: Word> Rows<'_, W> {
    /// Calls `add` with each value that belongs to the batch, and its group's number there. It tells whether any id
    /// was out of range.
    ///
    /// # Safety
    /// If the ids are in a slot, that has been written.
    #[inline(always)]
    unsafe fn for_each(mut self, mut add: impl FnMut(u32, W)) -> bool {
        let Grouping { accumulators, first_id, ids: id_count, may_skip, .. } = self.grouping;
        let mut is_any_bad = false;
        // The rows take turns at the front, so that `add` is compiled for only one.
        for row in 0..opaque(ROWS as u32) {
            let ids = match self.ids.right {
                Step::NO_SLOT => [self.ids.scalar as u32; QUAD],
                // SAFETY: the caller vouches for the slot.
                slot => unsafe { self.slots.get(slot).read_row(row as usize) }.map(W::to),
            };
            let len = self.left.saturating_sub(row * 32 * QUAD as u32);
            for (i, &id) in ids.iter().enumerate() {
                let group = id.wrapping_sub(*first_id);
                if i < len as usize {
                    if group < accumulators.groups {
                        add(group, self.values[0][i]);
                    } else {
                        is_any_bad |= (id >= *id_count) & !(*may_skip & (id == Grouping::SKIPPED));
                    }
                }
            }
            self.values = core::array::from_fn(|row| self.values[(row + 1) % ROWS]);
        }
        is_any_bad
    }
}
