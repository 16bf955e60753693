//! Sorts.

/// Ragged segments up to this length get a small block. A longer limit leaves more of that block's threads idle,
/// and a shorter one more of the large block's.
pub const SMALL_BLOCK_LEN: usize = 2048;

/// Sorting networks.
pub mod short {
    /// The threads of a block. Warps share nothing, and small blocks fill a multiprocessor more evenly.
    pub const THREADS: usize = 128;
    /// The keys in a lane. More need fewer shuffles and more registers. The kernel packs a byte for each in a `u64`.
    pub const ITEMS: usize = 8;
    /// A warp's share of ragged segments, in keys. A larger share repays the search for it better, and a smaller
    /// one gives more warps. It is an estimate, of two rounds of the network.
    pub const WEIGHT_PER_WARP: usize = 2 * 32 * ITEMS;

    /// The blocks on one multiprocessor.
    pub const fn blocks(key_size: usize) -> usize {
        if key_size < 8 { 6 } else { 4 }
    }
}

/// Radix sorts within a block.
pub mod medium {
    /// The most threads of a block. More would take longer segments, with too few registers for their keys.
    pub const MAX_THREADS: usize = 512;
    /// The most keys in a thread. More share the cost of a pass's scan, and take registers.
    pub const ITEMS: usize = 16;
    /// The keys in a thread when there are too few segments to fill the GPU, so that only latency matters.
    pub const FEW_ITEMS: usize = 4;
    /// The threads for each multiprocessor that go through a list. More would be wasted on an empty list.
    pub const THREADS_FOR_LISTS: usize = 2048;
    /// The most blocks for each multiprocessor that go through rows. With many, the GPU balances the load itself.
    pub const BLOCKS_FOR_ROWS: usize = 4096;

    /// The threads that the compiler plans for. A bound of 768 keeps it to 80 registers, which makes room for a
    /// third block of 256 threads.
    pub const fn thread_bound(key_size: usize) -> usize {
        if key_size == 4 { 768 } else { MAX_THREADS }
    }
}

/// The histogram before a long sort.
pub mod digits {
    /// The threads of a block. They share one set of counters, so more threads hide more latency for that memory.
    pub const THREADS: usize = 512;
    /// The loads that each thread has in flight, at a register each. Keys of 8 bytes have half as many.
    pub const ITEMS: usize = 16;

    /// The copies of each counter. With 32 no lanes collide, but keys of 8 bytes have room for only 16.
    pub const fn copies(key_size: usize) -> usize {
        if key_size < 8 { 32 } else { 16 }
    }
}

/// The passes of a long sort.
pub mod long {
    /// The threads of a block: one for each digit. More would leave each fewer registers for keys.
    pub const THREADS: usize = 256;
    /// The blocks on one multiprocessor. Two allow 128 registers, half of them for keys.
    pub const BLOCKS: usize = 2;
    /// The most shared memory that a tile is sorted in. More gives longer runs, which are quicker to write, but
    /// leaves no room for a second block.
    pub const STAGE_BYTES: usize = 64 << 10;
    /// The keys in the longest tile.
    pub const MAX_TILE_LEN: usize = STAGE_BYTES / 4;
    /// The most keys in a thread.
    pub const ITEMS: usize = MAX_TILE_LEN / THREADS;
    /// The groups in which a thread goes through its keys. More suit a tile that is not full, and take more branches.
    pub const GROUPS: usize = 4;
    /// The keys in the shortest tile. With fewer, the look-back takes longer than the added blocks can save.
    pub const MIN_TILE_LEN: usize = 2048;
    /// The earlier tiles that a look-back reads at once. More save trips to memory, and take two registers each.
    pub const LOOK_BACK_WINDOW: usize = 3;
    /// A block brings into the cache the tile that is this far ahead. A nearer one is drawn before it arrives, and
    /// a farther one holds room in the cache for longer.
    pub const PREFETCH_TILES: usize = 64;
}
