//! A query written in the obvious way, with the forms that allocate their results.

use crate::Bench;
use anyhow::{Result, ensure};
use warpwright::random::{Philox, Uniform};
use warpwright::{CountedView, Gpu, Is};

const CASE: &str = "chain/f32/2^26";
const LEN: usize = 1 << 26;

pub fn run(bench: &Bench) -> Result<()> {
    if !bench.wants(CASE) {
        return Ok(());
    }
    let gpu = Gpu::new(0)?;
    let column = |seed| gpu.random::<Uniform, f32>(Philox::new(seed), LEN);
    let (prices, quantities, is_dear) = (column(1)?, column(2)?, Is::Greater(0.5));
    let on_host = gpu.download(&prices)?.into_iter().zip(gpu.download(&quantities)?);
    let exact: f64 =
        on_host.filter(|&(price, _)| price > 0.5).map(|(_, quantity)| f64::from(quantity)).sum();
    let check = |sum: f32| {
        ensure!((f64::from(sum) / exact - 1.0).abs() < 1e-6, "{CASE} gives {sum}, not {exact}");
        Ok(())
    };

    // Each side ends as an application's step would: with a wait for the stream, at which a pool may give
    // back its memory.
    let allocating = &mut || {
        let rows = gpu.indices_where::<u32, _>(&prices, is_dear)?;
        let sum = gpu.sum(&gpu.gather(&quantities, &rows)?)?;
        drop(rows);
        gpu.synchronize()?;
        check(sum)
    };
    let (mut rows, mut count) = (gpu.zeros::<u32>(LEN)?, gpu.zeros(1)?);
    let (mut gathered, mut sum) = (gpu.zeros(LEN)?, gpu.pinned(1)?);
    let into = &mut || {
        gpu.indices_where_into(&prices, is_dear, &mut rows, &mut count)?;
        gpu.gather_into(&quantities, &CountedView::new(&rows, &count)?, &mut gathered)?;
        gpu.sum_into(&CountedView::new(&gathered, &count)?, &mut sum)?;
        gpu.synchronize()?;
        check(sum.as_slice()?[0])
    };
    bench.compare(CASE, 20, allocating, "our `_into` forms", into)
}
