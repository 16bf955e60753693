//! Reductions: one launch that reads the input once.
//!
//! Each block loads one 64 KiB tile. Each thread folds its 128 bytes of it, and a
//! [`Tree`](grid::Tree) combines the threads of all blocks. The shape of the whole tree follows from
//! the length and the constants below, so a float sum has the same bits on every run and on every
//! machine. Changing a constant changes those bits.

mod extremum;
mod sum;

pub use extremum::{ArgMax, ArgMin, Max, Min};
pub use sum::{Mean, Sum};

use crate::collective::{self, grid};
use crate::element::{Accumulator, Element, Float, Native, bf16, f16};
use crate::{each_element, each_float};
use bytemuck::{Pod, Zeroable};
use cuda_device::atomic::DeviceAtomicU64;
use cuda_device::ext::LaunchConfig;
use cuda_device::{DisjointSlice, kernel, launch_bounds, launch_contract, thread};

const THREADS: usize = 512;
/// The 16-byte loads that each thread has in flight.
const ROWS: usize = 8;
/// While one block combines its totals, another keeps the memory busy. This allows 64 registers.
const MIN_BLOCKS: usize = 2;

/// One thread's share of a block's input.
pub type Tile<T> = collective::Tile<T, THREADS, ROWS>;
type Tree<'a, Total> = grid::Tree<'a, Total, THREADS>;

/// A way to reduce elements of type `T`.
pub trait Reduction<T: Element>: 'static {
    /// What is known about some of the elements.
    type Total: Pod;
    /// What the output is made of.
    type Output: Element;

    /// An element that changes no result, wherever it is added after the real ones.
    fn padding() -> T;

    /// The total of no elements.
    fn identity() -> Self::Total;

    /// The total of one thread's elements.
    fn fold(tile: &Tile<T>) -> Self::Total;

    /// The total of two totals. The striped layout interleaves the threads' elements, so this must
    /// be commutative as well as associative, up to rounding.
    fn combine(a: Self::Total, b: Self::Total) -> Self::Total;

    /// Writes the result for the total of all `len` elements.
    fn finish(total: Self::Total, len: usize, out: &mut [Self::Output]);
}

/// The launch that reduces `len` elements. An empty input still needs a block to write the result.
pub fn config<T: Element>(len: usize) -> LaunchConfig {
    LaunchConfig::new(len.div_ceil(Tile::<T>::LEN).max(1), THREADS)
}

/// The words of scratch that reducing `len` elements needs.
pub fn scratch_len<R: Reduction<T>, T: Element>(len: usize) -> usize {
    Tree::<R::Total>::scratch_len(len.div_ceil(Tile::<T>::LEN))
}

/// Reduces `input` by `R`, into `out`.
///
/// # Safety
/// The launch is [`config`]. `scratch` is [`scratch_len`] zeros, and the kernel leaves it so.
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
    scratch: &[DeviceAtomicU64],
    mut out: DisjointSlice<R::Output>,
) {
    let (block, blocks) = (thread::blockIdx_x() as usize, thread::gridDim_x() as usize);
    let tile = Tile::load_striped(input, block, R::padding());
    let tree = Tree::join(scratch, block, blocks);
    if let Some(total) = tree.reduce(R::fold(&tile), R::identity(), R::combine) {
        // SAFETY: only one thread of the grid gets the total.
        let out = unsafe { core::slice::from_raw_parts_mut(out.as_mut_ptr(), out.len()) };
        R::finish(total, input.len(), out);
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
    scratch: &[DeviceAtomicU64],
    mut out: DisjointSlice<T::Sum>,
) {
    let (block, blocks) = (thread::blockIdx_x() as usize, thread::gridDim_x() as usize);
    let a = Tile::load_striped(a, block, T::zeroed());
    let b = Tile::load_striped(b, block, T::zeroed());
    let tree = Tree::join(scratch, block, blocks);
    let product = |row, lane| T::Sum::of(a.get(row, lane)).times(T::Sum::of(b.get(row, lane)));
    let sum = Tile::<T>::reduce(product, T::Sum::plus);
    if let Some(total) = tree.reduce(sum, T::Sum::zeroed(), T::Sum::plus) {
        // SAFETY: only one thread of the grid gets the total, and the contract gives it a slot.
        unsafe { *out.get_unchecked_mut(0) = sum::without_negative_zero(total) };
    }
}
