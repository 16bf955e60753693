//! Run-length encoding. It reads no values, since the length of a run is the distance between two heads.

use super::heads::Heads;
use super::stretch::{InTile, Stretch, earlier_tiles};
use super::{Arguments, WarpHeads, tiles};
use crate::algorithms::tiling::Tiling;
use crate::collective::staged::{Arena, Source, THREADS};
use crate::element::{Element, convert};
use crate::instances;
use crate::tuning::runs::blocks;
use cuda_device::ext::{SliceMut, handle, opaque};
use cuda_device::{kernel, launch_bounds, launch_contract};

/// The tiles of [`run_lengths`], for keys of `key_size` bytes.
#[inline(always)]
pub const fn tiling(key_size: usize) -> Tiling {
    super::tiling::<u64>(key_size, key_size)
}

/// Writes the first key of each run, its length if there are `lengths`, and the number of runs.
///
/// # Safety
/// The launch and the look-back are those for the keys' [`tiles`], and that scratch is a
/// [look-back's](crate::collective::LookBack::join). The arguments are as their fields say.
#[kernel]
#[handle(instances::indices_and_widths!())]
#[launch_bounds(THREADS, blocks(size_of::<u32>()))]
#[launch_contract(domain = 1, block = (THREADS, 1, 1))]
pub unsafe fn run_lengths<I: Element, K: Element>(
    mut arguments: Arguments<K>,
    lengths: Option<SliceMut<I>>,
) {
    let Arguments { keys, count, equality, look_back, .. } = arguments;
    let (keys, tiling) = (count.trim(&keys), tiling(size_of::<K>()));
    let prefetch = |tile| Source::from(keys).prefetch(tiling.items, tile);
    // SAFETY: the launch and the scratch are those for all the keys, which have no fewer tiles.
    let Some(look_back) = (unsafe { tiling.join(&look_back, tiles(tiling, keys.len()), prefetch) })
    else {
        return;
    };

    // Load the keys, and flag the heads.
    // SAFETY: it is the block's only arena, and all lanes take the same column.
    let mut arena = unsafe { Arena::new(tiling.items) };
    let range = arena.range(look_back.tile(), keys.len());
    let column = arena.column_with_room(size_of::<u16>());
    let Heads { flags, has_end } = Heads::find(&arena, column, keys, range, equality);

    // Scan. Each element's value is 1, so a thread's tail is the number of its items from its last head on.
    let items = tiling.items as u32;
    let tail = (flags.leading_zeros() + 1 + items - 32).min(items);
    let InTile { lanes, warps } =
        InTile::scan(Stretch::new(flags.count_ones(), tail), 0, u32::wrapping_add);
    look_back.publish(warps.total.widen());
    // LLVM would put off choosing this warp's tail until it is needed, and hold those of all warps until then.
    let earlier_warps = Stretch::new(warps.before.heads, opaque(warps.before.tail));
    // SAFETY: the scan counted these flags.
    let first_keys = unsafe { column.compact(flags, lanes.before.heads) };
    let before_tile = earlier_tiles(&look_back, 0, u64::wrapping_add);
    let before_warp = before_tile.then(earlier_warps.widen(), u64::wrapping_add);
    if look_back.is_last() {
        // SAFETY: one block is the last.
        unsafe { arguments.write_runs(before_tile.heads + u64::from(warps.total.heads)) };
    }

    // Store the keys, and then reuse their memory for the positions of the heads.
    let heads =
        WarpHeads { first: before_warp.heads as usize, len: lanes.total.heads as usize, has_end };
    // SAFETY: the whole warp gets here, with the keys that it packed.
    unsafe { heads.store_keys(first_keys, &mut arguments.first_keys) };
    if let Some(mut lengths) = lengths {
        // SAFETY: the scan counted these flags, and the column has room for the positions.
        let positions = unsafe { column.list_positions(flags, lanes.before.heads) };
        // SAFETY: it is called only for the warp's heads, each of which was listed.
        let position = |i| u64::from(unsafe { positions.get(i) });
        let length =
            |i| if i == 0 { before_warp.tail + position(0) } else { position(i) - position(i - 1) };
        // SAFETY: the whole warp gets here.
        unsafe { heads.store_ended(&mut lengths, |i| convert(length(i))) };
    }
}
