//! Scans of whole arrays, of rows, of ragged segments and along any axis.

mod plan;

pub use plan::Scanner;
pub(crate) use plan::SegmentKernels;

use super::op::{Custom, Scan};
use crate::array::{Array, Transform, span_mut};
use crate::memory::{Length, Like};
use crate::{Backend, Data, Device, Element, Output, Result, SequenceMut};
use plan::Kind;
use warpwright_kernels::custom::ScanKernel;

#[cfg(doc)]
use crate::Error;

/// # Scans
///
/// Each float output is the [`sum`](Self::sum) of the elements up to it, with the same bits on every run and every
/// device. A scan of numbers that are not negative never falls, and is flat on a zero.
///
/// Give an operator [`within`](crate::op::Sum::within) rows or segments to scan each of those apart.
///
/// An output has the length of the input's whole buffer. Past a count, and outside all segments, it is
/// left as it was, and a new one has zeros outside the segments.
impl<B: Backend> Device<B> {
    /// The total of each element and those before it.
    ///
    /// ```
    /// # use warpwright::op;
    /// # let device = warpwright::Cpu::new();
    /// let bytes = [200u8, 100, 1];
    /// assert_eq!(device.download(&device.inclusive_scan(&bytes, op::Sum)?)?, [200, 44, 45]);
    /// assert_eq!(device.download(&device.inclusive_scan(&bytes, op::WideSum)?)?, [200u64, 300, 301]);
    /// assert_eq!(device.download(&device.exclusive_scan(&bytes, op::Min)?)?, [255, 200, 100]);
    ///
    /// let by_rows = op::Sum.within(warpwright::Rows::new(2, 2));
    /// assert_eq!(device.download(&device.inclusive_scan(&[1, 2, 3, 4], by_rows)?)?, [1, 3, 3, 7]);
    /// # Ok::<(), warpwright::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::RowsMismatch`] or [`Error::NoOffsets`] if the rows or segments do not suit the input, and
    /// [`Error::BadData`] for bad offsets.
    pub fn inclusive_scan<T: Element, O: Scan<T, B>, L: Length>(
        &self,
        input: &(impl Data<T, B, Length = L> + ?Sized),
        operator: O,
    ) -> Result<Like<L, O::Output, B>> {
        let input = &self.in_memory(input)?;
        let array = Array::of(input).within(operator.segments())?;
        self.produce_like::<L, _>(array, |out| self.inclusive_scan_into(input, operator, out))
    }

    /// Enqueues [`inclusive_scan`](Self::inclusive_scan).
    ///
    /// # Errors
    /// Those of `inclusive_scan`, and [`Error::LengthMismatch`] if `out` has another length.
    pub fn inclusive_scan_into<T: Element, O: Scan<T, B>>(
        &self,
        input: &(impl Data<T, B> + ?Sized),
        operator: O,
        out: &mut (impl Output<O::Output, B> + ?Sized),
    ) -> Result<()> {
        let input = &self.in_memory(input)?;
        let arrays =
            Transform::one_to_one(Array::of(input).within(operator.segments())?, span_mut(out))?;
        // SAFETY: the operator gives the kernels for its segments, and for these types.
        unsafe { operator.scanner().run(self.runtime(), arrays, Kind::Inclusive) }
    }

    /// Enqueues [`inclusive_scan`](Self::inclusive_scan), over its own input.
    ///
    /// # Errors
    /// As for `inclusive_scan`.
    pub fn inclusive_scan_in_place<T: Element>(
        &self,
        data: &mut (impl SequenceMut<T, B> + ?Sized),
        operator: impl Scan<T, B, Output = T>,
    ) -> Result<()> {
        let arrays = Transform::in_place(data).within(operator.segments())?;
        // SAFETY: the operator gives the kernels for its segments, and for this type.
        unsafe { operator.scanner().run(self.runtime(), arrays, Kind::Inclusive) }
    }

    /// The total of the elements before each. The first is the operator's total of no elements.
    ///
    /// # Errors
    /// As for [`inclusive_scan`](Self::inclusive_scan).
    pub fn exclusive_scan<T: Element, O: Scan<T, B>, L: Length>(
        &self,
        input: &(impl Data<T, B, Length = L> + ?Sized),
        operator: O,
    ) -> Result<Like<L, O::Output, B>> {
        let input = &self.in_memory(input)?;
        let array = Array::of(input).within(operator.segments())?;
        self.produce_like::<L, _>(array, |out| self.exclusive_scan_into(input, operator, out))
    }

    /// Enqueues [`exclusive_scan`](Self::exclusive_scan).
    ///
    /// # Errors
    /// As for [`inclusive_scan_into`](Self::inclusive_scan_into).
    pub fn exclusive_scan_into<T: Element, O: Scan<T, B>>(
        &self,
        input: &(impl Data<T, B> + ?Sized),
        operator: O,
        out: &mut (impl Output<O::Output, B> + ?Sized),
    ) -> Result<()> {
        let input = &self.in_memory(input)?;
        let arrays =
            Transform::one_to_one(Array::of(input).within(operator.segments())?, span_mut(out))?;
        // SAFETY: the operator gives the kernels for its segments, and for these types.
        unsafe { operator.scanner().run(self.runtime(), arrays, Kind::Exclusive) }
    }

    /// Enqueues [`exclusive_scan`](Self::exclusive_scan), over its own input.
    ///
    /// # Errors
    /// As for [`inclusive_scan`](Self::inclusive_scan).
    pub fn exclusive_scan_in_place<T: Element>(
        &self,
        data: &mut (impl SequenceMut<T, B> + ?Sized),
        operator: impl Scan<T, B, Output = T>,
    ) -> Result<()> {
        let arrays = Transform::in_place(data).within(operator.segments())?;
        // SAFETY: the operator gives the kernels for its segments, and for this type.
        unsafe { operator.scanner().run(self.runtime(), arrays, Kind::Exclusive) }
    }

    /// [`inclusive_scan`](Self::inclusive_scan) of a flat array, by [your own operator](warpwright_kernels::custom).
    /// The other forms take it as an [`op::Custom`](Custom).
    ///
    /// # Errors
    /// [`Error::MissingPtx`] on a GPU that lacks the PTX of the crate that instantiates the operator.
    pub fn inclusive_scan_with<T: Element, O: ScanKernel<T>, L: Length>(
        &self,
        input: &(impl Data<T, B, Length = L> + ?Sized),
        operator: O,
    ) -> Result<Like<L, O::Output, B>> {
        self.inclusive_scan(input, Custom(operator))
    }

    /// Enqueues [`inclusive_scan_with`](Self::inclusive_scan_with).
    ///
    /// # Errors
    /// Those of `inclusive_scan_with`, and [`Error::LengthMismatch`] if `out` has another length.
    pub fn inclusive_scan_with_into<T: Element, O: ScanKernel<T>>(
        &self,
        input: &(impl Data<T, B> + ?Sized),
        operator: O,
        out: &mut (impl Output<O::Output, B> + ?Sized),
    ) -> Result<()> {
        self.inclusive_scan_into(input, Custom(operator), out)
    }

    /// [`exclusive_scan`](Self::exclusive_scan) of a flat array, by your own operator.
    ///
    /// # Errors
    /// As for [`inclusive_scan_with`](Self::inclusive_scan_with).
    pub fn exclusive_scan_with<T: Element, O: ScanKernel<T>, L: Length>(
        &self,
        input: &(impl Data<T, B, Length = L> + ?Sized),
        operator: O,
    ) -> Result<Like<L, O::Output, B>> {
        self.exclusive_scan(input, Custom(operator))
    }

    /// Enqueues [`exclusive_scan_with`](Self::exclusive_scan_with).
    ///
    /// # Errors
    /// As for [`inclusive_scan_with_into`](Self::inclusive_scan_with_into).
    pub fn exclusive_scan_with_into<T: Element, O: ScanKernel<T>>(
        &self,
        input: &(impl Data<T, B> + ?Sized),
        operator: O,
        out: &mut (impl Output<O::Output, B> + ?Sized),
    ) -> Result<()> {
        self.exclusive_scan_into(input, Custom(operator), out)
    }
}
