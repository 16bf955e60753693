//! One entry's PTX, compiled by the driver.
//!
//! It is loaded as a *library*, and not straight as a module, because the driver compiles only one module at a time
//! but any number of libraries.

use super::driver::*;
use crate::{Error, Result};
use std::ffi::CStr;
use std::ptr::null_mut;

/// The room for the compiler's messages.
const LOG_BYTES: usize = 4096;

const JIT_ERROR_LOG_BUFFER: u32 = 5;
const JIT_ERROR_LOG_BUFFER_SIZE_BYTES: u32 = 6;
const JIT_COMPILER_NOT_FOUND: u32 = 221;

/// A library outlives any context, so it is unloaded when this is dropped.
pub struct Library {
    handle: Handle,
    /// The driver may compile again for another context, so these must last as long as the library.
    options: Box<JitOptions>,
}

struct JitOptions {
    names: [u32; 2],
    values: [usize; 2],
    log: [u8; LOG_BYTES],
}

/// A library, with its module and its function in one context.
pub struct Compiled {
    pub library: Library,
    pub module: Handle,
    pub function: Handle,
}

impl Compiled {
    /// Compiles the `ptx` of an `entry` for the current context.
    pub fn new(entry: &'static str, ptx: String) -> Result<Self> {
        let (ptx, name) = (ptx + "\0", format!("{entry}\0"));
        let names = [JIT_ERROR_LOG_BUFFER, JIT_ERROR_LOG_BUFFER_SIZE_BYTES];
        let mut options = Box::new(JitOptions { names, values: [0; 2], log: [0; LOG_BYTES] });
        options.values = [options.log.as_mut_ptr().expose_provenance(), options.log.len()];
        let (names, values) = (options.names.as_mut_ptr(), options.values.as_mut_ptr());
        // SAFETY: the text ends in a zero, and is copied. The log has the size that is given.
        let handle = output(|library| unsafe {
            cuLibraryLoadData(library, ptx.as_ptr(), names, values, 2, null_mut(), null_mut(), 0)
        });
        let library =
            Library { handle: handle.map_err(|error| options.explain(entry, error))?, options };

        // SAFETY: the library is loaded.
        let module = output(|module| unsafe { cuLibraryGetModule(module, library.handle) });
        let module = module.map_err(|error| library.options.explain(entry, error))?;
        // SAFETY: the name ends in a zero.
        let function =
            output(|function| unsafe { cuModuleGetFunction(function, module, name.as_ptr()) })?;
        Ok(Self { library, module, function })
    }
}

impl JitOptions {
    /// An `error` of the compiler, with what there is to say about it.
    fn explain(&self, entry: &'static str, error: Error) -> Error {
        let advice = match error {
            Error::Driver { code: JIT_COMPILER_NOT_FOUND, .. } => {
                "Install the driver's libnvidia-ptxjitcompiler".into()
            }
            _ => CStr::from_bytes_until_nul(&self.log).unwrap_or_default().to_string_lossy(),
        };
        if advice.is_empty() {
            error
        } else {
            Error::Jit { entry, cause: format!("{error}. {advice}") }
        }
    }
}

impl Drop for Library {
    fn drop(&mut self) {
        // SAFETY: a library is kept for as long as its context can launch its function.
        let _ = unsafe { cuLibraryUnload(self.handle) };
    }
}
