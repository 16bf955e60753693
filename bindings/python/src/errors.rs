//! Our errors and panics, as Python's exceptions.

use pyo3::exceptions::*;
use pyo3::prelude::*;
use std::panic::{AssertUnwindSafe, catch_unwind};
use warpwright_common::{Error, ErrorKind};

pyo3::import_exception!(warpwright._types, AxisError);

pub fn raise(error: impl Into<Error>) -> PyErr {
    let Error { kind, message } = error.into();
    match kind {
        ErrorKind::Type => PyTypeError::new_err(message),
        ErrorKind::Value => PyValueError::new_err(message),
        ErrorKind::Axis => AxisError::new_err(message),
        ErrorKind::Index => PyIndexError::new_err(message),
        ErrorKind::Overflow => PyOverflowError::new_err(message),
        ErrorKind::Memory => PyMemoryError::new_err(message),
        ErrorKind::Device => PyRuntimeError::new_err(message),
    }
}

/// Runs `work`, and turns a panic into an ordinary exception. PyO3's own would escape `except Exception`.
pub fn guarded<T>(work: impl FnOnce() -> PyResult<T>) -> PyResult<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let text =
            panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref().copied());
        Err(PyRuntimeError::new_err(format!(
            "a bug in Warpwright: {}",
            text.unwrap_or("it panicked")
        )))
    })
}
