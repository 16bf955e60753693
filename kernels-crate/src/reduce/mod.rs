//! Reductions: one launch that reads the input once.
//!
//! Elements are the leaves of a balanced binary tree: each is combined with its neighbour, each pair with the
//! next pair, and so on. Any aligned run of a power of two is a subtree. So a warp reduces a [`Tile`] of 4 KiB,
//! a [`Tree`](grid::Tree) combines the warps of all blocks, and the bits of a float sum depend on neither.

mod extremum;
mod sum;

pub use extremum::{ArgMax, ArgMin, Max, Min};
pub use sum::{Mean, Sum};

use crate::collective::{self, Scratch, grid, warp};
use crate::element::{Accumulator, Element, Float, Native, bf16, f16};
use crate::fault::{self, Fault, Status};
use crate::{each_element, each_float};
use bytemuck::{Pod, Zeroable};
use cuda_device::atomic::{DeviceAtomicU32, DeviceAtomicU64};
use cuda_device::ext::{LaunchConfig, shared};
use cuda_device::{DisjointSlice, kernel, launch_bounds, launch_contract, thread};

/// The threads of a block.
pub const THREADS: usize = 512;
const WARPS: usize = THREADS / 32;
/// The 16-byte loads that each thread has in flight.
const ROWS: usize = 8;
/// While one block combines its totals, another keeps the memory busy. This allows 64 registers.
const MIN_BLOCKS: usize = 2;

/// One thread's share of a warp's input.
pub type Tile<T> = collective::Tile<T, 32, ROWS>;
pub(crate) type Tree<'a, Total> = grid::Tree<'a, Total, THREADS>;

/// A way to reduce elements of type `T`.
pub trait Reduction<T: Element>: 'static {
    /// What is known about some of the elements.
    type Total: Pod;
    /// What the output is made of.
    type Output: Element;

    /// Whether there is a result for no elements.
    const HAS_EMPTY_RESULT: bool = false;

    /// An element that changes no result, wherever it is added after the real ones.
    fn padding() -> T;

    /// The total of no elements.
    fn identity() -> Self::Total;

    /// This lane's contribution to the total of a tile, in a [`Part`] that begins at `start`. The whole warp
    /// calls it.
    ///
    /// Where order cannot matter, it is the total of the lane's own elements. Those are interleaved with the other
    /// lanes', so floats take [`Tile::reduce_in_order`] instead.
    fn fold(tile: &Tile<T>, start: usize) -> Self::Total;

    /// The total of two totals.
    fn combine(a: Self::Total, b: Self::Total) -> Self::Total;

    /// Writes the result for the total of all `len` elements.
    fn finish(total: Self::Total, len: usize, out: &mut [Self::Output]);
}

/// Where a launch's input lies in all that is being reduced.
///
/// An input can be reduced in parts, by launches that run in turn on one scratch. They build the
/// same tree as one launch would, and the last of them writes the result.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Part {
    /// The position of the part's first element: a multiple of the 64 KiB that a block takes.
    pub start: usize,
    /// The length of the whole.
    pub whole_len: usize,
}

impl Part {
    /// All of `len` elements.
    pub fn whole(len: usize) -> Self {
        Self { start: 0, whole_len: len }
    }

    /// This part, cut short by a `count` on the device, or `None` in a block that is then not needed.
    /// Only a whole can have a count.
    #[inline(always)]
    pub(crate) fn counted<T: Element>(self, count: &[u64], status: &Status) -> Option<Self> {
        let whole_len = fault::counted(self.whole_len, count, status);
        let is_needed = (thread::blockIdx_x() as usize) < blocks::<T>(whole_len);
        is_needed.then_some(Self { whole_len, ..self })
    }

    /// Enters this block in the tree of the whole.
    #[inline(always)]
    pub(crate) fn join<T: Element, Total: Pod>(
        self,
        scratch: &[DeviceAtomicU64],
    ) -> Tree<'_, Total> {
        let block = self.start / (WARPS * Tile::<T>::LEN) + thread::blockIdx_x() as usize;
        Tree::join(scratch, block, blocks::<T>(self.whole_len))
    }
}

/// The launch that reduces `len` elements.
pub fn config<T: Element>(len: usize) -> LaunchConfig {
    LaunchConfig::new(blocks::<T>(len), THREADS)
}

/// The words of scratch that reducing `len` elements needs.
pub fn scratch_len<R: Reduction<T>, T: Element>(len: usize) -> usize {
    Tree::<R::Total>::scratch_len(blocks::<T>(len))
}

/// An empty input still needs a block, to write the result.
#[inline(always)]
pub(crate) fn blocks<T: Element>(len: usize) -> usize {
    len.div_ceil(WARPS * Tile::<T>::LEN).max(1)
}

/// Loads this warp's tile of `input`.
#[inline(always)]
pub(crate) fn load<T: Element>(input: &[T], padding: T) -> Tile<T> {
    Tile::load_striped(
        input,
        thread::blockIdx_x() as usize * WARPS + warp::number() as usize,
        padding,
    )
}

/// Combines the `value`s of all threads of the grid, in order. One thread gets the total.
///
/// # Safety
/// Every thread calls it once, and `combine` does not call it.
#[inline(always)]
pub(crate) unsafe fn total<A: Pod>(
    tree: Tree<A>,
    value: A,
    identity: A,
    combine: impl Fn(A, A) -> A,
) -> Option<A> {
    // SAFETY: this is the memory's only use, and the whole block makes it.
    let mut shared = unsafe { Scratch::new(shared![A; 32]) };
    tree.reduce(&mut shared, value, identity, combine)
}

/// Reduces the [counted](fault::counted) elements of `input` by `R`, into `out`.
///
/// # Safety
/// The launch is the [`config`] of `input`. `scratch` is the [`scratch_len`] of the whole: zeros
/// before the first part, and as the last launch left it after that. It ends as zeros again.
#[kernel(
    each_element!(Sum),
    each_element!(Mean),
    each_element!(Min),
    each_element!(Max),
    each_element!(ArgMin),
    each_element!(ArgMax)
)]
#[launch_bounds(THREADS, MIN_BLOCKS)]
#[launch_contract(domain = 1, block = (THREADS, 1, 1), requires = (out.len() >= 1))]
pub unsafe fn reduce<R: Reduction<T>, T: Element>(
    input: &[T],
    count: &[u64],
    status: &[DeviceAtomicU32],
    part: Part,
    scratch: &[DeviceAtomicU64],
    mut out: DisjointSlice<R::Output>,
) {
    let Some(part) = part.counted::<T>(count, status) else { return };
    if part.whole_len == 0 && !R::HAS_EMPTY_RESULT {
        return Fault::Empty.report(status);
    }
    let input = &input[..input.len().min(part.whole_len)];
    let tile = load(input, R::padding());
    let tree = part.join::<T, _>(scratch);
    let in_lane = R::fold(&tile, part.start);
    // SAFETY: every thread of a block that is needed gets here, once.
    if let Some(total) = unsafe { total(tree, in_lane, R::identity(), R::combine) } {
        // SAFETY: only one thread of the grid gets the total.
        let out = unsafe { core::slice::from_raw_parts_mut(out.as_mut_ptr(), out.len()) };
        R::finish(total, part.whole_len, out);
    }
}

/// The sum of `a[i] * b[i]`, in the tree of a [`Sum`]. Each product is rounded before it is added.
///
/// # Safety
/// As for [`reduce`] with [`Sum`].
#[kernel(each_float!())]
#[launch_bounds(THREADS)]
#[launch_contract(
    domain = 1,
    block = (THREADS, 1, 1),
    requires = (a.len() == b.len(), out.len() == 1)
)]
pub unsafe fn dot<T: Float>(
    a: &[T],
    b: &[T],
    count: &[u64],
    status: &[DeviceAtomicU32],
    part: Part,
    scratch: &[DeviceAtomicU64],
    mut out: DisjointSlice<T::Sum>,
) {
    let Some(part) = part.counted::<T>(count, status) else { return };
    let [a, b] = [a, b].map(|input| &input[..input.len().min(part.whole_len)]);
    let (a, b) = (load(a, T::zeroed()), load(b, T::zeroed()));
    let tree = part.join::<T, _>(scratch);
    let product = |row, lane| T::Sum::of(a.get(row, lane)).times(T::Sum::of(b.get(row, lane)));
    let in_lane = Tile::<T>::reduce_in_order(product, T::Sum::zeroed(), T::Sum::plus);
    // SAFETY: every thread of a block that is needed gets here, once.
    if let Some(total) = unsafe { total(tree, in_lane, T::Sum::zeroed(), T::Sum::plus) } {
        // SAFETY: only one thread of the grid gets the total, and the contract gives it a slot.
        unsafe { *out.get_unchecked_mut(0) = sum::without_negative_zero(total) };
    }
}
