//! Kernels that the suite runs on both back ends.

#![no_std]

pub mod collectives;
pub mod diagnostics;
pub mod faults;
pub mod groups;
pub mod indices;
pub mod language;
pub mod miscompiles;
pub mod modules;
pub mod orders;
pub mod packed;

use cuda_device::atomic::{AtomicOrdering::Relaxed, DeviceAtomicU32};
use cuda_device::{kernel, launch_contract};

/// Holds up its stream for `steps` trips to memory, of a few hundred nanoseconds each.
#[kernel]
#[launch_contract(domain = 1, block = (1, 1, 1), requires = (counter.len() == 1))]
pub fn delay(steps: u32, counter: &[DeviceAtomicU32]) {
    let first = counter[0].load(Relaxed);
    while counter[0].fetch_add(1, Relaxed).wrapping_sub(first) < steps {}
}
