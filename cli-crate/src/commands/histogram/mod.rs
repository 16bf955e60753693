//! `histogram`.

mod drawing;

use super::In;
use super::number::whole_number;
use crate::array::{Array, Output};
use anyhow::{Result, ensure};
use std::num::ParseFloatError;
use std::path::PathBuf;
use warpwright::dynamic::{Along, Edges, ElementType, with_element};
use warpwright::{Backend, Device, Element, OuterEdge, View};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    from: In,
    /// The number of bins
    #[arg(long, value_name = "N")]
    bins: usize,
    /// The outer edges [default: the least and the greatest element]
    #[arg(long, num_args = 2, value_names = ["LO", "HI"], value_parser = outer_edge, allow_hyphen_values = true, action = clap::ArgAction::Set)]
    range: Option<Vec<OuterEdge>>,
    /// The file to write the counts to [default: draw them]
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
}

/// A whole number is kept exactly, however it is written.
fn outer_edge(text: &str) -> Result<OuterEdge, ParseFloatError> {
    let nearest = OuterEdge::Double(text.parse()?);
    Ok(whole_number(text).map_or(nearest, OuterEdge::Integer))
}

pub fn run<B: Backend>(device: &Device<B>, arguments: &Arguments) -> Result<()> {
    let array = Array::open(&arguments.from.input)?;
    let element_type = array.dtype.element_type();
    let has_wide_integers = matches!(element_type, ElementType::U64 | ElementType::I64);
    let samples = array.upload(device, element_type)?;
    let [low, high] = match arguments.range.as_deref() {
        Some(&[low, high]) if has_wide_integers => unrounded_range([low, high])?,
        Some(&[low, high]) => [low, high].map(|end| end.to_f64().into()),
        _ => with_element!(element_type, |T| range_of(device, &samples.view().typed::<T>()?))?,
    };
    let [counts] = device
        .dynamic()
        .histogram(samples.view(), Edges::Even { count: arguments.bins, low, high }, Along::All)?
        .run()?;
    match &arguments.output {
        // No count reaches 2^63, so its bits are those of NumPy's int64.
        Some(path) => Output::save(path, ElementType::I64.into(), device, &counts),
        None => drawing::draw(
            &device.download(&counts.view().typed()?)?,
            [low, high],
            has_wide_integers,
        ),
    }
}

/// The least and the greatest sample. They keep the samples' type, which decides how NumPy rounds edges.
fn range_of<T: Element, B: Backend>(
    device: &Device<B>,
    samples: &View<T, B>,
) -> Result<[OuterEdge; 2]> {
    let ends = device.min(samples)?.zip(device.max(samples)?);
    let range =
        ends.map_or([0.0, 1.0].map(OuterEdge::Double), |(low, high)| [low.into(), high.into()]);
    let is_finite = range.iter().all(|end| end.to_f64().is_finite());
    ensure!(is_finite, "the array holds a NaN or an infinity. Give a --range");
    Ok(range)
}

/// The `range` that was given for 64-bit integers, unless using it would round it by whole units.
fn unrounded_range(range: [OuterEdge; 2]) -> Result<[OuterEdge; 2]> {
    let is_whole =
        |end: &OuterEdge| matches!(end, OuterEdge::Integer(_)) && end.to_integer().is_some();
    if range.iter().all(is_whole) {
        return Ok(range);
    }
    // Otherwise the edges are computed in `f64`. An end that is beyond every sample may round.
    let rounded = range.map(|end| OuterEdge::Double(end.to_f64()));
    let survives = |(end, rounded): (&OuterEdge, OuterEdge)| match rounded.to_integer() {
        Some(whole) if end.is_past_f64_integers() => *end == OuterEdge::Integer(whole),
        _ => true,
    };
    ensure!(
        range.iter().zip(rounded).all(survives),
        "this --range would be rounded. Past 2^53, give two whole numbers, of magnitude up to 2^64"
    );
    Ok(rounded)
}
