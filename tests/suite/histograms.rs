//! Histograms. `tests/numpy` checks the rule that the oracle here follows.

use crate::support::*;
use warpwright::{Bins, Fault};

pub fn register(suite: &mut Suite) {
    on_each_type!(suite, each_element: even_bins, given_edges);
    on_both!(suite: reported_cases, each_length, bad_bins);
}

fn counts<T: Sample>(samples: &[T], edges: &[f64]) -> Vec<u64> {
    let mut counts = vec![0; edges.len() - 1];
    for sample in
        samples.iter().map(|x| x.to_f64()).filter(|&x| edges[0] <= x && x <= edges[edges.len() - 1])
    {
        counts[edges[..edges.len() - 1].partition_point(|&edge| edge <= sample) - 1] += 1;
    }
    counts
}

fn even_edges<T: Sample<Mean: Sample>>(bins: usize, low: f64, high: f64) -> Vec<f64> {
    let edges = (0..bins).map(|i| i as f64 * ((high - low) / bins as f64) + low).chain([high]);
    edges.map(|edge| T::Mean::of(edge).to_f64()).collect()
}

/// The values at and beside some of `edges`, and others between and beyond them.
fn samples<T: Sample<Bits: Sample>>(edges: &[f64]) -> Vec<T> {
    let beside = |edge: f64| {
        let Exact::Integer(bits) = bytemuck::cast::<T, T::Bits>(T::of(edge)).exact() else {
            unreachable!()
        };
        [-1, 0, 1].map(|step| bytemuck::cast(T::Bits::from_exact(Exact::Integer(bits + step))))
    };
    let (low, high) = (edges[0], edges[edges.len() - 1]);
    let between = any_bits::<u32>(1, 2000)
        .into_iter()
        .map(|x| T::of(low + (high - low) * (f64::from(x) / 4e9 - 0.03)));
    let picked = edges.iter().rev().step_by(1 + edges.len() / 3000).chain(&edges[..1]);
    picked
        .flat_map(|&edge| beside(edge))
        .chain(between)
        .chain(specials())
        .chain(any_bits(2, 500))
        .collect()
}

fn even_bins<T: Sample<Mean: Sample, Bits: Sample>, B: Backend>(device: &Device<B>) -> Result<()> {
    let cases = [
        (1, -1.0, 1.0),
        (256, 0.0, 256.0),
        (7, -100.0, 27.3),
        (383, 0.1, 0.7),
        (384, -3e4, 3e4),
        (4096, 0.0, 1.0),
        (12_287, -1e9, 4e18),
        (12_288, 0.0, 1000.0),
        // Too fine, too wide or too narrow for an estimate in `f32`, and then in `f64`.
        (1_000_000, -1.0, 1.0),
        (10, -3e38, 3e38),
        (9, 0.0, 1e-43),
        (100, 16_777_000.0, 16_777_200.0),
        (50, 1e18, 1e18 + if size_of::<T::Mean>() == 8 { 1e4 } else { 1e13 }),
        (300, 0.0, 300.0),
    ];
    for (i, (bins, low, high)) in thinned(cases).into_iter().enumerate() {
        let edges = even_edges::<T>(bins, low, high);
        let samples = samples::<T>(&edges);
        let (samples, there) = (&samples[i % 2..], device.upload(&samples)?);
        let found = written(device, 1, bins, |out| {
            device.histogram_into(&there.slice(i % 2..)?, Bins::even(bins, low, high), out)
        })?;
        assert_same(&found, &counts(samples, &edges), (bins, low, high));
    }
    Ok(())
}

fn given_edges<T: Sample<Bits: Sample>, B: Backend>(device: &Device<B>) -> Result<()> {
    let squares = |bins: u32| (0..=bins).map(|i| f64::from(i).powi(2) / 1e3 - 50.0).collect();
    let repeated = vec![-7.0, 0.1, 0.1, 1.0, 100.0, 100.0];
    for edges in [
        vec![3.0, 3.0],
        repeated,
        vec![f64::NEG_INFINITY, 0.0, f64::INFINITY],
        squares(500),
        squares(13_000),
    ] {
        let samples = samples::<T>(&edges);
        let found =
            device.histogram(&device.upload(&samples)?, Bins::edges(&device.upload(&edges)?))?;
        assert_same(&device.download(&found)?, &counts(&samples, &edges), edges.len());
    }
    Ok(())
}

fn reported_cases<B: Backend>(device: &Device<B>) -> Result<()> {
    let integers = device.upload(&[2i32, 6, 7, 2, 3, 0, 2, 2, 6, 999])?;
    assert_eq!(
        device.download(&device.histogram(&integers, Bins::even(7, 0.0, 12.0))?)?,
        [1, 5, 0, 2, 1, 0, 0]
    );
    // A `bf16` could not even count to 300.
    let halves =
        device.upload(&[bf16::of(1.0), bf16::of(255.0 / 256.0), bf16::of(254.0 / 256.0)])?;
    assert_eq!(
        device.download(&device.histogram(&halves, Bins::even(300, 0.0, 1.0))?)?[296..],
        [0, 1, 1, 1]
    );
    assert_eq!(device.download(&device.histogram(&integers, Bins::even(2, 6.0, 6.0))?)?, [0, 2]);
    Ok(())
}

/// Zero is in a bin, so padding that leaked would be counted.
fn each_length<B: Backend>(device: &Device<B>) -> Result<()> {
    fn check<T: Sample<Mean: Sample>, B: Backend>(device: &Device<B>) -> Result<()> {
        let tile = (64 << 10) / size_of::<T>();
        let (data, edges) = (numbers::<T>(3, 280 * 16_384), even_edges::<T>(100, -20.0, 200.0));
        let there = device.upload(&data)?;
        for len in thinned([vec![0, 1, data.len()], around(&[tile, 2 * tile])].concat()) {
            let found = device.histogram(&there.slice(..len)?, Bins::even(100, -20.0, 200.0))?;
            assert_same(&device.download(&found)?, &counts(&data[..len], &edges), len);
        }
        for bins in [5, 20_000] {
            let found =
                device.histogram(&device.fill(T::of(1.0), 50_000)?, Bins::even(bins, 0.0, 1.0))?;
            assert_eq!((device.sum(&found)?, device.argmax(&found)?), (50_000, Some(bins - 1)));
        }
        Ok(())
    }
    check::<u8, B>(device)?;
    check::<f32, B>(device)
}

fn bad_bins<B: Backend>(device: &Device<B>) -> Result<()> {
    let (samples, mut out) = (device.fill(1f32, 10)?, device.fill(9, 4)?);
    for (low, high, cause) in [
        (1.0, 0.0, "falls"),
        (0.0, f64::NAN, "finite"),
        (0.0, 1e39, "finite"),
        (1.0, 1.0000001, "too many"),
    ] {
        let outcome = device.histogram_into(&samples, Bins::even(4, low, high), &mut out);
        assert!(assert_error!(outcome, Error::BadBins { .. }).contains(cause));
    }
    assert_error!(
        device.histogram_into(&samples, Bins::even(3, 0.0, 1.0), &mut out),
        Error::LengthMismatch { .. }
    );
    assert_error!(device.histogram(&samples, Bins::even(0, 0.0, 1.0)), Error::BadBins { .. });
    assert_error!(
        device.histogram(&samples, Bins::edges(&device.zeros(1)?)),
        Error::BadBins { .. }
    );
    assert_eq!(device.download(&out)?, [9; 4]);
    for edges in [[0.0, 2.0, 1.0], [0.0, f64::NAN, 1.0]] {
        let outcome = device.histogram(&samples, Bins::edges(&device.upload(&edges)?));
        assert_error!(
            outcome.and_then(|counts| device.download(&counts)),
            Error::BadData(Fault::EdgesOutOfOrder)
        );
    }
    Ok(())
}
