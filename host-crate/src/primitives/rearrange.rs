//! Copies between views of arrays: one launch each.

use crate::array::{Transposer, span_mut};
use crate::{Backend, Buffer, Device, Dims, Element, Input, Output, Result};

#[cfg(doc)]
use crate::Error;

/// # Copies of views
impl<B: Backend> Device<B> {
    /// The elements of a `view` of `input`, with no gaps and with the last axis varying fastest. Of a
    /// [permuted](Dims::permute) view, that is a permuting copy.
    ///
    /// ```
    /// # use warpwright::Dims;
    /// # let device = warpwright::Cpu::new();
    /// let channels_first = Dims::new(&[2, 2, 3])?.permute(&[2, 0, 1])?;
    /// assert_eq!(device.download(&device.contiguous(b"rgbrgbRGBRGB", channels_first)?)?, b"rrRRggGGbbBB");
    /// # Ok::<(), warpwright::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::LengthMismatch`] or [`Error::StridesOutOfRange`] if `input` is not the buffer that `view` describes.
    pub fn contiguous<T: Element>(
        &self,
        input: &(impl Input<T, B> + ?Sized),
        view: Dims,
    ) -> Result<Buffer<T, B>> {
        view.check_in("input", input.view().len())?;
        self.produce(view.len(), |out| self.contiguous_into(input, view, out))
    }

    /// Enqueues [`contiguous`](Self::contiguous).
    ///
    /// # Errors
    /// Those of `contiguous`, and [`Error::LengthMismatch`] unless `out` has the elements of the view.
    pub fn contiguous_into<T: Element>(
        &self,
        input: &(impl Input<T, B> + ?Sized),
        view: Dims,
        out: &mut (impl Output<T, B> + ?Sized),
    ) -> Result<()> {
        self.copy_view_into((input, view), (out, view.dense()))
    }

    /// Enqueues a copy from a view of one buffer to a view of another, as NumPy's `out[...] = input` does. The input
    /// is [broadcast](Dims::broadcast_to) to the output's shape, and the rest of `out` stays as it is.
    ///
    /// ```
    /// # use warpwright::Dims;
    /// # let device = warpwright::Cpu::new();
    /// let (mut padded, last_column) = ([0; 6], Dims::new(&[2, 3])?.slice(1, 2..)?);
    /// device.copy_view_into((&[7, 8], Dims::new(&[2, 1])?), (&mut padded, last_column))?;
    /// assert_eq!(padded, [0, 0, 7, 0, 0, 8]);
    /// # Ok::<(), warpwright::Error>(())
    /// ```
    ///
    /// # Errors
    /// Those of [`contiguous`](Self::contiguous) for each buffer, [`Error::CannotBroadcast`], and
    /// [`Error::OverlapsItself`] if two elements of the output may share a place.
    pub fn copy_view_into<T: Element>(
        &self,
        (input, from): (&(impl Input<T, B> + ?Sized), Dims),
        (out, to): (&mut (impl Output<T, B> + ?Sized), Dims),
    ) -> Result<()> {
        let (input, out) = (input.view().span, span_mut(out));
        from.check_in("input", input.len())?;
        to.check_in("out", out.len())?;
        to.check_disjoint()?;
        let from = from.broadcast_to(to.shape())?;
        // SAFETY: both buffers have elements of type `T` and every place of their views, and `to` has no overlap.
        unsafe { Transposer::new::<B>().copy(self.runtime(), (input, from), (out, to)) }
    }
}
