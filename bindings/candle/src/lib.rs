//! Warpwright's sort, top-k, running sums, `nonzero` and sampler, as methods of candle's tensors.
//!
//! Import [`Primitives`] to get them. A call reads its tensor where it lies, and runs on the stream of that tensor's
//! device. Tensors on the CPU go to Warpwright's CPU executor, which is for tests and not for speed.

mod call;
mod gradient;
mod memory;
mod primitives;
mod sampling;

pub use call::synchronize;
pub use primitives::Primitives;
pub use sampling::{Sampled, Sampling, Setting};
pub use warpwright::Order;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/candle.md")]
struct Manual;
