//! Scans: one launch each.

use crate::memory::{CountedView, Length, Like, Sequence};
use crate::op::{Operator, Scan, Within};
use crate::{Backend, Device, Element, Error, Output, Result, View, ViewMut};
use warpwright_kernels::scan::{self, Mode, Shape};

/// Scans. Each float output is the [`sum`](Self::sum) of the elements up to it, with the same bits on every
/// run and every device. A scan of numbers that are not negative never falls, and is flat on a zero.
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
    pub fn inclusive_scan<T: Element, O: Scan<T, B>, L: Length>(
        &self,
        input: &(impl Sequence<T, B, Length = L> + ?Sized),
        operator: O,
    ) -> Result<Like<L, O::Output, B>> {
        self.produce_within(input, operator.split().1, |out| {
            self.inclusive_scan_into(input, operator, out)
        })
    }

    /// Enqueues [`inclusive_scan`](Self::inclusive_scan).
    pub fn inclusive_scan_into<T: Element, O: Scan<T, B>>(
        &self,
        input: &(impl Sequence<T, B> + ?Sized),
        operator: O,
        out: &mut (impl Output<O::Output, B> + ?Sized),
    ) -> Result<()> {
        self.scan(Some(input.as_counted()), operator, false, out.view_mut())
    }

    /// Enqueues [`inclusive_scan`](Self::inclusive_scan), over its own input.
    pub fn inclusive_scan_in_place<T: Element>(
        &self,
        data: &mut (impl Output<T, B> + ?Sized),
        operator: impl Scan<T, B, Output = T>,
    ) -> Result<()> {
        self.scan(None, operator, false, data.view_mut())
    }

    /// The total of the elements before each. The first is the operator's total of no elements.
    pub fn exclusive_scan<T: Element, O: Scan<T, B>, L: Length>(
        &self,
        input: &(impl Sequence<T, B, Length = L> + ?Sized),
        operator: O,
    ) -> Result<Like<L, O::Output, B>> {
        self.produce_within(input, operator.split().1, |out| {
            self.exclusive_scan_into(input, operator, out)
        })
    }

    /// Enqueues [`exclusive_scan`](Self::exclusive_scan).
    pub fn exclusive_scan_into<T: Element, O: Scan<T, B>>(
        &self,
        input: &(impl Sequence<T, B> + ?Sized),
        operator: O,
        out: &mut (impl Output<O::Output, B> + ?Sized),
    ) -> Result<()> {
        self.scan(Some(input.as_counted()), operator, true, out.view_mut())
    }

    /// Enqueues [`exclusive_scan`](Self::exclusive_scan), over its own input.
    pub fn exclusive_scan_in_place<T: Element>(
        &self,
        data: &mut (impl Output<T, B> + ?Sized),
        operator: impl Scan<T, B, Output = T>,
    ) -> Result<()> {
        self.scan(None, operator, true, data.view_mut())
    }

    /// With no `input`, it works in place.
    fn scan<T: Element, O: Scan<T, B>>(
        &self,
        input: Option<CountedView<T, B>>,
        operator: O,
        is_exclusive: bool,
        out: ViewMut<O::Output, B>,
    ) -> Result<()> {
        let len = input.map_or(out.len(), |input| input.capacity());
        Error::check_len("out", out.len(), len)?;
        let mode = Mode { is_exclusive: is_exclusive.into(), is_in_place: input.is_none().into() };
        let input = input.unwrap_or(CountedView::whole(View::none()));
        match operator.split() {
            (operator, None) => self.scan_all::<T, _>(input.cast(), operator, mode, out),
            (operator, Some(segments)) => {
                self.scan_segments::<T, _>(input.cast(), Within { operator, segments }, mode, out)
            }
        }
    }

    fn scan_all<T: Element, O: Operator<T>>(
        &self,
        input: CountedView<O::Operand, B>,
        operator: O,
        mode: Mode,
        out: ViewMut<O::Output, B>,
    ) -> Result<()> {
        let len = out.len();
        let config = Shape::<O::InKernel, O::Operand>::config(len);
        let mut scratch =
            self.look_back_scratch(Shape::<O::InKernel, O::Operand>::scratch_len(len))?;
        let (CountedView { values, count }, operator) = (input, operator.in_kernel());
        // SAFETY: the launch and the scratch are those for this length.
        self.watch(input.has_count(), |status| unsafe {
            scan::scan(
                self,
                config,
                &values,
                &count,
                status,
                operator,
                mode,
                &mut scratch,
                &mut out.cast(),
            )
        })
    }
}
