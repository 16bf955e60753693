//! `softmax`, `transpose`, `matmul` and `random`.

use super::{InOut, Out};
use crate::array::{Array, Output};
use anyhow::{Result, ensure};
use clap::Args;
use std::path::Path;
use warpwright::dynamic::{Distribution, ElementType, Temperature};
use warpwright::random::Philox;
use warpwright::{Backend, Device};

#[derive(Args)]
pub struct Softmax {
    #[command(flatten)]
    files: InOut,
    /// Divide by this first
    #[arg(long, default_value_t = 1.0, allow_negative_numbers = true)]
    temperature: f64,
    /// Write the logarithm
    #[arg(long)]
    log: bool,
    /// The axis to work along. The first is 0, and the last is -1
    #[arg(long, value_name = "N", default_value_t = -1, allow_negative_numbers = true)]
    axis: isize,
}

#[derive(Args)]
pub struct Random {
    /// The extent of each axis, such as 3,4
    #[arg(long, required = true, value_delimiter = ',')]
    shape: Vec<usize>,
    /// The same seed gives the same numbers
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Draw from the normal distribution, and not evenly from 0 up to 1
    #[arg(long)]
    normal: bool,
    #[command(flatten)]
    to: Out,
}

pub fn softmax<B: Backend>(device: &Device<B>, arguments: &Softmax) -> Result<()> {
    let Softmax { files: InOut { from, to }, temperature, log, axis } = arguments;
    let array = Array::open(&from.input)?;
    // This is the type that NumPy's `exp` gives.
    let element_type = array.dtype.promote(ElementType::F16.into()).element_type();
    let (along, temperature) = (array.along(Some(*axis))?, Temperature::One(*temperature));
    let input = array.upload(device, element_type)?;
    let call = match log {
        true => device.dynamic().log_softmax(input.view(), temperature, along),
        false => device.dynamic().softmax(input.view(), temperature, along),
    };
    Output::save_call(&to.output, None, device, call?, false)
}

/// Reverses the axes, as NumPy's `transpose` does.
pub fn transpose<B: Backend>(device: &Device<B>, InOut { from, to }: &InOut) -> Result<()> {
    let array = Array::open(&from.input)?;
    let (dtype, len) = (array.dtype.in_numpy(), array.len());
    let reversed: Vec<_> = array.shape.iter().rev().copied().collect();
    let mut output = Output::create(&to.output, dtype, &reversed)?;
    let mut data = array.upload(device, dtype.element_type())?;
    // Each turn brings the last of the axes that are left to the front of them, in each block of those.
    let mut block = len;
    for &extent in reversed.iter().take(if len == 0 { 0 } else { reversed.len().saturating_sub(1) })
    {
        let blocks = data.view().reshape(&[len / block, block / extent, extent])?;
        let [turned] = device.dynamic().transpose(blocks)?.run()?;
        (data, block) = (turned, block / extent);
    }
    output.fill(device, data.bytes())?;
    output.commit()
}

pub fn matmul<B: Backend>(device: &Device<B>, a: &Path, b: &Path, output: &Path) -> Result<()> {
    let (a, b) = Array::open_both(a, b)?;
    for Array { name, shape, .. } in [&a, &b] {
        ensure!(!shape.is_empty(), "{name} has no axes, and is neither a matrix nor a vector");
    }
    let (element_type, is_empty) =
        (a.dtype.promote(b.dtype).element_type(), a.is_empty() || b.is_empty());
    ensure!(
        matches!(element_type, ElementType::F32 | ElementType::F64),
        "matmul needs one of its inputs to be float32 or float64. Convert it with `astype`"
    );
    let (a, b) = (a.upload(device, element_type)?, b.upload(device, element_type)?);
    Output::save_call(output, None, device, device.dynamic().matmul(a.view(), b.view())?, is_empty)
}

pub fn random<B: Backend>(
    device: &Device<B>,
    Random { shape, seed, normal, to }: &Random,
) -> Result<()> {
    let distribution = if *normal { Distribution::Normal } else { Distribution::Uniform };
    let call = device.dynamic().random(
        Philox::new(*seed).into(),
        distribution,
        ElementType::F32,
        shape,
    )?;
    Output::save_call(&to.output, None, device, call, false)
}
