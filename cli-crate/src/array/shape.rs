//! Shapes: their limits, their broadcasting, and how they are written.

use super::Dtype;
use anyhow::{Context, Result, ensure};

/// The number of elements in `shape`, if NumPy could have such an array of `dtype`.
///
/// An extent of zero counts as one here, as it does in NumPy. So no product of extents can overflow.
pub fn checked_len(shape: &[usize], dtype: Dtype) -> Result<usize> {
    let bytes =
        shape.iter().try_fold(dtype.size(), |bytes, &extent| bytes.checked_mul(extent.max(1)));
    ensure!(
        bytes.is_some_and(|bytes| bytes <= isize::MAX as usize),
        "the shape {shape:?} is too large"
    );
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
    shape.with_context(|| format!("the shapes {a:?} and {b:?} do not broadcast"))
}

/// The shape as Python writes it: `()`, `(3,)` or `(3, 4)`.
pub fn shape_as_tuple(shape: &[usize]) -> String {
    let extents: Vec<_> = shape.iter().map(usize::to_string).collect();
    format!("({}{})", extents.join(", "), if shape.len() == 1 { "," } else { "" })
}
