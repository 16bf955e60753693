//! The expressions, aggregates and sort keys of tables.

use crate::arguments::data_type;
use arrow_schema::DataType;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use warpwright::dynamic::{ElementType, Kind};
use warpwright_arrow::{Aggregate, Binary, Expr, Literal, SortKey, col, lit};

#[pyclass(frozen, from_py_object)]
#[derive(Clone)]
pub struct TableExpr(pub Expr);

#[pyclass(frozen, from_py_object)]
#[derive(Clone)]
pub struct TableAggregate(pub Aggregate);

#[pyclass(frozen, from_py_object)]
#[derive(Clone)]
pub struct TableSortKey(pub SortKey);

#[pymethods]
impl TableExpr {
    /// A column, or a literal of some `kind`.
    #[new]
    fn new(kind: &str, value: &Bound<PyAny>) -> PyResult<Self> {
        Ok(Self(match kind {
            "column" => col(value.extract::<String>()?),
            "null" => lit(Literal::Null),
            "bool" => lit(value.extract::<bool>()?),
            "integer" => lit(value.extract::<i128>()?),
            "float" => lit(value.extract::<f64>()?),
            "text" => lit(value.extract::<String>()?),
            "decimal" => {
                value.extract().map(|(digits, scale)| lit(Literal::Decimal(digits, scale)))?
            }
            "instant" => lit(Literal::Instant(value.extract()?)),
            _ => return Err(unknown(kind)),
        }))
    }

    #[pyo3(signature = (operation, *others))]
    fn apply(&self, operation: &str, others: Vec<Self>) -> PyResult<Self> {
        Ok(Self(match (operation, &others[..]) {
            ("negate", []) => -&self.0,
            ("not", []) => !&self.0,
            ("is_null", []) => self.0.is_null(),
            ("in_total_order", []) => self.0.in_total_order(),
            ("choose", [chosen, other]) => self.0.choose(&chosen.0, &other.0),
            (_, [other]) => self.0.binary(binary(operation)?, &other.0),
            _ => return Err(unknown(operation)),
        }))
    }

    fn cast(&self, to: &Bound<PyAny>) -> PyResult<Self> {
        let warpwright_common::DataType::Number(element) = data_type(to)? else {
            return Ok(Self(self.0.cast(DataType::Boolean)));
        };
        let kind = match element.kind() {
            _ if element == ElementType::Bf16 => {
                return Err(PyValueError::new_err("Arrow has no bfloat16"));
            }
            Kind::Unsigned => "UInt",
            Kind::Signed => "Int",
            Kind::Float => "Float",
        };
        Ok(Self(self.0.cast(
            format!("{kind}{}", 8 * element.size()).parse().expect("Arrow has each other type"),
        )))
    }

    #[pyo3(signature = (function, correction = 0.0))]
    fn aggregate(&self, function: &str, correction: f64) -> PyResult<TableAggregate> {
        Ok(TableAggregate(match function {
            "count" => self.0.count(),
            "sum" => self.0.sum(),
            "exact_sum" => self.0.exact_sum(),
            "mean" => self.0.mean(),
            "min" => self.0.min(),
            "max" => self.0.max(),
            "var" => self.0.variance(correction),
            _ => return Err(unknown(function)),
        }))
    }

    fn sort_key(&self, descending: bool, nulls_first: bool) -> TableSortKey {
        let key = if descending { self.0.descending() } else { self.0.ascending() };
        TableSortKey(if nulls_first { key.nulls_first() } else { key })
    }
}

fn binary(operation: &str) -> PyResult<Binary> {
    Ok(match operation {
        "+" => Binary::Add,
        "-" => Binary::Subtract,
        "*" => Binary::Multiply,
        "/" => Binary::Divide,
        "%" => Binary::Remainder,
        "&" => Binary::And,
        "|" => Binary::Or,
        "^" => Binary::Xor,
        "<" => Binary::Less,
        "<=" => Binary::AtMost,
        ">" => Binary::Greater,
        ">=" => Binary::AtLeast,
        "==" => Binary::Equal,
        "!=" => Binary::NotEqual,
        _ => return Err(unknown(operation)),
    })
}

fn unknown(name: &str) -> PyErr {
    PyValueError::new_err(format!("there is no operation {name:?}"))
}
