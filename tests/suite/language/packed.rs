//! Packed arithmetic and conversions, and the atomics of 16-bit floats.

use crate::support::*;
use bytemuck::cast;
use warpwright_test_kernels::packed::{self, NAMES};

pub fn register(suite: &mut Suite) {
    on_both!(suite: known_results, half_atomics);
    on_gpu!(suite: the_cpu_has_the_same_bits);
}

fn on_device<B: Backend>(
    device: &Device<B>,
    input: &[[u32; 3]],
) -> Result<Vec<[u32; NAMES.len()]>> {
    let (config, mut out) = (LaunchConfig::covering(input.len(), 64), device.zeros(input.len())?);
    packed::packed_operations(device, config, &device.upload(input)?, &mut out)?;
    Ok(device.download(&out)?)
}

fn halves(low: f32, high: f32) -> u32 {
    cast([low, high].map(f16::from_f32))
}

fn brains(low: f32, high: f32) -> u32 {
    cast([low, high].map(bf16::from_f32))
}

fn known_results<B: Backend>(device: &Device<B>) -> Result<()> {
    let (tiny, nan, bits) = (2f32.powi(-20), f32::NAN, f32::to_bits);
    let (a, b, c) = (halves(1.5, -3.0), halves(2.0, 0.25), halves(-0.5, 0.5));
    let (p, q, r) = (brains(1.5, -3.0), brains(2.0, 0.25), brains(-0.5, 0.5));
    let cases = [
        ("dp4a_u32", [0x01_02_03_ff, 0x05_06_07_02, 100], 5 + 12 + 21 + 510 + 100),
        ("dp4a_s32", [0x01_02_03_ff, 0x05_06_07_02, 100], 5 + 12 + 21 - 2 + 100),
        ("dp2a_u32", [0x0002_ffff, 0x09_09_03_02, 1], 6 + 131_070 + 1),
        ("dp2a_s32", [0x0002_ffff, 0x09_09_03_02, 1], 6 - 2 + 1),
        ("cvt_f16x2_f32", [bits(2051.0), bits(1e9), 0], halves(2052.0, f32::INFINITY)),
        ("cvt_rz_f16x2_f32", [bits(-2051.0), bits(1e9), 0], halves(-2050.0, 65504.0)),
        ("cvt_rz_bf16x2_f32", [bits(259.0), bits(-1.0), 0], brains(258.0, -1.0)),
        ("cvt_rn_relu_f16x2_f32", [bits(-1.0), bits(2051.0), 0], halves(0.0, 2052.0)),
        ("cvt_rn_relu_bf16x2_f32", [bits(259.0), bits(-1.0), 0], brains(260.0, 0.0)),
        ("swapped_f16", [a, 0, 0], halves(-3.0, 1.5)),
        ("swapped_bf16", [p, 0, 0], brains(-3.0, 1.5)),
        ("add_f16x2", [a, b, 0], halves(3.5, -2.75)),
        ("sub_f16x2", [a, b, 0], halves(-0.5, -3.25)),
        ("mul_f16x2", [a, halves(0.0, 0.0), 0], halves(0.0, -0.0)),
        ("neg_f16x2", [a, 0, 0], halves(-1.5, 3.0)),
        ("abs_f16x2", [a, 0, 0], halves(1.5, 3.0)),
        ("min_f16x2", [a, halves(nan, -4.0), 0], halves(1.5, -4.0)),
        ("max_f16x2", [halves(-0.0, 1.0), halves(0.0, 2.0), 0], halves(0.0, 2.0)),
        ("fma_f16x2", [a, b, c], halves(2.5, -0.25)),
        // The product is a tie, which only the tiny addend breaks.
        (
            "fma_f16x2",
            [halves(3.0, 3.0), halves(683.0, 683.0), halves(tiny, 0.0)],
            halves(2050.0, 2048.0),
        ),
        ("fma_relu_f16x2", [a, b, c], halves(2.5, 0.0)),
        ("fma_sat_f16x2", [a, b, c], halves(1.0, 0.0)),
        ("fma_ftz_f16x2", [halves(tiny, 0.001), halves(1024.0, -0.001), 0], halves(0.0, -0.0)),
        // Both are just below the least normal number. With its precision, only the second rounds up to it.
        ("fma_ftz_f16x2", [0x0400_0400, 0xbbff_3bff, 0], 0x8000_0000),
        ("fma_ftz_f16x2", [0x0400_0400, 0x8400_0400, 0x0400_0400], 0x0400_0400),
        ("fma_ftz_relu_f16x2", [a, b, c], halves(2.5, 0.0)),
        ("fma_ftz_sat_f16x2", [a, b, c], halves(1.0, 0.0)),
        ("add_bf16x2", [p, q, 0], brains(3.5, -2.75)),
        ("sub_bf16x2", [p, q, 0], brains(-0.5, -3.25)),
        ("mul_bf16x2", [p, q, 0], brains(3.0, -0.75)),
        ("neg_bf16x2", [p, 0, 0], brains(-1.5, -3.0)),
        ("min_bf16x2", [p, q, 0], p),
        ("max_bf16x2", [p, brains(2.0, nan), 0], brains(2.0, -3.0)),
        (
            "fma_bf16x2",
            [brains(7.0, 7.0), brains(37.0, 37.0), brains(-1e-30, 0.0)],
            brains(258.0, 260.0),
        ),
        ("fma_relu_bf16x2", [p, q, r], brains(2.5, 0.0)),
    ];
    for ((name, _, expected), results) in
        cases.into_iter().zip(on_device(device, &cases.map(|case| case.1))?)
    {
        let found = results[NAMES.iter().position(|&known| known == name).unwrap()];
        assert_eq!(found, expected, "{name} gave {found:08x}");
    }
    Ok(())
}

fn the_cpu_has_the_same_bits(gpu: &Gpu) -> Result<()> {
    // Zeros, the ends of the subnormals, ones, the greatest numbers, infinities and NaN, of both formats.
    const EDGES: [u32; 14] = [
        0, 1, 0x7f, 0x80, 0x3ff, 0x400, 0x3bff, 0x3c00, 0x3f80, 0x7bff, 0x7c00, 0x7f7f, 0x7f80,
        0x7fff,
    ];
    let edges =
        || EDGES.into_iter().flat_map(|half| [half << 16 | half, (half | 0x8000) << 16 | half]);
    let triples = edges().flat_map(|a| edges().flat_map(move |b| edges().map(move |c| [a, b, c])));
    let random = any_bits::<u32>(1, 60_000);
    let input: Vec<_> = triples.chain(bytemuck::cast_slice(&random).iter().copied()).collect();

    let mut differences = std::collections::BTreeMap::<_, Vec<_>>::new();
    for (&words, found) in input.iter().zip(on_device(gpu, &input)?) {
        for ((name, found), expected) in NAMES.iter().zip(found).zip(packed::results(words)) {
            if found != expected {
                differences.entry(name).or_default().push((words, found, expected));
            }
        }
    }
    differences.values_mut().for_each(|cases| cases.truncate(12));
    assert!(differences.is_empty(), "inputs, the GPU's result and the CPU's: {differences:08x?}");
    Ok(())
}

fn half_atomics<B: Backend>(device: &Device<B>) -> Result<()> {
    let upload =
        |values: &[f32]| device.upload(&Vec::from_iter(values.iter().copied().map(f16::from_f32)));
    let (mut of_block, mut of_device, mut of_system) =
        (upload(&[0.0, 1.0])?, upload(&[0.0, 0.0, 7.0])?, upload(&[5.0, 0.0])?);
    let mut pairs = device.zeros(2)?;
    packed::half_atomics(
        device,
        LaunchConfig::new(2, 64),
        &mut of_block,
        &mut of_device,
        &mut of_system,
        &mut pairs,
    )?;
    let found =
        [device.download(&of_block)?, device.download(&of_device)?, device.download(&of_system)?]
            .concat();
    assert_eq!(found, [64.0, 65.0, -128.0, 7.0, 7.0, 0.0, 5.0].map(f16::from_f32));
    assert_eq!(device.download(&pairs)?, [halves(128.0, -256.0), brains(-128.0, 256.0)]);
    Ok(())
}
