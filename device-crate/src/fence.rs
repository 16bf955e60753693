//! Fences: they order one thread's memory accesses as others see them, and wait for nobody.

use crate::arch::{self, Reach};

/// Orders this thread's accesses as its block sees them.
#[inline(always)]
pub fn threadfence_block() {
    arch::fence(Reach::Block);
}

/// Orders this thread's accesses as the whole GPU sees them.
#[inline(always)]
pub fn threadfence() {
    arch::fence(Reach::Device);
}

/// Orders this thread's accesses as the host and other GPUs see them.
#[inline(always)]
pub fn threadfence_system() {
    arch::fence(Reach::System);
}
