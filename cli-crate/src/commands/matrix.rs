//! `softmax`, `transpose`, `matmul` and `random`.

use super::{InOut, Out};
use crate::array::{Array, Dtype, Output, with_type};
use anyhow::{Result, bail};
use clap::Args;
use std::path::Path;
use warpwright::random::{Normal, Philox, Uniform};
use warpwright::{Backend, Device, Error, Float, Input, Real, Rows, f16};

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
    fn run<T: Float, B: Backend>(
        device: &Device<B>,
        array: Array,
        arguments: &Softmax,
    ) -> Result<()> {
        let (rows, shape) = array.rows(true)?;
        let output = Output::create(&arguments.files.to.output, Dtype::of::<T>(), &shape)?;
        let (input, how) = (
            array.upload::<T, B>(device)?,
            warpwright::Softmax::with_temperature(rows, arguments.temperature),
        );
        let result = if arguments.log {
            device.log_softmax(&input, how)
        } else {
            device.softmax(&input, how)
        };
        output.save(device, result?.view())
    }
    let array = Array::open(&arguments.files.from.input)?;
    // The type that NumPy's `exp` gives.
    match array.dtype.promote(Dtype::of::<f16>()).size() {
        2 => run::<f16, B>(device, array, arguments),
        4 => run::<f32, B>(device, array, arguments),
        _ => run::<f64, B>(device, array, arguments),
    }
}

/// Reverses the axes, as NumPy's `transpose` does.
pub fn transpose<B: Backend>(device: &Device<B>, InOut { from, to }: &InOut) -> Result<()> {
    let array = Array::open(&from.input)?;
    let (dtype, len, reversed) = (
        array.dtype.in_numpy(),
        array.len(),
        array.shape.iter().rev().copied().collect::<Vec<_>>(),
    );
    let output = Output::create(&to.output, dtype, &reversed)?;
    with_type!(dtype, |T| {
        let mut data = array.upload::<T, B>(device)?;
        // Each turn brings the last of the axes that are left to the front of them, in each block of those.
        let mut block = len;
        for &extent in
            reversed.iter().take(if len == 0 { 0 } else { reversed.len().saturating_sub(1) })
        {
            let mut turned = device.zeros(len)?;
            for start in (0..len).step_by(block) {
                let (range, shape) = (start..start + block, Rows::new(block / extent, extent));
                device.transpose_into(
                    &data.slice(range.clone())?,
                    shape,
                    &mut turned.slice_mut(range)?,
                )?;
            }
            (data, block) = (turned, block / extent);
        }
        output.save(device, data.view())
    })
}

pub fn matmul<B: Backend>(device: &Device<B>, a: &Path, b: &Path, output: &Path) -> Result<()> {
    fn run<T: Real, B: Backend>(
        device: &Device<B>,
        a: (Array, Rows),
        b: (Array, Rows),
        output: Output,
    ) -> Result<()> {
        if a.1.width != b.1.count {
            bail!(Error::InnerMismatch { columns: a.1.width, rows: b.1.count });
        }
        if a.0.is_empty() || b.0.is_empty() {
            return output.save_result_of_nothing();
        }
        let product =
            device.matmul::<T>((&a.0.upload(device)?, a.1), (&b.0.upload(device)?, b.1))?;
        output.save(device, product.view())
    }
    let (a, b) = Array::open_both(a, b)?;
    // As in NumPy, a vector is a row on the left and a column on the right, and the result lacks that axis.
    let matrix = |array: &Array, is_left| match array.shape[..] {
        [rows, width] => Ok(Rows::new(rows, width)),
        [len] => Ok(if is_left { Rows::new(1, len) } else { Rows::new(len, 1) }),
        _ => bail!(
            "{} has {} axes, and is neither a matrix nor a vector",
            array.name,
            array.shape.len()
        ),
    };
    let (left, right) = (matrix(&a, true)?, matrix(&b, false)?);
    let (dtype, shape) =
        (a.dtype.promote(b.dtype), [&a.shape[..a.shape.len() - 1], &b.shape[1..]].concat());
    let create = || Output::create(output, dtype, &shape);
    match dtype {
        _ if dtype == Dtype::of::<f32>() => run::<f32, B>(device, (a, left), (b, right), create()?),
        _ if dtype == Dtype::of::<f64>() => run::<f64, B>(device, (a, left), (b, right), create()?),
        _ => bail!(
            "matmul needs one of its inputs to be float32 or float64. Convert it with `astype`"
        ),
    }
}

pub fn random<B: Backend>(
    device: &Device<B>,
    Random { shape, seed, normal, to }: &Random,
) -> Result<()> {
    let output = Output::create(&to.output, Dtype::of::<f32>(), shape)?;
    let (len, generator) = (output.len(), Philox::new(*seed));
    let numbers = if *normal {
        device.random::<Normal, f32>(generator, len)
    } else {
        device.random::<Uniform, _>(generator, len)
    };
    output.save(device, numbers?.view())
}
