//! Collectives: steps that a group of threads takes together. Every thread of the group must call.
//!
//! | Level | Reduce | Scan | Load and store |
//! |---|---|---|---|
//! | Thread | [`pairwise`] | | |
//! | Warp | [`warp::reduce`] | [`warp::inclusive_scan`], [`warp::exclusive_scan`] | [`staged::Column`], in shared memory |
//! | Block | [`block::reduce`] | [`block::inclusive_scan`], [`block::exclusive_scan`] | [`Tile`], in registers |
//! | Grid | [`grid::Tree`] | [`LookBack`] | |
//!
//! Each combines its values in order, as a fixed tree. So an operator need not commute, and a result
//! never depends on timing. Blocks are one-dimensional, and their collectives are handed a [`Scratch`].
//!
//! Reductions of a power of two are balanced binary trees. A scan whose floats must keep to that tree too
//! is built from a [`Prefix`] at each level: [`Prefix::push`], [`warp::prefix`], [`block::prefix`] and
//! [`LookBack::earlier_tiles`].
//!
//! For sorting, a warp has [`bitonic_sort`]. A block has [`BlockRank`] and [`BlockSort`], on keys that
//! are [`Striped`].

mod bitonic;
pub mod block;
mod block_rank;
mod block_sort;
pub mod grid;
mod look_back;
mod prefix;
mod scratch;
pub mod staged;
mod striped;
mod tile;
pub mod warp;

pub use bitonic::bitonic_sort;
pub use block_rank::{BlockRank, DIGITS};
pub use block_sort::BlockSort;
pub use look_back::{EarlierTiles, LookBack};
pub use prefix::{Combine, Monoid, Prefix};
pub use scratch::Scratch;
pub use striped::Striped;
pub use tile::{Tile, pairwise};

/// One member's part in an exclusive scan.
#[derive(Clone, Copy, Debug)]
pub struct Scanned<T> {
    /// The total of the earlier members.
    pub before: T,
    /// The total of all members.
    pub total: T,
}

/// `threadIdx_x`, for code in a long loop. What follows from it is then computed where it is used, and
/// holds no register meanwhile.
#[inline(always)]
pub(crate) fn thread_afresh() -> u32 {
    cuda_device::ext::opaque(cuda_device::thread::threadIdx_x()) % 1024
}
