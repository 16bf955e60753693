//! A result on its way to a library that has no current stream, by DLPack's handshake.

use crate::capsule::{Encapsulated, Unversioned, VERSION, Versioned};
use crate::errors::raise;
use pyo3::exceptions::PyBufferError;
use pyo3::ffi;
use pyo3::prelude::*;
use std::ffi::c_void;
use warpwright::dlpack::{DLDevice, DLTensor};
use warpwright::{Checkpoint, Gpu};
use warpwright_common::{Location, Tensor};

/// The handle by which DLPack names the legacy default stream.
const LEGACY_STREAM: isize = 1;

/// Some of the library's own bytes, with the type and the shape of the result that they hold.
#[pyclass(frozen)]
pub struct Exported {
    _owner: Py<PyAny>,
    tensor: Tensor,
    strides: Vec<i64>,
    /// On a GPU, the point at which the result is complete.
    written: Option<Checkpoint>,
}

impl Exported {
    /// The `tensor` is dense, and lives as long as its `owner`.
    pub fn new(owner: Py<PyAny>, tensor: Tensor, written: Option<Checkpoint>) -> Self {
        let shape = tensor.shape();
        let strides = (1..=shape.len())
            .map(|later| shape[later..].iter().product::<usize>() as i64)
            .collect();
        Self { _owner: owner, tensor, strides, written }
    }
}

#[pymethods]
impl Exported {
    fn __dlpack_device__(&self) -> (i32, i32) {
        let DLDevice { device_type, device_id } = self.tensor.location().into();
        (device_type, device_id)
    }

    #[pyo3(signature = (*, stream=None, max_version=None, dl_device=None, copy=None))]
    fn __dlpack__<'py>(
        this: &Bound<'py, Self>,
        stream: Option<isize>,
        max_version: Option<(u32, u32)>,
        dl_device: Option<(i32, i32)>,
        copy: Option<bool>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let exported = this.get();
        if copy == Some(true)
            || dl_device.is_some_and(|device| device != exported.__dlpack_device__())
        {
            return Err(PyBufferError::new_err(
                "a result is handed over where it lies, with no copy",
            ));
        }
        // A stream of -1 asks for no ordering.
        let stream = usize::try_from(stream.unwrap_or(LEGACY_STREAM));
        if let (Location::Gpu(ordinal), Some(written), Ok(stream)) =
            (exported.tensor.location(), &exported.written, stream)
        {
            // SAFETY: DLPack's consumer gives a live stream of the array's device.
            let consumer = unsafe {
                Gpu::on_raw_stream(ordinal, std::ptr::with_exposed_provenance_mut(stream))
            };
            consumer.and_then(|consumer| consumer.follow(written)).map_err(raise)?;
        }
        let tensor = DLTensor {
            strides: exported.strides.as_ptr().cast_mut(),
            ..exported.tensor.to_dlpack()
        };
        match max_version {
            Some((1.., _)) => encapsulate::<Versioned>(this, tensor),
            _ => encapsulate::<Unversioned>(this, tensor),
        }
    }
}

/// The two structs in which DLPack hands over a tensor. The owner is a reference to an [`Exported`].
trait Managed: Encapsulated {
    fn new(tensor: DLTensor, owner: *mut c_void) -> Self;
    fn owner(&self) -> *mut c_void;
}

impl Managed for Versioned {
    fn new(tensor: DLTensor, owner: *mut c_void) -> Self {
        Self { version: VERSION, owner, deleter: Some(delete), flags: 0, tensor }
    }

    fn owner(&self) -> *mut c_void {
        self.owner
    }
}

impl Managed for Unversioned {
    fn new(tensor: DLTensor, owner: *mut c_void) -> Self {
        Self { tensor, owner, deleter: delete }
    }

    fn owner(&self) -> *mut c_void {
        self.owner
    }
}

fn encapsulate<'py, M: Managed>(
    owner: &Bound<'py, Exported>,
    tensor: DLTensor,
) -> PyResult<Bound<'py, PyAny>> {
    let managed = Box::into_raw(Box::new(M::new(tensor, owner.clone().into_ptr().cast())));
    // SAFETY: the name is static, and the struct goes to the capsule or else is deleted here.
    unsafe {
        let capsule =
            ffi::PyCapsule_New(managed.cast(), M::NAME.as_ptr(), Some(delete_if_unused::<M>));
        Bound::from_owned_ptr_or_err(owner.py(), capsule).inspect_err(|_| delete(managed))
    }
}

/// The consumer calls this once, on any thread. If Python has ended by then, so has the owner.
unsafe extern "C" fn delete<M: Managed>(managed: *mut M) {
    // SAFETY: `encapsulate` made the box.
    let owner = unsafe { Box::from_raw(managed) }.owner();
    // `Python::attach` will not do. JAX lets go of the GIL within a call of ours and then deletes, unknown to PyO3.
    // SAFETY: it is the reference that `encapsulate` took, and the thread has the GIL meanwhile.
    unsafe {
        if ffi::Py_IsInitialized() != 0 {
            let state = ffi::PyGILState_Ensure();
            ffi::Py_DecRef(owner.cast());
            ffi::PyGILState_Release(state);
        }
    }
}

/// A consumer renames the capsule when it takes the struct.
unsafe extern "C" fn delete_if_unused<M: Managed>(capsule: *mut ffi::PyObject) {
    // SAFETY: Python passes the capsule, and one that still has its name still owns its struct.
    unsafe {
        if ffi::PyCapsule_IsValid(capsule, M::NAME.as_ptr()) == 1 {
            delete::<M>(ffi::PyCapsule_GetPointer(capsule, M::NAME.as_ptr()).cast());
        }
    }
}
