//! `warpwright setup` and `warpwright inspect`, which work on the project of kernels that the current folder is in.

use anyhow::{Context, Result, ensure};
use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use warpwright_build::{Listings, Ptxas, Toolchain};

#[derive(clap::Args)]
pub struct Setup {
    /// Take the source of `core` and LLVM's tools from conda-forge, with micromamba, and not from rustup
    #[arg(long)]
    conda: bool,
}

#[derive(clap::Args)]
pub struct Inspect {
    /// The start of an entry's name: a kernel's, or with its types, as in scale_f32. Without it, all
    #[arg(value_name = "KERNEL")]
    prefixes: Vec<String>,
    /// Also print the PTX for sm_90
    #[arg(long)]
    ptx: bool,
    /// Also print the machine code for sm_90
    #[arg(long)]
    sass: bool,
}

pub fn setup(Setup { conda }: &Setup) -> Result<()> {
    let project = Project::find()?;
    if Toolchain::find().is_err() {
        for mut step in Toolchain::installation(*conda) {
            eprintln!("Running {step:?}");
            run(step.stdout(std::io::stderr()))?;
        }
        Toolchain::find()?;
    }
    // Cargo cannot know that the build script would now find the tools, so its results must go. Each profile has its own.
    for profile in ["dev", "release"] {
        run(Command::new("cargo").args([
            "clean",
            "--quiet",
            "--package",
            &project.name,
            "--profile",
            profile,
        ]))?;
    }
    eprintln!("The next build of {} compiles its kernels for the GPU.", project.name);
    Ok(())
}

pub fn inspect(Inspect { prefixes, ptx, sass }: &Inspect) -> Result<()> {
    let Project { name, manifest, target_dir } = Project::find()?;
    let work_dir = target_dir.join("warpwright");
    let (toolchain, ptxas) = (Toolchain::find()?, Ptxas::find(&work_dir)?);
    let is_wanted = |entry: &str| {
        prefixes.is_empty() || prefixes.iter().any(|prefix| entry.starts_with(prefix))
    };
    let package = toolchain.compile_some(&manifest, &name, &work_dir, is_wanted)?;
    let modules: Vec<_> = package.modules().collect();
    ensure!(
        !modules.is_empty(),
        "the library of {name} has no such entry. A generic kernel has one for each instance that is named"
    );
    let text = ptxas.inspect(&modules, Listings { ptx: *ptx, sass: *sass })?;
    Ok(writeln!(std::io::stdout(), "{text}")?)
}

struct Project {
    name: String,
    manifest: PathBuf,
    target_dir: PathBuf,
}

impl Project {
    fn find() -> Result<Self> {
        let cargo = |arguments: &[&str]| -> Result<serde_json::Value> {
            Ok(serde_json::from_slice(&run(Command::new("cargo").args(arguments))?)?)
        };
        let manifest = cargo(&["locate-project"])
            .context("run this in the folder of a Rust project")?["root"]
            .take();
        let workspace = cargo(&["metadata", "--no-deps", "--format-version=1"])?;
        let mut packages = workspace["packages"].as_array().into_iter().flatten();
        let package = packages.find(|package| package["manifest_path"] == manifest);
        let package = package
            .context("this is a workspace. Run this in the folder of its crate of kernels")?;
        let text = |value: &serde_json::Value| {
            value.as_str().map(String::from).context("cargo's answer lacks a name")
        };
        Ok(Self {
            name: text(&package["name"])?,
            manifest: text(&manifest)?.into(),
            target_dir: text(&workspace["target_directory"])?.into(),
        })
    }
}

/// Runs a program that must succeed, and returns its output. Its messages go to standard error.
fn run(command: &mut Command) -> Result<Vec<u8>> {
    let program = command.get_program().to_string_lossy().into_owned();
    let output = command
        .stderr(Stdio::inherit())
        .output()
        .with_context(|| format!("cannot start `{program}`"))?;
    ensure!(output.status.success(), "`{program}` failed");
    Ok(output.stdout)
}
