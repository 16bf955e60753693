//! The traits through which a primitive takes elements whose number may be known only on the device.

use super::sealed::{Closed, Sealed, Stored};
use super::{Buffer, Counted, CountedView, CountedViewMut, Value};
use crate::runtime::{Backend, Cuda, Span};
use crate::{Element, Result};
use std::marker::PhantomData;
use std::sync::Arc;

/// An [`Input`](super::Input), or a [`Counted`] or [`CountedView`], of which only the first elements count.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a buffer of `{T}` on this device",
    note = "a GPU cannot read host data: copy it there with `gpu.upload(&data)?`, or stream it with `gpu.pipeline()`",
    note = "this argument takes no expression: pass the result of `evaluate`"
)]
pub trait Sequence<T: Value, B: Backend = Cuda>: Sealed<T, B> + Stored {
    /// Who knows the length.
    type Length: Length;

    /// The elements, with their count if there is one.
    fn as_counted(&self) -> CountedView<'_, T, B>;
}

/// What a primitive can change in place: an [`Output`](super::Output), a [`Counted`] or a [`CountedViewMut`].
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a writable buffer of `{T}` on this device",
    note = "a GPU cannot change host data: copy it there with `gpu.upload(&data)?`"
)]
pub trait SequenceMut<T: Value, B: Backend = Cuda>: Sequence<T, B> {
    /// The elements, with their count if there is one.
    fn as_counted_mut(&mut self) -> CountedViewMut<'_, T, B>;
}

/// Who knows a [`Sequence`]'s length: [`Known`] or [`OnTheDevice`].
pub trait Length: Closed {
    /// New elements of type `U`, as many as the sequence has.
    type Like<U, B: Backend>;

    #[doc(hidden)]
    fn like<U: Value, B: Backend>(
        values: Buffer<U, B>,
        count: impl FnOnce() -> Result<Buffer<u64, B>>,
    ) -> Result<Self::Like<U, B>>;
}

/// The host knows the length.
pub enum Known {}

/// Only the device knows the length.
pub enum OnTheDevice {}

/// A result with one `U` for each element of a sequence whose [`Length`] is `L`: a [`Buffer`] for an
/// [`Input`](super::Input), and otherwise a [`Counted`].
pub type Like<L, U, B> = <L as Length>::Like<U, B>;

impl Closed for Known {}
impl Closed for OnTheDevice {}

impl Length for Known {
    type Like<U, B: Backend> = Buffer<U, B>;

    fn like<U: Value, B: Backend>(
        values: Buffer<U, B>,
        _: impl FnOnce() -> Result<Buffer<u64, B>>,
    ) -> Result<Buffer<U, B>> {
        Ok(values)
    }
}

impl Length for OnTheDevice {
    type Like<U, B: Backend> = Counted<U, B>;

    fn like<U: Value, B: Backend>(
        values: Buffer<U, B>,
        count: impl FnOnce() -> Result<Buffer<u64, B>>,
    ) -> Result<Counted<U, B>> {
        Ok(Counted { values, count: Arc::new(count()?) })
    }
}

/// The type of a sequence's elements and its [`Length`], as one type: an [`Element`], or one [`WithCount`].
///
/// It lets a call of [`cast`](crate::Device::cast) name just two types, as in `cast::<u8, _>`.
pub trait Contents: Closed {
    /// The type of the elements.
    type Element: Element;
    /// Who knows their number.
    type Length: Length;
}

/// The [`Contents`] of a sequence of `T` whose count is on the device.
pub struct WithCount<T>(PhantomData<T>);

impl<T: Element> Closed for T {}
impl<T: Element> Closed for WithCount<T> {}

impl<T: Element> Contents for T {
    type Element = T;
    type Length = Known;
}

impl<T: Element> Contents for WithCount<T> {
    type Element = T;
    type Length = OnTheDevice;
}

/// A [`Sequence`] with these [`Contents`].
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a buffer of `{C}` on this device",
    note = "a GPU cannot read host data: copy it there with `gpu.upload(&data)?`, or stream it with `gpu.pipeline()`",
    note = "for a `Counted`, leave the input's type to be inferred, as in `cast::<f32, _>`"
)]
pub trait Holds<C, B: Backend = Cuda>: Sealed<C, B> {
    #[doc(hidden)]
    fn contents(&self) -> Untyped<'_>;
}

/// A sequence, less the type of its elements.
#[derive(Clone, Copy)]
pub struct Untyped<'a> {
    pub(crate) elements: Span<'a>,
    pub(crate) count: Option<Span<'a>>,
}
