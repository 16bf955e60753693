//! The plan that adds the values of an expression to their groups: for each batch of groups, one launch that reads all
//! the rows, and one that finishes the results.

use super::formula::Formula;
use super::launches::{Compiled, Launch};
use super::plan::Evaluator;
use crate::primitives::map::Zeroer;
use crate::runtime::{Memory, Runtime, Span, SpanMut, Status};
use crate::{Backend, Result};
use cuda_device::ext::{Instance, LaunchConfig};
use std::ops::Range;
use warpwright_kernels::algorithms::expression::{self, Grouping, Operation};
use warpwright_kernels::algorithms::groups::{self, Accumulators, CacheShape, TallyShape, Terms};
use warpwright_kernels::tuning::expression::{MOST_SHARED_BYTES, THREADS};
use warpwright_kernels::tuning::map;
use warpwright_kernels::tuning::strided::RUN;
use warpwright_kernels::tuning::tables::*;

/// The group of each row.
#[derive(Clone)]
pub(crate) struct GroupIds<'a> {
    /// The low 32 bits of each value are an id.
    pub formula: Formula<'a>,
    /// The number of groups, which is below `u32::MAX`.
    pub groups: usize,
    /// Whether some rows may belong to no group. Those then have the id 0, so that a mask clears an id, and the groups
    /// count from 1.
    pub may_skip: bool,
}

impl GroupIds<'_> {
    /// The id of the first group.
    pub fn first(&self) -> usize {
        self.may_skip.into()
    }

    /// The least id that is out of range.
    pub fn end(&self) -> usize {
        self.first() + self.groups
    }
}

/// The arrays of [`groups::Results`].
pub(crate) struct GroupResults {
    pub low: Memory,
    pub high: Memory,
    pub touched: Memory,
}

impl GroupResults {
    /// Room for the results of some `groups`, from what `allocate` gives for a length and a size.
    pub fn new(
        groups: usize,
        terms: Terms,
        allocate: impl Fn(usize, usize) -> Result<Memory>,
    ) -> Result<Self> {
        let high_len = if terms.are_floats() || terms.are_ranks() { 0 } else { groups };
        Ok(Self {
            low: allocate(groups, 8)?,
            high: allocate(high_len, 8)?,
            touched: allocate(groups.div_ceil(32), 4)?,
        })
    }
}

impl<'a> Evaluator<'a> {
    /// Enqueues the sum or the highest of each group's values.
    ///
    /// # Safety
    /// The formula's values are such `terms`, and the `results` were made for those and for that many groups.
    pub(crate) unsafe fn add_to_groups<B: Backend>(
        &self,
        runtime: &dyn Runtime,
        ids: &GroupIds<'a>,
        terms: Terms,
        results: &mut GroupResults,
    ) -> Result<()> {
        // This step leaves the value in the accumulator, and the id at hand.
        let formula = self.formula.clone().binary(Operation::Hold, ids.formula.clone());
        // The driver keeps 1 KiB of each block's shared memory.
        let shared_bytes = (runtime.card().shared_bytes - (1 << 10)).min(MOST_GROUP_SHARED_BYTES);
        let for_slots = MOST_SHARED_BYTES.min(shared_bytes - LEAST_CACHE_BYTES);
        let plan = Plan {
            add: if formula.is_wide {
                expression::evaluate_groups::<u64, B>()
            } else {
                expression::evaluate_groups::<u32, B>()
            },
            finish: groups::finish_groups::<B>(),
            zeroer: Zeroer::new::<B>(),
            compiled: Compiled::within(for_slots, self, runtime, &formula)?,
            runtime,
            shared_bytes,
            ids,
            terms,
        };
        // SAFETY: the instance is for the formula's words, and the caller vouches for the rest.
        unsafe { plan.run(results) }
    }
}

struct Plan<'a> {
    add: Instance,
    finish: Instance,
    zeroer: Zeroer,
    compiled: Compiled<'a>,
    runtime: &'a dyn Runtime,
    /// All that a block can have.
    shared_bytes: usize,
    ids: &'a GroupIds<'a>,
    terms: Terms,
}

/// The launch that adds values to groups, and the fields of [`Grouping`] that go with it.
struct Blocks {
    config: LaunchConfig,
    teams: usize,
    cache: CacheShape,
    tallies: TallyShape,
}

impl Plan<'_> {
    /// # Safety
    /// As for [`Evaluator::add_to_groups`].
    unsafe fn run(&self, results: &mut GroupResults) -> Result<()> {
        let (runtime, groups, limbs) = (self.runtime, self.ids.groups, self.terms.limbs() as usize);
        let room = self
            .compiled
            .len()
            .saturating_mul(ACCUMULATOR_BYTES_PER_ROW)
            .clamp(LEAST_ACCUMULATOR_BYTES, MOST_ACCUMULATOR_BYTES);
        // A batch starts at a whole word of the results' bitmap.
        let batch_len = room / (limbs * size_of::<i64>()) / 32 * 32;
        let mut accumulators =
            runtime.zeroed_scratch(groups.min(batch_len) * limbs, size_of::<i64>())?;
        let mut used = runtime.scratch(usize::from(self.terms.are_floats()), size_of::<u32>())?;
        runtime.compile_ahead([&self.add, &self.finish])?;

        let outcome = runtime.watch(true, |status| {
            let stored = self.compiled.run_earlier_stages(status)?;
            self.zeroer.zero(runtime, used.span_mut())?;
            // With no groups there is still a launch, which reports that no id is in range.
            for first in (0..groups.max(1)).step_by(batch_len) {
                let batch = first..groups.min(first + batch_len);
                // SAFETY: both launches get the same accumulators, which have the limbs of the batch.
                unsafe {
                    self.add(
                        &stored,
                        batch.clone(),
                        accumulators.span_mut(),
                        used.span_mut(),
                        status,
                    )?;
                    self.finish(batch, accumulators.span_mut(), used.span(), results)?;
                }
            }
            Ok(())
        });
        // A batch that was not finished has left its limbs behind.
        outcome.inspect_err(|_| accumulators.discard())
    }

    /// # Safety
    /// There are zeroed `limbs` for the batch, and the values are the plan's terms.
    unsafe fn add(
        &self,
        stored: &super::launches::Stored,
        batch: Range<usize>,
        limbs: SpanMut,
        used: SpanMut,
        status: Status,
    ) -> Result<()> {
        let (stage, whole) =
            (self.compiled.last(), self.compiled.as_one_line(self.compiled.last()));
        let Launch { mut call, config, program, domain } =
            self.compiled.prepare(stage, stored, whole, status)?;
        let slots = stage.slots.max(Grouping::slot_of_values(&program) as usize + 1);
        let Blocks { config, teams, cache, tallies } =
            self.share_out(config.grid[0] as usize, slots, batch.len());
        let grouping = Grouping {
            accumulators: Accumulators {
                limbs: call.atomics(limbs)?,
                used: call.atomics(used)?,
                groups: batch.len() as u32,
                terms: self.terms,
            },
            first_id: (self.ids.first() + batch.start) as u32,
            ids: self.ids.end() as u32,
            teams: teams as u32,
            slots: slots as u32,
            cache,
            tallies,
        };
        // SAFETY: the launch was prepared for one line, and has whole teams with their slots, and a cache or tallies.
        unsafe { call.launch(&self.add, config, &[&program, &domain, &grouping]) }
    }

    /// The launch for some `tiles`, whose large blocks each fill a multiprocessor.
    ///
    /// A block has tallies if it has rows enough to repay them, and they leave room for the slots of three teams. Otherwise
    /// its cache takes what the slots of all teams leave. If that is too little to hold the busy limbs, teams give way,
    /// down to three.
    fn share_out(&self, tiles: usize, slots: usize, groups: usize) -> Blocks {
        let team_bytes = slots * expression::slot_bytes(self.compiled.word_size);
        let (processors, threads) =
            (self.runtime.processors(), group_threads(self.compiled.word_size));
        let block_rows = self.compiled.len().div_ceil(tiles.clamp(1, processors));
        let most_room =
            (block_rows * CACHE_BYTES_PER_ROW).clamp(LEAST_CACHE_BYTES, MOST_CACHE_BYTES);
        let teams_beside = |cache_bytes: usize| {
            let fitting = self.shared_bytes.saturating_sub(cache_bytes) / team_bytes;
            fitting.min(threads / THREADS).min(tiles.div_ceil(processors)).max(1)
        };
        let least_teams = teams_beside(LEAST_CACHE_BYTES).min(3);
        let room_beside = |teams: usize| most_room.min(self.shared_bytes - teams * team_bytes);

        let (teams, cache, tallies, most_tiles) =
            match TallyShape::new(self.terms, self.ids.end(), room_beside(least_teams)) {
                Some(tallies) => {
                    let teams = teams_beside(tallies.bytes());
                    let most_tiles = TallyShape::MOST_ROWS / (THREADS * RUN) / teams * teams;
                    (teams, CacheShape::NONE, tallies, most_tiles)
                }
                None => {
                    let wanted = CacheShape::least_bytes(self.terms, groups);
                    let teams =
                        teams_beside(wanted.clamp(LEAST_CACHE_BYTES, most_room)).max(least_teams);
                    let cache = CacheShape::new(self.terms, groups, room_beside(teams));
                    (teams, cache, TallyShape::NONE, usize::MAX)
                }
            };
        // If one block cannot take all the tiles of a multiprocessor, several take turns there.
        let waves = tiles.div_ceil(processors).div_ceil(most_tiles);
        let config = LaunchConfig::new(tiles.div_ceil(teams).min(waves * processors), threads)
            .with_shared_bytes(cache.bytes() + tallies.bytes() + teams * team_bytes);
        Blocks { config, teams, cache, tallies }
    }

    /// # Safety
    /// The `limbs` are those of the batch, and the `results` those of all groups.
    unsafe fn finish(
        &self,
        batch: Range<usize>,
        limbs: SpanMut,
        used: Span,
        results: &mut GroupResults,
    ) -> Result<()> {
        let GroupResults { low, high, touched } = results;
        let of_high = if high.len() == 0 { 0..0 } else { batch.clone() };
        let mut call = self.runtime.begin()?;
        let results = groups::Results {
            low: call.write(low.span_mut().slice(batch.clone())?)?,
            high: call.write(high.span_mut().slice(of_high)?)?,
            touched: call.write(touched.span_mut().slice(batch.start / 32..)?)?,
        };
        let (limbs, used) = (call.write::<i64>(limbs)?, call.read::<u32>(used)?);
        let config = LaunchConfig::covering(batch.len(), map::THREADS);
        // SAFETY: there is a thread for each group, and the arrays have been cut to the batch.
        unsafe { call.launch(&self.finish, config, &[&limbs, &used, &self.terms, &results]) }
    }
}
