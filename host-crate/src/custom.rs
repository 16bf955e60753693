//! Users' operators: one launch each.

use crate::memory::{Counted, CountedView, Length, Like, Sequence};
use crate::{Backend, Buffer, Device, Element, Error, Input, Output, Result, ViewMut};
use warpwright_kernels::custom::instances::Buffers;
use warpwright_kernels::custom::{
    AsOperator, MapKernel, ReduceKernel, ScanKernel, SelectKernel, reduce,
};
use warpwright_kernels::{map, scan, select};

/// Primitives with [operators of your own](warpwright_kernels::custom). On a GPU, they need the PTX of the
/// crate that instantiates the operator.
impl<B: Backend> Device<B> {
    /// The operator's result for each element.
    pub fn map_with<T: Element, O: MapKernel<T>>(
        &self,
        input: &(impl Input<T, B> + ?Sized),
        operator: O,
    ) -> Result<Buffer<O::Output, B>> {
        self.produce(input.view().len(), |out| self.map_with_into(input, operator, out))
    }

    /// Enqueues [`map_with`](Self::map_with).
    pub fn map_with_into<T: Element, O: MapKernel<T>>(
        &self,
        input: &(impl Input<T, B> + ?Sized),
        operator: O,
        out: &mut (impl Output<O::Output, B> + ?Sized),
    ) -> Result<()> {
        let (input, mut out) = (input.view(), out.view_mut());
        Error::check_len("out", out.len(), input.len())?;
        operator.launch(self, map::config::<O::Output>(out.len()), &input, &mut out)
    }

    /// The total of all elements, in their order. The tree is that of [`sum`](Self::sum).
    pub fn reduce_with<T: Element, O: ReduceKernel<T>>(
        &self,
        input: &(impl Sequence<T, B> + ?Sized),
        operator: O,
    ) -> Result<O::Total> {
        self.wait_for(|out| self.reduce_with_into(input, operator, out))
    }

    /// Enqueues [`reduce_with`](Self::reduce_with). `out` has one element.
    pub fn reduce_with_into<T: Element, O: ReduceKernel<T>>(
        &self,
        input: &(impl Sequence<T, B> + ?Sized),
        operator: O,
        out: &mut (impl Output<O::Total, B> + ?Sized),
    ) -> Result<()> {
        let (counted, out) = (input.as_counted(), &mut out.view_mut().slot("out")?);
        let CountedView { values: input, count } = &counted;
        let (config, scratch) = (
            warpwright_kernels::reduce::config::<T>(input.len()),
            &mut self.zeroed_scratch(reduce::scratch_len::<O, T>(input.len()))?,
        );
        // SAFETY: the launch and the scratch are those for this length.
        self.watch(counted.has_count(), |status| unsafe {
            operator.launch(self, config, Buffers { input, count, status, scratch, out })
        })
    }

    /// [`inclusive_scan`](Self::inclusive_scan), by your operator.
    pub fn inclusive_scan_with<T: Element, O: ScanKernel<T>, L: Length>(
        &self,
        input: &(impl Sequence<T, B, Length = L> + ?Sized),
        operator: O,
    ) -> Result<Like<L, O::Output, B>> {
        self.produce_like(input, |out| self.inclusive_scan_with_into(input, operator, out))
    }

    /// Enqueues [`inclusive_scan_with`](Self::inclusive_scan_with).
    pub fn inclusive_scan_with_into<T: Element, O: ScanKernel<T>>(
        &self,
        input: &(impl Sequence<T, B> + ?Sized),
        operator: O,
        out: &mut (impl Output<O::Output, B> + ?Sized),
    ) -> Result<()> {
        self.scan_with(input.as_counted(), operator, false, out.view_mut())
    }

    /// [`exclusive_scan`](Self::exclusive_scan), by your operator.
    pub fn exclusive_scan_with<T: Element, O: ScanKernel<T>, L: Length>(
        &self,
        input: &(impl Sequence<T, B, Length = L> + ?Sized),
        operator: O,
    ) -> Result<Like<L, O::Output, B>> {
        self.produce_like(input, |out| self.exclusive_scan_with_into(input, operator, out))
    }

    /// Enqueues [`exclusive_scan_with`](Self::exclusive_scan_with).
    pub fn exclusive_scan_with_into<T: Element, O: ScanKernel<T>>(
        &self,
        input: &(impl Sequence<T, B> + ?Sized),
        operator: O,
        out: &mut (impl Output<O::Output, B> + ?Sized),
    ) -> Result<()> {
        self.scan_with(input.as_counted(), operator, true, out.view_mut())
    }

    /// The elements that the operator keeps, in order.
    pub fn select_with<T: Element>(
        &self,
        input: &(impl Sequence<T, B> + ?Sized),
        operator: impl SelectKernel<T>,
    ) -> Result<Counted<T, B>> {
        self.produce_counted(input.as_counted().capacity(), |out, count| {
            self.select_with_into(input, operator, out, count)
        })
    }

    /// Enqueues [`select_with`](Self::select_with), with outputs as for [`select_into`](Self::select_into).
    pub fn select_with_into<T: Element>(
        &self,
        input: &(impl Sequence<T, B> + ?Sized),
        operator: impl SelectKernel<T>,
        out: &mut (impl Output<T, B> + ?Sized),
        count: &mut (impl Output<u64, B> + ?Sized),
    ) -> Result<()> {
        let (counted, out, kept) =
            (input.as_counted(), &mut out.view_mut(), &mut count.view_mut().slot("count")?);
        let CountedView { values: input, count } = &counted;
        let (config, scratch) = (
            select::Shape::<T>::config(input.len()),
            &mut self.look_back_scratch(select::Shape::<T>::scratch_len(input.len()))?,
        );
        // SAFETY: the launch and the scratch are those for this length.
        self.watch(counted.has_count() || out.len() < input.len(), |status| unsafe {
            operator.launch(self, config, Buffers { input, count, status, scratch, out }, kept)
        })
    }

    fn scan_with<T: Element, O: ScanKernel<T>>(
        &self,
        counted: CountedView<T, B>,
        operator: O,
        is_exclusive: bool,
        mut out: ViewMut<O::Output, B>,
    ) -> Result<()> {
        type Shape<O, T> = scan::Shape<AsOperator<O>, T>;
        let (CountedView { values: input, count }, out) = (&counted, &mut out);
        Error::check_len("out", out.len(), input.len())?;
        let mode = scan::Mode { is_exclusive: is_exclusive.into(), is_in_place: 0 };
        let (config, scratch) = (
            Shape::<O, T>::config(input.len()),
            &mut self.look_back_scratch(Shape::<O, T>::scratch_len(input.len()))?,
        );
        // SAFETY: the launch and the scratch are those for this length.
        self.watch(counted.has_count(), |status| unsafe {
            operator.launch(self, config, Buffers { input, count, status, scratch, out }, mode)
        })
    }
}
