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
//! never depends on timing. Blocks are one-dimensional.

pub mod block;
pub mod grid;
mod look_back;
pub mod staged;
mod tile;
pub mod warp;

pub use look_back::LookBack;
pub use tile::{Tile, pairwise};

/// One member's part in an exclusive scan.
#[derive(Clone, Copy, Debug)]
pub struct Scanned<T> {
    /// The total of the earlier members.
    pub before: T,
    /// The total of all members.
    pub total: T,
}
