use fresh::{SIDE, blur, with_kernels};
use warpwright::{Backend, Cpu, Device, Gpu, LaunchConfig, Result};

const WIDTH: usize = 50;
const HEIGHT: usize = 37;

fn blurred<B: Backend>(device: &Device<B>, image: &[f32]) -> Result<Vec<f32>> {
    let grid = [WIDTH.div_ceil(SIDE) as u32, HEIGHT.div_ceil(SIDE) as u32, 1];
    let config = LaunchConfig::with_shape(grid, [SIDE as u32, SIDE as u32, 1]);
    let mut out = device.zeros(image.len())?;
    blur(device, config, &device.upload(image)?, (&mut out, WIDTH as u32))?;
    device.download(&out)
}

#[test]
fn the_cpu_agrees_with_plain_rust_and_with_a_gpu() {
    let image = Vec::from_iter((0..WIDTH * HEIGHT).map(|i| (i as f32).sin()));
    let on_cpu = blurred(&Cpu::new().checked(), &image).unwrap_or_else(|error| panic!("{error}"));
    for (i, &found) in on_cpu.iter().enumerate() {
        let row = |n: usize| (i / WIDTH + n / 3).clamp(1, HEIGHT) - 1;
        let col = |n: usize| (i % WIDTH + n % 3).clamp(1, WIDTH) - 1;
        assert_eq!(found, (0..9).map(|n| image[row(n) * WIDTH + col(n)]).sum::<f32>() / 9.0);
    }
    if let Ok(gpu) = Gpu::new(0) {
        let on_gpu = blurred(&with_kernels(gpu), &image).unwrap_or_else(|error| panic!("{error}"));
        assert!(on_gpu.iter().zip(on_cpu).all(|(a, b)| a.to_bits() == b.to_bits()));
        println!("the GPU gives the same bits");
    }
}
