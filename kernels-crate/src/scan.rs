//! Scans: each output is the total of the inputs up to its own position.
//!
//! One launch reads the input once and writes the output once. A block loads a tile, each thread
//! totals its own run of it, the block scans those totals, and a [look-back](collective::LookBack) finds the
//! earlier tiles. Each thread goes over its run again, and the earlier tiles are added on the way out.
//!
//! Each of those steps climbs some levels of [one binary tree](Prefix), so the size of a tile has no effect
//! on the bits.

use crate::collective::staged::{self, Arena, BLOCKS, MOST_BATCH, THREADS};
use crate::collective::{self, Combine, Monoid, Prefix, Scratch, block};
use crate::each_operator;
use crate::element::{Element, bf16, f16};
use crate::fault;
use crate::operator::{Highest, Operator, Plus};
use bytemuck::{Pod, Zeroable};
use core::marker::PhantomData;
use core::ops::Range;
use cuda_device::atomic::{DeviceAtomicU32, DeviceAtomicU64};
use cuda_device::ext::{LaunchConfig, shared};
use cuda_device::{DisjointSlice, kernel, launch_bounds, launch_contract, thread};

pub(crate) type LookBack<'a, Total> = collective::LookBack<'a, Total, THREADS>;

/// The levels of the tree over a block's threads.
const THREAD_LEVELS: usize = THREADS.ilog2() as usize;

/// Which scan to make. Each field is 0 or 1.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Mode {
    /// Whether an output leaves out the input at its own position.
    pub is_exclusive: u32,
    /// Whether the input is the output, which then has elements of the same size.
    pub is_in_place: u32,
}

impl Mode {
    #[inline(always)]
    pub(crate) fn is_in_place<T, Output>(self) -> bool {
        self.is_in_place != 0 && size_of::<T>() == size_of::<Output>()
    }
}

/// How a scan by `O` of elements of type `T` is cut into tiles.
pub struct Shape<O, T>(PhantomData<(O, T)>);

impl<O: Operator<T>, T: Element> Shape<O, T> {
    pub(crate) const ITEMS: usize = staged::items(staged::with_successor::<T, O::Output>());
    /// The elements in a tile.
    pub const TILE: usize = THREADS * Self::ITEMS;
    const TILE_BYTES: usize = Self::TILE * size_of::<T>();
    /// The totals to which a thread adds the earlier tiles at a time: as many as 16 registers hold.
    const BATCH: usize = match size_of::<O::Total>() {
        ..=4 if Self::ITEMS >= MOST_BATCH => MOST_BATCH,
        ..=8 => 8,
        _ => 2,
    };
    /// The blocks on one multiprocessor. A thread that keeps a sibling for each level needs more registers.
    pub const BLOCKS: usize = match size_of::<O::Total>() {
        ..=8 if O::IS_EXACT => BLOCKS,
        ..=4 if size_of::<T>() == 4 => BLOCKS,
        ..=8 => BLOCKS - 1,
        _ => 2,
    };

    /// The launch for `len` elements.
    pub fn config(len: usize) -> LaunchConfig {
        LaunchConfig::new(len.div_ceil(Self::TILE), THREADS)
    }

    /// The words of scratch for `len` elements.
    pub fn scratch_len(len: usize) -> usize {
        LookBack::<O::Total>::scratch_len(len.div_ceil(Self::TILE), Self::TILE_BYTES)
    }
}

/// Scans the [counted](fault::counted) elements of `input`, or in place those of `out`.
///
/// # Safety
/// The launch and the scratch are those of [`Shape`] for the length of `out`, and the scratch is a
/// [look-back's](collective::LookBack::join). Unless the scan is in place, `input` has that length.
#[kernel(each_operator!())]
#[launch_bounds(THREADS, Shape::<O, T>::BLOCKS)]
#[launch_contract(domain = 1, block = (THREADS, 1, 1))]
pub unsafe fn scan<O: Operator<T>, T: Element>(
    input: &[T],
    count: &[u64],
    status: &[DeviceAtomicU32],
    operator: O,
    mode: Mode,
    scratch: &[DeviceAtomicU64],
    out: DisjointSlice<O::Output>,
) {
    // SAFETY: the caller's.
    unsafe { scan_all(input, count, status, operator, mode, scratch, out) }
}

/// The body of [`scan`], for any operator.
///
/// # Safety
/// As for `scan`.
#[inline(always)]
pub unsafe fn scan_all<O: Operator<T>, T: Element>(
    input: &[T],
    count: &[u64],
    status: &[DeviceAtomicU32],
    operator: O,
    mode: Mode,
    scratch: &[DeviceAtomicU64],
    mut out: DisjointSlice<O::Output>,
) {
    let (items, block) = (Shape::<O, T>::ITEMS, thread::blockIdx_x() as usize);
    let len = fault::counted(out.len(), count, status);
    let tiles = len.div_ceil(Shape::<O, T>::TILE);
    if block >= tiles {
        return;
    }
    let source = staged::Source::new(input, &mut out, mode.is_in_place::<T, O::Output>(), len);
    let prefetch = || source.prefetch(items, block);
    // SAFETY: the caller gives a look-back's scratch, and a block for each tile gets here.
    let look_back = unsafe { LookBack::join(scratch, tiles, Shape::<O, T>::TILE_BYTES, prefetch) };
    // SAFETY: each tile goes to one block.
    unsafe { scan_tile(look_back, source, 0..len, operator, mode, &mut out) };
}

/// Scans the look-back's tile of `segment`.
///
/// # Safety
/// That tile is this block's alone, in the source and in `out`.
#[inline(always)]
pub(crate) unsafe fn scan_tile<O: Operator<T>, T: Element>(
    look_back: LookBack<O::Total>,
    source: staged::Source<T>,
    segment: Range<usize>,
    operator: O,
    mode: Mode,
    out: &mut DisjointSlice<O::Output>,
) {
    // SAFETY: it is the block's only arena, and the warp's range is its own, in place too.
    let mut arena = unsafe { Arena::new(Shape::<O, T>::ITEMS) };
    let (range, inputs) = (arena.range(look_back.tile(), segment.len()), arena.column::<T>());
    let range = segment.start + range.start..segment.start + range.end;
    // SAFETY: this warp alone writes the range, and only after the wait.
    unsafe { inputs.load(source.get(range.clone())) };
    staged::wait_for_loads();

    // SAFETY: nothing else uses this memory, and the whole block makes both calls on it.
    let mut shared = unsafe { Scratch::new(shared![O::Total; 32]) };
    let (monoid, batch) = (monoid(operator), Shape::<O, T>::BATCH);
    let mut run = ThreadScan::new(monoid, operator.empty(), mode);
    inputs.fold((), |(), item, element| _ = run.push(item, operator.lift(element)));
    let (earlier_threads, total) =
        block::prefix::<_, _, THREADS, THREAD_LEVELS>(&mut shared, run.total, monoid);
    look_back.publish_subtrees(total, monoid);

    let (outputs, mut run) =
        (arena.successor(inputs), ThreadScan::new(monoid, operator.empty(), mode));
    let mut in_tile = |item, element| earlier_threads.apply(run.push(item, operator.lift(element)));
    if size_of::<O::Total>() == size_of::<O::Output>() {
        // The totals fit where the outputs will go, so they are made before the wait for the earlier tiles.
        inputs.map_into(outputs, |item, element| bytemuck::cast(in_tile(item, element)));
        let earlier_tiles = look_back.earlier_tiles(shared, monoid);
        let finish = |elements: &mut [O::Output]| {
            let mut totals = [monoid.identity; MOST_BATCH];
            let totals = &mut totals[..elements.len()];
            (0..elements.len()).for_each(|i| totals[i] = bytemuck::cast(elements[i]));
            earlier_tiles.apply(totals);
            (0..elements.len()).for_each(|i| elements[i] = operator.lower(totals[i]));
        };
        // SAFETY: each tile goes to one block, and each range of it to one warp.
        unsafe { outputs.store_mapped(out, range, batch, finish) };
    } else {
        let earlier_tiles = look_back.earlier_tiles(shared, monoid);
        for turn in 0..Shape::<O, T>::ITEMS / batch {
            let (items, mut totals) =
                (turn * batch..(turn + 1) * batch, [monoid.identity; MOST_BATCH]);
            inputs.fold_some(items.clone(), (), |(), item, element| {
                totals[item % batch] = in_tile(item, element)
            });
            earlier_tiles.apply(&mut totals[..batch]);
            outputs.set_some(items, |item| operator.lower(totals[item % batch]));
        }
        // SAFETY: each tile goes to one block, and each range of it to one warp.
        unsafe { outputs.store(out, range) };
    }
}

/// The operator, as the collectives take it.
#[inline(always)]
pub(crate) fn monoid<O: Operator<T>, T>(operator: O) -> Monoid<O::Total, impl Combine<O::Total>> {
    let combine = move |earlier, later| operator.combine(earlier, later);
    Monoid { identity: operator.identity(), combine, is_exact: O::IS_EXACT }
}

/// A scan of one thread's run, which has at most 128 items.
pub(crate) struct ThreadScan<Total, F> {
    /// The total of the items so far.
    pub total: Total,
    prefix: Prefix<Total, F, 7>,
    combine: F,
    is_exclusive: bool,
}

impl<Total: Pod, F: Combine<Total>> ThreadScan<Total, F> {
    /// An exclusive scan starts from `empty`. For floats that is +0, so none of its outputs is -0.
    #[inline(always)]
    pub fn new(monoid: Monoid<Total, F>, empty: Total, mode: Mode) -> Self {
        let is_exclusive = mode.is_exclusive != 0;
        let total = if is_exclusive { empty } else { monoid.identity };
        Self { total, prefix: Prefix::new(monoid), combine: monoid.combine, is_exclusive }
    }

    /// Takes in the next item, and returns its output within the run.
    #[inline(always)]
    pub fn push(&mut self, item: usize, leaf: Total) -> Total {
        let earlier = self.total;
        let leaf = if item == 0 { (self.combine)(earlier, leaf) } else { leaf };
        self.total = self.prefix.push(item as u32, leaf);
        if self.is_exclusive { earlier } else { self.total }
    }
}
