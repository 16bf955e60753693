//! Inputs too large for the CPU executor to be quick.

use crate::support::*;

pub fn register(suite: &mut Suite) {
    alone_on_gpu!(suite:
        reductions_past_32_bits,
        maps_past_32_bits,
        the_third_level_of_the_tree,
        halves_do_not_overflow,
        a_long_sum_is_accurate_in_little_scratch,
        too_little_memory_is_an_error,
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
