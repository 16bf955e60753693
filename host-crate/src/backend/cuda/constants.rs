//! Constant memory. Each entry is a module of its own, so each has a copy of the constants that it reads.

use super::driver::*;
use super::stream::Stream;
use crate::Result;
use parking_lot::Mutex;
use std::collections::HashMap;

const PREFIX: &str = "warpwright_constant_";

/// By symbol.
#[derive(Default)]
pub struct Constants(Mutex<HashMap<String, Constant>>);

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
        if !ptx.contains(PREFIX) {
            return Ok(compile(ptx)?.1);
        }
        let mut constants = self.0.lock();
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

    /// Sets the constant in every module, between two waits. The context of `stream` is current.
    pub fn set(&self, symbol: &str, bytes: &[u8], stream: Stream) -> Result<()> {
        let (mut constants, name) = (self.0.lock(), format!("{symbol}\0"));
        let constant = constants.entry(symbol.to_owned()).or_default();
        // SAFETY: a context is current.
        unsafe { cuCtxSynchronize()? };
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

/// The constant that a line such as `.const .b8 NAME[8];` declares.
fn declared(line: &str) -> Option<&str> {
    let (symbol, _) = line.split_once(".const ")?.1.rsplit_once(' ')?.1.split_once('[')?;
    symbol.starts_with(PREFIX).then_some(symbol)
}
