//! `doctor`: what this machine has, and what it lacks.

use super::say;
use anyhow::{Result, ensure};
use warpwright::{DriverInfo, Error, Gpu};

/// A machine with no GPU is no failure: the report is the result.
pub fn doctor() -> Result<()> {
    say!("warpwright {}", env!("CARGO_PKG_VERSION"))?;
    match DriverInfo::query() {
        Err(missing) => say!("driver: {missing}")?,
        Ok(DriverInfo { cuda_version: (major, minor), gpus, .. }) => {
            say!("driver: CUDA {major}.{minor}")?;
            if gpus.is_empty() {
                say!("cuda: {}", Error::NoGpu { ordinal: 0, count: 0 })?;
            }
            for gpu in gpus {
                let (ordinal, name, (major, minor)) =
                    (gpu.ordinal, gpu.name, gpu.compute_capability);
                let state =
                    try_gpu(ordinal).map_or_else(|error| error.to_string(), |()| "ready".into());
                let gib = gpu.memory_bytes as f64 / f64::from(1 << 30);
                say!(
                    "cuda:{ordinal}: {name}, compute capability {major}.{minor}, {gib:.1} GiB: {state}"
                )?;
            }
        }
    }
    Ok(say!("cpu: ready")?)
}

/// Only running a kernel shows that the driver's PTX compiler is there too.
fn try_gpu(ordinal: usize) -> Result<()> {
    let gpu = Gpu::new(ordinal)?;
    ensure!(gpu.sum(&gpu.iota(1u32, 100)?)? == 5050, "a test sum came out wrong");
    Ok(())
}
