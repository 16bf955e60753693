//! The first position at which a mask is set.
//!
//! A fixed grid goes through the tiles in order, and each warp stops once an earlier position has been found. So the
//! time depends on where the answer lies, and not on the length.

use super::{Domain, Program, QUAD, ROWS, Slots};
use crate::collective::warp;
use crate::element::Word;
use crate::instances;
use crate::tuning::expression::{MOST_SHARED_BYTES, THREADS, blocks};
use cuda_device::atomic::{AtomicOrdering::Relaxed, DeviceAtomicU64};
use cuda_device::ext::{handle, shuffle_value};
use cuda_device::{kernel, launch_bounds, launch_contract, thread};

/// Lowers `found[0]` to the first position at which the program's mask is set, or else to the number of positions
/// that count.
///
/// # Safety
/// The program is one that the host compiled for the domain and for words of type `W`. The domain is one line, and the
/// launch has the program's slots.
#[kernel]
#[handle(instances::words!())]
#[launch_bounds(THREADS, blocks(size_of::<W>()) - 1)]
#[launch_contract(domain = 1, block = (THREADS, 1, 1), dynamic_shared_range = (0, MOST_SHARED_BYTES))]
pub unsafe fn evaluate_first<W: Word>(
    #[grid_constant] program: &Program,
    #[grid_constant] domain: &Domain,
    found: &[DeviceAtomicU64],
) {
    let [found] = found else { return };
    let (len, is_leader) =
        (domain.count.of(domain.along) as u64, thread::threadIdx_x().is_multiple_of(32));
    let mut block = thread::blockIdx_x();
    if block == 0 && is_leader {
        found.fetch_min(len, Relaxed);
    }
    loop {
        let tile = domain.tile_of_one_line(block);
        let warp_start = shuffle_value(u32::MAX, tile.first as u64, 0);
        // The answer to this load is needed only after the tile, so the two wait together.
        let least_so_far = if is_leader { found.load(Relaxed) } else { 0 };
        // SAFETY: the caller vouches for the program and the launch.
        let masks = unsafe { tile.evaluate::<W>(program, Slots::of_block()) };

        // Positions count from the warp's first here. Going backward leaves the least that is set.
        let mut first = u32::MAX;
        for (row, masks) in masks.iter().enumerate().rev() {
            for (i, mask) in masks.iter().enumerate().rev() {
                if (i < tile.len_of(row)) & (mask.to::<u32>() != 0) {
                    first = ((tile.first_of(row) + i) as u32).wrapping_sub(warp_start as u32);
                }
            }
        }
        let first = warp::all_reduce(first, 32, u32::min);
        let least_so_far = shuffle_value(u32::MAX, least_so_far, 0).min(len);
        if first != u32::MAX && is_leader && warp_start < least_so_far {
            found.fetch_min(warp_start + u64::from(first), Relaxed);
        }
        let next_start =
            warp_start + u64::from(thread::gridDim_x()) * (THREADS * ROWS * QUAD) as u64;
        if first != u32::MAX || next_start >= least_so_far {
            return;
        }
        block += thread::gridDim_x();
    }
}
