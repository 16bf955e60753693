//! Reductions and scans of rows and of ragged segments.

use crate::primitives::sorts::{offsets, ranges, upload_offsets};
use crate::runtime::graphs::capture;
use crate::support::*;
use warpwright::op::{self, Operator};
use warpwright::{CountedView, Fault, Rows, Segments};
use warpwright_kernels::tuning::tasks::ENOUGH_WARPS;

pub fn register(suite: &mut Suite) {
    on_each_type!(suite, each_element: each_reduction, each_scan);
    on_both!(suite:
        each_width_gives_the_same_bits_anywhere,
        dot_products,
        a_long_row_is_accurate,
        empty_segments,
        a_flat_array_is_one_segment,
        skewed_segments,
        rows_at_every_alignment,
        each_size_of_team,
        warps_with_several_tasks,
        rows_in_blocks_and_in_parts,
        a_count_cuts_rows_short,
        bad_offsets_and_shapes,
    );
    on_cpu!(suite: blocks_in_any_order);
    alone_on_gpu!(suite: a_graph_follows_its_offsets);
    on_gpu!(suite: large_and_small_rows_have_the_bits_of_the_cpu);
}

/// Lengths for teams and for parts, too many for a block each. Then a few, with several turns and tiles.
fn each_method<T>() -> [Vec<usize>; 2] {
    let long = 33_000 / size_of::<T>();
    let many = [1, 5, 16, 2, 9].repeat(9).into_iter().chain([700, long]).chain([1; 4100]);
    [offsets(3, many), offsets(1, [700, 1, long, 130, 2, 17])]
}

fn each_reduction<T: Sample, B: Backend>(device: &Device<B>) -> Result<()>
where
    T::Sum: Sample,
    T::Mean: Sample,
{
    for offsets in thinned_to(1, each_method::<T>()) {
        let (len, on_device) =
            (offsets[offsets.len() - 1] + 2, upload_offsets::<u32, B>(device, &offsets)?);
        let (segments, each) = (Segments::new(&on_device), || ranges(&offsets));

        let data = addends::<T>(1, len);
        let buffer = device.upload(&data)?;
        let exact = |range: std::ops::Range<usize>| {
            data[range].iter().fold(Exact::Integer(0), |sum, x| match (sum, x.exact()) {
                (Exact::Integer(a), Exact::Integer(b)) => Exact::Integer(a + b),
                _ => Exact::Float(f64::from_exact(sum) + x.to_f64()),
            })
        };
        let narrow = written(device, 1, offsets.len() - 1, |out| {
            device.reduce_into(&buffer, op::Sum.within(segments), out)
        })?;
        assert_bits(
            &narrow,
            &each().map(|range| T::from_exact(exact(range))).collect::<Vec<_>>(),
            "sum",
        );
        let wide = device.download(&device.reduce(&buffer, op::WideSum.within(segments))?)?;
        assert_bits(
            &wide,
            &each().map(|range| Sample::from_exact(exact(range))).collect::<Vec<_>>(),
            "wide sum",
        );
        let means = device.download(&device.reduce(&buffer, op::Mean.within(segments))?)?;
        let mean = |range: std::ops::Range<usize>| {
            Sample::of(f64::from_exact(exact(range.clone())) / range.len() as f64)
        };
        assert_bits(&means, &each().map(mean).collect::<Vec<_>>(), "mean");

        for data in thinned_to(1, [numbers::<T>(2, len), keys_with_ties(3, len)]) {
            let buffer = device.upload(&data)?;
            let fold = |pick: fn(T, T) -> T| {
                each()
                    .map(|range| data[range].iter().copied().reduce(pick).unwrap())
                    .collect::<Vec<_>>()
            };
            for (extremes, found, indices) in [
                (
                    fold(least),
                    device.reduce(&buffer, op::Min.within(segments))?,
                    op::argmin::<i64>(),
                ),
                (fold(greatest), device.reduce(&buffer, op::Max.within(segments))?, op::argmax()),
            ] {
                assert_same(&device.download(&found)?, &extremes, "extremes");
                let first = |(range, best): (std::ops::Range<usize>, &T)| {
                    data[range].iter().position(|x| x == best || x.is_nan()).unwrap() as i64
                };
                let expected: Vec<_> = each().zip(&extremes).map(first).collect();
                assert_eq!(
                    device.download(&device.reduce(&buffer, indices.within(segments))?)?,
                    expected
                );
            }
        }
    }
    Ok(())
}

/// Checks both scans by `operator`, where the flat scan of each segment is exact.
fn check_scans<T: Sample, O: Operator<T, Output: Sample>, B: Backend>(
    device: &Device<B>,
    (data, offsets): (&[T], &[usize]),
    (operator, within): (O, op::Within<O, B>),
) -> Result<()> {
    let buffer = device.upload(data)?;
    for is_exclusive in thinned_to(1, [true, false]) {
        let found = written(device, 1, data.len(), |out| match is_exclusive {
            true => device.exclusive_scan_into(&buffer, within, out),
            false => device.inclusive_scan_into(&buffer, within, out),
        })?;
        let mut expected = numbers(99, data.len() + 1)[1..].to_vec();
        for range in ranges(offsets) {
            let (cpu, input) = (Cpu::new(), &data[range.clone()]);
            match is_exclusive {
                true => cpu.exclusive_scan_into(input, operator, &mut expected[range])?,
                false => cpu.inclusive_scan_into(input, operator, &mut expected[range])?,
            }
        }
        assert_same(&found, &expected, is_exclusive);
    }
    Ok(())
}

fn each_scan<T: Sample, B: Backend>(device: &Device<B>) -> Result<()>
where
    T::Sum: Sample,
{
    for offsets in [offsets(3, [1, 5, 0, 16, 2]), each_method::<T>()[1].clone()]
        .into_iter()
        .skip(is_sanitized().into())
    {
        let (len, on_device) =
            (offsets[offsets.len() - 1] + 2, upload_offsets::<i64, B>(device, &offsets)?);
        let (segments, data) = (Segments::new(&on_device), addends::<T>(4, len));
        check_scans(device, (&data, &offsets), (op::Sum, op::Sum.within(segments)))?;
        check_scans(device, (&data, &offsets), (op::WideSum, op::WideSum.within(segments)))?;
        check_scans(
            device,
            (&numbers::<T>(5, len), &offsets),
            (op::Min, op::Min.within(segments)),
        )?;
    }
    Ok(())
}

fn each_width_gives_the_same_bits_anywhere<B: Backend>(device: &Device<B>) -> Result<()> {
    // A lane, a team, a warp's loads, a part, two parts, and a tile of the flat scan.
    for width in
        thinned([vec![1, 2, 20_000], around(&[4, 8, 64, 128, 512, 2048, 4096, 8192])].concat())
    {
        let rows = Rows::new(if width < 200 { 131 } else { 3 }, width);
        let data = numbers::<f32>(width as u64, rows.count * width);
        let buffer = device.upload(&data)?;
        let sums = device.download(&device.reduce(&buffer, op::Sum.within(rows))?)?;
        assert_bits(&sums, &data.chunks(width).map(tree_sum).collect::<Vec<_>>(), width);
        let mut scanned = device.upload(&data)?;
        device.inclusive_scan_in_place(&mut scanned, op::Sum.within(rows))?;
        let scanned = device.download(&scanned)?;
        for (row, found) in data.chunks(width).zip(scanned.chunks(width)) {
            let (mut sum, mut size) = (0.0, 0.0);
            for (&x, &found) in row.iter().zip(found) {
                (sum, size) = (sum + f64::from(x), size + f64::from(x.abs()));
                assert!((f64::from(found) - sum).abs() <= 1e-6 * size, "{width}");
            }
        }

        // The last row again, at an odd place between other segments.
        let (last, offsets) = (data.len() - width, offsets(1, [300, width, 2]));
        let (moved, on_device) = (
            device.upload(&[&[1.0; 301], &data[last..], &[2.0; 2]].concat())?,
            upload_offsets::<u64, B>(device, &offsets)?,
        );
        let ragged = op::Sum.within(Segments::new(&on_device));
        assert_bits(
            &device.download(&device.reduce(&moved, ragged)?)?[1..2],
            &sums[rows.count - 1..],
            width,
        );
        assert_bits(
            &device.download(&device.inclusive_scan(&moved, ragged)?)?[301..][..width],
            &scanned[last..],
            width,
        );
    }
    Ok(())
}

fn dot_products<B: Backend>(device: &Device<B>) -> Result<()> {
    fn check<T: Sample + warpwright::Float<Sum: Sample>, B: Backend>(
        device: &Device<B>,
    ) -> Result<()> {
        for rows in [Rows::new(50, 7), Rows::new(2, 9001)] {
            let [a, b] = [6, 7].map(|seed| addends::<T>(seed, rows.count * rows.width));
            let found = device.dot_within(&device.upload(&a)?, &device.upload(&b)?, rows)?;
            let products: Vec<_> = a.iter().zip(&b).map(|(a, b)| a.to_f64() * b.to_f64()).collect();
            let expected: Vec<_> = products
                .chunks(rows.width)
                .map(|row| Sample::of(row.iter().sum::<f64>() + 0.0))
                .collect();
            assert_bits(&device.download(&found)?, &expected, rows);
        }
        Ok(())
    }
    [check::<f16, B>, check::<bf16, B>, check::<f32, B>, check::<f64, B>]
        .into_iter()
        .try_for_each(|check| check(device))
}

fn a_long_row_is_accurate<B: Backend>(device: &Device<B>) -> Result<()> {
    // More parts than a warp loads at once.
    let width = if is_sanitized() { 10_000 } else { 700_001 };
    let (data, rows) = (numbers::<f32>(8, width), Rows::new(1, width));
    assert_bits(
        &device.download(&device.reduce(&device.upload(&data)?, op::Sum.within(rows))?)?,
        &[tree_sum(&data)],
        width,
    );
    let last = device
        .download(&device.inclusive_scan(&device.fill(0.3f32, width)?, op::Sum.within(rows))?)?
        [width - 1];
    assert!((f64::from(last) / (0.3 * width as f64) - 1.0).abs() < 1e-5);
    Ok(())
}

fn empty_segments<B: Backend>(device: &Device<B>) -> Result<()> {
    let (data, offsets) = (device.upload(&[-0.0f32, 4.0])?, device.upload(&[0u32, 0, 1, 2])?);
    let segments = Segments::new(&offsets);
    assert_bits(
        &device.download(&device.reduce(&data, op::Sum.within(segments))?)?,
        &[0.0, 0.0, 4.0],
        "sums",
    );
    assert_eq!(
        device.download(&device.reduce(&data, op::Min.within(segments))?)?,
        [f32::INFINITY, 0.0, 4.0]
    );
    let means = device.download(&device.reduce(&data, op::Mean.within(segments))?)?;
    assert_same(&means, &[f32::NAN, 0.0, 4.0], "means");
    let outcome = device.reduce(&data, op::argmax::<u32>().within(segments));
    assert_error!(outcome.and_then(|_| device.synchronize()), Error::BadData(Fault::Empty));

    let (nothing, rows) = (data.slice(..0)?, Rows::new(3, 0));
    assert_eq!(device.download(&device.reduce(&nothing, op::Sum.within(rows))?)?, [0.0; 3]);
    assert_error!(device.reduce(&nothing, op::Mean.within(rows)), Error::Empty { .. });
    assert!(device.reduce(&nothing, op::Mean.within(Rows::new(0, 50_000)))?.is_empty());
    for rows in [rows, Rows::new(0, 50_000)] {
        assert!(device.inclusive_scan(&nothing, op::Sum.within(rows))?.is_empty());
    }
    Ok(())
}

fn a_flat_array_is_one_segment<B: Backend>(device: &Device<B>) -> Result<()> {
    let bytes = device.upload(&[200u8, 100, 7, 250])?;
    assert_eq!(device.download(&device.reduce(&bytes, op::Sum)?)?, [45]);
    assert_eq!(device.download(&device.reduce(&bytes, op::Mean)?)?, [139.25]);
    assert_eq!(device.download(&device.reduce(&bytes, op::argmin::<i32>())?)?, [2]);
    assert_eq!(device.download(&device.sum_within(&bytes, Rows::new(2, 2))?)?, [300u64, 257]);
    assert_eq!(
        written(device, 1, 2, |out| device.sum_within_into(&bytes, Rows::new(2, 2), out))?,
        [300u64, 257]
    );

    let nothing = bytes.slice(..0)?;
    assert_eq!(device.download(&device.reduce(&nothing, op::Min)?)?, [255]);
    assert_error!(device.reduce(&nothing, op::Mean), Error::Empty { operation: "mean" });
    Ok(())
}

/// Warps share these out by their elements, and change their teams from one batch to the next.
fn skewed_segments<B: Backend>(device: &Device<B>) -> Result<()> {
    let segments = if is_sanitized() { 300 } else { 3000 };
    let mostly_empty: fn(&mut Random) -> usize =
        |random| if random.below(50) == 0 { random.below(900) } else { 0 };
    let power_law: fn(&mut Random) -> usize = |random| 12_000 / (1 + random.below(4000));
    for (seed, length) in [(1, mostly_empty), (2, power_law)] {
        let mut random = Random(seed);
        let offsets = offsets(7, (0..segments).map(|_| length(&mut random)).collect::<Vec<_>>());
        let data = numbers::<f32>(seed, offsets[segments] + 900);
        let (buffer, on_device) =
            (device.upload(&data)?, upload_offsets::<u32, B>(device, &offsets)?);
        let how = op::Sum.within(Segments::new(&on_device));

        let sums: Vec<_> = ranges(&offsets).map(|range| tree_sum(&data[range])).collect();
        assert_bits(&device.download(&device.reduce(&buffer, how)?)?, &sums, seed);
        let mut scans = vec![0.0; data.len()];
        ranges(&offsets)
            .for_each(|range| scans[range.clone()].copy_from_slice(&tree_scan(&data[range])));
        assert_bits(&device.download(&device.inclusive_scan(&buffer, how)?)?, &scans, seed);
    }
    Ok(())
}

/// Sums and scans of `f32` rows, against the tree.
fn check_rows<B: Backend>(device: &Device<B>, rows: Rows) -> Result<()> {
    let data = numbers::<f32>(rows.width as u64, rows.count * rows.width);
    let (buffer, how) = (device.upload(&data)?, op::Sum.within(rows));
    let sums: Vec<_> = data.chunks(rows.width).map(tree_sum).collect();
    assert_bits(&device.download(&device.reduce(&buffer, how)?)?, &sums, rows);
    let scans: Vec<_> = data.chunks(rows.width).flat_map(tree_scan).collect();
    assert_bits(&device.download(&device.inclusive_scan(&buffer, how)?)?, &scans, rows);
    Ok(())
}

/// A team need not be a power of two, nor divide its warp.
fn each_size_of_team<B: Backend>(device: &Device<B>) -> Result<()> {
    thinned(1..=33)
        .into_iter()
        .try_for_each(|team| check_rows(device, Rows::new(35, 16 * team - team % 5)))
}

fn warps_with_several_tasks<B: Backend>(device: &Device<B>) -> Result<()> {
    let rows = if is_sanitized() { 5 } else { 2 * ENOUGH_WARPS + 1 };
    check_rows(device, Rows::new(rows, 257))
}

/// Few rows get a block each, whose turns make a tree of one level or two. Longer ones are cut into parts. The last rows are
/// too many for a scan's small tiles.
fn rows_in_blocks_and_in_parts<B: Backend>(device: &Device<B>) -> Result<()> {
    let shapes =
        [(3, 513), (3, 1537), (2, 4097), (2, 16_385), (2, 20_480), (2, 70_001), (260, 8200)];
    thinned_to(3, shapes)
        .into_iter()
        .try_for_each(|(rows, width)| check_rows(device, Rows::new(rows, width)))
}

/// A lane shifts the aligned vectors of its run into place, and loads single elements only at the ends of the array.
fn rows_at_every_alignment<B: Backend>(device: &Device<B>) -> Result<()> {
    fn check<T: Sample, B: Backend>(device: &Device<B>) -> Result<()> {
        let tile = 2048 / size_of::<T>();
        // With an odd width, 17 rows start at every alignment.
        for width in thinned_to(1, [tile / 4 + 1, tile - 1, tile + 1, 2 * tile + 7]) {
            let rows = Rows::new(17, width);
            let data = any_bits::<T>(width as u64, rows.count * width);
            let mut buffer = device.upload(&data)?;
            let sums: Vec<_> = data.chunks(width).map(tree_sum).collect();
            assert_bits(
                &device.download(&device.reduce(&buffer, op::Sum.within(rows))?)?,
                &sums,
                width,
            );

            let scans: Vec<_> = data.chunks(width).flat_map(tree_scan).collect();
            let found = written(device, 3, data.len(), |out| {
                device.inclusive_scan_into(&buffer, op::Sum.within(rows), out)
            })?;
            assert_bits(&found, &scans, width);
            device.inclusive_scan_in_place(&mut buffer, op::Sum.within(rows))?;
            assert_bits(&device.download(&buffer)?, &scans, width);
        }
        Ok(())
    }
    [check::<u8, B>, check::<u16, B>, check::<u32, B>, check::<u64, B>]
        .into_iter()
        .try_for_each(|check| check(device))
}

fn a_count_cuts_rows_short<B: Backend>(device: &Device<B>) -> Result<()> {
    for (width, len) in
        thinned_to(2, [(5usize, 7usize), (600, 601), (9000, 9300), (9000, 0), (9000, 17_999)])
    {
        let (data, count, rows) =
            (device.fill(1u32, 3 * width)?, device.fill(len as u64, 1)?, Rows::new(3, width));
        let counted = CountedView::new(&data, &count)?;
        let lengths = [0, 1, 2].map(|row| len.saturating_sub(row * width).min(width) as u32);
        assert_eq!(device.download(&device.reduce(&counted, op::Sum.within(rows))?)?, lengths);
        let scanned = device.download(&device.exclusive_scan(&counted, op::Sum.within(rows))?)?;
        assert!(scanned.into_iter().eq((0..len).map(|i| (i % width) as u32)), "{width} {len}");
    }
    Ok(())
}

fn bad_offsets_and_shapes<B: Backend>(device: &Device<B>) -> Result<()> {
    let mut data = device.fill(1u32, 20_000)?;
    // The last two take several blocks to list, and one of them is too many for a sum to give each a block.
    let one_falls = (0..5000).map(|i| if i == 4321 { 0 } else { 4 * i }).collect();
    let few = [vec![0, 9, 5, 20], vec![0, 10, 20_001], vec![-1, 4], [0, 20_000].repeat(9)];
    for offsets in few.into_iter().chain([one_falls, [0, 20_000].repeat(900)]) {
        let on_device = device.upload(&offsets)?;
        let how = op::Sum.within(Segments::new(&on_device));
        assert_error!(
            device.reduce(&data, how).and_then(|_| device.synchronize()),
            Error::BadData(Fault::BadOffsets)
        );
        let outcome = device.inclusive_scan_in_place(&mut data, how);
        assert_error!(
            outcome.and_then(|()| device.synchronize()),
            Error::BadData(Fault::BadOffsets)
        );
        assert_eq!(device.max(&data)?, Some(1));
    }
    assert_error!(
        device.reduce(&data, op::Sum.within(Rows::new(3, 3))),
        Error::RowsMismatch { .. }
    );
    assert_error!(
        device.inclusive_scan(&data, op::Sum.within(Rows::new(3, 3))),
        Error::RowsMismatch { .. }
    );
    let outcome =
        device.reduce_into(&data, op::Sum.within(Rows::new(2, 10_000)), &mut device.zeros(3)?);
    assert_error!(outcome, Error::LengthMismatch { argument: "out", .. });
    Ok(())
}

fn blocks_in_any_order(cpu: &Cpu) -> Result<()> {
    let (data, offsets) = (numbers::<f64>(9, 170_000), [5u32, 4200, 4200, 8400, 170_000]);
    let scan = |cpu: &Cpu| {
        cpu.download(&cpu.inclusive_scan(&data, op::Sum.within(Segments::new(&offsets)))?)
    };
    let expected = scan(cpu)?;
    for seed in 0..4 {
        assert_bits(&scan(&seeded(seed))?, &expected, seed);
    }
    Ok(())
}

fn a_graph_follows_its_offsets(gpu: &Gpu) -> Result<()> {
    let (data, mut offsets) = (gpu.fill(1u32, 20_000)?, gpu.zeros::<u32>(3)?);
    let (mut scanned, mut sums) = (gpu.zeros(20_000)?, gpu.zeros(2)?);
    let graph = capture(gpu, || {
        gpu.inclusive_scan_into(&data, op::Sum.within(Segments::new(&offsets)), &mut scanned)?;
        Ok(gpu.reduce_into(&scanned, op::Max.within(Segments::new(&offsets)), &mut sums)?)
    })?;
    for middle in [7, 10_000, 19_000] {
        gpu.upload_into(&[0, middle, 20_000], &mut offsets)?;
        graph.launch()?;
        assert_eq!(gpu.download(&sums)?, [middle, 20_000 - middle]);
    }
    Ok(())
}

fn large_and_small_rows_have_the_bits_of_the_cpu(gpu: &Gpu) -> Result<()> {
    let (data, cpu) = (numbers::<f32>(10, 3 << 20), Cpu::new());
    let buffer = gpu.upload(&data)?;
    for rows in [3, 96, 1024, 3 << 13, 1 << 20].map(|width| Rows::new(data.len() / width, width)) {
        let found = [
            gpu.reduce(&buffer, op::Sum.within(rows))?,
            gpu.inclusive_scan(&buffer, op::Sum.within(rows))?,
        ];
        let expected = [
            cpu.reduce(&data, op::Sum.within(rows))?,
            cpu.inclusive_scan(&data, op::Sum.within(rows))?,
        ];
        for (found, expected) in found.iter().zip(&expected) {
            assert_bits(&gpu.download(found)?, &cpu.download(expected)?, rows);
        }
    }
    Ok(())
}
