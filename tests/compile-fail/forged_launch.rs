use warpwright_kernels::custom::{Reduce, ReduceKernel, instances::*};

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
    unsafe fn launch<L: Launcher>(
        self,
        _: &L,
        _: LaunchConfig,
        _: warpwright_kernels::__buffers!(u32 => u32),
    ) -> Result<(), L::Error> {
        Ok(())
    }
}

fn main() {}
