//! Seeded fuzzing of the readers. `WARPWRIGHT_TEST_MUTATIONS` sets the number of files that it tries.

use super::{Stream, list_stream, npy, open_stream, tensors};
use crate::array::Dtype;
use fastrand::Rng;
use std::io::{self, Cursor, Read, Write};
use warpwright::dynamic::ElementType;
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

/// Pieces of the two grammars, and numbers at the limits of integer types.
const TOKENS: &str = "( ) [ ] { } , : ' \" ''' \\ \\x \\u \\7 \\\n # \n - + L r u b _ . 0 1 0x < > | V2 f \u{e9} \
    True None null 4294967296 9223372036854775807 18446744073709551615 999999999999999999999999999999999999999999";

const NPY_HEADERS: [&str; 4] = [
    "{'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }",
    "{u\"shape\": (+0x2L, (3)), # Rows.\n 'fortran_' r'order': True, '''descr''': ('\\x3ei\\62', (1,))}",
    "{'descr': [('a', '<f4', (2,)), ((None, '\\u00e9'), [('b', '|u1')])], 'fortran_order': False, 'shape': ()}",
    "{'descr': '(1,)float64', 'fortran_order': True, 'shape': (1000000000000, 0)}",
];
const TENSORS_HEADER: &str = r#"{"__metadata__":{"k":"v"},"a":{"dtype":"F32","shape":[2,3],"data_offsets":[0,24]},
    "b":{"dtype":"F4","shape":[80],"data_offsets":[24,64]}}"#;
const DATA: [u8; 64] = [7; 64];

/// Replaces a few short runs of `original`, each with nothing, a byte, a token or many of one token.
fn mutate(random: &mut Rng, original: &[u8]) -> Vec<u8> {
    let (mut bytes, tokens) = (original.to_vec(), TOKENS.split(' ').collect::<Vec<_>>());
    for _ in 0..=random.usize(..3) {
        let start = random.usize(..bytes.len() + 1);
        let end = bytes.len().min(start + random.usize(..3));
        let token = tokens[random.usize(..tokens.len())].as_bytes();
        let replacement = match random.usize(..8) {
            0 => Vec::new(),
            1 | 2 => vec![random.usize(..256) as u8; end - start],
            3 => token.repeat(random.usize(..400)),
            _ => token.to_vec(),
        };
        bytes.splice(start..end, replacement);
    }
    bytes
}

fn pipe(bytes: &[u8]) -> Stream {
    Stream::Pipe(Box::new(Cursor::new(bytes.to_vec())))
}

fn npy_file(major: u8, header: &[u8]) -> Vec<u8> {
    [npy::MAGIC, &[major, 0], &(header.len() as u32).to_le_bytes(), header, &DATA].concat()
}

fn tensors_file(header: &[u8]) -> Vec<u8> {
    [&(header.len() as u64).to_le_bytes()[..], header, &DATA].concat()
}

fn npz_file(member: &[u8]) -> Vec<u8> {
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    archive.start_file("a.npy", SimpleFileOptions::default()).unwrap();
    archive.write_all(member).unwrap();
    archive.finish().unwrap().into_inner()
}

/// Whether `file` can be read. If it can, it must list the shape that it opens with.
fn is_read(file: &[u8], name: Option<&str>) -> bool {
    let listing = list_stream(pipe(file));
    let Ok(mut stored) = open_stream(pipe(file), name) else { return false };
    assert!(listing.unwrap().iter().any(|listed| listed.header.shape == stored.header.shape));
    stored.header.data_len().unwrap();
    io::copy(&mut stored.data, &mut io::sink()).is_ok()
}

#[test]
fn a_mutated_file_is_read_or_refused_and_never_panics() {
    let rounds = std::env::var("WARPWRIGHT_TEST_MUTATIONS").map_or(20_000, |n| n.parse().unwrap());
    let originals = NPY_HEADERS.map(|header| npy_file(2, header.as_bytes()));
    let (archive, tensors) = (npz_file(&originals[0]), tensors_file(TENSORS_HEADER.as_bytes()));
    assert!(originals.iter().all(|file| is_read(file, None)));
    assert!(is_read(&archive, None) && is_read(&tensors, Some("a")));

    let (mut random, mut accepted) = (Rng::with_seed(1), 0);
    for _ in 0..rounds {
        let which = random.usize(..NPY_HEADERS.len());
        // Most mutations go inside a header of the right length, so that they reach its parser.
        let (file, name) = match random.usize(..32) {
            0 => (mutate(&mut random, &archive), None),
            1 | 2 => (mutate(&mut random, &tensors), Some("a")),
            3 | 4 => (mutate(&mut random, &originals[which]), None),
            5..12 => (tensors_file(&mutate(&mut random, TENSORS_HEADER.as_bytes())), Some("a")),
            other => (
                npy_file(2 + other as u8 % 2, &mutate(&mut random, NPY_HEADERS[which].as_bytes())),
                None,
            ),
        };
        let outcome = std::panic::catch_unwind(|| is_read(&file, name));
        accepted += usize::from(outcome.unwrap_or_else(|_| panic!("on {}", file.escape_ascii())));
    }
    assert!(0 < accepted && accepted < rounds / 2, "{accepted} of {rounds} were read");
}

#[test]
fn a_written_header_reads_back() {
    let mut random = Rng::with_seed(2);
    for _ in 0..500 {
        let dtype = [
            Dtype::Bool,
            Dtype::Number(ElementType::I16),
            Dtype::Number(ElementType::U32),
            Dtype::Number(ElementType::F64),
        ][random.usize(..4)];
        let shape: Vec<_> = (0..random.usize(..65))
            .map(|axis| random.usize(..if axis < 4 { 9999 } else { 2 }))
            .collect();
        for file in [npy::header(dtype, &shape), tensors::header("\"a\"", dtype, &shape)] {
            let mut stored =
                open_stream(pipe(&[&file.unwrap()[..], &DATA].concat()), None).unwrap();
            assert_eq!((stored.header.dtype.ok(), &stored.header.shape), (Some(dtype), &shape));
            let mut data = Vec::new();
            stored.data.read_to_end(&mut data).unwrap();
            let len = shape.iter().product::<usize>() * dtype.size();
            assert_eq!(data, DATA[..len.min(DATA.len())]);
        }
    }
}
