//! The `warpwright` command: a thin shell over the library.

mod array;
mod commands;
mod device;
mod starter;

use clap::{Parser, Subcommand};
use device::Choice;
use std::process::ExitCode;

/// GPU parallel primitives on .npy and .safetensors files.
///
/// An input is FILE.npy, or FILE.safetensors:TENSOR. Results are NumPy's.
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
    /// Report the driver, the GPUs, and what is missing
    Doctor,
    /// Write a small project with a kernel of its own
    New(starter::Arguments),
}

fn main() -> ExitCode {
    let Arguments { device, command } = Arguments::parse();
    let outcome = match command {
        Command::Compute(command) => device.run(&command),
        Command::Doctor => commands::doctor(),
        Command::New(arguments) => starter::write(&arguments),
    };
    if let Err(error) = &outcome {
        eprintln!("error: {error:#}");
    }
    ExitCode::from(u8::from(outcome.is_err()))
}
