//! Stable selection: the elements that pass a test, or their indices, packed at the front.
//!
//! One launch reads the input once. Each thread sets a flag for each element of its run that passes,
//! and a scan of the counts tells each warp where its elements go. While the [look-back](collective::LookBack) is under
//! way, the warp packs them in shared memory, so that it can store adjacent elements afterwards.

use crate::collective::staged::{self, Arena, BLOCKS, Column, Source, THREADS};
use crate::collective::{self, Scratch, block, warp};
use crate::each_width;
use crate::element::{Element, Kind, Native, Rank, Ranking, convert};
use crate::fault::{self, Fault, Status};
use bytemuck::{Pod, Zeroable};
use core::marker::PhantomData;
use cuda_device::atomic::{DeviceAtomicU32, DeviceAtomicU64};
use cuda_device::ext::{LaunchConfig, Vector, shared};
use cuda_device::{DisjointSlice, kernel, launch_bounds, launch_contract, thread};

type LookBack<'a> = collective::LookBack<'a, u64, THREADS>;

/// A comparison with a value, as a range of ranks. So all comparisons of all types of one size are
/// the same three instructions.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Test {
    /// It starts at the first element in the range.
    ranking: Ranking,
    last: u64,
    /// All ones if the elements outside the range pass, and otherwise 0.
    inversion: u64,
}

impl Test {
    /// Passes the elements from `least` to `greatest`, as `least <= x && x <= greatest` does.
    pub fn between<T: Element>(least: T, greatest: T) -> Self {
        if least.partial_cmp(&greatest).is_none_or(|order| order.is_gt()) {
            return Self { ranking: Zeroable::zeroed(), last: u64::MAX, inversion: u64::MAX };
        }
        // Both zeros are equal to either.
        let widened = |end: T, zero: f32| {
            if T::KIND == Kind::Float && end == T::zeroed() { convert(zero) } else { end }
        };
        let ranking = Ranking::toward::<T>(true).starting_at(widened(least, -0.0));
        Self { ranking, last: ranking.rank(widened(greatest, 0.0)).to(), inversion: 0 }
    }

    /// Passes the elements beyond `value`: those greater than it if `upward`, and else those less.
    pub fn beyond<T: Element>(value: T, upward: bool) -> Self {
        let (ranking, end) =
            (Ranking::toward::<T>(upward), if upward { T::HIGHEST } else { T::LOWEST });
        let step = 1u64 << (8 * (size_of::<Rank<T>>() - size_of::<T>()));
        let next = |value: T| {
            ranking.element::<T>(convert(ranking.rank(value).to::<u64>().wrapping_add(step)))
        };
        let first = if next(value) == value { next(next(value)) } else { next(value) };
        match value.partial_cmp(&end) {
            Some(order) if order.is_ne() && upward => Self::between(first, end),
            Some(order) if order.is_ne() => Self::between(end, first),
            _ => Self::between(T::HIGHEST, T::LOWEST),
        }
    }

    /// Passes just the elements that this one does not.
    pub fn inverted(self) -> Self {
        Self { inversion: !self.inversion, ..self }
    }

    /// A bit for each of this lane's items that passes.
    #[inline(always)]
    fn flags<B: Element>(self, column: Column<B>) -> u32 {
        column.fold(self.inversion as u32, |flags, item, element| flags ^ self.bit(item, element))
    }

    /// A bit for each of the `items` bytes from `first` on that passes. `items` is 16 or 32.
    #[inline(always)]
    fn flags_of_bytes(self, bytes: &[u8], first: usize, items: usize) -> u32 {
        let mut flags = self.inversion as u32;
        for half in 0..items / 16 {
            let vector = Vector::load_padded(bytes, first + 16 * half, 0);
            flags = (0..16)
                .fold(flags, |flags, lane| flags ^ self.bit(16 * half + lane, vector.get(lane)));
        }
        flags
    }

    #[inline(always)]
    fn bit<B: Element>(self, item: usize, element: B) -> u32 {
        u32::from(self.ranking.rank(element) <= convert(self.last)) << item
    }
}

/// Where a [`select`] reads and writes. Each field is 0 or 1.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Mode {
    /// Whether the test is for a byte of `flags`, and not for the element itself.
    pub has_flags: u32,
    /// Whether the input is the output.
    pub is_in_place: u32,
    /// Whether `kept` holds the place of the first output, and stays as it is. A partition puts the
    /// rest after the first selection that way.
    pub appends: u32,
}

/// How a selection from elements of type `B` is cut into tiles.
pub struct Shape<B>(PhantomData<B>);

impl<B: Element> Shape<B> {
    /// A thread's flags are one word.
    const ITEMS: usize = staged::items(if size_of::<B>() < 4 { 4 } else { size_of::<B>() });
    /// The elements in a tile.
    pub const TILE: usize = THREADS * Self::ITEMS;
    const TILE_BYTES: usize = Self::TILE * size_of::<B>();

    /// The launch for `len` elements.
    pub fn config(len: usize) -> LaunchConfig {
        LaunchConfig::new(Self::tiles(len), THREADS)
    }

    /// The words of scratch for `len` elements.
    pub fn scratch_len(len: usize) -> usize {
        LookBack::scratch_len(Self::tiles(len), Self::TILE_BYTES)
    }

    /// An empty input still needs a block, to write the count.
    #[inline(always)]
    fn tiles(len: usize) -> usize {
        len.div_ceil(Self::TILE).max(1)
    }

    /// This block's place in the look-back, unless `len` elements need fewer blocks.
    ///
    /// # Safety
    /// As for [`LookBack::join`].
    #[inline(always)]
    unsafe fn join<'a>(
        scratch: &'a [DeviceAtomicU64],
        source: Source<B>,
        len: usize,
    ) -> Option<LookBack<'a>> {
        let (block, tiles) = (thread::blockIdx_x() as usize, Self::tiles(len));
        let prefetch = || source.prefetch(Self::ITEMS, block);
        // SAFETY: the caller's.
        (block < tiles)
            .then(|| unsafe { LookBack::join(scratch, tiles, Self::TILE_BYTES, prefetch) })
    }
}

/// Keeps the [counted](fault::counted) elements that pass `test`, and writes their number to `kept`.
///
/// # Safety
/// The launch and the scratch are those of [`Shape`] for the input's length, and the scratch is a
/// [look-back's](collective::LookBack::join).
#[kernel(each_width!())]
#[launch_bounds(THREADS, BLOCKS)]
#[launch_contract(domain = 1, block = (THREADS, 1, 1), requires = (kept.len() == 1))]
pub unsafe fn select<B: Element>(
    input: &[B],
    flags: &[u8],
    count: &[u64],
    status: &[DeviceAtomicU32],
    test: Test,
    mode: Mode,
    scratch: &[DeviceAtomicU64],
    mut out: DisjointSlice<B>,
    mut kept: DisjointSlice<u64>,
) {
    let (items, is_in_place) = (Shape::<B>::ITEMS, mode.is_in_place != 0);
    let len = fault::counted(if is_in_place { out.len() } else { input.len() }, count, status);
    let source = Source::new(input, &mut out, is_in_place, len);
    // SAFETY: the caller gives a look-back's scratch.
    let Some(look_back) = (unsafe { Shape::join(scratch, source, len) }) else { return };
    // In place, this block writes over earlier tiles, which must have been loaded by then.
    let look_back = look_back.ordering_memory(is_in_place);

    // SAFETY: it is the block's only arena.
    let mut arena = unsafe { Arena::new(items) };
    let (range, elements) = (arena.range(look_back.tile(), len), arena.column::<B>());
    // SAFETY: no block writes this range before this one has published its count.
    unsafe { elements.load(source.get(range.clone())) };
    let passed = if mode.has_flags != 0 {
        let passed =
            test.flags_of_bytes(flags, range.start + items * staged::lane() as usize, items);
        staged::wait_for_loads();
        passed
    } else {
        staged::wait_for_loads();
        test.flags(elements)
    };
    let passed = passed & arena.present(&range);

    let counts = Counts::publish(passed, &look_back);
    // SAFETY: the scan counted these flags.
    let packed = unsafe { elements.compact(passed, counts.before_lane) };
    // SAFETY: in this mode nothing writes it.
    let offset = if mode.appends != 0 { unsafe { kept.read_only(0..1)[0] } } else { 0 };
    let prefix = offset + kept_earlier(&look_back);
    // SAFETY: the scan gives each warp a range of its own, and the warp packed that many.
    unsafe {
        staged::store_run(&mut out, counts.start(prefix), 0..counts.in_warp, |i| packed.get(i))
    };
    if mode.appends == 0 && look_back.is_last() {
        // SAFETY: one block is the last.
        unsafe { write_count(prefix + counts.in_tile, out.len(), &mut kept, status) };
    }
}

/// The body of a kernel like [`select`], with any function as its test.
///
/// # Safety
/// As for `select`.
#[inline(always)]
pub unsafe fn select_where<T: Element>(
    keeps: impl Fn(T) -> bool,
    input: &[T],
    count: &[u64],
    status: &Status,
    scratch: &[DeviceAtomicU64],
    mut out: DisjointSlice<T>,
    mut kept: DisjointSlice<u64>,
) {
    let input = &input[..fault::counted(input.len(), count, status)];
    // SAFETY: the caller gives a look-back's scratch.
    let Some(look_back) = (unsafe { Shape::join(scratch, Source::from(input), input.len()) })
    else {
        return;
    };

    // SAFETY: it is the block's only arena, and nothing writes the input. The scan counts the flags that
    // are packed, and gives each warp a range of its own. One block is the last.
    unsafe {
        let mut arena = Arena::new(Shape::<T>::ITEMS);
        let (range, elements) = (arena.range(look_back.tile(), input.len()), arena.column::<T>());
        elements.load(Source::from(input).get(range.clone()));
        staged::wait_for_loads();
        let passed = elements
            .fold(0, |flags, item, element| flags | u32::from(keeps(element)) << item)
            & arena.present(&range);

        let counts = Counts::publish(passed, &look_back);
        let packed = elements.compact(passed, counts.before_lane);
        let prefix = kept_earlier(&look_back);
        staged::store_run(&mut out, counts.start(prefix), 0..counts.in_warp, |i| packed.get(i));
        if look_back.is_last() {
            write_count(prefix + counts.in_tile, out.len(), &mut kept, status);
        }
    }
}

macro_rules! each_width_and_index {
    ($each:ident) => {
        each_width!($each, u32);
        each_width!($each, u64);
    };
}
pub(crate) use each_width_and_index;

/// Lists the indices of the [counted](fault::counted) elements that pass `test`, and writes their
/// number to `kept`.
///
/// # Safety
/// As for [`select`].
#[kernel(each_width_and_index!())]
#[launch_bounds(THREADS, BLOCKS)]
#[launch_contract(domain = 1, block = (THREADS, 1, 1), requires = (kept.len() == 1))]
pub unsafe fn indices<I: Element, B: Element>(
    input: &[B],
    count: &[u64],
    status: &[DeviceAtomicU32],
    test: Test,
    scratch: &[DeviceAtomicU64],
    mut out: DisjointSlice<I>,
    mut kept: DisjointSlice<u64>,
) {
    let (items, len) = (Shape::<B>::ITEMS, fault::counted(input.len(), count, status));
    let source = Source::from(&input[..len]);
    // SAFETY: the caller gives a look-back's scratch.
    let Some(look_back) = (unsafe { Shape::join(scratch, source, len) }) else { return };

    // SAFETY: it is the block's only arena.
    let mut arena = unsafe { Arena::new(items) };
    let (range, elements) = (arena.range(look_back.tile(), len), arena.column_with_room::<B>(2));
    // SAFETY: nothing writes the input.
    unsafe { elements.load(source.get(range.clone())) };
    staged::wait_for_loads();
    let passed = test.flags(elements) & arena.present(&range);

    let counts = Counts::publish(passed, &look_back);
    // SAFETY: the scan counted these flags.
    let positions = unsafe { elements.list_positions(passed, counts.before_lane) };
    let prefix = kept_earlier(&look_back);
    // SAFETY: the scan gives each warp a range of its own, and the warp listed that many.
    unsafe {
        let index = |i| convert(range.start as u64 + u64::from(positions.get(i)));
        staged::store_run(&mut out, counts.start(prefix), 0..counts.in_warp, index);
    }
    if look_back.is_last() {
        // SAFETY: one block is the last.
        unsafe { write_count(prefix + counts.in_tile, out.len(), &mut kept, status) };
    }
}

/// How many elements passed, around one thread.
struct Counts {
    before_lane: u32,
    in_warp: usize,
    before_warp: u32,
    in_tile: u64,
}

impl Counts {
    /// Scans the threads' flags, and publishes the tile's count.
    #[inline(always)]
    fn publish(flags: u32, look_back: &LookBack) -> Self {
        let lanes = warp::exclusive_scan(flags.count_ones(), 32, 0, u32::wrapping_add);
        // SAFETY: nothing else uses this memory, and the whole block gets here once.
        let mut shared = unsafe { Scratch::new(shared![u32; 32]) };
        let warps = block::scan_warps::<_, THREADS>(&mut shared, lanes.total, 0, u32::wrapping_add);
        look_back.publish(warps.total.into());
        let (in_warp, in_tile) = (lanes.total as usize, warps.total.into());
        Self { before_lane: lanes.before, in_warp, before_warp: warps.before, in_tile }
    }

    /// Where the warp's output starts, if the tile's starts at `prefix`.
    #[inline(always)]
    fn start(&self, prefix: u64) -> usize {
        prefix as usize + self.before_warp as usize
    }
}

/// Waits for the number of elements that the earlier tiles kept.
#[inline(always)]
fn kept_earlier(look_back: &LookBack) -> u64 {
    // SAFETY: nothing else uses this memory, and the whole block gets here once.
    let mut shared = unsafe { Scratch::new(shared![u64; 32]) };
    look_back.prefix(&mut shared, 0, u64::wrapping_add)
}

/// Writes the `count` of a compaction whose output has this `capacity`.
///
/// # Safety
/// One block calls it, and `slot` has an element.
#[inline(always)]
pub(crate) unsafe fn write_count(
    count: u64,
    capacity: usize,
    slot: &mut DisjointSlice<u64>,
    status: &Status,
) {
    if thread::threadIdx_x() == 0 {
        // SAFETY: the caller's.
        unsafe { *slot.get_unchecked_mut(0) = count };
        if count > capacity as u64 {
            Fault::OutputTooShort.report(status);
        }
    }
}
