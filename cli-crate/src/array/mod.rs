//! Arrays in files.

mod dtype;
mod elements;
mod output;
mod shape;

pub use dtype::Dtype;
pub use output::Output;
pub use shape::{broadcast, checked_len, shape_as_tuple};

use crate::format::{self, Header, Location, Stored};
use anyhow::{Context, Result, anyhow, ensure};
use std::io::Read;
use std::path::Path;
use warpwright::Backend;
use warpwright::dynamic::Along;

/// An array whose header has been read.
pub struct Array {
    /// The argument that named it.
    pub name: String,
    pub dtype: Dtype,
    pub shape: Vec<usize>,
    is_big_endian: bool,
    is_fortran_order: bool,
    /// At the next element.
    data: Box<dyn Read>,
    /// The bytes of the elements that have not been read yet.
    unread: usize,
}

impl Array {
    /// Opens the array that `argument` [locates](Location::of_input).
    pub fn open(argument: &Path) -> Result<Self> {
        let name = argument.display().to_string();
        let failure = || format!("cannot read {name}");
        let Stored { header, data } =
            format::open(&Location::of_input(argument)).with_context(failure)?;
        let Header { dtype, shape, is_big_endian, is_fortran_order } = header;
        let dtype =
            dtype.map_err(|unsupported| anyhow!(unsupported.explanation).context(failure()))?;
        let unread = checked_len(&shape, dtype)? * dtype.size();
        Ok(Self { name, dtype, shape, is_big_endian, is_fortran_order, data, unread })
    }

    /// Opens two arrays, to be read side by side.
    pub fn open_both(a: &Path, b: &Path) -> Result<(Self, Self)> {
        let is_same_pipe = Location::of_input(a).is_same_pipe(&Location::of_input(b));
        ensure!(
            !is_same_pipe,
            "standard input, or any one pipe, can be only one of the two inputs"
        );
        Ok((Self::open(a)?, Self::open(b)?))
    }

    pub fn len(&self) -> usize {
        self.shape.iter().product()
    }

    /// An empty array may still have 10^12 rows, or rows that long. No device should be given those.
    pub fn is_empty(&self) -> bool {
        self.shape.contains(&0)
    }

    /// The number of an axis that may be counted from the end, as in NumPy.
    pub fn axis(&self, given: isize) -> Result<usize> {
        let (name, rank) = (&self.name, self.shape.len());
        ensure!(rank > 0, "{name} is a scalar, and has no axis");
        let axis = if given < 0 { rank.checked_add_signed(given) } else { Some(given as usize) };
        let axis = axis.filter(|&axis| axis < rank);
        axis.with_context(|| {
            format!("{name} has no axis {given}: its axes are 0 to {}, or -{rank} to -1", rank - 1)
        })
    }

    /// The lines along an axis, or else the whole array.
    pub fn along<B: Backend>(&self, axis: Option<isize>) -> Result<Along<'static, B>> {
        axis.map_or(Ok(Along::All), |axis| Ok(Along::Axis(self.axis(axis)?)))
    }
}
