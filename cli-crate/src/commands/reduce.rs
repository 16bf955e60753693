//! `sum`, `min`, `max`, `mean`, `argmin` and `argmax`.

use super::number::shortest;
use super::{In, say};
use crate::array::{Array, Dtype, Output, with_type};
use anyhow::{Context, Result, ensure};
use clap::Args;
use std::path::{Path, PathBuf};
use warpwright::op::{self, Reduction, Within};
use warpwright::{Backend, Device, Element, Input};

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
    let ((rows, mut shape), dtype) = (array.rows(true)?, array.dtype.in_numpy());
    ensure!(
        rows.width > 0 || matches!(operation, Operation::Sum),
        "the rows of {} are empty",
        array.name
    );
    shape.pop();
    let job = RowJob { device, array, path, shape };
    match operation {
        Operation::Sum if dtype == Dtype::Bool => {
            job.run::<i8, i64, _>(op::WideSum.within(rows), None)
        }
        _ => with_type!(dtype, |T| match operation {
            Operation::Sum => job.run::<T, <T as Element>::Sum, _>(op::WideSum.within(rows), None),
            Operation::Mean => job.run::<T, <T as Element>::Mean, _>(op::Mean.within(rows), None),
            Operation::Min => job.run::<T, T, _>(op::Min.within(rows), Some(dtype)),
            Operation::Max => job.run::<T, T, _>(op::Max.within(rows), Some(dtype)),
            Operation::Argmin => job.run::<T, i64, _>(op::argmin::<i64>().within(rows), None),
            Operation::Argmax => job.run::<T, i64, _>(op::argmax::<i64>().within(rows), None),
        }),
    }
}

struct RowJob<'a, B: Backend> {
    device: &'a Device<B>,
    array: Array,
    path: &'a Path,
    shape: Vec<usize>,
}

impl<B: Backend> RowJob<'_, B> {
    /// Reads the array as `T`, and writes the results as `U`, which stands for `dtype` if there is one.
    fn run<T: Element, U: Element, R: Reduction<T>>(
        self,
        how: Within<R, B>,
        dtype: Option<Dtype>,
    ) -> Result<()> {
        let Self { device, array, path, shape } = self;
        let output = Output::create(path, dtype.unwrap_or(Dtype::of::<U>()), &shape)?;
        if array.is_empty() {
            return output.save_result_of_nothing();
        }
        let results = device.reduce(&array.upload::<T, B>(device)?, how)?;
        output.save(device, device.cast::<U, _>(&results)?.view())
    }
}
