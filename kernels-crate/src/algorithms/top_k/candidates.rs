//! The keys that a selection chooses from, and where it writes those that it chose.

use super::threshold::{Standings, Tally, Threshold};
use crate::array::Layout;
use crate::element::{Collation, Element, Rank};
use crate::tuning::top_k::ITEMS;
use core::ops::Range;
use cuda_device::ext::{Slice, SliceMut, Vector};

/// A radix selection in each segment of an array.
#[repr(C)]
pub struct RadixSelect<K> {
    /// The keys.
    pub keys: Slice<K>,
    /// The order of the keys.
    pub collation: Collation,
    /// The segments.
    pub layout: Layout,
    /// How many keys to choose from each segment. It is at least 1, and at most the width of rows.
    pub k: usize,
    /// The numbers of `k` groups for each segment, rising, if only the keys in those groups are candidates.
    pub groups: Option<Slice<u64>>,
    /// A group has two to the power of this many keys.
    pub group_bits: u32,
}

impl<K: Element> RadixSelect<K> {
    /// How many candidates each row has.
    #[inline(always)]
    pub(super) fn candidates_in_row(&self) -> usize {
        if self.groups.is_some() { self.k << self.group_bits } else { self.layout.shape.along }
    }

    /// The candidates of a row. Where a count leaves it fewer than `k` keys, padding is chosen after them.
    #[inline(always)]
    pub(super) fn row(&self, row: usize) -> Candidates<'_, K> {
        self.candidates(row, self.layout.segments().row_sources(row), self.k)
    }

    /// The candidates of a ragged segment that is not empty. If it has fewer than `k` keys, only those are chosen.
    #[inline(always)]
    pub(super) fn ragged(&self, segment: usize, range: Range<usize>) -> Candidates<'_, K> {
        let wanted = self.k.min(range.len());
        self.candidates(segment, range, wanted)
    }

    #[inline(always)]
    fn candidates(&self, segment: usize, range: Range<usize>, wanted: usize) -> Candidates<'_, K> {
        let first_place = segment * self.k;
        let groups =
            self.groups.as_deref().and_then(|all| all.get(first_place..first_place + self.k));
        let keys = self.keys.get(range).unwrap_or(&[]);
        Candidates { select: self, keys, groups: groups.unwrap_or(&[]), first_place, wanted }
    }
}

/// The outputs of a selection, with `k` places for each segment.
#[repr(C)]
pub struct Chosen<K> {
    /// The chosen keys, if they are wanted.
    pub keys: Option<SliceMut<K>>,
    /// Their positions within their segments, as 32-bit words.
    pub indices: SliceMut<u32>,
    /// Whether an index has two words.
    pub has_wide_indices: bool,
}

impl<K: Element> Chosen<K> {
    /// # Safety
    /// The outputs have this place, and no other thread uses it.
    #[inline(always)]
    pub(super) unsafe fn write(&self, place: usize, key: impl FnOnce() -> K, index: usize) {
        if let Some(keys) = &self.keys {
            // SAFETY: the place is in bounds, and is this thread's alone.
            unsafe { keys.region().write(place, key()) };
        }
        let indices = self.indices.region();
        // SAFETY: the same holds for the indices, which are written at their own width.
        unsafe {
            match self.has_wide_indices {
                true => indices.cast().write(place, index as u64),
                false => indices.write(place, index as u32),
            }
        }
    }
}

/// The candidates of one segment, in order of position. Past its end they are padding, which has the highest rank and
/// so loses to every key.
pub(super) struct Candidates<'a, K> {
    select: &'a RadixSelect<K>,
    keys: &'a [K],
    /// This segment's part of the selection's groups.
    groups: &'a [u64],
    /// Where the segment's places start in the outputs.
    first_place: usize,
    /// How many candidates to choose.
    pub wanted: usize,
}

impl<K: Element> Candidates<'_, K> {
    /// The ranks of the candidates from `first` on, which is a multiple of [`ITEMS`].
    #[inline(always)]
    pub fn ranks(&self, first: usize) -> [Rank<K>; ITEMS] {
        let collation = self.select.collation;
        let lanes = Vector::<K>::LANES;
        // All the groups are looked up before any key, so that the loads of each kind overlap.
        let mut positions = [0; ITEMS / 2];
        for (i, position) in positions[..ITEMS / lanes].iter_mut().enumerate() {
            *position = self.position(first + i * lanes);
        }
        let mut vectors = [Vector::ZERO; ITEMS / 2];
        for (vector, &position) in vectors[..ITEMS / lanes].iter_mut().zip(&positions) {
            *vector = Vector::load_padded(self.keys, position, collation.padding::<K>());
        }
        core::array::from_fn(|item| collation.rank(vectors[item / lanes].get(item % lanes)))
    }

    /// Writes those of this thread's candidates that are chosen. They are the ones from `first` on.
    ///
    /// # Safety
    /// The threshold is settled for these candidates, and `standings` compares this thread's with it. `earlier` counts
    /// all the candidates before `first`. The outputs have `k` places for each segment.
    #[inline(always)]
    pub unsafe fn write_chosen(
        &self,
        first: usize,
        threshold: Threshold<K>,
        standings: Standings,
        earlier: Tally,
        out: &Chosen<K>,
    ) {
        let Standings { ahead, level } = standings;
        let mut place =
            self.first_place + (earlier.ahead + earlier.level.min(threshold.wanted)) as usize;
        // Level candidates are chosen only while there is room for them.
        let mut room = threshold.wanted.saturating_sub(earlier.level).min(ITEMS as u64) as u32;
        let mut unwritten = ahead | if room > 0 { level } else { 0 };
        while unwritten != 0 {
            let lowest_bit = unwritten & unwritten.wrapping_neg();
            let position = self.position(first + unwritten.trailing_zeros() as usize);
            let key =
                || self.keys.get(position).copied().unwrap_or(self.select.collation.padding());
            // SAFETY: the tally gives each chosen candidate its own place, among the segment's `k`.
            unsafe { out.write(place, key, position) };
            place += 1;
            room -= u32::from(level & lowest_bit != 0);
            unwritten = (unwritten ^ lowest_bit) & if room > 0 { u32::MAX } else { ahead };
        }
    }

    /// Where a candidate lies in the segment.
    #[inline(always)]
    fn position(&self, candidate: usize) -> usize {
        if self.select.groups.is_none() {
            return candidate;
        }
        let bits = self.select.group_bits;
        let in_group = candidate & ((1 << bits) - 1);
        let past_the_end = self.select.layout.shape.along;
        self.groups
            .get(candidate >> bits)
            .map_or(past_the_end, |&group| ((group as usize) << bits) + in_group)
    }
}
