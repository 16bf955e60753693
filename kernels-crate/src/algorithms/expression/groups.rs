//! Adds each value of one expression to the [group](crate::algorithms::groups) that another names.
//!
//! A large block fills a multiprocessor and loops over the tiles, so that there are few totals to clear and to flush.

use super::machine::{from_word, right_side};
use super::slots::Slot;
use super::{Domain, Program, QUAD, ROWS, Slots, Step, Values, slot_bytes};
use crate::algorithms::groups::{
    Accumulators, Addition, Cache, CacheShape, Tallies, TallyShape, Terms,
};
use crate::array::Fault;
use crate::element::{Real, Word};
use crate::instances;
use crate::tuning::expression::THREADS;
use crate::tuning::tables::{MOST_GROUP_SHARED_BYTES, group_threads};
use cuda_device::ext::{Region, handle, opaque};
use cuda_device::{kernel, launch_bounds, launch_contract, thread, warp};

/// Where [`evaluate_groups`] adds its values.
#[repr(C)]
pub struct Grouping {
    /// Those of one batch of groups.
    pub accumulators: Accumulators,
    /// The id of the batch's first group. A row with a lower id is left out.
    pub first_id: u32,
    /// An id that is not below this is a fault.
    pub ids: u32,
    /// The teams of [`THREADS`] threads in a block that take tiles. Any others only help to clear and to flush.
    pub teams: u32,
    /// The slots of each of those teams: the program's, and [that of its values](Self::slot_of_values).
    pub slots: u32,
    /// The block's cache, which lies in shared memory before the slots.
    pub cache: CacheShape,
    /// The block's tallies, which it may have in place of a cache.
    pub tallies: TallyShape,
}

impl Grouping {
    /// The slot in which a program's values wait to be added, a quad at a time. It is the first that does not hold the ids.
    #[inline(always)]
    pub fn slot_of_values(program: &Program) -> u32 {
        (program.last_step().right == 0).into()
    }
}

/// Adds the program's values to their groups. A `u32` id is the right side of the program's last step.
///
/// # Safety
/// The program is one that the host compiled for the domain and for words of type `W`, and the domain is one line. A
/// block has the grouping's teams, and shared memory for their slots, and for either a cache or tallies. That was shaped
/// for the accumulators, which are as their fields say. A block with tallies gets no more rows than those can take.
#[kernel]
#[handle(instances::words!())]
#[launch_bounds(group_threads(size_of::<W>()), 1)]
#[launch_contract(domain = 1, dynamic_shared_range = (0, MOST_GROUP_SHARED_BYTES))]
pub unsafe fn evaluate_groups<W: Word>(
    #[grid_constant] program: &Program,
    #[grid_constant] domain: &Domain,
    #[grid_constant] grouping: &Grouping,
) {
    let (team, teams) = (thread::threadIdx_x() / THREADS as u32, grouping.teams);
    let team_bytes = grouping.slots as usize * slot_bytes(size_of::<W>());
    let front = grouping.cache.bytes() + grouping.tallies.bytes();
    let memory = Region::dynamic_shared().skip(front + team as usize * team_bytes);
    let slots = Slots::<W>::in_memory(memory, thread::threadIdx_x() % THREADS as u32);
    // SAFETY: only one of the two takes any memory, which the block has to itself. All its threads get here.
    let (mut cache, tallies) = unsafe {
        (
            Cache::new(&grouping.cache, &grouping.accumulators),
            Tallies::new(&grouping.tallies, &grouping.accumulators),
        )
    };

    let (mut block, mut is_any_id_bad) = (thread::blockIdx_x() * teams, false);
    loop {
        let tile = domain.tile_of_one_line(block);
        // The vote also brings the warp together again. A lane that has had a carry to add leaves the others, and `ptxas`
        // lets it stay apart, since a loop over atomics might be waiting for them. Each step would then run twice.
        if !warp::any(tile.left > 0 && team < teams) {
            break;
        }
        block += thread::gridDim_x() * teams;
        if tile.left == 0 {
            continue;
        }
        // SAFETY: the caller vouches for the program and the launch.
        let values = unsafe { tile.evaluate(program, slots) };
        let rows = Rows { left: opaque(tile.left), ids: program.last_step(), slots };
        // SAFETY: the program has left the ids where its last step says, and no step needs the slot of the values any
        // more. They are the accumulators' terms.
        unsafe {
            if tallies.exist() {
                rows.tally(values, tallies, grouping.first_id);
            } else {
                let slot = slots.get(Grouping::slot_of_values(program));
                slot.write(values);
                is_any_id_bad |= rows.add_to(&mut cache, slot, grouping);
            }
        }
    }
    // SAFETY: all threads of the block get here.
    unsafe {
        cache.flush();
        is_any_id_bad |= tallies.flush(grouping.first_id);
    }
    if is_any_id_bad {
        domain.count.status.report(Fault::IndexOutOfRange);
    }
}

/// One thread's rows of a tile, and the way to their ids. Each method needs any slot of the ids to have been written.
struct Rows<W> {
    /// How many positions there are, from the thread's first on. It is not 0.
    left: u32,
    /// The step that has the ids on its right side.
    ids: Step,
    slots: Slots<W>,
}

impl<W: Word> Rows<W> {
    /// Adds each value to the tally of its id.
    ///
    /// # Safety
    /// The tallies exist, and the values are their terms.
    #[inline(always)]
    unsafe fn tally(self, values: Values<W>, tallies: Tallies, first_id: u32) {
        use core::array::from_fn;
        const LEN: usize = ROWS * QUAD;
        // SAFETY: the caller vouches for the slot.
        let ids = unsafe { right_side(self.ids, self.slots) };
        let mut ids: [u32; LEN] = from_fn(|n| ids[n / QUAD][n % QUAD].to());
        let mut values: [W; LEN] = from_fn(|n| values[n / QUAD][n % QUAD]);
        let position = |n: usize| (n / QUAD * 32 * QUAD + n % QUAD) as u32;
        if self.left <= position(LEN - 1) {
            // A position past the end adds zero to the group of the first, which changes nothing.
            let left = opaque(self.left);
            ids = from_fn(|n| if position(n) < left { ids[n] } else { ids[0] });
            values = from_fn(|n| if position(n) < left { values[n] } else { W::zeroed() });
        }
        // SAFETY: the caller vouches for the tallies and the terms.
        unsafe { tallies.add(ids, values, first_id) };
    }

    /// Adds each value to its group, and tells whether any id was out of range.
    ///
    /// # Safety
    /// The slot of the `values` has been written. The cache is that of the grouping's accumulators, and the values are
    /// their terms.
    #[inline(always)]
    unsafe fn add_to(self, cache: &mut Cache, values: Slot<W>, grouping: &Grouping) -> bool {
        let (terms, mut highest_id) = (grouping.accumulators.terms, 0);
        // A term of 64 bits may need a second addition, so each quad then has two turns.
        let has_two_parts =
            u32::from(size_of::<W>() == 8 && matches!(terms, Terms::F64 | Terms::U64));
        for turn in 0..self.left.div_ceil(32 * QUAD as u32) << has_two_parts {
            let row = turn >> has_two_parts;
            let mut ids = match self.ids.right {
                Step::NO_SLOT => [self.ids.scalar as u32; QUAD],
                // SAFETY: the caller vouches for the slot.
                slot => unsafe { self.slots.get(slot).read_row(row as usize) }.map(W::to),
            };
            let mut groups = ids.map(|id| id.wrapping_sub(grouping.first_id));
            let len = self.left - row * 32 * QUAD as u32;
            if len < QUAD as u32 {
                // Only the last quad of all gets here. Hiding its length from LLVM keeps this a branch.
                let len = opaque(len) as usize;
                ids = core::array::from_fn(|i| if i < len { ids[i] } else { ids[0] });
                groups =
                    core::array::from_fn(|i| if i < len { groups[i] } else { Addition::NO_GROUP });
            }
            highest_id = ids.iter().fold(highest_id, |highest, &id| id.max(highest));
            // SAFETY: the caller vouches for the slot and for the cache.
            unsafe {
                let quad = Quad { groups, values: values.read_row(row as usize) };
                quad.add_to(cache, terms, turn & has_two_parts == 0);
            }
        }
        highest_id >= grouping.ids
    }
}

/// Some values, and the number of each one's group in the batch. That is out of range for a row of no group there.
#[derive(Clone, Copy)]
struct Quad<W> {
    groups: [u32; QUAD],
    values: [W; QUAD],
}

impl<W: Word> Quad<W> {
    /// Adds the first part of each value, or the second.
    ///
    /// # Safety
    /// The values are such `terms`, and so are those of the cache's accumulators.
    #[inline(always)]
    unsafe fn add_to(self, cache: &mut Cache, terms: Terms, is_first_part: bool) {
        let Self { groups, values } = self;
        let part = |[first, second]: [Addition; 2]| if is_first_part { first } else { second };
        let additions = match terms {
            Terms::Rank32 | Terms::Rank64 => {
                // SAFETY: the accumulators are for ranks.
                return (0..QUAD).for_each(|i| unsafe { cache.raise(groups[i], values[i].to()) });
            }
            Terms::F32 => {
                // SAFETY: it is called only with finite values.
                self.of_floats(true, |group, value| unsafe { Addition::of_f32(group, value) })
            }
            Terms::F64 if size_of::<W>() == 8 => {
                self.of_floats(is_first_part, |group, value| part(Addition::of_f64(group, value)))
            }
            _ => core::array::from_fn(|i| {
                part(Addition::of_integer(groups[i], values[i].to(), terms))
            }),
        };
        // SAFETY: the additions are those of the terms.
        unsafe { cache.add::<QUAD>(additions) };
    }

    /// The additions of floats. Those that are not finite are rare, and so share one branch. They count only in a value's
    /// first part.
    #[inline(always)]
    fn of_floats<R: Real>(
        self,
        is_first_part: bool,
        of_finite: impl Fn(u32, R) -> Addition,
    ) -> [Addition; QUAD] {
        let (groups, values) = (self.groups, self.values.map(|word| from_word::<R>(word)));
        let is_finite = |value: R| value.abs() < R::HIGHEST;
        if values.iter().fold(true, |all, &value| all & is_finite(value)) {
            return core::array::from_fn(|i| of_finite(groups[i], values[i]));
        }
        core::array::from_fn(|i| match is_finite(values[i]) {
            true => of_finite(groups[i], values[i]),
            false => Addition::of_special(groups[i], values[i]).only_if(is_first_part),
        })
    }
}
