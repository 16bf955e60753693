//! The memory that results come from, and calls that must not hold up the host.

use crate::support::stand_in::driver;
use crate::support::*;
use warpwright::{Axis, Bins, Expr, Is, Order, Top};

pub fn register(suite: &mut Suite) {
    on_stand_in!(suite:
        warm_results_take_nothing_from_the_system,
        results_keep_to_their_cap,
        cached_results_make_way,
        growing_scratch_holds_up_no_call,
        strided_lines_take_little_scratch,
        a_broadcast_value_is_computed_first,
        a_copy_between_host_buffers_is_a_kernel,
    );
    on_both!(suite: copies_between_host_buffers);
    alone_on_gpu!(suite: the_driver_keeps_results_up_to_the_cap);
}

const MIB: usize = 1 << 20;

fn warm_results_take_nothing_from_the_system() -> Result<()> {
    driver().machine.memory_bytes = 1 << 30;
    let gpu = Gpu::new(0)?;
    // It is larger than the cap, and the driver's threshold counts it.
    let (_resident, prices) = (gpu.zeros::<u8>(200 * MIB)?, gpu.zeros::<f32>(MIB)?);
    let query =
        || gpu.sum(&gpu.gather(&prices, &gpu.indices_where::<u32, _>(&prices, Is::Less(0.5))?)?);
    query()?;
    let growths = driver().pool.growths;
    for _ in 0..3 {
        gpu.synchronize()?;
        query()?;
    }
    assert_eq!(driver().pool.growths, growths);
    // That call would take from the application's pool.
    assert!(driver().calls.iter().all(|call| call.name != "cuMemAllocAsync"));
    Ok(())
}

fn results_keep_to_their_cap() -> Result<()> {
    let gpu = Gpu::new(0)?;
    let kept_of = |bytes| -> Result<[usize; 2]> {
        drop(gpu.zeros::<u8>(bytes)?);
        gpu.synchronize()?;
        let cached = gpu.cached_memory().result_bytes;
        Ok([cached, driver().pool.reserved])
    };
    assert_eq!(kept_of(10 * MIB)?, [10 * MIB; 2]);
    let sixteenth = driver().machine.memory_bytes / 16;
    assert_eq!(kept_of(100 * MIB)?, [sixteenth; 2]);
    gpu.set_result_cache_cap(3 * MIB)?;
    assert_eq!(kept_of(10 * MIB)?, [3 * MIB; 2]);
    gpu.release_cached_memory()?;
    assert_eq!(kept_of(0)?, [0; 2]);
    let _given_away = gpu.zeros::<u8>(MIB)?.into_cuda_slice()?;
    assert_eq!(kept_of(0)?, [0, MIB]);
    Ok(())
}

fn cached_results_make_way() -> Result<()> {
    let (gpu, all) = (Gpu::new(0)?, driver().machine.memory_bytes);
    gpu.set_result_cache_cap(all)?;
    drop(gpu.zeros::<u8>(all)?);
    // Small scratch does not come from the pool.
    gpu.sum(&gpu.zeros::<u32>(MIB)?)?;
    assert!(gpu.cached_memory().scratch_bytes > 0);
    Ok(())
}

/// The names of the driver's calls during `work`.
fn calls_of(work: impl FnOnce() -> warpwright::Result<()>) -> Result<Vec<&'static str>> {
    let first = driver().calls.len();
    work()?;
    Ok(driver().calls[first..].iter().map(|call| call.name).collect())
}

fn growing_scratch_holds_up_no_call() -> Result<()> {
    let gpu = Gpu::new(0)?;
    let mut keys = gpu.zeros::<u32>(8 * MIB)?;
    let calls = calls_of(|| {
        (1..=8)
            .try_for_each(|i| gpu.sort_in_place(&mut keys.slice_mut(..i * MIB)?, Order::Ascending))
    })?;
    let blocks = |name: &&&str| name.ends_with("Synchronize") || **name == "cuMemFree_v2";
    assert_eq!(calls.iter().find(blocks), None);
    assert!(gpu.cached_memory().scratch_bytes < 40 * MIB, "{:?}", gpu.cached_memory());
    Ok(())
}

fn strided_lines_take_little_scratch() -> Result<()> {
    let gpu = Gpu::new(0)?;
    let input = gpu.zeros::<f32>(48 * MIB)?;
    for columns in [2, 3, 64] {
        let axis = Axis::new(&[input.len() / columns, columns], 0)?;
        let calls: [&dyn Fn() -> warpwright::Result<()>; 3] = [
            &|| gpu.top_k::<u32, _, _>(&input, Top::largest(50).within(axis)).map(drop),
            &|| gpu.histogram_within(&input, Bins::even(50, 0.0, 1.0), axis).map(drop),
            &|| gpu.median(&input, axis).map(drop),
        ];
        for call in calls {
            gpu.release_cached_memory()?;
            call().and_then(|()| gpu.synchronize())?;
            let cached = gpu.cached_memory();
            let bytes = cached.scratch_bytes + cached.result_bytes;
            assert!((16 * MIB..=48 * MIB).contains(&bytes), "{columns}: {cached:?}");
        }
    }
    Ok(())
}

fn a_broadcast_value_is_computed_first() -> Result<()> {
    let gpu = Gpu::new(0)?;
    let (column, row) = (gpu.zeros::<f32>(1 << 16)?, gpu.zeros::<f32>(64)?);
    // A launch has 64 steps.
    for (steps, expected) in [(1, 1), (2, 2), (1000, 17)] {
        let chain = (0..steps).fold(Expr::new(&row), |chain, _| chain + 0.5);
        let sum = Expr::shaped(&column, &[1 << 16, 1])? + chain;
        let calls = calls_of(|| gpu.evaluate(&sum).map(drop))?;
        assert_eq!(calls.iter().filter(|&&name| name == "cuLaunchKernelEx").count(), expected);
    }
    Ok(())
}

/// The driver's own copy between two host buffers waits for the stream.
fn a_copy_between_host_buffers_is_a_kernel() -> Result<()> {
    let gpu = Gpu::new(0)?;
    let (pinned, mut mapped) = (gpu.pinned::<u32>(1000)?, gpu.mapped(1000)?);
    let calls = calls_of(|| gpu.copy_into(&pinned, &mut mapped))?;
    assert!(calls.contains(&"cuLaunchKernelEx") && !calls.contains(&"cuMemcpyAsync"), "{calls:?}");
    Ok(())
}

fn copies_between_host_buffers<B: Backend>(device: &Device<B>) -> Result<()> {
    let (data, mut pinned, mut mapped) =
        (any_bits::<f16>(1, 5001), device.pinned(5001)?, device.mapped(5002)?);
    pinned.as_mut_slice()?.copy_from_slice(&data);
    device.copy_into(&pinned.slice(2..)?, &mut mapped.slice_mut(1..5000)?)?;
    assert_bits(
        mapped.as_slice()?,
        &[&[f16::ZERO], &data[2..], &[f16::ZERO; 2]].concat(),
        "copied",
    );
    Ok(())
}

fn the_driver_keeps_results_up_to_the_cap(gpu: &Gpu) -> Result<()> {
    gpu.release_cached_memory()?;
    gpu.set_result_cache_cap(256 * MIB)?;
    let resident = gpu.zeros::<u8>(1024 * MIB)?;
    let kept_of = |bytes| -> Result<usize> {
        drop(gpu.zeros::<u8>(bytes)?);
        gpu.synchronize()?;
        // No context is current in a new thread.
        Ok(std::thread::scope(|scope| {
            scope.spawn(|| gpu.cached_memory().result_bytes).join().unwrap()
        }))
    };
    let (small, large) = (kept_of(128 * MIB)?, kept_of(2048 * MIB)?);
    std::thread::spawn(|| drop(resident)).join().unwrap();
    let after_all = kept_of(0)?;
    gpu.set_result_cache_cap(gpu.info().memory_bytes / 16)?;
    // The driver takes and gives back memory in chunks of 32 MiB.
    assert_eq!(small, 128 * MIB);
    assert!(large.max(after_all) <= 288 * MIB, "{large} and {after_all} bytes are kept");

    let free = || anyhow::Ok(gpu.stream().context().mem_get_info()?.0);
    let (_, before) = (kept_of(512 * MIB)?, free()?);
    gpu.release_cached_memory()?;
    assert!(free()? >= before + 480 * MIB && gpu.cached_memory().result_bytes == 0);
    Ok(())
}
