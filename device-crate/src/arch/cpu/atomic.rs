//! Atomics on the host's own. Each is sequentially consistent, which satisfies any ordering.

use super::block::note_atomic;
use crate::arch::{AtomicInteger, Update};
use crate::atomic::AtomicOrdering;
use core::sync::atomic::{AtomicI32, AtomicI64, AtomicU32, AtomicU64, Ordering::SeqCst};

macro_rules! atomic_integers {
    ($($ty:ty: $atomic:ty, $float:ty);*) => {$(
        impl<const REACH: u8> AtomicInteger<REACH> for $ty {
            unsafe fn add_float(ptr: *mut Self, value: Self, _: AtomicOrdering) -> Self {
                note_atomic(true);
                let float = bytemuck::cast::<Self, $float>;
                let add = |old| Some(bytemuck::cast(float(old) + float(value)));
                // SAFETY: the caller gives a valid, aligned pointer, which other threads use only atomically.
                let (Ok(old) | Err(old)) = unsafe { <$atomic>::from_ptr(ptr) }.fetch_update(SeqCst, SeqCst, add);
                old
            }

            unsafe fn load(ptr: *mut Self, _: AtomicOrdering) -> Self {
                note_atomic(false);
                // SAFETY: the caller gives a valid, aligned pointer, which other threads use only atomically.
                unsafe { <$atomic>::from_ptr(ptr) }.load(SeqCst)
            }

            unsafe fn store(ptr: *mut Self, value: Self, _: AtomicOrdering) {
                note_atomic(true);
                // SAFETY: the caller gives a valid, aligned pointer, which other threads use only atomically.
                unsafe { <$atomic>::from_ptr(ptr) }.store(value, SeqCst)
            }

            unsafe fn update(ptr: *mut Self, update: Update, value: Self, _: AtomicOrdering) -> Self {
                note_atomic(true);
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

            unsafe fn exchange_if(ptr: *mut Self, current: Self, new: Self, _: AtomicOrdering) -> Self {
                note_atomic(true);
                // SAFETY: the caller gives a valid, aligned pointer, which other threads use only atomically.
                let atomic = unsafe { <$atomic>::from_ptr(ptr) };
                let (Ok(old) | Err(old)) = atomic.compare_exchange(current, new, SeqCst, SeqCst);
                old
            }
        }
    )*};
}

atomic_integers!(u32: AtomicU32, f32; i32: AtomicI32, f32; u64: AtomicU64, f64; i64: AtomicI64, f64);
