//! Runs the lessons. A GPU times each variant, and the CPU executor checks it and counts its accesses.

mod algorithms;
mod basics;
mod memory;

use anyhow::{Result, ensure};
use clap::Parser;
use std::time::Instant;
use warpwright::memory::Value;
use warpwright::{Backend, Buffer, Cpu, Device, Gpu};

/// Runs a lesson of docs/lessons on GPU 0, or else under the checker with a small input.
#[derive(Parser)]
struct Arguments {
    /// Which one. Without it, all, except that a GPU leaves out the last
    #[arg(value_parser = clap::value_parser!(u8).range(1..=12))]
    lesson: Option<u8>,
    /// Use the checker, even where there is a GPU
    #[arg(long)]
    cpu: bool,
}

/// Managed memory can stall a GPU that others are using, so a GPU runs this lesson only on request.
const ON_REQUEST: u8 = 12;

type Lesson<B> = (&'static str, fn(&Bench<B>) -> Result<()>);

fn lessons<B: Backend>() -> [Lesson<B>; 12] {
    [
        ("A vector add", Bench::add),
        ("Coalescing and stride", Bench::coalescing),
        ("Alignment and wide loads", Bench::wide_loads),
        ("A reduction", Bench::reduction),
        ("Bank conflicts", Bench::banks),
        ("Divergence", Bench::divergence),
        ("Constant memory, registers and local memory", Bench::storage),
        ("Pinned memory and overlap", Bench::overlap),
        ("A scan", Bench::scan),
        ("A matrix product", Bench::matmul),
        ("A histogram", Bench::histogram),
        ("Managed memory", Bench::managed),
    ]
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
        for (number, (title, lesson)) in (1..).zip(lessons()) {
            if wanted.map_or(number != ON_REQUEST || !self.is_timed, |wanted| wanted == number) {
                println!("lesson {number}: {title}");
                lesson(self)?;
            }
        }
        Ok(())
    }

    /// Measures a `launch` that writes `len` elements, and checks a sample of them.
    fn variant<T: Value + PartialEq>(
        &self,
        label: &str,
        len: usize,
        mut launch: impl FnMut(&mut Buffer<T, B>) -> warpwright::Result<()>,
        expected: impl Fn(usize) -> T,
    ) -> Result<()> {
        let mut out = self.device.zeros(len)?;
        self.measure(label, || launch(&mut out))?;
        let found = self.device.download(&out)?;
        let step = if self.is_timed { (len >> 12) | 1 } else { 1 };
        ensure!((0..len).step_by(step).all(|i| found[i] == expected(i)), "`{label}` is wrong");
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

#[test]
fn the_look_back_is_right_in_any_order_of_blocks() -> Result<()> {
    Cpu::check(|cpu| Bench { device: cpu.clone(), ..Bench::checked() }.scan())
}
