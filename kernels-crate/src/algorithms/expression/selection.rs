//! A stable selection among the values of one expression, by the mask of another.
//!
//! As in [`select`](crate::algorithms::select), a scan of the flags and a look-back tell each thread where its values
//! go. The values wait in registers meanwhile.

use super::operands::with_size;
use super::{Domain, Program, QUAD, ROWS, Slots, machine};
use crate::algorithms::select::write_count;
use crate::collective::{self, Scratch, block, warp};
use crate::element::Word;
use crate::instances;
use crate::tuning::expression::{MOST_SHARED_BYTES, THREADS, blocks};
use cuda_device::atomic::DeviceAtomicU64;
use cuda_device::ext::{Slice, SliceMut, handle, shared};
use cuda_device::{kernel, launch_bounds, launch_contract, thread};

type LookBack<'a> = collective::LookBack<'a, u64, THREADS>;

const TILE_LEN: usize = THREADS * ROWS * QUAD;
/// The input that the look-back takes a tile to stand for, which sets how far apart its entries lie.
const TILE_BYTES: usize = TILE_LEN * size_of::<u32>();

/// The most tiles in one launch. A look-back needs a warp for each five bits of their number.
pub const MOST_TILES: u32 = 1 << (5 * THREADS / 32);

/// The words of the look-back for a launch of so many `tiles`.
pub fn look_back_len(tiles: u32) -> usize {
    LookBack::scratch_len(tiles as usize, TILE_BYTES)
}

/// Where [`evaluate_selection`] writes.
#[repr(C)]
pub struct Compaction {
    /// The scratch of the look-back.
    pub look_back: Slice<DeviceAtomicU64>,
    /// The bytes of the values that are kept, aligned for those. What does not fit is dropped.
    pub out: SliceMut<u8>,
    /// One element: how many the earlier launches kept, if there were any.
    pub earlier: Option<Slice<u64>>,
    /// One element, which gets how many have been kept in all.
    pub kept: SliceMut<u64>,
    /// The size of a value.
    pub size: u32,
    /// The number of this launch's first tile.
    pub first_tile: u32,
}

/// Keeps the program's values where a mask is set. The mask is the right side of the program's last step.
///
/// # Safety
/// The program is one that the host compiled for the domain and for words of type `W`. The domain is one line, with a
/// warp for each part. The launch has the program's slots, and at most [`MOST_TILES`] blocks.
/// The look-back has the
/// [length](look_back_len) for that launch, and is a [look-back's](collective::LookBack::join).
#[kernel]
#[handle(instances::words!())]
#[launch_bounds(THREADS, blocks(size_of::<W>()))]
#[launch_contract(domain = 1, block = (THREADS, 1, 1), dynamic_shared_range = (0, MOST_SHARED_BYTES))]
pub unsafe fn evaluate_selection<W: Word>(
    #[grid_constant] program: &Program,
    #[grid_constant] domain: &Domain,
    compaction: Compaction,
) {
    let Compaction { look_back, out, earlier, kept, size, first_tile } = compaction;
    let tiles =
        domain.count.of(domain.along).div_ceil(TILE_LEN).saturating_sub(first_tile as usize);
    // A launch with nothing to select from still needs a tile, to write the count.
    let tiles = tiles.min(thread::gridDim_x() as usize).max(1);
    if thread::blockIdx_x() as usize >= tiles {
        return;
    }
    // SAFETY: exactly `tiles` whole blocks get here, and the scratch is a look-back's for at least that many.
    let look_back = unsafe { LookBack::join(&look_back, tiles, TILE_BYTES, || ()) };
    let tile = domain.tile_of_one_line(first_tile + look_back.tile() as u32);
    // SAFETY: the caller vouches for the program and the launch.
    let values = unsafe { tile.evaluate::<W>(program, Slots::of_block()) };
    // SAFETY: the program has left the mask where this step says.
    let masks = unsafe { machine::right_side::<W>(program.last_step(), Slots::of_block()) };

    // Each row has a byte of these words. A warp's row has at most 128 flags, so one scan counts all the rows.
    let (mut flags, mut counts) = (0u32, 0);
    for (row, masks) in masks.iter().enumerate() {
        for (i, mask) in masks.iter().enumerate() {
            let flag = mask.to::<u32>() & u32::from(i < tile.len_of(row));
            flags |= flag << (8 * row + i);
            counts += flag << (8 * row);
        }
    }
    let lanes = warp::exclusive_scan(counts, 32, 0, u32::wrapping_add);
    let in_warp = lanes.total.to_le_bytes().into_iter().map(u32::from).sum();
    // SAFETY: nothing else uses this memory, and the whole block gets here once.
    let (mut for_warps, mut for_tiles) =
        unsafe { (Scratch::new(shared![u32; 32]), Scratch::new(shared![u64; 32])) };
    let warps = block::scan_warps::<_, THREADS>(&mut for_warps, in_warp, 0, u32::wrapping_add);
    look_back.publish(warps.total.into());
    let launch_start = earlier.as_deref().and_then(<[u64]>::first).copied().unwrap_or(0);
    let tile_start = launch_start + look_back.prefix(&mut for_tiles, 0, u64::wrapping_add);

    with_size!(size, W, |K| {
        let out = out.region().cast::<K>();
        let mut row_start = tile_start as usize + warps.before as usize;
        for (row, quad) in values.iter().enumerate() {
            let mut place = row_start + usize::from(lanes.before.to_le_bytes()[row]);
            for (i, value) in quad.iter().enumerate() {
                let is_kept = flags >> (8 * row + i) & 1 == 1;
                if is_kept && place < out.len() {
                    // SAFETY: the place is in bounds, and the scan gives it to this value alone.
                    unsafe { out.write(place, value.to()) };
                }
                place += usize::from(is_kept);
            }
            row_start += usize::from(lanes.total.to_le_bytes()[row]);
        }
        if look_back.is_last() {
            // SAFETY: one block is the last, and `kept` has an element.
            unsafe {
                write_count(
                    tile_start + u64::from(warps.total),
                    out.len(),
                    &kept,
                    domain.count.status,
                )
            };
        }
    });
}
