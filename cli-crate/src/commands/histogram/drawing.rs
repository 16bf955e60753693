//! Draws a histogram on standard output: each bin's edges, its count, and a bar.

use crate::commands::say;
use anyhow::Result;
use warpwright::OuterEdge;

const BAR_WIDTH: u128 = 50;

/// Draws the `counts` of even bins over `range`. With samples that are 64-bit integers, an `f64` may be
/// too coarse to print the edges from.
pub fn draw(counts: &[u64], [low, high]: [OuterEdge; 2], has_wide_integers: bool) -> Result<()> {
    let bins = counts.len();
    match low.to_integer().zip(high.to_integer()).filter(|_| has_wide_integers) {
        Some((low, high)) => draw_bars(counts, integer_labels(bins, low, high)),
        None => draw_bars(counts, float_labels(bins, low.to_f64(), high.to_f64())),
    }
}

fn draw_bars(counts: &[u64], edge: impl Fn(usize) -> String) -> Result<()> {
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

/// Enough decimal places to tell each edge from the next, which is `step` away.
fn decimals(step: f64) -> usize {
    (2.0 - step.log10().floor()).max(0.0) as usize
}

fn float_labels(bins: usize, low: f64, high: f64) -> impl Fn(usize) -> String {
    let (low, high) = if low == high { (low - 0.5, high + 0.5) } else { (low, high) };
    let step = (high - low) / bins as f64;
    move |i| format!("{:.*}", decimals(step), low + step * i as f64)
}

/// The edges in fixed point. A label with no decimals is rounded up, to the first integer of its bin.
fn integer_labels(bins: usize, low: i128, high: i128) -> impl Fn(usize) -> String {
    let width = (high - low).max(1) as u128;
    let decimals = decimals(width as f64 / bins as f64);
    let unit = 10u128.pow(decimals as u32);
    let start = low * unit as i128 - if low == high { unit as i128 / 2 } else { 0 };
    let rounding = if decimals == 0 { bins - 1 } else { bins / 2 } as u128;
    move |i| {
        let edge = start + ((width * unit * i as u128 + rounding) / bins as u128) as i128;
        let sign = if edge < 0 { "-" } else { "" };
        let (whole, fraction) = (edge.unsigned_abs() / unit, edge.unsigned_abs() % unit);
        match decimals {
            0 => format!("{sign}{whole}"),
            _ => format!("{sign}{whole}.{fraction:0decimals$}"),
        }
    }
}
