//! Lesson 9: a scan, from three launches to look-back.

use crate::THREADS;
use cuda_device::atomic::{AtomicOrdering::Relaxed, DeviceAtomicU32, DeviceAtomicU64};
use cuda_device::vector::U32x4;
use cuda_device::{DisjointSlice, SharedArray, device, kernel, launch_contract, thread, warp};

/// The vectors that each thread takes.
const ROWS: usize = 8;
/// The vectors that each block takes.
pub const TILE: usize = THREADS * ROWS;
const WARPS: usize = THREADS / 32;

/// A tile's entry is one word. Its high half says what its low half holds.
const NOTHING: u64 = 0;
const OWN_TOTAL: u64 = 1 << 32;
const RUNNING_TOTAL: u64 = 2 << 32;

/// The first of three launches: the total of each tile.
#[kernel]
#[launch_contract(domain = 1, block = (256, 1, 1))]
pub fn total_each_tile(input: &[U32x4], totals: &[DeviceAtomicU32]) {
    let tile = thread::blockIdx_x() as usize;
    let scanned = scan_tile(input, tile);
    if thread::threadIdx_x() == 0 {
        totals[tile].store(scanned.total, Relaxed);
    }
}

/// The second: one block replaces each total with the sum of those before it.
#[kernel]
#[launch_contract(domain = 1, block = (256, 1, 1))]
pub fn scan_totals(totals: &[DeviceAtomicU32]) {
    let share = totals.len().div_ceil(THREADS);
    let own = || totals.iter().skip(share * thread::threadIdx_x() as usize).take(share);
    let sum = own().fold(0u32, |sum, total| sum.wrapping_add(total.load(Relaxed)));
    let in_warp = scan_warp(sum);
    let (earlier_warps, _) = scan_warps(warp::shuffle(in_warp, 31));
    let mut earlier = earlier_warps.wrapping_add(in_warp).wrapping_sub(sum);
    for total in own() {
        earlier = earlier.wrapping_add(total.swap(earlier, Relaxed));
    }
}

/// The third: each tile is read and scanned again, and starts from that sum.
#[kernel]
#[launch_contract(domain = 1, block = (256, 1, 1), requires = (input.len() == out.len()))]
pub fn scan_each_tile(input: &[U32x4], earlier: &[u32], mut out: DisjointSlice<U32x4>) {
    let tile = thread::blockIdx_x() as usize;
    // SAFETY: no other block has this number.
    unsafe { store_tile(&scan_tile(input, tile), earlier[tile], tile, &mut out) };
}

/// The whole scan in one launch, which reads the input once.
///
/// # Safety
/// `tickets` and the `entries`, one for each block, start as zeros.
#[kernel]
#[launch_contract(domain = 1, block = (256, 1, 1), requires = (input.len() == out.len()))]
pub unsafe fn scan_with_look_back(
    input: &[U32x4],
    tickets: &[DeviceAtomicU32],
    entries: &[DeviceAtomicU64],
    mut out: DisjointSlice<U32x4>,
) {
    static mut TICKET: SharedArray<u32, 1> = SharedArray::UNINIT;
    static mut EARLIER: SharedArray<u32, 1> = SharedArray::UNINIT;
    let is_first_thread = thread::threadIdx_x() == 0;
    // SAFETY: one thread writes each slot, and a barrier follows. No other block draws this ticket.
    unsafe {
        if is_first_thread {
            TICKET[0] = tickets[0].fetch_add(1, Relaxed);
        }
        thread::sync_threads();
        let tile = TICKET[0] as usize;
        let scanned = scan_tile(input, tile);

        if is_first_thread {
            entries[tile].store(OWN_TOTAL | u64::from(scanned.total), Relaxed);
        }
        if warp::warp_id() == 0 {
            let earlier = look_back(&entries[..tile]);
            if is_first_thread {
                let running = earlier.wrapping_add(scanned.total);
                entries[tile].store(RUNNING_TOTAL | u64::from(running), Relaxed);
                EARLIER[0] = earlier;
            }
        }
        thread::sync_threads();
        store_tile(&scanned, EARLIER[0], tile, &mut out);
    }
}

/// The sum of the tiles that have these `entries`. A warp reads 32 at a time, from the last one back.
#[inline(always)]
fn look_back(entries: &[DeviceAtomicU64]) -> u32 {
    let (lane, mut sum) = (warp::lane_id(), 0u32);
    for window in entries.rchunks(32) {
        let mut entry = RUNNING_TOTAL;
        if let Some(own) = window.iter().rev().nth(lane as usize) {
            entry = NOTHING;
            while entry == NOTHING {
                entry = own.load(Relaxed);
            }
        }
        // The nearest running total stands for all that lies behind it.
        let nearest = warp::ballot(entry >= RUNNING_TOTAL).trailing_zeros();
        let share = if lane <= nearest { entry as u32 } else { 0 };
        sum = sum.wrapping_add(warp::redux_sync_add(u32::MAX, share));
        if nearest < 32 {
            break;
        }
    }
    sum
}

/// A thread's share of a scanned tile.
struct Scanned {
    /// Its running totals, counted from the start of its warp's part.
    rows: [[u32; 4]; ROWS],
    /// The total of the tile's earlier warps.
    earlier_warps: u32,
    /// The total of the tile.
    total: u32,
}

/// Where this thread's vector of a `row` lies. A warp has `ROWS` rows of 32 adjacent vectors.
#[inline(always)]
fn place(tile: usize, row: usize) -> usize {
    tile * TILE + (warp::warp_id() as usize * ROWS + row) * 32 + warp::lane_id() as usize
}

/// Scans within each vector, then along each row, and then across the warps.
#[device]
#[inline(always)]
fn scan_tile(input: &[U32x4], tile: usize) -> Scanned {
    let mut rows = [[0; 4]; ROWS];
    for (row, vector) in rows.iter_mut().enumerate() {
        *vector = input.get(place(tile, row)).copied().unwrap_or(U32x4::splat(0)).to_array();
    }
    let mut earlier_rows = 0u32;
    for vector in &mut rows {
        for i in 1..4 {
            vector[i] = vector[i].wrapping_add(vector[i - 1]);
        }
        let in_row = scan_warp(vector[3]);
        let earlier = earlier_rows.wrapping_add(in_row).wrapping_sub(vector[3]);
        *vector = vector.map(|sum| sum.wrapping_add(earlier));
        earlier_rows = earlier_rows.wrapping_add(warp::shuffle(in_row, 31));
    }
    let (earlier_warps, total) = scan_warps(earlier_rows);
    Scanned { rows, earlier_warps, total }
}

/// The sum of this lane's `value` and those of the lanes below it.
#[inline(always)]
fn scan_warp(mut value: u32) -> u32 {
    for round in 0..5 {
        let distance = 1 << round;
        let lower = warp::shuffle_up(value, distance);
        if warp::lane_id() >= distance {
            value = value.wrapping_add(lower);
        }
    }
    value
}

/// From each warp's `total`, the sum of the earlier warps and that of all. A block calls it just once.
#[inline(always)]
fn scan_warps(total: u32) -> (u32, u32) {
    static mut TOTALS: SharedArray<u32, WARPS> = SharedArray::UNINIT;
    let own = warp::warp_id() as usize;
    // SAFETY: one lane of each warp writes that warp's slot, and the barrier lies before the reads.
    unsafe {
        if warp::lane_id() == 0 {
            TOTALS[own] = total;
        }
        thread::sync_threads();
        let (mut earlier, mut all) = (0, 0u32);
        for other in 0..WARPS {
            if other == own {
                earlier = all;
            }
            all = all.wrapping_add(TOTALS[other]);
        }
        (earlier, all)
    }
}

/// Adds the total of the `earlier` tiles, and writes the result.
///
/// # Safety
/// No other block writes this `tile`.
#[inline(always)]
unsafe fn store_tile(scanned: &Scanned, earlier: u32, tile: usize, out: &mut DisjointSlice<U32x4>) {
    let earlier = earlier.wrapping_add(scanned.earlier_warps);
    for (row, vector) in scanned.rows.iter().enumerate() {
        if place(tile, row) < out.len() {
            let sums = U32x4::new(vector.map(|sum| sum.wrapping_add(earlier)));
            // SAFETY: it is in bounds, and each place of the tile belongs to one of the block's threads.
            unsafe { *out.get_unchecked_mut(place(tile, row)) = sums };
        }
    }
}
