//! Assembles PTX with NVIDIA's `ptxas`, and disassembles the result.

use crate::error::{output_of, run};
use crate::{Architecture, Cache, Error, Module, Tool, Toolchain};
use std::env::consts::EXE_SUFFIX;
use std::path::{Path, PathBuf};
use std::process::Command;

/// NVIDIA's assembler. The driver has one built in, so only an inspection needs this one.
pub struct Ptxas {
    tool: Tool,
    cache: Cache,
}

/// What an entry's machine code uses, and that of the functions which it calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Resources {
    /// The registers of each thread.
    pub registers: usize,
    /// The static shared memory of each block.
    pub shared_bytes: usize,
    /// The local memory of each thread.
    pub local_bytes: usize,
    /// What it stores there for want of registers.
    pub spilled_bytes: usize,
}

impl Ptxas {
    /// Looks in [`Toolchain::prefix`], and then in `PATH`. Its results are cached in `work_dir`.
    pub fn find(work_dir: &Path) -> Result<Self, Error> {
        let tool = Tool::new(nvidia_tool("ptxas", "cuda-nvcc-tools=13.0")?)?;
        Ok(Self { tool, cache: Cache::in_work_dir(work_dir) })
    }

    /// What `module` uses on `architecture`. `ptxas` runs only for PTX that it has not seen.
    pub fn resources(
        &self,
        module: &Module,
        architecture: Architecture,
    ) -> Result<Resources, Error> {
        let inputs =
            [&self.tool.identity(), architecture.name(), module.ptx(architecture)].map(Vec::from);
        let inputs = inputs.each_ref().map(Vec::as_slice);
        let report = self.cache.get_or_make(&inputs, || {
            self.assemble(module, architecture, |_| Ok(())).map(|(report, ())| report)
        })?;
        Resources::parse(&String::from_utf8_lossy(&report))
    }

    /// The machine code of `module`, as text. It needs `nvdisasm`.
    pub fn sass(&self, module: &Module, architecture: Architecture) -> Result<String, Error> {
        let nvdisasm = nvidia_tool("nvdisasm", "cuda-nvdisasm=13.0")?;
        let disassemble = |cubin: &Path| run(Command::new(nvdisasm).arg("--print-code").arg(cubin));
        Ok(self.assemble(module, architecture, disassemble)?.1)
    }

    /// The report of `ptxas`, and what `read` makes of the file that it wrote.
    fn assemble<R>(
        &self,
        module: &Module,
        architecture: Architecture,
        read: impl FnOnce(&Path) -> Result<R, Error>,
    ) -> Result<(Vec<u8>, R), Error> {
        let folder = tempfile::tempdir().map_err(Error::io(std::env::temp_dir()))?;
        let [ptx, cubin] =
            ["ptx", "cubin"].map(|kind| folder.path().join(&module.entry).with_extension(kind));
        std::fs::write(&ptx, module.ptx(architecture)).map_err(Error::io(&ptx))?;
        let mut command = self.tool.command();
        let output = output_of(
            command.args(["-v", "-arch", architecture.name(), "-o"]).args([&cubin, &ptx]),
        )?;
        Ok((output.stderr, read(&cubin)?))
    }
}

impl Resources {
    fn parse(report: &str) -> Result<Self, Error> {
        // Each function has a line of its own. This is the greatest number that stands before the unit on any.
        let most = |unit: &str| {
            let before = report.match_indices(unit).map(|(at, _)| &report[..at]);
            before.filter_map(|text| text.rsplit(' ').next()?.parse::<usize>().ok()).max()
        };
        let parsed = || {
            Some(Self {
                registers: most(" registers")?,
                shared_bytes: most(" bytes smem").unwrap_or(0),
                local_bytes: most(" bytes stack frame")?,
                spilled_bytes: most(" bytes spill stores")?,
            })
        };
        parsed().ok_or_else(|| {
            Error::Unsupported(format!("`ptxas` did not say what the entry uses:\n{report}"))
        })
    }
}

/// A tool of NVIDIA's. If it is missing, the error says how to install its `package`.
fn nvidia_tool(name: &str, package: &str) -> Result<PathBuf, Error> {
    let (prefix, path) = (Toolchain::prefix(), std::env::var_os("PATH").unwrap_or_default());
    let folders = [prefix.join("bin")].into_iter().chain(std::env::split_paths(&path));
    let found = folders
        .map(|folder| folder.join(format!("{name}{EXE_SUFFIX}")))
        .find(|tool| tool.is_file());
    found.ok_or_else(|| Error::MissingInspector {
        tool: name.to_owned(),
        install: Toolchain::install_command(&prefix, package),
    })
}

#[test]
fn a_report_gives_the_most_of_any_function() {
    let report = "    8 bytes stack frame, 4 bytes spill stores, 4 bytes spill loads\n\
        ptxas info    : Used 40 registers, used 1 barriers, 512 bytes smem\n\
        ptxas info    : Function properties for helper\n    24 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads\n";
    let expected =
        Resources { registers: 40, shared_bytes: 512, local_bytes: 24, spilled_bytes: 4 };
    assert_eq!(Resources::parse(report).unwrap(), expected);
    assert!(Resources::parse("").is_err());
}
