use cuda_device::{kernel, launch_contract};
use std::sync::Mutex;

type DisjointSlice<T> = cuda_device::DisjointSlice<'static, T>;
static KEPT: Mutex<Option<DisjointSlice<u64>>> = Mutex::new(None);

#[kernel]
#[launch_contract(domain = 1, block = (1, 1, 1))]
fn keep(out: DisjointSlice<u64>) {
    *KEPT.lock().unwrap() = Some(out);
}

fn main() {}
