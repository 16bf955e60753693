//! Fails each driver call of an operation in turn. The stand-in notes any free that comes too soon.

use crate::support::stand_in::driver;
use crate::support::*;
use warpwright::memory::{Advice, Place};

pub fn register(suite: &mut Suite) {
    on_stand_in!(suite:
        resident_work,
        resident_work_without_memory_pools,
        host_memory,
        a_pipeline,
        scans_and_permutations,
        sorts_and_top_k,
        the_first_load_of_a_kernel,
    );
}

/// Runs `operation` once for each driver call that it makes, with that call failing. What it returns
/// is dropped afterwards, and the calls of those drops fail in turn too.
fn fail_each_call<T>(gpu: &Gpu, operation: impl Fn() -> warpwright::Result<T>) -> Result<()> {
    let run = |failing: Option<usize>| -> Result<_> {
        let first = driver().calls.len();
        driver().fail_at = failing.map(|call| first + call);
        let outcome = operation();
        let before_drops = driver().calls.len() - first;
        let outcome = outcome.map(drop);
        let calls: Vec<_> = driver().calls[first..].iter().map(|call| call.name).collect();
        driver().fail_at = None;
        gpu.release_cached_memory()?;
        Ok((outcome, calls, before_drops))
    };
    // The second run finds its inputs holding the events of the first, and so may make more.
    (0..2).try_for_each(|_| anyhow::Ok(run(None)?.0?))?;
    let (_, calls, before_drops) = run(None)?;
    let (blocks, [streams, events, modules]) = {
        let driver = driver();
        (driver.blocks.len(), driver.live_handles())
    };
    let mut lost_streams = 0;
    for failing in 0..calls.len() {
        let (outcome, made, _) = run(Some(failing))?;
        let case = format!(
            "call {failing}, {}, after {:?}",
            calls[failing],
            &calls[failing.saturating_sub(4)..failing]
        );
        assert_eq!(made[..=failing], calls[..=failing], "the calls vary from run to run");
        match outcome {
            Err(Error::Driver { code: 999, .. }) => {}
            Ok(()) => assert!(
                failing >= before_drops || is_cleanup(&calls, failing),
                "no error for {case}"
            ),
            Err(other) => panic!("{other} for {case}"),
        }
        let driver = driver();
        assert_eq!((&driver.faults, driver.blocks.len()), (&vec![], blocks), "{case}");
        // Only a stream that the driver refuses to destroy may stay.
        lost_streams += usize::from(next_action(&calls, failing) == "cuStreamDestroy_v2");
        let now = driver.live_handles();
        assert!(
            now[0] <= streams + lost_streams && now[1] <= events + 1 && now[2] == modules,
            "{case}"
        );
        drop(driver);
        // It works again, and leaves its inputs holding the same events as at first.
        run(None)?.0?;
    }
    Ok(())
}

/// The first call from `position` on that does more than enter the context.
fn next_action<'a>(calls: &[&'a str], position: usize) -> &'a str {
    let is_action = |name: &&&str| !name.starts_with("cuCtx") && !name.starts_with("cuThread");
    calls[position..].iter().find(is_action).unwrap_or(&"")
}

/// Whether the call restores the thread or destroys a stream, once the work itself has succeeded.
fn is_cleanup(calls: &[&str], position: usize) -> bool {
    let enters = calls[position] == "cuCtxGetCurrent" || calls[position - 1] == "cuCtxGetCurrent";
    let restores = calls[position].starts_with("cuThread") && !enters;
    restores || next_action(calls, position) == "cuStreamDestroy_v2"
}

/// Two streams, with their context current as in an application.
fn two_streams() -> Result<(Gpu, Gpu)> {
    let gpu = Gpu::new(0)?;
    gpu.stream().context().bind_to_thread()?;
    Ok((Gpu::on_stream(gpu.stream().context().per_thread_stream())?, gpu))
}

fn resident_work() -> Result<()> {
    let (gpu, other) = two_streams()?;
    fail_each_call(&gpu, || {
        let input = gpu.upload(&vec![1f32; 50_000])?;
        let squares = other.square(&input)?;
        other.sum(&squares)?;
        gpu.download(&squares)?;
        let pending = other.add(&input, &squares)?;
        Ok((input, squares, pending))
    })
}

fn resident_work_without_memory_pools() -> Result<()> {
    driver().machine.has_memory_pools = false;
    resident_work()?;
    assert!(
        driver()
            .calls
            .iter()
            .all(|call| !matches!(call.name, "cuMemAllocFromPoolAsync" | "cuMemFreeAsync"))
    );
    Ok(())
}

fn host_memory() -> Result<()> {
    let (gpu, other) = two_streams()?;
    fail_each_call(&gpu, || {
        let (pinned, mapped) = (gpu.pinned::<u32>(1000)?, gpu.mapped(1000)?);
        let mut managed = gpu.managed(1000)?;
        gpu.advise(&managed, Advice::ReadMostly)?;
        gpu.add_into(&pinned, &mapped, &mut managed)?;
        managed.as_slice()?;
        other.prefetch(&managed, Place::Gpu)?;
        let pending = other.add(&pinned, &mapped)?;
        Ok((pinned, mapped, managed, pending))
    })?;
    // No failure kept its share of the room for managed memory.
    let all = driver().machine.memory_bytes;
    gpu.managed::<u8>(all)?;
    Ok(())
}

fn a_pipeline() -> Result<()> {
    let (gpu, _) = two_streams()?;
    let (input, pipeline) = (vec![1u32; 70_000], gpu.pipeline().with_budget(400 << 10));
    fail_each_call(&gpu, || pipeline.square_into(&input, &mut vec![0; input.len()]))?;
    fail_each_call(&gpu, || pipeline.sum(&input))
}

fn scans_and_permutations() -> Result<()> {
    let (gpu, _) = two_streams()?;
    let data = gpu.zeros::<u32>(1000)?;
    fail_each_call(&gpu, || {
        let kept = gpu.nonzero::<u32, _>(&data)?;
        let scanned = gpu.inclusive_scan(&kept, warpwright::op::Sum)?;
        Ok((gpu.scatter(&data, &kept, 10)?, kept, scanned))
    })
}

fn sorts_and_top_k() -> Result<()> {
    let (gpu, _) = two_streams()?;
    let (keys, offsets) = (gpu.zeros::<u16>(20_000)?, gpu.zeros::<u32>(3)?);
    let how = warpwright::Order::Ascending.within(warpwright::Segments::new(&offsets));
    fail_each_call(&gpu, || gpu.argsort::<u32, _, _>(&keys, how))?;
    fail_each_call(&gpu, || gpu.top_k::<u32, _, _>(&keys, warpwright::Top::largest(5000)))
}

fn the_first_load_of_a_kernel() -> Result<()> {
    let (gpu, _) = two_streams()?;
    let mut out = gpu.pinned::<u8>(1)?;
    for failing in ["cuLibraryLoadData", "cuLibraryGetModule", "cuModuleGetFunction"] {
        let has_failed = (0..20).any(|call| {
            let position = driver().calls.len() + call;
            driver().fail_at = Some(position);
            assert_error!(gpu.fill_into(1, &mut out), Error::Driver { code: 999, .. });
            driver().calls[position].name == failing
        });
        assert!(has_failed && driver().live_handles()[2] == 0, "{failing}");
    }
    Ok(gpu.fill_into(1, &mut out)?)
}
