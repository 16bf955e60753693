//! The language's indices, views, groups and scoped atomics, on both back ends.

use crate::support::*;
use warpwright::LaunchError;
use warpwright_test_kernels::{groups, indices};

pub fn register(suite: &mut Suite) {
    on_both!(suite: rows, warps_and_runs, tiles, vector_views, group_operations, group_matches, scoped_atomics);
}

fn rows<B: Backend>(device: &Device<B>) -> Result<()> {
    let config = LaunchConfig::with_shape([3, 2, 1], [4, 4, 1]);
    let expected = |width: usize| Vec::from_iter((0..55).map(|i| 100 * (i / width) + i % width));
    let (mut out, mut flat) = (device.zeros(55)?, device.zeros(55)?);
    indices::fixed_rows(device, config, &mut out, &mut flat)?;
    assert_eq!(
        (device.download(&out)?, device.download(&flat)?),
        (expected(10), (0..55).collect())
    );
    indices::runtime_rows(device, config, (&mut out, 7))?;
    indices::runtime_rows(device, config, (&mut out, 0))?;
    assert_eq!(device.download(&out)?, expected(7));
    Ok(())
}

fn warps_and_runs<B: Backend>(device: &Device<B>) -> Result<()> {
    let mut warps = device.zeros(3)?;
    indices::one_for_each_warp(device, LaunchConfig::new(2, 40), &mut warps)?;
    assert_eq!(device.download(&warps)?, [[32.0, 496.0], [8.0, 28.0], [32.0, 496.0]]);

    let (mut one, mut whole, mut clipped) = (device.zeros(3)?, device.zeros(8)?, device.zeros(8)?);
    indices::runs(device, LaunchConfig::new(1, 4), &mut one, &mut whole, &mut clipped)?;
    assert_eq!(device.download(&one)?, [1, 2, 3]);
    assert_eq!(device.download(&whole)?, [0, 0, 1, 0, 0, 2, 0, 0]);
    assert_eq!(device.download(&clipped)?, [1, 1, 1, 2, 2, 2, 3, 3]);
    let too_many = LaunchConfig::new((1 << 30) + 1, 4);
    assert_error!(
        indices::runs(device, too_many, &mut one, &mut whole, &mut clipped),
        Error::Launch(LaunchError::Shape { .. })
    );
    Ok(())
}

fn tiles<B: Backend>(device: &Device<B>) -> Result<()> {
    let (matrix, mut fixed, mut runtime) =
        (device.iota(0, 16)?, device.zeros(25)?, device.zeros(25)?);
    let config = LaunchConfig::with_shape([1; 3], [4, 4, 1]);
    indices::tiles(device, config, &matrix, &matrix, &mut fixed, (&mut runtime, 5))?;
    let mut expected = [0; 25];
    [expected[6], expected[8], expected[16], expected[18]] = [56, 62, 152, 174];
    assert_eq!([device.download(&fixed)?, device.download(&runtime)?], [&expected[..]; 2]);
    Ok(())
}

fn vector_views<B: Backend>(device: &Device<B>) -> Result<()> {
    let (input, mut out) = (device.iota(0.0, 9)?, device.zeros(2)?);
    for (range, expected) in [(0..8, [6.0, 22.0]), (1..9, [-1.0; 2]), (0..9, [-1.0; 2])] {
        indices::vector_sums(device, LaunchConfig::new(1, 2), &input.slice(range)?, &mut out)?;
        assert_eq!(device.download(&out)?, expected);
    }
    Ok(())
}

fn group_operations<B: Backend>(device: &Device<B>) -> Result<()> {
    let mut out = device.zeros(64)?;
    groups::group_operations(device, LaunchConfig::new(1, 64), &mut out)?;
    for (t, found) in (0..).zip(device.download(&out)?) {
        let agreement = if t < 32 { u32::MAX } else { 0 };
        let in_tile =
            [(t / 8 * 8..=t).sum(), t | 7, t ^ 3, if t % 8 < 5 { t + 3 } else { t }, 0x55, t / 8];
        let matches = [0x1111_1111 << (t % 4), 0x5555_5555 << (t % 2), agreement, agreement];
        let expected =
            [&[t * (t + 1) / 2, 63, t % 2][..], &in_tile, &matches, &[t | 31, t & 32, 1]].concat();
        assert_eq!(found[..], expected, "thread {t}");
    }
    Ok(())
}

fn group_matches<B: Backend>(device: &Device<B>) -> Result<()> {
    let mut out = device.zeros(64)?;
    groups::group_matches(device, LaunchConfig::new(1, 64), &mut out)?;
    for (t, found) in (0..64u32).zip(device.download(&out)?) {
        let all = if t / 8 % 3 == 1 { 0 } else { 0xff };
        let flags = [t % 3 == 0, true, t % 16 == 0].map(u32::from);
        assert_eq!(found[..5], [0x55 << (t % 2), 0x11 << (t % 4), all, all, t ^ 1], "{t}");
        assert_eq!(found[5..], flags, "{t}");
    }
    Ok(())
}

fn scoped_atomics<B: Backend>(device: &Device<B>) -> Result<()> {
    let (mut of_block, mut of_system) = (device.zeros(3)?, device.zeros(1)?);
    let (mut single, mut double) = (device.upload(&[0.0, 0.0, 2.5])?, device.zeros(2)?);
    groups::scoped_atomics(
        device,
        LaunchConfig::new(3, 64),
        &mut of_block,
        &mut of_system,
        &mut single,
        &mut double,
    )?;
    assert_eq!(
        (device.download(&of_block)?, device.download(&of_system)?),
        (vec![64; 3], vec![-576])
    );
    assert_eq!(device.download(&single)?, [96.0, 2.5, 2.5]);
    assert_eq!(device.download(&double)?, [-48.0, 7.0]);
    Ok(())
}
