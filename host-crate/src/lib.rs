//! GPU parallel primitives that are fast, give the same bits on every run, and need only the driver.
//!
//! ```no_run
//! use warpwright::Gpu;
//!
//! let gpu = Gpu::new(0)?; // or `Gpu::on_stream(stream)`, with your own cudarc stream
//! let prices = gpu.upload(&[9.5f32, 20.0, 0.5])?; // or your own `CudaSlice`
//! assert_eq!(gpu.sum(&prices)?, 30.0);
//!
//! let mut dearest = gpu.zeros::<u32>(1)?;
//! gpu.argmax_into(&prices, &mut dearest)?; // stays on the GPU, and does not wait
//! # Ok::<(), warpwright::Error>(())
//! ```
//!
//! The primitives are the methods of [`Device`]. Code that is generic over the [`Backend`] also runs
//! on the [`Cpu`], from the same kernel source, so it can be tested with no GPU:
//!
//! ```
//! use warpwright::{Backend, Cpu, Device, Result};
//!
//! fn norm<B: Backend>(device: &Device<B>, data: &[f32]) -> Result<f32> {
//!     let data = device.upload(data)?;
//!     Ok(device.dot(&data, &data)?.sqrt())
//! }
//!
//! assert_eq!(norm(&Cpu::new(), &[3.0, 4.0])?, 5.0);
//! # Ok::<(), warpwright::Error>(())
//! ```

mod backend;
mod custom;
mod device;
mod error;
mod histogram;
mod index;
mod map;
mod matrix;
pub mod memory;
pub mod op;
mod permute;
pub mod pipeline;
mod ptx;
pub mod random;
mod reduce;
mod runs;
mod scan;
mod search;
mod segmented;
mod segments;
mod select;
mod softmax;
mod sort;
mod top_k;

pub use backend::cuda::{DriverInfo, GpuInfo, IntoSliceError};
pub use backend::{Backend, CachedMemory, Cuda, Executor};
pub use cuda_device::ext::{Finding, FindingKind, LaunchConfig, LaunchError, profile};
pub use cudarc;
pub use device::{Cpu, Device, Gpu};
pub use error::{Error, Result};
pub use histogram::Bins;
pub use index::Index;
#[doc(inline)]
pub use memory::{Buffer, Counted, CountedView, Input, Output, Sequence, View, ViewMut};
pub use ptx::Ptx;
pub use runs::Runs;
pub use search::{Search, Side};
pub use segments::{Rows, Segments};
pub use select::{Is, Keep};
pub use softmax::Softmax;
pub use sort::{Order, Sorting};
pub use top_k::Top;
pub use warpwright_kernels::element::{Element, Float, Real, bf16, f16};
pub use warpwright_kernels::fault::Fault;
pub use warpwright_kernels::histogram::OuterEdge;

#[cfg(doctest)]
#[doc = include_str!("../../README.md")]
struct Readme;
