//! The arrays of one call: their import, the stream that they share, and the places of the results.

use crate::arguments::data_type;
use crate::capsule::{self, Opened, VERSION};
use crate::errors::raise;
use crate::exported::Exported;
use crate::holding::{self, Kept};
use crate::library::Library;
use pyo3::exceptions::{PyBufferError, PyTypeError, PyValueError};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};
use warpwright::dlpack::DLDevice;
use warpwright_common::{DataType, ErrorKind, Location, Queue, Results, Tensor};

/// The handle by which DLPack names the legacy default stream.
pub const LEGACY_STREAM: usize = 1;

/// The first array of a call. It decides the device, the stream, and the library of the results.
struct Lead {
    array: Py<PyAny>,
    library: Py<Library>,
    location: Location,
    stream: usize,
}

/// An array that the call uses.
struct Imported {
    tensor: Tensor,
    /// What the memory lives as long as: the array itself, or the capsule that it gave.
    owner: Py<PyAny>,
}

#[derive(Default)]
pub struct Session {
    lead: Option<Lead>,
    /// The arrays whose library does not keep them for as long as our stream needs.
    kept: Vec<Kept>,
    /// What else must last while the call runs.
    owners: Vec<Py<PyAny>>,
    /// The caller's `out`, if there is one.
    given: Option<Vec<Tensor>>,
    results: Vec<(Py<PyAny>, Tensor)>,
    /// An exception from the library's allocator.
    failure: Option<PyErr>,
    placed: usize,
}

impl Session {
    pub fn input(&mut self, array: &Bound<PyAny>, library: &Bound<Library>) -> PyResult<Tensor> {
        let imported = self.import(array, library, false)?;
        self.keep(array, library.get(), imported)
    }

    /// An `argument` that the call writes.
    pub fn output(&mut self, argument: &str, array: &Bound<PyAny>) -> PyResult<Tensor> {
        let refusal = || PyTypeError::new_err(format!("`{argument}` must be an array"));
        let library = Library::of(array)?.ok_or_else(refusal)?;
        let imported = self.import(array, &library, true)?;
        self.keep(array, library.get(), imported)
    }

    /// Takes the `out` argument: `None`, an array, or a tuple of them.
    pub fn take_out(&mut self, out: &Bound<PyAny>) -> PyResult<&[Tensor]> {
        if !out.is_none() {
            let arrays = out
                .cast::<PyTuple>()
                .map_or_else(|_| vec![out.clone()], |all| all.iter().collect());
            for array in arrays {
                let tensor = self.output("out", &array)?;
                self.given.get_or_insert_default().push(tensor.clone());
                self.results.push((array.unbind(), tensor));
            }
        }
        Ok(self.given.as_deref().unwrap_or_default())
    }

    /// Lets an array lead the call, if none does yet, and uses none of its elements.
    pub fn follow(&mut self, array: &Bound<PyAny>) -> PyResult<()> {
        let library = Library::of(array)?.ok_or_else(|| {
            PyTypeError::new_err(
                "`like` must be an array, whose library and device the result will have",
            )
        })?;
        if self.lead.is_none() {
            self.lead_by(array, &library, location_of(array)?)?;
        }
        Ok(())
    }

    /// A list of numbers, as an array of the lead's library.
    pub fn array_of<'py>(&self, list: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        let lead = self.lead()?;
        lead.library.get().object.bind(list.py()).call_method1("asarray", (list, &lead.array))
    }

    /// Does the call's `work` with the GIL released, and gives its results.
    pub fn run<'py>(
        mut self,
        py: Python<'py>,
        work: impl FnOnce(Queue, &mut dyn Results) -> warpwright_common::Result<()> + Send,
    ) -> PyResult<Bound<'py, PyTuple>> {
        let &Lead { location, stream, .. } = self.lead()?;
        let queue = || Queue { location, stream: std::ptr::with_exposed_provenance_mut(stream) };
        let outcome = py.detach(|| work(queue(), &mut self));
        // Even a call that failed may have enqueued work.
        let held = holding::hold(py, queue(), std::mem::take(&mut self.kept));
        outcome.map_err(|error| self.failure.take().unwrap_or_else(|| raise(error)))?;
        let checkpoint = held?;

        let library = self.lead()?.library.clone_ref(py);
        let library = library.get();
        let mut results = Vec::with_capacity(self.results.len());
        for (array, tensor) in self.results {
            results.push(match library.has_stream || self.given.is_some() {
                true => array,
                false => {
                    let exported = Exported::new(array, tensor, checkpoint.clone());
                    library.object.call_method1(py, intern!(py, "adopt"), (exported,))?
                }
            });
        }
        PyTuple::new(py, results)
    }

    fn lead(&self) -> PyResult<&Lead> {
        self.lead.as_ref().ok_or_else(|| {
            PyTypeError::new_err("the first argument must be an array, or an expression of one")
        })
    }

    fn lead_by(
        &mut self,
        array: &Bound<PyAny>,
        library: &Bound<Library>,
        location: Location,
    ) -> PyResult<()> {
        let py = array.py();
        let stream = match (location, library.get().table) {
            (Location::Host, _) => 0,
            (Location::Gpu(_), Some(table)) => table.current_stream(py, location.into())?,
            (Location::Gpu(ordinal), None) => library
                .get()
                .object
                .bind(py)
                .call_method1(intern!(py, "stream"), (ordinal,))?
                .extract()?,
        };
        self.lead = Some(Lead {
            array: array.clone().unbind(),
            library: library.clone().unbind(),
            location,
            stream,
        });
        Ok(())
    }

    fn import(
        &mut self,
        array: &Bound<PyAny>,
        library: &Bound<Library>,
        is_output: bool,
    ) -> PyResult<Imported> {
        let py = array.py();
        let ready = library
            .get()
            .object
            .bind(py)
            .call_method1(intern!(py, "prepare"), (array, is_output))?;
        // A type that the library cannot export comes as another of its size, with its own name.
        let (ready, real_type) = match ready.cast::<PyTuple>() {
            Ok(pair) => (pair.get_item(0)?, Some(data_type(&pair.get_item(1)?)?)),
            Err(_) => (ready, None),
        };
        let mut imported = self.describe(&ready, library, is_output)?;
        if let Some(real_type) = real_type {
            imported.tensor = imported.tensor.reinterpret(real_type).map_err(raise)?;
        }
        Ok(imported)
    }

    fn describe(
        &mut self,
        array: &Bound<PyAny>,
        library: &Bound<Library>,
        is_output: bool,
    ) -> PyResult<Imported> {
        let py = array.py();
        // The table orders nothing, so it serves only for the library whose stream we are on.
        let is_leading = self.lead.as_ref().is_none_or(|lead| lead.library.get().is(library.get()));
        if let Some(table) = library.get().table.filter(|_| is_leading) {
            // SAFETY: a library prepares an array as one of its own, and no Python code runs before the copy is made.
            let tensor = unsafe { Tensor::from_dlpack(&table.describe(array)?) }.map_err(refuse)?;
            if self.lead.is_none() {
                self.lead_by(array, library, tensor.location())?;
            }
            return Ok(Imported { tensor, owner: array.clone().unbind() });
        }

        let location = location_of(array)?;
        if self.lead.is_none() {
            self.lead_by(array, library, location)?;
        }
        let (lead, options) = (self.lead()?, PyDict::new(py));
        options.set_item(intern!(py, "max_version"), (VERSION.major, VERSION.minor))?;
        if location != Location::Host && location == lead.location {
            // This is the handshake: the library makes our stream wait until the array is ready.
            options.set_item(intern!(py, "stream"), lead.stream.max(LEGACY_STREAM))?;
        }
        let capsule = array.call_method(intern!(py, "__dlpack__"), (), Some(&options))?;
        let Opened { tensor, is_writable } = capsule::open(&capsule)?;
        if is_output && !is_writable {
            return Err(PyValueError::new_err("an array that the call would write is read-only"));
        }
        // SAFETY: the capsule keeps the description alive.
        let tensor = unsafe { Tensor::from_dlpack(&tensor) }.map_err(refuse)?;
        Ok(Imported { tensor, owner: capsule.unbind() })
    }

    /// Makes sure that the memory of an argument lasts until the call's kernels have run.
    fn keep(
        &mut self,
        array: &Bound<PyAny>,
        library: &Library,
        Imported { tensor, owner }: Imported,
    ) -> PyResult<Tensor> {
        let (py, lead) = (array.py(), self.lead()?);
        let is_safe = lead.location == Location::Host
            || tensor.location() != lead.location
            || library.is(lead.library.get())
                && library
                    .object
                    .bind(py)
                    .call_method1(intern!(py, "guards"), (array, lead.stream))?
                    .is_truthy()?;
        match is_safe {
            true => self.owners.push(owner),
            false => self.kept.push(Kept { _owner: owner, bytes: tensor.bytes() }),
        }
        Ok(tensor)
    }

    /// A new array from the lead's library.
    fn allocate(&mut self, py: Python, data_type: DataType, shape: &[usize]) -> PyResult<Tensor> {
        let lead = self.lead()?;
        let (library, like) = (lead.library.bind(py).clone(), lead.array.bind(py));
        let size = data_type.element_type().size();
        let bytes = shape.iter().fold(size, |bytes, &len| bytes.saturating_mul(len));
        // A library with no stream gives plain bytes, and learns their type and shape when it adopts them.
        let has_stream = library.get().has_stream;
        let (asked_shape, asked_type) =
            if has_stream { (shape, data_type.name()) } else { (&[bytes][..], "uint8") };
        let arguments = (PyTuple::new(py, asked_shape)?, asked_type, like);
        let array = library.get().object.bind(py).call_method1(intern!(py, "empty"), arguments)?;

        let Imported { tensor, owner } = match library.get().table {
            Some(_) => self.describe(&array, &library, false)?,
            None => self.import(&array, &library, false)?,
        };
        if tensor.strides().is_some() || tensor.bytes().len() != bytes {
            return Err(PyBufferError::new_err(
                "the library did not allocate the array that was asked for",
            ));
        }
        let tensor =
            Tensor::new(tensor.location(), tensor.address(), data_type, shape.to_vec(), None)
                .map_err(raise)?;
        if has_stream {
            self.results.push((array.unbind(), tensor.clone()));
        } else {
            self.results.push((owner.clone_ref(py), tensor.clone()));
            self.kept.push(Kept { _owner: owner, bytes: tensor.bytes() });
        }
        Ok(tensor)
    }
}

impl Results for Session {
    fn are_the_callers(&self) -> bool {
        self.given.is_some()
    }

    fn takes_a_count(&self) -> bool {
        self.given.is_some()
    }

    fn place(&mut self, data_type: DataType, shape: &[usize]) -> warpwright_common::Result<Tensor> {
        self.placed += 1;
        match &self.given {
            Some(given) => given
                .get(self.placed - 1)
                .cloned()
                .ok_or_else(|| ErrorKind::Value.with("`out` has too few arrays")),
            None => Python::attach(|py| self.allocate(py, data_type, shape)).map_err(|failure| {
                self.failure = Some(failure);
                ErrorKind::Memory.with("the library could not allocate a result")
            }),
        }
    }
}

fn location_of(array: &Bound<PyAny>) -> PyResult<Location> {
    let (device_type, device_id) =
        array.call_method0(intern!(array.py(), "__dlpack_device__"))?.extract()?;
    DLDevice { device_type, device_id }.try_into().map_err(refuse)
}

/// An array of a kind that we cannot use at all is an error of type, whatever the cause.
fn refuse(error: warpwright::Error) -> PyErr {
    PyTypeError::new_err(error.to_string())
}
