//! Owned arrays and single elements whose type is a value.

use super::{AnyView, AnyViewMut, ElementType, with_element};
use crate::memory::Untyped;
use crate::runtime::{Class, Memory, Span};
use crate::{Backend, Buffer, Cuda, Device, Element, Error, Result, View};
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
    pub(super) fn check_holds(&self, span: Span) -> Result<()> {
        // An empty array may have extents that are far too large, but no product of some of them may overflow.
        let bound =
            self.shape.iter().try_fold(1usize, |bound, &extent| bound.checked_mul(extent.max(1)));
        Error::check_len("elements", span.len(), bound.map_or(usize::MAX, |_| self.len()))
    }

    pub(super) fn layout(&self) -> Layout {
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
    pub(super) fn new(device: &Device<B>, class: Class, description: Description) -> Result<Self> {
        let size = description.element_type.size();
        let memory = Memory::new(device.runtime(), class, description.len(), size)?;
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

    /// The bytes of its elements.
    pub fn bytes(&self) -> View<'_, u8, B> {
        View::of(self.memory.span().reinterpret(Layout::new::<u8>()).expect("any memory is bytes"))
    }

    /// The array, as an input.
    pub fn view(&self) -> AnyView<'_, B> {
        let contents = Untyped { elements: self.memory.span(), count: None };
        AnyView::dense(contents, self.description.clone())
    }

    /// The array, as an output.
    pub fn view_mut(&mut self) -> AnyViewMut<'_, B> {
        AnyViewMut::dense(self.memory.span_mut(), self.description.clone())
    }
}

impl<B: Backend> std::fmt::Debug for AnyArray<B> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.debug_tuple("AnyArray").field(&self.description).finish()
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
