//! Atomics on the host's own. Each is sequentially consistent, which satisfies any ordering. Only the checker holds a
//! kernel to the ordering and the scope that it asked for.

use super::block::note_atomic;
use super::checker::observe_atomic;
use crate::arch::{Access, AtomicInteger, AtomicWord, Reach, Update};
use crate::atomic::AtomicOrdering;
use core::sync::atomic::{AtomicI32, AtomicI64, AtomicU16, AtomicU32, AtomicU64, Ordering::SeqCst};

/// Lets other threads have their turn, if one is due. Nothing then comes between the checker's note and the access.
#[inline]
#[track_caller]
fn before<const REACH: u8, T>(ptr: *mut T, access: Access, order: AtomicOrdering) {
    note_atomic(access.writes());
    observe_atomic(ptr, access, Reach::ALL[REACH as usize], order);
}

fn add_bits<Bits: bytemuck::Pod, Float: bytemuck::Pod + core::ops::Add<Output = Float>>(
    a: Bits,
    b: Bits,
) -> Bits {
    bytemuck::cast(bytemuck::cast::<_, Float>(a) + bytemuck::cast(b))
}

fn add_halves(a: u16, b: u16) -> u16 {
    crate::f16x2::add_f16x2(a.into(), b.into()) as u16
}

macro_rules! atomic_words {
    ($($ty:ty: $atomic:ty, $add:expr;)*) => {$(
        impl<const REACH: u8> AtomicWord<REACH> for $ty {
            unsafe fn add_float(ptr: *mut Self, value: Self, order: AtomicOrdering) -> Self {
                before::<REACH, _>(ptr, Access::Atomic, order);
                let add = |old| Some($add(old, value));
                // SAFETY: the caller gives a valid, aligned pointer, which other threads use only atomically.
                let (Ok(old) | Err(old)) = unsafe { <$atomic>::from_ptr(ptr) }.fetch_update(SeqCst, SeqCst, add);
                old
            }

            unsafe fn load(ptr: *mut Self, order: AtomicOrdering) -> Self {
                before::<REACH, _>(ptr, Access::AtomicLoad, order);
                // SAFETY: the caller gives a valid, aligned pointer, which other threads use only atomically.
                unsafe { <$atomic>::from_ptr(ptr) }.load(SeqCst)
            }

            unsafe fn store(ptr: *mut Self, value: Self, order: AtomicOrdering) {
                before::<REACH, _>(ptr, Access::AtomicStore, order);
                // SAFETY: the caller gives a valid, aligned pointer, which other threads use only atomically.
                unsafe { <$atomic>::from_ptr(ptr) }.store(value, SeqCst)
            }

            unsafe fn exchange_if(ptr: *mut Self, current: Self, new: Self, order: AtomicOrdering) -> Self {
                note_atomic(true);
                // SAFETY: the caller gives a valid, aligned pointer, which other threads use only atomically.
                let outcome = unsafe { <$atomic>::from_ptr(ptr) }.compare_exchange(current, new, SeqCst, SeqCst);
                // An exchange that fails has only read.
                let access = if outcome.is_ok() { Access::Atomic } else { Access::AtomicLoad };
                observe_atomic(ptr, access, Reach::ALL[REACH as usize], order);
                let (Ok(old) | Err(old)) = outcome;
                old
            }
        }
    )*};
}

atomic_words! {
    u16: AtomicU16, add_halves;
    u32: AtomicU32, add_bits::<_, f32>;
    i32: AtomicI32, add_bits::<_, f32>;
    u64: AtomicU64, add_bits::<_, f64>;
    i64: AtomicI64, add_bits::<_, f64>;
}

macro_rules! atomic_integers {
    ($($ty:ty: $atomic:ty),*) => {$(
        impl<const REACH: u8> AtomicInteger<REACH> for $ty {
            unsafe fn update(ptr: *mut Self, update: Update, value: Self, order: AtomicOrdering) -> Self {
                before::<REACH, _>(ptr, Access::Atomic, order);
                // SAFETY: the caller gives a valid, aligned pointer, which other threads use only atomically.
                let atomic = unsafe { <$atomic>::from_ptr(ptr) };
                match update {
                    Update::Swap => atomic.swap(value, SeqCst),
                    Update::Add => atomic.fetch_add(value, SeqCst),
                    Update::And => atomic.fetch_and(value, SeqCst),
                    Update::Or => atomic.fetch_or(value, SeqCst),
                    Update::Xor => atomic.fetch_xor(value, SeqCst),
                    Update::Min => atomic.fetch_min(value, SeqCst),
                    Update::Max => atomic.fetch_max(value, SeqCst),
                }
            }
        }
    )*};
}

atomic_integers!(u32: AtomicU32, i32: AtomicI32, u64: AtomicU64, i64: AtomicI64);

#[track_caller]
pub(crate) unsafe fn add_f16_pair(ptr: *mut u32, pair: u32) -> u32 {
    before::<{ Reach::Device as u8 }, _>(ptr, Access::Atomic, AtomicOrdering::Relaxed);
    let add = |old| Some(crate::f16x2::add_f16x2(old, pair));
    // SAFETY: the caller gives a valid, aligned pointer, which other threads use only atomically.
    let (Ok(old) | Err(old)) =
        unsafe { AtomicU32::from_ptr(ptr) }.fetch_update(SeqCst, SeqCst, add);
    old
}
