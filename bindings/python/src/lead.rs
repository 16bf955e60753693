//! The library, the device and the stream of one call, and the import of that library's arrays.

use crate::arguments::data_type;
use crate::capsule::{self, Opened, VERSION};
use crate::errors::raise;
use crate::library::Library;
use pyo3::call::PyCallArgs;
use pyo3::exceptions::{PyBufferError, PyTypeError, PyValueError};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString, PyTuple};
use warpwright::dlpack::DLDevice;
use warpwright_common::{DataType, Location, Queue, Tensor};

/// The stream by which a consumer tells `__dlpack__` to order nothing.
const NO_ORDERING: isize = -1;

/// What the first array of a call decides.
pub struct Lead {
    pub array: Py<PyAny>,
    pub library: Py<Library>,
    pub location: Location,
    pub stream: usize,
}

/// An array that a call uses.
pub struct Imported {
    pub tensor: Tensor,
    /// What the memory lives as long as: the array itself, or the capsule that it gave.
    pub owner: Py<PyAny>,
}

/// An array that its library has checked, and has put in a form that DLPack can describe.
pub struct Prepared<'py> {
    array: Bound<'py, PyAny>,
    /// A type that the library cannot export comes as another of its size.
    real_type: Option<DataType>,
    is_output: bool,
}

impl<'py> Prepared<'py> {
    pub fn new(array: &Bound<'py, PyAny>, library: &Library, is_output: bool) -> PyResult<Self> {
        let py = array.py();
        let ready =
            library.object.bind(py).call_method1(intern!(py, "prepare"), (array, is_output))?;
        let (array, real_type) = match ready.cast::<PyTuple>() {
            Ok(pair) => (pair.get_item(0)?, Some(data_type(&pair.get_item(1)?)?)),
            Err(_) => (ready, None),
        };
        Ok(Self { array, real_type, is_output })
    }

    pub fn array(&self) -> &Bound<'py, PyAny> {
        &self.array
    }
}

impl Lead {
    /// `array` is of this `library`.
    pub fn new(array: &Bound<PyAny>, library: &Bound<Library>) -> PyResult<Self> {
        let py = array.py();
        let (array, library, location) =
            (array.clone().unbind(), library.clone().unbind(), location_of(array, library.get())?);
        let mut lead = Self { array, library, location, stream: 0 };
        if let Location::Gpu(ordinal) = location {
            lead.stream = match lead.library.get().table {
                Some(table) => table.current_stream(py, location.into())?,
                None => lead.ask(intern!(py, "stream"), (ordinal,))?.extract()?,
            };
        }
        Ok(lead)
    }

    pub fn queue(&self) -> Queue {
        Queue {
            location: self.location,
            stream: std::ptr::with_exposed_provenance_mut(self.stream),
        }
    }

    pub fn has_stream(&self) -> bool {
        self.library.get().has_stream
    }

    /// Calls a `method` of the library's object in `_libraries.py`.
    pub fn ask<'py>(
        &self,
        method: &Bound<'py, PyString>,
        arguments: impl PyCallArgs<'py>,
    ) -> PyResult<Bound<'py, PyAny>> {
        self.library.get().object.bind(method.py()).call_method1(method, arguments)
    }

    /// Describes an array of the lead's library, and orders our stream after the work that makes it.
    pub fn import(&self, Prepared { array, real_type, is_output }: Prepared) -> PyResult<Imported> {
        let (tensor, owner) = match self.library.get().table {
            // SAFETY: the array is of the table's library, and no Python code runs before the description is copied.
            Some(table) => (unsafe { Tensor::from_dlpack(&table.describe(&array)?) }, array),
            None => {
                let capsule = self.export(&array)?;
                let Opened { tensor, is_writable } = capsule::open(&capsule)?;
                if is_output && !is_writable {
                    return Err(PyValueError::new_err(
                        "an array that the call would write is read-only",
                    ));
                }
                // SAFETY: the capsule keeps the description alive.
                (unsafe { Tensor::from_dlpack(&tensor) }, capsule)
            }
        };
        let tensor = tensor.map_err(refuse)?;
        let tensor = match real_type {
            Some(real_type) => tensor.reinterpret(real_type).map_err(raise)?,
            None => tensor,
        };
        Ok(Imported { tensor, owner: owner.unbind() })
    }

    /// A new array. A library with no stream gives plain bytes, and learns their type and shape when it adopts them.
    pub fn allocate<'py>(
        &self,
        py: Python<'py>,
        data_type: DataType,
        shape: &[usize],
    ) -> PyResult<(Bound<'py, PyAny>, Imported)> {
        let size = data_type.element_type().size();
        let bytes = shape.iter().fold(size, |bytes, &len| bytes.saturating_mul(len));
        let (asked_shape, asked_type) =
            if self.has_stream() { (shape, data_type.name()) } else { (&[bytes][..], "uint8") };
        let array = self
            .ask(intern!(py, "empty"), (PyTuple::new(py, asked_shape)?, asked_type, &self.array))?;

        // A library with a table can describe all that it allocates, and its checks would only slow the call.
        let prepared = match self.library.get().table {
            Some(_) => Prepared { array: array.clone(), real_type: None, is_output: false },
            None => Prepared::new(&array, self.library.get(), false)?,
        };
        let Imported { tensor, owner } = self.import(prepared)?;
        if tensor.strides().is_some() || tensor.bytes().len() != bytes {
            return Err(PyBufferError::new_err(
                "the library did not allocate the array that was asked for",
            ));
        }
        let tensor =
            Tensor::new(tensor.location(), tensor.address(), data_type, shape.to_vec(), None);
        Ok((array, Imported { tensor: tensor.map_err(raise)?, owner }))
    }

    fn export<'py>(&self, array: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        let (py, options) = (array.py(), PyDict::new(array.py()));
        options.set_item(intern!(py, "max_version"), (VERSION.major, VERSION.minor))?;
        // An array on another device is about to be refused, and must not be given this one's stream.
        if self.location != Location::Host
            && location_of(array, self.library.get())? == self.location
        {
            // This is the handshake: the library makes that stream wait until the array is ready. Its own need not.
            let stream = if self.has_stream() { NO_ORDERING } else { self.stream as isize };
            options.set_item(intern!(py, "stream"), stream)?;
        }
        array.call_method(intern!(py, "__dlpack__"), (), Some(&options))
    }
}

fn location_of(array: &Bound<PyAny>, library: &Library) -> PyResult<Location> {
    let device = match library.table {
        // SAFETY: the array is of the table's library.
        Some(table) => unsafe { table.describe(array) }?.device,
        None => {
            let (device_type, device_id) =
                array.call_method0(intern!(array.py(), "__dlpack_device__"))?.extract()?;
            DLDevice { device_type, device_id }
        }
    };
    device.try_into().map_err(refuse)
}

/// An array of a kind that we cannot use at all is an error of type, whatever the cause.
fn refuse(error: warpwright::Error) -> PyErr {
    PyTypeError::new_err(error.to_string())
}
