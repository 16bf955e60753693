//! `sum`, `min`, `max`, `mean`, `argmin` and `argmax`.

use super::number::shortest;
use super::{In, say};
use crate::array::{Array, Output};
use anyhow::{Context, Result, ensure};
use clap::Args;
use std::path::{Path, PathBuf};
use warpwright::dynamic::{ElementType, Operator, Reduction, with_element};
use warpwright::{Backend, Device, Element};

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    from: In,
    /// Reduce along the last axis, and write an array
    #[arg(long, requires = "output")]
    rows: bool,
    /// The file to write, with --rows
    #[arg(short, long, value_name = "OUT", requires = "rows")]
    output: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug)]
pub enum Operation {
    Sum,
    Min,
    Max,
    Mean,
    Argmin,
    Argmax,
}

pub fn reduce<B: Backend>(
    device: &Device<B>,
    operation: Operation,
    arguments: &Arguments,
) -> Result<()> {
    let input = &arguments.from.input;
    let array = Array::open(input)?;
    if let Some(output) = &arguments.output {
        return reduce_rows(device, operation, array, output);
    }
    let result =
        with_element!(array.dtype.element_type(), |T| reduce_as::<T, B>(device, operation, array))?;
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
        Operation::Sum => Some(shortest(pipeline.sum(input)?)),
        Operation::Min => pipeline.min(input)?.map(shortest),
        Operation::Max => pipeline.max(input)?.map(shortest),
        Operation::Mean => pipeline.mean(input)?.map(shortest),
        Operation::Argmin => pipeline.argmin(input)?.map(|index| index.to_string()),
        Operation::Argmax => pipeline.argmax(input)?.map(|index| index.to_string()),
    })
}

/// Results have NumPy's types, but for sums and means of 16-bit floats. Those are `f32`, as flat ones are.
fn reduce_rows<B: Backend>(
    device: &Device<B>,
    operation: Operation,
    array: Array,
    path: &Path,
) -> Result<()> {
    let along = array.along(true)?;
    ensure!(
        array.shape.last() != Some(&0) || matches!(operation, Operation::Sum),
        "the rows of {} are empty",
        array.name
    );
    let (reduction, dtype) = match operation {
        Operation::Sum => (Operator::WideSum.into(), None),
        Operation::Mean => (Reduction::Mean, None),
        Operation::Min => (Operator::Min.into(), Some(array.dtype.in_numpy())),
        Operation::Max => (Operator::Max.into(), Some(array.dtype.in_numpy())),
        Operation::Argmin => (Reduction::ArgMin(ElementType::I64), None),
        Operation::Argmax => (Reduction::ArgMax(ElementType::I64), None),
    };
    let (element_type, is_empty) = (array.dtype.in_arithmetic(), array.is_empty());
    let input = array.upload(device, element_type)?;
    Output::save_call(
        path,
        dtype,
        device,
        device.dynamic().reduce(input.view(), reduction, along)?,
        is_empty,
    )
}
