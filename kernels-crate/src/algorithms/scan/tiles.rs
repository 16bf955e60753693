//! A scan of long segments, a block to a tile, in one launch.
//!
//! A block loads its tile into shared memory, each thread totals its own run of it, and the block scans those
//! totals. A [look-back](crate::collective::LookBack) finds the total of the segment's earlier tiles (Merrill and
//! Garland, 2016). Each thread then goes over its run again, and the earlier tiles are added on the way out.

use super::{Arguments, ThreadScan, limits, small_tiling, tiling};
use crate::algorithms::schedule::{Limits, Schedule};
use crate::algorithms::tiling::{LookBack, Tiling};
use crate::array::Shape;
use crate::collective::staged::{self, Arena, MOST_BATCH, Source, THREADS};
use crate::collective::{Scratch, block};
use crate::element::{Element, bf16, f16};
use crate::instances;
use crate::operator::*;
use crate::tuning::scan::{
    SEGMENT_ENTRY_BYTES, SMALL_TILE_BLOCKS, batch_len, run_len, tile_blocks,
};
use core::ops::Range;
use cuda_device::atomic::DeviceAtomicU64;
use cuda_device::ext::{LaunchConfig, handle, shared};
use cuda_device::{DisjointSlice, kernel, launch_bounds, launch_contract};

/// The levels of the tree over a block's threads.
const THREAD_LEVELS: usize = THREADS.ilog2() as usize;
/// Each segment of several tiles has a look-back of its own, which takes at most this many entries for each whole tile. One over
/// `n` tiles takes `n + n / 16 + 14`, so the worst case is a segment of one whole tile and a little: 16 entries.
const ENTRIES_PER_TILE: usize = 17;

/// The launch of [`scan_tiles`], and the words of its look-back.
pub fn config(tiling: Tiling, shape: Shape, limits: Limits) -> (LaunchConfig, usize) {
    let tiles = limits.most_tiles(shape, tiling.tile_len());
    let entries =
        if shape.is_flat() { 0 } else { shape.len / tiling.tile_len() * ENTRIES_PER_TILE };
    (Tiling::config(tiles), spaced(tiling, shape).look_back_len(entries.max(tiles)))
}

#[inline(always)]
fn spaced(tiling: Tiling, shape: Shape) -> Tiling {
    if shape.is_flat() { tiling } else { tiling.spaced_for(SEGMENT_ENTRY_BYTES) }
}

/// [`scan_tiles`] of a flat array. Knowing the layout, the compiler folds away all that only segments need.
///
/// # Safety
/// As for `scan_tiles`, and the layout is flat.
#[kernel]
#[handle(instances::operators!())]
#[launch_bounds(THREADS, tile_blocks(size_of::<T>(), size_of::<A::Total>(), A::IS_EXACT))]
#[launch_contract(domain = 1, block = (THREADS, 1, 1))]
pub unsafe fn scan_flat<A: Aggregate<T>, T: Element>(
    aggregate: A,
    arguments: Arguments<T, A::Output>,
    look_back: &[DeviceAtomicU64],
) {
    // SAFETY: the layout is flat, so it stays the same. Each thread gets here once.
    unsafe { scan_tiles_body::<A, T, false>(aggregate, arguments.known_flat(), look_back) }
}

/// Scans each segment that is not [short](limits), or a flat array of any length.
///
/// # Safety
/// The launch and the length of `look_back` are the [`config`] of the layout, and that scratch is a
/// [look-back's](crate::collective::LookBack::join). The arguments are as their fields say.
#[kernel]
#[handle(instances::operators!())]
#[launch_bounds(THREADS, tile_blocks(size_of::<T>(), size_of::<A::Total>(), A::IS_EXACT))]
#[launch_contract(domain = 1, block = (THREADS, 1, 1))]
pub unsafe fn scan_tiles<A: Aggregate<T>, T: Element>(
    aggregate: A,
    arguments: Arguments<T, A::Output>,
    look_back: &[DeviceAtomicU64],
) {
    // SAFETY: the kernel's launch and arguments are passed on, and each thread gets here once.
    unsafe { scan_tiles_body::<A, T, false>(aggregate, arguments, look_back) }
}

/// [`scan_flat`] in [small tiles](small_tiling).
///
/// # Safety
/// As for `scan_flat`.
#[kernel]
#[handle(instances::operators!())]
#[launch_bounds(THREADS, SMALL_TILE_BLOCKS)]
#[launch_contract(domain = 1, block = (THREADS, 1, 1))]
pub unsafe fn scan_small_flat<A: Aggregate<T>, T: Element>(
    aggregate: A,
    arguments: Arguments<T, A::Output>,
    look_back: &[DeviceAtomicU64],
) {
    // SAFETY: the layout is flat, so it stays the same. Each thread gets here once.
    unsafe { scan_tiles_body::<A, T, true>(aggregate, arguments.known_flat(), look_back) }
}

/// Scans each row in [small tiles](small_tiling), however short it is.
///
/// # Safety
/// As for [`scan_tiles`], and the layout has rows.
#[kernel]
#[handle(instances::operators!())]
#[launch_bounds(THREADS, SMALL_TILE_BLOCKS)]
#[launch_contract(domain = 1, block = (THREADS, 1, 1))]
pub unsafe fn scan_small_rows<A: Aggregate<T>, T: Element>(
    aggregate: A,
    arguments: Arguments<T, A::Output>,
    look_back: &[DeviceAtomicU64],
) {
    // SAFETY: the layout has no offsets, so it stays the same. Each thread gets here once.
    unsafe { scan_tiles_body::<A, T, true>(aggregate, arguments.known_rows(), look_back) }
}

/// The body of these kernels, which those of a user's operator share. The CPU compiles it once for each size of tile.
///
/// # Safety
/// As for [`scan_tiles`]. Each thread calls it once.
#[cfg_attr(target_arch = "nvptx64", inline(always))]
#[cfg_attr(not(target_arch = "nvptx64"), inline(never))]
pub unsafe fn scan_tiles_body<A: Aggregate<T>, T: Element, const IS_SMALL: bool>(
    aggregate: A,
    Arguments { input, mut out, layout, lists, is_exclusive, .. }: Arguments<T, A::Output>,
    look_back: &[DeviceAtomicU64],
) {
    let tiling =
        spaced(if IS_SMALL { small_tiling::<A, T>() } else { tiling::<A, T>() }, layout.shape);
    let tile_bits = tiling.tile_len().ilog2();
    let limits = limits(tiling, layout.shape, run_len(size_of::<T>(), size_of::<A::Output>()));
    let schedule = Schedule::new(layout, limits, lists);
    let prefetch =
        |tile| Source::aliased(&input, schedule.segments.shape.len).prefetch(tiling.items, tile);
    // SAFETY: the launch has a block for the most tiles that there can be, and the scratch is theirs.
    let Some(look_back) = (unsafe { tiling.join(look_back, schedule.tiles(tile_bits), prefetch) })
    else {
        return;
    };

    let (number, tile) = schedule.locate(tile_bits, look_back.tile());
    let segment = schedule.segments.range(number);
    let tiles = tiling.tiles(segment.len());
    if !IS_SMALL && segment.len() <= limits.short && !layout.shape.is_flat() {
        // A count has cut this row down to a short one.
        return;
    }
    let first_entry = (segment.start >> tile_bits) * ENTRIES_PER_TILE;
    // SAFETY: a segment's tiles have adjacent tickets. Segments are disjoint, and so are the entries of those that use any.
    let look_back = unsafe { look_back.within(first_entry, tile, tiles) };
    let source = Source::aliased(&input, input.len());
    let route = Route { from: schedule.segments.source(number, segment.start), to: segment };
    // SAFETY: each ticket goes to one block, and so does its tile.
    unsafe {
        scan_tile(
            aggregate,
            tiling.items,
            look_back,
            source,
            route,
            is_exclusive,
            &mut out.disjoint(),
        )
    };
}

/// Where a segment starts in the input, and its positions in the output.
struct Route {
    from: usize,
    to: Range<usize>,
}

/// Scans the look-back's tile of a segment. Each thread has a constant number of `items`.
///
/// # Safety
/// That tile is this block's alone, in the source and in `out`. The whole block calls it, once.
#[inline(always)]
unsafe fn scan_tile<A: Aggregate<T>, T: Element>(
    aggregate: A,
    items: usize,
    look_back: LookBack<A::Total>,
    source: Source<T>,
    Route { from, to }: Route,
    is_exclusive: bool,
    out: &mut DisjointSlice<A::Output>,
) {
    let monoid = monoid(aggregate);
    let new_run = || ThreadScan::new(monoid, aggregate.empty(), is_exclusive);

    // Load: each warp copies its range of the tile to shared memory.
    // SAFETY: it is the block's only arena, and all lanes take the same columns.
    let mut arena = unsafe { Arena::new(items) };
    let in_segment = arena.range(look_back.tile(), to.len());
    let range = to.start + in_segment.start..to.start + in_segment.end;
    let inputs = arena.column::<T>();
    // SAFETY: only this warp writes the range, and only after the wait.
    unsafe { inputs.load(source.get(from + in_segment.start..from + in_segment.end)) };
    staged::wait_for_loads();

    // Upsweep: total each thread's run, scan those totals across the block, and tell later tiles the sum.
    // SAFETY: nothing else uses this memory, and the whole block makes both calls on it.
    let mut scratch = unsafe { Scratch::new(shared![A::Total; 32]) };
    let mut run = new_run();
    inputs.fold((), |(), item, element| _ = run.push(item, aggregate.lift(element)));
    let (earlier_threads, total) =
        block::prefix::<_, _, THREADS, THREAD_LEVELS>(&mut scratch, run.total, monoid);
    look_back.publish_subtrees(total, monoid);

    // Downsweep: scan each run again, add the earlier threads and then the earlier tiles, and store.
    let (outputs, mut run) = (arena.successor(inputs), new_run());
    let mut in_tile =
        |item, element| earlier_threads.apply(run.push(item, aggregate.lift(element)));
    let batch = batch_len(items, size_of::<A::Total>()).min(items);
    if size_of::<A::Total>() == size_of::<A::Output>() {
        // The totals fit where the outputs will go, so they are made before the wait for the earlier tiles.
        inputs.map_into(outputs, |item, element| bytemuck::cast(in_tile(item, element)));
        let earlier_tiles = look_back.earlier_tiles(scratch, monoid);
        let finish = |elements: &mut [A::Output]| {
            let mut totals = [monoid.identity; MOST_BATCH];
            let totals = &mut totals[..elements.len()];
            (0..elements.len()).for_each(|i| totals[i] = bytemuck::cast(elements[i]));
            earlier_tiles.apply(totals);
            (0..elements.len()).for_each(|i| elements[i] = aggregate.lower(totals[i]));
        };
        // SAFETY: the tile is this block's, and each range of it is one warp's.
        unsafe { outputs.store_mapped(out, range, batch, finish) };
    } else {
        let earlier_tiles = look_back.earlier_tiles(scratch, monoid);
        for turn in 0..items / batch {
            let items = turn * batch..(turn + 1) * batch;
            let mut totals = [monoid.identity; MOST_BATCH];
            inputs.fold_some(items.clone(), (), |(), item, element| {
                totals[item % batch] = in_tile(item, element)
            });
            earlier_tiles.apply(&mut totals[..batch]);
            outputs.set_some(items, |item| aggregate.lower(totals[item % batch]));
        }
        // SAFETY: the tile is this block's, and each range of it is one warp's.
        unsafe { outputs.store(out, range) };
    }
}
