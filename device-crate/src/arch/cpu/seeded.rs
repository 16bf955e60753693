//! Runs the blocks of a launch on one core, interleaved as a seed says.

use super::block::Block;
use super::checker::Watch;
use super::scheduler::{Progress, Scheduler};
use crate::ext::{LaunchConfig, LaunchError};
use std::sync::{Mutex, PoisonError};

/// Each running thread may have a stack, and a process has room for only so many.
const MAX_THREADS: u64 = 4096;
const MAX_BLOCKS: u64 = 64;
/// After this many turns in which threads only read atomics, nothing is going to change.
const STALLED_TURNS: u32 = 1 << 18;

/// Runs `thread` once for each thread of the launch.
pub(crate) fn run_seeded(
    kernel: &'static str,
    config: LaunchConfig,
    seed: u64,
    watch: &Watch,
    thread: &(dyn Fn() + Sync),
) -> Result<(), LaunchError> {
    // One launch at a time, and on a thread of its own, whose stacks go when it ends.
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
    std::thread::scope(|scope| {
        let run = || interleave(kernel, config, fastrand::Rng::with_seed(seed), watch, thread);
        let spawned = std::thread::Builder::new().spawn_scoped(scope, run);
        let worker =
            spawned.map_err(|error| LaunchError::Resources { kernel, cause: error.to_string() })?;
        worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

fn interleave(
    kernel: &'static str,
    config: LaunchConfig,
    mut random: fastrand::Rng,
    watch: &Watch,
    thread: &dyn Fn(),
) -> Result<(), LaunchError> {
    let [blocks, threads] =
        [config.grid, config.block].map(|axes| axes.map(u64::from).iter().product::<u64>());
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
            running.push(Scheduler::new(kernel, Block::new(config, rank, 1, watch), thread));
        }
        if running.is_empty() {
            return Ok(());
        }
        // The newest blocks get the most turns, so that they overtake those that they depend on.
        let chosen = random.usize(..running.len()).max(random.usize(..running.len()));
        let polls = 1 << random.u32(..7);
        match running[chosen].run(polls)? {
            Progress::OnlyPolled if stalled == STALLED_TURNS => {
                let (running_now, waiting) = (running.len(), unstarted.len());
                let detail = format!(
                    "all {running_now} running block(s) spin on atomics, and {waiting} cannot start until one ends"
                );
                return Err(LaunchError::Deadlock {
                    kernel,
                    block: running[chosen].index(),
                    detail,
                });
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
