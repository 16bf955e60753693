//! The header of a .safetensors file.

use super::{Array, Dtype, checked_len};
use anyhow::{Context, Result, bail};
use safetensors::SafeTensors;
use std::fs::File;
use std::io::{Seek, SeekFrom};
use std::path::Path;

const EXTENSION: &str = ".safetensors";
const NAMES_TO_LIST: usize = 20;

/// The file and the tensor in `FILE.safetensors:TENSOR`, or the file alone in `FILE.safetensors`.
pub fn split(argument: &Path) -> Option<(&Path, Option<&str>)> {
    let text = argument.to_str()?;
    match text.find(&format!("{EXTENSION}:")) {
        Some(at) => {
            let (path, tensor) = text.split_at(at + EXTENSION.len());
            Some((Path::new(path), Some(&tensor[1..])))
        }
        None => text.ends_with(EXTENSION).then_some((argument, None)),
    }
}

pub fn open(name: String, path: &Path, tensor: Option<&str>) -> Result<Array> {
    let mut file = File::open(path)?;
    // SAFETY: it is only read, and only while the header is parsed.
    let bytes = unsafe { memmap2::Mmap::map(&file) }?;
    let (header_len, metadata) =
        SafeTensors::read_metadata(&bytes).context("it is not a whole .safetensors file")?;
    let Some(info) = tensor.and_then(|tensor| metadata.info(tensor)) else {
        let mut names = metadata.offset_keys();
        names.sort();
        let more = if names.len() > NAMES_TO_LIST { ", ..." } else { "" };
        let list = names[..names.len().min(NAMES_TO_LIST)].join(", ");
        let problem = if tensor.is_some() { "no such tensor" } else { "add `:TENSOR` to its name" };
        bail!("{problem}. It holds {}: {list}{more}", names.len());
    };
    let (dtype, shape) = (element_type(info.dtype)?, info.shape.clone());
    checked_len(&shape)?;
    file.seek(SeekFrom::Start((size_of::<u64>() + header_len + info.data_offsets.0) as u64))?;
    Ok(Array { name, dtype, shape, is_big_endian: false, is_fortran_order: false, file })
}

fn element_type(dtype: safetensors::Dtype) -> Result<Dtype> {
    use safetensors::Dtype::*;
    use warpwright_kernels::element::Kind;
    let size = dtype.bitsize() / 8;
    Ok(match dtype {
        BOOL => Dtype::Bool,
        U8 | U16 | U32 | U64 => Dtype::Number(Kind::Unsigned, size),
        I8 | I16 | I32 | I64 => Dtype::Number(Kind::Signed, size),
        F16 | F32 | F64 => Dtype::Number(Kind::Float, size),
        BF16 => Dtype::BrainFloat,
        other => bail!("its dtype is {other}, which is not supported. Save it as F16, BF16 or F32"),
    })
}
