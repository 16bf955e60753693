//! Telling the driver where managed memory should be.

use super::{Advice, Input, Place, Value};
use crate::{Backend, Device, Result};

/// # Managed memory
///
/// On any other kind of memory, which cannot move, these calls do nothing.
impl<B: Backend> Device<B> {
    /// Enqueues a move of the pages that hold `range`, as `cudaMemPrefetchAsync` does.
    ///
    /// ```
    /// # use warpwright::memory::Place;
    /// # let device = warpwright::Cpu::new();
    /// let table = device.managed::<f32>(1 << 20)?;
    /// device.prefetch(&table.slice(..1 << 16)?, Place::Gpu)?;
    /// # Ok::<(), warpwright::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::Capturing`](crate::Error::Capturing) if the stream is capturing a graph, which cannot hold a move.
    pub fn prefetch<T: Value>(&self, range: &(impl Input<T, B> + ?Sized), to: Place) -> Result<()> {
        let span = range.view().span;
        span.owner().map_or(Ok(()), |memory| self.backend.prefetch(memory, span.bytes(), to))
    }

    /// Gives `advice` about the pages that hold `range`, as `cudaMemAdvise` does.
    ///
    /// # Errors
    /// Only [those of any call](Device#errors).
    pub fn advise<T: Value>(
        &self,
        range: &(impl Input<T, B> + ?Sized),
        advice: Advice,
    ) -> Result<()> {
        let span = range.view().span;
        span.owner().map_or(Ok(()), |memory| self.backend.advise(memory, span.bytes(), advice))
    }
}
