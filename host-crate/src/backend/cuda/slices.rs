//! cudarc's slices and views as arguments.
//!
//! cudarc orders the uses of a slice only in some of its modes, and remembers only the last reader.
//! So besides its guards, a call on another stream than the slice's own joins the two streams, both
//! before and after. The slice's later uses and its free then come after the call, in every mode.

use super::Cuda;
use super::allocation::NOWHERE;
use super::call::{Call, Target};
use super::driver::error;
use super::fence::{Fence, Origin};
use super::stream::Stream;
use crate::backend::{Lend, LendMut};
use crate::memory::{Input, Output, Value, View, ViewMut, arguments};
use crate::{Error, Result};
use cudarc::driver::{
    CudaSlice, CudaStream, CudaView, CudaViewMut, DevicePtr, DevicePtrMut, DeviceSlice, SyncOnDrop,
};
use std::ops::Range;
use std::sync::Arc;

/// What a call holds for the slices that it uses.
#[derive(Default)]
pub struct Borrowed<'a> {
    guards: Vec<SyncOnDrop<'a>>,
    /// The slices' own streams, where they are not the call's.
    homes: Vec<Arc<CudaStream>>,
}

impl Borrowed<'_> {
    pub fn needs_fence(&self) -> bool {
        !self.homes.is_empty()
    }

    pub fn hold_back_homes(&self, fence: &Fence) -> Result<()> {
        self.homes.iter().try_for_each(|home| fence.block_stream(stream_of(home)))
    }

    /// Lets cudarc record the uses. It parks the errors of that in its context.
    pub fn give_back(&mut self, cuda: &Cuda) -> Result<()> {
        if self.guards.is_empty() {
            return Ok(());
        }
        self.guards.clear();
        parked_error(&cuda.stream)
    }
}

fn stream_of(stream: &CudaStream) -> Stream {
    // SAFETY: it is used at once, within a call in its context.
    unsafe { Stream::from_handle(stream.cu_stream().addr()) }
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
        let Cuda { context, stream, .. } = self.cuda;
        if home.context().cu_ctx().addr() != context.handle {
            return Err(Error::OtherContext);
        }
        let address = match &self.target {
            Target::Stream { .. } => {
                let is_elsewhere = stream_of(&home) != self.stream;
                if is_elsewhere && !self.borrowed.homes.contains(&home) {
                    let origin = Origin::Stream(stream_of(&home).running_id()?);
                    Fence::record(context, stream_of(&home), origin)?.block_stream(self.stream)?;
                    self.borrowed.homes.push(home);
                }
                let (address, guard) = device_ptr(stream);
                self.borrowed.guards.push(guard);
                address
            }
            // cudarc would wait on events from outside the graph, which ruins a capture.
            Target::Graph(capture) => {
                let handle = std::ptr::without_provenance_mut(capture.outside.get().handle());
                // SAFETY: the capture keeps the stream alive, and the guard, which is all that
                // borrows the wrapper, is forgotten before the wrapper drops.
                let address = unsafe {
                    let outside = stream.context().wrap_borrowed_stream(handle);
                    let (address, guard) = device_ptr(&*Arc::as_ptr(&outside));
                    std::mem::forget(guard);
                    address
                };
                capture.catch_up(context, self.stream)?;
                address
            }
        };
        parked_error(stream)?;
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
