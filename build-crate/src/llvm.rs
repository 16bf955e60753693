//! Step 3: from edited IR to one PTX module for each entry.
//!
//! The driver compiles a whole module when it loads one, so a module with one entry makes a first
//! call as quick as it can be.

use crate::error::{Error, run};
use crate::ir::{CONSTANT, Edited, Marker, widen_copies};
use crate::{ARCHITECTURE, Kernel, Module, Toolchain};
use rayon::prelude::*;
use std::borrow::Cow;
use std::path::Path;
use std::process::Command;

const OPTIONS: &[&str] = &[
    // A loop over an array in registers must unroll, or the array moves to local memory.
    "-unroll-threshold=20000",
    // A call costs a GPU far more than the code it saves.
    "-inline-threshold=20000",
];

pub fn lower(toolchain: &Toolchain, ir: &Edited, dir: &Path) -> Result<Vec<Kernel>, Error> {
    std::fs::create_dir_all(dir).map_err(Error::io(dir))?;
    let whole = dir.join("all.ll");
    std::fs::write(&whole, &ir.text).map_err(Error::io(&whole))?;

    let entries: Vec<_> = ir.entries.values().flatten().map(String::as_str).collect();
    let mut modules = lower_entries(toolchain, ir, &whole, &entries)?.into_iter();
    let kernel = |(name, entries): (&String, &Vec<String>)| Kernel {
        name: name.clone(),
        modules: modules.by_ref().take(entries.len()).collect(),
    };
    Ok(ir.entries.iter().map(kernel).collect())
}

/// The module of each of the `entries` of `file`, in order.
///
/// Reading IR takes most of the time. So the file is cut into ever smaller parts, and is not read whole for each
/// entry.
fn lower_entries(
    toolchain: &Toolchain,
    ir: &Edited,
    file: &Path,
    entries: &[&str],
) -> Result<Vec<Module>, Error> {
    const PARTS: usize = 4;
    if entries.len() <= PARTS {
        return entries
            .par_iter()
            .map(|&entry| lower_entry(toolchain, file, entry, ir.markers[entry]))
            .collect();
    }
    let lower_part = |entries: &[&str]| {
        let part = file.with_file_name(format!("{}.{}.part.bc", entries[0], entries.len()));
        run(opt(toolchain, file, &part, &entries.join(",")).arg("-passes=internalize,globaldce"))?;
        let modules = lower_entries(toolchain, ir, &part, entries)?;
        std::fs::remove_file(&part).map_err(Error::io(&part))?;
        Ok(modules)
    };
    let parts = entries.par_chunks(entries.len().div_ceil(PARTS)).map(lower_part);
    Ok(parts.collect::<Result<Vec<_>, Error>>()?.into_iter().flatten().collect())
}

fn lower_entry(
    toolchain: &Toolchain,
    file: &Path,
    entry: &str,
    Marker { dynamic_bytes, fingerprint }: Marker,
) -> Result<Module, Error> {
    let optimised = file.with_file_name(format!("{entry}.bc"));
    // `strip` removes the names that hash the folders of the crate and of `core`.
    let passes = "-passes=internalize,globaldce,strip,default<O3>,strip";
    run(opt(toolchain, file, &optimised, entry).arg(passes).args(OPTIONS))?;
    let text = run(Command::new(&toolchain.opt).args(["-S", "-o=-"]).arg(&optimised))?;
    if let Cow::Owned(text) = widen_copies(&text) {
        std::fs::write(&optimised, text).map_err(Error::io(&optimised))?;
    }
    let ptx = run(Command::new(&toolchain.llc)
        .arg(format!("-mcpu={ARCHITECTURE}"))
        .args(["-O3", "-mattr=+ptx70", "-nvptx-short-ptr", "-asm-verbose=false", "-o=-"])
        .arg(&optimised))?;
    let is_supplied = |line: &str| {
        [" dynamic_shared[", " vprintf", " __assertfail"].iter().any(|name| line.contains(name))
    };
    if let Some(import) = ptx.lines().find(|line| line.starts_with(".extern") && !is_supplied(line))
    {
        return Err(Error::Unsupported(format!(
            "`{entry}` needs code that the GPU lacks: {import}"
        )));
    }
    let ptx = crate::variants::add_sm_90(&ptx, dynamic_bytes);
    Ok(Module { entry: entry.to_owned(), ptx, dynamic_bytes, fingerprint })
}

/// `opt`, keeping `entries` and what they use.
fn opt(toolchain: &Toolchain, input: &Path, output: &Path, entries: &str) -> Command {
    let mut opt = Command::new(&toolchain.opt);
    opt.arg(format!("-mcpu={ARCHITECTURE}"))
        .arg(format!("-internalize-public-api-list={entries},{CONSTANT}*"))
        .arg(input)
        .arg("-o")
        .arg(output);
    opt
}
