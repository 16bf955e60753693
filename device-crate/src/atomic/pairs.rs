//! Atomic additions of pairs of 16-bit floats.

use super::AtomicOrdering::Relaxed;
use super::DeviceAtomicU32;
use crate::arch;
use crate::bf16x2::add_bf16x2;

/// Adds a [pair](crate::convert) of `f16` to the one at `address`, and returns the old pair. It is relaxed, and has the
/// scope of the device. Each half is atomic by itself, and the two together may not be.
///
/// # Safety
/// `address` is valid and aligned, and has only atomic accesses meanwhile.
#[inline(always)]
#[track_caller]
pub unsafe fn atom_add_f16x2(address: *mut u32, pair: u32) -> u32 {
    // SAFETY: the caller gives a word that is used only atomically.
    unsafe { arch::add_f16_pair(address, pair) }
}

/// [`atom_add_f16x2`] for `bf16`. It is a loop of exchanges, since sm_80 has no such instruction.
///
/// # Safety
/// As for that function.
#[inline(always)]
#[track_caller]
pub unsafe fn atom_add_bf16x2(address: *mut u32, pair: u32) -> u32 {
    // SAFETY: the caller gives a word that is used only atomically.
    let word = unsafe { DeviceAtomicU32::from_ptr(address) };
    let mut old = word.load(Relaxed);
    while let Err(found) = word.compare_exchange(old, add_bf16x2(old, pair), Relaxed, Relaxed) {
        old = found;
    }
    old
}
