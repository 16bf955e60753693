//! Loads each PTX entry into a context on its first use.

use super::constants::{self, Constants};
use super::driver::*;
use super::info::GpuInfo;
use crate::runtime::ptx::{Architecture, Archive, Ptx};
use crate::{Error, Result};
use cuda_device::ext::Launch;
use parking_lot::Mutex;
use std::collections::HashMap;
use std::ffi::CStr;
use std::sync::Arc;

const JIT_ERROR_LOG_BUFFER: u32 = 5;
const JIT_ERROR_LOG_BUFFER_SIZE_BYTES: u32 = 6;
const JIT_COMPILER_NOT_FOUND: u32 = 221;

pub struct Modules {
    /// Each has a lock of its own, so that compiling one holds up no other.
    functions: Mutex<HashMap<Key, Arc<Mutex<Option<Function>>>>>,
    /// Whether each function waits by itself for the stream's earlier kernel, and so may be launched
    /// before that has ended. It saves over a microsecond between kernels, and needs sm_90.
    pub may_launch_early: bool,
    pub constants: Constants,
    architecture: Architecture,
}

#[derive(PartialEq, Eq, Hash)]
struct Key {
    archive: usize,
    entry: &'static str,
    fingerprint: u64,
}

/// An entry that is loaded.
#[derive(Clone, Copy)]
pub struct Function {
    pub handle: Handle,
    pub reads_constants: bool,
    /// The most dynamic shared memory that the driver was told to allow.
    shared_bytes: u32,
}

impl Modules {
    pub fn new(gpu: &GpuInfo) -> Self {
        // This lets a newer GPU test the PTX of the older ones.
        let is_forced = std::env::var_os("WARPWRIGHT_FORCE_SM_80").is_some();
        let architecture = match gpu.compute_capability {
            (9.., _) if !is_forced => Architecture::Sm90,
            _ => Architecture::Sm80,
        };
        Self {
            functions: Mutex::default(),
            may_launch_early: architecture == Architecture::Sm90,
            constants: Constants::default(),
            architecture,
        }
    }

    /// The function for `launch`, from our own PTX or from `others`. The context is current.
    pub fn function(&self, launch: &Launch, others: &[&Ptx]) -> Result<Function> {
        let Launch { package, kernel, fingerprint, .. } = *launch;
        let missing = || match others.iter().find_map(|ptx| ptx.fix(package)) {
            Some(fix) => Error::NoToolchain { package, fix },
            None => Error::MissingPtx { package, kernel },
        };
        let code = launch.code.or_else(|| others.iter().find_map(|ptx| ptx.code(package, kernel)));
        let (archive, entry) = code.map(Archive).zip(launch.entry).ok_or_else(missing)?;

        let key = Key { archive: archive.id(), entry, fingerprint };
        let function = self.functions.lock().entry(key).or_default().clone();
        let mut function = function.lock();
        let loaded = match &mut *function {
            Some(loaded) => loaded,
            None => {
                let ptx = archive.module(entry, fingerprint, self.architecture);
                let ptx = ptx.ok_or(Error::StalePtx { package, kernel })?;
                let reads_constants = constants::are_read_by(&ptx);
                let handle = self.constants.load(ptx, |ptx| compile(entry, ptx))?;
                function.insert(Function { handle, reads_constants, shared_bytes: 0 })
            }
        };
        let bytes = launch.config.shared_bytes;
        if bytes > loaded.shared_bytes {
            allow_shared_bytes(loaded.handle, kernel, bytes)?;
            loaded.shared_bytes = bytes;
        }
        Ok(*loaded)
    }
}

/// A block gets more than 48 KiB only if its function has asked for it.
fn allow_shared_bytes(function: Handle, kernel: &'static str, bytes: u32) -> Result<()> {
    const MAX_DYNAMIC_SHARED_SIZE_BYTES: u32 = 8;
    let value = i32::try_from(bytes).unwrap_or(i32::MAX);
    // SAFETY: the function is loaded.
    let outcome = unsafe { cuFuncSetAttribute(function, MAX_DYNAMIC_SHARED_SIZE_BYTES, value) };
    if code(&outcome) == Some(INVALID_VALUE) {
        return Err(Error::TooMuchSharedMemory { kernel, bytes });
    }
    outcome
}

/// The module and its function.
fn compile(entry: &'static str, ptx: String) -> Result<(Handle, Handle)> {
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
            .map(|function| (module, function))
            .inspect_err(|_| drop(cuModuleUnload(module)))
    }
}
