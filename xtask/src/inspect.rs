//! `cargo xtask inspect`.

use crate::{build, in_workspace};
use anyhow::{Result, ensure};
use warpwright_build::{Listings, Ptxas};

#[derive(clap::Args)]
pub struct Arguments {
    /// The start of an entry's name: a kernel's, or with its types, as in scan_Plus_f32
    #[arg(required = true, value_name = "KERNEL")]
    prefixes: Vec<String>,
    /// Also print the PTX for sm_90
    #[arg(long)]
    ptx: bool,
    /// Also print the machine code for sm_90
    #[arg(long)]
    sass: bool,
}

pub fn run(Arguments { prefixes, ptx, sass }: &Arguments) -> Result<()> {
    let ptxas = Ptxas::find(&in_workspace(build::WORK_DIR))?;
    let packages = build::compile(|entry| prefixes.iter().any(|prefix| entry.starts_with(prefix)))?;
    let modules: Vec<_> = packages.iter().flat_map(|(package, _)| package.modules()).collect();
    ensure!(!modules.is_empty(), "no entry's name starts that way");
    println!("{}", ptxas.inspect(&modules, Listings { ptx: *ptx, sass: *sass })?);
    Ok(())
}
