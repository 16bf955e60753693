//! Compiled kernels, embedded in the program.

use brotli_decompressor::Decompressor;
use std::io::{self, Read};

/// Only constants read this table. To read it at run time would link every kernel into every program.
pub(crate) static BUILT_IN: Ptx = include!("../../ptx/index.rs");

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

    /// The bytes of a kernel's [`Archive`].
    pub(crate) const fn code(&self, package: &str, kernel: &str) -> Option<&'static [u8]> {
        let mut kernels = self.kernels;
        while let [(name, bytes), rest @ ..] = kernels {
            if are_equal(name, kernel) && are_equal(self.package, package) {
                return Some(bytes);
            }
            kernels = rest;
        }
        None
    }
}

/// `a == b`, which a `const fn` cannot write.
const fn are_equal(a: &str, b: &str) -> bool {
    let (a, b, mut same) = (a.as_bytes(), b.as_bytes(), 0);
    while same < a.len() && same < b.len() && a[same] == b[same] {
        same += 1;
    }
    same == a.len() && same == b.len()
}

/// The architectures that each entry is compiled for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Architecture {
    Sm80,
    /// Its entries start with `griddepcontrol.wait`.
    Sm90,
}

impl Architecture {
    fn name(self) -> &'static str {
        match self {
            Self::Sm80 => "sm_80",
            Self::Sm90 => "sm_90",
        }
    }
}

/// The modules of one kernel: an index, an empty line, and then frames that are each a Brotli stream.
/// `archive.rs` in `warpwright-build` describes the format.
#[derive(Clone, Copy)]
pub(crate) struct Archive(pub &'static [u8]);

impl Archive {
    /// Tells this archive from every other in the program.
    pub fn id(self) -> usize {
        self.0.as_ptr().addr()
    }

    /// The text of the module that holds `entry`, if it was compiled from the kernel with this `fingerprint`.
    pub fn module(
        self,
        entry: &str,
        fingerprint: u64,
        architecture: Architecture,
    ) -> Option<String> {
        // The decoder decodes all the input that it is given, so a small buffer stops it soon after the module.
        const INPUT_BUFFER_BYTES: usize = 256;
        let Position { frame, start, length } = self.find(entry, fingerprint, architecture)?;
        let mut decoder = Decompressor::new(frame, INPUT_BUFFER_BYTES);
        io::copy(&mut decoder.by_ref().take(start), &mut io::sink()).ok()?;
        let mut text = String::new();
        let bytes_read = decoder.take(length).read_to_string(&mut text).ok()?;
        (bytes_read as u64 == length).then_some(text)
    }

    /// Looks for the line `ENTRY FINGERPRINT ARCHITECTURE FRAME START LENGTH` in the index.
    fn find(self, entry: &str, fingerprint: u64, architecture: Architecture) -> Option<Position> {
        let (index, frames) = self.index_and_frames()?;
        let key = format!("{entry} {fingerprint:016x} {} ", architecture.name());
        let mut numbers = index.lines().find_map(|line| line.strip_prefix(&key))?.split(' ');
        let frame = frames.get(numbers.next()?.parse().ok()?..)?;
        Some(Position {
            frame,
            start: numbers.next()?.parse().ok()?,
            length: numbers.next()?.parse().ok()?,
        })
    }

    fn index_and_frames(self) -> Option<(&'static str, &'static [u8])> {
        let end = self.0.windows(2).position(|pair| pair == b"\n\n")?;
        Some((str::from_utf8(&self.0[..end]).ok()?, &self.0[end + 2..]))
    }
}

/// Where a module is in an archive.
struct Position {
    /// The archive, from the start of the module's frame on.
    frame: &'static [u8],
    /// The module's offset in the frame's decoded text.
    start: u64,
    length: u64,
}

#[cfg(test)]
mod tests {
    use super::Architecture::{Sm80, Sm90};
    use super::*;

    /// The name and fingerprint of each entry.
    fn entries(archive: Archive) -> impl Iterator<Item = (&'static str, u64)> {
        let lines = archive.index_and_frames().unwrap().0.lines();
        lines.filter(|line| line.contains(" sm_80 ")).map(|line| {
            let words: Vec<_> = line.split(' ').collect();
            (words[0], u64::from_str_radix(words[1], 16).unwrap())
        })
    }

    #[test]
    fn each_module_holds_its_own_entry_for_its_own_architecture() {
        for archive in BUILT_IN.kernels.iter().map(|(_, bytes)| Archive(bytes)) {
            for (entry, fingerprint) in entries(archive) {
                for architecture in [Sm80, Sm90] {
                    let module = archive.module(entry, fingerprint, architecture).unwrap();
                    assert!(
                        module.starts_with("//") && module.trim_end().ends_with('}'),
                        "{entry}"
                    );
                    assert!(
                        module.contains(&format!("\n.target {}\n", architecture.name())),
                        "{entry}"
                    );
                    assert!(module.contains(&format!(".entry {entry}(")), "{entry}");
                    assert_eq!(module.matches(".entry").count(), 1, "{entry}");
                    assert_eq!(
                        module.contains("griddepcontrol.wait;"),
                        architecture == Sm90,
                        "{entry}"
                    );
                }
            }
        }
    }

    #[test]
    fn another_name_or_fingerprint_or_a_cut_archive_gives_no_module() {
        let archive = Archive(BUILT_IN.code("warpwright-kernels", "add").unwrap());
        let (entry, fingerprint) = entries(archive).last().unwrap();
        assert_eq!(archive.module(&entry[..entry.len() - 1], fingerprint, Sm80), None);
        assert_eq!(archive.module(entry, fingerprint ^ 1, Sm80), None);
        for length in [0, 30, archive.0.len() - 20] {
            assert_eq!(Archive(&archive.0[..length]).module(entry, fingerprint, Sm90), None);
        }
        assert!(BUILT_IN.code("another-package", "add").is_none());
        assert!(BUILT_IN.code("warpwright-kernels", "ad").is_none());
    }
}
