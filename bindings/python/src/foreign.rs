//! Calls of the functions that a user's own Rust library exports with `warpwright::export!`.

use crate::arguments::operand;
use crate::errors::{guarded, raise};
use crate::session::Session;
use pyo3::exceptions::{PyAttributeError, PyOSError, PyTypeError};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use std::error::Error;
use std::path::PathBuf;
use warpwright::dlpack::{EXPORT_PREFIX, Invocation};
use warpwright::dynamic::ElementType;
use warpwright_common::{ErrorKind, Location, Number, Operand, Tensor};

type Exported = unsafe extern "C" fn(&Invocation) -> bool;

#[pyclass(frozen)]
pub struct ForeignFunction {
    name: String,
    function: Exported,
}

#[pymethods]
impl ForeignFunction {
    #[new]
    fn new(path: PathBuf, name: String) -> PyResult<Self> {
        // SAFETY: whoever names a library vouches for its code, as with any import.
        let library = unsafe { libloading::Library::new(&path) }
            .map_err(|error| PyOSError::new_err(error.source().unwrap_or(&error).to_string()))?;
        // The library is never unloaded, since the GPU may still run its kernels.
        let library = std::mem::ManuallyDrop::new(library);
        // SAFETY: the prefix of the symbol says that it has this type.
        let function = unsafe { library.get::<Exported>(format!("{EXPORT_PREFIX}{name}")) }
            .map_err(|_| {
                PyAttributeError::new_err(format!(
                    "{} has no `warpwright::export!` of `{name}`",
                    path.display()
                ))
            })?;
        Ok(Self { function: *function, name })
    }

    /// Gives `out` back.
    #[pyo3(signature = (*inputs, out))]
    fn __call__<'py>(
        &self,
        inputs: &Bound<'py, PyTuple>,
        out: Bound<'py, PyAny>,
    ) -> PyResult<Bound<'py, PyAny>> {
        guarded(|| {
            let mut session = Session::default();
            let outputs = session.take_out(&out)?.to_vec();
            // A number travels as an array on the host, so each input gets a word that stays where it is.
            let mut words = vec![0u64; inputs.len()];
            let mut tensors = Vec::new();
            for (input, word) in inputs.iter().zip(&mut words) {
                tensors.push(match operand(&mut session, "input", &input)? {
                    Operand::Array(tensor) => tensor,
                    Operand::Number(number) => in_word(number, word)?,
                    Operand::Expression(_) => {
                        return Err(PyTypeError::new_err("`evaluate` an expression first"));
                    }
                });
            }
            let mut keeps_stream = false;
            let outcome = session.run(out.py(), |queue, _| {
                let described: Vec<_> =
                    tensors.iter().chain(&outputs).map(Tensor::to_dlpack).collect();
                let mut message = [0; 1024];
                let invocation = Invocation {
                    tensors: described.as_ptr(),
                    inputs: tensors.len(),
                    outputs: outputs.len(),
                    ordinal: if let Location::Gpu(ordinal) = queue.location {
                        ordinal as i32
                    } else {
                        -1
                    },
                    stream: queue.stream,
                    keeps_stream: false.into(),
                    message: &mut message,
                };
                // SAFETY: the session orders each array with the stream, keeps it, and has checked the outputs.
                let succeeded = unsafe { (self.function)(&invocation) };
                keeps_stream = invocation.keeps_stream.get();
                if succeeded {
                    return Ok(());
                }
                let message = String::from_utf8_lossy(&message);
                Err(ErrorKind::Device.with(format!(
                    "`{}` failed: {}",
                    self.name,
                    message.trim_end_matches('\0')
                )))
            });
            if keeps_stream {
                let lead = session.lead()?;
                lead.ask(intern!(out.py(), "keep_stream"), (&lead.array,))?;
            }
            outcome.map(|_| out)
        })
    }
}

/// Stores a number in `word`, and describes that as an array with no axes.
fn in_word(number: Number, word: &mut u64) -> PyResult<Tensor> {
    let element_type;
    (*word, element_type) = match number {
        Number::Bool(truth) => (truth.into(), ElementType::I64),
        Number::Integer(whole) if i64::try_from(whole).is_ok() => (whole as u64, ElementType::I64),
        Number::Integer(whole) if u64::try_from(whole).is_ok() => (whole as u64, ElementType::U64),
        _ => (number.to_f64().to_bits(), ElementType::F64),
    };
    let address = std::ptr::from_mut(word).expose_provenance();
    Tensor::new(Location::Host, address, element_type.into(), Vec::new(), None).map_err(raise)
}
