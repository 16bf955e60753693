//! The figures behind the choice of memory.

use crate::{Bench, Side, check_sum, sample};
use anyhow::Result;
use rayon::prelude::*;
use warpwright::Gpu;

/// A sum that the compiler can vectorise.
fn sum_on_one_core(data: &[f32]) -> f32 {
    let (rows, rest) = data.as_chunks::<32>();
    let columns =
        rows.iter().fold([0.0; 32], |sums, row| std::array::from_fn(|i| sums[i] + row[i]));
    columns.iter().chain(rest).sum()
}

fn sum_with_rayon(data: &[f32]) -> Result<()> {
    let tasks = std::hint::black_box(data).par_chunks(1 << 16);
    check_sum(tasks.map(sum_on_one_core).sum(), data.len())
}

pub fn kinds(bench: &Bench) -> Result<()> {
    const LEN: usize = 1 << 26;
    let name = |what: &str| format!("memory/{what}/256MiB");
    let names =
        ["sum-pinned", "sum-mapped", "upload", "download", "host-read", "allocate"].map(name);
    if !names.iter().any(|case| bench.wants(case)) {
        return Ok(());
    }
    let [sum_pinned, sum_mapped, upload, download, host_read, allocate] = &names;
    let (gpu, pageable) = (Gpu::new(0)?, sample(LEN));
    let (stream, mut pinned, mut mapped) = (gpu.stream(), gpu.pinned(LEN)?, gpu.mapped(LEN)?);
    pinned.as_mut_slice()?.copy_from_slice(&pageable);
    mapped.as_mut_slice()?.copy_from_slice(&pageable);
    let (mut buffer, mut slice) = (gpu.upload(&pageable)?, stream.clone_htod(&pageable)?);

    let resident = &mut || check_sum(gpu.sum(&buffer)?, LEN);
    bench.compare(
        sum_pinned,
        1,
        &mut || check_sum(gpu.sum(&pinned)?, LEN),
        "device memory",
        resident,
    )?;
    bench.compare(
        sum_mapped,
        1,
        &mut || check_sum(gpu.sum(&mapped)?, LEN),
        "device memory",
        resident,
    )?;

    let ours =
        &mut || Ok(gpu.upload_into(&pageable, &mut buffer).and_then(|()| gpu.synchronize())?);
    let cudarc = &mut || {
        Ok(stream.memcpy_htod(&pageable, &mut slice).and_then(|()| stream.synchronize())?)
    };
    bench.compare(upload, 1, ours, "cudarc", cudarc)?;

    let (mut our_out, mut peer_out) = (vec![0.0; LEN], vec![0.0; LEN]);
    let cudarc = &mut || {
        Ok(stream.memcpy_dtoh(&slice, &mut peer_out).and_then(|()| stream.synchronize())?)
    };
    bench.compare(
        download,
        1,
        &mut || Ok(gpu.download_into(&buffer, &mut our_out)?),
        "cudarc",
        cudarc,
    )?;
    anyhow::ensure!(
        !bench.wants(download) || our_out == pageable && peer_out == pageable,
        "{download} is wrong"
    );

    let ours = &mut || check_sum(sum_on_one_core(pinned.as_slice()?), LEN);
    bench
        .compare(host_read, 1, ours, "a Vec", &mut || check_sum(sum_on_one_core(&pageable), LEN))?;

    let pooled = &mut || Ok(gpu.pinned::<f32>(LEN).map(drop)?);
    bench.compare(allocate, 1, pooled, "mapped, with no pool", &mut || {
        Ok(gpu.mapped::<f32>(LEN).map(drop)?)
    })
}

/// A blocking sum against Rayon's, from each place that the data can start in.
pub fn crossover(bench: &Bench) -> Result<()> {
    const LEN: usize = 1 << 28;
    let powers = (10..=28).step_by(2);
    let name = |start: &str, power: usize| format!("crossover/{start}/2^{power}");
    let starts = ["resident", "pinned", "pageable"];
    if !powers.clone().any(|power| starts.iter().any(|start| bench.wants(&name(start, power)))) {
        return Ok(());
    }
    let (gpu, pageable) = (Gpu::new(0)?, sample(LEN));
    let (resident, mut pinned, pipeline) =
        (gpu.upload(&pageable)?, gpu.pinned(LEN)?, gpu.pipeline());
    gpu.copy_into(&resident, &mut pinned)?;
    for power in powers {
        let len = 1 << power;
        let sides: [Side; 3] = [
            &mut || check_sum(gpu.sum(&resident.slice(..len)?)?, len),
            &mut || check_sum(pipeline.sum(pinned.slice(..len)?)?, len),
            &mut || check_sum(pipeline.sum(&pageable[..len])?, len),
        ];
        for (start, ours) in starts.into_iter().zip(sides) {
            let rayon = &mut || sum_with_rayon(&pageable[..len]);
            bench.compare(
                &name(start, power),
                ((1 << 24) / len).clamp(1, 50),
                ours,
                "Rayon",
                rayon,
            )?;
        }
    }
    Ok(())
}
