//! How a block's [cache](super::cache) is divided.

use super::accumulators::Terms;
use crate::tuning::tables::{BUSY_LIMBS, COPIES_WORTH_A_TAG};

/// The bytes of an entry that has a tag and one copy.
const TAGGED_BYTES: usize = 12;

/// The entries of a cache, each of which holds one limb of one group.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct CacheShape {
    pub(super) entries: u32,
    /// The copies of each entry: a power of two, up to one for each lane.
    pub(super) copies: u32,
    /// The number of tags. It is 0 if every limb has an entry of its own. Otherwise it is that of the entries, which is
    /// then a power of two.
    pub(super) tags: u32,
}

impl CacheShape {
    /// The shape of a block that has no cache.
    pub const NONE: Self = Self { entries: 0, copies: 1, tags: 0 };

    /// The best shape for the limbs of some `groups` that takes at most so many `bytes`. Those are at least 1,536.
    pub fn new(terms: Terms, groups: usize, bytes: usize) -> Self {
        let power_within = |most: usize| 1usize << most.ilog2();
        let room = power_within(bytes / TAGGED_BYTES);
        let tagged_copies = (room / busy_entries(terms, groups)).clamp(1, 32);
        // With an even number of entries, the cache is a whole number of vectors.
        let all = (groups * terms.limbs() as usize).max(1).next_multiple_of(2);
        let (entries, copies, tags) = match (bytes / 8 / all).min(32) {
            copies if copies * COPIES_WORTH_A_TAG >= tagged_copies => {
                (all, power_within(copies), 0)
            }
            _ => (room / tagged_copies, tagged_copies, room / tagged_copies),
        };
        Self { entries: entries as u32, copies: copies as u32, tags: tags as u32 }
    }

    /// The least room in which a cache holds the busy limbs of all `groups`.
    pub fn least_bytes(terms: Terms, groups: usize) -> usize {
        (busy_entries(terms, groups) * TAGGED_BYTES).min((groups * terms.limbs() as usize + 1) * 8)
    }

    /// The shared memory that it takes: 4 bytes for each tag, and 8 for each copy.
    #[inline(always)]
    pub const fn bytes(self) -> usize {
        (4 * self.tags + 8 * self.entries * self.copies) as usize
    }
}

/// The entries with tags that keep the busy limbs of some `groups` apart.
fn busy_entries(terms: Terms, groups: usize) -> usize {
    // The first limb is seldom used, and an `f64` takes two at a time.
    let limbs = match terms {
        Terms::F64 => 2 * BUSY_LIMBS,
        _ => BUSY_LIMBS.min(terms.limbs() as usize - 1),
    };
    (groups * limbs).next_power_of_two()
}
