//! Scans.

use crate::support::*;
use warpwright::op::{self, Operator};
use warpwright_kernels::algorithms::scan::{small_tiling, tiling};
use warpwright_kernels::tuning::scan::FEW_TILES;

pub fn register(suite: &mut Suite) {
    on_each_type!(suite, each_element: sums, wide_sums, large_tiles, minima_and_maxima);
    on_both!(suite: floats_keep_their_bits, long_float_scans_stay_accurate, a_wrong_output_is_refused);
    on_cpu!(suite: floats_keep_their_bits_under_many_seeds);
}

/// Checks both scans of `data` against a `step` from `empty` that runs in the type `A`. Unless it is long enough for
/// large tiles, it is cut to each length and offset.
fn check<T: Sample, A: Sample, O: Operator<T, Output: Sample>, B: Backend>(
    device: &Device<B>,
    operator: O,
    data: &[T],
    (empty, step): (A, fn(A, A) -> A),
) -> Result<()> {
    let tile = small_tiling::<O::Aggregate, O::Operand>().tile_len();
    let there = device.upload(data)?;
    let cases = match data.len() > FEW_TILES * tiling::<O::Aggregate, O::Operand>().tile_len() {
        true => vec![(data.len(), 0), (data.len() - 1, 1)],
        false => tile_cases(tile),
    };
    for (len, offset) in cases {
        let (input, mut total) = (there.slice(offset..offset + len)?, empty);
        let totals = data[offset..offset + len].iter().map(|x| {
            total = step(total, A::from_exact(x.exact()));
            total
        });
        let expected: Vec<_> =
            [empty].into_iter().chain(totals).map(|x| O::Output::from_exact(x.exact())).collect();
        let inclusive =
            written(device, 0, len, |out| device.inclusive_scan_into(&input, operator, out))?;
        assert_same(&inclusive, &expected[1..], ("inclusive", len, offset));
        let exclusive =
            written(device, offset, len, |out| device.exclusive_scan_into(&input, operator, out))?;
        assert_same(&exclusive, &expected[..len], ("exclusive", len, offset));
    }
    Ok(())
}

fn check_in_place<T: Sample, B: Backend>(
    device: &Device<B>,
    operator: impl Operator<T, Output = T>,
    data: &[T],
) -> Result<()> {
    let (len, there) = (data.len(), device.upload(data)?);
    let inclusive = written(device, 0, len, |data| {
        device.copy_into(&there, data)?;
        device.inclusive_scan_in_place(data, operator)
    })?;
    assert_same(
        &inclusive,
        &device.download(&device.inclusive_scan(&there, operator)?)?,
        "inclusive",
    );
    let exclusive = written(device, 1, len, |data| {
        device.copy_into(&there, data)?;
        device.exclusive_scan_in_place(data, operator)
    })?;
    assert_same(
        &exclusive,
        &device.download(&device.exclusive_scan(&there, operator)?)?,
        "exclusive",
    );
    Ok(())
}

fn longest<T>() -> usize {
    3 * (32 << 10) / size_of::<T>() + 100
}

fn sums<T: Sample<Sum: Sample>, B: Backend>(device: &Device<B>) -> Result<()> {
    check(device, op::Sum, &addends::<T>(1, longest::<T>()), (T::Sum::of(0.0), plus))?;
    check_in_place(device, op::Sum, &numbers::<T>(2, longest::<T>()))?;

    // As in NumPy, a sum of negative zeros alone is negative, and a NaN or an infinity stays.
    let data = [-0.0, -0.0, 0.0, f64::INFINITY, 0.0, f64::NAN, 0.0].map(T::of);
    let expected = [-0.0, -0.0, 0.0, f64::INFINITY, f64::INFINITY, f64::NAN, f64::NAN].map(T::of);
    if T::is_float() {
        assert_same(
            &device.download(&device.inclusive_scan(&device.upload(&data)?, op::Sum)?)?,
            &expected,
            "specials",
        );
    }
    Ok(())
}

fn wide_sums<T: Sample<Sum: Sample>, B: Backend>(device: &Device<B>) -> Result<()> {
    check(device, op::WideSum, &addends::<T>(3, longest::<T>()), (T::Sum::of(0.0), plus))
}

fn large_tiles<T: Sample<Sum: Sample>, B: Backend>(device: &Device<B>) -> Result<()> {
    if is_sanitized() && size_of::<T>() != 4 {
        return Ok(());
    }
    let len = FEW_TILES * (32 << 10) / size_of::<T>() + 777;
    check(device, op::Sum, &addends::<T>(5, len), (T::Sum::of(0.0), plus))
}

fn minima_and_maxima<T: Sample, B: Backend>(device: &Device<B>) -> Result<()> {
    // Nearly sorted, so that the extreme changes all the way along.
    let mut data = numbers::<T>(4, longest::<T>());
    data.sort_by(|a, b| a.partial_cmp(b).unwrap());
    data.chunks_mut(700).for_each(|part| part.rotate_left(part.len() / 3));
    check(device, op::Max, &data, (T::LOWEST, greatest))?;
    check_in_place(device, op::Max, &data)?;
    data.reverse();
    check(device, op::Min, &data, (T::HIGHEST, least))?;

    let specials = specials::<T>();
    for first in thinned(0..specials.len()) {
        let data = [&specials[first..], &specials[..first]].concat();
        let running = |step: fn(T, T) -> T| -> Vec<T> {
            (1..=data.len()).map(|len| data[..len].iter().copied().reduce(step).unwrap()).collect()
        };
        let there = device.upload(&data)?;
        assert_same(
            &device.download(&device.inclusive_scan(&there, op::Min)?)?,
            &running(least),
            &data,
        );
        assert_same(
            &device.download(&device.inclusive_scan(&there, op::Max)?)?,
            &running(greatest),
            &data,
        );
    }
    Ok(())
}

/// FNV-1a, over the bits of every element.
pub fn fingerprint<T: Sample>(elements: &[T]) -> u64 {
    let bytes: &[u8] = bytemuck::cast_slice(elements);
    bytes.iter().fold(0xcbf2_9ce4_8422_2325, |hash, &byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
    })
}

/// Users may store results and compare them, so these bits are part of the interface.
fn floats_keep_their_bits<B: Backend>(device: &Device<B>) -> Result<()> {
    let (tenths, mixed) = (vec![0.1f64; 250_003], numbers::<f32>(5, 300_000));
    let fingerprints = [4730261441776120156, 15853772869561336746];
    let exclusive = [&[0.0], &tree_scan(&mixed[..mixed.len() - 1])[..]].concat();
    assert_eq!([fingerprint(&tree_scan(&tenths[3..])), fingerprint(&exclusive)], fingerprints);
    for offset in thinned(0..3) {
        let tenths = device
            .inclusive_scan(&device.upload(&tenths)?.slice(offset..offset + 250_000)?, op::Sum)?;
        let mixed = device.upload(&[&vec![9.0; offset], &mixed[..]].concat())?;
        let mixed = device.exclusive_scan(&mixed.slice(offset..)?, op::Sum)?;
        let found =
            [fingerprint(&device.download(&tenths)?), fingerprint(&device.download(&mixed)?)];
        assert_eq!(found, fingerprints);
    }
    Ok(())
}

fn floats_keep_their_bits_under_many_seeds(cpu: &Cpu) -> Result<()> {
    let data = numbers::<f64>(6, 35 * 4096);
    let expected = cpu.download(&cpu.inclusive_scan(&data, op::Sum)?)?;
    for seed in 0..12 {
        let mut data = data.clone();
        seeded(seed).inclusive_scan_in_place(&mut data, op::Sum)?;
        assert_bits(&data, &expected, seed);
    }
    Ok(())
}

/// Long enough for three levels of the look-back.
fn long_float_scans_stay_accurate<B: Backend>(device: &Device<B>) -> Result<()> {
    let len = if is_sanitized() { 100_001 } else { 1060 * 8192 + 5 };
    let sums = device.download(&device.inclusive_scan(&device.fill(0.3f32, len)?, op::Sum)?)?;
    for (sum, terms) in sums.into_iter().zip(1u32..) {
        assert!(
            (f64::from(sum) / (0.3 * f64::from(terms)) - 1.0).abs() < 1e-6,
            "{sum} for {terms}"
        );
    }
    // In its own type, this sum would stall at 256.
    let sums =
        device.download(&device.inclusive_scan(&device.fill(bf16::ONE, 100_000)?, op::Sum)?)?;
    assert!(sums.into_iter().eq((1..=100_000).map(|terms| bf16::of(terms.into()))));
    Ok(())
}

fn a_wrong_output_is_refused<B: Backend>(device: &Device<B>) -> Result<()> {
    let mut out = device.fill(9u32, 4)?;
    assert_error!(
        device.inclusive_scan_into(&device.zeros::<u32>(3)?, op::Sum, &mut out),
        Error::LengthMismatch { .. }
    );
    assert_eq!(device.download(&out)?, [9; 4]);
    Ok(())
}
