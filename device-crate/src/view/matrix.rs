//! Rows and columns of a matrix to read.

use crate::arch::{Access, observe};

/// A slice, as rows of `stride` elements.
#[derive(Clone, Copy)]
pub struct MatrixView32<'a, T> {
    elements: &'a [T],
    stride: usize,
}

impl<'a, T: Copy> MatrixView32<'a, T> {
    /// The view.
    #[inline(always)]
    pub fn new(elements: &'a [T], stride: u32) -> Self {
        Self { elements, stride: stride as usize }
    }

    /// The first `len` elements of a row, if it has that many.
    #[inline(always)]
    pub fn row(&self, row: u32, len: u32) -> Option<RowView32<'a, T>> {
        self.line(row as usize * self.stride, 1, len).filter(|_| len as usize <= self.stride)
    }

    /// The first `len` elements of a column, if it has that many.
    #[inline(always)]
    pub fn col(&self, col: u32, len: u32) -> Option<ColView32<'a, T>> {
        self.line(col as usize, self.stride, len).filter(|_| (col as usize) < self.stride)
    }

    #[inline(always)]
    fn line(&self, start: usize, step: usize, len: u32) -> Option<RowView32<'a, T>> {
        let elements = self.elements.get(start..)?;
        (len == 0 || (len as usize - 1) * step < elements.len()).then_some(RowView32 {
            elements,
            step,
            len,
        })
    }
}

/// Part of a column.
pub type ColView32<'a, T> = RowView32<'a, T>;

/// Part of a row.
#[derive(Clone, Copy)]
pub struct RowView32<'a, T> {
    elements: &'a [T],
    step: usize,
    len: u32,
}

#[allow(clippy::len_without_is_empty)]
impl<'a, T: Copy> RowView32<'a, T> {
    /// A view of nothing.
    #[inline(always)]
    pub fn empty() -> Self {
        Self { elements: &[], step: 0, len: 0 }
    }

    /// The number of elements.
    #[inline(always)]
    pub fn len(&self) -> u32 {
        self.len
    }

    /// One element, if the view has it.
    #[inline(always)]
    #[track_caller]
    pub fn get(&self, index: u32) -> Option<T> {
        if index >= self.len {
            return None;
        }
        // SAFETY: the last element was checked when the view was made.
        let element = unsafe { self.elements.get_unchecked(index as usize * self.step) };
        observe(element, Access::Read);
        Some(*element)
    }

    /// The elements in order.
    #[inline(always)]
    pub fn iter(self) -> impl Iterator<Item = T> {
        (0..self.len).map_while(move |index| self.get(index))
    }

    /// The pairs of elements, if both views have the same length.
    #[inline(always)]
    pub fn zip_exact<U: Copy>(
        self,
        other: ColView32<'a, U>,
    ) -> Option<impl Iterator<Item = (T, U)>> {
        (self.len == other.len).then(|| self.iter().zip(other.iter()))
    }
}
