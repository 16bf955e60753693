//! A block's own counts, in shared memory.

use cuda_device::ext::{Shared, shared};
use cuda_device::thread;

use super::THREADS;

/// All the shared memory that a kernel gets without asking.
const WORDS: u32 = 12 << 10;
/// The most bins. One more takes the samples that have none, so that counting needs no branch.
pub const MAX_BINS: u32 = WORDS - 1;

/// Up to 32 copies of each bin, side by side. With 32, each lane has a bank to itself, so no choice of
/// samples makes lanes collide.
pub struct Counters {
    words: Shared<u32, { WORDS as usize }>,
    bins: u32,
    /// The base-2 logarithm of the number of copies.
    shift: u32,
}

impl Counters {
    /// Zeroed counts for `bins` bins. A block of [`THREADS`] makes them once.
    #[inline(always)]
    pub fn new(bins: u32) -> Self {
        assert!((1..=MAX_BINS).contains(&bins));
        let shift = (1..6).map(|shift| u32::from(bins < WORDS >> shift)).sum();
        let counters = Self { words: shared![u32; WORDS as usize], bins, shift };
        block_share((bins + 1) << shift, |word| {
            // SAFETY: each thread has its own words, before the barrier.
            unsafe { counters.words.write(word as usize, 0) }
        });
        thread::sync_threads();
        counters
    }

    /// Adds `amount`, wrapping.
    ///
    /// # Safety
    /// `bin` is at most the number of bins.
    #[inline(always)]
    pub unsafe fn add(&self, bin: u32, amount: u32) {
        // SAFETY: until `drain`, every access is atomic.
        unsafe { self.words.fetch_add(self.word(bin, thread::threadIdx_x()), amount) };
    }

    /// Waits for the block, and then gives each bin and its count to `take` in one thread, if any.
    #[inline(always)]
    pub fn drain(self, take: impl Fn(u32, u32)) {
        thread::sync_threads();
        block_share(self.bins, |bin| {
            // Each lane starts at another copy, and so in another bank.
            // SAFETY: the last write was before the barrier.
            let copies = (0..1 << self.shift)
                .map(|copy| unsafe { self.words.read(self.word(bin, bin + copy)) });
            match copies.fold(0, u32::wrapping_add) {
                0 => {}
                count => take(bin, count),
            }
        });
    }

    #[inline(always)]
    fn word(&self, bin: u32, copy: u32) -> usize {
        (bin * (1 << self.shift) + copy % (1 << self.shift)) as usize
    }
}

/// Calls `step` for this thread's share of the numbers below `end`.
#[inline(always)]
fn block_share(end: u32, step: impl Fn(u32)) {
    let mut i = thread::threadIdx_x();
    while i < end {
        step(i);
        i += THREADS as u32;
    }
}
