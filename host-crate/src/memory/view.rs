//! Borrowed runs of elements. Every input and output becomes one before a primitive sees it.

use super::{Input, Output, Value, arguments};
use crate::backend::{Backend, Cuda, Lend, LendMut};
use crate::{Error, Result};
use std::marker::PhantomData;
use std::ops::{Bound, Range, RangeBounds};

/// Part or all of an [`Input`], as `&[T]` is of a `Vec`.
pub struct View<'a, T, B: Backend = Cuda> {
    /// What tracks the uses of the memory, if anything does.
    owner: Option<&'a dyn Lend<B>>,
    span: Span<T>,
}

/// Part or all of an [`Output`], as `&mut [T]` is of a `Vec`.
pub struct ViewMut<'a, T, B: Backend = Cuda> {
    owner: Option<&'a mut dyn LendMut<B>>,
    span: Span<T>,
}

impl<'a, T: Value, B: Backend> View<'a, T, B> {
    /// The number of elements.
    pub fn len(&self) -> usize {
        self.span.len
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.span.len == 0
    }

    /// The elements in `range`.
    pub fn slice(&self, range: impl RangeBounds<usize>) -> Result<Self> {
        Ok(Self { owner: self.owner, span: self.span.part(range)? })
    }

    /// The first `len` elements of `owner`, which has that many.
    pub(crate) fn new(owner: &'a dyn Lend<B>, len: usize) -> Self {
        Self { owner: Some(owner), span: Span::new(0, len) }
    }

    /// # Safety
    /// The elements are valid for each call that is given the view, until it has run.
    pub(crate) unsafe fn at(first: *const T, len: usize) -> Self {
        Self { owner: None, span: Span::at(first, len) }
    }

    /// The same bytes, as elements of the same size or a smaller one.
    pub(crate) fn cast<U: Value>(self) -> View<'a, U, B> {
        View { owner: self.owner, span: self.span.cast() }
    }

    /// No elements: a kernel's optional argument, left out.
    pub(crate) fn none() -> Self {
        Self { owner: None, span: Span::at(std::ptr::null(), 0) }
    }

    /// Whether it is pinned or mapped memory of ours.
    pub(crate) fn is_locked(&self) -> bool {
        self.owner.is_some_and(Lend::is_locked)
    }

    /// Whether it is locked host memory that a kernel can cross the bus for in whole vectors.
    pub(crate) fn suits_zero_copy(&self) -> bool {
        self.is_locked() && self.span.start.is_multiple_of(16)
    }

    /// The allocation and the bytes within it, if the memory is managed.
    pub(crate) fn as_managed(&self) -> Option<(&'a B::Allocation, Range<usize>)> {
        Some((self.owner?.as_managed()?, self.span.bytes()))
    }

    pub(crate) fn lend_to(self, call: &mut B::Call<'a>) -> Result<*const T> {
        match self.owner {
            Some(owner) => Ok(owner.lend(call, self.span.bytes())?.cast()),
            None => Ok(std::ptr::with_exposed_provenance(self.span.start)),
        }
    }
}

impl<'a, T: Value, B: Backend> ViewMut<'a, T, B> {
    /// The number of elements.
    pub fn len(&self) -> usize {
        self.span.len
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.span.len == 0
    }

    /// The elements in `range`.
    pub fn slice(&self, range: impl RangeBounds<usize>) -> Result<View<'_, T, B>> {
        self.view().slice(range)
    }

    /// The elements in `range`, to write.
    pub fn slice_mut(&mut self, range: impl RangeBounds<usize>) -> Result<ViewMut<'_, T, B>> {
        self.view_mut().into_slice(range)
    }

    pub(crate) fn into_slice(self, range: impl RangeBounds<usize>) -> Result<Self> {
        Ok(Self { span: self.span.part(range)?, owner: self.owner })
    }

    /// The same bytes, as elements of the same size or a smaller one.
    pub(crate) fn cast<U: Value>(self) -> ViewMut<'a, U, B> {
        ViewMut { owner: self.owner, span: self.span.cast() }
    }

    /// As [`View::none`].
    pub(crate) fn none() -> Self {
        Self { owner: None, span: Span::at(std::ptr::null(), 0) }
    }

    /// The view, if it is the one element that the output named `argument` must be.
    pub(crate) fn slot(self, argument: &'static str) -> Result<Self> {
        Error::check_len(argument, self.len(), 1).map(|()| self)
    }

    /// As [`View::new`].
    pub(crate) fn new(owner: &'a mut dyn LendMut<B>, len: usize) -> Self {
        Self { owner: Some(owner), span: Span::new(0, len) }
    }

    /// # Safety
    /// The elements belong to each call that is given the view, until it has run.
    pub(crate) unsafe fn at(first: *mut T, len: usize) -> Self {
        Self { owner: None, span: Span::at(first, len) }
    }

    pub(crate) fn lend_to(self, call: &mut B::Call<'a>) -> Result<*mut T> {
        match self.owner {
            Some(owner) => Ok(owner.lend_mut(call, self.span.bytes())?.cast()),
            None => Ok(std::ptr::with_exposed_provenance_mut(self.span.start)),
        }
    }
}

impl<T: Value, B: Backend> Clone for View<'_, T, B> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: Value, B: Backend> Copy for View<'_, T, B> {}

impl<T: Value, B: Backend> Input<T, B> for View<'_, T, B> {
    fn view(&self) -> View<'_, T, B> {
        View { owner: self.owner.map(|owner| owner as _), span: self.span }
    }
}

impl<T: Value, B: Backend> Input<T, B> for ViewMut<'_, T, B> {
    fn view(&self) -> View<'_, T, B> {
        View { owner: self.owner.as_deref().map(|owner| owner as _), span: self.span }
    }
}

impl<T: Value, B: Backend> Output<T, B> for ViewMut<'_, T, B> {
    fn view_mut(&mut self) -> ViewMut<'_, T, B> {
        ViewMut { owner: self.owner.as_deref_mut().map(|owner| owner as _), span: self.span }
    }
}

arguments!(input [T: Value, B: Backend] View<'_, T, B>, B);
arguments!(input [T: Value, B: Backend] ViewMut<'_, T, B>, B);
arguments!(output [T: Value, B: Backend] ViewMut<'_, T, B>, B);

#[derive(Clone, Copy)]
struct Span<T> {
    /// In bytes: an offset into the owner, or with no owner an address.
    start: usize,
    len: usize,
    elements: PhantomData<T>,
}

impl<T: Copy> Span<T> {
    fn new(start: usize, len: usize) -> Self {
        Self { start, len, elements: PhantomData }
    }

    /// Other libraries give a null address for no elements, which a kernel's slice must not have.
    fn at(first: *const T, len: usize) -> Self {
        Self::new(if len == 0 { align_of::<T>() } else { first.expose_provenance() }, len)
    }

    fn cast<U: Copy>(self) -> Span<U> {
        assert!(
            size_of::<T>().is_multiple_of(size_of::<U>()) && align_of::<U>() <= align_of::<T>()
        );
        Span::new(self.start, self.bytes().len() / size_of::<U>())
    }

    fn bytes(self) -> Range<usize> {
        self.start..self.start + self.len * size_of::<T>()
    }

    fn part(self, range: impl RangeBounds<usize>) -> Result<Self> {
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
        Ok(Self::new(self.start + start * size_of::<T>(), end - start))
    }
}
