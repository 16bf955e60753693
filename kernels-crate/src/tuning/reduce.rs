//! Reductions.

use cuda_device::ext::blocks_for;

/// The threads of a block of a flat reduction.
pub const FLAT_THREADS: usize = 512;
/// The 16-byte loads that each of those has in flight.
pub const FLAT_ROWS: usize = 8;
/// The shortest part of a long segment. It is one turn of a warp, or for bytes two.
pub const LEAST_PART_BYTES: usize = 2 << 10;
/// The fewest turns of a segment that is cut. Fewer take less time than a second launch.
pub const LEAST_CUT_TURNS: usize = 6;
/// The rows for which that launch takes as long as one more turn, since it has a warp for each.
pub const ROWS_IN_A_TURN: usize = 400;
/// The parts that fill a large GPU about twice. With more, starting their warps takes longer than their loads do.
pub const ENOUGH_PARTS: usize = 8 << 10;

/// The fewest blocks of single runs for which a flat reduction takes longer shares, by the size of an element. A share
/// of narrow elements is more work, so it takes more of them to repay that.
pub const fn least_blocks_for_long_shares(element: usize) -> usize {
    FLAT_THREADS / if element < 4 { element } else { 4 }
}

/// The totals of parts that a lane joins in each turn, by their size.
#[inline(always)]
pub const fn joined_by_lane(total: usize) -> usize {
    match total {
        ..=4 => 8,
        5..=16 => 4,
        _ => 2,
    }
}

/// The blocks of a flat reduction of so many `arrays`. While one combines its totals, another keeps the memory
/// busy. The loads of two arrays leave no registers for that, and nor does a `total` of several `f64`,
/// which is what wide elements need unless the aggregate `commutes`.
pub const fn flat_blocks(arrays: usize, element: usize, total: usize, commutes: bool) -> usize {
    let is_light = commutes || total <= 8 || (total <= 16 && element < 8);
    if arrays == 1 && is_light { 2 } else { 1 }
}

/// The blocks of a reduction of so many `arrays` in segments, by the size of a total.
pub const fn segmented_blocks(arrays: usize, total: usize) -> usize {
    match total {
        _ if arrays == 2 => blocks_for(4, 6),
        ..=4 => blocks_for(5, 8),
        5..=8 => blocks_for(5, 7),
        9..=16 => blocks_for(4, 6),
        _ => 3,
    }
}

/// A block for each segment.
pub mod by_blocks {
    use crate::array::Shape;

    /// The most warps of a block.
    pub const MOST_WARPS: usize = 8;
    /// The 16-byte loads that a thread has in flight, if it need not keep to the tree.
    pub const ROWS: usize = 4;
    /// The most turns of a segment, if they must keep to the tree. Shared memory holds a total for each.
    pub const MOST_ORDERED_TURNS: usize = MOST_WARPS * MOST_RAGGED_TURNS;
    /// The warps that fill a large GPU. Each costs some hundred instructions to start, so a segment gets no more than
    /// it takes to reach these.
    const ENOUGH_WARPS: usize = 4096;
    /// The most turns of a warp in a row, unless the rows fill the GPU. More take longer than a second launch does.
    const MOST_TURNS: usize = 5;
    /// The most turns that a warp could have in a ragged segment. It is more than for rows, since a segment is seldom as
    /// long as it might be.
    const MOST_RAGGED_TURNS: usize = 24;
    /// How many times as many turns are allowed if their order does not matter, which makes them quicker.
    const UNORDERED_GAIN: usize = 2;
    /// The most turns of a warp in any case. With more, the last blocks to finish would stand out.
    const MOST_TURNS_WHEN_FULL: usize = 128;

    /// The largest blocks on one multiprocessor, for so many `arrays` and by the size of a total.
    pub const fn blocks(arrays: usize, total: usize) -> usize {
        match total {
            ..=8 if arrays == 1 => 4,
            ..=16 => 3,
            _ => 1,
        }
    }

    /// The warps for each segment of `shape`, if it should have a block. The longest is so many `turns` of one warp.
    pub fn warps(shape: Shape, turns: usize, is_unordered: bool) -> Option<usize> {
        let (enough, gain) =
            if is_unordered { (2 * ENOUGH_WARPS, UNORDERED_GAIN) } else { (ENOUGH_WARPS, 1) };
        let fair_share = (enough / shape.outer.max(1)).next_power_of_two();
        let warps = fair_share
            .max((turns / 16).next_power_of_two())
            .min(1 << turns.max(1).ilog2())
            .min(MOST_WARPS);
        let is_full = shape.outer * warps >= ENOUGH_WARPS / 2;
        let most_turns = match shape.is_ragged() {
            true if shape.outer > ENOUGH_WARPS / 2 => 0,
            true => gain * MOST_RAGGED_TURNS,
            false if is_unordered && is_full => MOST_TURNS_WHEN_FULL,
            false => gain * MOST_TURNS,
        };
        // A row of one turn needs only some lanes, and many rows that keep to the tree do as well with a warp each.
        let gains = shape.is_ragged() || (turns > 1 && (is_unordered || shape.outer <= enough));
        (gains && turns.max(1) <= warps * most_turns && shape.outer <= i32::MAX as usize)
            .then_some(warps)
    }
}
