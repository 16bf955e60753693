//! Filters, takes, orders, groups and joins.

use crate::arrays::{NUMBERS, assert_same, batch, random, types};
use anyhow::Result;
use arrow::array::*;
use arrow::compute::{
    SortColumn, SortOptions, cast, filter_record_batch, lexsort_to_indices, take, take_record_batch,
};
use arrow::datatypes::DataType::{self, *};
use arrow::datatypes::{Decimal128Type, Float64Type, Int64Type};
use arrow::row::{OwnedRow, RowConverter, SortField};
use fastrand::Rng;
use std::sync::Arc;
use warpwright::{Backend, Device};
use warpwright_arrow::{Join, Running, Series, Table, col, count_rows};

crate::tests!(
    filters_and_takes,
    orders,
    aggregates,
    groups,
    dense_groups,
    joins,
    names_in_a_join,
    running_sums
);

fn assert_same_rows(found: &RecordBatch, expected: &RecordBatch) {
    assert_eq!(
        (found.num_rows(), found.num_columns()),
        (expected.num_rows(), expected.num_columns())
    );
    found
        .columns()
        .iter()
        .zip(expected.columns())
        .for_each(|(found, expected)| assert_same(found, expected));
}

/// The name of a column of a [`batch`].
fn name(number: usize) -> String {
    char::from(b'a' + number as u8).into()
}

/// Each row of some columns in Arrow's own form, in which rows are equal if their values are.
fn rows_of(columns: &[ArrayRef]) -> Result<Vec<OwnedRow>> {
    let converter = RowConverter::new(
        columns.iter().map(|column| SortField::new(column.data_type().clone())).collect(),
    )?;
    Ok(converter.convert_columns(columns)?.iter().map(|row| row.owned()).collect())
}

fn filters_and_takes<B: Backend>(device: &Device<B>) -> Result<()> {
    let mut rng = Rng::with_seed(1);
    let rows = batch(&Vec::from_iter(
        [Boolean].iter().chain(&types()).map(|data_type| random(&mut rng, data_type, 300, 9)),
    ));
    let (table, kept) = (
        Table::from_batch(device, &rows)?.filter(col("a"))?,
        filter_record_batch(&rows, rows["a"].as_boolean())?,
    );
    assert_same_rows(&table.to_batch()?, &kept);
    assert_eq!(table.num_rows()?, kept.num_rows());
    let indices = UInt16Array::from_iter(
        (0..90).map(|_| rng.bool().then(|| rng.u16(..kept.num_rows() as u16))),
    );
    let taken = table.take(&Series::upload(device, &indices)?)?.to_batch()?;
    taken
        .columns()
        .iter()
        .zip(kept.columns())
        .for_each(|(found, column)| assert_same(found, &take(column, &indices, None).unwrap()));
    Ok(())
}

fn orders<B: Backend>(device: &Device<B>) -> Result<()> {
    let (mut rng, types) = (Rng::with_seed(2), types());
    for first in &types {
        let keys = [first, &types[rng.usize(..types.len())]]
            .map(|data_type| random(&mut rng, data_type, 200, 14));
        let options =
            [(); 2].map(|()| SortOptions { descending: rng.bool(), nulls_first: rng.bool() });
        let (rows, limit) = (
            batch(&[
                keys[0].clone(),
                keys[1].clone(),
                Arc::new(UInt8Array::from_iter_values(0..200)),
            ]),
            [None, Some(9), Some(999)][rng.usize(..3)],
        );
        // Arrow's sort is not stable, so the row's number is its last key.
        let columns = rows.columns().iter().enumerate().map(|(number, values)| SortColumn {
            values: values.clone(),
            options: options.get(number).copied(),
        });
        let expected =
            take_record_batch(&rows, &lexsort_to_indices(&Vec::from_iter(columns), limit)?)?;

        let key = |number: usize| {
            let (values, options) = (col(name(number)).in_total_order(), options[number]);
            let key = if options.descending { values.descending() } else { values.ascending() };
            if options.nulls_first { key.nulls_first() } else { key }
        };
        assert_same_rows(
            &Table::from_batch(device, &rows)?.order_by([key(0), key(1)], limit)?.to_batch()?,
            &expected,
        );
    }
    Ok(())
}

fn aggregates<B: Backend>(device: &Device<B>) -> Result<()> {
    let mut rng = Rng::with_seed(3);
    for data_type in types() {
        let column = random(&mut rng, &data_type, 150, 40);
        let (values, table) = (
            col("a").in_total_order(),
            Table::from_batch(device, &batch(std::slice::from_ref(&column)))?,
        );
        let found = table
            .aggregate([("min", values.min()), ("max", values.max()), ("count", values.count())])?
            .to_batch()?;
        for (name, descending) in [("min", false), ("max", true)] {
            assert_same(
                &found[name],
                &arrow::compute::sort_limit(
                    &column,
                    Some(SortOptions { descending, nulls_first: false }),
                    Some(1),
                )?,
            );
        }
        assert_same(&found["count"], &Int64Array::from(vec![(150 - column.null_count()) as i64]));
        if NUMBERS[..4].contains(&data_type) {
            let sum = arrow::compute::sum(cast(&column, &Int64)?.as_primitive::<Int64Type>());
            assert_same(
                &table.aggregate([("sum", values.sum())])?.to_batch()?["sum"],
                &Int64Array::from(vec![sum]),
            );
        }
    }
    Ok(())
}

fn groups<B: Backend>(device: &Device<B>) -> Result<()> {
    let (mut rng, types) = (Rng::with_seed(4), types());
    for first in &types {
        let of_columns = [first, &types[rng.usize(..types.len())], &Decimal128(15, 2), &Boolean];
        let all = batch(&of_columns.map(|data_type| random(&mut rng, data_type, 250, 9)));
        let keys = [0, 1].map(|number| (name(number), col(name(number)).in_total_order()));
        let table = Table::from_batch(device, &all)?.filter(col("d"))?;
        let found = table
            .group_by(
                keys,
                [("sum", col("c").sum()), ("mean", col("c").mean()), ("rows", count_rows())],
            )?
            .to_batch()?;

        let kept = filter_record_batch(&all, all["d"].as_boolean())?;
        let rows = rows_of(&kept.columns()[..2])?;
        let first_rows = UInt32Array::from_iter_values(
            (0..rows.len()).filter(|&row| !rows[..row].contains(&rows[row])).map(|row| row as u32),
        );
        assert_same_rows(
            &found.project(&[0, 1])?,
            &take_record_batch(&kept.project(&[0, 1])?, &first_rows)?,
        );
        for (group, &first) in first_rows.values().iter().enumerate() {
            let members = arrow::compute::filter(
                &kept["c"],
                &rows.iter().map(|row| Some(*row == rows[first as usize])).collect(),
            )?;
            let (sum, values) = (
                arrow::compute::sum(members.as_primitive::<Decimal128Type>()),
                members.len() - members.null_count(),
            );
            assert_eq!(found["sum"].as_primitive::<Decimal128Type>().iter().nth(group), Some(sum));
            assert_eq!(
                found["mean"].as_primitive::<Float64Type>().iter().nth(group),
                Some(sum.map(|sum| sum as f64 / values as f64 / 100.0))
            );
            assert_eq!(
                found["rows"].as_primitive::<Int64Type>().value(group),
                members.len() as i64
            );
        }
    }
    Ok(())
}

fn dense_groups<B: Backend>(device: &Device<B>) -> Result<()> {
    let cents = Decimal128Array::from(vec![100, 300, 50]).with_precision_and_scale(5, 2)?;
    let table = Table::from_batch(
        device,
        &batch(&[Arc::new(Int8Array::from(vec![2, 2, 0])), Arc::new(cents)]),
    )?;
    let found =
        table.group_by_ids(col("a"), 3, [("variance", col("b").variance(0.0))])?.to_batch()?;
    assert_same(&found["variance"], &Float64Array::from(vec![Some(0.0), None, Some(1.0)]));
    Ok(())
}

fn joins<B: Backend>(device: &Device<B>) -> Result<()> {
    let mut rng = Rng::with_seed(5);
    let kinds = [Join::Inner, Join::Left, Join::Full, Join::Semi, Join::Anti].into_iter().cycle();
    let types = Vec::from_iter(types().into_iter().filter(|data_type| !data_type.is_floating()));
    for (data_type, kind) in types
        .iter()
        .zip(kinds)
        .chain([Join::Full, Join::Anti].map(|kind| (&types[types.len() - 1], kind)))
    {
        let sides = [(60, 30), (45, 50)].map(|(len, distinct)| {
            batch(&[random(&mut rng, data_type, len, distinct), random(&mut rng, &Boolean, len, 5)])
        });
        let [left, right] = sides
            .each_ref()
            .map(|side| Table::from_batch(device, side).unwrap().filter(col("b")).unwrap());
        let found =
            left.join(&right.select([("key", col("a"))])?, [("a", "key")], kind)?.to_batch()?;

        let [left, right] =
            sides.map(|side| filter_record_batch(&side, side["b"].as_boolean()).unwrap());
        let are_equal = make_comparator(&left["a"], &right["a"], SortOptions::default())?;
        let matches =
            |row: usize, other: usize| left["a"].is_valid(row) && are_equal(row, other).is_eq();
        let mut pairs = Vec::new();
        for row in 0..left.num_rows() {
            let others = Vec::from_iter((0..right.num_rows()).filter(|&other| matches(row, other)));
            match (kind, others.is_empty()) {
                (Join::Semi, false) | (Join::Anti | Join::Left | Join::Full, true) => {
                    pairs.push([Some(row), None])
                }
                (Join::Semi | Join::Anti, _) => {}
                _ => pairs.extend(others.into_iter().map(|other| [Some(row), Some(other)])),
            }
        }
        let is_unmatched = |&other: &usize| {
            kind == Join::Full && !(0..left.num_rows()).any(|row| matches(row, other))
        };
        pairs.extend((0..right.num_rows()).filter(is_unmatched).map(|other| [None, Some(other)]));
        let rows = |side: usize| {
            UInt64Array::from_iter(pairs.iter().map(|pair| pair[side].map(|row| row as u64)))
        };
        assert_same(&found["a"], &take(&left["a"], &rows(0), None)?);
        if !matches!(kind, Join::Semi | Join::Anti) {
            assert_same(&found["key"], &take(&right["a"], &rows(1), None)?);
        }
    }
    Ok(())
}

fn names_in_a_join<B: Backend>(device: &Device<B>) -> Result<()> {
    let table = |data_type: &DataType| {
        Table::from_batch(
            device,
            &batch(&vec![cast(&Int8Array::from(vec![1, 2]), data_type).unwrap(); 2]),
        )
    };
    for (kind, names) in [
        (Join::Left, &["a", "b", "b_right"][..]),
        (Join::Full, &["a", "b", "a_right", "b_right"]),
        (Join::Semi, &["a", "b"]),
    ] {
        let joined = table(&Int16)?.join(&table(&UInt64)?, [("a", "a")], kind)?;
        assert_eq!(
            (
                Vec::from_iter(joined.schema().fields().iter().map(|field| field.name().as_str())),
                joined.num_rows()?
            ),
            (names.to_vec(), 2)
        );
    }
    Ok(())
}

fn running_sums<B: Backend>(device: &Device<B>) -> Result<()> {
    let cents = |digits: Vec<Option<i128>>| {
        Decimal128Array::from(digits).with_precision_and_scale(38, 2).unwrap()
    };
    let table = Table::from_batch(
        device,
        &batch(&[Arc::new(cents(vec![None, Some(5), Some(900), None, Some(-1)]))]),
    )?;
    let table =
        table.filter(col("a").fill_null(0).lt(9))?.with_running("sum", col("a"), Running::Sum)?;
    assert_same(&table.to_batch()?["sum"], &cents(vec![None, Some(5), Some(5), Some(4)]));
    Ok(())
}
