//! `cargo xtask check`.

use crate::{build, in_workspace, miscompiles};
use anyhow::{Result, ensure};
use rayon::prelude::*;
use warpwright_build::{Architecture, Module, Ptxas};

/// A program that can launch every kernel carries all of this. Raise it only for new kernels.
const MAX_COMPRESSED_BYTES: usize = 4_900_000;
/// The entries that call functions, or that show local memory on purpose.
const MAY_USE_LOCAL_MEMORY: [&str; 4] =
    ["assert_positive", "float_methods", "mix_in_local_memory", "print_values"];

pub fn run() -> Result<()> {
    let ptxas = Ptxas::find(&in_workspace(build::WORK_DIR))?;
    let packages = build::compile(|_| true)?;
    for (package, folder) in &packages {
        let stale = package.stale_files(folder)?;
        let folder = folder.display();
        ensure!(stale.is_empty(), "stale in {folder}: {stale:?}. Run `cargo xtask build`");
        let bytes: usize = package.files().values().map(Vec::len).sum();
        ensure!(bytes <= MAX_COMPRESSED_BYTES, "{folder} has grown to {bytes} bytes");
        println!("{folder} is fresh: {} KiB", bytes >> 10);
    }

    let modules: Vec<_> = packages.iter().flat_map(|(package, _)| package.modules()).collect();
    let assembled = modules.par_iter().flat_map(|module| {
        Architecture::ALL.map(|architecture| stays_in_registers(&ptxas, module, architecture))
    });
    let faults: Vec<_> = assembled.filter_map(|result| Some(result.err()?.to_string())).collect();
    ensure!(faults.is_empty(), "{}", faults.join("\n"));
    let architectures = Architecture::ALL.map(Architecture::name);
    println!("{} entries assemble for {architectures:?}, and stay in registers", modules.len());

    for module in &modules {
        let (entry, ptx) = (&module.entry, module.ptx(Architecture::Sm90));
        ensure!(waits_first(ptx), "{entry} may touch memory before its `griddepcontrol.wait`");
    }

    // LLVM can lose the trace of where a pointer leads. The kernel is then right, but several percent slower.
    for module in packages[0].0.modules() {
        let (entry, ptx) = (&module.entry, module.ptx(Architecture::Sm90));
        ensure!(
            !ptx.contains("isspacep"),
            "{entry} tests at run time whether an address is global"
        );
    }

    miscompiles::check(&modules)?;
    println!("the known miscompiles stay fixed");
    Ok(())
}

fn stays_in_registers(ptxas: &Ptxas, module: &Module, architecture: Architecture) -> Result<()> {
    let (entry, resources) = (module.entry.as_str(), ptxas.resources(module, architecture)?);
    ensure!(
        resources.local_bytes + resources.spilled_bytes == 0
            || MAY_USE_LOCAL_MEMORY.contains(&entry),
        "{entry} uses local memory on {}: {resources:?}",
        architecture.name()
    );
    Ok(())
}

/// Whether an entry waits for the stream's last kernel before it does more than read parameters and take addresses.
fn waits_first(ptx: &str) -> bool {
    // The last two turn a `bool` parameter into a predicate.
    const HARMLESS: [&str; 7] = [".", "//", "ld.param.", "mov.", "cvta.", "and.b16", "setp.ne.b16"];
    let body = ptx
        .lines()
        .skip_while(|line| !line.contains(".entry "))
        .skip_while(|line| *line != "{")
        .skip(1);
    let is_harmless =
        |line: &str| line.is_empty() || HARMLESS.iter().any(|start| line.starts_with(start));
    body.map(str::trim).find(|line| !is_harmless(line)) == Some("griddepcontrol.wait;")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_parameters_may_be_read_before_the_wait() {
        let entry =
            |body| format!(".visible .entry k()\n{{\n\t.reg .b64 %rd<2>;\n\n{body}\tret;\n}}\n");
        assert!(waits_first(&entry("\tld.param.b64 %rd1, [p];\n\tgriddepcontrol.wait;\n")));
        assert!(!waits_first(&entry("\tld.global.b64 %rd1, [%rd1];\n\tgriddepcontrol.wait;\n")));
        assert!(!waits_first(&entry("")));
    }
}
