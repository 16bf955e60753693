//! A Tile kernel, a SIMT kernel and a primitive take turns on one stream and one buffer, with no copy and no wait between.
//!
//! It is done twice: with the stream and the buffer from cutile, and with both from Warpwright.

use anyhow::{Result, ensure};
use cuda_core::{Context, Stream};
use cutile::prelude::*;
use warpwright::cudarc::driver::{CudaContext, DevicePtr};
use warpwright::{Gpu, LaunchConfig, ViewMut, op};

const LEN: usize = 1 << 20;
const TILE: usize = 256;

#[cutile::module]
mod tiles {
    use cutile::core::*;

    /// Replaces each element `x` with `scale * x + shift`.
    #[cutile::entry()]
    fn rescale<const TILE: i32>(data: &mut Tensor<f32, { [TILE] }>, scale: f32, shift: f32) {
        let x = data.load();
        data.store(scale.broadcast(data.shape()) * x + shift.broadcast(data.shape()));
    }
}

fn main() -> Result<()> {
    check("cutile's stream and tensor", &on_cutiles_stream()?)?;
    check("Warpwright's stream and buffer", &on_our_stream()?)
}

fn on_cutiles_stream() -> Result<Vec<f32>> {
    let stream = Context::new(0)?.new_stream()?;
    let mut tensor = api::ones::<f32>(&[LEN]).sync_on(&stream)?;
    // SAFETY: cutile works in the primary context. Its stream outlives `gpu`, and the tensor is not freed before the wait.
    let (gpu, mut view) = unsafe {
        let gpu = Gpu::on_raw_stream(0, stream.cu_stream().cast())?;
        (gpu, ViewMut::from_raw_parts(tensor.device_pointer().cu_deviceptr(), LEN))
    };
    // SAFETY: both name the same stream, and the same elements.
    unsafe { take_turns(&beside_kernels::with_kernels(gpu), &mut view, &stream, &mut tensor) }
}

fn on_our_stream() -> Result<Vec<f32>> {
    let gpu = beside_kernels::with_kernels(Gpu::on_stream(CudaContext::new(0)?.new_stream()?)?);
    let slice = gpu.upload(&vec![1f32; LEN])?.into_cuda_slice()?;
    let (context, (address, _in_use)) = (Context::new(0)?, slice.device_ptr(gpu.stream()));
    // SAFETY: both libraries work in the primary context. `gpu` and `slice` keep the stream and the memory until the
    // wait, and cutile frees nothing that it has borrowed.
    unsafe {
        let stream = Stream::borrow_raw(gpu.stream().cu_stream().cast(), &context);
        let mut tensor = Tensor::borrow_raw_parts(address, context, vec![LEN as i32], vec![1]);
        take_turns(&gpu, &mut ViewMut::from_raw_parts(address, LEN), &stream, &mut tensor)
    }
}

/// Enqueues four steps, and waits only for the result.
///
/// # Safety
/// `gpu` works on `stream`, and `view` has the elements of `tensor`. The stream is all that orders the steps.
unsafe fn take_turns(
    gpu: &Gpu,
    view: &mut ViewMut<f32>,
    stream: &Arc<Stream>,
    tensor: &mut Tensor<f32>,
) -> Result<Vec<f32>> {
    // SAFETY: the caller keeps the tensor alive, and each other use of it is on this stream.
    let mut in_tiles = |scale, shift| unsafe {
        tiles::rescale((&mut *tensor).partition([TILE]), scale, shift).async_on(stream).map(drop)
    };
    in_tiles(2.0, 1.0)?;
    beside_kernels::rescale(gpu, LaunchConfig::covering(LEN, 256), view, 3.0, -5.0)?;
    gpu.inclusive_scan_in_place(view, op::Sum)?;
    in_tiles(0.5, 7.0)?;
    Ok(gpu.download(view)?)
}

/// The steps make ones into threes, then fours, then their running sums, which are halved and raised by 7.
fn check(owner: &str, found: &[f32]) -> Result<()> {
    ensure!(
        found.iter().copied().eq((1..=LEN).map(|i| 2.0 * i as f32 + 7.0)),
        "the result is wrong on {owner}"
    );
    println!("All {LEN} elements are right on {owner}");
    Ok(())
}

/// cutile compiles a kernel at its first launch, so a build alone would not find a fault in it.
#[test]
fn the_tile_kernel_compiles() -> Result<()> {
    let compiler =
        cutile::compile_api::KernelCompiler::new(tiles::__module_ast_self, "tiles", "rescale");
    let compiler =
        compiler.generics(vec![TILE.to_string()]).strides(&[("data", &[1])]).target("sm_90");
    assert!(compiler.compile()?.ir_text().contains("mulf"));
    Ok(())
}
