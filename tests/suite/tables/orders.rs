//! Orders by several columns.

use super::{assert_rows, upload};
use crate::support::*;
use warpwright::Order;
use warpwright::dynamic::ElementType::{self, *};
use warpwright::table::SortKey;

pub fn register(suite: &mut Suite) {
    on_both!(suite: random_keys_and_limits, truths_and_wide_integers, a_limit_picks_candidates);
}

fn check<B: Backend>(
    device: &Device<B>,
    keys: &[(Cells, Direction)],
    limits: &[Option<usize>],
) -> Result<()> {
    let key = |(cells, direction): &(Cells, Direction)| {
        let key = SortKey::new(
            upload(device, cells)?,
            if direction.descends { Order::Descending } else { Order::Ascending },
        );
        Ok(if direction.has_nulls_first { key.nulls_first() } else { key })
    };
    let (on_device, expected) =
        (keys.iter().map(key).collect::<Result<Vec<_>>>()?, rows_in_order(keys));
    for &limit in limits {
        let found = device.tables().download(&device.tables().order_by(&on_device, limit)?)?;
        let case = (
            limit,
            Vec::from_iter(keys.iter().map(|(cells, direction)| (cells.element_type, direction))),
        );
        assert_rows(&found, &expected[..expected.len().min(limit.unwrap_or(usize::MAX))], &case);
    }
    Ok(())
}

fn random_keys_and_limits<B: Backend>(device: &Device<B>) -> Result<()> {
    for seed in thinned(0..60) {
        let mut random = Random(seed);
        let (len, count) = ([0, 1, 90, 250, 700][seed as usize % 5], 1 + random.below(4));
        let key = |number| {
            // Earlier keys tie often, so that the later ones matter.
            let cells = Cells::keys(
                ElementType::ALL[random.below(12)],
                random.next(),
                len,
                if number + 1 < count { 5 } else { 120 },
            );
            let cells = Cells {
                is_in_total_order: random.below(2) == 0,
                ..cells.with_nulls(random.next(), [4, usize::MAX][random.below(2)])
            };
            (
                cells,
                Direction { descends: random.below(2) == 0, has_nulls_first: random.below(2) == 0 },
            )
        };
        check(
            device,
            &Vec::from_iter((0..count).map(key)),
            &[[None, Some(0), Some(7), Some(usize::MAX)][seed as usize % 4]],
        )?;
    }
    assert_error!(device.tables().order_by(&[], None), Error::Empty { .. });
    Ok(())
}

fn truths_and_wide_integers<B: Backend>(device: &Device<B>) -> Result<()> {
    let tables = device.tables();
    let truths =
        tables.upload(&[Some(false), Some(true), None, Some(true), Some(true), Some(true)])?;
    let wide = tables.upload(&[
        Some(0i128),
        Some(1 << 64),
        Some(0),
        None,
        Some(-1),
        Some(u64::MAX.into()),
    ])?;
    let order = tables
        .order_by(&[SortKey::descending(truths).nulls_first(), SortKey::ascending(wide)], None)?;
    assert_eq!(tables.download::<u32>(&order)?, [2, 4, 5, 1, 3, 0].map(Some));
    Ok(())
}

fn a_limit_picks_candidates<B: Backend>(device: &Device<B>) -> Result<()> {
    let (len, falling) = ((1 << 18) + 3, Direction { descends: true, has_nulls_first: false });
    check(device, &[(Cells::keys(F32, 1, len, 9000), falling)], &[Some(50)])?;
    check(
        device,
        &[
            (Cells::keys(I64, 2, len, 700).with_nulls(3, 5), falling),
            (Cells::keys(I16, 4, len, 99), falling),
        ],
        &[Some(900)],
    )
}
