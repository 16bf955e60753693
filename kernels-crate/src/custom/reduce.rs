//! A reduction that keeps the order of its operands, and reads the input once.
//!
//! It is [`reduce`](crate::reduce) with one change. A warp loads adjacent rows, and totals each across its
//! lanes before it joins them. That costs a few shuffles, which hide behind the loads.

use super::Reduce;
use crate::collective::{grid, warp};
use crate::element::Element;
use crate::fault::{self, Status};
use cuda_device::atomic::DeviceAtomicU64;
use cuda_device::ext::{LaunchConfig, Vector};
use cuda_device::{DisjointSlice, thread};

/// The threads of a block.
pub const THREADS: usize = 512;
/// The vectors that each thread loads.
const ROWS: usize = 8;

type Tree<'a, Total> = grid::Tree<'a, Total, THREADS>;

/// The launch for `len` elements.
pub fn config<T: Element>(len: usize) -> LaunchConfig {
    LaunchConfig::new(tiles::<T>(len), THREADS)
}

/// The words of zeroed scratch for `len` elements.
pub fn scratch_len<O: Reduce<T>, T: Element>(len: usize) -> usize {
    Tree::<O::Total>::scratch_len(tiles::<T>(len))
}

#[inline(always)]
fn tiles<T: Element>(len: usize) -> usize {
    len.div_ceil(THREADS * ROWS * Vector::<T>::LANES).max(1)
}

/// Writes the total of `input` to `out[0]`.
///
/// # Safety
/// The launch and the scratch are those for the input's length, and `out` has an element.
#[inline(always)]
pub unsafe fn reduce<O: Reduce<T>, T: Element>(
    operator: O,
    input: &[T],
    count: &[u64],
    status: &Status,
    scratch: &[DeviceAtomicU64],
    mut out: DisjointSlice<O::Total>,
) {
    let input = &input[..fault::counted(input.len(), count, status)];
    let (block, tiles) = (thread::blockIdx_x() as usize, tiles::<T>(input.len()));
    if block >= tiles {
        return;
    }
    let (lanes, lane) = (Vector::<T>::LANES, thread::threadIdx_x() as usize % 32);
    let first = (block * THREADS + thread::threadIdx_x() as usize - lane) * ROWS * lanes;
    let (identity, combine) = (operator.identity(), |a, b| operator.combine(a, b));
    let fold = |vector: Vector<T>, present: usize| {
        let lift = |i| if i < present { operator.lift(vector.get(i)) } else { identity };
        (1..lanes).fold(lift(0), |total, i| combine(total, lift(i)))
    };

    let (mut total, tree) = (identity, Tree::join(scratch, block, tiles));
    let mut add_row = |in_lane| total = combine(total, warp::reduce(in_lane, 32, combine));
    if let Some(vectors) = input.get(first..first + 32 * ROWS * lanes).and_then(Vector::view) {
        let rows: [_; ROWS] =
            core::array::from_fn(|row| Vector::load_streaming(vectors, 32 * row + lane));
        rows.into_iter().for_each(|vector| add_row(fold(vector, lanes)));
    } else {
        for row in 0..ROWS {
            let start = first + (32 * row + lane) * lanes;
            add_row(fold(
                Vector::load_padded(input, start, T::zeroed()),
                input.len().saturating_sub(start),
            ));
        }
    }
    if let Some(total) = tree.reduce(if lane == 0 { total } else { identity }, identity, combine) {
        // SAFETY: only one thread of the grid gets the total, and the caller gives it a slot.
        unsafe { *out.get_unchecked_mut(0) = total };
    }
}
