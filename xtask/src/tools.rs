//! Finding and running other programs.

use anyhow::{Context, Result, bail, ensure};
use std::env::consts::EXE_SUFFIX;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use warpwright_build::Toolchain;

pub fn ptxas() -> Result<PathBuf> {
    nvidia_tool("ptxas", "cuda-nvcc-tools=13.0")
}

pub fn nvdisasm() -> Result<PathBuf> {
    nvidia_tool("nvdisasm", "cuda-nvdisasm=13.0")
}

/// An NVIDIA tool, from the project's conda environment or else from `PATH`. If it is in neither,
/// the error says how to install `packages`.
fn nvidia_tool(name: &str, packages: &str) -> Result<PathBuf> {
    let prefix = Toolchain::prefix();
    let path = std::env::var_os("PATH").unwrap_or_default();
    let folders = [prefix.join("bin")].into_iter().chain(std::env::split_paths(&path));
    match folders
        .map(|folder| folder.join(format!("{name}{EXE_SUFFIX}")))
        .find(|tool| tool.is_file())
    {
        Some(tool) => Ok(tool),
        None => {
            let install = Toolchain::install_command(&prefix, packages);
            bail!("`{name}` is missing. To install it:\n    {install}")
        }
    }
}

/// Runs a program that must succeed.
pub fn output(command: &mut Command) -> Result<Output> {
    let output = command.output().with_context(|| format!("cannot start {command:?}"))?;
    let stderr = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{command:?} failed\n{stderr}");
    Ok(output)
}

/// Makes `folder` exist, with nothing in it.
pub fn empty_folder(folder: &Path) -> Result<()> {
    if folder.exists() {
        std::fs::remove_dir_all(folder)?;
    }
    Ok(std::fs::create_dir_all(folder)?)
}
