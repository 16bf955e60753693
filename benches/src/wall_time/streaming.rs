//! The pipeline, host to host. Every side writes to memory that it has written before.

use crate::{Bench, check_sum, sample};
use anyhow::{Result, ensure};
use rayon::prelude::*;
use warpwright::Gpu;

const LEN: usize = 1 << 28;
const CASES: [&str; 3] =
    ["stream-sum/pinned/1GiB", "stream-square/pinned/1GiB", "stream-square/pageable/1GiB"];

pub fn run(bench: &Bench) -> Result<()> {
    if !CASES.iter().any(|case| bench.wants(case)) {
        return Ok(());
    }
    let (gpu, pageable) = (Gpu::new(0)?, sample(LEN));
    let (pipeline, stream) = (gpu.pipeline(), gpu.stream());
    let mut pinned = gpu.pinned::<f32>(LEN)?;
    pinned.as_mut_slice()?.copy_from_slice(&pageable);
    let (mut there, mut squares) =
        (stream.alloc_zeros::<f32>(LEN)?, stream.alloc_zeros::<f32>(LEN)?);
    let check_squares = |case: &str, out: &[f32]| {
        let is_right = || out.par_iter().zip(&pageable).all(|(out, x)| *out == x * x);
        ensure!(!bench.wants(case) || is_right(), "{case} is wrong");
        Ok(())
    };

    let bare_upload = &mut || {
        stream.memcpy_htod(pinned.as_slice()?, &mut there)?;
        Ok(stream.synchronize()?)
    };
    let ours = &mut || check_sum(pipeline.sum(&pinned)?, LEN);
    bench.compare(CASES[0], 1, ours, "one bare pinned upload", bare_upload)?;

    let mut in_turn = |input: &[f32], out: &mut [f32]| -> Result<()> {
        stream.memcpy_htod(input, &mut there)?;
        gpu.square_into(&there, &mut squares)?;
        stream.memcpy_dtoh(&squares, out)?;
        Ok(stream.synchronize()?)
    };
    let (mut our_out, mut peer_out) = (gpu.pinned(LEN)?, gpu.pinned(LEN)?);
    let ours = &mut || Ok(pipeline.square_into(&pinned, &mut our_out)?);
    let peer = &mut || in_turn(pinned.as_slice()?, peer_out.as_mut_slice()?);
    bench.compare(CASES[1], 1, ours, "upload, kernel, download", peer)?;
    check_squares(CASES[1], our_out.as_slice()?)?;
    check_squares(CASES[1], peer_out.as_slice()?)?;

    let (mut our_out, mut peer_out) = (vec![0.0; LEN], vec![0.0; LEN]);
    let ours = &mut || Ok(pipeline.square_into(&pageable, &mut our_out)?);
    bench
        .compare(CASES[2], 1, ours, "cudarc and Vecs", &mut || in_turn(&pageable, &mut peer_out))?;
    check_squares(CASES[2], &our_out)?;
    check_squares(CASES[2], &peer_out)
}
