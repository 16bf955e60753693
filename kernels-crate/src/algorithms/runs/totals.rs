//! Reduction by key: the total of each run's values.

use super::heads::Heads;
use super::stretch::{InTile, Stretch, earlier_tiles};
use super::{Arguments, WarpHeads, tiles};
use crate::algorithms::tiling::Tiling;
use crate::collective::staged::{self, Arena, Column, Source, THREADS};
use crate::element::{Element, bf16, f16};
use crate::instances;
use crate::operator::*;
use crate::tuning::runs::blocks;
use bytemuck::cast;
use cuda_device::ext::{Slice, SliceMut, handle};
use cuda_device::{kernel, launch_bounds, launch_contract};

/// The values beside the keys, and where the total of each run goes.
#[repr(C)]
pub struct Values<T, U> {
    /// A value for each key.
    pub input: Slice<T>,
    /// As long as the output for the keys.
    pub totals: SliceMut<U>,
}

/// Whether totals wait in shared memory, whose columns hold at most 8 bytes for each element.
const fn stages_totals<Total>() -> bool {
    matches!(size_of::<Total>(), 4 | 8)
}

/// The tiles of [`reduce_by_key`], for keys of `key_size` bytes.
#[inline(always)]
pub const fn tiling<A: Aggregate<T>, T>(key_size: usize) -> Tiling {
    let value_bytes = match stages_totals::<A::Total>() {
        true => staged::with_successor::<T, A::Total>(),
        false => size_of::<T>(),
    };
    super::tiling::<A::Total>(key_size + value_bytes, key_size + size_of::<T>())
}

/// Writes the first key of each run, the total of its values, and the number of runs.
///
/// # Safety
/// The launch and the look-back are those for the keys' [`tiles`], and that scratch is a
/// [look-back's](crate::collective::LookBack::join). The arguments are as their fields say.
#[kernel]
#[handle(instances::keys_and_operators!())]
#[launch_bounds(THREADS, blocks(size_of::<A::Total>()))]
#[launch_contract(domain = 1, block = (THREADS, 1, 1))]
pub unsafe fn reduce_by_key<K: Element, A: Aggregate<T>, T: Element>(
    aggregate: A,
    arguments: Arguments<K>,
    values: Values<T, A::Output>,
) {
    // SAFETY: the kernel's launch and arguments are passed on, and each thread gets here once.
    unsafe { reduce_by_key_body(aggregate, arguments, values) }
}

/// The body of [`reduce_by_key`], which the kernel of a user's operator shares.
///
/// # Safety
/// As for `reduce_by_key`. Each thread calls it once.
#[inline(always)]
pub unsafe fn reduce_by_key_body<K: Element, A: Aggregate<T>, T: Element>(
    aggregate: A,
    arguments: Arguments<K>,
    values: Values<T, A::Output>,
) {
    // A column holds only element types, so a total waits in it as the unsigned integer of its size.
    // SAFETY: the caller's launch and arguments are passed on, with the word that has a total's size if one has.
    unsafe {
        if const { size_of::<A::Total>() == 8 } {
            reduce_tile::<K, A, T, u64>(aggregate, arguments, values)
        } else {
            reduce_tile::<K, A, T, u32>(aggregate, arguments, values)
        }
    }
}

/// # Safety
/// As for [`reduce_by_key_body`]. If totals wait in shared memory, they do so as words of type `W`.
#[inline(always)]
unsafe fn reduce_tile<K: Element, A: Aggregate<T>, T: Element, W: Element>(
    aggregate: A,
    mut arguments: Arguments<K>,
    Values { input, mut totals }: Values<T, A::Output>,
) {
    let Arguments { keys, count, equality, look_back, .. } = arguments;
    let (keys, tiling) = (count.trim(&keys), tiling::<A, T>(size_of::<K>()));
    let source = Source::aliased(&input, keys.len());
    let prefetch = |tile| {
        Source::from(keys).prefetch(tiling.items, tile);
        source.prefetch(tiling.items, tile);
    };
    // SAFETY: the launch and the scratch are those for all the keys, which have no fewer tiles.
    let Some(look_back) = (unsafe { tiling.join(&look_back, tiles(tiling, keys.len()), prefetch) })
    else {
        return;
    };

    // Load the values and the keys, and flag the heads.
    // SAFETY: it is the block's only arena, and all lanes take the same columns.
    let mut arena = unsafe { Arena::new(tiling.items) };
    let range = arena.range(look_back.tile(), keys.len());
    let (values, key_column) = (arena.column(), arena.column());
    // SAFETY: nothing writes the values.
    unsafe { values.load(source.get(range.clone())) };
    let Heads { flags, has_end } = Heads::find(&arena, key_column, keys, range, equality);

    // Scan each thread's items. Each item gets the total that ends just before it, which at a head is a run's.
    let identity = aggregate.identity();
    let combine = |earlier, later| aggregate.combine(earlier, later);
    let mut run = RunningTotal { aggregate, heads: flags, total: identity };
    let total_column = stages_totals::<A::Total>().then(|| arena.successor::<T, W>(values));
    match total_column {
        Some(column) => values.map_into(column, |item, value| cast(run.push(item, value))),
        None => values.fold((), |(), item, value| _ = run.push(item, value)),
    }

    // Scan across the block, tell later tiles, and pack while the earlier ones answer.
    let InTile { lanes, warps } =
        InTile::scan(Stretch::new(flags.count_ones(), run.total), identity, combine);
    look_back.publish(warps.total.widen::<A::Total>());
    let (first_keys, run_totals) = match total_column {
        Some(column) => {
            // A lane's first head ends a run that earlier lanes began.
            if flags != 0 {
                let first = flags.trailing_zeros() as usize % tiling.items;
                column.set(first, cast(combine(lanes.before.tail, cast(column.get(first)))));
            }
            // SAFETY: the scan counted these flags.
            let (first_keys, run_totals) =
                unsafe { key_column.compact_with(column, flags, lanes.before.heads) };
            (first_keys, Some(run_totals))
        }
        // SAFETY: the scan counted these flags.
        None => (unsafe { key_column.compact(flags, lanes.before.heads) }, None),
    };
    let before_tile = earlier_tiles(&look_back, identity, combine);
    let before_warp = before_tile.then(warps.before.widen(), combine);

    let heads =
        WarpHeads { first: before_warp.heads as usize, len: lanes.total.heads as usize, has_end };
    // SAFETY: the whole warp gets here, with the keys that it packed.
    unsafe { heads.store_keys(first_keys, &mut arguments.first_keys) };
    if let Some(run_totals) = run_totals {
        // SAFETY: it is called only for the warp's heads, each of which has its total packed.
        let in_warp = |i| cast(unsafe { run_totals.get(i) });
        // A warp's first head ends a run that earlier warps began.
        let total = |i| combine(if i == 0 { before_warp.tail } else { identity }, in_warp(i));
        // SAFETY: the whole warp gets here.
        unsafe { heads.store_ended(&mut totals, |i| aggregate.lower(total(i))) };
    } else {
        let before_lane = before_warp.then(lanes.before.widen(), combine);
        // SAFETY: `before_lane` counts all heads before this lane's.
        unsafe { store_from_registers(aggregate, values, flags, before_lane, &totals) };
    }
    if look_back.is_last() {
        // SAFETY: one block is the last.
        unsafe { arguments.write_runs(before_tile.heads + u64::from(warps.total.heads)) };
    }
}

/// A segmented scan of one thread's items.
struct RunningTotal<A, Total> {
    aggregate: A,
    /// A bit for each item that is a head.
    heads: u32,
    /// The total since the last head.
    total: Total,
}

impl<A, Total: Copy> RunningTotal<A, Total> {
    /// Takes in the next item, and returns the total that ends just before it.
    #[inline(always)]
    fn push<T>(&mut self, item: usize, value: T) -> Total
    where
        A: Aggregate<T, Total = Total>,
    {
        let (earlier, value) = (self.total, self.aggregate.lift(value));
        let is_head = self.heads & 1 << item != 0;
        self.total = if is_head { value } else { self.aggregate.combine(earlier, value) };
        earlier
    }
}

/// For totals too large for shared memory: each lane scans its items again, and writes the runs that end among them.
///
/// # Safety
/// `before` is the stretch of all elements before this lane's, so that no other lane writes the same runs.
#[inline(always)]
unsafe fn store_from_registers<A: Aggregate<T>, T: Element>(
    aggregate: A,
    values: Column<T>,
    heads: u32,
    before: Stretch<u64, A::Total>,
    totals: &SliceMut<A::Output>,
) {
    let mut run = RunningTotal { aggregate, heads, total: before.tail };
    // The first head of all ends no run, and its number wraps out of range.
    values.fold((before.heads as usize).wrapping_sub(1), |number, item, value| {
        let ended = run.push(item, value);
        let is_head = heads & 1 << item != 0;
        if is_head && number < totals.len() {
            // SAFETY: the run is in bounds, and ends at a head of this lane.
            unsafe { totals.region().write(number, aggregate.lower(ended)) };
        }
        number.wrapping_add(is_head.into())
    });
}
