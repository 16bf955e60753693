//! What the host can pass for each kind of parameter.

use super::Launcher;
use crate::atomic::*;

/// A buffer of `T` that launcher `L` can give to a kernel.
///
/// # Safety
/// The count must be that of the elements lent, and stay the same while the buffer is borrowed.
#[diagnostic::on_unimplemented(message = "`{Self}` is not a buffer of `{T}` on this device")]
pub unsafe trait Argument<L: Launcher, T> {
    /// The number of elements.
    fn element_count(&self) -> usize;
}

/// A buffer for a kernel's `&[T]` parameter.
///
/// # Safety
/// The pointer must be aligned and not null, and its elements valid to read while the kernel runs.
#[diagnostic::on_unimplemented(message = "`{Self}` is not a buffer of `{T}` on this device")]
pub unsafe trait Readable<L: Launcher, T>: Argument<L, T> {
    /// Lends the elements to `call`.
    fn lend<'a>(&'a self, call: &mut L::Call<'a>) -> Result<*const T, L::Error>;
}

/// A buffer for a kernel's `DisjointSlice<T>` parameter, or for a slice of atomics.
///
/// # Safety
/// The pointer must be aligned and not null, and its elements the kernel's alone while it runs.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a writable buffer of `{T}` on this device"
)]
pub unsafe trait Writable<L: Launcher, T>: Argument<L, T> {
    /// Lends the elements to `call`.
    fn lend_mut<'a>(&'a mut self, call: &mut L::Call<'a>) -> Result<*mut T, L::Error>;
}

/// An atomic type, whose slices the host passes as buffers of [`Value`](Self::Value).
///
/// # Safety
/// It must have the layout and the valid values of `Value`.
pub unsafe trait Atomic: Sync {
    /// The number inside.
    type Value;
}

macro_rules! atomics {
    ($($value:ty: $($atomic:ident),*;)*) => {$($(
        // SAFETY: it is a transparent wrapper, with no invalid values.
        unsafe impl Atomic for $atomic {
            type Value = $value;
        }
    )*)*};
}

atomics! {
    u32: BlockAtomicU32, DeviceAtomicU32, SystemAtomicU32;
    i32: BlockAtomicI32, DeviceAtomicI32, SystemAtomicI32;
    u64: BlockAtomicU64, DeviceAtomicU64, SystemAtomicU64;
    i64: BlockAtomicI64, DeviceAtomicI64, SystemAtomicI64;
    half::f16: BlockAtomicF16, DeviceAtomicF16, SystemAtomicF16;
    f32: BlockAtomicF32, DeviceAtomicF32, SystemAtomicF32;
    f64: BlockAtomicF64, DeviceAtomicF64, SystemAtomicF64;
}

/// A value that a safe launch can copy to a kernel: plain bytes, which mean the same on the host and on a GPU.
#[diagnostic::on_unimplemented(
    message = "a safe launch cannot pass `{Self}`, which may hold padding or an address",
    note = "give it `#[repr(C)]` and `#[derive(bytemuck::NoUninit)]`",
    note = "or launch in `unsafe`: make the kernel an `unsafe fn`, or call its module's `_unchecked` method"
)]
pub trait PlainValue: bytemuck::NoUninit + Sync {}

#[diagnostic::do_not_recommend]
impl<T: bytemuck::NoUninit + Sync> PlainValue for T {}

/// An argument for a kernel's raw pointer, whose type is `Raw`.
///
/// A borrowed buffer is ordered with its other uses, as it is for a slice. A raw address is passed as it is.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is neither a `{Raw}` nor a buffer of this device for one"
)]
pub trait Pointer<L: Launcher, Raw> {
    /// The address, of memory that is lent to `call` if it is a buffer's.
    fn lend_address<'a>(&'a mut self, call: &mut L::Call<'a>) -> Result<Raw, L::Error>;
}

impl<L: Launcher, T> Pointer<L, *const T> for *const T {
    fn lend_address(&mut self, _: &mut L::Call<'_>) -> Result<*const T, L::Error> {
        Ok(*self)
    }
}

impl<L: Launcher, T> Pointer<L, *mut T> for *mut T {
    fn lend_address(&mut self, _: &mut L::Call<'_>) -> Result<*mut T, L::Error> {
        Ok(*self)
    }
}

impl<L: Launcher, T, Buffer: Readable<L, T> + ?Sized> Pointer<L, *const T> for &Buffer {
    fn lend_address<'a>(&'a mut self, call: &mut L::Call<'a>) -> Result<*const T, L::Error> {
        (**self).lend(call)
    }
}

impl<L: Launcher, T, Buffer: Writable<L, T> + ?Sized> Pointer<L, *mut T> for &mut Buffer {
    fn lend_address<'a>(&'a mut self, call: &mut L::Call<'a>) -> Result<*mut T, L::Error> {
        (**self).lend_mut(call)
    }
}
