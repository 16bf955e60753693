//! Flattens the tree of a Python `Expr` to a list of terms.

use crate::arguments::{data_type, operand, shape};
use crate::errors::{guarded, raise};
use crate::session::Session;
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyTuple, PyType};
use std::collections::HashMap;
use warpwright::dynamic::{Binary, Unary};
use warpwright_common::{
    DataType, ErrorKind, Evaluate, Function, Location, Operand, Queue, Results, Tensor, Term,
};

pub fn is_expression(given: &Bound<PyAny>) -> PyResult<bool> {
    static EXPR: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    given.is_instance(EXPR.import(given.py(), "warpwright._expressions", "Expr")?)
}

/// The terms of an expression. An object that occurs twice is one term, and no depth overflows the stack.
pub fn terms(session: &mut Session, name: &str, root: &Bound<PyAny>) -> PyResult<Vec<Term>> {
    let py = root.py();
    // Each object is kept beside its number, so that no other can get its address.
    let (mut terms, mut numbers) = (Vec::new(), HashMap::<_, (usize, Bound<PyAny>)>::new());
    // An object stays on the stack until its operands have their numbers.
    let mut stack = vec![root.clone()];
    while let Some(node) = stack.last().cloned() {
        let term = if is_expression(&node)? {
            let operands = node.getattr(intern!(py, "operands"))?.cast_into::<PyTuple>()?;
            if let Some(pending) =
                operands.iter().find(|operand| !numbers.contains_key(&operand.as_ptr()))
            {
                stack.push(pending);
                continue;
            }
            let earlier: Vec<_> =
                operands.iter().map(|operand| numbers[&operand.as_ptr()].0).collect();
            let (operation, detail) =
                (node.getattr(intern!(py, "operation"))?, node.getattr(intern!(py, "detail"))?);
            match (operation.extract()?, &earlier[..]) {
                ("array", &[array]) => Term::clone(&terms[array]),
                // Its operand only says where the indices are wanted.
                ("index", _) => Term::Index(shape(&detail)?),
                ("astype", _) => Term::Apply(Function::Cast(data_type(&detail)?), earlier),
                (operation, _) => Term::Apply(function(operation)?, earlier),
            }
        } else {
            match operand(session, name, &node)? {
                Operand::Array(tensor) => Term::Array(tensor),
                Operand::Number(number) => match node.getattr_opt(intern!(py, "dtype"))? {
                    Some(dtype) => Term::Scalar(number, data_type(&dtype)?),
                    None => Term::Number(number),
                },
                Operand::Expression(_) => {
                    return Err(PyTypeError::new_err("a list cannot hold an expression"));
                }
            }
        };
        numbers.insert(node.as_ptr(), (terms.len(), node));
        terms.push(term);
        stack.pop();
    }
    Ok(terms)
}

/// The function that has this name in the array API standard.
fn function(name: &str) -> PyResult<Function> {
    let (unary, binary) = (Function::Unary, Function::Binary);
    Ok(match name {
        "negative" => unary(Unary::Negate),
        "abs" => unary(Unary::Abs),
        "bitwise_invert" => unary(Unary::Complement),
        "round" => unary(Unary::Round),
        "floor" => unary(Unary::Floor),
        "ceil" => unary(Unary::Ceil),
        "trunc" => unary(Unary::Trunc),
        "sqrt" => unary(Unary::Sqrt),
        "exp" => unary(Unary::Exp),
        "log" => unary(Unary::Log),
        "tanh" => unary(Unary::Tanh),
        "add" => binary(Binary::Add),
        "subtract" => binary(Binary::Subtract),
        "multiply" => binary(Binary::Multiply),
        "divide" => binary(Binary::Divide),
        "floor_divide" => Function::FloorDivide,
        "remainder" => binary(Binary::Remainder),
        "minimum" => binary(Binary::Min),
        "maximum" => binary(Binary::Max),
        "bitwise_and" => binary(Binary::And),
        "bitwise_or" => binary(Binary::Or),
        "bitwise_xor" => binary(Binary::Xor),
        "bitwise_left_shift" => binary(Binary::ShiftLeft),
        "bitwise_right_shift" => binary(Binary::ShiftRight),
        "less" => binary(Binary::Less),
        "less_equal" => binary(Binary::AtMost),
        "greater" => binary(Binary::Greater),
        "greater_equal" => binary(Binary::AtLeast),
        "equal" => binary(Binary::Equal),
        "not_equal" => binary(Binary::NotEqual),
        "where" => Function::Where,
        _ => return Err(PyValueError::new_err(format!("an expression has no operation {name:?}"))),
    })
}

/// Notes the type of the first result, and then stops the operation.
struct FirstType(Option<DataType>);

impl Results for FirstType {
    fn place(&mut self, data_type: DataType, _: &[usize]) -> warpwright_common::Result<Tensor> {
        self.0 = Some(data_type);
        Err(ErrorKind::Value.with("only the type was wanted"))
    }
}

/// The name of the type that an expression of host values has. It computes nothing.
#[pyfunction]
pub fn result_type(expression: &Bound<PyAny>) -> PyResult<&'static str> {
    guarded(|| {
        let (mut session, mut first) = (Session::default(), FirstType(None));
        let operation = Evaluate { x: operand(&mut session, "x", expression)? }.into();
        let host = Queue { location: Location::Host, stream: std::ptr::null_mut() };
        // SAFETY: the session keeps any arrays, and there is no place to write.
        let stopped = unsafe { warpwright_common::run_any(&operation, host, &mut first) }
            .expect_err("no result has a place");
        first.0.map(DataType::name).ok_or_else(|| raise(stopped))
    })
}
