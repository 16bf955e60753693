//! Cuts the text of an LLVM module into its items, and finds where each names another.
//!
//! This is no full parser. It relies on how LLVM prints: an item starts at the start of a line, and only a
//! function's definition has more than one line.

use std::collections::HashMap;

/// A function, variable, type, group of attributes or node of metadata, or a line such as the target's.
pub struct Item<'a> {
    /// The name by which other items refer to it, such as `@f`, `%T`, `#3` or `!7`.
    pub name: Option<&'a str>,
    pub text: &'a str,
    /// Its text, without comments and source positions.
    pub pieces: Vec<Piece<'a>>,
}

/// A part of an item's text.
pub enum Piece<'a> {
    Text(&'a str),
    /// The name of the item with this index.
    Name(usize),
}

/// The position in Rust source that an `asm!` has, for error messages alone.
const SOURCE_POSITION: &str = ", !srcloc !";

pub fn items(ir: &str) -> Vec<Item<'_>> {
    let texts = item_texts(ir);
    let indices = texts.iter().enumerate().filter_map(|(index, text)| Some((name(text)?, index)));
    let indices: HashMap<_, _> = indices.collect();
    let item = |text| Item { name: name(text), text, pieces: pieces(text, &indices) };
    texts.iter().copied().map(item).collect()
}

fn item_texts(mut ir: &str) -> Vec<&str> {
    let mut texts = Vec::new();
    while !ir.is_empty() {
        let ending = if ir.starts_with("define ") { "\n}\n" } else { "\n" };
        let (text, rest) = ir.split_at(ir.find(ending).map_or(ir.len(), |at| at + ending.len()));
        // The source's file name holds a hash of the crate's folder.
        if !text.starts_with([';', '\n']) && !text.starts_with("source_filename") {
            texts.push(text);
        }
        ir = rest;
    }
    texts
}

/// The name that an item defines. Metadata such as `!llvm.ident` has none, since no item refers to it.
fn name(item: &str) -> Option<&str> {
    let start = match item.as_bytes() {
        [b'@' | b'%', ..] | [b'!', b'0'..=b'9', ..] => 0,
        _ if item.starts_with("define ") || item.starts_with("declare ") => item.find('@')?,
        _ if item.starts_with("attributes ") => item.find('#')?,
        _ => return None,
    };
    Some(&item[start..end_of_name(item, start + 1)])
}

fn pieces<'a>(text: &'a str, indices: &HashMap<&str, usize>) -> Vec<Piece<'a>> {
    let mut pieces = Vec::new();
    // The text before `taken` is in `pieces` already.
    let (mut taken, mut at) = (0, 0);
    while let Some(byte) = text.as_bytes().get(at) {
        let (end, replacement) = match byte {
            b';' => (text[at..].find('\n').map_or(text.len(), |length| at + length), None),
            b',' if text[at..].starts_with(SOURCE_POSITION) => {
                (end_of_name(text, at + SOURCE_POSITION.len()), None)
            }
            b'@' | b'%' | b'#' | b'!' => {
                let end = end_of_name(text, at + 1);
                let Some(&index) = indices.get(&text[at..end]) else {
                    at = end;
                    continue;
                };
                (end, Some(Piece::Name(index)))
            }
            b'"' => {
                at = end_of_name(text, at);
                continue;
            }
            _ => {
                at += 1;
                continue;
            }
        };
        pieces.push(Piece::Text(&text[taken..at]));
        pieces.extend(replacement);
        (taken, at) = (end, end);
    }
    pieces.push(Piece::Text(&text[taken..]));
    pieces
}

/// Where the word or the quoted string at `start` ends. LLVM writes a quote within a string as `\22`.
fn end_of_name(text: &str, start: usize) -> usize {
    let is_in_word =
        |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b'$' | b'-');
    let length = match text[start..].strip_prefix('"') {
        Some(string) => string.find('"').map(|length| length + 2),
        None => text[start..].bytes().position(|byte| !is_in_word(byte)),
    };
    length.map_or(text.len(), |length| start + length)
}
