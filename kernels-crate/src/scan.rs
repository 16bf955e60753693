//! Scans: each output is the total of the inputs up to its own position.
//!
//! One launch reads the input once and writes the output once. A block loads a tile, each thread
//! totals its own run of it, the block scans those totals, and a [look-back](collective::LookBack) gives the total of the
//! earlier tiles. Each thread goes over its run again, and that total is added on the way out.

use crate::collective::staged::{self, Arena, BLOCKS, THREADS};
use crate::collective::{self, block};
use crate::each_operator;
use crate::element::{Element, bf16, f16};
use crate::fault;
use crate::operator::{Highest, Operator, Plus};
use bytemuck::{Pod, Zeroable};
use core::marker::PhantomData;
use core::ops::Range;
use cuda_device::atomic::{DeviceAtomicU32, DeviceAtomicU64};
use cuda_device::ext::LaunchConfig;
use cuda_device::{DisjointSlice, kernel, launch_bounds, launch_contract, thread};

pub(crate) type LookBack<'a, Total> = collective::LookBack<'a, Total, THREADS>;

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
#[launch_bounds(THREADS, BLOCKS)]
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
    let look_back =
        LookBack::join(scratch, tiles, Shape::<O, T>::TILE_BYTES, || source.prefetch(items, block));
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

    let (identity, combine) = (operator.identity(), |a, b| operator.combine(a, b));
    let total = inputs.fold(identity, |total, _, element| combine(total, operator.lift(element)));
    let threads = block::exclusive_scan::<_, THREADS>(total, identity, combine);
    look_back.publish(threads.total);
    let initial = if mode.is_exclusive != 0 { operator.empty() } else { identity };
    let before_tile = || combine(initial, look_back.prefix(identity, combine));

    // A run is added up apart from what came before it, against which a small float would be lost.
    let (outputs, mut in_run) = (arena.successor(inputs), identity);
    let mut in_tile = |element| {
        let earlier = in_run;
        in_run = combine(earlier, operator.lift(element));
        combine(threads.before, if mode.is_exclusive != 0 { earlier } else { in_run })
    };
    // SAFETY: each tile goes to one block, and each range of it to one warp.
    unsafe {
        if size_of::<O::Total>() == size_of::<O::Output>() {
            // The totals fit where the outputs will go, so they are made while the look-back waits.
            inputs.map_into(outputs, |_, element| bytemuck::cast(in_tile(element)));
            let before = before_tile();
            outputs.store_mapped(out, range, |total| {
                operator.lower(combine(before, bytemuck::cast(total)))
            });
        } else {
            let before = before_tile();
            inputs
                .map_into(outputs, |_, element| operator.lower(combine(before, in_tile(element))));
            outputs.store(out, range);
        }
    }
}
