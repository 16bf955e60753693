//! The `warpwright` command: a thin shell over the library. This crate has no API of its own.

mod array;
mod commands;
mod device;
mod format;
mod project;
mod starter;

use clap::{Parser, Subcommand};
use device::Choice;
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

/// GPU parallel primitives on .npy, .npz and .safetensors files.
///
/// An input is FILE, FILE:NAME for one array of several, or - for standard input. Results are NumPy's.
#[derive(Parser)]
#[command(name = "warpwright", version)]
struct Arguments {
    /// Where to run: auto, cpu or cuda:N
    #[arg(long, global = true, default_value = "auto")]
    device: Choice,

    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    #[command(flatten)]
    Compute(commands::Command),
    /// List the arrays in a file, with their types and shapes
    Info {
        /// FILE, FILE:NAME, or - for standard input
        file: PathBuf,
    },
    /// Report the driver, the GPUs, and what is missing
    Doctor,
    /// Write a small project with a kernel of its own
    New(starter::Arguments),
    /// Install what this folder's project needs to compile its kernels for a GPU
    Setup(project::Setup),
    /// Show the registers, memory and occupancy of this folder's kernels
    Inspect(project::Inspect),
}

/// Runs the command that this process was started with.
pub fn main() -> ExitCode {
    stop_quietly_on_a_closed_pipe();
    let Arguments { device, command } = Arguments::parse_from(command_line());
    let outcome = match command {
        Command::Compute(command) => device.run(&command),
        Command::Info { file } => commands::info(&file),
        Command::Doctor => commands::doctor(),
        Command::New(arguments) => starter::write(&arguments),
        Command::Setup(arguments) => project::setup(&arguments),
        Command::Inspect(arguments) => project::inspect(&arguments),
    };
    if let Err(error) = &outcome {
        eprintln!("error: {error:#}");
    }
    ExitCode::from(u8::from(outcome.is_err()))
}

/// Rust ignores `SIGPIPE`, which makes each write to a closed pipe an error. With the signal's usual
/// action the command just ends there, as `cat` does.
fn stop_quietly_on_a_closed_pipe() {
    #[cfg(unix)]
    // SAFETY: it installs no handler, and no other thread has started.
    unsafe {
        libc::signal(libc::SIGPIPE, libc::SIG_DFL);
    }
}

/// The words of the command line. Clap would take an input `-:NAME` for an option, so that becomes a
/// path that means the same.
fn command_line() -> impl Iterator<Item = OsString> {
    let mut next_is_output = false;
    std::env::args_os().map(move |word| {
        let text = word.to_str().unwrap_or_default();
        let name = text.strip_prefix("-:").filter(|_| !next_is_output);
        next_is_output = matches!(text, "-o" | "--output" | "--indices");
        name.map(|name| format!("/dev/stdin:{name}").into()).unwrap_or(word)
    })
}
