//! `info`: what a file holds.

use super::say;
use crate::array::shape_as_tuple;
use crate::format::{self, Listed, Location, printable};
use anyhow::{Context, Result};
use std::path::Path;

/// One array's line.
struct Line {
    /// It ends in the gap before the next column, unless the array has no name.
    name: String,
    dtype: String,
    shape: String,
}

pub fn info(file: &Path) -> Result<()> {
    let arrays = format::list(&Location::of_input(file));
    let arrays = arrays.with_context(|| format!("cannot read {}", file.display()))?;
    let describe = |Listed { name, header }| Line {
        name: name.map_or(String::new(), |name| printable(&name) + "  "),
        dtype: header.dtype.map_or_else(|unsupported| unsupported.name, |dtype| dtype.to_string()),
        shape: shape_as_tuple(&header.shape),
    };
    let lines: Vec<_> = arrays.into_iter().map(describe).collect();
    let name_width = column_width(lines.iter().map(|line| &line.name));
    let dtype_width = column_width(lines.iter().map(|line| &line.dtype));
    for Line { name, dtype, shape } in lines {
        say!("{name:name_width$}{dtype:dtype_width$}  {shape}")?;
    }
    Ok(())
}

/// The width of the longest of `cells`, but for any that are too long to line up with.
fn column_width<'a>(cells: impl Iterator<Item = &'a String>) -> usize {
    cells.map(|cell| cell.chars().count()).filter(|&width| width <= 100).max().unwrap_or(0)
}
