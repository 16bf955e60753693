//! The keys that a selection chooses from, and where it writes the chosen.

use super::threshold::Threshold;
use crate::element::{Collation, Element, Rank};
use crate::fault::Status;
use crate::segments::{Cut, Segments};
use bytemuck::{Pod, Zeroable};
use cuda_device::DisjointSlice;
use cuda_device::ext::{Region, Vector};

/// The adjacent candidates that a thread holds.
pub const ITEMS: usize = 16;

/// One selection, in each row.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Choice {
    /// The order of the keys.
    pub collation: Collation,
    /// The rows.
    pub cut: Cut,
    /// How many keys to choose from each: at least 1, and at most its width.
    pub k: usize,
    /// The length of a group if only `k` groups of each row are candidates, and otherwise 0.
    pub group_len: u32,
    /// The `u32` words in an index that is written, low half first: 1 or 2.
    pub index_words: u32,
}

impl Choice {
    /// How many candidates a row has.
    #[inline(always)]
    pub fn candidates(&self) -> usize {
        if self.group_len == 0 { self.cut.width } else { self.k * self.group_len as usize }
    }
}

/// The candidates of one row, in order of position. Those past its end have the highest rank, so
/// they lose to every key.
pub struct Candidates<'a, K> {
    choice: &'a Choice,
    row: usize,
    keys: &'a [K],
    /// The numbers of the groups, rising.
    groups: &'a [u64],
}

impl<'a, K: Element> Candidates<'a, K> {
    #[inline(always)]
    pub fn new(
        choice: &'a Choice,
        row: usize,
        (keys, count, status): (&'a [K], &[u64], &Status),
        groups: &'a [u64],
    ) -> Self {
        let range = Segments::new(choice.cut, &[], keys.len(), count, status).row(row);
        let groups = groups.get(row * choice.k..(row + 1) * choice.k).unwrap_or(&[]);
        Self { choice, row, keys: keys.get(range).unwrap_or(&[]), groups }
    }

    /// The ranks of the candidates from `first` on, which is a multiple of [`ITEMS`].
    #[inline(always)]
    pub fn ranks(&self, first: usize) -> [Rank<K>; ITEMS] {
        let (collation, lanes) = (self.choice.collation, Vector::<K>::LANES);
        // All the groups are looked up before any key, so that the loads of each kind overlap.
        let (mut positions, mut vectors) = ([0; ITEMS / 2], [Vector::ZERO; ITEMS / 2]);
        for (i, position) in positions[..ITEMS / lanes].iter_mut().enumerate() {
            *position = self.position(first + i * lanes);
        }
        for (vector, &position) in vectors[..ITEMS / lanes].iter_mut().zip(&positions) {
            *vector = Vector::load_padded(self.keys, position, collation.padding::<K>());
        }
        core::array::from_fn(|item| collation.rank(vectors[item / lanes].get(item % lanes)))
    }

    /// Writes those of this thread's candidates that are chosen. The threads before it have `earlier`
    /// candidates that are ahead of the threshold, and that are level with it.
    ///
    /// # Safety
    /// Those numbers are right, and the outputs have `k` elements for each row. `keys` may be empty.
    #[inline(always)]
    pub unsafe fn write_chosen(
        &self,
        (first, [ahead, level]): (usize, [u32; 2]),
        (threshold, earlier): (Threshold<K>, [u64; 2]),
        (keys, indices): (DisjointSlice<K>, DisjointSlice<u32>),
    ) {
        let (keys, indices) = (Region::from(keys), Region::from(indices));
        let mut place =
            self.row * self.choice.k + (earlier[0] + earlier[1].min(threshold.wanted)) as usize;
        let mut room = threshold.wanted.saturating_sub(earlier[1]).min(ITEMS as u64) as u32;
        let mut left = ahead | if room > 0 { level } else { 0 };
        while left != 0 {
            let (item, position) = (left & left.wrapping_neg(), left.trailing_zeros());
            let position = self.position(first + position as usize);
            // SAFETY: the counts give each chosen candidate a place of its own.
            unsafe {
                if !keys.is_empty() {
                    keys.write(
                        place,
                        self.keys.get(position).copied().unwrap_or(self.choice.collation.padding()),
                    );
                }
                match self.choice.index_words {
                    1 => indices.write(place, position as u32),
                    _ => indices.cast().write(place, position as u64),
                }
            }
            room -= u32::from(level & item != 0);
            (place, left) = (place + 1, (left ^ item) & if room > 0 { u32::MAX } else { ahead });
        }
    }

    /// Where a candidate lies in the row.
    #[inline(always)]
    fn position(&self, candidate: usize) -> usize {
        let Choice { group_len, cut, .. } = *self.choice;
        if group_len == 0 {
            return candidate;
        }
        let (bits, in_group) = (group_len.trailing_zeros(), candidate & (group_len as usize - 1));
        let group = self.groups.get(candidate >> bits);
        group.map_or(cut.width, |&group| ((group as usize) << bits) + in_group)
    }
}
