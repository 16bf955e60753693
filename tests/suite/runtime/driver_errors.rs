//! Machines that cannot run our kernels each get an error that says what to do.

use crate::support::stand_in::{driver, library_path};
use crate::support::*;
use warpwright::DriverInfo;

pub fn register(suite: &mut Suite) {
    on_stand_in!(suite:
        no_driver,
        an_old_driver,
        a_driver_that_cannot_start,
        no_gpu,
        an_old_gpu,
        no_memory,
        ptx_that_the_driver_refuses,
    );
}

#[track_caller]
fn assert_says(message: String, parts: [&str; 2]) {
    assert!(parts.iter().all(|part| message.contains(part)), "{message}");
}

/// A file that is no library hides any real driver further along the path.
fn no_driver() -> Result<()> {
    let (path, aside) = (library_path(), library_path().with_extension("aside"));
    std::fs::rename(&path, &aside)?;
    std::fs::write(&path, "")?;
    let message = assert_error!(Gpu::new(0), Error::NoDriver { .. });
    assert_says(message, ["libcuda.so.1", "Install NVIDIA driver 525"]);
    assert_error!(DriverInfo::query(), Error::NoDriver { .. });
    Ok(std::fs::rename(aside, path)?)
}

fn an_old_driver() -> Result<()> {
    driver().machine.version = 11_080;
    assert_says(assert_error!(Gpu::new(0), Error::OldDriver { .. }), ["CUDA 11.8", "driver 525"]);
    Ok(())
}

fn a_driver_that_cannot_start() -> Result<()> {
    for (code, cause) in [(34, "stub"), (803, "error 803"), (123_456, "error 123456")] {
        driver().machine.init_code = code;
        assert_says(assert_error!(Gpu::new(0), Error::NoDriver { .. }), [cause, "Install"]);
    }
    Ok(())
}

fn no_gpu() -> Result<()> {
    assert_says(assert_error!(Gpu::new(3), Error::NoGpu { .. }), ["no GPU 3", "sees 1"]);
    assert_error!(Gpu::new(1 << 32), Error::NoGpu { .. });
    driver().machine.init_code = 100;
    assert_says(
        assert_error!(Gpu::new(0), Error::NoGpu { .. }),
        ["sees 0", "CUDA_VISIBLE_DEVICES"],
    );
    assert!(DriverInfo::query()?.gpus.is_empty());
    Ok(())
}

fn an_old_gpu() -> Result<()> {
    driver().machine.compute_capability = (7, 5);
    let message = assert_error!(Gpu::new(0), Error::OldGpu { .. });
    assert_says(message, ["Stand-in GPU has compute capability 7.5", "8.0"]);
    Ok(())
}

fn no_memory() -> Result<()> {
    driver().machine.memory_bytes = 0;
    assert_says(
        assert_error!(Gpu::new(0), Error::NoRoomForContext { .. }),
        ["GPU 0", "nvidia-smi"],
    );

    driver().machine.memory_bytes = 1 << 20;
    let gpu = Gpu::new(0)?;
    let input = gpu.upload(&vec![7u32; 1 << 18])?;
    assert_says(
        assert_error!(gpu.square(&input), Error::OutOfMemory { .. }),
        ["1048576 bytes", "Free some"],
    );
    let launches = || driver().calls.iter().filter(|call| call.name == "cuLaunchKernelEx").count();
    assert_error!(gpu.sum(&input), Error::OutOfMemory { .. });
    assert_eq!((launches(), gpu.download(&input)?), (0, vec![7; 1 << 18]));

    // Cached scratch makes way for a buffer.
    gpu.sum(&{ input }.slice(..1)?)?;
    gpu.sum(&gpu.zeros::<u32>(1 << 17)?)?;
    assert!(gpu.cached_memory().scratch_bytes > 0);
    gpu.zeros::<u8>(1 << 20)?;
    Ok(())
}

fn ptx_that_the_driver_refuses() -> Result<()> {
    let gpu = Gpu::new(0)?;
    driver().machine.jit_failure = Some((218, "line 7: no such instruction"));
    assert_says(assert_error!(gpu.fill(1u8, 1), Error::Jit { .. }), ["`fill_u8`", "line 7"]);
    driver().machine.jit_failure = Some((221, ""));
    assert_says(
        assert_error!(gpu.fill(1u8, 1), Error::Jit { .. }),
        ["221", "libnvidia-ptxjitcompiler"],
    );
    driver().machine.jit_failure = None;
    gpu.fill(1u8, 1)?;
    Ok(())
}
