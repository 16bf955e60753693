//! Every test runs on the CPU, and with the `cuda` feature on GPU 0 too.

mod gradients;
mod primitives;
mod sampler;

use candle_core::{DType, Device, Result, Tensor};
use std::fmt::Debug;
use std::sync::{Mutex, PoisonError};

/// Runs a test on each device. A GPU is tried on candle's default stream and on a stream of its own.
fn on_each_device(test: impl Fn(&Device) -> Result<()>) -> Result<()> {
    test(&Device::Cpu)?;
    if cfg!(feature = "cuda") {
        // Bad data is reported to whichever call on the GPU comes next, so the tests take turns.
        static TURN: Mutex<()> = Mutex::new(());
        let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
        for gpu in [Device::new_cuda(0)?, Device::new_cuda_with_stream(0)?] {
            test(&gpu)?;
            warpwright_candle::synchronize(&gpu)?;
        }
    }
    Ok(())
}

/// Whole numbers below `limit`, in no order, on the CPU.
fn scrambled(dims: &[usize], limit: u64) -> Result<Tensor> {
    let number =
        |index: u64| ((index + 1).pow(2).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 32) % limit;
    let numbers = (0..dims.iter().product::<usize>() as u64).map(|index| number(index) as f32);
    Tensor::from_vec(numbers.collect(), dims, &Device::Cpu)
}

/// The elements of any tensor, in order.
fn elements(tensor: &Tensor) -> Result<Vec<f64>> {
    if tensor.elem_count() == 0 {
        return Ok(Vec::new());
    }
    tensor.to_device(&Device::Cpu)?.to_dtype(DType::F64)?.flatten_all()?.to_vec1()
}

#[track_caller]
fn assert_fails<T: Debug>(outcome: Result<T>, words: &str) {
    let message = outcome.unwrap_err().to_string();
    assert!(message.contains(words), "{message:?} lacks {words:?}");
}
