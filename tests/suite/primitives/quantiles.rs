//! Quantiles and medians, against a sort.

use crate::runtime::graphs::capture;
use crate::support::*;
use warpwright::dynamic::{Along, AnyView, ElementType, QuantileMethod};
use warpwright::quantile::{Higher, Lower, Method, Midpoint, Nearest};
use warpwright::{Axis, CountedView, Fault, Quantiles, Rows, Segments, Sequence};

pub fn register(suite: &mut Suite) {
    on_each_type!(suite, each_element: every_method_at_each_length);
    on_both!(suite:
        rows_of_any_width,
        long_arrays_of_any_distribution,
        ragged_segments_of_every_class,
        axes_and_counts,
        a_median_does_not_overflow,
        nans_infinities_and_nothing,
        bad_calls_and_bad_data,
        the_dynamic_front_agrees,
    );
    alone_on_gpu!(suite: a_graph_sees_a_new_count, large_inputs_need_little_scratch, large_median);
}

const LONG: usize = (1 << 16) + 1;
const SOME: [f64; 4] = [0.5, 0.0, 0.731, 1.0];

/// Checks one method. `parts` are the elements of each segment, in order.
#[track_caller]
fn check_by<T: Sample, M: Method<Output<T>: Sample>, B: Backend>(
    device: &Device<B>,
    input: &(impl Sequence<T, B> + ?Sized),
    (quantiles, q, method): (Quantiles<M, B>, &[f64], QuantileMethod),
    parts: &[Vec<Exact>],
) -> Result<()> {
    let of_each = |&q: &f64| parts.iter().map(move |part| quantile_of(part, q, method));
    let expected: Vec<M::Output<T>> = q.iter().flat_map(of_each).map(Sample::from_exact).collect();
    let found = device.download(&device.quantile(input, quantiles)?)?;
    assert_same(&found, &expected, (T::NAME, method, parts.len(), parts.first().map(Vec::len)));
    Ok(())
}

/// Checks the linear quantiles, which need both neighbours.
#[track_caller]
fn check<'a, T: Sample<Mean: Sample>, B: Backend>(
    device: &Device<B>,
    input: &(impl Sequence<T, B> + ?Sized),
    (q, segments): (&'a [f64], impl Into<Segments<'a, B>>),
    parts: impl IntoIterator<Item = &'a [T]>,
) -> Result<()> {
    let parts: Vec<_> = parts.into_iter().map(sorted_numbers).collect();
    check_by(device, input, (Quantiles::new(q).within(segments), q, QuantileMethod::Linear), &parts)
}

/// Any bits, with ties and special values, but no NaN.
fn keys<T: Sample>(seed: u64, len: usize) -> Vec<T> {
    let number = |key: T| if key.is_nan() { T::of(1.5) } else { key };
    keys_with_ties(seed, len).into_iter().map(number).collect()
}

fn every_method_at_each_length<T: Sample<Mean: Sample>, B: Backend>(
    device: &Device<B>,
) -> Result<()> {
    for (len, q) in
        thinned([(1, &SOME[..]), (6, &[0.1, 0.3, 0.5, 0.9]), (700, &SOME), (LONG + 5, &[0.3])])
    {
        let data = keys::<T>(1, len + 1);
        let (buffer, parts) = (device.upload(&data)?, [sorted_numbers(&data[1..])]);
        let (input, how) = (buffer.slice(1..)?, Quantiles::new(q));
        check_by(device, &input, (how, q, QuantileMethod::Linear), &parts)?;
        check_by(device, &input, (how.by(Nearest), q, QuantileMethod::Nearest), &parts)?;
        if len < 100 {
            check_by(device, &input, (how.by(Lower), q, QuantileMethod::Lower), &parts)?;
            check_by(device, &input, (how.by(Higher), q, QuantileMethod::Higher), &parts)?;
            check_by(device, &input, (how.by(Midpoint), q, QuantileMethod::Midpoint), &parts)?;
        }
    }
    Ok(())
}

fn rows_of_any_width<B: Backend>(device: &Device<B>) -> Result<()> {
    // These take two batches.
    let deciles: Vec<_> = (0..=10).map(|tenths| f64::from(tenths) / 10.0).collect();
    for width in
        thinned([vec![1, 2, 100], around(&[16, 32, 512]), vec![4099, LONG - 1, LONG]].concat())
    {
        let (rows, q) = if width <= 512 { (37, &deciles[..]) } else { (3, &SOME[..3]) };
        let data = numbers::<f32>(2, rows * width);
        check(device, &device.upload(&data)?, (q, Rows::new(rows, width)), data.chunks(width))?;
    }
    let data = any_bits::<i16>(3, LONG);
    check(device, &device.upload(&data)?, (&deciles, Segments::whole()), [&data[..]])
}

/// These keep survivors after one step, after several or never, and overfill the room of some tiles.
fn long_arrays_of_any_distribution<B: Backend>(device: &Device<B>) -> Result<()> {
    let len = 3 * (1 << 15) + 78;
    let random = any_bits::<u64>(4, len);
    let distributions: [&dyn Fn(usize) -> u64; 6] = [
        &|i| random[i],
        &|i| random[i] >> 15,
        &|_| 7 << 40,
        // The neighbours of the median differ in their first digit.
        &|i| if i % 2 == 0 { random[i] >> 40 } else { u64::MAX - (random[i] >> 40) },
        // One tile has all the keys that share the median's first digit.
        &|i| if i < 5000 { 1 << 63 | random[i] >> 20 } else { random[i] },
        &|i| (i as u64) << 47,
    ];
    for distribution in thinned(distributions) {
        let wide: Vec<_> = (0..len).map(distribution).collect();
        let narrow: Vec<_> = wide.iter().map(|key| (key >> 32) as u32).collect();
        check(device, &device.upload(&wide)?, (&[0.5], Segments::whole()), [&wide[..]])?;
        check(device, &device.upload(&narrow)?, (&[0.9, 0.5], Segments::whole()), [&narrow[..]])?;
    }
    Ok(())
}

fn ragged_segments_of_every_class<B: Backend>(device: &Device<B>) -> Result<()> {
    let lengths =
        [5, 0, LONG, 32, 33, 1, LONG + 40_000, 512, 513, 0, 70, LONG - 1, 2, LONG, 9, 300, 900];
    let mut offsets = vec![3];
    lengths.iter().for_each(|len| offsets.push(offsets[offsets.len() - 1] + len));
    let mut data = numbers::<f32>(5, offsets[lengths.len()] + 2);
    // Each of the last four segments has a NaN.
    offsets[13..17].iter().for_each(|start| data[start + 4] = -f32::NAN);
    let on_device =
        device.upload(&offsets.iter().map(|&offset| offset as i64).collect::<Vec<_>>())?;
    let parts = offsets.windows(2).map(|ends| &data[ends[0]..ends[1]]);
    check(device, &device.upload(&data)?, (&[0.25, 0.5], Segments::new(&on_device)), parts)
}

fn axes_and_counts<B: Backend>(device: &Device<B>) -> Result<()> {
    let data = any_bits::<i32>(6, 3 * LONG);
    let input = device.upload(&data)?;
    let line = |part: usize| (0..40).map(|i| data[part / 5 * 200 + i * 5 + part % 5]).collect();
    let lines: Vec<Vec<_>> = (0..15).map(line).collect();
    let axis = Axis::new(&[3, 40, 5], 1)?;
    check(device, &input.slice(..600)?, (&SOME, axis), lines.iter().map(Vec::as_slice))?;

    for width in thinned([20, 600, LONG]) {
        let gaps = Axis::new(&[2, width], 1)?.with_strides([width as isize + 3, 1, 0]);
        check(device, &input, (&[0.4], gaps), [&data[..width], &data[width + 3..][..width]])?;

        let (count, values) = (device.upload(&[width as u64 + 7])?, input.slice(..3 * width)?);
        let counted = CountedView::new(&values, &count)?;
        let rows = [&data[..width], &data[width..width + 7], &[]];
        check(device, &counted, (&[0.4], Rows::new(3, width)), rows)?;
        check(device, &counted, (&[0.4], Segments::whole()), [&data[..width + 7]])?;
    }
    Ok(())
}

fn median<T: Sample, B: Backend>(device: &Device<B>, data: &[T]) -> Result<T::Mean> {
    Ok(device.download(&device.median(&device.upload(data)?, Segments::whole())?)?[0])
}

fn a_median_does_not_overflow<B: Backend>(device: &Device<B>) -> Result<()> {
    assert_eq!(median(device, &[-20_000i16, 30_000])?, 5000.0);
    assert_eq!(median(device, &[255u8, 254])?, 254.5);
    assert_eq!(median(device, &[i64::MAX; 2])?, i64::MAX as f64);
    assert_eq!(median(device, &[f64::MAX, f64::MAX / 2.0])?, f64::MAX * 0.75);
    assert_eq!(median(device, &[f16::MAX, f16::MIN, f16::MAX])?, 65504.0);
    assert_eq!(median(device, &[0.1f64, 0.7])?, (0.1 + 0.7) / 2.0);
    let extremes = device.upload(&[30_000i16, -20_000])?;
    assert_eq!(device.download(&device.quantile(&extremes, Quantiles::new(&[0.5]))?)?, [5000.0]);
    Ok(())
}

fn nans_infinities_and_nothing<B: Backend>(device: &Device<B>) -> Result<()> {
    let infinity = f32::INFINITY;
    assert_eq!(median(device, &[1.0, infinity])?, infinity);
    assert_eq!(median(device, &[-infinity, 2.0, infinity])?, 2.0);
    assert!(median(device, &[-infinity, infinity])?.is_nan());
    assert!(median::<u8, B>(device, &[])?.is_nan());
    for len in thinned([0, 3, 600, LONG]) {
        let mut data = vec![bf16::ONE; len];
        data.iter_mut().skip(len / 2).take(1).for_each(|element| *element = bf16::NAN);
        let least = device.quantile(&device.upload(&data)?, Quantiles::new(&[0.0]).by(Lower))?;
        assert!(device.download(&least)?[0].is_nan() && median(device, &data)?.is_nan());
    }
    assert!(device.quantile(&device.zeros::<u8>(5)?, Quantiles::new(&[]))?.is_empty());
    assert!(device.median(&device.zeros::<u8>(0)?, Rows::new(0, 5))?.is_empty());
    Ok(())
}

fn bad_calls_and_bad_data<B: Backend>(device: &Device<B>) -> Result<()> {
    let (input, mut out) = (device.zeros::<i32>(2 * LONG)?, device.upload(&[7.0, 7.0])?);
    for q in [-0.1, 1.5, f64::NAN] {
        let call = device.quantile_into(&input, Quantiles::new(&[0.5, q]), &mut out);
        assert!(assert_error!(call, Error::BadValue { .. }).contains(&format!("`q` is {q}")));
    }
    assert_error!(
        device.median_into(&input, Segments::whole(), &mut out),
        Error::LengthMismatch { .. }
    );
    assert_error!(
        device.median_into(&input, Rows::new(2, 3), &mut out),
        Error::RowsMismatch { .. }
    );
    assert_eq!(device.download(&out)?, [7.0, 7.0]);
    let lowest = Quantiles::new(&[0.0]).by(Lower);
    assert_error!(device.quantile(&input.slice(..0)?, lowest), Error::Empty { .. });

    let end = 2 * LONG as u32;
    for (offsets, fault) in [
        ([0, 0, 5], Fault::Empty),
        ([0, end, 1], Fault::BadOffsets),
        ([0, 9, end + 1], Fault::BadOffsets),
    ] {
        let offsets = device.upload(&offsets)?;
        let call = device.quantile(&input, lowest.within(Segments::new(&offsets)));
        let message = assert_error!(call.and_then(|out| device.download(&out)), Error::BadData(_));
        assert!(message.contains(&fault.to_string()), "{message}");
    }
    let count = device.upload(&[u64::MAX])?;
    let call = device.median(&CountedView::new(&input, &count)?, Segments::whole());
    assert_error!(call.and_then(|out| device.download(&out)), Error::BadData(Fault::CountTooLarge));
    Ok(())
}

fn the_dynamic_front_agrees<B: Backend>(device: &Device<B>) -> Result<()> {
    let input = device.upload(&[4i8, -1, 2, 0, 9, 3])?;
    let (front, matrix) = (device.dynamic(), || AnyView::new(&input, &[2, 3]));
    let [higher] =
        front.quantile(matrix()?, &[0.0, 0.1], QuantileMethod::Higher, Along::Axis(0))?.run()?;
    assert_eq!((higher.element_type(), higher.shape()), (ElementType::I8, &[2, 3][..]));
    assert_eq!(device.download(&higher.view().typed::<i8>()?)?, [0, -1, 2, 4, 9, 3]);
    let [median] = front.median(matrix()?, Along::All)?.run()?;
    assert!(median.shape().is_empty());
    assert_eq!(device.download(&median.view().typed::<f64>()?)?, [2.5]);
    Ok(())
}

fn a_graph_sees_a_new_count(gpu: &Gpu) -> Result<()> {
    let data = numbers::<f32>(7, 1 << 20);
    let (input, mut count, mut out) = (gpu.upload(&data)?, gpu.zeros(1)?, gpu.zeros(SOME.len())?);
    let graph = capture(gpu, || {
        Ok(gpu.quantile_into(
            &CountedView::new(&input, &count)?,
            Quantiles::new(&SOME),
            &mut out,
        )?)
    })?;
    for len in [data.len(), 1000, 0, 777_777] {
        gpu.upload_into(&[len as u64], &mut count)?;
        graph.launch()?;
        let sorted = sorted_numbers(&data[..len]);
        let expected =
            SOME.map(|q| f32::from_exact(quantile_of(&sorted, q, QuantileMethod::Linear)));
        assert_same(&gpu.download(&out)?, &expected, len);
    }
    Ok(())
}

fn large_inputs_need_little_scratch(gpu: &Gpu) -> Result<()> {
    let input = gpu.zeros::<f32>(1 << 26)?;
    gpu.synchronize()?;
    gpu.release_cached_memory()?;
    gpu.quantile(&input, Quantiles::new(&SOME))?;
    assert!(gpu.cached_memory().scratch_bytes <= input.len(), "{:?}", gpu.cached_memory());
    Ok(())
}

/// More than 2^32 elements.
fn large_median(gpu: &Gpu) -> Result<()> {
    let len = (1 << 32) + 3;
    let rising = gpu.iota(0u32, len)?;
    // The last three elements have wrapped round to 0, 1 and 2.
    let found =
        gpu.download(&gpu.quantile(&rising, Quantiles::new(&[0.0, 0.5, 1.0]).by(Lower))?)?;
    assert_eq!(found, [0, (1 << 31) - 2, u32::MAX]);
    drop(rising);
    // One bin counts past 2^32.
    let mut bytes = gpu.fill(9u8, len + 10)?;
    gpu.upload_into(&[200, 1], &mut bytes.slice_mut(len..len + 2)?)?;
    let found = gpu.download(&gpu.quantile(&bytes, Quantiles::new(&[0.0, 0.5, 0.999, 1.0]))?)?;
    assert_eq!(found, [1.0, 9.0, 9.0, 200.0]);
    Ok(())
}
