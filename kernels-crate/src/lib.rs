//! Warpwright's kernels, and the collectives that they are built from.
//!
//! To use the primitives, depend on `warpwright`. Read this crate to see how they work, starting
//! with [`map`] and then [`reduce`], or depend on it to call a [`collective`] from your own kernel.

#![no_std]

pub mod collective;
pub mod element;
pub mod map;
pub mod reduce;
