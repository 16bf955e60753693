//! `quantile`.

use super::number::shortest;
use super::{In, Parts, say};
use crate::array::{Array, Output};
use anyhow::{Result, ensure};
use clap::{Args, ValueEnum};
use std::path::PathBuf;
use warpwright::dynamic::{QuantileMethod, with_element};
use warpwright::{Backend, Device};

#[derive(Args)]
#[command(mut_group("parts", |parts| parts.requires("output")))]
pub struct Arguments {
    #[command(flatten)]
    from: In,
    /// Which quantiles, each from 0 to 1, with commas between them
    #[arg(short, required = true, value_delimiter = ',', allow_negative_numbers = true)]
    q: Vec<f64>,
    /// What to give for a quantile that lies between two elements
    #[arg(long, value_enum, default_value = "linear")]
    method: Method,
    #[command(flatten)]
    parts: Parts,
    /// The file to write, instead of printing them
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Method {
    Linear,
    Lower,
    Higher,
    Nearest,
    Midpoint,
}

pub fn run<B: Backend>(device: &Device<B>, arguments: &Arguments) -> Result<()> {
    let Arguments { from, q, method, parts, output } = arguments;
    let array = Array::open(&from.input)?;
    let (name, along, dtype) =
        (array.name.clone(), array.along(parts.axis())?, array.dtype.in_numpy());
    let (method, element_dtype) = match method {
        Method::Linear => (QuantileMethod::Linear, None),
        Method::Lower => (QuantileMethod::Lower, Some(dtype)),
        Method::Higher => (QuantileMethod::Higher, Some(dtype)),
        Method::Nearest => (QuantileMethod::Nearest, Some(dtype)),
        Method::Midpoint => (QuantileMethod::Midpoint, None),
    };
    let is_empty = array.is_empty();
    let input = array.upload(device, dtype.element_type())?;
    let call = device.dynamic().quantile(input.view(), q, method, along)?;
    let [result] = call.outputs().clone();
    ensure!(!is_empty || result.is_empty(), "{name} is empty, and has no quantile");
    let [quantiles] = call.run()?;

    let Some(path) = output else {
        return with_element!(result.element_type, |T| {
            let values = device.download(&quantiles.view().typed::<T>()?)?;
            Ok(values.into_iter().try_for_each(|value| say!("{}", shortest(value)))?)
        });
    };
    // As in NumPy, a single `q` adds no axis.
    let shape = &result.shape[usize::from(q.len() == 1)..];
    let mut file =
        Output::create(path, element_dtype.unwrap_or(result.element_type.into()), shape)?;
    file.fill(device, quantiles.bytes())?;
    file.commit()
}
