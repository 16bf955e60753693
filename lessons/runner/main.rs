//! Runs the lessons. A GPU times each variant, and the CPU executor checks it and counts its accesses.

mod lessons;

use anyhow::Result;
use clap::Parser;
use std::time::Instant;
use warpwright::{Backend, Cpu, Device, Gpu};

/// Runs a lesson of docs/lessons on GPU 0, or else under the checker with a small input.
#[derive(Parser)]
struct Arguments {
    /// Which one. Without it, all
    #[arg(value_parser = clap::value_parser!(u8).range(1..=8))]
    lesson: Option<u8>,
    /// Use the checker, even where there is a GPU
    #[arg(long)]
    cpu: bool,
}

/// A device, and the number of 4-byte elements to work on there.
struct Bench<B: Backend> {
    device: Device<B>,
    len: usize,
    is_timed: bool,
}

fn main() -> Result<()> {
    let Arguments { lesson, cpu } = Arguments::parse();
    match (!cpu).then(|| Gpu::new(0)) {
        Some(Ok(gpu)) => {
            println!("on {}", gpu.info().name);
            Bench { device: warpwright_lessons::with_kernels(gpu), len: 1 << 26, is_timed: true }
                .run(lesson)
        }
        _ => {
            println!("on the CPU executor, with the checker");
            Bench::checked().run(lesson)
        }
    }
}

impl Bench<warpwright::Executor> {
    fn checked() -> Self {
        Self { device: Cpu::new().checked(), len: 1 << 14, is_timed: false }
    }
}

impl<B: Backend> Bench<B> {
    fn run(&self, wanted: Option<u8>) -> Result<()> {
        for (number, (title, lesson)) in (1..).zip(lessons::all()) {
            if wanted.is_none_or(|wanted| wanted == number) {
                println!("lesson {number}: {title}");
                lesson(self)?;
            }
        }
        Ok(())
    }

    /// Prints the median time of 5 rounds of 4 calls, or else the profile of one call.
    fn measure(&self, label: &str, mut work: impl FnMut() -> warpwright::Result<()>) -> Result<()> {
        let (outcome, profile) = warpwright::profile(&mut work);
        outcome?;
        self.device.synchronize()?;
        if !self.is_timed {
            println!("  {label}");
            profile.to_string().lines().for_each(|line| println!("    {line}"));
            return Ok(());
        }
        let mut times = Vec::new();
        for _ in 0..5 {
            let start = Instant::now();
            (0..4).try_for_each(|_| work())?;
            self.device.synchronize()?;
            times.push(start.elapsed() / 4);
        }
        times.sort();
        println!("{:10.1} µs  {label}", times[2].as_secs_f64() * 1e6);
        Ok(())
    }
}

#[test]
fn every_lesson_is_right_and_passes_the_checker() -> Result<()> {
    Bench::checked().run(None)
}
