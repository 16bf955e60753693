//! Spreads the blocks of a launch over the cores.

use super::block::Block;
use super::scheduler::run_block;
use crate::ext::{LaunchConfig, LaunchError};
use core::sync::atomic::{AtomicU64, Ordering};
use rayon::{ThreadPool, ThreadPoolBuildError, ThreadPoolBuilder};
use std::sync::{LazyLock, OnceLock};

/// Each worker keeps up to 1,024 stacks of two mappings each, and Linux allows a process 65,530.
const MAX_WORKERS: usize = 24;

static WORKERS: LazyLock<Result<ThreadPool, ThreadPoolBuildError>> = LazyLock::new(|| {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    ThreadPoolBuilder::new()
        .num_threads(cores.min(MAX_WORKERS))
        .thread_name(|worker| format!("warpwright-{worker}"))
        .build()
});

/// Runs `thread` once for each thread of the launch.
///
/// As on a GPU, a block that has started keeps its core until it ends. So a block may wait for one
/// that has started, and for no other.
pub(crate) fn run_grid(
    kernel: &'static str,
    config: LaunchConfig,
    thread: &(dyn Fn() + Sync),
) -> Result<(), LaunchError> {
    let workers = WORKERS
        .as_ref()
        .map_err(|error| LaunchError::Resources { kernel, cause: error.to_string() })?;
    let [x, y, z] = config.grid.map(u64::from);
    let blocks = x * y * z;
    let next_block = AtomicU64::new(0);
    let failure = OnceLock::new();
    let has_failed = || failure.get().is_some();
    let work = || {
        while !has_failed() {
            let rank = next_block.fetch_add(1, Ordering::Relaxed);
            if rank >= blocks {
                break;
            }
            let index = [rank % x, rank / x % y, rank / (x * y)].map(|i| i as u32);
            if let Err(error) = run_block(kernel, &Block::new(config, index), thread, &has_failed) {
                failure.get_or_init(|| error);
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
