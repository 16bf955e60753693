//! Safetensors: the 64-bit length of a header, that header in JSON, and each tensor's elements in turn.
//!
//! The `safetensors` crate needs the whole file in memory or mapped, and refuses all of it for one
//! type that it does not know. Reading the JSON here serves pipes too, and every other tensor.

use super::{
    Header, Listed, Stored, Stream, UnsupportedType, check_whole, choose, printable,
    read_header_bytes,
};
use crate::array::Dtype;
use anyhow::{Context, Result, ensure};
use serde_json::{Map, Value, json};
use std::io::Read;
use std::ops::Range;
use warpwright::dynamic::ElementType;

/// The format's own limit on the bytes in a header.
const MAX_HEADER_LEN: u64 = 100_000_000;
/// The one key of a header that is not a tensor's name.
const METADATA: &str = "__metadata__";

const TYPES: [(&str, Dtype); 13] = [
    ("BOOL", Dtype::Bool),
    ("U8", Dtype::Number(ElementType::U8)),
    ("U16", Dtype::Number(ElementType::U16)),
    ("U32", Dtype::Number(ElementType::U32)),
    ("U64", Dtype::Number(ElementType::U64)),
    ("I8", Dtype::Number(ElementType::I8)),
    ("I16", Dtype::Number(ElementType::I16)),
    ("I32", Dtype::Number(ElementType::I32)),
    ("I64", Dtype::Number(ElementType::I64)),
    ("F16", Dtype::Number(ElementType::F16)),
    ("BF16", Dtype::Number(ElementType::Bf16)),
    ("F32", Dtype::Number(ElementType::F32)),
    ("F64", Dtype::Number(ElementType::F64)),
];

struct Tensor {
    name: String,
    header: Header,
    /// Where its elements lie, counted from the end of the file's header.
    bytes: Range<u64>,
}

pub fn open(mut stream: Stream, name: Option<&str>) -> Result<Stored> {
    let (mut tensors, data_len) = read_tensors(&mut stream)?;
    let names: Vec<_> = tensors.iter().map(|tensor| &tensor.name[..]).collect();
    let position = choose(&names, name, "tensor")?;
    let Tensor { header, bytes, .. } = tensors.swap_remove(position);
    stream.skip(bytes.start)?;
    // A pipe is read past the other tensors too, so that the program that writes it can finish.
    let end = if matches!(stream, Stream::Pipe(_)) { data_len } else { bytes.end };
    Ok(Stored { header, data: Box::new(stream.take(end - bytes.start)) })
}

pub fn list(mut stream: Stream) -> Result<Vec<Listed>> {
    let listed = |Tensor { name, header, .. }| Listed { name: Some(name), header };
    Ok(read_tensors(&mut stream)?.0.into_iter().map(listed).collect())
}

/// Reads the header. Gives the tensors in order of name, and the bytes that they take together.
fn read_tensors(stream: &mut Stream) -> Result<(Vec<Tensor>, u64)> {
    let mut len = [0; size_of::<u64>()];
    stream.read_exact(&mut len)?;
    let json = read_header_bytes(&mut *stream, u64::from_le_bytes(len), MAX_HEADER_LEN)?;
    let (tensors, data_len) = parse_header(&json).context("its header is damaged")?;
    if let Some(present) = stream.remaining()? {
        check_whole(present, data_len)?;
        ensure!(
            present == data_len,
            "it is damaged: it has {present} bytes of data for tensors of {data_len}"
        );
    }
    Ok((tensors, data_len))
}

fn parse_header(json: &[u8]) -> Result<(Vec<Tensor>, u64)> {
    let entries: Map<String, Value> = serde_json::from_slice(json)?;
    let parse = |(name, entry): (&String, _)| {
        parse_tensor(name, entry).with_context(|| format!("in the tensor {}", printable(name)))
    };
    let tensors: Vec<_> =
        entries.iter().filter(|(name, _)| *name != METADATA).map(parse).collect::<Result<_>>()?;

    let mut ranges: Vec<_> = tensors.iter().map(|tensor| &tensor.bytes).collect();
    ranges.sort_by_key(|range| (range.start, range.end));
    let data_len =
        ranges.iter().try_fold(0, |end, range| (range.start == end).then_some(range.end));
    let data_len = data_len.context("its tensors overlap, or leave a gap")?;
    Ok((tensors, data_len))
}

fn parse_tensor(name: &str, entry: &Value) -> Result<Tensor> {
    let dtype = element_type(entry["dtype"].as_str().context("`dtype` is not a string")?);
    let shape = serde_json::from_value(entry["shape"].clone()).context("in `shape`")?;
    let [start, end]: [u64; 2] =
        serde_json::from_value(entry["data_offsets"].clone()).context("in `data_offsets`")?;
    let header = Header { dtype, shape, is_big_endian: false, is_fortran_order: false };
    let needed = header.data_len()?;
    let fits = start <= end && needed.is_none_or(|needed| needed == end - start);
    ensure!(fits, "its offsets do not match its shape");
    Ok(Tensor { name: name.into(), header, bytes: start..end })
}

fn element_type(name: &str) -> Result<Dtype, UnsupportedType> {
    let known = TYPES.iter().find(|(known, _)| *known == name);
    known.map(|&(_, dtype)| dtype).ok_or_else(|| {
        let name = printable(name);
        let explanation =
            format!("its dtype is {name}, which is not supported. Save it as F16, BF16 or F32");
        UnsupportedType { name, explanation }
    })
}

/// All that comes before the elements, in a file of one tensor.
pub fn header(name: &str, dtype: Dtype, shape: &[usize]) -> Result<Vec<u8>> {
    ensure!(name != METADATA, "a tensor cannot be named {METADATA}");
    let (spelling, _) =
        TYPES.iter().find(|(_, known)| *known == dtype).expect("every type is listed");
    let end = shape.iter().product::<usize>() * dtype.size();
    let entry = json!({ name: { "dtype": spelling, "shape": shape, "data_offsets": [0, end] } });
    let mut json = serde_json::to_vec(&entry)?;
    // Readers that map the file need the elements aligned.
    json.resize(json.len().next_multiple_of(size_of::<u64>()), b' ');
    Ok([&(json.len() as u64).to_le_bytes()[..], &json].concat())
}
