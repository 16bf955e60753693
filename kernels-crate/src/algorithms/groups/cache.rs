//! A block's cache of limbs, in shared memory.
//!
//! Atomics on one word of global memory take turns, so a few busy groups would hold up the whole GPU. If the groups are
//! few, the cache has all their limbs. Otherwise each entry has a *tag*: the first limb that asks for the entry keeps it
//! until the block ends, and other limbs go straight to global memory. Busy limbs tend to ask first.
//!
//! If there is room, an entry has a copy for each lane, so that a warp's atomics fall in different banks. None of this
//! changes a result, since the sums are exact.

use super::accumulators::*;
use super::addition::{Addition, Outcome};
use super::cache_shape::CacheShape;
use super::{clear_shared, for_each_of_block};
use cuda_device::ext::Region;
use cuda_device::thread;

/// One thread's way to the block's cache.
pub struct Cache<'a> {
    shape: &'a CacheShape,
    accumulators: &'a Accumulators,
    adder: Adder<'a>,
}

impl<'a> Cache<'a> {
    /// An empty cache, at the front of the dynamic shared memory.
    ///
    /// # Safety
    /// The block has that memory for nothing else, and all its threads call this together. The shape was made for these
    /// accumulators.
    #[inline(always)]
    pub unsafe fn new(shape: &'a CacheShape, accumulators: &'a Accumulators) -> Self {
        // SAFETY: the caller vouches for the memory and for the threads.
        unsafe { clear_shared(shape.bytes()) };
        Self { shape, accumulators, adder: Adder::new(accumulators) }
    }

    /// For each entry, one more than the place of its limb, or 0 while it is free.
    #[inline(always)]
    fn tags(&self) -> Region<u32> {
        Region::dynamic_shared().cast()
    }

    /// The copies of all entries. A sum has its low halves here, and then its high halves. A rank is whole.
    #[inline(always)]
    fn words(&self) -> Region<u32> {
        self.tags().skip(self.shape.tags as usize)
    }

    #[inline(always)]
    fn high_halves(&self) -> Region<u32> {
        self.words().skip((self.shape.entries * self.shape.copies) as usize)
    }

    /// The number of this thread's copy of an entry.
    #[inline(always)]
    fn copy_of(&self, entry: u32) -> usize {
        let copies = self.shape.copies;
        (entry * copies + (thread::threadIdx_x() & (copies - 1))) as usize
    }

    /// This thread's copy of the limb at a `place`, if a cache with tags has the limb or can take it.
    #[inline(always)]
    fn find(&self, place: u32) -> Option<usize> {
        let entry = place & (self.shape.tags - 1);
        // SAFETY: the entry is in range, and tags are only used atomically until the flush.
        let tag = unsafe { self.tags().set_if_zero(entry as usize, place + 1) };
        (tag == place + 1).then_some(self.copy_of(entry))
    }

    /// Makes some `additions`, and then those that they call for.
    ///
    /// # Safety
    /// They are those of the accumulators' terms.
    #[inline(always)]
    pub unsafe fn add<const N: usize>(&mut self, mut additions: [Addition; N]) {
        loop {
            // SAFETY: a group has a limb for each term. The highest limbs get too few carries to have any of their own.
            let outcomes = unsafe {
                match self.shape.tags {
                    0 => self.add_to_copies(additions),
                    _ => self.add_by_tags(additions),
                }
            };
            if outcomes.iter().fold(true, |all, &outcome| all & (outcome == Outcome::Plain)) {
                return;
            }
            for (addition, &outcome) in additions.iter_mut().zip(&outcomes) {
                *addition = addition.sequel(outcome, self.accumulators.terms);
            }
        }
    }

    #[inline(always)]
    unsafe fn add_to_copies<const N: usize>(&self, additions: [Addition; N]) -> [Outcome; N] {
        let mut outcomes = [Outcome::Plain; N];
        for (outcome, &Addition { group, limb, term }) in outcomes.iter_mut().zip(&additions) {
            if group < self.accumulators.groups {
                let copy = self.copy_of(self.accumulators.place(limb, group));
                // SAFETY: with no tags, each place is an entry.
                *outcome = unsafe { self.add_to_copy(copy, term) };
            }
        }
        outcomes
    }

    /// All atomics on global memory start before the result of any is used, so that they are in flight together.
    #[inline(always)]
    unsafe fn add_by_tags<const N: usize>(&mut self, additions: [Addition; N]) -> [Outcome; N] {
        let (mut outcomes, mut befores, mut has_missed) = ([Outcome::Plain; N], [0; N], [false; N]);
        for (i, &Addition { group, limb, term }) in additions.iter().enumerate() {
            if group < self.accumulators.groups {
                match self.find(self.accumulators.place(limb, group)) {
                    // SAFETY: the copy is that of an entry.
                    Some(copy) => outcomes[i] = unsafe { self.add_to_copy(copy, term) },
                    None => has_missed[i] = true,
                }
            }
        }
        for (i, &Addition { group, limb, term }) in additions.iter().enumerate() {
            if has_missed[i] {
                // SAFETY: the caller vouches for the limb, and the group is in range.
                befores[i] = unsafe { self.adder.add(limb, group, term) };
            }
        }
        for (i, addition) in additions.iter().enumerate() {
            if has_missed[i] {
                outcomes[i] = Outcome::of(befores[i], addition.term);
            }
        }
        outcomes
    }

    /// Shared memory has no quick 64-bit atomic, so this adds one half after the other.
    ///
    /// Other threads may come in between, so only the half that it adds to last tells whether the copy may be zero. If a
    /// copy ends as zero, so did the last addition to its high half, or with none of those the last to its low half.
    #[inline(always)]
    unsafe fn add_to_copy(&self, copy: usize, term: i64) -> Outcome {
        // SAFETY: the copy is in range, and is only used atomically until the flush.
        let with_low =
            term.wrapping_add(unsafe { self.words().fetch_add(copy, term as u32) }.into());
        let (mut last, high, mut has_wrapped) = (with_low as i32, (with_low >> 32) as i32, false);
        if high != 0 {
            // SAFETY: as above.
            let before = unsafe { self.high_halves().fetch_add(copy, high as u32) } as i32;
            last = before.wrapping_add(high);
            has_wrapped = (last < before) != (term < 0);
        }
        Outcome::new(has_wrapped, last == 0)
    }

    /// Raises a group's rank to one that lies in the low bits of a `word`. A group that is out of range is left out.
    ///
    /// # Safety
    /// The accumulators' terms are ranks.
    #[inline(always)]
    pub unsafe fn raise(&self, group: u32, word: u64) {
        if group >= self.accumulators.groups {
            return;
        }
        let rank = if self.accumulators.terms == Terms::Rank32 { word & 0xffff_ffff } else { word };
        let (limb, rank) = if rank == 0 { (TOUCHED, 1) } else { (LOW, rank) };
        let place = self.accumulators.place(limb, group);
        let copy = if self.shape.tags == 0 { Some(self.copy_of(place)) } else { self.find(place) };
        // SAFETY: the group has both limbs. A copy is in range, and is only used atomically until the flush.
        unsafe {
            match copy {
                Some(copy) => self.words().cast::<u64>().raise(copy, rank),
                None => self.adder.raise(place, rank),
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
        self.adder.finish();
    }

    #[inline(always)]
    unsafe fn flush_entry(&mut self, entry: u32) {
        let Accumulators { groups, terms, .. } = *self.accumulators;
        // Each thread starts at another copy, and so in another bank.
        let CacheShape { copies, tags, .. } = *self.shape;
        let copies =
            (0..copies).map(|turn| (entry * copies + ((entry + turn) & (copies - 1))) as usize);
        // SAFETY: the caller vouches for the entry. One that is not zero has a limb, whose carries are as in `add`.
        unsafe {
            let place =
                if tags == 0 { entry } else { self.tags().read(entry as usize).wrapping_sub(1) };
            if terms.are_ranks() {
                let rank =
                    copies.map(|copy| self.words().cast::<u64>().read(copy)).fold(0, u64::max);
                if rank != 0 {
                    self.adder.raise(place, rank);
                }
                return;
            }
            let whole = |copy| {
                i64::from(self.high_halves().read(copy)) << 32 | i64::from(self.words().read(copy))
            };
            let (sum, any_bits) = copies
                .map(whole)
                .fold((0i128, 0), |(sum, bits), copy| (sum + i128::from(copy), bits | copy));
            if any_bits != 0 {
                self.adder.add_wide(place / groups, place % groups, sum);
            }
        }
    }
}
