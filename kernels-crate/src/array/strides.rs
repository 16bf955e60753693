//! Where the elements of an array lie in its buffer.

use super::Shape;

/// Element `(o, a, i)` of a [`Shape`] lies at `first + o * outer + a * along + i * inner`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct Strides {
    /// The place of the first element. It is 0 unless a stride is negative.
    pub first: usize,
    /// The step on the outer axis.
    pub outer: isize,
    /// The step from one element of a segment to the next.
    pub along: isize,
    /// The step on the inner axis.
    pub inner: isize,
}

impl Strides {
    /// No gaps, with the inner axis varying fastest. Every result has these strides.
    #[inline(always)]
    pub fn dense(shape: Shape) -> Self {
        let outer = shape.along.wrapping_mul(shape.inner) as isize;
        Self { first: 0, outer, along: shape.inner as isize, inner: 1 }
    }

    /// No gaps, with each segment as a row.
    pub fn by_rows(shape: Shape) -> Self {
        Self { along: 1, inner: shape.along as isize, ..Self::dense(shape) }
    }
}
