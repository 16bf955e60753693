use cuda_device::SharedArray;

fn main() {
    let references = SharedArray::<&'static u64, 1>::UNINIT;
    let _ = *references[0];
}
