//! Sorts and top-k of inputs too large for the CPU executor to be quick.

use crate::support::*;
use warpwright::Order::{Ascending, Descending};
use warpwright::{Buffer, Input, Is, Rows, Segments, Side, Top};

pub fn register(suite: &mut Suite) {
    alone_on_gpu!(suite:
        shuffled_bytes_past_32_bits,
        over_a_billion_keys_share_a_digit,
        positions_past_32_bits,
        rows_past_31_bits,
        top_k_past_32_bits,
        too_little_memory_leaves_the_input,
        a_sort_repeats_on_a_busy_gpu,
    );
}

const PAST: usize = (1 << 32) + 5;

/// `len` elements, which repeat a random block of an odd length.
fn shuffled<T: Sample>(gpu: &Gpu, len: usize) -> Result<Buffer<T>> {
    let (mut data, mut done) = (gpu.zeros(len)?, len.min(1_000_003));
    gpu.upload_into(&numbers(1, done), &mut data.slice_mut(..done)?)?;
    while done < len {
        let more = done.min(len - done).min(1 << 28);
        let copy = gpu.cast::<T, T>(&data.slice(..more)?)?;
        gpu.copy_into(&copy, &mut data.slice_mut(done..done + more)?)?;
        done += more;
    }
    Ok(data)
}

/// The keys and lengths of the runs, of which there are few.
fn runs<T: Sample>(gpu: &Gpu, data: &impl Input<T>) -> Result<Vec<(T, u64)>> {
    let (mut keys, mut lengths, mut count) =
        (gpu.zeros(1 << 16)?, gpu.zeros(1 << 16)?, gpu.zeros(1)?);
    gpu.run_length_encode_into(data, &mut keys, &mut lengths, &mut count)?;
    let runs = gpu.download(&keys)?.into_iter().zip(gpu.download(&lengths)?);
    Ok(runs.take(gpu.download(&count)?[0] as usize).collect())
}

/// What [`runs`] gives once `data` is sorted.
fn counts<T: Sample>(gpu: &Gpu, data: &Buffer<T>) -> Result<Vec<(T, u64)>> {
    let bins = 1 << (8 * size_of::<T>());
    let counts =
        gpu.download(&gpu.histogram(data, warpwright::Bins::even(bins, 0.0, bins as f64))?)?;
    Ok((0..).map(|key| T::of(f64::from(key))).zip(counts).filter(|&(_, count)| count > 0).collect())
}

fn shuffled_bytes_past_32_bits(gpu: &Gpu) -> Result<()> {
    let mut bytes = shuffled::<u8>(gpu, PAST)?;
    let expected = counts(gpu, &bytes)?;
    let (keys, values) = gpu.sort_pairs(&bytes, &bytes, Ascending)?;
    gpu.sort_in_place(&mut bytes, Ascending)?;
    for sorted in [&bytes, &keys, &values] {
        assert_eq!(runs(gpu, sorted)?, expected);
    }
    let last = gpu.upload(&[255u8])?;
    assert_eq!(
        gpu.download(&gpu.search_sorted::<u64, _, _>(&bytes, &last, Side::Right)?)?,
        [PAST as u64]
    );
    assert_error!(
        gpu.search_sorted::<u32, _, _>(&bytes, &last, Side::Left),
        Error::IndexOverflow { .. }
    );
    Ok(())
}

fn over_a_billion_keys_share_a_digit(gpu: &Gpu) -> Result<()> {
    let mut keys = gpu.fill(0x4142u16, PAST + (1 << 20))?;
    for start in [77, PAST] {
        gpu.copy_into(
            &shuffled::<u16>(gpu, 1 << 20)?,
            &mut keys.slice_mut(start..start + (1 << 20))?,
        )?;
    }
    let expected = counts(gpu, &keys)?;
    gpu.sort_in_place(&mut keys, Ascending)?;
    assert_eq!(runs(gpu, &keys)?, expected);
    Ok(())
}

fn positions_past_32_bits(gpu: &Gpu) -> Result<()> {
    gpu.release_cached_memory()?;
    let (mut keys, past) = (gpu.fill(3u8, PAST)?, PAST as u64);
    gpu.upload_into(&[9, 1, 9, 1], &mut keys.slice_mut(PAST - 4..)?)?;
    let indices = gpu.argsort::<u64, _, _>(&keys, Ascending)?;
    assert_eq!(gpu.download(&indices.slice(..4)?)?, [past - 3, past - 1, 0, 1]);
    assert_eq!(gpu.download(&indices.slice(PAST - 3..)?)?, [past - 5, past - 4, past - 2]);
    assert_eq!(u128::from(gpu.sum(&indices)?), u128::from(past) * u128::from(past - 1) / 2);
    drop(indices);
    assert_error!(gpu.top_k::<u32, _, _>(&keys, Top::largest(1)), Error::IndexOverflow { .. });

    let offsets = gpu.upload(&[past - 20_000, past - 2, past])?;
    gpu.sort_in_place(&mut keys, Descending.within(Segments::new(&offsets)))?;
    assert_eq!(
        runs(gpu, &keys)?,
        [(3, past - 20_000), (9, 1), (3, 19_996), (1, 1), (9, 1), (1, 1)]
    );
    Ok(())
}

fn rows_past_31_bits(gpu: &Gpu) -> Result<()> {
    const LEN: usize = 175_000 * 12_288;
    let keys = shuffled::<f16>(gpu, LEN + (8 << 20))?;
    for width in [128, 4096, 12_288] {
        let rows = Rows::new(keys.len() / width, width);
        let input = keys.slice(..rows.count * width)?;
        let sorted = gpu.sort(&input, Descending.within(rows))?;
        let (largest, _) = gpu.top_k::<u32, _, _>(&input, Top::largest(5).within(rows))?;
        for row in (0..rows.count).rev().step_by(rows.count / 40) {
            let range = row * width..(row + 1) * width;
            let mut expected = gpu.download(&keys.slice(range.clone())?)?;
            expected.sort_by(|a, b| b.partial_cmp(a).unwrap());
            assert_bits(&gpu.download(&sorted.slice(range)?)?, &expected, (width, row));
            assert_bits(
                &gpu.download(&largest.slice(5 * row..5 * row + 5)?)?,
                &expected[..5],
                (width, row),
            );
        }
    }
    Ok(())
}

fn top_k_past_32_bits(gpu: &Gpu) -> Result<()> {
    let (mut keys, past) = (gpu.fill(3u8, PAST)?, PAST as u64);
    gpu.upload_into(&[9, 1, 9, 1], &mut keys.slice_mut(PAST - 4..)?)?;
    for k in [4, 100_000, 1 << 27] {
        let (values, indices) = gpu.top_k::<u64, _, _>(&keys, Top::largest(k))?;
        assert_eq!(runs(gpu, &values)?, [(9, 2), (3, k as u64 - 2)]);
        assert_eq!(gpu.download(&indices.slice(..4)?)?, [past - 4, past - 2, 0, 1]);
        assert_eq!(gpu.max(&indices.slice(2..)?)?, Some(k as u64 - 3));
    }
    Ok(())
}

fn too_little_memory_leaves_the_input(gpu: &Gpu) -> Result<()> {
    gpu.release_cached_memory()?;
    let mut keys = gpu.iota(0u64, gpu.stream().context().mem_get_info()?.0 / 14)?;
    assert_error!(gpu.sort_in_place(&mut keys, Descending), Error::OutOfMemory { .. });
    assert_eq!((gpu.argmin(&keys)?, gpu.argmax(&keys)?), (Some(0), Some(keys.len() - 1)));
    Ok(())
}

fn a_sort_repeats_on_a_busy_gpu(gpu: &Gpu) -> Result<()> {
    let keys = shuffled::<f32>(gpu, 1 << 24)?;
    let expected = order_of(&gpu.download(&keys)?, Descending);
    let negated = gpu.upload(&expected.iter().map(|i| i.wrapping_neg()).collect::<Vec<_>>())?;
    on_a_busy_gpu(gpu, || {
        for run in 0..50 {
            let sorted = gpu.argsort::<u32, _, _>(&keys, Descending)?;
            let (_, top) = gpu.top_k::<u32, _, _>(&keys, Top::largest(7 << (run % 20)))?;
            for indices in [sorted, top] {
                let differences = gpu.add(&indices, &negated.slice(..indices.len())?)?;
                assert_eq!(
                    gpu.download(&gpu.select(&differences, Is::Greater(0))?)?,
                    [0u32; 0],
                    "run {run}"
                );
            }
        }
        Ok(())
    })
}
