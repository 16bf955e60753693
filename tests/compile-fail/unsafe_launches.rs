use cuda_device::{kernel, launch_contract};

#[kernel]
#[launch_contract(domain = 1, block = (1, 1, 1))]
fn takes_a_pointer(_argument: *const u32) {}

#[kernel]
#[launch_contract(domain = 1, block = (1, 1, 1))]
fn takes_a_closure<F: Fn() + Copy>(_argument: F) {}

#[kernel(unchecked_indexing)]
#[launch_contract(domain = 1, block = (1, 1, 1))]
fn trusts_its_indices(_argument: &[u32]) {}

#[kernel]
fn shares_a_mutable_slice(_argument: &mut [u32]) {}

fn main() {
    let (cpu, config) = (warpwright::Cpu::new(), warpwright::LaunchConfig::new(1, 1));
    let _ = takes_a_pointer(&cpu, config, &[0]);
    let _ = takes_a_closure(&cpu, config, || ());
    let _ = trusts_its_indices(&cpu, config, &[0]);
    let _ = shares_a_mutable_slice(&cpu, config, &mut [0]);
}
