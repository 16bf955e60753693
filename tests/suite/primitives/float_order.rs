//! Every form of a float sum or scan adds in the one tree.

use crate::primitives::sorts::{offsets, ranges, upload_offsets};
use crate::support::*;
use warpwright::{Float, Rows, Segments, op};
use warpwright_lessons::operators::Add;

pub fn register(suite: &mut Suite) {
    on_each_type!(suite, each_float: every_form_keeps_to_the_tree, a_scan_never_falls);
    on_both!(suite: a_users_sum_keeps_to_the_tree, each_output_is_the_sum_so_far, three_levels_of_tiles);
}

/// Lengths for part of a vector, some lanes, a warp, a warp's many loads, and some tiles of a block.
fn lengths<T>() -> Vec<usize> {
    thinned_to(2, [1, 3, 37, 700, 3001, 7 * (32 << 10) / size_of::<T>() - 5])
}

fn every_form_keeps_to_the_tree<T, B: Backend>(device: &Device<B>) -> Result<()>
where
    T: Sample<Sum: Sample> + Float,
{
    for len in lengths::<T>() {
        let data = numbers::<T>(len as u64, len);
        let wide = converted::<T, T::Sum>(&data);
        let (sum, scan) = ([tree_sum(&wide)], tree_scan(&wide));
        let there = device.upload(&data)?;
        assert_bits(&[device.sum(&there)?], &sum, ("flat", len));
        assert_bits(&[device.pipeline().with_budget(1 << 18).sum(&data)?], &sum, ("streamed", len));
        assert_bits(&device.download(&device.inclusive_scan(&there, op::WideSum)?)?, &scan, len);
        let narrow = converted::<_, T>(&scan);
        assert_bits(&device.download(&device.inclusive_scan(&there, op::Sum)?)?, &narrow, len);
        let exclusive = device.download(&device.exclusive_scan(&there, op::Sum)?)?;
        assert_bits(&exclusive[1..], &narrow[..len - 1], ("exclusive", len));

        // The same elements as the second of two rows, and as a segment at an odd place.
        let (twice, bounds) =
            (device.upload(&data.repeat(2))?, device.upload(&[1, len as u32, 2 * len as u32])?);
        for segments in [Rows::new(2, len).into(), Segments::new(&bounds)] {
            let sums = device.reduce(&twice, op::WideSum.within(segments))?;
            assert_bits(&device.download(&sums)?[1..], &sum, ("within", len));
            let scans = device.inclusive_scan(&twice, op::WideSum.within(segments))?;
            assert_bits(&device.download(&scans)?[len..], &scan, ("within", len));
            let scans = device.exclusive_scan(&twice, op::Sum.within(segments))?;
            assert_bits(&device.download(&scans)?[len..], &exclusive, ("exclusive within", len));
        }
    }
    Ok(())
}

fn a_users_sum_keeps_to_the_tree<B: Backend>(device: &Device<B>) -> Result<()> {
    for len in lengths::<f32>() {
        let data = numbers::<f32>(1, len + 1);
        let (there, data) = (device.upload(&data)?, &data[1..]);
        let there = there.slice(1..)?;
        assert_bits(&[device.reduce_with(&there, Add)?], &[tree_sum(data)], len);
        assert_bits(
            &device.download(&device.inclusive_scan_with(&there, Add)?)?,
            &tree_scan(data),
            len,
        );
    }
    Ok(())
}

fn each_output_is_the_sum_so_far<B: Backend>(device: &Device<B>) -> Result<()> {
    let there = device.upload(&numbers::<f32>(2, 100_000))?;
    let scan = device.download(&device.inclusive_scan(&there, op::Sum)?)?;
    for len in thinned_to(2, [1, 7, 8191, 8193, 57_351, 100_000]) {
        assert_bits(&scan[len - 1..len], &[device.sum(&there.slice(..len)?)?], len);
    }
    Ok(())
}

fn three_levels_of_tiles<B: Backend>(device: &Device<B>) -> Result<()> {
    let tiles = if is_sanitized() { 35 } else { 1024 + 3 * 32 + 3 };
    let data = numbers::<f64>(3, tiles * 4096 + 5);
    let scan = device.download(&device.inclusive_scan(&device.upload(&data)?, op::Sum)?)?;
    // Each tile has its own path through the levels. The tiles' own sums are the leaves above them.
    let tile_sums: Vec<_> = data.chunks(4096).map(tree_sum).collect();
    let ends: Vec<_> = scan.chunks(4096).map(|tile| tile[tile.len() - 1]).collect();
    assert_bits(&ends, &tree_scan(&tile_sums), tiles);
    Ok(())
}

#[track_caller]
fn assert_never_falls<T: Sample>(data: &[T], sums: &[T]) {
    for i in 1..data.len() {
        let holds =
            if data[i] == T::zeroed() { sums[i] == sums[i - 1] } else { sums[i] >= sums[i - 1] };
        assert!(holds, "{:?} and {:?} give {:?}, at {i}", sums[i - 1], data[i], sums[i]);
    }
}

fn a_scan_never_falls<T: Sample + Float, B: Backend>(device: &Device<B>) -> Result<()> {
    let sparse: Vec<_> = (0..20_000).map(|i| T::of(if i % 100 == 0 { 0.1 } else { 0.0 })).collect();
    // Half are zeros, and the rest have every size from 2^-24 to 1.
    let mut random = Random(4);
    let mut weight = || {
        (random.below(2) * random.below(1 << 20)) as f64 / (1u64 << (20 + random.below(24))) as f64
    };
    let uneven: Vec<_> = (0..140_000).map(|_| T::of(weight())).collect();
    for data in thinned_to(1, [uneven, sparse]) {
        let there = device.upload(&data)?;
        assert_never_falls(&data, &device.download(&device.inclusive_scan(&there, op::Sum)?)?);
        let exclusive = device.download(&device.exclusive_scan(&there, op::Sum)?)?;
        assert_never_falls(&data[..data.len() - 1], &exclusive[1..]);

        for width in [10, 2500, data.len() / 2] {
            let rows = Rows::new(data.len() / width, width);
            let sums = device.download(&device.inclusive_scan(&there, op::Sum.within(rows))?)?;
            data.chunks(width)
                .zip(sums.chunks(width))
                .for_each(|(row, sums)| assert_never_falls(row, sums));
        }
        let bounds = offsets(3, [5, 900, 0, data.len() - 1000]);
        let on_device = upload_offsets::<u32, B>(device, &bounds)?;
        let sums = device
            .download(&device.inclusive_scan(&there, op::Sum.within(Segments::new(&on_device)))?)?;
        ranges(&bounds).for_each(|range| assert_never_falls(&data[range.clone()], &sums[range]));
    }
    Ok(())
}
