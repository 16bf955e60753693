//! Compiled kernels, embedded in the program.

use flate2::read::GzDecoder;
use std::io::{BufRead, BufReader};

pub(crate) static BUILT_IN: Ptx = include!("../ptx/index.rs");

/// The PTX of one crate of kernels. `warpwright-build` writes an `index.rs` that makes one.
pub struct Ptx {
    package: &'static str,
    kernels: &'static [(&'static str, &'static [u8])],
    /// What to do about it, if the crate was built with no PTX.
    fix: Option<&'static str>,
}

impl Ptx {
    #[doc(hidden)]
    pub const fn new(
        package: &'static str,
        kernels: &'static [(&'static str, &'static [u8])],
    ) -> Self {
        Self { package, kernels, fix: None }
    }

    #[doc(hidden)]
    pub const fn absent(package: &'static str, fix: &'static str) -> Self {
        Self { package, kernels: &[], fix: Some(fix) }
    }

    pub(crate) fn fix(&self, package: &str) -> Option<&'static str> {
        self.fix.filter(|_| self.package == package)
    }

    pub(crate) fn archive(&self, package: &str, kernel: &str) -> Option<Archive> {
        let (_, bytes) = self.kernels.iter().find(|(name, _)| *name == kernel)?;
        (self.package == package).then_some(Archive(bytes))
    }
}

/// The compressed modules of one kernel, each after a line `// module ENTRY FINGERPRINT`.
#[derive(Clone, Copy)]
pub(crate) struct Archive(&'static [u8]);

impl Archive {
    /// Tells this archive from every other in the program.
    pub fn id(self) -> usize {
        self.0.as_ptr().addr()
    }

    /// The text of the module that holds `entry`, if it was compiled from the kernel with this `fingerprint`.
    /// Comments mark the lines that differ for sm_90.
    pub fn module(self, entry: &str, fingerprint: u64, for_sm_90: bool) -> Option<String> {
        const HEADING: &str = "// module ";
        let mut lines = BufReader::new(GzDecoder::new(self.0)).lines().map_while(Result::ok);
        let heading = format!("{HEADING}{entry} {fingerprint:016x}");
        lines.find(|line| *line == heading)?;
        let lines = lines.take_while(|line| !line.starts_with(HEADING));
        if !for_sm_90 {
            return Some(lines.map(|line| line + "\n").collect());
        }
        let kept = lines.filter(|line| !line.ends_with(" //sm_80"));
        Some(kept.map(|line| format!("{}\n", line.trim_start_matches("//sm_90 "))).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_module_holds_its_own_entry_alone() {
        let archive = BUILT_IN.archive("warpwright-kernels", "add").unwrap();
        let mut lines = BufReader::new(GzDecoder::new(archive.0)).lines().map(Result::unwrap);
        let fingerprint = lines
            .find_map(|line| u64::from_str_radix(line.strip_prefix("// module add_i8 ")?, 16).ok());
        let fingerprint = fingerprint.unwrap();
        let module = archive.module("add_i8", fingerprint, false).unwrap();
        assert!(module.contains(".target sm_80") && module.contains(".entry add_i8("));
        assert_eq!(module.matches(".entry").count(), 1);
        assert_eq!(archive.module("add_i", fingerprint, false), None);
        assert_eq!(archive.module("add_i8", fingerprint ^ 1, false), None);
        let newer = archive.module("add_i8", fingerprint, true).unwrap();
        assert!(newer.contains("\n{\ngriddepcontrol.wait;\n") && !newer.contains("sm_80"));
        assert!(BUILT_IN.archive("another-package", "add").is_none());
    }
}
