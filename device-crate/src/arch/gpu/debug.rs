//! Clocks, and the driver's functions that print.

use core::arch::asm;

macro_rules! clocks {
    ($($name:ident = $register:literal;)*) => {$(
        /// Reads the clock.
        #[inline(always)]
        pub fn $name() -> u64 {
            let time;
            // SAFETY: it reads a register.
            unsafe { asm!(concat!("mov.u64 {}, %", $register, ";"), out(reg64) time, options(nostack)) };
            time
        }
    )*};
}

clocks! {
    cycles = "clock64";
    nanoseconds = "globaltimer";
}

unsafe extern "C" {
    /// The driver's `printf`, with the arguments in a struct.
    pub fn vprintf(format: *const u8, arguments: *const u8) -> i32;
    fn __assertfail(
        message: *const u8,
        file: *const u8,
        line: u32,
        function: *const u8,
        char_size: usize,
    );
}

/// Reports a failed assertion.
///
/// # Safety
/// Both texts end in a zero.
#[inline(always)]
pub unsafe fn fail(message: &str, file: &str, line: u32) -> ! {
    // SAFETY: the caller gives strings that end in a zero.
    unsafe { __assertfail(message.as_ptr(), file.as_ptr(), line, c"kernel".as_ptr().cast(), 1) };
    panic!()
}

#[doc(hidden)]
#[macro_export]
macro_rules! __printf {
    ($format:literal $(, $name:ident: $ty:ty = $value:expr)*) => {{
        #[repr(C)]
        struct Arguments($($ty),*);
        let arguments = Arguments($($value),*);
        // SAFETY: `gpu_printf!` made the format for these types.
        unsafe { $crate::__private::vprintf($format.as_ptr(), (&raw const arguments).cast()) };
    }};
}

#[doc(hidden)]
#[macro_export]
macro_rules! __asm {
    ([$($outputs:tt)*] [$($inputs:tt)*] $($all:tt)*) => {
        ::core::arch::asm!($($all)*)
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __observed {
    ($slice:expr, $index:expr, $must_fit:expr) => {
        $index
    };
}
