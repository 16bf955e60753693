//! Top-k, against the start of a stable sort.

use crate::graphs::capture;
use crate::sorts::{keys_with_ties, order_of};
use crate::support::*;
use warpwright::Order::{self, Ascending, Descending};
use warpwright::{CountedView, Rows, Top};
use warpwright_kernels::sort::short;
use warpwright_kernels::top_k::block;

pub fn register(suite: &mut Suite) {
    on_each_type!(suite, each_element: each_method);
    on_both!(suite:
        both_sides_of_each_size,
        each_length_of_group,
        ordered_and_equal_keys,
        a_count_acts_as_a_length,
        nothing_and_too_much,
    );
    on_cpu!(suite: blocks_in_any_order);
    alone_on_gpu!(suite: a_graph_follows_its_input);
}

fn top(k: usize, order: Order, rows: usize, width: usize) -> Top {
    if order == Ascending { Top::smallest(k) } else { Top::largest(k) }
        .within(Rows::new(rows, width))
}

fn expected<K: Sample>(keys: &[K], width: usize, k: usize, order: Order) -> (Vec<K>, Vec<u32>) {
    let first = |row| order_of(row, order).into_iter().take(k).map(move |i| (row[i as usize], i));
    keys.chunks(width).flat_map(first).unzip()
}

fn check<K: Sample, B: Backend>(
    device: &Device<B>,
    keys: &[K],
    width: usize,
    k: usize,
    order: Order,
) -> Result<()> {
    let (rows, offset) = (keys.len() / width, k % 2);
    let (top, case) = (top(k, order, rows, width), (rows, width, k, order));
    let (values, indices) = expected(keys, width, k, order);
    let buffer = device.upload(&[&keys[..offset], keys].concat())?;
    let (input, mut found_indices) = (buffer.slice(offset..)?, device.fill(-1i64, rows * k)?);
    let found = written(device, 1, rows * k, |out| {
        device.top_k_into(&input, top, out, &mut found_indices)
    })?;
    assert_bits(&found, &values, case);
    assert!(
        device.download(&found_indices)?.into_iter().eq(indices.iter().map(|&i| i.into())),
        "{case:?}"
    );
    if !is_sanitized() {
        assert_eq!(
            device.download(&device.top_k::<u32, _, _>(&input, top)?.1)?,
            indices,
            "{case:?}"
        );
    }
    Ok(())
}

fn each_method<K: Sample, B: Backend>(device: &Device<B>) -> Result<()> {
    // By a warp, by a block, by groups and by the grid. An instance serves all types of one size.
    let is_thin = is_sanitized() && !K::NAME.starts_with('u');
    for (rows, width, k) in [(3, 100, 7), (2, 1000, 300), (2, 17_001, 6), (1, 16_500, 1100)]
        .into_iter()
        .take(if is_thin { 1 } else { 4 })
    {
        for order in thinned_to(1, [Ascending, Descending]) {
            check(device, &keys_with_ties::<K>(k as u64, rows * width), width, k, order)?;
        }
    }
    Ok(())
}

fn both_sides_of_each_size<B: Backend>(device: &Device<B>) -> Result<()> {
    for width in thinned_to(2, around(&[2, 512, block::MOST, short::MOST])) {
        for k in thinned_to(2, [1, 256, 257, width / 8, width / 8 + 1, width - 1, width]) {
            if (1..=width).contains(&k) && (!is_sanitized() || k < 2000) {
                check(device, &numbers::<f32>(1, 2 * width), width, k, Descending)?;
            }
        }
    }
    if is_sanitized() {
        return Ok(());
    }
    // Short rows get groups once there are enough of them.
    for rows in [1023, 1024] {
        check(device, &numbers::<f16>(2, rows * 1024), 1024, 3, Ascending)?;
    }
    // The chosen groups fill a block and then overfill it, and then so do the leaders.
    for (width, k) in [(1 << 18, 1024), (1 << 18, 1025), (1 << 18, 1500), ((1 << 18) + 1, 1500)] {
        check(device, &any_bits::<u32>(3, width), width, k, Descending)?;
    }
    Ok(())
}

fn each_length_of_group<B: Backend>(device: &Device<B>) -> Result<()> {
    let width = if is_sanitized() { 70_001 } else { 600_001 };
    let mut keys = numbers::<f32>(4, width);
    keys[width - 1] = f32::INFINITY;
    thinned_to(2, [20_000, 7000, 2000, 500, 100, 30, 8, 2, 1])
        .into_iter()
        .try_for_each(|k| check(device, &keys, width, k, Descending))
}

fn ordered_and_equal_keys<B: Backend>(device: &Device<B>) -> Result<()> {
    const LEN: usize = 20_000;
    let patterns: [fn(usize) -> f32; 6] = [
        |i| i as f32,
        |i| (i * 7919 % 16) as f32,
        |i| if i % 3 == 0 { -0.0 } else { 0.0 },
        |i| f32::from_bits(0x7fc0_0000 | (i as u32) << 31 | i as u32),
        |_| f32::NEG_INFINITY,
        |i| if i > LEN - 9 { 1.0 } else { f32::NEG_INFINITY },
    ];
    for pattern in thinned_to(2, patterns) {
        let keys: Vec<_> = (0..LEN).map(pattern).collect();
        for (width, k) in thinned_to(2, [(200, 50), (LEN / 4, 50), (LEN, 3000), (LEN, 50)]) {
            thinned_to(1, [Ascending, Descending])
                .into_iter()
                .try_for_each(|order| check(device, &keys, width, k, order))?;
        }
    }
    Ok(())
}

fn a_count_acts_as_a_length<B: Backend>(device: &Device<B>) -> Result<()> {
    for (rows, width, k) in thinned_to(
        2,
        [(1, 100, 10), (2, 1000, 1000), (1, 20_000, 3000), (3, 1000, 10), (1, 20_000, 10)],
    ) {
        let keys = keys_with_ties::<i16>(5, rows * width);
        let buffer = device.upload(&keys)?;
        for len in thinned_to(2, [0, 4, keys.len() / 2, keys.len()]) {
            let count = device.fill(len as u64, 1)?;
            let (values, indices) = device.top_k::<u32, _, _>(
                &CountedView::new(&buffer, &count)?,
                top(k, Descending, rows, width),
            )?;
            let found = (device.download(&values)?, device.download(&indices)?);
            assert_eq!(
                found,
                expected(&keys[..len], width, k, Descending),
                "{rows} x {width}, {len}"
            );
        }
    }
    Ok(())
}

fn nothing_and_too_much<B: Backend>(device: &Device<B>) -> Result<()> {
    let keys = device.iota(0f32, 11)?;
    for (input, top) in [
        (keys.slice(..)?, Top::largest(0)),
        (keys.slice(..0)?, Top::smallest(0)),
        (keys.slice(..0)?, Top::largest(2).within(Rows::new(0, 5))),
    ] {
        let (values, indices) = device.top_k::<u32, _, _>(&input, top)?;
        assert!(values.is_empty() && indices.is_empty());
    }
    let message = assert_error!(
        device.top_k::<u32, _, _>(&keys, Top::largest(12)),
        Error::TooFewElements { .. }
    );
    assert_eq!(message, "cannot take the top 12 of 11 elements");
    assert_error!(
        device.top_k::<u32, _, _>(&keys, Top::largest(1).within(Rows::new(2, 5))),
        Error::RowsMismatch { .. }
    );
    let (mut values, mut indices) = (device.zeros(2)?, device.zeros::<u32>(3)?);
    assert_error!(
        device.top_k_into(&keys, Top::largest(2), &mut values, &mut indices),
        Error::LengthMismatch { argument: "indices", .. }
    );
    Ok(())
}

fn blocks_in_any_order(_: &Cpu) -> Result<()> {
    let keys = keys_with_ties::<u16>(6, 3 * 17_000);
    (0..4).try_for_each(|seed| check(&Cpu::seeded(seed), &keys, 17_000, 2500, Ascending))
}

fn a_graph_follows_its_input(gpu: &Gpu) -> Result<()> {
    const LEN: usize = 20_000;
    for k in [10, 1200] {
        let (mut keys, mut values, mut indices) =
            (gpu.zeros::<u16>(LEN)?, gpu.zeros(k)?, gpu.zeros::<u32>(k)?);
        let graph = capture(gpu, || {
            Ok(gpu.top_k_into(&keys, Top::largest(k), &mut values, &mut indices)?)
        })?;
        for seed in 0..2 {
            let host = keys_with_ties(seed, LEN);
            gpu.upload_into(&host, &mut keys)?;
            graph.launch()?;
            assert_eq!(
                (gpu.download(&values)?, gpu.download(&indices)?),
                expected(&host, LEN, k, Descending)
            );
        }
    }
    Ok(())
}
