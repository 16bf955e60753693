//! A scan over all the blocks of a grid, within one launch.
//!
//! This is the decoupled look-back of Merrill and Garland (2016), with one change. Theirs adds up
//! whatever the earlier tiles have published so far, so a float result depends on timing. Here tiles
//! are the leaves of a fixed tree with 32 children to a node. Each tile publishes its total, and the
//! last tile under a node publishes the node's. A tile's prefix is then the total of its earlier
//! siblings at each level, which one warp for each level collects. No prefix waits for another, so
//! there is no chain.
//!
//! Tiles are handed out by ticket, so every tile that a block waits for has started.
//!
//! Nothing is ever cleared. Each word carries the number of the launch that wrote it, and a block
//! learns that number from its ticket.

mod subtrees;

pub use subtrees::EarlierTiles;

use super::block::Position;
use super::{Scratch, warp};
use bytemuck::Pod;
use core::marker::PhantomData;
use cuda_device::atomic::AtomicOrdering::Relaxed;
use cuda_device::atomic::DeviceAtomicU64;
use cuda_device::ext::shared;
use cuda_device::{fence, thread};

/// A cache line. Entries that share one get in each other's way.
const LINE_WORDS: usize = 16;
/// Entries are spread out as far as keeps them to this share of the input.
const INPUT_BYTES_PER_WORD: usize = 2048;
/// Enough for 32,768 tiles. Only larger grids spend instructions on more.
const USUAL_LEVELS: usize = 3;

/// One block's tile, and its way to the total of the earlier tiles.
pub struct LookBack<'a, T, const THREADS: usize> {
    /// The entries of each level in turn.
    entries: &'a [DeviceAtomicU64],
    /// Words from one entry to the next.
    spacing: usize,
    tile: u32,
    tiles: u32,
    /// The upper half of each word of this launch. It is never 0.
    tag: u32,
    orders_memory: bool,
    total: PhantomData<T>,
}

impl<'a, T: Pod, const THREADS: usize> LookBack<'a, T, THREADS> {
    /// One access moves four bytes and their tag, so relaxed ordering is enough.
    const WORDS: usize = size_of::<T>().div_ceil(4);
    const LEVELS: usize = if THREADS < 7 * 32 { THREADS / 32 } else { 7 };

    /// The words of scratch for `tiles` tiles, each of which stands for `tile_bytes` of input.
    #[inline(always)]
    pub fn scratch_len(tiles: usize, tile_bytes: usize) -> usize {
        LINE_WORDS + (first_entry(tiles as u32, 0) as usize + tiles) * Self::spacing(tile_bytes)
    }

    /// Takes the next of `tiles` tiles. Exactly that many blocks call it. While the ticket travels,
    /// each thread runs `meanwhile`.
    ///
    /// # Safety
    /// All threads of a block call it together, once. `scratch` has at least
    /// [`scratch_len`](Self::scratch_len) words. It starts as zeros, and from then on is given, whole, to
    /// look-backs alone: of any size and type, one launch at a time.
    #[inline(always)]
    pub unsafe fn join(
        scratch: &'a [DeviceAtomicU64],
        tiles: usize,
        tile_bytes: usize,
        meanwhile: impl FnOnce(),
    ) -> Self {
        const { assert!(THREADS.is_multiple_of(32), "a look-back takes whole warps") };
        assert!(tiles <= 1 << (5 * Self::LEVELS), "a look-back needs a warp for each level");
        assert!(tiles <= 1 << 31 && scratch.len() >= Self::scratch_len(tiles, tile_bytes));
        let is_leader = Position::new::<THREADS>().thread == 0;
        // The counter's lower half is the next ticket, and its upper half counts launches.
        let (counter, entries) = (&scratch[0], &scratch[LINE_WORDS..]);
        let drawn = if is_leader { counter.fetch_add(1, Relaxed) } else { 0 };
        meanwhile();

        let slot = shared![u64; 1];
        if is_leader {
            // SAFETY: one thread writes, and the block makes this call only once.
            unsafe { slot.write(0, drawn) };
        }
        thread::sync_threads();
        // SAFETY: it was written before the barrier.
        let drawn = unsafe { slot.read(0) };
        thread::sync_threads();

        let (tile, tiles, tag) = (drawn as u32, tiles as u32, (drawn >> 32) as u32 + 1);
        assert!(tile < tiles, "too many blocks have joined, or the scratch was not a look-back's");
        if is_leader && tile == tiles - 1 {
            counter.store(u64::from(tag % u32::MAX) << 32, Relaxed);
            scrub(entries, tag);
        }
        let spacing = Self::spacing(tile_bytes);
        Self { entries, spacing, tile, tiles, tag, orders_memory: false, total: PhantomData }
    }

    /// If `orders_memory`, all that an earlier tile's block did before its barrier and
    /// [`publish`](Self::publish) comes before all that this block does after [`prefix`](Self::prefix).
    #[inline(always)]
    pub fn ordering_memory(self, orders_memory: bool) -> Self {
        Self { orders_memory, ..self }
    }

    /// A look-back among only `tiles` tiles, of which this block's is number `tile`.
    ///
    /// # Safety
    /// Those tiles drew their tickets in order. The scratch has room for their entries from number `first`
    /// on, and no other tiles use those.
    #[inline(always)]
    pub unsafe fn within(self, first: usize, tile: usize, tiles: usize) -> Self {
        // SAFETY: the caller's.
        let entries = unsafe { self.entries.get_unchecked(first * self.spacing..) };
        Self { entries, tile: tile as u32, tiles: tiles as u32, ..self }
    }

    /// The number of this block's tile.
    #[inline(always)]
    pub fn tile(&self) -> usize {
        self.tile as usize
    }

    /// Whether it is the last.
    #[inline(always)]
    pub fn is_last(&self) -> bool {
        self.tile == self.tiles - 1
    }

    /// Tells later tiles this one's `total`. Call it as early as it is known.
    #[inline(always)]
    pub fn publish(&self, total: T) {
        if thread::threadIdx_x() == 0 {
            self.fence();
            self.write(first_entry(self.tiles, 0) + self.tile, total);
        }
    }

    /// Waits for the total of the earlier tiles. Call it after [`publish`](Self::publish).
    #[inline(always)]
    pub fn prefix(&self, shared: &mut Scratch<T>, identity: T, combine: impl Fn(T, T) -> T) -> T {
        let (level, lane, by_level) = (warp::number(), thread::threadIdx_x() % 32, shared.slots());
        let (mut earlier, mut writer) = (identity, 0);
        // Further up, the tile has no earlier siblings.
        if level < Self::LEVELS as u32 && self.node(level) != 0 {
            let (node, ends_parent) = (self.node(level), self.ends_parent(level));
            let sibling = self.wait_for_siblings(level, ends_parent, identity);
            let so_far = warp::inclusive_scan(sibling, 32, &combine);
            if ends_parent {
                self.publish_parent(level, so_far);
            }
            if !node.is_multiple_of(32) {
                (earlier, writer) = (so_far, node % 32 - 1);
            }
        }
        if lane == writer && level < Self::LEVELS as u32 {
            // SAFETY: each warp has its own slot, and earlier reads ended at the last barrier.
            unsafe { by_level.write(level as usize, earlier) };
        }
        thread::sync_threads();
        // SAFETY: the first `LEVELS` slots were written before the barrier.
        let with_level = |lower, level| combine(unsafe { by_level.read(level) }, lower);
        let mut prefix = (0..Self::LEVELS.min(USUAL_LEVELS)).fold(identity, with_level);
        if self.tiles > 1 << (5 * USUAL_LEVELS) {
            prefix = (USUAL_LEVELS..Self::LEVELS).fold(prefix, with_level);
        }
        thread::sync_threads();
        prefix
    }

    /// The number of the node that holds this tile, among those of `level`.
    #[inline(always)]
    fn node(&self, level: u32) -> u32 {
        self.tile >> (5 * level)
    }

    /// Whether this tile is the last under the parent of its node at `level`, and so must publish that.
    #[inline(always)]
    fn ends_parent(&self, level: u32) -> bool {
        self.tile.trailing_ones() >= 5 * (level + 1) && !self.is_last()
    }

    /// Gives each lane the total of one earlier sibling at `level`, and the other lanes `identity`. The last of
    /// 32 siblings may ask for its own total too.
    #[inline(always)]
    fn wait_for_siblings(&self, level: u32, wants_own: bool, identity: T) -> T {
        let (node, lane) = (self.node(level), thread::threadIdx_x() % 32);
        let entry = first_entry(self.tiles, level) + node / 32 * 32 + lane;
        let sibling = self.wait_for(entry, lane < node % 32 || wants_own, identity);
        self.fence();
        sibling
    }

    /// The last lane has the total, and every lane's wait must come before its write.
    #[inline(always)]
    fn publish_parent(&self, level: u32, total: T) {
        cuda_device::warp::sync_mask(u32::MAX);
        if thread::threadIdx_x() % 32 == 31 {
            self.fence();
            self.write(first_entry(self.tiles, level + 1) + self.node(level) / 32, total);
        }
    }

    #[inline(always)]
    fn write(&self, entry: u32, total: T) {
        for (i, word) in self.entry(entry).iter().enumerate() {
            let part = &bytemuck::bytes_of(&total)[Self::bytes_in(i)];
            let mut bytes = (u64::from(self.tag) << 32).to_le_bytes();
            bytes[..part.len()].copy_from_slice(part);
            word.store(u64::from_le_bytes(bytes), Relaxed);
        }
    }

    /// The total in `entry` if this lane `wants` it, and otherwise `total` as it is. The lanes loop
    /// together, since a warp that has come apart shuffles slowly.
    #[inline(always)]
    fn wait_for(&self, entry: u32, mut wants: bool, mut total: T) -> T {
        loop {
            if wants {
                wants = false;
                for (i, word) in self.entry(entry).iter().enumerate() {
                    let word = word.load(Relaxed);
                    let part = &mut bytemuck::bytes_of_mut(&mut total)[Self::bytes_in(i)];
                    part.copy_from_slice(&word.to_le_bytes()[..part.len()]);
                    wants |= (word >> 32) as u32 != self.tag;
                }
            }
            if !cuda_device::warp::any(wants) {
                return total;
            }
        }
    }

    #[inline(always)]
    fn fence(&self) {
        if self.orders_memory {
            fence::threadfence();
        }
    }

    #[inline(always)]
    fn entry(&self, entry: u32) -> &[DeviceAtomicU64] {
        // SAFETY: `join` has checked that there is room for every node of the tree.
        unsafe {
            self.entries.get_unchecked(entry as usize * self.spacing..).get_unchecked(..Self::WORDS)
        }
    }

    #[inline(always)]
    fn spacing(tile_bytes: usize) -> usize {
        (tile_bytes / INPUT_BYTES_PER_WORD).min(LINE_WORDS).max(Self::WORDS)
    }

    /// The bytes of a total that travel in `word`.
    #[inline(always)]
    fn bytes_in(word: usize) -> core::ops::Range<usize> {
        4 * word..size_of::<T>().min(4 * word + 4)
    }
}

/// Levels lie from the top down. All those above one have room within twice the size of the next.
#[inline(always)]
fn first_entry(tiles: u32, level: u32) -> u32 {
    2 * (tiles >> (5 * level) >> 5) + 2 * (7 - level)
}

/// Tags come round again after 2^32 launches. Each launch clears one old word, so none lasts that long.
#[inline(always)]
fn scrub(entries: &[DeviceAtomicU64], tag: u32) {
    // A panic that only one thread could reach would make `ptxas` doubt that warps stay together.
    let position = tag.checked_rem(entries.len().min(u32::MAX as usize) as u32);
    let Some(word) = position.and_then(|position| entries.get(position as usize)) else { return };
    let seen = word.load(Relaxed);
    if (seen >> 32) as u32 != tag {
        // This fails only if a tile of this launch has just written the word.
        let _ = word.compare_exchange(seen, 0, Relaxed, Relaxed);
    }
}
