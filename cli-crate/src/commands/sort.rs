//! `sort`, `argsort`, `topk` and `unique`.

use super::{In, InOut, Out, Parts};
use crate::array::{Array, Output};
use anyhow::{Result, ensure};
use clap::Args;
use std::path::PathBuf;
use warpwright::dynamic::ElementType;
use warpwright::{Backend, Device, Order};

#[derive(Args)]
pub struct Sort {
    #[command(flatten)]
    files: InOut,
    /// Put the greatest first. Equal elements still keep their order
    #[arg(long)]
    descending: bool,
    #[command(flatten)]
    parts: Parts,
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
    #[command(flatten)]
    parts: Parts,
}

pub fn sort<B: Backend>(device: &Device<B>, arguments: &Sort, gives_indices: bool) -> Result<()> {
    let Sort { files: InOut { from, to }, descending, parts } = arguments;
    let array = Array::open(&from.input)?;
    let (along, dtype, is_empty) =
        (array.along(parts.axis())?, array.dtype.in_numpy(), array.is_empty());
    let order = if *descending { Order::Descending } else { Order::Ascending };
    let mut keys = array.upload(device, dtype.element_type())?;
    if gives_indices {
        let indices = device.dynamic().argsort(keys.view(), order, along, ElementType::I64)?;
        return Output::save_call(&to.output, None, device, indices, is_empty);
    }
    if parts.axis().is_none() {
        keys = keys.flattened();
    }
    if !is_empty {
        device.dynamic().sort_in_place(keys.view_mut(), order, along)?;
    }
    Output::save(&to.output, dtype, device, &keys)
}

pub fn top_k<B: Backend>(device: &Device<B>, arguments: &TopK) -> Result<()> {
    let TopK { from, k, to, indices, smallest, parts } = arguments;
    let array = Array::open(&from.input)?;
    let (along, dtype) = (array.along(parts.axis())?, array.dtype.in_numpy());
    let order = if *smallest { Order::Ascending } else { Order::Descending };
    let input = array.upload(device, dtype.element_type())?;
    let call = device.dynamic().top_k(input.view(), *k, order, along, ElementType::I64)?;

    let shape = &call.outputs()[0].shape;
    let mut values_file = Output::create(&to.output, dtype, shape)?;
    let indices_file = indices
        .as_ref()
        .map(|path| Output::create(path, ElementType::I64.into(), shape))
        .transpose()?;
    let is_same = indices_file.as_ref().is_some_and(|other| other.has_target_of(&values_file));
    ensure!(!is_same, "the values and the indices need a file each");
    let [values, indices] = call.run()?;
    values_file.fill(device, values.bytes())?;
    if let Some(mut file) = indices_file {
        file.fill(device, indices.bytes())?;
        file.commit()?;
    }
    values_file.commit()
}

pub fn unique<B: Backend>(device: &Device<B>, InOut { from, to }: &InOut) -> Result<()> {
    let array = Array::open(&from.input)?;
    let dtype = array.dtype.in_numpy();
    let keys = array.upload(device, dtype.element_type())?;
    Output::save_counted(&to.output, dtype, device, device.dynamic().unique(keys.view())?)
}
