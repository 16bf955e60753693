//! Lengths that live on the device, so that one primitive can feed the next with no wait.

use super::sealed::Sealed;
use super::{Buffer, Input, Output, Value, View, ViewMut};
use crate::backend::{Backend, Cuda};
use crate::{Device, Element, Error, Fault, Result, Segments};
use std::sync::Arc;

/// An [`Input`], or a [`Counted`] or [`CountedView`], of which only the first elements count.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a buffer of `{T}` on this device",
    note = "host data reaches a GPU through `upload`"
)]
pub trait Sequence<T: Value, B: Backend = Cuda>: Sealed<T, B> {
    /// Who knows the length.
    type Length: Length;

    /// The elements, with their count if there is one.
    fn as_counted(&self) -> CountedView<'_, T, B>;
}

/// Who knows a [`Sequence`]'s length: [`Known`] or [`OnTheDevice`].
pub trait Length {
    /// New elements of type `U`, as many as the sequence has.
    type Like<U, B: Backend>;

    #[doc(hidden)]
    fn like<U: Value, B: Backend>(
        values: Buffer<U, B>,
        copy_count: impl FnOnce() -> Result<Buffer<u64, B>>,
    ) -> Result<Self::Like<U, B>>;
}

/// The host knows the length.
pub enum Known {}

/// Only the device knows the length.
pub enum OnTheDevice {}

/// A result with one `U` for each element of a sequence whose [`Length`] is `L`: a [`Buffer`] for an
/// [`Input`], and otherwise a [`Counted`].
pub type Like<L, U, B> = <L as Length>::Like<U, B>;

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
        copy_count: impl FnOnce() -> Result<Buffer<u64, B>>,
    ) -> Result<Counted<U, B>> {
        Ok(Counted { values, count: Arc::new(copy_count()?) })
    }
}

/// The result of a compaction: a buffer, and on the device the number of its elements that count.
///
/// ```
/// # use warpwright::Is;
/// # let device = warpwright::Cpu::new();
/// let large = device.select(&[5, 80, 7, 90], Is::Greater(10))?; // does not wait
/// assert_eq!(large.values().len(), 4);
/// assert_eq!(device.sum(&large)?, 170i64);
/// assert_eq!(device.download(&large)?, [80i32, 90]);
/// # Ok::<(), warpwright::Error>(())
/// ```
#[derive(Debug)]
pub struct Counted<T, B: Backend = Cuda> {
    pub(crate) values: Buffer<T, B>,
    pub(crate) count: Arc<Buffer<u64, B>>,
}

impl<T: Value, B: Backend> Counted<T, B> {
    /// The whole buffer. Unless a primitive says more, the elements past the count are unspecified.
    pub fn values(&self) -> &Buffer<T, B> {
        &self.values
    }

    /// The count: one element.
    pub fn count(&self) -> &Buffer<u64, B> {
        &self.count
    }

    /// The whole buffer, without its count.
    pub fn into_values(self) -> Buffer<T, B> {
        self.values
    }

    /// Other `values` with this count, such as a map of the whole buffer.
    pub fn with_values<U: Value>(&self, values: Buffer<U, B>) -> Counted<U, B> {
        Counted { values, count: self.count.clone() }
    }
}

/// Any input, together with a count on the device of how many of its elements count.
pub struct CountedView<'a, T, B: Backend = Cuda> {
    pub(crate) values: View<'a, T, B>,
    /// One element, or none if all of `values` count.
    pub(crate) count: View<'a, u64, B>,
}

impl<'a, T: Value, B: Backend> CountedView<'a, T, B> {
    /// The first `count[0]` of `values`. A larger count than that is an [`Error::BadData`] when used.
    pub fn new(
        values: &'a (impl Input<T, B> + ?Sized),
        count: &'a (impl Input<u64, B> + ?Sized),
    ) -> Result<Self> {
        Error::check_len("count", count.view().len(), 1)?;
        Ok(Self { values: values.view(), count: count.view() })
    }

    pub(crate) fn whole(values: View<'a, T, B>) -> Self {
        Self { values, count: View::none() }
    }

    /// The most elements that can count.
    pub(crate) fn capacity(&self) -> usize {
        self.values.len()
    }

    pub(crate) fn has_count(&self) -> bool {
        !self.count.is_empty()
    }

    /// The same elements, as another type of their size.
    pub(crate) fn cast<U: Value>(self) -> CountedView<'a, U, B> {
        CountedView { values: self.values.cast(), count: self.count }
    }

    /// The elements that count, once that is known.
    pub(crate) fn wait(self, device: &Device<B>) -> Result<View<'a, T, B>> {
        if !self.has_count() {
            return Ok(self.values);
        }
        let count = device.wait_for(|slot| device.copy_into(&self.count, slot))?;
        self.values.slice(..count as usize).map_err(|_| Fault::CountTooLarge.into())
    }
}

impl<T: Value, B: Backend> Clone for CountedView<'_, T, B> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: Value, B: Backend> Copy for CountedView<'_, T, B> {}

impl<T, B: Backend> Sealed<T, B> for Counted<T, B> {}

impl<T: Value, B: Backend> Sequence<T, B> for Counted<T, B> {
    type Length = OnTheDevice;

    fn as_counted(&self) -> CountedView<'_, T, B> {
        CountedView { values: self.values.view(), count: self.count.view() }
    }
}

impl<T, B: Backend> Sealed<T, B> for CountedView<'_, T, B> {}

impl<T: Value, B: Backend> Sequence<T, B> for CountedView<'_, T, B> {
    type Length = OnTheDevice;

    fn as_counted(&self) -> CountedView<'_, T, B> {
        CountedView { values: self.values.view(), count: self.count.view() }
    }
}

impl<B: Backend> Device<B> {
    /// A new result with an element for each of `input`'s, which `write` sets.
    pub(crate) fn produce_like<T: Value, U: Value, S: Sequence<T, B> + ?Sized>(
        &self,
        input: &S,
        write: impl FnOnce(&mut Buffer<U, B>) -> Result<()>,
    ) -> Result<Like<S::Length, U, B>> {
        let input = input.as_counted();
        let copy_count = || match input.has_count() {
            true => self.produce(1, |count| self.copy_into(&input.count, count)),
            false => self.fill(input.capacity() as u64, 1),
        };
        S::Length::like(self.produce(input.capacity(), write)?, copy_count)
    }

    /// [`produce_like`](Self::produce_like), where `write` may leave out what lies outside `segments`.
    /// That is then zeros.
    pub(crate) fn produce_within<T: Value, U: Element, S: Sequence<T, B> + ?Sized>(
        &self,
        input: &S,
        segments: Option<Segments<B>>,
        write: impl FnOnce(&mut Buffer<U, B>) -> Result<()>,
    ) -> Result<Like<S::Length, U, B>> {
        self.produce_like(input, |out| {
            if segments.is_some_and(|segments| segments.is_ragged()) {
                self.fill_into(U::zeroed(), out)?;
            }
            write(out)
        })
    }

    /// A new compaction of this `capacity`, whose values and count `write` sets.
    pub(crate) fn produce_counted<T: Value>(
        &self,
        capacity: usize,
        write: impl FnOnce(&mut ViewMut<T, B>, &mut ViewMut<u64, B>) -> Result<()>,
    ) -> Result<Counted<T, B>> {
        let mut count = self.produce(1, |_| Ok(()))?;
        let values =
            self.produce(capacity, |values| write(&mut values.view_mut(), &mut count.view_mut()))?;
        Ok(Counted { values, count: Arc::new(count) })
    }
}
