//! `unique_adjacent`, `run_length_encode` and `reduce_by_key`.

use crate::primitives::scans::fingerprint;
use crate::support::*;
use warpwright::op::{self, Operator};

pub fn register(suite: &mut Suite) {
    on_each_type!(suite, each_element: special_keys, totals_of_each_type);
    on_each_type!(suite, each_width: lengths, totals_by_each_width_of_key);
    on_both!(suite: float_totals_keep_their_bits, long_runs_stay_accurate, bad_calls);
    on_cpu!(suite: totals_under_many_seeds);
    // Each pair of a key's width and an operator has its own PTX. The CPU would take long to compile them.
    macro_rules! each_pair {
        ($ty:ty) => {
            suite.gpu(concat!(module_path!(), "::each_pair::", stringify!($ty)), false, |gpu| {
                each_operator::<u8, $ty, _>(gpu, true)?;
                each_operator::<u16, $ty, _>(gpu, true)?;
                each_operator::<u64, $ty, _>(gpu, true)
            })
        };
    }
    warpwright_kernels::each_element!(each_pair);
}

/// Runs of many lengths: single keys, then runs of about 8, then one of several tiles, and so on.
fn keys<K: Sample>(seed: u64, len: usize) -> Vec<K> {
    let (mut random, pool, mut keys) = (Random(seed), any_bits::<K>(seed, 50), Vec::new());
    for (runs, longest) in [(300, 1), (200, 16), (2, 9000), (20, 100)].into_iter().cycle() {
        for _ in 0..runs {
            keys.extend(vec![pool[random.below(pool.len())]; 1 + random.below(longest)]);
        }
        if keys.len() >= len {
            break;
        }
    }
    keys.truncate(len);
    keys
}

/// The first key and the positions of each run.
fn runs<K: Sample>(keys: &[K]) -> (Vec<K>, Vec<std::ops::Range<usize>>) {
    let mut end = 0;
    let run = |run: &[K]| {
        end += run.len();
        (run[0], end - run.len()..end)
    };
    keys.chunk_by(|a, b| a == b || a.is_nan() && b.is_nan()).map(run).unzip()
}

fn check_lengths<K: Sample, B: Backend>(
    device: &Device<B>,
    keys: &[K],
    offset: usize,
) -> Result<()> {
    let there = device.upload(&[&vec![K::zeroed(); offset], keys].concat())?;
    let (there, (firsts, ranges), mut count) =
        (there.slice(offset..)?, runs(keys), device.fill(99, 1)?);
    assert_bits(&device.download(&device.unique_adjacent(&there)?)?, &firsts, keys.len());
    let (found, lengths) = device.run_length_encode::<i64, _>(&there)?;
    assert_bits(&device.download(&found)?, &firsts, keys.len());
    assert!(
        device.download(&lengths)?.into_iter().eq(ranges.iter().map(|range| range.len() as i64))
    );

    let mut found = device.zeros(firsts.len())?;
    let lengths = written(device, 1, firsts.len(), |out| {
        device.run_length_encode_into(&there, &mut found, out, &mut count)
    })?;
    assert_same(
        &lengths,
        &ranges.iter().map(|range| range.len() as u32).collect::<Vec<_>>(),
        keys.len(),
    );
    assert_eq!(device.download(&count)?, [firsts.len() as u64]);
    Ok(())
}

fn lengths<K: Sample, B: Backend>(device: &Device<B>) -> Result<()> {
    let tile = if size_of::<K>() == 8 { 4096 } else { 8192 };
    for (len, offset) in tile_cases(tile) {
        check_lengths(device, &keys::<K>(len as u64, len), offset)?;
    }
    // Runs that end just at the edges, and keys that are the padding.
    for step in thinned([1, 32, tile / 8, tile, 3 * tile]) {
        check_lengths(
            device,
            &(0..3 * tile).map(|i| K::of((i / step % 2) as f64)).collect::<Vec<_>>(),
            0,
        )?;
    }
    Ok(())
}

fn special_keys<K: Sample, B: Backend>(device: &Device<B>) -> Result<()> {
    let specials = specials::<K>();
    let pairs: Vec<_> =
        specials.iter().flat_map(|&a| specials.iter().flat_map(move |&b| [a, b])).collect();
    check_lengths(device, &pairs.repeat(5), 0)
}

fn check_totals<K: Sample, T: Sample, A: Sample, O: Operator<T, Output: Sample>, B: Backend>(
    device: &Device<B>,
    (len, offset): (usize, usize),
    values: &[T],
    (operator, step): (O, fn(A, A) -> A),
) -> Result<()> {
    let (keys, values) = (keys::<K>(len as u64, len), &values[..offset + len]);
    let (firsts, ranges) = runs(&keys);
    let total = |range: std::ops::Range<usize>| {
        values[offset..][range].iter().map(|x: &T| A::from_exact(x.exact())).reduce(step).unwrap()
    };
    let expected: Vec<_> =
        ranges.into_iter().map(|range| O::Output::from_exact(total(range).exact())).collect();

    let (keys, values) = (device.upload(&keys)?, device.upload(values)?);
    let (values, mut found, mut count) =
        (values.slice(offset..)?, device.zeros(firsts.len())?, device.fill(99, 1)?);
    let totals = written(device, offset, firsts.len(), |out| {
        device.reduce_by_key_into(&keys, &values, operator, &mut found, out, &mut count)
    })?;
    assert_same(&totals, &expected, (K::NAME, std::any::type_name::<O>(), len));
    assert_bits(&device.download(&found)?, &firsts, len);
    assert_eq!(device.download(&count)?, [firsts.len() as u64]);
    Ok(())
}

fn each_operator<K: Sample, T: Sample<Sum: Sample>, B: Backend>(
    device: &Device<B>,
    is_extra: bool,
) -> Result<()> {
    let (addends, others) = (
        addends::<T>(1, 30_001),
        [specials::<T>(), any_bits(2, 2000), numbers(3, 30_000)].concat(),
    );
    let cases =
        if is_sanitized() { &[(9_000, 1)][..] } else { &[(30_000, 0), (8_192, 1), (700, 0)] };
    for &case in cases.iter().filter(|_| !(is_extra && is_sanitized())) {
        check_totals::<K, _, T::Sum, _, _>(device, case, &addends, (op::Sum, plus))?;
        check_totals::<K, _, T::Sum, _, _>(device, case, &addends, (op::WideSum, plus))?;
        check_totals::<K, _, T, _, _>(device, case, &others, (op::Min, least))?;
        check_totals::<K, _, T, _, _>(device, case, &others, (op::Max, greatest))?;
    }
    Ok(())
}

fn totals_of_each_type<T: Sample<Sum: Sample>, B: Backend>(device: &Device<B>) -> Result<()> {
    each_operator::<f32, T, B>(device, false)
}

fn totals_by_each_width_of_key<K: Sample, B: Backend>(device: &Device<B>) -> Result<()> {
    let (tile, values) = (if size_of::<K>() == 8 { 2048 } else { 4096 }, addends::<f32>(4, 13_000));
    tile_cases(tile).into_iter().try_for_each(|case| {
        check_totals::<K, _, f32, _, _>(device, case, &values, (op::Sum, plus))
    })
}

/// Users may store results and compare them, so these bits are part of the interface.
fn float_totals_keep_their_bits<B: Backend>(device: &Device<B>) -> Result<()> {
    let (keys, values) =
        (device.upload(&keys::<u32>(5, 150_000))?, device.upload(&numbers::<f32>(6, 150_000))?);
    let (_, sums) = device.reduce_by_key(&keys, &values, op::Sum)?;
    assert_eq!(fingerprint(&device.download(&sums)?), 7454921972244076497);
    Ok(())
}

fn totals_under_many_seeds(_: &Cpu) -> Result<()> {
    (0..6).try_for_each(|seed| float_totals_keep_their_bits(&seeded(seed)))
}

fn long_runs_stay_accurate<B: Backend>(device: &Device<B>) -> Result<()> {
    let len = if is_sanitized() { 50_000 } else { 5_000_000 };
    let mut keys = device.zeros::<u32>(len + 3)?;
    device.fill_into(1, &mut keys.slice_mut(3..)?)?;
    let (_, sums) = device.reduce_by_key(&keys, &device.fill(0.3f32, len + 3)?, op::Sum)?;
    let sums = device.download(&sums)?;
    assert!(
        sums.len() == 2 && (f64::from(sums[1]) / (0.3 * len as f64) - 1.0).abs() < 1e-6,
        "{sums:?}"
    );
    Ok(())
}

fn bad_calls<B: Backend>(device: &Device<B>) -> Result<()> {
    let (keys, mut four, mut five, mut count) =
        (device.iota(0u32, 4)?, device.zeros(4)?, device.zeros::<u32>(5)?, device.zeros(1)?);
    assert_error!(device.reduce_by_key(&keys, &five, op::Sum), Error::LengthMismatch { .. });
    assert_error!(
        device.reduce_by_key_into(&keys, &keys, op::Sum, &mut four, &mut five, &mut count),
        Error::LengthMismatch { .. }
    );
    assert_error!(
        device.run_length_encode_into(&keys, &mut four, &mut five, &mut count),
        Error::LengthMismatch { .. }
    );
    Ok(())
}
