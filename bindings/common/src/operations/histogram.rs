//! NumPy's `histogram`.

use super::Run;
use crate::job::Job;
use crate::parts::check_is_flat;
use crate::value::{DOUBLE, INDEX, Value, is_float};
use crate::{DataType, ErrorKind, Number, Operand, Parts, Result};
use warpwright::dynamic::{Along, AnyView, Binary, Edges, ElementType, Operator, with_element};
use warpwright::{Backend, OuterEdge};

/// The bins of a [`Histogram`].
#[derive(Debug)]
pub enum Bins {
    /// This many of equal width. With no range they reach from the least sample to the greatest, which takes a wait.
    Even(usize, Option<[Number; 2]>),
    /// Those between some edges.
    Edges(Operand),
}

/// How many samples of each part lie in each bin. For even bins, a second result has their edges.
#[derive(Debug)]
#[allow(missing_docs)]
pub struct Histogram {
    pub x: Operand,
    pub bins: Bins,
    pub parts: Parts,
}

impl Run for Histogram {
    fn run<B: Backend>(&self, job: &mut Job<B>) -> Result<()> {
        let (x, front) = (job.input("x", &self.x)?, job.front());
        let (division, samples) = (job.divide(x.shape(), &self.parts)?, x.view.clone());
        let (count, range) = match &self.bins {
            Bins::Edges(edges) => {
                let edges = job.input("bins", edges)?.view;
                check_is_flat("bins", edges.shape(), "")?;
                return job.finish(
                    front.histogram(samples, Edges::Listed(edges), division.along())?,
                    [INDEX],
                );
            }
            Bins::Even(count, Some(range)) => (*count, range.map(outer_edge)),
            Bins::Even(count, None) => (*count, range_of(job, &x)?),
        };
        let call = front.histogram(
            samples,
            Edges::Even { count, low: range[0], high: range[1] },
            division.along(),
        )?;
        let edges = even_edges(x.data_type, count, range)?;
        let places = [
            job.place(INDEX, &call.outputs()[0].shape)?,
            job.place(edges.data_type, edges.shape())?,
        ];
        job.write(call, [&places[0]])?;
        Ok(front.copy_into(edges.view, job.view_of(&places[1])?)?)
    }
}

fn outer_edge(number: Number) -> OuterEdge {
    match number {
        Number::Integer(whole) => OuterEdge::Integer(whole),
        _ => OuterEdge::Double(number.to_f64()),
    }
}

/// The least and the greatest sample. They keep the samples' type, which decides how NumPy rounds edges.
fn range_of<B: Backend>(job: &Job<B>, x: &Value<B>) -> Result<[OuterEdge; 2]> {
    if x.shape().contains(&0) {
        return Ok([0.0, 1.0].map(OuterEdge::Double));
    }
    let end = |operator: Operator| -> Result<OuterEdge> {
        let [end] =
            job.front().reduce(x.view.clone(), operator.into(), Along::All)?.run_in_scratch()?;
        with_element!(end.element_type(), |T| job.read::<T>(&end).map(OuterEdge::from))
    };
    let range = [end(Operator::Min)?, end(Operator::Max)?];
    match range.iter().all(|end| end.to_f64().is_finite()) {
        true => Ok(range),
        false => Err(ErrorKind::Value.with("the array holds a NaN or an infinity. Give a `range`")),
    }
}

/// The edges that [even bins](warpwright::Bins::even) have, as an expression.
fn even_edges<B: Backend>(
    samples: DataType,
    count: usize,
    range: [OuterEdge; 2],
) -> Result<Value<'static, B>> {
    use Binary::*;
    let single = DataType::from(ElementType::F32);
    let data_type = if is_float(samples) && samples != DOUBLE { single } else { DOUBLE };
    let is_single = matches!(range, [OuterEdge::Single(low), OuterEdge::Single(high)] if (high - low).is_finite());
    let arithmetic = if is_single && data_type == single { single } else { DOUBLE };
    let number = |value: f64| Number::Float(value).to_value(arithmetic).map(|value| value.view);

    let growth = number(if range[0].to_f64() == range[1].to_f64() { 0.5 } else { 0.0 })?;
    let low = number(range[0].to_f64())?.binary(Subtract, &growth)?;
    let high = number(range[1].to_f64())?.binary(Add, &growth)?;
    let step = high.binary(Subtract, &low)?.binary(Divide, &number(count as f64)?)?;
    let index = AnyView::index(&[count + 1], ElementType::U32)?;
    let edges =
        index.cast(arithmetic.element_type())?.binary(Multiply, &step)?.binary(Add, &low)?;
    let is_last = index.binary(Equal, &AnyView::scalar((count as u32).into()))?;
    Value { view: is_last.choose(&high, &edges)?, data_type: arithmetic }.cast(data_type)
}
