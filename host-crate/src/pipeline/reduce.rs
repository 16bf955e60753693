//! Streamed reductions. Each chunk's launch adds its tiles to the tree of the whole input, so the
//! result has the bits of a resident one.

use super::{Feed, Pipeline, Plan, Source};
use crate::{Backend, Buffer, Element, Error, Float, Output, Result, View, ViewMut};
use warpwright_kernels::reduce::{self, ArgMax, ArgMin, Max, Mean, Min, Part, Reduction, Sum};

/// Reductions. Beyond the budget they use scratch of under 0.04% of the input.
impl<B: Backend> Pipeline<B> {
    /// Streams [`Device::sum`](crate::Device::sum).
    pub fn sum<'a, T: Element>(&self, input: impl Into<Source<'a, T, B>>) -> Result<T::Sum> {
        Ok(self.reduce::<Sum, T, _>(input.into())?.unwrap_or(bytemuck::Zeroable::zeroed()))
    }

    /// Streams [`Device::mean`](crate::Device::mean).
    pub fn mean<'a, T: Element>(
        &self,
        input: impl Into<Source<'a, T, B>>,
    ) -> Result<Option<T::Mean>> {
        self.reduce::<Mean, T, _>(input.into())
    }

    /// Streams [`Device::min`](crate::Device::min).
    pub fn min<'a, T: Element>(&self, input: impl Into<Source<'a, T, B>>) -> Result<Option<T>> {
        self.reduce::<Min, T, _>(input.into())
    }

    /// Streams [`Device::max`](crate::Device::max).
    pub fn max<'a, T: Element>(&self, input: impl Into<Source<'a, T, B>>) -> Result<Option<T>> {
        self.reduce::<Max, T, _>(input.into())
    }

    /// Streams [`Device::argmin`](crate::Device::argmin).
    pub fn argmin<'a, T: Element>(
        &self,
        input: impl Into<Source<'a, T, B>>,
    ) -> Result<Option<usize>> {
        Ok(self.reduce::<ArgMin, T, u64>(input.into())?.map(|index| index as usize))
    }

    /// Streams [`Device::argmax`](crate::Device::argmax).
    pub fn argmax<'a, T: Element>(
        &self,
        input: impl Into<Source<'a, T, B>>,
    ) -> Result<Option<usize>> {
        Ok(self.reduce::<ArgMax, T, u64>(input.into())?.map(|index| index as usize))
    }

    /// Streams [`Device::dot`](crate::Device::dot).
    pub fn dot<'a, T: Float>(
        &self,
        a: impl Into<Source<'a, T, B>>,
        b: impl Into<Source<'a, T, B>>,
    ) -> Result<T::Sum> {
        let (a, b) = (a.into(), b.into());
        let (device, whole_len) = (&self.device, a.len());
        Error::check_len("b", b.len(), whole_len)?;
        if whole_len == 0 {
            return Ok(bytemuck::Zeroable::zeroed());
        }
        let plan = Plan::new(self, whole_len, &[size_of::<T>(); 2])?;
        let (mut a, mut b) = (Feed::new(&plan, a)?, Feed::new(&plan, b)?);
        let mut tree = self.tree::<Sum, T>(whole_len)?;
        device.wait_for(|out| {
            plan.run(|chunk| {
                let (a, b) = (a.get(chunk)?, b.get(chunk)?);
                let part = Part { start: plan.range(chunk).start, whole_len };
                let config = reduce::config::<T>(a.len());
                let (count, mut status) = (View::none(), ViewMut::none());
                // SAFETY: the chunks are whole tiles, and come in turn on one stream.
                unsafe {
                    reduce::dot::<T, _>(
                        device,
                        config,
                        &a,
                        &b,
                        &count,
                        &mut status,
                        part,
                        &mut tree,
                        out,
                    )
                }
            })
        })
    }

    /// The result, as a `V` that is made of `R`'s outputs, or `None` for an empty input.
    fn reduce<R: Reduction<T>, T: Element, V: Element>(
        &self,
        input: Source<T, B>,
    ) -> Result<Option<V>> {
        let (device, whole_len) = (&self.device, input.len());
        if whole_len == 0 {
            return Ok(None);
        }
        let plan = Plan::new(self, whole_len, &[size_of::<T>()])?;
        let (mut input, mut tree) = (Feed::new(&plan, input)?, self.tree::<R, T>(whole_len)?);
        let result = device.wait_for(|out| {
            plan.run(|chunk| {
                let (input, mut out) = (input.get(chunk)?, out.view_mut().cast());
                let part = Part { start: plan.range(chunk).start, whole_len };
                let config = reduce::config::<T>(input.len());
                let (count, mut status) = (View::none(), ViewMut::none());
                // SAFETY: the chunks are whole tiles, and come in turn on one stream.
                unsafe {
                    reduce::reduce::<R, T, _>(
                        device,
                        config,
                        &input,
                        &count,
                        &mut status,
                        part,
                        &mut tree,
                        &mut out,
                    )
                }
            })
        });
        result.map(Some)
    }

    /// A run that fails leaves its tree half built, so this is not the pool's zeroed scratch.
    fn tree<R: Reduction<T>, T: Element>(&self, len: usize) -> Result<Buffer<u64, B>> {
        let mut tree = self.device.scratch(reduce::scratch_len::<R, T>(len))?;
        self.device.fill_into(0, &mut tree)?;
        Ok(tree)
    }
}
