//! Integers that any thread of the GPU may read and write at any time.
//!
//! A kernel takes them as `&[DeviceAtomicU32]`, and its launcher then asks for a mutable buffer of
//! `u32`.

use crate::arch::{AtomicInteger, Update};
use core::cell::UnsafeCell;

/// How an atomic access orders the accesses around it, with the meanings of
/// [`core::sync::atomic::Ordering`]. A load ignores the release half, and a store the acquire half.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum AtomicOrdering {
    /// Atomic, and nothing more.
    Relaxed,
    /// Later accesses stay after this one.
    Acquire,
    /// Earlier accesses stay before this one.
    Release,
    /// Both.
    AcqRel,
    /// Both, in one order that all threads agree on.
    SeqCst,
}

macro_rules! atomics {
    ($($name:ident($ty:ty)),*) => {$(
        #[doc = concat!("A `", stringify!($ty), "` that is atomic among the threads of one GPU.")]
        #[repr(transparent)]
        pub struct $name(UnsafeCell<$ty>);

        // SAFETY: every access is atomic.
        unsafe impl Sync for $name {}

        // SAFETY: it is a transparent wrapper, with no invalid values.
        unsafe impl crate::ext::Atomic for $name {
            type Value = $ty;
        }

        impl $name {
            /// An atomic that holds `value`.
            pub const fn new(value: $ty) -> Self {
                Self(UnsafeCell::new(value))
            }

            /// Views an integer as an atomic.
            ///
            /// # Safety
            /// `ptr` must be aligned and valid for `'a`, and have only atomic accesses meanwhile.
            #[inline(always)]
            pub unsafe fn from_ptr<'a>(ptr: *mut $ty) -> &'a Self {
                // SAFETY: the caller's; the layouts are the same.
                unsafe { &*ptr.cast() }
            }

            /// Reads the value.
            #[inline(always)]
            #[track_caller]
            pub fn load(&self, order: AtomicOrdering) -> $ty {
                // SAFETY: `self` is a live atomic.
                unsafe { AtomicInteger::load(self.0.get(), order) }
            }

            /// Writes the value.
            #[inline(always)]
            #[track_caller]
            pub fn store(&self, value: $ty, order: AtomicOrdering) {
                // SAFETY: `self` is a live atomic.
                unsafe { AtomicInteger::store(self.0.get(), value, order) }
            }

            /// Writes `new` if the value is `current`. Returns the old value, as `Ok` if it did.
            #[inline(always)]
            #[track_caller]
            pub fn compare_exchange(
                &self,
                current: $ty,
                new: $ty,
                success: AtomicOrdering,
                failure: AtomicOrdering,
            ) -> Result<$ty, $ty> {
                let order = success.join(failure);
                // SAFETY: `self` is a live atomic.
                let old = unsafe { AtomicInteger::exchange_if(self.0.get(), current, new, order) };
                if old == current { Ok(old) } else { Err(old) }
            }

            /// Subtracts `value`, wrapping, and returns the old value.
            #[inline(always)]
            #[track_caller]
            pub fn fetch_sub(&self, value: $ty, order: AtomicOrdering) -> $ty {
                self.fetch_add(value.wrapping_neg(), order)
            }

            updates! { $ty:
                swap = Swap, "Writes `value`";
                fetch_add = Add, "Adds `value`, wrapping,";
                fetch_and = And, "Takes the bitwise and with `value`";
                fetch_or = Or, "Takes the bitwise or with `value`";
                fetch_xor = Xor, "Takes the bitwise xor with `value`";
                fetch_min = Min, "Keeps the smaller of itself and `value`,";
                fetch_max = Max, "Keeps the larger of itself and `value`,";
            }
        }
    )*};
}

macro_rules! updates {
    ($ty:ty: $($name:ident = $update:ident, $doc:literal;)*) => {$(
        #[doc = concat!($doc, " and returns the old value.")]
        #[inline(always)]
        #[track_caller]
        pub fn $name(&self, value: $ty, order: AtomicOrdering) -> $ty {
            // SAFETY: `self` is a live atomic.
            unsafe { AtomicInteger::update(self.0.get(), Update::$update, value, order) }
        }
    )*};
}

atomics!(DeviceAtomicU32(u32), DeviceAtomicI32(i32), DeviceAtomicU64(u64), DeviceAtomicI64(i64));

impl AtomicOrdering {
    /// The weakest ordering that is as strong as both.
    #[inline(always)]
    fn join(self, other: Self) -> Self {
        match (self, other) {
            (Self::SeqCst, _) | (_, Self::SeqCst) => Self::SeqCst,
            (Self::Relaxed, order) | (order, Self::Relaxed) => order,
            _ if self == other => self,
            _ => Self::AcqRel,
        }
    }
}
