//! Finds the object in `_libraries.py` that knows an array's library.

use crate::capsule::ExchangeTable;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyDict;

/// What is known of one class of arrays.
#[pyclass(frozen)]
pub struct Library {
    /// A `_libraries.Library`.
    pub object: Py<PyAny>,
    /// Whether it has a current stream, and allocates in that stream's order.
    pub has_stream: bool,
    pub table: Option<&'static ExchangeTable>,
}

impl Library {
    /// The library of an object, or `None` if that is no array.
    pub fn of<'py>(array: &Bound<'py, PyAny>) -> PyResult<Option<Bound<'py, Self>>> {
        static BY_CLASS: PyOnceLock<Py<PyDict>> = PyOnceLock::new();
        let (py, class) = (array.py(), array.get_type());
        let by_class = BY_CLASS.get_or_init(py, || PyDict::new(py).unbind()).bind(py);
        if let Some(known) = by_class.get_item(&class)? {
            return Ok(Some(known.cast_into()?));
        }
        if !class.hasattr("__dlpack__")? {
            return Ok(None);
        }
        let arguments = (&class, array.getattr_opt("__array_namespace__")?);
        let object = py.import("warpwright._libraries")?.call_method1("library_of", arguments)?;
        let has_stream = object.getattr("has_stream")?.extract()?;
        let has_table = object.getattr("has_table")?.extract()?;
        let table = ExchangeTable::of(&class)?.filter(|_| has_table);
        let library = Bound::new(py, Self { object: object.unbind(), has_stream, table })?;
        by_class.set_item(class, &library)?;
        Ok(Some(library))
    }

    pub fn is(&self, other: &Self) -> bool {
        self.object.is(&other.object)
    }
}
