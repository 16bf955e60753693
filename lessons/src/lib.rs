//! The kernels of the lessons in `docs/lessons`, a module to each, and some operators of a user's own.

#![no_std]

pub mod add;
pub mod banks;
pub mod coalescing;
pub mod divergence;
pub mod operators;
pub mod reduction;
pub mod storage;
pub mod wide_loads;

/// The threads in a block, in every lesson.
pub const THREADS: usize = 256;

/// Gives `gpu` the kernels of this crate.
#[cfg(not(target_arch = "nvptx64"))]
pub fn with_kernels(gpu: warpwright::Gpu) -> warpwright::Gpu {
    use warpwright::Ptx;
    static PTX: Ptx = include!("../ptx/index.rs");
    // SAFETY: `cargo xtask check` keeps it fresh.
    unsafe { gpu.with_ptx(&PTX) }
}
