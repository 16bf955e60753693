//! Softmax and log-softmax.

/// The elements that share one greatest element. This **fixes bits**. A warp holds them all, so more would take
/// more registers, and fewer would take more joins.
pub const SPAN: usize = 1024;
/// The most spans that one block holds, a warp to each. A longer row is read twice, but a larger block would
/// leave its multiprocessor with no other block to run while it waits at its barrier.
pub const MOST_SPANS: usize = 16;
/// The threads of a block whose warps work apart. Any multiple of a warp does about as well.
pub const THREADS: usize = 256;
/// The threads of a block that holds a span of some strided lines. A span takes 32, so these read 8 adjacent
/// elements of each row. Twice as many would not have the registers for a second block beside them.
pub const STRIDED_THREADS: usize = 256;
/// The 16-byte loads of each lane, in a team of less than a warp. More loads take fewer shuffles for each
/// element, but a warp's accesses then lie further apart.
pub const SHORT_LOADS: usize = 4;
/// The lanes in a team, for the two shortest classes of ragged segments. The next class takes a warp. Larger
/// teams leave more lanes idle, and smaller ones put more segments on lists.
pub const RAGGED_TEAMS: [usize; 2] = [2, 8];
/// How far ahead the input is prefetched, for each multiprocessor. A warp spends much of its life on
/// exponentials, so its own loads alone would not keep the memory busy. Too long a lead overflows the cache.
pub const LEAD_BYTES: usize = 40 << 10;
/// The normalisers that each lane of a join starts with. More take fewer launches, each with a longer chain of
/// exponentials.
pub const JOINED_BY_LANE: usize = 8;
/// The levels of a segment's tree that one join climbs.
pub const JOINED_LEVELS: u32 = (32 * JOINED_BY_LANE).ilog2();

/// The blocks of `threads` on one multiprocessor that leave a lane the registers for its share of a span of `T`.
pub const fn blocks<T>(threads: usize) -> usize {
    (if size_of::<T>() < 8 { 1024 } else { 512 }) / threads
}

/// The largest blocks on one multiprocessor, if a lane has room for only [`SHORT_LOADS`]. This allows 40 registers, or
/// for `f64` 64.
pub const fn short_blocks<T>() -> usize {
    if size_of::<T>() < 8 { 3 } else { 2 }
}

/// The blocks for strided lines on one multiprocessor. Beside its run, a thread needs registers for addresses.
pub const fn strided_blocks<T>() -> usize {
    if size_of::<T>() < 8 { 3 } else { 1 }
}

/// The blocks of a join on one multiprocessor. This allows 32 registers, or 48 for `f64`.
pub const fn join_blocks<R>() -> usize {
    if size_of::<R>() < 8 { 8 } else { 5 }
}

/// Rows of 16-bit floats with a lane for each element.
pub mod short {
    /// The most elements for which only latency matters, so that any row that fits is taken this way.
    pub const MOST_SMALL_LEN: usize = 1 << 18;
}

/// Lines with a thread each.
pub mod tiny {
    /// The elements that a thread holds, and so the longest line. Longer lines would leave a small array few threads.
    pub const ITEMS: usize = 8;

    /// The lines of a thread, by their `width`. More than four would need too many registers for their addresses.
    pub const fn lines_in_thread(width: usize) -> usize {
        if width == 1 { 4 } else { ITEMS / width }
    }

    /// The blocks on one multiprocessor. A thread has few bytes in flight, so it takes many to keep the memory busy.
    pub const fn blocks<T>() -> usize {
        if size_of::<T>() < 8 { 6 } else { 3 }
    }
}
