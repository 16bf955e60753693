//! The caller's own streams, slices and contexts.

use crate::support::stand_in::driver;
use crate::support::*;
use warpwright::cudarc::driver::{CudaContext, CudaSlice, CudaStream, DevicePtr, result, sys};

pub fn register(suite: &mut Suite) {
    on_gpu!(suite:
        cudarc_slices_and_views,
        a_buffer_becomes_a_slice,
        a_download_waits_for_another_stream,
        a_write_waits_for_every_reader,
        a_free_waits_for_another_stream,
        a_slice_of_another_stream_is_ordered,
        scratch_is_not_shared_between_busy_streams,
    );
    alone_on_gpu!(suite: a_second_context, a_warm_call_gets_no_new_memory);
    on_stand_in!(suite: the_applications_streams_wait_for_ours);
}

const LEN: usize = 100_000;

fn cudarc_slices_and_views(gpu: &Gpu) -> Result<()> {
    let context = gpu.stream().context();
    for stream in [gpu.stream().clone(), context.default_stream(), context.per_thread_stream()] {
        let gpu = Gpu::on_stream(stream.clone())?;
        let input = stream.clone_htod(&[1f32, 2.0, 3.0, 4.0, 5.0])?;
        let mut out = stream.alloc_zeros::<f32>(5)?;
        gpu.square_into(&input.slice(1..4), &mut out.slice_mut(2..))?;
        gpu.sum_into(&input, &mut out.slice_mut(..1))?;
        assert_eq!(stream.clone_dtoh(&out)?, [15.0, 0.0, 4.0, 9.0, 16.0]);
        assert_eq!(gpu.max(&out.slice_mut(1..4))?, Some(9.0));
        assert_eq!((gpu.sum(&input.slice(5..))?, gpu.sum(&stream.null::<u8>()?)?), (0.0, 0));
    }
    Ok(())
}

fn a_buffer_becomes_a_slice(gpu: &Gpu) -> Result<()> {
    let (other, mut buffer) = (another_stream(gpu)?, gpu.zeros::<u32>(LEN)?);
    delay(&other)?;
    other.fill_into(7, &mut buffer)?;
    let slice = buffer.into_cuda_slice()?;
    assert_eq!(another_stream(gpu)?.stream().clone_dtoh(&slice)?, vec![7; LEN]);
    assert!(gpu.zeros::<u32>(0)?.into_cuda_slice()?.is_empty());
    Ok(gpu.stream().context().check_err()?)
}

fn a_download_waits_for_another_stream(gpu: &Gpu) -> Result<()> {
    let (slow, mut buffer) = (another_stream(gpu)?, gpu.fill(1u32, LEN)?);
    delay(&slow)?;
    slow.fill_into(2, &mut buffer)?;
    assert_eq!(gpu.download(&buffer)?, vec![2; LEN]);
    Ok(())
}

fn a_write_waits_for_every_reader(gpu: &Gpu) -> Result<()> {
    let (slow, quick, mut buffer) =
        (another_stream(gpu)?, another_stream(gpu)?, gpu.fill(3u32, LEN)?);
    gpu.square(&buffer)?;
    delay(&slow)?;
    let (late, early) = (slow.square(&buffer)?, quick.square(&buffer)?);
    gpu.fill_into(0, &mut buffer)?;
    assert_eq!([gpu.download(&late)?, gpu.download(&early)?], [vec![9; LEN], vec![9; LEN]]);
    Ok(())
}

fn a_free_waits_for_another_stream(gpu: &Gpu) -> Result<()> {
    let (slow, buffer) = (another_stream(gpu)?, gpu.fill(3u32, LEN)?);
    gpu.square(&buffer)?;
    delay(&slow)?;
    let squares = slow.square(&buffer)?;
    drop(buffer);
    let _successors = [gpu.fill(0u32, LEN)?, gpu.fill(0u32, LEN)?];
    assert_eq!(gpu.download(&squares)?, vec![9; LEN]);
    Ok(())
}

/// As in candle, cudarc itself tracks nothing here.
fn a_slice_of_another_stream_is_ordered(gpu: &Gpu) -> Result<()> {
    let stream = CudaContext::new(0)?.per_thread_stream();
    let home = with_test_kernels(Gpu::on_stream(stream.clone())?);
    let mut slice = stream.alloc_zeros::<u32>(LEN)?;
    delay(&home)?;
    home.fill_into(3, &mut slice)?;
    assert_eq!(gpu.sum(&slice)?, 3 * LEN as u64);

    gpu.square(&slice)?;
    delay(gpu)?;
    let squares = gpu.square(&slice)?;
    stream.memset_zeros(&mut slice)?;
    drop(slice);
    assert_eq!(gpu.download(&squares)?, vec![9; LEN]);
    Ok(())
}

/// cudarc keeps its mode in each `CudaContext` object, and these `Gpu`s have another than the slices do.
fn the_applications_streams_wait_for_ours() -> Result<()> {
    let waits = |stream: &CudaStream, slice: &CudaSlice<u32>| {
        let (address, _guard) = slice.device_ptr(stream);
        driver().is_ordered(stream.cu_stream().addr(), address as usize)
    };
    let context = CudaContext::new(0)?;
    let [home, other, foreign] =
        [context.new_stream()?, context.new_stream()?, context.new_stream()?];
    // SAFETY: the stream outlives the `Gpu` and its buffers.
    for gpu in [Gpu::new(0)?, unsafe { Gpu::on_raw_stream(0, foreign.cu_stream().cast()) }?] {
        let (input, mut out) = (home.alloc_zeros::<u32>(4)?, home.alloc_zeros::<u32>(4)?);
        gpu.copy_into(&input, &mut out)?;
        assert!(waits(&other, &out));

        // We wait for a use on a third stream. The stand-in notes it if the free does not wait for us.
        other.memcpy_dtod(&input, &mut out)?;
        gpu.fill_into(1, &mut out)?;
        assert!(waits(&other, &out));

        let result = gpu.fill(1u32, 4)?.into_cuda_slice()?;
        assert!(waits(&other, &result));
        other.memcpy_dtod(&result, &mut out)?;
    }
    Ok(context.check_err()?)
}

fn scratch_is_not_shared_between_busy_streams(gpu: &Gpu) -> Result<()> {
    let streams = [another_stream(gpu)?, another_stream(gpu)?, another_stream(gpu)?];
    let inputs = [gpu.fill(1u32, 10 * LEN)?, gpu.fill(2, 10 * LEN)?, gpu.fill(3, 10 * LEN)?];
    let mut sums = [gpu.zeros(50)?, gpu.zeros(50)?, gpu.zeros(50)?];
    gpu.sum(&inputs[0])?;
    streams.iter().try_for_each(delay)?;
    for turn in 0..50 {
        for i in 0..3 {
            streams[i].sum_into(&inputs[i], &mut sums[i].slice_mut(turn..=turn)?)?;
        }
    }
    for (sums, value) in sums.iter().zip(1..) {
        assert_eq!(gpu.download(sums)?, [value * 10 * LEN as u64; 50]);
    }
    Ok(())
}

/// cudarc has a call for this only beside some toolkits.
fn new_context() -> Result<std::sync::Arc<CudaContext>> {
    type Create = unsafe extern "system" fn(*mut sys::CUcontext, u32, i32) -> u32;
    let (device, mut context) = (result::device::get(0)?, std::ptr::null_mut());
    // SAFETY: this is the signature in `cuda.h`, and cudarc becomes the context's only owner.
    unsafe {
        let driver =
            libloading::Library::new(if cfg!(windows) { "nvcuda" } else { "libcuda.so.1" })?;
        assert_eq!(driver.get::<Create>("cuCtxCreate_v2")?(&raw mut context, 0, device), 0);
        Ok(CudaContext::from_raw_context(0, device, context)?)
    }
}

fn a_second_context(gpu: &Gpu) -> Result<()> {
    let mut ours = gpu.iota(1u32, LEN)?;
    // The second may get the handle of the first.
    for _ in 0..2 {
        let stream = new_context()?.default_stream();
        let (second, slice) = (Gpu::on_stream(stream.clone())?, stream.alloc_zeros::<u32>(LEN)?);
        let current = result::ctx::get_current()?;
        assert_error!(gpu.sum(&slice), Error::OtherContext);
        assert_error!(gpu.square_into(&second.zeros::<u32>(LEN)?, &mut ours), Error::OtherContext);
        assert_eq!(Gpu::new(0)?.max(&ours)?, Some(LEN as u32));
        assert_eq!(result::ctx::get_current()?, current);
        // Its scratch is large, and so outlives the context.
        let sorted = second.sort(&second.fill(2u32, LEN)?, warpwright::Order::Ascending)?;
        assert_eq!(second.sum(&sorted)?, 2 * LEN as u64);
    }
    Ok(())
}

fn a_warm_call_gets_no_new_memory(gpu: &Gpu) -> Result<()> {
    let (input, mut out) = (gpu.fill(1f32, 10 * LEN)?, gpu.zeros(1)?);
    gpu.release_cached_memory()?;
    // The delay has a buffer of its own, which the warm cache must hold too.
    delay(gpu)?;
    gpu.sum(&input)?;
    let warm = gpu.cached_memory();
    assert!(warm.scratch_bytes > 0 && warm.pinned_bytes > 0);
    delay(gpu)?;
    for _ in 0..100 {
        Gpu::on_stream(gpu.stream().clone())?.sum_into(&input, &mut out)?;
    }
    assert_eq!((gpu.sum(&input)?, gpu.cached_memory()), (1e6, warm));
    gpu.release_cached_memory()?;
    assert_eq!(gpu.cached_memory(), Default::default());
    Ok(())
}
