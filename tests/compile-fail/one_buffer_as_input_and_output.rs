use cuda_device::{DisjointSlice, kernel, launch_bounds, launch_contract};

#[kernel]
#[launch_bounds(8)]
#[launch_contract(domain = 1)]
fn copy(_input: &[u32], _out: DisjointSlice<u32>) {}

fn main() {
    let cpu = warpwright::Cpu::new();
    let mut buffer = cpu.iota(0u32, 8).unwrap();
    cpu.square_into(&buffer, &mut buffer).unwrap();
    copy(&cpu, warpwright::LaunchConfig::new(1, 8), &buffer, &mut buffer).unwrap();
}
