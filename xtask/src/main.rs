//! `cargo xtask`: the project's own build steps.

mod build;
mod bundle;
mod check;
mod inspect;
mod miscompiles;
mod peer;
mod tools;

use clap::Parser;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Regenerate the committed PTX, with a readable copy in target/ptx/readable
    Build,
    /// Check that the committed PTX is fresh, assembles, stays in registers and is not miscompiled
    Check,
    /// Compile some entries, and show their registers, memory and occupancy
    Inspect(inspect::Arguments),
    /// Put the tests, the benchmark and the CLI in dist/, to run on a machine with no Rust
    Bundle,
}

fn main() -> ExitCode {
    let outcome = match Task::parse() {
        Task::Build => build::run(),
        Task::Check => check::run(),
        Task::Inspect(arguments) => inspect::run(&arguments),
        Task::Bundle => bundle::run(),
    };
    if let Err(error) = &outcome {
        eprintln!("error: {error:#}");
    }
    ExitCode::from(u8::from(outcome.is_err()))
}

/// A path in the workspace.
fn in_workspace(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name(path)
}
