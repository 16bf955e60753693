//! A radix sort within one block.

use super::{BlockRank, Striped};
use crate::element::Word;
use bytemuck::Pod;
use core::marker::PhantomData;
use cuda_device::ext::{Region, opaque, sync_threads_any};
use cuda_device::thread;

/// Sorts a block's [`Striped`] keys, and a value with each, stably. `V` may be `()`.
///
/// For each byte of the keys' ranks, from the lowest up, it [ranks](BlockRank) the keys and moves them
/// through shared memory. It skips a byte in which all agree.
pub struct BlockSort<K, V, const ITEMS: usize> {
    ranking: BlockRank,
    keys: Region<K>,
    values: Region<V>,
    items: PhantomData<[K; ITEMS]>,
}

impl<K: Pod, V: Pod, const ITEMS: usize> BlockSort<K, V, ITEMS> {
    /// The shared memory for a block of `threads`.
    pub const fn bytes(threads: usize) -> usize {
        BlockRank::bytes(threads) + threads * ITEMS * (size_of::<K>() + size_of::<V>())
    }

    /// Takes its [`bytes`](Self::bytes) from `memory`.
    ///
    /// # Safety
    /// As for [`BlockRank::new`].
    #[inline(always)]
    pub unsafe fn new(memory: &mut Region<u8>, threads: u32) -> Self {
        // SAFETY: the caller's.
        let (ranking, len) = (unsafe { BlockRank::new(memory, threads) }, threads as usize * ITEMS);
        Self { ranking, keys: memory.take(len), values: memory.take(len), items: PhantomData }
    }

    /// Sorts by `rank`, of which as many low bytes count as a key has. `first` is any one of the keys,
    /// the same in all threads. Items past the end must have the highest rank, and stay there.
    ///
    /// It starts with a barrier, and does not end with one.
    ///
    /// # Safety
    /// All threads call it, with the layout of this block. Nothing else uses its memory meanwhile.
    #[inline(always)]
    pub unsafe fn sort<R: Word>(
        &self,
        layout: Striped<ITEMS>,
        (keys, values): (&mut [K; ITEMS], &mut [V; ITEMS]),
        first: K,
        rank: impl Fn(K) -> R,
    ) {
        let mut differences = R::zeroed();
        layout.each(|item| {
            if layout.is_present(item) {
                differences = differences | (rank(keys[item]) ^ rank(first));
            }
        });
        let mut shift = 0;
        while shift < 8 * size_of::<K>() as u32 {
            let byte = |word: R| (word >> shift).to::<u8>();
            if sync_threads_any(byte(differences) != 0) {
                // Four digits share a register. LLVM must not see that it could keep them apart.
                let mut words = [0; ITEMS];
                layout.each(|item| {
                    words[item / 4] |= u32::from(byte(rank(keys[item]))) << (item % 4 * 8)
                });
                let digit = |item: usize| (opaque(words[item / 4]) >> (item % 4 * 8)) as u8;
                // SAFETY: each key has a place of its own, and barriers part the writes from the reads.
                unsafe {
                    self.ranking.count(layout, digit, |_, _| {});
                    layout.each(|item| {
                        let place = self.ranking.place(digit(item));
                        self.keys.write(place, keys[item]);
                        self.values.write(place, values[item]);
                    });
                    thread::sync_threads();
                    layout.each(|item| {
                        keys[item] = self.keys.read(layout.position(item));
                        values[item] = self.values.read(layout.position(item));
                    });
                }
            }
            shift += 8;
        }
    }
}
