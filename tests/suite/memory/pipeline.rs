//! The streaming pipeline.

use crate::support::stand_in::driver;
use crate::support::*;
use std::io;
use warpwright::pipeline::{Sink, Source};

pub fn register(suite: &mut Suite) {
    on_each_type!(suite, each_element: reductions_have_the_resident_bits);
    on_both!(suite:
        a_sum_across_the_second_level_of_the_tree,
        each_kind_of_source_and_sink,
        maps,
        the_caller_s_own_work,
        bad_calls,
        a_failure_halfway_leaves_the_device_usable,
    );
    on_gpu!(suite: slow_work_does_not_let_chunks_overtake);
    alone_on_gpu!(suite: ten_times_the_budget);
    on_stand_in!(suite: more_than_the_gpu_holds);
}

const CHUNK_BYTES: usize = 64 << 10;
/// The least for three arrays. One array gets chunks of twice the least size.
const BUDGET: usize = 9 * CHUNK_BYTES;

fn reductions_have_the_resident_bits<T: Sample<Sum: Sample, Mean: Sample>, B: Backend>(
    device: &Device<B>,
) -> Result<()> {
    let chunk = CHUNK_BYTES / size_of::<T>();
    let (data, pipeline) =
        (numbers::<T>(1, 7 * chunk + 3), device.pipeline().with_budget(3 * CHUNK_BYTES));
    for len in [0, 1, chunk, chunk + 1, data.len()] {
        let (data, there) = (&data[..len], device.upload(&data[..len])?);
        assert_bits(&[pipeline.sum(data)?], &[device.sum(&there)?], len);
        assert_bits(pipeline.mean(data)?.as_slice(), device.mean(&there)?.as_slice(), len);
        assert_eq!(
            (pipeline.min(data)?, pipeline.max(data)?),
            (device.min(&there)?, device.max(&there)?)
        );
        assert_eq!(pipeline.argmin(data)?, device.argmin(&there)?);
        assert_eq!(pipeline.argmax(data)?, device.argmax(&there)?);
    }
    Ok(())
}

fn a_sum_across_the_second_level_of_the_tree<B: Backend>(device: &Device<B>) -> Result<()> {
    let data = numbers::<f32>(2, (9 << 20) + 77);
    let there = device.upload(&data)?;
    let resident = [device.sum(&there)?, device.dot(&there, &there)?];
    for pipeline in [device.pipeline(), device.pipeline().with_budget(BUDGET)] {
        assert_bits(
            &[pipeline.sum(&data)?, pipeline.dot(&data, &there)?],
            &resident,
            "sum and dot",
        );
    }
    Ok(())
}

fn each_kind_of_source_and_sink<B: Backend>(device: &Device<B>) -> Result<()> {
    let (data, pipeline) = (any_bits::<u32>(3, 100_003), device.pipeline().with_budget(BUDGET));
    let len = data.len();
    let (mut pinned, mut mapped) = (device.pinned(len)?, device.mapped(len + 1)?);
    let (mut resident, mut pageable) = (device.zeros(len)?, vec![0; len]);
    pipeline.cast_into::<u32, _>(&data, &mut pinned)?;
    pipeline.cast_into::<u32, _>(&pinned, mapped.slice_mut(1..)?)?;
    pipeline.cast_into::<u32, _>(mapped.slice(1..)?, &mut resident)?;
    pipeline.cast_into::<u32, _>(&resident, &mut pageable)?;

    let (mut file, mut copy) = (bytemuck::cast_slice::<u32, u8>(&pageable), Vec::<u32>::new());
    let source = Source::from_fn(len, |chunk: &mut [u32]| {
        io::Read::read_exact(&mut file, bytemuck::cast_slice_mut(chunk))
    });
    let sink = Sink::from_fn(len, |chunk: &[u32]| {
        copy.extend(chunk);
        Ok(())
    });
    pipeline.cast_into(source, sink)?;
    assert_same(&copy, &data, "after five trips");

    let (mut squares, mut sums) = (device.mapped(len)?, device.pinned(len)?);
    pipeline.square_into(&pinned, &mut squares)?;
    pipeline.add_into(&pinned, &squares, &mut sums)?;
    let expected: Vec<_> = data.iter().map(|&x| x.wrapping_mul(x).wrapping_add(x)).collect();
    assert_same(sums.as_slice()?, &expected, "with no copies");
    Ok(())
}

fn maps<B: Backend>(device: &Device<B>) -> Result<()> {
    let (chunk, pipeline) = (CHUNK_BYTES / 4, device.pipeline().with_budget(BUDGET));
    for len in
        [vec![0, 1, 10 * chunk + 7], around(&[chunk, 2 * chunk, 3 * chunk, 4 * chunk])].concat()
    {
        let (a, b, mut out) = (numbers::<f32>(4, len), numbers::<f32>(5, len), vec![9.0; len]);
        pipeline.add_into(&a, &b, &mut out)?;
        assert!(out.iter().copied().eq(a.iter().zip(&b).map(|(a, b)| a + b)), "{len}");
        pipeline.square_into(&a, &mut out)?;
        assert!(out.iter().copied().eq(a.iter().map(|a| a * a)), "{len}");
        let mut wide = vec![9.0; len];
        pipeline.cast_into(&a, &mut wide)?;
        assert!(wide.into_iter().eq(a.into_iter().map(f64::from)), "{len}");
    }
    Ok(())
}

fn the_caller_s_own_work<B: Backend>(device: &Device<B>) -> Result<()> {
    let (data, pipeline) = (vec![[1u8, 2, 3]; 100_000], device.pipeline().with_budget(BUDGET));
    let mut positions = vec![0u64; data.len()];
    pipeline.map_into(&data, &mut positions, |device, _, out, start| {
        device.iota_into(start as u64, out)
    })?;
    assert!(positions.into_iter().eq(0..100_000));

    let (mut copy, mut chunks) = (device.zeros(data.len())?, 0);
    pipeline.for_each(&data, |device, chunk, start| {
        chunks += 1;
        device.copy_into(&chunk, &mut copy.slice_mut(start..start + chunk.len())?)
    })?;
    assert!(chunks > 3 && device.download(&copy)? == data);
    Ok(())
}

fn bad_calls<B: Backend>(device: &Device<B>) -> Result<()> {
    let (three, four, mut out) = (vec![1f32; 3], vec![1f32; 4], vec![9f32; 4]);
    let pipeline = device.pipeline();
    assert_error!(pipeline.square_into(&three, &mut out), Error::LengthMismatch { .. });
    assert_error!(pipeline.add_into(&four, &three, &mut out), Error::LengthMismatch { .. });
    assert_error!(pipeline.add_into(&three, &three, &mut out), Error::LengthMismatch { .. });
    assert_error!(pipeline.dot(&three, &four), Error::LengthMismatch { .. });
    let cramped = pipeline.with_budget(6 * CHUNK_BYTES - 1);
    assert!(
        assert_error!(cramped.square_into(&four, &mut out), Error::BudgetTooSmall { .. })
            .contains("393216")
    );
    assert_eq!(out, [9.0; 4]);
    Ok(())
}

fn a_failure_halfway_leaves_the_device_usable<B: Backend>(device: &Device<B>) -> Result<()> {
    let (data, pipeline) = (vec![1u32; 200_000], device.pipeline().with_budget(BUDGET));
    let mut file = &bytemuck::cast_slice::<u32, u8>(&data)[..500_000];
    let short = Source::from_fn(data.len(), |chunk: &mut [u32]| {
        io::Read::read_exact(&mut file, bytemuck::cast_slice_mut(chunk))
    });
    assert_error!(pipeline.sum(short), Error::Io(_));
    let full = Sink::from_fn(data.len(), |_: &[u32]| Err(io::ErrorKind::StorageFull.into()));
    assert_error!(pipeline.square_into(&data, full), Error::Io(_));
    let own = pipeline
        .for_each(&data, |_, _, start| if start > 0 { anyhow::bail!("mine") } else { Ok(()) });
    assert_eq!(own.unwrap_err().to_string(), "mine");
    assert_eq!((pipeline.sum(&data)?, device.sum(&device.upload(&data)?)?), (200_000, 200_000));
    Ok(())
}

fn slow_work_does_not_let_chunks_overtake(gpu: &Gpu) -> Result<()> {
    let (mut input, mut out) = (gpu.pinned::<u32>(100_000)?, vec![0u32; 100_000]);
    gpu.iota_into(0, &mut input)?;
    gpu.pipeline().with_budget(BUDGET).map_into(&input, &mut out, |gpu, chunk, out, _| {
        delay(gpu)?;
        anyhow::Ok(gpu.copy_into(&chunk, out)?)
    })?;
    assert!(out.into_iter().eq(0..100_000));
    Ok(())
}

fn ten_times_the_budget(gpu: &Gpu) -> Result<()> {
    let budget = 12 << 20;
    let (data, pipeline) = (numbers::<f32>(6, 10 * budget / 4), gpu.pipeline().with_budget(budget));
    let mut squares = vec![0.0; data.len()];
    gpu.release_cached_memory()?;
    pipeline.square_into(&data, &mut squares)?;
    let cached = gpu.cached_memory();
    assert!(cached.scratch_bytes <= budget && cached.pinned_bytes <= budget, "{cached:?}");
    assert!(squares.into_iter().eq(data.iter().map(|x| x * x)));
    assert_bits(&[pipeline.sum(&data)?], &[gpu.sum(&gpu.upload(&data)?)?], "sum");
    Ok(())
}

fn more_than_the_gpu_holds() -> Result<()> {
    driver().machine.memory_bytes = BUDGET;
    let (gpu, data) = (Gpu::new(0)?, any_bits::<u32>(7, 5 * BUDGET));
    let mut copy = vec![0; data.len()];
    let pipeline = gpu.pipeline().with_budget(BUDGET);
    pipeline.map_into(&data, &mut copy, |gpu, chunk, out, _| gpu.copy_into(&chunk, out))?;
    assert!(copy == data);

    // Each chunk's upload, work and download are on three streams.
    let calls = driver().calls.clone();
    let copies = calls.iter().filter(|call| call.name == "cuMemcpyAsync");
    let streams: Vec<_> = copies.map(|call| call.arguments[3]).collect();
    assert!(streams[0] != streams[2] && streams[0] != 0 && streams[1] == 0 && streams[2] != 0);
    assert!(streams.chunks(3).all(|chunk| chunk == &streams[..3]));
    Ok(())
}
