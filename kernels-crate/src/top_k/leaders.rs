//! The lowest rank in each group of adjacent keys: the one read of the whole input.

use crate::collective::{self, pairwise};
use crate::each_width;
use crate::element::{Collation, Element, Native, Rank};
use crate::segments::{Cut, Segments};
use cuda_device::atomic::DeviceAtomicU32;
use cuda_device::ext::{LaunchConfig, Region, Vector, shuffle_xor_value};
use cuda_device::{DisjointSlice, kernel, launch_bounds, launch_contract, thread};

const THREADS: usize = 256;
/// The 16-byte loads that each thread has in flight.
const ROWS: usize = 8;

/// One lane's share of its warp's keys.
type Tile<K> = collective::Tile<K, 32, ROWS>;

/// More blocks keep more loads in flight. Narrow keys need the registers that a fifth block would take.
const fn min_blocks<K>() -> usize {
    if size_of::<K>() >= 4 { 5 } else { 4 }
}

/// The length of a group that leaves the least to select from, unless groups would not pay.
pub fn group_len<K: Element>(width: usize, k: usize) -> Option<usize> {
    let len = 1 << (width / k).ilog2().div_ceil(2);
    (len >= Vector::<K>::LANES.max(4)).then_some(len.min(Tile::<K>::LEN))
}

/// The launch for the rows of `cut`.
pub fn config<K: Element>(cut: Cut) -> LaunchConfig {
    LaunchConfig::covering(32 * cut.segments * cut.width.div_ceil(Tile::<K>::LEN), THREADS)
}

/// Writes a row of leaders for each row of keys. A group past the count gets the highest rank.
///
/// # Safety
/// The launch is the [`config`] of the rows, `group_len` is [one of these](group_len), and `out` has an
/// element for each group of each row.
#[kernel(each_width!())]
#[launch_bounds(THREADS, min_blocks::<K>())]
#[launch_contract(domain = 1, block = (THREADS, 1, 1))]
pub unsafe fn find_leaders<K: Element>(
    keys: &[K],
    count: &[u64],
    status: &[DeviceAtomicU32],
    cut: Cut,
    collation: Collation,
    group_len: u32,
    out: DisjointSlice<K>,
) {
    let warp = thread::blockIdx_x() as usize * (THREADS / 32) + collective::warp::number() as usize;
    let in_row = cut.width.div_ceil(Tile::<K>::LEN).max(1);
    let (row, tile) = (warp / in_row, warp % in_row);
    if row >= cut.segments {
        return;
    }
    let range = Segments::new(cut, &[], keys.len(), count, status).row(row);
    let loaded = Tile::load_striped(keys.get(range).unwrap_or(&[]), tile, collation.padding());
    let least_of =
        |row| pairwise(Vector::<K>::LANES, |lane| collation.rank(loaded.get(row, lane)), Ord::min);
    let mut least: [Rank<K>; ROWS] = core::array::from_fn(least_of);

    // A group is some lanes of one row of vectors, or all lanes of some rows.
    let (group_bits, vectors) = (group_len.trailing_zeros(), group_len / Vector::<K>::LANES as u32);
    for step in 0..ROWS.ilog2() {
        if 32 << step < vectors {
            for row in 0..ROWS {
                least[row] = least[row].min(least[row | 1 << step]);
            }
        }
    }
    let mut distance = 1;
    while distance < vectors.min(32) {
        for rank in &mut least {
            *rank = (*rank).min(shuffle_xor_value(u32::MAX, *rank, distance));
        }
        distance *= 2;
    }

    let groups = (cut.width + group_len as usize - 1) >> group_bits;
    let out = Region::from(out).skip(row * groups);
    for (row, &rank) in least.iter().enumerate() {
        let position = loaded.first() + Tile::<K>::offset(row, 0) as usize;
        if position as u32 & (group_len - 1) == 0 && position < cut.width {
            // SAFETY: one lane has the start of each group.
            unsafe { out.write(position >> group_bits, rank.to()) };
        }
    }
}
