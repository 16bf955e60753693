//! The operations whose results' lengths depend on the data. Each waits for that length and then asks for its places,
//! unless the caller [takes a count](crate::Results::takes_a_count).

use super::Run;
use super::aggregates::total_type;
use crate::job::{Job, Place};
use crate::parts::check_is_flat;
use crate::value::{INDEX, is_float};
use crate::{DataType, ErrorKind, Operand, Result};
use warpwright::dynamic::{
    Along, AnyArray, AnyView, Binary, Condition, ElementType, Operator, Prepared,
};
use warpwright::{Backend, Side};

/// The first `len` elements of a flat array.
fn front_of<B: Backend>(array: &AnyArray<B>, len: usize) -> Result<AnyView<'_, B>> {
    Ok(array.view().rearrange(|dims| dims.slice(0, ..len))?)
}

/// The indices of the elements that are not zero: one result for each axis.
#[derive(Debug)]
#[allow(missing_docs)]
pub struct Nonzero {
    pub x: Operand,
}

impl Run for Nonzero {
    fn run<B: Backend>(&self, job: &mut Job<B>) -> Result<()> {
        let (x, front) = (job.input("x", &self.x)?, job.front());
        let shape = x.shape().to_vec();
        if shape.is_empty() {
            return Err(ErrorKind::Value.with("`x` has no axes, so its element has no indices"));
        }
        let call = match self.x.as_comparison() {
            Some((array, test)) => {
                front.indices_where(job.array("x", array)?.view, test, ElementType::I64)?
            }
            None => front.nonzero(x.view, ElementType::I64)?,
        };
        let (flat, len) = call.run_and_count()?;
        let places: Vec<_> =
            shape.iter().map(|_| job.place(INDEX, &[len])).collect::<Result<_>>()?;
        // Each axis takes a digit of the flat index, from the last to the first, which takes all that is left.
        let mut rest = front_of(&flat[0], len)?;
        for (place, &extent) in places[1..].iter().zip(&shape[1..]).rev() {
            let extent = AnyView::scalar((extent as i64).into());
            front.copy_into(rest.binary(Binary::Remainder, &extent)?, job.view_of(place)?)?;
            rest = rest.binary(Binary::Divide, &extent)?;
        }
        Ok(front.copy_into(rest, job.view_of(&places[0])?)?)
    }
}

/// The elements of `x` where a `mask` is true, in order. The mask is broadcast.
#[derive(Debug)]
#[allow(missing_docs)]
pub struct Select {
    pub x: Operand,
    pub mask: Operand,
}

impl Run for Select {
    fn run<B: Backend>(&self, job: &mut Job<B>) -> Result<()> {
        let (x, mask, front) =
            (job.input("x", &self.x)?, job.input("mask", &self.mask)?, job.front());
        let condition = match (&self.x, self.mask.as_comparison()) {
            (Operand::Array(x), Some((compared, test))) if x == compared => Condition::Is(test),
            _ => Condition::Flags(mask.cast(DataType::Bool)?.view.broadcast_to(x.shape())?),
        };
        finish_counted(job, front.select(x.view, condition)?, [x.data_type, INDEX])
    }
}

/// The key of each run of equal keys in an array that has one axis, and then a total for each run.
#[derive(Debug)]
#[allow(missing_docs)]
pub struct Runs {
    pub keys: Operand,
    pub totals: RunTotals,
}

/// What [`Runs`] gives for each run.
#[derive(Debug)]
pub enum RunTotals {
    /// Its length, as this type of 32 or 64 bits.
    Lengths(DataType),
    /// The sum of its values, which has the type of any sum.
    Sums(Operand),
}

impl Run for Runs {
    fn run<B: Backend>(&self, job: &mut Job<B>) -> Result<()> {
        let name = if matches!(self.totals, RunTotals::Lengths(_)) { "x" } else { "keys" };
        let (keys, front) = (job.input(name, &self.keys)?, job.front());
        check_is_flat(name, keys.shape(), "")?;
        let (call, total) = match &self.totals {
            RunTotals::Lengths(length) => {
                (front.run_length_encode(keys.view, length.element_type())?, *length)
            }
            RunTotals::Sums(values) => {
                let values = job.input("values", values)?;
                (front.sum_by_key(keys.view, values.view)?, total_type(values.data_type, None))
            }
        };
        finish_counted(job, call, [keys.data_type, total, INDEX])
    }
}

/// Runs a compaction, whose results have these types. The last is its count.
pub(super) fn finish_counted<const N: usize, B: Backend>(
    job: &mut Job<B>,
    call: Prepared<N, B>,
    types: [DataType; N],
) -> Result<()> {
    if job.takes_a_count() {
        return job.finish(call, types);
    }
    let (results, len) = call.run_and_count()?;
    let places: Vec<_> = types[..N - 1]
        .iter()
        .map(|&data_type| job.place(data_type, &[len]))
        .collect::<Result<_>>()?;
    for (result, place) in results.iter().zip(&places) {
        let out = job.view_of(place)?;
        job.front().copy_into(front_of(result, len)?.cast(out.element_type())?, out)?;
    }
    Ok(())
}

/// What a [`Unique`] gives after the distinct values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UniqueResults {
    /// Nothing more.
    Values,
    /// How often each occurs.
    Counts,
    /// For each element, the index of its value.
    Inverse,
}

/// The distinct values, in rising order. As the standard asks, each NaN is a value of its own.
#[derive(Debug)]
#[allow(missing_docs)]
pub struct Unique {
    pub x: Operand,
    pub results: UniqueResults,
}

impl Run for Unique {
    fn run<B: Backend>(&self, job: &mut Job<B>) -> Result<()> {
        let (x, front) = (job.input("x", &self.x)?, job.front());
        let elements = job.dense(x.view.clone())?;
        let flat = elements.view().reshape(&[x.shape().iter().product()])?;
        let (results, distinct) = match self.results {
            UniqueResults::Counts => {
                front.unique_counts(flat.clone(), ElementType::I64)?.run_and_count()?
            }
            _ => front.unique(flat.clone())?.run_and_count()?,
        };
        // To the front, all NaNs are one key, which comes last.
        let is_nan = flat.binary(Binary::NotEqual, &flat)?;
        let nans = match is_float(x.data_type) {
            true => job.read::<u64>(
                &front
                    .reduce(is_nan.clone(), Operator::WideSum.into(), Along::All)?
                    .run_in_scratch()?[0],
            )?,
            false => 0,
        };
        let more_nans = nans.saturating_sub(1) as usize;
        let (keys, shape) = (front_of(&results[0], distinct)?, [distinct + more_nans]);

        let values = job.place(x.data_type, &shape)?;
        if let Some(counts) = results.get(1) {
            let place = job.place(INDEX, &shape)?;
            let of_numbers = front_of(counts, distinct - nans.min(1) as usize)?;
            join(job, &place, of_numbers, AnyView::scalar(1i64.into()))?;
        } else if self.results == UniqueResults::Inverse {
            let call = front.search_sorted(
                keys.clone(),
                flat,
                Side::Left,
                Along::All,
                ElementType::I64,
            )?;
            if more_nans == 0 {
                job.finish_as(call, INDEX, x.shape())?;
            } else {
                let [places] = call.run_in_scratch()?;
                let [earlier] = front
                    .exclusive_scan(is_nan.clone(), Operator::WideSum, Along::All)?
                    .run_in_scratch()?;
                let beyond = is_nan.choose(
                    &earlier.view().cast(ElementType::I64)?,
                    &AnyView::scalar(0i64.into()),
                )?;
                job.finish_as(
                    front.evaluate(places.view().binary(Binary::Add, &beyond)?)?,
                    INDEX,
                    x.shape(),
                )?;
            }
        }
        let last = keys.clone().rearrange(|dims| dims.slice(0, distinct.saturating_sub(1)..))?;
        join(job, &values, keys, last)
    }
}

/// Fills a flat place with a `head`, and the rest of it with copies of one element.
fn join<B: Backend>(
    job: &Job<B>,
    place: &Place,
    head: AnyView<B>,
    filler: AnyView<B>,
) -> Result<()> {
    let len = head.shape()[0];
    job.front().copy_into(head, job.view_of(place)?.rearrange(|dims| dims.slice(0, ..len))?)?;
    let rest = job.view_of(place)?.rearrange(|dims| dims.slice(0, len..))?;
    if rest.shape() == [0] { Ok(()) } else { Ok(job.front().copy_into(filler, rest)?) }
}
