//! Buffers, views of them, and the traits through which primitives take both.

mod buffer;
mod counted;
pub(crate) mod foreign;
mod kind;
mod managed;
mod sequence;
mod transfer;
mod view;

pub use crate::runtime::{Advice, Place};
pub use buffer::Buffer;
pub use counted::{Counted, CountedView, CountedViewMut};
pub use kind::{HostVisible, Kind, Managed, Mapped, OnDevice, Pinned};
pub(crate) use sequence::Untyped;
pub use sequence::{
    Contents, Holds, Known, Length, Like, OnTheDevice, Sequence, SequenceMut, WithCount,
};
pub(crate) use transfer::copy_in_parallel;
pub use view::{View, ViewMut};

use crate::runtime::{Backend, Cuda, Executor};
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
    note = "a GPU cannot read host data: copy it there with `gpu.upload(&data)?`, or stream it with `gpu.pipeline()`",
    note = "this argument takes no count: for a `Counted`, pass its `.values()`"
)]
pub trait Input<T: Value, B: Backend = Cuda>:
    Readable<Device<B>, T> + Sequence<T, B, Length = Known> + Holds<T, B>
{
    /// All the elements.
    fn view(&self) -> View<'_, T, B>;
}

/// An [`Input`] that a primitive can also write.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a writable buffer of `{T}` on this device",
    note = "a GPU cannot write host data: give it a buffer from `gpu.zeros(len)?`, and `download` that"
)]
pub trait Output<T: Value, B: Backend = Cuda>:
    Input<T, B> + Writable<Device<B>, T> + SequenceMut<T, B>
{
    /// All the elements.
    fn view_mut(&mut self) -> ViewMut<'_, T, B>;
}

pub(crate) mod sealed {
    pub trait Sealed<T, B> {}
    /// The supertrait of those traits whose implementations the plans trust to tell the truth about types.
    pub trait Closed {}
    /// Elements that lie in memory. With no type parameter, this shows that no expression is such a type.
    pub trait Stored {}
}

/// Lets a kernel's launcher take an [`Input`] or an [`Output`], through its view.
macro_rules! arguments {
    (input [$($generics:tt)*] $ty:ty, $backend:ty) => {
        impl<$($generics)*> $crate::memory::sealed::Sealed<T, $backend> for $ty {}
        impl<$($generics)*> $crate::memory::sealed::Stored for $ty {}

        impl<$($generics)*> $crate::memory::Sequence<T, $backend> for $ty {
            type Length = $crate::memory::Known;

            fn as_counted(&self) -> $crate::memory::CountedView<'_, T, $backend> {
                $crate::memory::CountedView::whole(Input::<T, $backend>::view(self))
            }
        }

        impl<$($generics)*> $crate::memory::Holds<T, $backend> for $ty {
            fn contents(&self) -> $crate::memory::Untyped<'_> {
                $crate::memory::Sequence::<T, $backend>::as_counted(self).untyped()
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
                call: &mut $crate::runtime::Call<'call>,
            ) -> Result<*const T> {
                Input::<T, $backend>::view(self).span.lend(call).map(<*const u8>::cast)
            }
        }
    };
    (output [$($generics:tt)*] $ty:ty, $backend:ty) => {
        impl<$($generics)*> $crate::memory::SequenceMut<T, $backend> for $ty {
            fn as_counted_mut(&mut self) -> $crate::memory::CountedViewMut<'_, T, $backend> {
                $crate::memory::CountedViewMut { values: Output::<T, $backend>::view_mut(self), count: None }
            }
        }

        // SAFETY: lending orders the call after every earlier use.
        unsafe impl<$($generics)*> cuda_device::ext::Writable<$crate::Device<$backend>, T> for $ty {
            fn lend_mut<'call>(
                &'call mut self,
                call: &mut $crate::runtime::Call<'call>,
            ) -> Result<*mut T> {
                Output::<T, $backend>::view_mut(self).span.lend(call).map(<*mut u8>::cast)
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
                // SAFETY: the view borrows the slice mutably, and a call on the CPU is over when it returns.
                unsafe { ViewMut::at(self.as_mut_ptr(), self.len()) }
            }
        }

        arguments!(input [$($generics)*] $ty, Executor);
        arguments!(output [$($generics)*] $ty, Executor);
    )*};
}

host_slices!([T: Value] [T], [T: Value] Vec<T>, [T: Value, const N: usize] [T; N]);
