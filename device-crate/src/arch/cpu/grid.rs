//! Spreads the blocks of a launch over the cores.

use super::block::Block;
use super::checker::Watch;
use super::scheduler::{Progress, Scheduler};
use crate::ext::{LaunchConfig, LaunchError};
use core::sync::atomic::{AtomicU64, Ordering};
use rayon::{ThreadPool, ThreadPoolBuildError, ThreadPoolBuilder};
use std::sync::{Mutex, OnceLock, PoisonError};

/// Each worker keeps up to 1,024 stacks of two mappings each, and Linux allows a process 65,530.
const MAX_WORKERS: usize = 24;
const ATOMICS_PER_TURN: u32 = 16;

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

/// Runs `thread` once for each thread of the launch.
///
/// As on a GPU, a block that has started keeps its core until it ends. So a block may wait for one
/// that has started, and for no other.
pub(crate) fn run_grid(
    kernel: &'static str,
    config: LaunchConfig,
    watch: &Watch,
    thread: &(dyn Fn() + Sync),
) -> Result<(), LaunchError> {
    let workers =
        workers().map_err(|error| LaunchError::Resources { kernel, cause: error.to_string() })?;
    let blocks: u64 = config.grid.map(u64::from).iter().product();
    let next_block = AtomicU64::new(0);
    let failure = OnceLock::new();
    let has_failed = || failure.get().is_some();
    let work = || {
        while !has_failed() {
            let rank = next_block.fetch_add(1, Ordering::Relaxed);
            if rank >= blocks {
                break;
            }
            let mut block =
                Scheduler::new(kernel, Block::new(config, rank, ATOMICS_PER_TURN, watch), thread);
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
