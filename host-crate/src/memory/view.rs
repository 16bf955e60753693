//! Borrowed runs of elements. Every input and output becomes one before a primitive sees it.

use super::{Input, Output, Value, arguments};
use crate::Result;
use crate::runtime::{Backend, Cuda, Lend, LendMut, Span, SpanMut};
use std::alloc::Layout;
use std::marker::PhantomData;
use std::ops::RangeBounds;

/// Part or all of an [`Input`], as `&[T]` is of a `Vec`.
pub struct View<'a, T, B: Backend = Cuda> {
    pub(crate) span: Span<'a>,
    types: PhantomData<(T, B)>,
}

/// Part or all of an [`Output`], as `&mut [T]` is of a `Vec`.
pub struct ViewMut<'a, T, B: Backend = Cuda> {
    pub(crate) span: SpanMut<'a>,
    types: PhantomData<(T, B)>,
}

impl<'a, T: Value, B: Backend> View<'a, T, B> {
    /// The number of elements.
    pub fn len(&self) -> usize {
        self.span.len()
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The elements in `range`.
    ///
    /// # Errors
    /// [`Error::OutOfRange`](crate::Error::OutOfRange) if the range falls, or reaches past the end.
    pub fn slice(&self, range: impl RangeBounds<usize>) -> Result<Self> {
        self.span.slice(range).map(Self::of)
    }

    /// The same bytes, as elements of another type. Nothing is copied or converted.
    ///
    /// ```
    /// # use warpwright::Input;
    /// # let device = warpwright::Cpu::new();
    /// let numbers = device.upload(&[1.0f32, -0.0])?;
    /// let bits = numbers.view().reinterpret::<u32>()?;
    /// assert_eq!(device.download(&bits)?, [0x3f80_0000, 0x8000_0000]);
    /// # Ok::<(), warpwright::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::CannotReinterpret`](crate::Error::CannotReinterpret) unless the bytes are a whole number of `U`,
    /// and are aligned for it. Of cudarc's slices, only the alignment of their own type is known.
    pub fn reinterpret<U: Value>(self) -> Result<View<'a, U, B>> {
        self.span.reinterpret(Layout::new::<U>()).map(View::of)
    }

    /// `span` has elements with the layout of `T`, in the memory of `B`.
    pub(crate) fn of(span: Span<'a>) -> Self {
        Self { span, types: PhantomData }
    }

    /// The first `len` elements of `owner`, which has that many.
    pub(crate) fn new(owner: &'a dyn Lend, len: usize) -> Self {
        Self::of(Span::new(owner, len, size_of::<T>()))
    }

    /// # Safety
    /// As for [`Span::at`].
    pub(crate) unsafe fn at(first: *const T, len: usize) -> Self {
        // SAFETY: the obligations of the two functions are the same.
        Self::of(unsafe { Span::at(first.cast(), len, size_of::<T>()) })
    }
}

impl<'a, T: Value, B: Backend> ViewMut<'a, T, B> {
    /// The number of elements.
    pub fn len(&self) -> usize {
        self.span.len()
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

    /// The same bytes, as elements of another type.
    ///
    /// # Errors
    /// As for [`View::reinterpret`].
    pub fn reinterpret<U: Value>(self) -> Result<ViewMut<'a, U, B>> {
        self.span.reinterpret(Layout::new::<U>()).map(ViewMut::of)
    }

    pub(crate) fn into_slice(self, range: impl RangeBounds<usize>) -> Result<Self> {
        self.span.slice(range).map(Self::of)
    }

    /// `span` has elements with the layout of `T`, in the memory of `B`.
    pub(crate) fn of(span: SpanMut<'a>) -> Self {
        Self { span, types: PhantomData }
    }

    /// The first `len` elements of `owner`, which has that many.
    pub(crate) fn new(owner: &'a mut dyn LendMut, len: usize) -> Self {
        Self::of(SpanMut::new(owner, len, size_of::<T>()))
    }

    /// # Safety
    /// As for [`SpanMut::at`].
    pub(crate) unsafe fn at(first: *mut T, len: usize) -> Self {
        // SAFETY: the obligations of the two functions are the same.
        Self::of(unsafe { SpanMut::at(first.cast(), len, size_of::<T>()) })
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
        *self
    }
}

impl<T: Value, B: Backend> Input<T, B> for ViewMut<'_, T, B> {
    fn view(&self) -> View<'_, T, B> {
        View::of(self.span.as_span())
    }
}

impl<T: Value, B: Backend> Output<T, B> for ViewMut<'_, T, B> {
    fn view_mut(&mut self) -> ViewMut<'_, T, B> {
        ViewMut::of(self.span.reborrow())
    }
}

arguments!(input [T: Value, B: Backend] View<'_, T, B>, B);
arguments!(input [T: Value, B: Backend] ViewMut<'_, T, B>, B);
arguments!(output [T: Value, B: Backend] ViewMut<'_, T, B>, B);
