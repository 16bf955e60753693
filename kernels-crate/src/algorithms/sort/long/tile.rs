//! What a block does with one tile, in one pass.
//!
//! A key's *place* is its index in the tile once that is sorted by digit. A digit's *offset* takes the places of its
//! keys to their positions in the output.

use super::passes::Pass;
use super::queue::{SharedTask, SweepTask};
use super::{Control, Ranker, TileCapacity, TileStatuses, Workspace};
use crate::algorithms::sort::payload::with_value_type;
use crate::algorithms::sort::{Payload, Route, Sort, ValueSize};
use crate::collective::{BlockRank, DIGITS, Scratch, Striped, block, thread_afresh};
use crate::element::{Element, Native, Rank, convert};
use crate::tuning::sort::long::{GROUPS, ITEMS, PREFETCH_TILES, STAGE_BYTES, THREADS};
use core::marker::PhantomData;
use cuda_device::ext::{self, Region, shared};
use cuda_device::thread;

/// What a block keeps from tile to tile.
pub(super) struct TileSorter<'a, C, K> {
    sort: &'a Sort<K>,
    workspace: &'a Workspace<K>,
    control: Control<'a>,
    statuses: TileStatuses<'a>,
    ranking: BlockRank,
    /// Shared memory for the sorted tile.
    stage: Region<u8>,
    /// The digit at each place, in shared memory, which the values need once they have displaced the keys.
    digits: Region<u8>,
    /// The offset of each digit, in shared memory. Until the keys are stored, each has one thread.
    offsets: Region<u64>,
    capacity: PhantomData<C>,
}

impl<'a, C: TileCapacity, K: Element> TileSorter<'a, C, K> {
    /// # Safety
    /// The arguments and the launch are those of a [`sweep`](super::sweep). Nothing else uses the dynamic shared memory.
    #[inline(always)]
    pub unsafe fn new(
        sort: &'a Sort<K>,
        workspace: &'a Workspace<K>,
        control: Control<'a>,
    ) -> Self {
        let mut memory = Region::dynamic_shared();
        // SAFETY: a sweep's block has these threads, and its memory starts with room for the ranking.
        let ranking = unsafe { BlockRank::new(&mut memory, THREADS as u32) };
        let statuses = TileStatuses::new(&workspace.statuses, workspace.tile_bits);
        // The counters are idle from the barrier after the look-back until the next tile, and have a byte for each
        // digit of a half tile. The digits of a full one follow the stage.
        let fits_in_counters = C::ITEMS * 32 <= DIGITS * size_of::<u32>();
        let digits =
            if fits_in_counters { ranking.counter_memory() } else { memory.skip(STAGE_BYTES) };
        Self {
            sort,
            workspace,
            control,
            statuses,
            ranking,
            stage: memory,
            digits,
            offsets: *shared![u64; DIGITS],
            capacity: PhantomData,
        }
    }

    /// Moves a tile to its positions in the pass's output. It calls `draw` early enough to hide that trip to memory,
    /// and returns what was drawn.
    ///
    /// # Safety
    /// The whole block calls it, between two barriers, and no other block has the task. The earlier passes are over
    /// when `wait_for_keys` returns.
    #[inline(always)]
    pub unsafe fn move_tile<P: Payload, R: Ranker>(
        &self,
        task: SharedTask,
        wait_for_keys: impl Fn(),
        draw: impl Fn() -> u32,
    ) -> u32 {
        let loading = task.get();
        let striped = Striped::in_groups(
            loading.tile.len,
            THREADS as u32,
            C::ITEMS,
            (C::ITEMS / GROUPS) as u32,
        );
        if loading.tile.is_first() {
            // SAFETY: the whole block has the same task, and a barrier ended the last tile's use of the offsets.
            unsafe { self.find_digit_starts(task.get()) };
        }
        wait_for_keys();
        // SAFETY: the earlier passes are over, so the tile's keys have been written.
        let mut keys = unsafe { self.load_keys(loading, striped) };
        // SAFETY: the whole block has loaded the tile, and a barrier ended the last tile's use of the stage.
        let places = unsafe { self.rank_and_stage_keys::<R>(task, striped, &mut keys) };
        // SAFETY: the tile has been ranked.
        unsafe { self.look_back(task.get()) };
        thread::sync_threads();

        let ticket = draw();
        // SAFETY: the keys were staged and the offsets were set before the barrier.
        unsafe { self.store_keys::<P, R>(task.get()) };
        if P::HAS_VALUES {
            // SAFETY: the keys have been stored, and the launch gives the stage room for a tile of the values.
            unsafe { self.stage_values(task, striped, |item| places[item].to()) };
            with_value_type!(self.workspace.spare_value_size, V => {
                if const { holds::<C, V>() } {
                    // SAFETY: the values were staged before a barrier.
                    unsafe { self.store_values::<V>(task.get()) };
                }
            });
        }
        ticket
    }

    /// Leaves in each digit's offset the position at which the segment's keys with that digit start. That serves a
    /// segment's first tile, which has nothing to look back at.
    ///
    /// # Safety
    /// The whole block calls it, and no thread is using the offsets.
    #[inline(always)]
    unsafe fn find_digit_starts(&self, SweepTask { pass, tile, .. }: SweepTask) {
        let digit = thread_afresh() as usize;
        let counts = self.control.counts::<K>(&tile.segment());
        let count = if digit < DIGITS { counts.get(pass.byte as usize, digit) } else { 0 };
        // SAFETY: nothing else uses this memory, and the whole block is here.
        let mut scratch = unsafe { Scratch::new(shared![u64; 32]) };
        let before =
            block::exclusive_scan::<u64, THREADS>(&mut scratch, count, 0, u64::wrapping_add).before;
        if digit < DIGITS {
            // SAFETY: this digit's offset is this thread's.
            unsafe { self.offsets.write(digit, tile.start as u64 + before) };
        }
    }

    /// # Safety
    /// The earlier passes are over, and `striped` is the layout of the tile.
    #[inline(always)]
    unsafe fn load_keys(&self, task: SweepTask, striped: Striped<ITEMS>) -> [Rank<K>; ITEMS] {
        let source = self.key_route(task.pass).from.skip(task.tile.start);
        // SAFETY: the tile lies in the pass's input, which this pass does not write.
        let keys = unsafe { striped.load(source, task.collation.padding()) }.map(widen::<K>);
        prefetch(source.skip(PREFETCH_TILES * task.tile.len as usize), task.tile.len);
        keys
    }

    /// Publishes the count of each digit, and writes each key to its place in the stage. It returns the places.
    ///
    /// # Safety
    /// The whole block calls it with the tile's keys, and no thread is using the stage.
    #[inline(always)]
    unsafe fn rank_and_stage_keys<'k, R: Ranker>(
        &self,
        task: SharedTask,
        striped: Striped<ITEMS>,
        keys: &'k mut [Rank<K>; ITEMS],
    ) -> &'k [Rank<K>; ITEMS] {
        let counting = task.get();
        let publish = |digit, count| self.publish_count(task.get(), digit, count);
        // SAFETY: the whole block counts, with its own layout.
        unsafe {
            self.ranking.count(striped, |item| digit_of::<R, K>(&counting, keys[item]), publish)
        };

        let placing = task.get();
        striped.each(|item| {
            // SAFETY: these are the digits that were counted, in order.
            let place = unsafe { self.ranking.place(digit_of::<R, K>(&placing, keys[item])) };
            // SAFETY: each key has a place of its own, and the stage has room for a tile.
            unsafe { self.stage.cast::<K>().write(place, keys[item].to()) };
            // The key is in shared memory now, so reuse its register for its place. The values need that place.
            keys[item] = ext::opaque(place as u32).to();
        });
        keys
    }

    /// Tells later tiles about a digit. A segment's first tile already knows where its keys with that digit end.
    #[inline(always)]
    fn publish_count(&self, SweepTask { pass, tile, .. }: SweepTask, digit: usize, count: u32) {
        if tile.is_first() {
            // SAFETY: the thread that counts a digit is the one that found its start.
            let start = unsafe { self.offsets.read(digit) };
            self.statuses.publish_end(&tile, pass, digit, start + u64::from(count));
        } else {
            self.statuses.publish_count(&tile, pass, digit, count);
        }
    }

    /// Sets the offset of each digit.
    ///
    /// # Safety
    /// The tile has been ranked.
    #[inline(always)]
    unsafe fn look_back(&self, SweepTask { pass, tile, .. }: SweepTask) {
        let digit = thread_afresh() as usize;
        if digit >= DIGITS {
            return;
        }
        // SAFETY: the ranking has counted the tile, and the digit is in range.
        let places = unsafe { self.ranking.places(digit) };
        let start = if tile.is_first() {
            // SAFETY: this thread found the digit's start.
            unsafe { self.offsets.read(digit) }
        } else {
            // SAFETY: the statuses are this sort's, and the segment has an earlier tile.
            let start = unsafe { self.statuses.look_back(&tile, pass, digit) };
            self.statuses.publish_end(
                &tile,
                pass,
                digit,
                start + u64::from(places.end - places.start),
            );
            start
        };
        // SAFETY: this digit's offset is this thread's.
        unsafe { self.offsets.write(digit, start.wrapping_sub(places.start.into())) };
    }

    /// Writes the staged keys to their positions, and leaves their digits for the values.
    ///
    /// # Safety
    /// The keys were staged and the offsets were set before a barrier.
    #[inline(always)]
    unsafe fn store_keys<P: Payload, R: Ranker>(&self, task: SweepTask) {
        let is_wanted = !P::HAS_VALUES || self.sort.writes_keys() || task.pass.later() > 0;
        let out = self.key_route(task.pass).to;
        let load = |place| {
            // SAFETY: each place of the tile holds a key.
            let key = unsafe { self.stage.cast::<K>().read(place) };
            let digit = digit_of::<R, K>(&task, convert(key));
            // SAFETY: each digit has an offset.
            (key, digit, unsafe { self.offsets.read(digit.into()) })
        };
        for_own_places(task.tile.len, load, |place, (key, digit, offset)| {
            if P::HAS_VALUES {
                // SAFETY: with values there is a byte for each place, and this place is this thread's.
                unsafe { self.digits.write(place, digit) };
            }
            if is_wanted {
                // SAFETY: the look-back gives each run positions of its own, within the segment.
                unsafe { out.write((offset as usize).wrapping_add(place), key) };
            }
        });
    }

    /// Whether the values of a pass are the positions of its keys, and so lie in no memory yet.
    #[inline(always)]
    fn makes_positions(&self, pass: Pass) -> bool {
        self.sort.values_are_positions() && pass.number() == 0
    }

    /// Puts each value at its key's `place` in the stage, between two barriers.
    ///
    /// A value that is narrow cannot be copied asynchronously, and a position has no source. The key's *origin* stands
    /// in for those: its position in the tile, or if that is the whole value, in the segment.
    ///
    /// # Safety
    /// The whole block calls it, after storing the keys. The stage has room for a tile of the values, and of origins.
    #[inline(always)]
    unsafe fn stage_values(
        &self,
        task: SharedTask,
        striped: Striped<ITEMS>,
        place: impl Fn(usize) -> u32,
    ) {
        thread::sync_threads();
        let (task, size) = (task.get(), self.workspace.spare_value_size);
        if size.bytes() < 4 || self.makes_positions(task.pass) {
            let in_segment = (task.tile.start - task.tile.segment().start) as u32;
            let first = if size == ValueSize::Four { in_segment } else { 0 };
            let origin = |item| first.wrapping_add(striped.position(item) as u32);
            // SAFETY: each item has a place of its own, and the barrier ended the reads of the keys.
            striped.each(|item| unsafe {
                self.stage.cast().write(place(item) as usize, origin(item))
            });
        } else if size == ValueSize::Four {
            // SAFETY: the values have this size, and the barrier ended the reads of the keys.
            unsafe { self.copy_values::<u32>(task, striped, place) };
        } else if const { holds::<C, u64>() } {
            // SAFETY: as above.
            unsafe { self.copy_values::<u64>(task, striped, place) };
        }
        thread::sync_threads();
    }

    /// # Safety
    /// The values have this type, the stage has room for a tile of them, and no thread is reading it.
    #[inline(always)]
    unsafe fn copy_values<V: Element>(
        &self,
        SweepTask { pass, tile, .. }: SweepTask,
        striped: Striped<ITEMS>,
        place: impl Fn(usize) -> u32,
    ) {
        let source = self.value_route(pass).from.cast().skip(tile.start + striped.position(0));
        striped.each(|item| {
            if place(item) < tile.len {
                // SAFETY: padding has the last places, so this item has a value, and a place of its own.
                unsafe {
                    self.stage.cast::<V>().copy_element_async(
                        place(item) as usize,
                        source,
                        32 * item,
                    )
                };
            }
        });
        ext::wait_for_copies();
    }

    /// Writes the staged values to their positions. The last pass widens those that were staged narrow.
    ///
    /// # Safety
    /// The values were staged before a barrier.
    #[inline(always)]
    unsafe fn store_values<V: Element>(&self, SweepTask { pass, tile, .. }: SweepTask) {
        let Route { from, to: out } = self.value_route(pass);
        // SAFETY: each place of the tile holds a digit, and a value or an origin. Each digit has an offset.
        let load = |place| unsafe {
            let origin = || self.stage.cast::<u32>().read(place) as usize;
            let value = match size_of::<V>() {
                ..4 => from.cast().read(tile.start + origin()),
                8 if self.makes_positions(pass) => {
                    convert((tile.start - tile.segment().start + origin()) as u64)
                }
                _ => self.stage.cast::<V>().read(place),
            };
            let offset = self.offsets.read(self.digits.read(place).into());
            ((offset as usize).wrapping_add(place), value)
        };
        if size_of::<V>() == 4 && self.sort.value_size == ValueSize::Eight && pass.later() == 0 {
            // SAFETY: a value has its key's position, which no other has, and the output's values have 8 bytes.
            let store = |_, (position, value)| unsafe {
                out.cast().write(position, convert::<V, u64>(value))
            };
            for_own_places(tile.len, load, store);
        } else {
            // SAFETY: a value has its key's position, which no other has.
            let store = |_, (position, value)| unsafe { out.cast().write(position, value) };
            for_own_places(tile.len, load, store);
        }
    }

    #[inline(always)]
    fn key_route(&self, pass: Pass) -> Route<K> {
        self.workspace.spare_keys.route(self.sort.key_route(), pass)
    }

    #[inline(always)]
    fn value_route(&self, pass: Pass) -> Route<u8> {
        self.workspace.spare_values.route(self.sort.value_route(), pass)
    }
}

/// Whether the stage holds a tile of values of type `V`. The widest never get full tiles, so that instance has no code
/// for them.
const fn holds<C: TileCapacity, V>() -> bool {
    C::ITEMS * THREADS * size_of::<V>() <= STAGE_BYTES
}

/// The digit of a widened key in a task's pass.
#[inline(always)]
fn digit_of<R: Ranker, K: Element>(task: &SweepTask, key: Rank<K>) -> u8 {
    (R::rank::<K>(task.collation, key) >> (8 * task.pass.byte)).to()
}

/// A key in a whole register. LLVM would otherwise keep a narrow key in both widths.
#[inline(always)]
fn widen<K: Element>(key: K) -> Rank<K> {
    if size_of::<K>() < 4 { ext::opaque(convert(key)).to() } else { convert(key) }
}

/// Starts to bring the first `len` elements into the cache, a line to a thread.
#[inline(always)]
fn prefetch<T: Element>(elements: Region<T>, len: u32) {
    let in_line = 128 / size_of::<T>() as u32;
    let mut i = thread_afresh() * in_line;
    while i < len {
        elements.prefetch(i as usize);
        i += THREADS as u32 * in_line;
    }
}

/// Calls `store(place, load(place))` for this thread's share of the places below `end`, with four loads in flight.
#[inline(always)]
fn for_own_places<T: Copy>(end: u32, load: impl Fn(usize) -> T, store: impl Fn(usize, T)) {
    const STEP: u32 = 4 * THREADS as u32;
    let mut next = thread_afresh();
    while next < end / STEP * STEP {
        let place = |turn: usize| next as usize + turn * THREADS;
        let loaded = [load(place(0)), load(place(1)), load(place(2)), load(place(3))];
        for (turn, &element) in loaded.iter().enumerate() {
            store(place(turn), element);
        }
        next += STEP;
    }
    while next < end {
        store(next as usize, load(next as usize));
        // There are at most four turns, so this keeps `ptxas` from taking the time to unroll them.
        next = ext::opaque(next + THREADS as u32);
    }
}
