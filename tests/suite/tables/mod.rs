//! Columns with nulls, and the operations on them.

mod aggregates;
mod arithmetic;
mod enqueued;
mod groups;
mod joins;
mod large;
mod orders;

use crate::support::*;
use warpwright::dynamic::with_element;
use warpwright::table::{Column, ColumnType};

pub fn register(suite: &mut Suite) {
    aggregates::register(suite);
    arithmetic::register(suite);
    enqueued::register(suite);
    groups::register(suite);
    joins::register(suite);
    large::register(suite);
    orders::register(suite);
}

/// Some truths as a bitmap that starts at bit number `first`, with set bits all around it.
fn bitmap<B: Backend>(
    device: &Device<B>,
    truths: &[bool],
    first: usize,
) -> Result<Column<'static, B>> {
    let mut bytes = vec![u8::MAX; (first + truths.len()).div_ceil(8)];
    (first..).zip(truths).for_each(|(bit, &truth)| bytes[bit / 8] ^= u8::from(!truth) << (bit % 8));
    Ok(Column::from_bit_buffer(device.upload(&bytes)?, first, truths.len())?)
}

/// A column that has rubbish under its nulls, and a validity bitmap that starts within a byte.
fn upload<B: Backend>(device: &Device<B>, cells: &Cells) -> Result<Column<'static, B>> {
    let mut rubbish = Random(7);
    let bits = Vec::from_iter(
        cells.bits.iter().map(|bits| bits.unwrap_or_else(|| rubbish.next() | 0x7ff8 << 48)),
    );
    let mut column = with_element!(cells.element_type, |T| {
        Column::from_buffer(device.upload(&Vec::from_iter(bits.into_iter().map(from_bits::<T>)))?)
    });
    if cells.bits.contains(&None) {
        let validity = Vec::from_iter(cells.bits.iter().map(Option::is_some));
        column = column.null_unless(bitmap(device, &validity, validity.len() % 19)?);
    }
    Ok(if cells.is_in_total_order { column.in_total_order() } else { column })
}

fn upload_all<B: Backend>(device: &Device<B>, all: &[Cells]) -> Result<Vec<Column<'static, B>>> {
    all.iter().map(|cells| upload(device, cells)).collect()
}

fn download<B: Backend>(device: &Device<B>, column: &Column<B>) -> Result<Cells> {
    let ColumnType::Number(element_type) = column.column_type() else {
        anyhow::bail!("{column:?} has no numbers")
    };
    Ok(with_element!(element_type, |T| Cells::of(device.tables().download::<T>(column)?)))
}

/// Asserts that two lists are equal, and tells only of their first difference.
#[track_caller]
fn assert_rows<T: PartialEq + std::fmt::Debug>(
    found: &[T],
    expected: &[T],
    case: &dyn std::fmt::Debug,
) {
    let row = (0..found.len().max(expected.len())).find(|&row| found.get(row) != expected.get(row));
    assert!(
        row.is_none(),
        "{case:?}: row {row:?} is {:?}, and not {:?}",
        found.get(row.unwrap()),
        expected.get(row.unwrap())
    );
}
