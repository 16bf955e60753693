//! Spreads the blocks of a launch over the cores, or for the checker runs them on one.

use super::block::Block;
use super::checker::GridState;
use super::scheduler::{Progress, Scheduler, drop_spare_stacks};
use crate::ext::{LaunchConfig, LaunchError, Profile};
use core::sync::atomic::{AtomicU64, Ordering};
use rayon::{ThreadPool, ThreadPoolBuildError, ThreadPoolBuilder};
use std::collections::VecDeque;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

/// Each worker keeps up to 1,024 stacks of two mappings each, and Linux allows a process 65,530.
pub(super) const MAX_WORKERS: usize = 24;
/// The most threads that one core keeps under way, since each may have a stack.
pub(super) const MAX_THREADS: u64 = 4096;
const ATOMICS_PER_TURN: u32 = 16;
/// Under the checker, a block that has taken so many turns may be spinning on an exchange.
const PATIENT_TURNS: u32 = 64;
/// After this many polls in which threads only read atomics, nothing is going to change.
const STALLED_POLLS: u64 = 1 << 18;

/// The threads that run blocks. The child of a `fork` has none of its parent's, so it starts its own.
fn workers() -> Result<&'static ThreadPool, ThreadPoolBuildError> {
    static OF_PROCESS: Mutex<Option<(u32, &ThreadPool)>> = Mutex::new(None);
    let mut known = OF_PROCESS.lock().unwrap_or_else(PoisonError::into_inner);
    let process = std::process::id();
    if let Some((_, workers)) = known.filter(|&(owner, _)| owner == process) {
        return Ok(workers);
    }
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let workers = ThreadPoolBuilder::new()
        .num_threads(cores.min(MAX_WORKERS))
        .thread_name(|worker| format!("warpwright-{worker}"))
        .build()?;
    Ok(known.insert((process, Box::leak(Box::new(workers)))).1)
}

/// One launch.
pub(crate) struct Grid<'a> {
    pub(super) kernel: &'static str,
    pub(super) config: LaunchConfig,
    /// What tells it from the other launches of the process.
    pub(super) id: u64,
    pub(super) profile: Option<Arc<Mutex<Profile>>>,
    /// What each of its threads runs.
    pub(super) thread: &'a (dyn Fn() + Sync),
}

impl<'a> Grid<'a> {
    pub(crate) fn new(
        kernel: &'static str,
        config: LaunchConfig,
        profile: Option<Arc<Mutex<Profile>>>,
        thread: &'a (dyn Fn() + Sync),
    ) -> Self {
        static LAUNCHES: AtomicU64 = AtomicU64::new(0);
        Self { kernel, config, id: LAUNCHES.fetch_add(1, Ordering::Relaxed), profile, thread }
    }

    pub(super) fn blocks(&self) -> u64 {
        self.config.grid.map(u64::from).iter().product()
    }

    pub(super) fn block_threads(&self) -> u64 {
        self.config.block.map(u64::from).iter().product()
    }

    /// The block of this `rank`, which is checked if it gets a `state`.
    pub(super) fn start(
        &self,
        rank: u64,
        atomics_per_turn: u32,
        state: Option<GridState>,
    ) -> Scheduler<'a> {
        Scheduler::new(self.kernel, Block::new(self, rank, atomics_per_turn, state), self.thread)
    }

    pub(super) fn no_room(&self, cause: impl ToString) -> LaunchError {
        LaunchError::Resources { kernel: self.kernel, cause: cause.to_string() }
    }

    /// Runs the blocks side by side.
    ///
    /// As on a GPU, a block that has started keeps its core until it ends. So a block may wait for one
    /// that has started, and for no other.
    pub(crate) fn run(&self) -> Result<(), LaunchError> {
        let workers = workers().map_err(|error| self.no_room(error))?;
        let (blocks, next_block) = (self.blocks(), AtomicU64::new(0));
        let failure = OnceLock::new();
        let has_failed = || failure.get().is_some();
        let work = || {
            while !has_failed() {
                let rank = next_block.fetch_add(1, Ordering::Relaxed);
                if rank >= blocks {
                    break;
                }
                let mut block = self.start(rank, ATOMICS_PER_TURN, None);
                // Once another block has failed, what this one polls for may never come.
                while !has_failed() {
                    match block.run(block.threads()) {
                        Ok(Progress::Ended) => break,
                        Ok(Progress::Made | Progress::OnlyPolled) => std::thread::yield_now(),
                        Err(error) => drop(failure.set(error)),
                    }
                }
            }
        };
        workers.in_place_scope(|scope| {
            for _ in 0..blocks.min(workers.current_num_threads() as u64) {
                scope.spawn(|_| work());
            }
        });
        failure.into_inner().map_or(Ok(()), Err)
    }

    /// Runs the blocks in order on one core, under the checker.
    pub(crate) fn run_checked(&self) -> Result<(), LaunchError> {
        let (workers, mut outcome) = (workers().map_err(|error| self.no_room(error))?, Ok(()));
        workers.in_place_scope(|scope| {
            scope.spawn(|_| {
                outcome = self.run_in_order();
                drop_spare_stacks();
            });
        });
        outcome
    }

    /// A block that keeps polling may be waiting for a later one, so the next block then starts beside it.
    fn run_in_order(&self) -> Result<(), LaunchError> {
        let (state, mut unstarted) = (GridState::default(), 0..self.blocks());
        let room = (MAX_THREADS / self.block_threads()).min(MAX_WORKERS as u64) as usize;
        let (mut running, mut turns, mut stalled) = (VecDeque::new(), 0, 0);
        loop {
            let may_wait = stalled > 0 || turns >= PATIENT_TURNS;
            if (running.is_empty() || may_wait && running.len() < room)
                && let Some(rank) = unstarted.next()
            {
                running.push_back(self.start(rank, ATOMICS_PER_TURN, Some(state.clone())));
                turns = 0;
            }
            let Some(mut block) = running.pop_front() else { return Ok(()) };
            match block.run(block.threads())? {
                Progress::OnlyPolled if stalled >= STALLED_POLLS => {
                    return Err(self.stalled(&block, running.len() + 1, unstarted.count()));
                }
                Progress::OnlyPolled => stalled += self.block_threads(),
                Progress::Made => (turns, stalled) = (turns.saturating_add(1), 0),
                Progress::Ended => {
                    (turns, stalled) = (0, 0);
                    continue;
                }
            }
            running.push_back(block);
        }
    }

    /// The error of a launch in which `block`, and each other one that is running, only polls.
    pub(super) fn stalled(&self, block: &Scheduler, running: usize, waiting: usize) -> LaunchError {
        let detail = format!(
            "all {running} running block(s) spin on atomics, and {waiting} cannot start until one ends"
        );
        LaunchError::Deadlock { kernel: self.kernel, block: block.index(), detail }
    }
}
