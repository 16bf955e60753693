//! Memory that we own.

use super::transfer::zero_in_parallel;
use super::{
    HostVisible, Input, Kind, Managed, Mapped, OnDevice, Output, Pinned, Value, View, ViewMut,
    arguments,
};
use crate::backend::{ALIGNMENT, Access, Backend, Class, Cuda};
use crate::{Device, Error, Result};
use std::marker::PhantomData;
use std::ops::RangeBounds;

/// Elements that a [`Device`] can work on, in memory of one [`Kind`].
///
/// A buffer knows what work is using it. So any stream or thread may use it, or drop it, at any
/// time: each use waits for those that it conflicts with.
pub struct Buffer<T, B: Backend = Cuda, K: Kind = OnDevice> {
    pub(crate) allocation: B::Allocation,
    len: usize,
    contents: PhantomData<(T, K)>,
}

impl<T: Value, B: Backend, K: Kind> Buffer<T, B, K> {
    /// The number of elements.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The elements in `range`.
    pub fn slice(&self, range: impl RangeBounds<usize>) -> Result<View<'_, T, B>> {
        self.view().slice(range)
    }

    /// The elements in `range`, to write.
    pub fn slice_mut(&mut self, range: impl RangeBounds<usize>) -> Result<ViewMut<'_, T, B>> {
        self.view_mut().into_slice(range)
    }

    /// A buffer whose elements are unspecified. `class` must suit `K`.
    pub(crate) fn new(device: &Device<B>, class: Class, len: usize) -> Result<Self> {
        const { assert!(size_of::<T>() > 0 && align_of::<T>() <= ALIGNMENT) };
        let bytes = len as u128 * size_of::<T>() as u128;
        // No machine has more, and below this no size or address can overflow.
        if bytes > isize::MAX as u128 / 2 {
            return Err(Error::OutOfMemory { bytes, memory: "memory" });
        }
        let allocation = device.backend.allocate(class, bytes as usize)?;
        Ok(Self { allocation, len, contents: PhantomData })
    }
}

impl<T: Value, B: Backend, K: HostVisible> Buffer<T, B, K> {
    /// The elements, once the work that writes them has run.
    pub fn as_slice(&self) -> Result<&[T]> {
        let first = B::host_address(&self.allocation, Access::Read)?;
        // SAFETY: no write is pending, and a new one needs `&mut self`.
        Ok(unsafe { std::slice::from_raw_parts(first.cast(), self.len) })
    }

    /// The elements, once all work that uses them has run.
    pub fn as_mut_slice(&mut self) -> Result<&mut [T]> {
        let first = B::host_address(&self.allocation, Access::Write)?;
        // SAFETY: no use is pending, and a new one needs `self`.
        Ok(unsafe { std::slice::from_raw_parts_mut(first.cast(), self.len) })
    }
}

impl<T, B: Backend, K: Kind> std::fmt::Debug for Buffer<T, B, K> {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_struct("Buffer").field("len", &self.len).finish_non_exhaustive()
    }
}

impl<T: Value, B: Backend, K: Kind> Input<T, B> for Buffer<T, B, K> {
    fn view(&self) -> View<'_, T, B> {
        View::new(&self.allocation, self.len)
    }
}

impl<T: Value, B: Backend, K: Kind> Output<T, B> for Buffer<T, B, K> {
    fn view_mut(&mut self) -> ViewMut<'_, T, B> {
        ViewMut::new(&mut self.allocation, self.len)
    }
}

arguments!(input [T: Value, B: Backend, K: Kind] Buffer<T, B, K>, B);
arguments!(output [T: Value, B: Backend, K: Kind] Buffer<T, B, K>, B);

/// Allocation.
impl<B: Backend> Device<B> {
    /// `len` elements of the device's own memory, with all bits zero.
    pub fn zeros<T: Value>(&self, len: usize) -> Result<Buffer<T, B>> {
        self.produce(len, |out| self.fill_into(0u8, &mut out.view_mut().cast()))
    }

    /// `len` zeros in [`Pinned`] memory.
    ///
    /// ```
    /// # let device = warpwright::Cpu::new();
    /// let mut numbers = device.pinned::<f32>(3)?;
    /// numbers.as_mut_slice()?.copy_from_slice(&[1.0, 2.0, 3.0]);
    /// let squares = device.square(&numbers)?;
    /// device.copy_into(&squares, &mut numbers)?;
    /// assert_eq!(numbers.as_slice()?, [1.0, 4.0, 9.0]); // waits for the copy
    /// # Ok::<(), warpwright::Error>(())
    /// ```
    pub fn pinned<T: Value>(&self, len: usize) -> Result<Buffer<T, B, Pinned>> {
        self.host_zeros(Class::Pinned, len)
    }

    /// `len` zeros in [`Mapped`] memory.
    pub fn mapped<T: Value>(&self, len: usize) -> Result<Buffer<T, B, Mapped>> {
        self.host_zeros(Class::Mapped, len)
    }

    /// `len` zeros in [`Managed`] memory.
    ///
    /// It is refused unless the GPU has room for it and for all other managed buffers of ours,
    /// wherever they are now: a GPU that must evict pages to go on can all but hang.
    pub fn managed<T: Value>(&self, len: usize) -> Result<Buffer<T, B, Managed>> {
        self.host_zeros(Class::Managed, len)
    }

    fn host_zeros<T: Value, K: HostVisible>(
        &self,
        class: Class,
        len: usize,
    ) -> Result<Buffer<T, B, K>> {
        let mut buffer = Buffer::new(self, class, len)?;
        zero_in_parallel(buffer.as_mut_slice()?);
        Ok(buffer)
    }

    /// Working memory.
    pub(crate) fn scratch<T: Value>(&self, len: usize) -> Result<Buffer<T, B>> {
        Buffer::new(self, Class::Scratch, len)
    }

    /// A new buffer, of which `write` sets every element.
    pub(crate) fn produce<T: Value>(
        &self,
        len: usize,
        write: impl FnOnce(&mut Buffer<T, B>) -> Result<()>,
    ) -> Result<Buffer<T, B>> {
        let mut buffer = Buffer::new(self, Class::Device, len)?;
        write(&mut buffer)?;
        Ok(buffer)
    }

    /// Waits for the one value that `write` makes. The kernel sends it straight to host memory.
    pub(crate) fn wait_for<T: Value>(
        &self,
        write: impl FnOnce(&mut Buffer<T, B, Pinned>) -> Result<()>,
    ) -> Result<T> {
        let mut slot = Buffer::new(self, Class::Pinned, 1)?;
        write(&mut slot)?;
        Ok(slot.as_slice()?[0])
    }

    /// At least `len` words for a look-back. It takes the whole block, to keep all of it tidy.
    pub(crate) fn look_back_scratch(&self, len: usize) -> Result<Buffer<u64, B>> {
        let mut scratch = Buffer::new(self, Class::LookBack, len)?;
        scratch.len = B::capacity(&scratch.allocation) / size_of::<u64>();
        Ok(scratch)
    }

    /// Working memory that is all zeros. Each launch that uses it must leave it so.
    pub(crate) fn zeroed_scratch<T: Value>(&self, len: usize) -> Result<Buffer<T, B>> {
        Buffer::new(self, Class::ZeroedScratch, len)
    }
}
