//! `gather` and `scatter`, and how bad data is reported.

use crate::runtime::graphs::capture;
use crate::support::*;
use warpwright::memory::Pinned;
use warpwright::{Buffer, CountedView, Fault, Index};

pub fn register(suite: &mut Suite) {
    on_each_type!(suite, each_width: gathers_and_scatters, indices_out_of_range);
    on_both!(suite: mismatched_lengths, counted_threads_take_several_turns);
    if !is_sanitized() {
        on_both!(suite: large_scatters_take_windows);
    }
    on_cpu!(suite: the_last_source_wins_under_many_seeds);
    on_gpu!(suite: a_fault_reaches_its_own_stream_once);
    alone_on_gpu!(suite: a_fault_in_a_graph_is_reported_at_each_replay);
}

fn check<T: Sample, I: Index + Sample, B: Backend>(
    device: &Device<B>,
    len: usize,
    places: usize,
    offset: usize,
) -> Result<()> {
    let mut random = Random(len as u64);
    let indices: Vec<_> = (0..offset + len).map(|_| random.below(places)).collect();
    let there = device.upload(&indices.iter().map(|&i| I::of(i as f64)).collect::<Vec<_>>())?;
    let (indices, there) = (&indices[offset..], there.slice(offset..)?);

    let source = any_bits::<T>(1, places);
    let gathered = written(device, offset, len, |out| {
        device.gather_into(&device.upload(&source)?, &there, out)
    })?;
    assert_bits(
        &gathered,
        &indices.iter().map(|&i| source[i]).collect::<Vec<_>>(),
        ("gather", len),
    );

    let (values, mut expected) = (any_bits::<T>(2, len), source.clone());
    indices.iter().zip(&values).for_each(|(&i, &value)| expected[i] = value);
    let scattered = written(device, offset, places, |out| {
        device.upload_into(&source, out)?;
        device.scatter_into(&device.upload(&values)?, &there, out)
    })?;
    assert_bits(&scattered, &expected, ("scatter", len));
    Ok(())
}

fn gathers_and_scatters<T: Sample, B: Backend>(device: &Device<B>) -> Result<()> {
    let cases = [
        (0, 0, 0),
        (0, 5, 0),
        (1, 1, 1),
        (255, 1000, 0),
        (257, 3, 3),
        // Up to four places for each source, the places collect their values.
        (300, 1200, 1),
        (300, 1201, 1),
        (4097, 1, 0),
        (9000, 5000, 1),
    ];
    for (len, places, offset) in thinned(cases) {
        check::<T, u32, B>(device, len, places, offset)?;
        check::<T, i32, B>(device, len, places, offset)?;
        check::<T, u64, B>(device, len, places, offset)?;
        check::<T, i64, B>(device, len, places, offset)?;
    }
    Ok(())
}

fn indices_out_of_range<T: Sample, B: Backend>(device: &Device<B>) -> Result<()> {
    fn check<T: Sample, I: Index + Sample, B: Backend>(device: &Device<B>, bad: I) -> Result<()> {
        let (data, mut indices) = (device.fill(T::of(1.0), 100)?, vec![I::of(99.0); 100]);
        indices[77] = bad;
        let indices = device.upload(&indices)?;
        let is_reported = |outcome: warpwright::Result<()>| {
            assert_error!(
                outcome.and_then(|()| device.synchronize()),
                Error::BadData(Fault::IndexOutOfRange)
            );
            Ok(())
        };
        written(device, 20, 100, |out| is_reported(device.gather_into(&data, &indices, out)))?;
        written(device, 20, 100, |out| is_reported(device.scatter_into(&data, &indices, out)))?;
        is_reported(device.gather(&data.slice(..0)?, &indices.slice(..1)?).map(drop))?;
        // The device and the scratch are as good as new.
        assert_eq!(
            device.download(&device.scatter(&data.slice(..1)?, &indices.slice(..1)?, 100)?)?[99],
            T::of(1.0)
        );
        Ok(())
    }
    check::<T, _, B>(device, 100u32)?;
    check::<T, _, B>(device, -1i32)?;
    check::<T, _, B>(device, 1u64 << 32)?;
    check::<T, _, B>(device, i64::MIN)
}

/// A launch for a count has a limit on its blocks.
fn counted_threads_take_several_turns<B: Backend>(device: &Device<B>) -> Result<()> {
    let len = if is_sanitized() { 3000 } else { 70_001 };
    let (values, counted) = (any_bits::<u64>(3, len), len - 777);
    let indices: Vec<_> = (0..len).map(|i| (i * i % len) as u32).collect();
    let (value_buffer, index_buffer) = (device.upload(&values)?, device.upload(&indices)?);
    let count = device.fill(counted as u64, 1)?;
    let some_indices = CountedView::new(&index_buffer, &count)?;
    let then_sevens = |element: &dyn Fn(usize) -> u64| {
        (0..len).map(|i| if i < counted { element(i) } else { 7 }).collect::<Vec<_>>()
    };

    let mut out = device.fill(7u64, len)?;
    device.gather_into(&value_buffer, &some_indices, &mut out)?;
    assert_bits(&device.download(&out)?, &then_sevens(&|i| values[indices[i] as usize]), "gather");
    device.add_into(&CountedView::new(&value_buffer, &count)?, &value_buffer, &mut out)?;
    assert_bits(&device.download(&out)?, &then_sevens(&|i| values[i].wrapping_mul(2)), "add");

    let mut expected = vec![0; len];
    (0..counted).for_each(|i| expected[indices[i] as usize] = values[i]);
    let scattered = device.scatter(&value_buffer, &some_indices, len)?;
    assert_bits(&device.download(&scattered)?, &expected, "scatter");
    Ok(())
}

/// An output of more than 7,500,000 places is cut into windows.
fn large_scatters_take_windows<B: Backend>(device: &Device<B>) -> Result<()> {
    check::<u32, i32, B>(device, 1_900_000, 7_500_001, 1)
}

fn mismatched_lengths<B: Backend>(device: &Device<B>) -> Result<()> {
    let (three, four, mut out) =
        (device.zeros::<u32>(3)?, device.zeros::<u32>(4)?, device.zeros(4)?);
    assert_error!(device.gather_into(&four, &three, &mut out), Error::LengthMismatch { .. });
    assert_error!(device.scatter_into(&four, &three, &mut out), Error::LengthMismatch { .. });
    Ok(())
}

fn the_last_source_wins_under_many_seeds(_: &Cpu) -> Result<()> {
    (0..20).try_for_each(|seed| check::<u32, u32, _>(&seeded(seed), 1500, 7, 0))
}

fn a_fault_reaches_its_own_stream_once(gpu: &Gpu) -> Result<()> {
    let (other, data) = (another_stream(gpu)?, gpu.iota(1u32, 4)?);
    let mut on_host = gpu.pinned(4)?;
    type Wait<'a> = &'a dyn Fn(&Buffer<u32, Cuda, Pinned>) -> warpwright::Result<()>;
    let waits: [Wait; 4] = [
        &|_| gpu.synchronize(),
        &|_| gpu.sum(&data).map(drop),
        &|_| gpu.download(&data).map(drop),
        &|on_host| on_host.as_slice().map(drop),
    ];
    for wait in waits {
        delay(gpu)?;
        gpu.gather_into(&data, &data, &mut on_host)?;
        gpu.stream().synchronize()?;
        assert_eq!(other.download(&other.gather(&data, &data.slice(..1)?)?)?, [2]);
        assert_error!(wait(&on_host), Error::BadData(Fault::IndexOutOfRange));
        wait(&on_host)?;
    }
    Ok(())
}

fn a_fault_in_a_graph_is_reported_at_each_replay(gpu: &Gpu) -> Result<()> {
    let (data, mut index, mut out) = (gpu.iota(10u32, 4)?, gpu.zeros::<u32>(1)?, gpu.zeros(1)?);
    let graph = capture(gpu, || Ok(gpu.gather_into(&data, &index, &mut out)?))?;
    for value in [4, 2, 9, 3] {
        gpu.fill_into(value, &mut index)?;
        graph.launch()?;
        assert_eq!(gpu.download(&out).ok(), (value < 4).then(|| vec![10 + value]));
    }
    Ok(())
}
