//! Telling the driver where managed memory should be.

use super::{Input, Value};
use crate::{Backend, Device, Result};

/// Where [`Managed`](super::Managed) pages can be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Place {
    /// The memory of the GPU that allocated them.
    Gpu,
    /// Host memory.
    Host,
}

/// How [`Managed`](super::Managed) pages will be used. Advice changes speed, and never results.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Advice {
    /// They are seldom written, so each reader may keep a copy.
    ReadMostly,
    /// Takes back [`ReadMostly`](Self::ReadMostly).
    NotReadMostly,
    /// A fault elsewhere should reach them there, and not move them. A prefetch still moves them.
    PreferredLocation(Place),
    /// Takes back [`PreferredLocation`](Self::PreferredLocation).
    NoPreferredLocation,
    /// They should stay mapped for this side, so that it never faults on them.
    AccessedBy(Place),
    /// Takes back [`AccessedBy`](Self::AccessedBy).
    NotAccessedBy(Place),
}

/// Managed memory. On any other kind, which cannot move, these calls do nothing.
impl<B: Backend> Device<B> {
    /// Enqueues a move of the pages that hold `range`, as `cudaMemPrefetchAsync` does. A graph cannot
    /// capture it.
    ///
    /// ```
    /// # use warpwright::memory::Place;
    /// # let device = warpwright::Cpu::new();
    /// let table = device.managed::<f32>(1 << 20)?;
    /// device.prefetch(&table.slice(..1 << 16)?, Place::Gpu)?;
    /// # Ok::<(), warpwright::Error>(())
    /// ```
    pub fn prefetch<T: Value>(&self, range: &(impl Input<T, B> + ?Sized), to: Place) -> Result<()> {
        let managed = range.view().as_managed();
        managed.map_or(Ok(()), |(allocation, bytes)| self.backend.prefetch(allocation, bytes, to))
    }

    /// Gives `advice` about the pages that hold `range`, as `cudaMemAdvise` does.
    pub fn advise<T: Value>(
        &self,
        range: &(impl Input<T, B> + ?Sized),
        advice: Advice,
    ) -> Result<()> {
        let managed = range.view().as_managed();
        managed.map_or(Ok(()), |(allocation, bytes)| self.backend.advise(allocation, bytes, advice))
    }
}
