//! A block's cache of limbs, in shared memory.
//!
//! Atomics on one word of global memory take turns, so a few busy groups would hold up the whole GPU. The first limb
//! that asks for an entry of the cache keeps it until the block ends, and other limbs go straight to global memory.
//! Busy limbs tend to ask first. With few groups, each entry has a copy for each lane, so that a warp's atomics fall in
//! different banks. None of this changes a result, since the sums are exact.

use super::accumulators::*;
use crate::tuning::tables::BUSY_LIMBS;
use cuda_device::atomic::AtomicOrdering::Relaxed;
use cuda_device::ext::Region;
use cuda_device::thread;

/// How a cache is divided. Both numbers are powers of two.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct CacheShape {
    entries: u32,
    copies: u32,
}

impl CacheShape {
    /// The shape for the limbs of some `groups`, with at most `room` words. That is a power of two.
    pub fn new(terms: Terms, groups: usize, room: usize) -> Self {
        let limbs = terms.limbs() as usize;
        // The first limb is never cached, and an `f64` takes two at a time.
        let busy_limbs =
            if terms == Terms::F64 { 2 * BUSY_LIMBS } else { BUSY_LIMBS.min(limbs - 1) };
        let busy = (groups * busy_limbs).next_power_of_two();
        let copies = (room / busy).clamp(1, 32);
        let entries = (groups * limbs).next_power_of_two().max(4).min(room / copies);
        Self { entries: entries as u32, copies: copies as u32 }
    }

    /// The most shared memory that a cache with this much `room` takes.
    pub const fn most_bytes(room: usize) -> usize {
        Self { entries: room as u32, copies: 1 }.bytes()
    }

    /// The shared memory that it takes: a tag for each entry, and 8 bytes for each copy.
    #[inline(always)]
    pub const fn bytes(self) -> usize {
        (self.entries * (4 + 8 * self.copies)) as usize
    }
}

/// One thread's way to the accumulators. Each method that takes a group needs one that the accumulators have.
pub struct Cache<'a> {
    shape: &'a CacheShape,
    accumulators: &'a Accumulators,
    /// This thread's part of [`Accumulators::used`].
    used: u32,
}

impl<'a> Cache<'a> {
    /// An empty cache, at the front of the dynamic shared memory.
    ///
    /// # Safety
    /// The block has that memory for nothing else, and all its threads call this together.
    #[inline(always)]
    pub unsafe fn new(shape: &'a CacheShape, accumulators: &'a Accumulators) -> Self {
        let words = Region::dynamic_shared().cast::<u32>();
        for_each_of_block(shape.bytes() as u32 / 4, |word| {
            // SAFETY: the word is in the cache, and no other thread uses it before the barrier.
            unsafe { words.write(word as usize, 0) }
        });
        thread::sync_threads();
        Self { shape, accumulators, used: 0 }
    }

    /// For each entry, one more than the place of its limb, or 0 while it is free.
    #[inline(always)]
    fn tags(&self) -> Region<u32> {
        Region::dynamic_shared().cast()
    }

    /// The copies of all entries. A sum has its low halves here, and then its high halves. A rank is whole.
    #[inline(always)]
    fn words(&self) -> Region<u32> {
        self.tags().skip(self.shape.entries as usize)
    }

    #[inline(always)]
    fn high_halves(&self) -> Region<u32> {
        self.words().skip((self.shape.entries * self.shape.copies) as usize)
    }

    /// The number of this thread's copy of a limb, if the cache has the limb or can take it.
    #[inline(always)]
    fn find(&self, limb: u32, group: u32) -> Option<usize> {
        let (CacheShape { entries, copies }, place) =
            (*self.shape, self.accumulators.place(limb, group));
        let entry = place & (entries - 1);
        // SAFETY: the entry is in range, and tags are only used atomically until the flush.
        let tag = unsafe { self.tags().set_if_zero(entry as usize, place + 1) };
        (tag == place + 1)
            .then_some((entry * copies + (thread::threadIdx_x() & (copies - 1))) as usize)
    }

    /// Adds a term to a limb, and any carry to the limbs `carry_distance` apart above it.
    #[inline(always)]
    unsafe fn add(&mut self, mut limb: u32, group: u32, mut term: i64, carry_distance: u32) {
        loop {
            // SAFETY: the caller vouches for the limb. The highest limbs get too few carries to have any of their own.
            term = unsafe {
                match self.find(limb, group) {
                    Some(copy) => self.add_to_copy(copy, term),
                    None => self.add_to_global(limb, group, term),
                }
            };
            if term == 0 {
                return;
            }
            limb += carry_distance;
        }
    }

    /// Shared memory has no quick 64-bit atomic, so this adds one half after the other. It gives the carry.
    #[inline(always)]
    unsafe fn add_to_copy(&self, copy: usize, term: i64) -> i64 {
        // SAFETY: the copy is in range, and is only used atomically until the flush.
        let (_, carries) =
            unsafe { self.words().fetch_add(copy, term as u32) }.overflowing_add(term as u32);
        let high = (term >> 32) + i64::from(carries);
        if high == 0 {
            return 0;
        }
        // SAFETY: as above.
        let sum =
            i64::from(unsafe { self.high_halves().fetch_add(copy, high as u32) } as i32) + high;
        (sum + (1 << 31)) >> 32
    }

    #[inline(always)]
    unsafe fn add_to_global(&mut self, limb: u32, group: u32, term: i64) -> i64 {
        self.used |= 1 << (limb / LIMBS_PER_BIT);
        // SAFETY: the caller vouches for the limb.
        unsafe { self.accumulators.add(limb, group, term) }
    }

    /// Adds an integer, which lies in the low bits of a `word`.
    #[inline(always)]
    pub unsafe fn add_integer(&mut self, group: u32, word: u64) {
        let terms = self.accumulators.terms;
        let term = match terms {
            Terms::U32 => (word as u32).into(),
            Terms::I32 => (word as i32).into(),
            _ => word as i64,
        };
        // SAFETY: a group of integers has both limbs.
        unsafe {
            self.add(LOW, group, term, 1);
            // As an `i64`, a large `u64` is 2^64 too low.
            if terms == Terms::U64 && term < 0 {
                self.add(LOW + 1, group, 1, 1);
            }
        }
    }

    #[inline(always)]
    pub unsafe fn add_f32(&mut self, group: u32, value: f32) {
        let bits = value.to_bits();
        let (exponent, fraction) = (bits >> 23 & 0xff, bits & 0x7f_ffff);
        let significand = (fraction | exponent.min(1) << 23) as i32;
        let position = position_of(if significand == 0 { 127 } else { exponent });
        let signed = if value.is_sign_negative() { -significand } else { significand };
        let (limb, term) = match exponent {
            0xff => (limb_of_special(fraction != 0, value.is_sign_negative()), 1),
            _ => (FIRST_DIGIT + position / 32, i64::from(signed) << (position % 32)),
        };
        // SAFETY: a group has a limb for every position.
        unsafe { self.add(limb, group, term, 2) };
    }

    #[inline(always)]
    pub unsafe fn add_f64(&mut self, group: u32, value: f64) {
        let bits = value.to_bits();
        let (exponent, fraction) = ((bits >> 52) as u32 & 0x7ff, bits & ((1 << 52) - 1));
        let significand = (fraction | u64::from(exponent.min(1)) << 52) as i64;
        let position = position_of(if significand == 0 { 1023 } else { exponent });
        let signed = if value.is_sign_negative() { -significand } else { significand };
        // The shifted significand has up to 85 bits. The low 32 go to one limb, and the rest to the next.
        let (limb, low, high) = match exponent {
            0x7ff => (limb_of_special(fraction != 0, value.is_sign_negative()), 1, 0),
            _ => (
                FIRST_DIGIT + position / 32,
                (signed as u32) << (position % 32),
                signed >> (32 - position % 32),
            ),
        };
        // SAFETY: a group has two limbs for every position.
        unsafe {
            self.add(limb, group, low.into(), 2);
            if high != 0 {
                self.add(limb + 1, group, high, 2);
            }
        }
    }

    /// Raises a group's rank to one that lies in the low bits of a `word`.
    #[inline(always)]
    pub unsafe fn raise(&self, group: u32, word: u64) {
        let rank = if self.accumulators.terms == Terms::Rank32 { word & 0xffff_ffff } else { word };
        // SAFETY: the copy is in range, and is only used atomically until the flush. The caller vouches for the group.
        unsafe {
            match self.find(LOW, group) {
                Some(copy) => self.words().cast::<u64>().raise(copy, rank),
                None => self.accumulators.raise(group, rank),
            }
        }
    }

    /// Adds all that the cache holds to the accumulators.
    ///
    /// # Safety
    /// All threads of the block call it together.
    #[inline(always)]
    pub unsafe fn flush(mut self) {
        thread::sync_threads();
        // SAFETY: the barrier has ended all writes to the cache, and each entry is in range.
        for_each_of_block(self.shape.entries, |entry| unsafe { self.flush_entry(entry) });
        if let [used] = &*self.accumulators.used
            && self.used != 0
            && self.used & !used.load(Relaxed) != 0
        {
            used.fetch_or(self.used, Relaxed);
        }
    }

    #[inline(always)]
    unsafe fn flush_entry(&mut self, entry: u32) {
        let Accumulators { groups, terms, .. } = *self.accumulators;
        // Each thread starts at another copy, and so in another bank.
        let copies = self.shape.copies;
        let copies = (0..copies).map(|turn| (entry * copies + (entry + turn) % copies) as usize);
        // SAFETY: the caller vouches for the entry, and a tag names a limb that there is. Its carries are as in `add`.
        unsafe {
            let Some(place) = self.tags().read(entry as usize).checked_sub(1) else { return };
            let (mut limb, group) = (place / groups, place % groups);
            if terms.are_ranks() {
                let ranks = copies.map(|copy| self.words().cast::<u64>().read(copy));
                return self.accumulators.raise(group, ranks.fold(0, u64::max));
            }
            let whole = |copy| {
                i64::from(self.high_halves().read(copy)) << 32 | i64::from(self.words().read(copy))
            };
            let mut rest: i128 =
                copies.map(|copy| i128::from(whole(copy))).fold(0, i128::wrapping_add);
            loop {
                let term = rest as i64;
                rest = ((rest - i128::from(term)) >> 64)
                    + i128::from(self.add_to_global(limb, group, term));
                if rest == 0 {
                    return;
                }
                limb += terms.carry_distance();
            }
        }
    }
}

/// The bit of the digits at which a significand starts. Subnormals have the scale of the least exponent.
///
/// A zero adds nothing anywhere. Its callers give it the exponent of 1, so that it takes no entry of its own.
#[inline(always)]
fn position_of(biased_exponent: u32) -> u32 {
    biased_exponent.max(1) - 1 + SHIFT
}

#[inline(always)]
fn limb_of_special(is_nan: bool, is_negative: bool) -> u32 {
    match (is_nan, is_negative) {
        (true, _) => NANS,
        (false, false) => POSITIVE_INFINITIES,
        (false, true) => NEGATIVE_INFINITIES,
    }
}

/// Shares out the numbers below `len` among the threads of the block.
#[inline(always)]
fn for_each_of_block(len: u32, mut step: impl FnMut(u32)) {
    let mut number = thread::threadIdx_x();
    while number < len {
        step(number);
        number += thread::blockDim_x();
    }
}
