//! The rank of the `k`th key, found from its top byte down.

use super::candidates::ITEMS;
use crate::collective::{DIGITS, warp};
use crate::element::{Element, Native, Rank, Word};
use core::marker::PhantomData;
use cuda_device::ext::{Region, shuffle_value};
use cuda_device::thread;

/// A range of ranks that holds the `k`th key. Keys *ahead* of it are all chosen. Of those that are
/// *level* with it, the first `wanted` are.
#[derive(Clone, Copy)]
pub struct Threshold<K> {
    /// The first rank of the range.
    low: u64,
    /// The range has `256^open_bytes` ranks.
    open_bytes: u32,
    pub wanted: u64,
    /// Whether every level key is wanted, or all have one rank. There is then no need to go on.
    pub is_settled: bool,
    keys: PhantomData<K>,
}

impl<K: Element> Threshold<K> {
    /// The range of all ranks.
    #[inline(always)]
    pub fn new(k: usize) -> Self {
        Self::from_words([0, k as u64, size_of::<K>() as u64])
    }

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

    #[inline(always)]
    pub fn to_words(self) -> [u64; 3] {
        [self.low, self.wanted, u64::from(self.open_bytes) | u64::from(self.is_settled) << 32]
    }

    /// Counts the level ones among `ranks` by their next byte.
    ///
    /// # Safety
    /// It is not settled. `counters` are [`DIGITS`] words of shared memory, with only atomic accesses.
    #[inline(always)]
    pub unsafe fn count(self, ranks: &[Rank<K>; ITEMS], counters: Region<u32>) {
        for &rank in ranks {
            // A rank below the range wraps round to far above it.
            let digit = rank.minus(self.low.to()) >> (8 * (self.open_bytes - 1));
            if digit < (DIGITS as u32).to() {
                // SAFETY: the caller's.
                unsafe { counters.fetch_add(digit.to::<u32>() as usize, 1) };
            }
        }
    }

    /// The part of the range that holds the `k`th key, given the `counts` of 8 adjacent digits in each
    /// lane. A whole warp calls it.
    #[inline(always)]
    pub fn narrow<N: Word>(self, counts: [N; DIGITS / 32]) -> Self {
        let (wanted, total) =
            (self.wanted.to::<N>(), counts.into_iter().fold(N::zeroed(), N::plus));
        let so_far = warp::inclusive_scan(total, 32, N::plus);
        let (mut digit, mut before, mut count) =
            (thread::threadIdx_x() % 32 * 8, so_far.minus(total), counts[0]);
        for &next in &counts[1..] {
            if before.plus(count) < wanted {
                (digit, before, count) = (digit + 1, before.plus(count), next);
            }
        }
        let lane = cuda_device::warp::popc(so_far < wanted);
        let (digit, [before, count]) =
            (shuffle_value(u32::MAX, digit, lane), shuffle_value(u32::MAX, [before, count], lane));
        let (open_bytes, wanted) = (self.open_bytes - 1, wanted.minus(before));
        Self {
            low: self.low | digit.to::<u64>() << (8 * open_bytes),
            open_bytes,
            wanted: wanted.to(),
            is_settled: open_bytes == 0 || count == wanted,
            ..self
        }
    }

    /// A bit for each of `ranks` that is ahead, and one for each that is level. It has been narrowed.
    #[inline(always)]
    pub fn compare(self, ranks: &[Rank<K>; ITEMS]) -> [u32; 2] {
        let (low, high) = (self.low, self.low | ((1 << (8 * self.open_bytes)) - 1));
        let (mut ahead, mut not_behind) = (0, 0);
        for (item, &rank) in ranks.iter().enumerate() {
            ahead |= u32::from(rank < low.to()) << item;
            not_behind |= u32::from(rank <= high.to()) << item;
        }
        [ahead, not_behind ^ ahead]
    }
}
