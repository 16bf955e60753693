//! `cargo xtask inspect`.

use crate::build::{self, ARCHITECTURES};
use crate::check::assemble;
use crate::tools;
use anyhow::{Result, ensure};
use rayon::prelude::*;

pub fn run(prefixes: &[String]) -> Result<()> {
    let ptxas = tools::ptxas()?;
    let packages = build::compile(|entry| prefixes.iter().any(|prefix| entry.starts_with(prefix)))?;
    let modules: Vec<_> = packages.iter().flat_map(|(package, _)| package.modules()).collect();
    ensure!(!modules.is_empty(), "no entry's name starts that way");
    let jobs =
        modules.par_iter().flat_map(|module| ARCHITECTURES.map(|target| (&module.entry, target)));
    let reports = jobs.map(|(entry, target)| {
        Ok(format!("{entry} on {target}: {}", assemble(&ptxas, entry, target)?.join("; ")))
    });
    println!("{}", reports.collect::<Result<Vec<_>>>()?.join("\n"));
    Ok(())
}
