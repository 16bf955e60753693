//! `cumsum` and `nonzero`.

use crate::array::{Array, Dtype, Output, with_type};
use anyhow::Result;
use std::path::Path;
use warpwright::op::{self, Operator};
use warpwright::{Backend, Device, Element, Input, f16};

pub fn cumsum<B: Backend>(device: &Device<B>, input: &Path, output: &Path) -> Result<()> {
    let array = Array::open(input)?;
    // NumPy widens bools to signed integers, and float16 not at all.
    match array.dtype {
        Dtype::Bool => scan::<i8, _, B>(device, array, op::WideSum, output),
        dtype if dtype == Dtype::of::<f16>() => scan::<f16, _, B>(device, array, op::Sum, output),
        dtype => with_type!(dtype, |T| scan::<T, _, B>(device, array, op::WideSum, output)),
    }
}

fn scan<T: Element, O: Operator<T>, B: Backend>(
    device: &Device<B>,
    array: Array,
    operator: O,
    output: &Path,
) -> Result<()> {
    let output = Output::create(output, Dtype::of::<O::Output>(), &[array.len()])?;
    output.save(device, device.inclusive_scan(&array.upload::<T, B>(device)?, operator)?.view())
}

pub fn nonzero<B: Backend>(device: &Device<B>, input: &Path, output: &Path) -> Result<()> {
    let array = Array::open(input)?;
    let indices = with_type!(array.dtype, |T| device.nonzero::<i64, T>(&array.upload(device)?))?;
    Output::save_counted(output, Dtype::of::<i64>(), device, &indices)
}
