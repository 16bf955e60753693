use cudarc::driver::sys::CUevent_flags;
use warpwright::{Cpu, Gpu};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let prices = [9.5f32, 20.0, 0.5];
    assert_eq!(Cpu::new().sum(&prices)?, 30.0);
    match Gpu::new(0) {
        Ok(gpu) => {
            let slice: cudarc::driver::CudaSlice<f32> = gpu.stream().clone_htod(&prices)?;
            let now = || gpu.stream().record_event(Some(CUevent_flags::CU_EVENT_DEFAULT));
            let start = now()?;
            assert_eq!(gpu.sum(&slice)?, 30.0);
            let milliseconds = start.elapsed_ms(&now()?)?;
            println!("ran on the CPU, and on {} in {milliseconds} ms", gpu.info().name);
        }
        Err(reason) => println!("ran on the CPU alone: {reason}"),
    }
    Ok(())
}
