//! Ranking by digit: the step of a radix sort that finds where each key goes.

use super::{Striped, thread_afresh, warp};
use cuda_device::ext::{Region, Vector, match_byte};
use cuda_device::thread;
use cuda_device::warp::{lanemask_le, sync_mask};

/// The values that a digit can have.
pub const DIGITS: usize = 256;
/// A warp scans the counts of 32 digits at a time.
const CHUNKS: usize = DIGITS / 32;

/// Gives each of a block's [`Striped`] keys its place, as if they were stably sorted by one byte.
///
/// 1. Each warp [counts](Self::count) its digits. A scan over digits and warps turns each count into
///    the place of that warp's first key with that digit.
/// 2. Each warp [places](Self::place) its keys, 32 at a time. Lanes with the same digit find each other,
///    and take the next places in lane order (Ashkiani and others, "GPU Multisplit", 2016).
#[derive(Clone, Copy)]
pub struct BlockRank {
    /// For each warp, a counter for each digit.
    counters: Region<u32>,
    /// The first place of each digit, the end of the last, and then the total of each chunk.
    starts: Region<u32>,
    warps: u32,
}

impl BlockRank {
    const STARTS: usize = DIGITS + 4 + CHUNKS;

    /// The shared memory for a block of `threads`.
    pub const fn bytes(threads: usize) -> usize {
        4 * (threads / 32 * DIGITS + Self::STARTS)
    }

    /// Takes its [`bytes`](Self::bytes) from `memory`.
    ///
    /// # Safety
    /// `memory` is this block's shared memory, aligned to 16 bytes, and has room. The block is `threads`
    /// long, in whole warps.
    #[inline(always)]
    pub unsafe fn new(memory: &mut Region<u8>, threads: u32) -> Self {
        let (starts, warps) = (memory.take(Self::STARTS), threads / 32);
        Self { starts, counters: memory.take(warps as usize * DIGITS), warps }
    }

    /// Counts `digit(item)` for each item in use, and makes ready to place them. As soon as a digit's
    /// total is known, one thread calls `counted(digit, total)`. It ends with a barrier.
    ///
    /// # Safety
    /// All threads call it, with the layout of this block.
    #[inline(always)]
    pub unsafe fn count<const ITEMS: usize>(
        self,
        layout: Striped<ITEMS>,
        digit: impl Fn(usize) -> u8,
        counted: impl Fn(usize, u32),
    ) {
        let (mine, lane) = (self.own_counters(), thread_afresh() as usize % 32);
        // SAFETY: a warp's counters are its own until the first barrier. Then each digit has one thread.
        unsafe {
            for row in 0..DIGITS / 128 {
                mine.cast().write(32 * row + lane, Vector::<u32>::ZERO);
            }
            sync_mask(u32::MAX);
            layout.each(|item| _ = mine.fetch_add(digit(item).into(), 1));
            thread::sync_threads();

            self.each_own_digit(|digit| {
                let count = |warp| self.counters.read(warp * DIGITS + digit);
                let total = (0..self.warps as usize).map(count).sum();
                counted(digit, total);
                let so_far = warp::inclusive_scan(total, 32, u32::wrapping_add);
                self.starts.write(digit, so_far - total);
                if lane == 31 {
                    self.starts.write(DIGITS + 4 + digit / 32, so_far);
                }
            });
            thread::sync_threads();

            self.each_own_digit(|digit| {
                let mut place = self.starts.read(digit);
                for chunk in 0..CHUNKS - 1 {
                    let total = self.starts.read(DIGITS + 4 + chunk);
                    place += if chunk < digit / 32 { total } else { 0 };
                }
                self.starts.write(digit, place);
                for warp in 0..self.warps as usize {
                    let count = self.counters.read(warp * DIGITS + digit);
                    self.counters.write(warp * DIGITS + digit, place);
                    place += count;
                }
                if digit == DIGITS - 1 {
                    self.starts.write(DIGITS, place);
                }
            });
        }
        thread::sync_threads();
    }

    /// The place of this thread's next key.
    ///
    /// # Safety
    /// After [`count`](Self::count), all threads call it with the digits that they counted, in order.
    #[inline(always)]
    #[track_caller]
    pub unsafe fn place(self, digit: u8) -> usize {
        let (counters, peers) = (self.own_counters(), match_byte(digit));
        // SAFETY: the counters are the warp's own, and its barriers part the reads from the write.
        unsafe {
            let after = counters.read(digit.into()) + (peers & lanemask_le()).count_ones();
            sync_mask(u32::MAX);
            if peers <= lanemask_le() {
                counters.write(digit.into(), after);
            }
            sync_mask(u32::MAX);
            after as usize - 1
        }
    }

    /// The places of all keys with this digit.
    ///
    /// # Safety
    /// It follows a [`count`](Self::count), and `digit` is below [`DIGITS`].
    #[inline(always)]
    pub unsafe fn places(self, digit: usize) -> core::ops::Range<u32> {
        // SAFETY: they were written before the last barrier of `count`.
        unsafe { self.starts.read(digit)..self.starts.read(digit + 1) }
    }

    #[inline(always)]
    fn own_counters(self) -> Region<u32> {
        self.counters.skip(cuda_device::warp::warp_id() as usize * DIGITS)
    }

    #[inline(always)]
    fn each_own_digit(self, step: impl Fn(usize)) {
        let mut chunk = warp::number();
        while chunk < CHUNKS as u32 {
            step((32 * chunk + thread_afresh() % 32) as usize);
            chunk += self.warps;
        }
    }
}
