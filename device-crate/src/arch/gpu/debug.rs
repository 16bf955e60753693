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

#[inline(always)]
pub(crate) fn breakpoint() {
    // SAFETY: it changes no value.
    unsafe { asm!("brkpt;", options(nostack)) }
}

#[inline(always)]
pub(crate) fn count_event<const EVENT: u32>() {
    // SAFETY: it changes no value.
    unsafe { asm!("pmevent {};", const EVENT, options(nomem, nostack)) }
}

/// A text for `ptx_asm!`, with its first byte lowest.
pub const fn text_as_number(text: &[u8]) -> u128 {
    assert!(text.len() <= 16, "a `C` operand has at most 16 bytes");
    let mut bytes = [0; 16];
    bytes.split_at_mut(text.len()).0.copy_from_slice(text);
    u128::from_le_bytes(bytes)
}

/// Tells the compiler that `index` is in bounds.
///
/// # Safety
/// It is.
#[inline(always)]
pub unsafe fn trust_index<T, I: core::slice::SliceIndex<[T]> + Clone>(slice: &[T], index: I) -> I {
    // SAFETY: the caller says that the slice has these elements.
    unsafe { slice.get(index.clone()).unwrap_unchecked() };
    index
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
    ($format:literal, $count:literal $(, $name:ident: $ty:ty = $value:expr)*) => {{
        #[repr(C)]
        struct Arguments($($ty),*);
        let arguments = Arguments($($value),*);
        // SAFETY: `gpu_printf!` made the format for these types.
        unsafe { $crate::__private::vprintf($format.as_ptr(), (&raw const arguments).cast()) };
        $count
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

#[doc(hidden)]
#[macro_export]
macro_rules! __trusted {
    ($slice:expr, $index:expr) => {{
        let index = $index;
        // SAFETY: whoever launches a kernel with `unchecked_indexing` vouches for its indices.
        unsafe { $crate::__private::trust_index($slice, index) }
    }};
}
