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

/// The alignment that dynamic shared memory always has on a GPU, and the most that a kernel can ask for.
/// `warpwright-build` declares both too.
pub(crate) const USUAL_DYNAMIC_ALIGNMENT: usize = 128;
pub(crate) const MOST_DYNAMIC_ALIGNMENT: usize = 1024;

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

#[cfg(not(target_arch = "nvptx64"))]
impl Reach {
    /// Each is at the index of its own number.
    const ALL: [Self; 3] = [Self::Block, Self::Device, Self::System];
}

/// What a thread does to some bytes, as the checker sees it.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Access {
    Read,
    Write,
    /// A write that lasts until the thread waits for its copies.
    Copy,
    /// An atomic update, which both reads and writes.
    Atomic,
    #[cfg_attr(target_arch = "nvptx64", expect(dead_code))]
    AtomicLoad,
    #[cfg_attr(target_arch = "nvptx64", expect(dead_code))]
    AtomicStore,
}

#[cfg(not(target_arch = "nvptx64"))]
impl Access {
    fn writes(self) -> bool {
        !matches!(self, Self::Read | Self::AtomicLoad)
    }

    fn is_atomic(self) -> bool {
        matches!(self, Self::Atomic | Self::AtomicLoad | Self::AtomicStore)
    }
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
pub(crate) trait AtomicWord<const REACH: u8>: Sized {
    /// Adds the float whose bits are `value`.
    #[cfg_attr(not(target_arch = "nvptx64"), track_caller)]
    unsafe fn add_float(ptr: *mut Self, value: Self, order: AtomicOrdering) -> Self;
    #[cfg_attr(not(target_arch = "nvptx64"), track_caller)]
    unsafe fn load(ptr: *mut Self, order: AtomicOrdering) -> Self;
    #[cfg_attr(not(target_arch = "nvptx64"), track_caller)]
    unsafe fn store(ptr: *mut Self, value: Self, order: AtomicOrdering);
    #[cfg_attr(not(target_arch = "nvptx64"), track_caller)]
    unsafe fn exchange_if(ptr: *mut Self, current: Self, new: Self, order: AtomicOrdering) -> Self;
}

/// A word of 32 or 64 bits, which has more atomic instructions than one of 16.
pub(crate) trait AtomicInteger<const REACH: u8>: Sized {
    #[cfg_attr(not(target_arch = "nvptx64"), track_caller)]
    unsafe fn update(ptr: *mut Self, update: Update, value: Self, order: AtomicOrdering) -> Self;
}
