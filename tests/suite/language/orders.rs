//! The order between threads: the checker finds each kernel's fault in any schedule, and passes it once that is fixed.

use crate::support::*;
use cuda_device::atomic::{AtomicOrdering::*, DeviceAtomicU32};
use cuda_device::ext::prelude::*;
use cuda_device::{DisjointSlice, StaticViewMut32, kernel, launch_contract, thread};
use warpwright::FindingKind::{GlobalRace, NarrowScope, Race};
use warpwright::{Finding, FindingKind, LaunchError};
use warpwright_test_kernels::orders;

/// Each row has a kernel, a test of its finding, and the mark on the lines that it names.
macro_rules! kernels {
    ($suite:ident: $($kernel:ident => $is_expected:expr, $mark:literal;)*) => {$({
        fn launch<B: Backend>(device: &Device<B>, is_fixed: bool) -> Result<()> {
            let (input, mut flags, mut out) = (device.iota(0, 128)?, device.zeros(2)?, device.zeros(128)?);
            // SAFETY: the checker stops at the fault, and a GPU runs that only on request.
            unsafe { orders::$kernel(device, LaunchConfig::new(2, 64), is_fixed, &input, &mut flags, &mut out)? };
            let found = device.download(&out)?;
            assert!(!is_fixed || found.into_iter().eq(1..=128));
            Ok(())
        }
        let name = concat!(module_path!(), "::", stringify!($kernel));
        $suite.faulty(name, |gpu| launch(gpu, false));
        $suite.gpu(name, false, |gpu| launch(gpu, true));
        $suite.cpu(name, |cpu| {
            launch(cpu, true)?;
            Cpu::check(|cpu| {
                launch(cpu, true)?;
                assert_finding(launch(cpu, false), $is_expected, $mark)
            })
        });
    })*};
}

pub fn register(suite: &mut Suite) {
    kernels!(suite:
        threads_race => within_a_block, "threads_race";
        blocks_race => between_blocks, "blocks_race";
        no_release => between_blocks, "hand_over";
        no_acquire => between_blocks, "hand_over";
        early_release => between_blocks, "hand_over";
        narrow_fence => between_blocks, "hand_over";
        narrow_atomic => too_narrow, "narrow_atomic";
        relaxed_lock => within_a_block, "relaxed_lock";
        group_not_waited_for => on_shared_memory, "group_not_waited_for";
        arrival_alone => on_shared_memory, "arrival_alone";
        copies_not_counted => on_shared_memory, "copy_and_wait";
        phase_not_held => on_shared_memory, "copy_and_wait";
    );
    on_cpu!(suite: order_passes_along_a_chain, adjacent_bytes_and_locals_do_not_race, a_block_may_wait_for_a_later_one);
    on_cpu!(suite: a_release_and_an_acquire_cover_their_words_other_accesses, a_borrowed_range_is_read);
}

fn within_a_block(block: [u32; 3], kind: FindingKind) -> bool {
    kind == GlobalRace { other_block: block }
}

fn between_blocks(block: [u32; 3], kind: FindingKind) -> bool {
    kind == GlobalRace { other_block: other(block) }
}

fn too_narrow(block: [u32; 3], kind: FindingKind) -> bool {
    kind == NarrowScope { other_block: other(block) }
}

fn on_shared_memory(_: [u32; 3], kind: FindingKind) -> bool {
    kind == Race
}

/// The other one of two blocks.
fn other([x, y, z]: [u32; 3]) -> [u32; 3] {
    [1 - x, y, z]
}

/// The block at which the launch stopped, and why.
fn finding(outcome: Result<()>) -> Result<([u32; 3], Finding)> {
    match outcome.expect_err("it has a fault").downcast()? {
        Error::Launch(LaunchError::Finding { block, finding, .. }) => Ok((block, finding)),
        error => Err(error.into()),
    }
}

fn assert_finding(
    outcome: Result<()>,
    is_expected: fn([u32; 3], FindingKind) -> bool,
    mark: &str,
) -> Result<()> {
    let (block, finding) = finding(outcome)?;
    assert!(is_expected(block, finding.kind), "{finding}");
    for site in [finding.site, finding.other.unwrap().1.unwrap()] {
        let line = include_str!("../../kernels/src/orders.rs")
            .lines()
            .nth(site.line() as usize - 1)
            .unwrap();
        assert!(line.ends_with(&format!("// {mark}")), "{finding}");
    }
    Ok(())
}

/// The last block to count reads what all the others wrote, though it hears only from the one before it.
fn order_passes_along_a_chain(_: &Cpu) -> Result<()> {
    #[kernel]
    #[launch_contract(domain = 1, block = (1, 1, 1))]
    unsafe fn last_block_sums(
        silent_block: usize,
        count: &[DeviceAtomicU32],
        mut out: DisjointSlice<usize>,
    ) {
        let (block, blocks) = (thread::blockIdx_x() as usize, out.len());
        // SAFETY: each block writes its own element. The last one to count comes after all that released.
        unsafe {
            *out.get_unchecked_mut(block) = block;
            if count[0].fetch_add(1, if block == silent_block { Acquire } else { AcqRel }) as usize
                == blocks - 1
            {
                *out.get_unchecked_mut(0) =
                    (0..blocks).map(|other| *out.get_unchecked_mut(other)).sum();
            }
        }
    }
    let launch = |cpu: &Cpu, silent_block| -> Result<()> {
        let mut out = [0; 300];
        // SAFETY: the checker stops at any race.
        unsafe {
            last_block_sums(cpu, LaunchConfig::new(300, 1), silent_block, &mut [0], &mut out)?
        };
        assert_eq!(out[0], 300 * 299 / 2);
        Ok(())
    };
    Cpu::check(|cpu| launch(cpu, usize::MAX))?;
    assert_eq!(
        finding(launch(&Cpu::new().checked(), 77))?.1.kind,
        GlobalRace { other_block: [77, 0, 0] }
    );
    Ok(())
}

fn adjacent_bytes_and_locals_do_not_race(_: &Cpu) -> Result<()> {
    #[kernel]
    #[launch_contract(domain = 1, block = (3, 1, 1))]
    fn number(mut out: DisjointSlice<[u8; 3]>) {
        // Threads that never wait take turns on one stack, so this has the same address in all of them.
        let mut local = [0; 3];
        let mut view = StaticViewMut32::<u8, 3>::from_slice(&mut local).unwrap();
        view.at_const::<1>().write(thread::index_1d().get() as u8);
        *out.get_mut_indexed().unwrap().0 = local;
    }
    Cpu::check(|cpu| {
        let mut out = [[9; 3]; 255];
        number(cpu, LaunchConfig::new(85, 3), &mut out)?;
        assert!(out.into_iter().eq((0..255).map(|i| [0, i, 0])));
        Ok(())
    })
}

fn a_block_may_wait_for_a_later_one(_: &Cpu) -> Result<()> {
    #[kernel]
    #[launch_contract(domain = 1, block = (1, 1, 1))]
    fn meet(count: &[DeviceAtomicU32], expected: u32, spins_on_updates: bool) {
        count[0].fetch_add(1, Relaxed);
        let read = || {
            if spins_on_updates { count[0].fetch_add(0, Relaxed) } else { count[0].load(Relaxed) }
        };
        while read() < expected {}
    }
    let (cpu, config) = (Cpu::new().checked(), LaunchConfig::new(4, 1));
    for spins_on_updates in [false, true] {
        let mut count = [0];
        meet(&cpu, config, &mut count, 4, spins_on_updates)?;
        assert_eq!(count, [4]);
    }
    assert_error!(
        meet(&cpu, config, &mut [0], 5, false),
        Error::Launch(LaunchError::Deadlock { .. })
    );
    Ok(())
}

/// PTX calls these a release pattern and an acquire pattern.
fn a_release_and_an_acquire_cover_their_words_other_accesses(_: &Cpu) -> Result<()> {
    #[kernel]
    #[launch_contract(domain = 1, block = (1, 1, 1))]
    unsafe fn pass(words: &[DeviceAtomicU32], mut out: DisjointSlice<u32>) {
        let [flag, ticket] = words else { return };
        // SAFETY: the second block reads the 2 that follows the first one's release, and then acquires that word.
        unsafe {
            if ticket.fetch_add(1, Relaxed) == 0 {
                *out.get_unchecked_mut(0) = 5;
                flag.store(1, Release);
                flag.store(2, Relaxed);
            } else {
                while flag.load(Relaxed) != 2 {}
                flag.store(3, Relaxed);
                flag.load(Acquire);
                *out.get_unchecked_mut(0) += 1;
            }
        }
    }
    Cpu::check(|cpu| {
        let mut out = [0];
        // SAFETY: there are two blocks, and one element.
        unsafe { pass(cpu, LaunchConfig::new(2, 1), &mut [0; 2], &mut out)? };
        assert_eq!(out, [6]);
        Ok(())
    })
}

fn a_borrowed_range_is_read(_: &Cpu) -> Result<()> {
    #[kernel]
    #[launch_contract(domain = 1, block = (2, 1, 1))]
    unsafe fn add_all(mut data: DisjointSlice<u32>) {
        // SAFETY: none. The other thread writes one of these, and the checker stops at that.
        let sum = unsafe { data.read_only(0..2) }.iter().sum();
        *data.get_mut_indexed().unwrap().0 = sum;
    }
    // SAFETY: the checker stops at the race.
    let launch = unsafe { add_all(&Cpu::new().checked(), LaunchConfig::new(1, 2), &mut [1, 2]) };
    assert_eq!(finding(launch.map_err(Into::into))?.1.kind, GlobalRace { other_block: [0; 3] });
    Ok(())
}
