//! Merges, expansions, and the other operations on arrays that have one axis.

use super::Run;
use super::aggregates::total_type;
use super::compactions::finish_counted;
use crate::job::Job;
use crate::parts::check_is_flat;
use crate::value::{INDEX, Value, promote};
use crate::{DataType, ErrorKind, Operand, Result};
use warpwright::dynamic::{Along, AnyView, Condition, ElementType, Operator};
use warpwright::{Backend, Fault, Is, Order};

/// An operation on flat arrays. Each has the meaning of the `Device` method of its name.
#[derive(Debug)]
#[allow(missing_docs)]
pub enum Sequence {
    /// With `values` for both sides, it moves those too.
    Merge {
        keys: [Operand; 2],
        values: Option<[Operand; 2]>,
        order: Order,
    },
    AdjacentDifference {
        x: Operand,
    },
    /// The result is the length of the mask if none of it is true.
    FindFirst {
        mask: Operand,
    },
    PartitionInThree {
        x: Operand,
        masks: [Operand; 2],
    },
    /// The result has the type of any sum.
    CumulativeSumByKey {
        keys: Operand,
        values: Operand,
        is_exclusive: bool,
    },
    UniqueByKey {
        keys: Operand,
        values: Operand,
    },
    /// One number of `repeats` stands for all.
    Repeat {
        x: Operand,
        repeats: Operand,
    },
    /// With a `target`, which is the places and a length, it is `copy_ranges_into`.
    GatherRanges {
        x: Operand,
        starts: Operand,
        lengths: Operand,
        target: Option<(Operand, usize)>,
    },
}

impl Run for Sequence {
    fn run<B: Backend>(&self, job: &mut Job<B>) -> Result<()> {
        let front = job.front();
        match self {
            Self::Merge { keys, values, order } => {
                let [first, second] = promoted(job, ["x1", "x2"], keys)?;
                let Some(values) = values else {
                    return job
                        .finish(front.merge(first.view, second.view, *order)?, [first.data_type]);
                };
                let [of_first, of_second] = promoted(job, ["values1", "values2"], values)?;
                let call = front.merge_pairs(
                    (first.view, of_first.view),
                    (second.view, of_second.view),
                    *order,
                )?;
                job.finish(call, [first.data_type, of_first.data_type])
            }
            Self::AdjacentDifference { x } => match flat(job, "x", x)? {
                x if x.data_type == DataType::Bool => Err(x.refusal("x", "numbers")),
                x => job.finish(front.adjacent_difference(x.view)?, [x.data_type]),
            },
            Self::FindFirst { mask } => {
                let mask = flat(job, "mask", mask)?.cast(DataType::Bool)?.view;
                job.finish(
                    front.find_first(mask, Condition::Is(Is::NotEqual(0u8.into())))?,
                    [INDEX],
                )
            }
            Self::PartitionInThree { x, masks: [first, second] } => {
                let x = flat(job, "x", x)?;
                let mut condition = |name, mask| {
                    Ok::<_, crate::Error>(Condition::Flags(
                        job.input(name, mask)?
                            .cast(DataType::Bool)?
                            .view
                            .broadcast_to(x.shape())?,
                    ))
                };
                let (first, second) = (condition("first", first)?, condition("second", second)?);
                job.finish(front.partition_in_three(x.view, first, second)?, [x.data_type, INDEX])
            }
            Self::CumulativeSumByKey { keys, values, is_exclusive } => {
                let (keys, values) = (flat(job, "keys", keys)?.view, flat(job, "values", values)?);
                let call = match is_exclusive {
                    true => front.exclusive_scan_by_key(keys, values.view, Operator::WideSum)?,
                    false => front.inclusive_scan_by_key(keys, values.view, Operator::WideSum)?,
                };
                job.finish(call, [total_type(values.data_type, None)])
            }
            Self::UniqueByKey { keys, values } => {
                let (keys, values) = (flat(job, "keys", keys)?, flat(job, "values", values)?);
                finish_counted(
                    job,
                    front.unique_by_key(keys.view, values.view)?,
                    [keys.data_type, values.data_type, INDEX],
                )
            }
            Self::Repeat { x, repeats } => {
                let x = flat(job, "x", x)?;
                let repeats = wide(job, "repeats", repeats)?.broadcast_to(x.shape())?;
                let call = front.repeat(x.view, repeats.clone(), total_of(job, repeats)?)?;
                job.finish_without_count(call, x.data_type)
            }
            Self::GatherRanges { x, starts, lengths, target } => {
                let (x, starts, lengths) = (
                    flat(job, "x", x)?,
                    wide(job, "starts", starts)?,
                    wide(job, "lengths", lengths)?,
                );
                if let Some((places, len)) = target {
                    let places = wide(job, "places", places)?;
                    return job.finish(
                        front.copy_ranges(x.view, [starts, lengths, places], *len)?,
                        [x.data_type],
                    );
                }
                let call = front.gather_ranges(
                    x.view,
                    starts,
                    lengths.clone(),
                    total_of(job, lengths)?,
                )?;
                job.finish_without_count(call, x.data_type)
            }
        }
    }
}

fn flat<B: Backend>(
    job: &mut Job<B>,
    argument: &str,
    operand: &Operand,
) -> Result<Value<'static, B>> {
    let value = job.input(argument, operand)?;
    check_is_flat(argument, value.shape(), "").map(|()| value)
}

/// Two flat arrays, as the type that holds both.
fn promoted<B: Backend>(
    job: &mut Job<B>,
    names: [&str; 2],
    operands: &[Operand; 2],
) -> Result<[Value<'static, B>; 2]> {
    let (first, second) = (flat(job, names[0], &operands[0])?, flat(job, names[1], &operands[1])?);
    let data_type = promote(first.data_type, second.data_type);
    Ok([first.cast(data_type)?, second.cast(data_type)?])
}

/// Integers, as `i64`s.
fn wide<B: Backend>(
    job: &mut Job<B>,
    argument: &str,
    operand: &Operand,
) -> Result<AnyView<'static, B>> {
    Ok(job.input(argument, operand)?.indices(argument)?.cast(ElementType::I64)?)
}

/// Waits for the total of some lengths. With one that is negative or absurd, it is too large for any array.
fn total_of<B: Backend>(job: &Job<B>, lengths: AnyView<B>) -> Result<usize> {
    let total = job.front().reduce(
        lengths.cast(ElementType::U64)?.cast(ElementType::F64)?,
        Operator::Sum.into(),
        Along::All,
    )?;
    match job.read::<f64>(&total.run_in_scratch()?[0])? {
        // Below this, every partial sum is exact.
        total if total < 2f64.powi(48) => Ok(total as usize),
        _ => Err(ErrorKind::Value.with(Fault::BadLength.to_string())),
    }
}
