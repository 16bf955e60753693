//! The two machines that a kernel runs on. Both export the same functions, and the rest of the
//! crate is written once over them.

#[cfg(not(target_arch = "nvptx64"))]
mod cpu;
#[cfg(target_arch = "nvptx64")]
mod gpu;

#[cfg(not(target_arch = "nvptx64"))]
pub(crate) use cpu::*;
#[cfg(target_arch = "nvptx64")]
pub(crate) use gpu::*;

use crate::atomic::AtomicOrdering;

/// The alignment of dynamic shared memory, which `warpwright-build` declares too.
pub(crate) const DYNAMIC_ALIGNMENT: usize = 128;

#[derive(Clone, Copy)]
pub(crate) enum Register {
    ThreadIdx,
    BlockIdx,
    BlockDim,
    GridDim,
}

/// Which threads a fence or an atomic is for.
#[derive(Clone, Copy)]
pub(crate) enum Reach {
    Block,
    Device,
    System,
}

/// What a thread does to some bytes, as the checker sees it.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Access {
    Read,
    Write,
    /// A write that lasts until the thread waits for its copies.
    Copy,
    Atomic,
    AtomicStore,
}

/// How a shuffle finds its source lane.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Shuffle {
    Index,
    Xor,
    Down,
    Up,
}

/// How the lanes of a warp combine their values in one instruction.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Redux {
    Add,
    And,
    Or,
    Xor,
    Min,
    Max,
    SignedMin,
    SignedMax,
}

/// An atomic read-modify-write.
#[derive(Clone, Copy)]
pub(crate) enum Update {
    Swap,
    Add,
    And,
    Or,
    Xor,
    Min,
    Max,
}

/// Every method needs `ptr` to be valid, aligned and accessed only atomically. `REACH` is a [`Reach`].
pub(crate) trait AtomicInteger<const REACH: u8>: Sized {
    /// Adds the float whose bits are `value`.
    unsafe fn add_float(ptr: *mut Self, value: Self, order: AtomicOrdering) -> Self;
    unsafe fn load(ptr: *mut Self, order: AtomicOrdering) -> Self;
    unsafe fn store(ptr: *mut Self, value: Self, order: AtomicOrdering);
    unsafe fn update(ptr: *mut Self, update: Update, value: Self, order: AtomicOrdering) -> Self;
    unsafe fn exchange_if(ptr: *mut Self, current: Self, new: Self, order: AtomicOrdering) -> Self;
}
