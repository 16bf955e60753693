use cuda_device::ext::{Instance, Target};
use warpwright_kernels::custom::{Reduce, ReduceKernel};

#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Add;

impl Reduce<u32> for Add {
    type Total = u32;

    fn identity(self) -> u32 {
        0
    }

    fn lift(self, element: u32) -> u32 {
        element
    }

    fn combine(self, a: u32, b: u32) -> u32 {
        a + b
    }
}

impl ReduceKernel<u32> for Add {
    fn flat<M: Target>() -> Instance {
        unimplemented!()
    }

    fn segmented<M: Target>() -> Instance {
        unimplemented!()
    }
}

fn main() {}
