//! Operations among the 32 lanes of a warp.
//!
//! A `mask` has a bit for each lane that takes part, and every one of them must make the same call.
//! The forms without a mask take the full warp. A shuffle from a lane that takes no part gives an
//! unspecified value. Shuffles and votes order no memory: use [`sync_mask`] for that.

use crate::arch::{self, Redux, Shuffle};
use crate::thread;

const FULL: u32 = u32::MAX;

/// This thread's lane in its warp, from 0 to 31.
#[inline(always)]
pub fn lane_id() -> u32 {
    arch::lane_id()
}

/// `threadIdx.x / 32`: this thread's warp in a one-dimensional block.
#[inline(always)]
pub fn warp_id() -> u32 {
    thread::threadIdx_x() / 32
}

/// The slot that this warp has on its multiprocessor just now. It can change, so it is only for diagnosis.
#[inline(always)]
pub fn warpid() -> u32 {
    arch::warp_slot()[0]
}

/// A bound on [`warpid`].
#[inline(always)]
pub fn nwarpid() -> u32 {
    arch::warp_slot()[1]
}

/// The lanes of this warp in a one-dimensional block: 32, or fewer in its last.
#[inline(always)]
pub fn live_lanes_1d() -> u32 {
    (thread::blockDim_x() - 32 * warp_id()).min(32)
}

/// The lanes that happen to run this call together. A GPU may give fewer than took the same branch, so for
/// the lanes that must take part, use a [`ballot`] before the branch.
#[inline(always)]
#[track_caller]
pub fn active_mask() -> u32 {
    arch::active_mask()
}

/// A bit for each lane below this one.
#[inline(always)]
pub fn lanemask_lt() -> u32 {
    lanemask_le() >> 1
}

/// A bit for this lane and each below it.
#[inline(always)]
pub fn lanemask_le() -> u32 {
    arch::lanes_up_to_own()
}

/// A bit for this lane.
#[inline(always)]
pub fn lanemask_eq() -> u32 {
    1 << lane_id()
}

/// A bit for this lane and each above it.
#[inline(always)]
pub fn lanemask_ge() -> u32 {
    !lanemask_lt()
}

/// A bit for each lane above this one.
#[inline(always)]
pub fn lanemask_gt() -> u32 {
    !lanemask_le()
}

/// Waits for the lanes in `mask`, and makes their earlier writes visible to each other.
#[inline(always)]
#[track_caller]
pub fn sync_mask(mask: u32) {
    arch::warp_barrier(mask);
}

/// A bit for each lane in `mask` whose `predicate` holds.
#[inline(always)]
#[track_caller]
pub fn ballot_sync(mask: u32, predicate: bool) -> u32 {
    arch::ballot(mask, predicate)
}

/// Whether `predicate` holds in every lane of `mask`.
#[inline(always)]
#[track_caller]
pub fn all_sync(mask: u32, predicate: bool) -> bool {
    ballot_sync(mask, !predicate) == 0
}

/// Whether `predicate` holds in some lane of `mask`.
#[inline(always)]
#[track_caller]
pub fn any_sync(mask: u32, predicate: bool) -> bool {
    ballot_sync(mask, predicate) != 0
}

/// A bit for each lane whose `predicate` holds.
#[inline(always)]
#[track_caller]
pub fn ballot(predicate: bool) -> u32 {
    ballot_sync(FULL, predicate)
}

/// Whether `predicate` holds in every lane.
#[inline(always)]
#[track_caller]
pub fn all(predicate: bool) -> bool {
    all_sync(FULL, predicate)
}

/// Whether `predicate` holds in some lane.
#[inline(always)]
#[track_caller]
pub fn any(predicate: bool) -> bool {
    any_sync(FULL, predicate)
}

/// The number of lanes whose `predicate` holds.
#[inline(always)]
#[track_caller]
pub fn popc(predicate: bool) -> u32 {
    ballot(predicate).count_ones()
}

/// A bit for each lane in `mask` that has this lane's `value`.
#[inline(always)]
#[track_caller]
pub fn match_any_sync(mask: u32, value: u32) -> u32 {
    arch::match_any(mask, value)
}

/// [`match_any_sync`] of 64 bits.
#[inline(always)]
#[track_caller]
pub fn match_any_i64_sync(mask: u32, value: u64) -> u32 {
    match_any_sync(mask, value as u32) & match_any_sync(mask, (value >> 32) as u32)
}

/// `mask` if all of its lanes have the same `value`, and otherwise 0.
#[inline(always)]
#[track_caller]
pub fn match_all_sync(mask: u32, value: u32) -> u32 {
    if match_any_sync(mask, value) == ballot_sync(mask, true) { mask } else { 0 }
}

/// [`match_all_sync`] of 64 bits.
#[inline(always)]
#[track_caller]
pub fn match_all_i64_sync(mask: u32, value: u64) -> u32 {
    match_all_sync(mask, value as u32) & match_all_sync(mask, (value >> 32) as u32)
}

/// Picks one of the lanes in `mask`. Each of them gets that lane's number, and whether it is its own.
#[inline(always)]
#[track_caller]
pub fn elect_sync(mask: u32) -> (u32, bool) {
    // sm_80 has no instruction for this, so the lowest lane wins a ballot.
    let leader = ballot_sync(mask, true).trailing_zeros();
    (leader, leader == lane_id())
}

/// Whether [`elect_sync`] picks this lane.
#[inline(always)]
#[track_caller]
pub fn is_elected_sync(mask: u32) -> bool {
    elect_sync(mask).1
}

/// The hardware shuffles 32 bits at a time.
#[inline(always)]
#[track_caller]
pub(crate) fn shuffle_words<T: bytemuck::Pod>(kind: Shuffle, mask: u32, value: T, n: u32) -> T {
    let mut result = value;
    let bytes = bytemuck::bytes_of_mut(&mut result);
    for word in 0..size_of::<T>().div_ceil(4) {
        let bytes = &mut bytes[4 * word..size_of::<T>().min(4 * word + 4)];
        let mut padded = [0; 4];
        padded[..bytes.len()].copy_from_slice(bytes);
        let received = arch::shuffle(kind, mask, u32::from_ne_bytes(padded), n).to_ne_bytes();
        bytes.copy_from_slice(&received[..bytes.len()]);
    }
    result
}

macro_rules! shuffles {
    ($($kind:ident, $doc:literal: $($full:ident $masked:ident $ty:ty),*;)*) => {$($(
        #[doc = $doc]
        #[inline(always)]
        #[track_caller]
        pub fn $full(value: $ty, n: u32) -> $ty {
            $masked(FULL, value, n)
        }

        #[doc = concat!("[`", stringify!($full), "`] among the lanes in `mask`.")]
        #[inline(always)]
        #[track_caller]
        pub fn $masked(mask: u32, value: $ty, n: u32) -> $ty {
            shuffle_words(Shuffle::$kind, mask, value, n)
        }
    )*)*};
}

shuffles! {
    Index, "The `value` of lane `n`.":
        shuffle shuffle_sync u32,
        shuffle_f32 shuffle_f32_sync f32,
        shuffle_u64 shuffle_u64_sync u64,
        shuffle_f64 shuffle_f64_sync f64;
    Xor, "The `value` of lane `lane_id() ^ n`.":
        shuffle_xor shuffle_xor_sync u32,
        shuffle_xor_f32 shuffle_xor_f32_sync f32,
        shuffle_xor_u64 shuffle_xor_u64_sync u64,
        shuffle_xor_f64 shuffle_xor_f64_sync f64;
    Down, "The `value` of the lane `n` higher. The top `n` lanes keep their own.":
        shuffle_down shuffle_down_sync u32,
        shuffle_down_f32 shuffle_down_f32_sync f32,
        shuffle_down_u64 shuffle_down_u64_sync u64,
        shuffle_down_f64 shuffle_down_f64_sync f64;
    Up, "The `value` of the lane `n` lower. The bottom `n` lanes keep their own.":
        shuffle_up shuffle_up_sync u32,
        shuffle_up_f32 shuffle_up_f32_sync f32,
        shuffle_up_u64 shuffle_up_u64_sync u64,
        shuffle_up_f64 shuffle_up_f64_sync f64;
}

macro_rules! reductions {
    ($($name:ident: $ty:ty = $kind:ident, $doc:literal;)*) => {$(
        #[doc = concat!($doc, " of the values of the lanes in `mask`, in one instruction.")]
        #[inline(always)]
        #[track_caller]
        pub fn $name(mask: u32, value: $ty) -> $ty {
            bytemuck::cast(arch::redux(Redux::$kind, mask, bytemuck::cast(value)))
        }
    )*};
}

reductions! {
    redux_sync_add: u32 = Add, "The wrapping sum";
    redux_sync_and: u32 = And, "The bitwise and";
    redux_sync_or: u32 = Or, "The bitwise or";
    redux_sync_xor: u32 = Xor, "The bitwise xor";
    redux_sync_min_u32: u32 = Min, "The least";
    redux_sync_max_u32: u32 = Max, "The greatest";
    redux_sync_min_i32: i32 = SignedMin, "The least";
    redux_sync_max_i32: i32 = SignedMax, "The greatest";
}

macro_rules! float_reductions {
    ($($doc:literal: $($full:ident $partial:ident $ty:ty = $combine:path),*;)*) => {$($(
        #[doc = concat!($doc, " of the values of a full warp, in every lane.")]
        #[inline(always)]
        #[track_caller]
        pub fn $full(value: $ty) -> $ty {
            $partial(value, 32)
        }

        #[doc = concat!("[`", stringify!($full), "`] among the first `lanes` lanes, from 1 to 32.")]
        #[inline(always)]
        #[track_caller]
        pub fn $partial(mut value: $ty, lanes: u32) -> $ty {
            let mask = FULL >> (32 - lanes);
            for step in 0..5 {
                let later = shuffle_words(Shuffle::Down, mask, value, 1 << step);
                if lane_id() + (1 << step) < lanes {
                    value = $combine(value, later);
                }
            }
            shuffle_words(Shuffle::Index, mask, value, 0)
        }
    )*)*};
}

float_reductions! {
    "The sum":
        reduce_sum_f32 reduce_sum_f32_partial f32 = core::ops::Add::add,
        reduce_sum_f64 reduce_sum_f64_partial f64 = core::ops::Add::add;
    "The least":
        reduce_min_f32 reduce_min_f32_partial f32 = f32::min,
        reduce_min_f64 reduce_min_f64_partial f64 = f64::min;
    "The greatest":
        reduce_max_f32 reduce_max_f32_partial f32 = f32::max,
        reduce_max_f64 reduce_max_f64_partial f64 = f64::max;
}
