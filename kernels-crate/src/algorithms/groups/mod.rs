//! Sums and extremes of groups, in one pass over rows that come in any order.
//!
//! Atomics add in whatever order the threads arrive, and a sum of floats depends on its order. A sum of integers does
//! not. So each float is added to a fixed-point number that is wide enough for every float: a *long accumulator*
//! (Kulisch, "Computer Arithmetic and Validity", 2008). The sum is exact, and is rounded once, at the end.
//!
//! The number is kept in *limbs*: signed 64-bit words, each worth 2^32 times the one before. The limbs overlap, so a
//! term seldom carries. An `f32` touches one limb and an `f64` two, and most data keeps to very few of them.
//!
//! | File | Holds |
//! |---|---|
//! | `accumulators` | The limbs in global memory, and what each is worth |
//! | `addition` | What each type of value adds to which limb |
//! | `cache` | The limbs that a block keeps in shared memory |
//! | `cache_shape` | Which limbs those are, and how many copies each has |
//! | `tallies` | What a block keeps there instead, if the groups are few |
//! | `finish` | The kernel that turns limbs into results |
//!
//! The rows come from [the interpreter](super::expression::evaluate_groups), which reads each column once.

mod accumulators;
mod addition;
mod cache;
mod cache_shape;
mod finish;
mod tallies;

pub use accumulators::{Accumulators, Terms};
pub(super) use addition::Addition;
pub(super) use cache::Cache;
pub use cache_shape::CacheShape;
pub use finish::{Results, finish_groups};
pub(super) use tallies::Tallies;
pub use tallies::TallyShape;

use cuda_device::ext::{Region, Vector};
use cuda_device::thread;

/// Shares out the numbers below `len` among the threads of the block.
#[inline(always)]
fn for_each_of_block(len: u32, mut step: impl FnMut(u32)) {
    let mut number = thread::threadIdx_x();
    while number < len {
        step(number);
        number += thread::blockDim_x();
    }
}

/// Writes zeros to the first `bytes` of the dynamic shared memory, which are whole vectors.
///
/// # Safety
/// The block has that memory for nothing else, and all its threads call this together.
#[inline(always)]
unsafe fn clear_shared(bytes: usize) {
    let vectors = Region::dynamic_shared().cast::<Vector<u32>>();
    for_each_of_block(bytes as u32 / 16, |vector| {
        // SAFETY: the vector is in that memory, and no other thread uses it before the barrier.
        unsafe { vectors.write(vector as usize, Vector::ZERO) }
    });
    thread::sync_threads();
}
