use cuda_device::{DisjointSlice, kernel, launch_contract};

#[derive(Clone, Copy)]
struct Borrowed(&'static u32);

#[kernel]
#[launch_contract(domain = 1, block = (1, 1, 1))]
fn takes_an_address(value: Borrowed, mut out: DisjointSlice<u32>) {
    *out.get_mut_indexed().unwrap().0 = *value.0;
}

fn main() {
    let (cpu, config) = (warpwright::Cpu::new(), warpwright::LaunchConfig::new(1, 1));
    let _ = takes_an_address(&cpu, config, Borrowed(&1), &mut [0]);
}
