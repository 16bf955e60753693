//! Gather and scatter.

use crate::index::limit;
use crate::memory::{CountedView, Length, Like, Sequence};
use crate::{Backend, Device, Element, Error, Index, Input, Output, Result};
use warpwright_kernels::{map, permute};

/// Gather and scatter. An index that is negative or too large is an [`Error::BadData`], which on a GPU
/// comes from the stream's next wait. It never causes a stray access.
impl<B: Backend> Device<B> {
    /// `source[indices[i]]`.
    ///
    /// ```
    /// # let device = warpwright::Cpu::new();
    /// assert_eq!(device.download(&device.gather(b"abc", &[2u32, 0, 2])?)?, b"cac");
    /// assert!(device.gather(b"abc", &[3u32]).and_then(|_| device.synchronize()).is_err());
    /// # Ok::<(), warpwright::Error>(())
    /// ```
    pub fn gather<T: Element, I: Index, L: Length>(
        &self,
        source: &(impl Input<T, B> + ?Sized),
        indices: &(impl Sequence<I, B, Length = L> + ?Sized),
    ) -> Result<Like<L, T, B>> {
        self.produce_like(indices, |out| self.gather_into(source, indices, out))
    }

    /// Enqueues [`gather`](Self::gather). `out` has the length of the indices' whole buffer, and past
    /// a count is left as it was.
    pub fn gather_into<T: Element, I: Index>(
        &self,
        source: &(impl Input<T, B> + ?Sized),
        indices: &(impl Sequence<I, B> + ?Sized),
        out: &mut (impl Output<T, B> + ?Sized),
    ) -> Result<()> {
        let (source, mut out) = (source.view().cast::<T::Bits>(), out.view_mut().cast());
        let CountedView { values: indices, count } = indices.as_counted().cast::<I::Bits>();
        Error::check_len("out", out.len(), indices.len())?;
        let (config, limit) = (map::config::<T>(out.len()), limit::<I>(source.len()));
        self.watch(true, |status| {
            permute::gather(self, config, &source, limit, &indices, &count, status, &mut out)
        })
    }

    /// `len` zeros, but for `values[i]` at each `indices[i]`. Where indices repeat, the last one wins.
    ///
    /// ```
    /// # let device = warpwright::Cpu::new();
    /// assert_eq!(device.download(&device.scatter(&[7, 8, 9], &[3u32, 0, 3], 4)?)?, [8, 0, 0, 9]);
    /// # Ok::<(), warpwright::Error>(())
    /// ```
    pub fn scatter<T: Element, I: Index>(
        &self,
        values: &(impl Input<T, B> + ?Sized),
        indices: &(impl Sequence<I, B> + ?Sized),
        len: usize,
    ) -> Result<crate::Buffer<T, B>> {
        let mut out = self.zeros(len)?;
        self.scatter_into(values, indices, &mut out)?;
        Ok(out)
    }

    /// Enqueues [`scatter`](Self::scatter), and leaves the rest of `out` as it was. There is a value
    /// for each index in the whole buffer. It takes 4 bytes of scratch for each element of `out`.
    pub fn scatter_into<T: Element, I: Index>(
        &self,
        values: &(impl Input<T, B> + ?Sized),
        indices: &(impl Sequence<I, B> + ?Sized),
        out: &mut (impl Output<T, B> + ?Sized),
    ) -> Result<()> {
        let (values, mut out) = (values.view().cast::<T::Bits>(), out.view_mut().cast());
        let CountedView { values: indices, count } = indices.as_counted().cast::<I::Bits>();
        Error::check_len("values", values.len(), indices.len())?;
        let mut winners = self.zeroed_scratch::<u32>(limit::<I>(out.len()))?;
        let outcome = self.watch(true, |status| {
            (0..indices.len()).step_by(permute::BATCH).try_for_each(|start| {
                let config = permute::config(permute::BATCH.min(indices.len() - start));
                permute::claim(self, config, &indices, start, &count, status, &mut winners)?;
                // SAFETY: it follows its claim.
                unsafe {
                    permute::scatter(
                        self,
                        config,
                        &values,
                        &indices,
                        start,
                        &count,
                        &mut winners,
                        &mut out,
                    )
                }
            })
        });
        // A claim that no scatter followed has left its bids behind.
        outcome.inspect_err(|_| B::discard(winners.allocation))
    }
}
