//! Users' operators in map, reduce, scan and select.

use crate::support::*;
use warpwright::Ptx;
use warpwright_lessons::operators::{Add, Describe, Hash, MultipleOf, Scale};

pub fn register(suite: &mut Suite) {
    on_both!(suite: maps, order_is_kept, a_struct_in_one_pass, selections_feed_the_others);
    on_gpu!(suite: sums_have_the_cpus_bits, a_build_with_no_toolchain_names_the_fix);
}

fn hashes(input: &[u32]) -> Vec<u32> {
    let mut hashes = vec![0u32];
    input.iter().for_each(|&element| {
        hashes.push(hashes[hashes.len() - 1].wrapping_mul(31).wrapping_add(element))
    });
    hashes
}

fn maps<B: Backend>(device: &Device<B>) -> Result<()> {
    let (input, mut short) = (any_bits::<u8>(1, 1001), device.zeros(3)?);
    let on_device = device.upload(&input)?;
    let scaled = device.download(&device.map_with(&on_device.slice(1..)?, Scale(0.5))?)?;
    assert_eq!(scaled, Vec::from_iter(input[1..].iter().map(|&level| f32::from(level) / 2.0)));
    assert!(device.map_with_into(&on_device, Scale(0.5), &mut short).is_err());
    Ok(())
}

fn order_is_kept<B: Backend>(device: &Device<B>) -> Result<()> {
    for (len, offset) in tile_cases(16_384).into_iter().chain(thinned([(300_000, 0)])) {
        let (input, hash) = (any_bits::<u32>(2, offset + len), Hash { base: 31 });
        let (on_device, expected) = (device.upload(&input)?, hashes(&input[offset..]));
        let view = on_device.slice(offset..)?;
        assert_eq!(device.reduce_with(&view, hash)?[1], expected[len], "{len}");
        assert_bits(
            &device.download(&device.inclusive_scan_with(&view, hash)?)?,
            &expected[1..],
            len,
        );
        assert_bits(
            &device.download(&device.exclusive_scan_with(&view, hash)?)?,
            &expected[..len],
            len,
        );
    }
    Ok(())
}

fn a_struct_in_one_pass<B: Backend>(device: &Device<B>) -> Result<()> {
    let moments = device.reduce_with(&device.iota(1e6f32, 40_001)?, Describe)?;
    assert_eq!(moments.count, 40_001.0);
    assert!((moments.mean - 1_020_000.0).abs() < 1e-6, "{moments:?}");
    assert!((moments.variance - (40_001.0 * 40_001.0 - 1.0) / 12.0).abs() < 1e-3, "{moments:?}");
    Ok(())
}

fn selections_feed_the_others<B: Backend>(device: &Device<B>) -> Result<()> {
    for len in [0, 1, 60_001] {
        let (input, hash) = (any_bits::<u32>(3, len), Hash { base: 31 });
        let expected = Vec::from_iter(input.iter().copied().filter(|element| element % 3 == 0));
        let kept = device.select_with(&device.upload(&input)?, MultipleOf(3))?;
        assert_eq!(device.download(&kept)?, expected);
        assert_eq!(device.reduce_with(&kept, hash)?[1], hashes(&expected)[expected.len()]);
        assert_eq!(
            device.download(&device.inclusive_scan_with(&kept, hash)?)?,
            hashes(&expected)[1..]
        );
    }
    Ok(())
}

/// The longer has two levels of blocks.
fn sums_have_the_cpus_bits(gpu: &Gpu) -> Result<()> {
    for input in [50_001, 9_000_001].map(|len| numbers::<f32>(4, len)) {
        let found = gpu.reduce_with(&gpu.upload(&input)?, Add)?;
        assert_eq!(found.to_bits(), Cpu::new().reduce_with(&input, Add)?.to_bits());
    }
    Ok(())
}

fn a_build_with_no_toolchain_names_the_fix(gpu: &Gpu) -> Result<()> {
    static ABSENT: Ptx = Ptx::absent("warpwright-lessons", "it needs a tool");
    // SAFETY: it has no code.
    let bare = unsafe { Gpu::on_stream(gpu.stream().clone())?.with_ptx(&ABSENT) };
    let sum = bare.reduce_with(&gpu.zeros::<f32>(1)?, Add);
    assert!(assert_error!(sum, Error::NoToolchain { .. }).contains("it needs a tool"));
    Ok(())
}
