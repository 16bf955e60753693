//! The file that holds one kernel's modules. The host crate's `ptx.rs` reads it.
//!
//! It starts with an index, which has a line for each entry and architecture, and ends with an empty line:
//!
//! ```text
//! ENTRY FINGERPRINT ARCHITECTURE FRAME START LENGTH
//! ```
//!
//! Then come the frames. Each is a Brotli stream of some modules' text. `FRAME` is the offset of a stream from the
//! end of the index, and the module is the `LENGTH` bytes at `START` of what that stream decodes to.
//!
//! Instances of a kernel are much alike, and an entry's variants more so. Sharing a frame, they compress far better
//! than alone. But a reader must decode a frame up to the module that it wants, so frames are kept short.

use crate::{Architecture, Cache, Module};
use rayon::prelude::*;
use std::convert::Infallible;
use std::io::Write;
use std::sync::LazyLock;

/// A frame takes no more entries once it has this much text, which decodes in about a millisecond.
const FRAME_BYTES: usize = 3 << 19;
/// The best quality, 11, saves 5% and takes twice as long.
const QUALITY: u32 = 10;
/// A match may reach back 2 MiB, which covers a frame.
const WINDOW_BITS: u32 = 21;

/// The archive of `modules`. Only the frames that are not in `cache` are compressed.
pub fn pack(modules: &[Module], cache: &Cache) -> Vec<u8> {
    let groups = group_into_frames(modules);
    let frames: Vec<_> = groups.par_iter().map(|modules| frame(modules, cache)).collect();
    let (mut index, mut offset) = (String::new(), 0);
    for (modules, frame) in groups.iter().zip(&frames) {
        let mut start = 0;
        for (module @ Module { entry, fingerprint, .. }, architecture) in variants(modules) {
            let (target, length) = (architecture.name(), module.ptx(architecture).len());
            index += &format!("{entry} {fingerprint:016x} {target} {offset} {start} {length}\n");
            start += length;
        }
        offset += frame.len();
    }
    [index.as_bytes(), b"\n", &frames.concat()].concat()
}

fn group_into_frames(modules: &[Module]) -> Vec<&[Module]> {
    let mut bytes = 0;
    let fills_frame = |module: &Module| {
        bytes += Architecture::ALL
            .iter()
            .map(|&architecture| module.ptx(architecture).len())
            .sum::<usize>();
        let is_full = bytes >= FRAME_BYTES;
        if is_full {
            bytes = 0;
        }
        is_full
    };
    modules.split_inclusive(fills_frame).collect()
}

/// The variants of `modules`, in the order of their text in a frame.
fn variants(modules: &[Module]) -> impl Iterator<Item = (&Module, Architecture)> {
    modules.iter().flat_map(|module| Architecture::ALL.map(|architecture| (module, architecture)))
}

fn frame(modules: &[Module], cache: &Cache) -> Vec<u8> {
    // A library has no `--version`. The program that it is linked into changes when it or its settings do.
    static ENCODER: LazyLock<Option<String>> = LazyLock::new(|| {
        let program = std::env::current_exe().ok()?.metadata().ok()?;
        Some(format!(
            "brotli in a program of {} bytes from {:?}",
            program.len(),
            program.modified().ok()?
        ))
    });
    let text: String =
        variants(modules).map(|(module, architecture)| module.ptx(architecture)).collect();
    let Some(encoder) = &*ENCODER else { return compress(&text) };
    let Ok(frame) = cache.get_or_make(&[encoder.as_bytes(), text.as_bytes()], || {
        Ok::<_, Infallible>(compress(&text))
    });
    frame
}

fn compress(text: &str) -> Vec<u8> {
    const BUFFER_BYTES: usize = 4096;
    let mut encoder = brotli::CompressorWriter::new(Vec::new(), BUFFER_BYTES, QUALITY, WINDOW_BITS);
    encoder.write_all(text.as_bytes()).expect("writing to memory cannot fail");
    encoder.into_inner()
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::io::Read;

    fn module(entry: &str, bytes: usize) -> Module {
        let (sm_80, sm_90) = ("8".repeat(bytes), "9".repeat(bytes + 1));
        Module { entry: entry.into(), sm_80, sm_90, dynamic_bytes: 0, fingerprint: 0xab }
    }

    #[test]
    fn a_frame_ends_with_the_entry_that_fills_it() {
        let modules = [FRAME_BYTES, 1, 1, FRAME_BYTES / 2, 1].map(|bytes| module("k", bytes));
        let lengths: Vec<_> = group_into_frames(&modules).iter().map(|group| group.len()).collect();
        assert_eq!(lengths, [1, 3, 1]);
    }

    #[test]
    fn the_index_says_where_each_variant_is() {
        let folder = tempfile::tempdir().unwrap();
        let (modules, cache) =
            ([module("a", 1), module("b", 3)], Cache::in_work_dir(folder.path()));
        let archive = pack(&modules, &cache);
        let index = "a 00000000000000ab sm_80 0 0 1\na 00000000000000ab sm_90 0 1 2\n\
                     b 00000000000000ab sm_80 0 3 3\nb 00000000000000ab sm_90 0 6 4\n\n";
        let (frame, mut text) = (archive.strip_prefix(index.as_bytes()).unwrap(), String::new());
        brotli::Decompressor::new(frame, 4096).read_to_string(&mut text).unwrap();
        assert_eq!(text, "8998889999");
        assert_eq!(pack(&modules, &cache), archive);
    }
}
