fn main() {
    let cpu = warpwright::Cpu::new();
    let mut buffer = cpu.iota(0u32, 8).unwrap();
    cpu.square_into(&buffer, &mut buffer).unwrap();

    let config = warpwright::LaunchConfig::new(1, 8);
    warpwright_kernels::map::square::<u32, _>(&cpu, config, &buffer, &mut buffer).unwrap();
}
