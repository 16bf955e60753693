//! Stable merges of sorted runs, and the merge sort that is made of them.
//!
//! A merge takes two launches. The first finds where the merge path crosses the start of each tile of the
//! output. In the second, a block loads its parts of both runs, each thread merges a few outputs in shared memory, and
//! the block stores them. So each element is read once and written once.
//!
//! A merge sort [sorts each tile](sort), and then merges pairs of runs until one is left. It needs only a comparison,
//! and moves the elements once for each doubling. For numbers, a [radix sort](super::sort) is several times as fast.

mod path;
pub mod sort;
mod tile;

use crate::array::Count;
use crate::custom::Compare;
use crate::element::{Collation, Element, convert};
use crate::instances;
use crate::tuning::merge::{
    BLOCKS, MOST_ITEMS, MOST_SHARED_BYTES, SPLIT_THREADS, threads, tile_len,
};
use bytemuck::{Pod, Zeroable};
use cuda_device::ext::{Region, Slice, SliceMut, handle};
use cuda_device::{DisjointSlice, kernel, launch_bounds, launch_contract, thread};
use path::{AdjacentRuns, Steps};
use tile::Tile;

/// The order of integers, on their bits.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub struct OfIntegers(pub Collation);

/// The order of floats, on their bits.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub struct OfFloats(pub Collation);

impl<K: Element> Compare<K> for OfIntegers {
    #[inline(always)]
    fn precedes(self, a: K, b: K) -> bool {
        self.0.rank_of_integer::<K>(convert(a)) < self.0.rank_of_integer::<K>(convert(b))
    }
}

impl<K: Element> Compare<K> for OfFloats {
    #[inline(always)]
    fn precedes(self, a: K, b: K) -> bool {
        self.0.rank(a) < self.0.rank(b)
    }
}

/// The runs that one launch merges: two arrays, or each pair of adjacent runs in one array.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Runs<T> {
    /// The first array, or the only one.
    pub first: Slice<T>,
    /// How many of its elements count.
    pub first_count: Count,
    /// The second array, which is empty if there is only one.
    pub second: Slice<T>,
    /// How many of its elements count.
    pub second_count: Count,
    /// With one array, the tiles in each pair of runs, which is a power of two. With two arrays it is 0.
    pub pair_tiles: usize,
}

/// The two runs that a tile of the output is merged from.
struct Pair<T> {
    runs: [Region<T>; 2],
    /// How many of their outputs come before the tile. It is no more than they have.
    diagonal: usize,
}

impl<T: Pod> Runs<T> {
    #[inline(always)]
    fn pair_of(&self, tile: usize) -> Pair<T> {
        let tile_len = tile_len(size_of::<T>());
        let first = self.first.region().truncated(self.first_count.of(self.first.len()));
        let earlier_tiles = tile & self.pair_tiles.wrapping_sub(1);
        let runs = if self.pair_tiles == 0 {
            [first, self.second.region().truncated(self.second_count.of(self.second.len()))]
        } else {
            let (pair, run_len) =
                (first.skip((tile - earlier_tiles) * tile_len), self.pair_tiles / 2 * tile_len);
            [pair.truncated(run_len), pair.skip(run_len).truncated(run_len)]
        };
        Pair { runs, diagonal: (earlier_tiles * tile_len).min(runs[0].len() + runs[1].len()) }
    }
}

/// For each tile, how many elements of its first run come before it.
#[kernel]
#[handle(instances::orders_and_widths!())]
#[launch_bounds(SPLIT_THREADS)]
#[launch_contract(domain = 1)]
pub fn split_merge<O: Compare<K>, K: Element>(
    order: O,
    runs: Runs<K>,
    splits: DisjointSlice<usize>,
) {
    split_body(order, runs, splits)
}

/// The body of [`split_merge`], which the kernel of a user's order shares.
#[cuda_device::device]
#[inline(always)]
pub fn split_body<T: Pod>(order: impl Compare<T>, runs: Runs<T>, mut splits: DisjointSlice<usize>) {
    let Pair { runs: [first, second], diagonal } = runs.pair_of(thread::index_1d().get());
    if let Some(split) = splits.get_mut(thread::index_1d()) {
        // SAFETY: a search along a diagonal stays in both runs, and this launch writes neither.
        let is_out_of_order = |i, j| unsafe { order.precedes(second.read(j), first.read(i)) };
        *split = path::split(diagonal, [first.len(), second.len()], is_out_of_order);
    }
}

/// What [`merge`] takes besides its order and its values.
#[repr(C)]
pub struct Arguments<T> {
    /// The sorted runs.
    pub runs: Runs<T>,
    /// The result of [`split_merge`].
    pub splits: Slice<usize>,
    /// It has room for all elements of the runs' arrays.
    pub out: SliceMut<T>,
}

/// A value for each key of two arrays, which moves with its key.
#[repr(C)]
pub struct Values {
    /// The bytes of the first array's values.
    pub first: Slice<u8>,
    /// The bytes of the second array's values.
    pub second: Slice<u8>,
    /// It has room for both.
    pub out: SliceMut<u8>,
    /// The size and the alignment of a value: 1, 2, 4 or 8. It is 0 if there are no values.
    pub size: u32,
}

/// Merges two arrays of keys, and moves their values with them.
///
/// # Safety
/// The launch has a block for each tile of the output, with the threads for these keys. Its shared memory holds a tile
/// of them, and one of `u16`. The arguments are as their fields say.
#[kernel]
#[handle(instances::orders_and_widths!())]
#[launch_bounds(threads(size_of::<K>()), BLOCKS)]
#[launch_contract(domain = 1, dynamic_shared_range = (0, MOST_SHARED_BYTES))]
pub unsafe fn merge<O: Compare<K>, K: Element>(order: O, arguments: Arguments<K>, values: Values) {
    // SAFETY: the kernel's launch and arguments are passed on, and each thread gets here once.
    unsafe { merge_body(order, arguments, (values.size > 0).then_some(values)) }
}

/// The body of [`merge`], which the kernel of a user's order shares.
///
/// # Safety
/// As for `merge`. Each thread calls it once.
#[inline(always)]
pub unsafe fn merge_body<T: Pod>(
    order: impl Compare<T>,
    arguments: Arguments<T>,
    values: Option<Values>,
) {
    let (Arguments { runs, splits, out }, number) = (arguments, thread::blockIdx_x() as usize);
    let Pair { runs: [first, second], diagonal } = runs.pair_of(number);
    let left = first.len() + second.len() - diagonal;
    let len = left.min(Tile::<T>::LEN as usize);
    if len == 0 {
        return;
    }
    let starts = [splits[number], diagonal - splits[number]];
    let first_end = if len == left { first.len() } else { splits[number + 1] };
    // If the runs are not sorted, the splits may fall. The tile must still lie within both runs.
    let [first, second] = [first.skip(starts[0]), second.skip(starts[1])];
    let from_first =
        first_end.saturating_sub(starts[0]).min(len).max(len.saturating_sub(second.len()));
    let out_start = number * Tile::<T>::LEN as usize;

    // SAFETY: the launch is that for these tiles, and this block alone has these outputs. The tile is only read until
    // the first barrier of `replace`.
    unsafe {
        let tile = Tile::load(first.truncated(from_first), second.truncated(len - from_first));
        let runs =
            AdjacentRuns { tile: tile.memory, start: 0, middle: from_first as u32, end: tile.len };
        let mut run = [T::zeroed(); MOST_ITEMS];
        let steps = runs.merge(order, Tile::<T>::run_start().min(tile.len - 1), &mut run);
        tile.replace(&run);
        tile.store(out.region().skip(out_start));

        let Some(values) = values else { return };
        tile.replace(&origins(&steps));
        let mover = Mover { values, starts, from_first, out_start };
        match mover.values.size {
            1 => mover.run::<u8, T>(tile),
            2 => mover.run::<u16, T>(tile),
            4 => mover.run::<u32, T>(tile),
            _ => mover.run::<u64, T>(tile),
        }
    }
}

/// The place in the loaded tile that each of a thread's outputs came from.
#[inline(always)]
fn origins(steps: &Steps) -> [u16; MOST_ITEMS] {
    let (mut origins, [mut first, mut second]) = ([0; MOST_ITEMS], steps.starts);
    for (item, origin) in origins.iter_mut().enumerate() {
        let is_second = steps.from_second >> item & 1;
        *origin = if is_second == 1 { second } else { first } as u16;
        (first, second) = (first + 1 - is_second, second + is_second);
    }
    origins
}

/// Moves the values of one tile.
struct Mover {
    values: Values,
    /// Where the tile starts in each array.
    starts: [usize; 2],
    /// How many of its elements are the first array's.
    from_first: usize,
    out_start: usize,
}

impl Mover {
    /// # Safety
    /// A value is a `V`. The tile holds the [`origins`] of its outputs, and this block alone has those outputs.
    #[inline(always)]
    unsafe fn run<V: Pod, T: Pod>(&self, tile: Tile<T>) {
        let Values { first, second, out, .. } = &self.values;
        let [first, second] = [
            first.region().cast::<V>().skip(self.starts[0]),
            second.region().cast::<V>().skip(self.starts[1]),
        ];
        let out = out.region().cast::<V>().skip(self.out_start);
        // Four loads come before their stores, so that they are in flight together.
        let mut place = thread::threadIdx_x();
        while place < tile.len {
            let (mut values, place_of) =
                ([V::zeroed(); 4], |turn| place + turn as u32 * Tile::<T>::THREADS);
            for (turn, value) in values.iter_mut().enumerate() {
                // SAFETY: each origin is an element of one of the tile's two parts, and there is a value for each key.
                *value = unsafe {
                    let origin = usize::from(
                        tile.memory.cast::<u16>().read(place_of(turn).min(tile.len - 1) as usize),
                    );
                    if origin < self.from_first {
                        first.read(origin)
                    } else {
                        second.read(origin - self.from_first)
                    }
                };
            }
            for (turn, &value) in values.iter().enumerate() {
                if place_of(turn) < tile.len {
                    // SAFETY: the place is one of the tile's outputs, and this thread's.
                    unsafe { out.write(place_of(turn) as usize, value) };
                }
            }
            place += 4 * Tile::<T>::THREADS;
        }
    }
}
