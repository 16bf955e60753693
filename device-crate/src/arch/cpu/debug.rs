//! Clocks and printing.

use std::sync::LazyLock;
use std::time::Instant;

pub use libc::printf;
pub use nanoseconds as cycles;

/// The time since the first call.
pub fn nanoseconds() -> u64 {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    START.elapsed().as_nanos() as u64
}

/// There is no GPU debugger to stop for.
pub(crate) fn breakpoint() {}

/// There is no profiler to count it.
pub(crate) fn count_event<const EVENT: u32>() {}

/// Reports a failed assertion.
///
/// # Safety
/// Both texts end in a zero.
#[track_caller]
pub unsafe fn fail(message: &str, file: &str, line: u32) -> ! {
    panic!("{}:{line}: {}", file.trim_end_matches('\0'), message.trim_end_matches('\0'))
}

/// C's buffer is not Rust's.
pub fn flush() {
    // SAFETY: null means every stream.
    unsafe { libc::fflush(std::ptr::null_mut()) };
}

/// What stands for an output of `ptx_asm!`.
#[track_caller]
pub fn only_on_a_gpu<T>() -> T {
    panic!("`ptx_asm!` runs only on a GPU")
}

/// C's own `printf`, which formats as the GPU's does.
#[doc(hidden)]
#[macro_export]
macro_rules! __printf {
    ($format:literal, $count:literal $(, $name:ident: $ty:ty = $value:expr)*) => {{
        $(let $name: $ty = $value;)*
        // SAFETY: `gpu_printf!` made the format for these types.
        unsafe { $crate::__private::printf($format.as_ptr().cast() $(, $name)*) };
        $crate::__private::flush();
        $count
    }};
}

#[doc(hidden)]
#[macro_export]
macro_rules! __asm {
    ([$($output:expr),*] [$($input:expr),*] $($all:tt)*) => {{
        $(let _ = &$input;)*
        $($output = $crate::__private::only_on_a_gpu();)*
        $crate::__private::needs_unsafe()
    }};
}

/// The end of `ptx_asm!`, which is `unsafe` on the CPU as it is on a GPU.
///
/// # Safety
/// None: it panics.
#[track_caller]
pub unsafe fn needs_unsafe() {
    only_on_a_gpu()
}

/// The index of `slice[index]` or of `slice.get(index)`, once the checker has seen it.
#[doc(hidden)]
#[macro_export]
macro_rules! __observed {
    ($slice:expr, $index:expr, $must_fit:expr) => {
        $crate::__private::observe_index($slice, $index, $must_fit)
    };
}

/// The CPU checks an index even in a kernel with `unchecked_indexing`.
#[doc(hidden)]
#[macro_export]
macro_rules! __trusted {
    ($slice:expr, $index:expr) => {
        $crate::__observed!($slice, $index, true)
    };
}
