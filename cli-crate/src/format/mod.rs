//! The formats of files: .npy, .npz and .safetensors.
//!
//! An input's format is told from its first bytes, and an output's from its extension.

mod descr;
mod literal;
mod location;
#[cfg(test)]
mod mutation_tests;
mod npy;
mod npz;
mod stream;
mod tensors;
mod writer;

pub use location::Location;
pub use writer::Writer;

use crate::array::{Dtype, checked_len};
use anyhow::{Result, bail, ensure};
use std::io::Read;
use stream::Stream;

const NAMES_TO_LIST: usize = 20;

/// What a file says about one of its arrays.
pub struct Header {
    pub dtype: Result<Dtype, UnsupportedType>,
    pub shape: Vec<usize>,
    pub is_big_endian: bool,
    pub is_fortran_order: bool,
}

/// A type of element that a sound file may hold, but that no command computes on.
#[derive(Clone)]
pub struct UnsupportedType {
    /// A short name, for a listing.
    pub name: String,
    /// What the elements are, and how to proceed.
    pub explanation: String,
}

/// An array's header, and a reader of its elements.
///
/// More bytes may follow the elements. Reading to the end of those completes the format's own checks,
/// such as a zip archive's checksum.
pub struct Stored {
    pub header: Header,
    pub data: Box<dyn Read>,
}

/// An array in a listing. That of a .npy file has no name.
pub struct Listed {
    pub name: Option<String>,
    pub header: Header,
}

#[derive(Clone, Copy, PartialEq)]
enum Format {
    Npy,
    Npz,
    Safetensors,
}

/// Opens the array at `location`.
pub fn open(location: &Location) -> Result<Stored> {
    open_stream(Stream::open(location)?, location.name.as_deref())
}

/// The arrays that the file at `location` holds, or the one that it names.
pub fn list(location: &Location) -> Result<Vec<Listed>> {
    match &location.name {
        Some(name) => Ok(vec![Listed { name: Some(name.clone()), header: open(location)?.header }]),
        None => list_stream(Stream::open(location)?),
    }
}

fn open_stream(mut stream: Stream, name: Option<&str>) -> Result<Stored> {
    match Format::of_input(&mut stream)? {
        Format::Npy if name.is_some() => bail!("it is a .npy file, whose one array has no name"),
        Format::Npy => npy::open(stream),
        Format::Npz => npz::open(stream, name),
        Format::Safetensors => tensors::open(stream, name),
    }
}

fn list_stream(mut stream: Stream) -> Result<Vec<Listed>> {
    match Format::of_input(&mut stream)? {
        Format::Npy => Ok(vec![Listed { name: None, header: npy::open(stream)?.header }]),
        Format::Npz => npz::list(stream),
        Format::Safetensors => tensors::list(stream),
    }
}

impl Format {
    fn of_input(stream: &mut Stream) -> Result<Self> {
        let start = stream.peek(32)?;
        Ok(match start[..] {
            [] => bail!("the file is empty"),
            _ if start.starts_with(npy::MAGIC) => Self::Npy,
            // This format has no magic: only a 64-bit length, which may even spell `PK`, and then JSON.
            [_, _, _, _, _, _, _, 0, b'{', ..] => Self::Safetensors,
            [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] => Self::Npz,
            [_, _, _, _, 0, 0, 0, 0, b' ' | b'\t' | b'\r' | b'\n', ..] => Self::Safetensors,
            [0x1f, 0x8b, ..] => bail!("it is compressed with gzip. Pipe it in through `zcat`"),
            _ if start.starts_with(b"version https://git-lfs") => {
                bail!("it is a Git LFS pointer, and not the file itself. Run `git lfs pull`")
            }
            _ => bail!("it is not a .npy, .npz or .safetensors file"),
        })
    }
}

impl Header {
    /// The bytes that the elements take, if their type is supported.
    fn data_len(&self) -> Result<Option<u64>> {
        let Ok(dtype) = self.dtype else { return Ok(None) };
        Ok(Some((checked_len(&self.shape, dtype)? * dtype.size()) as u64))
    }
}

/// Refuses data of which only some bytes are `present`.
fn check_whole(present: u64, needed: u64) -> Result<()> {
    ensure!(present >= needed, "it is truncated: it has {present} of {needed} bytes of data");
    Ok(())
}

/// Reads the `len` bytes of a header. Memory is taken only for bytes that are really there.
fn read_header_bytes(reader: impl Read, len: u64, limit: u64) -> Result<Vec<u8>> {
    ensure!(len <= limit, "its header claims {len} bytes, and the limit is {limit}");
    let mut bytes = Vec::new();
    let present = reader.take(len).read_to_end(&mut bytes)? as u64;
    ensure!(present == len, "it is truncated, within its header");
    Ok(bytes)
}

/// The position of `wanted` among `names`, or with no wish that of the only name. The `noun` is what the
/// format calls an array.
fn choose(names: &[&str], wanted: Option<&str>, noun: &str) -> Result<usize> {
    let found = match wanted {
        Some(wanted) => names.iter().position(|&name| name == wanted),
        None => (names.len() == 1).then_some(0),
    };
    if let Some(position) = found {
        return Ok(position);
    }
    ensure!(!names.is_empty(), "it holds no {noun}s");
    let problem = match wanted {
        Some(_) => format!("no such {noun}"),
        None => format!("add `:{}` to its name", noun.to_uppercase()),
    };
    let listed: Vec<_> = names.iter().take(NAMES_TO_LIST).map(|name| printable(name)).collect();
    let more =
        if names.len() > NAMES_TO_LIST { ", ... `warpwright info` lists them all" } else { "" };
    bail!("{problem}. It holds {}: {}{more}", names.len(), listed.join(", "))
}

/// Text from a file, with its control characters escaped, so that it stays on one line of a terminal.
pub fn printable(text: &str) -> String {
    let escape = |c: char| if c.is_control() { c.escape_debug().to_string() } else { c.into() };
    text.chars().map(escape).collect()
}
