//! NumPy's .npy: a magic string, a version, the length of a header, that header, and the elements.

use super::descr::{self, Descr};
use super::literal::{self, Literal};
use super::{Header, Stored, Stream, check_whole, read_header_bytes};
use crate::array::Dtype;
use anyhow::{Context, Result, bail, ensure};
use std::io::Read;

pub const MAGIC: &[u8] = b"\x93NUMPY";

/// The most bytes in a header. NumPy stops at 10,000 characters, unless it is told to trust the file.
const MAX_HEADER_LEN: u64 = 1 << 20;
/// The elements start at a multiple of this many bytes, in the files that we write.
const ALIGNMENT: usize = 64;

pub fn open(mut stream: Stream) -> Result<Stored> {
    let header = read_header(&mut stream)?;
    let needed = header.data_len()?.unwrap_or(0);
    stream.remaining()?.map_or(Ok(()), |present| check_whole(present, needed))?;
    // As NumPy does, leave alone what follows the array. A pipe need not even be closed.
    Ok(Stored { header, data: Box::new(stream.take(needed)) })
}

/// Reads up to the first element, from the start of a file that begins with [`MAGIC`].
pub fn read_header(mut reader: impl Read) -> Result<Header> {
    let mut read = |len| read_header_bytes(&mut reader, len, MAX_HEADER_LEN);
    let start = read(MAGIC.len() as u64 + 2)?;
    let (major, minor) = (start[MAGIC.len()], start[MAGIC.len() + 1]);
    ensure!(
        matches!((major, minor), (1..=3, 0)),
        "it has version {major}.{minor} of the .npy format, and only 1.0, 2.0 and 3.0 are supported"
    );
    let len = read(if major == 1 { 2 } else { 4 })?;
    let bytes = read(len.iter().rev().fold(0, |len, &byte| len << 8 | u64::from(byte)))?;
    // Before version 3 the text is Latin-1, whose bytes are the first 256 characters of Unicode.
    let text = match major {
        3 => String::from_utf8_lossy(&bytes).into_owned(),
        _ => bytes.into_iter().map(char::from).collect(),
    };
    parse_header(&text).context("its header is damaged")
}

fn parse_header(text: &str) -> Result<Header> {
    const KEYS: [&str; 3] = ["descr", "fortran_order", "shape"];
    let Literal::Dictionary(entries) = literal::parse(text)? else {
        bail!("it is not a dictionary")
    };
    let is_key = |key: &Literal, name: &str| matches!(key, Literal::Text(text) if text == name);
    // An unknown key might change what the data means.
    let are_known = entries.iter().all(|(key, _)| KEYS.iter().any(|name| is_key(key, name)));
    ensure!(are_known, "it has a key other than {}", KEYS.join(", "));
    // In Python, the last of equal keys wins.
    let [descr, fortran_order, shape] = KEYS.map(|name| {
        let entry = entries.iter().rfind(|(key, _)| is_key(key, name));
        entry.map(|(_, value)| value).with_context(|| format!("it has no `{name}`"))
    });

    let Descr { dtype, is_big_endian } = Descr::parse(descr?).context("`descr` is not a type")?;
    let &Literal::Bool(is_fortran_order) = fortran_order? else {
        bail!("`fortran_order` is neither True nor False")
    };
    let Literal::Tuple(extents) = shape? else { bail!("`shape` is not a tuple") };
    let extent = |extent: &Literal| match *extent {
        Literal::Integer(extent @ 0..) => {
            usize::try_from(extent).ok().context("an extent is too large")
        }
        _ => bail!("an extent is negative, or is not an integer"),
    };
    let shape = extents.iter().map(extent).collect::<Result<_>>()?;
    Ok(Header { dtype, shape, is_big_endian, is_fortran_order })
}

/// All that comes before the elements of a little-endian array in C order.
pub fn header(dtype: Dtype, shape: &[usize]) -> Result<Vec<u8>> {
    let descr = descr::spell(dtype).with_context(|| format!("a .npy file cannot hold {dtype}"))?;
    let shape = crate::array::shape_as_tuple(shape);
    let text = format!("{{'descr': '{descr}', 'fortran_order': False, 'shape': {shape}, }}");
    let start = [MAGIC, &[1, 0]].concat();
    let before_text = start.len() + size_of::<u16>();
    let len = (before_text + text.len() + 1).next_multiple_of(ALIGNMENT) - before_text;
    let text = format!("{text:width$}\n", width = len - 1);
    Ok([&start[..], &u16::try_from(len)?.to_le_bytes(), text.as_bytes()].concat())
}
