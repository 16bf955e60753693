//! Merges, and merge sorts by a user's order.

use crate::support::*;
use warpwright::{CountedView, CountedViewMut, Order};
use warpwright_lessons::operators::{Nearer, Rising, Shop};

pub fn register(suite: &mut Suite) {
    on_both!(suite: each_width_and_order, counted_runs, unsorted_runs_stay_in_bounds, sorts_of_numbers, sorts_of_structs, bad_calls);
    on_cpu!(suite: large_structs_and_a_broken_order);
    alone_on_gpu!(suite: a_large_merge_past_32_bits, a_large_sort_by);
}

/// The elements of 4 bytes in a tile.
const TILE: usize = 256 * 19;

fn check_merges<K: Sample, V: Sample, B: Backend>(
    device: &Device<B>,
    lengths: &[(usize, usize)],
) -> Result<()> {
    for (&(first_len, second_len), order) in
        lengths.iter().zip([Order::Ascending, Order::Descending].into_iter().cycle())
    {
        let sorted = |keys: &[K]| {
            Vec::from_iter(order_of(keys, order).into_iter().map(|index| keys[index as usize]))
        };
        let drawn = keys_with_ties::<K>(1, first_len + second_len);
        let (keys, values) = (
            [sorted(&drawn[..first_len]), sorted(&drawn[first_len..])].concat(),
            any_bits::<V>(2, drawn.len()),
        );
        let (on_device, of_keys) = (device.upload(&keys)?, device.upload(&values)?);
        let (first, second) = (
            (&on_device.slice(..first_len)?, &of_keys.slice(..first_len)?),
            (&on_device.slice(first_len..)?, &of_keys.slice(first_len..)?),
        );

        let case = (K::NAME, first_len, second_len, order);
        assert_bits(
            &written(device, 1, keys.len(), |out| {
                device.merge_into(first.0, second.0, order, out)
            })?,
            &sorted(&keys),
            case,
        );
        let (merged, moved) = device.merge_pairs(first, second, order)?;
        assert_bits(&device.download(&merged)?, &sorted(&keys), case);
        assert_bits(
            &device.download(&moved)?,
            &Vec::from_iter(order_of(&keys, order).into_iter().map(|index| values[index as usize])),
            case,
        );
    }
    Ok(())
}

fn each_width_and_order<B: Backend>(device: &Device<B>) -> Result<()> {
    let lengths = thinned([
        (0, 0),
        (0, 1),
        (1, 0),
        (19, 19),
        (TILE - 1, 1),
        (1, TILE),
        (3, 2 * TILE),
        (TILE + 700, TILE - 9),
    ]);
    check_merges::<f32, u32, B>(device, &lengths)?;
    let few = [(40, 7), (3000, 2500)];
    check_merges::<i8, u64, B>(device, &few)?;
    check_merges::<bf16, u8, B>(device, &few)?;
    check_merges::<i64, u16, B>(device, &few)
}

fn counted_runs<B: Backend>(device: &Device<B>) -> Result<()> {
    let (numbers, counts) = (device.iota(0u32, 2 * TILE)?, device.upload(&[TILE as u64 + 1, 3])?);
    let counts = [counts.slice(..1)?, counts.slice(1..)?];
    let (first, second) =
        (CountedView::new(&numbers, &counts[0])?, CountedView::new(&numbers, &counts[1])?);
    let expected = Vec::from_iter([0, 0, 1, 1, 2, 2].into_iter().chain(3..=TILE as u32));
    assert_eq!(device.download(&device.merge(&first, &second, Order::Ascending)?)?, expected);
    assert_eq!(device.download(&device.merge_by(&second, &first, Rising::new())?)?, expected);
    Ok(())
}

fn unsorted_runs_stay_in_bounds<B: Backend>(device: &Device<B>) -> Result<()> {
    let keys = Vec::from_iter(any_bits::<u32>(1, 5 * TILE).into_iter().map(|key| key | 1));
    let on_device = device.upload(&keys)?;
    let (first, second) = (on_device.slice(..2 * TILE + 5)?, on_device.slice(2 * TILE + 5..)?);
    let (merged, moved) =
        device.merge_pairs((&first, &first), (&second, &second), Order::Ascending)?;
    let (merged, all) = (device.download(&merged)?, std::collections::BTreeSet::from_iter(keys));
    assert!(merged == device.download(&moved)? && merged.iter().all(|key| all.contains(key)));
    Ok(())
}

fn sorts_of_numbers<B: Backend>(device: &Device<B>) -> Result<()> {
    for len in thinned([
        0,
        1,
        2,
        18,
        19,
        20,
        39,
        700,
        TILE - 1,
        TILE,
        TILE + 1,
        2 * TILE + 9,
        4 * TILE + 1,
    ]) {
        let keys = keys_with_ties::<u32>(len as u64, len);
        let sorted = |len: usize| {
            Vec::from_iter(
                order_of(&keys[..len], Order::Ascending)
                    .into_iter()
                    .map(|index| keys[index as usize]),
            )
        };
        let mut on_device = device.upload(&keys)?;
        assert_bits(
            &written(device, 3, len, |out| device.sort_by_into(&on_device, Rising::new(), out))?,
            &sorted(len),
            len,
        );

        let count = device.upload(&[len as u64 * 2 / 3])?;
        device
            .sort_by_in_place(&mut CountedViewMut::new(&mut on_device, &count)?, Rising::new())?;
        assert_bits(
            &device.download(&on_device)?,
            &[&sorted(len * 2 / 3), &keys[len * 2 / 3..]].concat(),
            len,
        );
    }
    Ok(())
}

fn sorts_of_structs<B: Backend>(device: &Device<B>) -> Result<()> {
    let (mut random, home) = (Random(1), [3, -20]);
    let shop = |number: u16| Shop {
        place: [(); 2].map(|()| random.below(40) as i16 - 20),
        name: [number, 1, 2, 3, !number],
    };
    let mut shops = Vec::from_iter((0..3 * 1280 + 77).map(shop));
    let on_device = device.upload(&shops)?;
    let halves = [on_device.slice(..2000)?, on_device.slice(2000..)?]
        .map(|half| device.sort_by(&half, Nearer::new(home)).unwrap());

    shops.sort_by_key(|shop| shop.place[0].abs_diff(home[0]) + shop.place[1].abs_diff(home[1]));
    assert!(device.download(&device.sort_by(&on_device, Nearer::new(home))?)? == shops);
    assert!(
        device.download(&device.merge_by(&halves[0], &halves[1], Nearer::new(home))?)? == shops
    );
    Ok(())
}

fn large_structs_and_a_broken_order(cpu: &Cpu) -> Result<()> {
    warpwright_kernels::operator!(ByLast = compare [is_broken: u8] |a: [u64; 64], b: [u64; 64]| a[63] < b[63] || is_broken == 1);
    let mut records = Vec::from_iter((0..100).map(|number| {
        std::array::from_fn(|word| if word == 63 { number * 7 % 10 } else { number + 1 })
    }));
    let (sorted, jumbled) =
        (cpu.sort_by(&records, ByLast::new(0))?, cpu.sort_by(&records, ByLast::new(1))?);
    records.sort_by_key(|record| record[63]);
    assert!(
        cpu.download(&sorted)? == records
            && cpu.download(&jumbled)?.iter().all(|record| records.contains(record))
    );
    Ok(())
}

fn bad_calls<B: Backend>(device: &Device<B>) -> Result<()> {
    let (two, three, mut five) =
        (device.zeros::<u32>(2)?, device.zeros::<u32>(3)?, device.fill(7u32, 5)?);
    assert_error!(
        device.merge_into(&two, &two, Order::Ascending, &mut five),
        Error::LengthMismatch { .. }
    );
    assert_error!(
        device.merge_pairs((&two, &three), (&three, &two), Order::Ascending),
        Error::LengthMismatch { .. }
    );
    assert_error!(
        device.sort_by_into(&two, Rising::new(), &mut five),
        Error::LengthMismatch { .. }
    );
    assert_eq!(device.download(&five)?, [7; 5]);
    Ok(())
}

fn a_large_merge_past_32_bits(gpu: &Gpu) -> Result<()> {
    let long = (1 << 32) + 5;
    let merged = gpu.merge(&gpu.fill(5u8, long)?, &gpu.upload(&[1u8, 5, 9])?, Order::Ascending)?;
    assert_eq!(
        (gpu.download(&merged.slice(..2)?)?, gpu.download(&merged.slice(long + 1..)?)?),
        (vec![1, 5], vec![5, 9])
    );
    assert_eq!(gpu.sum(&merged)?, 5 * long as u64 + 15);
    Ok(())
}

fn a_large_sort_by(gpu: &Gpu) -> Result<()> {
    let keys = gpu.upload(&keys_with_ties::<u32>(1, 20_000_003))?;
    assert_bits(
        &gpu.download(&gpu.sort_by(&keys, Rising::new())?)?,
        &gpu.download(&gpu.sort(&keys, Order::Ascending)?)?,
        "sorted",
    );
    Ok(())
}
