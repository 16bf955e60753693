//! Loads each PTX entry into a context on its first use, or several ahead of that on parallel threads.

use super::constants::{self, Constants};
use super::context::Context;
use super::driver::*;
use super::library::{Compiled, Library};
use crate::runtime::ptx::{Architecture, Archive, Ptx};
use crate::{Error, Result};
use cuda_device::ext::{EntryPoint, Launch};
use parking_lot::Mutex;
use std::collections::HashMap;
use std::num::NonZero;
use std::sync::Arc;
use std::thread;

/// What the driver keeps for itself of a multiprocessor's shared memory, for each block.
const DRIVERS_SHARED_BYTES: usize = 1 << 10;

pub struct Modules {
    /// Each has a lock of its own, so that compiling one holds up no other.
    functions: Mutex<HashMap<Key, Slot>>,
    libraries: Mutex<Vec<Library>>,
    /// Whether each function waits by itself for the stream's earlier kernel, and so may be launched
    /// before that has ended. It saves over a microsecond between kernels, and needs sm_90.
    pub may_launch_early: bool,
    pub constants: Constants,
    architecture: Architecture,
    /// The most shared memory that a block can have.
    most_shared_bytes: usize,
}

/// Where an entry's function is kept, once it is loaded.
type Slot = Arc<Mutex<Option<Function>>>;

/// An entry whose archive has been found.
struct Source {
    package: &'static str,
    kernel: &'static str,
    archive: Archive,
    key: Key,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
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
    pub fn new(context: &Context) -> Self {
        // This lets a newer GPU test the PTX of the older ones.
        let is_forced = std::env::var_os("WARPWRIGHT_FORCE_SM_80").is_some();
        let architecture = match context.info.compute_capability {
            (9.., _) if !is_forced => Architecture::Sm90,
            _ => Architecture::Sm80,
        };
        Self {
            functions: Mutex::default(),
            libraries: Mutex::default(),
            may_launch_early: architecture == Architecture::Sm90,
            constants: Constants::default(),
            architecture,
            most_shared_bytes: context.card.shared_bytes.saturating_sub(DRIVERS_SHARED_BYTES),
        }
    }

    /// The function for `launch`, from our own PTX or from `others`. The context is current.
    pub fn function(&self, launch: &Launch, others: &[&Ptx]) -> Result<Function> {
        if launch.entry.is_none()
            && let Some(line) = launch.instance_line()
        {
            return Err(Error::MissingInstance {
                package: launch.package,
                kernel: launch.kernel,
                line,
            });
        }
        let source = Source::find(launch.entry_point(), others)?;
        let slot = self.slot(source.key);
        let mut function = slot.lock();
        let loaded = self.load(&source, &mut function)?;
        let (kernel, bytes) = (launch.kernel, launch.config.shared_bytes);
        if bytes > loaded.shared_bytes {
            // The driver knows nothing of a limit that we have imposed.
            if bytes as usize > self.most_shared_bytes {
                return Err(Error::TooMuchSharedMemory { kernel, bytes });
            }
            allow_shared_bytes(loaded.handle, kernel, bytes)?;
            loaded.shared_bytes = bytes;
        }
        Ok(*loaded)
    }

    /// Loads each of the `kernels` that is not loaded yet. They are taken in order, by up to a thread for each core.
    pub fn load_all(
        &self,
        context: &Context,
        kernels: &mut dyn Iterator<Item = EntryPoint>,
        others: &[&Ptx],
    ) -> Result<()> {
        let mut missing = Vec::new();
        for kernel in kernels {
            let source = Source::find(kernel, others)?;
            let slot = self.slot(source.key);
            if slot.lock().is_none() {
                missing.push((source, slot));
            }
        }
        if missing.is_empty() {
            return Ok(());
        }

        let threads = thread::available_parallelism().map_or(1, NonZero::get).min(missing.len());
        let left = Mutex::new(missing.iter());
        let work = || {
            let _current = context.enter()?;
            let next = || left.lock().next();
            std::iter::from_fn(next)
                .try_for_each(|(source, slot)| self.load(source, &mut slot.lock()).map(drop))
        };
        // These are not rayon's threads. A caller that is one of those would run other tasks in the middle of its plan.
        thread::scope(|scope| {
            // If the system refuses a thread, the others do its share.
            let spawn = |_| thread::Builder::new().spawn_scoped(scope, work).ok();
            let helpers: Vec<_> = (1..threads).filter_map(spawn).collect();
            let own = work();
            helpers.into_iter().fold(own, |so_far, helper| {
                so_far.and(helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            })
        })
    }

    /// Drops all that was loaded for a context that has been destroyed.
    pub fn forget(&self) {
        self.constants.forget();
        self.libraries.lock().clear();
    }

    fn slot(&self, key: Key) -> Slot {
        self.functions.lock().entry(key).or_default().clone()
    }

    /// The `function` of a slot, which is compiled if there is none yet. The context is current.
    fn load<'a>(
        &self,
        source: &Source,
        function: &'a mut Option<Function>,
    ) -> Result<&'a mut Function> {
        if let Some(loaded) = function {
            return Ok(loaded);
        }
        let Source { package, kernel, archive, key: Key { entry, fingerprint, .. } } = *source;
        let ptx = archive.module(entry, fingerprint, self.architecture);
        let ptx = ptx.ok_or(Error::StalePtx { package, kernel })?;
        let reads_constants = constants::are_read_by(&ptx);
        let handle = self.constants.load(ptx, |ptx| {
            let Compiled { library, module, function } = Compiled::new(entry, ptx)?;
            self.libraries.lock().push(library);
            Ok((module, function))
        })?;
        Ok(function.insert(Function { handle, reads_constants, shared_bytes: 0 }))
    }
}

impl Source {
    /// Looks in our own PTX, and then in that of `others`.
    fn find(wanted: EntryPoint, others: &[&Ptx]) -> Result<Self> {
        let EntryPoint { package, kernel, entry, fingerprint, code } = wanted;
        let missing = || match others.iter().find_map(|ptx| ptx.fix(package)) {
            Some(fix) => Error::NoToolchain { package, fix },
            None => Error::MissingPtx { package, kernel },
        };
        let code = code.or_else(|| others.iter().find_map(|ptx| ptx.code(package, kernel)));
        let (archive, entry) = code.map(Archive).zip(entry).ok_or_else(missing)?;
        Ok(Self {
            package,
            kernel,
            archive,
            key: Key { archive: archive.id(), entry, fingerprint },
        })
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
