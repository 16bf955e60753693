//! cudarc's slices and views as arguments.
//!
//! cudarc orders the uses of a slice only in some of its modes, and keeps the mode in each `CudaContext` object.
//! Our stream may belong to another object than the slice does. So we take cudarc's guards on the slice's own
//! stream, its *home*, and [join](Call::join) the call to that. Whatever the mode, the call then counts as a use
//! on the home stream: after the earlier uses, and before the later ones and the free.

use super::Cuda;
use super::allocation::NOWHERE;
use super::call::{Call, Target};
use super::driver::error;
use crate::backend::{Lend, LendMut};
use crate::memory::{Input, Output, Value, View, ViewMut, arguments};
use crate::{Error, Result};
use cudarc::driver::{
    CudaSlice, CudaStream, CudaView, CudaViewMut, DevicePtr, DevicePtrMut, DeviceSlice, SyncOnDrop,
};
use std::ops::Range;
use std::sync::Arc;

/// cudarc's guard for each slice that a call uses, and the home stream that it borrows. The guard drops first.
#[derive(Default)]
pub struct Borrowed<'a>(Vec<(SyncOnDrop<'a>, Arc<CudaStream>)>);

impl Borrowed<'_> {
    /// Lets cudarc record the uses. It parks the errors of that in its context.
    pub fn give_back(&mut self) -> Result<()> {
        self.0.drain(..).try_for_each(|(guard, home)| {
            drop(guard);
            parked_error(&home)
        })
    }
}

fn parked_error(stream: &CudaStream) -> Result<()> {
    stream.context().check_err().map_err(|parked| error("cudarc's event tracking", parked.0 as u32))
}

impl<'a> Call<'a> {
    /// Borrows a slice whose own stream is `home`, through its `device_ptr` or `device_ptr_mut`.
    fn borrow(
        &mut self,
        home: Arc<CudaStream>,
        device_ptr: impl FnOnce(&'a CudaStream) -> (u64, SyncOnDrop<'a>),
        bytes: Range<usize>,
    ) -> Result<*mut u8> {
        let context = &self.cuda.context;
        if home.context().cu_ctx().addr() != context.handle {
            return Err(Error::OtherContext);
        }
        // A replay could use the slice after its drop.
        self.check_capture_is_trusted("a cudarc slice")?;
        let address = match &self.target {
            Target::Stream { .. } => {
                self.join(&home)?;
                // SAFETY: only the guard borrows the stream, and the two are kept together.
                let (address, guard) = device_ptr(unsafe { &*Arc::as_ptr(&home) });
                self.borrowed.0.push((guard, home.clone()));
                address
            }
            // cudarc would wait on events from outside the graph, which ruins a capture.
            Target::Graph(capture) => {
                let handle = std::ptr::without_provenance_mut(capture.outside.get().handle());
                // SAFETY: the capture keeps the stream alive, and the guard, which is all that
                // borrows the wrapper, is forgotten before the wrapper drops.
                let address = unsafe {
                    let outside = home.context().wrap_borrowed_stream(handle);
                    let (address, guard) = device_ptr(&*Arc::as_ptr(&outside));
                    std::mem::forget(guard);
                    address
                };
                capture.catch_up(context, self.stream)?;
                address
            }
        };
        parked_error(&home)?;
        let address = if bytes.is_empty() { NOWHERE } else { address as usize + bytes.start };
        Ok(std::ptr::without_provenance_mut(address))
    }
}

macro_rules! inputs {
    ($($slice:ty),*) => {$(
        impl<T: Value> Lend<Cuda> for $slice {
            fn lend<'a>(&'a self, call: &mut Call<'a>, bytes: Range<usize>) -> Result<*const u8> {
                let home = DeviceSlice::stream(self).clone();
                Ok(call.borrow(home, |stream| self.device_ptr(stream), bytes)?)
            }
        }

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
        impl<T: Value> LendMut<Cuda> for $slice {
            fn lend_mut<'a>(&'a mut self, call: &mut Call<'a>, bytes: Range<usize>) -> Result<*mut u8> {
                let home = DeviceSlice::stream(self).clone();
                call.borrow(home, |stream| self.device_ptr_mut(stream), bytes)
            }
        }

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
