//! Sums and scans of ragged segments, in the layouts that test how those are shared out.

use crate::primitives::sorts::{offsets, ranges, upload_offsets};
use crate::support::*;
use warpwright::{Segments, op};
use warpwright_kernels::algorithms::scan::tiling;
use warpwright_kernels::operator::Plus;

pub fn register(suite: &mut Suite) {
    on_both!(suite:
        segments_around_the_edges_of_tiles,
        random_lengths_at_each_scale,
        a_crowd_of_empty_segments,
        tiles_outside_all_segments,
        two_levels_of_tiles,
    );
    on_cpu!(suite: tiles_in_any_order);
}

const TILE: usize = tiling::<Plus<f32>, f32>().tile_len();

/// Checks the sums and both scans, of floats against the tree and of integers against a loop. The array has a `tail`
/// beyond the last segment, which a scan in place must leave alone, as it must the head.
fn check<B: Backend>(device: &Device<B>, offsets: &[usize], tail: usize) -> Result<()> {
    let (len, on_device) =
        (offsets[offsets.len() - 1] + tail, upload_offsets::<u32, B>(device, offsets)?);
    let (how, case) = (op::Sum.within(Segments::new(&on_device)), (offsets.len(), len));

    let floats = numbers::<f32>(len as u64, len);
    let sums: Vec<_> = ranges(offsets).map(|range| tree_sum(&floats[range])).collect();
    assert_bits(&device.download(&device.reduce(&device.upload(&floats)?, how)?)?, &sums, case);
    let (mut inclusive, mut exclusive) = (floats.clone(), floats.clone());
    for range in ranges(offsets).filter(|range| !range.is_empty()) {
        let scanned = tree_scan(&floats[range.clone()]);
        exclusive[range.start] = 0.0;
        exclusive[range.start + 1..range.end].copy_from_slice(&scanned[..range.len() - 1]);
        inclusive[range].copy_from_slice(&scanned);
    }
    let [mut first, mut second] = [device.upload(&floats)?, device.upload(&floats)?];
    device.inclusive_scan_in_place(&mut first, how)?;
    assert_bits(&device.download(&first)?, &inclusive, case);
    device.exclusive_scan_in_place(&mut second, how)?;
    assert_bits(&device.download(&second)?, &exclusive, case);

    let mut integers = numbers::<u64>(len as u64, len);
    let mut found = device.upload(&integers)?;
    device.inclusive_scan_in_place(&mut found, how)?;
    for position in ranges(offsets).flat_map(|range| range.skip(1)) {
        integers[position] = integers[position].wrapping_add(integers[position - 1]);
    }
    assert_bits(&device.download(&found)?, &integers, case);
    Ok(())
}

fn segments_around_the_edges_of_tiles<B: Backend>(device: &Device<B>) -> Result<()> {
    for start in thinned_to(2, [0, 1, TILE - 1, TILE, TILE + 15]) {
        let lengths =
            [TILE, TILE + 1, 0, TILE - 1, 2 * TILE, 1, 3 * TILE + 17, 16, 15, 17, 2 * TILE + 1];
        check(device, &offsets(start, lengths), start % 2)?;
    }
    Ok(())
}

/// A sum gives each segment a block, unless they are as many as the shortest are.
fn random_lengths_at_each_scale<B: Backend>(device: &Device<B>) -> Result<()> {
    for longest in thinned_to(2, [3, 20, 70, 600, 6000]) {
        let mut random = Random(longest as u64);
        let lengths: Vec<_> = (0..40_000 / longest).map(|_| random.below(longest)).collect();
        check(device, &offsets(5, lengths), 3)?;
    }
    Ok(())
}

fn a_crowd_of_empty_segments<B: Backend>(device: &Device<B>) -> Result<()> {
    let crowd = vec![0; 20_000];
    for (before, after) in thinned_to(1, [(TILE + 9, 3 * TILE), (TILE - 7, 5), (2, TILE - 12)]) {
        check(device, &offsets(0, [&[before, 7], &crowd[..], &[3, after, 0]].concat()), 0)?;
    }
    check(device, &offsets(40, crowd), 40)
}

fn tiles_outside_all_segments<B: Backend>(device: &Device<B>) -> Result<()> {
    for segments in [2, 2000] {
        check(device, &offsets(2 * TILE + 5, [0, 3].repeat(segments)), 3 * TILE)?;
    }
    Ok(())
}

/// A look-back's tree has 32 tiles to a node. The sums of so long an array are cut into parts.
fn two_levels_of_tiles<B: Backend>(device: &Device<B>) -> Result<()> {
    check(device, &offsets(3, [100, 33 * TILE + 5, 32 * TILE, 2 * TILE]), 0)
}

fn tiles_in_any_order(_: &Cpu) -> Result<()> {
    (0..3).try_for_each(|seed| two_levels_of_tiles(&seeded(seed)))
}
