//! Softmax: its error against plain arithmetic in `f64`, and its bits against the order that the docs give.

use crate::scans::fingerprint;
use crate::support::*;
use warpwright::{Fault, Float, Real, Rows, Softmax};
use warpwright_kernels::math::{exp2, ln_1p};

pub fn register(suite: &mut Suite) {
    on_each_type!(suite, each_float: each_width, infinities_and_nan, subnormal_results, the_winner_keeps_its_precision);
    on_both!(suite: a_row_does_not_depend_on_the_batch, results_keep_their_bits, bad_temperatures_and_shapes);
}

/// The log-softmax.
fn reference<T: Sample>(row: &[T], temperature: f64) -> Vec<f64> {
    let greatest = row.iter().map(|x| x.to_f64()).fold(f64::NEG_INFINITY, f64::max);
    let scaled = || row.iter().map(|x| (x.to_f64() - greatest) / temperature);
    // Compensated, since a running sum would be less precise than what it checks.
    let (sum, _) = scaled().map(f64::exp).fold((0.0, 0.0), |(sum, lost): (f64, f64), weight| {
        let next = sum + (weight - lost);
        (next, (next - sum) - (weight - lost))
    });
    scaled().map(|x| x - sum.ln()).collect()
}

/// The softmax and its logarithm, a span at a time, with the arithmetic of the kernels.
fn in_order<R: Sample + Real>(row: &[R], temperature: f32) -> [Vec<R>; 2] {
    let (one, coldness) = (R::of(1.0), R::of(1.0) / R::of(temperature.into()));
    let weight = |x: R, peak: R| exp2((x - peak) * (coldness * R::of(std::f64::consts::LOG2_E)));
    let lowest = R::of(if size_of::<R>() == 4 { f32::MIN.into() } else { f64::MIN });
    let peak_of = |span: &[R]| span.iter().copied().fold(lowest, R::greater);
    // `left_out` is what each side's sum lacks.
    let join = |spans: Vec<(R, R)>, left_out: R| {
        let join = |a: (R, R), b: (R, R)| {
            let (high, low) = if b.0 > a.0 { (b, a) } else { (a, b) };
            (high.0, (low.1 + left_out).fused(weight(low.0, high.0), high.1))
        };
        tree_total(&spans, &join).unwrap()
    };

    let weights = |span: &[R]| {
        let peak = peak_of(span);
        Vec::from_iter(span.iter().map(|&x| weight(x, peak)))
    };
    let spans = row.chunks(1024).map(|span| (peak_of(span), tree_sum(&weights(span))));
    let (peak, sum) = join(spans.collect(), R::zeroed());
    let scaled = |span| {
        let factor = weight(peak_of(span), peak) / sum;
        weights(span).into_iter().map(move |weight| weight * factor)
    };
    let plain = row.chunks(1024).flat_map(scaled).collect();

    let beyond_the_winner = |span: &[R]| {
        let peak = peak_of(span);
        let is_tie = |x: R| x - peak == R::zeroed();
        let below = span.iter().map(|&x| if is_tie(x) { R::zeroed() } else { weight(x, peak) });
        let ties = span.iter().filter(|&&x| is_tie(x)).count();
        (peak, tree_sum(&Vec::from_iter(below)) + R::of(ties as f64 - 1.0))
    };
    let (_, rest) = join(row.chunks(1024).map(beyond_the_winner).collect(), one);
    let ln_sum = if rest >= R::zeroed() { ln_1p(rest) } else { R::of(f64::NAN) };
    [plain, row.iter().map(|&x| (x - peak) * coldness - ln_sum).collect()]
}

/// Checks the bits, and the bound that the docs give: a rounding to `T`, and `4 (2 + |log p|)` steps of the type computed in.
fn check<T: Sample<Mean: Sample> + Float, B: Backend>(
    device: &Device<B>,
    data: &[T],
    temperatures: &[f32],
) -> Result<()> {
    let rows = Rows::new(temperatures.len(), data.len() / temperatures.len());
    let (buffer, each, offset) =
        (device.upload(data)?, device.upload(temperatures)?, rows.width % 2);
    let how = || match temperatures {
        [one] => Softmax::with_temperature(rows, f64::from(*one)),
        _ => Softmax::with_temperatures(rows, &each),
    };
    let plain =
        written(device, offset, data.len(), |out| device.softmax_into(&buffer, how(), out))?;
    let logs = device.download(&device.log_softmax(&buffer, how())?)?;
    for (i, (row, &temperature)) in data.chunks(rows.width).zip(temperatures).enumerate() {
        let expected = in_order::<T::Mean>(&converted(row), temperature);
        for (found, expected) in [&plain, &logs].into_iter().zip(expected) {
            assert_same(&found[i * rows.width..][..rows.width], &converted(&expected), (rows, i));
        }
    }
    let expected =
        data.chunks(rows.width).zip(temperatures).flat_map(|(row, &t)| reference(row, t.into()));
    let (step, rounding) = (
        if size_of::<T>() == 8 { f64::EPSILON } else { f32::EPSILON.into() },
        0.5f64.powi(T::DIGITS as i32),
    );
    let least = bytemuck::pod_read_unaligned::<T>(&1u64.to_le_bytes()[..size_of::<T>()]).to_f64();
    for (i, log) in expected.enumerate() {
        let error = 4.0 * (2.0 + log.abs()) * step;
        let bounds = [
            (plain[i], log.exp(), log.exp() * (rounding + error)),
            (logs[i], log, log.abs() * rounding + error),
        ];
        for (found, expected, bound) in bounds {
            let is_same = found == T::of(expected) || found.is_nan() && expected.is_nan();
            assert!(
                is_same || (found.to_f64() - expected).abs() <= bound + least,
                "{rows:?}, element {i}: {found:?}, not {expected}"
            );
        }
    }
    Ok(())
}

/// The elements that a lane holds, in a row that takes less than a warp.
fn in_thread<T>() -> usize {
    64 / size_of::<T>()
}

fn each_width<T: Sample<Mean: Sample> + Float, B: Backend>(device: &Device<B>) -> Result<()> {
    // A lane, some lanes, a warp, a span, some spans and a block. The last needs two launches to join its spans.
    let edges = around(&[
        in_thread::<T>(),
        4 * in_thread::<T>(),
        16 * in_thread::<T>(),
        1024,
        5 * 1024,
        16 * 1024,
    ]);
    let longest = (!is_sanitized()).then_some(259 * 1024 + 5);
    for width in thinned_to(3, [1].into_iter().chain(edges).chain(longest)) {
        let temperatures = [0.7, 1.0, 30.0].repeat(50);
        let temperatures =
            &temperatures[..(40_000 / width).clamp(1, if is_sanitized() { 3 } else { 150 })];
        let data: Vec<T> = numbers::<f64>(1, temperatures.len() * width)
            .into_iter()
            .map(|x| T::of(x + 200.0))
            .collect();
        check(device, &data, temperatures)?;
    }
    Ok(())
}

/// PyTorch gives the same as the reference for each of these.
fn infinities_and_nan<T: Sample<Mean: Sample> + Float, B: Backend>(
    device: &Device<B>,
) -> Result<()> {
    let large = if size_of::<T>() == 2 { 60_000.0 } else { 3e38 };
    for width in thinned_to(1, [3, 19_200, 3200]) {
        let row = |most: f64, last: f64| {
            (0..width).map(move |i| T::of(if i + 1 < width { most } else { last }))
        };
        let masked = f64::NEG_INFINITY;
        let rows = [
            (masked, 2.0),
            (masked, masked),
            (1.0, f64::INFINITY),
            (masked, f64::NAN),
            (0.0, large),
            (-large, masked),
        ];
        let data: Vec<T> = rows.into_iter().flat_map(|(most, last)| row(most, last)).collect();
        check(device, &data, &[1.0; 6])?;
    }
    Ok(())
}

fn subnormal_results<T: Sample<Mean: Sample> + Float, B: Backend>(
    device: &Device<B>,
) -> Result<()> {
    let deepest = if size_of::<T>() == 8 { 760.0 } else { 110.0 };
    let data: Vec<T> = (0..1000).map(|i| T::of(-deepest * f64::from(i) / 1000.0)).collect();
    check(device, &data, &[1.0])
}

fn the_winner_keeps_its_precision<T: Sample + Float, B: Backend>(device: &Device<B>) -> Result<()> {
    // The logarithm is far too small for `f16` at the greater gap.
    let gap: f64 = if T::NAME == "f16" { 9.0 } else { 20.0 };
    for width in thinned_to(1, [2, 1500, 20_000]) {
        let mut data = vec![T::of(f64::NEG_INFINITY); width];
        (data[0], data[width - 1]) = (T::of(gap), T::zeroed());
        let found =
            device.download(&device.log_softmax(&device.upload(&data)?, Rows::new(1, width))?)?[0];
        let (expected, step) = (-(-gap).exp().ln_1p(), 0.5f64.powi(T::DIGITS as i32));
        let bound =
            step + 40.0 * if size_of::<T>() == 8 { step } else { f64::from(f32::EPSILON) / 2.0 };
        assert!((found.to_f64() / expected - 1.0).abs() < bound, "{found:?}, not {expected}");
    }
    Ok(())
}

/// Users may store results and compare them, so these bits are part of the interface.
fn results_keep_their_bits<B: Backend>(device: &Device<B>) -> Result<()> {
    let (data, rows) = (device.upload(&numbers::<f32>(3, 3 * 5001))?, Rows::new(3, 5001));
    let (plain, logs) = (device.softmax(&data, rows)?, device.log_softmax(&data, rows)?);
    let found = [fingerprint(&device.download(&plain)?), fingerprint(&device.download(&logs)?)];
    assert_eq!(found, [7569449331155504785, 7508496022168859959]);
    Ok(())
}

fn a_row_does_not_depend_on_the_batch<B: Backend>(device: &Device<B>) -> Result<()> {
    for width in [5, 77, 1001, 9001] {
        let batch = device.upload(&numbers::<f32>(2, 3 * width))?;
        let all = device.download(&device.softmax(&batch, Rows::new(3, width))?)?;
        let one = device.softmax(&batch.slice(width..2 * width)?, Rows::new(1, width))?;
        assert_bits(&device.download(&one)?, &all[width..2 * width], width);
    }
    Ok(())
}

fn bad_temperatures_and_shapes<B: Backend>(device: &Device<B>) -> Result<()> {
    let (data, rows) = (device.zeros::<f32>(6)?, Rows::new(2, 3));
    for temperature in [0.0, -1.0, f64::NAN, f64::INFINITY, 1e-60] {
        assert_error!(
            device.softmax(&data, Softmax::with_temperature(rows, temperature)),
            Error::BadTemperature(_)
        );
        let each = device.upload(&[1.0, temperature as f32])?;
        let outcome = device.softmax(&data, Softmax::with_temperatures(rows, &each));
        assert_error!(
            outcome.and_then(|_| device.synchronize()),
            Error::BadData(Fault::BadTemperature)
        );
    }
    assert_error!(
        device.softmax(&data, Softmax::with_temperatures(rows, &data)),
        Error::LengthMismatch { .. }
    );
    assert_error!(device.log_softmax(&data, Rows::new(2, 2)), Error::RowsMismatch { .. });
    assert!(device.softmax(&data.slice(..0)?, Rows::new(4, 0))?.is_empty());
    Ok(())
}
