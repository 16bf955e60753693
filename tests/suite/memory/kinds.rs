//! Pinned and mapped buffers, and foreign pointers.

use crate::support::stand_in::driver;
use crate::support::*;
use warpwright::cudarc::driver::{DevicePtr, DevicePtrMut};
use warpwright::memory::HostVisible;
use warpwright::{Buffer, View, ViewMut};

pub fn register(suite: &mut Suite) {
    on_both!(suite: primitives_take_host_memory, new_buffers_are_zeros);
    on_gpu!(suite: the_host_waits_for_the_gpu, a_pinned_block_is_not_reused_in_use, foreign_pointers);
    on_stand_in!(suite: the_pinned_pool_keeps_to_its_cap, the_host_gets_only_idle_memory);
}

const LEN: usize = 100_000;

/// Runs each family of primitives on buffers from `new`.
pub fn check_primitives<B: Backend, K: HostVisible>(
    device: &Device<B>,
    new: impl Fn(usize) -> warpwright::Result<Buffer<f32, B, K>>,
) -> Result<()> {
    let data = numbers::<f32>(1, LEN);
    let (resident, mut input, mut out) = (device.upload(&data)?, new(LEN)?, new(LEN)?);
    input.as_mut_slice()?.copy_from_slice(&data);
    assert_eq!(device.sum(&input.slice(1..)?)?, device.sum(&resident.slice(1..)?)?);
    assert_eq!(device.argmin(&input)?, device.argmin(&resident)?);
    device.add_into(&input, &resident, &mut out)?;
    device.max_into(&input, &mut out.slice_mut(..1)?)?;
    let mut expected: Vec<_> = data.iter().map(|x| x + x).collect();
    expected[0] = data.iter().copied().fold(f32::MIN, f32::max);
    assert_same(out.as_slice()?, &expected, "in place");
    assert_same(&device.download(&out)?, &expected, "downloaded");
    assert_eq!((device.sum(&new(0)?)?, new(0)?.as_slice()?.len()), (0.0, 0));
    Ok(())
}

/// Checks that the host neither reads too early nor writes under a reader.
pub fn check_host_waits<K: HostVisible>(gpu: &Gpu, mut buffer: Buffer<u32, Cuda, K>) -> Result<()> {
    let other = another_stream(gpu)?;
    other.fill_into(1, &mut buffer)?;
    other.square(&buffer)?;
    delay(&other)?;
    other.fill_into(3, &mut buffer)?;
    assert!(buffer.as_slice()?.iter().all(|&x| x == 3));

    delay(&other)?;
    let squares = other.square(&buffer)?;
    buffer.as_mut_slice()?.fill(0);
    assert_eq!(gpu.min(&squares)?, Some(9));
    Ok(())
}

fn primitives_take_host_memory<B: Backend>(device: &Device<B>) -> Result<()> {
    check_primitives(device, |len| device.pinned(len))?;
    check_primitives(device, |len| device.mapped(len))
}

fn new_buffers_are_zeros<B: Backend>(device: &Device<B>) -> Result<()> {
    for _ in 0..3 {
        let (mut pinned, mut mapped) = (device.pinned::<u8>(LEN)?, device.mapped::<u8>(LEN)?);
        assert!(pinned.as_slice()? == [0; LEN] && mapped.as_slice()? == [0; LEN]);
        device.fill_into(5, &mut pinned)?;
        device.fill_into(5, &mut mapped)?;
    }
    Ok(())
}

fn the_host_waits_for_the_gpu(gpu: &Gpu) -> Result<()> {
    check_host_waits(gpu, gpu.pinned(LEN)?)?;
    check_host_waits(gpu, gpu.mapped(LEN)?)
}

fn a_pinned_block_is_not_reused_in_use(gpu: &Gpu) -> Result<()> {
    let (mut pinned, mut copy) = (gpu.pinned::<u32>(LEN)?, gpu.zeros(LEN)?);
    pinned.as_mut_slice()?.fill(4);
    delay(gpu)?;
    gpu.copy_into(&pinned, &mut copy)?;
    drop(pinned);
    gpu.pinned::<u32>(LEN)?.as_mut_slice()?.fill(1);
    assert_eq!(gpu.min(&copy)?, Some(4));
    Ok(())
}

fn foreign_pointers(gpu: &Gpu) -> Result<()> {
    let stream = gpu.stream();
    let (input, mut out) = (stream.clone_htod(&[1i32, 2, 3])?, stream.alloc_zeros::<i32>(3)?);
    let (from, to) = (input.device_ptr(stream).0, out.device_ptr_mut(stream).0);
    // SAFETY: the stream and both slices outlive the work, which is all on that stream.
    unsafe {
        let foreign = Gpu::on_raw_stream(0, stream.cu_stream().cast())?;
        foreign.square_into(
            &View::<i32>::from_raw_parts(from, 3).slice(1..)?,
            &mut ViewMut::from_raw_parts(to, 2),
        )?;
        assert_eq!(foreign.sum(&View::<i32>::from_raw_parts(0, 0))?, 0);
    }
    // The views freed nothing.
    assert_eq!([stream.clone_dtoh(&input)?, stream.clone_dtoh(&out)?], [[1, 2, 3], [4, 9, 0]]);
    Ok(())
}

fn the_pinned_pool_keeps_to_its_cap() -> Result<()> {
    const MIB: usize = 1 << 20;
    let gpu = Gpu::new(0)?;
    let locked = || driver().blocks.values().map(|block| block.bytes).sum::<usize>();
    gpu.set_pinned_cache_cap(10 * MIB);
    drop([
        gpu.pinned::<u8>(4 * MIB)?,
        gpu.pinned(4 * MIB)?,
        gpu.pinned(4 * MIB)?,
        gpu.pinned(11 * MIB)?,
    ]);
    assert_eq!((gpu.cached_memory().pinned_bytes, locked()), (8 * MIB, 8 * MIB));

    let reused = gpu.pinned::<u8>(3 * MIB)?;
    assert_eq!((gpu.cached_memory().pinned_bytes, locked()), (4 * MIB, 8 * MIB));
    drop((reused, gpu.mapped::<u8>(MIB)?));
    gpu.set_pinned_cache_cap(4 * MIB);
    assert_eq!(locked(), 4 * MIB);
    gpu.release_cached_memory()?;
    assert_eq!(locked(), 0);

    // Write-combined memory would read back a hundred times slower.
    let calls = driver().calls.clone();
    assert!(
        calls
            .iter()
            .filter(|call| call.name == "cuMemHostAlloc")
            .all(|call| call.arguments[2] & 4 == 0)
    );
    Ok(())
}

fn the_host_gets_only_idle_memory() -> Result<()> {
    fn check<K: HostVisible>(gpu: &Gpu, mut buffer: Buffer<u32, Cuda, K>) -> Result<()> {
        let address = buffer.as_slice()?.as_ptr().addr();
        gpu.fill_into(1, &mut buffer)?;
        assert!(!driver().is_idle(address));
        buffer.as_slice()?;
        assert!(driver().is_idle(address));
        gpu.square(&buffer)?;
        buffer.as_mut_slice()?;
        assert!(driver().is_idle(address));
        gpu.square(&buffer)?;
        Ok(())
    }
    let gpu = Gpu::new(0)?;
    check(&gpu, gpu.pinned(LEN)?)?;
    check(&gpu, gpu.mapped(LEN)?)?;
    check(&gpu, gpu.managed(LEN)?)
}
