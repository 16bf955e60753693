//! Lengths that live on the device.

use crate::runtime::graphs::capture;
use crate::support::stand_in::driver;
use crate::support::*;
use warpwright::{Bins, CountedView, CountedViewMut, Fault, Is, op};

pub fn register(suite: &mut Suite) {
    on_both!(suite: a_count_acts_as_a_length, a_count_of_zero, a_count_beyond_the_buffer, a_query);
    on_both!(suite: in_place_forms_take_a_count, a_count_is_told_and_trimmed);
    alone_on_gpu!(suite: a_graph_of_compactions_follows_its_input);
    on_stand_in!(suite: a_query_never_waits);
}

const CAPACITY: usize = 40_000;

fn a_count_acts_as_a_length<B: Backend>(device: &Device<B>) -> Result<()> {
    let floats = device.upload(&numbers::<f32>(1, CAPACITY))?;
    let small = device
        .upload(&any_bits::<u32>(2, CAPACITY).into_iter().map(|x| x % 3).collect::<Vec<_>>())?;
    for len in thinned([0, 1, 8192, 8193, CAPACITY, 16_385]) {
        let count = device.fill(len as u64, 1)?;
        let (counted_floats, counted_small) =
            (CountedView::new(&floats, &count)?, CountedView::new(&small, &count)?);
        let (plain_floats, plain_small) = (floats.slice(..len)?, small.slice(..len)?);
        // The same call, with a count and without. `beside` has a value for each element.
        macro_rules! compare {
            (|$floats:ident, $small:ident, $beside:ident| $($call:expr),* $(,)?) => {$(
                #[allow(unused_variables)]
                let results = {
                    let ($floats, $small, $beside) = (&counted_floats, &counted_small, &floats);
                    let counted = device.download(&$call)?;
                    let ($floats, $small, $beside) = (&plain_floats, &plain_small, &plain_floats);
                    (counted, device.download(&$call)?)
                };
                assert_bits(&results.0, &results.1, (stringify!($call), len));
            )*};
        }
        compare!(
            |x, keys, beside| device.upload(&[
                device.sum(x)?,
                device.dot(x, beside)?,
                device.mean(x)?.unwrap_or(9.0)
            ])?,
            device.upload(&[device.argmax(x)?.unwrap_or(9) as u64])?,
            device.add(x, beside)?,
            device.multiply(x, beside)?,
            device.square(x)?,
            device.cast::<f64, _>(x)?,
            device.reduce(x, op::Sum)?,
            device.inclusive_scan(x, op::Sum)?,
            device.exclusive_scan(x, op::Max)?,
            device.select(x, Is::Less(0.5))?,
            device.partition(x, Is::Less(0.5))?.values().slice(..len)?,
            device.nonzero::<u32, _>(keys)?,
            device.unique_adjacent(keys)?,
            device.run_length_encode::<u32, _>(keys)?.1,
            device.reduce_by_key(keys, beside, op::Sum)?.1,
            device.gather(&floats, keys)?,
            device.scatter(beside, keys, 3)?,
            device.histogram(x, Bins::even(10, -1.0, 1.0))?,
        );
        if len > 0 {
            let (mut mean, mut index) = (device.zeros(1)?, device.zeros::<u32>(1)?);
            device.mean_into(&counted_floats, &mut mean)?;
            device.argmin_into(&counted_floats, &mut index)?;
            assert_eq!(device.download(&mean)?.pop(), device.mean(&plain_floats)?);
            assert_eq!(Some(device.download(&index)?[0] as usize), device.argmin(&plain_floats)?);
        }
        let mut out = device.fill(7f32, CAPACITY)?;
        device.inclusive_scan_into(&counted_floats, op::Sum, &mut out)?;
        device.gather_into(&floats, &counted_small, &mut out)?;
        device.square_into(&counted_floats, &mut out)?;
        assert!(device.download(&out.slice(len..)?)?.iter().all(|&x| x == 7.0));
    }
    Ok(())
}

fn in_place_forms_take_a_count<B: Backend>(device: &Device<B>) -> Result<()> {
    let mut large = device.select(&device.upload(&[5u32, 80, 7, 90, 20])?, Is::Greater(10))?;
    device.inclusive_scan_in_place(&mut large, op::Sum)?;
    assert_eq!(device.download(&large)?, [80, 170, 190]);

    let (mut data, count, mut kept) =
        (device.iota(0u32, CAPACITY)?, device.fill(9000, 1)?, device.zeros(1)?);
    device.select_in_place(
        &mut CountedViewMut::new(&mut data, &count)?,
        Is::AtLeast(100),
        &mut kept,
    )?;
    device.exclusive_scan_in_place(&mut CountedViewMut::new(&mut data, &kept)?, op::Max)?;
    let data = device.download(&data)?;
    assert_eq!(device.download(&kept)?, [8900]);
    assert!(
        data[1..8900].iter().copied().eq(100..8999)
            && data[9000..].iter().copied().eq(9000..CAPACITY as u32)
    );
    Ok(())
}

fn a_count_is_told_and_trimmed<B: Backend>(device: &Device<B>) -> Result<()> {
    let small = device.select(&device.iota(0u32, CAPACITY)?, Is::Less(3))?;
    assert_eq!(small.len(device)?, 3);
    assert_error!(
        small.with_values(device.zeros::<u8>(2)?).trim(device),
        Error::BadData(Fault::CountTooLarge)
    );
    let trimmed = small.trim(device)?;
    assert_eq!(device.download(&device.add(&trimmed, &trimmed)?)?, [0, 2, 4]);
    Ok(())
}

fn a_count_of_zero<B: Backend>(device: &Device<B>) -> Result<()> {
    let none = device.select(&device.fill(1u32, CAPACITY)?, Is::Less(1))?;
    assert_eq!((device.sum(&none)?, device.min(&none)?, device.mean(&none)?), (0, None, None));
    let outcome = device.min_into(&none, &mut device.zeros(1)?);
    assert_error!(outcome.and_then(|()| device.synchronize()), Error::BadData(Fault::Empty));
    Ok(())
}

fn a_count_beyond_the_buffer<B: Backend>(device: &Device<B>) -> Result<()> {
    let data = device.zeros::<u32>(100)?;
    assert_error!(CountedView::new(&data, &device.zeros(2)?), Error::LengthMismatch { .. });
    for count in [101, u64::MAX] {
        let count = device.fill(count, 1)?;
        let input = CountedView::new(&data, &count)?;
        let calls: [&dyn Fn() -> warpwright::Result<()>; 10] = [
            &|| device.square(&input).map(drop),
            &|| device.sum(&input).map(drop),
            &|| device.max(&input).map(drop),
            &|| device.download(&input).map(drop),
            &|| device.inclusive_scan(&input, op::Sum).map(drop),
            &|| device.select(&input, Is::Less(1)).map(drop),
            &|| device.reduce_by_key(&input, &data, op::Sum).map(drop),
            &|| device.gather(&data, &input).map(drop),
            &|| device.scatter(&data, &input, 1).map(drop),
            &|| device.histogram(&input, Bins::even(2, 0.0, 1.0)).map(drop),
        ];
        for call in calls {
            assert_error!(
                call().and_then(|()| device.synchronize()),
                Error::BadData(Fault::CountTooLarge)
            );
        }
    }
    Ok(())
}

/// The running total, by shop, of the prices above 10.
fn query<B: Backend>(
    device: &Device<B>,
    shops: &warpwright::Buffer<u16, B>,
    prices: &warpwright::Buffer<u32, B>,
) -> Result<warpwright::Counted<u32, B>> {
    let rows = device.indices_where::<u32, _>(prices, Is::Greater(10))?;
    let (shops, prices) = (device.gather(shops, &rows)?, device.gather(prices, &rows)?);
    let (_, totals) = device.reduce_by_key(&shops, prices.values(), op::Sum)?;
    Ok(device.inclusive_scan(&totals, op::Sum)?)
}

fn a_query<B: Backend>(device: &Device<B>) -> Result<()> {
    let (shops, prices) =
        (device.upload(&[1, 1, 1, 2, 5, 5])?, device.upload(&[20, 3, 30, 4, 11, 100])?);
    assert_eq!(device.download(&query(device, &shops, &prices)?)?, [50, 161]);
    Ok(())
}

fn a_query_never_waits() -> Result<()> {
    let gpu = Gpu::new(0)?;
    query(&gpu, &gpu.zeros(CAPACITY)?, &gpu.zeros(CAPACITY)?)?;
    let calls = driver().calls.clone();
    assert!(
        calls.iter().all(|call| !call.name.ends_with("Synchronize") && call.name != "cuMemFree_v2")
    );
    Ok(())
}

fn a_graph_of_compactions_follows_its_input(gpu: &Gpu) -> Result<()> {
    let (mut input, mut kept, mut scanned) =
        (gpu.zeros::<u32>(CAPACITY)?, gpu.zeros(CAPACITY)?, gpu.zeros(CAPACITY)?);
    let (mut count, mut total) = (gpu.zeros(1)?, gpu.zeros(1)?);
    let graph = capture(gpu, || {
        gpu.select_into(&input, Is::Less(30_000), &mut kept, &mut count)?;
        gpu.inclusive_scan_into(&CountedView::new(&kept, &count)?, op::Sum, &mut scanned)?;
        Ok(gpu.max_into(&CountedView::new(&scanned, &count)?, &mut total)?)
    })?;
    for first in [0, 29_000, 5, 12_345] {
        gpu.iota_into(first, &mut input)?;
        graph.launch()?;
        assert_eq!(gpu.download(&total)?, [(first..30_000).sum::<u32>()]);
    }
    Ok(())
}
