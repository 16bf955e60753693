//! `sort`, `argsort`, `topk` and `unique`.

use super::{In, InOut, Out};
use crate::array::{Array, Dtype, Output, with_type};
use anyhow::{Result, ensure};
use clap::Args;
use std::path::PathBuf;
use warpwright::{Backend, Device, Input, Order, Top};

#[derive(Args)]
pub struct Sort {
    #[command(flatten)]
    files: InOut,
    /// Put the greatest first. Equal elements still keep their order
    #[arg(long)]
    descending: bool,
    /// Sort along the last axis, and not the flattened array
    #[arg(long)]
    rows: bool,
}

#[derive(Args)]
pub struct TopK {
    #[command(flatten)]
    from: In,
    /// How many to take
    #[arg(short)]
    k: usize,
    #[command(flatten)]
    to: Out,
    /// The file for their indices
    #[arg(long)]
    indices: Option<PathBuf>,
    /// Take the smallest
    #[arg(long)]
    smallest: bool,
    /// Take them along the last axis, and not from the flattened array
    #[arg(long)]
    rows: bool,
}

pub fn sort<B: Backend>(device: &Device<B>, arguments: &Sort, gives_indices: bool) -> Result<()> {
    let array = Array::open(&arguments.files.from.input)?;
    let ((rows, shape), dtype) = (array.rows(arguments.rows)?, array.dtype.in_numpy());
    let how = if arguments.descending { Order::Descending } else { Order::Ascending }.within(rows);
    let written = if gives_indices { Dtype::of::<i64>() } else { dtype };
    let output = Output::create(&arguments.files.to.output, written, &shape)?;
    if array.is_empty() {
        return output.save_result_of_nothing();
    }
    with_type!(dtype, |T| {
        let mut keys = array.upload::<T, B>(device)?;
        if gives_indices {
            return output.save(device, device.argsort::<i64, _, _>(&keys, how)?.view());
        }
        device.sort_in_place(&mut keys, how)?;
        output.save(device, keys.view())
    })
}

pub fn top_k<B: Backend>(device: &Device<B>, arguments: &TopK) -> Result<()> {
    let TopK { from, k, to, indices, smallest, rows } = arguments;
    let array = Array::open(&from.input)?;
    let ((rows, mut shape), dtype) = (array.rows(*rows)?, array.dtype.in_numpy());
    let top = if *smallest { Top::smallest(*k) } else { Top::largest(*k) }.within(rows);
    shape.pop();
    shape.push(*k.min(&rows.width));

    let mut values_file = Output::create(&to.output, dtype, &shape)?;
    let indices_file =
        indices.as_ref().map(|path| Output::create(path, Dtype::of::<i64>(), &shape));
    let indices_file = indices_file.transpose()?;
    let is_same = indices_file.as_ref().is_some_and(|other| other.has_target_of(&values_file));
    ensure!(!is_same, "the values and the indices need a file each");
    let indices = with_type!(dtype, |T| {
        let (values, indices) = device.top_k::<i64, T, _>(&array.upload(device)?, top)?;
        values_file.fill(device, values.view())?;
        indices
    });
    indices_file.map_or(Ok(()), |file| file.save(device, indices.view()))?;
    values_file.commit()
}

pub fn unique<B: Backend>(device: &Device<B>, InOut { from, to }: &InOut) -> Result<()> {
    let array = Array::open(&from.input)?;
    let dtype = array.dtype.in_numpy();
    with_type!(dtype, |T| {
        Output::save_counted(
            &to.output,
            dtype,
            device,
            &device.unique::<T>(&array.upload(device)?)?,
        )
    })
}
