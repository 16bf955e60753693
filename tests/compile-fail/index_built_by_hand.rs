use cuda_device::{DisjointSlice, ThreadIndex, kernel};

#[kernel]
fn built_by_hand(mut out: DisjointSlice<u32>) {
    out.get_mut(ThreadIndex { linear: 0, scope: Default::default() });
}

fn main() {}
