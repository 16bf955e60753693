//! `cargo xtask inspect`.

use crate::occupancy::{Block, WARPS};
use crate::ptxas::Ptxas;
use crate::{build, tools};
use anyhow::{Result, ensure};
use rayon::prelude::*;
use std::process::Command;
use warpwright_build::{Architecture, Module};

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
    let (ptxas, nvdisasm) = (Ptxas::find()?, sass.then(tools::nvdisasm).transpose()?);
    let packages = build::compile(|entry| prefixes.iter().any(|prefix| entry.starts_with(prefix)))?;
    let modules: Vec<_> = packages.iter().flat_map(|(package, _)| package.modules()).collect();
    ensure!(!modules.is_empty(), "no entry's name starts that way");
    let jobs =
        modules.par_iter().flat_map(|module| Architecture::ALL.map(|target| (module, target)));
    let reports = jobs.map(|(module, target)| describe(&ptxas, module, target));
    println!("{}", reports.collect::<Result<Vec<_>>>()?.join("\n"));

    for module in modules {
        if *ptx {
            println!("{}", module.ptx(Architecture::Sm90));
        }
        if let Some(nvdisasm) = &nvdisasm {
            let cubin = ptxas.cubin(module, Architecture::Sm90)?;
            let output = tools::output(Command::new(nvdisasm).arg("--print-code").arg(cubin))?;
            println!("{}", String::from_utf8_lossy(&output.stdout));
        }
    }
    Ok(())
}

fn describe(ptxas: &Ptxas, module: &Module, architecture: Architecture) -> Result<String> {
    let report = ptxas.report(module, architecture)?.join(", ");
    let number_before = |unit| {
        let words = report.split(unit).next().filter(|before| before.len() < report.len());
        words.and_then(|words| words.rsplit(' ').next()?.parse().ok()).unwrap_or(0)
    };
    let bound = module
        .ptx(architecture)
        .lines()
        .find_map(|line| line.strip_prefix(".maxntid ")?.split(',').next()?.parse().ok());
    let architecture = architecture.name();
    let block = Block {
        threads: bound.unwrap_or(256),
        registers: number_before(" registers"),
        shared_bytes: number_before(" bytes smem") + module.dynamic_bytes,
    };
    let (Block { threads, registers, shared_bytes }, (blocks, limit)) =
        (block, block.fitting(architecture));
    Ok(format!(
        "{} on {architecture}: {registers} registers, {shared_bytes} bytes shared, {} local, {} spilled. \
         Occupancy {}%: {blocks} blocks of {threads}, limited by {limit}",
        module.entry,
        number_before(" bytes stack frame"),
        number_before(" bytes spill stores"),
        100 * blocks * threads.div_ceil(32) / WARPS,
    ))
}
