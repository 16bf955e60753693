//! Top-k, against the start of a stable sort.

use crate::primitives::sorts::{offsets, ranges, upload_offsets};
use crate::runtime::graphs::capture;
use crate::support::stand_in::driver;
use crate::support::*;
use warpwright::Order::{self, Ascending, Descending};
use warpwright::{CountedView, Fault, Rows, Segments, Top};
use warpwright_kernels::algorithms::sort::short;
use warpwright_kernels::algorithms::top_k::{block, grid};
use warpwright_kernels::collective::longest_run;
use warpwright_kernels::tuning::top_k::{SMALL_BLOCK_LEN, WORTH_GROUPING};

pub fn register(suite: &mut Suite) {
    on_each_type!(suite, each_element: each_method, tiny_k);
    on_each_type!(suite, each_width: each_method_for_segments, groups_within_segments);
    on_both!(suite:
        both_sides_of_each_size,
        each_length_of_group,
        ordered_and_equal_keys,
        a_count_acts_as_a_length,
        nothing_and_too_much,
        segments_on_both_sides_of_each_size,
        missing_places_follow_keys_that_rank_last,
        segments_with_a_count,
        bad_offsets_are_a_fault,
    );
    on_cpu!(suite: blocks_in_any_order, blocks_of_segments_in_any_order);
    alone_on_gpu!(suite: a_graph_follows_its_input);
    on_stand_in!(suite: scratch_for_segments_is_bounded);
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
        device.download(&found_indices)?.into_iter().eq(indices.iter().map(|&i| i64::from(i))),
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
    for (rows, width, k) in [(3, 100, 9), (2, 1000, 300), (2, 17_001, 9), (1, 16_500, 1100)]
        .into_iter()
        .take(if is_thin { 1 } else { 4 })
    {
        for order in thinned_to(1, [Ascending, Descending]) {
            check(device, &keys_with_ties::<K>(k as u64, rows * width), width, k, order)?;
        }
    }
    Ok(())
}

fn tiny_k<K: Sample, B: Backend>(device: &Device<B>) -> Result<()> {
    // A lane, a team with idle lanes, a warp, a last piece that is shorter than `k`, and three launches.
    let piece = 32 * longest_run(size_of::<K>());
    let shapes = [
        (70, 1, 1),
        (70, 8, 8),
        (9, 37, 2),
        (3, piece, 7),
        (2, piece + 1, 8),
        (1, piece * (piece / 8 + 1), 8),
    ];
    let is_thin = is_sanitized() && !K::NAME.starts_with('u');
    for (rows, width, k) in shapes.into_iter().take(if is_thin {
        1
    } else if is_sanitized() {
        5
    } else {
        6
    }) {
        let order = if k % 2 == 0 { Ascending } else { Descending };
        check(device, &keys_with_ties::<K>(width as u64, rows * width), width, k, order)?;
    }
    // These keys rank last, as do the padding and the keys that have already won.
    check(device, &vec![K::LOWEST; piece + 3], piece + 3, 8, Descending)
}

fn both_sides_of_each_size<B: Backend>(device: &Device<B>) -> Result<()> {
    for width in thinned_to(2, around(&[2, 512, block::MAX_LEN, short::MAX_LEN])) {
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
        check(device, &numbers::<f16>(2, rows * 1024), 1024, 9, Ascending)?;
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
    thinned_to(2, [20_000, 7000, 2000, 500, 100, 30, 9, 8, 1])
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
        for (width, k) in
            thinned_to(2, [(200, 3), (LEN, 8), (200, 50), (LEN / 4, 50), (LEN, 3000), (LEN, 50)])
        {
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
    (0..4).try_for_each(|seed| check(&seeded(seed), &keys, 17_000, 2500, Ascending))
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

/// The first `k` of each segment, and then zero and -1 in each place that the segment cannot fill.
fn expected_in_segments<K: Sample>(
    keys: &[K],
    offsets: &[usize],
    k: usize,
    order: Order,
) -> (Vec<K>, Vec<i64>) {
    let places = |segment| {
        let segment: &[K] = &keys[segment];
        let sorted =
            order_of(segment, order).into_iter().map(move |i| (segment[i as usize], i64::from(i)));
        sorted.chain(std::iter::repeat((K::zeroed(), -1))).take(k)
    };
    ranges(offsets).flat_map(places).unzip()
}

/// Checks segments of these lengths, which neither start the array nor end it.
fn check_segments<K: Sample, B: Backend>(
    device: &Device<B>,
    make_keys: impl Fn(usize) -> Vec<K>,
    lengths: &[usize],
    k: usize,
    order: Order,
) -> Result<()> {
    let offsets = offsets(3, lengths.iter().copied());
    let keys = make_keys(offsets[lengths.len()] + 2);
    let (values, indices) = expected_in_segments(&keys, &offsets, k, order);
    let case = (lengths.len(), keys.len(), k, order);
    let input = device.upload(&keys)?;
    let top = if order == Ascending { Top::smallest(k) } else { Top::largest(k) };

    let narrow = upload_offsets::<i32, B>(device, &offsets)?;
    let mut found_indices = device.fill(-7i64, indices.len())?;
    let found = written(device, 1, values.len(), |out| {
        device.top_k_into(&input, top.within(Segments::new(&narrow)), out, &mut found_indices)
    })?;
    assert_bits(&found, &values, case);
    assert_bits(&device.download(&found_indices)?, &indices, case);
    if !is_sanitized() {
        let wide = upload_offsets::<u64, B>(device, &offsets)?;
        let (_, found) = device.top_k::<u32, _, _>(&input, top.within(Segments::new(&wide)))?;
        assert_bits(
            &device.download(&found)?,
            &indices.iter().map(|&i| i as u32).collect::<Vec<_>>(),
            case,
        );
    }
    Ok(())
}

fn each_method_for_segments<K: Sample, B: Backend>(device: &Device<B>) -> Result<()> {
    let lengths = [0, 5, 100, 17_000, 1000, 0, 3000, 20_000, 1];
    for (k, order) in thinned_to(1, [(1, Ascending), (1100, Ascending), (7, Descending)]) {
        check_segments(device, |len| keys_with_ties::<K>(k as u64, len), &lengths, k, order)?;
    }
    Ok(())
}

fn segments_on_both_sides_of_each_size<B: Backend>(device: &Device<B>) -> Result<()> {
    let keys = |len| keys_with_ties::<f32>(1, len);
    let edges = around(&[1, short::MAX_LEN, SMALL_BLOCK_LEN, block::MAX_LEN, 5 * grid::TILE_LEN]);
    for k in thinned_to(1, [17_000, 2048, 257, 256, 2]) {
        check_segments(device, keys, &edges, k, Descending)?;
    }
    // The whole array is short, or only just longer, and may have fewer keys than `k`.
    for lengths in [&[][..], &[0, 0], &[4, 0, 9], &[251], &[252], &[0, 300]] {
        for k in thinned_to(2, [0, 3, 400]) {
            check_segments(device, keys, lengths, k, Ascending)?;
        }
    }
    Ok(())
}

/// With enough keys in all, a segment that has more than `k` groups is selected from by their leaders.
fn groups_within_segments<K: Sample, B: Backend>(device: &Device<B>) -> Result<()> {
    let cases = [(0, 1), (0, 4096), (0, 4097), (3000, 3), (3000, 50)];
    for (tiny_segments, k) in thinned_to(1, cases) {
        let mut random = Random(k as u64);
        let mut lengths: Vec<_> = (0..tiny_segments).map(|_| random.below(5)).collect();
        // Whatever the length of a group, some segments have about `k` groups, and some a group fewer.
        let edges = (2..10)
            .flat_map(|bits| [k << bits, (k - 1) << bits])
            .filter(|len| (1..20_000).contains(len));
        lengths.extend(around(&edges.chain([short::MAX_LEN]).collect::<Vec<_>>()));
        lengths.extend([0, WORTH_GROUPING - 40_000, 40_001]);
        check_segments(device, |len| keys_with_ties::<K>(2, len), &lengths, k, Descending)?;
    }
    Ok(())
}

fn missing_places_follow_keys_that_rank_last<B: Backend>(device: &Device<B>) -> Result<()> {
    let lengths = [3, 0, 290, 400, 17_000];
    check_segments(device, |len| vec![f32::NEG_INFINITY; len], &lengths, 300, Descending)?;
    check_segments(device, |len| vec![f32::NAN; len], &lengths, 300, Ascending)?;
    if !is_sanitized() {
        check_segments(device, |len| vec![f32::NAN; len], &[3, 999, WORTH_GROUPING], 9, Ascending)?;
    }
    Ok(())
}

fn segments_with_a_count<B: Backend>(device: &Device<B>) -> Result<()> {
    let keys = keys_with_ties::<f32>(3, 1000);
    let offsets = offsets(0, [2, 600, 0]);
    let input = device.upload(&keys)?;
    let on_device = upload_offsets::<u32, B>(device, &offsets)?;
    let top_of_first = |len: u64| {
        let count = device.fill(len, 1)?;
        let top = Top::largest(4).within(Segments::new(&on_device));
        let (values, indices) =
            device.top_k::<i64, _, _>(&CountedView::new(&input, &count)?, top)?;
        warpwright::Result::<_>::Ok((device.download(&values)?, device.download(&indices)?))
    };
    let (values, indices) = expected_in_segments(&keys, &offsets, 4, Descending);
    let (found_values, found_indices) = top_of_first(602)?;
    assert_bits(&found_values, &values, "counted");
    assert_eq!(found_indices, indices);
    assert_error!(top_of_first(601), Error::BadData(Fault::BadOffsets));
    assert_error!(top_of_first(1001), Error::BadData(Fault::CountTooLarge));
    Ok(())
}

fn bad_offsets_are_a_fault<B: Backend>(device: &Device<B>) -> Result<()> {
    for len in [20_000, WORTH_GROUPING] {
        let input = device.zeros::<f32>(len)?;
        let end = len as i64;
        let overlapping = [0, end, 0, 300].repeat(20);
        for offsets in
            [vec![0, 9, 5, 20], vec![0, 10, end + 1], vec![-1, 4], vec![0, 1 << 32], overlapping]
        {
            let on_device = device.upload(&offsets)?;
            let outcome = device
                .top_k::<u32, _, _>(&input, Top::largest(3).within(Segments::new(&on_device)));
            assert_error!(
                outcome.and_then(|_| device.synchronize()),
                Error::BadData(Fault::BadOffsets)
            );
        }
    }
    let input = device.zeros::<f32>(9)?;
    let offsets = device.zeros::<u32>(3)?;
    let top_within =
        |k, offsets| device.top_k::<u32, _, _>(&input, Top::largest(k).within(offsets));
    let none = offsets.slice(..0)?;
    assert_error!(top_within(1, Segments::new(&none)), Error::NoOffsets);
    assert_error!(top_within(usize::MAX, Segments::new(&offsets)), Error::OutOfMemory { .. });
    assert_error!(top_within(4, Rows::new(3, 3).into()), Error::TooFewElements { .. });
    Ok(())
}

fn blocks_of_segments_in_any_order(_: &Cpu) -> Result<()> {
    let keys = |len| keys_with_ties::<u16>(6, len);
    (0..4).try_for_each(|seed| {
        check_segments(&seeded(seed), keys, &[17_000, 9, 21_000, 500], 600, Ascending)
    })
}

/// Scratch is a part of the input's size, and a few words for each result.
fn scratch_for_segments_is_bounded() -> Result<()> {
    const LEN: usize = 1 << 24;
    driver().machine.memory_bytes = 4 << 30;
    let gpu = Gpu::new(0)?;
    let keys = gpu.zeros::<f32>(LEN)?;
    for (segments, k) in [(1, 50), (100, 5000), (10_000, 50), (1 << 20, 2)] {
        let offsets = gpu.zeros::<u32>(segments + 1)?;
        gpu.top_k::<u32, _, _>(&keys, Top::largest(k).within(Segments::new(&offsets)))?;
        let used = gpu.cached_memory().scratch_bytes;
        assert!(used <= 4 * LEN / 4 + 16 * segments * (k + 1), "{used} for {segments} x {k}");
        gpu.release_cached_memory()?;
    }
    Ok(())
}
