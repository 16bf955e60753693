//! Assembles PTX with NVIDIA's `ptxas`.

use crate::build::{WORK_DIR, readable_copy};
use crate::{in_workspace, tools};
use anyhow::Result;
use std::fs;
use std::path::PathBuf;
use warpwright_build::{Architecture, Cache, Module, Tool};

pub struct Ptxas {
    tool: Tool,
    cache: Cache,
}

impl Ptxas {
    pub fn find() -> Result<Self> {
        Ok(Self {
            tool: Tool::new(tools::ptxas()?)?,
            cache: Cache::in_work_dir(&in_workspace(WORK_DIR)),
        })
    }

    /// The lines in which `ptxas` tells what an entry uses. It runs only for PTX that it has not seen.
    pub fn report(&self, module: &Module, architecture: Architecture) -> Result<Vec<String>> {
        let (identity, options) = (self.tool.identity(), options(architecture).join(" "));
        let inputs = [&identity, &options, module.ptx(architecture)].map(str::as_bytes);
        let report = self
            .cache
            .get_or_make(&inputs, || anyhow::Ok(self.assemble(module, architecture)?.messages))?;
        let report = String::from_utf8_lossy(&report);
        let lines = report.lines().map(|line| line.trim_start_matches("ptxas info    :").trim());
        Ok(lines
            .filter(|line| line.contains("frame") || line.starts_with("Used"))
            .map(String::from)
            .collect())
    }

    /// The machine code of an entry.
    pub fn cubin(&self, module: &Module, architecture: Architecture) -> Result<PathBuf> {
        Ok(self.assemble(module, architecture)?.cubin)
    }

    fn assemble(&self, module: &Module, architecture: Architecture) -> Result<Assembled> {
        // Another build may be rewriting the readable copies, so `ptxas` reads a copy that is this process's own.
        let readable = readable_copy(&module.entry, architecture);
        let ptx = readable.with_extension(format!("{}.ptx", std::process::id()));
        let cubin = readable.with_extension("cubin");
        fs::write(&ptx, module.ptx(architecture))?;
        let mut command = self.tool.command();
        let output =
            tools::output(command.args(options(architecture)).arg("-o").args([&cubin, &ptx]))?;
        fs::remove_file(ptx)?;
        Ok(Assembled { cubin, messages: output.stderr })
    }
}

struct Assembled {
    cubin: PathBuf,
    messages: Vec<u8>,
}

fn options(architecture: Architecture) -> [&'static str; 3] {
    ["-v", "-arch", architecture.name()]
}
