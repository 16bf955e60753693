//! Managed memory. The tests for a real GPU run only with `WARPWRIGHT_TEST_MANAGED=1`.

use crate::memory::kinds::{check_host_waits, check_primitives};
use crate::support::stand_in::driver;
use crate::support::*;
use Step::*;
use warpwright::memory::Place::{Gpu as ToGpu, Host as ToHost};
use warpwright::memory::{Advice, Place};

pub fn register(suite: &mut Suite) {
    on_both!(suite: primitives_take_it, prefetch_and_advice_keep_the_contents, the_pipeline_takes_it);
    on_gpu!(suite: the_host_waits_for_the_gpu);
    on_stand_in!(suite:
        calls_with_locations,
        calls_with_device_numbers,
        the_pipeline_prefetches_a_chunk_ahead,
        no_more_than_is_free,
        a_raw_address_is_not_prefetched,
        without_concurrent_access,
    );
}

const ADVICE: [(Advice, u32, Place); 8] = [
    (Advice::ReadMostly, 1, ToGpu),
    (Advice::NotReadMostly, 2, ToGpu),
    (Advice::PreferredLocation(ToGpu), 3, ToGpu),
    (Advice::PreferredLocation(ToHost), 3, ToHost),
    (Advice::NoPreferredLocation, 4, ToGpu),
    (Advice::AccessedBy(ToGpu), 5, ToGpu),
    (Advice::AccessedBy(ToHost), 5, ToHost),
    (Advice::NotAccessedBy(ToHost), 6, ToHost),
];

fn primitives_take_it<B: Backend>(device: &Device<B>) -> Result<()> {
    check_primitives(device, |len| device.managed(len))
}

fn prefetch_and_advice_keep_the_contents<B: Backend>(device: &Device<B>) -> Result<()> {
    let mut buffer = device.managed::<u32>(100_000)?;
    for ((advice, _, place), value) in ADVICE.into_iter().zip(1..) {
        device.fill_into(value, &mut buffer)?;
        device.advise(&buffer.slice(999..)?, advice)?;
        device.prefetch(&buffer.slice(..77_777)?, place)?;
        assert!(
            buffer.as_slice()?.iter().all(|&x| x == value) && device.max(&buffer)? == Some(value)
        );
    }
    Ok(())
}

fn the_pipeline_takes_it<B: Backend>(device: &Device<B>) -> Result<()> {
    let (mut input, mut out) = (device.managed::<u32>(100_000)?, device.managed(100_000)?);
    input.as_mut_slice()?.fill(3);
    let pipeline = device.pipeline().with_budget(400 << 10);
    pipeline.square_into(&input, &mut out)?;
    assert_eq!((pipeline.sum(&out)?, out.as_slice()?[99_999]), (900_000, 9));
    Ok(())
}

fn the_host_waits_for_the_gpu(gpu: &Gpu) -> Result<()> {
    check_host_waits(gpu, gpu.managed(100_000)?)
}

/// A call of the driver. Ranges are an address and a number of bytes.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Step {
    Prefetch(usize, usize, Place, On),
    Advise(usize, usize, u32, Place),
    Launch(On),
    Wait(On),
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum On {
    Callers,
    Another,
}

/// The steps that `action` takes. Each must use the form of call that suits the driver's version.
fn steps<T>(gpu: &Gpu, action: impl FnOnce() -> warpwright::Result<T>) -> Result<Vec<Step>> {
    let first = driver().calls.len();
    action()?;
    let driver = driver();
    let has_locations = driver.machine.version >= 12_020;
    let on =
        |stream| if stream == gpu.stream().cu_stream().addr() { On::Callers } else { On::Another };
    let place = |argument: usize| match (has_locations, argument as u32, argument >> 32) {
        (true, 1, 1) | (false, 1, _) => ToGpu,
        (true, 2, 0) | (false, u32::MAX, _) => ToHost,
        other => panic!("{other:?} is neither GPU 1 nor the host"),
    };
    let steps =
        driver.calls[first..].iter().filter_map(|call| match (call.name, &call.arguments[..]) {
            ("cuMemPrefetchAsync", &[at, bytes, to, stream])
            | ("cuMemPrefetchAsync_v2", &[at, bytes, to, _, stream]) => {
                assert_eq!(call.name.ends_with("_v2"), has_locations);
                Some(Prefetch(at, bytes, place(to), on(stream)))
            }
            ("cuMemAdvise" | "cuMemAdvise_v2", &[at, bytes, advice, to]) => {
                assert_eq!(call.name.ends_with("_v2"), has_locations);
                Some(Advise(at, bytes, advice as u32, place(to)))
            }
            ("cuLaunchKernelEx", &[.., stream, _, _]) => Some(Launch(on(stream))),
            ("cuStreamSynchronize", &[stream]) => Some(Wait(on(stream))),
            _ => None,
        });
    Ok(steps.collect())
}

/// The second GPU, so that its number is not a default.
fn second_gpu(version: u32) -> Result<Gpu> {
    driver().machine.gpus = 2;
    driver().machine.version = version;
    Ok(Gpu::on_stream(Gpu::new(1)?.stream().context().per_thread_stream())?)
}

/// The lesson on managed memory compares these two launches.
fn a_raw_address_is_not_prefetched() -> Result<()> {
    use warpwright_lessons::managed::increment;
    let (gpu, config) = (with_test_kernels(second_gpu(12_020)?), LaunchConfig::new(1, 256));
    let mut data = gpu.managed::<u32>(100)?;
    let address = data.as_mut_slice()?.as_mut_ptr();
    // SAFETY: the stand-in runs no kernels.
    let by_address = steps(&gpu, || unsafe { increment(&gpu, config, address, 100) })?;
    assert_eq!(by_address, [Launch(On::Callers)]);
    // SAFETY: the stand-in runs no kernels.
    let by_buffer = steps(&gpu, || unsafe { increment(&gpu, config, &mut data, 100) })?;
    assert_eq!(by_buffer, [Prefetch(address.addr(), 400, ToGpu, On::Callers), Launch(On::Callers)]);
    Ok(())
}

fn calls_with_locations() -> Result<()> {
    check_calls(&second_gpu(12_020)?)
}

fn calls_with_device_numbers() -> Result<()> {
    check_calls(&second_gpu(12_010)?)
}

fn check_calls(gpu: &Gpu) -> Result<()> {
    let (input, mut out) = (gpu.managed::<f32>(1000)?, gpu.managed::<f64>(1000)?);
    let (from, to) = (input.as_slice()?.as_ptr().addr(), out.as_slice()?.as_ptr().addr());
    assert_eq!(steps(gpu, || input.as_slice())?, []);

    for place in [ToGpu, ToHost] {
        let prefetch = steps(gpu, || gpu.prefetch(&input.slice(10..30)?, place))?;
        assert_eq!(prefetch, [Prefetch(from + 40, 80, place, On::Callers)]);
    }
    for (advice, code, place) in ADVICE {
        assert_eq!(
            steps(gpu, || gpu.advise(&out.slice(2..5)?, advice))?,
            [Advise(to + 16, 24, code, place)]
        );
    }
    let (empty, pinned) = (input.slice(7..7)?, gpu.pinned::<f32>(9)?);
    for unmovable in [empty, pinned.slice(..)?] {
        assert_eq!(steps(gpu, || gpu.prefetch(&unmovable, ToGpu))?, []);
        assert_eq!(steps(gpu, || gpu.advise(&unmovable, Advice::ReadMostly))?, []);
    }

    assert_eq!(
        steps(gpu, || gpu.cast_into(&input.slice(1..101)?, &mut out.slice_mut(900..)?))?,
        [
            Prefetch(from + 4, 400, ToGpu, On::Callers),
            Prefetch(to + 7200, 800, ToGpu, On::Callers),
            Launch(On::Callers),
        ]
    );
    assert_eq!(
        steps(gpu, || out.as_slice())?,
        [Prefetch(to, 8000, ToHost, On::Another), Wait(On::Another)]
    );
    assert_eq!(steps(gpu, || out.as_slice())?, []);

    // The stand-in notes a fault if the free does not wait for this.
    Ok(Gpu::new(1)?.prefetch(&out, ToGpu)?)
}

fn the_pipeline_prefetches_a_chunk_ahead() -> Result<()> {
    const CHUNK: usize = 64 << 10;
    let gpu = second_gpu(13_000)?;
    let (input, mut out) = (gpu.managed::<u8>(2 * CHUNK + 5)?, gpu.managed::<u8>(2 * CHUNK + 5)?);
    let (from, to) = (input.as_slice()?.as_ptr().addr(), out.as_slice()?.as_ptr().addr());
    let first = driver().calls.len();
    let mut found =
        steps(&gpu, || gpu.pipeline().with_budget(6 * CHUNK).square_into(&input, &mut out))?;
    found.retain(|step| !matches!(step, Wait(_)));

    let fetch = |chunk: usize, on| {
        [from, to]
            .map(|at| Prefetch(at + chunk * CHUNK, if chunk == 2 { 5 } else { CHUNK }, ToGpu, on))
            .to_vec()
    };
    let (ahead, own, launch) =
        (|i| fetch(i, On::Another), |i| fetch(i, On::Callers), || vec![Launch(On::Callers)]);
    assert_eq!(
        found,
        [ahead(1), own(0), launch(), ahead(2), own(1), launch(), own(2), launch()].concat()
    );
    // Neither stream waits for the other, so the moves overlap the kernels.
    assert!(driver().calls[first..].iter().all(|call| call.name != "cuStreamWaitEvent"));
    Ok(())
}

fn no_more_than_is_free() -> Result<()> {
    driver().machine.memory_bytes = 10_000;
    let gpu = Gpu::new(0)?;
    let _resident = gpu.zeros::<u8>(2_000)?;
    assert!(assert_error!(gpu.managed::<u8>(8_001), Error::OutOfMemory { .. }).contains("managed"));
    let first = gpu.managed::<u8>(5_000)?;
    assert_error!(gpu.managed::<u8>(3_001), Error::OutOfMemory { .. });
    assert_eq!(driver().calls.iter().filter(|call| call.name == "cuMemAllocManaged").count(), 1);
    drop(first);
    gpu.managed::<u8>(8_000)?;
    Ok(())
}

fn without_concurrent_access() -> Result<()> {
    driver().machine.has_concurrent_managed_access = false;
    let gpu = second_gpu(13_000)?;
    let mut buffer = gpu.managed::<u32>(100)?;
    let found = steps(&gpu, || {
        gpu.prefetch(&buffer, ToGpu)?;
        gpu.advise(&buffer, Advice::ReadMostly)?;
        gpu.fill_into(1, &mut buffer)?;
        buffer.as_slice().map(drop)
    })?;
    assert_eq!(found, [Launch(On::Callers)]);
    assert!(driver().blocks.values().all(|block| block.made_by == "cuMemHostAlloc"));
    Ok(())
}
