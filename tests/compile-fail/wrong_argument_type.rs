use cuda_device::{DisjointSlice, kernel, launch_contract};
use warpwright::{Buffer, Gpu, LaunchConfig};

#[kernel]
#[launch_contract(domain = 1, block = (32, 1, 1))]
fn scale(_factor: f32, _out: DisjointSlice<f32>) {}

fn call(gpu: &Gpu, floats: &mut Buffer<f32>, integers: &mut Buffer<u32>) {
    let config = LaunchConfig::new(1, 32);
    let _ = scale(gpu, config, 2u32, floats);
    let _ = scale(gpu, config, 2.0, integers);
    let _ = scale(gpu, config, 2.0, &*floats);
}

fn main() {}
