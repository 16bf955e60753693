//! Reads the PTX of the kernels in `tests/kernels/src/miscompiles.rs`.

use anyhow::{Context, Result, ensure};
use warpwright_build::{Architecture, Module};

/// A kernel, an instruction that it must have just once, and what any other number means.
const CHECKS: [(&str, &str, &str); 4] = [
    ("shared_scalar", "ld.shared", "the scalar is not read from shared memory"),
    ("barrier_in_helper", "call.uni", "the call of the barrier's helper was copied"),
    ("scratch_by_reference", "ld.b32", "the reference is not read again after the barriers"),
    ("shift_by_a_wide_amount", "selp.b64", "the test of the amount was dropped"),
];

pub fn check(modules: &[&Module]) -> Result<()> {
    for (entry, instruction, fault) in CHECKS {
        let module = modules.iter().find(|module| module.entry == entry);
        let module = module.with_context(|| format!("`{entry}` was not compiled"))?;
        for architecture in Architecture::ALL {
            let count = module.ptx(architecture).matches(instruction).count();
            ensure!(count == 1, "`{entry}` is miscompiled for {}: {fault}", architecture.name());
        }
    }
    Ok(())
}
