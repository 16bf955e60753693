//! What Warpwright adds to cuda-oxide's language. A kernel that uses none of this is written in
//! cuda-oxide's names alone.
//!
//! The methods that it adds to the language's types come with `use cuda_device::ext::prelude::*`.

#[cfg(not(target_arch = "nvptx64"))]
mod executor;
#[cfg(not(target_arch = "nvptx64"))]
mod findings;
pub(crate) mod launch;
mod machine;
mod methods;
mod region;
mod shared;
mod slice;
mod thread_vector;
mod vector;

#[doc(inline)]
pub use crate::__shared as shared;
#[cfg(not(target_arch = "nvptx64"))]
pub use executor::Executor;
#[cfg(not(target_arch = "nvptx64"))]
pub use findings::{Finding, FindingKind, Memory, Profile, Site, Traffic, profile};
pub use launch::{
    AnyArgument, Argument, Atomic, EntryPoint, Instance, KernelName, Launch, LaunchConfig,
    LaunchError, Launcher, Parameters, PlainValue, Pointer, Readable, SetsConstants, ShapeRule,
    Target, Writable,
};
pub use methods::{ConstantMemoryExt, DisjointSliceExt, WarpTileExt};
pub use region::Region;
pub use shared::Shared;
pub use slice::{Slice, SliceMut};
pub use thread_vector::{Lanes, ThreadVector, Vectors, VectorsExt};
pub use vector::Vector;
pub use warpwright_macros::{handle, instance};

use machine::Shuffle;

/// The traits whose methods `ext` adds to the language's types.
pub mod prelude {
    pub use super::{ConstantMemoryExt, DisjointSliceExt, VectorsExt, WarpTileExt};
}

/// A [barrier](crate::thread::sync_threads) that also tells each thread whether `predicate` held in
/// any of them.
#[inline(always)]
#[track_caller]
pub fn sync_threads_any(predicate: bool) -> bool {
    machine::barrier_any(predicate)
}

/// [`shuffle_down_sync`](crate::warp::shuffle_down_sync) for a value of any size.
#[inline(always)]
#[track_caller]
pub fn shuffle_down_value<T: bytemuck::Pod>(mask: u32, value: T, n: u32) -> T {
    machine::shuffle_words(Shuffle::Down, mask, value, n)
}

/// [`shuffle_up_sync`](crate::warp::shuffle_up_sync) for a value of any size.
#[inline(always)]
#[track_caller]
pub fn shuffle_up_value<T: bytemuck::Pod>(mask: u32, value: T, n: u32) -> T {
    machine::shuffle_words(Shuffle::Up, mask, value, n)
}

/// [`shuffle_sync`](crate::warp::shuffle_sync) for a value of any size.
#[inline(always)]
#[track_caller]
pub fn shuffle_value<T: bytemuck::Pod>(mask: u32, value: T, lane: u32) -> T {
    machine::shuffle_words(Shuffle::Index, mask, value, lane)
}

/// [`shuffle_xor_sync`](crate::warp::shuffle_xor_sync) for a value of any size.
#[inline(always)]
#[track_caller]
pub fn shuffle_xor_value<T: bytemuck::Pod>(mask: u32, value: T, n: u32) -> T {
    machine::shuffle_words(Shuffle::Xor, mask, value, n)
}

/// A bit for each lane of a whole warp that has this lane's `byte`.
///
/// It takes a ballot for each bit. The GPU's own instruction for this takes a step for each distinct
/// value, which is several times as long when most differ.
#[inline(always)]
#[track_caller]
pub fn match_byte(byte: u8) -> u32 {
    machine::match_byte(byte)
}

/// `value`, with what LLVM knows about it forgotten. It costs no instruction.
///
/// LLVM keeps a result in a register sooner than compute it twice, or once in each turn of a loop. Where
/// registers are scarce, this stops it.
#[inline(always)]
pub fn opaque(value: u32) -> u32 {
    machine::opaque(value)
}

/// Waits until each [`Region::copy_async`] of this thread is over.
#[inline(always)]
pub fn wait_for_copies() {
    // SAFETY: it only waits.
    unsafe { crate::async_copy::cp_async_wait_all() }
}

/// Starts to bring the memory at `address` into the L2 cache. It is only a hint, so the address need
/// not be valid.
#[inline(always)]
pub fn prefetch<T>(address: *const T) {
    machine::prefetch(address.cast());
}

/// The greater of the two, or NaN if either is. Unlike a comparison and a choice, it is one instruction.
#[inline(always)]
pub fn maximum_f32(a: f32, b: f32) -> f32 {
    machine::maximum_f32(a, b)
}

/// The value of the IEEE half-precision float with these bits.
#[inline(always)]
pub fn f16_to_f32(bits: u16) -> f32 {
    machine::f16_to_f32(bits)
}

/// The bits of the nearest IEEE half-precision float, with ties to even.
#[inline(always)]
pub fn f32_to_f16(value: f32) -> u16 {
    machine::f32_to_f16(value)
}

/// The value of the bfloat16 with these bits.
#[inline(always)]
pub fn bf16_to_f32(bits: u16) -> f32 {
    f32::from_bits(u32::from(bits) << 16)
}

/// The bits of the nearest bfloat16, with ties to even.
#[inline(always)]
pub fn f32_to_bf16(value: f32) -> u16 {
    machine::f32_to_bf16(value)
}

/// [`f32_to_f16`] of two values in one instruction, with the first in the low half of the word.
#[inline(always)]
pub fn f32_to_f16_pair(low: f32, high: f32) -> u32 {
    machine::f32_to_f16_pair(low, high)
}

/// [`f32_to_bf16`] of two values in one instruction, with the first in the low half of the word.
#[inline(always)]
pub fn f32_to_bf16_pair(low: f32, high: f32) -> u32 {
    machine::f32_to_bf16_pair(low, high)
}

/// The second argument of `#[launch_bounds]`, with its own number of blocks for each architecture.
///
/// On sm_90, `ptxas` keeps far more of what a warp's lanes share in uniform registers. So a kernel may fit in fewer
/// registers there, and more of its blocks on a multiprocessor.
pub const fn blocks_for(sm_80: u16, sm_90: u16) -> usize {
    (sm_80 as usize) << 16 | sm_90 as usize
}
