//! Owned elements, of which only the size is known: what a buffer holds, and a plan's working memory.

use super::{Access, Allocation, Class, Runtime, Span, SpanMut};
use crate::{Error, Result};

/// An allocation, and how many elements of it are in use.
pub struct Memory {
    allocation: Box<dyn Allocation>,
    len: usize,
    element_size: usize,
}

impl Memory {
    /// The elements are unspecified, unless the class [is zeroed](Class::is_zeroed).
    pub fn new(
        runtime: &dyn Runtime,
        class: Class,
        len: usize,
        element_size: usize,
    ) -> Result<Self> {
        let bytes = len as u128 * element_size as u128;
        // No machine has more, and below this no size or address can overflow.
        if bytes > isize::MAX as u128 / 2 {
            return Err(Error::OutOfMemory { bytes, memory: "memory" });
        }
        Ok(Self { allocation: runtime.allocate(class, bytes as usize)?, len, element_size })
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn truncate(&mut self, len: usize) {
        self.len = self.len.min(len);
    }

    pub fn span(&self) -> Span<'_> {
        Span::new(&*self.allocation, self.len, self.element_size)
    }

    pub fn span_mut(&mut self) -> SpanMut<'_> {
        SpanMut::new(&mut *self.allocation, self.len, self.element_size)
    }

    /// Waits until the host may use memory that it can address.
    pub fn host_address(&self, access: Access) -> Result<*mut u8> {
        self.allocation.host_address(access)
    }

    pub(super) fn allocation_mut(&mut self) -> &mut dyn Allocation {
        &mut *self.allocation
    }

    /// Frees scratch that is not as its class promises, so that nothing uses it again.
    pub fn discard(self) {
        self.allocation.discard();
    }
}

/// Scratch goes back to its pool when it is dropped, which is safe as soon as its last use is enqueued.
impl dyn Runtime {
    /// Working memory, with unspecified elements.
    pub(crate) fn scratch(&self, len: usize, element_size: usize) -> Result<Memory> {
        Memory::new(self, Class::Scratch, len, element_size)
    }

    /// Working memory that is all zeros. Each launch that uses it must leave it so.
    pub(crate) fn zeroed_scratch(&self, len: usize, element_size: usize) -> Result<Memory> {
        Memory::new(self, Class::ZeroedScratch, len, element_size)
    }

    /// At least `words` words for a look-back. It gets its whole allocation, since it must keep all of that tidy.
    pub(crate) fn look_back_scratch(&self, words: usize) -> Result<Memory> {
        let mut scratch = Memory::new(self, Class::LookBack, words, size_of::<u64>())?;
        scratch.len = scratch.allocation.capacity() / size_of::<u64>();
        Ok(scratch)
    }
}
