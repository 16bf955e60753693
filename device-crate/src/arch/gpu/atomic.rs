//! Atomics as inline PTX. Those of `core` have system scope, and lose their ordering on this target.

use crate::arch::{AtomicInteger, AtomicWord, Reach, Update, fence};
use crate::atomic::AtomicOrdering::{self, AcqRel, Acquire, Relaxed, Release, SeqCst};
use core::arch::asm;

/// PTX has no sequentially consistent access: it is a fence, then an acquire or a release.
#[inline(always)]
fn fence_if_seq_cst(order: AtomicOrdering, reach: Reach) {
    if order == SeqCst {
        fence(reach);
    }
}

/// `access!`, which also has the quicker instruction for an address that is known to be in shared memory.
macro_rules! in_any_space {
    ($ptr:expr, $before:expr, $after:expr, $($operands:tt)*) => {
        if !super::is_global($ptr.cast()) && super::is_shared($ptr.cast()) {
            asm!(
                concat!("{{ .reg .b64 g; cvta.to.shared.u64 g, {address}; ", $before, ".shared", $after, " }}"),
                address = in(reg64) $ptr, $($operands)*
            )
        } else {
            access!($ptr, $before, $after, $($operands)*)
        }
    };
}

/// One `atom` instruction, in the form that `$order` asks for.
macro_rules! atom {
    ($order:ident, $scope:literal, $ptr:ident, $after:expr, $($operands:tt)*) => {
        match $order {
            Relaxed => in_any_space!($ptr, concat!("atom.relaxed", $scope), $after, $($operands)*),
            Acquire => in_any_space!($ptr, concat!("atom.acquire", $scope), $after, $($operands)*),
            Release => in_any_space!($ptr, concat!("atom.release", $scope), $after, $($operands)*),
            AcqRel | SeqCst => in_any_space!($ptr, concat!("atom.acq_rel", $scope), $after, $($operands)*),
        }
    };
}

macro_rules! atomic_words {
    ($reach:ident $scope:literal $($ty:ty: $class:ident, $bits:literal, $float:literal;)*) => {$(
        impl AtomicWord<{ Reach::$reach as u8 }> for $ty {
            #[inline(always)]
            unsafe fn add_float(ptr: *mut Self, value: Self, order: AtomicOrdering) -> Self {
                let old;
                fence_if_seq_cst(order, Reach::$reach);
                // SAFETY: the caller gives a valid, aligned pointer, which other threads use only atomically.
                unsafe {
                    atom!(
                        order, $scope, ptr, concat!(".add", $float, " {old}, [g], {v};"),
                        old = out($class) old, v = in($class) value,
                    )
                }
                old
            }

            #[inline(always)]
            unsafe fn load(ptr: *mut Self, order: AtomicOrdering) -> Self {
                let value;
                macro_rules! ld {
                    ($order:literal) => {
                        in_any_space!(ptr, concat!($order, $scope), concat!($bits, " {v}, [g];"), v = out($class) value)
                    };
                }
                fence_if_seq_cst(order, Reach::$reach);
                // SAFETY: the caller gives a valid, aligned pointer, which other threads use only atomically.
                unsafe {
                    match order {
                        Relaxed | Release => ld!("ld.relaxed"),
                        Acquire | AcqRel | SeqCst => ld!("ld.acquire"),
                    }
                }
                value
            }

            #[inline(always)]
            unsafe fn store(ptr: *mut Self, value: Self, order: AtomicOrdering) {
                macro_rules! st {
                    ($order:literal) => {
                        in_any_space!(ptr, concat!($order, $scope), concat!($bits, " [g], {v};"), v = in($class) value)
                    };
                }
                fence_if_seq_cst(order, Reach::$reach);
                // SAFETY: the caller gives a valid, aligned pointer, which other threads use only atomically.
                unsafe {
                    match order {
                        Relaxed | Acquire => st!("st.relaxed"),
                        Release | AcqRel | SeqCst => st!("st.release"),
                    }
                }
            }

            #[inline(always)]
            unsafe fn exchange_if(ptr: *mut Self, current: Self, new: Self, order: AtomicOrdering) -> Self {
                let old;
                fence_if_seq_cst(order, Reach::$reach);
                // SAFETY: the caller gives a valid, aligned pointer, which other threads use only atomically.
                unsafe {
                    atom!(
                        order, $scope, ptr, concat!(".cas", $bits, " {old}, [g], {current}, {new};"),
                        old = out($class) old, current = in($class) current, new = in($class) new,
                    )
                }
                old
            }
        }
    )*};
}

macro_rules! atomic_integers {
    ($reach:ident $scope:literal $($ty:ty: $class:ident, $bits:literal, $unsigned:literal, $ordered:literal;)*) => {$(
        impl AtomicInteger<{ Reach::$reach as u8 }> for $ty {
            #[inline(always)]
            unsafe fn update(ptr: *mut Self, update: Update, value: Self, order: AtomicOrdering) -> Self {
                let old;
                macro_rules! update {
                    ($op:literal, $type:literal) => {
                        atom!(
                            order, $scope, ptr, concat!(".", $op, $type, " {old}, [g], {v};"),
                            old = out($class) old, v = in($class) value,
                        )
                    };
                }
                fence_if_seq_cst(order, Reach::$reach);
                // SAFETY: the caller gives a valid, aligned pointer, which other threads use only atomically.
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
        }
    )*};
}

macro_rules! scopes {
    ($($reach:ident = $scope:literal),*) => {$(
        atomic_words! { $reach $scope
            u16: reg16, ".b16", ".noftz.f16";
            u32: reg32, ".b32", ".f32";
            i32: reg32, ".b32", ".f32";
            u64: reg64, ".b64", ".f64";
            i64: reg64, ".b64", ".f64";
        }
        atomic_integers! { $reach $scope
            u32: reg32, ".b32", ".u32", ".u32";
            i32: reg32, ".b32", ".u32", ".s32";
            u64: reg64, ".b64", ".u64", ".u64";
            i64: reg64, ".b64", ".u64", ".s64";
        }
    )*};
}

scopes!(Block = ".cta", Device = ".gpu", System = ".sys");

#[inline(always)]
pub(crate) unsafe fn add_f16_pair(ptr: *mut u32, pair: u32) -> u32 {
    let old;
    // SAFETY: the caller gives a valid, aligned pointer, which other threads use only atomically.
    unsafe {
        in_any_space!(
            ptr, "atom.relaxed.gpu", ".add.noftz.f16x2 {old}, [g], {pair};",
            old = out(reg32) old, pair = in(reg32) pair,
        );
    }
    old
}
