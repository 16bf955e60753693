//! The arrays of one call: its inputs, the places of its results, and how long each must be kept.

use crate::errors::raise;
use crate::exported::Exported;
use crate::holding::{self, Kept};
use crate::lead::{Imported, Lead, Prepared};
use crate::library::Library;
use pyo3::exceptions::PyTypeError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use warpwright_common::{DataType, ErrorKind, Location, Queue, Results, Tensor};

#[derive(Default)]
pub struct Session {
    lead: Option<Lead>,
    /// The arrays whose library does not keep them for as long as our stream needs.
    kept: Vec<Kept>,
    /// What else must last while the call runs.
    owners: Vec<Py<PyAny>>,
    /// The caller's `out`, if there is one.
    given: Option<Vec<Tensor>>,
    /// How many results have asked for a place.
    placed: usize,
    results: Vec<(Py<PyAny>, Tensor)>,
    /// An exception from the library's allocator.
    failure: Option<PyErr>,
}

impl Session {
    pub fn input(
        &mut self,
        argument: &str,
        array: &Bound<PyAny>,
        library: &Bound<Library>,
    ) -> PyResult<Tensor> {
        self.import(argument, array, library, false)
    }

    /// An `argument` that the call writes.
    pub fn output(&mut self, argument: &str, array: &Bound<PyAny>) -> PyResult<Tensor> {
        let refusal = || PyTypeError::new_err(format!("`{argument}` must be an array"));
        self.import(argument, array, &Library::of(array)?.ok_or_else(refusal)?, true)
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

    /// Lets an array lead the call, and uses none of its elements.
    pub fn follow(&mut self, array: &Bound<PyAny>) -> PyResult<()> {
        let refusal = "`like` must be an array, whose library and device the result will have";
        let library = Library::of(array)?.ok_or_else(|| PyTypeError::new_err(refusal))?;
        self.lead = Some(Lead::new(array, &library)?);
        Ok(())
    }

    pub fn lead(&self) -> PyResult<&Lead> {
        let refusal = "the first argument must be an array, or an expression of one";
        self.lead.as_ref().ok_or_else(|| PyTypeError::new_err(refusal))
    }

    /// Does the call's `work` with the GIL released, and gives its results.
    pub fn run<'py>(
        &mut self,
        py: Python<'py>,
        work: impl FnOnce(Queue, &mut dyn Results) -> warpwright_common::Result<()> + Send,
    ) -> PyResult<Bound<'py, PyTuple>> {
        self.lead()?;
        let outcome =
            py.detach(|| work(self.lead.as_ref().expect("there is a lead").queue(), self));
        // Even a call that failed may have enqueued work.
        let held = holding::hold(py, self.lead()?.queue(), std::mem::take(&mut self.kept));
        outcome.map_err(|error| self.failure.take().unwrap_or_else(|| raise(error)))?;

        let (written, results, lead) = (held?, std::mem::take(&mut self.results), self.lead()?);
        let finish = |(array, tensor): (Py<PyAny>, Tensor)| match lead.has_stream() {
            true => Ok(array.into_bound(py)),
            false => lead.ask(
                intern!(py, "adopt"),
                (Exported::new(array, tensor, written.clone()), &lead.array),
            ),
        };
        PyTuple::new(py, results.into_iter().map(finish).collect::<PyResult<Vec<_>>>()?)
    }

    fn import(
        &mut self,
        argument: &str,
        array: &Bound<PyAny>,
        library: &Bound<Library>,
        is_output: bool,
    ) -> PyResult<Tensor> {
        let (py, prepared) = (array.py(), Prepared::new(array, library.get(), is_output)?);
        if self.lead.is_none() {
            self.lead = Some(Lead::new(prepared.array(), library)?);
        }
        let lead = self.lead()?;
        // Nothing would order another library's later work with ours.
        if !library.get().is(lead.library.get()) {
            let (found, first) = (array.get_type(), lead.array.bind(py).get_type());
            return Err(PyTypeError::new_err(format!(
                "`{argument}` is a {found}, but the first array is a {first}. Convert it with `from_dlpack`"
            )));
        }
        let Imported { tensor, owner } = lead.import(prepared)?;
        // An array on another device is about to be refused.
        let is_safe = match lead.location {
            Location::Gpu(ordinal) if tensor.location() == lead.location => {
                lead.ask(intern!(py, "guards"), (array, ordinal, lead.stream))?.is_truthy()?
            }
            _ => true,
        };
        match is_safe {
            true => self.owners.push(owner),
            false => self.kept.push(Kept { _owner: owner, bytes: tensor.bytes() }),
        }
        Ok(tensor)
    }

    fn allocate(&mut self, py: Python, data_type: DataType, shape: &[usize]) -> PyResult<Tensor> {
        let lead = self.lead()?;
        let (array, Imported { tensor, owner }) = lead.allocate(py, data_type, shape)?;
        // A library that has a stream has allocated in its order, so even an array that is dropped at once is safe.
        if lead.has_stream() {
            self.results.push((array.unbind(), tensor.clone()));
        } else {
            self.results.push((owner.clone_ref(py), tensor.clone()));
            self.kept.push(Kept { _owner: owner, bytes: tensor.bytes() });
        }
        Ok(tensor)
    }
}

impl Results for Session {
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

    fn are_the_callers(&self) -> bool {
        self.given.is_some()
    }

    fn takes_a_count(&self) -> bool {
        self.given.is_some()
    }
}
