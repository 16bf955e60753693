//! A reduction over all the blocks of a grid, within one launch.
//!
//! Blocks are the leaves of a tree in which each node has up to `THREADS` children. A child
//! publishes its total in global memory. One child's block also acts for the parent: each of its
//! threads collects one total, the block reduces them, and it goes on as a child one level up.
//!
//! That block is the one to draw its siblings' last ticket. Tickets are drawn at the start of the
//! work, which has two effects. The last to draw knows that the others are running, so it can
//! wait for them with no risk of deadlock. And the others publish and leave at once, with no fence
//! and no atomic to wait for. Timing picks which block does the adding, and never the order.

use super::{Scratch, block};
use bytemuck::Pod;
use core::marker::PhantomData;
use cuda_device::atomic::AtomicOrdering::Relaxed;
use cuda_device::atomic::DeviceAtomicU64;
use cuda_device::ext::sync_threads_any;
use cuda_device::thread;

/// A status word holds seven bytes of a total and this flag. One access moves both, so a word that
/// shows the flag has its data too, and relaxed ordering is enough.
const PUBLISHED: u64 = 1 << 56;
const BYTES_PER_WORD: usize = 7;
/// A ticket counter has a cache line to itself, away from the polling.
const TICKET_WORDS: usize = 16;

/// One block's place in the tree.
pub struct Tree<'a, T, const THREADS: usize> {
    /// The scratch of this level and of those above it.
    scratch: &'a [DeviceAtomicU64],
    node: usize,
    nodes: usize,
    /// In thread 0, how many siblings arrived earlier.
    ticket: u64,
    total: PhantomData<T>,
}

impl<'a, T: Pod, const THREADS: usize> Tree<'a, T, THREADS> {
    const WORDS_PER_TOTAL: usize = size_of::<T>().div_ceil(BYTES_PER_WORD);
    const WORDS_PER_FAMILY: usize = TICKET_WORDS + THREADS * Self::WORDS_PER_TOTAL;

    /// The words of scratch that a tree of `leaves` blocks needs.
    pub const fn scratch_len(leaves: usize) -> usize {
        let (mut nodes, mut families) = (leaves, 0);
        while nodes > 1 {
            nodes = nodes.div_ceil(THREADS);
            families += nodes;
        }
        families * Self::WORDS_PER_FAMILY
    }

    /// Enters this block as `node` of `nodes`. Call it just after starting the block's loads, so
    /// that the ticket and the data travel at the same time.
    ///
    /// `scratch` starts as zeros, and is zeros again once every node has called [`Self::reduce`].
    #[inline(always)]
    pub fn join(scratch: &'a [DeviceAtomicU64], node: usize, nodes: usize) -> Self {
        const { assert!(THREADS > 1, "a tree needs at least two children to a node") };
        let mut tree = Self { scratch, node, nodes, ticket: u64::MAX, total: PhantomData };
        if nodes > 1 && thread::threadIdx_x() == 0 {
            tree.ticket = tree.family()[0].fetch_add(1, Relaxed);
        }
        tree
    }

    /// Combines the values of all threads of all blocks, in order. One thread gets the total.
    #[inline(always)]
    pub fn reduce(
        mut self,
        shared: &mut Scratch<T>,
        mut value: T,
        identity: T,
        combine: impl Fn(T, T) -> T,
    ) -> Option<T> {
        let thread = thread::threadIdx_x() as usize;
        loop {
            let total = block::reduce::<T, THREADS>(shared, value, &combine);
            if self.nodes == 1 {
                return total;
            }
            let (family, parent) = (self.family(), self.node / THREADS);
            if let Some(total) = total {
                Self::publish(family, self.node % THREADS, total);
            }
            let children = THREADS.min(self.nodes - parent * THREADS);
            if !sync_threads_any(self.ticket == children as u64 - 1) {
                return None;
            }

            let parents = self.nodes.div_ceil(THREADS);
            self = Self::join(&self.scratch[parents * Self::WORDS_PER_FAMILY..], parent, parents);
            value = if thread < children { Self::collect(family, thread) } else { identity };
            if thread == 0 {
                family[0].store(0, Relaxed);
            }
        }
    }

    /// The words that this node shares with its siblings: a ticket counter, then their totals.
    #[inline(always)]
    fn family(&self) -> &'a [DeviceAtomicU64] {
        &self.scratch[self.node / THREADS * Self::WORDS_PER_FAMILY..][..Self::WORDS_PER_FAMILY]
    }

    #[inline(always)]
    fn status(family: &[DeviceAtomicU64], child: usize, word: usize) -> &DeviceAtomicU64 {
        &family[TICKET_WORDS + word * THREADS + child]
    }

    #[inline(always)]
    fn publish(family: &[DeviceAtomicU64], child: usize, total: T) {
        for word in 0..Self::WORDS_PER_TOTAL {
            let part = &bytemuck::bytes_of(&total)[Self::bytes_in(word)];
            let mut bytes = PUBLISHED.to_le_bytes();
            bytes[..part.len()].copy_from_slice(part);
            Self::status(family, child, word).store(u64::from_le_bytes(bytes), Relaxed);
        }
    }

    /// Waits for a child's total, and leaves its words zero for the next launch.
    #[inline(always)]
    fn collect(family: &[DeviceAtomicU64], child: usize) -> T {
        let mut total = T::zeroed();
        let mut flags = 0;
        while flags == 0 {
            flags = PUBLISHED;
            for word in 0..Self::WORDS_PER_TOTAL {
                let status = Self::status(family, child, word).load(Relaxed);
                let part = &mut bytemuck::bytes_of_mut(&mut total)[Self::bytes_in(word)];
                part.copy_from_slice(&status.to_le_bytes()[..part.len()]);
                flags &= status;
            }
        }
        for word in 0..Self::WORDS_PER_TOTAL {
            Self::status(family, child, word).store(0, Relaxed);
        }
        total
    }

    /// The bytes of a total that travel in `word`.
    #[inline(always)]
    fn bytes_in(word: usize) -> core::ops::Range<usize> {
        word * BYTES_PER_WORD..size_of::<T>().min((word + 1) * BYTES_PER_WORD)
    }
}
