use cuda_device::{DisjointSlice, kernel};

#[kernel]
fn unchecked(_out: DisjointSlice<f32>) {}

fn main() {
    let config = warpwright::LaunchConfig::new(1, 32);
    let _ = unchecked(&warpwright::Cpu::new(), config, &mut [0.0]);
}
