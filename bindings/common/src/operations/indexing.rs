//! Copies, and moves by indices.

use super::Run;

use crate::job::Job;
use crate::parts::{axis_number, check_is_flat};
use crate::value::is_float;
use crate::{DataType, ErrorKind, Operand, Result, Term};
use warpwright::dynamic::{AnyView, Binary, with_element};
use warpwright::{Backend, Dims, Element};

/// The values of an expression, or a dense copy of an array.
#[derive(Debug)]
#[allow(missing_docs)]
pub struct Evaluate {
    pub x: Operand,
}

impl Run for Evaluate {
    fn run<B: Backend>(&self, job: &mut Job<B>) -> Result<()> {
        let x = job.input("x", &self.x)?;
        // A sum or a product of two dense arrays has a kernel of its own, which is a little faster and has the same bits.
        if let Some((operation, [Term::Array(a), Term::Array(b)])) = self.x.as_binary()
            && [a, b].iter().all(|side| {
                side.data_type() == x.data_type
                    && side.shape() == x.shape()
                    && side.strides().is_none()
            })
            && x.data_type != DataType::Bool
        {
            let (a, b) = (job.array("x", a)?.view, job.array("x", b)?.view);
            match operation {
                Binary::Add => return job.finish(job.front().add(a, b)?, [x.data_type]),
                Binary::Multiply => return job.finish(job.front().multiply(a, b)?, [x.data_type]),
                _ => {}
            }
        }
        job.give(x)
    }
}

/// The parts of `x` at some indices, whose axes replace the `axis`. A negative index counts from the end.
#[derive(Debug)]
#[allow(missing_docs)]
pub struct Take {
    pub x: Operand,
    pub indices: Operand,
    /// `None` only if `x` has one axis.
    pub axis: Option<i64>,
}

impl Run for Take {
    fn run<B: Backend>(&self, job: &mut Job<B>) -> Result<()> {
        let (x, indices) =
            (job.input("x", &self.x)?, job.input("indices", &self.indices)?.indices("indices")?);
        let axis = match self.axis {
            Some(axis) => axis_number(axis, x.shape().len())?,
            None => check_is_flat("x", x.shape(), " if there is no `axis`").map(|()| 0)?,
        };
        job.finish(job.front().take(x.view, indices, axis)?, [x.data_type])
    }
}

/// For each index, an element of its own line. The two arrays broadcast on all other axes.
#[derive(Debug)]
#[allow(missing_docs)]
pub struct TakeAlongAxis {
    pub x: Operand,
    pub indices: Operand,
    pub axis: i64,
}

impl Run for TakeAlongAxis {
    fn run<B: Backend>(&self, job: &mut Job<B>) -> Result<()> {
        let (x, indices) =
            (job.input("x", &self.x)?, job.input("indices", &self.indices)?.indices("indices")?);
        let axis = axis_number(self.axis, x.shape().len())?;
        if indices.shape().len() != x.shape().len() {
            return Err(ErrorKind::Value.with("`indices` must have as many axes as `x`"));
        }
        let with_axis =
            |shape: &[usize], len| [&shape[..axis], &[len], &shape[axis + 1..]].concat();
        let others = Dims::broadcast(&with_axis(x.shape(), 1), &with_axis(indices.shape(), 1))?;
        let stretch = |view: &AnyView<'static, B>| {
            view.broadcast_to(&with_axis(others.shape(), view.shape()[axis]))
        };
        job.finish(
            job.front().take_along_axis(stretch(&x.view)?, stretch(&indices)?, axis)?,
            [x.data_type],
        )
    }
}

/// `x`, with each part of `values` added at its index along the `axis`. The result may be `x` itself.
#[derive(Debug)]
#[allow(missing_docs)]
pub struct AddAt {
    pub x: Operand,
    pub indices: Operand,
    /// They broadcast to the shape that a [`Take`] would give.
    pub values: Operand,
    /// A factor for each index.
    pub weights: Option<Operand>,
    pub axis: i64,
}

impl Run for AddAt {
    fn run<B: Backend>(&self, job: &mut Job<B>) -> Result<()> {
        let indices = job.input("indices", &self.indices)?.indices("indices")?;
        let values = job.loose("values", &self.values)?;
        let weights =
            self.weights.as_ref().map(|weights| job.input("weights", weights)).transpose()?;

        let x = job.input("x", &self.x)?;
        let (front, shape, axis) =
            (job.front(), x.shape(), axis_number(self.axis, x.shape().len())?);
        if x.data_type == DataType::Bool {
            return Err(x.refusal("x", "a type of numbers"));
        }
        if is_float(values.typed()?.data_type) && !is_float(x.data_type) {
            return Err(values.typed()?.refusal("values", "an integer type, as `x` has"));
        }
        let picked = [&shape[..axis], indices.shape(), &shape[axis + 1..]].concat();
        let values = values.cast(x.data_type)?.view.broadcast_to(&picked)?;
        let wide = with_element!(x.view.element_type(), |T| <T as Element>::Wide::TYPE);
        let weights = match weights {
            Some(weights) if is_float(weights.data_type) && !is_float(x.data_type) => {
                return Err(weights.refusal("weights", "an integer type, as `x` has"));
            }
            Some(weights) => Some(weights.view.cast(wide)?.broadcast_to(indices.shape())?),
            None => None,
        };

        let place = job.place(x.data_type, shape)?;
        if job.can_work_in_place(&place, &self.x) {
            return Ok(front.add_at_in_place(
                values,
                weights,
                indices,
                job.view_of(&place)?,
                axis,
            )?);
        }
        if job.overlaps_an_input(&place) {
            let [mut totals] = front.evaluate(x.view.clone())?.run_in_scratch()?;
            front.add_at_in_place(values, weights, indices, totals.view_mut(), axis)?;
            return Ok(front.copy_into(totals.view(), job.view_of(&place)?)?);
        }
        front.copy_into(x.view.clone(), job.view_of(&place)?)?;
        Ok(front.add_at_in_place(values, weights, indices, job.view_of(&place)?, axis)?)
    }
}
