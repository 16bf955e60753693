//! Many threads, many streams and many calls.

use crate::runtime::graphs::wait_until_nothing_is_cached;
use crate::support::stand_in::driver;
use crate::support::*;
use parking_lot::Mutex;

pub fn register(suite: &mut Suite) {
    on_cpu!(suite: eight_threads_on_one_device);
    alone_on_gpu!(suite:
        eight_threads_on_one_device,
        eight_threads_on_their_own_streams,
        the_per_thread_stream_differs_by_thread,
        a_thread_may_end_before_its_work,
        large_numbers_of_calls_keep_memory_flat,
    );
    on_stand_in!(suite: an_ending_thread_waits_for_its_stream, many_calls_keep_every_resource_flat);
}

const LEN: usize = 100_000;

fn in_eight_threads(work: impl Fn(u32) -> Result<()> + Sync) -> Result<()> {
    std::thread::scope(|scope| {
        let work = &work;
        let threads: Vec<_> = (0..8).map(|thread| scope.spawn(move || work(thread))).collect();
        threads.into_iter().try_for_each(|thread| thread.join().unwrap())
    })
}

/// Sums whose results would mix if two threads were given one scratch.
fn check_own_sums<B: Backend>(
    device: &Device<B>,
    shared: &warpwright::Buffer<u32, B>,
    thread: u32,
) -> Result<()> {
    let own = device.add(shared, &device.fill(thread, LEN)?)?;
    let (mut sums, expected) = (device.zeros(20)?, u64::from(thread + 1) * LEN as u64);
    for turn in 0..20 {
        device.sum_into(&own, &mut sums.slice_mut(turn..=turn)?)?;
    }
    assert_eq!(device.download(&sums)?, [expected; 20]);
    assert_eq!(device.pipeline().with_budget(1 << 18).sum(&vec![thread + 1; LEN])?, expected);
    Ok(())
}

fn eight_threads_on_one_device<B: Backend>(device: &Device<B>) -> Result<()> {
    let shared = device.fill(1, LEN)?;
    in_eight_threads(|thread| check_own_sums(device, &shared, thread))
}

fn eight_threads_on_their_own_streams(gpu: &Gpu) -> Result<()> {
    let (shared, context) = (gpu.fill(1, LEN)?, gpu.stream().context());
    in_eight_threads(|thread| {
        let stream = match thread % 3 {
            0 => context.new_stream()?,
            1 => context.per_thread_stream(),
            _ => context.default_stream(),
        };
        check_own_sums(&Gpu::on_stream(stream)?, &shared, thread)
    })
}

fn the_per_thread_stream_differs_by_thread(gpu: &Gpu) -> Result<()> {
    let gpu = with_test_kernels(Gpu::on_stream(gpu.stream().context().per_thread_stream())?);
    let mut shared = gpu.fill(0, LEN)?;
    delay(&gpu)?;
    gpu.fill_into(1, &mut shared)?;
    in_eight_threads(|thread| {
        delay(&gpu)?;
        check_own_sums(&gpu, &shared, thread)
    })
}

/// The driver can hang if a thread ends while its stream has work on memory from a pool.
fn a_thread_may_end_before_its_work(gpu: &Gpu) -> Result<()> {
    let results = Mutex::new(Vec::new());
    for has_own_context in [false, true] {
        in_eight_threads(|thread| {
            let home = if has_own_context { Gpu::new(0)? } else { gpu.clone() };
            let own = Gpu::on_stream(home.stream().context().per_thread_stream())?;
            delay(&with_test_kernels(own.clone()))?;
            let mut result = gpu.zeros(LEN)?;
            own.copy_into(&own.fill(thread, LEN)?, &mut result)?;
            results.lock().push((thread, result));
            Ok(())
        })?;
    }
    for (thread, result) in results.into_inner() {
        assert_eq!(gpu.download(&result)?, vec![thread; LEN]);
    }
    Ok(())
}

fn an_ending_thread_waits_for_its_stream() -> Result<()> {
    let gpu = Gpu::on_stream(Gpu::new(0)?.stream().context().per_thread_stream())?;
    let ones = std::thread::scope(|scope| scope.spawn(|| gpu.fill(1u32, LEN)).join().unwrap())?;
    let mut driver = driver();
    let addresses: Vec<_> = driver.blocks.keys().copied().collect();
    assert!(!addresses.is_empty() && addresses.into_iter().all(|address| driver.is_idle(address)));
    drop((driver, ones));
    Ok(())
}

/// Calls of every sort and size, on two streams. The same seed gives the same calls.
fn mixed_calls(streams: [&Gpu; 2], calls: usize) -> Result<()> {
    let (mut random, host) = (Random(1), vec![1f32; 4 * LEN]);
    let (input, mut slot) = (streams[0].upload(&host)?, streams[0].zeros(1)?);
    for _ in 0..calls {
        let (gpu, len) = (streams[random.below(2)], random.below(4 * LEN));
        let part = input.slice(..len)?;
        match random.below(20) {
            0 => drop(gpu.pipeline().with_budget(1 << 20).sum(&host[..len])?),
            1 => drop(gpu.upload(&host[..len])?),
            2 => drop(gpu.download(&part)?),
            3 => gpu.copy_into(&part, &mut gpu.pinned(len)?)?,
            4..8 => drop(gpu.argmax(&part)?),
            8..14 => drop(gpu.square(&part)?),
            _ => gpu.sum_into(&part, &mut slot)?,
        }
    }
    drop((input, slot));
    Ok(streams.into_iter().try_for_each(Gpu::synchronize)?)
}

fn large_numbers_of_calls_keep_memory_flat(gpu: &Gpu) -> Result<()> {
    let (other, context) = (another_stream(gpu)?, gpu.stream().context());
    let free_after = |calls| -> Result<usize> {
        mixed_calls([gpu, &other], calls)?;
        let cached = gpu.cached_memory();
        assert!(cached.scratch_bytes < 4 << 20 && cached.pinned_bytes < 64 << 20, "{cached:?}");
        wait_until_nothing_is_cached(gpu)?;
        context.synchronize()?;
        Ok(context.mem_get_info()?.0)
    };
    // The cache is the context's, so earlier tests have left some.
    wait_until_nothing_is_cached(gpu)?;
    let (early, late) = (free_after(1_000)?, free_after(10_000)?);
    assert!(late + (4 << 20) >= early, "free memory fell from {early} to {late}");
    Ok(())
}

fn many_calls_keep_every_resource_flat() -> Result<()> {
    let gpu = Gpu::new(0)?;
    let other = Gpu::on_stream(gpu.stream().context().per_thread_stream())?;
    let handles_after = |calls| -> Result<[usize; 3]> {
        mixed_calls([&gpu, &other], calls)?;
        gpu.release_cached_memory()?;
        assert!(driver().blocks.is_empty());
        Ok(driver().live_handles())
    };
    let ([streams, events, modules], late) = (handles_after(2_000)?, handles_after(10_000)?);
    assert!(
        late[0] == streams && late[1] < 2 * events && late[2] == modules,
        "{events} then {late:?}"
    );
    Ok(())
}
