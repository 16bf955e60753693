//! The native half of `warpwright.table.Table`.

use crate::arguments::{choice, not_negative};
use crate::arrow::{export_batch, import_array, import_batches};
use crate::errors::{guarded, raise};
use crate::library::Library;
use crate::session::Session;
use crate::table_expression::{TableAggregate, TableExpr, TableSortKey};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use warpwright_arrow::{Aggregate, Expr, Join, Running};
use warpwright_common::{Location, Result};
use warpwright_python_tables::{AnyTable, Combination, Step};

#[pyclass(frozen)]
pub struct NativeTable(AnyTable);

/// Does some `work` with the GIL released.
fn detached<T: Send>(py: Python, work: impl FnOnce() -> Result<T> + Send) -> PyResult<T> {
    guarded(|| py.detach(work).map_err(raise))
}

fn location(gpu: Option<usize>) -> Location {
    gpu.map_or(Location::Host, Location::Gpu)
}

fn expressions(named: Vec<(String, TableExpr)>) -> Vec<(String, Expr)> {
    named.into_iter().map(|(name, expression)| (name, expression.0)).collect()
}

fn aggregates(named: Vec<(String, TableAggregate)>) -> Vec<(String, Aggregate)> {
    named.into_iter().map(|(name, aggregate)| (name, aggregate.0)).collect()
}

impl NativeTable {
    fn step(&self, py: Python, step: Step) -> PyResult<Self> {
        detached(py, || self.0.step(step)).map(Self)
    }

    fn combine(&self, py: Python, other: &Self, how: Combination) -> PyResult<Self> {
        detached(py, || self.0.combine(&other.0, how)).map(Self)
    }
}

#[pymethods]
impl NativeTable {
    #[staticmethod]
    fn from_stream(data: &Bound<PyAny>, gpu: Option<usize>) -> PyResult<Self> {
        let (schema, batches) = guarded(|| import_batches(data))?;
        detached(data.py(), || AnyTable::from_batches(location(gpu), &schema, &batches)).map(Self)
    }

    /// A table of one column, from an array of Arrow's or of a library that has DLPack.
    #[staticmethod]
    fn from_column(name: &str, array: &Bound<PyAny>, gpu: Option<usize>) -> PyResult<Self> {
        let py = array.py();
        if array.hasattr("__arrow_c_array__")? {
            let batch = guarded(|| import_array(name, array))?;
            let upload = || AnyTable::from_batches(location(gpu), &batch.schema(), &[batch]);
            return detached(py, upload).map(Self);
        }
        let library = Library::of(array)?.ok_or_else(|| {
            let class = array.get_type();
            PyTypeError::new_err(format!("`{name}` must be one Arrow array, or an array that supports DLPack, but is a {class}"))
        })?;
        let (mut session, mut table) = (Session::default(), None);
        let tensor = session.input(name, array, &library)?;
        guarded(|| {
            session.run(py, |queue, _| {
                // SAFETY: the session orders the array with the stream and keeps it, and its first array is at its location.
                unsafe { AnyTable::from_tensor(name, &tensor, queue) }
                    .map(|made| table = Some(made))
            })
        })?;
        detached(py, || table.expect("the work has succeeded").moved_to(location(gpu))).map(Self)
    }

    fn to_stream<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyCapsule>> {
        export_batch(py, detached(py, || self.0.to_batch())?)
    }

    fn to_array<'py>(&self, name: &str, like: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        let mut session = Session::default();
        session.follow(like)?;
        guarded(|| {
            session.run(like.py(), |queue, results| {
                // SAFETY: the session allocates the place in the stream's order, and keeps it until the work has run.
                unsafe { self.0.to_tensor(name, queue, results) }
            })
        })?
        .get_item(0)
    }

    /// The name and the type of each column.
    fn schema(&self) -> Vec<(String, String)> {
        self.0
            .schema()
            .fields()
            .iter()
            .map(|field| (field.name().clone(), field.data_type().to_string()))
            .collect()
    }

    fn gpu(&self) -> Option<usize> {
        if let Location::Gpu(ordinal) = self.0.location() { Some(ordinal) } else { None }
    }

    fn num_rows(&self, py: Python) -> PyResult<usize> {
        detached(py, || self.0.num_rows())
    }

    fn evaluate(&self, py: Python) -> PyResult<Self> {
        self.step(py, Step::Evaluate)
    }

    fn select(&self, py: Python, columns: Vec<(String, TableExpr)>) -> PyResult<Self> {
        self.step(py, Step::Select(expressions(columns)))
    }

    fn with_column(&self, py: Python, name: String, values: TableExpr) -> PyResult<Self> {
        self.step(py, Step::WithColumn(name, values.0))
    }

    fn with_running(
        &self,
        py: Python,
        name: String,
        values: TableExpr,
        what: &str,
    ) -> PyResult<Self> {
        let choices = [
            ("count", Running::Count),
            ("sum", Running::Sum),
            ("min", Running::Min),
            ("max", Running::Max),
        ];
        self.step(py, Step::WithRunning(name, values.0, choice("what", what, &choices)?))
    }

    fn filter(&self, py: Python, condition: TableExpr) -> PyResult<Self> {
        self.step(py, Step::Filter(condition.0))
    }

    fn group_by(
        &self,
        py: Python,
        keys: Vec<(String, TableExpr)>,
        named: Vec<(String, TableAggregate)>,
    ) -> PyResult<Self> {
        self.step(py, Step::GroupBy { keys: expressions(keys), aggregates: aggregates(named) })
    }

    fn group_by_ids(
        &self,
        py: Python,
        ids: TableExpr,
        groups: i64,
        named: Vec<(String, TableAggregate)>,
    ) -> PyResult<Self> {
        self.step(
            py,
            Step::GroupByIds {
                ids: ids.0,
                groups: not_negative("groups", groups)?,
                aggregates: aggregates(named),
            },
        )
    }

    fn order_by(&self, py: Python, keys: Vec<TableSortKey>, limit: Option<i64>) -> PyResult<Self> {
        let limit = limit.map(|limit| not_negative("limit", limit)).transpose()?;
        self.step(py, Step::OrderBy { keys: keys.into_iter().map(|key| key.0).collect(), limit })
    }

    fn join(
        &self,
        py: Python,
        right: &Self,
        on: Vec<(String, String)>,
        how: &str,
    ) -> PyResult<Self> {
        let kinds = [
            ("inner", Join::Inner),
            ("left", Join::Left),
            ("full", Join::Full),
            ("semi", Join::Semi),
            ("anti", Join::Anti),
        ];
        self.combine(py, right, Combination::Join(on, choice("how", how, &kinds)?))
    }

    fn take(&self, py: Python, indices: &Self) -> PyResult<Self> {
        self.combine(py, indices, Combination::Take)
    }

    fn beside(&self, py: Python, other: &Self) -> PyResult<Self> {
        self.combine(py, other, Combination::Beside)
    }
}
