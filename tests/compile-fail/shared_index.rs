use cuda_device::ext::shared;
use cuda_device::{DisjointSlice, ThreadIndex, kernel, thread};

#[kernel]
fn through_shared_memory(_out: DisjointSlice<u32>) {
    shared![ThreadIndex<'static>; 1];
}

#[kernel]
fn through_a_shuffle(mut out: DisjointSlice<u32>) {
    out.get_mut(cuda_device::ext::shuffle_down_value(u32::MAX, thread::index_1d(), 1));
}

#[cuda_device::device]
fn kept_for_another_thread() -> ThreadIndex<'static> {
    thread::index_1d()
}

fn main() {}
