//! Runs of adjacent equal keys: their first keys, their [`lengths`], and the [`totals`] of their values.
//!
//! A *head* is an element whose key differs from the one before. Keeping the heads is a
//! [selection](super::select). The totals come from the same pass, by a segmented scan (Blelloch, "Prefix sums and
//! their applications", 1990): what is scanned is the number of heads, together with the total since the last one.
//! One launch reads the input once.
//!
//! A run's total is known at the next run's head. So the position just past the end counts as one more head, which
//! has no key, and the first head ends no run.

mod heads;
pub mod lengths;
mod stretch;
pub mod totals;

use super::select::write_count;
use super::tiling::Tiling;
use crate::array::Count;
use crate::collective::staged::{self, Compacted};
use crate::element::{Element, KeyEquality};
use bytemuck::Pod;
use cuda_device::Index1D;
use cuda_device::atomic::DeviceAtomicU64;
use cuda_device::ext::{Slice, SliceMut};

/// What both kernels take.
#[repr(C)]
pub struct Arguments<K> {
    /// The keys.
    pub keys: Slice<K>,
    /// How many of them count.
    pub count: Count,
    /// Which keys are equal.
    pub equality: KeyEquality,
    /// The scratch of the look-back.
    pub look_back: Slice<DeviceAtomicU64>,
    /// Where the first key of each run goes. What does not fit is dropped.
    pub first_keys: SliceMut<K>,
    /// One element, which gets the number of runs.
    pub runs: SliceMut<u64>,
}

/// The tiles for `len` keys. They reach one position past the end.
#[inline(always)]
pub fn tiles(tiling: Tiling, len: usize) -> usize {
    len / tiling.tile_len() + 1
}

/// Tiles whose elements take `staged_bytes` of shared memory each, and stand for `input_bytes` of input.
#[inline(always)]
const fn tiling<Total: Pod>(staged_bytes: usize, input_bytes: usize) -> Tiling {
    let fitting = staged::items(staged_bytes);
    // A thread's flags are one word. This **fixes bits** of float totals, as the size of the arena does.
    let items = if fitting > 32 { 32 } else { fitting };
    Tiling::new::<stretch::Stretch<u64, Total>>(items, input_bytes)
}

/// The heads that one warp has found, among those of the whole input.
#[derive(Clone, Copy)]
struct WarpHeads {
    /// The number of its first head, which is that of the run that starts there.
    first: usize,
    len: usize,
    /// Whether its last head is the one past the end.
    has_end: bool,
}

impl WarpHeads {
    /// Stores the key of each head but the one past the end.
    ///
    /// # Safety
    /// The whole warp calls it, and `keys` are those of its heads.
    #[inline(always)]
    unsafe fn store_keys<K: Element>(self, keys: Compacted<K>, out: &mut SliceMut<K>) {
        let heads = 0..self.len - usize::from(self.has_end);
        // SAFETY: each warp has heads of its own, and has packed a key for each.
        unsafe {
            staged::store_run(&mut out.disjoint::<Index1D>(), self.first, heads, |i| keys.get(i))
        };
    }

    /// Stores `value(i)` for the run that ends at the warp's head number `i`.
    ///
    /// # Safety
    /// The whole warp calls it.
    #[inline(always)]
    unsafe fn store_ended<U>(self, out: &mut SliceMut<U>, value: impl Fn(usize) -> U) {
        let heads = usize::from(self.first == 0)..self.len;
        // SAFETY: each warp has heads of its own, and each head ends another run.
        unsafe {
            staged::store_run(
                &mut out.disjoint::<Index1D>(),
                self.first.wrapping_sub(1),
                heads,
                value,
            )
        };
    }
}

impl<K> Arguments<K> {
    /// Writes the number of runs, given that of all heads.
    ///
    /// # Safety
    /// One block calls it.
    #[inline(always)]
    unsafe fn write_runs(&self, heads: u64) {
        // SAFETY: one block gets here, and `runs` has an element.
        unsafe { write_count(heads - 1, self.first_keys.len(), &self.runs, self.count.status) };
    }
}
