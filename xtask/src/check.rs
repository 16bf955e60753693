//! `cargo xtask check`.

use crate::{build, miscompiles, tools};
use anyhow::{Result, ensure};
use rayon::prelude::*;
use std::path::Path;
use std::process::Command;

const MAX_COMPRESSED_BYTES: usize = 5 << 20;
/// The oldest GPU that the PTX is for, and the one that it is tuned on.
const ARCHITECTURES: [&str; 2] = [warpwright_build::ARCHITECTURE, "sm_90"];

pub fn run() -> Result<()> {
    let ptxas = tools::nvidia_tool("ptxas", "cuda-nvcc-tools=13.0")?;
    let packages = build::compile()?;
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
        ARCHITECTURES.map(|architecture| assemble(&ptxas, &module.entry, architecture))
    });
    let faults: Vec<_> = assembled.filter_map(|result| Some(result.err()?.to_string())).collect();
    ensure!(faults.is_empty(), "{}", faults.join("\n"));
    println!("{} entries assemble for {ARCHITECTURES:?}, all in registers", modules.len());

    miscompiles::check(&modules)?;
    println!("the known miscompiles stay fixed");
    Ok(())
}

fn assemble(ptxas: &Path, entry: &str, architecture: &str) -> Result<()> {
    let ptx = build::readable_copy(entry);
    let cubin = ptx.with_extension(format!("{architecture}.cubin"));
    let mut command = Command::new(ptxas);
    let output =
        tools::output(command.args(["-v", "-arch", architecture, "-o"]).args([cubin, ptx]))?;
    let report = String::from_utf8_lossy(&output.stderr);
    let frames: Vec<_> =
        report.lines().map(str::trim).filter(|line| line.contains("frame")).collect();
    ensure!(
        frames == ["0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads"],
        "{entry} uses local memory on {architecture}: {frames:?}"
    );
    Ok(())
}
