//! A reduction over all the blocks of a grid, within one launch.
//!
//! Blocks are the leaves of a tree in which each node has up to `THREADS` children. A child
//! publishes its total in global memory. One child's block also acts for the parent: each of its
//! threads collects one total, the block reduces them, and it goes on as a child one level up.
//!
//! The block that acts for the parent is the one that draws the last ticket among its siblings.
//! Blocks draw their tickets when they start work, which has two effects. The last block knows that
//! its siblings are running, so it can wait for them with no risk of deadlock. And the siblings can
//! publish and exit at once, with no fence and no atomic operation to wait for. Timing decides
//! which block combines the totals, but never their order.

use super::{Scratch, block};
use bytemuck::Pod;
use core::marker::PhantomData;
use cuda_device::atomic::AtomicOrdering::Relaxed;
use cuda_device::atomic::DeviceAtomicU64;
use cuda_device::ext::sync_threads_any;
use cuda_device::thread;

/// A status word holds seven bytes of a total, and this flag. One atomic access moves both, so a
/// reader that sees the flag also sees the data, and relaxed ordering is enough.
const PUBLISHED: u64 = 1 << 56;
const BYTES_PER_WORD: usize = 7;
/// The ticket counter gets a whole cache line, so that polling of the status words does not slow
/// it.
const TICKET_WORDS: usize = 16;

/// One block's handle to a reduction over the whole grid.
///
/// ```
/// # use cuda_device::atomic::DeviceAtomicU64;
/// # use cuda_device::ext::{Executor, LaunchConfig, shared};
/// # use cuda_device::{DisjointSlice, kernel, launch_contract, thread};
/// use warpwright_kernels::collective::{Scratch, grid::Tree};
///
/// /// `words` must be the zeroed scratch of this grid's tree.
/// #[kernel]
/// #[launch_contract(domain = 1, block = (32, 1, 1))]
/// unsafe fn sum(input: &[u32], words: &[DeviceAtomicU64], mut out: DisjointSlice<u32>) {
///     assert_eq!(out.len(), 1);
///     let value = input[thread::index_1d().get()];
///     let block = thread::blockIdx_x() as usize;
///     let tree = Tree::<u32, 32>::join(words, block, thread::gridDim_x() as usize);
///     // SAFETY: nothing else uses this memory, and every thread makes the same calls on it.
///     let mut scratch = unsafe { Scratch::new(shared![u32; 32]) };
///     if let Some(total) = tree.reduce(&mut scratch, value, 0, |a, b| a + b) {
///         // SAFETY: `out` has one element, and only one thread of the grid gets the total.
///         unsafe { *out.get_unchecked_mut(0) = total };
///     }
/// }
///
/// let input: Vec<u32> = (0..96).collect();
/// let mut words = vec![0; Tree::<u32, 32>::scratch_len(3)];
/// let mut total = vec![0];
/// let config = LaunchConfig::new(3, 32);
/// // SAFETY: `words` is zeros, and is long enough for three blocks.
/// unsafe { sum(&Executor::new().checked(), config, &input, &mut words, &mut total) }?;
/// assert_eq!(total[0], (0..96).sum());
/// # Ok::<(), cuda_device::ext::LaunchError>(())
/// ```
pub struct Tree<'a, T, const THREADS: usize> {
    /// The scratch of this level and of those above it.
    scratch: &'a [DeviceAtomicU64],
    /// The number of this block's node, among the `nodes` of the current level.
    node: usize,
    nodes: usize,
    /// The number of siblings that joined before this node. Only thread 0 has it.
    ticket: u64,
    total: PhantomData<T>,
}

impl<'a, T: Pod, const THREADS: usize> Tree<'a, T, THREADS> {
    const WORDS_PER_TOTAL: usize = size_of::<T>().div_ceil(BYTES_PER_WORD);
    /// A family is the children of one parent. They share a ticket counter.
    const WORDS_PER_FAMILY: usize = TICKET_WORDS + THREADS * Self::WORDS_PER_TOTAL;

    /// The words of scratch that a tree of `leaves` blocks needs.
    pub const fn scratch_len(leaves: usize) -> usize {
        let mut nodes = leaves;
        let mut families = 0;
        while nodes > 1 {
            nodes = nodes.div_ceil(THREADS);
            families += nodes;
        }
        families * Self::WORDS_PER_FAMILY
    }

    /// Enters this block into the tree as leaf number `node` of `nodes`, and draws its ticket. Call
    /// it just after starting the block's loads, so that the latencies of the ticket and the loads
    /// overlap.
    ///
    /// `scratch` must start as zeros. It holds zeros again once every block has called
    /// [`Self::reduce`].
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
            let family = self.family();
            let parent = self.node / THREADS;
            if let Some(total) = total {
                Self::publish(family, self.node % THREADS, total);
            }
            let children = THREADS.min(self.nodes - parent * THREADS);
            if !sync_threads_any(self.ticket == children as u64 - 1) {
                return None;
            }

            // This block drew the last ticket, so it goes on as the parent. Each thread collects
            // one child's total, and thread 0 resets the ticket counter for the next launch.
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

    /// One of a child's status words. Adjacent children have adjacent words, so polling coalesces.
    #[inline(always)]
    fn status(family: &[DeviceAtomicU64], child: usize, word: usize) -> &DeviceAtomicU64 {
        &family[TICKET_WORDS + word * THREADS + child]
    }

    /// Writes a child's total to its status words, each with the [`PUBLISHED`] flag.
    #[inline(always)]
    fn publish(family: &[DeviceAtomicU64], child: usize, total: T) {
        for word in 0..Self::WORDS_PER_TOTAL {
            let part = &bytemuck::bytes_of(&total)[Self::bytes_in(word)];
            let bits = part.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
            Self::status(family, child, word).store(PUBLISHED | bits, Relaxed);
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

    /// The bytes of a total that status word number `word` holds.
    #[inline(always)]
    fn bytes_in(word: usize) -> core::ops::Range<usize> {
        word * BYTES_PER_WORD..size_of::<T>().min((word + 1) * BYTES_PER_WORD)
    }
}
