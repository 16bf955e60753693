//! Buffers, views of them, and the traits through which primitives take both.

mod buffer;
mod counted;
mod kind;
mod managed;
mod transfer;
mod view;

pub use buffer::Buffer;
pub use counted::{Counted, CountedView, Known, Length, Like, OnTheDevice, Sequence};
pub use kind::{HostVisible, Kind, Managed, Mapped, OnDevice, Pinned};
pub use managed::{Advice, Place};
pub(crate) use transfer::copy_in_parallel;
pub use view::{View, ViewMut};

use crate::backend::{Backend, Cuda, Executor};
use crate::{Device, Result};
use cuda_device::ext::{Readable, Writable};

/// What a buffer can hold: plain bytes, for which any bits are valid.
pub trait Value: bytemuck::Pod + Send + Sync {}

impl<T: bytemuck::Pod + Send + Sync> Value for T {}

/// Elements that a primitive can read.
///
/// | Device | Inputs |
/// |---|---|
/// | Both | [`Buffer`], [`View`], [`ViewMut`] |
/// | [`Gpu`](crate::Gpu) | cudarc's `CudaSlice`, `CudaView`, `CudaViewMut` |
/// | [`Cpu`](crate::Cpu) | slices, arrays, `Vec` |
///
/// The trait is sealed. Other memory enters through [`View::from_raw_parts`].
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a buffer of `{T}` on this device",
    note = "host data reaches a GPU through `upload`"
)]
pub trait Input<T: Value, B: Backend = Cuda>:
    Readable<Device<B>, T> + Sequence<T, B, Length = Known>
{
    /// All the elements.
    fn view(&self) -> View<'_, T, B>;
}

/// An [`Input`] that a primitive can also write.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a writable buffer of `{T}` on this device"
)]
pub trait Output<T: Value, B: Backend = Cuda>: Input<T, B> + Writable<Device<B>, T> {
    /// All the elements.
    fn view_mut(&mut self) -> ViewMut<'_, T, B>;
}

pub(crate) mod sealed {
    pub trait Sealed<T, B> {}
}

/// Lets a kernel's launcher take an [`Input`] or an [`Output`], through its view.
macro_rules! arguments {
    (input [$($generics:tt)*] $ty:ty, $backend:ty) => {
        impl<$($generics)*> $crate::memory::sealed::Sealed<T, $backend> for $ty {}

        impl<$($generics)*> $crate::memory::Sequence<T, $backend> for $ty {
            type Length = $crate::memory::Known;

            fn as_counted(&self) -> $crate::memory::CountedView<'_, T, $backend> {
                $crate::memory::CountedView::whole(Input::<T, $backend>::view(self))
            }
        }

        // SAFETY: it is the length of the view that is lent.
        unsafe impl<$($generics)*> cuda_device::ext::Argument<$crate::Device<$backend>, T> for $ty {
            fn element_count(&self) -> usize {
                Input::<T, $backend>::view(self).len()
            }
        }

        // SAFETY: lending orders the call after the last write.
        unsafe impl<$($generics)*> cuda_device::ext::Readable<$crate::Device<$backend>, T> for $ty {
            fn lend<'call>(
                &'call self,
                call: &mut <$backend as $crate::backend::Machine>::Call<'call>,
            ) -> Result<*const T> {
                Input::<T, $backend>::view(self).lend_to(call)
            }
        }
    };
    (output [$($generics:tt)*] $ty:ty, $backend:ty) => {
        // SAFETY: lending orders the call after every earlier use.
        unsafe impl<$($generics)*> cuda_device::ext::Writable<$crate::Device<$backend>, T> for $ty {
            fn lend_mut<'call>(
                &'call mut self,
                call: &mut <$backend as $crate::backend::Machine>::Call<'call>,
            ) -> Result<*mut T> {
                Output::<T, $backend>::view_mut(self).lend_to(call)
            }
        }
    };
}
pub(crate) use arguments;

macro_rules! host_slices {
    ($([$($generics:tt)*] $ty:ty),*) => {$(
        impl<$($generics)*> Input<T, Executor> for $ty {
            fn view(&self) -> View<'_, T, Executor> {
                // SAFETY: the view borrows the slice, and a call on the CPU is over when it returns.
                unsafe { View::at(self.as_ptr(), self.len()) }
            }
        }

        impl<$($generics)*> Output<T, Executor> for $ty {
            fn view_mut(&mut self) -> ViewMut<'_, T, Executor> {
                // SAFETY: as above.
                unsafe { ViewMut::at(self.as_mut_ptr(), self.len()) }
            }
        }

        arguments!(input [$($generics)*] $ty, Executor);
        arguments!(output [$($generics)*] $ty, Executor);
    )*};
}

host_slices!([T: Value] [T], [T: Value] Vec<T>, [T: Value, const N: usize] [T; N]);
