//! The host's code for Warpwright.

use crate::{Outcome, time};
use anyhow::Result;
use bytemuck::pod_collect_to_vec as regroup;
use warpwright::memory::Value;
use warpwright::{Backend, Buffer, Device, LaunchConfig};

pub fn square<B: Backend>(device: &Device<B>, input: &[f32]) -> Result<Outcome> {
    let input = device.upload(&regroup(input))?;
    let config = LaunchConfig::covering(input.len(), 256);
    run(device, input.len(), |out| beside_kernels::square(device, config, &input, out))
}

pub fn sum<B: Backend>(device: &Device<B>, input: &[u32]) -> Result<Outcome> {
    let input = device.upload(&regroup(input))?;
    let config = LaunchConfig::covering(input.len().div_ceil(8), 256);
    run(device, 1, |total| beside_kernels::sum(device, config, &input, total))
}

pub fn multiply<B: Backend>(
    device: &Device<B>,
    a: &[f32],
    b: &[f32],
    side: u32,
) -> Result<Outcome> {
    let (a, b) = (device.upload(a)?, device.upload(b)?);
    let config = LaunchConfig::with_shape([side / 16, side / 16, 1], [16, 16, 1]);
    run(device, a.len(), |out| beside_kernels::multiply(device, config, &a, &b, (out, side)))
}

/// Launches once into `len` zeros and reads those back, and then times the launch.
fn run<T: Value, B: Backend>(
    device: &Device<B>,
    len: usize,
    launch: impl Fn(&mut Buffer<T, B>) -> warpwright::Result<()>,
) -> Result<Outcome> {
    let mut out = device.zeros(len)?;
    launch(&mut out)?;
    let words = regroup(&device.download(&out)?);
    let time = time(|calls| {
        (0..calls).try_for_each(|_| launch(&mut out))?;
        Ok(device.synchronize()?)
    })?;
    Ok(Outcome { words, time })
}
