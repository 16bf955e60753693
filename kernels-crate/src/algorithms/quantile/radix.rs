//! The steps of a radix selection (Alabi and others, 2012), as collectives of one block.
//!
//! Each step counts the keys of a [`Bracket`] by their next digit, and then narrows the bracket to one digit.

use crate::collective::{Scratch, block};
use crate::element::{Collation, Element, Native, Rank, Word};
use crate::tuning::quantile::{DIGIT_BITS, LOADS, THREADS};
use bytemuck::{Pod, Zeroable};
use cuda_device::ext::{Region, Vector, shared};
use cuda_device::thread;

/// The values of a digit.
pub(super) const BINS: usize = 1 << DIGIT_BITS;
/// The adjacent bins that one thread looks after.
pub(super) const OWN_BINS: usize = BINS / THREADS;

/// The steps that keys of this size take.
#[inline(always)]
pub const fn steps(key_size: usize) -> u32 {
    (8 * key_size as u32).div_ceil(DIGIT_BITS)
}

/// A range of ranks that holds the key which is sought.
#[derive(Clone, Copy)]
pub(super) struct Bracket {
    /// The first rank of the range.
    pub low: u64,
    /// The range has `2^open_bits` ranks.
    pub open_bits: u32,
    /// The key's index among those in the range, were they sorted.
    pub index: u64,
}

impl Bracket {
    /// The bracket that some `step` counts by, for keys of type `K`.
    #[inline(always)]
    pub fn at_step<K>(step: u32, low: u64, index: u64) -> Self {
        Self { low, open_bits: 8 * size_of::<K>() as u32 - step * DIGIT_BITS, index }
    }

    /// The bits below the next digit.
    #[inline(always)]
    fn shift(self) -> u32 {
        self.open_bits.saturating_sub(DIGIT_BITS)
    }
}

/// What a count notes besides the digits. Both fields only grow as keys are seen, so zeros stand for no keys.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Extremes {
    /// The highest rank.
    pub highest: u64,
    /// The least rank above the bracket, with its bits flipped.
    pub flipped_above: u64,
}

impl Extremes {
    #[inline(always)]
    pub fn join(self, other: Self) -> Self {
        Self {
            highest: self.highest.max(other.highest),
            flipped_above: self.flipped_above.max(other.flipped_above),
        }
    }

    /// Joins those of all threads. Thread 0 gets the result.
    #[inline(always)]
    pub fn of_block(self) -> Option<Self> {
        // SAFETY: only this call uses the memory, and the whole block makes it.
        let mut scratch = unsafe { Scratch::new(shared![Extremes; 32]) };
        block::reduce::<_, THREADS>(&mut scratch, self, Self::join)
    }
}

/// How many keys have each value of a digit, in shared memory.
#[derive(Clone, Copy)]
pub(super) struct DigitCounts(Region<u32>);

impl DigitCounts {
    /// Counts the `keys` of a bracket by their next digit, and hands each of those to `keep`. It starts and ends with a
    /// barrier, and also gives the extremes of the keys that this thread read.
    ///
    /// # Safety
    /// The whole block calls it, and a barrier has passed since the last counts were read. There are fewer than 2^32
    /// keys.
    #[inline(always)]
    pub unsafe fn count<K: Element>(
        keys: &[K],
        collation: Collation,
        bracket: Bracket,
        keep: impl Fn(K),
    ) -> (Self, Extremes) {
        let vectors = shared![Vector<u32>; BINS / 4];
        for turn in 0..OWN_BINS / 4 {
            // SAFETY: each thread clears its own vectors, and the last counts are no longer read.
            unsafe { vectors.write(turn * THREADS + thread::threadIdx_x() as usize, Vector::ZERO) };
        }
        thread::sync_threads();

        let bins = vectors.cast::<u32>();
        let low: Rank<K> = bracket.low.to();
        let width: Rank<K> = (u64::MAX >> (64 - bracket.open_bits)).to();
        let past_high: Rank<K> = bracket.low.wrapping_add(width.to()).wrapping_add(1).to();
        let (mut highest, mut least_excess) = (Rank::<K>::zeroed(), !Rank::<K>::zeroed());
        visit(keys, |key| {
            let rank = collation.rank(key);
            // A rank below the range wraps round to far above it, in both of these differences.
            least_excess = least_excess.min(rank.minus(past_high));
            highest = highest.max(rank);
            if rank.minus(low) <= width {
                // SAFETY: the digit has a bin, and between the barriers all accesses are atomic.
                unsafe {
                    bins.fetch_add((rank.minus(low) >> bracket.shift()).to::<u32>() as usize, 1)
                };
                keep(key);
            }
        });
        thread::sync_threads();

        let highest: u64 = highest.to();
        let is_any_above = highest > bracket.low + width.to::<u64>();
        let above = past_high.to::<u64>().wrapping_add(least_excess.to());
        (Self(bins), Extremes { highest, flipped_above: if is_any_above { !above } else { 0 } })
    }

    /// The count of a `bin`, which is below [`BINS`].
    #[inline(always)]
    pub fn get(self, bin: usize) -> u64 {
        // SAFETY: the counting ended at a barrier, and the next is not started until another has passed.
        unsafe { self.0.read(bin % BINS) }.into()
    }
}

/// Has the block call `visit` once for each key, in no order. All but a few at the ends are loaded as vectors.
#[inline(always)]
fn visit<K: Element>(keys: &[K], mut visit: impl FnMut(K)) {
    let (thread, lanes) = (thread::threadIdx_x() as usize, Vector::<K>::LANES);
    let head = keys.len().min((lanes - Region::from(keys).misalignment() as usize) % lanes);
    let vectors = Vector::view(&keys[head..]).unwrap_or(&[]);
    let single = if thread < head { thread } else { thread + vectors.len() * lanes };
    if single < keys.len() {
        visit(keys[single]);
    }

    let (mut first, len) = (thread as u32, vectors.len() as u32);
    while first < len {
        let place = |load: usize| first + (load * THREADS) as u32;
        let loaded: [Vector<K>; LOADS] = core::array::from_fn(|load| match place(load) < len {
            // SAFETY: the place is in bounds, and nothing writes the keys.
            true => unsafe { Region::from(vectors).read(place(load) as usize) },
            false => Vector::ZERO,
        });
        for (load, vector) in loaded.iter().enumerate() {
            if place(load) < len {
                for lane in 0..lanes {
                    visit(vector.get(lane));
                }
            }
        }
        first = place(LOADS);
    }
}

/// What a step has found.
#[derive(Clone, Copy)]
pub(super) struct Narrowed {
    pub bracket: Bracket,
    /// The keys in that bracket.
    pub population: u64,
    /// The first rank of the digit that holds the next key in sorted order, if the old bracket has that key.
    next: Option<u64>,
}

impl Narrowed {
    /// The rank that follows the one which was sought, after the last step.
    #[inline(always)]
    pub fn upper(self, extremes: Extremes) -> u64 {
        self.next.unwrap_or(!extremes.flipped_above)
    }
}

/// Narrows a bracket to the digit of the key which is sought, given the `counts` of each thread's [`OWN_BINS`]. It
/// starts with a barrier.
///
/// # Safety
/// The whole block calls it, and the bracket's index is below the total of the counts.
#[inline(always)]
pub(super) unsafe fn narrow(bracket: Bracket, counts: [u64; OWN_BINS]) -> Narrowed {
    // SAFETY: only this call uses the memory, and the whole block makes it.
    let mut scratch = unsafe { Scratch::new(shared![u64; 32]) };
    let own: u64 = counts.iter().sum();
    let scanned = block::exclusive_scan::<_, THREADS>(&mut scratch, own, 0, u64::wrapping_add);

    // Find the bins of the key and of the next one. Each lies in one thread, which shares what it has found.
    let found = shared![[u64; 3]; 2];
    for slot in 0..2 {
        let mut index = (bracket.index + slot as u64).wrapping_sub(scanned.before);
        if index < own {
            let (mut bin, mut count) = (thread::threadIdx_x() as usize * OWN_BINS, counts[0]);
            for &next in &counts[1..] {
                if index >= count {
                    (bin, index, count) = (bin + 1, index - count, next);
                }
            }
            // SAFETY: one thread writes each slot, and the scan's barriers ended the last call's reads.
            unsafe {
                found.write(slot, [bracket.low + ((bin as u64) << bracket.shift()), index, count])
            };
        }
    }
    thread::sync_threads();
    // SAFETY: the key is among those that were counted, so its slot was written before the barrier.
    let [low, index, population] = unsafe { found.read(0) };
    // SAFETY: the same holds for the next key, if there is one.
    let next = (bracket.index + 1 < scanned.total).then(|| unsafe { found.read(1) }[0]);
    Narrowed { bracket: Bracket { low, open_bits: bracket.shift(), index }, population, next }
}
