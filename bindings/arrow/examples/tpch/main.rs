//! `tpch SCALE` runs three queries of TPC-H, on GPU 0 or else on the CPU executor, and prints their results. At a scale
//! of 1 it also checks those against the published answers.

mod answers;
mod queries;
mod tables;

use anyhow::{Context, Result};
use std::time::Instant;
use tables::Tables;
use warpwright::{Backend, Cpu, Device, Gpu};

fn main() -> Result<()> {
    let scale = std::env::args()
        .nth(1)
        .and_then(|scale| scale.parse().ok())
        .filter(|scale: &f64| scale.is_finite() && *scale > 0.0);
    let scale =
        scale.context("usage: tpch SCALE, where SCALE is a positive number such as 1 or 0.01")?;
    match Gpu::new(0) {
        Ok(gpu) => {
            println!("on {}", gpu.info().name);
            run(&gpu, scale)
        }
        Err(reason) => {
            println!("on the CPU executor: {reason}");
            run(&Cpu::new(), scale)
        }
    }
}

fn run<B: Backend>(device: &Device<B>, scale: f64) -> Result<()> {
    let tables = Tables::generate(device, scale)?;
    for (number, query) in queries::all() {
        let began = Instant::now();
        let result = query(&tables)?.to_batch()?;
        println!("\nQ{number}, whose first run took {:.1?}", began.elapsed());
        arrow::util::pretty::print_batches(std::slice::from_ref(&result))?;
        if scale == 1.0 {
            answers::check(number, &result)?;
            println!("This is the published answer.");
        }
    }
    Ok(())
}
