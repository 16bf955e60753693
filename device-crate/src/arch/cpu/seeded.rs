//! Runs the blocks of a launch on one core, interleaved as a seed says.

use super::checker::GridState;
use super::grid::{Grid, MAX_THREADS};
use super::scheduler::Progress;
use crate::ext::LaunchError;
use std::sync::{Mutex, PoisonError};

const MAX_BLOCKS: u64 = 64;
/// After this many turns in which threads only read atomics, nothing is going to change.
const STALLED_TURNS: u32 = 1 << 18;

impl Grid<'_> {
    /// Runs the blocks in the order that `seed` gives, under the checker if it `checks`.
    pub(crate) fn run_seeded(&self, seed: u64, checks: bool) -> Result<(), LaunchError> {
        // One launch at a time, and on a thread of its own, whose stacks go when it ends.
        static TURN: Mutex<()> = Mutex::new(());
        let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
        std::thread::scope(|scope| {
            let run = || {
                interleave(self, fastrand::Rng::with_seed(seed), checks.then(GridState::default))
            };
            let worker = std::thread::Builder::new()
                .spawn_scoped(scope, run)
                .map_err(|error| self.no_room(error))?;
            worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    }
}

fn interleave(
    grid: &Grid,
    mut random: fastrand::Rng,
    state: Option<GridState>,
) -> Result<(), LaunchError> {
    let (blocks, threads) = (grid.blocks(), grid.block_threads());
    let mut unstarted: Vec<u64> = (0..blocks).collect();
    random.shuffle(&mut unstarted);
    // Often few, and sometimes just one.
    let most = random.u64(1..=(MAX_THREADS / threads).min(MAX_BLOCKS));
    let room = random.usize(1..=most as usize);

    let (mut running, mut stalled) = (Vec::new(), 0);
    loop {
        while running.len() < room
            && let Some(rank) = unstarted.pop()
        {
            running.push(grid.start(rank, 1, state.clone()));
        }
        if running.is_empty() {
            return Ok(());
        }
        // The newest blocks get the most turns, so that they overtake those that they depend on.
        let chosen = random.usize(..running.len()).max(random.usize(..running.len()));
        let polls = 1 << random.u32(..7);
        match running[chosen].run(polls)? {
            Progress::OnlyPolled if stalled == STALLED_TURNS => {
                return Err(grid.stalled(&running[chosen], running.len(), unstarted.len()));
            }
            Progress::OnlyPolled => stalled += 1,
            Progress::Made => stalled = 0,
            Progress::Ended => {
                running.remove(chosen);
                stalled = 0;
            }
        }
    }
}
