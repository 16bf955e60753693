//! What a program pays before the GPU is warm, or with no GPU at all.

use crate::{Bench, check_sum, microseconds, report, sample};
use anyhow::Result;
use std::hint::black_box;
use warpwright::{Cpu, Gpu};

/// The harness turns the driver's cache off, and this runs before any other kernel.
pub fn first_sum(bench: &Bench) -> Result<()> {
    let (case, len) = ("first-sum/f32/2^20", 1 << 20);
    if bench.wants(case) {
        let gpu = Gpu::new(0)?;
        let input = gpu.stream().clone_htod(&sample(len))?;
        let first = microseconds(1, &mut || check_sum(gpu.sum(&input)?, len))?;
        report(case, &[first], "a limit of 1 s", &[1e6]);
    }
    Ok(())
}

pub fn executor(bench: &Bench) -> Result<()> {
    let (cpu, input) = (Cpu::new(), sample(1 << 24));
    let ours = &mut || check_sum(cpu.sum(&input)?, input.len());
    let plain = &mut || check_sum(black_box(&input).iter().sum(), input.len());
    bench.compare("cpu-sum/f32/2^24", 1, ours, "a plain loop", plain)
}
