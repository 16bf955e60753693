//! Borrowed arrays whose type, shape and strides are values.

use super::arrays::check_type;
use super::{Description, ElementType};
use crate::memory::Untyped;
use crate::primitives::expression::Evaluator;
use crate::runtime::{Span, SpanMut};
use crate::{Axis, Backend, Cuda, Dims, Element, Error, Input, Output, Result, View, ViewMut};
use std::marker::PhantomData;

/// A borrowed array that a primitive can read. It is dense, has [strides](Self::rearrange), or is an
/// [expression](#expressions).
#[derive(Clone)]
pub struct AnyView<'a, B: Backend = Cuda> {
    pub(super) elements: Elements<'a>,
    pub(super) description: Description,
    backend: PhantomData<B>,
}

#[derive(Clone)]
pub(super) enum Elements<'a> {
    Dense(Untyped<'a>),
    /// The buffer has every place of the view, which is not dense.
    Strided(Span<'a>, Box<Dims>),
    Computed(Evaluator<'a>),
    /// The formula is a mask, which stands for bytes of 1 and 0.
    Mask(Evaluator<'a>),
}

impl<'a, B: Backend> AnyView<'a, B> {
    /// The elements of `input`, in this `shape`.
    ///
    /// # Errors
    /// [`Error::LengthMismatch`] unless the shape has just that many elements.
    pub fn new<T: Element>(
        input: &'a (impl Input<T, B> + ?Sized),
        shape: &[usize],
    ) -> Result<Self> {
        Self::of(input.view().span, Description::new(T::TYPE, shape))
    }

    /// Some `bytes` as an array. Another library's memory enters this way, through [`View::from_raw_parts`], or as a
    /// [`Tensor`](crate::dlpack::Tensor).
    ///
    /// # Errors
    /// Those of [`new`](Self::new) and of [`View::reinterpret`].
    pub fn from_bytes(
        bytes: &'a (impl Input<u8, B> + ?Sized),
        element_type: ElementType,
        shape: &[usize],
    ) -> Result<Self> {
        Self::of_bytes(bytes.view().span, element_type, shape)
    }

    pub(crate) fn of_bytes(
        bytes: Span<'a>,
        element_type: ElementType,
        shape: &[usize],
    ) -> Result<Self> {
        let description = Description::new(element_type, shape);
        Self::of(bytes.reinterpret(description.layout())?, description)
    }

    fn of(elements: Span<'a>, description: Description) -> Result<Self> {
        description.check_holds(elements)?;
        Ok(Self::dense(Untyped { elements, count: None }, description))
    }

    pub(super) fn dense(contents: Untyped<'a>, description: Description) -> Self {
        Self::with(Elements::Dense(contents), description)
    }

    pub(super) fn with(elements: Elements<'a>, description: Description) -> Self {
        Self { elements, description, backend: PhantomData }
    }

    /// The type of its elements.
    pub fn element_type(&self) -> ElementType {
        self.description.element_type
    }

    /// The extent of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.description.shape
    }

    /// Whether its elements are stored one after another, with the last axis varying fastest.
    pub fn is_dense(&self) -> bool {
        matches!(self.elements, Elements::Dense(_))
    }

    /// The same elements in another shape.
    ///
    /// # Errors
    /// [`Error::NotDense`], or [`Error::LengthMismatch`] unless the shape has as many elements.
    pub fn reshape(self, shape: &[usize]) -> Result<Self> {
        let description = Description::new(self.element_type(), shape);
        description.check_holds(self.contents("array")?.elements)?;
        Ok(Self { description, ..self })
    }

    /// Another view of the same buffer, whose [`Dims`] `change` makes from this one's. Nothing is copied.
    ///
    /// ```
    /// # use warpwright::dynamic::AnyView;
    /// # let device = warpwright::Cpu::new();
    /// let transposed = AnyView::new(&[1, 2, 3, 4], &[2, 2])?.rearrange(|dims| dims.permute(&[1, 0]))?;
    /// let [copy] = device.dynamic().evaluate(transposed)?.run()?;
    /// assert_eq!(device.download(&copy.view().typed::<i32>()?)?, [1, 3, 2, 4]);
    /// # Ok::<(), warpwright::Error>(())
    /// ```
    ///
    /// # Errors
    /// Those of `change` and of [`Dims::new`]. [`Error::NotDense`] for an expression, [`Error::TakesNoCount`] for an
    /// array with a count, and [`Error::StridesOutOfRange`] if the view leaves the buffer.
    pub fn rearrange(self, change: impl FnOnce(Dims) -> Result<Dims>) -> Result<Self> {
        let (buffer, dims) = self.placed("array")?;
        let dims = change(dims)?;
        dims.check_in("array", buffer.len())?;
        let description = Description::new(self.element_type(), dims.shape());
        match dense_range(&dims) {
            Some(range) => Self::of(buffer.slice(range)?, description),
            None => Ok(Self::with(Elements::Strided(buffer, Box::new(dims)), description)),
        }
    }

    /// The same array, of which only the first `count` elements count, as in a [`CountedView`](crate::CountedView).
    ///
    /// # Errors
    /// [`Error::NotDense`], or [`Error::WrongType`] or [`Error::LengthMismatch`] unless `count` is one `u64`.
    pub fn with_count(self, count: &AnyView<'a, B>) -> Result<Self> {
        check_type("count", count.element_type(), ElementType::U64)?;
        Error::check_len("count", count.description.len(), 1)?;
        let contents = Untyped { count: Some(count.whole("count")?), ..self.contents("array")? };
        Ok(Self::dense(contents, self.description))
    }

    /// All the elements, flat, whether they count or not.
    ///
    /// # Errors
    /// [`Error::NotDense`], or [`Error::WrongType`] unless they have type `T`.
    pub fn typed<T: Element>(&self) -> Result<View<'a, T, B>> {
        check_type("array", self.element_type(), T::TYPE)?;
        Ok(View::of(self.contents("array")?.elements))
    }

    fn contents(&self, argument: &'static str) -> Result<Untyped<'a>> {
        match self.elements {
            Elements::Dense(contents) => Ok(contents),
            _ => Err(Error::NotDense { argument }),
        }
    }

    /// The elements of an `argument` that must be dense, and cannot have a count.
    pub(super) fn whole(&self, argument: &'static str) -> Result<Span<'a>> {
        let Untyped { elements, count } = self.contents(argument)?;
        count.map_or(Ok(elements), |_| Err(Error::TakesNoCount { argument }))
    }

    /// The buffer of an `argument` that is stored and has no count, and where its elements lie in that.
    pub(super) fn placed(&self, argument: &'static str) -> Result<(Span<'a>, Dims)> {
        match &self.elements {
            Elements::Strided(buffer, dims) => Ok((*buffer, **dims)),
            _ => Ok((self.whole(argument)?, Dims::new(self.shape())?)),
        }
    }

    /// Where the elements lie, if they are stored and are not dense.
    pub(super) fn strides(&self) -> Option<&Dims> {
        if let Elements::Strided(_, dims) = &self.elements { Some(dims) } else { None }
    }

    /// The view with its whole buffer for elements, to go to a primitive that is told the [`strides`](Self::strides)
    /// by its axis. It keeps the view's description.
    pub(super) fn into_buffer(self) -> Self {
        let Elements::Strided(elements, _) = self.elements else { return self };
        Self::dense(Untyped { elements, count: None }, self.description)
    }

    /// The elements and the axis for a take, which follows any strides.
    pub(super) fn indexed(self, axis: usize) -> Result<(Self, Axis)> {
        let dense = Axis::new(self.shape(), axis)?;
        let lines = self.strides().and_then(|dims| dims.axis(axis).ok());
        Ok(match lines {
            Some(lines) => (self.into_buffer(), lines),
            None => (self, dense),
        })
    }
}

/// The places that a view fills, if it is dense.
fn dense_range(dims: &Dims) -> Option<std::ops::Range<usize>> {
    let first = if dims.is_empty() { 0 } else { dims.first() };
    dims.is_dense().then(|| first..first + dims.len())
}

/// A borrowed array that a primitive can write.
pub struct AnyViewMut<'a, B: Backend = Cuda> {
    pub(super) span: SpanMut<'a>,
    /// Where the elements lie in the span, unless they are dense. No two share a place.
    pub(super) strides: Option<Box<Dims>>,
    pub(super) description: Description,
    backend: PhantomData<B>,
}

impl<'a, B: Backend> AnyViewMut<'a, B> {
    /// The elements of `out`, in this `shape`.
    ///
    /// # Errors
    /// As for [`AnyView::new`].
    pub fn new<T: Element>(
        out: &'a mut (impl Output<T, B> + ?Sized),
        shape: &[usize],
    ) -> Result<Self> {
        Self::of(out.view_mut().span, Description::new(T::TYPE, shape))
    }

    /// Some `bytes` as an array. Another library's memory enters this way, through [`ViewMut::from_raw_parts`].
    ///
    /// # Errors
    /// As for [`AnyView::from_bytes`].
    pub fn from_bytes(
        bytes: &'a mut (impl Output<u8, B> + ?Sized),
        element_type: ElementType,
        shape: &[usize],
    ) -> Result<Self> {
        Self::of_bytes(bytes.view_mut().span, element_type, shape)
    }

    pub(crate) fn of_bytes(
        bytes: SpanMut<'a>,
        element_type: ElementType,
        shape: &[usize],
    ) -> Result<Self> {
        let description = Description::new(element_type, shape);
        Self::of(bytes.reinterpret(description.layout())?, description)
    }

    fn of(span: SpanMut<'a>, description: Description) -> Result<Self> {
        description.check_holds(span.as_span())?;
        Ok(Self::dense(span, description))
    }

    pub(super) fn dense(span: SpanMut<'a>, description: Description) -> Self {
        Self { span, strides: None, description, backend: PhantomData }
    }

    /// The type of its elements.
    pub fn element_type(&self) -> ElementType {
        self.description.element_type
    }

    /// The extent of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.description.shape
    }

    /// Whether its elements lie one after another, with the last axis varying fastest.
    pub fn is_dense(&self) -> bool {
        self.strides.is_none()
    }

    /// As [`AnyView::rearrange`].
    ///
    /// # Errors
    /// Those of `AnyView::rearrange`, and [`Error::OverlapsItself`] if two elements may share a place.
    pub fn rearrange(self, change: impl FnOnce(Dims) -> Result<Dims>) -> Result<Self> {
        let dims = change(self.dims()?)?;
        dims.check_in("out", self.span.len())?;
        dims.check_disjoint()?;
        let description = Description::new(self.element_type(), dims.shape());
        match dense_range(&dims) {
            Some(range) => Self::of(self.span.slice(range)?, description),
            None => Ok(Self { strides: Some(Box::new(dims)), description, ..self }),
        }
    }

    /// The same array, as an input.
    pub fn view(&self) -> AnyView<'_, B> {
        let elements = match self.strides.clone() {
            Some(dims) => Elements::Strided(self.span.as_span(), dims),
            None => Elements::Dense(Untyped { elements: self.span.as_span(), count: None }),
        };
        AnyView::with(elements, self.description.clone())
    }

    /// The same array, for a shorter time.
    pub fn reborrow(&mut self) -> AnyViewMut<'_, B> {
        let strides = self.strides.clone();
        AnyViewMut { strides, ..AnyViewMut::dense(self.span.reborrow(), self.description.clone()) }
    }

    /// All the elements, flat.
    ///
    /// # Errors
    /// As for [`AnyView::typed`].
    pub fn typed<T: Element>(self) -> Result<ViewMut<'a, T, B>> {
        self.view().typed::<T>()?;
        Ok(self.cast())
    }

    pub(super) fn dims(&self) -> Result<Dims> {
        self.strides.as_deref().map_or_else(|| Dims::new(self.shape()), |dims| Ok(*dims))
    }

    /// The elements of a dense array, as a type of their size.
    pub(super) fn cast<T: Element>(self) -> ViewMut<'a, T, B> {
        assert!(self.is_dense() && size_of::<T>() == self.element_type().size());
        ViewMut::of(self.span)
    }
}
