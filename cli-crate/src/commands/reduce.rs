//! `sum`, `min`, `max`, `mean`, `argmin` and `argmax`.

use super::say;
use crate::array::{Array, with_type};
use anyhow::{Context, Result};
use std::path::Path;
use warpwright::{Backend, Device, Element};

#[derive(Clone, Copy, Debug)]
pub enum Operation {
    Sum,
    Min,
    Max,
    Mean,
    Argmin,
    Argmax,
}

pub fn reduce<B: Backend>(device: &Device<B>, operation: Operation, input: &Path) -> Result<()> {
    let array = Array::open(input)?;
    let result = with_type!(array.dtype, |T| reduce_as::<T, B>(device, operation, array))?;
    let operation = format!("{operation:?}").to_lowercase();
    let result =
        result.with_context(|| format!("{} is empty, and has no {operation}", input.display()))?;
    Ok(say!("{result}")?)
}

fn reduce_as<T: Element, B: Backend>(
    device: &Device<B>,
    operation: Operation,
    array: Array,
) -> Result<Option<String>> {
    let (pipeline, shape) = (device.pipeline(), array.shape.clone());
    let input = array.into_source::<T, B>(&shape, true)?;
    Ok(match operation {
        Operation::Sum => Some(number(pipeline.sum(input)?)),
        Operation::Min => pipeline.min(input)?.map(number),
        Operation::Max => pipeline.max(input)?.map(number),
        Operation::Mean => pipeline.mean(input)?.map(number),
        Operation::Argmin => pipeline.argmin(input)?.map(|index| index.to_string()),
        Operation::Argmax => pipeline.argmax(input)?.map(|index| index.to_string()),
    })
}

/// The fewest digits that read back as the same value, and NaN as NumPy spells it.
fn number(value: impl Element) -> String {
    format!("{value:?}").to_lowercase()
}
