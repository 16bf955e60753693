//! `sum`, `min`, `max`, `mean`, `var`, `argmin` and `argmax`.

use super::number::shortest;
use super::{In, Parts, say};
use crate::array::{Array, Output};
use anyhow::{Context, Result, ensure};
use clap::Args;
use std::path::{Path, PathBuf};
use warpwright::dynamic::{ElementType, Operator, Reduction, with_element};
use warpwright::{Backend, Device, Element, op};

#[derive(Args)]
#[command(mut_group("parts", |parts| parts.requires("output")))]
pub struct Arguments {
    #[command(flatten)]
    from: In,
    #[command(flatten)]
    parts: Parts,
    /// The file to write, with --rows or --axis
    #[arg(short, long, value_name = "OUT", requires = "parts")]
    output: Option<PathBuf>,
}

#[derive(Clone, Copy)]
pub enum Operation {
    Sum,
    Min,
    Max,
    Mean,
    Variance { ddof: f64 },
    Argmin,
    Argmax,
}

impl Operation {
    fn name(self) -> &'static str {
        match self {
            Self::Sum => "sum",
            Self::Min => "min",
            Self::Max => "max",
            Self::Mean => "mean",
            Self::Variance { .. } => "variance",
            Self::Argmin => "argmin",
            Self::Argmax => "argmax",
        }
    }
}

pub fn reduce<B: Backend>(
    device: &Device<B>,
    operation: Operation,
    arguments: &Arguments,
) -> Result<()> {
    let input = &arguments.from.input;
    let array = Array::open(input)?;
    if let Some((axis, output)) = arguments.parts.axis().zip(arguments.output.as_ref()) {
        return reduce_along(device, operation, array, axis, output);
    }
    let result =
        with_element!(array.dtype.element_type(), |T| reduce_as::<T, B>(device, operation, array))?;
    let operation = operation.name();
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
    let is_empty = array.is_empty();
    let input = array.into_source::<T, B>(&shape, true)?;
    Ok(match operation {
        Operation::Sum => Some(shortest(pipeline.sum(input)?)),
        Operation::Min => pipeline.min(input)?.map(shortest),
        Operation::Max => pipeline.max(input)?.map(shortest),
        Operation::Mean => pipeline.mean(input)?.map(shortest),
        Operation::Variance { .. } if is_empty => None,
        Operation::Variance { ddof } => Some(shortest(pipeline.reduce(input, op::variance(ddof))?)),
        Operation::Argmin => pipeline.argmin(input)?.map(|index| index.to_string()),
        Operation::Argmax => pipeline.argmax(input)?.map(|index| index.to_string()),
    })
}

/// Results have NumPy's types, but for sums, means and variances of 16-bit floats. Those are `f32`, as flat ones are.
fn reduce_along<B: Backend>(
    device: &Device<B>,
    operation: Operation,
    array: Array,
    axis: isize,
    path: &Path,
) -> Result<()> {
    let along = array.along(Some(axis))?;
    ensure!(
        array.shape[array.axis(axis)?] > 0 || matches!(operation, Operation::Sum),
        "{} is empty along that axis, and so has no {}",
        array.name,
        operation.name()
    );
    let (reduction, dtype) = match operation {
        Operation::Sum => (Operator::WideSum.into(), None),
        Operation::Mean => (Reduction::Mean, None),
        Operation::Variance { ddof } => (Reduction::Variance(ddof), None),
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
