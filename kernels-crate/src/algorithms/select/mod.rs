//! Stable selection, or stream compaction: the elements that pass a test, or their indices, packed at the front.
//!
//! One launch reads the input once. Each thread sets a flag for each element of its run that passes, and a scan of
//! the flags tells each warp where its elements go. While the [look-back](crate::collective::LookBack) is under way,
//! the warp packs them in shared memory, so that it can store adjacent elements afterwards.

mod comparison;

pub use comparison::RankRange;

use super::tiling::{LookBack, Tiling};
use crate::array::{Count, Fault, Status};
use crate::collective::staged::{self, Arena, Column, Source, THREADS};
use crate::collective::{Scanned, Scratch, block, warp};
use crate::custom::Select;
use crate::element::{Element, convert};
use crate::instances;
use crate::tuning::select::BLOCKS;
use core::marker::PhantomData;
use core::ops::Range;
use cuda_device::atomic::DeviceAtomicU64;
use cuda_device::ext::{Slice, SliceMut, Vector, handle, shared};
use cuda_device::{kernel, launch_bounds, launch_contract, thread};

/// What [`select`] takes besides its test.
#[repr(C)]
pub struct Arguments<T, U> {
    /// The elements. They may be those of `out`.
    pub input: Slice<T>,
    /// How many of them count.
    pub count: Count,
    /// A byte for each element, where any but 0 passes it. These take the place of the test.
    pub flags: Option<Slice<u8>>,
    /// Whether to keep just the elements that do not pass.
    pub is_inverted: bool,
    /// Whether the input is the output.
    pub is_in_place: bool,
    /// Whether `kept` holds the place of the first output, and stays as it is. That is how a partition puts the
    /// rest after its first selection.
    pub appends: bool,
    /// The scratch of the look-back.
    pub look_back: Slice<DeviceAtomicU64>,
    /// Where the kept elements go, or their indices. What does not fit is dropped.
    pub out: SliceMut<U>,
    /// One element, which gets their number.
    pub kept: SliceMut<u64>,
}

/// The tiles of a selection from elements of `size` bytes. A thread's flags fit in one word.
#[inline(always)]
pub const fn tiling(size: usize) -> Tiling {
    Tiling::new::<u64>(staged::items(if size < 4 { 4 } else { size }), size)
}

/// The tiles for `len` elements. An empty input still needs one, to write the count.
#[inline(always)]
pub fn tiles(tiling: Tiling, len: usize) -> usize {
    tiling.tiles(len).max(1)
}

/// What a selection writes for an element that it keeps: [`Elements`] or [`Indices`].
pub trait Emit<T> {
    /// The type of an output.
    type Output: Element;
    /// The bytes that it packs in shared memory for each, if that is not the element itself.
    const PACKED_BYTES: usize;

    /// Packs the warp's flagged items of `column`, which holds `range`, and returns the way to output number `i`.
    ///
    /// # Safety
    /// As for [`Column::compact`]. The result is called only below the warp's number of flags.
    unsafe fn pack(
        column: Column<T>,
        range: Range<usize>,
        flags: u32,
        flagged_before: u32,
    ) -> impl Fn(usize) -> Self::Output;
}

/// The element itself.
pub enum Elements {}

impl<T: Element> Emit<T> for Elements {
    type Output = T;
    const PACKED_BYTES: usize = 0;

    #[inline(always)]
    unsafe fn pack(
        column: Column<T>,
        _: Range<usize>,
        flags: u32,
        before: u32,
    ) -> impl Fn(usize) -> T {
        // SAFETY: the kernel's launch and arguments are passed on, and each thread gets here once.
        let packed = unsafe { column.compact(flags, before) };
        // SAFETY: it is called only for the elements that were packed.
        move |i| unsafe { packed.get(i) }
    }
}

/// The element's index, as an `I`.
pub struct Indices<I>(PhantomData<I>);

impl<T: Element, I: Element> Emit<T> for Indices<I> {
    type Output = I;
    const PACKED_BYTES: usize = size_of::<u16>();

    #[inline(always)]
    unsafe fn pack(
        column: Column<T>,
        range: Range<usize>,
        flags: u32,
        before: u32,
    ) -> impl Fn(usize) -> I {
        // SAFETY: the launch and the arguments are passed on, and the column has room for the positions.
        let positions = unsafe { column.list_positions(flags, before) };
        // SAFETY: it is called only for the positions that were listed.
        move |i| convert(range.start as u64 + u64::from(unsafe { positions.get(i) }))
    }
}

/// Keeps those of the elements that count which pass `test`.
///
/// # Safety
/// The launch and the look-back are those for the input's [`tiles`], and that scratch is a
/// [look-back's](crate::collective::LookBack::join). The arguments are as their fields say.
#[kernel]
#[handle(instances::selections!())]
#[launch_bounds(THREADS, BLOCKS)]
#[launch_contract(domain = 1, block = (THREADS, 1, 1))]
pub unsafe fn select<E: Emit<T>, T: Element>(test: RankRange, arguments: Arguments<T, E::Output>) {
    // SAFETY: the kernel's launch and arguments are passed on, and each thread gets here once.
    unsafe { select_body::<E, T>(test, arguments) }
}

/// The body of [`select`], which the kernel of a user's test shares.
///
/// # Safety
/// As for `select`. Each thread calls it once.
#[inline(always)]
pub unsafe fn select_body<E: Emit<T>, T: Element>(
    test: impl Select<T>,
    mut arguments: Arguments<T, E::Output>,
) {
    let Arguments { input, count, flags, look_back, .. } = arguments;
    let tiling = tiling(size_of::<T>());
    let len = count.of(input.len());
    let source = Source::aliased(&input, len);
    let prefetch = |tile| source.prefetch(tiling.items, tile);
    // SAFETY: the launch and the scratch are those for the whole input, which has no fewer tiles.
    let Some(look_back) = (unsafe { tiling.join(&look_back, tiles(tiling, len), prefetch) }) else {
        return;
    };
    // In place, this block writes over earlier tiles, which must have been loaded by then.
    let look_back = look_back.ordering_memory(arguments.is_in_place);

    // Load the tile, and flag what passes.
    // SAFETY: it is the block's only arena, and all lanes take the same column.
    let mut arena = unsafe { Arena::new(tiling.items) };
    let range = arena.range(look_back.tile(), len);
    let elements = arena.column_with_room::<T>(E::PACKED_BYTES);
    // SAFETY: no block writes this range before this one has published its count.
    unsafe { elements.load(source.get(range.clone())) };
    let first = range.start + tiling.items * staged::lane() as usize;
    let flagged = flags.map(|flags| flags_of_bytes(&flags, first, tiling.items));
    staged::wait_for_loads();
    let passed = flagged.unwrap_or_else(|| {
        elements.fold(0, |flags, item, element| flags | u32::from(test.keeps(element)) << item)
    });
    let kept = if arguments.is_inverted { !passed } else { passed } & arena.present(&range);

    // Count the flags across the block, tell later tiles, and pack while the earlier ones answer.
    let (lanes, warps) = count_flags(kept);
    look_back.publish(warps.total.into());
    // SAFETY: the scan counted these flags, and the store below asks for no more than the warp's total.
    let output = unsafe { E::pack(elements, range, kept, lanes.before) };
    let appended_at = match arguments.appends {
        // SAFETY: `kept` has an element, and in this mode nothing writes it.
        true => unsafe { arguments.kept.region().read(0) },
        false => 0,
    };
    let tile_start = appended_at + kept_by_earlier_tiles(&look_back);

    let warp_start = tile_start as usize + warps.before as usize;
    let mut out = arguments.out.disjoint::<cuda_device::Index1D>();
    // SAFETY: the scan gives each warp a range of the output to itself.
    unsafe { staged::store_run(&mut out, warp_start, 0..lanes.total as usize, output) };
    if look_back.is_last() && !arguments.appends {
        let total = tile_start + u64::from(warps.total);
        // SAFETY: one block is the last, and `kept` has an element.
        unsafe { write_count(total, out.len(), &arguments.kept, count.status) };
    }
}

/// A bit for each of the `items` bytes from `first` on that is not 0. `items` is 16 or 32.
#[inline(always)]
fn flags_of_bytes(bytes: &[u8], first: usize, items: usize) -> u32 {
    let mut flags = 0;
    for half in 0..items / 16 {
        let vector = Vector::load_padded(bytes, first + 16 * half, 0);
        for lane in 0..16 {
            flags |= u32::from(vector.get(lane) != 0) << (16 * half + lane);
        }
    }
    flags
}

/// Scans the threads' numbers of flags: over the lanes of this warp, and over the warps of the block.
#[inline(always)]
fn count_flags(flags: u32) -> (Scanned<u32>, Scanned<u32>) {
    let lanes = warp::exclusive_scan(flags.count_ones(), 32, 0, u32::wrapping_add);
    // SAFETY: nothing else uses this memory, and the whole block gets here once.
    let mut scratch = unsafe { Scratch::new(shared![u32; 32]) };
    (lanes, block::scan_warps::<_, THREADS>(&mut scratch, lanes.total, 0, u32::wrapping_add))
}

/// Waits for the number of elements that the earlier tiles kept.
#[inline(always)]
fn kept_by_earlier_tiles(look_back: &LookBack<u64>) -> u64 {
    // SAFETY: nothing else uses this memory, and the whole block gets here once.
    let mut scratch = unsafe { Scratch::new(shared![u64; 32]) };
    look_back.prefix(&mut scratch, 0, u64::wrapping_add)
}

/// Writes the `count` of a compaction whose output has this `capacity`.
///
/// # Safety
/// One block calls it, and `slot` has an element.
#[inline(always)]
pub(crate) unsafe fn write_count(
    count: u64,
    capacity: usize,
    slot: &SliceMut<u64>,
    status: Status,
) {
    if thread::threadIdx_x() == 0 {
        // SAFETY: the element exists, and one thread of one block gets here.
        unsafe { slot.region().write(0, count) };
        if count > capacity as u64 {
            status.report(Fault::OutputTooShort);
        }
    }
}
