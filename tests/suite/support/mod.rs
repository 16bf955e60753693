//! What the tests share.

mod harness;
mod samples;
pub mod stand_in;

pub use harness::{Suite, with_test_kernels};
pub(crate) use harness::{alone_on_gpu, on_both, on_cpu, on_each_type, on_gpu, on_stand_in};
pub use samples::*;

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

/// All of `cases`, or under the sanitizer the last one and a few others, evenly spread.
pub fn thinned<T>(cases: impl IntoIterator<Item = T>) -> Vec<T> {
    let cases: Vec<_> = cases.into_iter().collect();
    // A step that shares no factor with the short lists that cases are products of.
    let step = (cases.len() / 4..).find(|step| [2, 3, 5].iter().all(|factor| step % factor != 0));
    cases.into_iter().rev().step_by(step.filter(|_| is_sanitized()).unwrap_or(1)).collect()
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
