//! Matrix products of any type of numbers.

use super::Run;
use crate::job::Job;
use crate::value::{Value, is_float, promote};
use crate::{DataType, ErrorKind, Operand, Result};
use warpwright::Backend;
use warpwright::dynamic::{Along, Binary, ElementType, Operator};

/// The standard's `matmul`. 16-bit floats are multiplied as `f32`, and the product is rounded once.
#[derive(Debug)]
#[allow(missing_docs)]
pub struct Matmul {
    pub a: Operand,
    pub b: Operand,
}

impl Run for Matmul {
    fn run<B: Backend>(&self, job: &mut Job<B>) -> Result<()> {
        let (a, b) = (job.input("x1", &self.a)?, job.input("x2", &self.b)?);
        if a.shape().is_empty() || b.shape().is_empty() {
            return Err(ErrorKind::Value.with("a factor must have at least one axis"));
        }
        let data_type = promote(a.data_type, b.data_type);
        if data_type == DataType::Bool {
            return Err(a.refusal("x1", "a type of numbers"));
        } else if !is_float(data_type) {
            return of_integers(job, a.cast(data_type)?, b.cast(data_type)?);
        }
        let wide = promote(data_type, ElementType::F32.into());
        job.finish(job.front().matmul(a.cast(wide)?.view, b.cast(wide)?.view)?, [data_type])
    }
}

/// The kernels of products take only floats. So this sums an expression that has an axis for the rows, one for the
/// inner dimension and one for the columns.
fn of_integers<B: Backend>(
    job: &mut Job<B>,
    a: Value<'static, B>,
    b: Value<'static, B>,
) -> Result<()> {
    let (left, right) = (job.dense(a.view.clone())?, job.dense(b.view.clone())?);
    // A vector lacks the axis for its rows or its columns, and so does the product.
    let (left_shape, right_shape, from_last) = match (a.shape(), b.shape()) {
        (a, [_]) => (a.to_vec(), b.shape().to_vec(), 1),
        (&[inner], b) => (vec![inner, 1], b.to_vec(), 2),
        (a, [batch @ .., inner, columns]) => {
            ([a, &[1]].concat(), [batch, &[1, *inner, *columns]].concat(), 2)
        }
        (_, []) => unreachable!("a factor has an axis"),
    };
    let (columns, rows) =
        (left_shape[left_shape.len() - from_last], right_shape[right_shape.len() - from_last]);
    if columns != rows {
        return Err(warpwright::Error::InnerMismatch { columns, rows }.into());
    }
    let products = left
        .view()
        .reshape(&left_shape)?
        .binary(Binary::Multiply, &right.view().reshape(&right_shape)?)?;
    let inner = Along::Axis(products.shape().len() - from_last);
    job.finish(job.front().reduce(products, Operator::Sum.into(), inner)?, [a.data_type])
}
