//! Finds the tools that turn Rust into PTX, and checks their versions.

use crate::Tool;
use crate::error::{Error, run};
use std::env::{self, consts::EXE_SUFFIX};
use std::path::{Path, PathBuf};
use std::process::Command;

/// The edits to the IR are written against this compiler's output.
const RUST_VERSION: &str = "1.95.0";
/// That compiler's own LLVM.
const LLVM_VERSION: &str = "22.1.2";

/// The kernel toolchain: Rust 1.95.0, the source of its `core`, and its LLVM's `opt` and `llc`.
#[derive(Debug)]
pub struct Toolchain {
    pub(crate) rust_library: PathBuf,
    pub(crate) opt: Tool,
    pub(crate) llc: Tool,
    pub(crate) cargo_options: Vec<String>,
}

impl Toolchain {
    /// Looks among rustup's components, and then in [`prefix`](Self::prefix). If something is
    /// missing, the error gives the command that installs it.
    pub fn find() -> Result<Self, Error> {
        let description = run(Command::new("rustc").arg("-vV")).unwrap_or_default();
        let field = |name| description.lines().find_map(|line| line.strip_prefix(name));
        if field("release: ") != Some(RUST_VERSION) {
            return Err(missing(format!("Rust {RUST_VERSION} as the active toolchain")));
        }
        let sysroot = PathBuf::from(run(Command::new("rustc").arg("--print=sysroot"))?.trim());
        let host = field("host: ").unwrap_or_default();
        let rustup_bin = sysroot.join("lib/rustlib").join(host).join("bin");
        Self::find_in(&sysroot, &rustup_bin, &Self::prefix())
    }

    /// The conda environment for tools that rustup does not supply: `$WARPWRIGHT_TOOLS`, or else
    /// `~/.cache/warpwright/tools`.
    pub fn prefix() -> PathBuf {
        let default = || env::home_dir().unwrap_or_default().join(".cache/warpwright/tools");
        env::var_os("WARPWRIGHT_TOOLS").map_or_else(default, PathBuf::from)
    }

    /// The commands that install the toolchain, and make it that of the current folder. With `conda`, the compiler is
    /// already the right one, and the rest goes in the [`prefix`](Self::prefix).
    pub fn installation(conda: bool) -> Vec<Command> {
        let command = |program, arguments: &[&str]| {
            let mut command = Command::new(program);
            command.args(arguments);
            command
        };
        if conda {
            let (prefix, packages) = (
                Self::prefix(),
                [format!("rust-src={RUST_VERSION}"), format!("llvm-tools={LLVM_VERSION}")],
            );
            let mut install =
                command("micromamba", &[conda_verb(&prefix), "-y", "-c", "conda-forge"]);
            install.args(packages).arg("-p").arg(prefix);
            return vec![install];
        }
        let options = ["--profile=minimal", "--component=rust-src,llvm-tools", "--no-self-update"];
        vec![
            command("rustup", &[&["toolchain", "install", RUST_VERSION], &options[..]].concat()),
            command("rustup", &["override", "set", RUST_VERSION]),
        ]
    }

    /// The command that adds conda-forge `packages` to the environment at `prefix`.
    pub fn install_command(prefix: &Path, packages: &str) -> String {
        format!(
            "micromamba {} -y -p {} -c conda-forge {packages}",
            conda_verb(prefix),
            prefix.display()
        )
    }

    fn find_in(sysroot: &Path, rustup_bin: &Path, prefix: &Path) -> Result<Self, Error> {
        let libraries = [sysroot, prefix].map(|root| root.join("lib/rustlib/src/rust/library"));
        let rust_library = (libraries.into_iter().find(|library| library.join("core").is_dir()))
            .ok_or_else(|| missing("the source of Rust's standard library".into()))?;
        let llvm_tool = |name: &str| {
            let file = format!("{name}{EXE_SUFFIX}");
            let version = format!("LLVM version {LLVM_VERSION}");
            [rustup_bin.join(&file), prefix.join("bin").join(&file)]
                .into_iter()
                .flat_map(Tool::new)
                .find(|tool| tool.identity().contains(&version))
                .ok_or_else(|| missing(format!("`{name}` from LLVM {LLVM_VERSION}")))
        };
        Ok(Self {
            rust_library,
            opt: llvm_tool("opt")?,
            llc: llvm_tool("llc")?,
            cargo_options: Vec::new(),
        })
    }
}

fn conda_verb(prefix: &Path) -> &'static str {
    if prefix.join("conda-meta").exists() { "install" } else { "create" }
}

fn missing(tool: String) -> Error {
    let packages = format!("rust-src={RUST_VERSION} llvm-tools={LLVM_VERSION}");
    let conda = Toolchain::install_command(&Toolchain::prefix(), &packages);
    let install = format!(
        "    warpwright setup    (in your project's folder; with `--conda`, all but the compiler comes from conda-forge)\n\
         Or by hand, and then `cargo clean`, with one of these:\n    \
         rustup override set {RUST_VERSION} && rustup component add rust-src llvm-tools\n    {conda}"
    );
    Error::MissingTool { tool, install }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_missing_tool_comes_with_its_install_command() {
        let nowhere = Path::new("no-such-folder");
        let message = Toolchain::find_in(nowhere, nowhere, nowhere).unwrap_err().to_string();
        assert!(message.contains("warpwright setup") && message.contains("--conda"), "{message}");
    }
}
