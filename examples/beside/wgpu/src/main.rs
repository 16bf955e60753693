//! Runs three kernels through wgpu and through Warpwright, checks both against plain Rust, and prints their times.

mod with_warpwright;
mod with_wgpu;

use anyhow::{Result, ensure};
use std::time::{Duration, Instant};
use warpwright::{Backend, Cpu, Device, Gpu};
use with_wgpu::{Checks, Wgpu};

/// The bits of a kernel's result, and how long it takes.
pub struct Outcome {
    words: Vec<u32>,
    time: Duration,
}

/// The median time of one call, in 5 rounds. `enqueue_and_wait` makes as many calls as it is told.
pub fn time(mut enqueue_and_wait: impl FnMut(u32) -> Result<()>) -> Result<Duration> {
    const CALLS: u32 = 20;
    let mut times = Vec::new();
    for _ in 0..5 {
        let start = Instant::now();
        enqueue_and_wait(CALLS)?;
        times.push(start.elapsed() / CALLS);
    }
    times.sort();
    Ok(times[2])
}

fn main() -> Result<()> {
    match Gpu::new(0) {
        Ok(gpu) => {
            println!("Warpwright is on {}", gpu.info().name);
            compare(&beside_kernels::with_kernels(gpu), 60_000_000, 2048)
        }
        Err(_) => {
            println!("Warpwright is on its CPU executor, so the inputs are small");
            compare(&Cpu::new(), 10_004, 32)
        }
    }
}

fn compare<B: Backend>(device: &Device<B>, len: usize, side: usize) -> Result<()> {
    let (checked, unchecked) = (Wgpu::new(Checks::On)?, Wgpu::new(Checks::Off)?);
    println!("wgpu is on {}", checked.name);
    println!(
        "{:<10} {:>12} {:>16} {:>16}",
        "kernel", "wgpu, µs", "unchecked, µs", "Warpwright, µs"
    );
    let report =
        |name: &str, expected: &[u32], theirs: &dyn Fn(&Wgpu) -> Result<Outcome>, ours: Outcome| {
            let outcomes = [theirs(&checked)?, theirs(&unchecked)?, ours];
            ensure!(
                outcomes.iter().all(|outcome| outcome.words == expected),
                "a result of `{name}` is wrong"
            );
            let [checked, unchecked, ours] =
                outcomes.map(|outcome| outcome.time.as_secs_f64() * 1e6);
            println!("{name:<10} {checked:>12.1} {unchecked:>16.1} {ours:>16.1}");
            Ok(())
        };

    let numbers: Vec<_> = (0..len as u32).map(|i| i.wrapping_mul(0x9e37_79b9)).collect();
    let floats: Vec<_> = numbers.iter().map(|&number| (number >> 8) as f32 / 1000.0).collect();
    let squares: Vec<_> = floats.iter().map(|x| (x * x).to_bits()).collect();
    report(
        "square",
        &squares,
        &|wgpu| wgpu.square(&floats),
        with_warpwright::square(device, &floats)?,
    )?;

    let total = numbers.iter().copied().fold(0, u32::wrapping_add);
    report("sum", &[total], &|wgpu| wgpu.sum(&numbers), with_warpwright::sum(device, &numbers)?)?;

    // WGSL need not fuse `fma`. The sums of these small integers are exact either way.
    let [a, b] = [28, 29].map(|shift| {
        Vec::from_iter(numbers[..side * side].iter().map(|number| (number >> shift) as f32))
    });
    let mut product = vec![0f32; side * side];
    for (row, out) in a.chunks(side).zip(product.chunks_mut(side)) {
        for (factor, other_row) in row.iter().zip(b.chunks(side)) {
            out.iter_mut().zip(other_row).for_each(|(sum, other)| *sum += factor * other);
        }
    }
    let ours = with_warpwright::multiply(device, &a, &b, side as u32)?;
    report(
        "multiply",
        bytemuck::cast_slice(&product),
        &|wgpu| wgpu.multiply(&a, &b, side as u32),
        ours,
    )
}

#[test]
fn both_give_the_results_of_plain_rust() -> Result<()> {
    compare(&Cpu::new(), 10_004, 32)
}
