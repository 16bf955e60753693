//! Differences, first matches, three parts, values by key, and expansions.

use crate::runtime::graphs::capture;
use crate::support::*;
use warpwright::{CountedView, Expr, Fault, Is, Segments, op};

pub fn register(suite: &mut Suite) {
    on_both!(suite: adjacent_differences, first_matches, three_parts, values_by_key, repeats, ranges, bad_expansions);
    alone_on_gpu!(suite: a_graph_follows_its_lengths, large_expansions_past_32_bits);
}

fn adjacent_differences<B: Backend>(device: &Device<B>) -> Result<()> {
    fn check<T: Sample, B: Backend>(device: &Device<B>) -> Result<()> {
        for (len, offset) in [(0, 0), (1, 1), (17, 0), (4200, 3)] {
            let input = keys_with_ties::<T>(1, len);
            let earlier =
                |index: usize| index.checked_sub(1).map_or(T::of(0.0), |earlier| input[earlier]);
            let expected = Vec::from_iter(
                (0..len).map(|index| plus(input[index], times(earlier(index), T::of(-1.0)))),
            );
            let on_device = device.upload(&input)?;
            assert_same(
                &written(device, offset, len, |out| {
                    device.adjacent_difference_into(&on_device, out)
                })?,
                &expected,
                (T::NAME, len),
            );
        }
        Ok(())
    }
    [check::<i8, B>, check::<f16, B>, check::<f32, B>, check::<i64, B>]
        .into_iter()
        .try_for_each(|check| check(device))
}

fn first_matches<B: Backend>(device: &Device<B>) -> Result<()> {
    let numbers = device.iota(0u32, 50_001)?;
    for first in thinned([0, 1, 127, 128, 511, 512, 2047, 2048, 30_000, 50_000, 50_001]) {
        let expected = (first <= 50_000).then_some(first as usize);
        assert_eq!(device.find_first(&numbers, Is::AtLeast(first))?, expected);
        assert_eq!(
            device.find_first(&numbers, Expr::new(&numbers).cast::<u64>().eq(u64::from(first)))?,
            expected
        );
    }
    let (count, mut index) = (device.upload(&[700u64])?, device.zeros(1)?);
    let counted = CountedView::new(&numbers, &count)?;
    device.find_first_into(&counted, Is::Greater(699), &mut index)?;
    assert_eq!(
        (device.download(&index)?, device.find_first(&counted, Is::Greater(699))?),
        (vec![700], None)
    );
    assert_eq!(device.find_first(&numbers.slice(..0)?, Is::AtLeast(0))?, None);
    assert_eq!(device.find_first(&numbers.slice(..3)?, &device.upload(&[0u8, 2, 1])?)?, Some(1));
    Ok(())
}

fn three_parts<B: Backend>(device: &Device<B>) -> Result<()> {
    for len in [0, 1, 5000] {
        let input = keys_with_ties::<f16>(1, len);
        let part_of = |value: f16| {
            if value < f16::ZERO {
                0
            } else if value < f16::ONE {
                1
            } else {
                2
            }
        };
        let mut expected = input.clone();
        expected.sort_by_key(|&value| part_of(value));
        let on_device = device.upload(&input)?;
        let (parted, offsets) = device.partition_in_three(
            &on_device,
            Is::Less(f16::ZERO),
            Expr::new(&on_device).lt(f16::ONE),
        )?;
        assert_bits(&device.download(&parted)?, &expected, len);
        assert_eq!(
            device.download(&offsets)?,
            [0, 1, 2, 3]
                .map(|part| expected.partition_point(|&value| part_of(value) < part) as u64)
        );
    }
    Ok(())
}

fn values_by_key<B: Backend>(device: &Device<B>) -> Result<()> {
    for lengths in [vec![], vec![1], vec![3, 1, 1, 700, 2, 9000, 40]] {
        let keys = Vec::from_iter(
            lengths.iter().enumerate().flat_map(|(run, &len)| vec![[0.0, f32::NAN][run % 2]; len]),
        );
        let offsets = Vec::from_iter(
            (0..=lengths.len()).map(|run| lengths[..run].iter().sum::<usize>() as u32),
        );
        let values = numbers::<f32>(1, keys.len());
        let (keys, on_device, runs) =
            (device.upload(&keys)?, device.upload(&values)?, device.upload(&offsets)?);
        let in_runs = op::Sum.within(Segments::new(&runs));
        let inclusive = [
            device.inclusive_scan_by_key(&keys, &on_device, op::Sum)?,
            device.inclusive_scan(&on_device, in_runs)?,
        ];
        let exclusive = [
            device.exclusive_scan_by_key(&keys, &on_device, op::Sum)?,
            device.exclusive_scan(&on_device, in_runs)?,
        ];
        for [found, expected] in [inclusive, exclusive] {
            assert_bits(&device.download(&found)?, &device.download(&expected)?, &lengths);
        }
        let firsts =
            Vec::from_iter(offsets[..lengths.len()].iter().map(|&start| values[start as usize]));
        assert_bits(
            &device.download(&device.unique_by_key(&keys, &on_device)?.1)?,
            &firsts,
            &lengths,
        );
    }
    let (keys, count) = (device.upload(&[1f32, 1.0, 2.0, 2.0])?, device.upload(&[3u64])?);
    assert_eq!(
        device.download(&device.inclusive_scan_by_key(
            &CountedView::new(&keys, &count)?,
            &keys,
            op::Sum
        )?)?,
        [1.0, 2.0, 2.0]
    );
    assert_error!(
        device.inclusive_scan_by_key(&keys, &keys.slice(1..)?, op::Sum),
        Error::LengthMismatch { .. }
    );
    Ok(())
}

/// Lengths that are mostly zeros, with some short ones and a long one.
fn uneven_lengths(count: usize) -> Vec<i32> {
    let mut random = Random(1);
    (0..count)
        .map(|index| if index == count / 3 { 6000 } else { (random.below(40) as i32 - 30).max(0) })
        .collect()
}

fn repeats<B: Backend>(device: &Device<B>) -> Result<()> {
    for count in [0, 1, 2500] {
        let (values, repeats) = (any_bits::<u16>(1, count), uneven_lengths(count));
        let expected = Vec::from_iter(
            values.iter().zip(&repeats).flat_map(|(&value, &times)| vec![value; times as usize]),
        );
        let (values, repeats, mut total) =
            (device.upload(&values)?, device.upload(&repeats)?, device.zeros(1)?);
        assert_bits(&device.download(&device.repeat(&values, &repeats)?)?, &expected, count);
        let found = written(device, 1, expected.len() + 9, |out| {
            device.repeat_into(&values, &repeats, out, &mut total)
        })?;
        assert_bits(&found[..device.download(&total)?[0] as usize], &expected, count);
    }
    let letters = device.upload(b"aaabcc")?;
    let (keys, lengths) = device.run_length_encode::<i32, _>(&letters)?;
    assert_eq!(device.download(&device.repeat(keys.values(), &lengths)?)?, b"aaabcc");
    Ok(())
}

fn ranges<B: Backend>(device: &Device<B>) -> Result<()> {
    let (source, lengths, mut random) = (any_bits::<u16>(1, 7000), uneven_lengths(900), Random(2));
    let starts =
        Vec::from_iter(lengths.iter().map(|&len| random.below(7001 - len as usize) as i32));
    let range = |copy: usize| &source[starts[copy] as usize..][..lengths[copy] as usize];
    // The targets come in the opposite order, with a gap after every other. An empty one may lie anywhere.
    let (mut expected, mut places) = (Vec::new(), vec![1; 900]);
    for copy in (0..900).rev().filter(|&copy| lengths[copy] > 0) {
        places[copy] = expected.len() as i32;
        expected.extend(range(copy).iter().chain(&[7][..copy % 2]));
    }
    let (packed, mut out) =
        (Vec::from_iter((0..900).flat_map(range).copied()), device.fill(7u16, expected.len())?);
    let [starts, lengths, places] =
        [&starts, &lengths, &places].map(|numbers| device.upload(numbers).unwrap());
    let source = device.upload(&source)?;
    assert_bits(
        &device.download(&device.gather_ranges(&source, &starts, &lengths)?)?,
        &packed,
        "packed",
    );
    device.copy_ranges_into(&source, &starts, &lengths, &places, &mut out)?;
    assert_bits(&device.download(&out)?, &expected, "placed");
    Ok(())
}

fn bad_expansions<B: Backend>(device: &Device<B>) -> Result<()> {
    let (values, mut out, mut count) =
        (device.upload(&[1u16, 2])?, device.zeros::<u16>(4)?, device.zeros(1)?);
    let pair = |numbers: [i32; 2]| device.upload(&numbers).unwrap();
    let waited = |call: warpwright::Result<()>| call.and_then(|()| device.synchronize());
    assert_error!(device.repeat(&values, &pair([1, -1])), Error::BadData(Fault::BadLength));
    assert_error!(
        waited(device.repeat_into(&values, &pair([2, 3]), &mut out, &mut count)),
        Error::NoRoom { needed: 5 }
    );
    assert_error!(device.repeat(&values.slice(1..)?, &pair([1, 1])), Error::LengthMismatch { .. });
    for starts in [[0, 2], [-1, 0]] {
        let gathered = device.gather_ranges(&values, &pair(starts), &pair([2, 1]));
        assert_error!(waited(gathered.map(drop)), Error::BadData(Fault::IndexOutOfRange));
    }
    let mut copy = |places| {
        waited(device.copy_ranges_into(
            &values,
            &pair([0, 0]),
            &pair([2, 2]),
            &pair(places),
            &mut out,
        ))
    };
    assert_error!(copy([1, 0]), Error::BadData(Fault::OverlappingTargets));
    assert_error!(copy([0, 3]), Error::BadData(Fault::IndexOutOfRange));
    assert_error!(copy([-1, 0]), Error::BadData(Fault::IndexOutOfRange));
    Ok(copy([2, 0])?)
}

fn a_graph_follows_its_lengths(gpu: &Gpu) -> Result<()> {
    let (values, mut repeats) = (gpu.upload(&[5u32, 6, 7])?, gpu.zeros::<u32>(3)?);
    let (mut repeated, mut count, mut sums) = (gpu.zeros(6)?, gpu.zeros(1)?, gpu.zeros(6)?);
    let graph = capture(gpu, || {
        gpu.repeat_into(&values, &repeats, &mut repeated, &mut count)?;
        Ok(gpu.inclusive_scan_by_key_into(
            &CountedView::new(&repeated, &count)?,
            &repeated,
            op::Sum,
            &mut sums,
        )?)
    })?;
    for (lengths, expected) in [([1, 0, 2], &[5, 7, 14][..]), ([2, 3, 1], &[5, 10, 6, 12, 18, 7])] {
        gpu.upload_into(&lengths, &mut repeats)?;
        graph.launch()?;
        assert_eq!(gpu.download(&CountedView::new(&sums, &count)?)?, expected);
    }
    Ok(())
}

fn large_expansions_past_32_bits(gpu: &Gpu) -> Result<()> {
    let repeated =
        gpu.repeat(&gpu.upload(&[1u8, 2, 3])?, &gpu.upload(&[(1u64 << 32) + 3, 0, 2])?)?;
    assert_eq!(gpu.sum(&repeated)?, (1 << 32) + 9);
    assert_eq!(gpu.find_first(&repeated, Is::Greater(1))?, Some((1 << 32) + 3));
    assert_eq!(gpu.sum(&gpu.adjacent_difference(&repeated)?)?, 3);
    Ok(())
}
