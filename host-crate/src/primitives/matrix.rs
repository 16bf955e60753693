//! Transpose.

use super::expression::layout_of;
use crate::array::span_mut;
use crate::memory::{Known, Sequence};
use crate::{
    Backend, Buffer, Data, Device, Dims, Element, Error, Input, Output, Result, Rows, View, ViewMut,
};

/// # Matrices
///
/// The rows of a matrix lie one after another.
impl<B: Backend> Device<B> {
    /// The matrix whose rows are the columns of `input`, which has this `shape`.
    ///
    /// ```
    /// # use warpwright::Rows;
    /// # let device = warpwright::Cpu::new();
    /// assert_eq!(device.download(&device.transpose(b"abcdef", Rows::new(2, 3))?)?, b"adbecf");
    /// # Ok::<(), warpwright::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::RowsMismatch`] unless `input` has the elements of `shape`.
    pub fn transpose<T: Element>(
        &self,
        input: &(impl Data<T, B, Length = Known> + ?Sized),
        shape: Rows,
    ) -> Result<Buffer<T, B>> {
        self.produce(layout_of(input)?.capacity, |out| self.transpose_into(input, shape, out))
    }

    /// Enqueues [`transpose`](Self::transpose).
    ///
    /// # Errors
    /// Those of `transpose`, and [`Error::LengthMismatch`] if the lengths differ.
    pub fn transpose_into<T: Element>(
        &self,
        input: &(impl Data<T, B, Length = Known> + ?Sized),
        shape: Rows,
        out: &mut (impl Output<T, B> + ?Sized),
    ) -> Result<()> {
        shape.shape(layout_of(input)?.capacity)?;
        self.transpose_each_into(&self.in_memory(input)?.as_counted().values, 1, shape, out)
    }

    /// Enqueues a transpose of each of some `matrices`, which lie one after another.
    pub(crate) fn transpose_each_into<T: Element>(
        &self,
        input: &(impl Input<T, B> + ?Sized),
        matrices: usize,
        shape: Rows,
        out: &mut (impl Output<T, B> + ?Sized),
    ) -> Result<()> {
        let (input, out) = (input.view().span, span_mut(out));
        let len = matrices.saturating_mul(shape.count).saturating_mul(shape.width);
        Error::check_len("input", input.len(), len)?;
        Error::check_len("out", out.len(), len)?;
        if len == 0 {
            return Ok(());
        }
        let transposed = Dims::new(&[matrices, shape.count, shape.width])?.permute(&[0, 2, 1])?;
        self.contiguous_into(&View::<T, B>::of(input), transposed, &mut ViewMut::of(out))
    }
}
