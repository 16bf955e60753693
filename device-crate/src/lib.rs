//! The SIMT language that Warpwright's kernels are written in.
//!
//! Names and signatures follow NVIDIA's cuda-oxide; everything that is ours alone is in [`ext`].
//! Each item has two forms. Built for `nvptx64` it is a GPU instruction, and built for anything
//! else it runs on the CPU [`Executor`](ext::Executor), so a kernel can be tested with no GPU:
//!
//! ```
//! use cuda_device::ext::{Executor, LaunchConfig};
//! use cuda_device::{DisjointSlice, kernel, launch_bounds, launch_contract, thread};
//!
//! #[kernel]
//! #[launch_bounds(256)]
//! #[launch_contract(domain = 1, requires = (x.len() == y.len()))]
//! fn axpy(a: f32, x: &[f32], mut y: DisjointSlice<f32>) {
//!     let index = thread::index_1d();
//!     let i = index.get();
//!     if let Some(y) = y.get_mut(index) {
//!         *y += a * x[i];
//!     }
//! }
//!
//! let mut y = vec![10.0, 20.0, 30.0];
//! axpy(&Executor::new(), LaunchConfig::covering(3, 256), 2.0, &vec![1.0, 2.0, 3.0], &mut y)?;
//! assert_eq!(y, [12.0, 24.0, 36.0]);
//! # Ok::<(), cuda_device::ext::LaunchError>(())
//! ```

#![cfg_attr(target_arch = "nvptx64", no_std)]
#![cfg_attr(
    target_arch = "nvptx64",
    feature(asm_experimental_arch, link_llvm_intrinsics, rustc_attrs)
)]
#![cfg_attr(target_arch = "nvptx64", allow(internal_features))]

mod arch;
pub mod async_copy;
pub mod atomic;
pub mod barrier;
pub mod config;
pub mod constant;
pub mod convert;
pub mod cooperative_groups;
pub mod cusimd;
pub mod debug;
pub mod disjoint;
pub mod dotprod;
pub mod ext;
pub mod fence;
pub mod float;
mod index;
mod pairs;
pub mod shared;
pub mod swizzle;
pub mod thread;
pub mod uniform;
pub mod vector;
pub mod view;
pub mod warp;

pub use barrier::{
    Barrier, BarrierToken, GeneralBarrier, Invalidated, ManagedBarrier, Ready, TmaBarrier, Uninit,
};
pub use constant::{ConstantMemory, ConstantMemoryValue};
pub use cusimd::{CuSimd, Float2, Float4};
pub use disjoint::{DisjointSlice, SpaceLayout};
pub use fence::*;
pub use pairs::{bf16x2, f16x2};
pub use shared::{DynamicSharedArray, SharedArray};
pub use thread::*;
pub use uniform::Uniform;
pub use view::*;
pub use warpwright_macros::{
    constant, cuda_module, device, gpu_printf, kernel, launch_bounds, launch_contract, ptx_asm,
};

/// What the macros expand to.
#[doc(hidden)]
pub mod __private {
    #[cfg(not(target_arch = "nvptx64"))]
    pub use crate::arch::checker::observe_index;
    pub use crate::arch::debug::*;
    pub use crate::debug::Integer;
    pub use crate::ext::launch::check::{
        Contract, Lifetime, Relation, Term, fingerprint, parameters,
    };
    pub use crate::ext::launch::instance::Declared;
    pub use crate::ext::launch::listed::{Kernel, Listed, Returns, describe, load};
    pub use crate::shared::align_dynamic_shared;
    #[cfg(not(target_arch = "nvptx64"))]
    pub use inventory::submit;
    pub use warpwright_macros::handle_entry;
}
