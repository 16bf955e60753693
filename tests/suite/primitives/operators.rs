//! Users' operators in map, reduce, scan and select.

use crate::primitives::sorts::{offsets, ranges, upload_offsets};
use crate::runtime::graphs::capture;
use crate::support::*;
use warpwright::op::Custom;
use warpwright::{CountedView, Ptx, Rows, Segments};
use warpwright_lessons::operators::*;

pub fn register(suite: &mut Suite) {
    on_both!(suite: maps, maps_of_several_inputs, order_is_kept, a_struct_in_one_pass, selections_feed_the_others);
    on_both!(suite: by_rows_and_segments, narrow_outputs, by_key, streamed, closures);
    on_gpu!(suite: sums_have_the_cpus_bits, a_build_with_no_toolchain_names_the_fix);
    alone_on_gpu!(suite: a_graph_captures_a_map);
}

fn hashes(input: &[u32]) -> Vec<u32> {
    let mut hashes = vec![0u32];
    input.iter().for_each(|&element| {
        hashes.push(hashes[hashes.len() - 1].wrapping_mul(31).wrapping_add(element))
    });
    hashes
}

fn maps<B: Backend>(device: &Device<B>) -> Result<()> {
    let (input, mut short) = (any_bits::<u8>(1, 1001), device.zeros(3)?);
    let on_device = device.upload(&input)?;
    let scaled = device.download(&device.map_with(&on_device.slice(1..)?, Scale(0.5))?)?;
    assert_eq!(scaled, Vec::from_iter(input[1..].iter().map(|&level| f32::from(level) / 2.0)));
    assert!(device.map_with_into(&on_device, Scale(0.5), &mut short).is_err());
    Ok(())
}

fn maps_of_several_inputs<B: Backend>(device: &Device<B>) -> Result<()> {
    let (old, new, fade) = (any_bits::<i16>(1, 1003), numbers::<f64>(2, 1003), Crossfade(700.0));
    let (olds, news) = (device.upload(&old)?, device.upload(&new)?);
    let faded = |old: i16, new: f64, index: usize| {
        let share = (index as f32 / 700.0).min(1.0);
        (1.0 - share) * f32::from(old) + share * new as f32
    };
    for (len, [a, b, to], first) in
        [(0, [0; 3], 0), (1000, [0; 3], 0), (999, [1, 2, 3], 5), (2, [3, 1, 1], 1 << 32)]
    {
        let inputs = (&olds.slice(a..a + len)?, &news.slice(b..b + len)?, first..);
        let found = written(device, to, len, |out| device.map_with_into(inputs, fade, out))?;
        let expected: Vec<_> = (0..len).map(|i| faded(old[a + i], new[b + i], first + i)).collect();
        assert_bits(&found, &expected, len);
    }

    let count = device.upload(&[2u64])?;
    let counted = device.map_with((&CountedView::new(&olds, &count)?, &news, 0..), fade)?;
    assert_bits(&device.download(&counted)?, &[0, 1].map(|i| faded(old[i], new[i], i)), "counted");
    assert_error!(
        device.map_with((&olds, &news.slice(1..)?, 0..), fade),
        Error::LengthMismatch { argument: "inputs.1", len: 1002, expected: 1003 }
    );
    Ok(())
}

fn closures<B: Backend>(device: &Device<B>) -> Result<()> {
    let amplified = device.map_with(&device.upload(&[1u8, 9])?, Amplify::new(3, 0.5))?;
    assert_eq!(device.download(&amplified)?, [1.5, 4.5]);
    let sums = device.map_with(
        (&device.upload(&[1, 2])?, &device.upload(&[10i16, -20])?),
        WeightedSum::new(3),
    )?;
    assert_eq!(device.download(&sums)?, [31, -58]);
    let kept =
        device.select_with(&device.upload(&[1.0, 5.0, 2.5, 2.0])?, Between::new(1.0, 3.0))?;
    assert_eq!(device.download(&kept)?, [2.5, 2.0]);

    let numbers = device.iota(0u32, 20_000)?;
    assert_eq!(device.reduce_with(&numbers, AnyBits::new())?, 0x7fff);
    let capped = device.inclusive_scan_with(&numbers, CappedSum::new(1 << 27))?;
    assert!(
        device
            .download(&capped)?
            .into_iter()
            .eq((0..20_000).map(|i| (i * (i + 1) / 2).min(1 << 27)))
    );
    Ok(())
}

fn a_graph_captures_a_map(gpu: &Gpu) -> Result<()> {
    let (old, mut new, mut out) = (gpu.fill(8i16, 3)?, gpu.zeros::<f64>(3)?, gpu.zeros(3)?);
    let graph =
        capture(gpu, || Ok(gpu.map_with_into((&old, &new, 0..), Crossfade(2.0), &mut out)?))?;
    gpu.fill_into(2.0, &mut new)?;
    graph.launch()?;
    assert_eq!(gpu.download(&out)?, [8.0, 5.0, 2.0]);
    Ok(())
}

fn order_is_kept<B: Backend>(device: &Device<B>) -> Result<()> {
    for (len, offset) in tile_cases(16_384).into_iter().chain(thinned([(300_000, 0)])) {
        let (input, hash) = (any_bits::<u32>(2, offset + len), Hash { base: 31 });
        let (on_device, expected) = (device.upload(&input)?, hashes(&input[offset..]));
        let view = on_device.slice(offset..)?;
        assert_eq!(device.reduce_with(&view, hash)?[1], expected[len], "{len}");
        assert_bits(
            &written(device, 1, view.len(), |out| {
                device.inclusive_scan_with_into(&view, hash, out)
            })?,
            &expected[1..],
            len,
        );
        assert_bits(
            &written(device, 1, view.len(), |out| {
                device.exclusive_scan_with_into(&view, hash, out)
            })?,
            &expected[..len],
            len,
        );
    }
    Ok(())
}

fn a_struct_in_one_pass<B: Backend>(device: &Device<B>) -> Result<()> {
    let moments = device.reduce_with(&device.iota(1e6f32, 40_001)?, Describe)?;
    assert_eq!(moments.count, 40_001.0);
    assert!((moments.mean - 1_020_000.0).abs() < 1e-6, "{moments:?}");
    assert!((moments.variance - (40_001.0 * 40_001.0 - 1.0) / 12.0).abs() < 1e-3, "{moments:?}");
    Ok(())
}

fn selections_feed_the_others<B: Backend>(device: &Device<B>) -> Result<()> {
    for len in [0, 1, 60_001] {
        let (input, hash) = (any_bits::<u32>(3, len), Hash { base: 31 });
        let expected = Vec::from_iter(input.iter().copied().filter(|element| element % 3 == 0));
        let kept = device.select_with(&device.upload(&input)?, MultipleOf(3))?;
        assert_eq!(device.download(&kept)?, expected);
        assert_eq!(device.reduce_with(&kept, hash)?[1], hashes(&expected)[expected.len()]);
        assert_eq!(
            device.download(&device.inclusive_scan_with(&kept, hash)?)?,
            hashes(&expected)[1..]
        );
    }
    Ok(())
}

fn by_rows_and_segments<B: Backend>(device: &Device<B>) -> Result<()> {
    let hash = Custom(Hash { base: 31 });
    let offsets = offsets(1, [3, 0, 17, 128, 129, 700, 2, 9000, 5]);
    let input = any_bits::<u32>(5, offsets[offsets.len() - 1]);
    let (buffer, on_device) = (device.upload(&input)?, upload_offsets::<u32, B>(device, &offsets)?);
    let ragged = hash.within(Segments::new(&on_device));
    let totals = device.download(&device.reduce(&buffer, ragged)?)?;
    let scanned = device.download(&device.inclusive_scan(&buffer, ragged)?)?;
    for (range, [_, total]) in ranges(&offsets).zip(totals) {
        let expected = hashes(&input[range.clone()]);
        assert_eq!(total, expected[range.len()], "{range:?}");
        assert_bits(&scanned[range.clone()], &expected[1..], range);
    }

    // A total that is a struct has the bits by rows that it has flat.
    let (rows, floats) = (Rows::new(3, 1001), device.upload(&numbers::<f32>(6, 3003))?);
    let by_rows = device.download(&device.reduce(&floats, Custom(Describe).within(rows))?)?;
    for (row, moments) in by_rows.into_iter().enumerate() {
        assert_eq!(
            moments,
            device.reduce_with(&floats.slice(1001 * row..1001 * (row + 1))?, Describe)?
        );
    }
    Ok(())
}

/// A hash has a total that fits in shared memory, and the moments have one that does not.
/// A lane's run of these outputs is less than a vector.
fn narrow_outputs<B: Backend>(device: &Device<B>) -> Result<()> {
    for width in [8, 256, 5000] {
        let payments: Vec<_> = (0..32 * width as i64).map(|i| i * i % 23 - 8).collect();
        let how = Custom(InCredit).within(Rows::new(32, width));
        let found = device.download(&device.inclusive_scan(&device.upload(&payments)?, how)?)?;
        let in_credit = |balance: &mut i64, payment: &i64| {
            *balance += payment;
            Some(u8::from(*balance > 0))
        };
        let expected: Vec<_> =
            payments.chunks(width).flat_map(|row| row.iter().scan(0, in_credit)).collect();
        assert_eq!(found, expected, "{width}");
    }
    Ok(())
}

fn by_key<B: Backend>(device: &Device<B>) -> Result<()> {
    let offsets = offsets(0, [[1, 1, 5, 33, 2, 300].repeat(4), vec![9000, 1]].concat());
    let keys: Vec<_> =
        ranges(&offsets).zip(0u16..).flat_map(|(range, key)| vec![key; range.len()]).collect();
    let (integers, floats) = (any_bits::<u32>(7, keys.len()), device.iota(0f32, keys.len())?);
    let keys = device.upload(&keys)?;

    let (first_keys, totals) =
        device.reduce_by_key(&keys, &device.upload(&integers)?, Custom(Hash { base: 31 }))?;
    assert!(device.download(&first_keys)?.into_iter().eq(0..offsets.len() as u16 - 1));
    let expected = ranges(&offsets).map(|range| hashes(&integers[range.clone()])[range.len()]);
    assert!(device.download(&totals)?.into_iter().map(|[_, hash]| hash).eq(expected));

    let moments = device.download(&device.reduce_by_key(&keys, &floats, Custom(Describe))?.1)?;
    assert_eq!(moments.len(), offsets.len() - 1);
    for (range, moments) in ranges(&offsets).zip(moments) {
        let (len, middle) = (range.len() as f64, (range.start + range.end - 1) as f64 / 2.0);
        assert_eq!(moments.count, len);
        assert!((moments.mean - middle).abs() < 1e-6, "{range:?}: {moments:?}");
        assert!(
            (moments.variance - (len * len - 1.0) / 12.0).abs() < 1e-3,
            "{range:?}: {moments:?}"
        );
    }
    Ok(())
}

fn streamed<B: Backend>(device: &Device<B>) -> Result<()> {
    let (input, hash) = (any_bits::<u32>(8, 70_001), Custom(Hash { base: 31 }));
    let pipeline = device.pipeline().with_budget(200 << 10);
    assert_eq!(pipeline.reduce(&input, hash)?[1], hashes(&input)[input.len()]);
    assert_eq!(pipeline.reduce(&input[..0], hash)?, [1, 0]);
    Ok(())
}

/// The longer has two levels of blocks.
fn sums_have_the_cpus_bits(gpu: &Gpu) -> Result<()> {
    for input in [50_001, 9_000_001].map(|len| numbers::<f32>(4, len)) {
        let found = gpu.reduce_with(&gpu.upload(&input)?, Add)?;
        assert_eq!(found.to_bits(), Cpu::new().reduce_with(&input, Add)?.to_bits());
    }
    Ok(())
}

fn a_build_with_no_toolchain_names_the_fix(gpu: &Gpu) -> Result<()> {
    static ABSENT: Ptx = Ptx::absent("warpwright-lessons", "it needs a tool");
    // SAFETY: it has no code.
    let bare = unsafe { Gpu::on_stream(gpu.stream().clone())?.with_ptx(&ABSENT) };
    let sum = bare.reduce_with(&gpu.zeros::<f32>(1)?, Add);
    assert!(assert_error!(sum, Error::NoToolchain { .. }).contains("it needs a tool"));
    Ok(())
}
