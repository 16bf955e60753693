//! What the CPU executor does with faulty kernels.

use crate::support::*;
use cuda_device::atomic::{AtomicOrdering::Relaxed, DeviceAtomicU32};
use cuda_device::{kernel, launch_contract, thread, warp};
use warpwright::LaunchError;

pub fn register(suite: &mut Suite) {
    on_cpu!(suite:
        a_panic_names_the_kernel_and_the_thread,
        a_panic_ends_the_blocks_that_wait_for_it,
        a_barrier_that_cannot_complete,
        a_mask_that_names_a_missing_lane,
        blocks_run_side_by_side,
        a_seed_fixes_the_order_of_blocks,
        a_seed_finds_a_wait_for_an_unstarted_block,
    );
}

/// Panics with no message on standard error.
fn fail(message: &'static str) {
    std::panic::resume_unwind(Box::new(message));
}

fn a_panic_names_the_kernel_and_the_thread(cpu: &Cpu) -> Result<()> {
    #[kernel]
    #[launch_contract(domain = 1, block = (64, 1, 1))]
    fn faulty(culprit: usize) {
        thread::sync_threads();
        if thread::index_1d().get() == culprit {
            fail("out of luck");
        }
        thread::sync_threads();
    }
    let launch = faulty(cpu, LaunchConfig::new(4, 64), 135);
    assert_eq!(
        assert_error!(launch, Error::Launch(LaunchError::Panicked { .. })),
        "kernel `faulty` panicked in thread [7, 0, 0] of block [2, 0, 0]: out of luck"
    );
    Ok(faulty(cpu, LaunchConfig::new(4, 64), 256)?)
}

fn a_panic_ends_the_blocks_that_wait_for_it(cpu: &Cpu) -> Result<()> {
    #[kernel]
    #[launch_contract(domain = 1, block = (1, 1, 1))]
    fn abandoned(words: &[DeviceAtomicU32]) {
        if words[0].fetch_add(1, Relaxed) == 0 {
            std::thread::sleep(std::time::Duration::from_millis(20));
            fail("gone");
        }
        while words[1].load(Relaxed) == 0 {}
    }
    let launch = abandoned(cpu, LaunchConfig::new(8, 1), &mut [0, 0]);
    assert_error!(launch, Error::Launch(LaunchError::Panicked { .. }));
    Ok(())
}

/// With no checker.
fn a_barrier_that_cannot_complete(_: &Cpu) -> Result<()> {
    let cpu = &Cpu::new();
    #[kernel]
    #[launch_contract(domain = 1, block = (64, 1, 1))]
    #[allow(clippy::if_same_then_else)]
    fn divergent(others_wait_too: u32) {
        if thread::threadIdx_x() < 10 {
            thread::sync_threads();
        } else if others_wait_too == 1 {
            thread::sync_threads();
        }
    }
    for (others_wait_too, fate) in [(0, "54 have ended"), (1, "54 wait in the barrier")] {
        let launch = divergent(cpu, LaunchConfig::new(3, 64), others_wait_too);
        let message = assert_error!(launch, Error::Launch(LaunchError::Deadlock { .. }));
        for part in ["kernel `divergent`", "10 wait in the barrier at", "executor.rs", fate] {
            assert!(message.contains(part), "{message}");
        }
    }
    Ok(())
}

/// With no checker.
fn a_mask_that_names_a_missing_lane(_: &Cpu) -> Result<()> {
    let cpu = &Cpu::new();
    #[kernel]
    #[launch_contract(domain = 1, block = (32, 1, 1))]
    fn lonely(lanes: u32) {
        if warp::lane_id() < lanes {
            warp::shuffle_xor(1, 1);
        }
    }
    let launch = lonely(cpu, LaunchConfig::new(1, 32), 31);
    let message = assert_error!(launch, Error::Launch(LaunchError::Deadlock { .. }));
    assert!(message.contains("31 wait in the warp operation with mask 0xffffffff"), "{message}");
    Ok(())
}

/// Each block waits until all have started, which only ends if each has a core.
fn blocks_run_side_by_side(cpu: &Cpu) -> Result<()> {
    #[kernel]
    #[launch_contract(domain = 1, block = (1, 1, 1))]
    fn meet(arrived: &[DeviceAtomicU32]) {
        arrived[0].fetch_add(1, Relaxed);
        while arrived[0].load(Relaxed) < thread::gridDim_x() {}
    }
    let (blocks, mut arrived) = (std::thread::available_parallelism()?.get().min(2), [0]);
    meet(cpu, LaunchConfig::new(blocks, 1), &mut arrived)?;
    assert_eq!(arrived, [blocks as u32]);
    Ok(())
}

fn a_seed_fixes_the_order_of_blocks(_: &Cpu) -> Result<()> {
    #[kernel]
    #[launch_contract(domain = 1, block = (1, 1, 1))]
    fn sign_twice(log: &[DeviceAtomicU32]) {
        for _ in 0..2 {
            log[1 + log[0].fetch_add(1, Relaxed) as usize].store(thread::blockIdx_x(), Relaxed);
        }
    }
    let order = |seed| -> Result<Vec<u32>> {
        let mut log = vec![0; 13];
        sign_twice(&Cpu::seeded(seed), LaunchConfig::new(6, 1), &mut log)?;
        Ok(log.split_off(1))
    };
    let orders = (0..30).map(order).collect::<Result<Vec<_>>>()?;
    assert_eq!(orders, (0..30).map(order).collect::<Result<Vec<_>>>()?);
    assert!((0..6).all(|block| orders.iter().any(|order| order[0] == block)));
    assert!(
        orders.iter().any(|order| order.chunks(2).any(|pair| pair[0] != pair[1])),
        "none interleaves"
    );
    Ok(())
}

fn a_seed_finds_a_wait_for_an_unstarted_block(_: &Cpu) -> Result<()> {
    /// It trusts blocks to start in order, which no GPU promises.
    #[kernel]
    #[launch_contract(domain = 1, block = (1, 1, 1))]
    fn in_turn(turn: &[DeviceAtomicU32]) {
        while turn[0].load(Relaxed) != thread::blockIdx_x() {}
        turn[0].fetch_add(1, Relaxed);
    }
    let launch = in_turn(&Cpu::seeded(1), LaunchConfig::new(200, 1), &mut [0]);
    let message = assert_error!(launch, Error::Launch(LaunchError::Deadlock { .. }));
    assert!(message.contains("cannot start until one ends"), "{message}");
    Ok(())
}
