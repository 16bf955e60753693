//! Reads a call's Python arguments, in order, as the fields of an operation.

use crate::expression;
use crate::library::Library;
use crate::session::Session;
use pyo3::conversion::FromPyObjectOwned;
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::iter::BoundTupleIterator;
use pyo3::types::{PyBool, PyFloat, PyInt, PyList, PyTuple};
use warpwright_common::{DataType, Number, Operand, Parts};

pub struct Arguments<'py> {
    pub session: Session,
    rest: BoundTupleIterator<'py>,
}

impl<'py> Arguments<'py> {
    pub fn new(all: &Bound<'py, PyTuple>) -> Self {
        Self { session: Session::default(), rest: all.iter() }
    }

    pub fn next(&mut self) -> PyResult<Bound<'py, PyAny>> {
        self.rest.next().ok_or_else(|| PyTypeError::new_err("too few arguments"))
    }

    /// A plain value. An error names the argument.
    pub fn value<T: FromPyObjectOwned<'py>>(&mut self, name: &str) -> PyResult<T> {
        extract(name, &self.next()?)
    }

    /// A length, or `None`.
    pub fn length(&mut self, name: &str) -> PyResult<Option<usize>> {
        self.value::<Option<i64>>(name)?.map(|length| not_negative(name, length)).transpose()
    }

    pub fn operand(&mut self, name: &str) -> PyResult<Operand> {
        let given = self.next()?;
        operand(&mut self.session, name, &given)
    }

    pub fn optional(&mut self, name: &str) -> PyResult<Option<Operand>> {
        let given = self.next()?;
        (!given.is_none()).then(|| operand(&mut self.session, name, &given)).transpose()
    }

    pub fn dtype(&mut self) -> PyResult<Option<DataType>> {
        let given = self.next()?;
        (!given.is_none()).then(|| data_type(&given)).transpose()
    }

    /// An `axis` and then `offsets`.
    pub fn parts(&mut self) -> PyResult<Parts> {
        let axis = self.next()?;
        let axes = (!axis.is_none()).then(|| one_or_many("axis", &axis)).transpose()?;
        match (self.optional("offsets")?, axes) {
            (None, axes) => Ok(axes.map_or(Parts::All, Parts::Axes)),
            (Some(offsets), axes) if matches!(axes.as_deref(), None | Some([0 | -1])) => {
                Ok(Parts::Offsets(offsets))
            }
            _ => Err(PyValueError::new_err(
                "`offsets` divide an array that has one axis, so give no `axis`",
            )),
        }
    }

    /// One of some words.
    pub fn choice<T: Copy>(&mut self, name: &str, choices: &[(&str, T)]) -> PyResult<T> {
        choice(name, &self.value::<String>(name)?, choices)
    }
}

/// What the word that is `given` for the argument of this `name` stands for.
pub fn choice<T: Copy>(name: &str, given: &str, choices: &[(&str, T)]) -> PyResult<T> {
    choices.iter().find(|(word, _)| *word == given).map(|&(_, choice)| choice).ok_or_else(|| {
        let words: Vec<_> = choices.iter().map(|(word, _)| *word).collect();
        PyValueError::new_err(format!("`{name}` is {given:?}, but must be one of {words:?}"))
    })
}

pub fn extract<'py, T: FromPyObjectOwned<'py>>(
    name: &str,
    given: &Bound<'py, PyAny>,
) -> PyResult<T> {
    given.extract().map_err(|error: T::Error| {
        let (error, py): (PyErr, _) = (error.into(), given.py());
        PyErr::from_type(error.get_type(py), format!("`{name}`: {}", error.value(py)))
    })
}

fn is_list(given: &Bound<PyAny>) -> bool {
    given.is_instance_of::<PyTuple>() || given.is_instance_of::<PyList>()
}

fn one_or_many(name: &str, given: &Bound<PyAny>) -> PyResult<Vec<i64>> {
    if is_list(given) { extract(name, given) } else { Ok(vec![extract(name, given)?]) }
}

pub fn not_negative(name: &str, length: i64) -> PyResult<usize> {
    length.try_into().map_err(|_| {
        PyValueError::new_err(format!("`{name}` is {length}, but must not be negative"))
    })
}

/// A length, or a tuple of them.
pub fn shape(given: &Bound<PyAny>) -> PyResult<Vec<usize>> {
    one_or_many("shape", given)?.into_iter().map(|length| not_negative("shape", length)).collect()
}

/// An array, a number, a list of numbers or an expression.
pub fn operand(session: &mut Session, name: &str, given: &Bound<PyAny>) -> PyResult<Operand> {
    if let Some(number) = number(given)? {
        Ok(Operand::Number(number))
    } else if let Some(library) = Library::of(given)? {
        session.input(name, given, &library).map(Operand::Array)
    } else if expression::is_expression(given)? {
        expression::terms(session, name, given).map(Operand::Expression)
    } else if is_list(given) {
        let lead = session.lead()?;
        let array = lead.ask(intern!(given.py(), "asarray"), (given, &lead.array))?;
        operand(session, name, &array)
    } else {
        // NumPy's scalars are no arrays to DLPack.
        let item = given.getattr_opt("item")?.map(|item| item.call0()).transpose()?;
        item.map(|item| number(&item)).transpose()?.flatten().map(Operand::Number).ok_or_else(
            || {
                let class = given.get_type();
                PyTypeError::new_err(format!(
                    "`{name}` must be an array that supports DLPack, but is a {class}"
                ))
            },
        )
    }
}

pub fn number(given: &Bound<PyAny>) -> PyResult<Option<Number>> {
    Ok(if given.is_instance_of::<PyBool>() {
        Some(Number::Bool(given.extract()?))
    } else if given.is_instance_of::<PyInt>() {
        Some(Number::Integer(given.extract()?))
    } else if given.is_instance_of::<PyFloat>() {
        Some(Number::Float(given.extract()?))
    } else {
        None
    })
}

/// The type that a name or any library's `dtype` stands for.
pub fn data_type(given: &Bound<PyAny>) -> PyResult<DataType> {
    // A class such as `numpy.float32` has a name. The others print as `float32`, or as `torch.float32`.
    let text = given.getattr_opt("__name__")?.unwrap_or_else(|| given.clone()).str()?.to_string();
    let name = match text.rsplit('.').next().unwrap_or_default() {
        "float" => "float64",
        "int" => "int64",
        name => name,
    };
    let found = DataType::all().find(|known| known.name() == name);
    found.ok_or_else(|| {
        PyTypeError::new_err(format!("`dtype` is {text}, which is not a type that we have"))
    })
}
