use cuda_device::{DisjointSlice, kernel, thread};

#[kernel]
fn a_plain_number(mut out: DisjointSlice<u32>) {
    out.get_mut(0);
}

fn outside_a_kernel() {
    thread::index_1d();
}

fn main() {}
