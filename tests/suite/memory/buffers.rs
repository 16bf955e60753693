//! Buffers, views and transfers.

use crate::support::*;
use std::ops::Bound;

pub fn register(suite: &mut Suite) {
    on_both!(suite: views_are_reinterpreted);
    on_gpu!(suite: a_cudarc_slice_keeps_its_alignment);
    on_both!(suite: round_trips, views, impossible_sizes, mismatched_copies_write_nothing);
    on_cpu!(suite: host_slices_are_buffers);
}

fn round_trips<B: Backend>(device: &Device<B>) -> Result<()> {
    let stage = (8 << 20) / 8;
    let data = any_bits::<u64>(1, 3 * stage + 1);
    for len in [vec![0, 1, 40_000, data.len()], around(&[stage, 2 * stage])].concat() {
        assert!(device.download(&device.upload(&data[..len])?)? == data[..len], "{len}");
    }
    let triples = [[1u8, 2, 3], [4, 5, 6]];
    assert_eq!(device.download(&device.upload(&triples)?)?, triples);
    drop(device.fill(u32::MAX, 15)?);
    assert_eq!(device.download(&device.zeros::<[u32; 3]>(5)?)?, [[0; 3]; 5]);
    Ok(())
}

#[allow(clippy::reversed_empty_ranges)]
fn views<B: Backend>(device: &Device<B>) -> Result<()> {
    let mut buffer = device.iota(0u16, 10)?;
    assert_eq!(device.download(&buffer.slice(2..)?.slice(1..=3)?)?, [3, 4, 5]);
    assert_eq!(device.download(&buffer.slice((Bound::Excluded(7), Bound::Unbounded))?)?, [8, 9]);
    assert!(buffer.slice(10..)?.is_empty());
    device.copy_into(&device.fill(77, 2)?, &mut buffer.slice_mut(4..)?.slice_mut(1..3)?)?;
    assert_eq!(device.download(&buffer)?, [0, 1, 2, 3, 4, 77, 77, 7, 8, 9]);

    let message = assert_error!(buffer.slice(4..11), Error::OutOfRange { .. });
    assert_eq!(message, "the range 4..11 does not lie within 10 elements");
    assert_error!(buffer.slice_mut(5..4), Error::OutOfRange { .. });
    assert_error!(buffer.slice(..=usize::MAX), Error::OutOfRange { .. });
    Ok(())
}

fn impossible_sizes<B: Backend>(device: &Device<B>) -> Result<()> {
    // The first wraps to 8 bytes.
    for len in [(1 << 61) + 1, usize::MAX, 1 << 55] {
        assert_error!(device.zeros::<u64>(len), Error::OutOfMemory { .. });
    }
    assert_eq!(device.sum(&device.iota(1u8, 4)?)?, 10);
    Ok(())
}

fn mismatched_copies_write_nothing<B: Backend>(device: &Device<B>) -> Result<()> {
    let (four, mut hundred, mut host) = (device.iota(1u32, 4)?, device.zeros(100)?, [0; 100]);
    assert_error!(device.download_into(&four, &mut host), Error::LengthMismatch { .. });
    assert_error!(device.upload_into(&[1, 2], &mut hundred), Error::LengthMismatch { .. });
    assert_error!(device.copy_into(&four, &mut hundred), Error::LengthMismatch { .. });
    assert_eq!((device.download(&hundred)?, host), (vec![0; 100], [0; 100]));
    Ok(())
}

fn host_slices_are_buffers(cpu: &Cpu) -> Result<()> {
    let mut out = vec![0; 5];
    cpu.add_into(&[1, 2, 3], &vec![10, 20, 30], &mut out[1..4])?;
    assert_eq!((cpu.sum(&out[..0])?, out), (0i64, vec![0i32, 11, 22, 33, 0]));
    Ok(())
}

fn views_are_reinterpreted<B: Backend>(device: &Device<B>) -> Result<()> {
    let mut bytes = device.iota(0u8, 12)?;
    assert_eq!(device.download(&bytes.slice(4..8)?.reinterpret::<u32>()?)?, [0x0706_0504]);
    device.fill_into(-2i16, &mut bytes.slice_mut(..2)?.reinterpret()?)?;
    assert_eq!(device.download(&bytes.slice(..3)?)?, [0xfe, 0xff, 2]);

    let cannot = |view: warpwright::Result<warpwright::View<u32, B>>| {
        assert_error!(view, Error::CannotReinterpret { .. })
    };
    assert!(cannot(bytes.slice(..6)?.reinterpret()).contains("whole number"));
    assert!(cannot(bytes.slice(2..6)?.reinterpret()).contains("alignment"));
    Ok(())
}

/// We cannot see where one of cudarc's views starts.
fn a_cudarc_slice_keeps_its_alignment(gpu: &Gpu) -> Result<()> {
    use warpwright::Input;
    let slice = gpu.stream().clone_htod(&[1u16, 2, 3])?;
    assert_eq!(gpu.download(&slice.view().reinterpret::<u8>()?)?, [1, 0, 2, 0, 3, 0]);
    assert_error!(slice.slice(1..).view().reinterpret::<u32>(), Error::CannotReinterpret { .. });
    Ok(())
}
