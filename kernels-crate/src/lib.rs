//! Warpwright's kernels, and the collectives that they are built from.
//!
//! To use the primitives, depend on `warpwright`. Depend on this crate to put [your own operator](custom) in our
//! kernels, or to call a [`collective`] or draw [`random`] numbers in a kernel of yours.
//!
//! To see how the primitives work, read the source of `algorithms`, starting with `map`, `reduce` and `scan`.
//! The modules that this page does not list are for the host crate alone, and may change in any release.

#![no_std]

#[doc(hidden)]
pub mod algorithms;
#[doc(hidden)]
pub mod array;
pub mod collective;
pub mod custom;
pub mod element;
mod instances;
#[doc(hidden)]
pub mod math;
#[doc(hidden)]
pub mod operator;
#[doc(hidden)]
pub mod tuning;

/// Random numbers inside a kernel of your own: the same that the host's `random` writes.
pub mod random {
    pub use crate::algorithms::random::{Bits, Distribution, Normal, Philox, Uniform};
}
