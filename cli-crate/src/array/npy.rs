//! The header of a .npy file.

use super::{Array, Dtype, checked_len};
use anyhow::{Context, Result, bail, ensure};
use npyz::{DType, Endianness, NpyHeader, Order, TypeChar, WriterBuilder};
use std::fs::File;
use std::io::{Read, Seek, Write};
use std::path::Path;
use warpwright_kernels::element::Kind;

const MAGIC: &[u8] = b"\x93NUMPY";

pub fn open(name: String, path: &Path) -> Result<Array> {
    let mut file = File::open(path)?;
    let mut start = Vec::new();
    (&file).take(MAGIC.len() as u64).read_to_end(&mut start)?;
    ensure!(!start.is_empty(), "the file is empty");
    ensure!(
        !start.starts_with(b"PK"),
        "it is a zip archive, such as .npz. Unzip it, and name one array"
    );
    ensure!(start == MAGIC, "it is not a .npy file");
    let header = NpyHeader::from_reader(MAGIC.chain(&file)).context("its header is damaged")?;

    let (dtype, is_big_endian) = element_type(&header.dtype())?;
    let shape: Vec<_> = header.shape().iter().map(|&extent| extent as usize).collect();
    let (needed, metadata) = ((checked_len(&shape)? * dtype.size()) as u64, file.metadata()?);
    if metadata.is_file() {
        let present = metadata.len().saturating_sub(file.stream_position()?);
        ensure!(present >= needed, "it is truncated: it has {present} of {needed} bytes of data");
    }
    Ok(Array {
        name,
        dtype,
        shape,
        is_big_endian,
        is_fortran_order: header.order() == Order::Fortran,
        file,
    })
}

fn element_type(dtype: &DType) -> Result<(Dtype, bool)> {
    const SUPPORTED: &str = "Save it as bool, an integer type, float16, float32 or float64";
    let DType::Plain(plain) = dtype else { bail!("it is a structured array. {SUPPORTED}") };
    let dtype = match (plain.type_char(), plain.num_bytes().unwrap_or_default()) {
        (TypeChar::Bool, 1) => Dtype::Bool,
        (TypeChar::Uint, size @ (1 | 2 | 4 | 8)) => Dtype::Number(Kind::Unsigned, size),
        (TypeChar::Int, size @ (1 | 2 | 4 | 8)) => Dtype::Number(Kind::Signed, size),
        (TypeChar::Float, size @ (2 | 4 | 8)) => Dtype::Number(Kind::Float, size),
        (other, _) => {
            let elements = match other {
                TypeChar::Float => "long doubles",
                TypeChar::Complex => "complex numbers",
                TypeChar::ByteStr | TypeChar::UnicodeStr => "strings",
                TypeChar::DateTime | TypeChar::TimeDelta => "dates or durations",
                TypeChar::Object => "pickled objects",
                _ => "raw bytes",
            };
            bail!("it holds {elements} (dtype {plain}), which are not supported. {SUPPORTED}")
        }
    };
    Ok((dtype, plain.endianness() == Endianness::Big))
}

/// The header of a little-endian array in C order.
pub fn write_header(file: impl Write, dtype: Dtype, shape: &[usize]) -> Result<()> {
    let order = if dtype.size() == 1 { '|' } else { '<' };
    let kind = match dtype {
        Dtype::Bool => 'b',
        Dtype::Number(Kind::Unsigned, _) => 'u',
        Dtype::Number(Kind::Signed, _) => 'i',
        Dtype::Number(Kind::Float, _) => 'f',
        Dtype::BrainFloat => bail!("a .npy file cannot hold bfloat16"),
    };
    let dtype = DType::Plain(format!("{order}{kind}{}", dtype.size()).parse()?);
    let shape: Vec<_> = shape.iter().map(|&extent| extent as u64).collect();
    npyz::WriteOptions::new_header_only()
        .dtype(dtype)
        .shape(&shape)
        .writer(file)
        .write_header_only()?;
    Ok(())
}
