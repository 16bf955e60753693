//! Rows, matrices and random numbers too large for the CPU executor to be quick.

use crate::primitives::matrices::inner_product;
use crate::support::*;
use warpwright::random::{Bits, Philox, Uniform};
use warpwright::{Rows, Segments, op};

pub fn register(suite: &mut Suite) {
    alone_on_gpu!(suite: rows_past_31_bits, rows_past_32_bits, matrices_past_32_bits, long_inner_dimensions, every_element_is_drawn);
}

fn rows_past_31_bits(gpu: &Gpu) -> Result<()> {
    let (rows, one) = (Rows::new(175_000, 12_288), Rows::new(1, 12_288));
    let data = gpu.random::<Uniform, f16>(Philox::new(1), rows.count * rows.width)?;
    let (sums, scanned) = (
        gpu.reduce(&data, op::Sum.within(rows))?,
        gpu.inclusive_scan(&data, op::Sum.within(rows))?,
    );
    let weights = gpu.softmax(&data, rows)?;
    for row in (0..rows.count).rev().step_by(4999) {
        let range = row * rows.width..(row + 1) * rows.width;
        let input = data.slice(range.clone())?;
        let alone = [
            gpu.reduce(&input, op::Sum.within(one))?,
            gpu.inclusive_scan(&input, op::Sum.within(one))?,
            gpu.softmax(&input, one)?,
        ];
        for (found, expected) in
            [sums.slice(row..=row)?, scanned.slice(range.clone())?, weights.slice(range)?]
                .iter()
                .zip(&alone)
        {
            assert_bits(&gpu.download(found)?, &gpu.download(expected)?, row);
        }
    }
    Ok(())
}

fn rows_past_32_bits(gpu: &Gpu) -> Result<()> {
    const PAST: usize = (1 << 32) + 6;
    let (mut data, past) = (gpu.fill(1u8, PAST)?, PAST as u64);
    gpu.fill_into(9, &mut data.slice_mut(PAST - 1..)?)?;
    let (one, many) = (Rows::new(1, PAST), Rows::new(PAST, 1));
    assert_eq!(gpu.download(&gpu.reduce(&data, op::WideSum.within(one))?)?, [past + 8]);
    assert_eq!(gpu.download(&gpu.reduce(&data, op::argmax::<u64>().within(one))?)?, [past - 1]);
    assert_error!(gpu.reduce(&data, op::argmax::<u32>().within(one)), Error::IndexOverflow { .. });
    assert_eq!(gpu.sum(&gpu.reduce(&data, op::Max.within(many))?)?, past + 8);
    assert_eq!(gpu.sum(&gpu.inclusive_scan(&data, op::Sum.within(many))?)?, past + 8);

    let offsets = gpu.upload(&[1, past - 2, past])?;
    let ragged = Segments::new(&offsets);
    assert_eq!(gpu.download(&gpu.reduce(&data, op::WideSum.within(ragged))?)?, [past - 3, 10]);
    gpu.inclusive_scan_in_place(&mut data, op::Sum.within(ragged))?;
    assert_eq!(gpu.download(&data.slice(PAST - 4..)?)?, [2, 3, 1, 10]);

    let weights = gpu.softmax(&gpu.zeros::<bf16>(PAST)?, one)?;
    assert_eq!(
        [gpu.min(&weights)?, gpu.max(&weights)?],
        [Some(bf16::from_f32(0.5f32.powi(32))); 2]
    );
    Ok(())
}

fn matrices_past_32_bits(gpu: &Gpu) -> Result<()> {
    let (shape, generator) = (Rows::new(65_539, 65_541), Philox::new(2));
    let len = shape.count * shape.width;
    let transposed = gpu.transpose(&gpu.random::<Bits, u8>(generator, len)?, shape)?;
    let places: Vec<_> = (0..len).rev().step_by(999_983).map(|i| i as u64).collect();
    let source = |&i: &u64| {
        generator
            .get::<Bits, u8>(i % shape.count as u64 * shape.width as u64 + i / shape.count as u64)
    };
    assert_eq!(
        gpu.download(&gpu.gather(&transposed, &gpu.upload(&places)?)?)?,
        places.iter().map(source).collect::<Vec<_>>()
    );
    drop(transposed);

    let (column, row) = (gpu.iota(0f32, shape.count)?, gpu.iota(1f32, shape.width)?);
    let outer =
        gpu.matmul((&column, Rows::new(shape.count, 1)), (&row, Rows::new(1, shape.width)))?;
    let product = |&i: &u64| (i / shape.width as u64) as f32 * (i % shape.width as u64 + 1) as f32;
    assert_eq!(
        gpu.download(&gpu.gather(&outer, &gpu.upload(&places)?)?)?,
        places.iter().map(product).collect::<Vec<_>>()
    );
    Ok(())
}

fn long_inner_dimensions(gpu: &Gpu) -> Result<()> {
    let (tenths, ones) = (gpu.fill(0.1f32, 1_000_000)?, gpu.fill(1f32, 1_000_000)?);
    let product =
        gpu.matmul((&tenths, Rows::new(1, 1_000_000)), (&ones, Rows::new(1_000_000, 1)))?;
    assert!((gpu.download(&product)?[0] - 1e5).abs() < 1.0);

    // Its panels do not fit in the scratch at once, so it is made in bands.
    let (side, inner) = (5001, 20_003);
    let matrix = |seed| gpu.random::<Uniform, f32>(Philox::new(seed), side * inner);
    let (a, b) = (matrix(4)?, matrix(5)?);
    gpu.release_cached_memory()?;
    let product =
        gpu.download(&gpu.matmul((&a, Rows::new(side, inner)), (&b, Rows::new(inner, side)))?)?;
    assert!(gpu.cached_memory().scratch_bytes <= 256 << 20);
    let (a, b) = (gpu.download(&a)?, gpu.download(&b)?);
    for i in (0..side * side).rev().step_by(99_991) {
        let pairs: Vec<_> =
            (0..inner).map(|k| (a[i / side * inner + k], b[k * side + i % side])).collect();
        assert_bits(&product[i..=i], &[inner_product(&pairs, f32::mul_add)], i);
    }
    Ok(())
}

fn every_element_is_drawn(gpu: &Gpu) -> Result<()> {
    let mut out = gpu.fill(f32::NAN, 8192 * 16_384)?;
    gpu.random_into::<Uniform, _>(Philox::new(3), &mut out)?;
    assert!(
        gpu.max(&out)? < Some(1.0) && gpu.mean(&out)?.is_some_and(|mean| (mean - 0.5).abs() < 1e-4)
    );
    Ok(())
}
