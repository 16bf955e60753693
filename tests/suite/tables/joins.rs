//! Joins.

use super::{assert_rows, upload_all};
use crate::support::*;
use std::slice::from_ref;
use warpwright::dynamic::ElementType::{self, *};
use warpwright::table::{Column, Join, Pairs, Tables};

pub fn register(suite: &mut Suite) {
    on_both!(suite:
        keys_of_each_type,
        several_keys,
        unique_keys,
        empty_and_uneven_sides,
        one_key_for_nearly_all,
        null_keys_match_nothing,
        a_result_that_outgrows_its_room,
        bad_joins,
    );
    on_cpu!(suite: no_schedule_changes_a_pair);
}

const KINDS: [Join; 5] = [Join::Inner, Join::Left, Join::Full, Join::Semi, Join::Anti];

pub fn rows_of<B: Backend>(tables: Tables<B>, pairs: &Pairs<B>) -> Result<Vec<[Option<u32>; 2]>> {
    let left = tables.download(&pairs.left)?;
    let right =
        pairs.right.as_ref().map_or(Ok(vec![None; left.len()]), |right| tables.download(right))?;
    assert_eq!(left.len(), right.len());
    Ok(left.into_iter().zip(right).map(Into::into).collect())
}

/// Checks each kind of join, with a wait or with just enough room, by turns.
fn check<B: Backend>(
    device: &Device<B>,
    left: &[Cells],
    right: &[Cells],
    turn: usize,
) -> Result<()> {
    let (on_left, on_right) = (upload_all(device, left)?, upload_all(device, right)?);
    for (number, kind) in KINDS.into_iter().enumerate() {
        let expected = pairs_of(left, right, kind);
        let tables = if (number + turn) % 3 == 2 {
            device.tables().with_room(expected.len())
        } else {
            device.tables()
        };
        let case = (kind, left[0].element_type, left[0].bits.len(), right[0].bits.len());
        assert_rows(&rows_of(tables, &tables.join(&on_left, &on_right, kind)?)?, &expected, &case);
    }
    Ok(())
}

fn keys_of_each_type<B: Backend>(device: &Device<B>) -> Result<()> {
    for (turn, element_type) in thinned(ElementType::ALL.into_iter().chain([Bf16, F64]).enumerate())
    {
        let side = |seed, len| {
            [Cells {
                is_in_total_order: turn >= 12,
                ..Cells::keys(element_type, seed, len, 150).with_nulls(seed, 9)
            }]
        };
        check(device, &side(1, 260), &side(2, 170), turn)?;
    }
    Ok(())
}

fn several_keys<B: Backend>(device: &Device<B>) -> Result<()> {
    let side = |seed: u64, len| {
        [(I64, 0), (F32, 1), (U8, 2)]
            .map(|(it, more)| Cells::keys(it, seed + more, len, 9).with_nulls(seed + 7 * more, 20))
    };
    check(device, &side(10, 1100), &side(20, 900), 0)
}

fn unique_keys<B: Backend>(device: &Device<B>) -> Result<()> {
    // Only the high bits of these differ.
    let right = [Cells::of((0..3000).map(|key: i64| Some((key * 7 % 3000) << 44)))];
    let left =
        [Cells::of((0..4500).map(|key: i64| Some((key * 13 % 5000) << 44))).with_nulls(1, 50)];
    check(device, &left, &right, 0)?;
    check(device, &right, &right, 1)
}

fn empty_and_uneven_sides<B: Backend>(device: &Device<B>) -> Result<()> {
    for (turn, (left, right)) in thinned(
        [(0, 0), (0, 5), (5, 0), (1, 1), (7, 0), (0, 3), (9, 800), (12, 700), (800, 2)]
            .into_iter()
            .enumerate(),
    ) {
        check(device, &[Cells::keys(I32, 1, left, 12)], &[Cells::keys(I32, 2, right, 12)], turn)?;
    }
    Ok(())
}

fn one_key_for_nearly_all<B: Backend>(device: &Device<B>) -> Result<()> {
    let left =
        Cells::of((0..2500u32).map(|row| Some(if row % 1200 == 5 { 0 } else { 2 * row + 1 })));
    let right = Cells::of((0..3000u32).map(|row| Some(if row % 50 == 1 { row } else { 0 })));
    check(device, &[left], &[right], 0)
}

fn null_keys_match_nothing<B: Backend>(device: &Device<B>) -> Result<()> {
    let tables = device.tables();
    let (left, right) = (tables.upload(&[Some(1), None])?, tables.upload(&[None, Some(1)])?);
    let pairs = tables.join(std::slice::from_ref(&left), &[right], Join::Full)?;
    assert_eq!(rows_of(tables, &pairs)?, [[Some(0), Some(1)], [Some(1), None], [None, Some(0)]]);
    assert_eq!(tables.download(&tables.take(&left, &pairs.left)?)?, [Some(1), None, None]);
    Ok(())
}

fn a_result_that_outgrows_its_room<B: Backend>(device: &Device<B>) -> Result<()> {
    let (keys, others) = (
        [Column::from_buffer(device.zeros::<u8>(40)?)],
        [Column::from_buffer(device.zeros::<u8>(400)?)],
    );
    for (right, kind, needed) in [
        (&keys, Join::Inner, 1600),
        (&others, Join::Inner, 16_000),
        (&keys, Join::Full, 1600),
        (&keys, Join::Semi, 40),
    ] {
        let joined = device.tables().with_room(39).join(&keys, right, kind);
        let message =
            assert_error!(joined.and_then(|_| device.synchronize()), Error::NoRoom { .. });
        assert!(message.ends_with(&format!("room for {needed} elements")), "{message}");
    }
    Ok(device.synchronize()?)
}

fn bad_joins<B: Backend>(device: &Device<B>) -> Result<()> {
    let tables = device.tables();
    let [one, two] = [1, 2].map(|len| Column::from_buffer(device.zeros::<i32>(len).unwrap()));
    assert_error!(tables.join(&[], &[], Join::Inner), Error::Empty { .. });
    assert_error!(
        tables.join(from_ref(&one), &[two.cast(I64)], Join::Inner),
        Error::WrongColumnType { .. }
    );
    assert_error!(
        tables.join(from_ref(&one), &[two.clone(), two.clone()], Join::Inner),
        Error::LengthMismatch { .. }
    );
    assert_error!(
        tables.join(&[one, two.clone()], &[two.clone(), two], Join::Inner),
        Error::LengthMismatch { .. }
    );
    Ok(())
}

fn no_schedule_changes_a_pair(_: &Cpu) -> Result<()> {
    let [left, right] = [1, 2].map(|seed| [Cells::keys(U16, seed, 900, 500)]);
    for cpu in (0..3).map(seeded) {
        let pairs =
            cpu.tables().join(&upload_all(&cpu, &left)?, &upload_all(&cpu, &right)?, Join::Full)?;
        assert_rows(
            &rows_of(cpu.tables(), &pairs)?,
            &pairs_of(&left, &right, Join::Full),
            &"seeded",
        );
    }
    Ok(())
}
