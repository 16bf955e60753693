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

/// Holds up the stream of `gpu` for some tens of milliseconds.
pub fn delay(gpu: &Gpu) -> Result<()> {
    let mut counter = gpu.zeros(1)?;
    Ok(warpwright_test_kernels::delay(gpu, LaunchConfig::new(1, 1), 100_000, &mut counter)?)
}

/// A new stream in the context of `gpu`.
pub fn another_stream(gpu: &Gpu) -> Result<Gpu> {
    Ok(with_test_kernels(Gpu::on_stream(gpu.stream().context().new_stream()?)?))
}
