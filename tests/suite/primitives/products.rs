//! `op::Product`, which is one row in the table of operators, in every form that an operator takes.

use crate::primitives::sorts::{offsets, ranges, upload_offsets};
use crate::support::*;
use warpwright::{Rows, Segments, op};

pub fn register(suite: &mut Suite) {
    on_both!(suite: integers_wrap, floats_take_the_tree);
    // The CPU would take long to compile every instance.
    on_gpu!(suite: each_integer_type, narrow_and_wide_floats);
}

fn integers_wrap<B: Backend>(device: &Device<B>) -> Result<()> {
    check_integers::<i32, B>(device)
}

fn each_integer_type(gpu: &Gpu) -> Result<()> {
    [check_integers::<u8, Cuda>, check_integers::<i16, Cuda>, check_integers::<u64, Cuda>]
        .into_iter()
        .try_for_each(|check| check(gpu))
}

fn check_integers<T: Sample, B: Backend>(device: &Device<B>) -> Result<()> {
    // A product of odd numbers never wraps to zero.
    let offsets = offsets(0, [4, 1, 300, 40, 20_000, 7]);
    let len = offsets[offsets.len() - 1];
    let data: Vec<_> = (0..len).map(|i| T::of((2 * (i % 50) + 1) as f64)).collect();
    let product = |elements: &[T]| elements.iter().copied().fold(T::of(1.0), times);
    let (buffer, on_device) = (device.upload(&data)?, upload_offsets::<u32, B>(device, &offsets)?);

    assert_eq!(device.download(&device.reduce(&buffer, op::Product)?)?, [product(&data)]);
    assert_eq!(device.download(&device.reduce(&buffer.slice(..0)?, op::Product)?)?, [T::of(1.0)]);
    assert_eq!(
        device.pipeline().with_budget(200 << 10).reduce(&data, op::Product)?,
        product(&data)
    );

    let rows = Rows::new(len / 4, 4);
    let by_rows = device.download(&device.reduce(&buffer, op::Product.within(rows))?)?;
    assert_bits(&by_rows, &data.chunks(4).map(product).collect::<Vec<_>>(), "rows");

    let expected: Vec<_> = ranges(&offsets).map(|range| product(&data[range])).collect();
    let ragged = op::Product.within(Segments::new(&on_device));
    assert_bits(&device.download(&device.reduce(&buffer, ragged)?)?, &expected, "segments");
    let scanned = device.download(&device.inclusive_scan(&buffer, ragged)?)?;
    assert_bits(
        &ranges(&offsets).map(|range| scanned[range.end - 1]).collect::<Vec<_>>(),
        &expected,
        "scans",
    );

    let keys: Vec<_> =
        ranges(&offsets).zip(0u32..).flat_map(|(range, key)| vec![key; range.len()]).collect();
    let (_, by_key) = device.reduce_by_key(&device.upload(&keys)?, &buffer, op::Product)?;
    assert_bits(&device.download(&by_key)?, &expected, "keys");
    Ok(())
}

fn floats_take_the_tree<B: Backend>(device: &Device<B>) -> Result<()> {
    let data: Vec<_> = (0..30_003).map(|i| 1.0 + (i % 201 - 100) as f32 / 1e4).collect();
    let (buffer, product) =
        (device.upload(&data)?, |factors: &[f32]| tree_total(factors, &times).unwrap());
    assert_bits(
        &device.download(&device.reduce(&buffer, op::Product)?)?,
        &[product(&data)],
        "flat",
    );
    let by_rows =
        device.download(&device.reduce(&buffer, op::Product.within(Rows::new(3, 10_001)))?)?;
    assert_bits(&by_rows, &data.chunks(10_001).map(product).collect::<Vec<_>>(), "rows");
    Ok(())
}

fn narrow_and_wide_floats(gpu: &Gpu) -> Result<()> {
    fn check<T: Sample>(gpu: &Gpu) -> Result<()> {
        let factors = gpu.upload(&[-2.0, 0.5, 3.0, -0.0].map(T::of))?;
        let scanned = gpu.download(&gpu.exclusive_scan(&factors, op::Product)?)?;
        assert_bits(&scanned, &[1.0, -2.0, -1.0, -3.0].map(T::of), T::NAME);
        assert_bits(&gpu.download(&gpu.reduce(&factors, op::Product)?)?, &[T::of(0.0)], T::NAME);
        Ok(())
    }
    [check::<f16>, check::<bf16>, check::<f64>].into_iter().try_for_each(|check| check(gpu))
}
