//! Groups, hash tables, and the other kernels of tables.

/// The threads of a block that adds values to groups, by the size of a word. The block has a multiprocessor to
/// itself, so that all its threads share one cache. With more, their registers would spill.
pub const fn group_threads(word: usize) -> usize {
    if word == 4 { 768 } else { 640 }
}

/// The most shared memory that such a block asks for: all that an H100 allows.
pub const MOST_GROUP_SHARED_BYTES: usize = 227 << 10;
/// The most that the block's cache or its tallies take of that. A cache then has all the limbs of 1,092 sums of `f32`.
pub const MOST_CACHE_BYTES: usize = 128 << 10;
/// The room for either, however many slots the program needs.
pub const LEAST_CACHE_BYTES: usize = 12 << 10;
/// The room for either, for each row that the block takes. A larger one would take longer to flush than it saves.
pub const CACHE_BYTES_PER_ROW: usize = 4;
/// The limbs of a group that a cache with tags keeps apart before it holds copies. Most sums touch only one or two.
pub const BUSY_LIMBS: usize = 4;
/// A cache that could hold all limbs still takes tags if it then has more than so many times the copies.
pub const COPIES_WORTH_A_TAG: usize = 4;
/// The accumulators of a batch of groups take this many bytes for each row, within the two limits below. Each batch
/// reads all the rows again.
pub const ACCUMULATOR_BYTES_PER_ROW: usize = 16;
/// The least room for accumulators.
pub const LEAST_ACCUMULATOR_BYTES: usize = 64 << 20;
/// The most room for accumulators. With no more, a limb's place fits in 32 bits.
pub const MOST_ACCUMULATOR_BYTES: usize = 4 << 30;
/// The most combinations of small keys that are grouped by their numbers, with no hash table.
pub const MOST_DIRECT_GROUPS: usize = 1 << 12;

/// The slots of a hash table for each row. At this load, a key that is missing takes about 1.6 probes.
pub const SLOTS_PER_ROW: usize = 3;
/// How many times longer the right side of an inner join must be than the left, for the table to be built on the left.
/// The pairs must then be sorted.
pub const LEAST_RATIO_TO_SWAP_SIDES: usize = 4;
/// The outputs of an expansion for each lane. A warp searches the whole input only once for all of them.
pub const EXPANDED_PER_LANE: usize = 16;

/// The fewest rows for which an order with a limit first picks candidates by a top-k. A sort of fewer is as quick.
pub const LEAST_ROWS_TO_PICK: usize = 1 << 18;
/// The fewest rows for each one that is kept, for the same.
pub const LEAST_ROWS_PER_PICK: usize = 16;
