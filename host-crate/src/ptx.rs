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

/// The compressed modules of one kernel, each after a line `// module ENTRY`.
#[derive(Clone, Copy)]
pub(crate) struct Archive(&'static [u8]);

impl Archive {
    /// Tells this archive from every other in the program.
    pub fn id(self) -> usize {
        self.0.as_ptr().addr()
    }

    /// The text of the module that holds `entry`. Comments mark the lines that differ for sm_90.
    pub fn module(self, entry: &str, for_sm_90: bool) -> Option<String> {
        const HEADING: &str = "// module ";
        let mut lines = BufReader::new(GzDecoder::new(self.0)).lines().map_while(Result::ok);
        lines.find(|line| line.strip_prefix(HEADING) == Some(entry))?;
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
        let module = archive.module("add_i8", false).unwrap();
        assert!(module.contains(".target sm_80") && module.contains(".entry add_i8("));
        assert_eq!(module.matches(".entry").count(), 1);
        assert_eq!(archive.module("add_i", false), None);
        let newer = archive.module("add_i8", true).unwrap();
        assert!(newer.contains("\n{\ngriddepcontrol.wait;\n") && !newer.contains("sm_80"));
        assert!(BUILT_IN.archive("another-package", "add").is_none());
    }
}
