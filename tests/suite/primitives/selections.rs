//! `select`, `partition`, `indices_where` and `nonzero`.

use crate::support::*;
use warpwright::{Fault, Is, Keep, View};

pub fn register(suite: &mut Suite) {
    on_each_type!(suite, each_element: each_comparison_with_each_special_value);
    on_each_type!(suite, each_width: each_length_and_density);
    on_both!(suite: short_outputs, bad_calls_write_nothing);
    on_cpu!(suite: in_place_under_many_seeds);
}

/// Checks each form of selection, where `passes` tells what to keep.
fn check<'a, T: Sample, B: Backend>(
    device: &Device<B>,
    (data, input): (&[T], View<T, B>),
    keep: impl Into<Keep<'a, T, B>> + Copy,
    passes: impl Fn(usize) -> bool,
) -> Result<()> {
    let side = |wanted| -> Vec<T> {
        (0..data.len()).filter(|&i| passes(i) == wanted).map(|i| data[i]).collect()
    };
    let (kept, len, mut count) = (side(true), data.len(), device.fill(99, 1)?);
    let take_count = |count: &mut warpwright::Buffer<u64, B>| -> Result<()> {
        assert_eq!(device.download(count)?, [kept.len() as u64]);
        Ok(device.fill_into(99, count)?)
    };

    let exact = written(device, len % 3, kept.len(), |out| {
        device.select_into(&input, keep, out, &mut count)
    })?;
    assert_bits(&exact, &kept, ("select", len));
    take_count(&mut count)?;
    let parted =
        written(device, 0, len, |out| device.partition_into(&input, keep, out, &mut count))?;
    assert_bits(&parted, &[side(true), side(false)].concat(), ("partition", len));
    take_count(&mut count)?;
    let in_place = written(device, len % 2, len, |data| {
        device.copy_into(&input, data)?;
        device.select_in_place(data, keep, &mut count)
    })?;
    assert_bits(&in_place[..kept.len()], &kept, ("in place", len));
    take_count(&mut count)
}

fn each_length_and_density<T: Sample, B: Backend>(device: &Device<B>) -> Result<()> {
    let tile = warpwright_kernels::algorithms::select::tiling(size_of::<T>()).tile_len();
    let (data, bytes) = (any_bits::<T>(1, 4 * tile), any_bits::<u8>(2, 4 * tile));
    let there = device.upload(&data)?;
    let shares = [0.5, 1.0, 0.02, 0.5, 0.0, 0.97, 0.5].into_iter().cycle();
    for ((len, offset), share) in tile_cases(tile).into_iter().zip(shares) {
        let (data, input) = (&data[offset..offset + len], there.slice(offset..offset + len)?);
        let limit = T::of(share * T::HIGHEST.to_f64());
        check(device, (data, input), Is::AtMost(limit), |i| data[i] <= limit)?;

        let flags: Vec<_> = bytes
            .iter()
            .map(|&byte| if f64::from(byte) < 256.0 * share { byte | 2 } else { 0 })
            .collect();
        let shift = len % 2;
        check(device, (data, input), &device.upload(&flags)?.slice(shift..shift + len)?, |i| {
            flags[shift + i] != 0
        })?;

        let indices = (0..len as u32).filter(|&i| data[i as usize] <= limit);
        assert!(
            device
                .download(&device.indices_where::<u32, _>(&input, Is::AtMost(limit))?)?
                .into_iter()
                .eq(indices.clone())
        );
        assert!(
            device
                .download(&device.indices_where::<i64, _>(&input, Is::AtMost(limit))?)?
                .into_iter()
                .eq(indices.map(i64::from))
        );
    }
    Ok(())
}

fn each_comparison_with_each_special_value<T: Sample, B: Backend>(
    device: &Device<B>,
) -> Result<()> {
    let data = [specials::<T>(), any_bits(3, 100), numbers(4, 20)].concat();
    let (there, values) = (device.upload(&data)?, [specials::<T>(), numbers(4, 2)].concat());
    for (i, value) in thinned(values.iter().copied().enumerate()) {
        let other = values[(5 * i + 3) % values.len()];
        let comparisons: [(_, &dyn Fn(T) -> bool); 7] = [
            (Is::Less(value), &|x| x < value),
            (Is::AtMost(value), &|x| x <= value),
            (Is::Equal(value), &|x| x == value),
            (Is::NotEqual(value), &|x| x != value),
            (Is::AtLeast(value), &|x| x >= value),
            (Is::Greater(value), &|x| x > value),
            (Is::Between(value, other), &|x| value <= x && x <= other),
        ];
        for (comparison, passes) in comparisons {
            let expected: Vec<_> = data.iter().copied().filter(|&x| passes(x)).collect();
            assert_bits(
                &device.download(&device.select(&there, comparison)?)?,
                &expected,
                comparison,
            );
        }
    }
    let nonzero = (0..data.len() as u64).filter(|&i| data[i as usize] != T::zeroed());
    assert!(device.download(&device.nonzero::<u64, _>(&there)?)?.into_iter().eq(nonzero));
    Ok(())
}

fn short_outputs<B: Backend>(device: &Device<B>) -> Result<()> {
    let (input, mut count) = (device.iota(0u32, 20_000)?, device.zeros(1)?);
    let too_short = |outcome: warpwright::Result<()>| {
        assert_error!(
            outcome.and_then(|()| device.synchronize()),
            Error::BadData(Fault::OutputTooShort)
        );
        Ok(())
    };
    for len in [0, 9_000, 19_998] {
        written(device, 1, len, |out| {
            too_short(device.select_into(&input, Is::Greater(0), out, &mut count))
        })?;
        assert_eq!(device.download(&count)?, [19_999]);
        written::<u32, B>(device, 1, len, |out| {
            too_short(device.nonzero_into(&input, out, &mut count))
        })?;
        written(device, 1, len, |out| {
            too_short(device.unique_adjacent_into(&input, out, &mut count))
        })?;
        let mut keys = device.zeros(len)?;
        written::<u32, B>(device, 1, len, |out| {
            too_short(device.run_length_encode_into(&input, &mut keys, out, &mut count))
        })?;
        let sum = warpwright::op::Sum;
        written(device, 1, len, |out| {
            too_short(device.reduce_by_key_into(&input, &input, sum, &mut keys, out, &mut count))
        })?;
        assert_eq!(device.download(&count)?, [20_000]);
    }
    Ok(())
}

fn bad_calls_write_nothing<B: Backend>(device: &Device<B>) -> Result<()> {
    let (input, flags) = (device.iota(1u32, 4)?, device.fill(1u8, 3)?);
    let (mut out, mut count) = (device.fill(9u32, 5)?, device.fill(9u64, 2)?);
    assert_error!(
        device.select_into(&input, Is::Less(9), &mut out, &mut count),
        Error::LengthMismatch { .. }
    );
    let mut one = count.slice_mut(..1)?;
    assert_error!(
        device.select_into(&input, &flags, &mut out, &mut one),
        Error::LengthMismatch { .. }
    );
    assert_error!(device.select_in_place(&mut out, &flags, &mut one), Error::LengthMismatch { .. });
    assert_error!(
        device.partition_into(&input, Is::Less(9), &mut out, &mut one),
        Error::LengthMismatch { .. }
    );
    assert_eq!((device.download(&out)?, device.download(&count)?), (vec![9; 5], vec![9; 2]));
    Ok(())
}

fn in_place_under_many_seeds(_: &Cpu) -> Result<()> {
    let data = any_bits::<u64>(5, 6 * 4096);
    let (limit, mut count) = (u64::MAX / 100, [0]);
    let expected: Vec<_> = data.iter().copied().filter(|&x| x > limit).collect();
    for seed in 0..40 {
        let mut data = data.clone();
        seeded(seed).select_in_place(&mut data, Is::Greater(limit), &mut count)?;
        assert_bits(&data[..count[0] as usize], &expected, seed);
    }
    Ok(())
}
