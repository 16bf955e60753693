//! Reads the PTX of the kernels in `tests/kernels/src/miscompiles.rs`.

use anyhow::{Context, Result, ensure};
use warpwright_build::Module;

const BARRIER: &str = "bar.sync";
const LOAD: &str = "ld.shared";
const STORE: &str = "st.shared";

/// Each kernel's barriers and shared accesses, in order.
const EXPECTED: [(&str, &[&str]); 3] = [
    ("shared_scalar", &[STORE, BARRIER, LOAD]),
    ("barrier_in_helper", &[STORE, BARRIER, LOAD]),
    ("scratch_by_reference", &[STORE, BARRIER, LOAD, LOAD, STORE, BARRIER, LOAD]),
];

pub fn check(modules: &[&Module]) -> Result<()> {
    for (entry, expected) in EXPECTED {
        let module = modules.iter().find(|module| module.entry == entry);
        let lines = module.with_context(|| format!("`{entry}` was not compiled"))?.ptx.lines();
        let step = |line: &str| [BARRIER, LOAD, STORE].into_iter().find(|step| line.contains(step));
        let found: Vec<_> = lines.filter_map(step).collect();
        ensure!(found == expected, "`{entry}` is miscompiled: it has {found:?}, not {expected:?}");
    }
    Ok(())
}
