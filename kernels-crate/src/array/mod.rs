//! Arrays as kernels are given them: how many elements count, how they divide into segments, and what to do
//! about bad data.
//!
//! These types are fields of kernels' arguments, so the host and the GPU must lay them out alike. Each is
//! `repr(C)`, each enum has a fixed `repr`, and an `Option` holds only a pointer or a number that is never zero.

mod count;
mod fault;
mod layout;
mod loader;
mod walk;

pub use count::Count;
pub use fault::{Fault, Status};
pub use layout::{Layout, Offsets, Segments, Shape};
pub use loader::{Loader, Products};
pub use walk::{Extent, Lines, MOST_AXES, Place, Run, Walk};

/// Stands for an element type in the arguments that the host builds.
///
/// The layout of an argument does not depend on the types that its buffers hold. So one plan fills it in for all
/// instances of a kernel.
pub enum Erased {}
