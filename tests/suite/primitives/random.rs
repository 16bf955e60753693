//! Random numbers.

use crate::runtime::graphs::capture;
use crate::support::*;
use warpwright::Float;
use warpwright::random::{Bits, Distribution, Generator, Normal, Philox, Uniform};
use warpwright_kernels::algorithms::random::philox;

pub fn register(suite: &mut Suite) {
    on_each_type!(suite, each_width: bits);
    on_each_type!(suite, each_float: uniform, normal);
    on_both!(suite: known_answers, a_generator_on_the_device_moves_on);
    alone_on_gpu!(suite: a_replayed_graph_draws_new_numbers);
}

/// The vectors that Random123 publishes for Philox4x32-10.
fn known_answers<B: Backend>(device: &Device<B>) -> Result<()> {
    let of_zeros = [0x6627_e8d5, 0xe169_c58d, 0xbc57_ac4c, 0x9b00_dbd8];
    assert_eq!(philox([0; 4], [0; 2]), of_zeros);
    assert_eq!(
        philox([u32::MAX; 4], [u32::MAX; 2]),
        [0x408f_276d, 0x41c8_3b0e, 0xa20b_c7c6, 0x6d54_51fd]
    );
    let digits_of_pi =
        philox([0x243f_6a88, 0x85a3_08d3, 0x1319_8a2e, 0x0370_7344], [0xa409_3822, 0x299f_31d0]);
    assert_eq!(digits_of_pi, [0xd16c_fe09, 0x94fd_cceb, 0x5001_e420, 0x2412_6ea1]);

    assert_eq!(device.download(&device.random::<Bits, u32>(Philox::new(0), 4)?)?, of_zeros);
    let far = device.random::<Bits, u32>(Philox::new(5 << 32 | 6).skip(4 * (7 << 32 | 8)), 4)?;
    assert_eq!(device.download(&far)?, philox([8, 7, 0, 0], [6, 5]));
    Ok(())
}

/// Checks that each element depends on its index alone, and gives many of them.
fn draw<D: Distribution<T>, T: Sample, B: Backend>(device: &Device<B>) -> Result<Vec<f64>> {
    for (skip, offset, len) in thinned_to(
        2,
        [(0, 0, 0), (0, 1, 1), (3, 0, 2), (u64::MAX - 5, 0, 40), (5, 5, 17_000), (1, 0, 99)],
    ) {
        let generator = Philox::new(9).skip(skip);
        let found = written(device, offset, len, |out| device.random_into::<D, T>(generator, out))?;
        assert_bits(
            &found,
            &(0..len as u64).map(|i| generator.get::<D, T>(i)).collect::<Vec<_>>(),
            (skip, offset),
        );
    }
    Ok(device
        .download(&device.random::<D, T>(Philox::new(1), 100_000)?)?
        .into_iter()
        .map(T::to_f64)
        .collect())
}

/// Asserts that `share` of the `samples` lie below `limit`, within four standard deviations.
fn assert_share(samples: &[f64], limit: f64, share: f64) {
    let (found, len) =
        (samples.iter().filter(|&&x| x < limit).count() as f64, samples.len() as f64);
    assert!(
        (found - share * len).abs() <= 4.0 * (len * share * (1.0 - share)).sqrt(),
        "{found} below {limit}"
    );
}

fn bits<T: Sample, B: Backend>(device: &Device<B>) -> Result<()> {
    assert_share(&draw::<Bits, T, B>(device)?, 256f64.powi(size_of::<T>() as i32) / 4.0, 0.25);
    Ok(())
}

fn uniform<T: Sample + Float, B: Backend>(device: &Device<B>) -> Result<()> {
    let samples = draw::<Uniform, T, B>(device)?;
    (0..=8)
        .map(|eighths| f64::from(eighths) / 8.0)
        .for_each(|limit| assert_share(&samples, limit, limit));
    Ok(())
}

fn normal<T: Sample + Float, B: Backend>(device: &Device<B>) -> Result<()> {
    let samples = draw::<Normal, T, B>(device)?;
    for (limit, share) in
        [(-9.0, 0.0), (-3.0, 0.00135), (-1.0, 0.15866), (0.0, 0.5), (2.0, 0.97725), (9.0, 1.0)]
    {
        assert_share(&samples, limit, share);
    }
    // The two of a pair are independent.
    assert_share(&samples.chunks(2).map(|pair| pair[0] * pair[1]).collect::<Vec<_>>(), 0.0, 0.5);
    Ok(())
}

fn a_generator_on_the_device_moves_on<B: Backend>(device: &Device<B>) -> Result<()> {
    let (mut state, mut drawn) = (device.upload(&[Philox::new(3)])?, Vec::new());
    for len in [5, 0, 1000] {
        drawn.extend(
            device
                .download(&device.random::<Normal, f32>(Generator::on_device(&mut state), len)?)?,
        );
    }
    assert_eq!(drawn, device.download(&device.random::<Normal, f32>(Philox::new(3), 1005)?)?);
    let outcome = device.random::<Bits, u8>(Generator::on_device(&mut device.zeros(2)?), 1);
    assert_error!(outcome, Error::LengthMismatch { argument: "state", .. });
    Ok(())
}

fn a_replayed_graph_draws_new_numbers(gpu: &Gpu) -> Result<()> {
    let (mut state, mut out) = (gpu.upload(&[Philox::new(4)])?, gpu.zeros::<f32>(7)?);
    let graph = capture(gpu, || {
        Ok(gpu.random_into::<Uniform, _>(Generator::on_device(&mut state), &mut out)?)
    })?;
    for expected in gpu.download(&gpu.random::<Uniform, f32>(Philox::new(4), 21)?)?.chunks(7) {
        graph.launch()?;
        assert_eq!(gpu.download(&out)?, expected);
    }
    Ok(())
}
