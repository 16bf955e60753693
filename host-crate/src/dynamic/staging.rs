//! Copies between views. They are how strides and expressions reach the primitives that need dense arrays.

use super::arrays::check_type;
use super::views::Elements;
use super::{AnyView, AnyViewMut, Front, Prepared};
use crate::array::Transposer;
use crate::memory::sealed::{Sealed, Stored};
use crate::memory::{OnTheDevice, Untyped};
use crate::primitives::expression::{Evaluator, Form};
use crate::runtime::Memory;
use crate::{Backend, CountedView, Data, Device, Element, Error, Result, Sequence, View};
use std::marker::PhantomData;

/// # Copies
impl<'a, B: Backend> Front<'a, B> {
    /// The elements of any view or expression, as a dense array: [`Device::contiguous`] or [`Device::evaluate`].
    pub fn evaluate(self, input: AnyView<'a, B>) -> Result<Prepared<'a, 1, B>> {
        let output = input.description.clone();
        Ok(self.prepare([output], move |device, [out]| device.dynamic().copy_into(input, out)))
    }

    /// Enqueues NumPy's `out[...] = input`, for arrays of one type: [`Device::copy_view_into`]. The input is broadcast.
    pub fn copy_into(self, input: AnyView<'_, B>, out: AnyViewMut<'_, B>) -> Result<()> {
        check_type("input", input.element_type(), out.element_type())?;
        let runtime = self.0.runtime();
        let Some(evaluator) = input.evaluator() else {
            if input.is_dense() && out.is_dense() && input.shape() == out.shape() {
                return runtime.copy(input.whole("input")?, out.span);
            }
            let ((buffer, from), to) = (input.placed("input")?, out.dims()?);
            let from = from.broadcast_to(to.shape())?;
            // SAFETY: the elements have one type, each view lies in its buffer, and an output has no overlap.
            return unsafe { Transposer::new::<B>().copy(runtime, (buffer, from), (out.span, to)) };
        };
        if out.is_dense() && input.shape() == out.shape() {
            // SAFETY: `out` has elements of the expression's type.
            return unsafe { evaluator.store(runtime, out.span) };
        }
        let [values] = self.evaluate(input)?.run_in_scratch()?;
        self.copy_into(values.view(), out)
    }
}

impl<B: Backend> AnyViewMut<'_, B> {
    /// Lets `work` change a dense form of the array: itself, or a copy that is then copied back.
    pub(super) fn change(
        self,
        front: Front<B>,
        work: impl FnOnce(AnyViewMut<B>) -> Result<()>,
    ) -> Result<()> {
        if self.is_dense() {
            return work(self);
        }
        let [mut copy] = front.evaluate(self.view())?.run_in_scratch()?;
        work(copy.view_mut())?;
        front.copy_into(copy.view(), self)
    }
}

impl<'a, B: Backend> AnyView<'a, B> {
    /// The elements and their count, as a type of their size. If they are not dense, this enqueues a copy to scratch.
    pub(super) fn stored<T: Element>(&self, device: &Device<B>) -> Result<Dense<'a, T, B>> {
        assert_eq!(size_of::<T>(), self.element_type().size());
        Ok(Dense(self.staged(device)?, PhantomData))
    }

    /// The same, for a primitive that can compute an expression as it goes. `T` is the type of the elements.
    pub(super) fn data<T: Element>(&self, device: &Device<B>) -> Result<Fusable<'a, T, B>> {
        Ok(match self.evaluator() {
            Some(evaluator) => Fusable::Computed(evaluator),
            None => Fusable::Stored(self.stored(device)?),
        })
    }

    fn staged(&self, device: &Device<B>) -> Result<Staged<'a>> {
        if let Elements::Dense(contents) = self.elements {
            return Ok(Staged::InPlace(contents));
        }
        let mut copy =
            device.runtime().scratch(self.description.len(), self.element_type().size())?;
        let out = AnyViewMut::dense(copy.span_mut(), self.description.clone());
        device.dynamic().copy_into(self.clone(), out)?;
        Ok(Staged::Copied(copy))
    }
}

enum Staged<'a> {
    InPlace(Untyped<'a>),
    Copied(Memory),
}

/// The elements of a view, one after another.
pub(super) struct Dense<'a, T, B>(Staged<'a>, PhantomData<(T, B)>);

impl<T: Element, B: Backend> Dense<'_, T, B> {
    /// The elements of an `argument` that cannot have a count.
    pub fn whole(&self, argument: &'static str) -> Result<View<'_, T, B>> {
        let CountedView { values, count } = self.as_counted();
        count.map_or(Ok(values), |_| Err(Error::TakesNoCount { argument }))
    }
}

impl<T, B> Stored for Dense<'_, T, B> {}
impl<T, B> Sealed<T, B> for Dense<'_, T, B> {}

impl<T: Element, B: Backend> Sequence<T, B> for Dense<'_, T, B> {
    type Length = OnTheDevice;

    fn as_counted(&self) -> CountedView<'_, T, B> {
        CountedView::of(match &self.0 {
            Staged::InPlace(contents) => *contents,
            Staged::Copied(copy) => Untyped { elements: copy.span(), count: None },
        })
    }
}

/// The elements of a view, or the expression that computes them.
pub(super) enum Fusable<'a, T, B> {
    Stored(Dense<'a, T, B>),
    Computed(Evaluator<'a>),
}

impl<T, B> Sealed<T, B> for Fusable<'_, T, B> {}

impl<T: Element, B: Backend> Data<T, B> for Fusable<'_, T, B> {
    type Length = OnTheDevice;

    fn form(&self) -> Form<'_> {
        match self {
            Self::Stored(dense) => dense.form(),
            Self::Computed(evaluator) => Form::Computed(evaluator.clone()),
        }
    }
}
