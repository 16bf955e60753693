//! Numbers that many threads may read and write at any time.
//!
//! A kernel takes them as `&[DeviceAtomicU32]`, and its launcher then asks for a mutable buffer of
//! `u32`. The first word of a name is its scope, the threads among which it is atomic: those of one
//! `Block`, of one `Device`, or of the `System`, which has the host and other GPUs too.
//!
//! The 16-bit float is that of the `half` crate, since Rust's own is unstable.

mod pairs;

pub use pairs::{atom_add_bf16x2, atom_add_f16x2};

use crate::arch::{AtomicInteger, AtomicWord, Reach, Update};
use core::cell::UnsafeCell;
use half::f16;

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
    ($kind:ident: $($reach:ident { $($name:ident($ty:ty, $bits:ty)),* })*) => {$($(
        #[doc = concat!("An atomic `", stringify!($ty), "`, with the scope of a ", stringify!($reach), ".")]
        #[repr(transparent)]
        pub struct $name(UnsafeCell<$ty>);

        // SAFETY: every access is atomic.
        unsafe impl Sync for $name {}

        // SAFETY: it has no invalid values.
        unsafe impl crate::shared::SharedValue for $name {
            const OBSERVES_ITSELF: bool = true;
        }

        impl $name {
            /// An atomic that holds `value`.
            pub const fn new(value: $ty) -> Self {
                Self(UnsafeCell::new(value))
            }

            /// Views a number as an atomic.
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
                let bits = unsafe { AtomicWord::<{ Reach::$reach as u8 }>::load(self.bits(), order) };
                $kind!(value $ty, bits)
            }

            /// Writes the value.
            #[inline(always)]
            #[track_caller]
            pub fn store(&self, value: $ty, order: AtomicOrdering) {
                let bits = self.bits();
                // SAFETY: `self` is a live atomic.
                unsafe { AtomicWord::<{ Reach::$reach as u8 }>::store(bits, $kind!(bits value), order) }
            }

            $kind!(methods $ty, $bits, { Reach::$reach as u8 });

            #[inline(always)]
            fn bits(&self) -> *mut $bits {
                self.0.get().cast()
            }
        }
    )*)*};
}

macro_rules! integer {
    (value $ty:ty, $bits:ident) => {
        $bits
    };
    (bits $value:ident) => {
        $value
    };
    (methods $ty:ty, $bits:ty, $reach:tt) => {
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
            let (order, bits) = (success.join(failure), self.bits());
            // SAFETY: `self` is a live atomic.
            let old = unsafe { AtomicWord::<$reach>::exchange_if(bits, current, new, order) };
            if old == current { Ok(old) } else { Err(old) }
        }

        /// Subtracts `value`, wrapping, and returns the old value.
        #[inline(always)]
        #[track_caller]
        pub fn fetch_sub(&self, value: $ty, order: AtomicOrdering) -> $ty {
            self.fetch_add(value.wrapping_neg(), order)
        }

        updates! { $ty, $reach:
            swap = Swap, "Writes `value`";
            fetch_add = Add, "Adds `value`, wrapping,";
            fetch_and = And, "Takes the bitwise and with `value`";
            fetch_or = Or, "Takes the bitwise or with `value`";
            fetch_xor = Xor, "Takes the bitwise xor with `value`";
            fetch_min = Min, "Keeps the smaller of itself and `value`,";
            fetch_max = Max, "Keeps the larger of itself and `value`,";
        }
    };
}

macro_rules! float {
    (value $ty:ty, $bits:expr) => {
        <$ty>::from_bits($bits)
    };
    (bits $value:ident) => {
        $value.to_bits()
    };
    (methods $ty:ty, $bits:ty, $reach:tt) => {
        /// Writes `value` and returns the old value.
        #[inline(always)]
        #[track_caller]
        pub fn swap(&self, value: $ty, order: AtomicOrdering) -> $ty {
            let (bits, value) = (self.bits(), value.to_bits());
            // SAFETY: `self` is a live atomic.
            <$ty>::from_bits(unsafe { <$bits as Swap<$reach>>::swap(bits, value, order) })
        }

        /// Adds `value` and returns the old value. The rounding of a sum depends on which thread came
        /// first, and in global memory a GPU flushes an `f32` that is subnormal to zero.
        #[inline(always)]
        #[track_caller]
        pub fn fetch_add(&self, value: $ty, order: AtomicOrdering) -> $ty {
            let (bits, value) = (self.bits(), value.to_bits());
            // SAFETY: `self` is a live atomic.
            <$ty>::from_bits(unsafe { AtomicWord::<$reach>::add_float(bits, value, order) })
        }

        /// Subtracts `value` and returns the old value.
        #[inline(always)]
        #[track_caller]
        pub fn fetch_sub(&self, value: $ty, order: AtomicOrdering) -> $ty {
            self.fetch_add(-value, order)
        }
    };
}

macro_rules! updates {
    ($ty:ty, $reach:tt: $($name:ident = $update:ident, $doc:literal;)*) => {$(
        #[doc = concat!($doc, " and returns the old value.")]
        #[inline(always)]
        #[track_caller]
        pub fn $name(&self, value: $ty, order: AtomicOrdering) -> $ty {
            // SAFETY: `self` is a live atomic.
            unsafe { AtomicInteger::<$reach>::update(self.bits(), Update::$update, value, order) }
        }
    )*};
}

atomics! { integer:
    Block { BlockAtomicU32(u32, u32), BlockAtomicI32(i32, i32), BlockAtomicU64(u64, u64), BlockAtomicI64(i64, i64) }
    Device { DeviceAtomicU32(u32, u32), DeviceAtomicI32(i32, i32), DeviceAtomicU64(u64, u64), DeviceAtomicI64(i64, i64) }
    System { SystemAtomicU32(u32, u32), SystemAtomicI32(i32, i32), SystemAtomicU64(u64, u64), SystemAtomicI64(i64, i64) }
}

atomics! { float:
    Block { BlockAtomicF16(f16, u16), BlockAtomicF32(f32, u32), BlockAtomicF64(f64, u64) }
    Device { DeviceAtomicF16(f16, u16), DeviceAtomicF32(f32, u32), DeviceAtomicF64(f64, u64) }
    System { SystemAtomicF16(f16, u16), SystemAtomicF32(f32, u32), SystemAtomicF64(f64, u64) }
}

/// The bits of a float, which can be swapped atomically.
trait Swap<const REACH: u8> {
    /// `ptr` must be valid, aligned and accessed only atomically.
    #[track_caller]
    unsafe fn swap(ptr: *mut Self, value: Self, order: AtomicOrdering) -> Self;
}

impl<const REACH: u8, Bits: AtomicInteger<REACH>> Swap<REACH> for Bits {
    #[inline(always)]
    unsafe fn swap(ptr: *mut Self, value: Self, order: AtomicOrdering) -> Self {
        // SAFETY: the obligations of the two functions are the same.
        unsafe { Self::update(ptr, Update::Swap, value, order) }
    }
}

impl<const REACH: u8> Swap<REACH> for u16
where
    Self: AtomicWord<REACH>,
{
    /// A GPU swaps no word that is so narrow, so this is a loop of exchanges.
    #[inline(always)]
    unsafe fn swap(ptr: *mut Self, value: Self, order: AtomicOrdering) -> Self {
        let mut expected = 0;
        loop {
            // SAFETY: the obligations of the two functions are the same.
            match unsafe { Self::exchange_if(ptr, expected, value, order) } {
                found if found == expected => return found,
                found => expected = found,
            }
        }
    }
}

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
