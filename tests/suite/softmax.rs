//! Softmax, against plain arithmetic in `f64`.

use crate::support::*;
use warpwright::{Fault, Float, Rows, Softmax};

pub fn register(suite: &mut Suite) {
    on_each_type!(suite, each_float: each_width, infinities_and_nan);
    on_both!(suite: a_row_does_not_depend_on_the_batch, bad_temperatures_and_shapes);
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

/// The bound that the docs give: a rounding to `T`, and `4 (2 + |log p|)` steps of the type computed in.
fn check<T: Sample + Float, B: Backend>(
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

/// The elements that a thread holds.
fn in_thread<T>() -> usize {
    64 / size_of::<T>()
}

fn each_width<T: Sample + Float, B: Backend>(device: &Device<B>) -> Result<()> {
    // A thread, some lanes, a warp and a block. The last has more parts than a warp has lanes.
    let edges = around(&[1, 4, 32, 512].map(|threads| threads * in_thread::<T>()));
    let longest = (!is_sanitized()).then_some(33 * 512 * in_thread::<T>() + 5);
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
fn infinities_and_nan<T: Sample + Float, B: Backend>(device: &Device<B>) -> Result<()> {
    let large = if size_of::<T>() == 2 { 60_000.0 } else { 3e38 };
    for width in thinned_to(1, [3, 600 * in_thread::<T>(), 100 * in_thread::<T>()]) {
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
