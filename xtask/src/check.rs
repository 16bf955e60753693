//! `cargo xtask check`.

use crate::build::{self, ARCHITECTURES};
use crate::{miscompiles, tools};
use anyhow::{Result, ensure};
use rayon::prelude::*;
use std::path::Path;
use std::process::Command;

const MAX_COMPRESSED_BYTES: usize = 5 << 20;
/// The entries that call functions, or that show local memory on purpose.
const MAY_USE_LOCAL_MEMORY: [&str; 4] =
    ["assert_positive", "float_methods", "mix_in_local_memory", "print_values"];

pub fn run() -> Result<()> {
    let ptxas = tools::ptxas()?;
    let packages = build::compile(|_| true)?;
    for (package, folder) in &packages {
        let stale = package.stale_files(folder)?;
        let folder = folder.display();
        ensure!(stale.is_empty(), "stale in {folder}: {stale:?}. Run `cargo xtask build`");
        let bytes: usize = package.files().values().map(Vec::len).sum();
        ensure!(bytes <= MAX_COMPRESSED_BYTES, "{folder} has grown to {bytes} bytes");
        println!("{folder} is fresh: {} KiB", bytes >> 10);
    }

    let modules: Vec<_> = packages.iter().flat_map(|(package, _)| package.modules()).collect();
    let assembled = modules.par_iter().flat_map(|module| {
        ARCHITECTURES.map(|architecture| stays_in_registers(&ptxas, &module.entry, architecture))
    });
    let faults: Vec<_> = assembled.filter_map(|result| Some(result.err()?.to_string())).collect();
    ensure!(faults.is_empty(), "{}", faults.join("\n"));
    println!("{} entries assemble for {ARCHITECTURES:?}, and stay in registers", modules.len());

    miscompiles::check(&modules)?;
    println!("the known miscompiles stay fixed");
    Ok(())
}

fn stays_in_registers(ptxas: &Path, entry: &str, architecture: &str) -> Result<()> {
    const NONE: &str = "0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads";
    let report = assemble(ptxas, entry, architecture)?;
    let frames: Vec<_> = report.iter().filter(|line| line.contains("frame")).collect();
    let is_clean = !frames.is_empty() && frames.iter().all(|frame| *frame == NONE);
    ensure!(
        is_clean || MAY_USE_LOCAL_MEMORY.contains(&entry),
        "{entry} uses local memory on {architecture}: {frames:?}"
    );
    Ok(())
}

/// The lines in which `ptxas` tells what an entry uses.
pub fn assemble(ptxas: &Path, entry: &str, architecture: &str) -> Result<Vec<String>> {
    let ptx = build::readable_copy(entry, architecture);
    let cubin = ptx.with_extension("cubin");
    let mut command = Command::new(ptxas);
    let output =
        tools::output(command.args(["-v", "-arch", architecture, "-o"]).args([cubin, ptx]))?;
    let report = String::from_utf8_lossy(&output.stderr);
    let lines = report.lines().map(|line| line.trim_start_matches("ptxas info    :").trim());
    Ok(lines
        .filter(|line| line.contains("frame") || line.starts_with("Used"))
        .map(String::from)
        .collect())
}
