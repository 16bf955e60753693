//! `histogram`.

use super::{In, say};
use crate::array::{Array, Dtype, Output, with_type};
use anyhow::{Result, ensure};
use std::path::PathBuf;
use warpwright::{Backend, Bins, Buffer, Device, Element, Input};
use warpwright_kernels::element::convert;

const BAR_WIDTH: u128 = 50;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    from: In,
    /// The number of bins
    #[arg(long, value_name = "N")]
    bins: usize,
    /// The outer edges [default: the least and the greatest element]
    #[arg(long, num_args = 2, value_names = ["LO", "HI"], allow_hyphen_values = true, action = clap::ArgAction::Set)]
    range: Option<Vec<f64>>,
    /// The .npy file to write the counts to [default: draw them]
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
}

pub fn run<B: Backend>(device: &Device<B>, arguments: &Arguments) -> Result<()> {
    let array = Array::open(&arguments.from.input)?;
    let (counts, range) =
        with_type!(array.dtype, |T| count(device, &array.upload::<T, B>(device)?, arguments))?;
    match &arguments.output {
        // No count reaches 2^63, so its bits are those of NumPy's int64.
        Some(path) => {
            Output::create(path, Dtype::of::<i64>(), &[counts.len()])?.save(device, counts.view())
        }
        None => draw(&device.download(&counts)?, range),
    }
}

fn count<T: Element, B: Backend>(
    device: &Device<B>,
    samples: &Buffer<T, B>,
    arguments: &Arguments,
) -> Result<(Buffer<u64, B>, [f64; 2])> {
    let [low, high] = match arguments.range.as_deref() {
        Some(&[low, high]) => [low, high],
        _ => {
            let ends = device.min(samples)?.zip(device.max(samples)?);
            let ends = ends.map_or([0.0, 1.0], |(low, high)| [convert(low), convert(high)]);
            ensure!(
                ends.iter().all(|end: &f64| end.is_finite()),
                "the array holds a NaN or an infinity. Give a --range"
            );
            ends
        }
    };
    let range = if low == high { [low - 0.5, high + 0.5] } else { [low, high] };
    Ok((device.histogram(samples, Bins::even(arguments.bins, range[0], range[1]))?, range))
}

fn draw(counts: &[u64], [low, high]: [f64; 2]) -> Result<()> {
    let step = (high - low) / counts.len() as f64;
    // Enough digits to tell each edge from the next.
    let decimals = (2.0 - step.log10().floor()).max(0.0) as usize;
    let edge = |i: usize| format!("{:.decimals$}", low + step * i as f64);
    let (most, width) =
        (counts.iter().copied().fold(1, u64::max), edge(0).len().max(edge(counts.len()).len()));
    let digits = most.to_string().len();
    for (i, &count) in counts.iter().enumerate() {
        let bar = "█".repeat((u128::from(count) * BAR_WIDTH).div_ceil(most.into()) as usize);
        let bracket = if i + 1 == counts.len() { ']' } else { ')' };
        let line = format!(
            "[{:>width$}, {:>width$}{bracket} {count:>digits$} {bar}",
            edge(i),
            edge(i + 1)
        );
        say!("{}", line.trim_end())?;
    }
    Ok(())
}
