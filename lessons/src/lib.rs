//! The kernels of the lessons in `docs/lessons`, a module to each, and some operators of a user's own.

#![no_std]

pub mod add;
pub mod banks;
pub mod coalescing;
pub mod divergence;
pub mod histogram;
pub mod managed;
pub mod matmul;
pub mod operators;
pub mod reduction;
pub mod scan;
pub mod storage;
pub mod wide_loads;

cuda_device::ext::instance!(wide_loads::copy::<u8>);
cuda_device::ext::instance!(wide_loads::copy::<u32>);
cuda_device::ext::instance!(wide_loads::copy::<wide_loads::Words>);
cuda_device::ext::instance!(wide_loads::copy::<cuda_device::vector::U32x4>);

/// The threads in a block, in every lesson. The contracts spell it out, since cuda-oxide takes only literals there.
pub const THREADS: usize = 256;

/// Gives `gpu` the kernels of this crate.
#[cfg(not(target_arch = "nvptx64"))]
pub fn with_kernels(gpu: warpwright::Gpu) -> warpwright::Gpu {
    use warpwright::Ptx;
    static PTX: Ptx = include!("../ptx/index.rs");
    // SAFETY: `cargo xtask check` keeps it fresh.
    unsafe { gpu.with_ptx(&PTX) }
}
