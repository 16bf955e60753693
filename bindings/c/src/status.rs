//! The boundary with C, at which errors and panics become a status and a message.

use std::cell::RefCell;
use std::ffi::{CString, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};
use warpwright_common::{Error, ErrorKind};

/// What a call returns. After an error, `ww_last_error` tells the cause.
#[derive(Clone, Copy)]
#[repr(i32)]
pub enum ww_status {
    /// The call succeeded. On a GPU, its work may still be waiting to run.
    WW_OK = 0,
    /// A tensor has a type that the operation does not take.
    WW_ERROR_TYPE = 1,
    /// A pointer, an enum, a shape, a setting or some data is wrong.
    WW_ERROR_VALUE = 2,
    /// A tensor has no such axis.
    WW_ERROR_AXIS = 3,
    /// An index is out of range.
    WW_ERROR_INDEX = 4,
    /// A number does not fit in the type that it must have.
    WW_ERROR_OVERFLOW = 5,
    /// There is too little memory.
    WW_ERROR_MEMORY = 6,
    /// The driver or the GPU is missing or has failed, or the stream cannot do this now.
    WW_ERROR_DEVICE = 7,
    /// An output has too little room. The call has stored the `count` that is needed, and has written nothing else.
    WW_ERROR_ROOM = 8,
    /// Warpwright has a bug.
    WW_ERROR_INTERNAL = 9,
}

/// Why a call failed.
pub(crate) struct Failure {
    pub status: ww_status,
    pub message: String,
}

impl From<Error> for Failure {
    fn from(Error { kind, message }: Error) -> Self {
        let status = match kind {
            ErrorKind::Type => ww_status::WW_ERROR_TYPE,
            ErrorKind::Value => ww_status::WW_ERROR_VALUE,
            ErrorKind::Axis => ww_status::WW_ERROR_AXIS,
            ErrorKind::Index => ww_status::WW_ERROR_INDEX,
            ErrorKind::Overflow => ww_status::WW_ERROR_OVERFLOW,
            ErrorKind::Memory => ww_status::WW_ERROR_MEMORY,
            ErrorKind::Device => ww_status::WW_ERROR_DEVICE,
        };
        Self { status, message }
    }
}

impl From<warpwright::Error> for Failure {
    fn from(error: warpwright::Error) -> Self {
        Error::from(error).into()
    }
}

thread_local! {
    static LAST_ERROR: RefCell<CString> = RefCell::default();
}

/// The cause of this thread's latest error, or "" if it has had none. It lasts until the thread's next error.
#[unsafe(no_mangle)]
pub extern "C" fn ww_last_error() -> *const c_char {
    LAST_ERROR.try_with(|message| message.borrow().as_ptr()).unwrap_or(c"".as_ptr())
}

/// Runs the body of a C function.
pub(crate) fn guard(body: impl FnOnce() -> Result<(), Failure>) -> ww_status {
    let Failure { status, message } = match catch_unwind(AssertUnwindSafe(body)) {
        Ok(Ok(())) => return ww_status::WW_OK,
        Ok(Err(failure)) => failure,
        Err(panic) => {
            let formatted = panic.downcast_ref::<String>().map(String::as_str);
            let cause = formatted.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no message");
            let message = format!("Warpwright panicked: {cause}");
            Failure { status: ww_status::WW_ERROR_INTERNAL, message }
        }
    };
    let message = CString::new(message.replace('\0', " ")).unwrap_or_default();
    // A thread that is ending has no place for the message any more, and gets only the status.
    let _ = LAST_ERROR.try_with(|last| last.replace(message));
    status
}
