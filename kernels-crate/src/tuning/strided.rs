//! Reductions and scans of the lines of a strided array: [`line_parts`](crate::algorithms::line_parts).

/// The threads of a block. Its warps never meet, and side by side they read a long stretch of each row.
pub const THREADS: usize = 256;
/// The loads that a thread has in flight, each of one element.
pub const RUN: usize = 16;
/// The fewest runs that a thread reduces, for each word of a total. With fewer, the totals would be a large share of the traffic.
pub const LEAST_RUNS: usize = 4;
/// The most runs that a thread reduces. It holds a total for each doubling.
pub const MOST_RUNS: usize = 16;
/// The threads that fill a large GPU several times over, so that its last, partial wave counts for little.
pub const ENOUGH_THREADS: usize = 1 << 20;
/// The threads that keep the memory of a large GPU fairly busy. With so many, a second launch does not pay.
pub const ENOUGH_LINES: usize = 1 << 16;
/// The most runs of an array whose lines get a warp each. Its loads do not coalesce, which a larger array would feel.
pub const MOST_LONE_RUNS: usize = 1 << 14;
/// The most parts that a line is cut into for the sake of more threads. A warp joins so many in one run.
pub const MOST_SHRUNK_PARTS: usize = 32 * RUN;
/// The longest line of which a thread reduces several.
pub const TINY_LEN: usize = 4;
/// The runs that a thread scans. More need a smaller tree, and leave fewer threads.
pub const SCAN_RUNS: usize = 4;
/// The entries of the tree that a scan loads together. More save waits, and waste additions of the identity.
pub const SIBLINGS_AT_ONCE: usize = 4;

/// The blocks of a reduction of so many `arrays`, by the sizes of its types.
pub const fn reduce_blocks(element: usize, arrays: usize, total: usize) -> usize {
    match total {
        ..=4 if element <= 4 && arrays == 1 => 4,
        ..=16 => 2,
        _ => 1,
    }
}

/// The blocks of a scan, by the size of a total.
pub const fn scan_blocks(total: usize) -> usize {
    if total <= 4 { 3 } else { 2 }
}
