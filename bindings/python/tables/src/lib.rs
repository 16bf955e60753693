//! A table on either kind of device, with no generic method.
//!
//! This is a crate of its own so that it is compiled as `warpwright-common` is, with little optimisation. It then reuses
//! that crate's kernels for the CPU.

mod tensors;

use arrow_array::RecordBatch;
use arrow_schema::Schema;
use warpwright::dlpack::Location;
use warpwright::{Backend, Cpu, Cuda, Executor, Gpu};
use warpwright_arrow::{Aggregate, Expr, Join, Running, SortKey, Table};
use warpwright_common::{Error, ErrorKind, Result};

/// A table on a GPU, or on the CPU executor.
#[derive(Clone)]
#[allow(missing_docs)]
pub enum AnyTable {
    Gpu(Table<Cuda>),
    Cpu(Table<Executor>),
}

/// A method of [`Table`] that takes no other table, with its arguments.
#[allow(missing_docs)]
pub enum Step {
    Evaluate,
    Select(Vec<(String, Expr)>),
    WithColumn(String, Expr),
    WithRunning(String, Expr, Running),
    Filter(Expr),
    GroupBy { keys: Vec<(String, Expr)>, aggregates: Vec<(String, Aggregate)> },
    GroupByIds { ids: Expr, groups: usize, aggregates: Vec<(String, Aggregate)> },
    OrderBy { keys: Vec<SortKey>, limit: Option<usize> },
}

/// A method of [`Table`] that takes another, with its other arguments.
pub enum Combination {
    /// A join on these pairs of columns.
    Join(Vec<(String, String)>, Join),
    /// The rows at the indices in the other's first column.
    Take,
    /// The columns of both.
    Beside,
}

/// Evaluates `$body` for the table in an [`AnyTable`].
macro_rules! with_table {
    ($any:expr, |$table:ident| $body:expr) => {
        match $any {
            AnyTable::Gpu($table) => $body,
            AnyTable::Cpu($table) => $body,
        }
    };
}

/// Evaluates `$body`, which gives a table, for the device at a location.
macro_rules! on_device {
    ($location:expr, |$device:ident| $body:expr) => {
        match $location {
            Location::Gpu(ordinal) => {
                Gpu::new(ordinal).map_err(Into::into).and_then(|$device| $body).map(AnyTable::Gpu)
            }
            Location::Host => Ok(Cpu::new()).and_then(|$device| $body).map(AnyTable::Cpu),
        }
        .map_err(classify)
    };
}

impl AnyTable {
    /// [`Table::from_batches`].
    pub fn from_batches(
        location: Location,
        schema: &Schema,
        batches: &[RecordBatch],
    ) -> Result<Self> {
        on_device!(location, |device| Table::from_batches(&device, schema, batches))
    }

    /// The same table at a `location`. It goes by way of the host, unless it is there already.
    pub fn moved_to(self, location: Location) -> Result<Self> {
        if self.location() == location {
            return Ok(self);
        }
        let batch = self.to_batch()?;
        Self::from_batches(location, &batch.schema(), &[batch])
    }

    /// Where it is.
    pub fn location(&self) -> Location {
        match self {
            Self::Gpu(table) => Location::Gpu(table.device().stream().context().ordinal()),
            Self::Cpu(_) => Location::Host,
        }
    }

    /// [`Table::to_batch`].
    pub fn to_batch(&self) -> Result<RecordBatch> {
        with_table!(self, |table| table.to_batch()).map_err(classify)
    }

    /// [`Table::schema`].
    pub fn schema(&self) -> Schema {
        with_table!(self, |table| table.schema())
    }

    /// [`Table::num_rows`].
    pub fn num_rows(&self) -> Result<usize> {
        with_table!(self, |table| table.num_rows()).map_err(classify)
    }

    /// The result of a step.
    pub fn step(&self, step: Step) -> Result<Self> {
        match self {
            Self::Gpu(table) => step.run(table).map(Self::Gpu),
            Self::Cpu(table) => step.run(table).map(Self::Cpu),
        }
        .map_err(classify)
    }

    /// The result of a combination with an `other` table.
    pub fn combine(&self, other: &Self, how: Combination) -> Result<Self> {
        let (own, others) = (self.location(), other.location());
        match (self, other) {
            (Self::Gpu(table), Self::Gpu(other)) if own == others => {
                how.run(table, other).map(Self::Gpu)
            }
            (Self::Cpu(table), Self::Cpu(other)) => how.run(table, other).map(Self::Cpu),
            _ => {
                return Err(ErrorKind::Value
                    .with(format!("one table is on {own}, and the other on {others}")));
            }
        }
        .map_err(classify)
    }
}

impl Step {
    fn run<B: Backend>(self, table: &Table<B>) -> warpwright_arrow::Result<Table<B>> {
        match self {
            Self::Evaluate => table.evaluate(),
            Self::Select(columns) => table.select(columns),
            Self::WithColumn(name, values) => table.with_column(&name, values),
            Self::WithRunning(name, values, what) => table.with_running(&name, values, what),
            Self::Filter(condition) => table.filter(condition),
            Self::GroupBy { keys, aggregates } => table.group_by(keys, aggregates),
            Self::GroupByIds { ids, groups, aggregates } => {
                table.group_by_ids(ids, groups, aggregates)
            }
            Self::OrderBy { keys, limit } => table.order_by(keys, limit),
        }
    }
}

impl Combination {
    fn run<B: Backend>(
        self,
        table: &Table<B>,
        other: &Table<B>,
    ) -> warpwright_arrow::Result<Table<B>> {
        let columns = |table: &Table<B>| {
            let names =
                Vec::from_iter(table.schema().fields().iter().map(|field| field.name().clone()));
            names
                .into_iter()
                .map(|name| table.series(&name).map(|series| (name, series)))
                .collect::<Result<Vec<_>, _>>()
        };
        match self {
            Self::Join(on, kind) => {
                table.join(other, on.iter().map(|(left, right)| (&**left, &**right)), kind)
            }
            Self::Take => columns(other)?
                .iter()
                .take(1)
                .try_fold(table.clone(), |table, (_, indices)| table.take(indices)),
            Self::Beside => Table::new(table.device(), [columns(table)?, columns(other)?].concat()),
        }
    }
}

/// An error, with the kind of exception that it becomes.
fn classify(error: warpwright_arrow::Error) -> Error {
    use warpwright_arrow::Error::*;
    match error {
        Device(error) => error.into(),
        InColumn { name, cause } => {
            let Error { kind, message } = classify(*cause);
            kind.with(format!("column `{name}`: {message}"))
        }
        UnsupportedType(_) | WrongType { .. } => ErrorKind::Type.with(error.to_string()),
        DecimalTooLarge { .. } | DecimalMayOverflow => ErrorKind::Overflow.with(error.to_string()),
        _ => ErrorKind::Value.with(error.to_string()),
    }
}
