//! The shape and the strides of an array with any number of axes.

use super::Axis;
use crate::{Error, Result};
use std::ops::{Bound, RangeBounds};
use warpwright_kernels::array::{Extent, MOST_AXES, Walk};

/// How an array of up to eight axes lies in a buffer: a length and a stride for each axis.
///
/// It holds no data. Its methods describe other views of the same buffer, as NumPy's do, and copy nothing. Give
/// [`axis`](Self::axis) or [`axes`](Self::axes) to a primitive's `within`, or the whole view to
/// [`contiguous`](crate::Device::contiguous) or to an [expression](crate::Expr::strided).
///
/// ```
/// # use warpwright::{Dims, op};
/// # let device = warpwright::Cpu::new();
/// let (numbers, dims) = ([0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11], Dims::new(&[2, 2, 3])?);
/// let sums = device.reduce(&numbers, op::Sum.within(dims.axes(&[0, 2])?))?;
/// assert_eq!(device.download(&sums)?, [24, 42]);
///
/// // NumPy's `numbers[1:, :, ::-2]`.
/// let view = dims.slice(0, 1..)?.reverse(2)?.step_by(2, 2)?;
/// assert_eq!(view.shape(), [1, 2, 2]);
/// assert_eq!(device.download(&device.contiguous(&numbers, view)?)?, [8, 6, 11, 9]);
/// # Ok::<(), warpwright::Error>(())
/// ```
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Dims {
    rank: usize,
    shape: [usize; MOST_AXES],
    strides: [isize; MOST_AXES],
    /// The place of the element whose indices are all 0. It wraps only if no buffer is long enough.
    first: usize,
    /// The length that the buffer must have, unless the strides were given.
    buffer_len: Option<usize>,
}

impl Dims {
    /// An array of this `shape` that fills its buffer, with the last axis varying fastest.
    ///
    /// # Errors
    /// [`Error::WrongRank`] for more than eight axes, and [`Error::ShapeTooLarge`] if no buffer could hold it.
    pub fn new(shape: &[usize]) -> Result<Self> {
        let rank = shape.len();
        if rank > MOST_AXES {
            return Err(Error::WrongRank { argument: "shape", rank, expected: "at most 8" });
        }
        check_size(shape)?;
        let mut dims = Self {
            rank,
            shape: [1; MOST_AXES],
            strides: [0; MOST_AXES],
            first: 0,
            buffer_len: None,
        };
        dims.shape[..rank].copy_from_slice(shape);
        Ok(dims.dense())
    }

    /// The same shape, with these steps in elements. They may be zero or negative.
    ///
    /// The buffer starts at the lowest place that the strides reach, and may go on past the highest.
    ///
    /// # Errors
    /// [`Error::LengthMismatch`] unless there is a stride for each axis.
    pub fn with_strides(mut self, strides: &[isize]) -> Result<Self> {
        Error::check_len("strides", strides.len(), self.rank)?;
        self.strides[..self.rank].copy_from_slice(strides);
        Ok(Self { first: self.spread()[0] as usize, buffer_len: None, ..self })
    }

    /// The length of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.shape[..self.rank]
    }

    /// The step on each axis, in elements.
    pub fn strides(&self) -> &[isize] {
        &self.strides[..self.rank]
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.shape().iter().product()
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The view whose axis `i` is axis `order[i]` of this one.
    ///
    /// # Errors
    /// [`Error::LengthMismatch`], [`Error::NoSuchAxis`] or [`Error::RepeatedAxis`] unless `order` names each axis
    /// once.
    pub fn permute(self, order: &[usize]) -> Result<Self> {
        Error::check_len("order", order.len(), self.rank)?;
        self.axis_set(order)?;
        let mut permuted = self;
        for (to, &from) in order.iter().enumerate() {
            (permuted.shape[to], permuted.strides[to]) = (self.shape[from], self.strides[from]);
        }
        Ok(permuted)
    }

    /// The view that has only this `range` of one axis.
    ///
    /// # Errors
    /// [`Error::NoSuchAxis`], or [`Error::OutOfRange`] if the axis is too short.
    pub fn slice(mut self, axis: usize, range: impl RangeBounds<usize>) -> Result<Self> {
        let len = self.extent(axis)?.len;
        let start = match range.start_bound() {
            Bound::Included(&start) => start,
            Bound::Excluded(&before) => before.saturating_add(1),
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(&last) => last.saturating_add(1),
            Bound::Excluded(&end) => end,
            Bound::Unbounded => len,
        };
        if start > end || end > len {
            return Err(Error::OutOfRange { range: start..end, len });
        }
        self.shape[axis] = end - start;
        Ok(self.starting_at(axis, start))
    }

    /// The view that has the first element of one axis, and then every `step`th.
    ///
    /// # Errors
    /// [`Error::NoSuchAxis`], or [`Error::ZeroStep`].
    pub fn step_by(mut self, axis: usize, step: usize) -> Result<Self> {
        let Extent { len, stride } = self.extent(axis)?;
        if step == 0 {
            return Err(Error::ZeroStep);
        }
        self.shape[axis] = len.div_ceil(step);
        self.strides[axis] = stride.saturating_mul(step.min(len) as isize);
        Ok(self)
    }

    /// The view in which one axis runs backward.
    ///
    /// # Errors
    /// [`Error::NoSuchAxis`].
    pub fn reverse(self, axis: usize) -> Result<Self> {
        let Extent { len, stride } = self.extent(axis)?;
        let mut reversed = self.starting_at(axis, len.saturating_sub(1));
        reversed.strides[axis] = stride.saturating_neg();
        Ok(reversed)
    }

    /// The view of this `shape` that repeats the elements, by NumPy's rule: the last axes are matched up, and an axis
    /// that is missing or has length 1 is stretched.
    ///
    /// # Errors
    /// [`Error::CannotBroadcast`], and those of [`new`](Self::new).
    pub fn broadcast_to(self, shape: &[usize]) -> Result<Self> {
        let refusal =
            || Error::CannotBroadcast { shape: self.shape().to_vec(), to: shape.to_vec() };
        let added = shape.len().checked_sub(self.rank).ok_or_else(refusal)?;
        let Self { rank, shape, .. } = Self::new(shape)?;
        let mut strides = [0; MOST_AXES];
        for (axis, Extent { len, stride }) in (added..).zip(self.extents()) {
            match len {
                _ if len == shape[axis] => strides[axis] = stride,
                1 => {}
                _ => return Err(refusal()),
            }
        }
        Ok(Self { rank, shape, strides, ..self })
    }

    /// A dense array of the shape that two shapes both [broadcast](Self::broadcast_to) to.
    ///
    /// # Errors
    /// As for `broadcast_to`.
    pub fn broadcast(a: &[usize], b: &[usize]) -> Result<Self> {
        let mut joint = Self::new(if a.len() < b.len() { b } else { a })?;
        let shorter = if a.len() < b.len() { a } else { b };
        for (joint, &len) in joint.shape[..joint.rank].iter_mut().rev().zip(shorter.iter().rev()) {
            match *joint {
                1 => *joint = len,
                held if len == 1 || len == held => {}
                _ => return Err(Error::CannotBroadcast { shape: b.to_vec(), to: a.to_vec() }),
            }
        }
        Self::new(joint.shape())
    }

    /// The lines along one axis, for a primitive's `within`.
    ///
    /// # Errors
    /// [`Error::NoSuchAxis`].
    pub fn axis(self, axis: usize) -> Result<Axis> {
        self.axes(&[axis])
    }

    /// The parts that span several axes, for a primitive's `within`.
    ///
    /// A part's elements are in the order of the array, whatever the order of `axes`. That order fixes the bits of
    /// a float sum, and is what an index counts in.
    ///
    /// # Errors
    /// [`Error::NoSuchAxis`] or [`Error::RepeatedAxis`].
    pub fn axes(self, axes: &[usize]) -> Result<Axis> {
        Ok(Axis::of(self, self.axis_set(axes)?))
    }

    /// Whether the elements lie one after another, with the last axis varying fastest.
    pub(crate) fn is_dense(&self) -> bool {
        let mut pairs = self.extents().zip(self.dense().strides);
        self.is_empty() || pairs.all(|(axis, dense)| axis.len == 1 || axis.stride == dense)
    }

    /// The same shape, in a buffer of its own.
    pub(crate) fn dense(self) -> Self {
        self.packed(0..self.rank)
    }

    /// The same shape in a buffer of its own, in which the axes vary ever faster in this `order`.
    pub(super) fn packed(mut self, order: impl DoubleEndedIterator<Item = usize>) -> Self {
        let mut stride = 1;
        for axis in order.rev() {
            self.strides[axis] = stride as isize;
            stride *= self.shape[axis];
        }
        Self { first: 0, buffer_len: Some(stride), ..self }
    }

    /// The same view, of the buffer that starts at its first element. No stride is negative.
    pub(super) fn rebased(self) -> Self {
        Self { first: 0, buffer_len: None, ..self }
    }

    pub(crate) fn first(&self) -> usize {
        self.first
    }

    /// Each axis, from the slowest to the fastest.
    pub(crate) fn extents(&self) -> impl DoubleEndedIterator<Item = Extent> + ExactSizeIterator {
        (0..self.rank).map(|axis| Extent { len: self.shape[axis], stride: self.strides[axis] })
    }

    /// The place of each element, in the order of the array.
    pub(crate) fn walk(&self) -> Walk {
        Walk::new(self.first, self.extents())
    }

    /// Checks that the `argument`, a buffer of `len` elements, is one that this describes. It then has every place.
    pub(crate) fn check_in(&self, argument: &'static str, len: usize) -> Result<()> {
        if let Some(expected) = self.buffer_len {
            return Error::check_len(argument, len, expected);
        }
        let [below, above] = self.spread();
        let reach = (self.first as u128).max(below) + above + 1;
        // Strides so large that `first` has wrapped can leave it below the lowest place.
        let is_inside = self.first as u128 >= below && reach <= len as u128;
        if is_inside || self.is_empty() {
            Ok(())
        } else {
            Err(Error::StridesOutOfRange { reach, len })
        }
    }

    /// Checks that no two elements share a place: each axis must step over all that the closer ones reach.
    pub(crate) fn check_disjoint(&self) -> Result<()> {
        let mut axes: Vec<_> = self.extents().filter(|axis| axis.len > 1).collect();
        axes.sort_unstable_by_key(|axis| axis.stride.unsigned_abs());
        let mut reach = 1u128;
        for Extent { len, stride } in axes.into_iter().filter(|_| !self.is_empty()) {
            if (stride.unsigned_abs() as u128) < reach {
                return Err(Error::OverlapsItself);
            }
            reach += (len - 1) as u128 * stride.unsigned_abs() as u128;
        }
        Ok(())
    }

    /// How far the elements reach below the first, and above it.
    fn spread(&self) -> [u128; 2] {
        let mut spread = [0; 2];
        for Extent { len, stride } in self.extents() {
            spread[usize::from(stride > 0)] +=
                len.saturating_sub(1) as u128 * stride.unsigned_abs() as u128;
        }
        spread
    }

    fn starting_at(self, axis: usize, index: usize) -> Self {
        let distance = index.wrapping_mul(self.strides[axis] as usize);
        Self { first: self.first.wrapping_add(distance), ..self }
    }

    fn extent(&self, axis: usize) -> Result<Extent> {
        self.extents().nth(axis).ok_or(Error::NoSuchAxis { axis, rank: self.rank })
    }

    /// A bit for each of some `axes`.
    fn axis_set(&self, axes: &[usize]) -> Result<u8> {
        axes.iter().try_fold(0, |set: u8, &axis| {
            self.extent(axis)?;
            if set >> axis & 1 == 1 {
                Err(Error::RepeatedAxis { axis })
            } else {
                Ok(set | 1 << axis)
            }
        })
    }
}

impl std::fmt::Debug for Dims {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        let mut fields = formatter.debug_struct("Dims");
        fields.field("shape", &self.shape()).field("strides", &self.strides());
        fields.field("first", &self.first).finish()
    }
}

/// Checks that no product of some of the lengths overflows. An empty axis is passed over, since the others still give
/// the number of a reduction's results.
pub(crate) fn check_size(shape: &[usize]) -> Result<()> {
    let product = shape
        .iter()
        .try_fold(1isize, |product, &len| product.checked_mul(len.max(1).try_into().ok()?));
    product.map(drop).ok_or_else(|| Error::ShapeTooLarge { shape: shape.to_vec() })
}
