//! The numbers that were chosen for speed, and what each of them trades.
//!
//! They were measured on sm_90. A multiprocessor there has 65,536 registers, room for 2,048 threads, and 228 KiB
//! of shared memory. Asking for more blocks on one leaves each thread fewer registers, so each count of blocks
//! here is the most that spills none. What depends on the card, such as its number of multiprocessors, is an
//! argument of a kernel's `config`.
//!
//! No number changes the bits of a result, unless it is marked **fixes bits**.

/// Maps, gather and scatter.
pub mod map {
    /// The threads of a block. These kernels share nothing, so any multiple of a warp does about as well.
    pub const THREADS: usize = 256;
}

/// Expressions.
pub mod expression {
    /// The threads of a block. Only a selection has them meet, and a larger block would have room for fewer slots.
    pub const THREADS: usize = 128;
    /// The most arrays that one launch reads. Each adds to the parameters of every launch, which are limited to 4 KiB.
    pub const MOST_OPERANDS: usize = 8;
    /// The most steps in one launch. By then the steps take longer than a trip through memory does.
    pub const MOST_STEPS: usize = 64;
    /// The shared memory for a block's slots. It is what every GPU from sm_80 on allows.
    pub const MOST_SHARED_BYTES: usize = 96 << 10;

    /// How far ahead a lone dense operand is prefetched. With a longer lead, some of it leaves the cache unread.
    pub const LEAD_BYTES: usize = 2 << 20;
    /// The smallest operand that is prefetched. Of a smaller one, too much of the lead would lie beyond its end.
    pub const LEAST_PREFETCHED_BYTES: usize = 8 * LEAD_BYTES;
    /// The smallest team that is taken so that a line fills its parts better. It still loads whole cache lines.
    pub const LEAST_FITTED_TEAM: usize = 8;
    /// The shortest result for which a broadcast value gets a launch of its own. Repeating it costs less below that.
    pub const LEAST_HOISTING_LEN: usize = 1 << 22;
    /// The fewest repeats of such a value. With so many, its scratch is small beside the result.
    pub const LEAST_REPEATS: usize = 32;

    /// The blocks, by the size of a word. A thread holds both sides of a step in registers.
    pub const fn blocks(word: usize) -> usize {
        if word == 4 { 6 } else { 5 }
    }

    /// The blocks of the kernel that only stores its values, and so has little else to keep.
    pub const fn storing_blocks(word: usize) -> usize {
        if word == 4 { cuda_device::ext::blocks_for(6, 7) } else { blocks(word) }
    }
}

/// Takes, puts and sums by index. These numbers are estimates.
pub mod indexing {
    /// The threads of a block. They share nothing, so any multiple of a warp does about as well.
    pub const THREADS: usize = 256;
    /// The 16-byte loads that a thread has in flight when it copies a row. They share the wait for its index.
    pub const ROW_LOADS: usize = 4;
    /// The fewest threads that copy a row of as many vectors. Fewer would each have more loads in flight, but a warp's
    /// accesses would lie further apart.
    pub const LEAST_TEAM: usize = 4;
    /// The shortest row that teams copy, if it is not whole vectors. A shorter one is mostly head and tail.
    pub const LEAST_UNEVEN_ROW_BYTES: usize = 256;
    /// The terms in a chain: a power of two. This **fixes bits**. Longer chains take fewer launches and less scratch,
    /// and leave fewer threads where most indices are equal.
    pub const CHAIN: usize = 64;
    /// The threads of a block that adds up chains. Small blocks leave fewer of a multiprocessor's registers unused.
    pub const ADDING_THREADS: usize = 128;
    /// The terms of a chain that a thread has in flight. More hide more latency, at four registers each.
    pub const CHAIN_LOADS: usize = 4;
    /// The most vectors of a row that one thread adds up in turn. More spread the cost of finding its chain.
    pub const MOST_TURNS: usize = 4;
    /// About as many threads as keep the memory of a large GPU busy, if each has a full chain.
    pub const ENOUGH_ADDING_THREADS: usize = 32 << 10;
    /// The blocks for each multiprocessor that add up partial sums. More would be wasted on an empty list.
    pub const BLOCKS_FOR_PARTIALS: usize = 7;

    /// The blocks on one multiprocessor that add up chains, by the size of a term. This allows 72 registers, but the 16
    /// sums of a vector of bytes need more.
    pub const fn adding_blocks(term: usize) -> usize {
        if term == 1 { 4 } else { 7 }
    }
}

/// The kernels in which warps share out segments: [`tasks`](crate::algorithms::tasks).
pub mod tasks {
    /// The threads of a block. Its warps never meet, so a small block leaves few idle when one has more to do.
    pub const THREADS: usize = 128;
    /// The vectors that each lane has in flight.
    pub const LOADS: usize = 4;
    /// About as many warps as a large GPU holds at once. Work is cut no finer than gives each of them some.
    pub const ENOUGH_WARPS: usize = 8192;
    /// The most full tasks in a warp's stretch of ragged segments. More would spread the cost of the search for it,
    /// but make the last warps to finish stand out.
    pub const MOST_TASKS: usize = 8;
}

/// Reductions.
pub mod reduce {
    use cuda_device::ext::blocks_for;

    /// The threads of a block of a flat reduction.
    pub const FLAT_THREADS: usize = 512;
    /// The 16-byte loads that each of those has in flight.
    pub const FLAT_ROWS: usize = 8;
    /// The shortest part of a long segment. Shorter ones would not repay the trip of their totals through memory.
    pub const LEAST_PART_BYTES: usize = 8 << 10;

    /// The blocks of a flat reduction of so many `arrays`. While one combines its totals, another keeps the memory
    /// busy. The loads of two arrays leave no registers for that, and nor does a large `total` for each row, which
    /// an aggregate needs unless it `commutes`.
    pub const fn flat_blocks(arrays: usize, total: usize, commutes: bool) -> usize {
        if arrays == 1 && (commutes || total <= 8) { 2 } else { 1 }
    }

    /// The blocks of a reduction of segments, by the sizes of its types.
    pub const fn segmented_blocks(element: usize, arrays: usize, total: usize) -> usize {
        match total {
            ..=4 if element == 4 && arrays == 1 => blocks_for(5, 10),
            ..=8 if arrays == 2 => 4,
            8 if element == 1 => 4,
            ..=8 => blocks_for(4, 5),
            _ => 2,
        }
    }
}

/// Scans.
pub mod scan {
    use crate::collective::staged::{BLOCKS, MOST_BATCH};
    use cuda_device::ext::blocks_for;

    /// It puts the entries of segments' look-backs 32 bytes apart. A cache line each would be faster, but segments
    /// take many more entries than a flat array does.
    pub const SEGMENT_ENTRY_BYTES: usize = 8 << 10;
    /// The longest lone segment that one warp scans. The host then spares the scratch of a look-back, and its event.
    pub const MOST_LONE_LEN: usize = 1024;

    /// The blocks of a scan of tiles, by the sizes of its types. A thread that keeps to the tree holds a sibling for
    /// each level, and so needs more registers.
    pub const fn tile_blocks(element: usize, total: usize, is_exact: bool) -> usize {
        match total {
            ..=8 if is_exact => BLOCKS,
            ..=4 if element == 4 => BLOCKS,
            ..=8 => BLOCKS - 1,
            _ => 2,
        }
    }

    /// The totals to which a thread adds the earlier tiles at a time: as many of its `items` as 16 registers hold.
    #[inline(always)]
    pub const fn batch_len(items: usize, total: usize) -> usize {
        match total {
            ..=4 if items >= MOST_BATCH => MOST_BATCH,
            ..=8 => 8,
            _ => 2,
        }
    }

    /// The blocks of a scan of short segments, by the sizes of its types.
    pub const fn short_blocks(element: usize, total: usize) -> usize {
        match (element, total) {
            (4, 4) => blocks_for(4, 8),
            (1, 4) => 2,
            (1, _) => 3,
            _ => blocks_for(3, 4),
        }
    }
}

/// Reductions and scans of the lines of a strided array: [`line_parts`](crate::algorithms::line_parts).
pub mod strided {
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
}

/// Selections.
pub mod select {
    /// As many blocks as have room for their tiles in shared memory.
    pub const BLOCKS: usize = crate::collective::staged::BLOCKS;
}

/// Runs of equal keys.
pub mod runs {
    /// The blocks, by the size of a total. These kernels need 48 registers, and with 64-bit totals more still.
    pub const fn blocks(total: usize) -> usize {
        crate::collective::staged::BLOCKS - if total > 4 { 2 } else { 1 }
    }
}

/// The kernels of users' operators. Nothing is known of what those need, so each leaves them some registers.
pub mod custom {
    /// The blocks of a selection.
    pub const SELECT_BLOCKS: usize = super::select::BLOCKS - 1;
    /// The blocks of a reduction or a scan of short segments. It allows all the registers that a thread can have.
    pub const WARP_BLOCKS: usize = 2;

    /// The blocks of a reduction or a scan of strided lines. It too allows all the registers.
    pub const STRIDED_BLOCKS: usize = 1;

    /// The blocks of a flat reduction, by the size of a total.
    pub const fn flat_blocks(total: usize) -> usize {
        if total > 8 { 1 } else { 2 }
    }

    /// The blocks of a scan of tiles, by the sizes of its types.
    pub const fn scan_blocks(element: usize, total: usize, is_exact: bool) -> usize {
        super::scan::tile_blocks(element, total, is_exact) - 1
    }

    /// The blocks of a reduction by key, by the size of a total.
    pub const fn by_key_blocks(total: usize) -> usize {
        if total > 8 { 1 } else { super::runs::blocks(total) - 1 }
    }
}

/// Sorts.
pub mod sort {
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
        /// The shared memory that a tile is sorted in. More gives longer runs, which are quicker to write, but leaves
        /// no room for a second block.
        pub const STAGE_BYTES: usize = 64 << 10;
        /// The keys in the longest tile.
        pub const MAX_TILE_LEN: usize = STAGE_BYTES / 4;
        /// The most keys in a thread.
        pub const ITEMS: usize = MAX_TILE_LEN / THREADS;
        /// The keys in the shortest tile. With fewer, the look-back takes longer than the added blocks can save.
        pub const MIN_TILE_LEN: usize = 2048;
        /// The earlier tiles that a look-back reads at once. More save trips to memory, and take two registers each.
        pub const LOOK_BACK_WINDOW: usize = 3;
        /// A block brings into the cache the tile that is this far ahead. A nearer one is drawn before it arrives, and
        /// a farther one holds room in the cache for longer.
        pub const PREFETCH_TILES: usize = 64;

        /// The most elements of this size in a thread, which is as many as the stage holds.
        #[inline(always)]
        pub const fn items(size: usize) -> usize {
            if size < 8 { ITEMS } else { ITEMS / 2 }
        }
    }
}

/// Top-k.
pub mod top_k {
    /// The shortest piece of a strided segment, as a multiple of `k`. The tops of shorter ones would take more scratch
    /// than the pieces save.
    pub const LEAST_PIECE_IN_KS: usize = 64;
    /// The adjacent candidates in a thread. More share the cost of narrowing a threshold, and take registers.
    pub const ITEMS: usize = 16;
    /// The most threads of a block that selects alone. Longer segments need a launch for each byte.
    pub const MAX_THREADS: usize = 1024;
    /// Ragged segments up to this length get a small block, which trades idle threads as it does for sorts.
    pub const SMALL_BLOCK_LEN: usize = 2048;
    /// The threads for each multiprocessor that go through a list. More would be wasted on an empty list.
    pub const THREADS_FOR_LISTS: usize = 2048;
    /// The blocks on one multiprocessor that count digits. More hide more latency, and each must flush its counts.
    pub const COUNTING_BLOCKS: usize = 4;
    /// The blocks on one multiprocessor that write the chosen keys of long segments.
    pub const WRITING_BLOCKS: usize = 3;
    /// Below this many keys in all, the launches that groups add cost more than they save.
    pub const WORTH_GROUPING: usize = 1 << 20;

    /// The largest blocks on one multiprocessor that select from rows, or 0 to leave that to the compiler. For keys of
    /// 2 bytes it fits the second without a spill only if it is asked to.
    pub const fn selecting_blocks(key_size: usize) -> usize {
        if key_size == 2 { 2 } else { 0 }
    }

    /// The search for the leader of each group.
    pub mod leaders {
        /// The threads of a block. Warps share nothing, so any multiple of a warp does about as well.
        pub const THREADS: usize = 256;
        /// The 16-byte loads that each thread has in flight, at four registers each.
        pub const LOADS: usize = 8;
        /// The shortest group. Shorter ones leave too many leaders to save anything.
        pub const MIN_GROUP_LEN: usize = 4;
        /// The shortest group of ragged segments, whose mean length may hide a very long one. Longer groups serve
        /// that one better, and leave more of the others ungrouped. It is an estimate.
        pub const MIN_RAGGED_GROUP_LEN: usize = 8;
        /// The tiles of a ragged segment that a warp takes in turn. More shorten the list, and give fewer warps. It is
        /// an estimate.
        pub const TILES_PER_ENTRY: usize = 4;

        /// The blocks on one multiprocessor. More keep more loads in flight, but narrow keys need the registers that a
        /// fifth block would take.
        pub const fn blocks(key_size: usize) -> usize {
            if key_size >= 4 { 5 } else { 4 }
        }
    }
}

/// Quantiles. These numbers were chosen by counting registers and bytes, and are estimates.
pub mod quantile {
    /// The quantiles that share their launches. Each is a field of the kernels' argument.
    pub const BATCH: usize = 8;
    /// The keys in a lane that sorts a short segment. More take longer segments, and need more registers.
    pub const SHORT_ITEMS: usize = 16;
    /// The threads of a block that sorts short segments. Its warps share nothing.
    pub const SHORT_THREADS: usize = 128;
    /// The lanes that take one of the shortest ragged segments. More leave more lanes idle, and fewer put more segments
    /// on a list.
    pub const RAGGED_TEAM: usize = 2;
    /// The bits that a step of a selection settles. With 11, three steps settle 32. More would take more counters.
    pub const DIGIT_BITS: u32 = 11;
    /// The threads of a block that selects.
    pub const THREADS: usize = 256;
    /// The 16-byte loads that each of those has in flight.
    pub const LOADS: usize = 4;
    /// The longest segment that one block takes. A lower limit would give the grid more segments, whose records would
    /// outgrow their share of the scratch.
    pub const MAX_BLOCK_LEN: usize = 1 << 16;
    /// The blocks on one multiprocessor that take a segment each. This allows 80 registers.
    pub const SEGMENT_BLOCKS: usize = 3;
    /// The most of those blocks that are launched for each multiprocessor. More would be wasted on an empty list.
    pub const MOST_BLOCKS: usize = 24;
    /// The keys in a tile of a long segment. A longer tile adds its counts to a record less often, and a shorter one
    /// spreads a segment further.
    pub const TILE_LEN: usize = 1 << 15;
    /// The survivors that a tile has room for. A segment can end in a nearly empty tile, so that is at most an eighth
    /// of the input.
    pub const SURVIVOR_ROOM: usize = TILE_LEN / 12;
    /// What records may take beyond their share, so that a few long segments still get a whole batch.
    pub const SPARE_RECORD_BYTES: usize = 256 << 10;

    /// The blocks on one multiprocessor that count tiles.
    pub const fn tile_blocks(key_size: usize) -> usize {
        if key_size < 8 { 5 } else { 4 }
    }
}

/// Softmax and log-softmax.
pub mod softmax {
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

    /// The blocks for strided lines on one multiprocessor. Beside its run, a thread needs registers for addresses.
    pub const fn strided_blocks<T>() -> usize {
        if size_of::<T>() < 8 { 3 } else { 1 }
    }

    /// The blocks of a join on one multiprocessor. This allows 32 registers, or 48 for `f64`.
    pub const fn join_blocks<R>() -> usize {
        if size_of::<R>() < 8 { 8 } else { 5 }
    }
}

/// The sampler of tokens. These numbers were chosen by counting registers and bytes, and are estimates.
pub mod sample {
    /// The adjacent tokens that share a leader, and that one thread holds. This **fixes bits**, through the span.
    /// Smaller groups would spare a search some reads, and take more scratch.
    pub const GROUP: usize = 16;
    /// The tokens that one warp weighs against their own best score. This **fixes bits**.
    pub const SPAN: usize = 32 * GROUP;
    /// The bits after the point in a mass. This **fixes bits**. More would allow fewer tokens in a row.
    pub const MASS_BITS: u32 = 40;
    /// The threads of a block that summarises spans. Its warps never meet, and small blocks spread one row further.
    pub const SPAN_THREADS: usize = 128;
    /// The most spans that a warp summarises in turn. They share the work of finding the row and its settings, but more
    /// make the last warps to finish stand out.
    pub const MOST_SPANS: usize = 4;
    /// The threads that count one row's history. They mostly wait for memory, so more finish sooner.
    pub const HISTORY_THREADS: usize = 1024;
    /// The vectors of leaders that a thread of a search has in flight. It keeps a bit for each leader in one word.
    pub const LEADER_LOADS: usize = 4;
    /// The blocks on one multiprocessor that search a row each. Two would leave too few registers.
    pub const ROW_BLOCKS: usize = 1;

    /// The blocks on one multiprocessor that summarise spans, by the size of a logit.
    pub const fn span_blocks(logit: usize) -> usize {
        if logit < 8 { 9 } else { 6 }
    }
}

/// Histograms.
pub mod histogram {
    /// The threads of a block. The more that share one set of counters, the fewer sets are added to the output.
    pub const THREADS: usize = 512;
    /// The blocks on one multiprocessor. This allows 64 registers.
    pub const BLOCKS: usize = 2;
    /// How many times as many blocks ragged segments get as the GPU holds at once. More of them shorten a segment
    /// that is far longer than the rest, but those of short segments start only to leave.
    pub const RAGGED_SURPLUS: usize = 16;
    /// The 16-byte loads that each thread has in flight. More hide more latency, and take more registers.
    pub const LOADS: usize = 8;
    /// The loads in flight for 16-bit floats, where each load feeds eight estimates.
    pub const NARROW_LOADS: usize = 4;
    /// The loads in flight where estimates are made in 64 bits, which leave fewer registers.
    pub const LOADS_BESIDE_F64: usize = 4;
    /// The loads in flight for 16-bit integers, where each load feeds eight such estimates.
    pub const NARROW_LOADS_BESIDE_F64: usize = 2;
    /// The words of a block's counters: all the shared memory that a kernel gets without asking. More words hold
    /// more bins, or more copies of each so that fewer lanes collide.
    pub const COUNTER_WORDS: u32 = 12 << 10;
}

/// Transpose.
pub mod transpose {
    /// The threads of a block. With fewer, each has more loads in flight and needs more registers.
    pub const THREADS: usize = 256;
    /// The base-2 logarithm of the elements in a tile. A larger tile reads and writes longer runs, and takes more
    /// shared memory.
    pub const TILE_BITS: u32 = 12;
    /// The most batches in which a strided input is copied to rows. More take less scratch, and more launches.
    pub const BATCHES: usize = 8;
    /// The fewest elements in such a batch. With fewer, its launches would leave most of a GPU idle.
    pub const LEAST_BATCH_LEN: usize = 1 << 20;

    /// The blocks, by the size of an element. A thread holds its share of a tile in registers.
    pub const fn blocks(element: usize) -> usize {
        if element < 8 { 5 } else { 4 }
    }
}

/// Matrix products.
pub mod matmul {
    /// The products in a chain. This **fixes bits**. It is short enough that a matrix by a vector has a chain for
    /// every thread of a GPU, and long enough to hide the trip to the output that ends it.
    pub const CHAIN: usize = 512;
    /// The products in a panel. This **fixes bits**. Shorter panels give a long, thin product more blocks, and take
    /// more scratch.
    pub const PANEL: usize = 16 * CHAIN;
    /// The panels that one launch adds into one: a power of two. More take fewer launches, and more registers.
    pub const ADDED_PANELS: usize = 16;
    /// The most scratch for chains or panels, unless one tile's height of rows needs more. Less takes more launches.
    pub const PANEL_BYTES: usize = 256 << 20;
    /// The rows of a block's tile of the output. A larger tile reads the inputs fewer times, and wastes more work
    /// at the edges of a matrix.
    pub const TILE_ROWS: usize = 128;
    /// The 16-byte vectors in each row of that tile.
    pub const TILE_VECTORS: usize = 32;
    /// The rows of a thread's part of the tile. A larger part reads shared memory less for each multiplication, and
    /// takes more registers.
    pub const THREAD_ROWS: usize = 8;
    /// The vectors in each row of that part.
    pub const THREAD_VECTORS: usize = 2;
    /// The depth of a slab, in vectors. A deeper slab takes fewer barriers, and more shared memory.
    pub const SLAB_DEPTH: usize = 4;
    /// The blocks on one multiprocessor. This allows 128 registers.
    pub const BLOCKS: usize = 2;

    /// A matrix by a few vectors. These numbers are estimates.
    pub mod vectors {
        /// The rows of a block, a thread to each. Their slab takes a sixth of a multiprocessor's shared memory, so several
        /// blocks can be copying while one multiplies.
        pub const ROWS: usize = 64;
        /// The most vectors. Each reads the slab again, and with more that would take longer than the copy.
        pub const MOST_VECTORS: usize = 8;
        /// The fewest rows, and the shortest. With less, a block has too little to copy at a time.
        pub const LEAST_SIDE: usize = 16;
    }

    /// Products with a thread for each chain. These numbers are estimates.
    pub mod direct {
        /// The threads of a block. They share nothing, and small blocks spread a small product over more multiprocessors.
        pub const THREADS: usize = 128;
        /// The elements of each factor that a thread has in flight.
        pub const LOADS: usize = 16;
        /// The most elements in a product that is not thin. With more, a tile's padding costs less than these loads.
        pub const MOST_ELEMENTS: usize = 512;
    }
}

/// Random numbers.
pub mod random {
    /// The threads of a block. They share nothing, so any multiple of a warp does about as well.
    pub const THREADS: usize = 256;
    /// The counters that each thread takes. They share the work on the key, but more leave a small fill fewer blocks.
    pub const COUNTERS: usize = 4;
}
