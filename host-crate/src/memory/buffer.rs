//! Memory that we own.

use super::transfer::zero_in_parallel;
use super::{
    HostVisible, Input, Kind, Managed, Mapped, OnDevice, Output, Pinned, Value, View, ViewMut,
    arguments,
};
use crate::runtime::{ALIGNMENT, Access, Backend, Class, Cuda, Memory};
use crate::{Device, Result};
use std::marker::PhantomData;
use std::ops::RangeBounds;

/// Elements that a [`Device`] can work on, in memory of one [`Kind`].
///
/// A buffer knows what work is using it. So any stream or thread may use it, or drop it, at any
/// time: each use waits for those that it conflicts with.
pub struct Buffer<T, B: Backend = Cuda, K: Kind = OnDevice> {
    pub(crate) memory: Memory,
    contents: PhantomData<(T, B, K)>,
}

impl<T: Value, B: Backend, K: Kind> Buffer<T, B, K> {
    /// The number of elements.
    pub fn len(&self) -> usize {
        self.memory.len()
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The elements in `range`.
    ///
    /// # Errors
    /// As for [`View::slice`].
    pub fn slice(&self, range: impl RangeBounds<usize>) -> Result<View<'_, T, B>> {
        self.view().slice(range)
    }

    /// The elements in `range`, to write.
    ///
    /// # Errors
    /// As for [`View::slice`].
    pub fn slice_mut(&mut self, range: impl RangeBounds<usize>) -> Result<ViewMut<'_, T, B>> {
        self.view_mut().into_slice(range)
    }

    /// Shortens the buffer to its first `len` elements. It does nothing if there are no more than that.
    ///
    /// As with a `Vec`, the memory behind them is freed only with the buffer.
    pub fn truncate(&mut self, len: usize) {
        self.memory.truncate(len);
    }

    /// A buffer whose elements are unspecified. `class` must suit `K`.
    pub(crate) fn new(device: &Device<B>, class: Class, len: usize) -> Result<Self> {
        const { assert!(size_of::<T>() > 0 && align_of::<T>() <= ALIGNMENT) };
        Ok(Self::of(Memory::new(device.runtime(), class, len, size_of::<T>())?))
    }

    /// `memory` has elements of the size of `T`, and is of kind `K`.
    pub(crate) fn of(memory: Memory) -> Self {
        Self { memory, contents: PhantomData }
    }
}

impl<T: Value, B: Backend, K: HostVisible> Buffer<T, B, K> {
    /// The elements, once the work that writes them has run.
    ///
    /// # Errors
    /// [`Error::BadData`](crate::Error::BadData) if the stream that wrote them found bad data, and
    /// [`Error::Driver`](crate::Error::Driver) if the wait fails.
    pub fn as_slice(&self) -> Result<&[T]> {
        let first = self.memory.host_address(Access::Read)?;
        // SAFETY: no write is pending, and a new one needs `&mut self`.
        Ok(unsafe { std::slice::from_raw_parts(first.cast(), self.len()) })
    }

    /// The elements, once all work that uses them has run.
    ///
    /// # Errors
    /// As for [`as_slice`](Self::as_slice).
    pub fn as_mut_slice(&mut self) -> Result<&mut [T]> {
        let first = self.memory.host_address(Access::Write)?;
        // SAFETY: no use is pending, and a new one needs `self`.
        Ok(unsafe { std::slice::from_raw_parts_mut(first.cast(), self.len()) })
    }
}

impl<T, B: Backend, K: Kind> std::fmt::Debug for Buffer<T, B, K> {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_struct("Buffer").field("len", &self.memory.len()).finish_non_exhaustive()
    }
}

impl<T: Value, B: Backend, K: Kind> Input<T, B> for Buffer<T, B, K> {
    fn view(&self) -> View<'_, T, B> {
        View::of(self.memory.span())
    }
}

impl<T: Value, B: Backend, K: Kind> Output<T, B> for Buffer<T, B, K> {
    fn view_mut(&mut self) -> ViewMut<'_, T, B> {
        ViewMut::of(self.memory.span_mut())
    }
}

arguments!(input [T: Value, B: Backend, K: Kind] Buffer<T, B, K>, B);
arguments!(output [T: Value, B: Backend, K: Kind] Buffer<T, B, K>, B);

/// # Allocation
impl<B: Backend> Device<B> {
    /// `len` elements of the device's own memory, with all bits zero.
    ///
    /// # Errors
    /// Only [those of any call](Device#errors).
    pub fn zeros<T: Value>(&self, len: usize) -> Result<Buffer<T, B>> {
        self.produce(len, |out| self.zero(out.memory.span_mut()))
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
    ///
    /// # Errors
    /// Only [those of any call](Device#errors).
    pub fn pinned<T: Value>(&self, len: usize) -> Result<Buffer<T, B, Pinned>> {
        self.host_zeros(Class::Pinned, len)
    }

    /// `len` zeros in [`Mapped`] memory.
    ///
    /// # Errors
    /// Only [those of any call](Device#errors).
    pub fn mapped<T: Value>(&self, len: usize) -> Result<Buffer<T, B, Mapped>> {
        self.host_zeros(Class::Mapped, len)
    }

    /// `len` zeros in [`Managed`] memory.
    ///
    /// # Errors
    /// [`Error::OutOfMemory`](crate::Error::OutOfMemory) unless the GPU has room for it and for all other managed
    /// buffers of ours, wherever they are now: a GPU that must evict pages to go on can all but hang.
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
}
