//! Loads each PTX entry into a context on its first use.

use super::driver::*;
use crate::ptx::{BUILT_IN, Ptx};
use crate::{Error, Result};
use cuda_device::ext::Launch;
use parking_lot::Mutex;
use std::collections::HashMap;
use std::ffi::CStr;
use std::sync::Arc;

const JIT_ERROR_LOG_BUFFER: u32 = 5;
const JIT_ERROR_LOG_BUFFER_SIZE_BYTES: u32 = 6;
const JIT_COMPILER_NOT_FOUND: u32 = 221;

/// By archive and entry. Each has a lock of its own, so that compiling one holds up no other.
#[derive(Default)]
pub struct Modules(Mutex<HashMap<(usize, &'static str), Function>>);

type Function = Arc<Mutex<Option<Handle>>>;

impl Modules {
    /// The function for `launch`, from our own PTX or from `others`. The context is current.
    pub fn function(&self, launch: &Launch, others: &[&Ptx]) -> Result<Handle> {
        let Launch { package, kernel, .. } = *launch;
        let missing = || Error::MissingPtx { package, kernel };
        let archive = [&BUILT_IN].iter().chain(others).find_map(|ptx| ptx.archive(package, kernel));
        let (archive, entry) = archive.zip(launch.entry).ok_or_else(missing)?;

        let function = self.0.lock().entry((archive.id(), entry)).or_default().clone();
        let mut function = function.lock();
        match *function {
            Some(loaded) => Ok(loaded),
            None => {
                Ok(*function.insert(compile(entry, archive.module(entry).ok_or_else(missing)?)?))
            }
        }
    }
}

fn compile(entry: &'static str, ptx: String) -> Result<Handle> {
    let (ptx, name) = (ptx + "\0", format!("{entry}\0"));
    let mut log = [0u8; 4096];
    let mut options = [JIT_ERROR_LOG_BUFFER, JIT_ERROR_LOG_BUFFER_SIZE_BYTES];
    let mut values = [log.as_mut_ptr().expose_provenance(), log.len()];
    // SAFETY: the text ends in a zero, and the log has the size that is given.
    let module = output(|module| unsafe {
        cuModuleLoadDataEx(module, ptx.as_ptr(), 2, options.as_mut_ptr(), values.as_mut_ptr())
    });
    let module = module.map_err(|error| {
        let advice = match error {
            Error::Driver { code: JIT_COMPILER_NOT_FOUND, .. } => {
                "Install the driver's libnvidia-ptxjitcompiler".into()
            }
            _ => CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy(),
        };
        if advice.is_empty() {
            error
        } else {
            Error::Jit { entry, cause: format!("{error}. {advice}") }
        }
    })?;
    // SAFETY: the name ends in a zero, and nothing else has the module.
    unsafe {
        output(|function| cuModuleGetFunction(function, module, name.as_ptr()))
            .inspect_err(|_| drop(cuModuleUnload(module)))
    }
}
