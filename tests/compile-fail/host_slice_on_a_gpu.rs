fn main() {
    let gpu = warpwright::Gpu::new(0).unwrap();
    let mut numbers = vec![1u32, 2, 3];
    let _ = gpu.sum(&numbers);
    let _ = gpu.fill_into(0u32, &mut numbers);
}
