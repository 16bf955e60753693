//! Builds the benchmarks' CUB peer.

use crate::{in_workspace, tools};
use anyhow::{Result, ensure};
use std::path::{Path, PathBuf};
use std::process::Command;
use warpwright_build::Toolchain;

/// It holds CUB 3.5, which is newer than the toolkit's own.
const CCCL: &str = "nvidia-cuda-cccl==13.3.5.0.6";

/// The shared library, which is rebuilt only when its source has changed.
pub fn build() -> Result<PathBuf> {
    let (source, library) =
        (in_workspace("benches/cub/peer.cu"), in_workspace("target/libcub_peer.so"));
    let modified = |path: &Path| path.metadata().and_then(|metadata| metadata.modified()).ok();
    if modified(&library) > modified(&source) {
        return Ok(library);
    }
    let packages = "cuda-nvcc=13.0 cuda-cudart-static=13.0";
    // `nvcc` itself also comes with the assembler, which lacks the rest of the compiler.
    let prefix = Toolchain::prefix();
    let install = Toolchain::install_command(&prefix, packages);
    ensure!(
        prefix.join("nvvm/bin/cicc").exists(),
        "nvcc is missing. To install it:\n    {install}"
    );
    let cccl = prefix.join("cccl");
    let headers = cccl.join("nvidia/cu13/include/cccl");
    let install = format!("pip install --no-deps --target {} {CCCL}", cccl.display());
    ensure!(headers.is_dir(), "CUB's headers are missing. To install them:\n    {install}");

    let path = std::env::var_os("PATH").unwrap_or_default();
    let path =
        std::env::join_paths([prefix.join("bin")].into_iter().chain(std::env::split_paths(&path)))?;
    let mut nvcc = Command::new(prefix.join("bin/nvcc"));
    nvcc.args([
        "-O3",
        "-std=c++17",
        "-shared",
        "-Xcompiler=-fPIC",
        "-Xlinker=-s",
        "-compress-mode=size",
    ])
    .args([
        "-gencode=arch=compute_80,code=sm_80",
        "-gencode=arch=compute_90,code=[sm_90,compute_90]",
    ])
    .args(["--threads=2", "-I"])
    .args([&headers, &source])
    .arg("-o")
    .arg(&library)
    .env("PATH", path);
    tools::output(&mut nvcc)?;
    Ok(library)
}
