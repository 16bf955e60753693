//! Calls that have room, and so only enqueue.

use super::joins::rows_of;
use super::{assert_rows, upload};
use crate::runtime::graphs::capture;
use crate::support::*;
use warpwright::Is;
use warpwright::dynamic::ElementType::*;
use warpwright::table::{Column, GroupBy, Join, Running, SortKey, Tables};

pub fn register(suite: &mut Suite) {
    on_both!(suite: counts_give_the_same_results, a_count_from_a_selection, groups_that_outgrow_their_room);
    alone_on_gpu!(suite: a_graph_runs_a_query, a_refused_sum_leaves_a_graph_intact);
}

/// Filters two columns, joins them with themselves, groups the pairs, and orders the groups.
fn query<B: Backend>(
    tables: Tables<B>,
    keys: Column<B>,
    values: Column<B>,
) -> Result<[Column<'static, B>; 3]> {
    let kept = tables.filter(&[keys.clone(), values.cast(I64)], &keys.gt(0))?;
    let others = tables.filter(&[keys], &values.cast(I64).gt(0))?;
    let pairs = tables.join(&kept[..1], &others, Join::Full)?;
    let [keys, values] = [0, 1].map(|number| tables.take(&kept[number], &pairs.left));
    let (keys, values) = (keys?, tables.running(&values?, Running::Max)?);
    let groups = tables
        .group_by(GroupBy::keys([keys.cast(I64) % 50]), &[values.sum(), values.variance(0.0)])?;
    let best = tables.order_by(&[SortKey::descending(&groups.results[0])], Some(30))?;
    let take = |column: Column<B>| tables.take(&column.cast(I64), &best);
    Ok([
        take(groups.keys[0].clone())?,
        take(groups.results[0].clone())?,
        take(groups.results[1].clone())?,
    ])
}

fn counts_give_the_same_results<B: Backend>(device: &Device<B>) -> Result<()> {
    for len in [0, 20, 700] {
        let (keys, values) = (
            Cells::keys(I32, 1, len, 300).with_nulls(1, 9),
            Cells::numbers(I16, 2, len).with_nulls(2, 9),
        );
        let (keys, values) = (upload(device, &keys)?, upload(device, &values)?);
        let waited = query(device.tables(), keys.clone(), values.clone())?;
        let enqueued = query(device.tables().with_room(5000), keys, values)?;
        assert!(waited[0].len_on_device().is_none() && enqueued[0].len_on_device().is_some());
        assert_eq!(device.tables().len(&waited[0])? == 30, len == 700);
        for (found, expected) in enqueued.iter().zip(&waited) {
            assert_rows(
                &device.tables().download::<i64>(found)?,
                &device.tables().download(expected)?,
                &len,
            );
        }
    }
    Ok(())
}

fn a_count_from_a_selection<B: Backend>(device: &Device<B>) -> Result<()> {
    let (tables, kept) =
        (device.tables(), device.select(&device.upload(&[5, -1, 7, 5, -2])?, Is::Greater(0))?);
    let column = [Column::new(kept.values()).with_count_of(&kept)];
    assert_eq!(tables.download(&tables.aggregate(&[column[0].sum()])?[0])?, [Some(17i64)]);
    assert_eq!(rows_of(tables, &tables.join(&column, &column, Join::Full)?)?.len(), 5);
    Ok(())
}

fn groups_that_outgrow_their_room<B: Backend>(device: &Device<B>) -> Result<()> {
    let numbers = Column::from_buffer(device.iota(0u32, 200)?);
    for key in [numbers.clone(), numbers.cast(U8)] {
        let groups =
            device.tables().with_room(150).group_by(GroupBy::keys([key]), &[numbers.mean()]);
        assert_error!(groups.and_then(|_| device.synchronize()), Error::NoRoom { needed: 200 });
    }
    Ok(device.synchronize()?)
}

fn a_graph_runs_a_query(gpu: &Gpu) -> Result<()> {
    let (mut keys, mut values) = (gpu.zeros::<i32>(3000)?, gpu.zeros::<i16>(3000)?);
    let (mut sums, mut count) = (gpu.zeros::<i64>(30)?, gpu.zeros(1)?);
    let graph = capture(gpu, || {
        let [_, results, _] =
            query(gpu.tables().with_room(20_000), Column::new(&keys), Column::new(&values))?;
        gpu.copy_into(&results.values()?, &mut sums)?;
        Ok(gpu.copy_into(results.len_on_device().expect("it has room"), &mut count)?)
    })?;
    for (seed, distinct) in [(1, 4000), (2, 2000)] {
        let drawn = Cells::keys(I32, seed, 3000, distinct).bits;
        gpu.upload_into(
            &Vec::from_iter(drawn.into_iter().flatten().map(from_bits::<i32>)),
            &mut keys,
        )?;
        gpu.upload_into(&numbers(seed, 3000), &mut values)?;
        graph.launch()?;
        let [_, expected, _] = query(gpu.tables(), Column::new(&keys), Column::new(&values))?;
        assert_eq!(
            (gpu.download(&sums)?, gpu.download(&count)?),
            (gpu.download(&expected.values::<i64>()?)?, vec![30])
        );
    }
    Ok(())
}

/// The two sums would share their accumulators, which the refused one must leave zero.
fn a_refused_sum_leaves_a_graph_intact(gpu: &Gpu) -> Result<()> {
    let (values, mut total) = (Column::from_buffer(gpu.fill(3i32, 100)?), gpu.zeros::<i64>(1)?);
    let graph = capture(gpu, || {
        let sums = gpu.tables().with_room(1).aggregate(&[values.sum()])?;
        assert_error!(gpu.tables().aggregate(&[values.sum()]), Error::Capturing);
        Ok(gpu.copy_into(&sums[0].values()?, &mut total)?)
    })?;
    for _ in 0..2 {
        graph.launch()?;
        assert_eq!(gpu.download(&total)?, [300]);
    }
    Ok(())
}
