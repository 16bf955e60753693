//! Inputs too large for the CPU executor to be quick.

use crate::support::*;
use warpwright::{Bins, Is, op};

pub fn register(suite: &mut Suite) {
    alone_on_gpu!(suite:
        reductions_past_32_bits,
        maps_past_32_bits,
        the_third_level_of_the_tree,
        halves_do_not_overflow,
        a_long_sum_is_accurate_in_little_scratch,
        too_little_memory_is_an_error,
        a_scan_past_32_bits,
        compactions_past_32_bits,
        permutations_and_histograms_past_32_bits,
        a_float_scan_repeats_on_a_busy_gpu,
        selection_in_place_on_a_busy_gpu,
        look_backs_need_little_scratch,
    );
}

const PAST: usize = (1 << 32) + 5;

fn reductions_past_32_bits(gpu: &Gpu) -> Result<()> {
    let mut bytes = gpu.fill(3u8, PAST)?;
    gpu.upload_into(&[9, 1, 9, 1], &mut bytes.slice_mut(PAST - 4..)?)?;
    assert_eq!(gpu.sum(&bytes)?, 3 * PAST as u64 + 8);
    assert_eq!(gpu.mean(&bytes)?, Some((3 * PAST + 8) as f64 / PAST as f64));
    assert_eq!((gpu.min(&bytes)?, gpu.max(&bytes)?), (Some(1), Some(9)));
    assert_eq!(
        (gpu.argmin(&bytes)?, gpu.argmax(&bytes.slice(1..)?)?),
        (Some(PAST - 3), Some(PAST - 5))
    );

    let (mut unsigned, mut signed) = (gpu.fill(7u32, 1)?, gpu.fill(7i32, 1)?);
    assert_error!(gpu.argmax_into(&bytes, &mut unsigned), Error::IndexOverflow { .. });
    assert_error!(
        gpu.argmin_into(&bytes.slice(..=1 << 31)?, &mut signed),
        Error::IndexOverflow { .. }
    );
    gpu.argmax_into(&bytes.slice(2..PAST - 3)?, &mut unsigned)?;
    assert_eq!((gpu.download(&unsigned)?[0], gpu.download(&signed)?[0]), (u32::MAX, 7));
    Ok(())
}

fn maps_past_32_bits(gpu: &Gpu) -> Result<()> {
    let bytes = gpu.iota(1u8, PAST)?;
    let mapped = gpu.cast::<u16, _>(&gpu.add(&gpu.square(&bytes)?, &bytes)?)?;
    let expected = |x: u64| (x * x + x) % 256;
    let sum = (1 << 24) * (0..256).map(expected).sum::<u64>() + (1..=5).map(expected).sum::<u64>();
    assert_eq!(gpu.sum(&mapped)?, sum);
    assert_eq!(gpu.download(&mapped.slice(PAST - 5..)?)?, [2, 6, 12, 20, 30]);
    Ok(())
}

fn the_third_level_of_the_tree(gpu: &Gpu) -> Result<()> {
    let counted = gpu.iota(0u64, (1 << 31) + 1)?;
    for len in [1 << 31, (1 << 31) + 1] {
        let counted = counted.slice(..len)?;
        assert_eq!(gpu.sum(&counted)?, (len * (len - 1) / 2) as u64);
        assert_eq!(gpu.argmax(&counted)?, Some(len - 1));
    }
    Ok(())
}

fn halves_do_not_overflow(gpu: &Gpu) -> Result<()> {
    let mut halves = gpu.fill(f16::ONE, 1 << 31)?;
    gpu.fill_into(f16::NEG_ONE, &mut halves.slice_mut(1 << 30..)?)?;
    assert_eq!((gpu.sum(&halves)?, gpu.dot(&halves, &halves)?), (0.0, 2f32.powi(31)));
    Ok(())
}

fn a_long_sum_is_accurate_in_little_scratch(gpu: &Gpu) -> Result<()> {
    gpu.release_cached_memory()?;
    let sum = gpu.sum(&gpu.fill(0.3f32, 1 << 28)?)?;
    assert!((f64::from(sum) / (0.3 * 2f64.powi(28)) - 1.0).abs() < 1e-5, "{sum}");
    // The widest elements, and the widest totals.
    gpu.release_cached_memory()?;
    assert_eq!(gpu.argmax(&gpu.iota(0f64, 1 << 28)?)?, Some((1 << 28) - 1));
    assert!((1..1 << 20).contains(&gpu.cached_memory().scratch_bytes), "{:?}", gpu.cached_memory());
    Ok(())
}

fn too_little_memory_is_an_error(gpu: &Gpu) -> Result<()> {
    let input = gpu.iota(1u32, 1000)?;
    let message =
        assert_error!(gpu.zeros::<u8>(2 * gpu.info().memory_bytes), Error::OutOfMemory { .. });
    assert!(message.contains("GPU memory"), "{message}");
    assert_eq!(gpu.sum(&input)?, 500_500);
    Ok(())
}

fn a_scan_past_32_bits(gpu: &Gpu) -> Result<()> {
    let len = (1 << 32) + 1;
    let mut data = gpu.zeros::<i64>(len)?;
    for one in [1, len - 1] {
        gpu.fill_into(1, &mut data.slice_mut(one..=one)?)?;
    }
    gpu.inclusive_scan_in_place(&mut data, op::Sum)?;
    let middle = data.slice(1..len - 1)?;
    assert_eq!((gpu.min(&middle)?, gpu.max(&middle)?), (Some(1), Some(1)));
    assert_eq!(
        [gpu.download(&data.slice(..1)?)?, gpu.download(&data.slice(len - 1..)?)?],
        [[0], [2]]
    );
    Ok(())
}

fn compactions_past_32_bits(gpu: &Gpu) -> Result<()> {
    let (mut indices, mut count) = (gpu.zeros::<u64>(4)?, gpu.fill(9, 1)?);
    gpu.nonzero_into(&gpu.zeros::<i32>(1 << 31)?, &mut indices, &mut count)?;
    assert_eq!(gpu.download(&count)?, [0]);

    let mut bytes = gpu.fill(3u8, PAST)?;
    gpu.upload_into(&[9, 1, 1, 9], &mut bytes.slice_mut(PAST - 4..)?)?;
    let past = PAST as u64;
    gpu.indices_where_into(&bytes, Is::Greater(3), &mut indices, &mut count)?;
    assert_eq!(gpu.download(&indices)?, [past - 4, past - 1, 0, 0]);
    assert_error!(gpu.nonzero::<u32, _>(&bytes), Error::IndexOverflow { .. });

    let parted = gpu.partition(&bytes, Is::AtLeast(3))?;
    assert_eq!((gpu.download(parted.count())?, gpu.sum(&parted)?), (vec![past - 2], 3 * past + 6));
    assert_eq!(gpu.download(&parted.values().slice(PAST - 5..)?)?, [3, 9, 9, 1, 1]);

    let mut keys = gpu.zeros(4)?;
    gpu.run_length_encode_into(&bytes, &mut keys, &mut indices, &mut count)?;
    assert_eq!(
        (gpu.download(&keys)?, gpu.download(&indices)?),
        (vec![3, 9, 1, 9], vec![past - 4, 1, 2, 1])
    );
    gpu.reduce_by_key_into(&bytes, &bytes, op::WideSum, &mut keys, &mut indices, &mut count)?;
    assert_eq!(gpu.download(&indices)?, [3 * (past - 4), 9, 2, 9]);
    let too_narrow = gpu.run_length_encode_into(
        &bytes.slice(..1 << 32)?,
        &mut keys,
        &mut gpu.zeros::<u32>(4)?,
        &mut count,
    );
    assert_error!(too_narrow, Error::IndexOverflow { .. });
    Ok(())
}

fn permutations_and_histograms_past_32_bits(gpu: &Gpu) -> Result<()> {
    let (bytes, past) = (gpu.iota(0u8, PAST)?, PAST as u64);
    assert_eq!(gpu.download(&gpu.gather(&bytes, &gpu.upload(&[past - 1, 7])?)?)?, [4, 7]);
    // As a `u32`, this index would be in range.
    gpu.gather(&bytes, &gpu.upload(&[-1i32])?)?;
    assert_error!(gpu.synchronize(), Error::BadData(_));

    // Every source bids for one of 2^16 places, in three batches.
    let places = gpu.cast::<u32, _>(&gpu.iota(0u16, PAST)?)?;
    let mut marked = gpu.fill(1u8, PAST)?;
    gpu.fill_into(2, &mut marked.slice_mut(PAST - (1 << 16)..)?)?;
    assert_eq!(gpu.download(&gpu.scatter(&marked, &places, 1 << 16)?)?, vec![2; 1 << 16]);

    assert_eq!(gpu.download(&gpu.histogram(&bytes, Bins::even(1, 0.0, 256.0))?)?, [past]);
    assert_eq!(gpu.download(&gpu.histogram(&places, Bins::even(2, 0.0, 1e9))?)?, [past, 0]);
    Ok(())
}

fn a_float_scan_repeats_on_a_busy_gpu(gpu: &Gpu) -> Result<()> {
    const LEN: usize = 1 << 28;
    let tenths = gpu.inclusive_scan(&gpu.fill(0.3f32, LEN)?, op::Sum)?;
    let places: Vec<_> = (1..=4096).map(|i| i * LEN as u64 / 4096 - 1 - (4096 - i) % 999).collect();
    for (sum, place) in
        gpu.download(&gpu.gather(&tenths, &gpu.upload(&places)?)?)?.into_iter().zip(places)
    {
        assert!(
            (f64::from(sum) / (0.3 * (place + 1) as f64) - 1.0).abs() < 1e-5,
            "{sum} at {place}"
        );
    }

    let (block, mut data) = (gpu.upload(&numbers::<f32>(1, 1 << 22))?, tenths);
    for start in (0..LEN).step_by(block.len()) {
        gpu.copy_into(&block, &mut data.slice_mut(start..start + block.len())?)?;
    }
    let mut scanned = gpu.inclusive_scan(&data, op::Sum)?;
    let negated =
        gpu.upload(&gpu.download(&scanned)?.into_iter().map(|x| -x).collect::<Vec<_>>())?;
    on_a_busy_gpu(gpu, || {
        for run in 0..100 {
            gpu.fill_into(f32::NAN, &mut scanned)?;
            gpu.inclusive_scan_into(&data, op::Sum, &mut scanned)?;
            let differences = gpu.add(&scanned, &negated)?;
            assert_eq!(
                [gpu.min(&differences)?, gpu.max(&differences)?],
                [Some(0.0); 2],
                "run {run}"
            );
        }
        Ok(())
    })
}

/// Few are dropped, so each tile writes over the one just before it.
fn selection_in_place_on_a_busy_gpu(gpu: &Gpu) -> Result<()> {
    const LEN: usize = 1 << 26;
    let flags: Vec<_> = any_bits::<u16>(2, LEN).into_iter().map(|x| u8::from(x > 60)).collect();
    let flags = gpu.upload(&flags)?;
    let (mut data, mut count) = (gpu.iota(0u32, LEN)?, gpu.zeros(1)?);
    let expected = gpu.download(&gpu.select(&data, &flags)?)?;
    let negated = gpu.upload(&expected.iter().map(|x| x.wrapping_neg()).collect::<Vec<_>>())?;
    on_a_busy_gpu(gpu, || {
        for run in 0..50 {
            gpu.iota_into(0, &mut data)?;
            gpu.select_in_place(&mut data, &flags, &mut count)?;
            assert_eq!(gpu.download(&count)?, [expected.len() as u64]);
            assert_eq!(
                gpu.max(&gpu.add(&data.slice(..expected.len())?, &negated)?)?,
                Some(0),
                "run {run}"
            );
        }
        Ok(())
    })
}

fn look_backs_need_little_scratch(gpu: &Gpu) -> Result<()> {
    let (bytes, floats) = (gpu.zeros::<u8>(1 << 28)?, gpu.zeros::<f32>(1 << 28)?);
    let check = |input_bytes: usize, call: &dyn Fn() -> warpwright::Result<()>| -> Result<()> {
        gpu.release_cached_memory()?;
        call()?;
        assert!(gpu.cached_memory().scratch_bytes < input_bytes / 100, "{:?}", gpu.cached_memory());
        Ok(())
    };
    check(1 << 30, &|| gpu.inclusive_scan(&floats, op::Sum).map(drop))?;
    check(1 << 28, &|| gpu.inclusive_scan(&bytes, op::WideSum).map(drop))?;
    check(1 << 28, &|| gpu.select(&bytes, Is::Less(1)).map(drop))?;
    check(1 << 28, &|| gpu.run_length_encode::<u32, _>(&bytes).map(drop))?;
    check(1 << 29, &|| gpu.reduce_by_key(&bytes, &bytes, op::WideSum).map(drop))
}
