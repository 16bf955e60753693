use cuda_device::{DisjointSlice, kernel, thread};

#[kernel]
fn twice(mut out: DisjointSlice<u32>) {
    let first = out.get_mut(thread::index_1d());
    let second = out.get_mut(thread::index_1d());
    drop((first, second));
}

#[kernel]
#[cuda_device::launch_contract(domain = 1, block = (2, 1, 1))]
fn every_thread(out: &mut [u32]) {
    out[0] = 1;
}

fn main() {}
