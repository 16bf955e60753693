//! The runtime's traits for the memory that a GPU can use: leases, status words and cudarc's slices.

use super::lease::Lease;
use super::status::Status;
use crate::Result;
use crate::runtime::{self, Access, Class, Lend, LendMut};
use cudarc::driver::{CudaSlice, CudaView, CudaViewMut, DevicePtr, DevicePtrMut, DeviceSlice};
use std::any::Any;
use std::ops::Range;

impl runtime::Allocation for Lease {
    fn capacity(&self) -> usize {
        self.get().bytes
    }

    fn host_address(&self, access: Access) -> Result<*mut u8> {
        self.wait_on_host(access)?;
        Ok(std::ptr::with_exposed_provenance_mut(self.get().address))
    }

    fn discard(mut self: Box<Self>) {
        self.bypass_pool();
    }
}

impl Lend for Lease {
    fn lend<'a>(&'a self, call: &mut runtime::Call<'a>, bytes: Range<usize>) -> Result<*const u8> {
        Ok(self.lend_as(call.on_gpu()?, bytes, Access::Read)?)
    }

    fn is_locked(&self) -> bool {
        matches!(self.get().class, Class::Pinned | Class::Mapped)
    }

    fn as_managed(&self) -> Option<&dyn Any> {
        self.get().managed.is_some().then_some(self)
    }
}

impl LendMut for Lease {
    fn lend_mut<'a>(
        &'a mut self,
        call: &mut runtime::Call<'a>,
        bytes: Range<usize>,
    ) -> Result<*mut u8> {
        self.lend_as(call.on_gpu()?, bytes, Access::Write)
    }
}

impl Lend for Status {
    fn lend<'a>(&'a self, call: &mut runtime::Call<'a>, _: Range<usize>) -> Result<*const u8> {
        Ok(std::ptr::without_provenance(call.on_gpu()?.lend(self.allocation(), Access::Touch)?))
    }
}

macro_rules! readable {
    ($($slice:ty),*) => {$(
        impl<T: Send + Sync> Lend for $slice {
            fn lend<'a>(&'a self, call: &mut runtime::Call<'a>, bytes: Range<usize>) -> Result<*const u8> {
                let home = DeviceSlice::stream(self).clone();
                Ok(call.on_gpu()?.borrow(home, |stream| self.device_ptr(stream), bytes)?)
            }

            fn alignment(&self) -> usize {
                align_of::<T>()
            }
        }
    )*};
}

macro_rules! writable {
    ($($slice:ty),*) => {$(
        impl<T: Send + Sync> LendMut for $slice {
            fn lend_mut<'a>(&'a mut self, call: &mut runtime::Call<'a>, bytes: Range<usize>) -> Result<*mut u8> {
                let home = DeviceSlice::stream(self).clone();
                call.on_gpu()?.borrow(home, |stream| self.device_ptr_mut(stream), bytes)
            }
        }
    )*};
}

readable!(CudaSlice<T>, CudaView<'_, T>, CudaViewMut<'_, T>);
writable!(CudaSlice<T>, CudaViewMut<'_, T>);
