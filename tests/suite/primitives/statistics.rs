//! The variance, `logsumexp`, `any` and `all`, and softmax with wide results.

use crate::support::*;
use warpwright::{CountedView, Dims, Expr, Float, Is, Rows, Segments, op};

pub fn register(suite: &mut Suite) {
    on_each_type!(suite, each_element: variances, truths);
    on_each_type!(suite, each_float: logsumexp, wide_softmax);
    on_both!(suite: nothing_cancels, overflow_is_infinite, odd_inputs, each_length_of_a_run, pairs_of_runs, one_result_in_every_form);
}

const LENGTHS: [usize; 5] = [1, 2, 37, 1000, 40_003];

/// The variance of a population, in two passes.
fn exact_variance(values: &[f64]) -> f64 {
    let mean = values.iter().sum::<f64>() / values.len() as f64;
    values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / values.len() as f64
}

/// A relative error that sums in `R`, and those of the oracle, stay well within.
fn tolerance<R>() -> f64 {
    if size_of::<R>() == 4 { 2e-6 } else { 1e-12 }
}

fn variances<T: Sample<Mean: Sample>, B: Backend>(device: &Device<B>) -> Result<()> {
    for len in thinned(LENGTHS) {
        let values = numbers::<T>(len as u64, len);
        let (input, expected) = (device.upload(&values)?, exact_variance(&converted(&values)));
        let found = device.variance(&input, 0.0)?.unwrap().to_f64();
        assert!(
            (found - expected).abs() <= tolerance::<T::Mean>() * expected,
            "{len}: {found}, not {expected}"
        );

        let (of_sample, expected) =
            (device.standard_deviation(&input, 1.0)?.unwrap().to_f64(), expected * len as f64);
        let expected = (expected / (len - 1) as f64).sqrt();
        assert!(if len == 1 {
            of_sample.is_nan()
        } else {
            (of_sample / expected - 1.0).abs() < tolerance::<T::Mean>()
        });
    }
    Ok(())
}

/// A thread totals a part of a run as whole subtrees. Rows, columns and flat arrays cut their runs differently.
fn each_length_of_a_run<B: Backend>(device: &Device<B>) -> Result<()> {
    for len in thinned(1..=34) {
        let values = numbers::<f16>(len as u64, len);
        let flat = device.variance(&device.upload(&values)?, 0.0)?.unwrap();
        let exact = exact_variance(&converted(&values));
        assert!((f64::from(flat) - exact).abs() <= tolerance::<f32>() * exact, "{len}");

        let columns = Vec::from_iter(values.iter().flat_map(|&value| [value; 3]));
        for (data, shape, axis) in [(values.repeat(3), [3, len], 1), (columns, [len, 3], 0)] {
            let how = op::variance(0.0).within(Dims::new(&shape)?.axis(axis)?);
            let found = device.reduce(&device.upload(&data)?, how)?;
            assert_bits(&device.download(&found)?, &[flat; 3], (len, axis));
        }
    }
    Ok(())
}

/// In a long array each thread takes two runs. This one ends within a thread's first run, and then within its second.
fn pairs_of_runs<B: Backend>(device: &Device<B>) -> Result<()> {
    for len in thinned([(1 << 19) + 3, (1 << 19) + 11]) {
        let data = numbers::<f64>(4, len + 20);
        let longer = device.upload(&data)?;
        let (values, variance) = (longer.slice(1..=len)?, op::variance(1.0));
        let as_row = device.reduce(&values, variance.within(Rows::new(1, len)))?;
        let flat = device.reduce(&values, variance)?;
        let count = device.upload(&[len as u64])?;
        let counted = device.reduce(&CountedView::new(&longer.slice(1..)?, &count)?, variance)?;
        let streamed = device.pipeline().reduce(&data[1..=len], variance)?;
        for found in [flat, counted, as_row] {
            assert_bits(&device.download(&found)?, &[streamed], len);
        }
    }
    Ok(())
}

fn nothing_cancels<B: Backend>(device: &Device<B>) -> Result<()> {
    assert_eq!(
        device.variance(&device.upload(&[1e7f32, 1e7 + 1.0, 1e7 + 1.0, 1e7 + 2.0])?, 0.0)?,
        Some(0.5)
    );
    // These differ only in their last few digits. The last are too large to be squared at all.
    for (centre, step) in [(1e4f32, 1.0 / 1024.0), (-1e7, 1.0), (2f32.powi(66), 2f32.powi(43))] {
        let values = Vec::from_iter(
            any_bits::<i8>(1, 30_001).into_iter().map(|x| centre + step * f32::from(x % 4)),
        );
        let expected = exact_variance(&converted(&values));
        let found = f64::from(device.variance(&device.upload(&values)?, 0.0)?.unwrap());
        assert!(
            (found / expected - 1.0).abs() < tolerance::<f32>(),
            "{centre}: {found}, not {expected}"
        );
    }
    assert_eq!(device.variance(&device.fill(1e30f32, 30_001)?, 1.0)?, Some(0.0));
    Ok(())
}

fn logsumexp<T: Sample<Mean: Sample> + Float, B: Backend>(device: &Device<B>) -> Result<()> {
    for len in thinned(LENGTHS) {
        let values = Vec::from_iter(numbers::<f64>(2, len).into_iter().map(|x| T::of(x + 1000.0)));
        let expected =
            1000.0 + values.iter().map(|x| (x.to_f64() - 1000.0).exp()).sum::<f64>().ln();
        let found = device.logsumexp(&device.upload(&values)?)?.to_f64();
        assert!(
            (found / expected - 1.0).abs() < tolerance::<T::Mean>() / 10.0,
            "{len}: {found}, not {expected}"
        );
    }
    const INFINITY: f64 = f64::INFINITY;
    for (values, expected) in [
        (&[][..], -INFINITY),
        (&[-INFINITY, -INFINITY], -INFINITY),
        (&[-INFINITY, 3.0, -INFINITY], 3.0),
        (&[INFINITY, 1.0, INFINITY], INFINITY),
        (&[1.0, f64::NAN, INFINITY], f64::NAN),
        (&[f64::NAN], f64::NAN),
    ] {
        let found = device.logsumexp(&device.upload(&converted::<f64, T>(values))?)?;
        assert_same(&[found], &[Sample::of(expected)], values);
    }
    // The sum is 1 and a little, and the little is all that the result has.
    let tiny = device.logsumexp(&device.upload(&[T::of(0.0), T::of(-20.0)])?)?.to_f64();
    assert!((tiny / (-20f64).exp() - 1.0).abs() < 1e-5, "{tiny}");
    Ok(())
}

fn truths<T: Sample, B: Backend>(device: &Device<B>) -> Result<()> {
    let (zero, one) = (T::of(0.0), T::of(1.0));
    assert_eq!(
        [device.any(&device.zeros::<T>(0)?)?, device.all(&device.zeros::<T>(0)?)?],
        [false, true]
    );
    for (special, len) in
        thinned(specials::<T>().into_iter().zip([1, 70, 5003].into_iter().cycle()))
    {
        let among = |usual: T| device.upload(&[vec![usual; len - 1], vec![special]].concat());
        let is_true = special.to_f64() != 0.0;
        assert_eq!(
            [device.any(&among(zero)?)?, device.all(&among(one)?)?],
            [is_true; 2],
            "{special:?}"
        );
    }
    let matrix = device.upload(&[one, zero, zero, one, one, zero])?;
    assert_eq!(device.download(&device.reduce(&matrix, op::All.within(Rows::new(2, 3)))?)?, [0, 0]);
    let columns = Dims::new(&[2, 3])?.axis(0)?;
    assert_eq!(device.download(&device.reduce(&matrix, op::All.within(columns))?)?, [1, 0, 0]);
    assert_eq!(device.download(&device.reduce(&matrix, op::Any.within(columns))?)?, [1, 1, 0]);
    Ok(())
}

fn odd_inputs<B: Backend>(device: &Device<B>) -> Result<()> {
    let input = device.upload(&[1.0f32, 3.0, f32::INFINITY, 5.0, f32::NAN, 2.0])?;
    assert_eq!(device.variance(&input.slice(..0)?, 0.0)?, None);
    assert_error!(
        device.reduce(&input.slice(..0)?, op::variance(0.0)),
        Error::Empty { operation: "variance" }
    );
    let offsets = device.upload(&[0u32, 2, 2, 3, 4, 6])?;
    let found = device
        .download(&device.reduce(&input, op::variance(0.0).within(Segments::new(&offsets)))?)?;
    assert_same(&found, &[1.0, f32::NAN, f32::NAN, 0.0, f32::NAN], "segments");
    Ok(())
}

fn one_result_in_every_form<B: Backend>(device: &Device<B>) -> Result<()> {
    for len in thinned([3, 100, 777, 70_001]) {
        let values = numbers::<f32>(3, len);
        let (flat, offsets) = (device.upload(&values)?, device.upload(&[0, len as u64])?);
        let twice = Dims::new(&[len, 1])?.broadcast_to(&[len, 2])?;
        let (columns, longer) =
            (device.contiguous(&flat, twice)?, device.upload(&[&values[..], &[1e9; 5]].concat())?);
        let counted = device.select(&longer, Is::Less(1e9))?;
        macro_rules! check {
            ($($operator:expr),*) => {$(
                let expected = device.pipeline().reduce(&values, $operator)?;
                for found in [
                    device.reduce(&flat, $operator)?,
                    device.reduce(&counted, $operator)?,
                    device.reduce(&Expr::new(&flat), $operator)?,
                    device.reduce(&flat, $operator.within(Rows::new(1, len)))?,
                    device.reduce(&flat, $operator.within(Segments::new(&offsets)))?,
                    device.reduce(&columns, $operator.within(Dims::new(&[len, 2])?.axis(0)?))?,
                ] {
                    assert_bits(&device.download(&found)?, &vec![expected; found.len()], (len, $operator));
                }
            )*};
        }
        check!(op::variance(1.0), op::LogSumExp);
    }
    Ok(())
}

fn wide_softmax<T: Sample + Float<Widened: Sample>, B: Backend>(device: &Device<B>) -> Result<()> {
    for (rows, offset) in thinned([
        (Rows::new(300, 5), 1),
        (Rows::new(9, 13), 0),
        (Rows::new(3, 1024), 0),
        (Rows::new(2, 3001), 1),
        (Rows::new(1, 17_003), 3),
    ]) {
        let (len, logits) = (rows.count * rows.width, numbers::<T>(4, rows.count * rows.width));
        let (input, cast) =
            (device.upload(&logits)?, device.upload(&converted::<T, T::Widened>(&logits))?);
        let linear =
            written(device, offset, len, |out| device.wide_softmax_into(&input, rows, out))?;
        assert_bits(&linear, &device.download(&device.softmax(&cast, rows)?)?, rows);
        let log =
            written(device, offset, len, |out| device.wide_log_softmax_into(&input, rows, out))?;
        assert_bits(&log, &device.download(&device.log_softmax(&cast, rows)?)?, rows);
    }
    Ok(())
}

/// The kernels pad their trees with empty runs in different places.
fn overflow_is_infinite<B: Backend>(device: &Device<B>) -> Result<()> {
    let row = device.upload(&[vec![0f32; 1025], vec![1e37; 511]].concat())?;
    let flat = device.reduce(&row, op::variance(0.0))?;
    let in_a_block = device.reduce(&row, op::variance(0.0).within(Rows::new(1, row.len())))?;
    assert_eq!([device.download(&flat)?, device.download(&in_a_block)?], [[f32::INFINITY]; 2]);
    Ok(())
}
