//! Nulls in expressions, selections, takes and scans.

use super::{assert_rows, bitmap, download, upload};
use crate::support::*;
use std::slice::from_ref;
use warpwright::dynamic::ElementType::{self, *};
use warpwright::table::{Column, ColumnType, Running};
use warpwright::{Dims, Expr, Fault, Mask, op};

pub fn register(suite: &mut Suite) {
    on_both!(suite:
        three_valued_logic,
        nulls_pass_through_arithmetic,
        scalars_take_the_other_type,
        comparisons_in_both_orders,
        integers_of_128_bits,
        bitmaps_at_any_bit,
        a_bitmap_as_a_mask_of_any_shape,
        filters_and_takes,
        bad_indices,
        running_aggregates,
        bad_arithmetic,
    );
}

fn three_valued_logic<B: Backend>(device: &Device<B>) -> Result<()> {
    let (tables, [t, f, n]) = (device.tables(), [Some(true), Some(false), None]);
    // A null may lie over either truth.
    for under_nulls in [false, true] {
        let column = |cells: [Option<bool>; 9]| -> Result<_> {
            let values = bitmap(device, &cells.map(|cell| cell.unwrap_or(under_nulls)), 5)?;
            Ok(values.null_unless(bitmap(device, &cells.map(|cell| cell.is_some()), 14)?))
        };
        let (a, b) = (column([t, t, t, f, f, f, n, n, n])?, column([t, f, n, t, f, n, t, f, n])?);
        assert_eq!(tables.download(&(&a & &b))?, [t, f, n, f, f, f, n, f, n]);
        assert_eq!(tables.download(&(&a | &b))?, [t, t, t, t, f, n, t, n, n]);
        assert_eq!(tables.download(&(&a ^ &b))?, [f, t, n, t, f, n, n, n, n]);
        assert_eq!(tables.download(&!&b)?, [f, t, n, f, t, n, f, t, n]);
        assert_eq!(tables.download(&a.gt(&b))?, [f, t, n, f, f, n, n, n, n]);
        assert_eq!(tables.download(&(&a & Column::from_bool(false)))?, [f; 9]);
        assert_eq!(
            tables.download(&(&a | Column::null(ColumnType::Bool)))?,
            [t, t, t, n, n, n, n, n, n]
        );
        assert_eq!(tables.download(&a.is_null())?, [f, f, f, f, f, f, t, t, t]);
        assert_eq!(tables.download(&a.fill_null(&b))?, [t, t, t, f, f, f, t, f, n]);
        assert_eq!(tables.download::<i32>(&b.choose(1, 2))?, [1, 2, 2, 1, 2, 2, 1, 2, 2].map(Some));
        assert_eq!(
            tables.download::<u32>(&tables.positions(&(&a | &b))?)?,
            [0, 1, 2, 3, 6].map(Some)
        );
    }
    Ok(())
}

fn nulls_pass_through_arithmetic<B: Backend>(device: &Device<B>) -> Result<()> {
    // So many nullable operands need more than one launch.
    let cells =
        [1, 2, 3, 4, 5].map(|seed| Cells::keys(I64, seed, 4100 + 3, 40).with_nulls(seed, 9));
    let [a, b, c, d, e] = [0, 1, 2, 3, 4].map(|number| upload(device, &cells[number]).unwrap());
    let found =
        device.tables().download::<i64>(&((&a + &b) * -&c / &d - (7 % &e).fill_null(&a)))?;
    let expected = Vec::from_iter((0..found.len()).map(|row| {
        let [a, b, c, d, e] = cells.each_ref().map(|cells| cells.bits[row].map(from_bits::<i64>));
        let quotient = a?
            .wrapping_add(b?)
            .wrapping_mul(c?.wrapping_neg())
            .wrapping_div(d.filter(|&d| d != 0)?);
        Some(quotient.wrapping_sub(e.and_then(|e| 7i64.checked_rem(e)).or(a)?))
    }));
    assert_rows(&found, &expected, &"integers");
    assert!(expected.iter().flatten().count() > 2000);

    let floats = device.tables().upload(&[Some(1.0f32), None, Some(0.0)])?;
    assert_eq!(device.tables().download(&(1 / floats))?, [Some(1.0), None, Some(f32::INFINITY)]);
    Ok(())
}

fn scalars_take_the_other_type<B: Backend>(device: &Device<B>) -> Result<()> {
    let tables = device.tables();
    let (bytes, halves) = (tables.upload(&[Some(200u8), None])?, tables.upload(&[Some(f16::ONE)])?);
    assert_eq!(tables.download(&(&bytes + 100))?, [Some(44u8), None]);
    assert_eq!(tables.download(&bytes.fill_null(3.0))?, [Some(200u8), Some(3)]);
    assert_eq!(tables.download(&(0.5 * halves + 2))?, [Some(f16::from_f32(2.5))]);
    assert_eq!(tables.download::<u8>(&(&bytes * Column::null(U8)))?, [None, None]);
    assert_eq!(tables.download(&(Column::from(2) * 1.5))?, [Some(3.0)]);
    for scalar in [Column::from(256), (-1).into(), 0.5.into(), f64::NAN.into()] {
        assert_error!(tables.evaluate(&bytes.lt(scalar)), Error::BadValue { .. });
    }
    Ok(())
}

fn comparisons_in_both_orders<B: Backend>(device: &Device<B>) -> Result<()> {
    for (element_type, is_in_total_order) in
        ElementType::ALL.into_iter().flat_map(|it| [(it, false), (it, true)])
    {
        let [a, b] = [1, 2].map(|seed| Cells {
            is_in_total_order,
            ..Cells::keys(element_type, seed, 600, 70).with_nulls(seed, 30)
        });
        // One side's order is enough.
        let (left, right) = (
            upload(device, &Cells { is_in_total_order: false, ..a.clone() })?,
            upload(device, &b)?,
        );
        let order = |row| {
            let has_nan = [&a, &b].iter().any(|side| side.float(row).is_some_and(f64::is_nan));
            Some(Some(a.key(row)?.cmp(&b.key(row)?)).filter(|_| is_in_total_order || !has_nan))
        };
        let code = left
            .lt(&right)
            .choose(1, left.eq(&right).choose(2, left.gt(&right).choose(3, 4)))
            .null_unless(left.ne(&right).is_valid());
        let expected = Vec::from_iter(
            (0..600).map(|row| Some(order(row)?.map_or(4, |order| order as i32 + 2))),
        );
        assert_rows(
            &device.tables().download(&code)?,
            &expected,
            &(element_type, is_in_total_order),
        );
    }
    Ok(())
}

fn integers_of_128_bits<B: Backend>(device: &Device<B>) -> Result<()> {
    let (tables, values) =
        (device.tables(), [i128::MIN, -(1 << 64), -5, 0, 1 << 63, (1 << 64) + 7, i128::MAX]);
    let column = tables.upload(&values.map(Some))?;
    for bound in values {
        assert_eq!(
            tables.download(&column.le(Column::from_i128(bound)))?,
            values.map(|value| Some(value <= bound))
        );
        assert_eq!(
            tables.download(&column.ne(Column::from_i128(bound)))?,
            values.map(|value| Some(value != bound))
        );
    }
    assert_eq!(tables.download(&column.gt(-5))?, values.map(|value| Some(value > -5)));
    assert_eq!(tables.download(&column.cast(F64))?, values.map(|value| Some(value as f64)));
    assert_eq!(tables.download(&column.cast(I16))?, values.map(|value| Some(value as i16)));
    assert_eq!(
        tables.download(&column.cast(ColumnType::Bool))?,
        values.map(|value| Some(value != 0))
    );
    assert_eq!(
        tables.download(&column.cast(I8).cast(ColumnType::I128))?,
        values.map(|value| Some(i128::from(value as i8)))
    );
    assert_eq!(
        tables.download(&column.cast(U64).cast(ColumnType::I128))?,
        values.map(|value| Some(i128::from(value as u64)))
    );
    Ok(())
}

fn bitmaps_at_any_bit<B: Backend>(device: &Device<B>) -> Result<()> {
    let (tables, mut random) = (device.tables(), Random(1));
    for (first, len) in
        thinned((0..20).zip(
            [0, 1, 2, 7, 8, 9, 31, 32, 33, 127, 511, 513, 2047, 2049, 4099].into_iter().cycle(),
        ))
    {
        let truths = Vec::from_iter((0..len).map(|_| random.below(3) > 0));
        let column = bitmap(device, &truths, first)?;
        assert_rows(
            &tables.download(&!&column)?,
            &Vec::from_iter(truths.iter().map(|&truth| Some(!truth))),
            &(first, len),
        );
        let positions =
            Vec::from_iter((0..len as u32).filter(|&row| truths[row as usize]).map(Some));
        assert_rows(&tables.download(&tables.positions(&column)?)?, &positions, &(first, len));
    }
    let bytes = device.zeros::<u8>(2)?;
    assert_error!(Column::from_bits(&bytes, 9, 8), Error::OutOfRange { .. });
    assert_error!(Mask::from_bits(&bytes, usize::MAX, 2), Error::OutOfRange { .. });
    Ok(())
}

fn a_bitmap_as_a_mask_of_any_shape<B: Backend>(device: &Device<B>) -> Result<()> {
    let bytes = device.upload(&[0b0110_0000u8, 0b01])?;
    let (mask, numbers) = (Mask::from_bits(&bytes, 5, 5)?, device.iota(1u32, 15)?);
    assert_eq!(device.download(&device.select(&numbers.slice(..5)?, &mask)?)?, [1, 2, 4]);
    let kept = mask.choose(Expr::shaped(&numbers, &[3, 5])?, 0);
    assert_eq!(
        device.download(&device.sum_within(&kept, Dims::new(&[3, 5])?.axis(0)?)?)?,
        [18, 21, 0, 27, 0]
    );
    Ok(())
}

fn filters_and_takes<B: Backend>(device: &Device<B>) -> Result<()> {
    let (tables, mut random) = (device.tables(), Random(3));
    for ((element_type, len), index) in ElementType::ALL
        .into_iter()
        .zip([1, 70, 2500].into_iter().cycle())
        .zip([U32, I64, I16, U64, I32].into_iter().cycle())
    {
        let cells = Cells::keys(element_type, 1, len, 90).with_nulls(2, 5);
        let column = upload(device, &cells)?;
        let rows =
            Vec::from_iter((0..301).map(|_| (random.below(6) > 0).then(|| random.below(len))));
        let indices = upload(device, &Cells::of(rows.iter().map(|row| row.map(|row| row as u64))))?
            .cast(index);
        assert_eq!(
            download(device, &tables.take(&column, &indices)?)?,
            cells.take(rows.iter().copied())
        );
        let truths = tables.download::<bool>(&tables.take(&column.is_valid(), &indices)?)?;
        assert_rows(
            &truths,
            &Vec::from_iter(rows.iter().map(|&row| Some(cells.bits[row?].is_some()))),
            &element_type,
        );

        let flags = Cells::keys(U8, 4, len, 50).with_nulls(5, 4);
        let kept = tables.filter(&[column, 9u8.into()], &upload(device, &flags)?.gt(99))?;
        let expected = cells.take((0..len).filter(|&row| flags.key(row) > Some(99)).map(Some));
        assert_eq!(
            (download(device, &kept[0])?, tables.download(&kept[1])?),
            (expected.clone(), vec![Some(9u8); expected.bits.len()])
        );
    }
    Ok(())
}

fn bad_indices<B: Backend>(device: &Device<B>) -> Result<()> {
    let tables = device.tables();
    let (three, none) = (tables.upload(&[Some(1u8), None, Some(3)])?, tables.upload::<u8>(&[])?);
    assert_eq!(
        tables.download::<u8>(&tables.take(&none, &tables.upload::<u32>(&[None, None])?)?)?,
        [None, None]
    );
    for (column, index) in [(&three, 3i8), (&three, -1), (&three.is_valid(), 3), (&none, 0)] {
        let taken = tables.take(column, &tables.upload(&[None, Some(index)])?);
        assert_error!(
            taken.and_then(|_| device.synchronize()),
            Error::BadData(Fault::IndexOutOfRange)
        );
    }
    assert_error!(tables.take(&three, &three.cast(F32)), Error::WrongColumnType { .. });
    Ok(())
}

fn running_aggregates<B: Backend>(device: &Device<B>) -> Result<()> {
    let tables = device.tables();
    for (element_type, is_in_total_order) in
        [(I8, false), (U64, false), (Bf16, false), (F32, true), (F64, false)]
    {
        let mut cells =
            Cells { is_in_total_order, ..Cells::keys(element_type, 1, 130, 200).with_nulls(1, 3) };
        cells.bits[..40].fill(None);
        let (column, rows) = (upload(device, &cells)?, Vec::from_iter(0..130));
        for (what, greatest) in [(Running::Min, false), (Running::Max, true)] {
            let expected = Cells {
                bits: (1..=130).map(|len| cells.extreme(&rows[..len], greatest)).collect(),
                ..cells
            };
            let found =
                Cells { is_in_total_order, ..download(device, &tables.running(&column, what)?)? };
            assert_rows(&found.with_one_nan(), &expected.with_one_nan(), &(element_type, what));
        }
        let counts = Vec::from_iter(
            (1..=130).map(|len| Some(cells.bits[..len].iter().flatten().count() as i64)),
        );
        assert_rows(
            &tables.download(&tables.running(&column, Running::Count)?)?,
            &counts,
            &element_type,
        );
    }
    let small = tables.upload(&[None, Some(-100i8), None, Some(-100)])?;
    assert_eq!(
        tables.download(&tables.running(&small, Running::Sum)?)?,
        [None, Some(-100i64), Some(-100), Some(-200)]
    );
    assert_eq!(
        tables.download::<i64>(&tables.running(&small.null_unless(small.gt(0)), Running::Sum)?)?,
        [None; 4]
    );

    let cells = Cells::numbers(F32, 1, 5000).with_nulls(9, 4);
    let zeros_for_nulls =
        Vec::from_iter(cells.bits.iter().map(|bits| bits.map_or(0.0, from_bits::<f32>)));
    let expected =
        device.download(&device.inclusive_scan(&device.upload(&zeros_for_nulls)?, op::Sum)?)?;
    let found = tables
        .download::<f32>(&tables.running(&upload(device, &cells)?, Running::Sum)?.fill_null(0))?;
    assert_bits(&Vec::from_iter(found.into_iter().flatten()), &expected, "floats");
    Ok(())
}

fn bad_arithmetic<B: Backend>(device: &Device<B>) -> Result<()> {
    let tables = device.tables();
    let (two, three) = (tables.upload(&[Some(1i32); 2])?, tables.upload(&[Some(1i32); 3])?);
    assert_error!(tables.evaluate(&(&two + &three).gt(0).is_null()), Error::LengthMismatch { .. });
    assert_error!(tables.filter(from_ref(&two), &three.gt(0)), Error::LengthMismatch { .. });
    let (floats, wide) = (two.cast(F32), two.cast(ColumnType::I128));
    let flawed = [
        &two + &floats,
        &floats % &floats,
        &wide + &wide,
        -two.gt(0),
        !&two,
        &two & (&two + 1),
        two.choose(1, 2),
        floats.cast(ColumnType::I128),
        floats.as_codes(2),
    ];
    for column in flawed {
        assert_error!(
            tables.aggregate(&[column.is_valid().cast(I32).fill_null(0).count()]),
            Error::WrongColumnType { .. }
        );
    }
    let message = assert_error!(tables.download::<u32>(&two), Error::WrongColumnType { .. });
    assert_eq!(message, "`column` has type i32, but must have u32");
    assert_error!((&two * 2).values::<i32>(), Error::NotDense { .. });
    assert_eq!(device.download(&tables.evaluate(&(&two * 2))?.values::<i32>()?)?, [2, 2]);
    Ok(())
}
