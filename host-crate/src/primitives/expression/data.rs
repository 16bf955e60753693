//! The trait through which a primitive takes an array or an expression alike.

use super::plan::Evaluator;
use super::{Expr, Mask};
use crate::array::{Array, Layout};
use crate::memory::sealed::{Sealed, Stored};
use crate::memory::{Known, Length, Untyped, Value};
use crate::runtime::{Memory, Span};
use crate::{Backend, CountedView, Cuda, Device, Element, Result, Sequence};
use std::marker::PhantomData;

/// Elements that are stored, in any [`Sequence`], or that an [`Expr`] or a [`Mask`] computes.
///
/// Reductions and selections compute the elements as they go. Any other primitive that takes this stores them in
/// scratch first.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a buffer or an expression of `{T}` on this device",
    note = "a GPU cannot read host data: copy it there with `gpu.upload(&data)?`, or stream it with `gpu.pipeline()`"
)]
pub trait Data<T: Value, B: Backend = Cuda>: Sealed<T, B> {
    /// Who knows the length.
    type Length: Length;

    /// What `then` makes of the evaluator, if this is an expression. For an array `then` is not even compiled, and so
    /// neither are the kernels that it names.
    #[doc(hidden)]
    fn if_computed<'a, R>(&'a self, then: impl FnOnce(Evaluator<'a>) -> R) -> Option<R> {
        match self.form() {
            Form::Stored(_) => None,
            Form::Computed(evaluator) => Some(then(evaluator)),
        }
    }

    #[doc(hidden)]
    fn form(&self) -> Form<'_>;
}

/// Some [`Data`], less the type of its elements.
#[derive(Clone)]
pub enum Form<'a> {
    Stored(Untyped<'a>),
    Computed(Evaluator<'a>),
}

impl<T: Value, B: Backend, S: Sequence<T, B> + Stored + ?Sized> Data<T, B> for S {
    type Length = S::Length;

    fn if_computed<'a, R>(&'a self, _: impl FnOnce(Evaluator<'a>) -> R) -> Option<R> {
        None
    }

    fn form(&self) -> Form<'_> {
        Form::Stored(self.as_counted().untyped())
    }
}

impl<T, B: Backend, L> Sealed<T, B> for Expr<'_, T, B, L> {}

impl<T: Element, B: Backend, L: Length> Data<T, B> for Expr<'_, T, B, L> {
    type Length = L;

    fn form(&self) -> Form<'_> {
        Form::Computed(Evaluator::new::<B>(self.formula.clone(), self.count))
    }
}

impl<B: Backend> Sealed<u8, B> for Mask<'_, B> {}

impl<B: Backend> Data<u8, B> for Mask<'_, B> {
    type Length = Known;

    fn form(&self) -> Form<'_> {
        Form::Computed(Evaluator::new::<B>(self.cast::<u8>().formula, None))
    }
}

/// The layout of some data, as one segment.
pub(crate) fn layout_of<T: Value, B: Backend>(
    data: &(impl Data<T, B> + ?Sized),
) -> Result<Layout<'_>> {
    match data.form() {
        Form::Stored(array) => Ok(Array::from(array).layout),
        Form::Computed(evaluator) => evaluator.layout(),
    }
}

/// Some data in memory: where it was, or in scratch.
pub(crate) struct InMemory<'a, T, B, L> {
    /// With scratch, only its count is used.
    stored: Untyped<'a>,
    scratch: Option<Memory>,
    types: PhantomData<(T, B, L)>,
}

impl<B: Backend> Device<B> {
    /// Enqueues the evaluation of an expression to scratch. An array stays where it is.
    pub(crate) fn in_memory<'a, T: Value, L: Length>(
        &self,
        data: &'a (impl Data<T, B, Length = L> + ?Sized),
    ) -> Result<InMemory<'a, T, B, L>> {
        let (stored, scratch) = match data.form() {
            Form::Stored(array) => (array, None),
            Form::Computed(evaluator) => {
                let scratch = evaluator.to_scratch(self.runtime(), size_of::<T>())?;
                (Untyped { elements: Span::EMPTY, count: evaluator.count }, Some(scratch))
            }
        };
        Ok(InMemory { stored, scratch, types: PhantomData })
    }
}

impl<T, B, L> Stored for InMemory<'_, T, B, L> {}
impl<T, B, L> Sealed<T, B> for InMemory<'_, T, B, L> {}

impl<T: Value, B: Backend, L: Length> Sequence<T, B> for InMemory<'_, T, B, L> {
    type Length = L;

    fn as_counted(&self) -> CountedView<'_, T, B> {
        let elements = self.scratch.as_ref().map_or(self.stored.elements, Memory::span);
        CountedView::of(Untyped { elements, ..self.stored })
    }
}
