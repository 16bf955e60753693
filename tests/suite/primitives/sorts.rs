//! Sorts, against the standard library's stable one.

use crate::runtime::graphs::capture;
use crate::support::stand_in::driver;
use crate::support::*;
use std::ops::Range;
use warpwright::Order::{self, Ascending, Descending};
use warpwright::{CountedView, CountedViewMut, Fault, Rows, Segments, Sorting};
use warpwright_kernels::algorithms::sort::{LIMITS, medium, short};

pub fn register(suite: &mut Suite) {
    on_each_type!(suite, each_element: each_method);
    on_each_type!(suite, each_width: each_size_of_value);
    on_both!(suite:
        both_sides_of_each_length,
        rows_of_each_width,
        ragged_segments,
        short_segments_of_skewed_lengths,
        each_choice_of_passes,
        keys_that_are_all_padding,
        known_faults_of_other_sorts,
        a_count_acts_as_a_length,
        a_count_limits_a_sort_in_place,
        bad_offsets_move_nothing,
        bad_calls,
    );
    on_cpu!(suite: blocks_in_any_order);
    on_gpu!(suite: large_tiles_of_each_length);
    alone_on_gpu!(suite: a_graph_sorts_changed_input);
    on_stand_in!(suite: scratch_is_bounded, scratch_is_bounded_on_a_small_card, too_little_memory_launches_nothing, small_sorts_are_one_launch);
}

/// A sort's expected result: for each place within a segment, the segment's start and an index in it.
struct Expected(Vec<Option<(usize, u32)>>);

impl Expected {
    fn new<K: Sample>(
        keys: &[K],
        order: Order,
        segments: impl IntoIterator<Item = Range<usize>>,
    ) -> Self {
        let mut places = vec![None; keys.len()];
        for range in segments {
            let indices = order_of(&keys[range.clone()], order).into_iter();
            indices
                .zip(range.clone())
                .for_each(|(index, at)| places[at] = Some((range.start, index)));
        }
        Self(places)
    }

    fn flat<K: Sample>(keys: &[K], order: Order) -> Self {
        Self::new(keys, order, std::iter::once(0..keys.len()))
    }

    /// `column` in sorted order, and elsewhere what the output held `before`.
    fn of<T: Sample>(&self, column: &[T], before: &[T]) -> Vec<T> {
        let element = |(place, &old): (&Option<_>, _)| {
            place.map_or(old, |(start, i)| column[start + i as usize])
        };
        self.0.iter().zip(before).map(element).collect()
    }

    fn indices(&self) -> Vec<u32> {
        self.0.iter().map(|place| place.map_or(0, |(_, index)| index)).collect()
    }
}

/// Checks each form of sort, on views that are not aligned.
fn check<K: Sample, B: Backend>(
    device: &Device<B>,
    keys: &[K],
    how: Sorting<B>,
    expected: &Expected,
    case: &str,
) -> Result<()> {
    let (len, padded) = (keys.len(), [&[K::HIGHEST], keys].concat());
    let (buffer, before) = (device.upload(&padded)?, &numbers(99, len + 43)[3..]);
    let input = buffer.slice(1..)?;
    let sorted = written(device, 3, len, |out| device.sort_into(&input, how, out))?;
    assert_bits(&sorted, &expected.of(keys, before), ("into", case));
    let in_place = written(device, 1, len, |data| {
        device.copy_into(&input, data)?;
        device.sort_in_place(data, how)
    })?;
    assert_bits(&in_place, &expected.of(keys, keys), ("in place", case));

    let indices = device.download(&device.argsort::<i64, _, _>(&input, how)?)?;
    assert_bits(
        &indices,
        &expected.indices().into_iter().map(i64::from).collect::<Vec<_>>(),
        ("argsort", case),
    );
    let (sorted, indices) = device.sort_with_indices::<u32, _, _>(&input, how)?;
    assert_bits(
        &device.download(&sorted)?,
        &expected.of(keys, &vec![K::zeroed(); len]),
        ("both", case),
    );
    assert_bits(&device.download(&indices)?, &expected.indices(), ("both", case));
    assert_bits(&device.download(&buffer)?, &padded, ("the input", case));
    Ok(())
}

fn check_flat<K: Sample, B: Backend>(device: &Device<B>, keys: &[K], order: Order) -> Result<()> {
    let case = format!("{} {order:?}", keys.len());
    check(device, keys, order.into(), &Expected::flat(keys, order), &case)
}

fn check_pairs<K: Sample, V: Sample, B: Backend>(
    device: &Device<B>,
    keys: &[K],
    how: Sorting<B>,
    expected: &Expected,
) -> Result<()> {
    let (values, case) = (any_bits::<V>(7, keys.len()), (keys.len(), V::NAME));
    let (mut key_buffer, mut value_buffer) = (device.upload(keys)?, device.upload(&values)?);
    let (_, sorted) = device.sort_pairs(&key_buffer, &value_buffer, how)?;
    assert_bits(
        &device.download(&sorted)?,
        &expected.of(&values, &vec![V::zeroed(); keys.len()]),
        case,
    );
    device.sort_pairs_in_place(&mut key_buffer, &mut value_buffer, how)?;
    assert_bits(&device.download(&key_buffer)?, &expected.of(keys, keys), case);
    assert_bits(&device.download(&value_buffer)?, &expected.of(&values, &values), case);
    Ok(())
}

/// The offsets of segments of these lengths, from `start` on.
pub fn offsets(start: usize, lengths: impl IntoIterator<Item = usize>) -> Vec<usize> {
    let ends =
        lengths.into_iter().scan(start, |end, len| Some(std::mem::replace(end, *end + len) + len));
    std::iter::once(start).chain(ends).collect()
}

pub fn ranges(offsets: &[usize]) -> impl Iterator<Item = Range<usize>> {
    offsets.windows(2).map(|pair| pair[0]..pair[1])
}

pub fn upload_offsets<I: Sample, B: Backend>(
    device: &Device<B>,
    offsets: &[usize],
) -> Result<warpwright::Buffer<I, B>> {
    Ok(device.upload(&offsets.iter().map(|&offset| I::of(offset as f64)).collect::<Vec<_>>())?)
}

fn each_method<K: Sample, B: Backend>(device: &Device<B>) -> Result<()> {
    // Under the sanitizer, the types that share their instances with another take the short way.
    if is_sanitized() && matches!(K::NAME, "i8" | "i16" | "i32" | "i64" | "bf16") {
        return check_flat(device, &keys_with_ties::<K>(1, 100), Descending);
    }
    for (len, order) in thinned_to(
        3,
        [
            (100, Ascending),
            (99, Descending),
            (700, Descending),
            (1000, Ascending),
            (9000, Ascending),
            (8500, Descending),
        ],
    ) {
        check_flat(device, &keys_with_ties::<K>(len as u64, len), order)?;
    }
    Ok(())
}

fn each_size_of_value<K: Sample, B: Backend>(device: &Device<B>) -> Result<()> {
    let offsets = offsets(2, [9000, 0, 70, 300]);
    let (keys, on_device) =
        (keys_with_ties::<K>(3, 9400), upload_offsets::<u32, B>(device, &offsets)?);
    let (how, expected) = (
        Descending.within(Segments::new(&on_device)),
        Expected::new(&keys, Descending, ranges(&offsets)),
    );
    let checks = [
        check_pairs::<K, i8, B>,
        check_pairs::<K, f16, B>,
        check_pairs::<K, f32, B>,
        check_pairs::<K, u64, B>,
    ];
    // Under the sanitizer, each size of key goes with one size of value.
    let is_wanted = |&(i, _): &(usize, _)| !is_sanitized() || 1 << i == size_of::<K>();
    checks
        .into_iter()
        .enumerate()
        .filter(is_wanted)
        .try_for_each(|(_, check)| check(device, &keys, how, &expected))
}

fn both_sides_of_each_length<B: Backend>(device: &Device<B>) -> Result<()> {
    // A lane, a warp and a block, and the counts that share a word. On two cores, tiles grow at the rest.
    let edges =
        around(&[1, 8, 16, 128, short::MAX_LEN, 2048, medium::MAX_LEN, 1 << 14, 1 << 15, 1 << 16]);
    for len in thinned(edges.into_iter().filter(|&len| !is_sanitized() || len < 9000)) {
        check_flat(device, &keys_with_ties::<i16>(len as u64, len), Ascending)?;
    }
    if !is_sanitized() {
        check_flat(device, &vec![7u8; 1 << 16], Ascending)?;
        check_flat(device, &keys_with_ties::<f32>(1, 70_001), Descending)?;
        let keys = keys_with_ties::<u16>(2, 70_001);
        check_pairs::<_, f64, _>(
            device,
            &keys,
            Ascending.into(),
            &Expected::flat(&keys, Ascending),
        )?;
    }
    Ok(())
}

/// A GPU has more multiprocessors, so its tiles grow at greater lengths.
fn large_tiles_of_each_length(gpu: &Gpu) -> Result<()> {
    let blocks = 2 * gpu.stream().context().attribute(warpwright::cudarc::driver::sys::CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)? as usize;
    for len in [2048, 4096, 8192].into_iter().flat_map(|tile| [blocks * tile, blocks * tile + 1]) {
        check_flat(gpu, &keys_with_ties::<f32>(1, len), Descending)?;
    }
    let len = blocks * 8192 + 999;
    check_flat(gpu, &keys_with_ties::<u8>(2, len), Descending)?;
    check_flat(gpu, &keys_with_ties::<bf16>(3, len), Ascending)?;
    check_flat(gpu, &keys_with_ties::<i64>(4, len), Ascending)?;
    check_flat(gpu, &keys_with_ties::<f64>(5, len), Descending)?;
    let keys = keys_with_ties::<i32>(6, len);
    let (how, expected) = (Ascending.into(), Expected::flat(&keys, Ascending));
    let checks = [
        check_pairs::<_, u8, _>,
        check_pairs::<_, u16, _>,
        check_pairs::<_, u32, _>,
        check_pairs::<_, u64, _>,
    ];
    checks.into_iter().try_for_each(|check| check(gpu, &keys, how, &expected))
}

fn rows_of_each_width<B: Backend>(device: &Device<B>) -> Result<()> {
    let short = [0, 1, 2, 7, 9, 33, 128, 256].map(|width| (131, width));
    let others =
        [(0, 5), (0, 9000), (300, 257), (5, 513), (4, 4096), (3, 8193), (2, 20_000), (2, 8192)];
    for (rows, width) in thinned(
        short
            .into_iter()
            .chain(others)
            .filter(|(rows, width)| !is_sanitized() || rows * width < 30_000),
    ) {
        let keys = keys_with_ties::<f16>(width as u64, rows * width);
        let expected =
            Expected::new(&keys, Descending, (0..rows).map(|row| row * width..(row + 1) * width));
        check(
            device,
            &keys,
            Descending.within(Rows::new(rows, width)),
            &expected,
            &format!("{rows} x {width}"),
        )?;
    }
    Ok(())
}

fn ragged_segments<B: Backend>(device: &Device<B>) -> Result<()> {
    let mut random = Random(5);
    let edges = around(&[short::MAX_LEN, LIMITS.medium[0], medium::MAX_LEN]);
    let tiny: Vec<_> = (0..300).map(|_| random.below(4) * random.below(4)).collect();
    let mixed: Vec<_> = (0..70)
        .map(|_| (0..random.below(11)).fold(0, |len, _| 2 * len + random.below(2)))
        .collect();
    let long = vec![8193, 0, 8193, 3, 70_000, 16_384];
    for (case, lengths) in [vec![], vec![0, 0], tiny, mixed, edges, long]
        .into_iter()
        .enumerate()
        .take(if is_sanitized() { 5 } else { 6 })
    {
        let offsets = offsets(case, lengths);
        let keys = keys_with_ties::<u16>(1, offsets[offsets.len() - 1] + 5);
        let expected = Expected::new(&keys, Ascending, ranges(&offsets));
        let (narrow, wide) = (
            upload_offsets::<i32, B>(device, &offsets)?,
            upload_offsets::<u64, B>(device, &offsets)?,
        );
        let segments = if case % 2 == 0 { Segments::new(&narrow) } else { Segments::new(&wide) };
        check(device, &keys, Ascending.within(segments), &expected, &format!("case {case}"))?;
        let bytes: Vec<_> = keys.iter().map(|&key| key as i8).collect();
        let mut data = device.upload(&bytes)?;
        device.sort_in_place(&mut data, Descending.within(segments))?;
        assert_eq!(
            device.download(&data)?,
            Expected::new(&bytes, Descending, ranges(&offsets)).of(&bytes, &bytes)
        );
    }
    Ok(())
}

/// Warps share short segments by their keys, unless the mean length gives each segment a warp.
fn short_segments_of_skewed_lengths<B: Backend>(device: &Device<B>) -> Result<()> {
    let mut random = Random(6);
    let clustered = [vec![0; 700], vec![short::MAX_LEN; 9], vec![1; 300]].concat();
    let scattered = (0..400)
        .map(|i| if i % 37 == 0 { 200 + random.below(60) } else { random.below(9) })
        .collect();
    let around_a_long_one = [vec![3; 70], vec![3000], vec![17; 70]].concat();
    for lengths in
        thinned_to(3, [vec![128; 9], vec![129; 9], clustered, scattered, around_a_long_one])
    {
        // The array ends with the last segment, so that the mean length is what the case says.
        let offsets = offsets(0, lengths);
        let keys = keys_with_ties::<u16>(2, offsets[offsets.len() - 1]);
        let on_device = upload_offsets::<u32, B>(device, &offsets)?;
        let expected = Expected::new(&keys, Descending, ranges(&offsets));
        let case = format!("{} segments", offsets.len() - 1);
        check(device, &keys, Descending.within(Segments::new(&on_device)), &expected, &case)?;
    }
    Ok(())
}

/// Bytes that do not vary are skipped, which changes the buffer that each pass writes.
fn each_choice_of_passes<B: Backend>(device: &Device<B>) -> Result<()> {
    for (bytes, len) in thinned_to(2, (0..16).flat_map(|bytes| [(bytes, 300), (bytes, 8200)])) {
        let mask: u32 = (0..4).map(|byte| (bytes >> byte & 1) * (0xff << (8 * byte))).sum();
        let keys: Vec<_> = any_bits::<u32>(1, len)
            .into_iter()
            .map(|key| key & mask | 0x12ff_0078 & !mask)
            .collect();
        check_flat(device, &keys, Ascending)?;
    }
    // Only the very last key differs.
    let keys: Vec<_> = (0..9000).map(|i| if i < 8999 { 1u32 << 20 } else { 0 }).collect();
    check_flat(device, &keys, Ascending)
}

fn keys_that_are_all_padding<B: Backend>(device: &Device<B>) -> Result<()> {
    for len in thinned_to(2, [8200, 300, 5]) {
        check_flat(device, &vec![u16::MAX; len], Ascending)?;
        check_flat(device, &vec![f32::NEG_INFINITY; len], Descending)?;
        check_flat(device, &vec![f32::from_bits(u32::MAX); len], Ascending)?;
    }
    Ok(())
}

fn known_faults_of_other_sorts<B: Backend>(device: &Device<B>) -> Result<()> {
    let argsort = |keys: &[f32]| {
        device.download(&device.argsort::<u32, _, _>(&device.upload(keys)?, Ascending)?)
    };
    assert!(argsort(&[0.0; 32_000])?.into_iter().eq(0..32_000));
    assert_eq!(argsort(&[0.0, -0.0, 0.0])?, [0, 1, 2]);
    for len in thinned_to(2, [9000, 1000, 128]) {
        let keys: Vec<_> = (0..len).map(|i| if i < 6 { -f32::NAN } else { i as f32 }).collect();
        assert!(argsort(&keys)?.into_iter().eq((6..len).chain(0..6)));
    }
    Ok(())
}

fn a_count_acts_as_a_length<B: Backend>(device: &Device<B>) -> Result<()> {
    for (rows, width, len) in thinned([
        (1, 200, 77),
        (3, 1000, 1500),
        (1, 9000, 0),
        (1, 9000, 5),
        (3, 9000, 17_500),
        (1, 9000, 9000),
        (4, 9, 10),
    ]) {
        let (keys, count) = (keys_with_ties::<i16>(4, rows * width), device.fill(len as u64, 1)?);
        let buffer = device.upload(&keys)?;
        let (counted, how) =
            (CountedView::new(&buffer, &count)?, Descending.within(Rows::new(rows, width)));
        let expected = Expected::new(
            &keys,
            Descending,
            (0..len).step_by(width).map(|start| start..len.min(start + width)),
        );
        let sorted = written(device, 0, keys.len(), |out| device.sort_into(&counted, how, out))?;
        assert_eq!(sorted, expected.of(&keys, &numbers(99, keys.len())), "{rows} x {width}, {len}");
        assert_eq!(
            device.download(&device.argsort::<u32, _, _>(&counted, how)?)?,
            expected.indices()[..len]
        );
    }
    for len in [10, 1000, 9000] {
        let (keys, count) = (device.zeros::<u8>(len)?, device.fill(len as u64 + 1, 1)?);
        let outcome = device.sort(&CountedView::new(&keys, &count)?, Ascending);
        assert_error!(
            outcome.and_then(|_| device.synchronize()),
            Error::BadData(Fault::CountTooLarge)
        );
    }
    Ok(())
}

fn a_count_limits_a_sort_in_place<B: Backend>(device: &Device<B>) -> Result<()> {
    fn check<K: Sample, B: Backend>(device: &Device<B>, capacity: usize, len: usize) -> Result<()> {
        let keys = keys_with_ties::<K>(len as u64, capacity);
        let values = any_bits::<u32>(7, capacity);
        let expected = Expected::new(&keys, Descending, std::iter::once(0..len));
        let count = device.fill(len as u64, 1)?;

        let mut sorted = device.upload(&keys)?;
        device.sort_in_place(&mut CountedViewMut::new(&mut sorted, &count)?, Descending)?;
        assert_bits(&device.download(&sorted)?, &expected.of(&keys, &keys), (capacity, len));

        let mut sorted = device.upload(&keys)?;
        let mut moved = device.upload(&values)?;
        device.sort_pairs_in_place(
            &mut CountedViewMut::new(&mut sorted, &count)?,
            &mut moved,
            Descending,
        )?;
        assert_bits(&device.download(&sorted)?, &expected.of(&keys, &keys), (capacity, len));
        assert_bits(&device.download(&moved)?, &expected.of(&values, &values), (capacity, len));
        Ok(())
    }
    for capacity in thinned_to(3, around(&[short::MAX_LEN, medium::MAX_LEN])) {
        for len in thinned_to(2, [0, 5, capacity, capacity - 1]) {
            check::<u8, B>(device, capacity, len)?;
            check::<i16, B>(device, capacity, len)?;
        }
    }
    let mut keys = device.zeros::<u8>(10)?;
    let count = device.fill(11u64, 1)?;
    let outcome = device.sort_in_place(&mut CountedViewMut::new(&mut keys, &count)?, Ascending);
    assert_error!(
        outcome.and_then(|()| device.synchronize()),
        Error::BadData(Fault::CountTooLarge)
    );
    Ok(())
}

fn bad_offsets_move_nothing<B: Backend>(device: &Device<B>) -> Result<()> {
    let keys = any_bits::<u16>(1, 20_000);
    let mut data = device.upload(&keys)?;
    let overlapping = [0, 20_000, 0, 300].repeat(50);
    for offsets in [
        vec![0, 9, 5, 20],
        vec![0, 10, 20_001],
        vec![-1, 4],
        vec![0, i64::MIN],
        vec![0, 1 << 32],
        overlapping,
    ] {
        let on_device = device.upload(&offsets)?;
        let outcome = device.sort_in_place(&mut data, Ascending.within(Segments::new(&on_device)));
        let message = assert_error!(
            outcome.and_then(|()| device.synchronize()),
            Error::BadData(Fault::BadOffsets)
        );
        assert!(message.contains("offsets") && device.download(&data)? == keys, "{offsets:?}");
    }
    Ok(())
}

fn bad_calls<B: Backend>(device: &Device<B>) -> Result<()> {
    let (mut keys, mut short) = (device.upload(&[3u32, 1, 2])?, device.zeros::<u32>(2)?);
    assert_error!(
        device.sort_into(&keys, Ascending, &mut short),
        Error::LengthMismatch { argument: "out", .. }
    );
    assert_error!(
        device.argsort_into(&keys, Ascending, &mut short),
        Error::LengthMismatch { argument: "indices", .. }
    );
    assert_error!(
        device.sort_pairs_in_place(&mut keys, &mut short, Ascending),
        Error::LengthMismatch { argument: "values", .. }
    );
    for rows in [Rows::new(2, 2), Rows::new(usize::MAX, 3), Rows::new(3, 0)] {
        assert_error!(
            device.sort_in_place(&mut keys, Ascending.within(rows)),
            Error::RowsMismatch { .. }
        );
    }
    assert_error!(
        device.sort_in_place(&mut keys, Ascending.within(Segments::new(&short.slice(..0)?))),
        Error::NoOffsets
    );
    assert_eq!(device.download(&keys)?, [3, 1, 2]);
    Ok(())
}

fn blocks_in_any_order(_: &Cpu) -> Result<()> {
    let offsets = offsets(1, [12_000, 9, 8300]);
    let (keys, on_device) = (
        keys_with_ties::<u16>(8, 20_400),
        offsets.iter().map(|&offset| offset as u32).collect::<Vec<_>>(),
    );
    let (how, expected) = (
        Ascending.within(Segments::new(&on_device)),
        Expected::new(&keys, Ascending, ranges(&offsets)),
    );
    (0..6).try_for_each(|seed| check_pairs::<_, u32, _>(&seeded(seed), &keys, how, &expected))
}

fn a_graph_sorts_changed_input(gpu: &Gpu) -> Result<()> {
    const LEN: usize = 12_000;
    let (mut keys, mut on_device, mut out) =
        (gpu.zeros::<u16>(LEN)?, gpu.zeros::<u64>(3)?, gpu.zeros(LEN)?);
    let graph = capture(gpu, || {
        Ok(gpu.sort_into(&keys, Ascending.within(Segments::new(&on_device)), &mut out)?)
    })?;
    for (middle, mask) in [(100, u16::MAX), (6000, 0xff), (11_000, 0xff00), (0, u16::MAX)] {
        let host: Vec<_> = any_bits::<u16>(middle, LEN).into_iter().map(|key| key & mask).collect();
        gpu.upload_into(&host, &mut keys)?;
        gpu.upload_into(&[0, middle, LEN as u64], &mut on_device)?;
        graph.launch()?;
        let expected = Expected::new(&host, Ascending, ranges(&[0, middle as usize, LEN]));
        assert_eq!(gpu.download(&out)?, expected.of(&host, &host));
    }
    Ok(())
}

/// One copy of what moves, for argsort one more of the keys, and 15% and 1 MiB.
fn scratch_is_bounded() -> Result<()> {
    check_scratch(115)
}

/// Shorter tiles have more words for their look-back.
fn scratch_is_bounded_on_a_small_card() -> Result<()> {
    driver().machine.shared_kib = 100;
    check_scratch(125)
}

fn check_scratch(percent: usize) -> Result<()> {
    fn check<K: Sample>(gpu: &Gpu, len: usize, percent: usize) -> Result<()> {
        let (mut keys, mut bytes, mut indices) =
            (gpu.zeros::<K>(len)?, gpu.zeros::<u8>(len)?, gpu.zeros::<u32>(len)?);
        let (offsets, size) = (gpu.zeros::<u32>(len / 200)?, size_of::<K>());
        let rows = Rows::new(len / 8193, 8193);
        for how in
            [Ascending.into(), Ascending.within(Segments::new(&offsets)), Ascending.within(rows)]
        {
            let within = |moved: usize, outcome: warpwright::Result<()>| -> Result<()> {
                outcome?;
                let (used, most) =
                    (gpu.cached_memory().scratch_bytes, len * moved * percent / 100 + (1 << 20));
                assert!(used <= most, "{used} of {most}, for {len} {}", K::NAME);
                Ok(gpu.release_cached_memory()?)
            };
            within(size, gpu.sort_in_place(&mut keys, how))?;
            within(size + 1, gpu.sort_pairs_in_place(&mut keys, &mut bytes, how))?;
            within(2 * size + 4, gpu.argsort_into(&keys, how, &mut indices))?;
        }
        Ok(())
    }
    driver().machine.memory_bytes = 4 << 30;
    let gpu = Gpu::new(0)?;
    for len in [2, 66, 130, 260, 8000].map(|rows| rows * 8193) {
        [check::<u8>, check::<f16>, check::<u32>, check::<f64>]
            .into_iter()
            .try_for_each(|check| check(&gpu, len, percent))?;
    }
    Ok(())
}

fn launches() -> usize {
    driver().calls.iter().filter(|call| call.name == "cuLaunchKernelEx").count()
}

fn too_little_memory_launches_nothing() -> Result<()> {
    driver().machine.memory_bytes = 3 << 20;
    let gpu = Gpu::new(0)?;
    let (mut keys, offsets) = (gpu.zeros::<u32>(1 << 19)?, gpu.zeros::<u32>(9)?);
    let before = launches();
    for how in [Ascending.into(), Ascending.within(Segments::new(&offsets))] {
        assert_error!(gpu.sort_in_place(&mut keys, how), Error::OutOfMemory { .. });
    }
    assert_eq!(launches(), before);
    Ok(())
}

fn small_sorts_are_one_launch() -> Result<()> {
    let gpu = Gpu::new(0)?;
    let (mut keys, mut values) =
        (gpu.zeros::<f64>(medium::MAX_LEN)?, gpu.zeros::<u64>(medium::MAX_LEN)?);
    // A lone key is where it belongs already.
    for (len, expected) in [(1, 0), (2, 1), (short::MAX_LEN, 1), (medium::MAX_LEN, 1)] {
        let before = launches();
        gpu.sort_pairs_in_place(
            &mut keys.slice_mut(..len)?,
            &mut values.slice_mut(..len)?,
            Descending,
        )?;
        assert_eq!((launches() - before, gpu.cached_memory().scratch_bytes), (expected, 0));
    }
    Ok(())
}
