//! Reads the PTX of the kernels in `tests/kernels/src/miscompiles.rs`.

use anyhow::{Context, Result, ensure};
use warpwright_build::Module;

const INSTRUCTIONS: [&str; 3] = ["bar.sync", "ld.shared", "st.shared"];

/// How many of each instruction a kernel has. Each fault adds a barrier or loses an access.
const EXPECTED: [(&str, [usize; 3]); 3] = [
    ("shared_scalar", [1, 1, 1]),
    ("barrier_in_helper", [1, 1, 1]),
    ("scratch_by_reference", [2, 3, 2]),
];

pub fn check(modules: &[&Module]) -> Result<()> {
    for (entry, expected) in EXPECTED {
        let module = modules.iter().find(|module| module.entry == entry);
        let ptx = &module.with_context(|| format!("`{entry}` was not compiled"))?.ptx;
        let found = INSTRUCTIONS.map(|instruction| ptx.matches(instruction).count());
        ensure!(
            found == expected,
            "`{entry}` is miscompiled: it has {found:?} of {INSTRUCTIONS:?}, not {expected:?}"
        );
    }
    Ok(())
}
