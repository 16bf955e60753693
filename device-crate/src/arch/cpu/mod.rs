//! The CPU: each thread of a kernel is a coroutine, and each block runs on one core.
//!
//! A thread runs until it needs others, at a barrier, a warp operation or while polling an atomic.
//! It then hands a [`Wait`] to its block's [`scheduler`], which resumes it with the answer.

mod atomic;
mod block;
pub(crate) mod checker;
pub(crate) mod debug;
pub(crate) mod float;
mod grid;
pub(crate) mod packed;
mod rendezvous;
mod scheduler;
mod seeded;
pub(crate) mod transfers;

pub(crate) use atomic::add_f16_pair;
pub(crate) use checker::{check_index, expose, observe, observe_bytes, wait_for_copies};
pub(crate) use grid::Grid;

use super::{MOST_DYNAMIC_ALIGNMENT, Reach, Redux, Register, Shuffle};
use block::{SharedKey, with_block};
use core::any::TypeId;
use core::cell::UnsafeCell;
use core::panic::Location;
use core::sync::atomic::Ordering;
use rendezvous::{Wait, WarpOp};
use std::sync::{Arc, PoisonError, RwLock};

#[inline]
pub(crate) fn read_register(register: Register, axis: usize) -> u32 {
    with_block(|block| match register {
        Register::ThreadIdx => block.thread_idx(axis),
        Register::BlockIdx => block.index[axis],
        Register::BlockDim => block.config.block[axis],
        Register::GridDim => block.config.grid[axis],
    })
}

#[inline]
pub(crate) fn lane_id() -> u32 {
    with_block(|block| block.running.get() % 32)
}

#[inline]
pub(crate) fn lanes_up_to_own() -> u32 {
    u32::MAX >> (31 - lane_id())
}

#[inline]
#[track_caller]
pub(crate) fn barrier() {
    barrier_any(false);
}

#[inline]
#[track_caller]
pub(crate) fn barrier_any(predicate: bool) -> bool {
    let site = Location::caller();
    with_block(|block| block.suspend(Wait::Barrier { predicate, site })) != 0
}

#[inline]
#[track_caller]
fn warp_op(op: WarpOp, mask: u32, value: u32, n: u32) -> u32 {
    let site = Location::caller();
    with_block(|block| block.suspend(Wait::Warp { op, mask, value, n, site }))
}

#[inline]
#[track_caller]
pub(crate) fn warp_barrier(mask: u32) {
    warp_op(WarpOp::Barrier, mask, 0, 0);
}

#[inline]
#[track_caller]
pub(crate) fn ballot(mask: u32, predicate: bool) -> u32 {
    warp_op(WarpOp::Ballot, mask, predicate.into(), 0)
}

#[inline]
#[track_caller]
pub(crate) fn match_byte(byte: u8) -> u32 {
    match_any(u32::MAX, byte.into())
}

#[inline]
#[track_caller]
pub(crate) fn match_any(mask: u32, value: u32) -> u32 {
    warp_op(WarpOp::Match, mask, value, 0)
}

#[inline]
#[track_caller]
pub(crate) fn active_mask() -> u32 {
    let site = Location::caller();
    with_block(|block| block.suspend(Wait::Active { site }))
}

/// Each block has a core to itself.
#[inline]
pub(crate) fn warp_slot() -> [u32; 2] {
    with_block(|block| [block.running.get() / 32, block.threads().div_ceil(32)])
}

/// A core stands for a multiprocessor.
#[inline]
pub(crate) fn processor() -> [u32; 2] {
    [rayon::current_thread_index().unwrap_or(0), grid::MAX_WORKERS].map(|number| number as u32)
}

#[inline]
pub(crate) fn grid_id() -> u64 {
    with_block(|block| block.grid_id)
}

#[inline]
#[track_caller]
pub(crate) fn shuffle(kind: Shuffle, mask: u32, value: u32, n: u32) -> u32 {
    checker::check_shuffle(kind, mask, n);
    warp_op(WarpOp::Shuffle(kind), mask, value, n)
}

#[inline]
#[track_caller]
pub(crate) fn redux(kind: Redux, mask: u32, value: u32) -> u32 {
    warp_op(WarpOp::Redux(kind), mask, value, 0)
}

#[inline]
pub(crate) fn fence(reach: Reach) {
    checker::fence(reach);
    core::sync::atomic::fence(Ordering::SeqCst);
}

/// A reader takes the value out of the lock, since it may wait at a barrier.
pub(crate) struct Constant<T>(RwLock<Option<Arc<T>>>);

impl<T: bytemuck::Zeroable + Copy> Constant<T> {
    pub(crate) const fn new() -> Self {
        Self(RwLock::new(None))
    }

    pub(crate) fn borrow(&self) -> Arc<T> {
        let value = self.0.read().unwrap_or_else(PoisonError::into_inner).clone();
        value.unwrap_or_else(|| Arc::new(T::zeroed()))
    }

    pub(crate) fn set(&self, value: &T) {
        *self.0.write().unwrap_or_else(PoisonError::into_inner) = Some(Arc::new(*value));
    }
}

/// The value of a `SharedArray` static: one byte, so that its address is its identity.
pub(crate) struct SharedStatic(#[allow(dead_code)] UnsafeCell<u8>);

impl SharedStatic {
    pub(crate) const fn new(_size: usize, _align: usize) -> Self {
        Self(UnsafeCell::new(0))
    }
}

#[inline]
pub(crate) fn shared_static(address: *mut SharedStatic, size: usize, align: usize) -> *mut u8 {
    with_block(|block| block.shared(SharedKey::Static(address.addr()), size, align))
}

#[inline]
pub(crate) fn shared_slot<Site: 'static, T: 'static>() -> *mut T {
    let key = SharedKey::Slot(TypeId::of::<(Site, T)>());
    with_block(|block| block.shared(key, size_of::<T>(), align_of::<T>())).cast()
}

#[inline]
pub(crate) fn dynamic_shared() -> *mut u8 {
    let bytes = dynamic_shared_bytes() as usize;
    with_block(|block| block.shared(SharedKey::Dynamic, bytes, MOST_DYNAMIC_ALIGNMENT))
}

/// It has the most already.
#[inline]
pub(crate) fn raise_dynamic_alignment() {}

#[inline]
#[track_caller]
pub(crate) fn shared_offset(address: *const u8) -> u64 {
    with_block(|block| block.offset_of(address.addr()))
        .expect("the address is not in shared memory") as u64
}

#[inline]
pub(crate) fn in_global_memory(address: *mut u8) -> *mut u8 {
    address
}

#[inline]
pub(crate) fn dynamic_shared_bytes() -> u32 {
    with_block(|block| block.config.shared_bytes)
}

#[inline]
pub(crate) fn total_shared_bytes() -> u32 {
    dynamic_shared_bytes() + with_block(|block| block.static_shared_bytes()) as u32
}

#[inline(always)]
pub(crate) unsafe fn load_streaming(ptr: *const u8) -> [u32; 4] {
    // SAFETY: the caller gives 16 aligned bytes.
    unsafe { ptr.cast::<[u32; 4]>().read() }
}

#[inline(always)]
pub(crate) unsafe fn store_vector(ptr: *mut u8, words: [u32; 4]) {
    // SAFETY: the caller gives 16 aligned bytes of its own.
    unsafe { ptr.cast::<[u32; 4]>().write(words) }
}

#[inline(always)]
pub(crate) unsafe fn copy_async(to: *mut u8, from: *const u8, bytes: usize) {
    // SAFETY: the caller gives two valid ranges of this length, which do not overlap.
    unsafe { to.copy_from_nonoverlapping(from, bytes) }
}

/// A block's threads take turns on one core, so a plain addition is atomic.
#[inline(always)]
pub(crate) unsafe fn shared_add(ptr: *mut u32, value: u32) -> u32 {
    // SAFETY: the caller gives a valid word of shared memory, and a block's threads take turns.
    unsafe { ptr.replace(ptr.read().wrapping_add(value)) }
}

#[inline(always)]
pub(crate) unsafe fn shared_max(ptr: *mut u32, value: u32) -> u32 {
    // SAFETY: the caller gives a valid word of shared memory, and a block's threads take turns.
    unsafe { ptr.replace(ptr.read().max(value)) }
}

#[inline(always)]
pub(crate) unsafe fn shared_raise(ptr: *mut u64, value: u64) {
    // SAFETY: the caller gives a valid word of shared memory, and a block's threads take turns.
    unsafe { ptr.write(ptr.read().max(value)) }
}

#[inline(always)]
pub(crate) unsafe fn shared_set_if_zero(ptr: *mut u32, value: u32) -> u32 {
    // SAFETY: the caller gives a valid word of shared memory, and a block's threads take turns.
    let word = unsafe { &mut *ptr };
    if *word == 0 {
        *word = value;
    }
    *word
}

#[inline(always)]
pub(crate) fn prefetch(_ptr: *const u8) {}

#[inline]
pub(crate) fn f16_to_f32(bits: u16) -> f32 {
    half::f16::from_bits(bits).to_f32()
}

#[inline]
pub(crate) fn f32_to_f16(value: f32) -> u16 {
    half::f16::from_f32(value).to_bits()
}

#[inline]
pub(crate) fn f32_to_bf16(value: f32) -> u16 {
    half::bf16::from_f32(value).to_bits()
}

#[inline]
pub(crate) fn f32_to_f16_pair(low: f32, high: f32) -> u32 {
    bytemuck::cast([low, high].map(f32_to_f16))
}

#[inline]
pub(crate) fn f32_to_bf16_pair(low: f32, high: f32) -> u32 {
    bytemuck::cast([low, high].map(f32_to_bf16))
}

#[inline(always)]
pub(crate) fn opaque(value: u32) -> u32 {
    value
}
