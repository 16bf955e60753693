//! The floor of a top-k, by radix selection.
//!
//! The `k` best groups have `k` tokens that are as good as their leaders, so no token below the `k`th leader matters.
//! That usually leaves few more than `k` tokens, which get a thread each and are ranked by counting.

use super::row::Key;
use super::search::{Search, THREADS};
use crate::collective::thread_afresh;
use cuda_device::ext::{Region, shared};
use cuda_device::thread;

/// A range of values that holds the one which is sought.
#[derive(Clone, Copy)]
struct Bracket {
    low: u64,
    high: u64,
    /// The value that is sought is this many from the top of the range, counting from 1.
    wanted: u32,
}

impl Bracket {
    /// The range is cut into a bin for each thread, from the top down. This is the base-2 logarithm of a bin's width.
    #[inline(always)]
    fn shift(self) -> u32 {
        (u64::BITS - (self.high - self.low).leading_zeros()).saturating_sub(THREADS.ilog2())
    }

    /// Counts `value` in its bin, and tells whether it has one.
    ///
    /// # Safety
    /// `bins` are [`cleared_bins`], and the barrier that follows the clearing has passed.
    #[inline(always)]
    unsafe fn count(self, value: u64, bins: Region<u32>) -> bool {
        let depth = self.high.wrapping_sub(value);
        let is_inside = depth <= self.high - self.low;
        if is_inside {
            // SAFETY: the shift keeps the bin below `THREADS`, and other threads also only add to it.
            unsafe { bins.fetch_add((depth >> self.shift()) as usize, 1) };
        }
        is_inside
    }
}

/// A counter for each thread, set to zero. A barrier must pass before any is added to.
#[inline(always)]
fn cleared_bins() -> Region<u32> {
    let bins = shared![u32; THREADS];
    // SAFETY: each thread writes its own bin. The last counting ended at a barrier, and since then only this thread
    // has read the bin.
    unsafe { bins.write(thread_afresh() as usize, 0) };
    *bins
}

/// The tokens of a [`Bracket`], in no order.
pub(super) struct Gathered {
    /// How many there are.
    pub len: u32,
    /// Their keys, if there is at most one for each thread.
    keys: Region<u64>,
    bins: Region<u32>,
}

impl Gathered {
    /// This thread's key and the number of higher ones, if it has a key and all were gathered.
    #[inline(always)]
    pub fn own(&self) -> Option<(Key, u32)> {
        let thread = thread_afresh();
        (thread < self.len && self.len <= THREADS as u32).then(|| {
            // SAFETY: the first `len` keys were written before a barrier, and the next gathering starts with one.
            let key = |i: u32| unsafe { self.keys.read(i as usize) };
            (Key(key(thread)), (0..self.len).map(|i| u32::from(key(i) > key(thread))).sum())
        })
    }
}

impl Search<'_> {
    /// The floor that keeps the first `k` tokens, or all that are possible if those are fewer. `k` is at least 1, and
    /// `best` has the row's best score.
    #[inline(always)]
    pub fn floor_of_top(&mut self, k: u32, best: Key) -> Key {
        let low = self.floor_of_leaders(k, best).0;
        let mut bracket = Bracket { low, high: Key::new(best.score(), 0).0, wanted: k };
        loop {
            let gathered = self.gather(bracket);
            if gathered.len <= bracket.wanted {
                return Key(bracket.low);
            }
            if gathered.len <= THREADS as u32 {
                let kth = gathered.own().filter(|&(_, higher)| higher + 1 == bracket.wanted);
                // SAFETY: no two keys are equal, and there are more than are wanted, so one thread has that rank.
                return Key(unsafe { self.broadcast(kth.map(|(key, _)| key.0)) });
            }
            match self.narrow(bracket, gathered.bins) {
                Some(narrower) => bracket = narrower,
                None => return Key(bracket.low),
            }
        }
    }

    /// Gathers the tokens that reach a floor.
    #[inline(always)]
    pub fn gather_from(&mut self, floor: Key) -> Gathered {
        self.gather(Bracket { low: floor.0, high: u64::MAX, wanted: 1 })
    }

    /// The floor that the `k`th leader stands for.
    #[inline(always)]
    fn floor_of_leaders(&mut self, k: u32, best: Key) -> Key {
        let (low, high) = (Key::ALL_POSSIBLE.leader().into(), best.leader().into());
        let mut bracket = Bracket { low, high, wanted: k };
        while bracket.low < bracket.high {
            let bins = cleared_bins();
            thread::sync_threads();
            // Leaders have 16 bits, and saying so lets the compiler count them in narrow arithmetic.
            let narrow = |value: u64| u64::from(value as u16);
            bracket = Bracket { low: narrow(bracket.low), high: narrow(bracket.high), ..bracket };
            for batch in self.batches() {
                self.visit_leaders(batch, |_, leader| {
                    // SAFETY: the bins were cleared before the barrier.
                    unsafe { bracket.count(leader.into(), bins) };
                });
            }
            thread::sync_threads();
            match self.narrow(bracket, bins) {
                Some(narrower) => bracket = narrower,
                None => return Key::ALL_POSSIBLE,
            }
        }
        // If all leaders were in one bin from the start, there may be fewer than `k`. Then this is the lowest floor.
        Key(bracket.low << Key::BELOW_LEADER)
    }

    /// Counts the tokens of a bracket by bin, and keeps the keys of as many as there are threads.
    #[inline(always)]
    fn gather(&mut self, bracket: Bracket) -> Gathered {
        let (bins, keys, len) = (cleared_bins(), shared![u64; THREADS], shared![u32; 1]);
        thread::sync_threads();
        if thread_afresh() == 0 {
            // SAFETY: one thread writes, between the barrier above and the first of the visit.
            unsafe { len.write(0, 0) };
        }
        self.visit_groups(Key(bracket.low), |first, scores| {
            for (item, score) in scores.into_iter().enumerate() {
                let key = Key::new(score, first + item as u32).0;
                // SAFETY: the visit has a barrier before this. During it the length is used only atomically, and each
                // value that it had gives one thread a slot.
                unsafe {
                    if bracket.count(key, bins) {
                        let slot = len.fetch_add(0, 1) as usize;
                        if slot < THREADS {
                            keys.write(slot, key);
                        }
                    }
                }
            }
        });
        // SAFETY: the visit ended with a barrier.
        Gathered { len: unsafe { len.read(0) }, keys: *keys, bins }
    }

    /// The bin that holds the value which is sought, or `None` if the bracket has too few. A barrier has passed since
    /// the `bins` were counted.
    #[inline(always)]
    fn narrow(&mut self, bracket: Bracket, bins: Region<u32>) -> Option<Bracket> {
        let bin = thread_afresh();
        // SAFETY: the counting is over, and only this thread clears this bin.
        let count = u64::from(unsafe { bins.read(bin as usize) });
        let (scanned, wanted) = (self.scan(count), u64::from(bracket.wanted));
        if scanned.total < wanted {
            return None;
        }
        let is_own = scanned.before < wanted && wanted <= scanned.before + count;
        let own = is_own.then(|| bytemuck::cast([bin, (wanted - scanned.before) as u32]));
        // SAFETY: the bins' counts cover the numbers from 1 to their total once each, and `wanted` is one of those.
        let [bin, wanted]: [u32; 2] = bytemuck::cast(unsafe { self.broadcast(own) });
        let high = bracket.high - (u64::from(bin) << bracket.shift());
        let low = high.saturating_sub((1 << bracket.shift()) - 1).max(bracket.low);
        Some(Bracket { low, high, wanted })
    }
}
