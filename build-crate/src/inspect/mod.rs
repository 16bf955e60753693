//! What an entry's machine code uses, and how many of its blocks a multiprocessor runs at once.

mod occupancy;
mod ptxas;

pub use ptxas::{Ptxas, Resources};

use crate::{Architecture, Error, Module};
use occupancy::{Block, WARPS};
use rayon::prelude::*;

/// The code that an inspection lists for sm_90, after its summary.
#[derive(Clone, Copy, Debug, Default)]
pub struct Listings {
    /// The PTX.
    pub ptx: bool,
    /// The machine code.
    pub sass: bool,
}

impl Ptxas {
    /// A line for each of the `modules` on each architecture, and then the `listings`.
    pub fn inspect(&self, modules: &[&Module], listings: Listings) -> Result<String, Error> {
        let jobs =
            modules.par_iter().flat_map(|module| Architecture::ALL.map(|target| (module, target)));
        let mut parts = jobs
            .map(|(module, target)| self.summary(module, target))
            .collect::<Result<Vec<_>, _>>()?;
        for module in modules {
            if listings.ptx {
                parts.push(module.ptx(Architecture::Sm90).to_owned());
            }
            if listings.sass {
                parts.push(self.sass(module, Architecture::Sm90)?);
            }
        }
        Ok(parts.join("\n"))
    }

    fn summary(&self, module: &Module, architecture: Architecture) -> Result<String, Error> {
        let Resources { registers, shared_bytes, local_bytes, spilled_bytes } =
            self.resources(module, architecture)?;
        let bound = module
            .ptx(architecture)
            .lines()
            .find_map(|line| line.strip_prefix(".maxntid ")?.split(',').next()?.parse().ok());
        let (threads, shared_bytes) = (bound.unwrap_or(256), shared_bytes + module.dynamic_bytes);
        let (blocks, limit) =
            Block { threads, registers, shared_bytes }.fitting(architecture.name());
        Ok(format!(
            "{} on {}: {registers} registers, {shared_bytes} bytes shared, {local_bytes} local, {spilled_bytes} spilled. \
             Occupancy {}%: {blocks} blocks of {threads}, limited by {limit}",
            module.entry,
            architecture.name(),
            100 * blocks * threads.div_ceil(32) / WARPS,
        ))
    }
}
