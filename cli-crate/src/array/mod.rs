//! Arrays in files.

mod dtype;
mod elements;
mod npy;
mod output;
mod tensors;

pub use dtype::Dtype;
pub(crate) use dtype::with_type;
pub use output::Output;

use anyhow::{Context, Result, ensure};
use std::fs::File;
use std::path::Path;
use warpwright::Rows;

/// An array whose header has been read.
pub struct Array {
    /// The argument that named it.
    pub name: String,
    pub dtype: Dtype,
    pub shape: Vec<usize>,
    is_big_endian: bool,
    is_fortran_order: bool,
    /// At the first element.
    file: File,
}

impl Array {
    /// Opens `FILE.npy` or `FILE.safetensors:TENSOR`.
    pub fn open(argument: &Path) -> Result<Self> {
        let name = argument.display().to_string();
        let array = match tensors::split(argument) {
            Some((path, tensor)) => tensors::open(name.clone(), path, tensor),
            None => npy::open(name.clone(), argument),
        };
        array.with_context(|| format!("cannot read {name}"))
    }

    pub fn len(&self) -> usize {
        self.shape.iter().product()
    }

    /// The rows along the last axis, or else the whole array as one row. The shape is that of a result
    /// with an element for each.
    pub fn rows(&self, along_last_axis: bool) -> Result<(Rows, Vec<usize>)> {
        if !along_last_axis {
            return Ok((Rows::new(1, self.len()), vec![self.len()]));
        }
        let last = self.shape.split_last();
        let (&width, others) =
            last.with_context(|| format!("{} is a scalar, and has no axis", self.name))?;
        Ok((Rows::new(others.iter().product(), width), self.shape.clone()))
    }
}

/// The number of elements in `shape`, if they and their bytes can be counted.
pub fn checked_len(shape: &[usize]) -> Result<usize> {
    let limit =
        shape.iter().try_fold(size_of::<u64>(), |bytes, &extent| bytes.checked_mul(extent.max(1)));
    ensure!(limit.is_some(), "the shape {shape:?} is too large");
    Ok(shape.iter().product())
}

/// The shape that NumPy's broadcasting gives two arrays.
pub fn broadcast(a: &[usize], b: &[usize]) -> Result<Vec<usize>> {
    let rank = a.len().max(b.len());
    let extent = |shape: &[usize], axis: usize| {
        (axis + shape.len()).checked_sub(rank).map_or(1, |i| shape[i])
    };
    let common = |axis| match (extent(a, axis), extent(b, axis)) {
        (1, other) | (other, 1) => Some(other),
        (a, b) => (a == b).then_some(a),
    };
    let shape: Option<Vec<_>> = (0..rank).map(common).collect();
    let shape = shape.with_context(|| format!("the shapes {a:?} and {b:?} do not broadcast"))?;
    checked_len(&shape).map(|_| shape)
}
