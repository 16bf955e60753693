//! Step 4: from an entry's IR to its PTX for each architecture.
//!
//! The driver compiles a whole module when it loads one, so a module with one entry makes a first
//! call as quick as it can be. Every run of `opt` or `llc` goes through the cache.

use crate::ir::{CONSTANT, Edited, Marker, keep_shift_tests, widen_copies};
use crate::split::{CrateIr, HIDDEN_LOCATION, Locations};
use crate::{ARCHITECTURE, Architecture, Cache, Error, Kernel, Module, Toolchain, variants};
use rayon::prelude::*;

const OPT_OPTIONS: &[&str] = &[
    // `strip` removes the names of values, which would show in the PTX.
    "-passes=internalize,globaldce,strip,default<O3>,strip",
    // A loop over an array in registers must unroll, or the array moves to local memory.
    "-unroll-threshold=20000",
    // A call costs a GPU far more than the code it saves.
    "-inline-threshold=20000",
    // LLVM takes each arm of a large `match` to be cold, and a call there would move its arguments to local memory.
    "-inline-cold-callsite-threshold=20000",
    "-S",
];

const LLC_OPTIONS: &[&str] = &["-O3", "-nvptx-short-ptr", "-asm-verbose=false"];

pub fn lower(toolchain: &Toolchain, cache: &Cache, edited: &Edited) -> Result<Vec<Kernel>, Error> {
    let llvm = Llvm { toolchain, cache };
    let ir = CrateIr::parse(&edited.text);
    let kernel = |(name, entries): (&String, &Vec<String>)| {
        let modules =
            entries.par_iter().map(|entry| llvm.lower_entry(&ir, entry, edited.markers[entry]));
        Ok(Kernel { name: name.clone(), modules: modules.collect::<Result<_, _>>()? })
    };
    edited.entries.par_iter().map(kernel).collect()
}

struct Llvm<'a> {
    toolchain: &'a Toolchain,
    cache: &'a Cache,
}

impl Llvm<'_> {
    fn lower_entry(&self, ir: &CrateIr, entry: &str, marker: Marker) -> Result<Module, Error> {
        let Marker { dynamic_bytes, fingerprint } = marker;
        let mut optimised = self.optimise(entry, &ir.extract(entry, Locations::Hidden))?;
        if optimised.contains(HIDDEN_LOCATION) {
            optimised = self.optimise(entry, &ir.extract(entry, Locations::Kept))?;
        }
        let optimised = widen_copies(&optimised);
        let optimised = keep_shift_tests(&optimised);

        let sm_90 = self.emit_ptx(entry, &variants::for_sm_90(&optimised), Architecture::Sm90)?;
        let shared_bytes = dynamic_bytes + variants::static_shared_bytes(&sm_90);
        let sm_80 = self.emit_ptx(
            entry,
            &variants::for_sm_80(&optimised, shared_bytes),
            Architecture::Sm80,
        )?;
        Ok(Module { entry: entry.to_owned(), sm_80, sm_90, dynamic_bytes, fingerprint })
    }

    /// Runs `opt`. Its result for the oldest architecture serves them all.
    fn optimise(&self, entry: &str, ir: &str) -> Result<String, Error> {
        let target = format!("-mcpu={ARCHITECTURE}");
        let public = format!("-internalize-public-api-list={entry},{CONSTANT}*");
        self.cache.run(&self.toolchain.opt, &[OPT_OPTIONS, &[&target, &public]].concat(), ir)
    }

    /// Runs `llc`, and checks that the driver can link its result.
    fn emit_ptx(&self, entry: &str, ir: &str, architecture: Architecture) -> Result<String, Error> {
        let target = format!("-mcpu={}", architecture.name());
        let options = [LLC_OPTIONS, &[&target, architecture.ptx_version_option()]].concat();
        let ptx = self.cache.run(&self.toolchain.llc, &options, ir)?;
        let is_supplied = |line: &str| {
            [" dynamic_shared[", " vprintf", " __assertfail"].iter().any(|name| line.contains(name))
        };
        match ptx.lines().find(|line| line.starts_with(".extern") && !is_supplied(line)) {
            Some(import) => Err(Error::Unsupported(format!(
                "`{entry}` needs code that the GPU lacks: {import}"
            ))),
            None => Ok(ptx),
        }
    }
}
