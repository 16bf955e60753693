//! Tables too large for the CPU executor to be quick.

use super::joins::rows_of;
use super::{assert_rows, download, upload, upload_all};
use crate::support::*;
use std::slice::from_ref;
use warpwright::dynamic::ElementType::*;
use warpwright::table::{Aggregate, Column, GroupBy, Join, SortKey};

pub fn register(suite: &mut Suite) {
    alone_on_gpu!(suite: rows_past_32_bits, pairs_past_32_bits, many_groups_and_pairs, sums_on_a_busy_gpu, a_hash_table_is_small);
}

fn rows_past_32_bits(gpu: &Gpu) -> Result<()> {
    const PAST: usize = (1 << 32) + 5;
    let (tables, bytes) = (gpu.tables(), Column::from_buffer(gpu.iota(0u8, PAST)?));
    let odd = bytes.null_unless(Column::from_bit_buffer(
        gpu.fill(0b0101_0101u8, PAST / 8 + 2)?,
        1,
        PAST,
    )?);
    let floats = Column::from(65_535f32).null_unless(odd.is_valid());
    let totals = tables.aggregate(&[Aggregate::rows(), odd.count(), floats.sum()])?;
    assert_eq!(tables.download(&totals[0])?, [Some(PAST as i64)]);
    assert_eq!(tables.download(&totals[1])?, [Some(PAST as i64 / 2)]);
    assert_eq!(tables.download(&totals[2])?, [Some((65_535 * (PAST / 2)) as f32)]);
    let greatest = tables.aggregate(&[Column::from(u32::MAX).broadcast(PAST).exact_sum()])?;
    assert_eq!(tables.download(&greatest[0])?, [Some(i128::from(u32::MAX) * PAST as i128)]);
    let groups =
        tables.group_by(GroupBy::keys([&bytes]).only_where(bytes.lt(6)), &[Aggregate::rows()])?;
    assert_eq!(
        tables.download(&groups.results[0])?,
        [1, 1, 1, 1, 1, 0].map(|more: i64| Some((1 << 24) + more))
    );
    assert_eq!(
        tables.download(
            &tables.take(&odd, &tables.upload(&[Some(PAST as u64 - 2), Some(1 << 32)])?)?
        )?,
        [Some(3u8), None]
    );
    assert_error!(
        tables.join(from_ref(&bytes), from_ref(&bytes), Join::Semi),
        Error::TooMany { .. }
    );
    Ok(())
}

fn pairs_past_32_bits(gpu: &Gpu) -> Result<()> {
    let (tables, side) = (gpu.tables(), 65_537);
    let keys = [Column::from_buffer(gpu.zeros::<u8>(side)?)];
    let joined =
        tables.with_room(10).join(&keys, &keys, Join::Inner).and_then(|_| gpu.synchronize());
    assert_error!(joined, Error::NoRoom { needed: 4_295_098_369 });
    let pairs = tables.join(&keys, &keys, Join::Inner)?;
    for rows in [&pairs.left, pairs.right.as_ref().expect("an inner join has both sides")] {
        assert_eq!(gpu.sum(&rows.values::<u32>()?)?, (side * side * (side - 1) / 2) as u64);
        assert_eq!(gpu.download(&rows.values::<u32>()?.slice(side * side - 1..)?)?, [65_536]);
    }
    Ok(())
}

fn many_groups_and_pairs(gpu: &Gpu) -> Result<()> {
    let (tables, len) = (gpu.tables(), 1_000_003);
    let keys = [Cells::keys(I64, 1, len, 600_000).with_nulls(1, 99), Cells::keys(U16, 2, len, 2)];
    let (columns, values) = (upload_all(gpu, &keys)?, Cells::numbers(I64, 3, len));
    let sums =
        tables.group_by(GroupBy::keys(&columns), &[upload(gpu, &values)?.exact_sum()])?.results;
    assert_rows(
        &tables.download(&sums[0])?,
        &Vec::from_iter(groups_of(&keys, 0..len).iter().map(|rows| values.integer_sum(rows))),
        &"sums",
    );

    let few = keys.each_ref().map(|key| key.take((0..200).map(Some)));
    for (left, right, kind) in [(&keys, &few, Join::Full), (&few, &keys, Join::Inner)] {
        let pairs = tables.join(&upload_all(gpu, left)?, &upload_all(gpu, right)?, kind)?;
        assert_rows(&rows_of(tables, &pairs)?, &pairs_of(left, right, kind), &kind);
    }
    let order = tables
        .order_by(&[SortKey::ascending(&columns[1]), SortKey::ascending(&columns[0])], None)?;
    let rising = Direction { descends: false, has_nulls_first: false };
    assert_rows(
        &tables.download(&order)?,
        &rows_in_order(&[(keys[1].clone(), rising), (keys[0].clone(), rising)]),
        &"order",
    );
    Ok(())
}

fn sums_on_a_busy_gpu(gpu: &Gpu) -> Result<()> {
    let (values, cpu) = (Cells::numbers(F32, 1, 3_000_001), Cpu::new());
    for groups in [5, 3000, 200_000] {
        let mut random = Random(1);
        let ids = Cells::of(values.bits.iter().map(|_| Some(random.below(groups) as u32)));
        let expected = cpu
            .tables()
            .group_by(GroupBy::ids(upload(&cpu, &ids)?, groups), &[upload(&cpu, &values)?.sum()])?;
        let (by, sum) = (GroupBy::ids(upload(gpu, &ids)?, groups), [upload(gpu, &values)?.sum()]);
        on_a_busy_gpu(gpu, || {
            for _ in 0..3 {
                let found = download(gpu, &gpu.tables().group_by(by.clone(), &sum)?.results[0])?;
                assert_rows(&found.bits, &download(&cpu, &expected.results[0])?.bits, &groups);
            }
            Ok(())
        })?;
    }
    Ok(())
}

/// With room, all that a call allocates is scratch, which is counted.
fn a_hash_table_is_small(gpu: &Gpu) -> Result<()> {
    let len = 1 << 25;
    let (few, many) =
        ([Column::from_buffer(gpu.iota(0i64, 10)?)], [Column::from_buffer(gpu.iota(0i64, len)?)]);
    gpu.synchronize()?;
    gpu.release_cached_memory()?;
    let before = gpu.cached_memory().scratch_bytes;
    assert_eq!(
        gpu.tables().len(&gpu.tables().with_room(10).join(&few, &many, Join::Semi)?.left)?,
        10
    );
    let bytes = gpu.cached_memory().scratch_bytes - before;
    assert!((4 * len..=16 * len).contains(&bytes), "{bytes}");
    Ok(())
}
