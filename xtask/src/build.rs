//! `cargo xtask build`.

use crate::in_workspace;
use anyhow::Result;
use std::fs;
use std::path::PathBuf;
use warpwright_build::{Architecture, Package, Toolchain};

/// Each crate of kernels, and the folder where its PTX is committed.
const KERNEL_CRATES: [(&str, &str); 3] = [
    ("warpwright-kernels", "host-crate/ptx"),
    ("warpwright-test-kernels", "tests/ptx"),
    ("warpwright-lessons", "lessons/ptx"),
];

/// The folder of intermediate files and of the cache.
pub const WORK_DIR: &str = "target/ptx/work";

pub fn run() -> Result<()> {
    for (package, folder) in compile(|_| true)? {
        package.write(&folder)?;
        println!("{}: {} entries in {}", package.name, package.modules().count(), folder.display());
    }
    Ok(())
}

/// Compiles the `wanted` entries of every crate of kernels, and writes the readable copies. Each package comes with the
/// folder where it is committed.
pub fn compile(wanted: impl Fn(&str) -> bool) -> Result<Vec<(Package, PathBuf)>> {
    let toolchain = Toolchain::find()?;
    let (manifest, work_dir) = (in_workspace("Cargo.toml"), in_workspace(WORK_DIR));
    let mut packages = Vec::new();
    for (name, folder) in KERNEL_CRATES {
        packages.push((
            toolchain.compile_some(&manifest, name, &work_dir, &wanted)?,
            in_workspace(folder),
        ));
    }
    crate::tools::empty_folder(&in_workspace(READABLE))?;
    for module in packages.iter().flat_map(|(package, _)| package.modules()) {
        for architecture in Architecture::ALL {
            fs::write(readable_copy(&module.entry, architecture), module.ptx(architecture))?;
        }
    }
    Ok(packages)
}

const READABLE: &str = "target/ptx/readable";

fn readable_copy(entry: &str, architecture: Architecture) -> PathBuf {
    in_workspace(READABLE).join(format!("{entry}.{}.ptx", architecture.name()))
}
