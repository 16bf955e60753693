//! GPU memory that another library owns or takes over: cudarc's slices, and raw addresses.

use super::{Buffer, Input, Output, Value, View, ViewMut, arguments};
use crate::runtime::Cuda;
use crate::{Error, Result};
use cudarc::driver::{CudaSlice, CudaView, CudaViewMut, DeviceSlice};

macro_rules! inputs {
    ($($slice:ty),*) => {$(
        impl<T: Value> Input<T, Cuda> for $slice {
            fn view(&self) -> View<'_, T, Cuda> {
                View::new(self, self.len())
            }
        }

        arguments!(input [T: Value] $slice, Cuda);
    )*};
}

macro_rules! outputs {
    ($($slice:ty),*) => {$(
        impl<T: Value> Output<T, Cuda> for $slice {
            fn view_mut(&mut self) -> ViewMut<'_, T, Cuda> {
                let len = DeviceSlice::len(self);
                ViewMut::new(self, len)
            }
        }

        arguments!(output [T: Value] $slice, Cuda);
    )*};
}

inputs!(CudaSlice<T>, CudaView<'_, T>, CudaViewMut<'_, T>);
outputs!(CudaSlice<T>, CudaViewMut<'_, T>);

impl<T: Value> Buffer<T, Cuda> {
    /// Hands the memory to cudarc, with no copy. The slice is on the stream that allocated it.
    ///
    /// # Errors
    /// The buffer comes back with the error, which is [`Error::HeldByGraph`] if a live graph has captured it,
    /// [`Error::Capturing`] if its stream is capturing, or one of [those of any call](crate::Device#errors).
    #[allow(clippy::result_large_err)]
    pub fn into_cuda_slice(mut self) -> Result<CudaSlice<T>, IntoSliceError<T>> {
        // SAFETY: the buffer's type says that it is a GPU's device memory with elements of `T`, and on success
        // it is dropped here.
        let slice = unsafe { Cuda::give_to_cudarc(&mut self.memory) };
        slice.map_err(|error| IntoSliceError { error, buffer: self })
    }
}

/// The failure of [`Buffer::into_cuda_slice`]. `?` turns it into its [`Error`].
#[derive(Debug, thiserror::Error)]
#[error("{error}")]
pub struct IntoSliceError<T: Value> {
    /// What went wrong.
    pub error: Error,
    /// The buffer, as it was.
    pub buffer: Buffer<T, Cuda>,
}

impl<T: Value> From<IntoSliceError<T>> for Error {
    fn from(failure: IntoSliceError<T>) -> Self {
        failure.error
    }
}

impl<T: Value> View<'_, T, Cuda> {
    /// Borrows `len` elements at another library's device address, such as a tensor's `data_ptr()`.
    ///
    /// # Safety
    /// They are aligned, and in the context of each [`Gpu`](crate::Gpu) that is given the view. Until that work
    /// has run, they stay allocated, and only work that is ordered with it writes them.
    pub unsafe fn from_raw_parts(address: u64, len: usize) -> Self {
        // SAFETY: a view needs elements that are aligned, and valid until each call has run. The caller vouches
        // that they are aligned, stay allocated, and are written only in order with those calls.
        unsafe { Self::at(std::ptr::without_provenance(address as usize), len) }
    }
}

impl<T: Value> ViewMut<'_, T, Cuda> {
    /// Borrows `len` elements at another library's device address, to write them.
    ///
    /// # Safety
    /// As for [`View::from_raw_parts`]. Besides, only work that is ordered with ours reads them, and
    /// they overlap no other argument of a call.
    pub unsafe fn from_raw_parts(address: u64, len: usize) -> Self {
        // SAFETY: a mutable view also needs the elements to be each call's alone. The caller vouches that all
        // other uses are ordered with the call, and that no other argument overlaps them.
        unsafe { Self::at(std::ptr::without_provenance_mut(address as usize), len) }
    }
}
