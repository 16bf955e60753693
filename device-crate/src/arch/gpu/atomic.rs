//! Atomics as inline PTX. Those of `core` have system scope, and lose their ordering on this target.

use crate::arch::{AtomicInteger, Reach, Update, fence};
use crate::atomic::AtomicOrdering::{self, AcqRel, Acquire, Relaxed, Release, SeqCst};
use core::arch::asm;

/// PTX has no sequentially consistent access: it is a fence, then an acquire or a release.
#[inline(always)]
fn fence_if_seq_cst(order: AtomicOrdering) {
    if order == SeqCst {
        fence(Reach::Device);
    }
}

/// One `atom` instruction, in the form that `$order` asks for.
macro_rules! atom {
    ($order:ident, $ptr:ident, $after:expr, $($operands:tt)*) => {
        match $order {
            Relaxed => access!($ptr, "atom.relaxed.gpu", $after, $($operands)*),
            Acquire => access!($ptr, "atom.acquire.gpu", $after, $($operands)*),
            Release => access!($ptr, "atom.release.gpu", $after, $($operands)*),
            AcqRel | SeqCst => access!($ptr, "atom.acq_rel.gpu", $after, $($operands)*),
        }
    };
}

macro_rules! atomic_integers {
    ($($ty:ty: $class:ident, $bits:literal, $unsigned:literal, $ordered:literal;)*) => {$(
        impl AtomicInteger for $ty {
            #[inline(always)]
            unsafe fn load(ptr: *mut Self, order: AtomicOrdering) -> Self {
                let value;
                macro_rules! ld {
                    ($order:literal) => {
                        access!(ptr, $order, concat!($bits, " {v}, [g];"), v = out($class) value)
                    };
                }
                fence_if_seq_cst(order);
                // SAFETY: the caller's.
                unsafe {
                    match order {
                        Relaxed | Release => ld!("ld.relaxed.gpu"),
                        Acquire | AcqRel | SeqCst => ld!("ld.acquire.gpu"),
                    }
                }
                value
            }

            #[inline(always)]
            unsafe fn store(ptr: *mut Self, value: Self, order: AtomicOrdering) {
                macro_rules! st {
                    ($order:literal) => {
                        access!(ptr, $order, concat!($bits, " [g], {v};"), v = in($class) value)
                    };
                }
                fence_if_seq_cst(order);
                // SAFETY: the caller's.
                unsafe {
                    match order {
                        Relaxed | Acquire => st!("st.relaxed.gpu"),
                        Release | AcqRel | SeqCst => st!("st.release.gpu"),
                    }
                }
            }

            #[inline(always)]
            unsafe fn update(ptr: *mut Self, update: Update, value: Self, order: AtomicOrdering) -> Self {
                let old;
                macro_rules! update {
                    ($op:literal, $type:literal) => {
                        atom!(
                            order, ptr, concat!(".", $op, $type, " {old}, [g], {v};"),
                            old = out($class) old, v = in($class) value,
                        )
                    };
                }
                fence_if_seq_cst(order);
                // SAFETY: the caller's.
                unsafe {
                    match update {
                        Update::Swap => update!("exch", $bits),
                        Update::Add => update!("add", $unsigned),
                        Update::And => update!("and", $bits),
                        Update::Or => update!("or", $bits),
                        Update::Xor => update!("xor", $bits),
                        Update::Min => update!("min", $ordered),
                        Update::Max => update!("max", $ordered),
                    }
                }
                old
            }

            #[inline(always)]
            unsafe fn exchange_if(ptr: *mut Self, current: Self, new: Self, order: AtomicOrdering) -> Self {
                let old;
                fence_if_seq_cst(order);
                // SAFETY: the caller's.
                unsafe {
                    atom!(
                        order, ptr, concat!(".cas", $bits, " {old}, [g], {current}, {new};"),
                        old = out($class) old, current = in($class) current, new = in($class) new,
                    )
                }
                old
            }
        }
    )*};
}

atomic_integers! {
    u32: reg32, ".b32", ".u32", ".u32";
    i32: reg32, ".b32", ".u32", ".s32";
    u64: reg64, ".b64", ".u64", ".u64";
    i64: reg64, ".b64", ".u64", ".s64";
}
