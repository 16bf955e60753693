//! Groups of threads within one block, as values.
//!
//! A function that takes a group says in its signature which threads must call it together.

use crate::arch::{Access, Shuffle};
use crate::thread::*;
use crate::{SharedArray, warp};
use bytemuck::Pod;
use sealed::Lanes;

/// Some threads that can wait for each other.
pub trait ThreadGroup {
    /// How many there are.
    fn size(&self) -> u32;

    /// This thread's number among them.
    fn thread_rank(&self) -> u32;

    /// Waits for all of them, and makes their earlier writes visible to each other.
    #[track_caller]
    fn sync(&self);
}

mod sealed {
    /// Which lanes of its warp a group has.
    pub trait Lanes {
        /// A bit for each of them.
        fn mask(&self) -> u32;

        /// The lane of the member with this rank, which wraps.
        fn lane_of(&self, rank: u32) -> u32;

        /// A bit for the rank of each of these `lanes`, which are members.
        fn ranks_of(&self, lanes: u32) -> u32;
    }
}

macro_rules! float_shuffles {
    ($($name:ident = $shuffle:ident),*) => {$(
        #[doc = concat!("[`", stringify!($shuffle), "`](Self::", stringify!($shuffle), ") of an `f32`.")]
        #[inline(always)]
        #[track_caller]
        fn $name(&self, value: f32, n: u32) -> f32 {
            self.$shuffle(value, n)
        }
    )*};
}

/// Some lanes of one warp. Ranks and the bits of masks count within the group.
pub trait WarpCollective: ThreadGroup + Lanes {
    /// The `value` of the member with this rank.
    #[inline(always)]
    #[track_caller]
    fn shfl<T: Pod>(&self, value: T, rank: u32) -> T {
        warp::shuffle_words(Shuffle::Index, self.mask(), value, self.lane_of(rank))
    }

    /// The `value` of the member whose rank differs in these `bits`, if there is one, or else its own.
    #[inline(always)]
    #[track_caller]
    fn shfl_xor<T: Pod>(&self, value: T, bits: u32) -> T {
        let (own, other) = (self.thread_rank(), self.thread_rank() ^ bits);
        self.shfl(value, if other < self.size() { other } else { own })
    }

    /// The `value` of the member `n` higher. The top `n` keep their own.
    #[inline(always)]
    #[track_caller]
    fn shfl_down<T: Pod>(&self, value: T, n: u32) -> T {
        let (own, other) = (self.thread_rank(), self.thread_rank().saturating_add(n));
        self.shfl(value, if other < self.size() { other } else { own })
    }

    /// The `value` of the member `n` lower. The bottom `n` keep their own.
    #[inline(always)]
    #[track_caller]
    fn shfl_up<T: Pod>(&self, value: T, n: u32) -> T {
        self.shfl(value, self.thread_rank().checked_sub(n).unwrap_or(self.thread_rank()))
    }

    float_shuffles!(
        shfl_f32 = shfl,
        shfl_xor_f32 = shfl_xor,
        shfl_down_f32 = shfl_down,
        shfl_up_f32 = shfl_up
    );

    /// A bit for each member that has this one's `value`.
    #[inline(always)]
    #[track_caller]
    fn match_any(&self, value: u32) -> u32 {
        self.ranks_of(warp::match_any_sync(self.mask(), value))
    }

    /// [`match_any`](Self::match_any) of 64 bits.
    #[inline(always)]
    #[track_caller]
    fn match_any_i64(&self, value: u64) -> u32 {
        self.ranks_of(warp::match_any_i64_sync(self.mask(), value))
    }

    /// A bit for every member if they all have the same `value`, and otherwise 0.
    #[inline(always)]
    #[track_caller]
    fn match_all(&self, value: u32) -> u32 {
        self.ranks_of(warp::match_all_sync(self.mask(), value))
    }

    /// [`match_all`](Self::match_all) of 64 bits.
    #[inline(always)]
    #[track_caller]
    fn match_all_i64(&self, value: u64) -> u32 {
        self.ranks_of(warp::match_all_i64_sync(self.mask(), value))
    }

    /// A bit for each member whose `predicate` holds.
    #[inline(always)]
    #[track_caller]
    fn ballot(&self, predicate: bool) -> u32 {
        warp::redux_sync_or(self.mask(), u32::from(predicate) << self.thread_rank())
    }

    /// Whether `predicate` holds in some member.
    #[inline(always)]
    #[track_caller]
    fn any(&self, predicate: bool) -> bool {
        warp::any_sync(self.mask(), predicate)
    }

    /// Whether `predicate` holds in every member.
    #[inline(always)]
    #[track_caller]
    fn all(&self, predicate: bool) -> bool {
        warp::all_sync(self.mask(), predicate)
    }
}

/// All threads of the block, with x varying fastest.
#[derive(Clone, Copy)]
pub struct ThreadBlock(());

/// This thread's block.
#[inline(always)]
pub fn this_thread_block() -> ThreadBlock {
    ThreadBlock(())
}

impl ThreadBlock {
    /// This thread's group of `N` adjacent ones. `N` is a power of two up to 32, and must divide the block.
    #[inline(always)]
    #[track_caller]
    pub fn tiled_partition<const N: u32>(&self) -> WarpTile<N> {
        const { assert!(N.is_power_of_two() && N <= 32, "a tile has 1, 2, 4, 8, 16 or 32 threads") };
        assert!(self.size().is_multiple_of(N), "the tiles do not divide the block");
        WarpTile(())
    }
}

impl ThreadGroup for ThreadBlock {
    #[inline(always)]
    fn size(&self) -> u32 {
        blockDim_x() * blockDim_y() * blockDim_z()
    }

    #[inline(always)]
    fn thread_rank(&self) -> u32 {
        (threadIdx_z() * blockDim_y() + threadIdx_y()) * blockDim_x() + threadIdx_x()
    }

    #[inline(always)]
    #[track_caller]
    fn sync(&self) {
        sync_threads();
    }
}

/// `N` adjacent lanes.
#[derive(Clone, Copy)]
pub struct WarpTile<const N: u32>(());

impl<const N: u32> ThreadGroup for WarpTile<N> {
    #[inline(always)]
    fn size(&self) -> u32 {
        N
    }

    #[inline(always)]
    fn thread_rank(&self) -> u32 {
        warp::lane_id() % N
    }

    #[inline(always)]
    #[track_caller]
    fn sync(&self) {
        warp::sync_mask(self.mask());
    }
}

impl<const N: u32> WarpCollective for WarpTile<N> {}

impl<const N: u32> Lanes for WarpTile<N> {
    #[inline(always)]
    fn mask(&self) -> u32 {
        u32::MAX >> (32 - N) << self.lane_of(0)
    }

    #[inline(always)]
    fn lane_of(&self, rank: u32) -> u32 {
        warp::lane_id() / N * N + rank % N
    }

    #[inline(always)]
    fn ranks_of(&self, lanes: u32) -> u32 {
        lanes >> self.lane_of(0)
    }
}

/// The lanes that happened to be running together.
#[derive(Clone, Copy)]
pub struct CoalescedThreads(u32);

/// The lanes of this warp that are [active](warp::active_mask) here.
#[inline(always)]
#[track_caller]
pub fn coalesced_threads() -> CoalescedThreads {
    CoalescedThreads(warp::active_mask())
}

impl CoalescedThreads {
    /// A bit for each of the group's lanes in the warp.
    #[inline(always)]
    pub fn raw_mask(&self) -> u32 {
        self.0
    }
}

impl ThreadGroup for CoalescedThreads {
    #[inline(always)]
    fn size(&self) -> u32 {
        self.0.count_ones()
    }

    #[inline(always)]
    fn thread_rank(&self) -> u32 {
        (self.0 & warp::lanemask_lt()).count_ones()
    }

    #[inline(always)]
    #[track_caller]
    fn sync(&self) {
        warp::sync_mask(self.0);
    }
}

impl WarpCollective for CoalescedThreads {}

impl Lanes for CoalescedThreads {
    #[inline(always)]
    fn mask(&self) -> u32 {
        self.0
    }

    #[inline(always)]
    fn lane_of(&self, rank: u32) -> u32 {
        (0..rank % self.size().max(1)).fold(self.0, |lanes, _| lanes & (lanes - 1)).trailing_zeros()
    }

    #[inline(always)]
    fn ranks_of(&self, mut lanes: u32) -> u32 {
        let mut ranks = 0;
        while lanes != 0 {
            let below = (1 << lanes.trailing_zeros()) - 1;
            ranks |= 1 << (self.0 & below).count_ones();
            lanes &= lanes - 1;
        }
        ranks
    }
}

/// The operators of the reductions and the scans.
pub mod ops {
    pub use super::{BitAnd, BitOr, BitXor, Max, Min, ReduceOp, Sum};
}

/// An associative way to combine two `T`.
pub trait ReduceOp<T> {
    /// The total of an earlier value and a later one.
    fn combine(earlier: T, later: T) -> T;
}

macro_rules! operators {
    ($($name:ident, $doc:literal: $($ty:ty = $combine:path),*;)*) => {$(
        #[doc = $doc]
        pub enum $name {}

        $(impl ReduceOp<$ty> for $name {
            #[inline(always)]
            fn combine(earlier: $ty, later: $ty) -> $ty {
                $combine(earlier, later)
            }
        })*
    )*};
}

operators! {
    Sum, "Addition. Integers wrap.": u32 = u32::wrapping_add, i32 = i32::wrapping_add, f32 = core::ops::Add::add;
    Min, "The lesser. It passes over NaN.": u32 = Ord::min, i32 = Ord::min, f32 = f32::min;
    Max, "The greater. It passes over NaN.": u32 = Ord::max, i32 = Ord::max, f32 = f32::max;
    BitAnd, "The bitwise and.": u32 = core::ops::BitAnd::bitand;
    BitOr, "The bitwise or.": u32 = core::ops::BitOr::bitor;
    BitXor, "The bitwise xor.": u32 = core::ops::BitXor::bitxor;
}

/// The total of this member's value and the earlier ones.
#[inline(always)]
#[track_caller]
pub fn warp_scan<T: Pod, Op: ReduceOp<T>, const N: u32>(tile: &WarpTile<N>, mut value: T) -> T {
    for step in 0..N.ilog2() {
        let earlier = tile.shfl_up(value, 1 << step);
        if tile.thread_rank() >= 1 << step {
            value = Op::combine(earlier, value);
        }
    }
    value
}

/// The total of the tile's values, in every member.
#[inline(always)]
#[track_caller]
pub fn warp_reduce<T: Pod, Op: ReduceOp<T>, const N: u32>(tile: &WarpTile<N>, value: T) -> T {
    tile.shfl(warp_scan::<T, Op, N>(tile, value), N - 1)
}

/// The total of this thread's value and the earlier ones, in a block of `WARPS` whole warps.
///
/// # Safety
/// `scratch` is the address of a `static mut`, which nothing else uses meanwhile.
#[inline(always)]
#[track_caller]
pub unsafe fn block_scan<T: Pod, Op: ReduceOp<T>, const WARPS: usize>(
    block: &ThreadBlock,
    value: T,
    scratch: *mut SharedArray<T, WARPS>,
) -> T {
    // SAFETY: the whole block is here, and the caller lends the scratch to it alone.
    let (in_warp, earlier) = unsafe {
        with_warps::<T, Op, WARPS>(block, value, scratch, block.thread_rank() as usize / 32)
    };
    earlier.map_or(in_warp, |earlier| Op::combine(earlier, in_warp))
}

/// The total of a block of `WARPS` whole warps, in every thread.
///
/// # Safety
/// As for [`block_scan`].
#[inline(always)]
#[track_caller]
pub unsafe fn block_reduce<T: Pod, Op: ReduceOp<T>, const WARPS: usize>(
    block: &ThreadBlock,
    value: T,
    scratch: *mut SharedArray<T, WARPS>,
) -> T {
    // SAFETY: the whole block is here, and the caller lends the scratch to it alone.
    unsafe { with_warps::<T, Op, WARPS>(block, value, scratch, WARPS) }.1.unwrap_or(value)
}

/// The scan within this thread's warp, and the total of the first `warps` warps.
#[inline(always)]
#[track_caller]
unsafe fn with_warps<T: Pod, Op: ReduceOp<T>, const WARPS: usize>(
    block: &ThreadBlock,
    value: T,
    scratch: *mut SharedArray<T, WARPS>,
    warps: usize,
) -> (T, Option<T>) {
    assert!(block.size() as usize == 32 * WARPS, "the block does not have `WARPS` whole warps");
    let tile = block.tiled_partition::<32>();
    let in_warp = warp_scan::<T, Op, 32>(&tile, value);
    // SAFETY: each warp has its own slot, and barriers part the writes from the reads.
    unsafe {
        if tile.thread_rank() == 31 {
            SharedArray::element(scratch, block.thread_rank() as usize / 32, Some(Access::Write))
                .write(in_warp);
        }
        block.sync();
        let total = (0..warps)
            .map(|warp| SharedArray::element(scratch, warp, Some(Access::Read)).read())
            .reduce(Op::combine);
        block.sync();
        (in_warp, total)
    }
}
