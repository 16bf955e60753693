//! Where a thread is in its launch, and the block's barrier.

use crate::arch::{self, Register};

pub use crate::index::*;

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

/// The multiprocessor that runs this thread just now. It can change, so it is only for diagnosis.
#[inline(always)]
pub fn smid() -> u32 {
    arch::processor()[0]
}

/// A bound on [`smid`].
#[inline(always)]
pub fn nsmid() -> u32 {
    arch::processor()[1]
}

/// A number that tells this launch from the others of its context.
#[inline(always)]
pub fn gridid() -> u64 {
    arch::grid_id()
}

/// Waits for every thread of the block, and makes their earlier writes visible to each other.
///
/// All of them must reach the same call. The CPU executor reports a block where they do not.
#[inline(always)]
#[track_caller]
pub fn sync_threads() {
    arch::barrier();
}
