//! `cumsum` and `nonzero`.

use crate::array::{Array, Output};
use anyhow::Result;
use std::path::Path;
use warpwright::dynamic::{ElementType, Operator};
use warpwright::{Backend, Device};

pub fn cumsum<B: Backend>(
    device: &Device<B>,
    input: &Path,
    axis: Option<isize>,
    output: &Path,
) -> Result<()> {
    let array = Array::open(input)?;
    let (along, element_type, is_empty) =
        (array.along(axis)?, array.dtype.in_arithmetic(), array.is_empty());
    // NumPy widens integers, and float16 not at all.
    let operator = if element_type == ElementType::F16 { Operator::Sum } else { Operator::WideSum };
    let input = array.upload(device, element_type)?;
    Output::save_call(
        output,
        None,
        device,
        device.dynamic().inclusive_scan(input.view(), operator, along)?,
        is_empty,
    )
}

pub fn nonzero<B: Backend>(device: &Device<B>, input: &Path, output: &Path) -> Result<()> {
    let array = Array::open(input)?;
    let element_type = array.dtype.element_type();
    let input = array.upload(device, element_type)?;
    let indices = device.dynamic().nonzero(input.view(), ElementType::I64)?;
    Output::save_counted(output, ElementType::I64.into(), device, indices)
}
