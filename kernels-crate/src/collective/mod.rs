//! Collectives: steps that a group of threads takes together. Every thread of the group must call.
//!
//! Each level is built on the one before: a thread's [`Tile`] of registers, a [`warp`], a [`block`],
//! and the whole [`grid`]. Every reduction here is a fixed tree, so its result never depends on
//! timing. Blocks are one-dimensional.

pub mod block;
pub mod grid;
mod tile;
pub mod warp;

pub use tile::{Tile, pairwise};
