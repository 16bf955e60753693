//! Step 1: from Rust to one module of unoptimised LLVM IR.

use crate::error::{Error, run};
use crate::{ARCHITECTURE, Toolchain};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

const TARGET: &str = "nvptx64-nvidia-cuda";

const RUSTFLAGS: &[&str] = &[
    // LLVM does not yet know about shared memory or convergence.
    "-Cno-prepopulate-passes",
    // This pass of rustc's own can copy a barrier into both arms of a branch.
    "-Zmir-enable-passes=-JumpThreading",
    // Every panic becomes one `trap`, and takes no formatting code with it.
    "-Zunstable-options",
    "-Cpanic=immediate-abort",
    "-Zcrate-attr=feature(abi_ptx)",
];

/// Whatever the workspace's own release profile says. Fat LTO puts all crates in one module.
const PROFILE: &[&str] = &[
    "inherits='release'",
    "opt-level=3",
    "lto='fat'",
    "codegen-units=1",
    "debug=false",
    "debug-assertions=false",
    "overflow-checks=false",
    "incremental=false",
];

/// The IR, and the source files that it came from.
pub fn emit_ir(
    toolchain: &Toolchain,
    manifest: &Path,
    package: &str,
    work_dir: &Path,
) -> Result<(String, Vec<PathBuf>), Error> {
    let target_cpu = format!("-Ctarget-cpu={ARCHITECTURE}");
    let rustflags = [RUSTFLAGS, &[&target_cpu]].concat().join("\x1f");
    let mut cargo = Command::new("cargo");
    cargo
        .args(["rustc", "--lib", "--crate-type=staticlib", "--profile=ptx", "-Zbuild-std=core"])
        .args([
            "--target",
            TARGET,
            "--package",
            package,
            "--message-format=json-render-diagnostics",
        ])
        .args(PROFILE.iter().map(|setting| format!("--config=profile.ptx.{setting}")))
        .arg("--manifest-path")
        .arg(manifest)
        .arg("--target-dir")
        .arg(work_dir)
        .args(&toolchain.cargo_options)
        .args(["--", "--emit=llvm-ir", "-Zcrate-attr=feature(asm_experimental_arch)"])
        // The IR is an intermediate file, and a user's `build.build-dir` would put it elsewhere.
        .env("CARGO_BUILD_BUILD_DIR", work_dir)
        // A build script under `cargo clippy` has this.
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        // Unstable features, for this build alone.
        .env("RUSTC_BOOTSTRAP", "1")
        .env("CARGO_ENCODED_RUSTFLAGS", rustflags)
        .env("__CARGO_TESTS_ONLY_SRC_ROOT", &toolchain.rust_library)
        .stderr(Stdio::inherit());
    let messages = run(&mut cargo)?;
    let (archive, ir) = outputs(&messages)?;
    let read = |path: PathBuf| std::fs::read_to_string(&path).map_err(Error::io(&path));
    Ok((read(ir)?, prerequisites(&read(archive.with_extension("d"))?)))
}

/// What follows the target in a rule for `make`.
fn prerequisites(rule: &str) -> Vec<PathBuf> {
    let rule = rule.replace("\\ ", "\0");
    rule.split_whitespace().skip(1).map(|path| path.replace('\0', " ").into()).collect()
}

/// The archive and the IR.
///
/// Cargo reports only a copy of the archive. The IR lies beside the original, in `deps`, under a
/// name with a hash: the one whose archive is as new as the copy.
fn outputs(cargo_messages: &str) -> Result<(PathBuf, PathBuf), Error> {
    let lost = || Error::Unsupported("cargo did not report the kernels' archive".into());
    let messages = cargo_messages.lines().rev().flat_map(serde_json::from_str::<serde_json::Value>);
    let artifact = { messages }.find(|message| message["reason"] == "compiler-artifact");
    let artifact = artifact.ok_or_else(lost)?;
    let archive = Path::new(artifact["filenames"][0].as_str().ok_or_else(lost)?);
    let modified = |path: &Path| path.metadata().and_then(|metadata| metadata.modified()).ok();
    let deps = archive.with_file_name("deps");
    let files = deps.read_dir().map_err(Error::io(&deps))?.flatten().map(|file| file.path());
    files
        .filter(|path| path.extension().is_some_and(|extension| extension == "ll"))
        .find(|ir| {
            let name = ir.file_stem().unwrap_or_default().to_string_lossy();
            modified(&deps.join(format!("lib{name}.a"))) == modified(archive)
        })
        .map(|ir| (archive.to_owned(), ir))
        .ok_or_else(lost)
}
