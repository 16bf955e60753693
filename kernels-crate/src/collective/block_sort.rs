//! A radix sort within one block.

use super::{BlockRank, Striped};
use crate::element::Word;
use bytemuck::Pod;
use core::marker::PhantomData;
use cuda_device::ext::{Region, opaque, sync_threads_any};
use cuda_device::thread;

/// A stable sort of a block's [`Striped`] keys, each of which carries a value. `V` may be `()`.
///
/// This is a least-significant-digit radix sort. Each pass [ranks](BlockRank) the keys by one byte,
/// scatters them to their places in shared memory, and reads them back. A pass is skipped if all
/// keys have the same value in its byte.
///
/// ```
/// # use cuda_device::ext::{Executor, LaunchConfig, Region};
/// # use cuda_device::{DisjointSlice, kernel, launch_contract, thread};
/// use warpwright_kernels::collective::{BlockSort, Striped};
///
/// type Sorter = BlockSort<u32, (), 4>;
///
/// #[kernel]
/// #[launch_contract(domain = 1, block = (32, 1, 1), dynamic_shared_range = (2608, 4096))]
/// fn sort_128(input: &[u32], mut out: DisjointSlice<[u32; 4]>) {
///     let layout = Striped::<4>::new(128, 32);
///     let mut keys = core::array::from_fn(|item| input[layout.position(item)]);
///     // SAFETY: the launch gives one warp `Sorter::bytes(32)` of shared memory.
///     let sorter = unsafe { Sorter::new(&mut Region::dynamic_shared(), 32) };
///     // SAFETY: every thread makes this call, and nothing else uses the shared memory.
///     unsafe { sorter.sort(layout, (&mut keys, &mut [(); 4]), input[0], |key| key) };
///     *out.get_mut(thread::index_1d()).unwrap() = keys;
/// }
///
/// let input: Vec<u32> = (0..128).rev().collect();
/// let mut keys = vec![[0; 4]; 32];
/// let config = LaunchConfig::new(1, 32).with_shared_bytes(Sorter::bytes(32));
/// sort_128(&Executor::new().checked(), config, &input, &mut keys)?;
/// // The sorted keys are striped too.
/// assert_eq!(keys[..2], [[0, 32, 64, 96], [1, 33, 65, 97]]);
/// # Ok::<(), cuda_device::ext::LaunchError>(())
/// ```
pub struct BlockSort<K, V, const ITEMS: usize> {
    ranking: BlockRank,
    keys: Region<K>,
    values: Region<V>,
    items: PhantomData<[K; ITEMS]>,
}

impl<K: Pod, V: Pod, const ITEMS: usize> BlockSort<K, V, ITEMS> {
    /// The bytes of shared memory that a block of `threads` threads needs.
    pub const fn bytes(threads: usize) -> usize {
        BlockRank::bytes(threads) + threads * ITEMS * (size_of::<K>() + size_of::<V>())
    }

    /// Takes [`bytes`](Self::bytes) bytes from the front of `memory`.
    ///
    /// # Safety
    /// - `memory` is this block's shared memory, is aligned to 16 bytes, and is large enough.
    /// - The block has `threads` threads, which is a multiple of 32.
    #[inline(always)]
    pub unsafe fn new(memory: &mut Region<u8>, threads: u32) -> Self {
        // SAFETY: the caller gives aligned shared memory and whole warps, as the ranking needs, and
        // `Self::bytes` includes the ranking's bytes.
        let ranking = unsafe { BlockRank::new(memory, threads) };
        let len = threads as usize * ITEMS;
        Self { ranking, keys: memory.take(len), values: memory.take(len), items: PhantomData }
    }

    /// Sorts the keys in ascending order of `rank(key)`, an unsigned integer of which only the
    /// lowest `size_of::<K>()` bytes are compared. `first` is any one of the keys, and must be the
    /// same in all threads. The padding past the end of the run must have the highest rank, so that
    /// it stays there.
    ///
    /// The sort starts with a barrier, but does not end with one.
    ///
    /// # Safety
    /// - All threads of the block call it together, with a `layout` that was made for this block.
    /// - Nothing else uses the sort's shared memory during the call.
    #[inline(always)]
    pub unsafe fn sort<R: Word>(
        &self,
        layout: Striped<ITEMS>,
        (keys, values): (&mut [K; ITEMS], &mut [V; ITEMS]),
        first: K,
        rank: impl Fn(K) -> R,
    ) {
        // Collect the bits in which any of this thread's keys differs from `first`.
        let mut differences = R::zeroed();
        layout.each(|item| {
            if layout.is_present(item) {
                differences = differences | (rank(keys[item]) ^ rank(first));
            }
        });
        // LLVM must not see the bound, or it makes a copy of the pass for each byte.
        let key_bits = if size_of::<K>() > 1 { opaque(8 * size_of::<K>() as u32) } else { 8 };
        let mut shift = 0;
        while shift < key_bits {
            let byte = |word: R| (word >> shift).to::<u8>();
            if sync_threads_any(byte(differences) != 0) {
                // Pack four digits into each register. `opaque` stops LLVM from undoing the
                // packing, and giving each digit a register of its own.
                let mut words = [0; ITEMS];
                layout.each(|item| {
                    words[item / 4] |= u32::from(byte(rank(keys[item]))) << (item % 4 * 8)
                });
                let digit = |item: usize| (opaque(words[item / 4]) >> (item % 4 * 8)) as u8;
                // SAFETY: the caller brings all threads here with the block's layout, and the vote
                // above sends them all into this branch.
                unsafe { self.ranking.count(layout, digit, |_, _| {}) };
                layout.each(|item| {
                    // SAFETY: every thread places the digits that it has just counted, in order.
                    let place = unsafe { self.ranking.place(digit(item)) };
                    // SAFETY: each key has a distinct place within the tile, and the barriers in
                    // `count` ended the previous pass's reads.
                    unsafe {
                        self.keys.write(place, keys[item]);
                        self.values.write(place, values[item]);
                    }
                });
                thread::sync_threads();
                layout.each(|item| {
                    // SAFETY: the places are a permutation of the positions in use, so this position
                    // was written before the barrier.
                    unsafe {
                        keys[item] = self.keys.read(layout.position(item));
                        values[item] = self.values.read(layout.position(item));
                    }
                });
            }
            shift += 8;
        }
    }
}
