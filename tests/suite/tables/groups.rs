//! How rows are divided into groups.

use super::{assert_rows, download, upload, upload_all};
use crate::support::*;
use warpwright::Fault;
use warpwright::dynamic::ElementType::{self, *};
use warpwright::table::{Aggregate, Column, GroupBy};

pub fn register(suite: &mut Suite) {
    on_both!(suite:
        by_keys_of_each_type,
        by_several_keys,
        by_codes_and_truths,
        zeros_and_nans_are_one_key_each,
        dense_ids_of_each_type,
        a_constant_divisor_adds_no_group_of_nulls, bad_ids,
        groups_in_several_batches,
        no_rows_make_no_groups,
    );
}

/// Checks the groups of some `keys`, which `columns` have on the device, with and without a condition and with room.
fn check_keys<B: Backend>(
    device: &Device<B>,
    keys: &[Cells],
    columns: &[Column<'static, B>],
) -> Result<()> {
    let len = keys[0].bits.len();
    let (values, flags) = (
        Cells::numbers(I32, 1, len).with_nulls(2, 3),
        Cells::keys(U8, 3, len, 20).with_nulls(4, 9),
    );
    let (column, condition) = (upload(device, &values)?, upload(device, &flags)?.gt(60));
    let case = Vec::from_iter(keys.iter().map(|key| (key.element_type, key.is_in_total_order)));
    for (tables, is_filtered) in [
        (device.tables(), len.is_multiple_of(2)),
        (device.tables().with_room(len), !len.is_multiple_of(2)),
    ] {
        let by = if is_filtered {
            GroupBy::keys(columns).only_where(&condition)
        } else {
            GroupBy::keys(columns)
        };
        let groups = tables.group_by(by, &[Aggregate::rows(), column.exact_sum()])?;
        let members =
            groups_of(keys, (0..len).filter(|&row| !is_filtered || flags.key(row) > Some(60)));
        for (found, key) in groups.keys.iter().zip(keys) {
            assert_rows(
                &download(device, &found.cast(key.element_type))?.bits,
                &key.take(members.iter().map(|rows| Some(rows[0]))).bits,
                &case,
            );
        }
        assert_rows(
            &tables.download(&groups.results[0])?,
            &Vec::from_iter(members.iter().map(|rows| Some(rows.len() as i64))),
            &case,
        );
        assert_rows(
            &tables.download(&groups.results[1])?,
            &Vec::from_iter(members.iter().map(|rows| values.integer_sum(rows))),
            &case,
        );
    }
    Ok(())
}

fn by_keys_of_each_type<B: Backend>(device: &Device<B>) -> Result<()> {
    let shapes = [(2301, 2000), (1, 1), (700, 3), (1000, 150), (515, 90)].into_iter().cycle();
    for (number, (element_type, (len, distinct))) in
        thinned(ElementType::ALL.into_iter().chain([F16, F32, F64]).zip(shapes).enumerate())
    {
        let keys = Cells {
            is_in_total_order: number >= 12,
            ..Cells::keys(element_type, 5, len, distinct)
        };
        let keys = [if number % 4 < 2 { keys.with_nulls(6, 7) } else { keys }];
        check_keys(device, &keys, &upload_all(device, &keys)?)?;
    }
    Ok(())
}

fn by_several_keys<B: Backend>(device: &Device<B>) -> Result<()> {
    for (types, len) in
        [(&[I64, I64][..], 1500), (&[U8, I8], 901), (&[F32, U16, F64, I8, U64, I32], 1200)]
    {
        let keys = Vec::from_iter(types.iter().zip(1..).map(|(&it, seed)| {
            Cells::keys(it, seed, len, 24 / types.len()).with_nulls(9 + seed, 6)
        }));
        check_keys(device, &keys, &upload_all(device, &keys)?)?;
    }
    let (tables, wide) = (device.tables(), [1i128 << 64, 0, 1 << 64, -1].map(Some));
    let groups = tables.group_by(GroupBy::keys([tables.upload(&wide)?]), &[])?;
    assert_eq!(tables.download(&groups.keys[0])?, [wide[0], wide[1], wide[3]]);
    assert_error!(
        tables.group_by(GroupBy::keys(vec![tables.upload(&[Some(1)])?; 33]), &[]),
        Error::TooMany { .. }
    );
    Ok(())
}

fn by_codes_and_truths<B: Backend>(device: &Device<B>) -> Result<()> {
    let mut random = Random(1);
    for codes in [3, 200, 5000] {
        let mut draw =
            |below: usize| Vec::from_iter((0..1100).map(|_| Some(random.below(below) as i64)));
        let keys = [
            Cells::of(draw(codes)).with_nulls(1, 5),
            Cells::of(draw(2)).with_nulls(2, 5),
            Cells::of(draw(2)),
        ];
        let columns = upload_all(device, &keys)?;
        check_keys(
            device,
            &keys,
            &[columns[0].as_codes(codes), columns[1].eq(1), columns[2].cast(I16).as_codes(2)],
        )?;
    }
    Ok(())
}

fn zeros_and_nans_are_one_key_each<B: Backend>(device: &Device<B>) -> Result<()> {
    let tables = device.tables();
    let (keys, values) = (
        tables.upload(&[0.0, -0.0, f32::NAN, -f32::NAN].map(Some))?,
        tables.upload(&[1f32, 2.0, 3.0, 4.0].map(Some))?,
    );
    let sums = |keys| {
        tables.download::<f32>(&tables.group_by(GroupBy::keys([keys]), &[values.sum()])?.results[0])
    };
    assert_eq!(sums(keys.clone())?, [3.0, 7.0].map(Some));
    assert_eq!(sums(keys.in_total_order())?, [1.0, 2.0, 3.0, 4.0].map(Some));
    Ok(())
}

fn dense_ids_of_each_type<B: Backend>(device: &Device<B>) -> Result<()> {
    let tables = device.tables();
    let (ids, values) = (
        tables.upload(&[Some(2), None, Some(0), Some(2), Some(-7)])?,
        tables.upload(&[1i64, 2, 4, 8, 16].map(Some))?,
    );
    // A row that is left out may have any id.
    let is_wanted = values.lt(16);
    for (index, groups) in [(I8, 3), (U16, 127), (I32, 128), (U32, 32_767), (I64, 32_768), (U64, 4)]
    {
        let mut sums = vec![None; groups + 1];
        (sums[0], sums[2], sums[groups]) = (Some(4i64), Some(9), Some(2));
        let results = tables
            .group_by(
                GroupBy::ids(ids.cast(index), groups).only_where(&is_wanted),
                &[values.sum(), values.max()],
            )?
            .results;
        assert_rows(&tables.download(&results[0])?, &sums, &index);

        (sums[1], _) = (Some(2), sums.pop());
        let results = tables
            .group_by(
                GroupBy::ids(ids.fill_null(1).cast(index), groups).only_where(&is_wanted),
                &[values.sum()],
            )?
            .results;
        assert_rows(&tables.download(&results[0])?, &sums, &index);
    }
    Ok(())
}

fn a_constant_divisor_adds_no_group_of_nulls<B: Backend>(device: &Device<B>) -> Result<()> {
    let (tables, numbers) = (device.tables(), Column::from_buffer(device.iota(0i16, 10)?));
    for (divisor, expected) in [(3, vec![4, 3, 3]), (0, vec![0, 0, 0, 10])] {
        let groups = tables.group_by(GroupBy::ids(&numbers % divisor, 3), &[Aggregate::rows()])?;
        let counts = tables.download::<i64>(&groups.results[0])?;
        assert_eq!(counts, Vec::from_iter(expected.into_iter().map(Some)));
    }
    Ok(())
}

fn bad_ids<B: Backend>(device: &Device<B>) -> Result<()> {
    let tables = device.tables();
    let values = tables.upload(&[Some(1.0), None, Some(2.0)])?;
    for (bad, index) in [(3, U8), (-1, I8), (-1, U32), (-1, I64), (1 << 32, U64), (256, U16)] {
        let ids = tables.upload(&[0i64, 1, bad].map(Some))?.cast(index);
        let nullable = ids.null_unless(values.is_valid());
        for by in [
            GroupBy::ids(&ids, 3),
            GroupBy::ids(&ids, 0),
            GroupBy::ids(nullable, 3),
            GroupBy::keys([ids.as_codes(3), ids.lt(9)]),
        ] {
            for aggregates in [&[Aggregate::rows()][..], &[values.mean()]] {
                let groups = tables.group_by(by.clone(), aggregates);
                assert_error!(
                    groups.and_then(|_| device.synchronize()),
                    Error::BadData(Fault::IndexOutOfRange)
                );
                // A call that waits may have stopped early, with more faults on their way.
                let _later = device.synchronize();
            }
        }
    }
    // The faults have left no limb behind.
    assert_eq!(tables.download(&tables.aggregate(&[values.sum()])?[0])?, [Some(3.0)]);
    Ok(())
}

fn groups_in_several_batches<B: Backend>(device: &Device<B>) -> Result<()> {
    // The accumulators of 116,480 groups of `f64` fill a batch.
    let (tables, groups) = (device.tables(), 116_480 + 77);
    let ids = [116_479u32, 116_480, 0, groups - 1, 116_480].map(Some);
    let values = tables.upload(&[1e-200, 2.0, 3e200, -4.0, 0.5].map(Some))?;
    let sums = tables
        .group_by(GroupBy::ids(tables.upload(&ids)?, groups as usize), &[values.sum()])?
        .results;
    let found = Vec::from_iter(
        (0..).zip(tables.download::<f64>(&sums[0])?).filter_map(|(id, sum)| Some((id, sum?))),
    );
    assert_eq!(found, [(0, 3e200), (116_479, 1e-200), (116_480, 2.5), (groups - 1, -4.0)]);
    Ok(())
}

fn no_rows_make_no_groups<B: Backend>(device: &Device<B>) -> Result<()> {
    let tables = device.tables();
    for column in [tables.upload::<i64>(&[])?, tables.upload(&[Some(1i64), None])?] {
        for key in [column.clone(), column.cast(U8), column.fill_null(0).as_codes(0)] {
            let groups = tables.group_by(
                GroupBy::keys([key]).only_where(column.lt(0)),
                &[column.variance(0.0), column.max()],
            )?;
            assert!(
                groups
                    .keys
                    .iter()
                    .chain(&groups.results)
                    .all(|result| result.capacity() == Some(0))
            );
        }
    }
    Ok(device.synchronize()?)
}
