//! Constant memory. Each entry is a module of its own, so each has a copy of the constants that it reads.

use super::allocation::Allocation;
use super::context::Context;
use super::driver::*;
use super::stream::Stream;
use crate::Result;
use crate::runtime::{Access, Class};
use cudarc::driver::CudaStream;
use parking_lot::{Mutex, RwLock, RwLockReadGuard};
use std::collections::HashMap;
use std::ops::Deref;
use std::sync::Arc;

const PREFIX: &str = "warpwright_constant_";

#[derive(Default)]
pub struct Constants {
    by_symbol: Mutex<HashMap<String, Constant>>,
    /// A byte that stands for all constants. Each launch that reads one borrows it, so that setting one waits
    /// for just those launches. A wait for the whole context would ruin any graph that is being captured.
    token: RwLock<Option<Arc<Allocation>>>,
}

#[derive(Default)]
struct Constant {
    /// Empty until it is set.
    bytes: Vec<u8>,
    modules: Vec<Handle>,
}

impl Constants {
    /// Loads a module through `compile`, which gives it and its function. The values go in as initialisers,
    /// since a copy would break a graph that is being captured.
    pub fn load(
        &self,
        ptx: String,
        compile: impl FnOnce(String) -> Result<(Handle, Handle)>,
    ) -> Result<Handle> {
        if !are_read_by(&ptx) {
            return Ok(compile(ptx)?.1);
        }
        let mut constants = self.by_symbol.lock();
        let initialised = |line: &str| match declared(line).and_then(|symbol| constants.get(symbol))
        {
            Some(Constant { bytes, .. }) if !bytes.is_empty() => {
                let bytes: Vec<_> = bytes.iter().map(u8::to_string).collect();
                format!("{} = {{{}}};\n", line.trim_end_matches(';'), bytes.join(","))
            }
            _ => format!("{line}\n"),
        };
        let (module, function) = compile(ptx.lines().map(initialised).collect())?;
        for symbol in ptx.lines().filter_map(declared) {
            constants.entry(symbol.to_owned()).or_default().modules.push(module);
        }
        Ok(function)
    }

    /// The token for a launch to borrow. No constant is set while it is held. The context is current.
    pub fn token(
        &self,
        context: &Arc<Context>,
        stream: &Arc<CudaStream>,
    ) -> Result<impl Deref<Target = Arc<Allocation>>> {
        loop {
            if let Ok(token) = RwLockReadGuard::try_map(self.token.read(), Option::as_ref) {
                return Ok(token);
            }
            let byte = Allocation::new(context, Class::Mapped, 1, stream)?;
            self.token.write().get_or_insert(Arc::new(byte));
        }
    }

    pub fn forget(&self) {
        self.token.write().take();
    }

    /// Waits for the launches that read constants, and sets this one in every module. The context of `stream`
    /// is current.
    pub fn set(&self, symbol: &str, bytes: &[u8], stream: Stream) -> Result<()> {
        let token = self.token.write();
        token.as_ref().map_or(Ok(()), |token| token.order_host(Access::Write))?;
        let (mut constants, name) = (self.by_symbol.lock(), format!("{symbol}\0"));
        let constant = constants.entry(symbol.to_owned()).or_default();
        constant.bytes = bytes.to_owned();
        let copied = constant.modules.iter().try_for_each(|&module| {
            let mut size = 0;
            // SAFETY: the name ends in a zero. The copy fits, and is over before `bytes` is given back.
            unsafe {
                let to =
                    output(|to| cuModuleGetGlobal_v2(to, &raw mut size, module, name.as_ptr()))?;
                cuMemcpyAsync(
                    to,
                    bytes.as_ptr().expose_provenance(),
                    size.min(bytes.len()),
                    stream.handle(),
                )
            }
        });
        stream.synchronize().and(copied)
    }
}

pub fn are_read_by(ptx: &str) -> bool {
    ptx.contains(PREFIX)
}

/// The constant that a line such as `.const .b8 NAME[8];` declares.
fn declared(line: &str) -> Option<&str> {
    let (symbol, _) = line.split_once(".const ")?.1.rsplit_once(' ')?.1.split_once('[')?;
    symbol.starts_with(PREFIX).then_some(symbol)
}
