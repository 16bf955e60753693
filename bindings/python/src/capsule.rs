//! The parts of DLPack that belong to Python: tensors in capsules, and the table of C functions that skips them.

use pyo3::exceptions::PyBufferError;
use pyo3::ffi::{self, PyObject};
use pyo3::prelude::*;
use std::ffi::{CStr, c_int, c_void};
use std::mem::MaybeUninit;
use std::ptr::NonNull;
use warpwright::dlpack::{DLDevice, DLTensor};

/// The version of DLPack that we speak.
pub const VERSION: Version = Version { major: 1, minor: 0 };
const READ_ONLY: u64 = 1;
const IS_COPIED: u64 = 2;

#[repr(C)]
pub struct Version {
    pub major: u32,
    pub minor: u32,
}

/// `DLManagedTensor`, from before DLPack had versions. JAX still gives these.
#[repr(C)]
pub struct Unversioned {
    pub tensor: DLTensor,
    pub owner: *mut c_void,
    pub deleter: unsafe extern "C" fn(*mut Self),
}

/// `DLManagedTensorVersioned`.
#[repr(C)]
pub struct Versioned {
    pub version: Version,
    pub owner: *mut c_void,
    pub deleter: Option<unsafe extern "C" fn(*mut Self)>,
    pub flags: u64,
    pub tensor: DLTensor,
}

/// A struct that travels in a capsule of a fixed name.
pub trait Encapsulated: Sized {
    const NAME: &'static CStr;

    /// The struct in `capsule`, if that has this name.
    fn inside(capsule: &Bound<PyAny>) -> Option<NonNull<Self>> {
        let (capsule, name) = (capsule.as_ptr(), Self::NAME.as_ptr());
        // SAFETY: the first function takes any object, and the second one that the first has found valid.
        unsafe {
            (ffi::PyCapsule_IsValid(capsule, name) == 1)
                .then(|| ffi::PyCapsule_GetPointer(capsule, name))
        }
        .and_then(|pointer| NonNull::new(pointer.cast()))
    }
}

impl Encapsulated for Unversioned {
    const NAME: &'static CStr = c"dltensor";
}

impl Encapsulated for Versioned {
    const NAME: &'static CStr = c"dltensor_versioned";
}

impl Encapsulated for ExchangeTable {
    const NAME: &'static CStr = c"dlpack_exchange_api";
}

/// # Safety
/// Every version of the struct starts with its [`Version`], and it lives for `'a`.
unsafe fn if_version_is_ours<'a, T>(pointer: NonNull<T>) -> Option<&'a T> {
    // SAFETY: the caller vouches for the version.
    if unsafe { pointer.cast::<Version>().as_ref() }.major != VERSION.major {
        return None;
    }
    // SAFETY: with our major version, it has our layout.
    Some(unsafe { pointer.as_ref() })
}

/// What an array's `__dlpack__` gave. The capsule stays unconsumed, so it owns the tensor and frees it.
pub struct Opened {
    pub tensor: DLTensor,
    /// Whether a write to it reaches the array.
    pub is_writable: bool,
}

pub fn open(capsule: &Bound<PyAny>) -> PyResult<Opened> {
    if let Some(managed) = Versioned::inside(capsule) {
        // SAFETY: the capsule holds the struct, and outlives this reference.
        let managed = unsafe { if_version_is_ours(managed) };
        let managed = managed.ok_or_else(|| {
            PyBufferError::new_err("the array needs a DLPack later than version 1")
        })?;
        return Ok(Opened {
            tensor: managed.tensor,
            is_writable: managed.flags & (READ_ONLY | IS_COPIED) == 0,
        });
    }
    let managed = Unversioned::inside(capsule)
        .ok_or_else(|| PyBufferError::new_err("`__dlpack__` gave no tensor"))?;
    // SAFETY: a capsule of this name holds a struct that starts with the tensor.
    Ok(Opened { tensor: unsafe { managed.cast().read() }, is_writable: true })
}

/// `DLPackExchangeAPI`, with which a library describes an array and tells its stream with no call of Python code.
#[repr(C)]
pub struct ExchangeTable {
    version: Version,
    /// The older table, and three functions for owned tensors.
    unused: [usize; 4],
    describe: Option<unsafe extern "C" fn(*mut PyObject, *mut DLTensor) -> c_int>,
    current_stream: unsafe extern "C" fn(i32, i32, *mut *mut c_void) -> c_int,
}

impl ExchangeTable {
    /// The table of a class of arrays, if it has one that we can use.
    pub fn of(class: &Bound<PyAny>) -> PyResult<Option<&'static Self>> {
        let table = class
            .getattr_opt("__dlpack_c_exchange_api__")?
            .and_then(|capsule| Self::inside(&capsule));
        // SAFETY: a table starts with its version, and lives as long as the process.
        let table = table.and_then(|table| unsafe { if_version_is_ours(table) });
        Ok(table.filter(|table| table.describe.is_some()))
    }

    /// The description is good until Python code next runs.
    ///
    /// # Safety
    /// The array is of the class that this table came from.
    pub unsafe fn describe(&self, array: &Bound<PyAny>) -> PyResult<DLTensor> {
        let (describe, mut tensor) =
            (self.describe.expect("only a table with this is kept"), MaybeUninit::uninit());
        // SAFETY: the caller vouches for the array, and success means that the tensor was written.
        unsafe {
            match describe(array.as_ptr(), tensor.as_mut_ptr()) {
                0 => Ok(tensor.assume_init()),
                _ => Err(PyErr::fetch(array.py())),
            }
        }
    }

    pub fn current_stream(&self, py: Python, device: DLDevice) -> PyResult<usize> {
        let mut stream = std::ptr::null_mut();
        // SAFETY: it writes one handle.
        match unsafe { (self.current_stream)(device.device_type, device.device_id, &mut stream) } {
            0 => Ok(stream.expose_provenance()),
            _ => Err(PyErr::fetch(py)),
        }
    }
}
