//! Warpwright's kernels, and the collectives that they are built from.
//!
//! To use the primitives, depend on `warpwright`. Read this crate to see how they work, starting
//! with [`map`], [`reduce`] and [`scan`], or depend on it to call a [`collective`] from your own kernel.

#![no_std]

pub mod collective;
pub mod custom;
pub mod element;
pub mod fault;
pub mod histogram;
pub mod map;
pub mod math;
pub mod matmul;
pub mod operator;
pub mod permute;
pub mod random;
pub mod reduce;
pub mod runs;
pub mod scan;
pub mod search;
pub mod segmented;
pub mod segments;
pub mod select;
pub mod softmax;
pub mod sort;
pub mod top_k;
pub mod transpose;
