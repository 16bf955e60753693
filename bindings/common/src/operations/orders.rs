//! Sorts, top-k and search.

use super::Run;
use crate::job::Job;
use crate::parts::check_is_flat;
use crate::value::INDEX;
use crate::{ErrorKind, Operand, Parts, Result};
use warpwright::dynamic::{Along, ElementType};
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
                match place.is(&self.x) {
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
        if places[0].is(&self.keys) && places[1].is(&self.values) {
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
        let (sorted, queries) = (job.loose("x1", &self.sorted)?, job.loose("x2", &self.queries)?);
        let data_type = sorted.type_to_compare(&queries);
        let (front, mut sorted, queries) =
            (job.front(), sorted.cast(data_type)?.view, queries.cast(data_type)?.view);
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
        job.finish(
            front.search_sorted(sorted, queries, self.side, Along::All, ElementType::I64)?,
            [INDEX],
        )
    }
}
