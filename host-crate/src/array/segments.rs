//! Rows, the lines along an axis, and ragged segments.

use super::{Axis, Layout, Transposer};
use crate::runtime::Span;
use crate::{Backend, Cuda, Error, Index, Input, Result};
use std::marker::PhantomData;
use warpwright_kernels::array::{Offsets, Shape};

/// The shape of a matrix whose rows lie one after another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Rows {
    /// How many rows there are.
    pub count: usize,
    /// The elements in each.
    pub width: usize,
}

impl Rows {
    /// `count` rows of `width` elements.
    pub fn new(count: usize, width: usize) -> Self {
        Self { count, width }
    }

    /// The rows, if they have `len` elements.
    pub(crate) fn shape(self, len: usize) -> Result<Shape> {
        let Self { count: rows, width } = self;
        match rows.checked_mul(width) == Some(len) {
            true => Ok(Shape::rows(rows, width)),
            false => Err(Error::RowsMismatch { len, rows, width }),
        }
    }
}

/// Parts of an array that are worked on apart: [`Rows`], the lines along an [`Axis`], or ragged segments.
pub struct Segments<'a, B: Backend = Cuda>(Division<'a>, PhantomData<B>);

#[derive(Clone, Copy)]
enum Division<'a> {
    Whole,
    Rows(Rows),
    Axis(Axis, Transposer),
    Ragged { offsets: Span<'a>, greatest_offset: u64 },
}

impl<'a, B: Backend> Segments<'a, B> {
    /// Segment `i` lies from `offsets[i]` up to `offsets[i + 1]`. Segments may be empty, and need not
    /// start at zero or reach the end, as in Arrow.
    ///
    /// Offsets that fall, or lie beyond the elements that count, are an [`Error::BadData`].
    pub fn new<I: Index>(offsets: &'a (impl Input<I, B> + ?Sized)) -> Self {
        Self::ragged::<I>(offsets.view().span)
    }

    /// `offsets` has elements of type `I`.
    pub(crate) fn ragged<I: Index>(offsets: Span<'a>) -> Self {
        Self(Division::Ragged { offsets, greatest_offset: I::MAX_INDEX }, PhantomData)
    }

    /// One segment that has all the elements that count: a flat array as one row.
    pub fn whole() -> Self {
        Self(Division::Whole, PhantomData)
    }

    /// The layout of a `flat` array, once it is divided into these segments.
    pub(crate) fn divide(self, flat: Layout<'a>) -> Result<Layout<'a>> {
        self.0.divide(flat)
    }
}

impl<'a> Division<'a> {
    fn divide(self, flat: Layout<'a>) -> Result<Layout<'a>> {
        match self {
            Self::Whole => Ok(flat),
            Self::Rows(rows) => Ok(flat.reshape(rows.shape(flat.capacity)?)),
            Self::Axis(axis, transposer) => {
                axis.dims().check_in("input", flat.capacity)?;
                let shape = axis.shape();
                if axis.row_stride() == Some(shape.along) && shape.len == flat.capacity {
                    return Ok(flat.reshape(shape));
                }
                if flat.count.is_some() {
                    return Err(Error::TakesNoCount { argument: "input" });
                }
                if shape.len == 0 {
                    // With no elements to place, any layout gives the same results.
                    return Ok(Layout::rows(shape.segments(), shape.along));
                }
                Ok(Layout { strided: Some((axis, transposer)), ..Layout::dense(shape) })
            }
            Self::Ragged { offsets, greatest_offset } => {
                let len = flat.capacity.min(greatest_offset as usize);
                let segments = offsets.len().checked_sub(1).ok_or(Error::NoOffsets)?;
                let width = if offsets.element_size() == 4 { Offsets::U32 } else { Offsets::U64 };
                Ok(Layout {
                    offsets: Some(offsets),
                    ..flat.reshape(Shape::ragged(segments, len, width))
                })
            }
        }
    }
}

impl<B: Backend> From<Rows> for Segments<'_, B> {
    fn from(rows: Rows) -> Self {
        Self(Division::Rows(rows), PhantomData)
    }
}

impl<B: Backend> From<Axis> for Segments<'_, B> {
    fn from(axis: Axis) -> Self {
        Self(Division::Axis(axis, Transposer::new::<B>()), PhantomData)
    }
}

/// The segments that borrow nothing, and so belong to no back end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Regular {
    Whole,
    Rows(Rows),
    Axis(Axis),
}

impl Regular {
    pub fn segments<'a, B: Backend>(self) -> Segments<'a, B> {
        match self {
            Self::Whole => Segments::whole(),
            Self::Rows(rows) => rows.into(),
            Self::Axis(axis) => axis.into(),
        }
    }
}

impl<B: Backend> Clone for Segments<'_, B> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<B: Backend> Copy for Segments<'_, B> {}
