//! Where a thread is in its launch, and the block's barrier.

use crate::arch::{self, Register};
use core::marker::PhantomData;

macro_rules! registers {
    ($($name:ident = $register:ident[$axis:literal], $doc:literal;)*) => {$(
        #[doc = $doc]
        #[allow(non_snake_case)]
        #[inline(always)]
        pub fn $name() -> u32 {
            arch::read_register(Register::$register, $axis)
        }
    )*};
}

registers! {
    threadIdx_x = ThreadIdx[0], "This thread's x within its block.";
    threadIdx_y = ThreadIdx[1], "This thread's y within its block.";
    threadIdx_z = ThreadIdx[2], "This thread's z within its block.";
    blockIdx_x = BlockIdx[0], "This block's x within the grid.";
    blockIdx_y = BlockIdx[1], "This block's y within the grid.";
    blockIdx_z = BlockIdx[2], "This block's z within the grid.";
    blockDim_x = BlockDim[0], "Threads in a block along x.";
    blockDim_y = BlockDim[1], "Threads in a block along y.";
    blockDim_z = BlockDim[2], "Threads in a block along z.";
    gridDim_x = GridDim[0], "Blocks in the grid along x.";
    gridDim_y = GridDim[1], "Blocks in the grid along y.";
    gridDim_z = GridDim[2], "Blocks in the grid along z.";
}

/// Waits for every thread of the block, and makes their earlier writes visible to each other.
///
/// All of them must reach the same call. The CPU executor reports a block where they do not.
#[inline(always)]
#[track_caller]
pub fn sync_threads() {
    arch::barrier();
}

/// The index space in which thread `i` of a one-dimensional launch owns element `i`.
pub enum Index1D {}

/// Proof of which thread is running: the key to its own part of a
/// [`DisjointSlice`](crate::DisjointSlice).
///
/// Only [`index_1d`] makes one, and it cannot be copied, sent or kept past the function that asked
/// for it. So no thread ever holds another's.
pub struct ThreadIndex<'k, S = Index1D> {
    linear: usize,
    scope: PhantomData<*mut (&'k Scope, S)>,
}

impl<S> ThreadIndex<'_, S> {
    /// The index as a number, or `usize::MAX` if it is not [valid](Self::is_valid).
    #[inline(always)]
    pub fn get(&self) -> usize {
        self.linear
    }

    /// False when the launch extends along y or z, where x alone does not identify a thread.
    #[inline(always)]
    pub fn is_valid(&self) -> bool {
        self.linear != usize::MAX
    }

    /// Whether a slice of `len` elements has one for this thread.
    #[inline(always)]
    pub fn in_bounds(&self, len: usize) -> bool {
        self.linear < len
    }
}

/// This thread's place in a one-dimensional launch: `blockIdx.x * blockDim.x + threadIdx.x`.
///
/// Write `index_1d()`. The enclosing `#[kernel]` or `#[device]` function supplies the argument.
#[inline(always)]
pub fn index_1d(inside_kernel_or_device_fn: &Scope) -> ThreadIndex<'_> {
    let is_1d = inside_kernel_or_device_fn.known_1d
        || (blockDim_y() | blockDim_z() | gridDim_y() | gridDim_z()) == 1;
    let linear = blockIdx_x() as usize * blockDim_x() as usize + threadIdx_x() as usize;
    ThreadIndex { linear: if is_1d { linear } else { usize::MAX }, scope: PhantomData }
}

/// A local of each `#[kernel]` and `#[device]` function, which its thread indices borrow.
#[doc(hidden)]
pub struct Scope {
    known_1d: bool,
    not_send: PhantomData<*mut ()>,
}

impl Scope {
    /// # Safety
    /// The value must stay on the calling thread's stack, and `known_1d` may be true only if the
    /// launch is one-dimensional.
    #[inline(always)]
    pub unsafe fn new(known_1d: bool) -> Self {
        Self { known_1d, not_send: PhantomData }
    }
}
