//! The kernel language, on both back ends.

use crate::support::*;
use warpwright::LaunchError;
use warpwright_test_kernels::{language, miscompiles};

pub fn register(suite: &mut Suite) {
    on_both!(suite:
        coordinates,
        an_index_is_valid_only_in_one_dimension,
        warp_operations,
        shared_memory,
        atomics,
        fences,
        contracts_are_checked_first,
        once_miscompiled_kernels,
    );
    on_gpu!(suite: a_kernel_without_ptx_is_an_error, scratch_by_reference);
}

fn coordinates<B: Backend>(device: &Device<B>) -> Result<()> {
    let mut out = device.zeros(3 * 2 * 4 * 5 * 3 * 7)?;
    language::coordinates(device, LaunchConfig::with_shape([3, 2, 4], [5, 3, 7]), &mut out)?;
    for (rank, found) in device.download(&out)?.into_iter().enumerate() {
        let (b, t) = ((rank / 105) as u8, (rank % 105) as u8);
        assert_eq!(
            found.to_le_bytes(),
            [b % 3, b / 3 % 2, b / 6, t % 5, t / 5 % 3, t / 15, t % 32, 4]
        );
    }
    Ok(())
}

fn an_index_is_valid_only_in_one_dimension<B: Backend>(device: &Device<B>) -> Result<()> {
    let mut out = device.zeros(100)?;
    language::mark(device, LaunchConfig::new(2, 64), &mut out)?;
    language::mark(device, LaunchConfig::with_shape([2, 2, 1], [64, 1, 1]), &mut out)?;
    language::mark(device, LaunchConfig::with_shape([2, 1, 1], [64, 2, 1]), &mut out)?;
    language::mark(device, LaunchConfig::new(0, 64), &mut out)?;
    assert_eq!(device.download(&out)?, [1; 100]);
    Ok(())
}

fn warp_operations<B: Backend>(device: &Device<B>) -> Result<()> {
    let (input, mut out) = (any_bits::<u32>(1, 128), device.zeros(128)?);
    language::warp_operations(device, LaunchConfig::new(2, 64), &device.upload(&input)?, &mut out)?;
    for (i, found) in device.download(&out)?.into_iter().enumerate() {
        let (warp, lane) = (&input[i / 32 * 32..][..32], i % 32);
        let odd: u32 = warp.iter().enumerate().map(|(lane, value)| (value % 2) << lane).sum();
        let expected = [
            warp[5],
            warp[lane ^ 9],
            *warp.get(lane + 3).unwrap_or(&warp[lane]),
            warp[lane.checked_sub(3).unwrap_or(lane)],
            warp[lane ^ 8],
            warp[lane ^ 1] ^ (lane as u32 ^ 1),
            odd,
            odd & 0xffff << (lane & 16),
            if lane < 16 { 0 } else { 2 },
            if lane < 16 { 3 } else { 1 },
        ];
        assert_eq!(found, expected, "thread {i}");
    }
    Ok(())
}

fn shared_memory<B: Backend>(device: &Device<B>) -> Result<()> {
    let (input, mut out) = (device.iota(0u32, 96 * 50)?, device.zeros(96 * 50)?);
    language::reverse_and_rotate(device, LaunchConfig::new(50, 96), &input, &mut out)?;
    let expected = (0..96 * 50).map(|i| if i < 96 { 0 } else { i / 96 * 96 + 95 - (i + 1) % 96 });
    assert_eq!(device.download(&out)?, expected.collect::<Vec<u32>>());
    Ok(())
}

fn atomics<B: Backend>(device: &Device<B>) -> Result<()> {
    macro_rules! check {
        ($($kernel:ident: $ty:ty),*) => {$(
            let input = any_bits::<$ty>(2, 300);
            let mut cells = device.upload(&[0, 0, !0, 0, 0, <$ty>::MAX, <$ty>::MIN, 0, 0, 0])?;
            language::$kernel(device, LaunchConfig::new(5, 64), &device.upload(&input)?, &mut cells)?;
            let cells = device.download(&cells)?;
            let fold = |first: $ty, step: fn($ty, $ty) -> $ty| input.iter().copied().fold(first, step);
            let (sum, xor) = (fold(0, <$ty>::wrapping_add), fold(0, |a, b| a ^ b));
            let (min, max) = (fold(<$ty>::MAX, Ord::min), fold(<$ty>::MIN, Ord::max));
            assert_eq!(cells[..7], [sum, sum.wrapping_neg(), 0xff0, 0xff0, xor, min, max]);
            assert_eq!((cells[7] ^ cells[8], cells[9]), (xor, sum));
        )*};
    }
    check!(atomics_u32: u32, atomics_i32: i32, atomics_u64: u64, atomics_i64: i64);
    Ok(())
}

fn fences<B: Backend>(device: &Device<B>) -> Result<()> {
    let (mut turns, mut count) = (device.zeros(2)?, device.zeros(1)?);
    language::relay(device, LaunchConfig::new(200, 1), &mut turns, &mut count)?;
    assert_eq!(device.download(&count)?, [199 * 100]);
    Ok(())
}

fn contracts_are_checked_first<B: Backend>(device: &Device<B>) -> Result<()> {
    let (input, mut out) = (device.iota(1u32, 96)?, device.fill(7u32, 96)?);
    for config in [
        LaunchConfig::new(1, 64),
        LaunchConfig::new(1 << 31, 96),
        LaunchConfig::new((1 << 32) + 1, 96),
        LaunchConfig::with_shape([1, 2, 1], [96, 1, 1]),
    ] {
        let launch = language::reverse_and_rotate(device, config, &input, &mut out);
        assert_error!(launch, Error::Launch(LaunchError::Shape { .. }));
    }
    for threads in [0, 257] {
        let launch = language::mark(device, LaunchConfig::new(1, threads), &mut out);
        assert_error!(launch, Error::Launch(LaunchError::Shape { .. }));
    }
    let launch = language::reverse_and_rotate(
        device,
        LaunchConfig::new(1, 96),
        &input.slice(1..)?,
        &mut out,
    );
    assert_eq!(
        assert_error!(launch, Error::Launch(LaunchError::Unmet { .. })),
        "kernel `reverse_and_rotate` requires `input.len() == out.len()`, but the sides are 95 and 96"
    );
    assert_eq!(device.download(&out)?, [7; 96]);
    Ok(())
}

fn once_miscompiled_kernels<B: Backend>(device: &Device<B>) -> Result<()> {
    let (input, mut out) = (device.iota(100u32, 64)?, device.zeros(64)?);
    let (amounts, mut shifted) = (device.upload(&[3, 64, 1 << 32, 1 << 63])?, device.zeros(4)?);
    miscompiles::shift_by_a_wide_amount(device, LaunchConfig::new(1, 4), &amounts, &mut shifted)?;
    assert_eq!(device.download(&shifted)?, [8, 0, 0, 0]);

    miscompiles::shared_scalar(device, LaunchConfig::new(1, 64), &input, &mut out)?;
    assert_eq!(device.download(&out)?, [100; 64]);
    miscompiles::barrier_in_helper(device, LaunchConfig::new(1, 64), &input, &mut out)?;
    let expected: Vec<u32> = (0..64).map(|i| if i < 24 { 100 } else { 101 + i % 24 }).collect();
    assert_eq!(device.download(&out)?, expected);
    Ok(())
}

/// On the CPU, rustc's own rules for `&mut` hold, and this kernel breaks them.
fn scratch_by_reference(gpu: &Gpu) -> Result<()> {
    let mut out = gpu.zeros(64)?;
    miscompiles::scratch_by_reference(
        gpu,
        LaunchConfig::new(1, 64),
        &gpu.iota(100, 64)?,
        &mut out,
    )?;
    assert_eq!(gpu.download(&out)?[..3], [100, 101 + 163, 102]);
    Ok(())
}

fn a_kernel_without_ptx_is_an_error(gpu: &Gpu) -> Result<()> {
    let bare = Gpu::on_stream(gpu.stream().clone())?;
    let launch = language::mark(&bare, LaunchConfig::new(1, 1), &mut gpu.zeros(1)?);
    assert!(assert_error!(launch, Error::MissingPtx { .. }).contains("`mark`"));
    Ok(())
}
