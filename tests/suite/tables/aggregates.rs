//! What each aggregate makes of a group.

use super::{assert_rows, download, upload};
use crate::support::*;
use warpwright::dynamic::ElementType::{self, *};
use warpwright::dynamic::Kind;
use warpwright::table::{Aggregate, Column, GroupBy};

pub fn register(suite: &mut Suite) {
    on_both!(suite:
        of_each_type,
        float_sums_are_exact,
        known_float_sums,
        few_groups_add_floats_of_every_size,
        limbs_carry,
        a_sum_of_zero_is_not_null,
        of_one_group_with_rows_left_out,
        of_128_bits,
        variance_far_from_zero,
        of_truths,
        of_no_rows,
        bad_aggregates,
    );
    on_cpu!(suite: no_schedule_changes_a_bit, tallies_do_not_overflow);
}

/// Ids of so many `groups` for `len` rows, and the rows of each group.
fn random_groups<B: Backend>(
    device: &Device<B>,
    groups: usize,
    len: usize,
) -> Result<(GroupBy<'static, B>, Vec<Vec<usize>>)> {
    let (mut random, mut members) = (Random(groups as u64), vec![Vec::new(); groups]);
    let ids = Vec::from_iter((0..len).map(|_| random.below(groups) as u32));
    ids.iter().enumerate().for_each(|(row, &id)| members[id as usize].push(row));
    Ok((GroupBy::ids(Column::from_buffer(device.upload(&ids)?), groups), members))
}

fn floats_of(cells: &Cells, rows: &[usize]) -> Vec<f64> {
    rows.iter().filter_map(|&row| cells.float(row)).collect()
}

/// The sum of each group's floats, as the cells that it must have.
fn float_sums(cells: &Cells, members: &[Vec<usize>]) -> Cells {
    let terms =
        members.iter().map(|rows| Some(floats_of(cells, rows)).filter(|terms| !terms.is_empty()));
    match cells.element_type {
        F64 => Cells::of(terms.map(|terms| Some(exact_sum(&terms?, false)))),
        _ => Cells::of(terms.map(|terms| Some(exact_sum(&terms?, true) as f32))),
    }
}

fn of_each_type<B: Backend>(device: &Device<B>) -> Result<()> {
    let shapes = [(1, 2049), (3, 5000), (700, 1500), (40, 130), (33, 1)].into_iter().cycle();
    for (element_type, (groups, len)) in thinned(ElementType::ALL.into_iter().zip(shapes)) {
        let (by, members) = random_groups(device, groups, len)?;
        let (cells, case) =
            (Cells::numbers(element_type, 1, len).with_nulls(2, 4), (element_type, groups));
        let column = upload(device, &cells)?;
        let aggregates =
            [column.count(), Aggregate::rows(), column.sum(), column.mean(), column.variance(1.0)];
        let results = device.tables().group_by(by.clone(), &aggregates)?.results;
        let [counts, rows, sums, means, variances] =
            [0, 1, 2, 3, 4].map(|number| download(device, &results[number]).unwrap());

        assert_eq!(
            counts,
            Cells::of(members.iter().map(|rows| Some(floats_of(&cells, rows).len() as i64)))
        );
        assert_eq!(rows, Cells::of(members.iter().map(|rows| Some(rows.len() as i64))));
        if element_type.kind() == Kind::Float {
            assert_eq!(sums, float_sums(&cells, &members), "{case:?}");
        } else {
            let expected = Vec::from_iter(members.iter().map(|rows| cells.integer_sum(rows)));
            let exact = device.tables().group_by(by.clone(), &[column.exact_sum()])?.results;
            assert_rows(&device.tables().download(&exact[0])?, &expected, &case);
            assert_rows(
                &sums.bits,
                &Vec::from_iter(expected.iter().map(|sum| sum.map(|sum| sum as u64))),
                &case,
            );
        }
        for (group, rows) in members.iter().enumerate() {
            let (values, tolerance) =
                (floats_of(&cells, rows), if means.element_type == F32 { 2e-7 } else { 1e-12 });
            let mean = exact_sum(&values, false) / values.len() as f64;
            let variance = values.iter().map(|value| (value - mean).powi(2)).sum::<f64>()
                / (values.len() as f64 - 1.0);
            for (found, expected, least_len) in
                [(means.float(group), mean, 1), (variances.float(group), variance, 2)]
            {
                assert_eq!(found.is_some(), values.len() >= least_len, "{case:?}");
                assert!(
                    found
                        .is_none_or(|found| (found - expected).abs() <= tolerance * expected.abs()),
                    "{case:?}: {found:?} {expected}"
                );
            }
        }

        for is_in_total_order in [false, true] {
            let cells = Cells {
                is_in_total_order,
                ..Cells::keys(element_type, 3, len, 300).with_nulls(4, 4)
            };
            let column = upload(device, &cells)?;
            let results =
                device.tables().group_by(by.clone(), &[column.min(), column.max()])?.results;
            for (result, greatest) in results.iter().zip([false, true]) {
                let expected = Cells {
                    bits: members.iter().map(|rows| cells.extreme(rows, greatest)).collect(),
                    ..cells
                };
                assert_rows(
                    &Cells { is_in_total_order, ..download(device, result)? }.with_one_nan(),
                    &expected.with_one_nan(),
                    &case,
                );
            }
        }
    }
    Ok(())
}

fn float_sums_are_exact<B: Backend>(device: &Device<B>) -> Result<()> {
    for (element_type, groups) in
        [(F32, 2), (F32, 400), (F64, 3), (F64, 400), (F16, 100), (Bf16, 100)]
    {
        // Any bits give every exponent, and the repeats with the opposite sign cancel.
        let mut cells = Cells::keys(element_type, 5, 1600, 900);
        let (sign, mut random) = (1 << (8 * element_type.size() - 1), Random(1));
        for row in 0..cells.bits.len() {
            let is_kept = groups > 3 || cells.float(row).is_some_and(f64::is_finite);
            cells.bits[row] =
                cells.bits[row].filter(|_| is_kept).map(|bits| bits ^ (sign * (random.next() & 1)));
        }
        let (by, members) = random_groups(device, groups, cells.bits.len())?;
        let sums = device.tables().group_by(by, &[upload(device, &cells)?.sum()])?.results;
        assert_rows(
            &download(device, &sums[0])?.with_one_nan(),
            &float_sums(&cells, &members).with_one_nan(),
            &(element_type, groups),
        );
    }
    Ok(())
}

fn known_float_sums<B: Backend>(device: &Device<B>) -> Result<()> {
    fn check<T: Sample, B: Backend>(device: &Device<B>, cases: &[(&[T], T)]) -> Result<()> {
        let rows = || {
            cases
                .iter()
                .zip(0u32..)
                .flat_map(|((terms, _), id)| terms.iter().map(move |&term| (Some(id), Some(term))))
        };
        let (ids, terms) = (Cells::of(rows().map(|row| row.0)), Cells::of(rows().map(|row| row.1)));
        let sums = device
            .tables()
            .group_by(
                GroupBy::ids(upload(device, &ids)?, cases.len()),
                &[upload(device, &terms)?.sum()],
            )?
            .results;
        assert_rows(
            &download(device, &sums[0])?.with_one_nan(),
            &Cells::of(cases.iter().map(|case| Some(case.1))).with_one_nan(),
            &T::NAME,
        );
        Ok(())
    }
    let (least, half_unit, infinity) = (f32::from_bits(1), f32::EPSILON / 2.0, f32::INFINITY);
    #[rustfmt::skip]
    check::<f32, B>(device, &[
        (&[1e-30; 4], 4e-30), (&[1e30; 4], 4e30), (&[1e30, 1e-30, -1e30], 1e-30),
        (&[1.0, half_unit], 1.0), (&[1.0, half_unit, least], 1.0 + f32::EPSILON), (&[-1.0, -half_unit, least], -1.0),
        (&[f32::MAX, f32::MAX, -f32::MAX], f32::MAX), (&[f32::MIN, f32::MIN], -infinity),
        (&[least, least], f32::from_bits(2)), (&[-0.0], 0.0), (&[2.5, -2.5], 0.0),
        (&[infinity, 1.0], infinity), (&[infinity, -infinity], f32::NAN), (&[f32::NAN, -infinity], f32::NAN),
    ])?;
    let (least, half_unit) = (f64::from_bits(1), f64::EPSILON / 2.0);
    #[rustfmt::skip]
    let cases: [(&[f64], f64); 7] = [
        (&[1e300, least, -1e300], least), (&[1.0, half_unit], 1.0), (&[1.0, half_unit, least], 1.0 + f64::EPSILON),
        (&[f64::MAX, f64::MAX, -f64::MAX], f64::MAX), (&[f64::MAX; 2], f64::INFINITY),
        (&[f64::MIN_POSITIVE, -least], f64::from_bits((1 << 52) - 1)), (&[0.1; 10], 1.0),
    ];
    check(device, &cases)
}

/// With so many rows for each block, the sums are tallied. A limit on the floats lets each bin be the highest in turn.
fn few_groups_add_floats_of_every_size<B: Backend>(device: &Device<B>) -> Result<()> {
    let (tables, len) =
        (device.tables(), 9_001 * if is_gpu::<B>() { 170 } else { rayon::current_num_threads() });
    let (by, members) = random_groups(device, 2, len)?;
    let mut values = vec![-0.0; len];
    let special = [f32::INFINITY, f32::NEG_INFINITY, f32::NAN];
    let bits = any_bits::<f32>(1, 2000).into_iter().filter(|value| value.is_finite());
    values.iter_mut().rev().step_by(3).zip(bits.chain(special)).for_each(|(to, value)| *to = value);
    let column = Column::from_buffer(device.upload(&values)?);

    let limits = (1..32).map(|bin| f32::from_bits(bin << 26)).chain([f32::MIN_POSITIVE, f32::MAX]);
    let ranges = thinned(limits.map(|limit| (-limit, limit))).into_iter();
    for (low, high) in ranges.chain([(0.0, special[0]), (special[1], 0.0)]) {
        let by = by.clone().only_where(column.ge(low) & column.le(high));
        let expected = members.iter().map(|rows| {
            let terms = rows.iter().map(|&row| values[row]);
            let kept = terms.filter(|term| *term != 0.0 && (low..=high).contains(term));
            Some(exact_sum(&Vec::from_iter(kept.map(f64::from)), true) as f32)
        });
        let sums = tables.group_by(by, &[column.sum()])?.results;
        assert_eq!(download(device, &sums[0])?, Cells::of(expected), "{low:e} to {high:e}");
    }
    let but_infinities = column.null_unless(column.ne(special[0]) & column.ne(special[1]));
    let total = tables.download::<f32>(&tables.aggregate(&[but_infinities.sum()])?[0])?;
    assert!(total[0].is_some_and(f32::is_nan), "{total:?}");
    Ok(())
}

/// Each piece is as large as it can be, and one block alone would get more than its words hold.
fn tallies_do_not_overflow(_: &Cpu) -> Result<()> {
    let (one_core, len) =
        (rayon::ThreadPoolBuilder::new().num_threads(1).build()?, (1 << 21) + 2049);
    one_core.install(|| {
        let cpu = Cpu::new();
        let (tables, ids) = (cpu.tables(), Column::from_buffer(cpu.zeros::<u8>(len)?));
        for groups in [1, 2] {
            let terms = [Column::from(u32::MAX).exact_sum(), Column::from(i32::MIN).exact_sum()];
            let sums = tables.group_by(GroupBy::ids(&ids, groups), &terms)?.results;
            assert_eq!(tables.download(&sums[0])?[0], Some(i128::from(u32::MAX) * len as i128));
            assert_eq!(tables.download(&sums[1])?[0], Some(i128::from(i32::MIN) * len as i128));
        }
        Ok::<_, Error>(())
    })?;
    Ok(())
}

/// Each term is as large as its limb allows. With many groups, the limbs are also those that miss the cache.
fn limbs_carry<B: Backend>(device: &Device<B>) -> Result<()> {
    let (tables, len) = (device.tables(), 20_000);
    let numbers = Column::from_buffer(device.iota(0u32, len)?);
    for (groups, step) in [(2, 1), (1 << 14, 1 << 13)] {
        let by = GroupBy::ids(&numbers % 2 * step, groups);
        let of_each = |value: Column<'static, B>| numbers.ge(0).choose(&value, &value);
        let aggregates = [
            of_each(i64::MIN.into()).exact_sum(),
            of_each(u64::MAX.into()).exact_sum(),
            of_each((-131_071.99f32).into()).sum(),
            of_each(131_071.999_999_999_99.into()).sum(),
            of_each(f32::MAX.into()).mean(),
        ];
        let results = tables.group_by(by, &aggregates)?.results;
        for group in [0, step as usize] {
            assert_eq!(tables.download(&results[0])?[group], Some(i128::from(i64::MIN) * 10_000));
            assert_eq!(tables.download(&results[1])?[group], Some(i128::from(u64::MAX) * 10_000));
            assert_eq!(tables.download(&results[2])?[group], Some(-131_071.99f32 * 10_000.0));
            assert_eq!(
                tables.download(&results[3])?[group],
                Some(131_071.999_999_999_99 * 10_000.0)
            );
            assert_eq!(tables.download(&results[4])?[group], Some(f32::MAX));
        }
    }
    Ok(())
}

/// Limbs that end as zeros must still show that their group had rows, in tallies, in each kind of cache and past it.
fn a_sum_of_zero_is_not_null<B: Backend>(device: &Device<B>) -> Result<()> {
    let tables = device.tables();
    for groups in [4, 120, 3000] {
        // Each even group gets four rows, from threads that are far apart.
        let rows = Column::from_buffer(device.iota(0i64, 2 * groups)?);
        let by = GroupBy::ids(&rows % (groups as i64 / 2) * 2, groups);
        for magnitude in [0, 1, 1 << 32, i64::MAX] {
            let values = rows.lt(groups as i64).choose(magnitude, -magnitude);
            let mut aggregates =
                Vec::from_iter([I32, I64, F32, F64].map(|to| values.cast(to).sum()));
            aggregates.push(rows.lt(0).choose(1, 0).cast(U32).max());
            let expected = Vec::from_iter((0..groups).map(|group| (group % 2 == 0).then_some(0.0)));
            for result in tables.group_by(by.clone(), &aggregates)?.results {
                assert_rows(
                    &tables.download::<f64>(&result.cast(F64))?,
                    &expected,
                    &(groups, magnitude),
                );
            }
        }
    }
    Ok(())
}

fn of_one_group_with_rows_left_out<B: Backend>(device: &Device<B>) -> Result<()> {
    let (tables, values) = (device.tables(), any_bits::<i32>(1, 4099));
    let (column, rows) = (
        Column::from_buffer(device.upload(&values)?),
        Column::from_buffer(device.iota(0u32, 4099)?),
    );
    for step in [1, 3, 4098, 5000] {
        let by = GroupBy::all().only_where((&rows % step).eq(step - 1));
        let results =
            tables.group_by(by, &[column.exact_sum(), column.cast(U32).exact_sum()])?.results;
        let kept = || values.iter().skip(step as usize - 1).step_by(step as usize);
        assert_eq!(
            tables.download(&results[0])?,
            [kept().map(|&it| i128::from(it)).reduce(|a, b| a + b)]
        );
        assert_eq!(
            tables.download(&results[1])?,
            [kept().map(|&it| i128::from(it as u32)).reduce(|a, b| a + b)]
        );
    }
    Ok(())
}

fn of_128_bits<B: Backend>(device: &Device<B>) -> Result<()> {
    let (tables, mut random) = (device.tables(), Random(7));
    for (groups, len) in [(1, 500), (90, 300), (2, 0)] {
        let (by, members) = random_groups(device, groups, len)?;
        // The high halves often tie, and some are so large that their sums wrap.
        let values = Vec::from_iter((0..len).map(|_| {
            let high = [-1, 0, 1, i64::MAX, i64::MIN][random.below(5)];
            (random.below(4) > 0).then_some(i128::from(high) << 64 | i128::from(random.next()))
        }));
        let column = tables.upload(&values)?;
        let results = tables.group_by(by, &[column.sum(), column.min(), column.max()])?.results;
        for (result, combine) in results.iter().zip([i128::wrapping_add, i128::min, i128::max]) {
            let expected = members
                .iter()
                .map(|rows| rows.iter().filter_map(|&row| values[row]).reduce(combine));
            assert_rows(&tables.download(result)?, &Vec::from_iter(expected), &groups);
        }
    }
    let two_to = |exponent| 2f64.powi(exponent);
    for (values, mean, variance) in [
        ([(1i128 << 100) - 1, (1 << 100) + 3], two_to(100), 4.0),
        ([(1 << 70) + 1, -(1 << 70)], 0.5, two_to(140)),
        ([i128::MAX; 2], two_to(127), 0.0),
        ([i128::MIN, i128::MAX], -0.5, two_to(254)),
    ] {
        let column = tables.upload(&[Some(values[0]), None, Some(values[1])])?;
        let results = tables.aggregate(&[column.mean(), column.variance(0.0)])?;
        assert_eq!(tables.download(&results[0])?, [Some(mean)]);
        assert_eq!(tables.download(&results[1])?, [Some(variance)]);
    }
    Ok(())
}

fn variance_far_from_zero<B: Backend>(device: &Device<B>) -> Result<()> {
    let tables = device.tables();
    let steps = tables.upload(&[Some(4i64), Some(7), None, Some(13), Some(16)])?;
    let columns =
        [&steps + 1_700_000_000_000_000_000i64, (-&steps).cast(U64), steps.cast(F64) + 1e15];
    for variance in tables.aggregate(&columns.map(|column| column.variance(1.0)))? {
        assert_eq!(tables.download(&variance)?, [Some(30.0)]);
    }
    let odd = [[0.1; 2], [1e200, -1e200], [f64::INFINITY, 1.0]]
        .map(|values| tables.upload(&values.map(Some)).unwrap().variance(0.0));
    let found = tables
        .aggregate(&odd)?
        .iter()
        .map(|variance| Ok(tables.download::<f64>(variance)?[0]))
        .collect::<Result<Vec<_>>>()?;
    assert!(
        found[..2] == [Some(0.0), Some(f64::INFINITY)] && found[2].is_some_and(f64::is_nan),
        "{found:?}"
    );
    Ok(())
}

fn of_truths<B: Backend>(device: &Device<B>) -> Result<()> {
    let (tables, [t, f]) = (device.tables(), [Some(true), Some(false)]);
    let (ids, truths) = (
        tables.upload(&[0u8, 0, 1, 1, 2, 3].map(Some))?,
        tables.upload(&[t, f, t, None, f, None])?,
    );
    let results = tables
        .group_by(GroupBy::ids(ids, 4), &[truths.sum(), truths.mean(), truths.min(), truths.max()])?
        .results;
    assert_eq!(tables.download(&results[0])?, [Some(1u64), Some(1), Some(0), None]);
    assert_eq!(tables.download(&results[1])?, [Some(0.5), Some(1.0), Some(0.0), None]);
    assert_eq!(
        (tables.download(&results[2])?, tables.download(&results[3])?),
        (vec![f, t, f, None], vec![t, t, f, None])
    );
    Ok(())
}

fn of_no_rows<B: Backend>(device: &Device<B>) -> Result<()> {
    let tables = device.tables();
    for column in [tables.upload::<f64>(&[])?, tables.upload::<f64>(&[None; 3])?] {
        let results = tables.aggregate(&[
            column.count(),
            column.sum(),
            column.mean(),
            column.min(),
            column.variance(0.0),
        ])?;
        assert_eq!(tables.download(&results[0])?, [Some(0i64)]);
        results[1..]
            .iter()
            .for_each(|result| assert_eq!(tables.download::<f64>(result).unwrap(), [None]));
    }
    Ok(())
}

fn bad_aggregates<B: Backend>(device: &Device<B>) -> Result<()> {
    let tables = device.tables();
    let (floats, wide) = (tables.upload(&[Some(1.0)])?, tables.upload(&[Some(1i128)])?);
    assert_error!(tables.aggregate(&[floats.exact_sum()]), Error::WrongColumnType { .. });
    assert_error!(tables.aggregate(&[wide.exact_sum()]), Error::WrongColumnType { .. });
    assert_error!(tables.aggregate(&[floats.variance(f64::NAN)]), Error::BadValue { .. });
    assert_error!(tables.aggregate(&[Aggregate::rows()]), Error::WrongRank { .. });
    assert_error!(tables.group_by(GroupBy::ids(&floats, 2), &[]), Error::WrongColumnType { .. });
    assert_error!(
        tables.group_by(GroupBy::ids(floats.cast(U32), usize::MAX), &[]),
        Error::TooMany { .. }
    );
    Ok(())
}

fn no_schedule_changes_a_bit(_: &Cpu) -> Result<()> {
    let (keys, values) = (Cells::keys(I64, 1, 4500, 300), Cells::numbers(F64, 2, 4500));
    let members = groups_of(std::slice::from_ref(&keys), 0..4500);
    for cpu in (0..3).map(seeded) {
        let groups = cpu
            .tables()
            .group_by(GroupBy::keys([upload(&cpu, &keys)?]), &[upload(&cpu, &values)?.sum()])?;
        assert_eq!(download(&cpu, &groups.results[0])?, float_sums(&values, &members));
    }
    Ok(())
}
