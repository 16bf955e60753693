//! Runs of adjacent equal keys: their first keys, their lengths, and the totals of their values.
//!
//! A *head* is an element whose key differs from the one before. Keeping the heads is a
//! [selection](crate::select). Totals come from the same pass, by a segmented scan (Blelloch, 1990):
//! what is scanned is the number of heads, together with the total since the last of them.
//!
//! A run's total is known at the next run's head. So the position just past the end counts as one
//! more head, which has no key, and the first head has no total.

use crate::collective::staged::{self, Arena, Column, Source, THREADS};
use crate::collective::{self, Scanned, Scratch, block, warp};
use crate::element::{Element, Likeness, bf16, convert, f16};
use crate::operator::{Highest, Operator, Plus};
use crate::select::{each_width_and_index, write_count};
use crate::{each_operator, each_width, fault};
use bytemuck::{Pod, Zeroable};
use core::marker::PhantomData;
use core::ops::{Add, Range};
use cuda_device::atomic::{DeviceAtomicU32, DeviceAtomicU64};
use cuda_device::ext::{LaunchConfig, shared, shuffle_up_value};
use cuda_device::{DisjointSlice, kernel, launch_bounds, launch_contract, thread};

/// A block fewer than the arenas allow, since these kernels need 48 registers. With 64-bit
/// values they need more still.
const BLOCKS: usize = staged::BLOCKS - 1;

type LookBack<'a, Total> = collective::LookBack<'a, Stretch<u64, Total>, THREADS>;

/// What is known about some adjacent elements.
#[derive(Clone, Copy)]
#[repr(C, packed(4))]
struct Stretch<Count, Total> {
    heads: Count,
    /// The total from the last head on, or of all the elements if there is none.
    tail: Total,
}

// SAFETY: `Stretch::new` admits only sizes that leave no padding.
unsafe impl<Count: Pod, Total: Pod> Zeroable for Stretch<Count, Total> {}
// SAFETY: as above.
unsafe impl<Count: Pod, Total: Pod> Pod for Stretch<Count, Total> {}

impl<Count: Pod + PartialEq + Add<Output = Count>, Total: Pod> Stretch<Count, Total> {
    #[inline(always)]
    fn new(heads: Count, tail: Total) -> Self {
        const { assert!(size_of::<Self>() == size_of::<Count>() + size_of::<Total>()) };
        Self { heads, tail }
    }

    #[inline(always)]
    fn then(self, later: Self, combine: impl Fn(Total, Total) -> Total) -> Self {
        let joined = combine(self.tail, later.tail);
        Self::new(
            self.heads + later.heads,
            if { later.heads } == Count::zeroed() { joined } else { later.tail },
        )
    }
}

/// A scan of the threads' stretches, within one tile.
struct InTile<Total> {
    lanes: Scanned<Stretch<u32, Total>>,
    warps: Scanned<Stretch<u32, Total>>,
}

impl<Total: Pod> InTile<Total> {
    #[inline(always)]
    fn scan(
        heads: u32,
        tail: Total,
        identity: Total,
        combine: impl Fn(Total, Total) -> Total,
    ) -> Self {
        let (none, then) = (Stretch::new(0, identity), |a: Stretch<_, _>, b| a.then(b, &combine));
        let lanes = warp::exclusive_scan(Stretch::new(heads.count_ones(), tail), 32, none, then);
        // SAFETY: nothing else uses this memory, and the whole block gets here once.
        let mut shared = unsafe { Scratch::new(shared![Stretch<u32, Total>; 32]) };
        Self { lanes, warps: block::scan_warps::<_, THREADS>(&mut shared, lanes.total, none, then) }
    }
}

/// How keys of type `K` are cut into tiles, for totals of type `Total`.
pub struct Shape<K, Total> {
    items: usize,
    input_bytes: usize,
    types: PhantomData<(K, Total)>,
}

impl<K: Element> Shape<K, u64> {
    /// For [`run_lengths`].
    #[inline(always)]
    pub fn of_lengths() -> Self {
        Self::new(size_of::<K>(), 0)
    }
}

impl<K: Element, Total: Pod> Shape<K, Total> {
    /// For [`reduce_by_key`], on values of type `T`.
    #[inline(always)]
    pub fn of_totals<O: Operator<T, Total = Total>, T: Element>() -> Self {
        Self::new(size_of::<K>() + staged::with_successor::<T, Total>(), size_of::<T>())
    }

    #[inline(always)]
    fn new(staged_bytes: usize, value_bytes: usize) -> Self {
        // A thread's flags are one word. **Changing this changes the bits of float totals.**
        let items = staged::items(staged_bytes).min(32);
        Self {
            items,
            input_bytes: THREADS * items * (size_of::<K>() + value_bytes),
            types: PhantomData,
        }
    }

    /// The launch for `len` elements.
    pub fn config(&self, len: usize) -> LaunchConfig {
        LaunchConfig::new(self.tiles(len), THREADS)
    }

    /// The words of scratch for `len` elements.
    pub fn scratch_len(&self, len: usize) -> usize {
        LookBack::<Total>::scratch_len(self.tiles(len), self.input_bytes)
    }

    /// The tiles reach one position past the end.
    #[inline(always)]
    fn tiles(&self, len: usize) -> usize {
        len / (THREADS * self.items) + 1
    }

    /// This block's place in the look-back, unless `len` elements need fewer blocks.
    ///
    /// # Safety
    /// As for [`LookBack::join`].
    #[inline(always)]
    unsafe fn join<'a>(
        &self,
        scratch: &'a [DeviceAtomicU64],
        len: usize,
        prefetch: impl FnOnce(usize),
    ) -> Option<LookBack<'a, Total>> {
        let (block, tiles) = (thread::blockIdx_x() as usize, self.tiles(len));
        // SAFETY: the caller's.
        (block < tiles).then(|| unsafe {
            LookBack::join(scratch, tiles, self.input_bytes, || prefetch(block))
        })
    }
}

/// A warp's keys.
struct Keys<K> {
    column: Column<K>,
    /// A bit for each of this lane's items that is a head.
    heads: u32,
    /// Whether the warp's last head is the one past the end.
    has_end: bool,
}

impl<K: Element> Keys<K> {
    /// Loads `range` of `keys` and finds its heads. It waits for the warp's other loads too.
    #[inline(always)]
    fn load(
        arena: &Arena,
        column: Column<K>,
        keys: &[K],
        range: Range<usize>,
        likeness: Likeness,
    ) -> Self {
        let items = arena.items();
        // SAFETY: nothing writes a shared slice.
        unsafe { column.load(Source::from(keys).get(range.clone())) };
        let before_warp = keys.get(range.start.wrapping_sub(1)).copied().unwrap_or(K::zeroed());
        staged::wait_for_loads();

        let before_lane = shuffle_up_value(u32::MAX, column.get(items - 1), 1);
        let before = if staged::lane() == 0 { before_warp } else { before_lane };
        let mut flags = changes(column, before, |key| key);
        if size_of::<K>() > 1 && likeness.is_float() {
            // Without this, LLVM would keep all the keys in registers from the first pass.
            cuda_device::warp::sync_mask(u32::MAX);
            flags = changes(column, before, |key| likeness.canonical(key));
        }

        let first = range.start + items * staged::lane() as usize;
        let end = keys.len().wrapping_sub(first);
        let ends = u32::from(first == 0) | if end < items { 1 << end } else { 0 };
        let has_end = keys.len().wrapping_sub(range.start) < 32 * items;
        Self { column, heads: flags & arena.present(&range) | ends, has_end }
    }
}

/// A bit for each of this lane's keys whose `form` differs from that of the one before.
#[inline(always)]
fn changes<K: Element>(keys: Column<K>, before: K, form: impl Fn(K) -> K) -> u32 {
    let step = |(flags, last), item, key| (flags | u32::from(form(key) != last) << item, form(key));
    keys.fold((0, form(before)), step).0
}

/// Waits for the stretch of all the earlier tiles.
#[inline(always)]
fn earlier_tiles<Total: Pod>(
    look_back: &LookBack<Total>,
    identity: Total,
    then: impl Fn(Stretch<u64, Total>, Stretch<u64, Total>) -> Stretch<u64, Total>,
) -> Stretch<u64, Total> {
    // SAFETY: nothing else uses this memory, and the whole block gets here once.
    let mut shared = unsafe { Scratch::new(shared![Stretch<u64, Total>; 32]) };
    look_back.prefix(&mut shared, Stretch::new(0, identity), then)
}

#[inline(always)]
fn widen<A: Pod, B: Pod>(stretch: Stretch<u32, A>, tail: impl Fn(A) -> B) -> Stretch<u64, B> {
    Stretch::new(stretch.heads.into(), tail(stretch.tail))
}

/// Writes the first key of each run among the [counted](fault::counted) `keys`, its length unless
/// `lengths` is empty, and the number of runs.
///
/// # Safety
/// The launch and the scratch are those of [`Shape::of_lengths`] for `keys`, and the scratch is a
/// [look-back's](collective::LookBack::join).
#[kernel(each_width_and_index!())]
#[launch_bounds(THREADS, BLOCKS)]
#[launch_contract(domain = 1, block = (THREADS, 1, 1), requires = (runs.len() == 1))]
pub unsafe fn run_lengths<I: Element, K: Element>(
    keys: &[K],
    count: &[u64],
    status: &[DeviceAtomicU32],
    likeness: Likeness,
    scratch: &[DeviceAtomicU64],
    mut first_keys: DisjointSlice<K>,
    mut lengths: DisjointSlice<I>,
    mut runs: DisjointSlice<u64>,
) {
    let (shape, keys) =
        (Shape::<K, _>::of_lengths(), &keys[..fault::counted(keys.len(), count, status)]);
    let prefetch = |tile| Source::from(keys).prefetch(shape.items, tile);
    // SAFETY: the caller gives a look-back's scratch.
    let Some(look_back) = (unsafe { shape.join(scratch, keys.len(), prefetch) }) else { return };

    // SAFETY: it is the block's only arena.
    let mut arena = unsafe { Arena::new(shape.items) };
    let (range, column) = (arena.range(look_back.tile(), keys.len()), arena.column_with_room(2));
    let Keys { column, heads, has_end } = Keys::load(&arena, column, keys, range, likeness);

    // Each element's value is 1, so a thread's tail is a matter of where its last head is.
    let tail = (heads.leading_zeros() + 1 + shape.items as u32 - 32).min(shape.items as u32);
    let InTile { lanes, warps } = InTile::scan(heads, tail, 0, u32::wrapping_add);
    look_back.publish(widen(warps.total, u64::from));
    // SAFETY: the scan counted these flags.
    let packed = unsafe { column.compact(heads, lanes.before.heads) };
    let then = |a: Stretch<_, _>, b| a.then(b, u64::wrapping_add);
    let before_tile = earlier_tiles(&look_back, 0, then);
    let before = then(before_tile, widen(warps.before, u64::from));

    let (start, in_warp) = (before.heads as usize, lanes.total.heads as usize);
    // SAFETY: the scan gives each warp a range of its own, and the warp packed and listed that many.
    unsafe {
        staged::store_run(&mut first_keys, start, 0..in_warp - usize::from(has_end), |i| {
            packed.get(i)
        });
        if !lengths.is_empty() {
            let positions = column.list_positions(heads, lanes.before.heads);
            let position = |i| u64::from(positions.get(i));
            let length =
                |i| if i == 0 { position(0) + before.tail } else { position(i) - position(i - 1) };
            staged::store_run(
                &mut lengths,
                start.wrapping_sub(1),
                usize::from(start == 0)..in_warp,
                |i| convert(length(i)),
            );
        }
        if look_back.is_last() {
            write_count(
                before_tile.heads + u64::from(warps.total.heads) - 1,
                first_keys.len(),
                &mut runs,
                status,
            );
        }
    }
}

macro_rules! each_key_and_operator {
    ($each:ident) => {
        each_width!(each_operator, $each);
    };
}

/// Writes the first key of each run among the [counted](fault::counted) `keys`, the total of its
/// `values`, and the number of runs.
///
/// # Safety
/// The launch and the scratch are those of [`Shape::of_totals`] for `keys`, and the scratch is a
/// [look-back's](collective::LookBack::join).
#[kernel(each_key_and_operator!())]
#[launch_bounds(THREADS, if size_of::<O::Total>() > 4 { BLOCKS - 1 } else { BLOCKS })]
#[launch_contract(
    domain = 1,
    block = (THREADS, 1, 1),
    requires = (keys.len() == values.len(), runs.len() == 1)
)]
pub unsafe fn reduce_by_key<K: Element, O: Operator<T>, T: Element>(
    keys: &[K],
    values: &[T],
    count: &[u64],
    status: &[DeviceAtomicU32],
    likeness: Likeness,
    operator: O,
    scratch: &[DeviceAtomicU64],
    mut first_keys: DisjointSlice<K>,
    mut totals: DisjointSlice<O::Output>,
    mut runs: DisjointSlice<u64>,
) {
    let (shape, len) =
        (Shape::<K, _>::of_totals::<O, T>(), fault::counted(keys.len(), count, status));
    let (keys, values) = (&keys[..len], Source::from(&values[..len]));
    let prefetch = |tile| {
        Source::from(keys).prefetch(shape.items, tile);
        values.prefetch(shape.items, tile);
    };
    // SAFETY: the caller gives a look-back's scratch.
    let Some(look_back) = (unsafe { shape.join(scratch, len, prefetch) }) else { return };

    // SAFETY: it is the block's only arena.
    let mut arena = unsafe { Arena::new(shape.items) };
    let (range, inputs, column) =
        (arena.range(look_back.tile(), len), arena.column(), arena.column());
    // SAFETY: nothing writes the values.
    unsafe { inputs.load(values.get(range.clone())) };
    let Keys { column, heads, has_end } = Keys::load(&arena, column, keys, range, likeness);

    // Each item gets the total that ends just before it, which at a head is the last run's.
    let (identity, combine) = (operator.identity(), |a, b| operator.combine(a, b));
    let (ended, mut tail) = (arena.successor(inputs), identity);
    inputs.map_into(ended, |item, value| {
        let (earlier, value) = (tail, operator.lift(value));
        tail = if heads & 1 << item != 0 { value } else { combine(earlier, value) };
        earlier
    });
    let InTile { lanes, warps } = InTile::scan(heads, tail, identity, combine);
    look_back.publish(widen(warps.total, |tail| tail));

    // A lane's first head ends a run from earlier lanes, and a warp's first one from earlier warps.
    if heads != 0 {
        let first = heads.trailing_zeros() as usize % shape.items;
        ended.set(first, combine(lanes.before.tail, ended.get(first)));
    }
    // SAFETY: the scan counted these flags.
    let (packed, ended) = unsafe { column.compact_with(ended, heads, lanes.before.heads) };
    let then = |a: Stretch<_, _>, b| a.then(b, combine);
    let before_tile = earlier_tiles(&look_back, identity, then);
    let before = then(before_tile, widen(warps.before, |tail| tail));

    let (start, in_warp) = (before.heads as usize, lanes.total.heads as usize);
    // SAFETY: the scan gives each warp a range of its own, and the warp packed that many.
    unsafe {
        let total =
            |i| operator.lower(combine(if i == 0 { before.tail } else { identity }, ended.get(i)));
        staged::store_run(&mut first_keys, start, 0..in_warp - usize::from(has_end), |i| {
            packed.get(i)
        });
        staged::store_run(
            &mut totals,
            start.wrapping_sub(1),
            usize::from(start == 0)..in_warp,
            total,
        );
        if look_back.is_last() {
            write_count(
                before_tile.heads + u64::from(warps.total.heads) - 1,
                first_keys.len(),
                &mut runs,
                status,
            );
        }
    }
}
