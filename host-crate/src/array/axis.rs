//! One axis of an array that has any number of them.

use crate::{Error, Result};
use warpwright_kernels::array::{Shape, Strides};

/// One axis of an array. A primitive [`within`](crate::op::Sum::within) it works apart on each line of elements that
/// runs along it, and gives the bits that it would give for that line as a row.
///
/// The axes before it count as one *outer* axis, and those after it as one *inner* axis. A result has the same three
/// axes, with no gaps and with the inner one varying fastest. A reduction drops the middle axis, a top-k cuts it
/// to `k`, and a histogram has its bins there. Only a search differs: its queries and results lie share after share.
///
/// ```
/// # use warpwright::{Axis, op};
/// # let device = warpwright::Cpu::new();
/// let (matrix, columns) = ([1, 2, 3, 4, 5, 6], Axis::new(&[2, 3], 0)?);
/// assert_eq!(device.download(&device.reduce(&matrix, op::Sum.within(columns))?)?, [5, 7, 9]);
/// assert_eq!(device.download(&device.inclusive_scan(&matrix, op::Sum.within(columns))?)?, [1, 2, 3, 5, 7, 9]);
/// # Ok::<(), warpwright::Error>(())
/// ```
///
/// # Errors
/// A primitive that is given an axis can also return these:
///
/// - [`Error::LengthMismatch`] unless the input has the elements of the shape, or [`Error::StridesOutOfRange`] if
///   strides reach beyond it.
/// - [`Error::TakesNoCount`] if the input has a count, unless the axis is the last one of an array with no gaps.
/// - [`Error::OverlapsItself`] if it works in place, and elements may share a place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Axis {
    /// The lengths of the outer axis, this one and the inner axis.
    lengths: [usize; 3],
    strides: Option<[isize; 3]>,
}

impl Axis {
    /// Axis number `axis` of an array of this `shape`, which has no gaps and whose last axis varies fastest.
    ///
    /// # Errors
    /// [`Error::NoSuchAxis`] if the shape has too few axes, and [`Error::ShapeTooLarge`] if no buffer could hold it.
    pub fn new(shape: &[usize], axis: usize) -> Result<Self> {
        let &along = shape.get(axis).ok_or(Error::NoSuchAxis { axis, rank: shape.len() })?;
        // An empty axis is passed over, since the others still give the number of results.
        let elements = shape
            .iter()
            .try_fold(1isize, |product, &len| product.checked_mul(len.max(1).try_into().ok()?));
        elements.ok_or_else(|| Error::ShapeTooLarge { shape: shape.to_vec() })?;
        let lengths = [shape[..axis].iter().product(), along, shape[axis + 1..].iter().product()];
        Ok(Self { lengths, strides: None })
    }

    /// The same, for an input with these steps on the outer axis, this one and the inner axis, in elements.
    ///
    /// That describes padded, sliced, transposed, broadcast and reversed arrays. The input starts at the lowest place
    /// that the strides reach, and may go on past the highest. A second input, such as a sort's values or a dot product's factors, has the same
    /// length and strides.
    ///
    /// ```
    /// # use warpwright::{Axis, op};
    /// # let device = warpwright::Cpu::new();
    /// let padded = [1, 2, 3, 0, 4, 5, 6, 0];
    /// let rows = Axis::new(&[2, 3], 1)?;
    /// assert_eq!(device.download(&device.reduce(&padded, op::Min.within(rows.with_strides([4, 1, 0])))?)?, [1, 4]);
    ///
    /// let backward = op::Sum.within(rows.with_strides([4, -1, 0]));
    /// assert_eq!(device.download(&device.inclusive_scan(&padded, backward)?)?, [3, 5, 6, 6, 11, 15]);
    /// # Ok::<(), warpwright::Error>(())
    /// ```
    pub fn with_strides(self, strides: [isize; 3]) -> Self {
        Self { strides: Some(strides), ..self }
    }

    /// The same axis, of a new array.
    pub(crate) fn without_gaps(self) -> Self {
        Self { strides: None, ..self }
    }

    /// The number of elements in the array.
    pub(crate) fn elements(self) -> usize {
        self.lengths.iter().product()
    }

    /// The shape and the strides, if they suit an input of `len` elements.
    pub(crate) fn place_in(self, len: usize) -> Result<(Shape, Strides)> {
        let [outer, along, inner] = self.lengths;
        let shape = Shape { inner, len: outer * along * inner, ..Shape::rows(outer, along) };
        let dense = Strides::dense(shape);
        let Some(given) = self.strides else {
            return Error::check_len("input", len, shape.len).map(|()| (shape, dense));
        };
        if shape.len == 0 {
            return Ok((shape, dense));
        }

        let (mut first, mut reach, mut strides) = (0, 1, [dense.outer, dense.along, dense.inner]);
        // The stride of an axis with one element means nothing.
        for axis in (0..3).filter(|&axis| self.lengths[axis] > 1) {
            let extent = (self.lengths[axis] - 1) as u128 * given[axis].unsigned_abs() as u128;
            first += if given[axis] < 0 { extent } else { 0 };
            reach += extent;
            strides[axis] = given[axis];
        }
        if reach > len as u128 {
            return Err(Error::StridesOutOfRange { reach, len });
        }
        let [outer, along, inner] = strides;
        Ok((shape, Strides { first: first as usize, outer, along, inner }))
    }
}

/// Checks that no two elements share a place: each axis must step over all that the closer ones reach.
pub(crate) fn check_disjoint(shape: Shape, strides: Strides) -> Result<()> {
    let mut axes =
        [(strides.outer, shape.outer), (strides.along, shape.along), (strides.inner, shape.inner)]
            .map(|(stride, len)| (stride.unsigned_abs(), len));
    axes.sort_unstable();
    let mut reach = 1;
    for (stride, len) in axes.into_iter().filter(|&(_, len)| len > 1 && shape.len > 0) {
        if stride < reach {
            return Err(Error::OverlapsItself);
        }
        reach += (len - 1) * stride;
    }
    Ok(())
}
