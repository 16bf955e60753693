use warpwright::{Cpu, Gpu};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let prices = [9.5f32, 20.0, 0.5];
    assert_eq!(Cpu::new().sum(&prices)?, 30.0);
    match Gpu::new(0) {
        Ok(gpu) => {
            let slice: cudarc::driver::CudaSlice<f32> = gpu.stream().clone_htod(&prices)?;
            assert_eq!(gpu.sum(&slice)?, 30.0);
            println!("ran on the CPU and on {}", gpu.info().name);
        }
        Err(reason) => println!("ran on the CPU alone: {reason}"),
    }
    Ok(())
}
