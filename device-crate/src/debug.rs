//! Stopping a kernel, and reading the time.

use crate::arch;

/// Stops the kernel with an error. On a GPU, the context is then lost.
#[inline(always)]
#[track_caller]
pub fn trap() -> ! {
    panic!("the kernel trapped")
}

/// Stops here for a GPU's debugger. With none attached, a GPU ends the kernel with an error. The CPU goes on.
#[inline(always)]
pub fn breakpoint() {
    arch::debug::breakpoint();
}

/// Counts `EVENT`, from 0 to 15, for a GPU's profiler.
#[inline(always)]
pub fn prof_trigger<const EVENT: u32>() {
    const { assert!(EVENT < 16, "the events are numbered from 0 to 15") };
    arch::debug::count_event::<EVENT>();
}

/// The low half of [`clock64`].
#[inline(always)]
pub fn clock() -> u32 {
    clock64() as u32
}

/// The cycles that this multiprocessor has counted. On the CPU it is [`globaltimer`].
#[inline(always)]
pub fn clock64() -> u64 {
    arch::debug::cycles()
}

/// Nanoseconds, from a start that all threads share.
#[inline(always)]
pub fn globaltimer() -> u64 {
    arch::debug::nanoseconds()
}

/// Stops the kernel unless the condition holds. Unlike `assert!`, it prints its message and its place on a
/// GPU too.
#[macro_export]
macro_rules! gpu_assert {
    ($condition:expr $(,)?) => {
        if !$condition {
            $crate::debug::trap()
        }
    };
    ($condition:expr, $message:literal $(,)?) => {
        if !$condition {
            // SAFETY: both texts end in a zero.
            unsafe {
                $crate::__private::fail(concat!($message, "\0"), concat!(file!(), "\0"), line!())
            }
        }
    };
}

/// What `gpu_printf!` takes for a placeholder of an integer.
#[doc(hidden)]
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an integer. A float needs `{{:f}}`, `{{:e}}` or `{{:g}}`"
)]
pub trait Integer {
    fn widen(self) -> i128;
}

macro_rules! integers {
    ($($ty:ty),*) => {$(
        impl Integer for $ty {
            #[inline(always)]
            fn widen(self) -> i128 {
                self as i128
            }
        }
    )*};
}

integers!(bool, u8, i8, u16, i16, u32, i32, u64, i64, usize, isize);
