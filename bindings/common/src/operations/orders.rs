//! Sorts, top-k and search.

use super::Run;
use crate::expression::Loose;
use crate::job::Job;
use crate::parts::check_is_flat;
use crate::value::{INDEX, Value, need_a_float, promote};
use crate::{ErrorKind, Operand, Parts, Result};
use warpwright::dynamic::{Along, AnyView, Binary, ElementType};
use warpwright::{Backend, Order, Side};

/// What a [`Sort`] gives.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub enum SortResults {
    Values,
    Indices,
    /// The values, and then the indices.
    Both,
}

/// A stable sort along one axis, or of each segment.
#[derive(Debug)]
#[allow(missing_docs)]
pub struct Sort {
    pub x: Operand,
    pub parts: Parts,
    pub order: Order,
    pub results: SortResults,
}

impl Run for Sort {
    fn run<B: Backend>(&self, job: &mut Job<B>) -> Result<()> {
        let x = job.input("x", &self.x)?;
        let lines = job.lines(x.shape(), &self.parts)?;
        let (front, order, along, index) =
            (job.front(), self.order, lines.along(), ElementType::I64);
        match self.results {
            SortResults::Values => {
                let place = job.place(x.data_type, x.shape())?;
                match job.can_work_in_place(&place, &self.x) {
                    true => Ok(front.sort_in_place(job.view_of(&place)?, order, along)?),
                    false => job.write(front.sort(x.view, order, along)?, [&place]),
                }
            }
            SortResults::Indices => {
                job.finish(front.argsort(x.view, order, along, index)?, [INDEX])
            }
            SortResults::Both => job.finish(
                front.sort_with_indices(x.view, order, along, index)?,
                [x.data_type, INDEX],
            ),
        }
    }
}

/// The keys in order along one axis or in each segment, and then the value that went with each.
#[derive(Debug)]
#[allow(missing_docs)]
pub struct SortPairs {
    pub keys: Operand,
    pub values: Operand,
    pub parts: Parts,
    pub order: Order,
}

impl Run for SortPairs {
    fn run<B: Backend>(&self, job: &mut Job<B>) -> Result<()> {
        let (keys, values) = (job.input("keys", &self.keys)?, job.input("values", &self.values)?);
        let (lines, front) = (job.lines(keys.shape(), &self.parts)?, job.front());
        let call = front.sort_pairs(keys.view.clone(), values.view, self.order, lines.along())?;
        let places =
            [job.place(keys.data_type, keys.shape())?, job.place(values.data_type, keys.shape())?];
        if job.can_work_in_place(&places[0], &self.keys)
            && job.can_work_in_place(&places[1], &self.values)
        {
            let (keys, values) = (job.view_of(&places[0])?, job.view_of(&places[1])?);
            return Ok(front.sort_pairs_in_place(keys, values, self.order, lines.along())?);
        }
        job.write(call, places.each_ref())
    }
}

/// The first `k` values in some order, and their indices, along one axis or in each segment.
#[derive(Debug)]
#[allow(missing_docs)]
pub struct TopK {
    pub x: Operand,
    pub k: usize,
    pub parts: Parts,
    pub order: Order,
}

impl Run for TopK {
    fn run<B: Backend>(&self, job: &mut Job<B>) -> Result<()> {
        let x = job.input("x", &self.x)?;
        let lines = job.lines(x.shape(), &self.parts)?;
        let call =
            job.front().top_k(x.view, self.k, self.order, lines.along(), ElementType::I64)?;
        job.finish(call, [x.data_type, INDEX])
    }
}

/// Where each query would go into some sorted keys.
#[derive(Debug)]
#[allow(missing_docs)]
pub struct SearchSorted {
    pub sorted: Operand,
    pub queries: Operand,
    pub side: Side,
    /// The indices that sort the keys, if they are not sorted already.
    pub sorter: Option<Operand>,
}

impl Run for SearchSorted {
    fn run<B: Backend>(&self, job: &mut Job<B>) -> Result<()> {
        let (keys, front) = (job.input("x1", &self.sorted)?, job.front());
        let given = match job.loose("x2", &self.queries)? {
            Loose::Number(number) if number.is_exact_in(keys.data_type) => {
                number.to_value(keys.data_type)?
            }
            queries => queries.typed()?,
        };
        // No type holds both signed integers and `uint64`, and a float would round them.
        let signs_differ = need_a_float(keys.data_type, given.data_type);
        let data_type =
            if signs_differ { keys.data_type } else { promote(keys.data_type, given.data_type) };
        let (mut sorted, queries) = (keys.cast(data_type)?.view, given.cast(data_type)?);
        check_is_flat("x1", sorted.shape(), "")?;
        let in_order;
        if let Some(sorter) = &self.sorter {
            let sorter = job.input("sorter", sorter)?.indices("sorter")?;
            if sorter.shape() != sorted.shape() {
                return Err(ErrorKind::Value.with("`sorter` must have the shape of `x1`"));
            }
            [in_order] = front.take(sorted, sorter, 0)?.run_in_scratch()?;
            sorted = in_order.view();
        }
        let call = front.search_sorted(
            sorted,
            queries.view.clone(),
            self.side,
            Along::All,
            ElementType::I64,
        )?;
        if !signs_differ {
            return job.finish(call, [INDEX]);
        }
        // A query that the keys' type does not hold lies below them all if it is negative, and otherwise above.
        let [found] = call.run_in_scratch()?;
        let (is_negative, became_negative) = (given.is_negative()?, queries.is_negative()?);
        let changed = queries.cast(given.data_type)?.view.binary(Binary::NotEqual, &given.view)?;
        let is_outside =
            is_negative.binary(Binary::Xor, &became_negative)?.binary(Binary::Or, &changed)?;
        let [first, end] = [0, keys.shape()[0] as i64].map(|place| AnyView::scalar(place.into()));
        let view = is_outside.choose(&is_negative.choose(&first, &end)?, &found.view())?;
        job.give(Value { view, data_type: INDEX })
    }
}
