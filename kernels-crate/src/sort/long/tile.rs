//! What a block does with one tile, in one pass.

use super::passes::{Buffers, Pass};
use super::{Control, ITEMS, Ranker, STAGE_BYTES, Statuses, THREADS, items};
use crate::collective::{BlockRank, DIGITS, Scratch, Striped, block, thread_afresh};
use crate::element::{Collation, Element, Native, Rank, convert};
use crate::segments::Tile;
use crate::sort::{Cargo, Job, with_value_type};
use bytemuck::{Pod, Zeroable};
use cuda_device::ext::{self, Region, shared};
use cuda_device::thread;

/// A block fetches into the cache the tile that is this far ahead, which another is about to draw.
const PREFETCH_TILES: usize = 64;

/// A tile and its pass.
///
/// It lies in shared memory, and each phase reads anew what it needs. That leaves the registers to the
/// keys. And if the compiler could tell that their digits are the same in each phase, it would keep those.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Task {
    pub collation: Collation,
    pub pass: Pass,
    pub tile: Tile,
}

impl Task {
    /// Whether it is all zeros, since the pass had no tile left.
    #[inline(always)]
    pub fn is_none(&self) -> bool {
        self.tile.len == 0
    }

    #[inline(always)]
    fn digit<R: Ranker, K: Element>(&self, key: Rank<K>) -> u8 {
        (R::rank::<K>(self.collation, key) >> (8 * self.pass.byte)).to()
    }
}

/// What a block keeps from tile to tile.
pub(super) struct Sweep<'a> {
    pub job: &'a Job,
    pub control: Control<'a>,
    pub statuses: Statuses<'a>,
    pub ranking: BlockRank,
    /// [`STAGE_BYTES`] of shared memory, and with values a byte for each key after that.
    pub stage: Region<u8>,
    pub value_size: u32,
}

impl Sweep<'_> {
    /// Moves the tile of `task`. It calls `wait` before it reads a key, and `draw` early enough to hide
    /// that trip to memory. It returns what was drawn, and a barrier must follow.
    #[inline(always)]
    pub unsafe fn run<C: Cargo, R: Ranker, K: Element>(
        &self,
        task: Region<Task>,
        keys: Buffers<K>,
        values: Buffers<u8>,
        wait: impl Fn(),
        draw: impl Fn() -> u32,
    ) -> u32 {
        let offsets = *shared![u64; DIGITS];
        // SAFETY: the earlier pass is over, the look-back gives each run a place of its own, and barriers
        // part the phases in shared memory.
        unsafe {
            let Task { pass, tile, collation } = task.read(0);
            let layout = Striped::<ITEMS>::new(tile.len, THREADS as u32).at_most(items::<K>());
            if tile.is_first() {
                self.find_segment_starts::<K>(task.read(0), offsets);
            }
            wait();
            let source = keys.route(pass).from.skip(tile.start);
            let mut mine = layout.load(source, collation.padding()).map(widen::<K>);
            prefetch(source.skip(PREFETCH_TILES * tile.len as usize), tile.len);

            let counting = task.read(0);
            let publish = |digit, count| self.publish_count(task.read(0), digit, count, offsets);
            self.ranking.count(layout, |item| counting.digit::<R, K>(mine[item]), publish);

            // Each key's register takes its place instead.
            let placing = task.read(0);
            layout.each(|item| {
                let place = self.ranking.place(placing.digit::<R, K>(mine[item]));
                self.stage.cast::<K>().write(place, mine[item].to());
                mine[item] = ext::opaque(place as u32).to();
            });
            self.look_back(task.read(0), offsets);
            thread::sync_threads();

            let ticket = draw();
            self.store_keys::<C, R, K>(task.read(0), keys, offsets);
            with_value_type!(if C::HAS_VALUES { self.value_size } else { 0 }, V => {
                let place = |item: usize| mine[item].to();
                self.stage_values::<V>(task, values, layout.at_most(items::<V>()), place);
                self.store_values::<V>(task.read(0), values, offsets);
            });
            ticket
        }
    }

    /// A segment's first tile has nothing to look back at. Its digits start where the segment's do.
    #[inline(always)]
    unsafe fn find_segment_starts<K>(&self, Task { pass, tile, .. }: Task, offsets: Region<u64>) {
        let (digit, counts) = (thread_afresh() as usize, self.control.counts::<K>(&tile.segment()));
        let count = if digit < DIGITS { counts.get(pass.byte as usize, digit) } else { 0 };
        // SAFETY: nothing else uses this memory, and the whole block has the same task.
        let mut shared = unsafe { Scratch::new(shared![u64; 32]) };
        let before =
            block::exclusive_scan::<u64, THREADS>(&mut shared, count, 0, u64::wrapping_add).before;
        if digit < DIGITS {
            // SAFETY: until the keys are stored, each digit's offset has one thread.
            unsafe { offsets.write(digit, tile.start as u64 + before) };
        }
    }

    #[inline(always)]
    fn publish_count(
        &self,
        Task { pass, tile, .. }: Task,
        digit: usize,
        count: u32,
        offsets: Region<u64>,
    ) {
        if tile.is_first() {
            // SAFETY: this thread wrote it.
            self.statuses.publish_end(
                &tile,
                pass,
                digit,
                unsafe { offsets.read(digit) } + u64::from(count),
            );
        } else {
            self.statuses.publish_count(&tile, pass, digit, count);
        }
    }

    /// Sets each digit's offset: what takes a key's place in the tile to its place in the output.
    #[inline(always)]
    unsafe fn look_back(&self, Task { pass, tile, .. }: Task, offsets: Region<u64>) {
        let digit = thread_afresh() as usize;
        if digit >= DIGITS {
            return;
        }
        // SAFETY: until the keys are stored, each digit's offset has one thread.
        unsafe {
            let places = self.ranking.places(digit);
            let start = if tile.is_first() {
                offsets.read(digit)
            } else {
                let start = self.statuses.look_back(&tile, pass, digit);
                self.statuses.publish_end(
                    &tile,
                    pass,
                    digit,
                    start + u64::from(places.end - places.start),
                );
                start
            };
            offsets.write(digit, start.wrapping_sub(places.start.into()));
        }
    }

    /// Writes the staged keys to their places, and leaves their digits for the values.
    #[inline(always)]
    unsafe fn store_keys<C: Cargo, R: Ranker, K: Element>(
        &self,
        task: Task,
        keys: Buffers<K>,
        offsets: Region<u64>,
    ) {
        let is_wanted = !C::HAS_VALUES || self.job.writes_keys != 0 || task.pass.later() > 0;
        let out = keys.route(task.pass).to;
        // SAFETY: each thread has its own places, and all were staged before the barrier.
        unsafe {
            let load = |place| {
                let key = self.stage.cast::<K>().read(place);
                let digit = task.digit::<R, K>(convert(key));
                (key, digit, offsets.read(digit.into()))
            };
            block_share(task.tile.len, load, |place, (key, digit, offset)| {
                if C::HAS_VALUES {
                    self.stage.write(STAGE_BYTES + place, digit);
                }
                if is_wanted {
                    out.write((offset as usize).wrapping_add(place), key);
                }
            });
        }
    }

    /// Puts each value where its key was, between two barriers.
    #[inline(always)]
    unsafe fn stage_values<V: Element>(
        &self,
        task: Region<Task>,
        values: Buffers<u8>,
        layout: Striped<ITEMS>,
        place: impl Fn(usize) -> u32,
    ) {
        thread::sync_threads();
        // SAFETY: each value has a place of its own.
        unsafe {
            let (Task { pass, tile, .. }, staged) = (task.read(0), self.stage.cast::<V>());
            let first = tile.start + layout.position(0);
            if size_of::<V>() >= 4 && self.makes_positions(pass) {
                let position = |item| convert((first - tile.segment().start + 32 * item) as u64);
                layout.each(|item| staged.write(place(item) as usize, position(item)));
            } else {
                let source = values.route(pass).from.cast().skip(first);
                layout.each(|item| {
                    // Padding has the last places.
                    if place(item) < tile.len {
                        staged.copy_element_async(place(item) as usize, source, 32 * item);
                    }
                });
                ext::wait_for_copies();
            }
        }
        thread::sync_threads();
    }

    #[inline(always)]
    unsafe fn store_values<V: Element>(
        &self,
        Task { pass, tile, .. }: Task,
        values: Buffers<u8>,
        offsets: Region<u64>,
    ) {
        let out = values.route(pass).to;
        // SAFETY: each thread has its own places, and all were staged before the barrier.
        unsafe {
            let load = |place| {
                let offset = offsets.read(self.stage.read(STAGE_BYTES + place).into());
                ((offset as usize).wrapping_add(place), self.stage.cast::<V>().read(place))
            };
            if size_of::<V>() == 4 && self.job.value_size == 8 && pass.later() == 0 {
                block_share(tile.len, load, |_, (at, value)| {
                    out.cast().write(at, convert::<V, u64>(value))
                });
            } else {
                block_share(tile.len, load, |_, (at, value)| out.cast().write(at, value));
            }
        }
    }

    #[inline(always)]
    fn makes_positions(&self, pass: Pass) -> bool {
        self.job.has_positions != 0 && pass.number() == 0
    }
}

/// A key in a whole register. LLVM would otherwise keep a narrow one in both widths.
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

/// Calls `store(i, load(i))` for this thread's share of the numbers below `end`, with several loads
/// in flight.
#[inline(always)]
fn block_share<T: Copy>(end: u32, load: impl Fn(usize) -> T, store: impl Fn(usize, T)) {
    const STEP: u32 = 4 * THREADS as u32;
    let mut i = thread_afresh();
    while i < end / STEP * STEP {
        let at = |turn: usize| i as usize + turn * THREADS;
        let loaded = [load(at(0)), load(at(1)), load(at(2)), load(at(3))];
        for (turn, &element) in loaded.iter().enumerate() {
            store(at(turn), element);
        }
        i += STEP;
    }
    while i < end {
        store(i as usize, load(i as usize));
        i += THREADS as u32;
    }
}
