//! Arrays and single elements whose type is a value.

use super::{ElementType, with_element};
use crate::memory::Untyped;
use crate::runtime::{Class, Memory, Span, SpanMut};
use crate::{
    Backend, Buffer, CountedView, Cuda, Device, Element, Error, Input, Output, Result, View,
    ViewMut,
};
use std::alloc::Layout;
use std::marker::PhantomData;

/// The type and the shape of an array.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Description {
    /// The type of its elements.
    pub element_type: ElementType,
    /// The extent of each axis. With no axes there is one element.
    pub shape: Vec<usize>,
}

impl Description {
    pub(super) fn new(element_type: ElementType, shape: &[usize]) -> Self {
        Self { element_type, shape: shape.to_vec() }
    }

    /// The description of a compaction's count.
    pub(super) fn count() -> Self {
        Self::new(ElementType::U64, &[])
    }

    /// The number of elements, or `usize::MAX` if there are more than that.
    pub fn len(&self) -> usize {
        self.shape.iter().fold(1, |len, &extent| len.saturating_mul(extent))
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.shape.contains(&0)
    }

    /// Checks that the `argument`, which this describes, is as `expected`.
    pub(super) fn check(&self, argument: &'static str, expected: &Self) -> Result<()> {
        check_type(argument, self.element_type, expected.element_type)?;
        self.check_shape(argument, &expected.shape)
    }

    pub(super) fn check_shape(&self, argument: &'static str, expected: &[usize]) -> Result<()> {
        match self.shape == expected {
            true => Ok(()),
            false => Err(Error::ShapeMismatch {
                argument,
                shape: self.shape.clone(),
                expected: expected.to_vec(),
            }),
        }
    }

    /// Checks that `span` has the elements of this shape.
    fn check_holds(&self, span: Span) -> Result<()> {
        // An empty array may have extents that are far too large, but no product of some of them may overflow.
        let bound =
            self.shape.iter().try_fold(1usize, |bound, &extent| bound.checked_mul(extent.max(1)));
        Error::check_len("elements", span.len(), bound.map_or(usize::MAX, |_| self.len()))
    }

    fn layout(&self) -> Layout {
        with_element!(self.element_type, |T| Layout::new::<T>())
    }
}

pub(super) fn check_type(
    argument: &'static str,
    found: ElementType,
    expected: ElementType,
) -> Result<()> {
    if found == expected {
        Ok(())
    } else {
        Err(Error::WrongType { argument, found, expected: expected.name() })
    }
}

/// An array that we own, in the device's memory.
pub struct AnyArray<B: Backend = Cuda> {
    memory: Memory,
    description: Description,
    backend: PhantomData<B>,
}

impl<B: Backend> AnyArray<B> {
    /// Its elements are unspecified.
    pub(super) fn new(device: &Device<B>, description: Description) -> Result<Self> {
        let size = description.element_type.size();
        let memory = Memory::new(device.runtime(), Class::Device, description.len(), size)?;
        description.check_holds(memory.span())?;
        Ok(Self { memory, description, backend: PhantomData })
    }

    /// Takes over the elements of `buffer`, in this `shape`.
    ///
    /// # Errors
    /// [`Error::LengthMismatch`] unless the shape has just that many elements.
    pub fn from_buffer<T: Element>(buffer: Buffer<T, B>, shape: &[usize]) -> Result<Self> {
        let description = Description::new(T::TYPE, shape);
        description.check_holds(buffer.memory.span())?;
        Ok(Self { memory: buffer.memory, description, backend: PhantomData })
    }

    /// The same elements, along one axis.
    pub fn flattened(self) -> Self {
        Self { description: Description::new(self.element_type(), &[self.memory.len()]), ..self }
    }

    /// The type of its elements.
    pub fn element_type(&self) -> ElementType {
        self.description.element_type
    }

    /// The extent of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.description.shape
    }

    /// The array, as an input.
    pub fn view(&self) -> AnyView<'_, B> {
        let contents = Untyped { elements: self.memory.span(), count: None };
        AnyView { contents, description: self.description.clone(), backend: PhantomData }
    }

    /// The array, as an output.
    pub fn view_mut(&mut self) -> AnyViewMut<'_, B> {
        AnyViewMut {
            span: self.memory.span_mut(),
            description: self.description.clone(),
            backend: PhantomData,
        }
    }
}

impl<B: Backend> std::fmt::Debug for AnyArray<B> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.debug_tuple("AnyArray").field(&self.description).finish()
    }
}

/// A borrowed array that a primitive can read.
#[derive(Clone)]
pub struct AnyView<'a, B: Backend = Cuda> {
    contents: Untyped<'a>,
    pub(super) description: Description,
    backend: PhantomData<B>,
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

    /// Some `bytes` as an array. Another library's memory enters this way, through [`View::from_raw_parts`].
    ///
    /// # Errors
    /// Those of [`new`](Self::new) and of [`View::reinterpret`].
    pub fn from_bytes(
        bytes: &'a (impl Input<u8, B> + ?Sized),
        element_type: ElementType,
        shape: &[usize],
    ) -> Result<Self> {
        let description = Description::new(element_type, shape);
        Self::of(bytes.view().span.reinterpret(description.layout())?, description)
    }

    fn of(elements: Span<'a>, description: Description) -> Result<Self> {
        description.check_holds(elements)?;
        Ok(Self { contents: Untyped { elements, count: None }, description, backend: PhantomData })
    }

    /// The type of its elements.
    pub fn element_type(&self) -> ElementType {
        self.description.element_type
    }

    /// The extent of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.description.shape
    }

    /// The same elements in another shape.
    ///
    /// # Errors
    /// [`Error::LengthMismatch`] unless that has as many elements.
    pub fn reshape(self, shape: &[usize]) -> Result<Self> {
        let description = Description::new(self.element_type(), shape);
        description.check_holds(self.contents.elements)?;
        Ok(Self { description, ..self })
    }

    /// The same array, of which only the first `count` elements count, as in a [`CountedView`].
    ///
    /// # Errors
    /// [`Error::WrongType`] or [`Error::LengthMismatch`] unless `count` is one `u64`.
    pub fn with_count(self, count: &AnyView<'a, B>) -> Result<Self> {
        check_type("count", count.element_type(), ElementType::U64)?;
        Error::check_len("count", count.description.len(), 1)?;
        Ok(Self {
            contents: Untyped { count: Some(count.whole("count")?), ..self.contents },
            ..self
        })
    }

    /// All the elements, flat, whether they count or not.
    ///
    /// # Errors
    /// [`Error::WrongType`] unless they have type `T`.
    pub fn typed<T: Element>(&self) -> Result<View<'a, T, B>> {
        check_type("array", self.element_type(), T::TYPE).map(|()| View::of(self.contents.elements))
    }

    /// The bytes of all the elements.
    pub fn bytes(&self) -> View<'a, u8, B> {
        View::of(
            self.contents.elements.reinterpret(Layout::new::<u8>()).expect("any memory is bytes"),
        )
    }

    /// The elements and their count, as a type of their size.
    pub(super) fn counted<T: Element>(&self) -> CountedView<'a, T, B> {
        assert_eq!(size_of::<T>(), self.element_type().size());
        CountedView::of(self.contents)
    }

    /// The elements of an `argument` that cannot have a count.
    pub(super) fn whole(&self, argument: &'static str) -> Result<Span<'a>> {
        self.contents
            .count
            .map_or(Ok(self.contents.elements), |_| Err(Error::TakesNoCount { argument }))
    }

    /// [`whole`](Self::whole), as a type of their size.
    pub(super) fn uncounted<T: Element>(&self, argument: &'static str) -> Result<View<'a, T, B>> {
        self.whole(argument).map(|_| self.counted().values)
    }
}

/// A borrowed array that a primitive can write.
pub struct AnyViewMut<'a, B: Backend = Cuda> {
    pub(super) span: SpanMut<'a>,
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
        let description = Description::new(element_type, shape);
        Self::of(bytes.view_mut().span.reinterpret(description.layout())?, description)
    }

    fn of(span: SpanMut<'a>, description: Description) -> Result<Self> {
        description.check_holds(span.as_span())?;
        Ok(Self { span, description, backend: PhantomData })
    }

    /// The elements, as a type of their size.
    pub(super) fn cast<T: Element>(self) -> ViewMut<'a, T, B> {
        assert_eq!(size_of::<T>(), self.description.element_type.size());
        ViewMut::of(self.span)
    }
}

/// One element of any type. Each [`Element`] converts to it.
#[derive(Clone, Copy, Debug)]
pub struct Scalar {
    element_type: ElementType,
    bytes: [u8; 8],
}

impl<T: Element> From<T> for Scalar {
    fn from(value: T) -> Self {
        let mut bytes = [0; 8];
        bytes[..size_of::<T>()].copy_from_slice(bytemuck::bytes_of(&value));
        Self { element_type: T::TYPE, bytes }
    }
}

impl Scalar {
    /// Its type.
    pub fn element_type(self) -> ElementType {
        self.element_type
    }

    /// The value, which must have type `T`: a conversion could change what a comparison means.
    pub(super) fn get<T: Element>(self) -> Result<T> {
        check_type("value", self.element_type, T::TYPE)?;
        Ok(bytemuck::pod_read_unaligned(&self.bytes[..size_of::<T>()]))
    }
}
