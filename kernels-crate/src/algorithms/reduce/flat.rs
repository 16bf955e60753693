//! A reduction of one segment by the whole grid, in one launch.
//!
//! Each warp loads a [`Tile`](collective::Tile) of 4 KiB into its registers and reduces it. A [`Tree`](grid::Tree) then combines the
//! warps of all blocks. No block loops, so the number of multiprocessors has no effect on the order.

use super::{Results, padding, total_of_items};
use crate::array::{Count, Loader, Products};
use crate::collective::{self, Scratch, grid, warp};
use crate::element::{bf16, f16};
use crate::instances;
use crate::operator::*;
use crate::tuning::reduce::{FLAT_ROWS as ROWS, FLAT_THREADS as THREADS, flat_blocks};
use bytemuck::Pod;
use cuda_device::atomic::DeviceAtomicU64;
use cuda_device::ext::{LaunchConfig, Slice, Vector, shared};
use cuda_device::{kernel, launch_bounds, launch_contract, thread};

const WARPS: usize = THREADS / 32;
/// The input that one block takes.
pub const BLOCK_BYTES: usize = THREADS * ROWS * 16;

type Tile<T> = collective::Tile<T, 32, ROWS>;
type Tree<'a, Total> = grid::Tree<'a, Total, THREADS>;

/// Where a launch's input lies in all that is being reduced.
///
/// An input that is streamed is reduced in chunks, by launches that run in turn on one tree. They make the same
/// additions as one launch would, and the last of them writes the result.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Chunk {
    /// The position of the chunk's first element: a multiple of [`BLOCK_BYTES`].
    pub start: usize,
    /// The length of the whole.
    pub whole_len: usize,
}

/// What [`reduce`] takes besides its input.
#[repr(C)]
pub struct Arguments<U> {
    /// Which part of the whole the input is.
    pub chunk: Chunk,
    /// How many elements count. Only an input of one chunk can have a count on the device.
    pub count: Count,
    /// [`tree_len`] words for the whole. They are zeros before the first chunk, and again after the last.
    pub tree: Slice<DeviceAtomicU64>,
    /// Where the one result goes.
    pub results: Results<U>,
}

/// The blocks that reduce `bytes` of input. An empty input still needs one, to write the result.
#[inline(always)]
pub fn blocks(bytes: usize) -> usize {
    bytes.div_ceil(BLOCK_BYTES).max(1)
}

/// The launch that reduces `bytes` of input.
pub fn config(bytes: usize) -> LaunchConfig {
    LaunchConfig::new(blocks(bytes), THREADS)
}

/// The words of the tree for `bytes` of input.
pub fn tree_len<Total: Pod>(bytes: usize) -> usize {
    Tree::<Total>::scratch_len(blocks(bytes))
}

/// Reduces the items of `input` that count.
///
/// # Safety
/// The launch is the [`config`] of the input, and the arguments are as their fields say.
#[kernel(handle, instances::reductions!())]
#[launch_bounds(THREADS, flat_blocks(L::ARRAYS, size_of::<A::Total>(), A::COMMUTES))]
#[launch_contract(domain = 1, block = (THREADS, 1, 1))]
pub unsafe fn reduce<A: Aggregate<L::Item>, L: Loader>(
    aggregate: A,
    input: L,
    arguments: Arguments<A::Output>,
) {
    // SAFETY: the kernel's launch and arguments are passed on, and each thread gets here once.
    unsafe { reduce_body(aggregate, input, arguments) }
}

/// The body of [`reduce`], which the kernel of a user's operator shares.
///
/// # Safety
/// As for `reduce`. Each thread calls it once.
#[inline(always)]
pub unsafe fn reduce_body<A: Aggregate<L::Item>, L: Loader>(
    aggregate: A,
    input: L,
    Arguments { chunk, count, tree, results }: Arguments<A::Output>,
) {
    let whole_len = count.of(chunk.whole_len);
    let blocks = blocks(whole_len * size_of::<L::Element>());
    let block = thread::blockIdx_x() as usize;
    if block >= blocks {
        return;
    }

    // Start the loads, and then draw the tree's ticket, so that the two travel at the same time.
    let len = input.capacity().min(whole_len);
    let tile = block * WARPS + warp::number() as usize;
    let loaded = input.load(padding(aggregate), |array, padding| {
        Tile::load_striped(&array[..array.len().min(len)], tile, padding)
    });
    let earlier_blocks = chunk.start / (WARPS * Tile::<L::Element>::LEN);
    let tree = Tree::join(&tree, earlier_blocks + block, blocks);

    let slots = Vector::<L::Element>::LANES;
    let first = tile * Tile::<L::Element>::LEN + thread::threadIdx_x() as usize % 32 * slots;
    let get = |row, slot| L::item(&loaded, |tile| tile.get(row, slot));
    let items = Items { rows: ROWS, slots, first: chunk.start + first, get };
    let present = len.saturating_sub(first).min(Tile::<L::Element>::LEN) as u32;
    let in_thread = share_of_tile(aggregate, items, present);

    // SAFETY: this is the memory's only use, and the whole block makes it.
    let mut scratch = unsafe { Scratch::new(shared![A::Total; 32]) };
    let combine = |earlier, later| aggregate.combine(earlier, later);
    if let Some(total) = tree.reduce(&mut scratch, in_thread, aggregate.identity(), combine) {
        results.check_len(whole_len, count.status);
        // SAFETY: there is one segment, and only one thread of the grid gets the total.
        unsafe { results.write(0, aggregate.finish(total, whole_len)) };
    }
}

/// This thread's share of the total of its warp's tile. The shares of the lanes, in order, make that total.
#[inline(always)]
fn share_of_tile<A: Aggregate<T>, T>(
    aggregate: A,
    items: Items<impl Fn(usize, usize) -> T>,
    present: u32,
) -> A::Total {
    if A::COMMUTES {
        return total_of_items(aggregate, items, present);
    }
    // A thread's vectors lie between those of the other lanes. To keep the order, the warp reduces row by row.
    let mut rows = [aggregate.identity(); ROWS];
    for (row, total) in rows.iter_mut().enumerate() {
        let offset = items.offset(row, 0);
        let get = |_, slot| (items.get)(row, slot);
        let vector =
            Items { rows: 1, slots: items.slots, first: items.first + offset as usize, get };
        *total = total_of_items(aggregate, vector, present.saturating_sub(offset));
    }
    let total = warp::reduce_rows(&mut rows, |earlier, later| aggregate.combine(earlier, later));
    if thread::threadIdx_x().is_multiple_of(32) { total } else { aggregate.identity() }
}
