//! Lengths that live on the device, so that one primitive can feed the next with no wait.

use super::sealed::Sealed;
use super::{
    Buffer, Holds, Input, OnTheDevice, Output, Sequence, SequenceMut, Untyped, Value, View,
    ViewMut, WithCount,
};
use crate::runtime::{Backend, Cuda};
use crate::{Device, Error, Fault, Result};
use std::sync::Arc;

/// The result of a compaction: a buffer, and on the device the number of its elements that count.
///
/// ```
/// # use warpwright::Is;
/// # let device = warpwright::Cpu::new();
/// let large = device.select(&[5, 80, 7, 90], Is::Greater(10))?; // does not wait
/// assert_eq!(device.sum(&large)?, 170i64);
/// assert_eq!((large.values().len(), large.len(&device)?), (4, 2));
///
/// let trimmed = large.trim(&device)?;
/// assert_eq!((trimmed.len(), device.download(&trimmed)?), (2, vec![80i32, 90]));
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

    /// Waits for the number of elements that count.
    ///
    /// # Errors
    /// [`Error::BadData`] if the stream has met any, or if the count exceeds the buffer.
    pub fn len(&self, device: &Device<B>) -> Result<usize> {
        Ok(self.as_counted().wait(device)?.len())
    }

    /// Waits for the count, and gives a buffer of just the elements that count.
    ///
    /// Nothing is copied, so the buffer keeps all its memory. To free the rest, copy it to a new one.
    ///
    /// # Errors
    /// As for [`len`](Self::len).
    pub fn trim(mut self, device: &Device<B>) -> Result<Buffer<T, B>> {
        let len = self.len(device)?;
        self.values.truncate(len);
        Ok(self.values)
    }

    /// The whole buffer, without its count.
    pub fn into_values(self) -> Buffer<T, B> {
        self.values
    }

    /// Other `values` with this count, such as those that a kernel of yours made of the whole buffer.
    pub fn with_values<U: Value>(&self, values: Buffer<U, B>) -> Counted<U, B> {
        Counted { values, count: self.count.clone() }
    }
}

/// Any input, together with a count on the device of how many of its elements count.
pub struct CountedView<'a, T, B: Backend = Cuda> {
    pub(crate) values: View<'a, T, B>,
    /// One element, or `None` if all of `values` count.
    pub(crate) count: Option<View<'a, u64, B>>,
}

impl<'a, T: Value, B: Backend> CountedView<'a, T, B> {
    /// The first `count[0]` of `values`. A larger count than that is an [`Error::BadData`] when used.
    ///
    /// # Errors
    /// [`Error::LengthMismatch`] unless `count` has one element.
    pub fn new(
        values: &'a (impl Input<T, B> + ?Sized),
        count: &'a (impl Input<u64, B> + ?Sized),
    ) -> Result<Self> {
        Error::check_len("count", count.view().len(), 1)?;
        Ok(Self { values: values.view(), count: Some(count.view()) })
    }

    pub(crate) fn whole(values: View<'a, T, B>) -> Self {
        Self { values, count: None }
    }

    /// The elements have the layout of `T`, and are in the memory of `B`.
    pub(crate) fn of(Untyped { elements, count }: Untyped<'a>) -> Self {
        Self { values: View::of(elements), count: count.map(View::of) }
    }

    pub(crate) fn untyped(self) -> Untyped<'a> {
        Untyped { elements: self.values.span, count: self.count.map(|count| count.span) }
    }

    /// The elements that count, once that is known.
    pub(crate) fn wait(self, device: &Device<B>) -> Result<View<'a, T, B>> {
        let Some(count) = self.count else { return Ok(self.values) };
        let count = device.wait_for(|slot| device.copy_into(&count, slot))?;
        self.values.slice(..count as usize).map_err(|_| Fault::CountTooLarge.into())
    }
}

/// A [`CountedView`] whose elements a primitive can change in place.
pub struct CountedViewMut<'a, T, B: Backend = Cuda> {
    pub(crate) values: ViewMut<'a, T, B>,
    /// One element, or `None` if all of `values` count.
    pub(crate) count: Option<View<'a, u64, B>>,
}

impl<'a, T: Value, B: Backend> CountedViewMut<'a, T, B> {
    /// The first `count[0]` of `values`.
    ///
    /// # Errors
    /// [`Error::LengthMismatch`] unless `count` has one element.
    pub fn new(
        values: &'a mut (impl Output<T, B> + ?Sized),
        count: &'a (impl Input<u64, B> + ?Sized),
    ) -> Result<Self> {
        Error::check_len("count", count.view().len(), 1)?;
        Ok(Self { values: values.view_mut(), count: Some(count.view()) })
    }
}

impl<T: Value, B: Backend> Clone for CountedView<'_, T, B> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: Value, B: Backend> Copy for CountedView<'_, T, B> {}

macro_rules! counted_sequences {
    ($($ty:ty: |$this:ident| $count:expr;)*) => {$(
        impl<T, B: Backend> Sealed<T, B> for $ty {}
        impl<T, B: Backend> super::sealed::Stored for $ty {}

        impl<T: Value, B: Backend> Sequence<T, B> for $ty {
            type Length = OnTheDevice;

            fn as_counted(&self) -> CountedView<'_, T, B> {
                let $this = self;
                CountedView { values: self.values.view(), count: $count }
            }
        }

        impl<T, B: Backend> Sealed<WithCount<T>, B> for $ty {}

        impl<T: Value, B: Backend> Holds<WithCount<T>, B> for $ty {
            fn contents(&self) -> Untyped<'_> {
                self.as_counted().untyped()
            }
        }
    )*};
}

counted_sequences! {
    Counted<T, B>: |counted| Some(counted.count.view());
    CountedView<'_, T, B>: |view| view.count;
    CountedViewMut<'_, T, B>: |view| view.count;
}

impl<T: Value, B: Backend> SequenceMut<T, B> for Counted<T, B> {
    fn as_counted_mut(&mut self) -> CountedViewMut<'_, T, B> {
        CountedViewMut { values: self.values.view_mut(), count: Some(self.count.view()) }
    }
}

impl<T: Value, B: Backend> SequenceMut<T, B> for CountedViewMut<'_, T, B> {
    fn as_counted_mut(&mut self) -> CountedViewMut<'_, T, B> {
        CountedViewMut { values: self.values.view_mut(), count: self.count }
    }
}
