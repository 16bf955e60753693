//! Columns and expressions too large for the CPU executor to be quick.

use crate::support::*;
use warpwright::{Dims, Expr, Top, op};

pub fn register(suite: &mut Suite) {
    alone_on_gpu!(suite: a_sum_down_columns_does_not_stall, columns_past_32_bits, expressions_past_32_bits, top_k_and_quantiles_in_batches);
}

const PAST: usize = (1 << 32) + 6;

fn a_sum_down_columns_does_not_stall(gpu: &Gpu) -> Result<()> {
    let rows = (1 << 24) + (1 << 22);
    let (ones, columns) = (gpu.fill(1f32, 2 * rows)?, Dims::new(&[rows, 2])?.axis(0)?);
    assert_eq!(gpu.download(&gpu.reduce(&ones, op::Mean.within(columns))?)?, [1.0, 1.0]);
    let running = gpu.inclusive_scan(&ones, op::Sum.within(columns))?;
    assert_eq!(gpu.download(&running.slice(2 * rows - 2..)?)?, [rows as f32; 2]);
    Ok(())
}

fn columns_past_32_bits(gpu: &Gpu) -> Result<()> {
    let (mut data, half) = (gpu.fill(1u8, PAST)?, PAST as u64 / 2);
    gpu.fill_into(9, &mut data.slice_mut(PAST - 1..)?)?;
    let (tall, wide) = (Dims::new(&[PAST / 2, 2])?, Dims::new(&[2, PAST / 2])?);
    assert_eq!(gpu.download(&gpu.sum_within(&data, tall.axis(0)?)?)?, [half, half + 8]);
    assert_eq!(gpu.sum(&gpu.reduce(&data, op::Max.within(wide.axis(0)?))?)?, half + 8);
    let backward = Dims::new(&[PAST])?.reverse(0)?.axis(0)?;
    assert_eq!(gpu.download(&gpu.reduce(&data, op::argmin::<u64>().within(backward))?)?, [1]);

    let turned = gpu.contiguous(&data, tall.permute(&[1, 0])?.reverse(0)?)?;
    assert_eq!(gpu.argmax(&turned)?, Some(PAST / 2 - 1));
    drop(turned);
    gpu.inclusive_scan_in_place(&mut data, op::Sum.within(tall.axis(0)?))?;
    assert_eq!(gpu.download(&data.slice(PAST - 4..)?)?, [2, 2, 3, 11]);

    let weights = gpu.softmax(&gpu.zeros::<bf16>(1 << 32)?, Dims::new(&[1 << 26, 64])?.axis(0)?)?;
    assert_eq!(
        [gpu.min(&weights)?, gpu.max(&weights)?],
        [Some(bf16::from_f32(0.5f32.powi(26))); 2]
    );
    Ok(())
}

fn expressions_past_32_bits(gpu: &Gpu) -> Result<()> {
    let (index, past) = (Expr::<u64>::index(&[PAST])?, PAST as u64);
    assert_eq!(gpu.sum(&index)?, past / 2 * (past - 1));
    let flags = gpu.evaluate(&index.ge(past - 3))?;
    assert_eq!(gpu.argmax(&(Expr::new(&flags) + 1))?, Some(PAST - 3));

    let (mut found, mut count) = (gpu.zeros::<u64>(3)?, gpu.zeros(1)?);
    gpu.nonzero_into(&Expr::new(&flags).gt(0), &mut found, &mut count)?;
    assert_eq!(gpu.download(&found)?, [past - 3, past - 2, past - 1]);
    let of_rows = gpu.upload(&[1u8, 2])?;
    assert_eq!(
        gpu.sum(&(Expr::shaped(&flags, &[2, PAST / 2])? * Expr::shaped(&of_rows, &[2, 1])?))?,
        6
    );
    Ok(())
}

fn top_k_and_quantiles_in_batches(gpu: &Gpu) -> Result<()> {
    let (dims, top) = (Dims::new(&[3, 30_011, 101])?, Top::largest(4));
    let input = gpu.upload(&any_bits::<u32>(1, dims.len()))?;
    let (_, found) = gpu.top_k::<u32, _, _>(&input, top.within(dims.axis(1)?))?;
    let rows = gpu.contiguous(&input, dims.permute(&[0, 2, 1])?)?;
    let (_, expected) =
        gpu.top_k::<u32, _, _>(&rows, top.within(warpwright::Rows::new(303, 30_011)))?;
    let expected = gpu.contiguous(&expected, Dims::new(&[3, 101, 4])?.permute(&[0, 2, 1])?)?;
    assert_eq!(gpu.download(&found)?, gpu.download(&expected)?);

    let quartiles = warpwright::Quantiles::new(&[0.25, 0.75]);
    let found = gpu.quantile(&input, quartiles.within(dims.axis(1)?))?;
    let expected = gpu.quantile(&rows, quartiles.within(warpwright::Rows::new(303, 30_011)))?;
    assert_eq!(gpu.download(&found)?, gpu.download(&expected)?);
    Ok(())
}
