//! Borrowed runs of elements, of which only the size is known.

use super::{Call, Lend, LendMut};
use crate::{Error, Result};
use std::marker::PhantomData;
use std::ops::{Bound, Range, RangeBounds};
use std::ptr::NonNull;

/// Where some elements lie.
#[derive(Clone, Copy)]
struct Extent {
    /// In bytes: an offset into the owner, or with no owner an address.
    start: usize,
    len: usize,
    element_size: usize,
}

/// Elements that a call can read.
#[derive(Clone, Copy)]
pub struct Span<'a> {
    /// What tracks the uses of the memory, if anything does.
    owner: Option<&'a dyn Lend>,
    extent: Extent,
}

/// Elements that a call can write.
pub struct SpanMut<'a> {
    /// It stands for a `&'a mut`. That would not let `'a` shrink, and so would give every struct that holds two
    /// spans two lifetimes.
    owner: Option<NonNull<dyn LendMut + 'a>>,
    extent: Extent,
    borrow: PhantomData<&'a mut ()>,
}

// SAFETY: it stands for a `&mut dyn LendMut`, which is `Send`.
unsafe impl Send for SpanMut<'_> {}
// SAFETY: it stands for a `&mut dyn LendMut`, which is `Sync`.
unsafe impl Sync for SpanMut<'_> {}

/// The input and the output of a primitive that can work in place.
pub struct InOut<'a> {
    /// `None` if the input is the output.
    pub input: Option<Span<'a>>,
    pub out: SpanMut<'a>,
}

impl InOut<'_> {
    pub fn is_in_place(&self) -> bool {
        self.input.is_none()
    }

    /// The input, wherever it is.
    pub fn source(&self) -> Span<'_> {
        self.input.unwrap_or(self.out.as_span())
    }
}

impl<'a> Span<'a> {
    /// No elements, for a kernel's buffer that goes unused.
    pub const EMPTY: Self = Self { owner: None, extent: Extent::EMPTY };

    /// The first `len` elements of `owner`, which has that many.
    pub fn new(owner: &'a dyn Lend, len: usize, element_size: usize) -> Self {
        Self { owner: Some(owner), extent: Extent { start: 0, len, element_size } }
    }

    /// # Safety
    /// The elements are aligned, and valid for each call that is given the span, until it has run.
    pub unsafe fn at(first: *const u8, len: usize, element_size: usize) -> Self {
        Self { owner: None, extent: Extent::at(first, len, element_size) }
    }

    pub fn len(self) -> usize {
        self.extent.len
    }

    pub fn element_size(self) -> usize {
        self.extent.element_size
    }

    pub fn owner(self) -> Option<&'a dyn Lend> {
        self.owner
    }

    /// Whether the two are the very same elements.
    pub fn is_same_as(self, other: Self) -> bool {
        let owner = |span: Self| span.owner.map(|owner| std::ptr::from_ref(owner).addr());
        (owner(self), self.bytes(), self.element_size())
            == (owner(other), other.bytes(), other.element_size())
    }

    /// The bytes of the elements within their owner.
    pub fn bytes(self) -> Range<usize> {
        self.extent.bytes()
    }

    pub fn slice(self, range: impl RangeBounds<usize>) -> Result<Self> {
        Ok(Self { extent: self.extent.slice(range)?, ..self })
    }

    /// The same bytes, as elements that have this size and alignment.
    pub fn reinterpret(self, element: std::alloc::Layout) -> Result<Self> {
        Ok(Self { extent: self.extent.reinterpret(self.owner, element)?, ..self })
    }

    /// Whether it is pinned or mapped memory of ours.
    pub fn is_locked(self) -> bool {
        self.owner.is_some_and(Lend::is_locked)
    }

    pub fn is_managed(self) -> bool {
        self.owner.is_some_and(|owner| owner.as_managed().is_some())
    }

    /// Whether it is locked host memory that a kernel can cross the bus for in whole vectors.
    pub fn suits_zero_copy(self) -> bool {
        self.is_locked() && self.extent.start.is_multiple_of(16)
    }

    /// Orders `call` after the last write, and gives the address of the first element.
    pub fn lend(self, call: &mut Call<'a>) -> Result<*const u8> {
        match self.owner {
            Some(owner) => owner.lend(call, self.bytes()),
            None => Ok(std::ptr::with_exposed_provenance(self.extent.start)),
        }
    }
}

impl<'a> SpanMut<'a> {
    /// No elements, for a kernel's buffer that goes unused.
    pub const EMPTY: Self = Self { owner: None, extent: Extent::EMPTY, borrow: PhantomData };

    /// The first `len` elements of `owner`, which has that many.
    pub fn new(owner: &'a mut dyn LendMut, len: usize, element_size: usize) -> Self {
        let extent = Extent { start: 0, len, element_size };
        Self { owner: Some(NonNull::from(owner)), extent, borrow: PhantomData }
    }

    /// # Safety
    /// The elements are aligned, and belong to each call that is given the span, until it has run.
    pub unsafe fn at(first: *mut u8, len: usize, element_size: usize) -> Self {
        Self { owner: None, extent: Extent::at(first, len, element_size), borrow: PhantomData }
    }

    pub fn len(&self) -> usize {
        self.extent.len
    }

    pub fn element_size(&self) -> usize {
        self.extent.element_size
    }

    pub fn as_span(&self) -> Span<'_> {
        // SAFETY: the pointer stands for a `&mut`, of which this is a shared reborrow.
        let owner = self.owner.map(|owner| unsafe { owner.as_ref() } as &dyn Lend);
        Span { owner, extent: self.extent }
    }

    /// The same elements, for a shorter time.
    pub fn reborrow(&mut self) -> SpanMut<'_> {
        SpanMut { ..*self }
    }

    pub fn slice(self, range: impl RangeBounds<usize>) -> Result<Self> {
        Ok(Self { extent: self.extent.slice(range)?, ..self })
    }

    /// The same bytes, as elements that have this size and alignment.
    pub fn reinterpret(self, element: std::alloc::Layout) -> Result<Self> {
        Ok(Self { extent: self.as_span().reinterpret(element)?.extent, ..self })
    }

    /// The span, if it is the one element that the output named `argument` must be.
    pub fn slot(self, argument: &'static str) -> Result<Self> {
        Error::check_len(argument, self.len(), 1).map(|()| self)
    }

    /// Orders `call` after every earlier use, and gives the address of the first element.
    pub fn lend(self, call: &mut Call<'a>) -> Result<*mut u8> {
        match self.owner {
            // SAFETY: the pointer stands for a `&'a mut`, which this call uses up.
            Some(mut owner) => unsafe { owner.as_mut() }.lend_mut(call, self.extent.bytes()),
            None => Ok(std::ptr::with_exposed_provenance_mut(self.extent.start)),
        }
    }
}

impl Extent {
    /// A kernel's slice must be aligned and not null, even if it is empty.
    const EMPTY: Self = Self { start: super::ALIGNMENT, len: 0, element_size: 1 };

    /// Other libraries give a null address for no elements.
    fn at(first: *const u8, len: usize, element_size: usize) -> Self {
        let start = if len == 0 { Self::EMPTY.start } else { first.expose_provenance() };
        Self { start, len, element_size }
    }

    fn bytes(self) -> Range<usize> {
        self.start..self.start + self.len * self.element_size
    }

    fn slice(self, range: impl RangeBounds<usize>) -> Result<Self> {
        let start = match range.start_bound() {
            Bound::Included(&start) => start,
            Bound::Excluded(&before) => before.saturating_add(1),
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(&last) => last.saturating_add(1),
            Bound::Excluded(&end) => end,
            Bound::Unbounded => self.len,
        };
        if start > end || end > self.len {
            return Err(Error::OutOfRange { range: start..end, len: self.len });
        }
        Ok(Self { start: self.start + start * self.element_size, len: end - start, ..self })
    }

    fn reinterpret(self, owner: Option<&dyn Lend>, element: std::alloc::Layout) -> Result<Self> {
        let (bytes, size) = (self.bytes().len(), element.size());
        let reason = if size == 0 || !bytes.is_multiple_of(size) {
            "they are not a whole number of those"
        } else if owner.is_some_and(|owner| owner.alignment() < element.align()) {
            "another library's memory is only known to be aligned for its own type"
        } else if !self.start.is_multiple_of(element.align()) {
            "they do not start at a multiple of that type's alignment"
        } else {
            return Ok(Self { len: bytes / size, element_size: size, ..self });
        };
        Err(Error::CannotReinterpret { bytes, size, reason })
    }
}
