//! `demo`: a first run that needs no files.

use super::say;
use anyhow::{Result, ensure};
use warpwright::random::{Philox, Uniform};
use warpwright::{Backend, Device, Is, Order, Rows, op};

pub fn run<B: Backend>(device: &Device<B>) -> Result<()> {
    let (a, b) = (device.iota(0f32, 1024)?, device.fill(0.5, 1024)?);
    let sums = device.download(&device.add(&a, &b)?)?;
    report("add two vectors of 1,024", sums.into_iter().eq((0..1024).map(|i| i as f32 + 0.5)))?;

    let numbers: Vec<f32> = (0..1_000_000).map(|i| i as f32 / 1e6).collect();
    let squares = device.square(&device.upload(&numbers)?)?;
    let expected: Vec<f32> = numbers.iter().map(|x| x * x).collect();
    report("square a million floats", device.download(&squares)? == expected)?;

    let (sum, exact) = (device.sum(&squares)?, expected.iter().map(|&x| f64::from(x)).sum::<f64>());
    report(&format!("sum them to {sum}"), (f64::from(sum) / exact - 1.0).abs() < 1e-6)?;

    let small = device.select(&squares, Is::Less(0.25))?;
    report("select those below 0.25", device.download(&small)? == expected[..500_000])?;

    let falling = device.download(&device.sort(&squares, Order::Descending)?)?;
    report("sort them, the largest first", falling.iter().eq(expected.iter().rev()))?;

    // A quarter of a circle covers a quarter of pi of the unit square.
    let (points, rows) =
        (device.random::<Uniform, f32>(Philox::new(1), 2_000_000)?, Rows::new(1_000_000, 2));
    let inside = device.select(&device.dot_within(&points, &points, rows)?, Is::Less(1.0))?;
    let pi = 4.0 * inside.len(device)? as f64 / 1e6;
    report(
        &format!("estimate pi as {pi} from a million points"),
        (pi - std::f64::consts::PI).abs() < 0.01,
    )?;

    let totals =
        device.download(&device.inclusive_scan(&device.iota(1u32, 1_000_000)?, op::WideSum)?)?;
    report(
        "scan a million integers",
        totals.into_iter().eq((1..=1_000_000).map(|n| n * (n + 1) / 2)),
    )
}

fn report(step: &str, is_right: bool) -> Result<()> {
    ensure!(is_right, "{step}: the result differs from plain Rust's");
    Ok(say!("{step}: ok")?)
}
