//! What the tests share.

mod harness;
pub mod stand_in;

pub use harness::{Suite, with_test_kernels};
pub(crate) use harness::{alone_on_gpu, on_both, on_cpu, on_each_type, on_gpu, on_stand_in};
pub use warpwright_test_oracles::*;

pub use anyhow::Result;
pub use warpwright::{Backend, Cpu, Cuda, Device, Error, Gpu, LaunchConfig, bf16, f16};

/// Asserts that a result is an error of this pattern, and gives its message.
macro_rules! assert_error {
    ($result:expr, $pattern:pat) => {
        match $result.map(drop).map_err(Error::from) {
            Err(error @ $pattern) => error.to_string(),
            other => panic!("expected {}, and got {other:?}", stringify!($pattern)),
        }
    };
}
pub(crate) use assert_error;

/// Under `compute-sanitizer`, each launch and each access takes a hundred times as long.
pub fn is_sanitized() -> bool {
    std::env::var_os("WARPWRIGHT_TEST_SANITIZED").is_some()
}

/// Whether a test that runs on both back ends is on the GPU.
pub fn is_gpu<B: Backend>() -> bool {
    std::any::TypeId::of::<B>() == std::any::TypeId::of::<Cuda>()
}

/// `cpu`, under the checker if this run is.
pub fn as_in_this_run(cpu: Cpu) -> Cpu {
    if std::env::var_os("WARPWRIGHT_TEST_CHECKED").is_some() { cpu.checked() } else { cpu }
}

/// The CPU with this schedule of blocks.
pub fn seeded(seed: u64) -> Cpu {
    as_in_this_run(Cpu::seeded(seed))
}

/// All of `cases`, or under the sanitizer the last one and a few others, evenly spread.
pub fn thinned<T>(cases: impl IntoIterator<Item = T>) -> Vec<T> {
    let cases: Vec<_> = cases.into_iter().collect();
    // A step that shares no factor with the short lists that cases are products of.
    let step = (cases.len() / 4..).find(|step| [2, 3, 5].iter().all(|factor| step % factor != 0));
    cases.into_iter().rev().step_by(step.filter(|_| is_sanitized()).unwrap_or(1)).collect()
}

/// All of `cases`, or under the sanitizer the last one and others up to `most`, evenly spread.
pub fn thinned_to<T>(most: usize, cases: impl IntoIterator<Item = T>) -> Vec<T> {
    let cases: Vec<_> = cases.into_iter().collect();
    let step = if is_sanitized() { cases.len().div_ceil(most) } else { 1 };
    cases.into_iter().rev().step_by(step).collect()
}

/// Holds up the stream of `gpu` for some tens of milliseconds.
pub fn delay(gpu: &Gpu) -> Result<()> {
    let (mut counter, steps) = (gpu.zeros(1)?, if is_sanitized() { 10 } else { 100_000 });
    Ok(warpwright_test_kernels::delay(gpu, LaunchConfig::new(1, 1), steps, &mut counter)?)
}

/// A new stream in the context of `gpu`.
pub fn another_stream(gpu: &Gpu) -> Result<Gpu> {
    Ok(with_test_kernels(Gpu::on_stream(gpu.stream().context().new_stream()?)?))
}

/// Gives `write` a view of `len` elements at `offset`, checks that it touches nothing around the
/// view, and returns what the view then holds.
#[track_caller]
pub fn written<T: Sample, B: Backend>(
    device: &Device<B>,
    offset: usize,
    len: usize,
    write: impl FnOnce(&mut warpwright::ViewMut<T, B>) -> warpwright::Result<()>,
) -> Result<Vec<T>> {
    let (range, mut before) = (offset..offset + len, numbers::<T>(99, offset + len + 40));
    let mut buffer = device.upload(&before)?;
    write(&mut buffer.slice_mut(range.clone())?)?;
    let after = device.download(&buffer)?;
    before[range.clone()].copy_from_slice(&after[range.clone()]);
    assert_bits(&after, &before, ("outside", &range));
    Ok(after[range].to_vec())
}

/// Lengths around a lane's run, a warp's part and some tiles, each with an offset.
pub fn tile_cases(tile: usize) -> Vec<(usize, usize)> {
    let lengths =
        [vec![0, 1], around(&[tile / 256, tile / 8, tile, 2 * tile]), vec![3 * tile + 77]].concat();
    thinned(lengths.into_iter().zip([0, 0, 1, 0, 3].into_iter().cycle()).chain([(2 * tile + 1, 1)]))
}

/// Runs `work` while another stream keeps the GPU busy.
pub fn on_a_busy_gpu(gpu: &Gpu, work: impl FnOnce() -> Result<()>) -> Result<()> {
    let (other, is_done) = (another_stream(gpu)?, std::sync::atomic::AtomicBool::new(false));
    let noise = || -> Result<()> {
        let (mut random, data) = (Random(1), other.iota(0f32, 1 << 26)?);
        while !is_done.load(std::sync::atomic::Ordering::Relaxed) {
            let part = data.slice(..random.below(data.len()))?;
            other.sum(&other.square(&part)?)?;
        }
        Ok(())
    };
    std::thread::scope(|scope| {
        let noise = scope.spawn(noise);
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work));
        is_done.store(true, std::sync::atomic::Ordering::Relaxed);
        noise.join().unwrap()?;
        outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}
