//! A user's reduction: [`reduce`](crate::reduce), with the same tree and the same launch.
//!
//! A user's operator names no element that could pad the input, so the lanes past its end take the identity.

use super::Reduce;
use crate::element::Element;
use crate::fault::Status;
use crate::reduce::{Part, Tile, Tree, blocks, load, total};
use cuda_device::DisjointSlice;
use cuda_device::atomic::DeviceAtomicU64;

/// The words of zeroed scratch for `len` elements.
pub fn scratch_len<O: Reduce<T>, T: Element>(len: usize) -> usize {
    Tree::<O::Total>::scratch_len(blocks::<T>(len))
}

/// Writes the total of `input` to `out[0]`.
///
/// # Safety
/// The [launch](crate::reduce::config) and the scratch are those for the input's length, and `out` has an
/// element. Each thread calls it once.
#[inline(always)]
pub unsafe fn reduce<O: Reduce<T>, T: Element>(
    operator: O,
    input: &[T],
    count: &[u64],
    status: &Status,
    scratch: &[DeviceAtomicU64],
    mut out: DisjointSlice<O::Total>,
) {
    let Some(part) = Part::whole(input.len()).counted::<T>(count, status) else { return };
    let tile = load(&input[..part.whole_len], T::zeroed());
    let tree = part.join::<T, _>(scratch);

    let (identity, combine) = (operator.identity(), |a, b| operator.combine(a, b));
    let left = part.whole_len.saturating_sub(tile.first()).min(Tile::<T>::LEN) as u32;
    let leaf = |row, lane| match Tile::<T>::offset(row, lane) < left {
        true => operator.lift(tile.get(row, lane)),
        false => identity,
    };
    let in_lane = Tile::<T>::reduce_in_order(leaf, identity, combine);
    // SAFETY: every thread of a block that is needed gets here, once.
    if let Some(total) = unsafe { total(tree, in_lane, identity, combine) } {
        // SAFETY: only one thread of the grid gets the total, and the caller gives it a slot.
        unsafe { *out.get_unchecked_mut(0) = total };
    }
}
