//! The rank of the `k`th key, found from its top byte down.

use crate::collective::{DIGITS, warp};
use crate::element::{Element, Native, Rank, Word};
use crate::tuning::top_k::ITEMS;
use bytemuck::{Pod, Zeroable};
use core::marker::PhantomData;
use cuda_device::ext::{Region, shuffle_value};
use cuda_device::thread;

/// A range of ranks that holds the `k`th key. Keys *ahead* of the range are all chosen. Of those that are *level* with
/// it, the first `wanted` are.
#[derive(Clone, Copy)]
pub struct Threshold<K> {
    /// The first rank of the range.
    low: u64,
    /// The range has `256^open_bytes` ranks.
    open_bytes: u32,
    /// How many of the level keys are chosen.
    pub wanted: u64,
    /// Whether every level key is wanted, or all have one rank. There is then no need to narrow the range further.
    pub is_settled: bool,
    keys: PhantomData<K>,
}

/// How one thread's candidates compare with a [`Threshold`], as a bit for each.
#[derive(Clone, Copy)]
pub struct Standings {
    pub ahead: u32,
    pub level: u32,
}

impl Standings {
    /// The two counts as the halves of a word, so that one scan over a block adds up both.
    #[inline(always)]
    pub fn packed_tally(self) -> u32 {
        self.ahead.count_ones() << 16 | self.level.count_ones()
    }
}

/// How many of some candidates are ahead of a [`Threshold`], and how many are level with it.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Tally {
    pub ahead: u64,
    pub level: u64,
}

impl Tally {
    /// The tally in a sum of [packed](Standings::packed_tally) ones.
    #[inline(always)]
    pub fn unpack(packed: u32) -> Self {
        Self { ahead: (packed >> 16).into(), level: (packed & 0xffff).into() }
    }
}

impl<K: Element> Threshold<K> {
    /// The range of all ranks.
    #[inline(always)]
    pub fn new(k: usize) -> Self {
        Self {
            low: 0,
            open_bytes: size_of::<K>() as u32,
            wanted: k as u64,
            is_settled: false,
            keys: PhantomData,
        }
    }

    /// The threshold that gave these [words](Self::to_words).
    #[inline(always)]
    pub fn from_words([low, wanted, rest]: [u64; 3]) -> Self {
        Self {
            low,
            open_bytes: rest as u32,
            wanted,
            is_settled: rest >> 32 != 0,
            keys: PhantomData,
        }
    }

    /// The threshold as plain words, to pass it through memory.
    #[inline(always)]
    pub fn to_words(self) -> [u64; 3] {
        [self.low, self.wanted, u64::from(self.open_bytes) | u64::from(self.is_settled) << 32]
    }

    /// Counts the level ones among `ranks` by their next byte.
    ///
    /// # Safety
    /// The threshold is not settled. `counters` are [`DIGITS`] words of shared memory, and all accesses to them are
    /// atomic until the next barrier.
    #[inline(always)]
    pub unsafe fn count(self, ranks: &[Rank<K>; ITEMS], counters: Region<u32>) {
        for &rank in ranks {
            // A rank below the range wraps round to far above it.
            let digit = rank.minus(self.low.to()) >> (8 * (self.open_bytes - 1));
            if digit < (DIGITS as u32).to() {
                // SAFETY: the digit has a counter, which other threads also access only atomically.
                unsafe { counters.fetch_add(digit.to::<u32>() as usize, 1) };
            }
        }
    }

    /// The part of the range that holds the `k`th key, given the `counts` of 8 adjacent digits in each lane. A whole
    /// warp calls it.
    #[inline(always)]
    pub fn narrow<N: Word>(self, counts: [N; DIGITS / 32]) -> Self {
        let wanted = self.wanted.to::<N>();
        let total = counts.into_iter().fold(N::zeroed(), N::plus);
        let so_far = warp::inclusive_scan(total, 32, N::plus);

        // Each lane finds the digit of the `k`th key as if that were one of its own.
        let mut digit = thread::threadIdx_x() % 32 * 8;
        let mut before = so_far.minus(total);
        let mut count = counts[0];
        for &next in &counts[1..] {
            if before.plus(count) < wanted {
                digit += 1;
                before = before.plus(count);
                count = next;
            }
        }

        // The first lane whose digits reach the `k`th key is the one that is right.
        let lane = cuda_device::warp::popc(so_far < wanted);
        let digit = shuffle_value(u32::MAX, digit, lane);
        let [before, count] = shuffle_value(u32::MAX, [before, count], lane);
        let open_bytes = self.open_bytes - 1;
        let wanted = wanted.minus(before);
        Self {
            low: self.low | digit.to::<u64>() << (8 * open_bytes),
            open_bytes,
            wanted: wanted.to(),
            is_settled: open_bytes == 0 || count == wanted,
            ..self
        }
    }

    /// Compares `ranks` with a threshold that has been narrowed at least once.
    #[inline(always)]
    pub fn compare(self, ranks: &[Rank<K>; ITEMS]) -> Standings {
        let high = self.low | ((1 << (8 * self.open_bytes)) - 1);
        let mut ahead = 0;
        let mut not_behind = 0;
        for (item, &rank) in ranks.iter().enumerate() {
            ahead |= u32::from(rank < self.low.to()) << item;
            not_behind |= u32::from(rank <= high.to()) << item;
        }
        Standings { ahead, level: not_behind ^ ahead }
    }
}
